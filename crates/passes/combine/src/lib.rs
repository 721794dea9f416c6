//! InstCombine: peephole rewriting and sinking in one reverse-post-order run.
//!
//! Most rewrites are data, in `rules/*.rules`, and the integer ones are proved there. What a rule cannot say (phis,
//! memory, demanded bits, searches of any depth) is Rust. The CFG is never changed.
//!
//! [`driver`] decides what is visited when, and [`visit`] which folds are tried in which order.

mod aggregate;
mod arithmetic;
mod call;
mod cast;
mod compare;
mod control;
mod demanded;
mod distribute;
mod driver;
mod emit;
mod float;
mod freeze;
mod gep;
mod inspect;
mod invert;
mod memory;
mod negate;
mod permutation;
mod phi;
mod rewrite;
mod select;
mod sink;
mod unreachable;
mod vector;
mod visit;

use ferropt_ir::{Body, Env, Inst};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Options, Params, PassError, PassInfo, Remark, RemarkKind, Run};

use crate::driver::{Combiner, Outcome, Start};

pub const PASSES: &[PassInfo] =
    &[PassInfo::function("instcombine", "Rewrites instructions into simpler ones, and sinks them", InstCombine::make)];

pub const FLAGS: &[Flag] = &[MAX_ITERATIONS, LOOP_THRESHOLD, CODE_SINKING];

const MAX_ITERATIONS: Flag =
    Flag::new("instcombine-max-iterations", FlagKind::Number, "Stop instcombine after this many iterations (1)");
const LOOP_THRESHOLD: Flag = Flag::new(
    "instcombine-infinite-loop-threshold",
    FlagKind::Number,
    "Fail if instcombine needs more iterations, counting the last, which changes nothing (no limit)",
);
const CODE_SINKING: Flag =
    Flag::new("instcombine-code-sinking", FlagKind::Switch, "Move instructions to where they are used (true)");

struct InstCombine {
    /// How many iterations may change the function.
    max_iterations: u32,
    /// Whether one more iteration has to change nothing.
    verify_fixpoint: bool,
    loop_threshold: Option<u32>,
    sinks: bool,
}

impl InstCombine {
    fn make(params: &mut Params<'_>, options: &Options) -> Result<Box<dyn FunctionPass>, String> {
        let loop_threshold = options.number(&LOOP_THRESHOLD)?;
        let max_iterations = params.value("max-iterations")?.or(options.number(&MAX_ITERATIONS)?);
        Ok(Box::new(InstCombine {
            max_iterations: max_iterations.or(loop_threshold.map(|_| u32::MAX)).unwrap_or(1),
            verify_fixpoint: params.switch("verify-fixpoint").unwrap_or(false),
            loop_threshold,
            sinks: options.switch(&CODE_SINKING).unwrap_or(true),
        }))
    }
}

impl FunctionPass for InstCombine {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let fail = |what: String| {
            run.fail(PassError::Input(format!("instcombine {what} on function '{}'", env.globals.name(env.id))));
        };
        for iteration in 1..=self.max_iterations.saturating_add(self.verify_fixpoint.into()) {
            if self.loop_threshold.is_some_and(|threshold| iteration > threshold) {
                return fail(format!("needs more than {} iterations", iteration - 1));
            }
            let start = if iteration == 1 { Start::Journal } else { Start::Everything };
            let Outcome { combined, sunk, ran_out_of_fuel, changed } = Combiner::iterate(body, env, start, self.sinks);
            run.count("instcombine", "instructions combined", combined);
            run.count("instcombine", "instructions sunk", sunk.len());
            if run.wants_remarks() {
                remark_on_sinking(body, env, run, sunk);
            }
            run.count("instcombine", "functions left unfinished", ran_out_of_fuel.into());
            let is_checked = self.verify_fixpoint || self.loop_threshold.is_some();
            if ran_out_of_fuel && is_checked || changed && iteration > self.max_iterations {
                return fail(format!(
                    "did not reach a fixpoint after {} iterations",
                    self.max_iterations.min(iteration)
                ));
            }
            if !changed || ran_out_of_fuel {
                return;
            }
        }
    }
}

fn remark_on_sinking(body: &Body, env: Env<'_>, run: &Run, mut sunk: Vec<Inst>) {
    sunk.sort_unstable();
    sunk.dedup();
    for inst in sunk.into_iter().filter(|inst| body.is_placed(*inst)) {
        let remark = Remark::new(RemarkKind::Passed, "instcombine", "Sunk", env, body.loc(inst));
        run.remark(|| remark.arg("Inst", body.opcode(inst).name()).text(" sunk to where it is used"));
    }
}
