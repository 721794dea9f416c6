//! The vocabulary of rules: operations, their flags, and the facts that a guard may ask for.

/// Instruction flags, as bits.
pub mod flag {
    pub const NUW: u16 = 1;
    /// On `abs`: the most negative value gives poison.
    pub const NSW: u16 = 1 << 1;
    pub const EXACT: u16 = 1 << 2;
    pub const DISJOINT: u16 = 1 << 3;
    pub const NNEG: u16 = 1 << 4;
    pub const SAMESIGN: u16 = 1 << 5;
    /// On `ctlz` and `cttz`: zero gives poison.
    pub const NONZERO: u16 = 1 << 6;
    pub const NNAN: u16 = 1 << 7;
    pub const NINF: u16 = 1 << 8;
    pub const NSZ: u16 = 1 << 9;
    pub const ARCP: u16 = 1 << 10;
    pub const CONTRACT: u16 = 1 << 11;
    pub const AFN: u16 = 1 << 12;
    pub const REASSOC: u16 = 1 << 13;
    pub const FAST_MATH: u16 = NNAN | NINF | NSZ | ARCP | CONTRACT | AFN | REASSOC;

    /// The spelling of each bit, lowest first.
    pub(crate) const NAMES: [&str; 14] = [
        "nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "nonzero", "nnan", "ninf", "nsz", "arcp", "contract",
        "afn", "reassoc",
    ];
}

/// How the types of an operation's operands and result relate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Signature {
    /// That many integers, of the result's type.
    Int(u8),
    /// That many floats, of the result's type.
    Float(u8),
    IntCompare,
    FloatCompare,
    /// Two integers of one type give an `i1`.
    IntTest,
    /// Two integers of one type give an integer of another.
    ThreeWay,
    IntCast,
    FloatCast,
    IntToFloat,
    FloatToInt,
    Select,
    Freeze,
}

macro_rules! operations {
    ($($name:ident $spelling:literal $signature:expr, $flags:expr;)*) => {
        /// An instruction or intrinsic. Each comparison predicate is an operation of its own.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
        #[repr(u8)]
        pub enum Op { $($name),* }

        impl Op {
            /// Indexed by discriminant.
            pub const ALL: &[Op] = &[$(Op::$name),*];

            pub(crate) fn spelling(self) -> &'static str {
                match self { $(Op::$name => $spelling),* }
            }

            pub(crate) fn signature(self) -> Signature {
                use Signature::*;
                match self { $(Op::$name => $signature),* }
            }

            pub(crate) fn allowed_flags(self) -> u16 {
                use flag::*;
                match self { $(Op::$name => $flags),* }
            }
        }
    };
}

