//! `loop-deletion`: removes loops that end, have no side effects and give nothing to the code after them, and the
//! backedges of loops that leave in their first iteration.

mod first_iteration;

use ferropt_analysis::Query;
use ferropt_analysis::scev::{Scev, is_forward_progress};
use ferropt_ir::{
    Block, Body, DebugRecord, Env, IdSet, Inst, Intrinsic, Loop, LoopNest, MdKind, Opcode, RecordKind, Type, Value,
};
use ferropt_pass::{FunctionPass, PassInfo, Remark, RemarkKind, Run};
use ferropt_utils::blocks::remove_unreachable_blocks;
use ferropt_utils::loop_simplify::simplify_loops;
use ferropt_utils::terminators::{add_unreachable_block, change_to_unreachable, constant_target, jump_instead};
use ferropt_utils::{dead, merge};
use smallvec::SmallVec;

pub const PASS: PassInfo =
    PassInfo::function("loop-deletion", "Deletes loops that do nothing", |_, _| Ok(Box::new(LoopDeletion)));

/// A larger loop is not searched for side effects.
const MAX_BLOCKS: usize = 256;
/// How long a chain of invariant instructions is moved out of a loop to free it.
const MAX_HOISTED_DEPTH: u32 = 8;

struct LoopDeletion;

enum Fate {
    /// Control goes from the preheader to this block, whose phis get these values.
    Skipped(Block, SmallVec<(Inst, Value), 4>),
    /// Entering it is undefined, or cannot happen.
    Unreachable,
    RunsOnce(Block),
}

impl FunctionPass for LoopDeletion {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if !simplify_loops(body, env) {
            return;
        }
        let (mut scev, nest) = (Scev::new(env, body), body.loops().clone());
        let (mut doomed, mut fates) = (IdSet::default(), Vec::new());
        // Later loops first: once they are doomed, their uses of earlier ones do not count.
        for id in nest.iter().rev() {
            let Some(preheader) = nest.preheader(body, id) else { continue };
            let fate = if is_never_entered(body, preheader) {
                Some(Fate::Unreachable)
            } else {
                plan_deletion(body, &mut scev, id, preheader, &doomed)
            };
            if let Some(fate) = fate {
                nest.blocks(id).iter().for_each(|block| _ = doomed.insert(*block));
                fates.push((id, preheader, fate));
            } else if let Some(latch) = nest.latch(body, id)
                && first_iteration::always_leaves(body, env, &nest, id, preheader)
            {
                fates.push((id, preheader, Fate::RunsOnce(latch)));
            }
        }
        let cfg_version = body.cfg_version();
        for (id, preheader, fate) in fates.into_iter().filter(|entry| !doomed.contains(entry.1)) {
            let loc = body.loc(body.terminator(preheader));
            let (name, text) = match fate {
                Fate::Skipped(exit, values) => {
                    end_variables(body, &nest, id, exit);
                    for (phi, value) in values {
                        // It may have gone with the condition of a later loop.
                        if body.is_placed(phi) {
                            body.add_incoming(phi, value, preheader);
                        }
                    }
                    body.replace_with_jump(preheader, exit);
                    ("Invariant", "loop deleted because it does nothing")
                }
                Fate::Unreachable => {
                    change_to_unreachable(body, body.terminator(preheader));
                    ("NeverExecutes", "loop deleted because it never runs")
                }
                Fate::RunsOnce(latch) => {
                    remove_backedge(body, env, latch, nest.header(id));
                    ("RunsOnce", "backedge deleted because it is never taken")
                }
            };
            run.count("loop-deletion", "loops deleted", 1);
            run.remark(|| Remark::new(RemarkKind::Passed, "loop-delete", name, env, loc).text(text));
        }
        if body.cfg_version() != cfg_version {
            remove_unreachable_blocks(body);
        }
    }
}

/// Removes a backedge that is never taken.
pub fn remove_backedge(body: &mut Body, env: Env<'_>, latch: Block, header: Block) {
    let terminator = body.terminator(latch);
    body.set_attachment(terminator, MdKind::LOOP, None);
    match body.conditional_branch(latch) {
        Some((_, first, second)) if first != second => {
            jump_instead(body, env, latch, if first == header { second } else { first });
        }
        _ if body.successors(latch).all(|target| target == header) => change_to_unreachable(body, terminator),
        _ if body.opcode(terminator) != Opcode::IndirectBr && !body.is_exception_pad(header) => {
            let nowhere = add_unreachable_block(body, latch);
            body.remove_incoming_from(header, latch);
            body.redirect_edges(latch, header, nowhere);
        }
        _ => {}
    }
}

fn is_never_entered(body: &Body, preheader: Block) -> bool {
    let goes_elsewhere = |pred: &Block| constant_target(body, *pred).is_some_and(|target| target != preheader);
    preheader != body.entry() && body.preds(preheader).iter().all(goes_elsewhere)
}

/// Whether the result or the effect of an instruction is used.
pub fn is_needed(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    !dead::is_trivially_dead(body, env, inst)
}

