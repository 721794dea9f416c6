//! What an instruction costs once it is compiled. The unit is one simple machine instruction.
//!
//! x86-64 and AArch64 are tuned. On other targets fewer instructions are free.

use ferropt_ir::{Arch, Body, Const, Env, Inst, Intrinsic, Opcode, Type};

pub const FREE: u32 = 0;
pub const BASIC: u32 = 1;
/// A division, or anything else that is too slow to run on a guess.
pub const EXPENSIVE: u32 = 4;

const VECTOR_REGISTER_BITS: u64 = 128;
const LOAD_LATENCY: u32 = 4;
const MULTIPLY_LATENCY: u32 = 3;
const FLOAT_LATENCY: u32 = 4;
const DIVIDE_LATENCY: u32 = 20;
const CALL_LATENCY: u32 = 40;
/// The fewest cases for which a switch becomes a jump table, and the least share of its range that they must fill.
const JUMP_TABLE_CASES: u64 = 4;
const JUMP_TABLE_PERCENT: u64 = 10;

#[derive(Clone, Copy)]
pub struct Costs<'m> {
    env: Env<'m>,
    arch: Arch,
}

impl<'m> Costs<'m> {
    #[inline]
    pub fn new(env: Env<'m>) -> Self {
        Self { env, arch: env.cx.target().arch }
    }

    /// Whether an instruction leaves no code of its own.
    #[inline]
    pub fn is_free(self, body: &Body, inst: Inst) -> bool {
        use Opcode::*;
        match body.opcode(inst) {
            Phi | Freeze | ExtractValue | Unreachable => true,
            Alloca => body.operand(inst, 0).is_const() && body.block_of(inst) == body.entry(),
            Gep => self.is_addressing_mode(body, inst),
            Call => body.intrinsic(inst).is_some_and(is_free_intrinsic),
            opcode => opcode.is_cast() && self.is_free_cast(body, inst),
        }
    }

    /// About how many machine instructions it becomes.
    #[inline]
    pub fn size(self, body: &Body, inst: Inst) -> u32 {
        match body.opcode(inst) {
            _ if self.is_free(body, inst) => FREE,
            Opcode::Switch => self.switch_size(body, inst),
            _ if self.is_real_call(body, inst) => BASIC + body.args(inst).len() as u32,
            _ => self.registers(body.ty(inst)),
        }
    }

    /// About how many cycles pass until its result is there.
    pub fn latency(self, body: &Body, inst: Inst) -> u32 {
        use Opcode::*;
        match body.opcode(inst) {
            _ if self.is_free(body, inst) => FREE,
            _ if self.is_real_call(body, inst) => CALL_LATENCY,
            _ if self.is_slow(body, inst) => DIVIDE_LATENCY,
            Load => LOAD_LATENCY,
            Mul | UDiv | SDiv | URem | SRem => MULTIPLY_LATENCY,
            CmpXchg | AtomicRmw | Fence => DIVIDE_LATENCY,
            _ if self.env.cx.scalar_type(body.ty(inst)).is_float() => FLOAT_LATENCY,
            _ => BASIC,
        }
    }

    /// The price of running it where its result may not be needed: size and latency in one.
    #[inline]
    pub fn speculation(self, body: &Body, inst: Inst) -> u32 {
        let size = self.size(body, inst);
        if self.is_slow(body, inst) || self.is_real_call(body, inst) { size.max(EXPENSIVE) } else { size }
    }

    /// Whether it becomes a call instruction; most intrinsics and inline assembly do not.
    #[inline]
    pub fn is_real_call(self, body: &Body, inst: Inst) -> bool {
        use Intrinsic::*;
        if !body.opcode(inst).is_call() {
            return false;
        }
        let Some(intrinsic) = body.intrinsic(inst) else {
            let cx = self.env.cx;
            return match body.direct_callee(inst) {
                Some(callee) => !self.env.globals.has_reserved_name(callee),
                None => !matches!(cx.constant(body.callee(inst)), Some(Const::InlineAsm(_))),
            };
        };
        matches!(intrinsic, Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | SinCos | SinCosPi)
            || matches!(intrinsic, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Powi | Ldexp | Frexp | Modf)
            || matches!(intrinsic, Memcpy | Memmove | Memset) && !body.arg(inst, 2).is_const()
    }

