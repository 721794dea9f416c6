//! Whether one function's code may run under another's attributes, and what those must become.

use std::sync::{Mutex, PoisonError};

use ferropt_analysis::features::target_includes;
use ferropt_ir::{Attr, AttrSet, Attrs, Context};
use rustc_hash::FxHashMap;

const MUST_AGREE: [Attr; 8] = [
    Attr::SanitizeAddress,
    Attr::SanitizeHwAddress,
    Attr::SanitizeMemory,
    Attr::SanitizeMemTag,
    Attr::SanitizeNumericalStability,
    Attr::SanitizeThread,
    Attr::SanitizeType,
    Attr::NoProfile,
];
const STRINGS_THAT_MUST_AGREE: [&str; 8] = [
    "use-sample-profile",
    "sign-return-address",
    "sign-return-address-key",
    "branch-protection-pauth-lr",
    "ptrauth-returns",
    "ptrauth-auth-traps",
    "aarch64_pstate_sm_enabled",
    "aarch64_pstate_sm_compatible",
];
/// The caller keeps these only if the callee has them too.
const LICENCES: [&str; 5] =
    ["less-precise-fpmad", "no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math", "unsafe-fp-math"];
/// The caller takes these from the callee.
const DUTIES: [Attr; 3] = [Attr::NoImplicitFloat, Attr::SpeculativeLoadHardening, Attr::NullPointerIsValid];
/// From the weakest.
const STACK_PROTECTION: [Attr; 3] = [Attr::StackProtect, Attr::StackProtectStrong, Attr::StackProtectReq];

#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// Why only `alwaysinline` can force the two together.
    pub conflict: Option<&'static str>,
    /// Whether the caller has more target features, and so may pass vectors in other registers.
    pub widens_target: bool,
    /// The caller's function attributes once the callee is in it.
    pub merged: AttrSet,
}

/// Remembers the answers: a module has few distinct sets of function attributes.
#[derive(Default)]
pub struct Compatibility(Mutex<FxHashMap<(AttrSet, AttrSet), Fit>>);

impl Compatibility {
    pub(super) fn fit(&self, cx: &Context, caller: AttrSet, callee: AttrSet) -> Fit {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry((caller, callee)).or_insert_with(|| {
            let (caller, callee) = (cx.attrs(caller), cx.attrs(callee));
            let differ = |key| caller.string_named(cx, key) != callee.string_named(cx, key);
            let widens_target = differ("target-cpu") || differ("target-features");
            let conflict = match widens_target && !target_includes(cx, caller, callee) {
                true => Some("it needs other target features"),
                false => conflict(cx, caller, callee),
            };
            Fit { conflict, widens_target, merged: cx.attr_set(merge(cx, caller, callee)) }
        })
    }
}

fn conflict(cx: &Context, caller: &Attrs, callee: &Attrs) -> Option<&'static str> {
    let differ = |key: &&str| caller.string_named(cx, key) != callee.string_named(cx, key);
    let mut frame_flags = MUST_AGREE.iter().chain(&[Attr::SafeStack, Attr::ShadowCallStack]);
    if frame_flags.any(|&attr| caller.has(attr) != callee.has(attr)) || STRINGS_THAT_MUST_AGREE.iter().any(differ) {
        return Some("it is instrumented differently");
    }
    if callee.has(Attr::NullPointerIsValid) && !caller.has(Attr::NullPointerIsValid) {
        return Some("it may access null");
    }
    let binds_caller = |key| {
        let name = cx.bytes(key);
        let is_builtin_ban = name.starts_with(b"no-builtin") && caller.string_named(cx, "no-builtins").is_none();
        is_builtin_ban && caller.string(key).is_none()
    };
    if callee.strings().iter().any(|entry| binds_caller(entry.0)) {
        return Some("it forbids library calls");
    }
    let has_matrix_state =
        |key| [&b"aarch64_new_"[..], b"aarch64_pstate_sm_body"].iter().any(|tag| cx.bytes(key).starts_with(tag));
    if callee.strings().iter().any(|entry| has_matrix_state(entry.0)) {
        return Some("it changes the processor's mode");
    }
    let modes = |attrs: &Attrs| {
        let general = attrs.string_named(cx, "denormal-fp-math").unwrap_or(b"ieee");
        [general, attrs.string_named(cx, "denormal-fp-math-f32").unwrap_or(general)].map(|mode| {
            let mut halves = mode.split(|byte| *byte == b',');
            let output = halves.next().unwrap_or_default();
            [output, halves.next().unwrap_or(output)]
        })
    };
    let mut pairs = modes(caller).into_iter().flatten().zip(modes(callee).into_iter().flatten());
    pairs.any(|(ours, theirs)| ours != theirs && theirs != b"dynamic").then_some("it treats denormals differently")
}

fn merge(cx: &Context, caller: &Attrs, callee: &Attrs) -> Attrs {
    let mut merged = caller.clone();
    let is_on = |attrs: &Attrs, key| attrs.string_named(cx, key) == Some(b"true");
    for key in LICENCES.into_iter().filter(|key| is_on(caller, key) && !is_on(callee, key)) {
        merged.set_string(cx.symbol(key), cx.symbol("false"));
    }
    if is_on(callee, "no-jump-tables") {
        merged.set_string(cx.symbol("no-jump-tables"), cx.symbol("true"));
    }
    DUTIES.into_iter().filter(|&attr| callee.has(attr)).for_each(|attr| merged.add(attr));
    // A callee that returns has made progress, so its loops end wherever it stands.
    if !callee.has_any(&[Attr::MustProgress, Attr::WillReturn]) {
        merged.remove(Attr::MustProgress);
    }
    let protection = |attrs: &Attrs| STACK_PROTECTION.iter().rposition(|&attr| attrs.has(attr));
    if let (Some(ours), Some(theirs)) = (protection(caller), protection(callee)) {
        merged.remove_all(&STACK_PROTECTION);
        merged.add(STACK_PROTECTION[ours.max(theirs)]);
    }
    let probe = cx.symbol("probe-stack");
    if let Some(method) = caller.string(probe).or(callee.string(probe)) {
        merged.set_string(probe, method);
    }
    let number = |attrs: &Attrs, key| cx.text(attrs.string(key)?).parse::<u64>().ok();
    let (interval, width) = (cx.symbol("stack-probe-size"), cx.symbol("min-legal-vector-width"));
    if let Some(least) = number(caller, interval).into_iter().chain(number(callee, interval)).min() {
        merged.set_string(interval, cx.symbol(least.to_string()));
    }
    match number(caller, width).zip(number(callee, width)) {
        Some((ours, theirs)) => merged.set_string(width, cx.symbol(ours.max(theirs).to_string())),
        None => merged.remove_string(width),
    }
    merged
}
