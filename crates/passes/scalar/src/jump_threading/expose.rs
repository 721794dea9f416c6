//! Rewrites that do not remove a branch themselves, but let an edge decide one.

use ferropt_analysis::Query;

use ferropt_ir::{Block, Body, Env, Inst, MdKind, Opcode, Type, Value};
use ferropt_utils::{edges, merge, terminators};
use smallvec::SmallVec;

use super::Threader;
use super::decide::Slice;
use crate::duplicate;

/// The instructions before a load, and at the end of each predecessor, that are searched for its value.
const SCAN_BUDGET: usize = 8;
const PRED_BUDGET: usize = 8;

/// The load or the store that left the value of `load` for the end of `pred`. Alias analysis needs dominators, which
/// every threaded edge would invalidate, so only stores to other fields of the same object are passed.
fn last_access(body: &Body, env: Env<'_>, pred: Block, load: Inst) -> Option<Inst> {
    let (query, chain) = (Query::new(env, body), std::iter::successors(Some(pred), |block| body.single_pred(*block)));
    let (base, offset) = query.strip_offsets(body.value_on_edge(body.operand(load, 0), pred, body.block_of(load)));
    let size = |access| env.cx.store_size(body.ty(accessed_value(body, access)));
    for inst in
        chain.flat_map(|block| body.insts_rev(block)).take(SCAN_BUDGET).take_while(|inst| base != (*inst).into())
    {
        if matches!(body.opcode(inst), Opcode::Load | Opcode::Store) && body.op(inst).is_simple() && inst != load {
            let (their_base, their_offset) = query.strip_offsets(*body.operands(inst).last()?);
            if (their_base, their_offset) == (base, offset) && body.ty(accessed_value(body, inst)) == body.ty(load) {
                return Some(inst);
            }
            let distance = their_offset.checked_sub(offset).filter(|distance| i32::try_from(*distance).is_ok());
            if their_base == base && distance?.unsigned_abs() >= size(if distance? < 0 { inst } else { load })? {
                continue;
            }
        }
        if env.may_write(body, inst) {
            break;
        }
    }
    None
}

fn accessed_value(body: &Body, access: Inst) -> Value {
    if body.opcode(access) == Opcode::Store { body.operand(access, 0) } else { access.into() }
}

