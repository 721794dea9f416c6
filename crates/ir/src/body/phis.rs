//! Phis. Each holds one value per predecessor block, however many edges come from it.

use super::Body;
use crate::{Block, Inst, Op, Opcode, Type, Value};

#[inline]
pub(super) fn pairs(operands: &[Value]) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
    operands.as_chunks::<2>().0.iter().map(|[value, block]| (*value, block.as_block().expect("a block follows")))
}

impl Body {
    #[inline]
    pub fn is_phi(&self, inst: Inst) -> bool {
        self.opcode(inst) == Opcode::Phi
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|inst| self.is_phi(*inst))
    }

    #[inline]
    pub fn first_phi(&self, block: Block) -> Option<Inst> {
        self.first_inst(block).filter(|inst| self.is_phi(*inst))
    }

    #[inline]
    pub fn next_phi(&self, phi: Inst) -> Option<Inst> {
        self.next_inst(phi).filter(|inst| self.is_phi(*inst))
    }

    /// Makes a phi with no entries at the start of a block, with room for one per present predecessor.
    pub fn add_phi(&mut self, block: Block, ty: Type) -> Inst {
        let room: smallvec::SmallVec<Value, 8> = smallvec::from_elem(Value::NONE, 2 * self.preds(block).len());
        let phi = self.create(Op::new(Opcode::Phi, ty), &room);
        self.insts[phi.index()].operand_count = 0;
        self.insert(phi, self.start_of(block));
        phi
    }

    /// Entry `n` is operands `2n` and `2n + 1`.
    #[inline]
    pub fn incoming(&self, phi: Inst) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
        pairs(self.operands(phi))
    }

    #[inline]
    pub fn incoming_values(&self, phi: Inst) -> impl ExactSizeIterator<Item = Value> + Clone {
        self.operands(phi).as_chunks::<2>().0.iter().map(|pair| pair[0])
    }

    /// The number of the entry for a predecessor.
    #[inline]
    pub fn incoming_index(&self, phi: Inst, pred: Block) -> Option<usize> {
        /// Beyond this, it pays to try the predecessor's own index first: the two orders mostly agree.
        const SHORT: usize = 16;
        let entries = self.operands(phi).as_chunks::<2>().0;
        let is_match = |entry: &[Value; 2]| entry[1] == pred.into();
        if entries.len() > SHORT
            && let Some(block) = self.places[phi.index()].block
            && let Some(guess) = self.pred_index(pred, block).filter(|guess| entries.get(*guess).is_some_and(is_match))
        {
            return Some(guess);
        }
        entries.iter().position(is_match)
    }

    /// # Panics
    /// If the phi has no entry for `pred`.
    #[inline]
    pub fn incoming_value(&self, phi: Inst, pred: Block) -> Value {
        self.operand(phi, 2 * self.incoming_index(phi, pred).expect("the phi has an entry for the block"))
    }

    /// What `value` is on the edge from `pred`: its incoming value if it is a phi of `block`, or else itself.
    #[inline]
    pub fn value_on_edge(&self, value: Value, pred: Block, block: Block) -> Value {
        let phi = self.def(value, Opcode::Phi).filter(|phi| self.block_of(*phi) == block);
        phi.map_or(value, |phi| self.incoming_value(phi, pred))
    }

    /// The phi must have no entry for `pred` yet.
    pub fn add_incoming(&mut self, phi: Inst, value: impl Into<Value>, pred: Block) {
        self.push_operand(phi, value);
        self.push_operand(phi, pred);
    }

    /// Changes the entry for `pred`, or adds one.
    pub fn set_incoming(&mut self, phi: Inst, value: impl Into<Value>, pred: Block) {
        match self.incoming_index(phi, pred) {
            Some(index) => self.set_operand(phi, 2 * index, value),
            None => self.add_incoming(phi, value, pred),
        }
    }

    /// Puts the last entry in its place, and returns the value that it had.
    pub fn remove_incoming(&mut self, phi: Inst, pred: Block) -> Option<Value> {
        let index = self.incoming_index(phi, pred)?;
        let value = self.operand(phi, 2 * index);
        self.swap_remove_pair(phi, 2 * index);
        Some(value)
    }

    /// Removes the entry for `pred` from every phi of `block`. Phis stay, even with one entry or none.
    pub fn remove_incoming_from(&mut self, block: Block, pred: Block) {
        self.for_each_phi(block, |body, phi| _ = body.remove_incoming(phi, pred));
    }

    /// In every phi of `block`, what came from `old` now comes from `new`.
    pub fn rename_incoming(&mut self, block: Block, old: Block, new: Block) {
        self.for_each_phi(block, |body, phi| {
            if let Some(index) = body.incoming_index(phi, old) {
                body.set_operand(phi, 2 * index + 1, new);
            }
        });
    }

    /// In every phi of `block`, the new predecessor brings the same value as `like`.
    pub fn copy_incoming(&mut self, block: Block, like: Block, new: Block) {
        self.for_each_phi(block, |body, phi| body.add_incoming(phi, body.incoming_value(phi, like), new));
    }

    /// `visit` may erase the phi that it is given.
    #[inline]
    pub fn for_each_phi(&mut self, block: Block, mut visit: impl FnMut(&mut Body, Inst)) {
        let mut cursor = self.first_phi(block);
        while let Some(phi) = cursor {
            cursor = self.next_phi(phi);
            visit(self, phi);
        }
    }
}