    /// A jump table with its range check, or a tree of comparisons.
    pub fn switch_size(self, body: &Body, switch: Inst) -> u32 {
        let cases = body.switch_cases(switch).len() as u64;
        let values = body.switch_cases(switch).filter_map(|case| self.env.cx.as_i64(case.0));
        let (low, high) = values.fold((i64::MAX, i64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let span = high.abs_diff(low).saturating_add(1);
        let is_table = cases >= JUMP_TABLE_CASES && span <= cases * 100 / JUMP_TABLE_PERCENT;
        (if is_table { 4 + span } else { (2 * cases).max(1) }).min(u32::MAX.into()) as u32
    }

    /// Whether integers of this width fit one register.
    pub fn fits_register(self, bits: u64) -> bool {
        bits <= self.env.cx.data_layout().largest_legal_width().into()
    }

    #[inline]
    fn registers(self, ty: Type) -> u32 {
        match ty.int_width() {
            Some(width) => width.div_ceil(64),
            None if ty.is_fixed_vector() => {
                self.env.cx.size_in_bits(ty).map_or(BASIC, |bits| bits.div_ceil(VECTOR_REGISTER_BITS) as u32)
            }
            None => BASIC,
        }
    }

    #[inline]
    fn is_slow(self, body: &Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            Opcode::FDiv | Opcode::FRem => true,
            Opcode::Call => body.intrinsic(inst) == Some(Intrinsic::Sqrt),
            opcode => {
                opcode.is_division()
                    && !self.env.cx.as_splat_int(body.operand(inst, 1)).is_some_and(|by| by.is_power_of_two())
            }
        }
    }

    fn is_free_cast(self, body: &Body, cast: Inst) -> bool {
        let source = body.operand(cast, 0);
        let (from, to, cx) = (body.ty(source), body.ty(cast), self.env.cx);
        let is_tuned = self.arch != Arch::Other;
        let is_loaded = || is_tuned && body.def(source, Opcode::Load).is_some() && body.has_one_use(source);
        match body.opcode(cast) {
            Opcode::BitCast => from == to || from.is_vector() && to.is_vector(),
            Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr => cx.size_in_bits(from) == cx.size_in_bits(to),
            Opcode::Trunc => to.int_width().is_some_and(|width| is_tuned || cx.data_layout().is_legal_width(width)),
            Opcode::ZExt => is_tuned && (from, to) == (Type::I32, Type::I64) || to.is_int() && is_loaded(),
            Opcode::SExt => to.is_int() && is_loaded(),
            _ => false,
        }
    }

    /// Whether a load or a store could compute the address itself: a base, an offset and one scaled index.
    fn is_addressing_mode(self, body: &Body, gep: Inst) -> bool {
        let cx = self.env.cx;
        let indices = &body.operands(gep)[1..];
        let Some(variable) = indices.iter().position(|index| !index.is_const()) else { return true };
        if body.ty(gep).is_vector() || !indices[variable + 1..].iter().all(|index| index.is_const()) {
            return false;
        }
        let step = |ty, index: &_| cx.element_type(ty, cx.as_u64(*index).unwrap_or(0));
        let stride =
            indices[1..=variable].iter().try_fold(body.op(gep).inner_type, step).and_then(|ty| cx.alloc_size(ty));
        let has_offset = || indices.iter().any(|index| index.is_const() && !cx.is_zero(*index));
        match self.arch {
            Arch::X86_64 => matches!(stride, Some(1 | 2 | 4 | 8)),
            Arch::AArch64 => matches!(stride, Some(1 | 2 | 4 | 8 | 16)) && !has_offset(),
            Arch::Other => stride == Some(1) && !has_offset(),
        }
    }
}

fn is_free_intrinsic(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    intrinsic.is_marker()
        || matches!(intrinsic, Expect | ExpectWithProbability | IsConstant | ObjectSize | SsaCopy | ArithmeticFence)
        || matches!(intrinsic, LaunderInvariantGroup | StripInvariantGroup | Annotation | PtrAnnotation)
        || matches!(intrinsic, ThreadLocalAddress | WidenableCondition | AllowRuntimeCheck | AllowUbsanCheck)
}
