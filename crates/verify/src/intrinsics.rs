//! What calls of known intrinsics need beyond their signatures.

use ferropt_ir::{Attr, Body, Env, GlobalKind, Inst, Intrinsic, Opcode, ThreadLocal, Value};

use crate::Check;
use crate::operations::same_shape;

pub(crate) fn check_call(env: Env, body: &Body, call: Inst, intrinsic: Intrinsic) -> Check {
    use Intrinsic::*;
    let (cx, args, result) = (env.cx, body.args(call), body.ty(call));
    for index in intrinsic.immediate_params() {
        let is_literal = args[index].as_small_int().is_some()
            || cx.as_int(args[index]).is_some()
            || cx.as_float(args[index]).is_some();
        ensure!(is_literal, "argument {index} of {} must be a literal constant", intrinsic.name());
    }
    let may_be_invoked = matches!(intrinsic, DoNothing);
    ensure!(body.opcode(call) == Opcode::Call || may_be_invoked, "{} can only be called", intrinsic.name());
    let number = |index: usize| cx.as_u64(args[index]).unwrap_or(u64::MAX);
    let width = cx.scalar_int_width(result).unwrap_or(0);
    let has_deopt_state = || body.bundles(call).iter().any(|bundle| cx.bytes(bundle.tag) == b"deopt");
    match intrinsic {
        LifetimeStart | LifetimeEnd => {
            let is_object = body.def(args[0], Opcode::Alloca).is_some() || cx.is_poison(args[0]);
            ensure!(is_object, "a lifetime marker applies only to an alloca or to poison");
        }
        MemcpyAtomic | MemmoveAtomic | MemsetAtomic => {
            let is_aligned = |index| cx.param_attrs(body.op(call).attrs(), index).int(Attr::Align) >= Some(number(3));
            let fits = number(3).is_power_of_two() && is_aligned(0) && (intrinsic == MemsetAtomic || is_aligned(1));
            ensure!(fits, "the element size must be a power of two to which the pointers are aligned");
        }
        MemsetPattern => ensure!(cx.is_sized(body.ty(args[1])), "the pattern has no size"),
        Prefetch => ensure!(number(1) < 2 && number(2) < 4 && number(3) < 2, "an argument is out of range"),
        Bswap => ensure!(width.is_multiple_of(16), "only an even number of bytes can be swapped"),
        SCmp | UCmp => ensure!(width >= 2 && same_shape(cx, result, body.ty(args[0])), "the result has the wrong type"),
        Lround | Llround | Lrint | Llrint | FpToSiSat | FpToUiSat => {
            ensure!(same_shape(cx, result, body.ty(args[0])), "the argument and the result differ in length");
        }
        SMulFix | SMulFixSat | SDivFix | SDivFixSat => ensure!(number(2) < width.into(), "the scale is too large"),
        UMulFix | UMulFixSat | UDivFix | UDivFixSat => ensure!(number(2) <= width.into(), "the scale is too large"),
        IsFpClass => ensure!(number(1) < 1 << 10, "the mask has bits that stand for no class"),
        PtrMask => {
            let mask = body.ty(args[1]);
            let fits = same_shape(cx, result, mask)
                && cx.scalar_int_width(mask) == Some(cx.index_width(cx.scalar_type(result)));
            ensure!(fits, "the mask must be as wide as the pointer's index");
        }
        GetActiveLaneMask => ensure!(width == 1, "the result must be a vector of i1"),
        VectorExtract | VectorInsert => {
            let (part, index) = if intrinsic == VectorInsert { (body.ty(args[1]), 2) } else { (result, 1) };
            let is_aligned = number(index).is_multiple_of(cx.lane_count(part).unwrap_or(1).into());
            ensure!(is_aligned, "the index must be a multiple of the subvector's length");
            ensure!(cx.scalar_type(part) == cx.scalar_type(body.ty(args[0])), "the vectors differ in element type");
        }
        VectorReduceAdd | VectorReduceMul | VectorReduceAnd | VectorReduceOr | VectorReduceXor | VectorReduceSMax
        | VectorReduceSMin | VectorReduceUMax | VectorReduceUMin => ensure!(result.is_int(), "it reduces integers"),
        VectorReduceFAdd | VectorReduceFMul | VectorReduceFMax | VectorReduceFMin => {
            ensure!(result.is_float(), "it reduces floats");
        }
        VaStart => ensure!(cx.signature(env.function.value_type).2, "the function is not variadic"),
        ThreadLocalAddress => {
            let is_thread_local = args[0].as_global().is_some_and(|id| env.globals[id].thread_local != ThreadLocal::No);
            ensure!(is_thread_local, "the argument must be a thread-local global");
        }
        NoAliasScopeDecl => {
            let scopes = args[0].as_metadata().map_or(&[][..], |list| cx.md_operands(list));
            ensure!(scopes.len() == 1, "it must declare a list of one scope");
        }
        GcRoot => {
            ensure!(env.function.as_function().is_some_and(|info| !info.gc.is_empty()), "the function has no 'gc'")
        }
        LocalEscape => {
            let mut earlier = body.insts(body.entry()).take_while(|&inst| inst != call);
            let is_first = !earlier.any(|inst| body.intrinsic(inst) == Some(LocalEscape));
            ensure!(body.block_of(call) == body.entry() && is_first, "it may be called once, in the entry block");
        }
        InitTrampoline => {
            let is_data = |value: Value| {
                value.as_global().is_some_and(|id| matches!(env.globals[id].kind, GlobalKind::Variable(_)))
            };
            ensure!(args[1].is_const() && !is_data(args[1]), "the second argument must be a function");
        }
        Guard => ensure!(has_deopt_state(), "it needs a \"deopt\" bundle"),
        Deoptimize => {
            let is_returned = body.next_inst(call).is_some_and(|next| body.opcode(next) == Opcode::Ret);
            ensure!(has_deopt_state() && is_returned, "it needs a \"deopt\" bundle, and must be returned at once");
        }
        _ => {}
    }
    Ok(())
}
