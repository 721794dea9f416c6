//! The attributes that intrinsics are declared with.

use super::Intrinsic;
use crate::attributes::Attr::{self, *};
use crate::attributes::MemoryKind::{Argument, Inaccessible};
use crate::attributes::{AttrList, AttrSet, Attrs, Captures, MemoryEffects, ModRef};
use crate::{ApInt, Context, Type};

/// The function attributes of a family of intrinsics.
#[derive(Clone, Copy)]
pub(super) struct Behaviour {
    flags: &'static [Attr],
    more_flags: &'static [Attr],
    pub memory: MemoryEffects,
}

const fn ordinary(more_flags: &'static [Attr], memory: MemoryEffects) -> Behaviour {
    Behaviour { flags: &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn], more_flags, memory }
}

const fn special(flags: &'static [Attr], memory: MemoryEffects) -> Behaviour {
    Behaviour { flags, more_flags: &[], memory }
}

const fn arguments(access: ModRef) -> MemoryEffects {
    MemoryEffects::only(Argument, access)
}

const HIDDEN_STATE: MemoryEffects = MemoryEffects::only(Inaccessible, ModRef::READ_WRITE);
const HIDDEN_WRITE: MemoryEffects = MemoryEffects::only(Inaccessible, ModRef::WRITE);

pub(super) const ORDINARY: Behaviour = ordinary(&[], MemoryEffects::UNKNOWN);
pub(super) const PURE: Behaviour = ordinary(&[], MemoryEffects::NONE);
pub(super) const SPECULATABLE: Behaviour = ordinary(&[Speculatable], MemoryEffects::NONE);
pub(super) const TOTAL: Behaviour = ordinary(&[Speculatable, NoCreateUndefOrPoison], MemoryEffects::NONE);
pub(super) const CONVERGENT: Behaviour = ordinary(&[Convergent], MemoryEffects::NONE);
pub(super) const MARKER: Behaviour = ordinary(&[], HIDDEN_STATE);
pub(super) const SPECULATABLE_MARKER: Behaviour = ordinary(&[Speculatable], HIDDEN_STATE);
pub(super) const ASSUMES: Behaviour = ordinary(&[], HIDDEN_WRITE);
pub(super) const READS: Behaviour = ordinary(&[], MemoryEffects::READ);
pub(super) const WRITES: Behaviour = ordinary(&[], MemoryEffects::WRITE);
pub(super) const READS_ARGS: Behaviour = ordinary(&[], arguments(ModRef::READ));
pub(super) const WRITES_ARGS: Behaviour = ordinary(&[], arguments(ModRef::WRITE));
pub(super) const UPDATES_ARGS: Behaviour = ordinary(&[], arguments(ModRef::READ_WRITE));
pub(super) const PREFETCHES: Behaviour = ordinary(&[], HIDDEN_STATE.with(Argument, ModRef::READ_WRITE));
pub(super) const COPIES: Behaviour =
    special(&[NoCallback, NoFree, NoUnwind, WillReturn], arguments(ModRef::READ_WRITE));
pub(super) const FILLS: Behaviour = special(COPIES.flags, arguments(ModRef::WRITE));
pub(super) const COPIES_ATOMICALLY: Behaviour = special(&[NoSync, NoUnwind, WillReturn], arguments(ModRef::READ_WRITE));
pub(super) const FILLS_ATOMICALLY: Behaviour = special(COPIES_ATOMICALLY.flags, arguments(ModRef::WRITE));
pub(super) const TRAPS: Behaviour = special(&[Cold, NoReturn, NoUnwind], HIDDEN_WRITE);
pub(super) const QUERY: Behaviour = special(&[NoUnwind], MemoryEffects::NONE);
pub(super) const NO_UNWIND: Behaviour = special(&[NoUnwind], MemoryEffects::UNKNOWN);
pub(super) const ANYTHING: Behaviour = special(&[], MemoryEffects::UNKNOWN);

/// The attributes of a parameter: bit `n` stands for `PROMISED[n]`.
pub(super) type Promises = u16;
const PROMISED: [Attr; 9] =
    [ImmArg, Attr::Captures, ReadOnly, WriteOnly, ReadNone, NoAlias, NoUndef, NonNull, Returned];
pub(super) const IMM: Promises = 1;
pub(super) const NOCAPTURE: Promises = 1 << 1;
pub(super) const SOURCE: Promises = 1 << 2 | NOCAPTURE;
pub(super) const DEST: Promises = 1 << 3 | NOCAPTURE;
pub(super) const READNONE: Promises = 1 << 4;
pub(super) const NOALIAS: Promises = 1 << 5;
pub(super) const NOUNDEF: Promises = 1 << 6;
pub(super) const NONNULL: Promises = 1 << 7;
pub(super) const RETURNED: Promises = 1 << 8;

impl Intrinsic {
    pub fn memory(self) -> MemoryEffects {
        self.row().behaviour.memory
    }

    /// Whether every declaration of it has this function attribute, which has no payload.
    pub fn has_attr(self, attr: Attr) -> bool {
        let behaviour = &self.row().behaviour;
        behaviour.flags.contains(&attr) || behaviour.more_flags.contains(&attr)
    }

    /// The indices of the arguments that must be literal constants.
    pub fn immediate_params(self) -> impl Iterator<Item = usize> {
        self.row().promises.iter().filter(|entry| entry.1 & IMM != 0).map(|entry| entry.0)
    }

    /// The attributes of its declaration that returns `result`.
    pub fn attributes(self, cx: &Context, result: Type) -> AttrList {
        let row = self.row();
        let mut function: Attrs = row.behaviour.flags.iter().chain(row.behaviour.more_flags).copied().collect();
        function.set_memory(row.behaviour.memory);
        let mut params = vec![AttrSet::EMPTY; row.params.len()];
        for &(index, promises) in row.promises {
            let mut attrs = Attrs::default();
            for (_, &attr) in PROMISED.iter().enumerate().filter(|(bit, _)| promises >> bit & 1 != 0) {
                if attr == Attr::Captures { attrs.set_captures(Captures::NONE) } else { attrs.add(attr) }
            }
            params[index] = cx.attr_set(attrs);
        }
        cx.attr_list(cx.attr_set(function), cx.attr_set(self.result_attrs(cx, result)), &params)
    }

    fn result_attrs(self, cx: &Context, result: Type) -> Attrs {
        let mut attrs = Attrs::default();
        match self {
            Self::ThreadLocalAddress => attrs.add(NonNull),
            Self::AllowUbsanCheck | Self::AllowRuntimeCheck | Self::WidenableCondition => attrs.add(NoUndef),
            Self::SCmp | Self::UCmp => {
                if let Some(width @ 2..) = cx.scalar_type(result).int_width() {
                    attrs.set_range(ApInt::all_ones(width), ApInt::new(width, 2));
                }
            }
            _ => {}
        }
        attrs
    }
}
