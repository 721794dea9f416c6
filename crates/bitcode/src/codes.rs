//! The numbers by which bitcode names blocks, records and the IR's vocabulary.

use ferropt_ir::{Align, Flags, FloatKind, Linkage, Opcode, Pred, Type, load};

pub const MAGIC: &[u8] = b"BC\xc0\xde";
pub const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
/// Relative value ids and a string table.
pub const MODULE_VERSION: u64 = 2;
pub const EPOCH: u64 = 0;

macro_rules! codes {
    ($($module:ident { $($name:ident = $code:literal),* $(,)? })*) => {
        $(pub mod $module { $(pub const $name: u32 = $code;)* })*
    };
}

codes! {
    block {
        MODULE = 8, ATTRIBUTE_LISTS = 9, ATTRIBUTE_GROUPS = 10, CONSTANTS = 11, FUNCTION = 12, IDENTIFICATION = 13,
        NAMES = 14, METADATA = 15, ATTACHMENTS = 16, TYPES = 17, USE_LISTS = 18, SUMMARY = 20, BUNDLE_TAGS = 21,
        METADATA_KINDS = 22, STRINGS = 23, FULL_SUMMARY = 24, SYNC_SCOPES = 26,
    }
    identification { PRODUCER = 1, EPOCH = 2 }
    module {
        VERSION = 1, TRIPLE = 2, DATA_LAYOUT = 3, ASM = 4, SECTION = 5, VARIABLE = 7, FUNCTION = 8, GC = 11, COMDAT = 12,
        NAMES_OFFSET = 13, ALIAS = 14, SOURCE_FILENAME = 16, HASH = 17, IFUNC = 18, ASM_PROPERTY = 19, GUIDS = 20,
    }
    attribute { LIST = 2, GROUP = 3 }
    newer_attribute { DEAD_ON_RETURN = 103, DENORMALS = 106, NO_OUTLINE = 107, FLATTEN = 108, NO_IPA = 109 }
    attribute_form { FLAG = 0, INT = 1, KEY = 3, KEY_VALUE = 4, TYPE = 6, RANGE = 7, RANGE_LIST = 8 }
    types {
        COUNT = 1, OPAQUE = 6, INTEGER = 7, TYPED_POINTER = 8, ARRAY = 11, VECTOR = 12, X86_MMX = 17, STRUCT = 18,
        NAME = 19, NAMED_STRUCT = 20, FUNCTION = 21, POINTER = 25, TARGET = 26, BYTE = 27,
    }
    constant {
        SET_TYPE = 1, NULL = 2, UNDEF = 3, INTEGER = 4, WIDE_INTEGER = 5, FLOAT = 6, AGGREGATE = 7, STRING = 8,
        C_STRING = 9, BINARY = 10, CAST = 11, OLD_GEP = 12, SELECT = 13, EXTRACT_ELEMENT = 14, INSERT_ELEMENT = 15,
        SHUFFLE = 16, COMPARE = 17, RESIZING_SHUFFLE = 19, OLD_INBOUNDS_GEP = 20, BLOCK_ADDRESS = 21, DATA = 22,
        OLD_IN_RANGE_GEP = 24, UNARY = 25, POISON = 26, DSO_LOCAL_EQUIVALENT = 27, NO_CFI = 29, INLINE_ASM = 30,
        IN_RANGE_GEP = 31, GEP = 32, OLD_PTR_AUTH = 33, PTR_AUTH = 34,
    }
    metadata {
        VALUE = 2, TUPLE = 3, NAME = 4, DISTINCT_TUPLE = 5, KIND = 6, LOCATION = 7, NAMED = 10, ATTACHMENT = 11,
        EXPRESSION = 29, STRINGS = 35, GLOBAL_ATTACHMENT = 36, INDEX_OFFSET = 38, INDEX = 39, ARG_LIST = 46,
    }
    names { VALUE = 1, BLOCK = 2 }
    function {
        BLOCK_COUNT = 1, BINARY = 2, CAST = 3, EXTRACT_ELEMENT = 6, INSERT_ELEMENT = 7, SHUFFLE = 8, RET = 10, BR = 11,
        SWITCH = 12, INVOKE = 13, UNREACHABLE = 15, PHI = 16, ALLOCA = 19, LOAD = 20, VA_ARG = 23, EXTRACT_VALUE = 26,
        INSERT_VALUE = 27, COMPARE = 28, SELECT = 29, INDIRECT_BR = 31, SAME_LOCATION = 33, CALL = 34, LOCATION = 35,
        FENCE = 36, RESUME = 39, ATOMIC_LOAD = 41, GEP = 43, STORE = 44, ATOMIC_STORE = 45, CMP_XCHG = 46,
        LANDING_PAD = 47, CLEANUP_RET = 48, CATCH_RET = 49, CATCH_PAD = 50, CLEANUP_PAD = 51, CATCH_SWITCH = 52,
        BUNDLE = 55, UNARY = 56, CALL_BR = 57, FREEZE = 58, ATOMIC_RMW = 59, BLOCK_ADDRESS_USERS = 60, DEBUG_VALUE = 61,
        DEBUG_DECLARE = 62, DEBUG_ASSIGN = 63, SIMPLE_DEBUG_VALUE = 64, DEBUG_LABEL = 65, DEBUG_DECLARE_VALUE = 66,
    }
}

