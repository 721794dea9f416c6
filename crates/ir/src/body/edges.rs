//! Edges of the control-flow graph. Successors are a terminator's block operands; predecessors are kept beside them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Body, Position};
use crate::{Block, IdSet, Inst, Op, Opcode, Type, Value};

/// Predecessors past this many are found through a hash map.
const SCANNED: usize = 16;

/// What keeps adding and removing an edge a constant-time job. Both maps are empty in most bodies.
#[derive(Clone, Default)]
pub(super) struct Edges {
    /// The edges beyond the first, for pairs of blocks that have several.
    repeats: FxHashMap<(Block, Block), u32>,
    /// The index in its successor's list, for each predecessor past [`SCANNED`].
    positions: FxHashMap<(Block, Block), u32>,
}

impl Edges {
    pub(super) fn rename_blocks(&mut self, rename: impl Fn(Block) -> Block) {
        for map in [&mut self.repeats, &mut self.positions] {
            *map = map.iter().map(|(&(from, to), &number)| ((rename(from), rename(to)), number)).collect();
        }
    }
}

impl Body {
    /// Each predecessor once, in no meaningful order.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }

    /// The only predecessor, from which there may be several edges.
    #[inline]
    pub fn single_pred(&self, block: Block) -> Option<Block> {
        if let &[pred] = self.preds(block) { Some(pred) } else { None }
    }

