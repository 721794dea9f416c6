//! Edits of terminators that keep phis, branch weights and loop metadata right.

use ferropt_ir::{Block, Body, Const, Env, Flags, Inst, MdKind, Op, Opcode, Position, Pred, Type, Value};
use smallvec::SmallVec;

use crate::{dead, weights};

/// Where a switch goes for an integer constant.
pub fn switch_target(body: &Body, switch: Inst, constant: Value) -> Block {
    body.switch_cases(switch).find(|case| case.0 == constant).map_or(body.switch_default(switch), |case| case.1)
}

/// Where a conditional branch or a switch goes if its condition has this value; `None` unless that is a number.
#[inline]
pub fn target_for(body: &Body, terminator: Inst, condition: Value) -> Option<Block> {
    match body.opcode(terminator) {
        Opcode::CondBr => Some(body.block_operand(terminator, if condition.as_bool()? { 1 } else { 2 })),
        Opcode::Switch if condition.is_const() => {
            body.cx().as_int(condition).map(|_| switch_target(body, terminator, condition))
        }
        _ => None,
    }
}

/// The successor that a conditional branch or a switch is sure to take: its condition is constant, or it has no other.
#[inline]
pub fn constant_target(body: &Body, block: Block) -> Option<Block> {
    let terminator = body.terminator(block);
    if !matches!(body.opcode(terminator), Opcode::CondBr | Opcode::Switch) {
        return None;
    }
    let first = body.block_operand(terminator, 1);
    target_for(body, terminator, body.operand(terminator, 0))
        .or_else(|| body.successors(block).all(|successor| successor == first).then_some(first))
}

/// The block of this function that a `blockaddress` names.
pub fn addressed_block(body: &Body, env: Env<'_>, address: Value) -> Option<Block> {
    match env.cx.constant(address)? {
        Const::BlockAddress { function, label } if *function == env.id.into() => body.labelled_block(*label),
        _ => None,
    }
}

/// Makes a terminator a jump if its target is known, and a switch with one case a conditional branch.
pub fn fold_terminator(body: &mut Body, env: Env<'_>, block: Block) -> bool {
    let terminator = body.terminator(block);
    if let Some(target) = constant_target(body, block) {
        jump_instead(body, env, block, target);
        return true;
    }
    match body.opcode(terminator) {
        Opcode::Switch => {
            let default = body.switch_default(terminator);
            let is_smaller = remove_cases(body, terminator, |_, _, target| target == default) != 0;
            let has_one_case = body.switch_cases(terminator).len() == 1;
            if has_one_case {
                switch_to_branch(body, terminator);
            }
            is_smaller || has_one_case
        }
        Opcode::IndirectBr => {
            let Some(target) = addressed_block(body, env, body.operand(terminator, 0)) else { return false };
            if body.has_edge(block, target) {
                jump_instead(body, env, block, target);
            } else {
                change_to_unreachable(body, terminator);
            }
            true
        }
        _ => false,
    }
}

fn switch_to_branch(body: &mut Body, switch: Inst) {
    let &[value, default, case, target] = body.operands(switch) else { return };
    let (block, metadata) = (body.block_of(switch), body.metadata(switch));
    let condition = body.before(switch).compare(Pred::Eq, value, case);
    let branch = body.replace_terminator(block, Op::new(Opcode::CondBr, Type::VOID), &[condition, target, default]);
    body.set_metadata(branch, metadata);
    weights::swap(body, branch);
}

/// [`Body::replace_terminator`] that keeps the loop metadata, and deletes the old condition if nothing else needs it.
pub fn replace(body: &mut Body, env: Env<'_>, block: Block, opcode: Opcode, operands: &[Value]) -> Inst {
    let old = body.terminator(block);
    let condition = body.operands(old).first().copied();
    let is_kept = |kind| matches!(kind, MdKind::LOOP | MdKind::ANNOTATION);
    let metadata = env.cx.retain_attachments(body.metadata(old), is_kept);
    let new = body.replace_terminator(block, Op::new(opcode, Type::VOID), operands);
    if opcode != Opcode::Unreachable {
        body.set_metadata(new, metadata);
    }
    if let Some(condition) = condition {
        dead::erase_if_dead(body, env, condition);
    }
    new
}

/// [`replace`] with a jump.
pub fn jump_instead(body: &mut Body, env: Env<'_>, block: Block, target: Block) -> Inst {
    replace(body, env, block, Opcode::Br, &[target.into()])
}

/// Exchanges the targets of a conditional branch, and their weights. The condition is the caller's to invert.
pub fn swap_successors(body: &mut Body, branch: Inst) {
    body.swap_operands(branch, 1, 2);
    weights::swap(body, branch);
}