/// The code of the one kind of record in the blocks of bundle tags, sync scopes and strings.
pub const ONLY_RECORD: u32 = 1;
/// The position of a function's own attributes; the result's is 0, and the parameters' follow.
pub const FUNCTION_ATTRIBUTES: u64 = u32::MAX as u64;
/// The top byte of a `memory` attribute, since it has known `errnomem`.
pub const MEMORY_VERSION: u64 = 1 << 56;
/// That of LLVM 23, which has the same bits below it.
pub const NEWER_MEMORY_VERSION: u64 = 2 << 56;
/// Precedes an operand of a bundle that is metadata.
pub const BUNDLED_METADATA: u64 = 1 << 31;
pub const EXPRESSION_VERSION: u64 = 3;
/// The sync scopes that have their numbers without being listed.
pub const FIXED_SYNC_SCOPES: [&str; 2] = ["singlethread", ""];

/// The bits around the calling convention of a call.
pub mod call {
    pub const TAIL: u64 = 1;
    pub const MUST_TAIL: u64 = 1 << 14;
    pub const EXPLICIT_TYPE: u64 = 1 << 15;
    pub const NO_TAIL: u64 = 1 << 16;
    pub const HAS_FLAGS: u64 = 1 << 17;
    pub const INVOKE_EXPLICIT_TYPE: u64 = 1 << 13;
}

/// The bits between the two parts of an alloca's alignment.
pub mod alloca {
    pub const IN_ALLOCA: u64 = 1 << 5;
    pub const EXPLICIT_TYPE: u64 = 1 << 6;
    pub const SWIFT_ERROR: u64 = 1 << 7;
}

/// The types whose records have no operands.
pub const PLAIN_TYPES: [(u32, Type); 12] = [
    (2, Type::VOID),
    (3, Type::FLOAT),
    (4, Type::DOUBLE),
    (5, Type::LABEL),
    (10, Type::float(FloatKind::Half)),
    (13, Type::float(FloatKind::X86Fp80)),
    (14, Type::float(FloatKind::Fp128)),
    (15, Type::float(FloatKind::PpcFp128)),
    (16, Type::METADATA),
    (22, Type::TOKEN),
    (23, Type::float(FloatKind::BFloat)),
    (24, Type::X86_AMX),
];

pub const LINKAGES: [(u64, Linkage); 11] = [
    (0, Linkage::External),
    (2, Linkage::Appending),
    (3, Linkage::Internal),
    (7, Linkage::ExternWeak),
    (8, Linkage::Common),
    (9, Linkage::Private),
    (12, Linkage::AvailableExternally),
    (16, Linkage::Weak),
    (17, Linkage::WeakOdr),
    (18, Linkage::LinkOnce),
    (19, Linkage::LinkOnceOdr),
];

