//! The pipelines of the optimization levels.

use ferropt_pass::Level;

/// Where a module stands in its build.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Phase {
    /// It goes to the back end next.
    Default,
    /// It will be linked with others and optimized again.
    PreLink,
    /// It is the linked program.
    Link,
}

impl Phase {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "default" => Some(Self::Default),
            "lto-pre-link" => Some(Self::PreLink),
            "lto" => Some(Self::Link),
            _ => None,
        }
    }
}

const TIDY: &str = "simplifycfg<switch-range-to-icmp>";
const FINAL_CFG: &str = "simplifycfg<switch-range-to-icmp;forward-switch-cond;switch-to-lookup;no-keep-loops;\
                         hoist-common-insts;sink-common-insts>";
const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// The passes of a level, in pipeline syntax.
///
/// Most functions end up inside their callers, so what runs while inlining runs on the same code again at every level
/// of the call graph. Below `-O3` that is only the cheap passes that make sizes and effects visible; the costly ones
/// run once, on the functions that are left.
pub fn level_text(level: Level, phase: Phase) -> String {
    if level == Level::O0 {
        return "check-lowered,always-inline".into();
    }
    let only = |wanted: bool, passes: &str| if wanted { passes.to_owned() } else { String::new() };
    let is_last = phase != Phase::PreLink;
    let is_thorough = level != Level::O1;
    let may_grow = is_last && matches!(level, Level::O2 | Level::O3);
    let while_inlining = only(level == Level::O3, &format!("{},{TIDY},", costly_passes(level)));
    let stages = [
        format!("check-lowered,globaldce,inferattrs,lower-expect,sroa,{TIDY}"),
        only(is_thorough, if may_grow { "ipsccp<func-spec>" } else { "ipsccp<no-func-spec>" }),
        only(is_thorough, "globalopt,globaldce"),
        format!(
            "cgscc(devirt<2>(inline,sroa,early-cse<memssa;shallow>,{COMBINE},{TIDY},{while_inlining}function-attrs))"
        ),
        only(level == Level::O3 || phase == Phase::Link, "argpromotion,sroa"),
        only(is_thorough, "deadargelim"),
        "globalopt".into(),
        only(is_last, "elim-avail-extern"),
        "globaldce".into(),
        only(is_last, "lower-constant-intrinsics"),
        costly_passes(level),
        only(may_grow, "loop-vectorize,loop-unroll"),
        (if is_last { FINAL_CFG } else { TIDY }).into(),
        only(is_thorough, &format!("{COMBINE},tailcallelim,globaldce,constmerge")),
    ];
    stages.into_iter().filter(|stage| !stage.is_empty()).collect::<Vec<_>>().join(",")
}

fn costly_passes(level: Level) -> String {
    if level == Level::O1 {
        return "memcpyopt,loop-rotate,licm".into();
    }
    let (reassociate, nontrivial) = if level == Level::O3 { ("reassociate,", "<nontrivial>") } else { ("", "") };
    format!(
        "jump-threading,correlated-propagation,{TIDY},tailcallelim,{reassociate}constraint-elimination,\
         loop-rotate,licm,simple-loop-unswitch{nontrivial},loop-idiom,indvars,loop-deletion,loop-unroll-full,\
         sroa,gvn,{COMBINE},jump-threading,{TIDY},memcpyopt,dse,adce,{COMBINE}"
    )
}