/// Whether a loop, with those inside it, has no side effect and cannot go on forever.
pub fn is_quiet_and_finite(body: &Body, scev: &mut Scev, id: Loop) -> bool {
    let (env, nest) = (scev.env(), scev.nest().clone());
    let is_quiet = |inst: Inst| {
        matches!(body.intrinsic(inst), Some(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl))
            || !env.has_side_effects(body, inst) && !is_forward_progress(env, body, inst)
    };
    let blocks = nest.blocks(id);
    if blocks.len() > MAX_BLOCKS || !blocks.iter().all(|block| body.insts(*block).all(is_quiet)) {
        return false;
    }
    if scev.must_progress(body, id) {
        return true;
    }
    let dominators = scev.dominators().clone();
    let enters_cycle = |to: &Block| {
        body.preds(*to).iter().any(|&from| dominators.is_retreating_edge(from, *to) && !dominators.dominates(*to, from))
    };
    let mut loops = (id.index()..nest.bound()).map(Loop::from_index).take_while(|inner| nest.contains_loop(id, *inner));
    !(dominators.is_irreducible() && blocks.iter().any(enters_cycle))
        && loops.all(|inner| {
            scev.must_progress(body, inner) || scev.exits(body, inner).iter().any(|exit| exit.limit.is_some())
        })
}

fn plan_deletion(body: &mut Body, scev: &mut Scev, id: Loop, preheader: Block, doomed: &IdSet<Block>) -> Option<Fate> {
    let (env, nest) = (scev.env(), scev.nest().clone());
    if nest.blocks(id).len() > MAX_BLOCKS {
        return None;
    }
    let mut leaked: SmallVec<Inst, 8> = SmallVec::new();
    for inst in nest.blocks(id).iter().flat_map(|block| body.insts(*block)) {
        let is_outside = |user: Inst| {
            let block = body.block_of(user);
            !nest.contains(id, block) && !doomed.contains(block) && is_needed(body, env, user)
        };
        if body.opcode(inst) == Opcode::Store {
            return None;
        }
        if body.users(inst).any(is_outside) {
            can_hoist(body, env, &nest, id, inst.into(), MAX_HOISTED_DEPTH).then(|| leaked.push(inst))?;
        }
    }
    let fate = match nest.exit_blocks(body, id)[..] {
        [] => Fate::Unreachable,
        [exit] if !body.is_exception_pad(exit) => {
            let values = body.phis(exit).map(|phi| Some((phi, common_exit_value(body, env, &nest, id, phi)?)));
            Fate::Skipped(exit, values.collect::<Option<_>>()?)
        }
        _ => return None,
    };
    if !is_quiet_and_finite(body, scev, id) {
        return None;
    }
    leaked.into_iter().for_each(|inst| hoist(body, &nest, id, inst.into(), preheader));
    Some(fate)
}

/// The one value that a phi gets from all exits of a loop.
fn common_exit_value(body: &Body, env: Env<'_>, nest: &LoopNest, id: Loop, phi: Inst) -> Option<Value> {
    let entries = body.incoming(phi).filter(|&(value, from)| nest.contains(id, from) && !env.cx.is_poison(value));
    let mut values = entries.map(|entry| entry.0).filter(|_| body.has_uses(phi));
    let first = values.next().unwrap_or_else(|| env.cx.poison(body.ty(phi)));
    values.all(|value| value == first).then_some(first)
}

fn can_hoist(body: &Body, env: Env<'_>, nest: &LoopNest, id: Loop, value: Value, depth: u32) -> bool {
    let Some(inst) = value.as_inst().filter(|_| !nest.is_invariant(body, id, value)) else { return true };
    depth > 0
        && !body.is_phi(inst)
        && !env.may_read(body, inst)
        && body.operands(inst).iter().all(|operand| can_hoist(body, env, nest, id, *operand, depth - 1))
        && Query::new(env, body).is_safe_to_speculate(inst)
}

fn hoist(body: &mut Body, nest: &LoopNest, id: Loop, value: Value, preheader: Block) {
    if let Some(inst) = value.as_inst().filter(|_| !nest.is_invariant(body, id, value)) {
        body.operands_vec(inst).into_iter().for_each(|operand| hoist(body, nest, id, operand, preheader));
        body.move_to(inst, body.terminator(preheader));
        merge::speculate(body, inst);
    }
}

/// A debugger must not show a variable that the loop assigned with its value from before.
fn end_variables(body: &mut Body, nest: &LoopNest, id: Loop, exit: Block) {
    let Some(point) = body.insertion_point(exit).filter(|_| body.has_records()) else { return };
    let unknown = body.cx().poison(Type::I8);
    let mut ended: Vec<DebugRecord> = Vec::new();
    let insts = nest.blocks(id).iter().flat_map(|block| body.insts(*block));
    for record in insts.flat_map(|inst| body.records_at(inst)).map(|record| body.record(record)) {
        let is_same = |other: &DebugRecord| {
            (other.variable, other.expression, other.loc.inlined_at)
                == (record.variable, record.expression, record.loc.inlined_at)
        };
        if record.kind == RecordKind::Value && !ended.iter().any(is_same) {
            ended.push(DebugRecord { values: record.values.iter().map(|_| unknown).collect(), ..*record });
        }
    }
    ended.into_iter().for_each(|record| _ = body.add_record_first(point, record));
}
