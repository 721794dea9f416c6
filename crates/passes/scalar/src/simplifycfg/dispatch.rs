//! Blocks that compare one value with constants: switches, and branches on an equality.

use ferropt_ir::{Block, Body, Flags, Inst, Opcode, Pred, Value};
use ferropt_utils::weights::{self, Weights};
use ferropt_utils::{edges, terminators};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Simplifier, phis_agree};

/// The cases that a block looks through in its predecessor, or copies to all of its predecessors.
const CASE_BUDGET: usize = 128;

type Cases = SmallVec<(Value, Block), 8>;

/// The value that a branch compares, the constant, and whether it is true when they are equal.
#[inline]
fn equality(body: &Body, branch: Inst) -> Option<(Value, Value, bool)> {
    let condition = body.operand(branch, 0).as_inst()?;
    let op = body.op(condition);
    match (op.opcode, body.operands(condition)) {
        (Opcode::ICmp, &[value, constant]) if op.pred().is_equality() && constant.is_const() => {
            body.cx().as_int(constant).map(|_| (value, constant, op.pred() == Pred::Eq))
        }
        (Opcode::Trunc, &[value]) if op.has(Flags::NUW) => Some((value, body.cx().zero(body.ty(value)), false)),
        _ => None,
    }
}

#[inline]
fn dispatched_value(body: &Body, block: Block) -> Option<Value> {
    let terminator = body.terminator(block);
    match body.opcode(terminator) {
        Opcode::Switch => Some(body.operand(terminator, 0)),
        Opcode::CondBr => equality(body, terminator).map(|equality| equality.0),
        _ => None,
    }
}

/// The default block and the cases of a block that has a [`dispatched_value`].
fn cases_of(body: &Body, block: Block) -> (Block, Cases) {
    let terminator = body.terminator(block);
    let Some((_, if_true, if_false)) = body.conditional_branch(block) else {
        return (body.switch_default(terminator), body.switch_cases(terminator).collect());
    };
    let (_, constant, is_equal) = equality(body, terminator).expect("the block dispatches");
    let (default, target) = if is_equal { (if_false, if_true) } else { (if_true, if_false) };
    (default, [(constant, target)].into())
}

/// In the order of [`cases_of`].
fn case_weights(body: &Body, block: Block) -> Option<Weights> {
    let terminator = body.terminator(block);
    let mut weights = weights::get(body, terminator)?;
    if body.opcode(terminator) == Opcode::CondBr && equality(body, terminator)?.2 {
        weights.reverse();
    }
    weights::shrink(&mut weights);
    Some(weights)
}

/// Whether a terminator's condition would go if the block became a switch.
fn owns_condition(body: &Body, block: Block) -> bool {
    body.conditional_branch(block).is_none_or(|branch| body.has_one_use(branch.0))
}

