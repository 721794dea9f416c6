//! What an instruction or a constant expression does, apart from its operands.

use crate::{Align, AttrList, Intrinsic, Symbol, Type};

/// Declares an enum together with the words that the text format uses for it.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// In the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The word for it in the text format.
            pub fn name(self) -> &'static str {
                [$($word,)*][self as usize]
            }
        }
    };
}
pub(crate) use vocabulary;

vocabulary! {
    /// Each variant lists its operands.
    #[derive(PartialOrd, Ord)]
    Opcode {
        /// `[value?]`
        Ret = "ret",
        /// `[target]`
        Br = "br",
        /// `[condition, if_true, if_false]`
        CondBr = "br",
        /// `[value, default, (case, target)*]`
        Switch = "switch",
        /// `[address, target*]`
        IndirectBr = "indirectbr",
        /// `[exception]`
        Resume = "resume",
        Unreachable = "unreachable",
        /// `[pad, unwind?]`
        CleanupRet = "cleanupret",
        /// `[pad, target]`
        CatchRet = "catchret",
        /// `[parent, handler*, unwind?]`; the last is there with [`Flags::UNWINDS`].
        CatchSwitch = "catchswitch",
        /// `[callee, argument*, bundled*, normal, unwind]`
        Invoke = "invoke",
        /// `[callee, argument*, bundled*, fallthrough, indirect*]`
        CallBr = "callbr",
        /// `[callee, argument*, bundled*]`
        Call = "call",
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", PtrToAddr = "ptrtoaddr", IntToPtr = "inttoptr", BitCast = "bitcast",
        AddrSpaceCast = "addrspacecast",
        FNeg = "fneg", ICmp = "icmp", FCmp = "fcmp",
        /// `[condition, if_true, if_false]`
        Select = "select",
        /// `[pointer, index*]`
        Gep = "getelementptr",
        /// `[vector, index]`
        ExtractElement = "extractelement",
        /// `[vector, element, index]`
        InsertElement = "insertelement",
        /// `[left, right, mask]`; the mask is a constant vector of `i32`.
        ShuffleVector = "shufflevector",
        /// `[aggregate, index+]`; the indices are `i32` constants.
        ExtractValue = "extractvalue",
        /// `[aggregate, element, index+]`; the indices are `i32` constants.
        InsertValue = "insertvalue",
        Freeze = "freeze",
        /// `[(value, block)*]`, one pair per predecessor however many edges come from it.
        Phi = "phi",
        /// `[count]`
        Alloca = "alloca",
        /// `[pointer]`
        Load = "load",
        /// `[value, pointer]`
        Store = "store",
        Fence = "fence",
        /// `[pointer, expected, new]`
        CmpXchg = "cmpxchg",
        /// `[pointer, value]`
        AtomicRmw = "atomicrmw",
        /// `[list]`
        VaArg = "va_arg",
        /// `[clause*]`; a clause of array type is a filter, any other a catch.
        LandingPad = "landingpad",
        /// `[catchswitch, argument*]`
        CatchPad = "catchpad",
        /// `[parent, argument*]`
        CleanupPad = "cleanuppad",
        /// What is left of an erased instruction.
        Erased = "<erased>",
    }
}

impl Opcode {
    #[inline]
    pub fn is_terminator(self) -> bool {
        self <= Self::CallBr
    }

    /// `call`, `invoke` or `callbr`.
    #[inline]
    pub fn is_call(self) -> bool {
        (Self::Invoke..=Self::Call).contains(&self)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        (Self::Add..=Self::FRem).contains(&self)
    }

    #[inline]
    pub fn is_int_binary(self) -> bool {
        (Self::Add..=Self::Xor).contains(&self)
    }

    /// The integer divisions and remainders, which can trap.
    #[inline]
    pub fn is_division(self) -> bool {
        (Self::UDiv..=Self::SRem).contains(&self)
    }

    #[inline]
    pub fn is_shift(self) -> bool {
        (Self::Shl..=Self::AShr).contains(&self)
    }

    #[inline]
    pub fn is_bitwise(self) -> bool {
        (Self::And..=Self::Xor).contains(&self)
    }

    #[inline]
    pub fn is_cast(self) -> bool {
        (Self::Trunc..=Self::AddrSpaceCast).contains(&self)
    }

    #[inline]
    pub fn is_compare(self) -> bool {
        matches!(self, Self::ICmp | Self::FCmp)
    }

    /// Computes a value from its operands alone. Divisions can still trap, and two `freeze`s can differ.
    #[inline]
    pub fn is_pure(self) -> bool {
        (Self::Add..=Self::Freeze).contains(&self)
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul)
    }

    /// Must be the first instruction of its block after the phis.
    #[inline]
    pub fn is_exception_pad(self) -> bool {
        matches!(self, Self::LandingPad | Self::CatchPad | Self::CleanupPad | Self::CatchSwitch)
    }
}

