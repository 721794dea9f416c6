//! How many lanes a loop gets, and whether they pay.

use ferropt_analysis::cost::Costs;
use ferropt_analysis::features::Features;
use ferropt_ir::{Arch, Attr, Body, Env, Flags, Inst, Intrinsic, Opcode, Type, Value};

use super::shape::{Shape, lane_operands, lane_type};

/// The price, for one register, of what the processor does lane by lane.
const EMULATED: u64 = 16;
/// The vector loop must cost at most this share of the scalar one: its way in and out is not counted.
const MAX_PERCENT: u64 = 80;

/// Each of x86-64's has all that those before it have.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum VectorUnit {
    Sse2,
    Sse4,
    Avx2,
    Neon,
}

fn bits(body: &Body, ty: Type) -> u64 {
    body.cx().size_in_bits(ty).unwrap_or(64)
}

/// The widest of its result and its operands. A comparison's result is a mask as wide as they are.
fn widest(body: &Body, shape: &Shape, inst: Inst) -> u64 {
    let operands = if shape.counter(body, inst).is_some() { &[] } else { lane_operands(body, inst) };
    operands.iter().map(|&operand| bits(body, body.ty(operand))).fold(bits(body, lane_type(body, inst)), u64::max)
}

impl VectorUnit {
    /// `None` if the function must leave the vector registers alone, or the target's are not known.
    pub fn of(env: Env) -> Option<Self> {
        let features = Features::of(env.cx, env.cx.fn_attrs(env.function.attrs))?;
        let is_barred = env.has(Attr::NoImplicitFloat) || env.has(Attr::StrictFp) || features.has("soft-float");
        let units: &[(&str, Self)] = match env.cx.target().arch {
            _ if is_barred || env.cx.index_width(Type::PTR) != 64 => &[],
            Arch::X86_64 => &[("avx2", Self::Avx2), ("sse4.2", Self::Sse4), ("sse2", Self::Sse2)],
            Arch::AArch64 if !features.has("strict-align") => &[("neon", Self::Neon)],
            _ => &[],
        };
        units.iter().find(|unit| features.has(unit.0)).map(|unit| unit.1)
    }

    fn register_bits(self) -> u64 {
        if self == Self::Avx2 { 256 } else { 128 }
    }

    /// Two registers of the widest type, which the back end keeps apart. One, if that would leave many iterations over.
    pub fn lanes(self, body: &Body, shape: &Shape, most_trips: u64) -> u32 {
        let widest = shape.widened.iter().map(|&inst| widest(body, shape, inst)).fold(8, u64::max);
        let lanes = self.register_bits() / widest;
        (if widest > 8 && most_trips >= 4 * lanes { 2 * lanes } else { lanes }) as u32
    }

    pub fn pays(self, env: Env, body: &Body, shape: &Shape, lanes: u32) -> bool {
        let (costs, lanes) = (Costs::new(env), u64::from(lanes));
        let registers = |inst| (lanes * widest(body, shape, inst)).div_ceil(self.register_bits());
        let turned = shape.accesses.iter().filter(|access| (access.stride < 0) != shape.descends());
        let shuffle = |stride: i64| if self == Self::Sse2 { 8 / stride.unsigned_abs().min(8) } else { 1 };
        let vector = shape.widened.iter().map(|&inst| registers(inst) * self.price(body, shape, inst)).sum::<u64>()
            + turned.map(|access| registers(access.inst) * shuffle(access.stride)).sum::<u64>();
        let scalar: u64 = shape.widened.iter().map(|&inst| u64::from(costs.speculation(body, inst))).sum();
        vector * 100 <= scalar * lanes * MAX_PERCENT
    }

    /// In simple instructions, for each register.
    fn price(self, body: &Body, shape: &Shape, inst: Inst) -> u64 {
        use Opcode::*;
        let (op, width) = (body.op(inst), widest(body, shape, inst));
        let by_unit = |sse2, later_x86, neon| match self {
            Self::Sse2 => sse2,
            Self::Sse4 | Self::Avx2 => later_x86,
            Self::Neon => neon,
        };
        let is_uniform = |value: Value| !shape.defines(body, value);
        match (op.opcode, width) {
            _ if shape.counter(body, inst).is_some() => 1,
            (Phi | Freeze | BitCast | PtrToInt | IntToPtr, _) => 0,
            (Mul, 8) => by_unit(5, 4, 1),
            (Mul, 32) => by_unit(6, 2, 1),
            (Mul, 64) => 8,
            (UDiv | SDiv | URem | SRem, ..=32) if body.operand(inst, 1).is_const() => {
                if width == 16 {
                    4
                } else {
                    8
                }
            }
            (UDiv | SDiv | URem | SRem | FRem, _) => 4 * EMULATED,
            (Shl | LShr | AShr, _) if !is_uniform(body.operand(inst, 1)) => match self {
                Self::Neon => 2,
                Self::Avx2 if width >= 32 => 2,
                _ => EMULATED,
            },
            (AShr, 8 | 64) => by_unit(4, 4, 1),
            (Shl | LShr, 8) => by_unit(2, 2, 1),
            (FDiv, _) => 4,
            (ICmp, 64) => by_unit(5, 2, 1),
            (ICmp, _) if op.pred().is_unsigned() => by_unit(2, 2, 1),
            (Select, _) => by_unit(3, 2, 1),
            (SExt | Trunc, _) => by_unit(2, 1, 1),
            (SiToFp | UiToFp | FpToSi | FpToUi, _) => {
                let is_to_int = op.ty.is_int();
                let is_signed = matches!(op.opcode, SiToFp | FpToSi) || op.has(Flags::NNEG);
                match bits(body, if is_to_int { op.ty } else { body.ty(body.operand(inst, 0)) }) {
                    32 if is_signed => 1,
                    32 | 64 => by_unit(8, 6, 1),
                    _ => 2,
                }
            }
            _ => match (op.intrinsic(), width) {
                (None | Some(Intrinsic::Fabs), _) => 1,
                (Some(Intrinsic::UMin | Intrinsic::UMax), 8) | (Some(Intrinsic::SMin | Intrinsic::SMax), 16) => 1,
                (Some(known), 64) if known.is_int_min_max() => by_unit(8, 3, 2),
                (Some(known), _) if known.is_int_min_max() => by_unit(4, 1, 1),
                (Some(Intrinsic::UAddSat | Intrinsic::USubSat | Intrinsic::SAddSat | Intrinsic::SSubSat), ..=16) => 1,
                (Some(Intrinsic::UAddSat | Intrinsic::USubSat | Intrinsic::Abs), 32) => by_unit(3, 2, 1),
                (Some(Intrinsic::Fshl | Intrinsic::Fshr), _) if !is_uniform(body.arg(inst, 2)) => EMULATED,
                (Some(Intrinsic::Floor | Intrinsic::Ceil | Intrinsic::Trunc | Intrinsic::Rint), _) => {
                    by_unit(EMULATED, 1, 1)
                }
                (Some(Intrinsic::FMulAdd), _) => by_unit(2, 2, 1),
                (Some(Intrinsic::Bswap), _) => by_unit(6, 1, 1),
                _ => by_unit(4, 4, 2),
            },
        }
    }
}
