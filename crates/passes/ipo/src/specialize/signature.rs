//! Which functions, parameters and constants can be specialized on.

use super::Settings;
use ferropt_analysis::fold::resolve;
use ferropt_ir::{
    Attr, Body, Const, Env, GlobalId, GlobalKind, Globals, Inst, Intrinsic, Module, Opcode, ThreadLocal, Value,
};
use smallvec::SmallVec;

/// Parameters with their constants, in the order of the parameters.
pub type Signature = SmallVec<(usize, Value), 4>;

/// The body of a function whose header allows specializing it.
pub fn specializable(module: &Module, function: GlobalId) -> Option<&Body> {
    use Attr::*;
    let attrs = module.cx().fn_attrs(module.globals[function].attrs);
    let is_barred = attrs.has_any(&[NoDuplicate, AlwaysInline, OptNone, OptSize, MinSize, Naked, PresplitCoroutine]);
    module.bodies.get(function).filter(|_| !is_barred && !module.globals.is_interposable(function))
}

/// Whether a parameter may be replaced by what a caller passes.
pub fn is_replaceable(env: Env<'_>, body: &Body, index: usize) -> bool {
    let attrs = env.param_attrs(index);
    body.has_uses(Value::arg(index))
        && !attrs.has_any(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError])
        && (!attrs.has(Attr::ByVal) || only_reads(env, body, index))
}

/// Whether a function does nothing with a pointer parameter but read through it.
pub fn only_reads(env: Env<'_>, body: &Body, index: usize) -> bool {
    let attrs = env.param_attrs(index);
    let is_load = |user: Inst| body.opcode(user) == Opcode::Load && body.op(user).is_simple();
    !attrs.pointer_access().writes() && attrs.captures().is_none()
        || body
            .users(Value::arg(index))
            .all(|user| is_load(user) || body.opcode(user) == Opcode::Gep && body.users(user).all(is_load))
}

/// Whether a constant is of a kind that is specialized on.
pub fn is_wanted(globals: &Globals, settings: &Settings, constant: Value, is_copied: bool) -> bool {
    let ty = globals.cx().const_type(constant);
    if globals.cx().is_undef_or_poison(constant) {
        return false;
    }
    if !ty.is_ptr() {
        return settings.literals && (ty.is_int() || ty.is_float()) && globals.cx().as_expr(constant).is_none();
    }
    match resolve(globals, constant).0.as_global().map(|id| &globals[id]) {
        Some(global) if global.thread_local != ThreadLocal::No => false,
        Some(global) => match &global.kind {
            GlobalKind::Variable(info) => info.is_constant || settings.addresses && !is_copied,
            kind => matches!(kind, GlobalKind::Function(_)),
        },
        None => globals.cx().is_zero(constant),
    }
}

/// The constant that fills a stack slot, if that is all that is ever written to it and its address does not matter.
pub fn slot_contents(module: &Module, env: Env<'_>, body: &Body, slot: Inst) -> Option<Value> {
    /// A slot that is passed to many calls would be checked at each.
    const MAX_USES: usize = 16;
    let mut contents = None;
    for (count, using) in body.uses(slot).enumerate() {
        let (user, index) = (body.user(using), body.operand_index(using));
        let is_harmless = match body.opcode(user) {
            Opcode::Load => true,
            Opcode::Store => {
                index == 1 && body.op(user).is_simple() && contents.replace(body.operand(user, 0)).is_none()
            }
            _ if body.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker) => true,
            Opcode::Call | Opcode::Invoke => env.called_function(body, user).is_some_and(|callee| {
                let code = module.bodies.get(callee).filter(|_| !module.globals.is_interposable(callee));
                code.is_some_and(|code| {
                    (1..=code.param_count()).contains(&index) && only_reads(module.globals.env(callee), code, index - 1)
                })
            }),
            _ => false,
        };
        if !is_harmless || count == MAX_USES {
            return None;
        }
    }
    let fills = |&value: &Value| {
        value.is_const() && body.ty(value) == body.op(slot).inner_type && env.cx.is_one(body.operand(slot, 0))
    };
    contents.filter(fills)
}

/// A signature as text, for remarks and to break ties. A promoted stack slot shows its contents, not its name.
pub fn print(globals: &Globals, signature: &Signature, is_promoted: impl Fn(GlobalId) -> bool) -> String {
    let cx = globals.cx();
    let plain = |constant: Value| match (resolve(globals, constant), cx.constant(constant)) {
        _ if cx.const_type(constant).is_int() => cx.as_int(constant).map(|int| int.to_string()).unwrap_or_default(),
        (_, Some(Const::Float(..))) => {
            cx.as_ap_float(constant).map(|float| format!("{:?}", float.to_f64())).unwrap_or_default()
        }
        ((base, offset), _) => match base.as_global() {
            Some(id) if offset == 0 => format!("@{}", globals.name(id)),
            Some(id) => format!("@{}{offset:+}", globals.name(id)),
            None => "null".to_owned(),
        },
    };
    let pair = |&(index, constant): &(usize, Value)| match constant
        .as_global()
        .filter(|&id| is_promoted(id))
        .and_then(|id| globals.constant_initializer(id))
    {
        Some(contents) => format!("#{index} = &{}", plain(contents)),
        None => format!("#{index} = {}", plain(constant)),
    };
    format!("({})", signature.iter().map(pair).collect::<Vec<_>>().join(", "))
}
