//! What a pass is, and the runner that times, dumps, verifies and bisects passes.
//!
//! A pass never says whether it changed anything, and never invalidates an analysis: [`Body`] counts its versions.
//! A crate of passes exports two tables, `PASSES: &[PassInfo]` and `FLAGS: &[Flag]`.
//!
//! ```
//! use ferropt_ir::{Body, Env, Opcode};
//! use ferropt_pass::{FunctionPass, PassInfo, Run};
//!
//! struct CountLoads;
//!
//! impl FunctionPass for CountLoads {
//!     fn run(&self, body: &mut Body, _: Env<'_>, run: &Run) {
//!         run.count("count-loads", "loads seen", body.count_of(Opcode::Load));
//!     }
//! }
//!
//! const PASS: PassInfo = PassInfo::function("count-loads", "Counts loads", |_, _| Ok(Box::new(CountLoads)));
//! ```

mod current;
mod options;
mod params;
mod progress;
mod remarks;
mod run;
mod runner;
mod snapshot;
mod timing;

use ferropt_ir::{Body, Env, Module};

pub use self::current::current_fault;
pub use self::options::{Flag, FlagKind, Level, Options};
pub use self::params::Params;
pub use self::progress::Progress;
pub use self::remarks::{Remark, RemarkKind, SourceLocation};
pub use self::run::{Findings, Run, Settings, Tools};
pub use self::runner::{FunctionPipeline, Pipeline};
pub use self::snapshot::{Snapshot, SnapshotBlock};
pub use self::timing::{PassTime, Times};

/// Rewrites one function. Many run at once, so the result may depend only on the arguments.
pub trait FunctionPass: Send + Sync {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run);

    /// A required pass also runs on `optnone` functions, and is never skipped.
    fn is_required(&self) -> bool {
        false
    }

    /// Whether it never edits the body, so that what was verified stays so.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Whether it writes to the log, so that functions must come one by one.
    fn prints(&self) -> bool {
        false
    }
}

/// Rewrites a whole module, and does its per-function work in parallel on the current rayon pool.
/// It must leave `optnone` functions alone.
pub trait ModulePass: Send + Sync {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError>;

    /// A required pass is never skipped by bisection.
    fn is_required(&self) -> bool {
        false
    }

    /// Whether it only runs other passes, which the runner times and dumps in its place.
    fn is_adaptor(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PassError {
    /// The module or a flag is at fault.
    #[error("{0}")]
    Input(String),
    /// A pass panicked, or left invalid IR.
    #[error("internal error in pass '{pass}'{}: {message}", function.as_ref().map(|name| format!(" on function '{name}'")).unwrap_or_default())]
    Fault { pass: String, function: Option<String>, message: String },
}

/// Makes a pass from its `<parameters>` and the flags, or says what is wrong with them.
pub type Factory<P> = fn(&mut Params<'_>, &Options) -> Result<Box<P>, String>;

#[derive(Clone, Copy)]
pub enum PassKind {
    Function(Factory<dyn FunctionPass>),
    Module(Factory<dyn ModulePass>),
}

/// A row of the table of passes.
#[derive(Clone, Copy)]
pub struct PassInfo {
    /// As in a pipeline, without parameters. `print<loops>` and its kin are whole names.
    pub name: &'static str,
    /// One line for `-print-passes`.
    pub summary: &'static str,
    pub kind: PassKind,
}

impl PassInfo {
    pub const fn function(name: &'static str, summary: &'static str, make: Factory<dyn FunctionPass>) -> Self {
        Self { name, summary, kind: PassKind::Function(make) }
    }

    pub const fn module(name: &'static str, summary: &'static str, make: Factory<dyn ModulePass>) -> Self {
        Self { name, summary, kind: PassKind::Module(make) }
    }
}
