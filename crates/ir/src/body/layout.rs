//! The order of instructions in their blocks.

use std::hint::select_unpredictable;

use super::Body;
use crate::{Block, Inst, Opcode, Value};

/// The gap between the sequence numbers of appended instructions.
pub(super) const STRIDE: u32 = 64;

/// A point between instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Position {
    /// Before the instruction, and before the debug records that precede it.
    Before(Inst),
    /// After the last instruction, even if that is a terminator.
    End(Block),
}

impl From<Inst> for Position {
    fn from(inst: Inst) -> Self {
        Self::Before(inst)
    }
}

impl Body {
    /// Whether an instruction is in a block: false once it is erased.
    #[inline]
    pub fn is_placed(&self, inst: Inst) -> bool {
        self.places[inst.index()].block.is_some()
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.places[inst.index()].block.expect("the instruction is in a block")
    }

    #[inline]
    pub fn block_at(&self, position: Position) -> Block {
        match position {
            Position::Before(inst) => self.block_of(inst),
            Position::End(block) => block,
        }
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block.index()].first
    }

    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block.index()].last
    }

    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.places[inst.index()].next
    }

    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.places[inst.index()].prev
    }

    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.last_inst(block).expect("the block has a terminator")
    }

    /// To edit on the way, step with [`Body::next_inst`] instead.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.first_inst(block), |inst| self.next_inst(*inst))
    }

    #[inline]
    pub fn insts_rev(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.last_inst(block), |inst| self.prev_inst(*inst))
    }

    /// Every instruction, in the order of the layout.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    #[inline]
    pub fn first_non_phi(&self, block: Block) -> Inst {
        self.insts(block).find(|inst| self.opcode(*inst) != Opcode::Phi).expect("the block has a terminator")
    }

    /// The first instruction that ordinary code may go before; a `catchswitch` block has none.
    pub fn insertion_point(&self, block: Block) -> Option<Inst> {
        let first = self.first_non_phi(block);
        if self.opcode(first).is_exception_pad() { self.next_inst(first) } else { Some(first) }
    }

    /// The point just after an instruction.
    #[inline]
    pub fn after(&self, inst: Inst) -> Position {
        self.next_inst(inst).map_or_else(|| Position::End(self.block_of(inst)), Position::Before)
    }

    /// The point before everything in a block, where a phi may go.
    pub fn start_of(&self, block: Block) -> Position {
        self.first_inst(block).map_or(Position::End(block), Position::Before)
    }

    /// For two instructions of one block, in constant time.
    #[inline]
    pub fn comes_before(&self, first: Inst, second: Inst) -> bool {
        debug_assert_eq!(self.block_of(first), self.block_of(second));
        self.order_in_block(first) < self.order_in_block(second)
    }

    /// Whether a value is a small integer, a parameter, or an instruction that comes before `user` in its block or is
    /// an `alloca` of the entry. That is most operands, and it takes no branch to tell.
    #[inline]
    pub fn is_plainly_available(&self, value: Value, user: Inst) -> bool {
        let index = select_unpredictable(value.as_inst().is_some(), value.bits() as usize, 0);
        let (def, place) = (&self.places[index], &self.places[user.index()]);
        let is_variable = (def.block == self.first_block) & (self.insts[index].op.opcode == Opcode::Alloca);
        let is_above = select_unpredictable(def.block == place.block, def.order < place.order, is_variable);
        is_above | value.as_small_int().is_some() | (value.as_arg().unwrap_or(usize::MAX) < self.params.len())
    }

    /// A key that sorts the instructions of a block. Any insertion may change it.
    #[inline]
    pub fn order_in_block(&self, inst: Inst) -> u32 {
        self.places[inst.index()].order
    }

    /// Places an instruction that is in no block. A terminator brings its edges.
    #[inline]
    pub fn insert(&mut self, inst: Inst, position: impl Into<Position>) {
        let position = position.into();
        self.thread(inst, position);
        let opcode = self.opcode(inst);
        self.census[opcode as usize] += 1;
        self.inst_count += 1;
        self.edited(inst);
        if opcode.is_terminator() {
            self.add_edges_of(inst);
        }
        if let (Some(_), Position::End(block)) = (&self.debug, position) {
            self.move_records(Position::End(block), Position::Before(inst));
        }
    }

    /// Takes an instruction out of its block; its operands and uses stay. The debug records before it stay behind.
    pub fn detach(&mut self, inst: Inst) {
        if self.debug.is_some() {
            self.move_records(Position::Before(inst), self.after(inst));
        }
        let opcode = self.opcode(inst);
        if opcode.is_terminator() {
            self.remove_edges_of(inst);
        }
        self.unthread(inst);
        self.census[opcode as usize] -= 1;
        self.inst_count -= 1;
        self.version += 1;
    }

    pub fn move_to(&mut self, inst: Inst, position: impl Into<Position>) {
        let position = position.into();
        if position != Position::Before(inst) {
            self.detach(inst);
            self.insert(inst, position);
        }
    }

    /// Moves the instructions from `first` to `last` of one block, with their debug records, and without journalling
    /// them. A terminator among them takes its edges along, but no phi changes.
    pub fn splice(&mut self, first: Inst, last: Inst, position: impl Into<Position>) {
        let position = position.into();
        let has_edges = self.opcode(last).is_terminator();
        if has_edges {
            self.remove_edges_of(last);
        }
        let mut cursor = Some(first);
        while let Some(inst) = cursor {
            cursor = self.next_inst(inst).filter(|_| inst != last);
            self.unthread(inst);
            self.thread(inst, position);
        }
        if has_edges {
            self.add_edges_of(last);
        }
        if let (Some(_), Position::End(_)) = (&self.debug, position) {
            self.move_records(position, Position::Before(first));
        }
        self.version += 1;
    }

    #[inline]
    fn thread(&mut self, inst: Inst, position: Position) {
        debug_assert!(!self.is_placed(inst) && self.opcode(inst) != Opcode::Erased);
        let (block, prev, next) = match position {
            Position::Before(next) => (self.block_of(next), self.prev_inst(next), Some(next)),
            Position::End(block) => (block, self.last_inst(block), None),
        };
        let low = match prev {
            Some(prev) => {
                self.places[prev.index()].next = Some(inst);
                self.order_in_block(prev)
            }
            None => {
                self.blocks[block.index()].first = Some(inst);
                0
            }
        };
        let step = match next {
            Some(next) => {
                self.places[next.index()].prev = Some(inst);
                ((self.order_in_block(next) - low) / 2).min(STRIDE / 8)
            }
            None => {
                self.blocks[block.index()].last = Some(inst);
                STRIDE.min(u32::MAX - low)
            }
        };
        let place = &mut self.places[inst.index()];
        (place.block, place.prev, place.next, place.order) = (Some(block), prev, next, low + step);
        if step == 0 {
            self.respace(inst, low);
        }
    }

    /// Spreads out the shortest run from `start` that spans more numbers than the square of its length, which keeps
    /// the amortized cost of an insertion logarithmic.
    #[cold]
    fn respace(&mut self, start: Inst, low: u32) {
        let (mut len, mut end) = (1u64, self.next_inst(start));
        while let Some(inst) = end.filter(|inst| u64::from(self.order_in_block(*inst) - low) <= (len + 1) * (len + 1)) {
            (len, end) = (len + 1, self.next_inst(inst));
        }
        let (mut cursor, mut order) = (Some(start), low);
        let mut step = end.map_or(STRIDE, |end| (self.order_in_block(end) - low) / (len as u32 + 1));
        if end.is_none() && u64::from(low) + len * u64::from(STRIDE) > u64::from(u32::MAX) {
            let block = self.block_of(start);
            (cursor, order) = (self.first_inst(block), 0);
            step = STRIDE.min(u32::MAX / 2 / self.insts(block).count() as u32);
        }
        while let Some(inst) = cursor.filter(|_| cursor != end) {
            order += step;
            self.places[inst.index()].order = order;
            cursor = self.next_inst(inst);
        }
    }

    #[inline]
    fn unthread(&mut self, inst: Inst) {
        let block = self.block_of(inst);
        let place = &mut self.places[inst.index()];
        place.block = None;
        let (prev, next) = (place.prev.take(), place.next.take());
        match prev {
            Some(prev) => self.places[prev.index()].next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.places[next.index()].prev = prev,
            None => self.blocks[block.index()].last = prev,
        }
    }
}
