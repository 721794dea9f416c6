//! Every named attribute of LLVM 22, declared once.

/// What follows an attribute's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadKind {
    Flag,
    Int,
    Type,
    Range,
    RangeList,
}

/// The types of value that a parameter or return attribute can describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Any,
    Integer,
    /// An integer or a vector of them.
    Integers,
    Pointer,
    /// A pointer or a vector of them.
    Pointers,
    /// A float, or vectors, arrays and homogeneous structures of them.
    Floats,
}

/// What becomes of an attribute when two calls are merged into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Merging {
    /// It changes what the call does, so both must have the same.
    Exact,
    /// It is a promise, and the merged call keeps what both promise.
    Weaken,
}

const FN: u8 = 1;
const RET: u8 = 2;
const PARAM: u8 = 4;

struct Row {
    name: &'static str,
    code: u8,
    payload: PayloadKind,
    places: u8,
    subject: Subject,
    merging: Merging,
}

macro_rules! attributes {
    ($($variant:ident = $name:literal, $code:literal, $payload:ident, $places:expr, $subject:ident, $merging:ident;)*) => {
        /// A named attribute. They are declared in the order in which LLVM prints them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Attr { $($variant),* }

        const ROWS: &[Row] = &[$(Row {
            name: $name,
            code: $code,
            payload: PayloadKind::$payload,
            places: $places,
            subject: Subject::$subject,
            merging: Merging::$merging,
        }),*];

        impl Attr {
            pub const ALL: &[Attr] = &[$(Attr::$variant),*];

            pub fn from_name(name: &[u8]) -> Option<Attr> {
                match str::from_utf8(name).ok()? {
                    $($name => Some(Attr::$variant),)*
                    _ => None,
                }
            }

            /// The attribute with this bitcode code. The codes of upgraded attributes, such as `nocapture`, have none.
            pub fn from_code(code: u64) -> Option<Attr> {
                match code {
                    $($code => Some(Attr::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

attributes! {
    AllocAlign = "allocalign", 80, Flag, PARAM, Integer, Weaken;
    AllocPtr = "allocptr", 81, Flag, PARAM, Pointer, Weaken;
    AlwaysInline = "alwaysinline", 2, Flag, FN, Any, Exact;
    Builtin = "builtin", 35, Flag, FN, Any, Exact;
    Cold = "cold", 36, Flag, FN, Any, Weaken;
    Convergent = "convergent", 43, Flag, FN, Any, Exact;
    CoroOnlyDestroyWhenComplete = "coro_only_destroy_when_complete", 90, Flag, FN, Any, Exact;
    CoroElideSafe = "coro_elide_safe", 98, Flag, FN, Any, Exact;
    DeadOnReturn = "dead_on_return", 103, Flag, PARAM, Pointer, Weaken;
    DeadOnUnwind = "dead_on_unwind", 91, Flag, PARAM, Pointer, Weaken;
    DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation", 78, Flag, FN, Any, Exact;
    FnRetThunkExtern = "fn_ret_thunk_extern", 84, Flag, FN, Any, Exact;
    Hot = "hot", 72, Flag, FN, Any, Weaken;
    HybridPatchable = "hybrid_patchable", 95, Flag, FN, Any, Exact;
    ImmArg = "immarg", 60, Flag, PARAM, Any, Exact;
    InReg = "inreg", 5, Flag, RET | PARAM, Any, Exact;
    InlineHint = "inlinehint", 4, Flag, FN, Any, Weaken;
    JumpTable = "jumptable", 40, Flag, FN, Any, Exact;
    MinSize = "minsize", 6, Flag, FN, Any, Exact;
    MustProgress = "mustprogress", 70, Flag, FN, Any, Weaken;
    Naked = "naked", 7, Flag, FN, Any, Exact;
    Nest = "nest", 8, Flag, PARAM, Pointer, Exact;
    NoAlias = "noalias", 9, Flag, RET | PARAM, Pointer, Weaken;
    NoBuiltin = "nobuiltin", 10, Flag, FN, Any, Exact;
    NoCallback = "nocallback", 71, Flag, FN, Any, Weaken;
    NoCfCheck = "nocf_check", 56, Flag, FN, Any, Exact;
    NoCreateUndefOrPoison = "nocreateundeforpoison", 105, Flag, FN, Any, Weaken;
    NoDivergenceSource = "nodivergencesource", 100, Flag, FN, Any, Weaken;
    NoDuplicate = "noduplicate", 12, Flag, FN, Any, Exact;
    NoExt = "noext", 99, Flag, RET | PARAM, Any, Exact;
    NoFree = "nofree", 62, Flag, FN | PARAM, Any, Weaken;
    NoImplicitFloat = "noimplicitfloat", 13, Flag, FN, Any, Exact;
    NoInline = "noinline", 14, Flag, FN, Any, Exact;
    NoMerge = "nomerge", 66, Flag, FN, Any, Exact;
    NoProfile = "noprofile", 73, Flag, FN, Any, Exact;
    NoRecurse = "norecurse", 48, Flag, FN, Any, Weaken;
    NoRedZone = "noredzone", 16, Flag, FN, Any, Exact;
    NoReturn = "noreturn", 17, Flag, FN, Any, Weaken;
    NoSanitizeBounds = "nosanitize_bounds", 79, Flag, FN, Any, Exact;
    NoSanitizeCoverage = "nosanitize_coverage", 76, Flag, FN, Any, Exact;
    NoSync = "nosync", 63, Flag, FN, Any, Weaken;
    NoUndef = "noundef", 68, Flag, RET | PARAM, Any, Weaken;
    NoUnwind = "nounwind", 18, Flag, FN, Any, Weaken;
    NonLazyBind = "nonlazybind", 15, Flag, FN, Any, Exact;
    NonNull = "nonnull", 39, Flag, RET | PARAM, Pointer, Weaken;
    NullPointerIsValid = "null_pointer_is_valid", 67, Flag, FN, Any, Exact;
    OptForFuzzing = "optforfuzzing", 57, Flag, FN, Any, Exact;
    OptDebug = "optdebug", 88, Flag, FN, Any, Exact;
    OptSize = "optsize", 19, Flag, FN, Any, Exact;
    OptNone = "optnone", 37, Flag, FN, Any, Exact;
    PresplitCoroutine = "presplitcoroutine", 83, Flag, FN, Any, Exact;
    ReadNone = "readnone", 20, Flag, PARAM, Pointer, Weaken;
    ReadOnly = "readonly", 21, Flag, PARAM, Pointer, Weaken;
    Returned = "returned", 22, Flag, PARAM, Any, Weaken;
    ReturnsTwice = "returns_twice", 23, Flag, FN, Any, Exact;
    SExt = "signext", 24, Flag, RET | PARAM, Integer, Exact;
    SafeStack = "safestack", 44, Flag, FN, Any, Exact;
    SanitizeAddress = "sanitize_address", 30, Flag, FN, Any, Exact;
    SanitizeAllocToken = "sanitize_alloc_token", 104, Flag, FN, Any, Exact;
    SanitizeHwAddress = "sanitize_hwaddress", 55, Flag, FN, Any, Exact;
    SanitizeMemTag = "sanitize_memtag", 64, Flag, FN, Any, Exact;
    SanitizeMemory = "sanitize_memory", 32, Flag, FN, Any, Exact;
    SanitizeNumericalStability = "sanitize_numerical_stability", 93, Flag, FN, Any, Exact;
    SanitizeRealtime = "sanitize_realtime", 96, Flag, FN, Any, Exact;
    SanitizeRealtimeBlocking = "sanitize_realtime_blocking", 97, Flag, FN, Any, Exact;
    SanitizeThread = "sanitize_thread", 31, Flag, FN, Any, Exact;
    SanitizeType = "sanitize_type", 101, Flag, FN, Any, Exact;
    ShadowCallStack = "shadowcallstack", 58, Flag, FN, Any, Exact;
    SkipProfile = "skipprofile", 85, Flag, FN, Any, Exact;
    Speculatable = "speculatable", 53, Flag, FN, Any, Weaken;
    SpeculativeLoadHardening = "speculative_load_hardening", 59, Flag, FN, Any, Exact;
    StackProtect = "ssp", 26, Flag, FN, Any, Exact;
    StackProtectReq = "sspreq", 27, Flag, FN, Any, Exact;
    StackProtectStrong = "sspstrong", 28, Flag, FN, Any, Exact;
    StrictFp = "strictfp", 54, Flag, FN, Any, Exact;
    SwiftAsync = "swiftasync", 75, Flag, PARAM, Any, Exact;
    SwiftError = "swifterror", 47, Flag, PARAM, Pointer, Exact;
    SwiftSelf = "swiftself", 46, Flag, PARAM, Any, Exact;
    WillReturn = "willreturn", 61, Flag, FN, Any, Weaken;
    Writable = "writable", 89, Flag, PARAM, Pointer, Weaken;
    WriteOnly = "writeonly", 52, Flag, PARAM, Pointer, Weaken;
    ZExt = "zeroext", 34, Flag, RET | PARAM, Integer, Exact;
    ByRef = "byref", 69, Type, PARAM, Pointer, Exact;
    ByVal = "byval", 3, Type, PARAM, Pointer, Exact;
    ElementType = "elementtype", 77, Type, PARAM, Pointer, Exact;
    InAlloca = "inalloca", 38, Type, PARAM, Pointer, Exact;
    Preallocated = "preallocated", 65, Type, FN | PARAM, Pointer, Exact;
    StructRet = "sret", 29, Type, PARAM, Pointer, Exact;
    Align = "align", 1, Int, RET | PARAM, Pointers, Weaken;
    AllocKind = "allockind", 82, Int, FN, Any, Exact;
    AllocSize = "allocsize", 51, Int, FN, Any, Exact;
    Captures = "captures", 102, Int, PARAM, Pointer, Weaken;
    Dereferenceable = "dereferenceable", 41, Int, RET | PARAM, Pointer, Weaken;
    DereferenceableOrNull = "dereferenceable_or_null", 42, Int, RET | PARAM, Pointer, Weaken;
    Memory = "memory", 86, Int, FN, Any, Weaken;
    NoFpClass = "nofpclass", 87, Int, RET | PARAM, Floats, Weaken;
    AlignStack = "alignstack", 25, Int, FN | RET | PARAM, Any, Exact;
    UwTable = "uwtable", 33, Int, FN, Any, Exact;
    VScaleRange = "vscale_range", 74, Int, FN, Any, Exact;
    Range = "range", 92, Range, RET | PARAM, Integers, Weaken;
    Initializes = "initializes", 94, RangeList, PARAM, Pointer, Exact;
}

impl Attr {
    const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// Its code in bitcode.
    pub const fn code(self) -> u64 {
        self.row().code as u64
    }

    pub const fn payload(self) -> PayloadKind {
        self.row().payload
    }

    pub const fn allowed_on_function(self) -> bool {
        self.row().places & FN != 0
    }

    pub const fn allowed_on_return(self) -> bool {
        self.row().places & RET != 0
    }

    pub const fn allowed_on_param(self) -> bool {
        self.row().places & PARAM != 0
    }

    pub(super) const fn subject(self) -> Subject {
        self.row().subject
    }

    pub(super) const fn merging(self) -> Merging {
        self.row().merging
    }

    #[inline]
    pub(super) const fn bit(self) -> u128 {
        1 << self as u8
    }
}
