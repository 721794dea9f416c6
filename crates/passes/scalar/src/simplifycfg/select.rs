//! Short arms of a branch run either way, and the phis after them become selects.

use ferropt_analysis::Query;
use ferropt_analysis::cost::{self, Costs};
use ferropt_ir::{Attr, Block, Body, Env, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Value};
use ferropt_utils::{dead, merge, weights};
use smallvec::SmallVec;

use super::Simplifier;
use crate::loop_id;

/// What may be speculated to remove a whole `if`, and how many selects may replace its phis.
const WHOLE_BUDGET: (u32, usize) = (4, 3);
/// The same, for an arm whose target other blocks reach too.
const ARM_BUDGET: (u32, usize) = (1, 2);
/// What a mispredicted branch costs.
const UNPREDICTABLE_BONUS: u32 = 14;
/// The instructions of a speculated block, free ones included, beyond its cost limit.
const FREE_BUDGET: usize = 6;
/// How far back a conditional store looks for an unconditional one.
const STORE_BUDGET: usize = 10;
const PREDICTABLE_PERCENT: u64 = 99;

/// Whether the weights say that a branch nearly always goes one given way.
pub fn is_predictable(body: &Body, branch: Inst, outcome: bool) -> bool {
    weights::pair(body, branch).is_some_and(|(if_true, if_false)| {
        let taken = if outcome { if_true } else { if_false };
        taken * 100 >= (if_true + if_false).max(1) * PREDICTABLE_PERCENT
            && body.attachment(branch, MdKind::UNPREDICTABLE).is_none()
    })
}

/// The cost of running all of a block but its terminator and `except` before `point`, if that is safe and within
/// `limit`.
pub fn speculation_cost(
    body: &Body,
    env: Env<'_>,
    block: Block,
    point: Inst,
    limit: u32,
    except: Option<Inst>,
) -> Option<u32> {
    let is_assume = |inst| body.intrinsic(inst) == Some(Intrinsic::Assume);
    let speculated = || {
        body.insts(block)
            .filter(|inst| !body.opcode(*inst).is_terminator() && Some(*inst) != except && !is_assume(*inst))
    };
    let (costs, mut total) = (Costs::new(env), 0);
    // What cannot be speculated mostly comes last.
    let backwards = body.insts_rev(block).skip(1).filter(|inst| Some(*inst) != except && !is_assume(*inst));
    for (count, inst) in backwards.enumerate() {
        match body.opcode(inst) {
            Opcode::ICmp if body.single_user(inst).is_some_and(is_assume) => {}
            Opcode::Call if !env.call_has(body, inst, Attr::Speculatable) => return None,
            opcode if !opcode.is_pure() && !matches!(opcode, Opcode::Load | Opcode::Call) => return None,
            _ => total += costs.speculation(body, inst).min(cost::EXPENSIVE),
        }
        if total > limit || count > limit as usize + FREE_BUDGET {
            return None;
        }
    }
    let mut has_promises = false;
    for inst in speculated().filter(|inst| !body.opcode(*inst).is_pure() || body.opcode(*inst).is_division()) {
        let is_call = body.opcode(inst) == Opcode::Call;
        // Its safety might rest on what an earlier instruction promises only where it stands.
        if has_promises && !is_call
            || env.is_convergent(body, inst)
            || !Query::new(env, body).at(point).is_safe_to_speculate(inst)
        {
            return None;
        }
        let kinds = [MdKind::DEREFERENCEABLE, MdKind::DEREFERENCEABLE_OR_NULL, MdKind::RANGE];
        has_promises |=
            is_call && !body.ty(inst).is_float() || kinds.iter().any(|kind| body.attachment(inst, *kind).is_some());
    }
    Some(total)
}

/// A store that ends an arm, and the value that its address surely holds, and may be given again, at `branch`.
fn repeatable_store(body: &Body, env: Env<'_>, arm: Block, branch: Inst) -> Option<(Inst, Inst)> {
    let is_plain_store = |inst: &Inst| body.opcode(*inst) == Opcode::Store && body.op(*inst).is_simple();
    let store = body.prev_inst(body.terminator(arm)).filter(is_plain_store)?;
    if body.operand(store, 1).is_local() && body.has_one_use(body.operand(store, 1)) {
        return None;
    }
    let mut before = body.insts_rev(body.block_of(branch)).take(STORE_BUDGET);
    let earlier = before.find(|inst| env.may_write(body, *inst)).filter(is_plain_store)?;
    let is_same = body.operand(earlier, 1) == body.operand(store, 1)
        && body.ty(body.operand(earlier, 0)) == body.ty(body.operand(store, 0))
        && body.op(earlier).align() >= body.op(store).align();
    is_same.then_some((store, earlier))
}

