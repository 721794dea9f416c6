//! The operands and result that each opcode needs. Calls and phis are checked elsewhere.

use ferropt_ir::{Body, Const, Context, Env, Flags, Inst, Op, Opcode, Ordering, RmwOp, Type, TypeKind, Value};
use rustc_hash::FxHashSet;

use crate::{Check, calls};

#[inline]
pub(crate) fn check(env: Env, body: &Body, inst: Inst) -> Check {
    let (cx, op, operands) = (env.cx, body.op(inst), body.operands(inst));
    let ty = |value: Value| body.ty(value);
    let is_block = |value: &Value| value.as_block().is_some();
    if !op.flags.is_empty() {
        check_flags(cx, op)?;
    }
    match (op.opcode, operands) {
        (Opcode::Load, &[pointer]) => access(cx, op, op.ty, ty(pointer))?,
        (Opcode::Store, &[value, pointer]) => access(cx, op, ty(value), ty(pointer))?,
        (Opcode::Alloca, &[count]) => {
            ensure!(op.ty.is_ptr() && ty(count).is_int(), "an alloca takes an integer and gives a pointer");
            ensure!(cx.is_sized(op.inner_type), "the allocated type has no size");
            if op.has(Flags::SWIFT_ERROR) {
                ensure!(op.inner_type.is_ptr() && cx.is_one(count), "a swifterror alloca holds one pointer");
                calls::check_swift_error_uses(env, body, inst.into())?;
            }
        }
        (Opcode::Br, [target]) => ensure!(is_block(target), "the target is no block"),
        (Opcode::CondBr, [condition, targets @ ..]) => {
            ensure!(ty(*condition) == Type::I1, "the condition is not an i1");
            ensure!(targets.len() == 2 && targets.iter().all(is_block), "it needs two blocks");
        }
        (Opcode::Ret, [] | [_]) => {
            let returned = operands.first().map_or(Type::VOID, |&value| ty(value));
            ensure!(returned == cx.signature(env.function.value_type).0, "the function returns another type");
        }
        (Opcode::Switch, [value, default, cases @ ..]) => {
            ensure!(ty(*value).is_int() && is_block(default), "it needs an integer and a default block");
            switch_cases(cx, ty(*value), cases)?;
        }
        (Opcode::IndirectBr, [address, targets @ ..]) => {
            ensure!(ty(*address).is_ptr() && targets.iter().all(is_block), "it needs a pointer and blocks");
        }
        (Opcode::Fence, []) => ensure!(op.ordering() >= Ordering::Acquire, "a fence must acquire or release"),
        (Opcode::CmpXchg, &[pointer, expected, new]) => compare_exchange(cx, op, [pointer, expected, new].map(ty))?,
        (Opcode::AtomicRmw, &[pointer, value]) => read_modify_write(cx, op, ty(pointer), ty(value))?,
        (Opcode::Unreachable, []) | (Opcode::VaArg | Opcode::Resume, [_]) => {}
        (Opcode::CleanupRet | Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad, [_, ..]) => {}
        (Opcode::CatchRet, [_, _]) | (Opcode::LandingPad, _) => {}
        _ => check_pure(cx, op, operands, ty)?,
    }
    Ok(())
}

fn check_flags(cx: &Context, op: Op) -> Check {
    let allowed = match op.opcode {
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Trunc => Flags::NUW | Flags::NSW,
        Opcode::UDiv | Opcode::SDiv | Opcode::LShr | Opcode::AShr => Flags::EXACT,
        Opcode::Gep => Flags::NUW | Flags::INBOUNDS,
        Opcode::Or => Flags::DISJOINT,
        Opcode::ZExt | Opcode::UiToFp => Flags::NNEG,
        Opcode::ICmp => Flags::SAME_SIGN,
        Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem | Opcode::FNeg => Flags::FAST,
        Opcode::FCmp | Opcode::FpTrunc | Opcode::FpExt => Flags::FAST,
        Opcode::Select if cx.is_made_of_floats(op.ty) => Flags::FAST,
        _ => Flags::empty(),
    };
    ensure!(allowed.contains(op.flags & Flags::OPTIONAL), "it has a flag that does not apply to it");
    Ok(())
}

