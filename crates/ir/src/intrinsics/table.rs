//! The intrinsics that the optimizer knows, declared once.

use super::properties::*;
use super::signature::Shape::{self, *};

pub(super) struct Row {
    /// With the `llvm.` prefix, without the suffixes of overloaded types.
    pub name: &'static str,
    pub result: Shape,
    pub params: &'static [Shape],
    pub behaviour: Behaviour,
    /// The promises of the parameters that have any, by index.
    pub promises: &'static [(usize, Promises)],
}

macro_rules! intrinsics {
    ($(
        $variant:ident = $name:literal, ($($param:expr),*) -> $result:expr, $behaviour:ident
        $(, [$($index:literal: $promises:expr),*])?;
    )*) => {
        /// Numbers the intrinsics from zero.
        enum Position { $($variant),* }

        /// An intrinsic whose meaning is known. Any other is an ordinary call with its declared attributes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Intrinsic { $($variant = Position::$variant as u8 + 1),* }

        pub(super) const ROWS: &[Row] = &[$(Row {
            name: concat!("llvm.", $name),
            result: $result,
            params: &[$($param),*],
            behaviour: $behaviour,
            promises: &[$($(($index, $promises)),*)?],
        }),*];

        impl Intrinsic {
            pub const ALL: &[Intrinsic] = &[$(Intrinsic::$variant),*];

            /// The intrinsic whose name is `llvm.` and then exactly `stem`.
            pub(super) fn from_stem(stem: &str) -> Option<Intrinsic> {
                match stem {
                    $($name => Some(Intrinsic::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    // Memory
    Memcpy = "memcpy", (AnyPtr, AnyPtr, AnyInt, Int(1)) -> Void,
        COPIES, [0: NOALIAS | DEST, 1: NOALIAS | SOURCE, 3: IMM];
    MemcpyInline = "memcpy.inline", (AnyPtr, AnyPtr, AnyInt, Int(1)) -> Void,
        COPIES, [0: NOALIAS | DEST, 1: NOALIAS | SOURCE, 3: IMM];
    Memmove = "memmove", (AnyPtr, AnyPtr, AnyInt, Int(1)) -> Void, COPIES, [0: DEST, 1: SOURCE, 3: IMM];
    Memset = "memset", (AnyPtr, Int(8), AnyInt, Int(1)) -> Void, FILLS, [0: DEST, 3: IMM];
    MemsetInline = "memset.inline", (AnyPtr, Int(8), AnyInt, Int(1)) -> Void, FILLS, [0: DEST, 3: IMM];
    MemsetPattern = "experimental.memset.pattern", (AnyPtr, Any, AnyInt, Int(1)) -> Void, FILLS, [0: DEST, 3: IMM];
    MemcpyAtomic = "memcpy.element.unordered.atomic", (AnyPtr, AnyPtr, AnyInt, Int(32)) -> Void,
        COPIES_ATOMICALLY, [0: DEST, 1: SOURCE, 3: IMM];
    MemmoveAtomic = "memmove.element.unordered.atomic", (AnyPtr, AnyPtr, AnyInt, Int(32)) -> Void,
        COPIES_ATOMICALLY, [0: DEST, 1: SOURCE, 3: IMM];
    MemsetAtomic = "memset.element.unordered.atomic", (AnyPtr, Int(8), AnyInt, Int(32)) -> Void,
        FILLS_ATOMICALLY, [0: DEST, 3: IMM];
    LifetimeStart = "lifetime.start", (AnyPtr) -> Void, UPDATES_ARGS, [0: NOCAPTURE];
    LifetimeEnd = "lifetime.end", (AnyPtr) -> Void, UPDATES_ARGS, [0: NOCAPTURE];
    InvariantStart = "invariant.start", (Int(64), AnyPtr) -> Ptr, UPDATES_ARGS, [0: IMM, 1: NOCAPTURE];
    InvariantEnd = "invariant.end", (Ptr, Int(64), AnyPtr) -> Void, UPDATES_ARGS, [1: IMM, 2: NOCAPTURE];
    LaunderInvariantGroup = "launder.invariant.group", (Same(0)) -> AnyPtr, SPECULATABLE_MARKER;
    StripInvariantGroup = "strip.invariant.group", (Same(0)) -> AnyPtr, SPECULATABLE;
    Prefetch = "prefetch", (AnyPtr, Int(32), Int(32), Int(32)) -> Void, PREFETCHES, [0: SOURCE, 1: IMM, 2: IMM, 3: IMM];
    PtrMask = "ptrmask", (Same(0), AnyInt) -> AnyPtr, TOTAL;
    ThreadLocalAddress = "threadlocal.address", (Same(0)) -> AnyPtr, SPECULATABLE, [0: NONNULL];
    LoadRelative = "load.relative", (Ptr, AnyInt) -> Ptr, READS_ARGS;
    MaskedLoad = "masked.load", (AnyPtr, Mask(0), Same(0)) -> AnyVector, READS_ARGS, [0: NOCAPTURE];
    MaskedStore = "masked.store", (AnyVector, AnyPtr, Mask(0)) -> Void, WRITES_ARGS, [1: NOCAPTURE];
    MaskedGather = "masked.gather", (AnyPtr, Mask(0), Same(0)) -> AnyVector, READS;
    MaskedScatter = "masked.scatter", (AnyVector, AnyPtr, Mask(0)) -> Void, WRITES;
    MaskedExpandLoad = "masked.expandload", (Ptr, Mask(0), Same(0)) -> AnyVector, READS, [0: NOCAPTURE];
    MaskedCompressStore = "masked.compressstore", (AnyVector, Ptr, Mask(0)) -> Void, WRITES_ARGS, [1: NOCAPTURE];

    // Hints and markers
    Assume = "assume", (Int(1)) -> Void, ASSUMES, [0: NOUNDEF];
    Expect = "expect", (Same(0), Same(0)) -> AnyInt, PURE;
    ExpectWithProbability = "expect.with.probability", (Same(0), Same(0), Double) -> AnyInt, PURE, [2: IMM];
    IsConstant = "is.constant", (Any) -> Int(1), CONVERGENT;
    ObjectSize = "objectsize", (AnyPtr, Int(1), Int(1), Int(1)) -> AnyInt, SPECULATABLE, [1: IMM, 2: IMM, 3: IMM];
    NoAliasScopeDecl = "experimental.noalias.scope.decl", (Metadata) -> Void, MARKER;
    SideEffect = "sideeffect", () -> Void, MARKER;
    DoNothing = "donothing", () -> Void, PURE;
    PseudoProbe = "pseudoprobe", (Int(64), Int(64), Int(32), Int(64)) -> Void, MARKER;
    FakeUse = "fake.use", (VarArgs) -> Void, MARKER;
    SsaCopy = "ssa.copy", (Same(0)) -> Any, PURE, [0: RETURNED];
    Annotation = "annotation", (Same(0), AnyPtr, Same(1), Int(32)) -> AnyInt, MARKER;
    PtrAnnotation = "ptr.annotation", (Same(0), AnyPtr, Same(1), Int(32), Same(1)) -> AnyPtr, MARKER;
    VarAnnotation = "var.annotation", (AnyPtr, AnyPtr, Same(1), Int(32), Same(1)) -> Void, MARKER;
    TypeTest = "type.test", (Ptr, Metadata) -> Int(1), SPECULATABLE;
    PublicTypeTest = "public.type.test", (Ptr, Metadata) -> Int(1), SPECULATABLE;
    AllowUbsanCheck = "allow.ubsan.check", (Int(8)) -> Int(1), MARKER, [0: IMM];
    AllowRuntimeCheck = "allow.runtime.check", (Metadata) -> Int(1), MARKER;

    // Control
    Trap = "trap", () -> Void, TRAPS;
    UbsanTrap = "ubsantrap", (Int(8)) -> Void, TRAPS, [0: IMM];
    DebugTrap = "debugtrap", () -> Void, NO_UNWIND;
    Guard = "experimental.guard", (Int(1), VarArgs) -> Void, ANYTHING;
    Deoptimize = "experimental.deoptimize", (VarArgs) -> Any, ANYTHING;
    WidenableCondition = "experimental.widenable.condition", () -> Int(1), SPECULATABLE_MARKER;
    ConvergenceEntry = "experimental.convergence.entry", () -> Token, CONVERGENT;
    ConvergenceAnchor = "experimental.convergence.anchor", () -> Token, CONVERGENT;
    ConvergenceLoop = "experimental.convergence.loop", () -> Token, CONVERGENT;
    EhTypeidFor = "eh.typeid.for", (AnyPtr) -> Int(32), QUERY;
    IcallBranchFunnel = "icall.branch.funnel", (VarArgs) -> Void, ORDINARY;

    // The stack frame
    StackSave = "stacksave", () -> AnyPtr, ORDINARY;
    StackRestore = "stackrestore", (AnyPtr) -> Void, ORDINARY;
    VaStart = "va_start", (AnyPtr) -> Void, ORDINARY;
    VaEnd = "va_end", (AnyPtr) -> Void, ORDINARY;
    VaCopy = "va_copy", (AnyPtr, Same(0)) -> Void, ORDINARY;
    ReturnAddress = "returnaddress", (Int(32)) -> Ptr, PURE, [0: IMM];
    FrameAddress = "frameaddress", (Int(32)) -> AnyPtr, PURE, [0: IMM];
    AddressOfReturnAddress = "addressofreturnaddress", () -> AnyPtr, PURE;
    LocalEscape = "localescape", (VarArgs) -> Void, ORDINARY;
    LocalRecover = "localrecover", (Ptr, Ptr, Int(32)) -> Ptr, PURE, [2: IMM];
    StackProtector = "stackprotector", (Ptr, Ptr) -> Void, ORDINARY;
    GcRoot = "gcroot", (Ptr, Ptr) -> Void, NO_UNWIND;
    InitTrampoline = "init.trampoline", (Ptr, Ptr, Ptr) -> Void, UPDATES_ARGS, [0: DEST, 1: READNONE, 2: READNONE];
    AdjustTrampoline = "adjust.trampoline", (Ptr) -> Ptr, READS_ARGS;

    // Integers
    Abs = "abs", (Same(0), Int(1)) -> AnyInt, SPECULATABLE, [1: IMM];
    Ctlz = "ctlz", (Same(0), Int(1)) -> AnyInt, SPECULATABLE, [1: IMM];
    Cttz = "cttz", (Same(0), Int(1)) -> AnyInt, SPECULATABLE, [1: IMM];
    Bswap = "bswap", (Same(0)) -> AnyInt, TOTAL;
    BitReverse = "bitreverse", (Same(0)) -> AnyInt, TOTAL;
    Ctpop = "ctpop", (Same(0)) -> AnyInt, TOTAL;
    SMax = "smax", (Same(0), Same(0)) -> AnyInt, TOTAL;
    SMin = "smin", (Same(0), Same(0)) -> AnyInt, TOTAL;
    UMax = "umax", (Same(0), Same(0)) -> AnyInt, TOTAL;
    UMin = "umin", (Same(0), Same(0)) -> AnyInt, TOTAL;
    Clmul = "clmul", (Same(0), Same(0)) -> AnyInt, TOTAL;
    SAddSat = "sadd.sat", (Same(0), Same(0)) -> AnyInt, TOTAL;
    UAddSat = "uadd.sat", (Same(0), Same(0)) -> AnyInt, TOTAL;
    SSubSat = "ssub.sat", (Same(0), Same(0)) -> AnyInt, TOTAL;
    USubSat = "usub.sat", (Same(0), Same(0)) -> AnyInt, TOTAL;
    SShlSat = "sshl.sat", (Same(0), Same(0)) -> AnyInt, SPECULATABLE;
    UShlSat = "ushl.sat", (Same(0), Same(0)) -> AnyInt, SPECULATABLE;
    SCmp = "scmp", (AnyInt, Same(1)) -> AnyInt, TOTAL;
    UCmp = "ucmp", (AnyInt, Same(1)) -> AnyInt, TOTAL;
    Fshl = "fshl", (Same(0), Same(0), Same(0)) -> AnyInt, TOTAL;
    Fshr = "fshr", (Same(0), Same(0), Same(0)) -> AnyInt, TOTAL;
    SAddWithOverflow = "sadd.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    UAddWithOverflow = "uadd.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    SSubWithOverflow = "ssub.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    USubWithOverflow = "usub.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    SMulWithOverflow = "smul.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    UMulWithOverflow = "umul.with.overflow", (Same(0), Same(0)) -> Pair(&AnyInt, &Mask(0)), TOTAL;
    SMulFix = "smul.fix", (Same(0), Same(0), Int(32)) -> AnyInt, SPECULATABLE, [2: IMM];
    UMulFix = "umul.fix", (Same(0), Same(0), Int(32)) -> AnyInt, SPECULATABLE, [2: IMM];
    SMulFixSat = "smul.fix.sat", (Same(0), Same(0), Int(32)) -> AnyInt, SPECULATABLE, [2: IMM];
    UMulFixSat = "umul.fix.sat", (Same(0), Same(0), Int(32)) -> AnyInt, SPECULATABLE, [2: IMM];
    SDivFix = "sdiv.fix", (Same(0), Same(0), Int(32)) -> AnyInt, PURE, [2: IMM];
    UDivFix = "udiv.fix", (Same(0), Same(0), Int(32)) -> AnyInt, PURE, [2: IMM];
    SDivFixSat = "sdiv.fix.sat", (Same(0), Same(0), Int(32)) -> AnyInt, PURE, [2: IMM];
    UDivFixSat = "udiv.fix.sat", (Same(0), Same(0), Int(32)) -> AnyInt, PURE, [2: IMM];

    // Floating point
    Sqrt = "sqrt", (Same(0)) -> AnyFloat, TOTAL;
    Sin = "sin", (Same(0)) -> AnyFloat, TOTAL;
    Cos = "cos", (Same(0)) -> AnyFloat, TOTAL;
    Exp = "exp", (Same(0)) -> AnyFloat, TOTAL;
    Exp2 = "exp2", (Same(0)) -> AnyFloat, TOTAL;
    Exp10 = "exp10", (Same(0)) -> AnyFloat, TOTAL;
    Log = "log", (Same(0)) -> AnyFloat, TOTAL;
    Log2 = "log2", (Same(0)) -> AnyFloat, TOTAL;
    Log10 = "log10", (Same(0)) -> AnyFloat, TOTAL;
    Fabs = "fabs", (Same(0)) -> AnyFloat, TOTAL;
    Floor = "floor", (Same(0)) -> AnyFloat, TOTAL;
    Ceil = "ceil", (Same(0)) -> AnyFloat, TOTAL;
    Trunc = "trunc", (Same(0)) -> AnyFloat, TOTAL;
    Rint = "rint", (Same(0)) -> AnyFloat, TOTAL;
    NearbyInt = "nearbyint", (Same(0)) -> AnyFloat, TOTAL;
    Round = "round", (Same(0)) -> AnyFloat, TOTAL;
    RoundEven = "roundeven", (Same(0)) -> AnyFloat, TOTAL;
    Canonicalize = "canonicalize", (Same(0)) -> AnyFloat, TOTAL;
    ArithmeticFence = "arithmetic.fence", (Same(0)) -> AnyFloat, TOTAL;
    Tan = "tan", (Same(0)) -> AnyFloat, SPECULATABLE;
    Asin = "asin", (Same(0)) -> AnyFloat, SPECULATABLE;
    Acos = "acos", (Same(0)) -> AnyFloat, SPECULATABLE;
    Atan = "atan", (Same(0)) -> AnyFloat, SPECULATABLE;
    Sinh = "sinh", (Same(0)) -> AnyFloat, SPECULATABLE;
    Cosh = "cosh", (Same(0)) -> AnyFloat, SPECULATABLE;
    Tanh = "tanh", (Same(0)) -> AnyFloat, SPECULATABLE;
    Atan2 = "atan2", (Same(0), Same(0)) -> AnyFloat, SPECULATABLE;
    Pow = "pow", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    CopySign = "copysign", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    MinNum = "minnum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    MaxNum = "maxnum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    Minimum = "minimum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    Maximum = "maximum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    MinimumNum = "minimumnum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    MaximumNum = "maximumnum", (Same(0), Same(0)) -> AnyFloat, TOTAL;
    Fma = "fma", (Same(0), Same(0), Same(0)) -> AnyFloat, TOTAL;
    FMulAdd = "fmuladd", (Same(0), Same(0), Same(0)) -> AnyFloat, TOTAL;
    Powi = "powi", (Same(0), AnyInt) -> AnyFloat, TOTAL;
    Ldexp = "ldexp", (Same(0), AnyInt) -> AnyFloat, TOTAL;
    Frexp = "frexp", (Same(0)) -> Pair(&AnyFloat, &AnyInt), TOTAL;
    Modf = "modf", (Same(0)) -> Pair(&AnyFloat, &Same(0)), SPECULATABLE;
    SinCos = "sincos", (Same(0)) -> Pair(&AnyFloat, &Same(0)), SPECULATABLE;
    SinCosPi = "sincospi", (Same(0)) -> Pair(&AnyFloat, &Same(0)), SPECULATABLE;
    Lround = "lround", (AnyFloat) -> AnyInt, TOTAL;
    Llround = "llround", (AnyFloat) -> AnyInt, TOTAL;
    Lrint = "lrint", (AnyFloat) -> AnyInt, TOTAL;
    Llrint = "llrint", (AnyFloat) -> AnyInt, TOTAL;
    FpToSiSat = "fptosi.sat", (AnyFloat) -> AnyInt, TOTAL;
    FpToUiSat = "fptoui.sat", (AnyFloat) -> AnyInt, TOTAL;
    IsFpClass = "is.fpclass", (AnyFloat, Int(32)) -> Mask(0), TOTAL, [1: IMM];
    FpTruncRound = "fptrunc.round", (AnyFloat, Metadata) -> AnyFloat, TOTAL;

    // Vectors
    VScale = "vscale", () -> AnyInt, SPECULATABLE;
    StepVector = "stepvector", () -> AnyVector, PURE;
    VectorReduceAdd = "vector.reduce.add", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceMul = "vector.reduce.mul", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceAnd = "vector.reduce.and", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceOr = "vector.reduce.or", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceXor = "vector.reduce.xor", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceSMax = "vector.reduce.smax", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceSMin = "vector.reduce.smin", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceUMax = "vector.reduce.umax", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceUMin = "vector.reduce.umin", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFMax = "vector.reduce.fmax", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFMin = "vector.reduce.fmin", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFMaximum = "vector.reduce.fmaximum", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFMinimum = "vector.reduce.fminimum", (AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFAdd = "vector.reduce.fadd", (Element(0), AnyVector) -> Element(0), SPECULATABLE;
    VectorReduceFMul = "vector.reduce.fmul", (Element(0), AnyVector) -> Element(0), SPECULATABLE;
    VectorReverse = "vector.reverse", (Same(0)) -> AnyVector, SPECULATABLE;
    VectorInsert = "vector.insert", (Same(0), AnyVector, Int(64)) -> AnyVector, SPECULATABLE, [2: IMM];
    VectorExtract = "vector.extract", (AnyVector, Int(64)) -> AnyVector, SPECULATABLE, [1: IMM];
    GetActiveLaneMask = "get.active.lane.mask", (AnyInt, Same(1)) -> AnyVector, SPECULATABLE;
}
