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
const MERGE_ARMS: &str = "simplifycfg<switch-range-to-icmp;hoist-common-insts;sink-common-insts>";
const FINAL_CFG: &str = "simplifycfg<switch-range-to-icmp;forward-switch-cond;switch-to-lookup;no-keep-loops;\
                         hoist-common-insts;sink-common-insts>";
const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// The passes of a level, in pipeline syntax.
pub fn level_text(level: Level, phase: Phase) -> String {
    let only = |wanted: bool, passes: &'static str| if wanted { passes } else { "" };
    let is_last = phase != Phase::PreLink;
    let is_for_speed = matches!(level, Level::O2 | Level::O3);
    let stages = match level {
        Level::O0 => return "check-lowered,always-inline".into(),
        Level::O1 => vec![
            format!("check-lowered,globaldce,inferattrs,lower-expect,sroa,{TIDY},globalopt"),
            format!(
                "cgscc(inline,sroa,early-cse<memssa;shallow>,{COMBINE},{TIDY},loop-rotate,licm,memcpyopt,{COMBINE},{TIDY},function-attrs)"
            ),
            only(is_last, "elim-avail-extern").into(),
            format!("globaldce,lower-constant-intrinsics,{TIDY},tailcallelim"),
        ],
        _ => vec![
            format!("check-lowered,globaldce,inferattrs,lower-expect,sroa,{TIDY},early-cse<shallow>"),
            if is_for_speed && is_last { "ipsccp<func-spec>" } else { "ipsccp<no-func-spec>" }.into(),
            format!("globalopt,globaldce,{COMBINE},{TIDY}"),
            format!("cgscc(devirt<4>(inline,function({}),function-attrs))", simplification(level)),
            only(level == Level::O3 || phase == Phase::Link, "argpromotion,sroa").into(),
            "deadargelim,globalopt".into(),
            only(is_last, "elim-avail-extern").into(),
            "globaldce".into(),
            only(is_last, "lower-constant-intrinsics").into(),
            only(is_last && is_for_speed, "loop-unroll").into(),
            format!("{},{COMBINE},tailcallelim,globaldce,constmerge", if is_last { FINAL_CFG } else { TIDY }),
        ],
    };
    stages.into_iter().filter(|stage| !stage.is_empty()).collect::<Vec<_>>().join(",")
}

/// What runs on each function once its callees are inlined.
fn simplification(level: Level) -> String {
    let unswitch = if level == Level::O3 { "simple-loop-unswitch<nontrivial>" } else { "simple-loop-unswitch" };
    [
        format!("sroa,early-cse<memssa;shallow>,jump-threading,correlated-propagation,{TIDY},{COMBINE}"),
        "tailcallelim,reassociate,constraint-elimination".into(),
        format!("loop-rotate,licm,{unswitch},{TIDY},{COMBINE},loop-idiom,indvars,loop-deletion,loop-unroll-full"),
        format!(
            "sroa,gvn,{COMBINE},jump-threading,correlated-propagation,adce,memcpyopt,dse,licm,{MERGE_ARMS},{COMBINE}"
        ),
    ]
    .join(",")
}