/// An operation that can also be a constant expression.
#[inline]
pub(crate) fn check_pure(cx: &Context, op: Op, operands: &[Value], ty: impl Fn(Value) -> Type) -> Check {
    let lane = |ty: Type| cx.scalar_type(ty);
    match (op.opcode, operands) {
        (Opcode::Gep, [base, indices @ ..]) => element_pointer(cx, op, ty(*base), indices, ty)?,
        (opcode, &[left, right]) if opcode.is_binary() => {
            ensure!(ty(left) == op.ty && ty(right) == op.ty, "the operands and the result differ in type");
            let fits = if opcode.is_int_binary() { lane(op.ty).is_int() } else { lane(op.ty).is_float() };
            ensure!(fits, "it does not apply to this type");
        }
        (opcode, &[source]) if opcode.is_cast() => {
            ensure!(is_valid_cast(cx, opcode, ty(source), op.ty), "it cannot convert between these types");
        }
        (Opcode::ICmp | Opcode::FCmp, &[left, right]) => {
            let (compared, of_floats) = (ty(left), op.opcode == Opcode::FCmp);
            ensure!(compared == ty(right), "the operands differ in type");
            let fits =
                if of_floats { lane(compared).is_float() } else { lane(compared).is_int() || lane(compared).is_ptr() };
            ensure!(fits && op.pred().is_float() == of_floats, "it does not apply to this type");
            ensure!(lane(op.ty) == Type::I1 && same_shape(cx, op.ty, compared), "the result has the wrong type");
        }
        (Opcode::Select, &[condition, if_true, if_false]) => {
            ensure!(ty(if_true) == op.ty && ty(if_false) == op.ty, "the choices and the result differ in type");
            ensure!(op.ty != Type::TOKEN, "tokens cannot be selected");
            let condition = ty(condition);
            let fits = condition == Type::I1 || lane(condition) == Type::I1 && same_shape(cx, condition, op.ty);
            ensure!(fits, "the condition has the wrong type");
        }
        (Opcode::FNeg, &[value]) => ensure!(ty(value) == op.ty && lane(op.ty).is_float(), "it needs a float"),
        (Opcode::Freeze, &[value]) => ensure!(ty(value) == op.ty, "the operand and the result differ in type"),
        (Opcode::ExtractElement, &[vector, index]) => {
            let fits = ty(vector).is_vector() && lane(ty(vector)) == op.ty && ty(index).is_int();
            ensure!(fits, "it needs a vector of the result's type, and an integer");
        }
        (Opcode::InsertElement, &[vector, element, index]) => {
            let fits = ty(vector) == op.ty && op.ty.is_vector() && lane(op.ty) == ty(element) && ty(index).is_int();
            ensure!(fits, "it needs a vector, an element of it and an integer");
        }
        (Opcode::ShuffleVector, &[left, right, mask]) => {
            ensure!(ty(left) == ty(right) && ty(left).is_vector(), "it needs two vectors of one type");
            shuffle_mask(cx, op.ty, ty(left), mask)?;
        }
        (Opcode::ExtractValue, [aggregate, indices @ ..]) => {
            ensure!(member_type(cx, ty(*aggregate), indices) == Some(op.ty), "the indices lead to no such member");
        }
        (Opcode::InsertValue, [aggregate, member, indices @ ..]) => {
            let fits = ty(*aggregate) == op.ty && member_type(cx, op.ty, indices) == Some(ty(*member));
            ensure!(fits, "the indices lead to no such member");
        }
        _ => ensure!(false, "it has the wrong number of operands"),
    }
    Ok(())
}

/// Whether both are scalars, or vectors of one length.
#[inline]
pub(crate) fn same_shape(cx: &Context, first: Type, second: Type) -> bool {
    !first.is_vector() && !second.is_vector()
        || first.kind() == second.kind() && cx.lane_count(first) == cx.lane_count(second)
}

