//! Which parts of a pointer its uses let out: its address, or the right to access memory through it.

use ferropt_ir::attributes::{CaptureParts, Captures};
use ferropt_ir::{Attr, Body, Env, IdSet, Inst, Intrinsic, MdKind, Opcode, Use, Value};
use smallvec::SmallVec;

/// The most uses that one walk looks at.
const USE_BUDGET: usize = 512;

const PASSED_ON: Captures = Captures::new(CaptureParts::NONE, CaptureParts::ALL);
const LET_OUT: Captures = captured(CaptureParts::ALL);

const fn captured(parts: CaptureParts) -> Captures {
    Captures::new(parts, CaptureParts::NONE)
}

/// The argument whose object a call's result points into, for the intrinsics that do nothing else with it.
#[inline]
pub fn derived_from(body: &Body, inst: Inst) -> Option<Value> {
    use Intrinsic::*;
    matches!(body.intrinsic(inst)?, LaunderInvariantGroup | StripInvariantGroup | PtrMask | ThreadLocalAddress)
        .then(|| body.arg(inst, 0))
}

/// What one use of a pointer captures. The `returned` part flows into the user's own result.
#[inline]
pub fn of_use(env: Env, body: &Body, slot: Use) -> Captures {
    use Opcode::*;
    let user = body.user(slot);
    let op = body.op(user);
    let accessed = if op.is_volatile() { LET_OUT } else { Captures::NONE };
    match op.opcode {
        Load | VaArg => accessed,
        Store if body.operand_index(slot) == 1 => accessed,
        Store => captured(parts_stored(env, body, user)),
        CmpXchg | AtomicRmw if body.operand_index(slot) == 0 => accessed,
        Gep | BitCast | AddrSpaceCast | Phi | Select | Freeze if op.ty.is_ptr() => PASSED_ON,
        PtrToAddr => captured(CaptureParts::ADDRESS),
        ICmp => {
            // Comparing `pointer + n` with null would reveal the whole address, unless the sum stays in bounds.
            let may_wrap = body.def(body.used_value(slot), Gep).is_some_and(|gep| body.flags(gep).is_empty());
            let tests_null = op.pred().is_equality() && body.operands(user).contains(&Value::NULL) && !may_wrap;
            captured(if tests_null { CaptureParts::ADDRESS_IS_NULL } else { CaptureParts::ADDRESS })
        }
        Call | Invoke | CallBr => of_call_operand(env, body, user, body.operand_index(slot)),
        _ => LET_OUT,
    }
}

fn parts_stored(env: Env, body: &Body, store: Inst) -> CaptureParts {
    let Some(list) = body.attachment(store, MdKind::CAPTURES) else { return CaptureParts::ALL };
    let part = |&name| env.cx.md_bytes(name).and_then(CaptureParts::from_name).unwrap_or(CaptureParts::ALL);
    env.cx.md_operands(list).iter().map(part).fold(CaptureParts::NONE, |all, part| all | part)
}

fn of_call_operand(env: Env, body: &Body, call: Inst, operand: usize) -> Captures {
    let Some(index) = operand.checked_sub(1) else { return Captures::NONE };
    if let Some(intrinsic) = body.intrinsic(call) {
        if intrinsic.is_lifetime_marker() || intrinsic == Intrinsic::Assume {
            return Captures::NONE;
        } else if intrinsic.writes_range() {
            return if body.is_volatile_range(call) { LET_OUT } else { Captures::NONE };
        } else if derived_from(body, call).is_some() && body.ty(call).is_ptr() {
            return PASSED_ON;
        }
    }
    if index >= body.args(call).len() {
        return LET_OUT;
    }
    let [site, callee] = env.call_attrs(body, call).map(|list| env.cx.param_attrs(list, index));
    if site.has(Attr::ByVal) || callee.has(Attr::ByVal) {
        return Captures::NONE;
    }
    let promised = site.captures() & callee.captures();
    if promised.is_none() {
        return promised;
    }
    // A call that writes nothing and always returns has only its result to tell anything by.
    if !env.call_memory(body, call).writes() && env.falls_through(body, call) {
        return if body.ty(call).is_void() { Captures::NONE } else { as_result(body, call, promised) };
    }
    if body.ty(call).is_ptr() { promised } else { captured(promised.other() | promised.returned()) }
}

fn as_result(body: &Body, call: Inst, promised: Captures) -> Captures {
    let parts = promised.other() | promised.returned();
    if body.ty(call).is_ptr() && promised.other().is_none() { promised } else { captured(parts) }
}

/// Visits each use of a local pointer, or of a pointer derived from it, that captures something. Returns false if
/// `visit` did, or if there are too many uses: anything may then be captured.
pub fn walk(env: Env, body: &Body, pointer: Value, mut visit: impl FnMut(Use, CaptureParts) -> bool) -> bool {
    walk_uses(env, body, pointer, |slot, captures| captures.other().is_none() || visit(slot, captures.other()))
}

/// Like [`walk`], but visits all uses, with all that they capture.
#[inline]
pub fn walk_uses(env: Env, body: &Body, pointer: Value, mut visit: impl FnMut(Use, Captures) -> bool) -> bool {
    let mut pending: SmallVec<Value, 16> = [pointer].into();
    let mut merges = IdSet::default();
    let mut budget = USE_BUDGET;
    while let Some(value) = pending.pop() {
        for slot in body.uses(value) {
            let captures = of_use(env, body, slot);
            budget -= 1;
            if budget == 0 || !visit(slot, captures) {
                return false;
            }
            let user = body.user(slot);
            if !captures.returned().is_none() && (body.opcode(user) == Opcode::Gep || merges.insert(user)) {
                pending.push(user.into());
            }
        }
    }
    true
}

/// All that the function may capture of a local pointer. Returning it counts.
pub fn of_pointer(env: Env, body: &Body, pointer: Value) -> CaptureParts {
    let mut all = CaptureParts::NONE;
    let is_complete = walk(env, body, pointer, |_, parts| {
        all |= parts;
        all != CaptureParts::ALL
    });
    if is_complete { all } else { CaptureParts::ALL }
}
