//! `call`, `invoke` and `callbr`.

use ferropt_ir::attributes::calling_convention::{SWIFT_TAIL, TAIL};
use ferropt_ir::{Attr, AttrList, Body, Const, Context, Env, Flags, GlobalId, Inst, Op, Opcode, TailKind, Type, Value};

use crate::function::{Checker, is_new};
use crate::{Check, attributes, intrinsics};

/// The attributes that decide how an argument is passed.
const ABI_ATTRS: [Attr; 10] = [
    Attr::StructRet,
    Attr::ByVal,
    Attr::InAlloca,
    Attr::InReg,
    Attr::AlignStack,
    Attr::SwiftSelf,
    Attr::SwiftAsync,
    Attr::SwiftError,
    Attr::Preallocated,
    Attr::ByRef,
];

/// Bundles that a call may have only once.
const UNIQUE_BUNDLES: [&[u8]; 10] = [
    b"deopt",
    b"gc-transition",
    b"gc-live",
    b"funclet",
    b"cfguardtarget",
    b"ptrauth",
    b"kcfi",
    b"preallocated",
    b"convergencectrl",
    b"clang.arc.attachedcall",
];

impl Checker<'_> {
    pub(crate) fn call(&mut self, env: Env, body: &Body, call: Inst) -> Check {
        let (cx, op) = (self.cx, body.op(call));
        ensure!(op.inner_type.is_function(), "it has no function type");
        let (callee, args) = (body.callee(call), body.args(call));
        let (result, params, variadic) = cx.signature(op.inner_type);
        ensure!(body.ty(callee).is_ptr(), "the callee is not a pointer");
        ensure!(op.ty == result, "the result has the wrong type");
        ensure!(
            args.len() == params.len() || variadic && args.len() > params.len(),
            "it has the wrong number of arguments"
        );
        for (index, (&arg, &param)) in args.iter().zip(params).enumerate() {
            ensure!(body.ty(arg) == param, "argument {index} has the wrong type");
        }
        ensure!(
            !op.flags.intersects(Flags::FAST) || cx.is_made_of_floats(result),
            "fast-math flags need a float result"
        );
        let intrinsic = callee.as_global().filter(|&id| op.intrinsic().is_some() || self.is_intrinsic(id));
        let asm = if let Some(Const::InlineAsm(asm)) = cx.constant(callee) { Some(asm) } else { None };
        if let Some(asm) = asm {
            ensure!(asm.function_type == op.inner_type, "the inline assembly has another type");
            self.valid_sets.check_list(cx, op.attrs(), op.inner_type, true)?;
            check_constraints(env, body, call, cx.bytes(asm.constraints))?;
        } else if is_new(&mut self.valid_calls, (op.attrs(), op.inner_type, intrinsic)) {
            self.call_signature(op, intrinsic)?;
        }
        ensure!(cx.param_attr_sets(op.attrs()).len() <= args.len(), "an attribute follows the last argument");
        for (index, &arg) in args.iter().enumerate().skip(params.len()) {
            let attrs = cx.param_attrs(op.attrs(), index);
            attributes::check_param(cx, attrs, body.ty(arg))?;
            ensure!(intrinsic.is_some() || !attrs.has(Attr::StructRet), "a variadic argument cannot be 'sret'");
        }
        if cx.fn_has(op.attrs(), Attr::Speculatable) {
            let callee_agrees = callee.as_global().is_some_and(|id| self.globals.env(id).has(Attr::Speculatable));
            ensure!(callee_agrees, "a call is only 'speculatable' if its callee is");
        }
        if let Some(known) = op.intrinsic().or_else(|| cx.intrinsic_of(intrinsic?)) {
            intrinsics::check_call(env, body, call, known)?;
        }
        if op.has(Flags::BUNDLES) {
            check_bundles(env, body, call)?;
        }
        if op.opcode == Opcode::Call && op.tail_kind() == TailKind::MustTail {
            check_must_tail(env, body, call, intrinsic.is_some())?;
        }
        ensure!(op.opcode != Opcode::CallBr || asm.is_some() || intrinsic.is_some(), "it must call inline assembly");
        Ok(())
    }

    fn call_signature(&mut self, op: Op, intrinsic: Option<GlobalId>) -> Check {
        self.valid_sets.check_list(self.cx, op.attrs(), op.inner_type, intrinsic.is_some())?;
        let Some(intrinsic) = intrinsic else { return check_ordinary_signature(self.cx, op.inner_type) };
        ensure!(self.globals[intrinsic].value_type == op.inner_type, "an intrinsic is called with another type");
        let fits =
            self.cx.intrinsic_of(intrinsic).is_none_or(|known| known.overloads(self.cx, op.inner_type).is_some());
        ensure!(fits, "@{} is declared with the wrong type", self.globals.name(intrinsic));
        Ok(())
    }

    /// Rules for the uses of a function's own parameters.
    pub(crate) fn special_params(&self, env: Env, body: &Body) -> Check {
        let is_used = |param| body.has_uses(param);
        ensure!(!env.has(Attr::Naked) || !body.params().any(is_used), "a naked function cannot use its parameters");
        match self.cx.param_with_attr(env.function.attrs, Attr::SwiftError) {
            Some(index) => check_swift_error_uses(env, body, Value::arg(index)),
            None => Ok(()),
        }
    }
}

