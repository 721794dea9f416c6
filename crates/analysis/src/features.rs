//! The instructions that a function may use.
//!
//! Only the common implications are known. A feature that is not named and not known to be implied counts as absent,
//! which at worst misses an optimization.

use ferropt_ir::{Arch, Attrs, Context};

/// Each implies those before it.
const X86_LADDER: [&str; 9] = ["sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f"];
/// What each of the four levels of x86-64 adds.
const X86_LEVELS: [&[&str]; 4] = [
    &["sse2", "cmov", "cx8", "fxsr", "mmx", "x87"],
    &["sse4.2", "cx16", "popcnt", "sahf", "crc32"],
    &["avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"],
    &["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"],
];
const AARCH64_BASE: [&str; 3] = ["v8a", "fp-armv8", "neon"];

/// The highest level that a processor reaches.
fn x86_level(cpu: &str) -> usize {
    match cpu {
        "x86-64-v2" | "nehalem" | "westmere" | "sandybridge" | "ivybridge" | "corei7" => 2,
        "x86-64-v3" | "haswell" | "broadwell" | "skylake" | "alderlake" | "raptorlake" | "meteorlake" => 3,
        "znver1" | "znver2" | "znver3" => 3,
        "x86-64-v4" | "skylake-avx512" | "cascadelake" | "icelake-client" | "icelake-server" | "tigerlake" => 4,
        "sapphirerapids" | "znver4" | "znver5" => 4,
        _ => 1,
    }
}

pub struct Features<'f> {
    arch: Arch,
    cpu: &'f str,
    /// Such as `+avx,-fma`; the last mention counts.
    list: &'f str,
}

impl<'f> Features<'f> {
    pub fn of(cx: &'f Context, attrs: &Attrs) -> Option<Self> {
        let text = |key| str::from_utf8(attrs.string_named(cx, key).unwrap_or_default()).ok();
        Some(Self { arch: cx.target().arch, cpu: text("target-cpu")?, list: text("target-features")? })
    }

    fn with_sign(&self, sign: char) -> impl Iterator<Item = &'f str> {
        let names = self.list.split(',').filter_map(move |entry| entry.strip_prefix(sign));
        names.filter(move |name| self.stated(name) == Some(sign == '+'))
    }

    fn stated(&self, name: &str) -> Option<bool> {
        self.list.rsplit(',').find(|entry| entry.get(1..) == Some(name)).map(|entry| entry.starts_with('+'))
    }

    pub fn has(&self, name: &str) -> bool {
        self.stated(name).unwrap_or_else(|| match self.arch {
            Arch::X86_64 => {
                let of_cpu = X86_LEVELS[..x86_level(self.cpu)].iter().flat_map(|level| level.iter().copied());
                let rung = |name| X86_LADDER.iter().position(|rung| *rung == name);
                let implies = |other| other == name || rung(name).is_some() && rung(other) > rung(name);
                let needed = &X86_LADDER[..rung(name).unwrap_or(X86_LADDER.len())];
                of_cpu.chain(self.with_sign('+')).any(implies)
                    && needed.iter().all(|rung| self.stated(rung) != Some(false))
            }
            _ => AARCH64_BASE.contains(&name) && self.with_sign('-').next().is_none(),
        })
    }
}

/// Whether the caller may use every instruction that the callee may.
pub fn target_includes(cx: &Context, caller: &Attrs, callee: &Attrs) -> bool {
    let Some((ours, theirs)) = Features::of(cx, caller).zip(Features::of(cx, callee)) else { return false };
    let is_baseline = matches!(theirs.cpu, "" | "generic" | "x86-64");
    // What the caller turns off, the callee may have from its processor without naming it.
    let lacks_too =
        |name| theirs.stated(name) == Some(false) || is_baseline && ours.arch == Arch::X86_64 && !theirs.has(name);
    ours.arch != Arch::Other
        && (is_baseline || ours.cpu == theirs.cpu)
        && theirs.with_sign('+').all(|name| ours.has(name))
        && ours.with_sign('-').all(lacks_too)
}
