//! Which jobs ferropt may take. Many flags add passes to clang's pipeline, and dropping those would silently lose
//! instrumentation, so an `-f` flag that is not listed here sends its job to plain clang.

use std::ffi::OsString;

use ferropt::Level;

use super::plan::Job;

/// The `-f` flags of `clang -cc1` that act only in the front end, through the IR, or in the back end. Each is
/// written without `-f` and `no-`; a final `*` matches anything.
const SAFE_FEATURES: &str = "\
    access-control addrsig aligned-allocation* ansi-escape-codes approx-func asm assume-* associative-math \
    auto-import autolink basic-block-sections* binutils-version* bit-int* blocks bracket-depth* builtin* \
    c++-static-destructors* caret-diagnostics* cf-protection* char8_t check-new clang-abi-compat* color-diagnostics \
    common complete-member-pointers constant-cfstrings constexpr-* convergent-functions coro-aligned-allocation \
    coroutines coverage-compilation-dir* coverage-prefix-map* cx-* cxx-exceptions cxx-modules data-sections \
    debug-compilation-dir* debug-prefix-map* debug-ranges-base-address declspec delayed-template-parsing \
    delete-null-pointer-checks denormal-fp-math* deprecated-macro diagnostics-* digraphs direct-access-external-data \
    dollars-in-identifiers dwarf-directory-asm dwarf2-cfi-asm elide-* eliminate-unused-debug-types emulated-tls \
    error-limit exceptions excess-precision* exec-charset* experimental-library fast-math file-reproducible \
    finite-loops finite-math-only fixed-point float16-excess-precision* force-dwarf-frame force-emit-vtables fp-* \
    freestanding function-alignment* function-sections gnu-* gnu89-inline gnuc-version* half-no-semantic-interposition \
    ident implicit-modules include-default-header init-stack* inline inline-functions inline-hint-functions \
    input-charset* integrated-as jump-tables keep-* lax-vector-conversions* macro-* math-errno max-type-align* \
    merge-all-constants message-length* ms-* new-alignment* new-infallible omit-frame-pointer openmp openmp-simd \
    openmp-version* operator-names optimize-sibling-calls pack-struct* pascal-strings patchable-function-entry* \
    pch-instantiate-templates plt preserve-as-comments protect-parens random-seed* reciprocal-math \
    register-global-dtors-with-atexit rounding-math rtti* semantic-interposition short-enums show-* signed-* \
    sized-deallocation skip-odr-check-in-gmf spell-checking* split-dwarf-inlining stack-clash-protection \
    stack-size-section standalone-debug strict-* template-* threadsafe-statics tls-model* trap* trigraphs \
    trivial-auto-var-init* type-visibility* unique-section-names unroll-loops unsafe-math-optimizations \
    unwind-tables* use-cxa-atexit use-init-array verbose-asm visibility* wchar-type* wrapv* writable-strings \
    zero-call-used-regs* zero-initialized-in-bss";

/// The starts of other flags that add passes, ask LLVM's for remarks, or make the job write more than one result.
const UNSAFE_FLAGS: &str = "\
    -mllvm -load -plugin -add-plugin -pg -mfentry -coverage- -disable-llvm- -Rpass -opt-record- -aux-triple \
    -save-temps -stats-file -print-stats -verify -header-include-file";

const LANGUAGES: [&str; 4] = ["c", "c++", "cpp-output", "c++-cpp-output"];

/// Why the driver need not even be asked, which saves starting it twice.
pub fn driver_objection(args: &[OsString]) -> Option<&'static str> {
    let mut words = args.iter().map(|arg| arg.as_encoded_bytes());
    let is_for_the_driver = |word: &[u8]| {
        matches!(word, b"-E" | b"-M" | b"-MM" | b"-v" | b"-###" | b"--version" | b"--help" | b"-fsyntax-only")
            || [&b"-MJ"[..], b"-print-", b"--print-", b"-dump", b"-gen-", b"-fproc-stat", b"-ccc-"]
                .iter()
                .any(|start| word.starts_with(start))
    };
    if words.clone().any(is_for_the_driver) {
        Some("not an ordinary compilation")
    } else if !words.any(|word| {
        word.starts_with(b"@") || word.starts_with(b"--config") || word.starts_with(b"-O") && word != b"-O0"
    }) {
        Some("no optimization")
    } else {
        None
    }
}

/// Whether one of the common flags is there for which ferropt will not take the job.
pub fn is_plainly_unsafe(args: &[OsString]) -> bool {
    let starts = ["-fsanitize=", "-flto", "-fprofile", "--coverage", "-mllvm", "-emit-llvm", "-S", "-save-temps"];
    args.iter().any(|arg| starts.iter().any(|start| arg.as_encoded_bytes().starts_with(start.as_bytes())))
}

fn is_safe(flag: &str) -> bool {
    let Some(feature) = flag.strip_prefix("-f") else {
        return flag == "-disable-llvm-verifier" || !UNSAFE_FLAGS.split(' ').any(|start| flag.starts_with(start));
    };
    let feature = feature.trim_prefix("no-");
    SAFE_FEATURES
        .split(' ')
        .any(|safe| safe.strip_suffix('*').map_or(feature == safe, |start| feature.starts_with(start)))
}

/// The level to optimize a job at, or why it must go to plain clang.
pub fn level(job: &Job) -> Result<Level, String> {
    let parts = job.parts().filter(|_| job.compiles_source() && (job.has("-emit-obj") || job.has("-S")));
    let (flags, _, language) = parts.ok_or("it compiles nothing to an object")?;
    if !LANGUAGES.iter().any(|known| language == *known) {
        return Err(format!("the language is {}", language.display()));
    }
    let flags = flags.iter().map(|flag| flag.to_string_lossy());
    if let Some(flag) = flags.clone().find(|flag| !is_safe(flag)) {
        return Err(flag.into());
    }
    match flags.rev().find(|flag| flag.starts_with("-O")).as_deref().unwrap_or("-O0") {
        "-Ofast" => Ok(Level::O3),
        flag => Level::from_name(&flag[1..]).filter(|level| *level != Level::O0).ok_or_else(|| flag.to_owned()),
    }
}
