//! Values that are known on some edges into a block: replacing them by phis, and putting code on the other edges.

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, DebugLoc, Inst, Opcode, Position, Value};
use ferropt_utils::edges;
use smallvec::SmallVec;

use super::Walk;
use crate::numbering::Expression;

/// A join with more predecessors than this gets no phi for a computed value.
const MAX_PREDS: usize = 8;

impl Walk<'_> {
    /// Replaces a computation at the start of a join by a phi, if at most one predecessor has not done it yet.
    pub(super) fn merge_computation(&mut self, body: &mut Body, inst: Inst) -> Option<Value> {
        let (block, opcode) = (self.values.block, body.opcode(inst));
        // A phi of comparisons would keep a flag in a register, and one of addresses would hide them from loads.
        let is_local =
            |operand: &Value| operand.as_inst().is_some_and(|def| body.block_of(def) == block && !body.is_phi(def));
        if opcode.is_compare() || body.preds(block).len() > MAX_PREDS || body.operands(inst).iter().any(is_local) {
            return None;
        }
        let env = self.values.env;
        if opcode == Opcode::Call
            && (!env.is_removable(body, inst) || env.is_convergent(body, inst) || body.ty(inst).is_void())
        {
            return None;
        }
        let mut incoming: SmallVec<(Block, Option<Value>), MAX_PREDS> = SmallVec::new();
        let mut lacking = None;
        for &pred in body.preds(block) {
            if !self.is_edge_live(pred, block) {
                incoming.push((pred, Some(body.cx().poison(body.ty(inst)))));
                continue;
            }
            let operands = operands_on_edge(body, inst, pred);
            let value = self.find_at_end(body, inst, &operands, pred);
            if value.is_none() && (lacking.replace(pred).is_some() || opcode == Opcode::Gep) {
                return None;
            }
            incoming.push((pred, value));
        }
        if let Some(pred) = lacking {
            let saves_work = incoming.iter().any(|entry| entry.1.is_some_and(|value| !body.cx().is_poison(value)));
            let may_run = !self.blocks[block].may_stop || Query::new(env, body).is_safe_to_speculate(inst);
            (self.options.pre && saves_work && may_run && body.jump_target(pred).is_some()).then_some(())?;
        }
        let phi = body.add_phi(block, body.ty(inst));
        body.set_name(phi, body.name(inst));
        for (pred, value) in incoming {
            let value = value.inspect(|&value| self.reuse(body, value, inst)).unwrap_or_else(|| {
                let copy = body.duplicate(inst, &operands_on_edge(body, inst, pred));
                body.insert(copy, Position::Before(body.terminator(pred)));
                copy.into()
            });
            body.add_incoming(phi, value, pred);
        }
        self.new_phis.push(phi);
        Some(self.fold_phi(body, phi).or_else(|| self.values.merge_phi(body, phi)).unwrap_or(phi.into()))
    }

    /// What `inst` would give on other operands, if that is at hand at the end of a block.
    pub(super) fn find_at_end(&self, body: &Body, inst: Inst, operands: &[Value], block: Block) -> Option<Value> {
        let op = body.op(inst);
        let found = self.values.table.find_at(body, &Expression::new(body, op, operands), &self.values.order, block);
        found.filter(|found| found.as_inst().is_none_or(|found| ferropt_utils::merge::can_absorb(body, found, inst)))
    }

    /// Weakens a value that [`Self::find_at_end`] gave.
    pub(super) fn reuse(&mut self, body: &mut Body, found: Value, inst: Inst) {
        if let Some(found) = found.as_inst() {
            self.values.weaken(body, found, inst);
        }
    }

    pub(super) fn can_split(&self, body: &Body, from: Block, to: Block) -> bool {
        body.edge_count(from, to) == 1 && !body.is_exception_pad(to) && edges::can_split_preds(body, to, &[from])
    }

    /// Where to put code that must run on one edge only. Splitting a critical edge now would outdate the dominator
    /// tree, so its code waits in an unreachable block.
    pub(super) fn position_on_edge(&mut self, body: &mut Body, from: Block, to: Block) -> Position {
        let block = if body.jump_target(from).is_some() {
            from
        } else {
            *self.edge_code.entry((from, to)).or_insert_with(|| {
                let waiting = body.add_block();
                body.at_end(waiting, DebugLoc::default()).unreachable();
                waiting
            })
        };
        Position::Before(body.terminator(block))
    }

    pub(super) fn place_edge_code(&mut self, body: &mut Body) {
        let mut waiting: Vec<_> = self.edge_code.drain().collect();
        waiting.sort_unstable_by_key(|entry| entry.1);
        for ((from, to), code) in waiting {
            if let Some((first, last)) = body.first_inst(code).zip(body.prev_inst(body.terminator(code))) {
                let middle = edges::split_edge(body, from, to).expect("the edge can be split");
                body.splice(first, last, Position::Before(body.terminator(middle)));
            }
            body.erase_blocks(&[code]);
        }
    }
}

fn operands_on_edge(body: &Body, inst: Inst, pred: Block) -> SmallVec<Value, 4> {
    body.operands(inst).iter().map(|&operand| body.value_on_edge(operand, pred, body.block_of(inst))).collect()
}
