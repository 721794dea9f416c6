//! Conditional branches: those whose outcome is known, and pairs that share a target.

use ferropt_ir::{Block, Body, Inst, MdKind, Opcode, Value};
use ferropt_utils::{blocks, terminators, weights};
use smallvec::SmallVec;

use super::select::{is_predictable, speculation_cost};
use super::{Simplifier, is_bare, phis_agree};
use crate::{duplicate, loop_id};

/// How many single predecessors up a branch looks for one that decides it.
const IMPLICATION_BUDGET: usize = 2;
/// The size of a block that is copied so that a predecessor can skip its branch.
const THREADING_BUDGET: u32 = 10;
/// The selects that joining two branches may make.
const SELECT_BUDGET: usize = 2;

impl Simplifier<'_> {
    pub(super) fn simplify_branch(&mut self, block: Block) -> bool {
        let (condition, if_true, if_false) = self.body.conditional_branch(block).expect("the block ends in one");
        if condition == Value::TRUE || if_true == if_false {
            return self.jump(block, if_true);
        }
        if condition == Value::FALSE || self.env.cx.is_undef_or_poison(condition) {
            return self.jump(block, if_false);
        }
        if !self.settings.simplify_cond_branch || self.keeps_branches {
            return false;
        }
        // Most branches match no rule. What each needs of the blocks around is checked here, once.
        let body = &*self.body;
        let kind = condition.as_inst().map(|inst| body.opcode(inst));
        let is_short = body.first_inst(block) == condition.as_inst() || is_bare(body, block);
        let [owns_true, owns_false] = [if_true, if_false].map(|arm| body.preds(arm).len() == 1);
        let (pred_count, mut after_switch, mut shares_target) = (body.preds(block).len(), false, false);
        for &pred in body.preds(block) {
            let above = body.terminator(pred);
            after_switch |= body.opcode(above) == Opcode::Switch;
            shares_target |= body.opcode(above) == Opcode::CondBr
                && body.operands(above)[1..]
                    .iter()
                    .any(|target| *target == if_true.into() || *target == if_false.into());
        }
        if pred_count == 1
            && let Some(holds) = self.implied_by_predecessors(block, condition)
        {
            return self.jump(block, if holds { if_true } else { if_false });
        }
        after_switch && self.follow_predecessor_dispatch(block)
            || is_short && self.join_predecessor_dispatch(block)
            || matches!(kind, Some(Opcode::And | Opcode::Or | Opcode::Select)) && self.chain_to_switch(block)
            || shares_target && self.join_predecessor_branch(block)
            || owns_true && owns_false && self.hoist_common_code(block)
            || (owns_true || owns_false) && self.branch_to_selects(block)
            || pred_count > 1 && self.thread_known_condition(block)
            || owns_true && owns_false && self.join_mirrored_branches(block)
    }

    fn implied_by_predecessors(&self, block: Block, condition: Value) -> Option<bool> {
        let mut below = block;
        for _ in 0..IMPLICATION_BUDGET {
            let pred = self.body.single_pred(below).filter(|pred| *pred != block)?;
            if let Some((known, if_true, if_false)) = self.body.conditional_branch(pred)
                && if_true != if_false
                && may_be_related(self.body, known, condition)
                && let Some(holds) = self.query().implied(known, if_true == below, condition)
            {
                return Some(holds);
            }
            below = pred;
        }
        None
    }

    /// Predecessors for which the condition is a constant get their own copy of the block, without the branch.
    fn thread_known_condition(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let (condition, if_true, if_false) = body.conditional_branch(block).expect("the block ends in one");
        let is_own = condition.as_inst().is_some_and(|inst| body.block_of(inst) == block);
        if body.preds(block).len() < 2 || self.is_header(block) || is_own && body.def(condition, Opcode::Phi).is_none()
        {
            return false;
        }
        let outcome = |pred: Block| {
            let arriving = body.value_on_edge(condition, pred, block);
            arriving.as_bool().or_else(|| {
                let (from, to) = match body.single_pred(pred) {
                    Some(above) if body.jump_target(pred).is_some() => (above, pred),
                    _ => (pred, block),
                };
                let branch =
                    body.conditional_branch(from).filter(|branch| branch.0 == arriving && branch.1 != branch.2)?;
                let is_fresh = from != pred && arriving.as_inst().is_some_and(|inst| body.block_of(inst) == pred);
                (!is_fresh).then_some(branch.1 == to)
            })
        };
        let Some(holds) = body.preds(block).iter().find_map(|pred| outcome(*pred)) else { return false };
        let target = if holds { if_true } else { if_false };
        if body.preds(block).iter().all(|pred| outcome(*pred) == Some(holds)) {
            return self.jump(block, target);
        }
        if duplicate::copy_cost(body, self.env, block, THREADING_BUDGET).is_none()
            || body.insts(block).any(|inst| duplicate::is_live_out(body, inst))
        {
            return false;
        }
        let is_threaded = |pred: &Block| outcome(*pred) == Some(holds) && duplicate::can_take_copy(body, *pred, block);
        let preds: SmallVec<Block, 4> = body.preds(block).iter().copied().filter(is_threaded).collect();
        if preds.is_empty() {
            return false;
        }
        let copy = duplicate::copy_for_preds(self.body, self.env, &mut self.ssa, &preds, block, Some(target));
        self.wake_around(copy);
        true
    }

    /// `if a goto X; if b goto X` becomes `if a || b goto X`, when `b` is cheap to compute either way.
    fn join_predecessor_branch(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let (condition, if_true, if_false) = body.conditional_branch(block).expect("the block ends in one");
        let shared_with = |pred: Block| {
            let (_, first, second) = body.conditional_branch(pred)?;
            let other = if first == block { second } else { first };
            (other == if_true || other == if_false).then_some((pred, other))
        };
        let mut candidates = body.preds(block).iter().filter_map(|pred| shared_with(*pred)).peekable();
        if candidates.peek().is_none()
            || !self.settings.speculate_blocks
            || self.is_header(block)
            || [if_true, if_false].contains(&block)
            || body.is_address_taken(block)
        {
            return false;
        }
        let is_bare = is_bare(body, block);
        let is_only_pred = body.preds(block).len() == 1;
        let is_worthwhile = |&(pred, shared): &(Block, Block)| {
            let differing =
                || body.phis(shared).filter(|phi| body.incoming_value(*phi, pred) != body.incoming_value(*phi, block));
            let skips_on_true = body.conditional_branch(pred).is_some_and(|branch| branch.1 == shared);
            let own = condition.as_inst().filter(|inst| body.block_of(*inst) == block);
            let own_cost = own.map_or(0, |inst| self.costs.speculation(body, inst).min(1));
            let copies = if is_only_pred { 1 } else { body.preds(block).len() as u32 };
            let limit = own_cost + self.settings.bonus_insts / copies;
            speculation_cost(body, self.env, block, body.terminator(pred), limit, None).is_some()
                && (phis_agree(body, shared, pred, block) || is_bare && differing().count() <= SELECT_BUDGET)
                && !is_predictable(body, body.terminator(pred), skips_on_true)
                && !loop_id::conflicts(
                    body,
                    body.terminator(pred),
                    body.attachment(body.terminator(block), MdKind::LOOP),
                )
        };
        let Some((pred, shared)) = candidates.find(is_worthwhile) else { return false };
        drop(candidates);
        let second = if is_only_pred {
            block
        } else if body.insts(block).any(|inst| duplicate::is_live_out(body, inst)) {
            return false;
        } else {
            duplicate::copy_for_preds(self.body, self.env, &mut self.ssa, &[pred], block, None)
        };
        self.join_branches(pred, second, shared);
        true
    }

    /// Moves `second` into its only predecessor. Both branch to `shared`.
    fn join_branches(&mut self, first: Block, second: Block, shared: Block) {
        let (outer, inner) = (self.body.terminator(first), self.body.terminator(second));
        blocks::fold_single_entry_phis(self.body, second);
        self.speculate_block(second, outer);
        let (condition, if_true, if_false) = self.body.conditional_branch(second).expect("the block ends in one");
        let is_or = if_true == shared;
        if (self.body.block_operand(outer, 1) == shared) != is_or {
            invert_branch(self.body, outer);
        }
        let earlier = self.body.operand(outer, 0);
        self.body.for_each_phi(shared, |body, phi| {
            let (skipping, passing) = (body.incoming_value(phi, first), body.incoming_value(phi, second));
            if skipping != passing {
                let (on_true, on_false) = if is_or { (skipping, passing) } else { (passing, skipping) };
                let value = body.before(outer).select(earlier, on_true, on_false);
                body.set_incoming(phi, value, first);
            }
        });
        let is_plain = self.query().implies_poison(condition, earlier);
        let mut builder = self.body.before(outer);
        let joined = match (is_or, is_plain) {
            (true, true) => builder.binary(Opcode::Or, earlier, condition),
            (false, true) => builder.binary(Opcode::And, earlier, condition),
            (true, false) => builder.select(earlier, Value::TRUE, condition),
            (false, false) => builder.select(earlier, condition, Value::FALSE),
        };
        let body = &mut *self.body;
        if let Some([(yes, no), (then_yes, then_no)]) = both_weights(body, outer, inner) {
            let all = then_yes + then_no;
            let joint = if is_or {
                [yes * all + no * then_yes, no * then_no]
            } else {
                [yes * then_yes, no * all + yes * then_no]
            };
            weights::set(body, outer, &joint);
        }
        loop_id::inherit(body, outer, body.attachment(inner, MdKind::LOOP));
        let other = if is_or { if_false } else { if_true };
        body.set_operand(outer, 0, joined);
        body.copy_incoming(other, second, first);
        body.redirect_edges(first, second, other);
        self.erase_blocks(&[second]);
        self.wake_around(first);
    }

    /// `a ? (b ? X : Y) : (b ? Y : X)` is one branch on `a ^ b`.
    fn join_mirrored_branches(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let (outer, left, right) = body.conditional_branch(block).expect("the block ends in one");
        let inner = |arm: Block| {
            let is_private = is_bare(body, arm) && body.single_pred(arm).is_some();
            body.conditional_branch(arm).filter(|_| is_private)
        };
        let Some((condition, same, different)) = inner(left) else { return false };
        let is_plain = |target| ![block, left, right].contains(&target) && body.first_phi(target).is_none();
        if inner(right) != Some((condition, different, same)) || !is_plain(same) || !is_plain(different) {
            return false;
        }
        let branch = body.terminator(block);
        let odds = [block, left, right].map(|block| weights::pair(body, body.terminator(block)));
        let differs = self.body.before(branch).binary(Opcode::Xor, outer, condition);
        self.wake_successors(block);
        let branch =
            terminators::replace(self.body, self.env, block, Opcode::CondBr, &[differs, different.into(), same.into()]);
        if odds.iter().any(Option::is_some) {
            let [top, left, right] = odds.map(|pair| shrunk(pair.unwrap_or((1, 1))));
            weights::set(self.body, branch, &[top.0 * left.1 + top.1 * right.0, top.0 * left.0 + top.1 * right.1]);
        }
        true
    }
}

