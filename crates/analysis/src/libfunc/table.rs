//! The functions of the C and C++ libraries that the optimizer knows, declared once.
//!
//! A signature is a letter for the result, a colon, and a letter for each parameter:
//!
//! | Letter | Type |
//! |---|---|
//! | `v` | `void` |
//! | `i`, `l`, `q`, `z` | `int`, `long`, `long long`, `size_t` |
//! | `x` | `double`; `float` if the name has the suffix `f`, and `long double` with `l` |
//! | `d`, `f` | `double`, `float` |
//! | `p` | a pointer of which nothing is promised |
//! | `r`, `w`, `u` | a pointer that is not captured, and is only read, only written, or updated |
//! | `R` | a pointer that is only read, but may be captured |
//! | `D` | a pointer that is returned |
//! | `a` | a result that aliases nothing |
//! | `.` | more arguments |

use ferropt_ir::Intrinsic;

/// What a function may do.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Behaviour {
    /// Returns, and touches no memory.
    Pure,
    /// Returns, and only reads through its arguments.
    ReadsArgs,
    /// Returns, and touches only what its arguments point to.
    UsesArgs,
    /// Returns, and only reads memory, such as the locale.
    Reads,
    /// Returns, and writes only `errno`.
    Math,
    /// Returns, and frees nothing.
    Returns,
    /// Frees nothing and does not unwind.
    Io,
    /// Returns, and touches only the heap's own state and its arguments.
    Heap,
    /// Anything but unwinding.
    NoUnwind,
    /// Anything.
    Opaque,
}

pub(super) struct Row {
    pub name: &'static str,
    pub signature: &'static str,
    pub behaviour: Behaviour,
    /// The intrinsic that computes the same without setting `errno`.
    pub intrinsic: Option<Intrinsic>,
}

macro_rules! library {
    ($($behaviour:ident { $($variant:ident $name:literal $signature:literal $(= $intrinsic:ident)?,)* })*) => {
        /// A library function. The three precisions of a mathematical function are one variant.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum LibFunc { $($($variant,)*)* }

        pub(super) const ROWS: &[Row] = &[$($(Row {
            name: $name,
            signature: $signature,
            behaviour: Behaviour::$behaviour,
            intrinsic: library!(@optional $($intrinsic)?),
        },)*)*];

        impl LibFunc {
            pub(super) fn from_stem(name: &str) -> Option<Self> {
                match name {
                    $($($name => Some(Self::$variant),)*)*
                    _ => None,
                }
            }
        }
    };
    (@optional) => { None };
    (@optional $intrinsic:ident) => { Some(Intrinsic::$intrinsic) };
}