/// By code.
pub const CASTS: [Opcode; 14] = {
    use Opcode::*;
    [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        BitCast,
        AddrSpaceCast,
        PtrToAddr,
    ]
};

/// By code: the operation on integers, and the one on floats.
pub const BINARIES: [(Opcode, Option<Opcode>); 13] = {
    use Opcode::*;
    [
        (Add, Some(FAdd)),
        (Sub, Some(FSub)),
        (Mul, Some(FMul)),
        (UDiv, None),
        (SDiv, Some(FDiv)),
        (URem, None),
        (SRem, Some(FRem)),
        (Shl, None),
        (LShr, None),
        (AShr, None),
        (And, None),
        (Or, None),
        (Xor, None),
    ]
};

/// The code of a cast or of a binary operation.
pub fn opcode_code(opcode: Opcode) -> u64 {
    let binary = || BINARIES.iter().position(|&(int, float)| int == opcode || float == Some(opcode));
    let position = if opcode.is_cast() { CASTS.iter().position(|&cast| cast == opcode) } else { binary() };
    position.expect("a cast or a binary operation") as u64
}

pub fn binary_opcode(code: u64, scalar: Type) -> Option<Opcode> {
    let &(int, float) = BINARIES.get(usize::try_from(code).ok()?)?;
    if scalar.is_float() { float } else { Some(int) }
}

/// The codes of the integer predicates start here; those of the float predicates at zero.
const FIRST_INT_PREDICATE: u64 = 32;

pub fn predicate_code(pred: Pred) -> u64 {
    if pred.is_float() { pred as u64 } else { pred as u64 - Pred::Eq as u64 + FIRST_INT_PREDICATE }
}

pub fn predicate(code: u64) -> Option<Pred> {
    let (floats, integers) = Pred::ALL.split_at(Pred::Eq as usize);
    floats.get(code as usize).or_else(|| integers.get(code.checked_sub(FIRST_INT_PREDICATE)? as usize)).copied()
}

/// One more than the logarithm, or zero for none.
pub fn align_code(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.log2()) + 1)
}

/// The flag that each bit of a record's flags stands for, from the lowest.
fn flags_by_bit(opcode: Opcode) -> &'static [Flags] {
    const FAST: [Flags; 8] = {
        use Flags as F;
        [F::FAST, F::NNAN, F::NINF, F::NSZ, F::ARCP, F::CONTRACT, F::AFN, F::REASSOC]
    };
    match load::possible_flags(opcode) {
        Flags::FAST => &FAST,
        Flags::EXACT => &[Flags::EXACT],
        Flags::DISJOINT => &[Flags::DISJOINT],
        Flags::NNEG => &[Flags::NNEG],
        Flags::SAME_SIGN => &[Flags::SAME_SIGN],
        flags if flags.is_empty() => &[],
        _ if opcode == Opcode::Gep => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        _ => &[Flags::NUW, Flags::NSW],
    }
}

#[inline]
pub fn flags(opcode: Opcode, code: u64) -> Flags {
    if code == 0 {
        return Flags::empty();
    }
    flags_by_bit(opcode).iter().enumerate().filter(|(bit, _)| code >> bit & 1 != 0).map(|(_, &flag)| flag).collect()
}

#[inline]
pub fn flags_code(opcode: Opcode, flags: Flags) -> u64 {
    if !flags.intersects(Flags::OPTIONAL) {
        return 0;
    }
    // One bit for all fast-math flags is only read.
    let is_set = |&(_, &flag): &(usize, &Flags)| flag != Flags::FAST && flags.contains(flag);
    flags_by_bit(opcode).iter().enumerate().filter(is_set).map(|(bit, _)| 1 << bit).sum()
}
