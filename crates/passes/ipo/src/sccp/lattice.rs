//! What the solver believes of one value. A belief starts as [`Lattice::Unknown`] and only ever weakens.

use ferropt_analysis::facts::range_of_constant;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Context, Type, Value};

/// Wider integers are constants or nothing.
const MAX_RANGE_WIDTH: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Lattice {
    /// No value has arrived yet, or only poison.
    #[default]
    Unknown,
    Undef,
    /// With `or_undef`, this holds only once the value is replaced by the constant, so it cannot grow into a range.
    Const {
        value: Value,
        or_undef: bool,
    },
    /// Of more than one integer and fewer than all. `growths` counts how often it has been extended.
    Range {
        first: u64,
        last: u64,
        width: u8,
        growths: u8,
    },
    NonNull,
    /// A struct, whose fields have beliefs of their own from this index on.
    Fields(u32),
    Anything,
}

/// How a range may grow, so that going round a cycle ends soon.
#[derive(Clone, Copy)]
pub enum Growth {
    /// Nothing has read the value yet.
    Free,
    /// Exactly this many times; then once to the nearest signed limit.
    Limited(u8),
}

impl Lattice {
    #[inline]
    pub fn of_constant(cx: &Context, value: Value) -> Self {
        match value.interned_index().is_some() && cx.is_undef_or_poison(value) {
            true if cx.is_poison(value) => Self::Unknown,
            true => Self::Undef,
            false => Self::Const { value, or_undef: false },
        }
    }

    /// For a value of the integer or vector type `ty`.
    pub fn of_range(cx: &Context, ty: Type, range: &Range) -> Self {
        match range.as_single() {
            Some(value) => Self::Const { value: cx.ap_int(ty, value.clone()), or_undef: false },
            None if range.is_empty() => Self::Unknown,
            None => Self::of_proper_range(range, 0),
        }
    }

    fn of_proper_range(range: &Range, growths: u8) -> Self {
        if range.width() > MAX_RANGE_WIDTH || range.is_full() {
            return Self::Anything;
        }
        Self::Range {
            first: range.lower().low_u64(),
            last: range.last().low_u64(),
            width: range.width() as u8,
            growths,
        }
    }

    /// The constant that the value may be replaced by.
    #[inline]
    pub fn constant(self) -> Option<Value> {
        if let Self::Const { value, .. } = self { Some(value) } else { None }
    }

    /// Like [`Lattice::constant`], with `undef` too.
    #[inline]
    pub fn replacement(self, cx: &Context, ty: Type) -> Option<Value> {
        if self == Self::Undef { Some(cx.undef(ty)) } else { self.constant() }
    }

    #[inline]
    pub fn range(self, cx: &Context) -> Option<Range> {
        match self {
            Self::Const { value, .. } => range_of_constant(cx, value),
            Self::Range { first, last, width, .. } => {
                Some(Range::inclusive(ApInt::new(width.into(), first), ApInt::new(width.into(), last)))
            }
            _ => None,
        }
    }

    /// Weakens the belief to admit `other` too. Returns whether it changed.
    #[inline]
    pub fn merge(&mut self, other: Self, growth: Growth, globals: &ferropt_ir::Globals) -> bool {
        let merged = match (*self, other) {
            (Self::Anything, _) | (_, Self::Unknown) => return false,
            (Self::Unknown, Self::Range { first, last, width, .. }) => Self::Range { first, last, width, growths: 0 },
            (Self::Unknown, _) | (_, Self::Anything) => other,
            (old, _) if old == other => return false,
            _ => self.joined(other, growth, globals),
        };
        std::mem::replace(self, merged) != merged
    }

    fn joined(self, other: Self, growth: Growth, globals: &ferropt_ir::Globals) -> Self {
        use Lattice::*;
        match (self, other) {
            (Undef, Const { value, .. }) | (Const { value, .. }, Undef) => Const { value, or_undef: true },
            (Const { value, .. }, Const { value: same, .. }) if value == same => Const { value, or_undef: true },
            (Const { or_undef: true, .. }, _) | (_, Const { or_undef: true, .. }) => Anything,
            _ if self.is_non_null(globals) && other.is_non_null(globals) => NonNull,
            _ => self.grown(other, growth, globals.cx()).unwrap_or(Anything),
        }
    }

    pub fn is_non_null(self, globals: &ferropt_ir::Globals) -> bool {
        let global = self.constant().and_then(Value::as_global);
        self == Self::NonNull || global.is_some_and(|id| ferropt_analysis::facts::is_never_null(globals, id))
    }

    fn grown(self, other: Self, growth: Growth, cx: &Context) -> Option<Self> {
        let (old, new) = (self.range(cx)?, other.range(cx)?);
        let growths = if let Self::Range { growths, .. } = self { growths } else { 0 };
        if old.contains_range(&new) && self.constant().is_none() {
            return Some(self);
        }
        let union = old.union(&new);
        match growth {
            _ if union.as_single().is_some() => None,
            Growth::Free => Some(Self::of_proper_range(&union, 0)),
            Growth::Limited(exact) if growths < exact => Some(Self::of_proper_range(&union, growths + 1)),
            Growth::Limited(exact) if growths == exact && !union.wraps_signed() => {
                let first =
                    if union.lower() == old.lower() { old.lower().clone() } else { ApInt::signed_min(old.width()) };
                let last = if union.last() == old.last() { old.last().clone() } else { ApInt::signed_max(old.width()) };
                Some(Self::of_proper_range(&Range::inclusive(first, last), growths + 1))
            }
            Growth::Limited(_) => None,
        }
    }

    /// The belief for an integer that is also known to lie in `range`.
    pub fn within(self, cx: &Context, ty: Type, range: &Range) -> Self {
        match self {
            Self::Anything => Self::of_range(cx, ty, range),
            Self::Range { .. } => self.range(cx).map_or(self, |own| Self::of_range(cx, ty, &own.intersect(range))),
            _ => self,
        }
    }
}