/// A select that follows a conditional branch, and has its weights.
pub fn select_like(body: &mut Body, branch: Inst, flags: Flags, if_true: Value, if_false: Value) -> Value {
    if if_true == if_false {
        return if_true;
    }
    let op = Op::new(Opcode::Select, body.ty(if_true)).with_flags(flags);
    let select = body.create_before(branch, op, &[body.operand(branch, 0), if_true, if_false]);
    let is_kept = |kind| matches!(kind, MdKind::PROF | MdKind::UNPREDICTABLE);
    body.set_metadata(select, body.cx().retain_attachments(body.metadata(branch), is_kept));
    select.into()
}

impl Simplifier<'_> {
    /// Moves all of a block but its terminator to before `point`. Assumptions do not hold there, and go.
    pub(super) fn speculate_block(&mut self, block: Block, point: Inst) {
        let is_assume = |inst: &Inst| self.body.intrinsic(*inst) == Some(Intrinsic::Assume);
        let assumes: SmallVec<Inst, 2> = self.body.insts(block).filter(is_assume).collect();
        for assume in assumes {
            dead::erase_with_operands(self.body, self.env, assume);
        }
        while let Some(inst) = self.body.first_inst(block).filter(|inst| !self.body.opcode(*inst).is_terminator()) {
            self.body.move_to(inst, point);
            merge::speculate(self.body, inst);
        }
    }

    pub(super) fn branch_to_selects(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let (_, if_true, if_false) = body.conditional_branch(block).expect("the block ends in one");
        let after =
            |arm| body.jump_target(arm).filter(|_| body.single_pred(arm).is_some() && !body.is_address_taken(arm));
        // For each outcome, the block from which it enters the join.
        let (sides, join) = match (after(if_true), after(if_false)) {
            (Some(left), Some(right)) if left == right && body.preds(left).len() == 2 => ([if_true, if_false], left),
            (Some(join), _) if join == if_false => ([if_true, block], join),
            (_, Some(join)) if join == if_true => ([block, if_false], join),
            _ => return false,
        };
        let branch = body.terminator(block);
        let (mut limit, select_limit) = if body.preds(join).len() == 2 { WHOLE_BUDGET } else { ARM_BUDGET };
        if self.settings.speculate_unpredictables && body.attachment(branch, MdKind::UNPREDICTABLE).is_some() {
            limit += UNPREDICTABLE_BONUS;
        }
        if !self.settings.speculate_blocks || join == block {
            return false;
        }
        let mut store = None;
        for (side, outcome) in sides.into_iter().zip([true, false]).filter(|side| side.0 != block) {
            if sides.contains(&block) {
                store = repeatable_store(body, self.env, side, branch);
            }
            limit = if store.is_some() { 0 } else { limit };
            match speculation_cost(body, self.env, side, branch, limit, store.map(|store| store.0)) {
                Some(cost) if !is_predictable(body, branch, !outcome) => limit -= cost,
                _ => return false,
            }
        }
        let differs = |phi: &Inst| body.incoming_value(*phi, sides[0]) != body.incoming_value(*phi, sides[1]);
        if body.phis(join).filter(differs).nth(select_limit).is_some() {
            return false;
        }
        let arms: SmallVec<Block, 2> = sides.into_iter().filter(|side| *side != block).collect();
        let loop_id = arms.iter().find_map(|arm| body.attachment(body.terminator(*arm), MdKind::LOOP));
        arms.iter().for_each(|arm| self.speculate_block(*arm, branch));
        if let Some((store, earlier)) = store {
            let (new, old) = (self.body.operand(store, 0), self.body.operand(earlier, 0));
            let (on_true, on_false) = if sides[1] == block { (new, old) } else { (old, new) };
            let value = select_like(self.body, branch, Flags::empty(), on_true, on_false);
            self.body.set_operand(store, 0, value);
            self.body.move_to(store, branch);
            self.body.set_loc(store, self.body.loc(branch));
        }
        self.body.for_each_phi(join, |body, phi| {
            let [on_true, on_false] = sides.map(|side| body.incoming_value(phi, side));
            let value = select_like(body, branch, body.flags(phi), on_true, on_false);
            if value != on_true {
                body.set_name(value, body.name(phi));
            }
            body.set_incoming(phi, value, block);
        });
        self.jump(block, join);
        loop_id::inherit(self.body, self.body.terminator(block), loop_id);
        self.erase_blocks(&arms)
    }
}
