//! Gives one predecessor its own copy of a block: the step that all threading of branches shares.

use ferropt_analysis::cost::Costs;
use ferropt_ir::{Attr, Block, Body, Env, Inst, Intrinsic, MdKind, Opcode, Position, Type};
use ferropt_utils::clone::Cloner;
use ferropt_utils::ssa::SsaUpdater;
use ferropt_utils::{dead, edges};
use smallvec::SmallVec;

/// Free instructions still take time to copy, so a block may hold only so many for each unit of its cost limit.
const INSTS_PER_COST: usize = 6;

/// Whether a value is used anywhere but in its block and on the edges that leave it.
pub fn is_live_out(body: &Body, inst: Inst) -> bool {
    let block = body.block_of(inst);
    body.uses(inst).any(|slot| body.use_block(slot) != block)
}

/// The size of a copy of a block without its terminator, if it may be copied and that is at most `limit`.
pub fn copy_cost(body: &Body, env: Env<'_>, block: Block, limit: u32) -> Option<u32> {
    let (costs, terminator) = (Costs::new(env), body.terminator(block));
    let mut cost = 0;
    for (count, inst) in body.insts(block).take_while(|inst| *inst != terminator).enumerate() {
        let is_call = body.opcode(inst) == Opcode::Call;
        let is_unique = matches!(body.opcode(inst), Opcode::CatchPad | Opcode::CleanupPad)
            || body.opcode(inst) == Opcode::Alloca
            || body.ty(inst) == Type::TOKEN
            || is_call && (env.call_has(body, inst, Attr::NoDuplicate) || env.is_convergent(body, inst));
        let only_guides = |user| user == terminator || body.intrinsic(user) == Some(Intrinsic::Assume);
        cost += match body.opcode(inst) {
            Opcode::ICmp | Opcode::Trunc if body.users(inst).all(only_guides) => 0,
            _ => costs.size(body, inst).min(4),
        };
        if is_unique || cost > limit || count > INSTS_PER_COST * (limit as usize + 4) {
            return None;
        }
    }
    Some(cost)
}

/// Whether the edge from `pred` may be led to a copy of `block`.
pub fn can_take_copy(body: &Body, pred: Block, block: Block) -> bool {
    let is_carried_round =
        |phi| body.incoming_value(phi, pred).as_inst().is_some_and(|from| body.block_of(from) == block);
    pred != block && edges::can_redirect(body, pred) && !body.phis(block).any(is_carried_round)
}

/// Leads `preds` to a copy of `block`, and returns the copy. With a `target`, the copy jumps there; without, it ends
/// as the original does. `block` must be no loop header. If it is a landing pad, its other predecessors may change.
pub fn copy_for_preds(
    body: &mut Body,
    env: Env<'_>,
    ssa: &mut SsaUpdater,
    preds: &[Block],
    block: Block,
    target: Option<Block>,
) -> Block {
    let pred = match *preds {
        [pred] => pred,
        _ => edges::split_preds(body, block, preds).expect("the edges can be redirected"),
    };
    let (copy, terminator) = (body.add_block_after(pred), body.terminator(block));
    body.set_name(copy, body.name(block));
    let originals: SmallVec<Inst, 16> = body.insts(block).take_while(|inst| *inst != terminator).collect();
    let mut cloner = Cloner::within().folding(env);
    cloner.renew_scopes(body, &[block]);
    for &inst in &originals {
        if body.is_phi(inst) {
            cloner.set(inst, body.incoming_value(inst, pred));
        } else {
            cloner.copy_inst(body, inst, Position::End(copy));
        }
    }
    if let Some(target) = target {
        let (loc, loop_id) = (body.loc(terminator), body.attachment(terminator, MdKind::LOOP));
        let jump = body.at_end(copy, loc).jump(target);
        body.set_attachment(jump, MdKind::LOOP, loop_id);
        // It has a substitute now, so only its debug records are copied.
        cloner.set(terminator, jump);
        cloner.copy_inst(body, terminator, jump);
    } else {
        cloner.copy_inst(body, terminator, Position::End(copy));
    }
    for successor in body.unique_successors(copy) {
        body.for_each_phi(successor, |body, phi| {
            body.add_incoming(phi, cloner.get(body.incoming_value(phi, block)), copy);
        });
    }
    body.redirect_edges(pred, block, copy);
    body.remove_incoming_from(block, pred);
    for &inst in &originals {
        if is_live_out(body, inst) || body.has_records() && !body.records_naming(inst).is_empty() {
            ssa.start(body.ty(inst), body.name(inst));
            ssa.define(block, inst);
            ssa.define(copy, cloner.get(inst));
            ssa.rewrite_uses_outside(body, inst);
        }
    }
    let copies: SmallVec<Inst, 16> = body.insts_rev(copy).collect();
    for inst in copies {
        if dead::is_trivially_dead(body, env, inst) {
            body.erase(inst);
        }
    }
    copy
}