/// Removes the cases of a switch that `is_dead` picks by value and target, and returns how many. The weight of one
/// that led to the default block goes to the default.
pub fn remove_cases(body: &mut Body, switch: Inst, mut is_dead: impl FnMut(&Body, Value, Block) -> bool) -> usize {
    let cases = body.switch_cases(switch).enumerate();
    let dead: SmallVec<usize, 8> = cases.filter(|(_, case)| is_dead(body, case.0, case.1)).map(|case| case.0).collect();
    if dead.is_empty() {
        return 0;
    }
    let (block, default) = (body.block_of(switch), body.switch_default(switch));
    let mut weights = weights::get(body, switch);
    for &case in dead.iter().rev() {
        let target = body.block_operand(switch, 3 + 2 * case);
        body.swap_remove_case(switch, case);
        if !body.has_edge(block, target) {
            body.remove_incoming_from(target, block);
        }
        if let Some(weights) = &mut weights {
            let weight = weights.swap_remove(case + 1);
            weights[0] += if target == default { weight } else { 0 };
        }
    }
    weights::set(body, switch, &weights.unwrap_or_default());
    dead.len()
}

/// Gives a switch another default block. Phi entries in a block that is a new successor are the caller's to add.
pub fn set_default(body: &mut Body, switch: Inst, target: Block) {
    let (block, old) = (body.block_of(switch), body.switch_default(switch));
    body.set_operand(switch, 1, target);
    if !body.has_edge(block, old) {
        body.remove_incoming_from(old, block);
    }
}

/// Whether a block does nothing but say that it is never reached.
#[inline]
pub fn is_unreachable_block(body: &Body, block: Block) -> bool {
    body.opcode(body.first_non_phi(block)) == Opcode::Unreachable
}

/// Makes a block that holds only `unreachable`.
pub fn add_unreachable_block(body: &mut Body, after: Block) -> Block {
    let block = body.add_block_after(after);
    body.append(block, Op::new(Opcode::Unreachable, Type::VOID), &[]);
    block
}

/// Records that a switch always takes one of its cases.
pub fn make_default_unreachable(body: &mut Body, switch: Inst) {
    let never = add_unreachable_block(body, body.block_of(switch));
    set_default(body, switch, never);
    if let Some(mut weights) = weights::get(body, switch) {
        weights[0] = 0;
        weights::set(body, switch, &weights);
    }
}

/// Replaces an instruction, which is no phi, and the rest of its block by `unreachable`.
pub fn change_to_unreachable(body: &mut Body, inst: Inst) {
    let (block, loc) = (body.block_of(inst), body.loc(inst));
    let mut last = body.terminator(block);
    body.erase_terminator(last);
    while last != inst {
        body.remove_records_at(Position::End(block));
        last = body.last_inst(block).expect("the instruction is in the block");
        body.erase_and_poison_uses(last);
    }
    body.at_end(block, loc).unreachable();
}

/// A call or an `invoke` like `old`, which it replaces, but is in no block yet.
fn recast_call(body: &mut Body, old: Inst, opcode: Opcode, operands: &[Value]) -> Inst {
    let mut op = body.op(old).with_tail_kind(ferropt_ir::TailKind::None);
    op.opcode = opcode;
    let new = body.create(op, operands);
    if body.op(old).has(Flags::BUNDLES) {
        body.set_bundles(new, body.bundles(old).to_vec());
    }
    body.set_name(new, body.name(old));
    body.set_loc(new, body.loc(old));
    body.set_metadata(new, body.metadata(old));
    body.replace_all_uses(old, new);
    new
}

/// Replaces an `invoke` by a call, which is returned, and a jump to its normal block.
pub fn invoke_to_call(body: &mut Body, invoke: Inst) -> Inst {
    let (block, normal) = (body.block_of(invoke), body.invoke_targets(invoke).0);
    let operands = body.operands_vec(invoke);
    let call = recast_call(body, invoke, Opcode::Call, &operands[..operands.len() - 2]);
    if let Some(weights) = weights::get(body, invoke) {
        weights::set(body, call, &[weights.iter().sum()]);
    }
    body.set_attachment(call, MdKind::LOOP, None);
    body.insert(call, invoke);
    body.move_records(invoke, call);
    body.replace_with_jump(block, normal);
    call
}

/// Splits the block after a call, and makes that an `invoke`. The entries in the phis of `unwind` are the caller's.
pub fn call_to_invoke(body: &mut Body, call: Inst, unwind: Block) -> Inst {
    let block = body.block_of(call);
    let normal = body.split_block(body.next_inst(call).expect("a call is no terminator"));
    let mut operands = body.operands_vec(call);
    operands.extend([Value::from(normal), unwind.into()]);
    let invoke = recast_call(body, call, Opcode::Invoke, &operands);
    body.erase(body.terminator(block));
    body.erase(call);
    body.insert(invoke, Position::End(block));
    invoke
}

/// Makes an `invoke`, a `cleanupret` or a `catchswitch` unwind to the caller.
pub fn remove_unwind_edge(body: &mut Body, block: Block) {
    let terminator = body.terminator(block);
    let Some(pad) = body.unwind_target(terminator) else { return };
    if body.opcode(terminator) == Opcode::Invoke {
        invoke_to_call(body, terminator);
    } else {
        body.truncate_operands(terminator, body.operands(terminator).len() - 1);
        body.set_flags(terminator, body.flags(terminator) - Flags::UNWINDS);
        body.remove_incoming_from(pad, block);
    }
}