impl Simplifier<'_> {
    /// Drops the cases that the only predecessor, which looks at the same value, has ruled out.
    pub(super) fn follow_predecessor_dispatch(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let Some(pred) = body.single_pred(block) else { return false };
        let Some(value) = dispatched_value(body, pred) else { return false };
        let (terminator, above) = (body.terminator(block), body.terminator(pred));
        let is_default = body.successors(pred).next() == Some(block);
        if dispatched_value(body, block) != Some(value) || !is_default && body.operands(above).len() > 2 * CASE_BUDGET {
            return false;
        }
        let (pred_default, pred_cases) = cases_of(body, pred);
        let (default, cases) = cases_of(body, block);
        // The values that arrive, or in the default block those that do not.
        let is_default = pred_default == block;
        let listed: FxHashSet<Value> =
            pred_cases.iter().filter(|case| (case.1 == block) != is_default).map(|case| case.0).collect();
        let arrives = |value: Value| listed.contains(&value) != is_default;
        let live: Cases = cases.iter().copied().filter(|case| arrives(case.0)).collect();
        match live.first() {
            None => self.jump(block, default),
            Some(first) if !is_default && live.len() == listed.len() && live.iter().all(|case| case.1 == first.1) => {
                self.jump(block, first.1)
            }
            Some(_) if live.len() < cases.len() => {
                self.wake_successors(block);
                terminators::remove_cases(self.body, terminator, |_, value, _| !arrives(value)) != 0
            }
            Some(_) => false,
        }
    }

    /// A block that only dispatches becomes part of a predecessor's switch on the same value.
    pub(super) fn join_predecessor_dispatch(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let terminator = body.terminator(block);
        let first = body.first_inst(block).expect("the block has a terminator");
        let is_condition = body.opcode(terminator) == Opcode::CondBr
            && body.operand(terminator, 0) == first.into()
            && body.next_inst(first) == Some(terminator);
        if first != terminator && !is_condition || !owns_condition(body, block) {
            return false;
        }
        let Some(value) = dispatched_value(body, block) else { return false };
        let is_partner = |pred: &Block| dispatched_value(body, *pred) == Some(value) && owns_condition(body, *pred);
        let preds = body.preds(block);
        let Some(pred) = preds.iter().copied().find(is_partner) else { return false };
        if self.is_header(block)
            || body.has_edge(block, block)
            || preds.len() > 1 && preds.len() * body.operands(terminator).len() > 2 * CASE_BUDGET
        {
            return false;
        }
        for successor in body.unique_successors(block) {
            if self.body.has_edge(pred, successor) && !phis_agree(self.body, successor, pred, block) {
                let middle = edges::split_edge(self.body, block, successor).expect("a plain edge can be split");
                self.wake(middle);
            }
        }
        self.merge_dispatch(pred, block, value);
        self.wake(pred);
        true
    }

    fn merge_dispatch(&mut self, pred: Block, block: Block, value: Value) {
        let (default, cases) = cases_of(self.body, block);
        let (outer, inner) = (case_weights(self.body, pred), case_weights(self.body, block));
        if self.body.conditional_branch(pred).is_some() {
            let (default, cases) = cases_of(self.body, pred);
            terminators::replace(
                self.body,
                self.env,
                pred,
                Opcode::Switch,
                &[value, default.into(), cases[0].0, cases[0].1.into()],
            );
        }
        let body = &mut *self.body;
        let switch = body.terminator(pred);
        let count = body.switch_cases(switch).len();
        let mut weights =
            (outer.is_some() || inner.is_some()).then(|| outer.unwrap_or_else(|| smallvec::from_elem(1, count + 1)));
        let inner = inner.unwrap_or_else(|| smallvec::from_elem(1, cases.len() + 1));
        let enter = |body: &mut Body, target: Block| {
            if !body.has_edge(pred, target) {
                body.copy_incoming(target, block, pred);
            }
        };
        let mut unhandled: FxHashSet<Value> = cases.iter().map(|case| case.0).collect();
        let only = if let [(constant, _)] = cases[..] { Some(constant) } else { None };
        let is_affected = |case: &(usize, (Value, Block))| {
            case.1.1 == block || only.map_or_else(|| unhandled.contains(&case.1.0), |only| only == case.1.0)
        };
        let affected: SmallVec<_, 4> = body.switch_cases(switch).enumerate().filter(is_affected).collect();
        for (index, (constant, old)) in affected {
            let is_shared = unhandled.remove(&constant);
            if old == block {
                let target = cases.iter().find(|case| is_shared && case.0 == constant).map_or(default, |case| case.1);
                enter(body, target);
                body.set_operand(switch, 2 * index + 3, target);
            }
        }
        if body.switch_default(switch) == block {
            let added = || cases.iter().zip(&inner[1..]).filter(|(case, _)| unhandled.contains(&case.0));
            if let Some(weights) = &mut weights {
                let (reach, total) = (weights[0], inner[0] + added().map(|case| case.1).sum::<u64>());
                weights.iter_mut().for_each(|weight| *weight *= total.max(1));
                weights[0] = reach * inner[0];
                weights.extend(added().map(|case| reach * case.1));
            }
            for (&(constant, target), _) in added() {
                enter(body, target);
                body.add_case(switch, constant, target);
            }
            enter(body, default);
            body.set_operand(switch, 1, default);
        }
        if let Some(weights) = weights {
            weights::set(body, switch, &weights);
        }
    }
}
