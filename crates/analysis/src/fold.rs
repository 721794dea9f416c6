//! The constant folder, with what depends on the module and the function: the addresses and contents of globals,
//! library calls, and the treatment of subnormals. The rest is [`ferropt_ir::fold`].

use crate::LibFunc;
use crate::facts::{global_size, is_never_null};
use ferropt_ir::float::ApFloat;
use ferropt_ir::fold::{self, read_constant, split_offset, uniform_value};
use ferropt_ir::{
    Attr, Const, Env, Flags, GlobalId, GlobalKind, Globals, Intrinsic, Op, Opcode, Pred, Type, UnnamedAddr, Value,
};
use smallvec::SmallVec;

/// The value of `op` on constant `operands`, which may be a constant expression. A call's operands are its callee and
/// its arguments.
pub fn constant(env: Env, op: Op, operands: &[Value]) -> Option<Value> {
    simpler(env, op, operands).or_else(|| fold::expression(env.cx, op, operands))
}

/// Like [`constant`], but only if the result is simpler than the expression itself.
pub fn simpler(env: Env, op: Op, operands: &[Value]) -> Option<Value> {
    let cx = env.cx;
    match op.opcode {
        Opcode::Load => load(env, operands[0], op.ty).filter(|_| !op.is_volatile()),
        Opcode::ICmp => fold::fold(cx, op, operands)
            .or_else(|| compare_addresses(env, op.pred(), operands[0], operands[1]).map(Value::bool)),
        Opcode::Gep => fold::fold(cx, op, operands).map(|address| with_known_flags(env, address)),
        Opcode::Call => call(env, op, operands),
        Opcode::FAdd
        | Opcode::FSub
        | Opcode::FMul
        | Opcode::FDiv
        | Opcode::FRem
        | Opcode::FCmp
        | Opcode::FpTrunc
        | Opcode::FpExt => flushing(env, op.ty, operands, &|operands| fold::fold(cx, op, operands)),
        _ => fold::fold(cx, op, operands),
    }
}

/// Gives an address within a global all the flags that hold, so that it has one spelling.
fn with_known_flags(env: Env, address: Value) -> Value {
    let Some(expr) = env.cx.as_expr(address).filter(|expr| expr.in_range.is_none() && !expr.op.has(Flags::INBOUNDS))
    else {
        return address;
    };
    let (base, offset) = split_offset(env.cx, address);
    let size = base.as_global().and_then(|id| global_size(env.globals, id));
    let is_inside = expr.op.opcode == Opcode::Gep && size.is_some_and(|size| offset as u64 <= size);
    is_inside.then(|| fold::with_offset(env.cx, base, offset, Flags::INBOUNDS)).flatten().unwrap_or(address)
}

/// Computes with subnormal operands and results treated as the function says.
fn flushing(env: Env, ty: Type, operands: &[Value], compute: &dyn Fn(&[Value]) -> Option<Value>) -> Option<Value> {
    let cx = env.cx;
    let attrs = cx.fn_attrs(env.function.attrs);
    let flush = |value: Value, ty: Type, is_input: bool| {
        let is_subnormal = |lane: &Value| cx.as_ap_float(*lane).is_some_and(ApFloat::is_subnormal);
        if !is_subnormal(&value) && !cx.const_operands(value).iter().any(is_subnormal) {
            return Some(value);
        }
        let single = attrs.string_named(cx, "denormal-fp-math-f32").filter(|_| cx.scalar_type(ty) == Type::FLOAT);
        let mut modes = single
            .or_else(|| attrs.string_named(cx, "denormal-fp-math"))
            .unwrap_or(b"ieee")
            .split(|&byte| byte == b',');
        let mode = if is_input { modes.next_back() } else { modes.next() }?;
        fold::map_lanes(cx, ty, &[value], &|ty, lane| match (
            cx.as_ap_float(lane[0]).filter(|it| it.is_subnormal()),
            mode,
        ) {
            (None, _) | (_, b"ieee") => Some(lane[0]),
            (Some(float), b"preserve-sign") => {
                Some(cx.float(ty, ApFloat::zero(float.kind).with_sign(float.is_negative()).bits))
            }
            (_, b"positive-zero") => Some(cx.zero(ty)),
            _ => None,
        })
    };
    let inputs = operands.iter().map(|&operand| flush(operand, cx.const_type(operand), true));
    flush(compute(&inputs.collect::<Option<SmallVec<Value, 4>>>()?)?, ty, false)
}