operations! {
    Add "+" Int(2), NUW | NSW;
    Sub "-" Int(2), NUW | NSW;
    Mul "*" Int(2), NUW | NSW;
    UDiv "/u" Int(2), EXACT;
    SDiv "/s" Int(2), EXACT;
    URem "%u" Int(2), 0;
    SRem "%s" Int(2), 0;
    Shl "<<" Int(2), NUW | NSW;
    LShr ">>u" Int(2), EXACT;
    AShr ">>s" Int(2), EXACT;
    And "&" Int(2), 0;
    Or "|" Int(2), DISJOINT;
    Xor "^" Int(2), 0;
    Eq "==" IntCompare, SAMESIGN;
    Ne "!=" IntCompare, SAMESIGN;
    Ult "<u" IntCompare, SAMESIGN;
    Ule "<=u" IntCompare, SAMESIGN;
    Ugt ">u" IntCompare, SAMESIGN;
    Uge ">=u" IntCompare, SAMESIGN;
    Slt "<s" IntCompare, SAMESIGN;
    Sle "<=s" IntCompare, SAMESIGN;
    Sgt ">s" IntCompare, SAMESIGN;
    Sge ">=s" IntCompare, SAMESIGN;
    Select "select" Select, FAST_MATH;
    Freeze "freeze" Freeze, 0;
    ZExt "zext" IntCast, NNEG;
    SExt "sext" IntCast, 0;
    Trunc "trunc" IntCast, NUW | NSW;
    ZCast "zcast" IntCast, 0;
    SCast "scast" IntCast, 0;
    UMin "umin" Int(2), 0;
    UMax "umax" Int(2), 0;
    SMin "smin" Int(2), 0;
    SMax "smax" Int(2), 0;
    Abs "abs" Int(1), NSW;
    Ctpop "ctpop" Int(1), 0;
    Ctlz "ctlz" Int(1), NONZERO;
    Cttz "cttz" Int(1), NONZERO;
    Bswap "bswap" Int(1), 0;
    BitReverse "bitreverse" Int(1), 0;
    Fshl "fshl" Int(3), 0;
    Fshr "fshr" Int(3), 0;
    UAddSat "uadd_sat" Int(2), 0;
    USubSat "usub_sat" Int(2), 0;
    SAddSat "sadd_sat" Int(2), 0;
    SSubSat "ssub_sat" Int(2), 0;
    UCmp "ucmp" ThreeWay, 0;
    SCmp "scmp" ThreeWay, 0;
    UAddOverflows "uadd_overflows" IntTest, 0;
    SAddOverflows "sadd_overflows" IntTest, 0;
    USubOverflows "usub_overflows" IntTest, 0;
    SSubOverflows "ssub_overflows" IntTest, 0;
    UMulOverflows "umul_overflows" IntTest, 0;
    SMulOverflows "smul_overflows" IntTest, 0;
    Log2 "log2" Int(1), 0;
    Mask "mask" Int(1), 0;
    FAdd "+." Float(2), FAST_MATH;
    FSub "-." Float(2), FAST_MATH;
    FMul "*." Float(2), FAST_MATH;
    FDiv "/." Float(2), FAST_MATH;
    FNeg "fneg" Float(1), FAST_MATH;
    FAbs "fabs" Float(1), FAST_MATH;
    Sqrt "sqrt" Float(1), FAST_MATH;
    CopySign "copysign" Float(2), FAST_MATH;
    MinNum "minnum" Float(2), FAST_MATH;
    MaxNum "maxnum" Float(2), FAST_MATH;
    Minimum "minimum" Float(2), FAST_MATH;
    Maximum "maximum" Float(2), FAST_MATH;
    Fma "fma" Float(3), FAST_MATH;
    FMulAdd "fmuladd" Float(3), FAST_MATH;
    Floor "floor" Float(1), FAST_MATH;
    Ceil "ceil" Float(1), FAST_MATH;
    FTrunc "ftrunc" Float(1), FAST_MATH;
    Round "round" Float(1), FAST_MATH;
    RoundEven "roundeven" Float(1), FAST_MATH;
    Rint "rint" Float(1), FAST_MATH;
    NearbyInt "nearbyint" Float(1), FAST_MATH;
    Exp "exp" Float(1), FAST_MATH;
    Exp2 "exp2" Float(1), FAST_MATH;
    Log "log" Float(1), FAST_MATH;
    Pow "pow" Float(2), FAST_MATH;
    Sin "sin" Float(1), FAST_MATH;
    Cos "cos" Float(1), FAST_MATH;
    FpExt "fpext" FloatCast, FAST_MATH;
    FpTrunc "fptrunc" FloatCast, FAST_MATH;
    SiToFp "sitofp" IntToFloat, 0;
    UiToFp "uitofp" IntToFloat, NNEG;
    FpToSi "fptosi" FloatToInt, 0;
    FpToUi "fptoui" FloatToInt, 0;
    FOeq "oeq" FloatCompare, FAST_MATH;
    FOgt "ogt" FloatCompare, FAST_MATH;
    FOge "oge" FloatCompare, FAST_MATH;
    FOlt "olt" FloatCompare, FAST_MATH;
    FOle "ole" FloatCompare, FAST_MATH;
    FOne "one" FloatCompare, FAST_MATH;
    FOrd "ord" FloatCompare, FAST_MATH;
    FUno "uno" FloatCompare, FAST_MATH;
    FUeq "ueq" FloatCompare, FAST_MATH;
    FUgt "ugt" FloatCompare, FAST_MATH;
    FUge "uge" FloatCompare, FAST_MATH;
    FUlt "ult" FloatCompare, FAST_MATH;
    FUle "ule" FloatCompare, FAST_MATH;
    FUne "une" FloatCompare, FAST_MATH;
}

