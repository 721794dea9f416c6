//! Operands, and the use lists of instructions and arguments.

use smallvec::SmallVec;

use super::{Body, Link, Use};
use crate::{Block, Inst, Opcode, Value};

impl Body {
    /// Laid out as [`Opcode`] says. Blocks are operands too.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        let data = &self.insts[inst.index()];
        &self.operands[data.first_operand as usize..][..data.operand_count as usize]
    }

    /// A copy, to hold while the body changes.
    #[inline]
    pub fn operands_vec(&self, inst: Inst) -> SmallVec<Value, 8> {
        SmallVec::from(self.operands(inst))
    }

    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.operands[self.use_of(inst, index).index()]
    }

    /// The slot of an operand. It stays valid until the instruction gains or loses operands.
    #[inline]
    pub fn use_of(&self, inst: Inst, index: usize) -> Use {
        let data = &self.insts[inst.index()];
        assert!(index < data.operand_count as usize, "an operand index is out of range");
        Use::from_index(data.first_operand as usize + index)
    }

    #[inline]
    pub fn user(&self, slot: Use) -> Inst {
        self.links[slot.index()].user
    }

    #[inline]
    pub fn used_value(&self, slot: Use) -> Value {
        self.operands[slot.index()]
    }

    #[inline]
    pub fn operand_index(&self, slot: Use) -> usize {
        slot.index() - self.insts[self.user(slot).index()].first_operand as usize
    }

    /// Where a use happens: for a phi, the incoming block.
    #[inline]
    pub fn use_block(&self, slot: Use) -> Block {
        let user = self.user(slot);
        let incoming = (self.opcode(user) == Opcode::Phi).then(|| self.operands[slot.index() + 1].as_block());
        incoming.flatten().unwrap_or_else(|| self.block_of(user))
    }

    /// `None` also for every value that is not local: constants and globals have no use lists.
    #[inline]
    pub fn first_use(&self, value: impl Into<Value>) -> Option<Use> {
        let value = value.into();
        match value.as_inst() {
            Some(inst) => self.insts[inst.index()].first_use,
            None => self.params[value.as_arg()?].first_use,
        }
    }

    #[inline]
    pub fn next_use(&self, slot: Use) -> Option<Use> {
        self.links[slot.index()].next
    }

    /// The uses of a local value, the latest first.
    #[inline]
    pub fn uses<V: Into<Value>>(&self, value: V) -> impl Iterator<Item = Use> + Clone + use<'_, V> {
        std::iter::successors(self.first_use(value), |slot| self.next_use(*slot))
    }

    /// The user of each use, so an instruction may come more than once.
    #[inline]
    pub fn users<V: Into<Value>>(&self, value: V) -> impl Iterator<Item = Inst> + Clone + use<'_, V> {
        self.uses(value).map(|slot| self.user(slot))
    }

    #[inline]
    pub fn has_uses(&self, value: impl Into<Value>) -> bool {
        self.first_use(value).is_some()
    }

    /// The use of a value that has exactly one.
    #[inline]
    pub fn single_use(&self, value: impl Into<Value>) -> Option<Use> {
        self.first_use(value).filter(|slot| self.next_use(*slot).is_none())
    }

    #[inline]
    pub fn has_one_use(&self, value: impl Into<Value>) -> bool {
        self.single_use(value).is_some()
    }

    /// The instruction that has all the uses of a value, however many.
    pub fn single_user(&self, value: impl Into<Value>) -> Option<Inst> {
        let mut users = self.users(value);
        let first = users.next()?;
        users.all(|user| user == first).then_some(first)
    }

    #[inline]
    pub(super) fn head(&mut self, local: Value) -> &mut Option<Use> {
        match local.as_inst() {
            Some(inst) => &mut self.insts[inst.index()].first_use,
            None => &mut self.params[local.as_arg().unwrap_or(usize::MAX)].first_use,
        }
    }

    #[inline]
    fn link(&mut self, slot: Use, value: Value) {
        self.operands[slot.index()] = value;
        if value.is_local() {
            let next = self.head(value).replace(slot);
            let link = &mut self.links[slot.index()];
            (link.prev, link.next) = (None, next);
            if let Some(next) = next {
                self.links[next.index()].prev = Some(slot);
            }
        }
    }

    #[inline]
    fn unlink(&mut self, slot: Use) -> Value {
        let value = std::mem::replace(&mut self.operands[slot.index()], Value::NONE);
        if value.is_local() {
            let Link { prev, next, .. } = self.links[slot.index()];
            match prev {
                Some(prev) => self.links[prev.index()].next = next,
                None => *self.head(value) = next,
            }
            if let Some(next) = next {
                self.links[next.index()].prev = prev;
            }
        }
        value
    }

    #[inline]
    pub(super) fn push_slots(&mut self, user: Inst, values: &[Value]) {
        for &value in values {
            let slot = Use::from_index(self.operands.len());
            let next = if value.is_local() { self.head(value).replace(slot) } else { None };
            if let Some(next) = next {
                self.links[next.index()].prev = Some(slot);
            }
            self.operands.push(value);
            self.links.push(Link { user, prev: None, next });
        }
    }

    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: impl Into<Value>) {
        self.set_use(self.use_of(inst, index), value);
    }

    /// Setting a terminator's block operand moves the edge, but changes no phi.
    pub fn set_use(&mut self, slot: Use, value: impl Into<Value>) {
        let value = value.into();
        if self.operands[slot.index()] == value {
            return;
        }
        let user = self.user(slot);
        let old = self.unlink(slot);
        self.link(slot, value);
        self.edited(user);
        if let Some(old) = old.as_inst() {
            self.lose_use(old);
        }
        if !(old.is_local() && value.is_local()) {
            self.refresh_intrinsic(user);
            if let Some(from) = self.places[user.index()].block.filter(|_| self.opcode(user).is_terminator()) {
                old.as_block().inspect(|to| self.remove_edge(from, *to));
                value.as_block().inspect(|to| self.add_edge(from, *to));
            }
        }
    }

    pub fn swap_operands(&mut self, inst: Inst, first: usize, second: usize) {
        let (first, second) = (self.use_of(inst, first), self.use_of(inst, second));
        let values = (self.unlink(first), self.unlink(second));
        self.link(first, values.1);
        self.link(second, values.0);
        self.edited(inst);
    }

    /// Replaces all operands, with any number of new ones.
    pub fn set_operands(&mut self, inst: Inst, values: &[Value]) {
        self.truncate_operands(inst, values.len());
        let kept = self.operands(inst).len();
        for (index, &value) in values.iter().enumerate() {
            if index < kept { self.set_operand(inst, index, value) } else { self.push_operand(inst, value) }
        }
    }

    /// Adds a last operand in amortized constant time.
    pub fn push_operand(&mut self, inst: Inst, value: impl Into<Value>) {
        let data = self.insts[inst.index()];
        let (first, count) = (data.first_operand as usize, data.operand_count as usize);
        if self.links.get(first + count).is_none_or(|spare| spare.user != inst) {
            let moved = self.operands.len();
            let capacity = (2 * count).max(4);
            self.operands.resize(moved + capacity, Value::NONE);
            self.links.resize(moved + capacity, Link { user: inst, prev: None, next: None });
            for index in 0..count {
                let operand = self.unlink(Use::from_index(first + index));
                self.link(Use::from_index(moved + index), operand);
            }
            self.insts[inst.index()].first_operand = moved as u32;
        }
        self.insts[inst.index()].operand_count += 1;
        self.set_operand(inst, count, value);
    }

    /// Keeps the first `len` operands.
    pub fn truncate_operands(&mut self, inst: Inst, len: usize) {
        let data = self.insts[inst.index()];
        if len >= data.operand_count as usize {
            return;
        }
        let block = self.places[inst.index()].block;
        for index in len..data.operand_count as usize {
            let old = self.unlink(Use::from_index(data.first_operand as usize + index));
            if let Some(old) = old.as_inst() {
                self.lose_use(old);
            } else if let (Some(from), Some(to), true) = (block, old.as_block(), data.op.opcode.is_terminator()) {
                self.remove_edge(from, to);
            }
        }
        self.insts[inst.index()].operand_count = len as u32;
        if block.is_some() {
            self.edited(inst);
        }
    }

    /// Removes the two operands at `index`, and puts the last two in their place.
    pub(super) fn swap_remove_pair(&mut self, inst: Inst, index: usize) {
        let last = self.operands(inst).len() - 2;
        if index != last {
            self.swap_operands(inst, index, last);
            self.swap_operands(inst, index + 1, last + 1);
        }
        self.truncate_operands(inst, last);
    }

    /// Gives every use of a local value to another value. Debug records follow.
    pub fn replace_all_uses(&mut self, old: impl Into<Value>, new: impl Into<Value>) {
        let (old, new) = (old.into(), new.into());
        if old == new {
            return;
        }
        debug_assert_eq!(self.ty(old), self.ty(new), "a value is replaced by one of another type");
        while let Some(slot) = self.first_use(old) {
            self.set_use(slot, new);
        }
        if self.debug.is_some() {
            self.replace_in_records(old, new);
        }
    }

    /// Gives some uses of a local value to another value, and returns how many. Debug records stay.
    pub fn replace_uses_if(
        &mut self,
        old: impl Into<Value>,
        new: impl Into<Value>,
        mut wanted: impl FnMut(&Body, Use) -> bool,
    ) -> usize {
        let (old, new) = (old.into(), new.into());
        let mut cursor = self.first_use(old).filter(|_| old != new);
        let mut replaced = 0;
        while let Some(slot) = cursor {
            cursor = self.next_use(slot);
            if wanted(self, slot) {
                self.set_use(slot, new);
                replaced += 1;
            }
        }
        replaced
    }

    /// Every constant operand in the body, with repeats: the quick way to see which globals it refers to.
    pub fn const_operands(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().copied().filter(|value| value.is_const())
    }

    /// The operands that are globals or interned constants, with their slots.
    #[inline]
    pub fn symbolic_uses(&self) -> impl Iterator<Item = (Use, Value)> {
        let slots = self.operands.iter().enumerate();
        let slots = slots.filter(|(_, value)| value.as_global().is_some() || value.interned_index().is_some());
        slots.map(|(index, value)| (Use::from_index(index), *value))
    }

    /// The call of which this operand is the callee.
    #[inline]
    pub fn call_through(&self, slot: Use) -> Option<Inst> {
        Some(self.user(slot)).filter(|user| self.opcode(*user).is_call() && self.operand_index(slot) == 0)
    }

    /// Rewrites every constant operand, in debug records too.
    pub fn map_const_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        for index in 1..self.operands.len() {
            if self.operands[index].is_const() {
                self.set_use(Use::from_index(index), map(self.operands[index]));
            }
        }
        self.map_record_values(|value| if value.is_const() { map(value) } else { value });
    }
}