/// Rules out, without a search, most pairs of conditions of which one says nothing about the other.
#[inline]
fn may_be_related(body: &Body, first: Value, second: Value) -> bool {
    let compared =
        |value: Value| value.as_inst().filter(|inst| body.opcode(*inst).is_compare()).map(|inst| body.operands(inst));
    let is_shared = |value: &Value| value.is_local() && !body.has_one_use(*value);
    match (compared(first), compared(second)) {
        _ if first == second => true,
        (Some(first), Some(second)) => first.iter().any(|operand| operand.is_local() && second.contains(operand)),
        (_, Some(operands)) => is_shared(&second) || operands.iter().any(is_shared),
        (Some(operands), _) => is_shared(&first) || operands.iter().any(is_shared),
        _ => true,
    }
}

fn shrunk(pair: (u64, u64)) -> (u64, u64) {
    let mut pair = <[u64; 2]>::from(pair);
    weights::shrink(&mut pair);
    pair.into()
}

/// The weights of two branches, if either has some.
fn both_weights(body: &Body, first: Inst, second: Inst) -> Option<[(u64, u64); 2]> {
    let pairs = [first, second].map(|branch| weights::pair(body, branch));
    pairs.iter().any(Option::is_some).then(|| pairs.map(|pair| shrunk(pair.unwrap_or((1, 1)))))
}

/// Gives a branch the opposite condition and the opposite targets.
fn invert_branch(body: &mut Body, branch: Inst) {
    let condition = body.operand(branch, 0);
    match condition.as_inst().filter(|inst| body.opcode(*inst).is_compare() && body.has_one_use(*inst)) {
        Some(compare) => {
            let op = body.op(compare);
            body.replace_in_records(condition, body.cx().poison(op.ty));
            body.set_op(compare, op.with_pred(op.pred().inverse()));
        }
        None => {
            let opposite = body.before(branch).not(condition);
            body.set_operand(branch, 0, opposite);
        }
    }
    terminators::swap_successors(body, branch);
}
