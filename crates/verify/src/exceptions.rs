//! Exception pads, and the edges that lead to them.

use ferropt_ir::{Block, Body, Env, Flags, Inst, Opcode, Type, Value};

use crate::Check;

pub(crate) fn check(env: Env, body: &Body, inst: Inst) -> Check {
    let (op, operands) = (body.op(inst), body.operands(inst));
    if op.opcode.is_exception_pad() || op.opcode == Opcode::Resume {
        let has_personality = env.function.as_function().is_some_and(|info| info.personality.is_some());
        ensure!(has_personality, "the function has no personality");
    }
    if op.opcode.is_exception_pad() {
        let block = body.block_of(inst);
        ensure!(block != body.entry(), "the entry block cannot be an exception pad");
        ensure!(body.preds(block).iter().all(|&pred| may_enter(body, pred, inst)), "only unwinding may reach a pad");
    }
    if let Some(target) = body.unwind_target(inst) {
        let pad = body.opcode(body.first_non_phi(target));
        ensure!(pad.is_exception_pad(), "it unwinds to a block that is no exception pad");
        ensure!(pad != Opcode::LandingPad || op.opcode == Opcode::Invoke, "only an invoke unwinds to a landingpad");
    }
    let is = |value: Value, opcode| body.def(value, opcode).is_some();
    let is_parent = |value: Value| {
        value == env.cx.zero(Type::TOKEN) || is(value, Opcode::CatchPad) || is(value, Opcode::CleanupPad)
    };
    match op.opcode {
        Opcode::LandingPad => {
            ensure!(op.has(Flags::CLEANUP) || !operands.is_empty(), "a landingpad needs a clause or 'cleanup'");
            let is_clause =
                |&clause: &Value| clause.is_const() && (body.ty(clause).is_ptr() || body.ty(clause).is_array());
            ensure!(operands.iter().all(is_clause), "a clause must be a constant pointer or array");
        }
        Opcode::CatchPad => ensure!(is(operands[0], Opcode::CatchSwitch), "a catchpad must be within a catchswitch"),
        Opcode::CleanupPad => ensure!(is_parent(operands[0]), "its parent is neither a pad nor 'none'"),
        Opcode::CatchRet => ensure!(is(operands[0], Opcode::CatchPad), "it must return from a catchpad"),
        Opcode::CleanupRet => ensure!(is(operands[0], Opcode::CleanupPad), "it must return from a cleanuppad"),
        Opcode::CatchSwitch => {
            ensure!(is_parent(operands[0]), "its parent is neither a pad nor 'none'");
            let handlers = &operands[1..operands.len() - usize::from(op.has(Flags::UNWINDS))];
            let is_handler = |handler: &Value| {
                handler.as_block().is_some_and(|block| body.opcode(body.first_non_phi(block)) == Opcode::CatchPad)
            };
            ensure!(!handlers.is_empty() && handlers.iter().all(is_handler), "its handlers must be catchpads");
        }
        _ => {}
    }
    Ok(())
}

fn may_enter(body: &Body, pred: Block, pad: Inst) -> bool {
    let (block, terminator) = (body.block_of(pad), body.terminator(pred));
    let unwinds_here = body.unwind_target(terminator) == Some(block);
    if body.opcode(pad) == Opcode::CatchPad {
        body.operand(pad, 0) == terminator.into() && !unwinds_here
    } else {
        unwinds_here && body.edge_count(pred, block) == 1
    }
}
