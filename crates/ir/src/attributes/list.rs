//! Interned attribute sets and lists.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Attr, Attrs, MemoryEffects};
use crate::intern::Interner;
use crate::{Context, Type};

macro_rules! interned_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const EMPTY: Self = Self(0);

            #[inline]
            pub const fn from_index(index: u32) -> Self {
                Self(index)
            }

            #[inline]
            pub const fn index(self) -> u32 {
                self.0
            }

            #[inline]
            pub const fn is_empty(self) -> bool {
                self.0 == 0
            }
        }
    };
}

interned_id! {
    /// An interned [`Attrs`].
    AttrSet
}

interned_id! {
    /// The attributes of a function or call: its own, its result's and its parameters'.
    AttrList
}

/// A position in an [`AttrList`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttrPos {
    Function,
    Return,
    Param(usize),
}

const FIRST_PARAM: usize = 2;

impl AttrPos {
    #[inline]
    fn slot(self) -> usize {
        match self {
            Self::Function => 0,
            Self::Return => 1,
            Self::Param(index) => FIRST_PARAM + index,
        }
    }
}

/// The sets of a list, by slot. The last is never empty.
type Slots = SmallVec<AttrSet, 6>;

/// With a copy of what is asked of the function's own set at every call.
struct List {
    slots: Slots,
    present: u128,
    memory: MemoryEffects,
}

/// Where a [`Context`] keeps attributes.
pub struct AttributeTables {
    sets: Interner<Attrs>,
    lists: Interner<List>,
    /// A bit for each attribute that any set has.
    mentioned: [AtomicU64; 2],
}

impl Default for AttributeTables {
    fn default() -> Self {
        let tables = Self { sets: Interner::default(), lists: Interner::default(), mentioned: Default::default() };
        let empty = List { slots: Slots::new(), present: 0, memory: MemoryEffects::UNKNOWN };
        assert_eq!(tables.sets.push(Attrs::default()), AttrSet::EMPTY.0);
        assert_eq!(tables.lists.push(empty), AttrList::EMPTY.0);
        tables
    }
}

impl AttributeTables {
    pub(crate) fn settle(&mut self) {
        self.sets.settle();
        self.lists.settle();
    }
}

impl Context {
    pub fn attr_set(&self, mut attrs: Attrs) -> AttrSet {
        if attrs.is_empty() {
            return AttrSet::EMPTY;
        }
        attrs.sort_strings(self);
        for (mentioned, shift) in self.attributes.mentioned.iter().zip([0, 64]) {
            let bits = (attrs.present >> shift) as u64;
            if bits & !mentioned.load(Relaxed) != 0 {
                mentioned.fetch_or(bits, Relaxed);
            }
        }
        AttrSet(self.attributes.sets.intern(attrs))
    }

    /// False if nothing in the module has the attribute, which spares a search. For one that passes add, the answer
    /// depends on thread timing.
    #[inline]
    pub fn mentions(&self, attr: Attr) -> bool {
        self.attributes.mentioned[attr as usize / 64].load(Relaxed) >> (attr as usize % 64) & 1 != 0
    }

    #[inline]
    pub fn attrs(&self, set: AttrSet) -> &Attrs {
        self.attributes.sets.get(set.0)
    }

    pub fn attr_list(&self, function: AttrSet, result: AttrSet, params: &[AttrSet]) -> AttrList {
        let mut slots = Slots::from([function, result]);
        slots.extend(params);
        self.intern_slots(slots)
    }

    fn intern_slots(&self, mut slots: Slots) -> AttrList {
        while slots.last() == Some(&AttrSet::EMPTY) {
            slots.pop();
        }
        let Some(&own) = slots.first() else { return AttrList::EMPTY };
        let make = || List { slots: slots.clone(), present: self.attrs(own).present, memory: self.attrs(own).memory() };
        AttrList(self.attributes.lists.intern_with(&slots[..], |known| known.slots == slots, make))
    }

    #[inline]
    fn slots(&self, list: AttrList) -> &[AttrSet] {
        &self.attributes.lists.get(list.0).slots
    }

    /// Whether [`Context::fn_attrs`] has an attribute, in one look-up.
    #[inline]
    pub fn fn_has(&self, list: AttrList, attr: Attr) -> bool {
        self.attributes.lists.get(list.0).present & attr.bit() != 0
    }

    /// The memory effects of [`Context::fn_attrs`], in one look-up.
    #[inline]
    pub fn fn_memory(&self, list: AttrList) -> MemoryEffects {
        self.attributes.lists.get(list.0).memory
    }

    #[inline]
    pub fn attr_set_at(&self, list: AttrList, position: AttrPos) -> AttrSet {
        self.slots(list).get(position.slot()).copied().unwrap_or_default()
    }

    /// The sets of the parameters, up to the last one that has any attribute.
    #[inline]
    pub fn param_attr_sets(&self, list: AttrList) -> &[AttrSet] {
        self.slots(list).get(FIRST_PARAM..).unwrap_or_default()
    }

    #[inline]
    pub fn attrs_at(&self, list: AttrList, position: AttrPos) -> &Attrs {
        self.attrs(self.attr_set_at(list, position))
    }

    #[inline]
    pub fn fn_attrs(&self, list: AttrList) -> &Attrs {
        self.attrs_at(list, AttrPos::Function)
    }