impl Op {
    pub(crate) fn named(spelling: &str) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.spelling() == spelling)
    }

    pub fn arity(self) -> usize {
        use Signature::*;
        match self.signature() {
            Int(count) | Float(count) => count.into(),
            IntCompare | FloatCompare | IntTest | ThreeWay => 2,
            IntCast | FloatCast | IntToFloat | FloatToInt | Freeze => 1,
            Select => 3,
        }
    }

    /// Whether an operand or the result is a float. The prover leaves such rules out.
    pub fn is_float(self) -> bool {
        self >= Op::FAdd
    }

    /// The operation that gives the same result with the first two operands exchanged.
    pub(crate) fn swapped(self) -> Option<Op> {
        use Op::*;
        let mirrored =
            [(Ult, Ugt), (Ule, Uge), (Slt, Sgt), (Sle, Sge), (FOlt, FOgt), (FOle, FOge), (FUlt, FUgt), (FUle, FUge)];
        match self {
            Add | Mul | And | Or | Xor | Eq | Ne | UMin | UMax | SMin | SMax | UAddSat | SAddSat | UAddOverflows
            | SAddOverflows | UMulOverflows | SMulOverflows | FAdd | FMul | MinNum | MaxNum | Minimum | Maximum
            | Fma | FMulAdd | FOeq | FOne | FOrd | FUno | FUeq | FUne => Some(self),
            _ => mirrored.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|p| p.0 == self).map(|p| p.1),
        }
    }
}

macro_rules! facts {
    ($($(#[$doc:meta])* $name:ident $spelling:literal $arity:literal;)*) => {
        /// A question that a guard asks. For a constant the answer is exact. For any other value,
        /// yes means that it holds or that the value is poison, and no means nothing.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum Fact { $($(#[$doc])* $name),* }

        impl Fact {
            /// Indexed by discriminant.
            pub const ALL: &[Fact] = &[$(Fact::$name),*];

            pub(crate) fn named(spelling: &str) -> Option<Fact> {
                match spelling { $($spelling => Some(Fact::$name),)* _ => None }
            }

            pub(crate) fn arity(self) -> usize {
                match self { $(Fact::$name => $arity),* }
            }
        }
    };
}

facts! {
    /// The constant expression is neither poison nor undefined behaviour.
    Defined "defined" 1;
    /// The comparison, of matched values and constants, is true.
    Known "known" 1;
    NonNegative "nonneg" 1;
    Negative "negative" 1;
    NonZero "nonzero" 1;
    PowerOfTwo "pow2" 1;
    PowerOfTwoOrZero "pow2_or_zero" 1;
    /// No bit is set in both.
    Disjoint "disjoint" 2;
    /// The first has at least as many sign bits as the second, a constant, says.
    SignBits "sign_bits" 2;
    NotPoison "not_poison" 1;
    /// No bit is `undef`.
    NoUndef "noundef" 1;
    /// The float constant is finite, and neither zero nor subnormal.
    Normal "normal" 1;
    // The rest only judge whether a rewrite pays.
    OneUse "one_use" 1;
    IsConstant "constant" 1;
    IsVector "vector" 1;
    IsBoolean "boolean" 1;
    /// The complement costs no instruction.
    Invertible "invertible" 1;
    /// Computing in the second's type is no worse than in the first's.
    Retype "retype" 2;
}