vocabulary! {
    /// A float predicate's discriminant is four bits: unordered, less, greater, equal.
    Pred {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", FUgt = "ugt", FUge = "uge", FUlt = "ult", FUle = "ule", Une = "une", True = "true",
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

impl Pred {
    #[inline]
    pub fn is_float(self) -> bool {
        (self as u8) < Self::Eq as u8
    }

    /// `eq` or `ne`, on integers.
    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 >= Self::Sgt as u8
    }

    #[inline]
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Ugt | Self::Uge | Self::Ult | Self::Ule)
    }

    /// An integer order that excludes equality.
    #[inline]
    pub fn is_strict(self) -> bool {
        matches!(self, Self::Ugt | Self::Ult | Self::Sgt | Self::Slt)
    }

    /// Holds exactly when `self` does not.
    #[inline]
    pub fn inverse(self) -> Self {
        use Pred::*;
        match (self as usize).checked_sub(Eq as usize) {
            Some(integer) => [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][integer],
            None => Self::ALL[self as usize ^ 15],
        }
    }

    /// Says the same with the operands exchanged.
    #[inline]
    pub fn swapped(self) -> Self {
        use Pred::*;
        let bits = self as usize;
        match bits.checked_sub(Eq as usize) {
            Some(integer) => [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][integer],
            None => Self::ALL[bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1],
        }
    }

    #[inline]
    pub fn to_signed(self) -> Self {
        if self.is_unsigned() { Self::ALL[self as usize + 4] } else { self }
    }

    #[inline]
    pub fn to_unsigned(self) -> Self {
        if self.is_signed() { Self::ALL[self as usize - 4] } else { self }
    }

    /// Turns `<` into `<=` and the like, and back. Other predicates stay.
    #[inline]
    pub fn flip_strictness(self) -> Self {
        if self.is_signed() || self.is_unsigned() { Self::ALL[self as usize ^ 1] } else { self }
    }
}

vocabulary! {
    /// The derived order is the strength, except that `Acquire` and `Release` do not compare.
    #[derive(PartialOrd, Ord)]
    Ordering {
        NotAtomic = "", Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire", Release = "release",
        AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

vocabulary! {
    /// In the order of their bitcode codes.
    RmwOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin", FAdd = "fadd", FSub = "fsub", FMax = "fmax",
        FMin = "fmin", UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond", USubSat = "usub_sat",
        FMaximum = "fmaximum", FMinimum = "fminimum",
    }
}

vocabulary! {
    TailKind { None = "", Tail = "tail", MustTail = "musttail", NoTail = "notail", }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u32 {
        /// Also a GEP's `nuw`.
        const NUW = 1 << 0;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const NUSW = 1 << 6;
        /// Two bits, because `inbounds` implies `nusw`: test it with `contains`.
        const INBOUNDS = 1 << 7 | 1 << 6;
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        const VOLATILE = 1 << 16;
        /// Of a `cmpxchg`.
        const WEAK = 1 << 17;
        const IN_ALLOCA = 1 << 18;
        const SWIFT_ERROR = 1 << 19;
        /// Of a `landingpad`.
        const CLEANUP = 1 << 20;
        /// A `catchswitch` has an unwind block.
        const UNWINDS = 1 << 21;
        /// A call has operand bundles. The body keeps this up to date.
        const BUNDLES = 1 << 22;

        const FAST = 0x7f << 8;
        /// Flags that make the result poison when they do not hold.
        const POISON = 0xff | Self::NNAN.bits() | Self::NINF.bits();
        /// Flags that may always be dropped.
        const OPTIONAL = 0xff | Self::FAST.bits();
    }
}

/// An operation: with its operands, an instruction. Fields that an opcode does not use are zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Op {
    pub opcode: Opcode,
    /// A predicate, an alignment or an intrinsic.
    byte: u8,
    /// Orderings and an `atomicrmw`'s operation, or a calling convention and a tail marker.
    bits: u16,
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// What a GEP steps through, what an alloca holds, or the function type of a call.
    pub inner_type: Type,
    /// A call's attributes, or a synchronization scope.
    id: u32,
}

impl Op {
    #[inline]
    pub const fn new(opcode: Opcode, ty: Type) -> Self {
        Self { opcode, byte: 0, bits: 0, flags: Flags::empty(), ty, inner_type: Type::VOID, id: 0 }
    }

    /// An `icmp` or an `fcmp`; `ty` is `i1` or a vector of it.
    #[inline]
    pub fn compare(pred: Pred, ty: Type) -> Self {
        Self::new(if pred.is_float() { Opcode::FCmp } else { Opcode::ICmp }, ty).with_pred(pred)
    }

    #[inline]
    pub fn gep(source: Type, ty: Type, flags: Flags) -> Self {
        Self { inner_type: source, flags, ..Self::new(Opcode::Gep, ty) }
    }

    #[inline]
    pub fn alloca(allocated: Type, ty: Type, align: Align) -> Self {
        Self { inner_type: allocated, ..Self::new(Opcode::Alloca, ty) }.with_align(align)
    }

