//! Instructions whose result nobody needs, and that do nothing else.

use ferropt_analysis::{LibFunc, fold, heap};
use ferropt_ir::{Body, Env, Flags, Inst, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

/// The most instructions in a web that [`erase_dead_phi_web`] finds.
const WEB_BUDGET: usize = 16;

#[inline]
pub fn is_trivially_dead(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    !body.has_uses(inst) && would_be_dead(body, env, inst)
}

/// Whether an instruction could go if it had no uses.
#[inline]
pub fn would_be_dead(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    match body.opcode(inst) {
        Opcode::Call => is_idle_call(body, env, inst),
        Opcode::Store => false,
        Opcode::Load if !body.op(inst).is_unordered() => {
            let global = body.operand(inst, 0).as_global().and_then(|global| env.globals[global].as_variable());
            !body.op(inst).is_volatile() && global.is_some_and(|variable| variable.is_constant)
        }
        opcode => opcode.is_pure() || env.is_removable(body, inst),
    }
}

fn is_idle_call(body: &Body, env: Env<'_>, call: Inst) -> bool {
    use Intrinsic::*;
    match body.intrinsic(call) {
        Some(StackSave | LaunderInvariantGroup | AllowRuntimeCheck | AllowUbsanCheck | WidenableCondition) => true,
        Some(Guard) => body.arg(call, 0) == Value::TRUE,
        Some(Assume) => body.arg(call, 0) == Value::TRUE && !body.op(call).has(Flags::BUNDLES),
        Some(LifetimeStart | LifetimeEnd) => {
            let is_marker = |user| body.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker);
            let object = body.arg(call, 0);
            env.cx.is_undef_or_poison(object) || object.is_local() && body.users(object).all(is_marker)
        }
        Some(_) => env.is_removable(body, call),
        None => {
            let frees_nothing =
                || body.args(call).contains(&Value::NULL) && heap::freed_pointer(env, body, call) == Some(Value::NULL);
            env.is_removable(body, call)
                || heap::only_allocates(env, body, call)
                || frees_nothing()
                || is_folded_math(body, env, call)
        }
    }
}

/// Whether a call such as `sin(1.0)` has a known value, which means that it sets no `errno`.
fn is_folded_math(body: &Body, env: Env<'_>, call: Inst) -> bool {
    body.ty(call).is_float()
        && body.operands(call).iter().all(|operand| operand.is_const())
        && LibFunc::of_call(env, body, call).is_some_and(LibFunc::is_math)
        && fold::simpler(env, body.op(call), body.operands(call)).is_some()
}

/// Deletes a value if it is a trivially dead instruction, and then what only it needed. Returns how many went.
#[inline]
pub fn erase_if_dead(body: &mut Body, env: Env<'_>, value: impl Into<Value>) -> usize {
    let inst = value.into().as_inst().filter(|inst| body.is_placed(*inst) && is_trivially_dead(body, env, *inst));
    inst.map_or(0, |inst| erase_with_operands(body, env, inst))
}

/// Deletes an instruction that has no uses, and then what only it needed. Returns how many went.
pub fn erase_with_operands(body: &mut Body, env: Env<'_>, inst: Inst) -> usize {
    let mut suspects: SmallVec<Inst, 16> = SmallVec::new();
    let (mut next, mut erased) = (Some(inst), 0);
    while let Some(inst) = next {
        suspects.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        body.erase(inst);
        erased += 1;
        next = std::iter::from_fn(|| suspects.pop())
            .find(|suspect| body.is_placed(*suspect) && is_trivially_dead(body, env, *suspect));
    }
    erased
}

/// Deletes a phi that is used only by a few instructions that do nothing but feed each other.
pub fn erase_dead_phi_web(body: &mut Body, env: Env<'_>, phi: Inst) -> bool {
    let mut web: SmallVec<Inst, WEB_BUDGET> = [phi].into();
    let mut next = 0;
    while let Some(&member) = web.get(next) {
        for user in body.users(member) {
            if !web.contains(&user) {
                if web.len() == WEB_BUDGET || !would_be_dead(body, env, user) {
                    return false;
                }
                web.push(user);
            }
        }
        next += 1;
    }
    let inputs: SmallVec<Value, 32> = web.iter().flat_map(|member| body.operands(*member)).copied().collect();
    web.into_iter().rev().for_each(|member| body.erase_and_poison_uses(member));
    inputs.into_iter().for_each(|input| _ = erase_if_dead(body, env, input));
    true
}
