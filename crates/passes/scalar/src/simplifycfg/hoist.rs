//! What all successors of a branch or a switch start with runs before it instead.

use ferropt_ir::{Attr, Block, Body, Env, Inst, Intrinsic, Opcode, Position, TailKind, Value};
use ferropt_utils::{dead, merge};
use smallvec::SmallVec;

use super::select::select_like;
use super::{Simplifier, is_bare};

/// How many rows of differing instructions are stepped over.
const SKIP_BUDGET: usize = 20;

/// One instruction from each of several blocks.
pub type Row = SmallVec<Inst, 4>;

/// Whether an instruction may stand for its like on other paths.
pub fn is_mergeable(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    match body.opcode(inst) {
        Opcode::Phi | Opcode::Alloca | Opcode::CallBr => false,
        Opcode::Call | Opcode::Invoke => {
            body.op(inst).tail_kind() != TailKind::MustTail
                && body.intrinsic(inst) != Some(Intrinsic::Deoptimize)
                && body.ty(inst) != ferropt_ir::Type::TOKEN
                && !env.call_has(body, inst, Attr::NoMerge)
                && !env.is_convergent(body, inst)
        }
        opcode => !opcode.is_exception_pad(),
    }
}

/// Makes the first of a row stand for all, and deletes the others.
pub fn merge_row(body: &mut Body, row: &[Inst]) {
    for &other in &row[1..] {
        merge::absorb(body, row[0], other, true);
        body.replace_and_erase(other, row[0]);
    }
}

fn are_twins(body: &Body, first: Inst, second: Inst, same: impl Fn(Value, Value) -> bool) -> bool {
    let (ours, theirs) = (body.operands(first), body.operands(second));
    let is_swapped = || body.opcode(first).is_commutative() && same(ours[0], theirs[1]) && same(ours[1], theirs[0]);
    merge::same_operation(body, first, second)
        && (ours.iter().zip(theirs).all(|pair| same(*pair.0, *pair.1)) || is_swapped())
}

/// Whether two blocks do the same, from their first instruction to their last.
fn are_equal(body: &Body, env: Env<'_>, first: Block, second: Block) -> bool {
    if !body.successors(first).eq(body.successors(second)) {
        return false;
    }
    let mut pairs: SmallVec<(Value, Value), 8> = SmallVec::new();
    body.insts(first).zip(body.insts(second)).all(|(ours, theirs)| {
        let is_twin = are_twins(body, ours, theirs, |left, right| left == right || pairs.contains(&(left, right)));
        pairs.push((ours.into(), theirs.into()));
        is_twin && pairs.len() <= 2 * SKIP_BUDGET && is_mergeable(body, env, ours) && is_mergeable(body, env, theirs)
    })
}

/// What the instructions that stay behind may do.
#[derive(Default)]
struct Skipped {
    rows: usize,
    reads: bool,
    has_effects: bool,
    may_stop: bool,
}

impl Simplifier<'_> {
    /// Without `hoist-common-insts`, only successors that are equal throughout are hoisted.
    pub(super) fn hoist_common_code(&mut self, block: Block) -> bool {
        let (body, env) = (&*self.body, self.env);
        if let Some((_, if_true, if_false)) = body.conditional_branch(block)
            && !self.settings.hoist_common_insts
        {
            let ends = |arm| [body.first_inst(arm), body.last_inst(arm)].map(|inst| inst.map(|inst| body.opcode(inst)));
            if ends(if_true) != ends(if_false) {
                return false;
            }
        }
        let is_never = |arm: Block| is_bare(body, arm) && body.opcode(body.terminator(arm)) == Opcode::Unreachable;
        let is_private = |arm: Block| arm != block && body.single_pred(arm).is_some() && !body.is_address_taken(arm);
        if !body.successors(block).all(|arm| is_private(arm) || is_never(arm)) {
            return false;
        }
        let mut arms = body.unique_successors(block);
        arms.retain(|arm| !is_never(*arm));
        if arms.len() < 2
            || !self.settings.hoist_common_insts && !arms[1..].iter().all(|arm| are_equal(body, env, arms[0], *arm))
        {
            return false;
        }
        let (branch, version) = (body.terminator(block), body.version());
        let mut row: Row = arms.iter().filter_map(|arm| body.first_inst(*arm)).collect();
        let mut skipped = Skipped::default();
        while skipped.rows <= SKIP_BUDGET {
            let body = &*self.body;
            let is_common = row[1..].iter().all(|other| are_twins(body, row[0], *other, |left, right| left == right))
                && row.iter().all(|inst| is_mergeable(body, env, *inst));
            let Some(next) = row.iter().map(|inst| body.next_inst(*inst)).collect::<Option<Row>>() else {
                if is_common && skipped.rows == 0 {
                    self.hoist_terminators(block, &row);
                }
                break;
            };
            if is_common && self.can_pass(row[0], &skipped, branch) {
                self.body.move_to(row[0], branch);
                merge_row(self.body, &row);
            } else {
                skipped.rows += 1;
                for &inst in &row {
                    skipped.reads |= env.may_read(body, inst);
                    skipped.has_effects |= env.has_side_effects(body, inst) || body.opcode(inst) == Opcode::Alloca;
                    skipped.may_stop |= !env.falls_through(body, inst);
                }
            }
            row = next;
        }
        self.body.version() != version
    }

    /// Its operands are the same in all arms, so none is among the skipped instructions.
    fn can_pass(&self, inst: Inst, skipped: &Skipped, branch: Inst) -> bool {
        let (body, env) = (&*self.body, self.env);
        let is_harmless = || body.opcode(inst).is_pure() && self.query().at(branch).is_safe_to_speculate(inst);
        !(skipped.reads && env.may_write(body, inst)
            || skipped.has_effects && (env.may_read(body, inst) || env.has_side_effects(body, inst))
            || skipped.may_stop && !is_harmless())
    }

    /// The arms hold nothing else any more. Phis that tell two of them apart get a select.
    fn hoist_terminators(&mut self, block: Block, row: &[Inst]) {
        let body = &mut *self.body;
        let branch = body.terminator(block);
        let arms: SmallVec<Block, 4> = row.iter().map(|inst| body.block_of(*inst)).collect();
        let targets = body.unique_successors(arms[0]);
        let can_choose = body.opcode(branch) == Opcode::CondBr && self.settings.speculate_blocks;
        let is_settled = |phi: Inst| {
            let mut values = arms.iter().map(|arm| body.incoming_value(phi, *arm));
            let first = body.incoming_value(phi, arms[0]);
            let own = values.clone().zip(row).filter(|(value, inst)| *value == (**inst).into()).count();
            own == row.len() || own == 0 && (can_choose || values.all(|value| value == first))
        };
        if !targets.iter().all(|target| !body.has_edge(block, *target) && body.phis(*target).all(is_settled)) {
            return;
        }
        let new = body.duplicate(row[0], &body.operands_vec(row[0]));
        for &old in row {
            merge::absorb(body, new, old, true);
            body.replace_all_uses(old, new);
        }
        for target in targets {
            body.for_each_phi(target, |body, phi| {
                let [if_true, if_false] = [0, 1].map(|arm| body.incoming_value(phi, arms[arm]));
                let value = select_like(body, branch, body.flags(phi), if_true, if_false);
                body.add_incoming(phi, value, block);
            });
        }
        let condition = body.operand(branch, 0);
        self.wake_successors(block);
        self.body.erase_terminator(branch);
        self.body.insert(new, Position::End(block));
        self.erase_blocks(&arms);
        dead::erase_if_dead(self.body, self.env, condition);
    }
}
