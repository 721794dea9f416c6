//! `loop-unroll-full` and `loop-unroll`.
//!
//! A loop with a small, known trip count is replaced by its iterations. `loop-unroll` also peels a first iteration
//! that differs from the rest, and repeats the body of a tiny loop so that its branch runs less often.

mod chain;
mod plan;

use ferropt_analysis::scev::Scev;
use ferropt_ir::{Body, Env, Type};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Level, Options, Params, PassInfo, Run};
use ferropt_utils::expand::expand;

use self::chain::Original;
use self::plan::{Action, Planner};
use crate::rounds::in_rounds;

pub const FULL: PassInfo =
    PassInfo::function("loop-unroll-full", "Replaces short loops by their iterations", |_, options| {
        Ok(Box::new(Unroll::only_fully(options, options.level)?))
    });

pub const PASS: PassInfo =
    PassInfo::function("loop-unroll", "Unrolls loops fully or partly, and peels them", |params, options| {
        Ok(Box::new(Unroll::new(params, options)?))
    });

pub const THRESHOLD: Flag =
    Flag::new("unroll-threshold", FlagKind::Number, "The size below which a loop is unrolled fully (150; 300 at -O3)");
pub const COUNT: Flag = Flag::new("unroll-count", FlagKind::Number, "Makes loop-unroll unroll every loop this often");
pub const PEEL_COUNT: Flag =
    Flag::new("unroll-peel-count", FlagKind::Number, "Makes loop-unroll peel this many iterations off every loop");
pub const RUNTIME: Flag = Flag::new(
    "unroll-runtime",
    FlagKind::Switch,
    "Lets loop-unroll unroll loops whose trip count is not constant (true)",
);

/// Once a run has added so many instructions to a function, it unrolls only where that is asked for.
const GROWTH_BUDGET: u64 = 20_000;

#[derive(Clone, Copy)]
struct Unroll {
    name: &'static str,
    threshold: u32,
    max_full_trips: u64,
    /// Whether a loop that only has a small bound on its trip count is unrolled fully.
    by_upper_bound: bool,
    partly: bool,
    at_run_time: bool,
    peels: bool,
    forced_factor: Option<u64>,
    forced_peeling: Option<u64>,
}

impl Unroll {
    fn only_fully(options: &Options, level: Level) -> Result<Self, String> {
        Ok(Self {
            name: "loop-unroll-full",
            threshold: options.number(&THRESHOLD)?.unwrap_or(if level == Level::O3 { 300 } else { 150 }),
            max_full_trips: u64::MAX,
            by_upper_bound: false,
            partly: false,
            at_run_time: false,
            peels: false,
            forced_factor: None,
            forced_peeling: None,
        })
    }

    fn new(params: &mut Params, options: &Options) -> Result<Self, String> {
        let named = Level::ALL[..4].iter().copied().filter(|level| params.has(level.name())).reduce(|_, last| last);
        Ok(Self {
            name: "loop-unroll",
            max_full_trips: params.value("full-unroll-max")?.unwrap_or(u64::MAX),
            by_upper_bound: params.switch("upperbound").unwrap_or(true),
            partly: params.switch("partial").unwrap_or(true),
            at_run_time: params.switch("runtime").or(options.switch(&RUNTIME)).unwrap_or(true),
            peels: params.switch("peeling").unwrap_or(true),
            forced_factor: options.number(&COUNT)?,
            forced_peeling: options.number(&PEEL_COUNT)?,
            ..Self::only_fully(options, named.unwrap_or(options.level))?
        })
    }
}

impl FunctionPass for Unroll {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let mut room = GROWTH_BUDGET;
        in_rounds(body, env, |body, round| {
            let (dom, nest) = (round.dom, round.nest);
            let mut planner = Planner { settings: *self, env, dom, nest, scev: Scev::new(env, body), room: &mut room };
            let mut holds_counts = false;
            let plans = round.plan(|id| {
                if !holds_counts {
                    planner.scev.forget_if_large();
                }
                planner
                    .plan(body, id)
                    .inspect(|plan| holds_counts |= matches!(plan.action, Action::WithRemainder { .. }))
            });
            // A count stands in an instruction of its own, so that closing an earlier loop updates it.
            let mut counts = Vec::new();
            for (id, plan) in &plans {
                if let (Action::WithRemainder { backedges, .. }, Some(preheader)) =
                    (plan.action, nest.preheader(body, *id))
                {
                    let jump = body.terminator(preheader);
                    let count = expand(body, &mut planner.scev, backedges.expr, Type::int(backedges.width), jump);
                    counts.push(body.before(jump).freeze(count));
                }
            }
            round.close(body, &plans);
            let mut counts = counts.into_iter();
            for (id, plan) in plans {
                let original =
                    Original::new(env, body, nest, id, plan.counted_exit).expect("a planned loop is simplified");
                let what = match plan.action {
                    Action::Fully { trips } => {
                        original.unroll_fully(body, trips);
                        "loops unrolled fully"
                    }
                    Action::Peel { count } => {
                        original.peel(body, count);
                        "loops peeled"
                    }
                    Action::Evenly { factor } => {
                        original.unroll_evenly(body, factor);
                        "loops unrolled partly"
                    }
                    Action::WithRemainder { factor, .. } => {
                        original.unroll_with_remainder(body, factor, counts.next().expect("its count was expanded"));
                        "loops unrolled with a remainder"
                    }
                };
                run.count(self.name, what, 1);
                // Copies of inner loops may now have constant trip counts, and a peeled loop may still be unrolled.
                if !nest.is_innermost(id) || matches!(plan.action, Action::Peel { .. }) {
                    round.revisit(nest.header(id));
                }
            }
        });
    }
}