fn call(env: Env, op: Op, operands: &[Value]) -> Option<Value> {
    let (cx, args) = (env.cx, &operands[1..]);
    if op.ty.is_void() || op.has(Flags::BUNDLES) {
        return None;
    }
    match op.intrinsic() {
        Some(Intrinsic::IsConstant) => is_manifest(env, args[0]).then_some(Value::TRUE),
        Some(Intrinsic::Canonicalize) => {
            flushing(env, op.ty, args, &|args| fold::intrinsic(cx, Intrinsic::Canonicalize, op.ty, args))
        }
        Some(intrinsic) => fold::intrinsic(cx, intrinsic, op.ty, args),
        None if !op.ty.is_float() || cx.fn_has(op.attrs(), Attr::StrictFp) => None,
        None => {
            let callee = operands[0].as_global().filter(|&callee| env.globals[callee].value_type == op.inner_type)?;
            math_call(env, LibFunc::called_with(env, callee, op.attrs())?, op.ty, args)
        }
    }
}

/// Whether a constant is made of numbers, not addresses.
fn is_manifest(env: Env, value: Value) -> bool {
    value.as_global().is_none() && env.cx.const_operands(value).iter().all(|&operand| is_manifest(env, operand))
}

/// The result of a mathematical function, unless it would report an error.
pub fn math_call(env: Env, function: LibFunc, ty: Type, args: &[Value]) -> Option<Value> {
    let cx = env.cx;
    let floats: SmallVec<ApFloat, 3> = args.iter().filter_map(|&arg| cx.as_ap_float(arg)).collect();
    if !function.is_math() || !args.iter().all(|&arg| fold::is_plain(cx, arg)) {
        return None;
    }
    let first = *floats.first()?;
    let host = |function: fn(f64) -> f64| fold::host_math(first, function);
    let result = match function {
        LibFunc::Fmod => first.rem(*floats.get(1)?),
        LibFunc::Cbrt => host(f64::cbrt),
        LibFunc::Log1p => host(f64::ln_1p),
        LibFunc::Expm1 => host(f64::exp_m1),
        _ => cx.as_ap_float(fold::intrinsic(cx, function.intrinsic()?, ty, args)?),
    }?;
    let may_underflow = matches!(
        function,
        LibFunc::Exp
            | LibFunc::Exp2
            | LibFunc::Exp10
            | LibFunc::Pow
            | LibFunc::Ldexp
            | LibFunc::Scalbn
            | LibFunc::Atan2
            | LibFunc::Fma
    );
    let is_error = result.is_nan() && !floats.iter().any(|arg| arg.is_nan())
        || floats.iter().all(|arg| arg.is_finite()) && result.is_infinite()
        || may_underflow
            && (result.is_subnormal() || result.is_zero() && (!first.is_zero() || function == LibFunc::Fma));
    (!is_error).then(|| cx.float(ty, result.bits))
}

/// A constant pointer without its offsets and aliases.
pub fn resolve(globals: &Globals, mut pointer: Value) -> (Value, i64) {
    /// Valid modules have no cycle of aliases, but a chain can be long.
    const MAX_ALIASES: usize = 8;
    let mut total = 0i64;
    for _ in 0..MAX_ALIASES {
        let (base, offset) = split_offset(globals.cx(), pointer);
        (pointer, total) = (base, total.wrapping_add(offset));
        match base.as_global().map(|id| (id, &globals[id].kind)) {
            Some((id, &GlobalKind::Alias(target))) if !globals.is_interposable(id) => pointer = target,
            _ => break,
        }
    }
    (pointer, total)
}

/// What a load of `ty` from the constant `pointer` yields, if that is constant memory.
pub fn load(env: Env, pointer: Value, ty: Type) -> Option<Value> {
    let (base, offset) = resolve(env.globals, pointer);
    load_at(env, base.as_global()?, offset, ty)
}

/// What a load of `ty` at `offset` in a global yields, if the global is constant.
pub fn load_at(env: Env, global: GlobalId, offset: i64, ty: Type) -> Option<Value> {
    let (cx, contents) = (env.cx, env.globals.constant_initializer(global)?);
    let read = u64::try_from(offset).ok().and_then(|offset| read_constant(cx, contents, offset, ty));
    let is_outside = || {
        cx.alloc_size(cx.const_type(contents)).is_some_and(|size| offset as u64 >= size) && cx.store_size(ty) > Some(0)
    };
    read.or_else(|| uniform_value(cx, contents, ty)).or_else(|| is_outside().then(|| cx.poison(ty)))
}

