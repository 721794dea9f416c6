//! Runs passes on each function after its callees, on all threads.
//!
//! Functions have a fixed [`Order`]. The task of one sees the final code and attributes of those before it, and of all
//! others only the headers from before the phase, so the result is that of running the tasks one by one.

mod forced;
mod order;
mod phase;
mod schedule;
mod task;

use ferropt_ir::{Attr, Module};
use ferropt_pass::{FunctionPipeline, ModulePass, Options, Params, PassError, Run};

use self::phase::Phase;
use crate::inline::Policy;

/// One thing to do to each function.
pub enum CgsccStep {
    /// With `None`, only calls that are marked `alwaysinline`.
    Inline(Option<Policy>),
    InferAttributes,
    Functions(FunctionPipeline),
    /// Runs the steps again, up to so many times, while calls become direct and are inlined.
    Devirtualize(usize, Vec<CgsccStep>),
}

impl CgsccStep {
    /// The step for a pass that works on the call graph; `None` for any other name.
    pub fn named(name: &str, params: &mut Params<'_>, options: &Options) -> Result<Option<Self>, String> {
        Ok(match name {
            "inline" if params.has("only-mandatory") => Some(Self::Inline(None)),
            "inline" => Some(Self::Inline(Some(Policy::new(options)?))),
            "function-attrs" => Some(Self::InferAttributes),
            _ => None,
        })
    }
}

/// The adaptor `cgscc(...)`.
pub struct Cgscc(pub Vec<CgsccStep>);

impl Cgscc {
    fn any_step(steps: &[CgsccStep], test: &impl Fn(&CgsccStep) -> bool) -> bool {
        steps.iter().any(|step| match step {
            CgsccStep::Devirtualize(_, inner) => Self::any_step(inner, test),
            step => test(step),
        })
    }

    /// The function passes, if they follow the inliner and nothing but inference follows them.
    fn after_inlining(&self) -> Option<&FunctionPipeline> {
        let steps = if let [CgsccStep::Devirtualize(_, inner)] = &self.0[..] { inner } else { &self.0 };
        match &steps[..] {
            [CgsccStep::Inline(Some(_)), CgsccStep::Functions(passes)]
            | [CgsccStep::Inline(Some(_)), CgsccStep::Functions(passes), CgsccStep::InferAttributes] => Some(passes),
            _ => None,
        }
    }

    fn only_inlines_marked(&self) -> bool {
        matches!(self.0[..], [CgsccStep::Inline(None)])
    }

    fn has(&self, test: impl Fn(&CgsccStep) -> bool) -> bool {
        Self::any_step(&self.0, &test)
    }
}

impl ModulePass for Cgscc {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        if self.only_inlines_marked() && !module.cx().mentions(Attr::AlwaysInline) {
            return Ok(());
        }
        Phase::run(self, module, run);
        Ok(())
    }

    fn is_required(&self) -> bool {
        true
    }

    fn is_adaptor(&self) -> bool {
        true
    }
}