library! {
    Pure {
        Abs "abs" "i:i", Labs "labs" "l:l", Llabs "llabs" "q:q",
        Ffs "ffs" "i:i", Ffsl "ffsl" "i:l", Ffsll "ffsll" "i:q",
        IsDigit "isdigit" "i:i", IsAscii "isascii" "i:i", ToAscii "toascii" "i:i",
        Fabs "fabs" "x:x" = Fabs, CopySign "copysign" "x:xx" = CopySign,
        Floor "floor" "x:x" = Floor, Ceil "ceil" "x:x" = Ceil, Trunc "trunc" "x:x" = Trunc,
        Round "round" "x:x" = Round, RoundEven "roundeven" "x:x" = RoundEven,
        Rint "rint" "x:x" = Rint, NearbyInt "nearbyint" "x:x" = NearbyInt,
        Fmin "fmin" "x:xx" = MinNum, Fmax "fmax" "x:xx" = MaxNum, Cbrt "cbrt" "x:x",
    }
    Math {
        Sqrt "sqrt" "x:x" = Sqrt, Pow "pow" "x:xx" = Pow, Ldexp "ldexp" "x:xi" = Ldexp, Fma "fma" "x:xxx" = Fma,
        Sin "sin" "x:x" = Sin, Cos "cos" "x:x" = Cos, Tan "tan" "x:x" = Tan,
        Asin "asin" "x:x" = Asin, Acos "acos" "x:x" = Acos, Atan "atan" "x:x" = Atan, Atan2 "atan2" "x:xx" = Atan2,
        Sinh "sinh" "x:x" = Sinh, Cosh "cosh" "x:x" = Cosh, Tanh "tanh" "x:x" = Tanh,
        Asinh "asinh" "x:x", Acosh "acosh" "x:x", Atanh "atanh" "x:x",
        Exp "exp" "x:x" = Exp, Exp2 "exp2" "x:x" = Exp2, Exp10 "exp10" "x:x" = Exp10, Expm1 "expm1" "x:x",
        Log "log" "x:x" = Log, Log2 "log2" "x:x" = Log2, Log10 "log10" "x:x" = Log10, Log1p "log1p" "x:x",
        Logb "logb" "x:x", Ilogb "ilogb" "i:x", Erf "erf" "x:x", Hypot "hypot" "x:xx", Fdim "fdim" "x:xx",
        Fmod "fmod" "x:xx", Remainder "remainder" "x:xx", Scalbn "scalbn" "x:xi" = Ldexp,
    }
    ReadsArgs {
        Strlen "strlen" "z:r", Strnlen "strnlen" "z:rz", Wcslen "wcslen" "z:r",
        Strcmp "strcmp" "i:rr", Strncmp "strncmp" "i:rrz", Memcmp "memcmp" "i:rrz", Bcmp "bcmp" "i:rrz",
        Strchr "strchr" "p:Ri", Strrchr "strrchr" "p:Ri", Memchr "memchr" "p:Riz", Memrchr "memrchr" "p:Riz",
        Strstr "strstr" "p:Rr", Strpbrk "strpbrk" "p:Rr", Strspn "strspn" "z:rr", Strcspn "strcspn" "z:rr",
    }
    UsesArgs {
        Memcpy "memcpy" "p:Drz", Memmove "memmove" "p:Drz", Memset "memset" "p:Diz", Mempcpy "mempcpy" "p:prz",
        Memccpy "memccpy" "p:priz", Bzero "bzero" "v:wz", Bcopy "bcopy" "v:rwz",
        Strcpy "strcpy" "p:Dr", Stpcpy "stpcpy" "p:pr", Strncpy "strncpy" "p:Drz", Stpncpy "stpncpy" "p:prz",
        Strcat "strcat" "p:Dr", Strncat "strncat" "p:Drz",
        Frexp "frexp" "x:xw", Modf "modf" "x:xw",
    }
    Reads {
        Strcoll "strcoll" "i:rr", Strcasecmp "strcasecmp" "i:rr", Strncasecmp "strncasecmp" "i:rrz",
        Atoi "atoi" "i:r", Atol "atol" "l:r", Atoll "atoll" "q:r", Atof "atof" "d:r", Getenv "getenv" "p:r",
    }
    Returns {
        Strtol "strtol" "l:Rui", Strtoul "strtoul" "l:Rui", Strtoll "strtoll" "q:Rui", Strtoull "strtoull" "q:Rui",
        Strtod "strtod" "d:Ru", Strtof "strtof" "f:Ru", Strtok "strtok" "p:pr",
    }
    Io {
        Printf "printf" "i:r.", Fprintf "fprintf" "i:ur.", Sprintf "sprintf" "i:wr.", Snprintf "snprintf" "i:wzr.",
        Vprintf "vprintf" "i:rp", Vfprintf "vfprintf" "i:urp", Vsprintf "vsprintf" "i:urp",
        Vsnprintf "vsnprintf" "i:uzrp", Scanf "scanf" "i:r.", Sscanf "sscanf" "i:rr.", Fscanf "fscanf" "i:ur.",
        Puts "puts" "i:r", Putchar "putchar" "i:i", Fputs "fputs" "i:ru", Fputc "fputc" "i:iu", Putc "putc" "i:iu",
        Getchar "getchar" "i:", Fgetc "fgetc" "i:u", Getc "getc" "i:u", Ungetc "ungetc" "i:iu", Fgets "fgets" "p:piu",
        Fwrite "fwrite" "z:rzzu", Fread "fread" "z:uzzu", Fflush "fflush" "i:u", Fopen "fopen" "a:rr",
        Fseek "fseek" "i:uli", Ftell "ftell" "l:u", Feof "feof" "i:u", Ferror "ferror" "i:u", Perror "perror" "v:r",
        MemcpyChk "__memcpy_chk" "p:przz", MemmoveChk "__memmove_chk" "p:przz", MemsetChk "__memset_chk" "p:pizz",
        StrcpyChk "__strcpy_chk" "p:prz", StrncpyChk "__strncpy_chk" "p:przz",
    }
    Heap {
        Malloc "malloc" "a:z", Calloc "calloc" "a:zz", AlignedAlloc "aligned_alloc" "a:zz", Realloc "realloc" "a:uz",
        Strdup "strdup" "a:r", Strndup "strndup" "a:rz", Free "free" "v:u",
    }
    NoUnwind {
        Fclose "fclose" "i:u", CxaAtexit "__cxa_atexit" "i:ppp", Atexit "atexit" "i:p",
    }
    Opaque {
        Exit "exit" "v:i", Abort "abort" "v:", Qsort "qsort" "v:pzzp",
        New "_Znwm" "p:z", NewArray "_Znam" "p:z",
        NewAligned "_ZnwmSt11align_val_t" "p:zz", NewArrayAligned "_ZnamSt11align_val_t" "p:zz",
        NewNoThrow "_ZnwmRKSt9nothrow_t" "p:zp", NewArrayNoThrow "_ZnamRKSt9nothrow_t" "p:zp",
        Delete "_ZdlPv" "v:p", DeleteSized "_ZdlPvm" "v:pz",
        DeleteAligned "_ZdlPvSt11align_val_t" "v:pz", DeleteSizedAligned "_ZdlPvmSt11align_val_t" "v:pzz",
        DeleteArray "_ZdaPv" "v:p", DeleteArraySized "_ZdaPvm" "v:pz",
        DeleteArrayAligned "_ZdaPvSt11align_val_t" "v:pz", DeleteArraySizedAligned "_ZdaPvmSt11align_val_t" "v:pzz",
    }
}
