//! How the operations and flags of rules are spelled in the IR.

use ferropt_ir::{Body, Flags, Inst, Intrinsic, Opcode, Pred, Value};
use ferropt_rules::{Op, flag};

#[derive(Clone, Copy)]
pub(super) enum Spelling {
    Plain(Opcode),
    Compare(Pred),
    Call(Intrinsic),
    /// The second result of an overflow intrinsic.
    Overflow(Intrinsic),
    /// It is no one instruction.
    None,
}

macro_rules! spellings {
    (plain: $($plain:ident)*; compare: $($compare:ident = $pred:ident)*;
     call: $($call:ident = $intrinsic:ident)*; overflow: $($overflow:ident = $checked:ident)*;) => {
        #[inline]
        pub(super) fn spelling(op: Op) -> Spelling {
            match op {
                $(Op::$plain => Spelling::Plain(Opcode::$plain),)*
                $(Op::$compare => Spelling::Compare(Pred::$pred),)*
                $(Op::$call => Spelling::Call(Intrinsic::$intrinsic),)*
                $(Op::$overflow => Spelling::Overflow(Intrinsic::$checked),)*
                Op::ZCast | Op::SCast | Op::Log2 | Op::Mask => Spelling::None,
            }
        }

        /// The operation that an instruction is, and at least its operands.
        #[inline]
        pub(super) fn read(body: &Body, inst: Inst) -> Option<(Op, &[Value])> {
            let (op, operands) = (body.op(inst), body.operands(inst));
            Some(match op.opcode {
                // All the values of a rule have the same number of lanes.
                Opcode::Select if op.ty.is_vector() && !body.ty(operands[0]).is_vector() => return None,
                $(Opcode::$plain => (Op::$plain, operands),)*
                Opcode::ICmp | Opcode::FCmp => match op.pred() {
                    $(Pred::$pred => (Op::$compare, operands),)*
                    Pred::True | Pred::False => return None,
                },
                Opcode::Call if !op.has(Flags::BUNDLES) => match op.intrinsic()? {
                    $(Intrinsic::$intrinsic => (Op::$call, &operands[1..]),)*
                    _ => return None,
                },
                Opcode::ExtractValue if operands[1].as_small_int() == Some((32, 1)) => {
                    let call = operands[0].as_inst()?;
                    match body.intrinsic(call)? {
                        $(Intrinsic::$checked => (Op::$overflow, body.args(call)),)*
                        _ => return None,
                    }
                }
                _ => return None,
            })
        }
    };
}

spellings! {
    plain: Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor Select Freeze ZExt SExt Trunc
        FAdd FSub FMul FDiv FNeg FpExt FpTrunc SiToFp UiToFp FpToSi FpToUi;
    compare: Eq = Eq Ne = Ne Ult = Ult Ule = Ule Ugt = Ugt Uge = Uge Slt = Slt Sle = Sle Sgt = Sgt Sge = Sge
        FOeq = Oeq FOgt = Ogt FOge = Oge FOlt = Olt FOle = Ole FOne = One FOrd = Ord FUno = Uno
        FUeq = Ueq FUgt = FUgt FUge = FUge FUlt = FUlt FUle = FUle FUne = Une;
    call: UMin = UMin UMax = UMax SMin = SMin SMax = SMax Abs = Abs Ctpop = Ctpop Ctlz = Ctlz Cttz = Cttz
        Bswap = Bswap BitReverse = BitReverse Fshl = Fshl Fshr = Fshr UAddSat = UAddSat USubSat = USubSat
        SAddSat = SAddSat SSubSat = SSubSat UCmp = UCmp SCmp = SCmp FAbs = Fabs Sqrt = Sqrt CopySign = CopySign
        MinNum = MinNum MaxNum = MaxNum Minimum = Minimum Maximum = Maximum Fma = Fma FMulAdd = FMulAdd
        Floor = Floor Ceil = Ceil FTrunc = Trunc Round = Round RoundEven = RoundEven Rint = Rint
        NearbyInt = NearbyInt Exp = Exp Exp2 = Exp2 Log = Log Pow = Pow Sin = Sin Cos = Cos;
    overflow: UAddOverflows = UAddWithOverflow SAddOverflows = SAddWithOverflow USubOverflows = USubWithOverflow
        SSubOverflows = SSubWithOverflow UMulOverflows = UMulWithOverflow SMulOverflows = SMulWithOverflow;
}

const FLAGS: [(u16, Flags); 13] = [
    (flag::NUW, Flags::NUW),
    (flag::NSW, Flags::NSW),
    (flag::EXACT, Flags::EXACT),
    (flag::DISJOINT, Flags::DISJOINT),
    (flag::NNEG, Flags::NNEG),
    (flag::SAMESIGN, Flags::SAME_SIGN),
    (flag::NNAN, Flags::NNAN),
    (flag::NINF, Flags::NINF),
    (flag::NSZ, Flags::NSZ),
    (flag::ARCP, Flags::ARCP),
    (flag::CONTRACT, Flags::CONTRACT),
    (flag::AFN, Flags::AFN),
    (flag::REASSOC, Flags::REASSOC),
];

/// The flag that an intrinsic takes as its second argument.
pub(super) fn flag_argument(op: Op) -> Option<u16> {
    match op {
        Op::Abs => Some(flag::NSW),
        Op::Ctlz | Op::Cttz => Some(flag::NONZERO),
        _ => None,
    }
}

pub(super) fn read_flags(body: &Body, inst: Inst, op: Op) -> u16 {
    if let Some(bit) = flag_argument(op) {
        return if body.arg(inst, 1) == Value::TRUE { bit } else { 0 };
    }
    let flags = body.flags(inst);
    FLAGS.iter().fold(0, |bits, &(bit, flag)| if flags.contains(flag) { bits | bit } else { bits })
}

pub(super) fn write_flags(bits: u16) -> Flags {
    FLAGS.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, flag)| flag).collect()
}