/// The bytes from a constant pointer to the end of the constant `i8` array that it points into.
pub fn c_bytes<'m>(env: Env<'m>, pointer: Value) -> Option<&'m [u8]> {
    const ZEROS: [u8; 256] = [0; 256];
    let cx = env.cx;
    let (base, offset) = resolve(env.globals, pointer);
    let (mut contents, mut offset) =
        (env.globals.constant_initializer(base.as_global()?)?, u64::try_from(offset).ok()?);
    loop {
        match cx.constant(contents)? {
            Const::Data(ty, bytes) if cx.element_type(*ty, 0) == Some(Type::I8) => return bytes.get(offset as usize..),
            Const::Zero(ty) => return ZEROS.get(..cx.alloc_size(*ty)?.checked_sub(offset)? as usize),
            Const::Aggregate(ty, fields) if ty.is_struct() => {
                let index = cx.field_offsets(*ty).partition_point(|&start| start <= offset).checked_sub(1)?;
                (contents, offset) = (fields[index], offset - cx.field_offsets(*ty)[index]);
            }
            _ => return None,
        }
    }
}

/// The constant string that `pointer` points to, without the zero that must end it.
pub fn c_string<'m>(env: Env<'m>, pointer: Value) -> Option<&'m [u8]> {
    let bytes = c_bytes(env, pointer)?;
    bytes.iter().position(|&byte| byte == 0).map(|end| &bytes[..end])
}

/// Whether a constant address lies inside a global or a block that shares its address with no other.
fn is_inside_unique_object(env: Env, (base, offset): (Value, i64)) -> bool {
    let Some(id) = base.as_global() else { return false };
    let global = &env.globals[id];
    let size = match global.kind {
        GlobalKind::Function(_) => Some(1),
        GlobalKind::Variable(_) => env.cx.alloc_size(global.value_type),
        _ => None,
    };
    !env.globals.is_interposable(id)
        && global.unnamed_addr != UnnamedAddr::Global
        && size.is_some_and(|size| (offset as u64) < size)
}

fn compare_addresses(env: Env, pred: Pred, a: Value, b: Value) -> Option<bool> {
    let cx = env.cx;
    let as_pointer = |value: Value| match cx.as_expr(value) {
        Some(expr) if expr.op.opcode == Opcode::PtrToInt => {
            Some(expr.operands[0]).filter(|&pointer| cx.int_ptr_type(cx.const_type(pointer)) == expr.op.ty)
        }
        _ if cx.const_type(value).is_ptr() => Some(value),
        _ => (cx.is_zero(value) && cx.const_type(value).is_int()).then_some(Value::NULL),
    };
    let (a, b) = (as_pointer(a)?, as_pointer(b)?);
    if cx.is_zero(a) && !cx.is_zero(b) {
        return compare_addresses(env, pred.swapped(), b, a);
    }
    let (left, right) = (resolve(env.globals, a), resolve(env.globals, b));
    let in_bounds = |address: Value| cx.as_expr(address).is_none_or(|expr| expr.op.has(Flags::INBOUNDS));
    let is_label = |address: Value| matches!(cx.constant(address), Some(Const::BlockAddress { .. }));
    let relation = if left.0 == right.0 {
        match left.1.cmp(&right.1) {
            std::cmp::Ordering::Equal => Pred::Eq,
            _ if !in_bounds(a) || !in_bounds(b) => Pred::Ne,
            std::cmp::Ordering::Less => Pred::Ult,
            std::cmp::Ordering::Greater => Pred::Ugt,
        }
    } else if cx.is_zero(b) {
        let is_object = left.0.as_global().is_some_and(|id| is_never_null(env.globals, id)) && in_bounds(a);
        (is_object || is_label(a)).then_some(Pred::Ugt)?
    } else {
        let is_unique = |address| is_inside_unique_object(env, address);
        (is_unique(left) && (is_unique(right) || is_label(b)) || is_label(a) && is_unique(right)).then_some(Pred::Ne)?
    };
    crate::facts::Outcomes::of(relation).decide(pred)
}
