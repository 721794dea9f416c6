//! Interned attribute sets and lists.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Attr, Attrs};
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
type Slots = SmallVec<[AttrSet; 6]>;

/// Where a [`Context`] keeps attributes.
pub struct AttributeTables {
    sets: Interner<Attrs>,
    lists: Interner<Slots>,
    /// Whether any set has `returns_twice`.
    has_returns_twice: AtomicBool,
}

impl Default for AttributeTables {
    fn default() -> Self {
        let tables =
            Self { sets: Interner::default(), lists: Interner::default(), has_returns_twice: AtomicBool::new(false) };
        assert_eq!(tables.sets.intern(Attrs::default()), AttrSet::EMPTY.0);
        assert_eq!(tables.lists.intern(Slots::new()), AttrList::EMPTY.0);
        tables
    }
}

impl Context {
    pub fn attr_set(&self, mut attrs: Attrs) -> AttrSet {
        if attrs.is_empty() {
            return AttrSet::EMPTY;
        }
        attrs.sort_strings(self);
        if attrs.has(Attr::ReturnsTwice) {
            self.attributes.has_returns_twice.store(true, Relaxed);
        }
        AttrSet(self.attributes.sets.intern(attrs))
    }

    /// False if nothing in the module is marked `returns_twice`, which spares a search for calls of `setjmp`.
    #[inline]
    pub fn has_returns_twice(&self) -> bool {
        self.attributes.has_returns_twice.load(Relaxed)
    }

    #[inline]
    pub fn attrs(&self, set: AttrSet) -> &Attrs {
        self.attributes.sets.get(set.0)
    }

    pub fn attr_list(&self, function: AttrSet, result: AttrSet, params: &[AttrSet]) -> AttrList {
        let mut slots = Slots::from_slice(&[function, result]);
        slots.extend_from_slice(params);
        self.intern_slots(slots)
    }

    fn intern_slots(&self, mut slots: Slots) -> AttrList {
        while slots.last() == Some(&AttrSet::EMPTY) {
            slots.pop();
        }
        if slots.is_empty() { AttrList::EMPTY } else { AttrList(self.attributes.lists.intern(slots)) }
    }

    #[inline]
    fn slots(&self, list: AttrList) -> &[AttrSet] {
        self.attributes.lists.get(list.0)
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
        let mut slots = Slots::from_slice(self.slots(list));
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