    #[inline]
    pub fn ret_attrs(&self, list: AttrList) -> &Attrs {
        self.attrs_at(list, AttrPos::Return)
    }

    #[inline]
    pub fn param_attrs(&self, list: AttrList, index: usize) -> &Attrs {
        self.attrs_at(list, AttrPos::Param(index))
    }

    /// The first parameter that has `attr`.
    pub fn param_with_attr(&self, list: AttrList, attr: Attr) -> Option<usize> {
        self.param_attr_sets(list).iter().position(|&set| self.attrs(set).has(attr))
    }

    #[must_use]
    pub fn with_attr_set(&self, list: AttrList, position: AttrPos, set: AttrSet) -> AttrList {
        if self.attr_set_at(list, position) == set {
            return list;
        }
        let mut slots = Slots::from(self.slots(list));
        slots.resize(slots.len().max(position.slot() + 1), AttrSet::EMPTY);
        slots[position.slot()] = set;
        self.intern_slots(slots)
    }

    /// The list that results from editing the attributes at one position.
    #[must_use]
    pub fn edit_attrs(&self, list: AttrList, position: AttrPos, edit: impl FnOnce(&mut Attrs)) -> AttrList {
        self.with_attr_set(list, position, self.edit_set(self.attr_set_at(list, position), edit))
    }

    fn edit_set(&self, set: AttrSet, edit: impl FnOnce(&mut Attrs)) -> AttrSet {
        let old = self.attrs(set);
        let mut new = old.clone();
        edit(&mut new);
        if new == *old { set } else { self.attr_set(new) }
    }

    /// Adds an attribute that has no payload.
    #[must_use]
    pub fn add_attr(&self, list: AttrList, position: AttrPos, attr: Attr) -> AttrList {
        if self.attrs_at(list, position).has(attr) { list } else { self.edit_attrs(list, position, |a| a.add(attr)) }
    }

    #[must_use]
    pub fn remove_attr(&self, list: AttrList, position: AttrPos, attr: Attr) -> AttrList {
        if self.attrs_at(list, position).has(attr) { self.edit_attrs(list, position, |a| a.remove(attr)) } else { list }
    }

    /// The list without the parameters that `keep` refuses; later ones move down.
    #[must_use]
    pub fn retain_param_attrs(&self, list: AttrList, mut keep: impl FnMut(usize) -> bool) -> AttrList {
        let slots = self.slots(list).iter().enumerate();
        let kept = slots.filter(|&(slot, _)| slot < FIRST_PARAM || keep(slot - FIRST_PARAM));
        self.intern_slots(kept.map(|(_, &set)| set).collect())
    }

    /// The list without the result's and parameters' attributes that make a call undefined where it would otherwise
    /// be poison: what a call must lose when it is speculated.
    #[must_use]
    pub fn drop_ub_implying_attrs(&self, list: AttrList) -> AttrList {
        let slots = self.slots(list);
        let affected = |slot: usize| slot != 0 && self.attrs(slots[slot]).has_any(Attrs::UB_IMPLYING);
        if !(0..slots.len()).any(affected) {
            return list;
        }
        let weaken = |slot: usize| match affected(slot) {
            true => self.edit_set(slots[slot], |attrs| attrs.remove_all(Attrs::UB_IMPLYING)),
            false => slots[slot],
        };
        self.intern_slots((0..slots.len()).map(weaken).collect())
    }

    /// The list without the attributes that can make the result poison.
    #[must_use]
    pub fn drop_poison_generating_attrs(&self, list: AttrList) -> AttrList {
        if !self.ret_attrs(list).has_any(Attrs::POISON_GENERATING) {
            return list;
        }
        self.edit_attrs(list, AttrPos::Return, |attrs| attrs.remove_all(Attrs::POISON_GENERATING))
    }

    /// The list without the attributes at `position` that cannot describe a value of type `ty`.
    #[must_use]
    pub fn drop_unfit_attrs(&self, list: AttrList, position: AttrPos, ty: Type) -> AttrList {
        self.edit_attrs(list, position, |attrs| attrs.remove_unfit(self, ty))
    }

    /// Everything that either list has; where both have a payload, that of `second`.
    #[must_use]
    pub fn merge_attr_lists(&self, first: AttrList, second: AttrList) -> AttrList {
        let merge = |a, b| Some(self.edit_set(a, |attrs| attrs.merge(self.attrs(b))));
        self.zip_lists(first, second, merge).unwrap_or(first)
    }

    /// The attributes of one call that replaces two, or `None` if they differ in more than promises.
    pub fn intersect_attr_lists(&self, first: AttrList, second: AttrList) -> Option<AttrList> {
        self.zip_lists(first, second, |a, b| Some(self.attr_set(self.attrs(a).intersect(self.attrs(b))?)))
    }

    fn zip_lists(
        &self,
        first: AttrList,
        second: AttrList,
        combine: impl Fn(AttrSet, AttrSet) -> Option<AttrSet>,
    ) -> Option<AttrList> {
        if first == second {
            return Some(first);
        }
        let (first, second) = (self.slots(first), self.slots(second));
        let combined = (0..first.len().max(second.len())).map(|slot| {
            let [a, b] = [first, second].map(|slots| slots.get(slot).copied().unwrap_or_default());
            if a == b { Some(a) } else { combine(a, b) }
        });
        Some(self.intern_slots(combined.collect::<Option<_>>()?))
    }
}