fn is_valid_cast(cx: &Context, opcode: Opcode, source: Type, result: Type) -> bool {
    let (from, to) = (cx.scalar_type(source), cx.scalar_type(result));
    let narrows_int = |from: Type, to: Type| to.is_int() && from.int_width() > to.int_width();
    let narrows_float = |from: Type, to: Type| from.is_float() && to.is_float() && scalar_bits(from) > scalar_bits(to);
    let lanes_fit = match opcode {
        Opcode::Trunc => narrows_int(from, to),
        Opcode::ZExt | Opcode::SExt => narrows_int(to, from),
        Opcode::FpTrunc => narrows_float(from, to),
        Opcode::FpExt => narrows_float(to, from),
        Opcode::FpToUi | Opcode::FpToSi => from.is_float() && to.is_int(),
        Opcode::UiToFp | Opcode::SiToFp => from.is_int() && to.is_float(),
        Opcode::PtrToInt => from.is_ptr() && to.is_int(),
        Opcode::PtrToAddr => from.is_ptr() && to.int_width() == Some(cx.index_width(from)),
        Opcode::IntToPtr => from.is_int() && to.is_ptr(),
        Opcode::AddrSpaceCast => from.is_ptr() && to.is_ptr() && from != to,
        _ => {
            let size = |ty: Type| {
                let lanes = u64::from(cx.lane_count(ty).unwrap_or(1));
                (lanes * scalar_bits(cx.scalar_type(ty)), ty.is_scalable_vector())
            };
            let pointers_fit = !from.is_ptr() && !to.is_ptr() || from == to;
            return pointers_fit && !source.is_aggregate() && !result.is_aggregate() && size(source) == size(result);
        }
    };
    lanes_fit && same_shape(cx, source, result)
}

/// Pointers count as one bit, since they are only ever cast to their own type.
fn scalar_bits(ty: Type) -> u64 {
    const TILE_BITS: u32 = 8192;
    u64::from(match ty.kind() {
        TypeKind::Ptr => 1,
        TypeKind::X86Amx => TILE_BITS,
        _ => ty.int_width().or(ty.float_kind().map(|kind| kind.bits())).unwrap_or(0),
    })
}

#[inline]
fn element_pointer(cx: &Context, op: Op, base: Type, indices: &[Value], ty: impl Fn(Value) -> Type) -> Check {
    ensure!(cx.scalar_type(base).is_ptr(), "the base is not a pointer");
    ensure!(cx.scalar_type(base) == cx.scalar_type(op.ty), "the base and the result differ in type");
    ensure!(indices.is_empty() || cx.is_sized(op.inner_type), "it steps through a type that has no size");
    let mut widest = base;
    let mut current = op.inner_type;
    for (position, &index) in indices.iter().enumerate() {
        let index_type = ty(index);
        if !index_type.is_int() {
            let fits =
                cx.scalar_type(index_type).is_int() && (!widest.is_vector() || same_shape(cx, widest, index_type));
            ensure!(fits, "index {position} has the wrong type");
            widest = index_type;
        }
        if position > 0 {
            let field = match current.is_struct() {
                true => cx.as_u64(cx.unsplat(index)).filter(|_| cx.scalar_type(index_type) == Type::I32),
                false => Some(0),
            };
            current = field.and_then(|field| cx.element_type(current, field)).unwrap_or(Type::VOID);
            ensure!(!current.is_void(), "index {position} leads to no member");
        }
    }
    ensure!(same_shape(cx, widest, op.ty), "the result has the wrong number of lanes");
    Ok(())
}

fn member_type(cx: &Context, aggregate: Type, indices: &[Value]) -> Option<Type> {
    indices.first()?;
    indices.iter().try_fold(aggregate, |ty, &index| {
        let index = cx.as_u64(index).filter(|&index| ty.is_aggregate() && Some(index) < cx.element_count(ty))?;
        cx.element_type(ty, index)
    })
}

