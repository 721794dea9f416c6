//! Addresses that pass through phis and selects. `load (select c, a, b)` becomes `select c, (load a), (load b)`, a load
//! of a phi moves into the predecessors, and what cannot be speculated gets a branch.

use ferropt_analysis::Query;
use ferropt_ir::{Align, Block, Body, Env, Flags, Inst, MdKind, Op, Opcode, Position, Type, Value};
use smallvec::SmallVec;

use super::slices::{accessed_type, constant_offset, offset_with};

/// How many pointers may derive from one phi or select.
const MAX_WEB: usize = 64;
/// How far down its block a load of a phi may be.
const MAX_DISTANCE: usize = 64;
/// A phi with more entries gets no loads in its predecessors.
const MAX_ENTRIES: usize = 256;

/// If a pointer is only accessed, at fixed offsets: how many bytes from it on, and the most alignment relied on. Adds
/// the phis and selects on the way to `merges`.
pub fn reach(body: &Body, pointer: Inst, merges: &mut Vec<Inst>) -> Option<(u64, Align)> {
    let mut web: SmallVec<(Inst, u64), 8> = SmallVec::from([(pointer, 0)]);
    let (mut extent, mut align, mut next) = (0, Align::ONE, 0);
    while let Some(&(inst, offset)) = web.get(next) {
        for slot in body.uses(inst) {
            let user = body.user(slot);
            let step = match body.opcode(user) {
                Opcode::Gep => u64::try_from(constant_offset(body, user)?).ok()?,
                Opcode::Phi | Opcode::Select | Opcode::BitCast | Opcode::AddrSpaceCast if body.ty(user).is_ptr() => 0,
                _ => {
                    extent = extent.max(offset.checked_add(body.cx().store_size(accessed_type(body, slot)?)?)?);
                    align = align.max(body.op(user).align());
                    continue;
                }
            };
            let derived = (user, offset.checked_add(step)?);
            if !web.contains(&derived) {
                (web.len() < MAX_WEB).then(|| web.push(derived))?;
            }
        }
        next += 1;
    }
    let found =
        web.iter().map(|entry| entry.0).filter(|inst| matches!(body.opcode(*inst), Opcode::Phi | Opcode::Select));
    for merge in found {
        if !merges.iter().rev().take(MAX_WEB).any(|known| *known == merge) {
            merges.push(merge);
        }
    }
    Some((extent, align))
}

/// The operand positions of the values that a phi or a select chooses between.
fn arms(body: &Body, merge: Inst) -> impl Iterator<Item = usize> + use<> {
    if body.is_phi(merge) { (0..body.operands(merge).len()).step_by(2) } else { (1..3).step_by(1) }
}

/// The position of a GEP's one variable index, and the phi or select of integers that it is, perhaps extended.
fn chosen_index(body: &Body, gep: Inst) -> Option<(usize, Inst)> {
    let is_integer = |value: Value| body.cx().as_i64(value).is_some();
    let mut variable = body.operands(gep)[1..].iter().enumerate().filter(|(_, index)| !is_integer(**index));
    let (position, index) = variable.next().filter(|_| variable.next().is_none())?;
    let mut merge = index.as_inst()?;
    let is_zero_extended = body.opcode(merge) == Opcode::ZExt;
    if is_zero_extended || body.opcode(merge) == Opcode::SExt {
        merge = body.operand(merge, 0).as_inst()?;
    }
    let is_fit = |arm: usize| body.cx().as_i64(body.operand(merge, arm)).is_some_and(|n| n >= 0 || !is_zero_extended);
    (matches!(body.opcode(merge), Opcode::Phi | Opcode::Select) && arms(body, merge).all(is_fit))
        .then_some((position, merge))
}

pub fn is_choice_of_offsets(body: &Body, gep: Inst) -> bool {
    chosen_index(body, gep).is_some()
}

/// Turns a GEP whose index is a choice of constants into a choice of addresses. Its base is `base` bytes into `alloca`.
pub fn unfold_index(body: &mut Body, env: Env<'_>, alloca: Inst, gep: Inst, base: i64) {
    let Some((position, merge)) = chosen_index(body, gep) else { return };
    let (op, mut indices, mut operands) = (body.op(gep), body.operands_vec(gep), body.operands_vec(merge));
    let offset_of = |arm: usize| {
        indices[1 + position] = operands[arm];
        Some((arm, offset_with(env.cx, op.ty, op.inner_type, &indices[1..])?.wrapping_add(base)))
    };
    let Some(offsets) = arms(body, merge).map(offset_of).collect::<Option<Vec<_>>>() else { return };
    let Some(after_alloca) = body.next_inst(alloca) else { return };
    for (arm, offset) in offsets {
        operands[arm] = body.before(after_alloca).offset(alloca.into(), offset, Flags::empty());
    }
    let point = if body.is_phi(merge) { merge } else { gep };
    let choice = body.create_before(point, Op::new(body.opcode(merge), op.ty), &operands);
    body.set_attachment(choice, MdKind::PROF, body.attachment(merge, MdKind::PROF));
    body.replace_and_erase(gep, choice);
}

