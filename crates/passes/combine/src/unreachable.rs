//! Empties code that never runs, without changing the CFG.

use ferropt_ir::{Align, Block, Inst, Op, Opcode, Type, Value};
use ferropt_utils::terminators;
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};

/// A block with more predecessors is taken to be live.
const MAX_PREDS: usize = 256;

impl Combiner<'_> {
    pub fn empty_unreachable_blocks(&mut self) {
        if self.dom.rpo().len() == self.body.block_count() {
            return;
        }
        let unreachable: Vec<Block> = self.body.blocks().filter(|&block| !self.dom.is_reachable(block)).collect();
        for block in unreachable {
            self.empty_from(self.body.first_inst(block).expect("a block has a terminator"));
            self.cut_dead_edges(block);
        }
    }

    /// Erases `first` and the rest of its block, but for what the CFG needs.
    fn empty_from(&mut self, first: Inst) {
        let block = self.body.block_of(first);
        self.scratch.dead_ends.insert(block);
        let terminator = self.body.terminator(block);
        // A `musttail` call has to stay with its `ret`.
        if self.body.insts_rev(block).take(3).any(|inst| self.is_must_tail(inst)) {
            return;
        }
        let mut next = Some(first);
        while let Some(inst) = next.filter(|&inst| inst != terminator) {
            next = self.body.next_inst(inst);
            if !self.body.opcode(inst).is_exception_pad() && self.ty(inst) != Type::TOKEN {
                self.body.erase_and_poison_uses(inst);
            }
        }
        if matches!(self.body.opcode(terminator), Opcode::Ret | Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr)
            && let Some(&operand) = self.body.operands(terminator).first()
            && operand.as_inst().is_some()
            && self.ty(operand) != Type::TOKEN
        {
            self.body.set_operand(terminator, 0, self.cx.poison(self.ty(operand)));
        }
    }

    /// The one successor that a block can go to, or `Some(None)` if it goes to none.
    fn live_successor(&self, block: Block) -> Option<Option<Block>> {
        let terminator = self.body.terminator(block);
        if self.scratch.dead_ends.contains(block) || !self.dom.is_reachable(block) {
            return Some(None);
        }
        match (self.body.opcode(terminator), self.body.operands(terminator)) {
            (Opcode::CondBr | Opcode::Switch, &[value, ..]) if self.cx.is_undef_or_poison(value) => Some(None),
            (Opcode::CondBr, &[condition, yes, no]) => Some(if condition.as_bool()? { yes } else { no }.as_block()),
            (Opcode::Switch, &[value, ..]) if self.int(value).is_some() => {
                Some(Some(terminators::switch_target(self.body, terminator, value)))
            }
            _ => None,
        }
    }

    /// Poisons what the dead edges from `start` bring to phis, and empties the blocks that only such edges reach.
    pub fn cut_dead_edges(&mut self, start: Block) {
        let mut pending: SmallVec<Block, 8> = SmallVec::from([start]);
        while let Some(from) = pending.pop() {
            let Some(live) = self.live_successor(from) else { continue };
            for to in self.body.unique_successors(from).into_iter().filter(|&to| Some(to) != live) {
                let cx = self.cx;
                self.body.for_each_phi(to, |body, phi| body.set_incoming(phi, cx.poison(body.ty(phi)), from));
                // An edge from a block that `to` dominates cannot be the first to reach it. Any other back edge can.
                let is_dead = |&pred: &Block| {
                    pred == from
                        || self.dom.dominates(to, pred)
                        || self.live_successor(pred).is_some_and(|live| live != Some(to))
                };
                let is_emptied = self.scratch.dead_ends.contains(to);
                if !is_emptied
                    && self.dom.is_reachable(to)
                    && self.body.preds(to).len() <= MAX_PREDS
                    && self.body.preds(to).iter().all(is_dead)
                {
                    self.empty_from(self.body.first_inst(to).expect("a block has a terminator"));
                    pending.push(to);
                }
            }
        }
    }

    /// Empties what follows an instruction that has undefined behaviour.
    pub fn cut_after(&mut self, inst: Inst) -> Folded {
        let version = self.body.version();
        self.empty_from(self.body.next_inst(inst)?);
        self.cut_dead_edges(self.body.block_of(inst));
        (self.body.version() != version).then_some(inst.into())
    }

    /// Replaces an instruction that has undefined behaviour by the store that tells `simplifycfg` so.
    pub fn mark_unreachable(&mut self, inst: Inst) -> Folded {
        self.body.create_before(inst, Op::store(Align::ONE), &[Value::TRUE, self.cx.poison(Type::PTR)]);
        self.body.erase_and_poison_uses(inst);
        Some(inst.into())
    }

    /// Whatever is sure to be followed by `unreachable` never runs.
    pub fn visit_unreachable(&mut self, inst: Inst) -> Folded {
        let last = self.body.prev_inst(inst)?;
        let op = self.body.op(last);
        let stays = op.opcode.is_exception_pad() || op.ty == Type::TOKEN || op.is_volatile();
        if stays || !self.env.falls_through(self.body, last) {
            return None;
        }
        self.body.erase_and_poison_uses(last);
        Some(inst.into())
    }
}
