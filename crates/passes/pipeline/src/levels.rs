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

/// The passes of a level, in pipeline syntax.
pub fn level_text(level: Level, _phase: Phase) -> String {
    if level == Level::O0 {
        return "check-lowered,always-inline".into();
    }
    "check-lowered,globaldce,lower-expect,simplifycfg,sroa,early-cse,always-inline,\
     sroa,early-cse,simplifycfg,instcombine,simplifycfg,globaldce"
        .into()
}