/// The plain loads and stores that are all the uses of a merge, each with its offset from it.
fn accesses(body: &Body, merge: Inst) -> Option<SmallVec<(Inst, i64), 4>> {
    let mut found = SmallVec::new();
    let mut pending: SmallVec<(Inst, i64), 4> = SmallVec::from([(merge, 0)]);
    while let Some((pointer, offset)) = pending.pop() {
        for slot in body.uses(pointer) {
            let user = body.user(slot);
            match body.opcode(user) {
                Opcode::Gep => pending.push((user, offset.checked_add(constant_offset(body, user)?)?)),
                Opcode::BitCast => pending.push((user, offset)),
                _ => {
                    found.push(accessed_type(body, slot).filter(|_| body.op(user).is_simple()).map(|_| (user, offset))?)
                }
            }
        }
    }
    Some(found)
}

/// The operand that holds the address of a load or a store.
fn address_position(body: &Body, access: Inst) -> usize {
    body.operands(access).len() - 1
}

/// Erases a merge, and the GEPs and casts of it, as far as nothing uses them any more.
fn erase_if_unused(body: &mut Body, merge: Inst) {
    let (mut web, mut next): (SmallVec<Inst, 8>, _) = (SmallVec::from([merge]), 0);
    while let Some(&pointer) = web.get(next) {
        web.extend(body.users(pointer).filter(|user| matches!(body.opcode(*user), Opcode::Gep | Opcode::BitCast)));
        next += 1;
    }
    for inst in web.into_iter().rev() {
        if !body.has_uses(inst) {
            body.erase(inst);
        }
    }
}

/// The arm that a merge always gives.
fn only_arm(body: &Body, merge: Inst) -> Option<Value> {
    if let Some(condition) = body.operands(merge).first()?.as_bool() {
        return Some(body.operand(merge, if condition { 1 } else { 2 }));
    }
    let mut values = arms(body, merge).map(|arm| body.operand(merge, arm)).filter(|value| *value != merge.into());
    values.next().filter(|first| values.all(|value| value == *first))
}

/// Replaces the loads through a phi or a select by loads of each arm, if those cannot fault.
pub fn speculate(body: &mut Body, env: Env<'_>, merge: Inst) {
    if !body.is_placed(merge) {
        return;
    }
    if let Some(value) = only_arm(body, merge).filter(|value| *value != merge.into()) {
        return body.replace_and_erase(merge, value);
    }
    let Some(loads) = accesses(body, merge) else { return };
    if loads.iter().any(|(access, _)| body.opcode(*access) != Opcode::Load) {
        return;
    }
    if body.is_phi(merge) {
        speculate_phi(body, env, merge, &loads);
    } else {
        for (load, offset) in loads {
            let &[condition, if_true, if_false] = body.operands(merge) else { return };
            if [if_true, if_false].iter().all(|arm| can_load(body, env, *arm, offset, load, load)) {
                let [if_true, if_false] =
                    [if_true, if_false].map(|arm| load_before(body, env, load, arm, offset, load));
                let choice =
                    body.create_before(load, Op::new(Opcode::Select, body.ty(load)), &[condition, if_true, if_false]);
                body.set_attachment(choice, MdKind::PROF, body.attachment(merge, MdKind::PROF));
                body.replace_and_erase(load, choice);
            }
        }
    }
    erase_if_unused(body, merge);
}

/// Whether bytes like those of `load` can be read at `offset` from `pointer`, just before `point`.
fn can_load(body: &Body, env: Env<'_>, pointer: Value, offset: i64, load: Inst, point: Inst) -> bool {
    let size = env.cx.store_size(body.ty(load)).and_then(|size| size.checked_add(u64::try_from(offset).ok()?));
    env.cx.is_undef_or_poison(pointer)
        || size.is_some_and(|size| Query::new(env, body).at(point).is_dereferenceable(pointer, size, Align::ONE))
}