impl Threader<'_> {
    /// A load of what some predecessors have just stored or loaded becomes a phi. The others load for themselves.
    pub(super) fn reuse_loaded_value(&mut self, block: Block, slice: &Slice) -> bool {
        let (body, env) = (&*self.body, self.env);
        let is_movable = |load: &Inst| {
            let address = body.operand(*load, 0).as_inst();
            body.op(*load).is_simple()
                && address.is_none_or(|address| body.block_of(address) != block || body.is_phi(address))
        };
        let Some(load) = slice.inputs_in(body, block, Opcode::Load).find(is_movable) else { return false };
        let before = || body.insts(block).skip_while(|inst| body.is_phi(*inst)).take(SCAN_BUDGET);
        let is_inert =
            |inst| !env.may_write(body, inst) && env.falls_through(body, inst) && !body.opcode(inst).is_exception_pad();
        if !(2..=PRED_BUDGET).contains(&body.preds(block).len())
            || self.is_header(block)
            || before().find(|inst| *inst == load || !is_inert(*inst)) != Some(load)
        {
            return false;
        }
        let (mut sources, mut missing) = (SmallVec::<(Inst, Block), 4>::new(), SmallVec::<Block, 4>::new());
        for &pred in body.preds(block) {
            match last_access(body, env, pred, load) {
                Some(access) => sources.push((access, pred)),
                None => missing.push(pred),
            }
        }
        if sources.is_empty()
            || !missing
                .iter()
                .all(|pred| body.opcode(body.terminator(*pred)) != Opcode::Invoke && edges::can_redirect(body, *pred))
        {
            return false;
        }
        let body = &mut *self.body;
        let reloader = match missing[..] {
            [] => None,
            [only] if body.jump_target(only).is_some() => Some(only),
            _ => edges::split_preds(body, block, &missing),
        };
        let phi = body.add_phi(block, body.ty(load));
        body.set_name(phi, body.name(load));
        if let Some(pred) = reloader {
            let copy = body.duplicate(load, &[body.value_on_edge(body.operand(load, 0), pred, block)]);
            body.insert(copy, body.terminator(pred));
            body.add_incoming(phi, copy, pred);
        }
        for (access, pred) in sources {
            if body.opcode(access) == Opcode::Load {
                merge::absorb(body, access, load, false);
            }
            body.add_incoming(phi, accessed_value(body, access), pred);
        }
        body.replace_and_erase(load, phi);
        self.ranges.clear();
        self.copies_left -= 1;
        true
    }

    /// A select that a predecessor gives a phi becomes a branch again, if an arm decides the branch here.
    pub(super) fn unfold_select(&mut self, block: Block, slice: &Slice) -> bool {
        let body = &*self.body;
        let decider = super::Decider::new(self.env, body, &mut self.ranges);
        let candidate = |phi: Inst, (value, pred): (Value, Block)| {
            let select = body
                .def(value, Opcode::Select)
                .filter(|select| body.block_of(*select) == pred && body.has_one_use(*select))?;
            body.jump_target(pred).filter(|_| body.ty(body.operand(select, 0)).is_int())?;
            let [if_true, if_false] = [1, 2].map(|arm| {
                let input = |input| if input == phi.into() { body.operand(select, arm) } else { input };
                decider.outcome_with(slice, input).and_then(|outcome| outcome.target())
            });
            (if_true != if_false).then_some((phi, select, pred))
        };
        let mut phis = slice.inputs_in(body, block, Opcode::Phi);
        let found = phis.find_map(|phi| body.incoming(phi).find_map(|entry| candidate(phi, entry)));
        let Some((phi, select, pred)) = found.filter(|_| self.copy_cost(block, self.limit_for(block)).is_some()) else {
            return false;
        };
        drop(phis);
        let (&[condition, if_true, if_false], jump) = (body.operands(select), body.terminator(pred)) else {
            return false;
        };
        // Poison in the condition must have reached a branch anyway.
        let query = Query::new(self.env, body);
        let is_branched_on =
            slice.steps.iter().all(|step| body.opcode(*step) == Opcode::ICmp || body.opcode(*step).is_cast())
                && body.insts(block).all(|inst| self.env.falls_through(body, inst));
        let is_defined = is_branched_on && query.never_undef(condition) || query.never_undef_or_poison(condition);
        let body = &mut *self.body;
        let condition = if is_defined { condition } else { body.before(jump).freeze(condition) };
        let arm = body.add_block_after(pred);
        body.at_end(arm, body.loc(jump)).jump(block);
        body.copy_incoming(block, pred, arm);
        body.set_incoming(phi, if_true, arm);
        body.set_incoming(phi, if_false, pred);
        let branch = terminators::replace(body, self.env, pred, Opcode::CondBr, &[condition, arm.into(), block.into()]);
        body.set_attachment(branch, MdKind::PROF, body.attachment(select, MdKind::PROF));
        body.erase(select);
        self.ranges.clear();
        self.copies_left -= 1;
        true
    }

    /// Where the way into a block decides a select there, the predecessors of one outcome get a copy without it.
    pub(super) fn decide_selects(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let is_decided_select = |user: Inst| body.opcode(user) == Opcode::Select && body.block_of(user) == block;
        let decides = |&phi: &Inst| {
            body.ty(phi) == Type::I1
                && body.incoming_values(phi).all(|value| value.as_bool().is_some())
                && body.uses(phi).any(|slot| body.operand_index(slot) == 0 && is_decided_select(body.user(slot)))
        };
        let Some(phi) = body.phis(block).take(SCAN_BUDGET).find(decides) else { return false };
        let preds: SmallVec<Block, 4> =
            body.incoming(phi).filter(|entry| entry.0 == Value::TRUE).map(|entry| entry.1).collect();
        let pays = (1..body.preds(block).len()).contains(&preds.len())
            && self.may_copy_more()
            && !self.env.optimizes_for_size()
            && !body.is_exception_pad(block)
            && !body.successors(block).any(|to| self.is_header(to))
            && (body.jump_target(block).is_some() || body.conditional_branch(block).is_some())
            && preds.iter().all(|pred| duplicate::can_take_copy(body, *pred, block))
            && self.copy_cost(block, self.limit).is_some();
        if pays {
            self.copy(&preds, block, None);
            let selects: SmallVec<Inst, 4> = self.body.users(phi).collect();
            self.body.replace_and_erase(phi, Value::FALSE);
            for select in selects {
                if let (Opcode::Select, &[Value::FALSE, _, chosen]) =
                    (self.body.opcode(select), self.body.operands(select))
                    && chosen != select.into()
                {
                    self.body.replace_and_erase(select, chosen);
                }
            }
        }
        pays
    }

    /// A branch on a phi is copied into a predecessor, where it tests the comparison itself.
    pub(super) fn copy_branch_on_phi(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let Some((condition, ..)) = body.conditional_branch(block) else { return false };
        let Some(phi) = body.def(condition, Opcode::Phi).filter(|phi| body.block_of(*phi) == block) else {
            return false;
        };
        let is_fit = |pred: &Block| body.jump_target(*pred).is_some() && duplicate::can_take_copy(body, *pred, block);
        let Some(pred) = body.incoming(phi).map(|entry| entry.1).find(is_fit) else { return false };
        if self.copy_cost(block, self.limit).is_none() || body.successors(block).any(|to| self.is_header(to)) {
            return false;
        }
        self.copy(&[pred], block, None);
        true
    }

    /// When the way into the only predecessor decides the branch, that is copied first. The block then has two.
    pub(super) fn copy_predecessor(&mut self, pred: Block, block: Block, slice: &Slice) -> bool {
        let body = &*self.body;
        let is_in_pred = |input: &Value| {
            input.as_inst().is_some_and(|inst| {
                body.block_of(inst) == pred && (body.is_phi(inst) || body.opcode(inst) == Opcode::ICmp)
            })
        };
        if body.preds(pred).len() < 2
            || body.first_phi(pred).is_none()
            || body.conditional_branch(pred).is_none()
            || !slice.inputs.iter().any(is_in_pred)
            || body.successors(pred).any(|to| self.is_header(to))
        {
            return false;
        }
        let left = self.copy_cost(pred, self.limit).map(|cost| self.limit - cost);
        if left.and_then(|left| self.copy_cost(block, left)).is_none() {
            return false;
        }
        let (env, headers) = (self.env, &self.forwarder.headers);
        let decider = super::Decider::new(env, body, &mut self.ranges);
        let outcome = |above: Block| {
            let translate = |input: Value| match body.def(input, Opcode::ICmp).filter(|_| is_in_pred(&input)) {
                Some(compare) => {
                    let operands = [0, 1].map(|index| body.value_on_edge(body.operand(compare, index), above, pred));
                    let is_constant = operands.iter().all(|operand| operand.is_const());
                    is_constant
                        .then(|| ferropt_analysis::fold::constant(env, body.op(compare), &operands))
                        .flatten()
                        .unwrap_or(input)
                }
                None => body.value_on_edge(input, above, pred),
            };
            let target = decider.outcome_with(slice, translate)?.target()?;
            (!headers.contains(target) && duplicate::can_take_copy(body, above, pred)).then_some(target)
        };
        let Some(target) = body.preds(pred).iter().find_map(|above| outcome(*above)) else { return false };
        let group: SmallVec<Block, 4> =
            body.preds(pred).iter().copied().filter(|above| outcome(*above) == Some(target)).collect();
        if group.len() == body.preds(pred).len() {
            return self.fold(block, super::Outcome::To(target));
        }
        let copy = self.copy(&group, pred, None);
        self.copy(&[copy], block, Some(target));
        self.threaded += group.len();
        self.work.push(pred);
        true
    }
}