    /// One per edge, in the order of the terminator's operands. Nothing for an unfinished block.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        let last = self.last_inst(block).filter(|last| self.opcode(*last).is_terminator());
        last.map_or(&[][..], |last| self.operands(last)).iter().filter_map(|operand| operand.as_block())
    }

    pub fn unique_successors(&self, block: Block) -> SmallVec<Block, 4> {
        if self.edges.repeats.is_empty() {
            return self.successors(block).collect();
        }
        let mut seen = IdSet::default();
        self.successors(block).filter(|&to| !self.edges.repeats.contains_key(&(block, to)) || seen.insert(to)).collect()
    }

    /// The target of an unconditional branch that ends the block.
    #[inline]
    pub fn jump_target(&self, block: Block) -> Option<Block> {
        let last = self.last_inst(block).filter(|last| self.opcode(*last) == Opcode::Br)?;
        self.operand(last, 0).as_block()
    }

    /// The condition, the block for true and the block for false, if the block ends in a conditional branch.
    #[inline]
    pub fn conditional_branch(&self, block: Block) -> Option<(Value, Block, Block)> {
        let last = self.last_inst(block).filter(|last| self.opcode(*last) == Opcode::CondBr)?;
        let &[condition, if_true, if_false] = self.operands(last) else { return None };
        Some((condition, if_true.as_block()?, if_false.as_block()?))
    }

    /// An operand that is known to be a block.
    #[inline]
    pub fn block_operand(&self, inst: Inst, index: usize) -> Block {
        self.operand(inst, index).as_block().expect("the operand is a block")
    }

    #[inline]
    pub fn switch_default(&self, switch: Inst) -> Block {
        self.block_operand(switch, 1)
    }

    pub fn switch_cases(&self, switch: Inst) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
        super::phis::pairs(&self.operands(switch)[2..])
    }

    pub fn add_case(&mut self, switch: Inst, value: Value, target: Block) {
        self.push_operand(switch, value);
        self.push_operand(switch, target);
    }

    /// Puts the last case in its place. Phis and branch weights are the caller's business.
    pub fn swap_remove_case(&mut self, switch: Inst, case: usize) {
        self.swap_remove_pair(switch, 2 + 2 * case);
    }

    /// The index of `from` among the predecessors of `to`, in constant time.
    #[inline]
    pub fn pred_index(&self, from: Block, to: Block) -> Option<usize> {
        let preds = self.preds(to);
        let near = preds.iter().take(SCANNED).position(|pred| *pred == from);
        if near.is_some() || preds.len() <= SCANNED {
            return near;
        }
        self.edges.positions.get(&(from, to)).map(|index| *index as usize)
    }

    #[inline]
    pub fn has_edge(&self, from: Block, to: Block) -> bool {
        self.pred_index(from, to).is_some()
    }

    #[inline]
    pub fn edge_count(&self, from: Block, to: Block) -> usize {
        usize::from(self.has_edge(from, to)) + self.edges.repeats.get(&(from, to)).map_or(0, |more| *more as usize)
    }

    /// Points every edge from `from` to `old` at `new`. No phi changes.
    pub fn redirect_edges(&mut self, from: Block, old: Block, new: Block) {
        let terminator = self.terminator(from);
        for index in 0..self.operands(terminator).len() {
            if self.operand(terminator, index) == old.into() {
                self.set_operand(terminator, index, new);
            }
        }
    }

    /// Deletes a terminator, and its block's entries in the successors' phis.
    pub fn erase_terminator(&mut self, terminator: Inst) {
        let block = self.block_of(terminator);
        for successor in self.unique_successors(block) {
            self.remove_incoming_from(successor, block);
        }
        self.erase_and_poison_uses(terminator);
    }

    /// Ends a block with another terminator, which takes the old one's location but not its attachments. Blocks that
    /// are no longer successors lose their phi entries; entries in new successors are the caller's to add.
    pub fn replace_terminator(&mut self, block: Block, op: Op, operands: &[Value]) -> Inst {
        let old = self.terminator(block);
        let new = self.create(op, operands);
        let kept: IdSet<Block> = operands.iter().filter_map(|operand| operand.as_block()).collect();
        for successor in self.unique_successors(block).into_iter().filter(|successor| !kept.contains(*successor)) {
            self.remove_incoming_from(successor, block);
        }
        self.set_loc(new, self.loc(old));
        self.erase_and_poison_uses(old);
        self.insert(new, Position::End(block));
        new
    }

    /// [`Body::replace_terminator`] with an unconditional branch.
    pub fn replace_with_jump(&mut self, block: Block, target: Block) -> Inst {
        self.replace_terminator(block, Op::new(Opcode::Br, Type::VOID), &[target.into()])
    }

    pub(super) fn add_edges_of(&mut self, terminator: Inst) {
        self.for_each_edge(terminator, Self::add_edge);
    }

    pub(super) fn remove_edges_of(&mut self, terminator: Inst) {
        self.for_each_edge(terminator, Self::remove_edge);
    }

    #[inline]
    fn for_each_edge(&mut self, terminator: Inst, change: impl Fn(&mut Self, Block, Block)) {
        let from = self.block_of(terminator);
        for index in 0..self.operands(terminator).len() {
            if let Some(to) = self.operand(terminator, index).as_block() {
                change(self, from, to);
            }
        }
    }

    pub(super) fn add_edge(&mut self, from: Block, to: Block) {
        self.cfg_changed();
        if self.has_edge(from, to) {
            *self.edges.repeats.entry((from, to)).or_default() += 1;
            return;
        }
        let preds = &mut self.blocks[to.index()].preds;
        if preds.len() >= SCANNED {
            self.edges.positions.insert((from, to), preds.len() as u32);
        }
        preds.push(from);
    }

    pub(super) fn remove_edge(&mut self, from: Block, to: Block) {
        self.cfg_changed();
        if let Some(more) = self.edges.repeats.get_mut(&(from, to)) {
            *more -= 1;
            if *more == 0 {
                self.edges.repeats.remove(&(from, to));
            }
            return;
        }
        let index = self.pred_index(from, to).expect("the edge exists");
        let preds = &mut self.blocks[to.index()].preds;
        preds.swap_remove(index);
        if preds.len() >= SCANNED {
            self.edges.positions.remove(&(from, to));
            match preds.get(index) {
                Some(&moved) if index >= SCANNED => _ = self.edges.positions.insert((moved, to), index as u32),
                Some(&moved) => _ = self.edges.positions.remove(&(moved, to)),
                None => {}
            }
        }
    }
}