/// A load like `like` that may not be wanted, so it claims only the alignment that is known.
fn load_before(body: &mut Body, env: Env<'_>, point: Inst, pointer: Value, offset: i64, like: Inst) -> Value {
    let op = body.op(like);
    if env.cx.is_undef_or_poison(pointer) {
        return env.cx.poison(op.ty);
    }
    let align = op.align().min(Query::new(env, body).known_align(pointer).at_offset(offset as u64));
    let mut build = body.before(point);
    let address = build.offset(pointer, offset, Flags::empty());
    build.load(op.ty, address, align).into()
}

fn speculate_phi(body: &mut Body, env: Env<'_>, phi: Inst, loads: &[(Inst, i64)]) {
    let block = body.block_of(phi);
    let quiet = std::iter::successors(Some(body.first_non_phi(block)), |inst| body.next_inst(*inst));
    let quiet = quiet.take(MAX_DISTANCE).take_while(|inst| !env.has_side_effects(body, *inst));
    let early = quiet.filter(|inst| loads.iter().any(|(load, _)| load == inst)).count();
    let entries: SmallVec<(Value, Block), 4> = body.incoming(phi).collect();
    let is_safe = |&(pointer, pred): &(Value, Block)| {
        let end = body.terminator(pred);
        body.opcode(end) == Opcode::Br
            || matches!(body.opcode(end), Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr)
                && loads.iter().all(|&(load, offset)| can_load(body, env, pointer, offset, load, end))
    };
    if early < loads.len() || entries.len() > MAX_ENTRIES || !entries.iter().all(is_safe) {
        return;
    }
    let mut made: SmallVec<(Type, i64, Inst), 4> = SmallVec::new();
    for &(load, offset) in loads {
        let ty = body.ty(load);
        let known = made.iter().find(|entry| (entry.0, entry.1) == (ty, offset)).map(|entry| entry.2);
        let merged = known.unwrap_or_else(|| {
            let merged = body.add_phi(block, ty);
            for (index, &(_, pred)) in entries.iter().enumerate() {
                let value = load_before(body, env, body.terminator(pred), body.operand(phi, 2 * index), offset, load);
                if let Some(copy) = value.as_inst().filter(|_| body.jump_target(pred).is_some()) {
                    body.set_op(copy, body.op(load));
                    body.set_metadata(copy, body.metadata(load));
                }
                body.add_incoming(merged, value, pred);
            }
            made.push((ty, offset, merged));
            merged
        });
        body.replace_and_erase(load, merged);
    }
}

/// The accesses through a select, if branches around them would remove it.
pub fn predicable_accesses(body: &Body, merge: Inst) -> impl Iterator<Item = Inst> + use<> {
    let found = (body.opcode(merge) == Opcode::Select).then(|| accesses(body, merge)).flatten();
    found.into_iter().flatten().map(|(access, _)| access)
}

/// Replaces an access through a select by a branch to one access per arm.
pub fn predicate(body: &mut Body, access: Inst) {
    if !body.is_placed(access) {
        return;
    }
    let position = address_position(body, access);
    let (mut pointer, mut offset) = (body.operand(access, position), 0i64);
    while let Some(step) = body.def(pointer, Opcode::Gep).or(body.def(pointer, Opcode::BitCast)) {
        let bytes = if body.opcode(step) == Opcode::Gep { constant_offset(body, step) } else { Some(0) };
        let Some(bytes) = bytes else { return };
        (pointer, offset) = (body.operand(step, 0), offset.wrapping_add(bytes));
    }
    let Some(select) = body.def(pointer, Opcode::Select) else { return };
    let (head, loc) = (body.block_of(access), body.loc(access));
    let tail = body.split_block(access);
    let merged = (body.opcode(access) == Opcode::Load).then(|| body.add_phi(tail, body.ty(access)));
    let [if_false, if_true] = [2, 1].map(|arm| {
        let (block, mut operands, base) =
            (body.add_block_after(head), body.operands_vec(access), body.operand(select, arm));
        operands[position] = body.at_end(block, loc).offset(base, offset, Flags::empty());
        let copy = body.duplicate(access, &operands);
        body.insert(copy, Position::End(block));
        body.at_end(block, loc).jump(tail);
        merged.inspect(|merged| body.add_incoming(*merged, copy, block));
        Value::from(block)
    });
    body.erase(body.terminator(head));
    let operands = [body.operand(select, 0), if_true, if_false];
    let branch = body.at_end(head, loc).inst(Op::new(Opcode::CondBr, Type::VOID), &operands);
    body.set_attachment(branch, MdKind::PROF, body.attachment(select, MdKind::PROF));
    merged.inspect(|merged| body.replace_all_uses(access, *merged));
    body.erase(access);
    erase_if_unused(body, select);
}