/// The type of a function that is no intrinsic.
pub(crate) fn check_ordinary_signature(cx: &Context, function_type: Type) -> Check {
    let (result, params, _) = cx.signature(function_type);
    let is_reserved = |ty: &Type| matches!(*ty, Type::TOKEN | Type::METADATA | Type::X86_AMX | Type::LABEL);
    ensure!(!is_reserved(&result) && !params.iter().any(is_reserved), "only intrinsics take or return this type");
    Ok(())
}

pub(crate) fn check_swift_error_uses(env: Env, body: &Body, slot: Value) -> Check {
    for each in body.uses(slot) {
        let (user, index) = (body.user(each), body.operand_index(each));
        let is_allowed = match body.opcode(user) {
            Opcode::Load => true,
            Opcode::Store => index == 1,
            opcode => opcode.is_call() && (index == 0 || env.arg_has(body, user, index - 1, Attr::SwiftError)),
        };
        ensure!(is_allowed, "a swifterror value can only be loaded, stored to or passed as 'swifterror'");
    }
    Ok(())
}

fn check_constraints(env: Env, body: &Body, call: Inst, constraints: &[u8]) -> Check {
    let (mut arg, mut labels) = (0, 0);
    for constraint in constraints.split(|&byte| byte == b',').filter(|constraint| !constraint.is_empty()) {
        let is_indirect = matches!(constraint, [b'*', ..] | [b'=', b'*', ..]);
        match constraint[0] {
            b'!' => labels += 1,
            b'~' => {}
            b'=' if !is_indirect => {}
            _ => {
                let has_type = env.arg_has(body, call, arg, Attr::ElementType);
                ensure!(has_type == is_indirect, "exactly the indirect operands of assembly have an 'elementtype'");
                arg += 1;
            }
        }
    }
    let is_branch = body.opcode(call) == Opcode::CallBr;
    let indirect_targets = if is_branch { body.successors(body.block_of(call)).count() - 1 } else { 0 };
    ensure!(labels == indirect_targets, "the assembly needs one label constraint for each indirect target");
    Ok(())
}

fn check_bundles(env: Env, body: &Body, call: Inst) -> Check {
    let mut seen = [false; UNIQUE_BUNDLES.len()];
    for (tag, operands) in body.bundle_operands(call) {
        if let Some(index) = UNIQUE_BUNDLES.iter().position(|&unique| unique == env.cx.bytes(tag)) {
            ensure!(!std::mem::replace(&mut seen[index], true), "it has two \"{}\" bundles", env.cx.text(tag));
        }
        let is_i32 = |value: Value| value.is_const() && body.ty(value) == Type::I32;
        let fits = match (env.cx.bytes(tag), operands) {
            (b"funclet", &[pad]) => body.def(pad, Opcode::CatchPad).or(body.def(pad, Opcode::CleanupPad)).is_some(),
            (b"kcfi", &[id]) => is_i32(id),
            (b"ptrauth", &[key, discriminator]) => is_i32(key) && body.ty(discriminator) == Type::I64,
            (b"funclet" | b"kcfi" | b"ptrauth", _) => false,
            (b"cfguardtarget" | b"preallocated" | b"convergencectrl", _) => operands.len() == 1,
            _ => true,
        };
        ensure!(fits, "the \"{}\" bundle has the wrong operands", env.cx.text(tag));
    }
    Ok(())
}

fn check_must_tail(env: Env, body: &Body, call: Inst, is_intrinsic: bool) -> Check {
    let (cx, op) = (env.cx, body.op(call));
    let (own_result, own_params, own_variadic) = cx.signature(env.function.value_type);
    let (result, params, variadic) = cx.signature(op.inner_type);
    let convention = env.function.as_function().map_or(0, |info| info.calling_convention);
    let is_alike = (own_result, own_variadic, convention) == (result, variadic, op.calling_convention());
    ensure!(is_alike, "a musttail call needs its caller's result type and calling convention");
    let cast = body
        .next_inst(call)
        .filter(|&next| body.opcode(next) == Opcode::BitCast && body.operand(next, 0) == call.into());
    let last = cast.unwrap_or(call);
    let ret = body.next_inst(last).filter(|&next| body.opcode(next) == Opcode::Ret);
    let is_result = |&value: &Value| value == last.into() || cx.is_undef_or_poison(value);
    ensure!(
        ret.is_some_and(|ret| body.operands(ret).iter().all(is_result)),
        "a musttail call must be returned at once"
    );
    if matches!(convention, TAIL | SWIFT_TAIL) {
        let unsupported = [Attr::InAlloca, Attr::InReg, Attr::SwiftError, Attr::Preallocated, Attr::ByRef];
        let is_supported = |list: AttrList| unsupported.iter().all(|&attr| cx.param_with_attr(list, attr).is_none());
        ensure!(
            !variadic && is_supported(op.attrs()) && is_supported(env.function.attrs),
            "this tail call cannot be guaranteed"
        );
        return Ok(());
    }
    ensure!(is_intrinsic || own_params == params, "a musttail call needs its caller's parameter types");
    for index in 0..own_params.len() {
        let (own, passed) = (env.param_attrs(index), cx.param_attrs(op.attrs(), index));
        let agrees = |&attr: &Attr| own.has(attr) == passed.has(attr) && own.payload(attr) == passed.payload(attr);
        ensure!(ABI_ATTRS.iter().all(agrees), "a musttail call must pass argument {index} as its caller receives it");
    }
    Ok(())
}