    #[inline]
    pub fn load(ty: Type, align: Align) -> Self {
        Self::new(Opcode::Load, ty).with_align(align)
    }

    #[inline]
    pub fn store(align: Align) -> Self {
        Self::new(Opcode::Store, Type::VOID).with_align(align)
    }

    /// Set `opcode` afterwards for an `invoke` or a `callbr`.
    #[inline]
    pub fn call(function_type: Type, result: Type) -> Self {
        Self { inner_type: function_type, ..Self::new(Opcode::Call, result) }
    }

    /// Replaces all flags.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// The operation without the flags that may be dropped: what two instructions must share to be merged.
    #[inline]
    pub fn without_optional_flags(self) -> Self {
        self.with_flags(self.flags - Flags::OPTIONAL)
    }

    #[inline]
    pub fn pred(self) -> Pred {
        debug_assert!(self.opcode.is_compare());
        Pred::ALL[self.byte as usize]
    }

    #[inline]
    pub fn with_pred(self, pred: Pred) -> Self {
        Self { byte: pred as u8, ..self }
    }

    /// Of an alloca, a load, a store or an atomic operation.
    #[inline]
    pub fn align(self) -> Align {
        Align::from_log2(self.byte.into())
    }

    #[inline]
    pub fn with_align(self, align: Align) -> Self {
        Self { byte: align.log2() as u8, ..self }
    }

    #[inline]
    fn field(self, shift: u32, width: u32) -> usize {
        (self.bits >> shift & ((1 << width) - 1)).into()
    }

    #[inline]
    fn with_field(self, shift: u32, width: u32, value: u16) -> Self {
        let mask = ((1 << width) - 1) << shift;
        Self { bits: self.bits & !mask | value << shift & mask, ..self }
    }

    /// Of a load, a store, a fence or an atomic operation; for `cmpxchg`, on success.
    #[inline]
    pub fn ordering(self) -> Ordering {
        Ordering::ALL[self.field(0, 3)]
    }

    #[inline]
    pub fn with_ordering(self, ordering: Ordering) -> Self {
        self.with_field(0, 3, ordering as u16)
    }

    pub fn failure_ordering(self) -> Ordering {
        Ordering::ALL[self.field(3, 3)]
    }

    pub fn with_failure_ordering(self, ordering: Ordering) -> Self {
        self.with_field(3, 3, ordering as u16)
    }

    pub fn rmw_op(self) -> RmwOp {
        RmwOp::ALL[self.field(6, 5)]
    }

    pub fn with_rmw_op(self, operation: RmwOp) -> Self {
        self.with_field(6, 5, operation as u16)
    }

    /// Empty for the whole system.
    pub fn sync_scope(self) -> Symbol {
        Symbol::from_index(self.id as usize)
    }

    pub fn with_sync_scope(self, scope: Symbol) -> Self {
        Self { id: scope.index() as u32, ..self }
    }

    #[inline]
    pub fn is_volatile(self) -> bool {
        self.has(Flags::VOLATILE)
    }

    /// A load or a store that is neither volatile nor atomic.
    #[inline]
    pub fn is_simple(self) -> bool {
        !self.is_volatile() && self.field(0, 3) == 0
    }

    /// A load or a store that is not volatile, and orders nothing.
    #[inline]
    pub fn is_unordered(self) -> bool {
        !self.is_volatile() && self.field(0, 3) <= Ordering::Unordered as usize
    }

    /// Below 1024.
    #[inline]
    pub fn calling_convention(self) -> u16 {
        self.field(0, 10) as u16
    }

    #[inline]
    pub fn with_calling_convention(self, convention: u16) -> Self {
        self.with_field(0, 10, convention)
    }

    #[inline]
    pub fn tail_kind(self) -> TailKind {
        TailKind::ALL[self.field(10, 2)]
    }

    #[inline]
    pub fn with_tail_kind(self, kind: TailKind) -> Self {
        self.with_field(10, 2, kind as u16)
    }

    /// The attributes at a call site, without the callee's.
    #[inline]
    pub fn attrs(self) -> AttrList {
        debug_assert!(self.opcode.is_call());
        AttrList::from_index(self.id as _)
    }

    #[inline]
    pub fn with_attrs(self, attrs: AttrList) -> Self {
        Self { id: attrs.index(), ..self }
    }

    /// The known intrinsic that a `call` calls. The body keeps this up to date; an `invoke` never has one.
    #[inline]
    pub fn intrinsic(self) -> Option<Intrinsic> {
        if self.opcode == Opcode::Call { Intrinsic::from_code(self.byte) } else { None }
    }

    /// For asking about a call that is not built yet.
    #[inline]
    pub fn with_intrinsic(self, intrinsic: Option<Intrinsic>) -> Self {
        Self { byte: intrinsic.map_or(0, |intrinsic| intrinsic as u8), ..self }
    }
}