fn shuffle_mask(cx: &Context, result: Type, source: Type, mask: Value) -> Check {
    ensure!(mask.is_const(), "the mask is not a constant");
    let mask_type = cx.const_type(mask);
    ensure!(mask_type.kind() == source.kind() && cx.scalar_type(mask_type) == Type::I32, "the mask has the wrong type");
    let fits = same_shape(cx, result, mask_type) && cx.scalar_type(result) == cx.scalar_type(source);
    ensure!(fits, "the result has the wrong type");
    let lanes = 2 * u64::from(cx.lane_count(source).unwrap_or(0));
    let is_lane = |&index: &Value| cx.is_undef_or_poison(index) || cx.as_u64(index).is_some_and(|index| index < lanes);
    let in_range = !matches!(cx.constant(mask), Some(Const::Expr(_))) && cx.const_operands(mask).iter().all(is_lane);
    ensure!(in_range, "the mask selects a lane that does not exist");
    Ok(())
}

fn switch_cases(cx: &Context, ty: Type, cases: &[Value]) -> Check {
    let mut seen = FxHashSet::with_capacity_and_hasher(cases.len() / 2, Default::default());
    for case in cases.chunks(2) {
        ensure!(case.get(1).is_some_and(|target| target.as_block().is_some()), "a case has no block");
        ensure!(cx.as_int(case[0]).is_some() && cx.const_type(case[0]) == ty, "a case is no constant of its type");
        ensure!(seen.insert(case[0]), "two cases have the same value");
    }
    Ok(())
}

#[inline]
fn access(cx: &Context, op: Op, accessed: Type, pointer: Type) -> Check {
    ensure!(pointer.is_ptr(), "the address is not a pointer");
    ensure!(accessed.is_ptr() || accessed.is_int() || cx.is_sized(accessed), "the accessed type has no size");
    if op.ordering() == Ordering::NotAtomic {
        return Ok(());
    }
    let opposite = if op.opcode == Opcode::Load { Ordering::Release } else { Ordering::Acquire };
    ensure!(op.ordering() != opposite && op.ordering() != Ordering::AcqRel, "it cannot have this ordering");
    let lane = cx.scalar_type(accessed);
    ensure!(lane.is_int() || lane.is_ptr() || lane.is_float(), "only numbers, pointers and vectors can be atomic");
    atomic_size(cx, accessed)
}

fn atomic_size(cx: &Context, ty: Type) -> Check {
    let fits = cx.size_in_bits(ty).is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
    ensure!(fits, "the size of an atomic access must be a power of two bytes");
    Ok(())
}

fn compare_exchange(cx: &Context, op: Op, [pointer, expected, new]: [Type; 3]) -> Check {
    ensure!(pointer.is_ptr() && expected == new, "it needs a pointer and two values of one type");
    ensure!(new.is_int() || new.is_ptr(), "only integers and pointers can be exchanged");
    ensure!(cx.fields(op.ty) == [new, Type::I1], "the result has the wrong type");
    let may_fail = matches!(op.failure_ordering(), Ordering::Monotonic | Ordering::Acquire | Ordering::SeqCst);
    ensure!(op.ordering() >= Ordering::Monotonic && may_fail, "it cannot have these orderings");
    atomic_size(cx, new)
}

fn read_modify_write(cx: &Context, op: Op, pointer: Type, value: Type) -> Check {
    ensure!(pointer.is_ptr() && value == op.ty, "it needs a pointer and a value of the result's type");
    ensure!(op.ordering() >= Ordering::Monotonic, "it cannot be unordered");
    let fits = match op.rmw_op() {
        RmwOp::Xchg => value.is_int() || value.is_float() || value.is_ptr(),
        RmwOp::FAdd | RmwOp::FSub | RmwOp::FMax | RmwOp::FMin | RmwOp::FMaximum | RmwOp::FMinimum => {
            cx.scalar_type(value).is_float()
        }
        _ => value.is_int(),
    };
    ensure!(fits, "'{}' does not apply to this type", op.rmw_op().name());
    atomic_size(cx, value)
}
