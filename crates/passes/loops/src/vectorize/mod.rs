//! `loop-vectorize`: does several iterations at a time of a counted loop that branches only to leave.
//!
//! The original stays, after the vector loop. It does the iterations that are left over, or all of them if its accesses
//! turn out to overlap.

mod cost;
mod dependence;
mod emit;
mod shape;

use ferropt_analysis::Hints;
use ferropt_analysis::alias::AliasAnalysis;
use ferropt_analysis::scev::{Expr, Scev};
use ferropt_ir::{Body, Env, Loop, Type};
use ferropt_pass::{Flag, FlagKind, FunctionPass, PassInfo, Run};
use ferropt_utils::expand::{self, expand};
use ferropt_utils::lcssa::close_for_copying;

use self::cost::VectorUnit;
use self::dependence::Checks;
use self::shape::Shape;
use crate::rounds::in_rounds;

pub const PASS: PassInfo =
    PassInfo::function("loop-vectorize", "Runs several iterations of a simple loop at a time", |params, options| {
        let forced_lanes = options.number(&FORCED_WIDTH)?.filter(|&lanes| lanes != 0);
        if forced_lanes.is_some_and(|lanes| !is_lane_count(lanes)) {
            return Err(format!("-{} is a power of two, up to {MAX_LANES}", FORCED_WIDTH.name));
        }
        let only_forced =
            params.switch("vectorize-forced-only") == Some(true) || options.switch(&ENABLE) == Some(false);
        Ok(Box::new(Vectorize { only_forced, forced_lanes }))
    });

pub const ENABLE: Flag =
    Flag::new("vectorize-loops", FlagKind::Switch, "Lets loop-vectorize take loops without a pragma (true)");
pub const FORCED_WIDTH: Flag =
    Flag::new("force-vector-width", FlagKind::Number, "Makes loop-vectorize use this many lanes, whatever it costs");

const MAX_LANES: u64 = 64;
/// The most instructions spent on the trip count and the overlap checks before the loop.
const SETUP_BUDGET: u32 = 32;
/// A loop that is known to be shorter does not earn its overlap checks.
const MIN_CHECKED_TRIPS: u64 = 16;

fn is_lane_count(lanes: u64) -> bool {
    lanes.is_power_of_two() && lanes <= MAX_LANES
}

struct Vectorize {
    only_forced: bool,
    forced_lanes: Option<u64>,
}

struct Plan {
    shape: Shape,
    lanes: u32,
    backedges: Expr,
    checks: Checks,
}

impl FunctionPass for Vectorize {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        in_rounds(body, env, |body, round| {
            let Some(unit) = VectorUnit::of(env) else { return };
            let (nest, mut scev, mut aliases) = (round.nest, Scev::new(env, body), AliasAnalysis::new(env));
            let innermost = nest.iter().filter(|&id| nest.is_innermost(id));
            let plans: Vec<(Loop, Plan)> =
                innermost.filter_map(|id| Some((id, self.plan(body, id, unit, &mut scev, &mut aliases)?))).collect();
            // These stand in instructions of their own, so that closing an earlier loop updates them.
            let prepare = |(_, plan): &(Loop, Plan)| {
                let jump = body.terminator(plan.shape.preheader);
                let count = expand(body, &mut scev, plan.backedges, Type::I64, jump);
                let count = if count.is_const() { count } else { body.before(jump).freeze(count) };
                (count, plan.checks.emit(body, &mut scev, jump))
            };
            let guards: Vec<_> = plans.iter().map(prepare).collect();
            for (id, plan) in &plans {
                if plan.shape.shared_exit(body).is_some() {
                    close_for_copying(body, round.dom, nest, *id);
                }
            }
            for ((_, plan), (backedges, overlaps)) in plans.iter().zip(guards) {
                emit::vectorize(body, env, &plan.shape, plan.lanes, backedges, overlaps);
            }
            run.count("loop-vectorize", "loops vectorized", plans.len());
        });
    }
}

impl Vectorize {
    fn plan(
        &self,
        body: &Body,
        id: Loop,
        unit: VectorUnit,
        scev: &mut Scev,
        aliases: &mut AliasAnalysis,
    ) -> Option<Plan> {
        let (env, nest) = (scev.env(), scev.nest().clone());
        let hints = Hints::of(env, body, &nest, id);
        let forced_lanes = hints.number("vectorize.width").filter(|&lanes| is_lane_count(lanes)).or(self.forced_lanes);
        let is_forced = forced_lanes.is_some() || hints.has("vectorize.enable");
        let is_refused = hints.number("vectorize.enable") == Some(0) || forced_lanes == Some(1);
        let is_unwanted = self.only_forced || hints.has("disable_nonforced") || env.optimizes_for_size();
        if is_refused || hints.has("isvectorized") || is_unwanted && !is_forced {
            return None;
        }
        let shape = Shape::of(body, scev, id)?;
        let backedges = scev.backedge_count(body, id).filter(|count| count.width <= 64)?.expr;
        let most_trips = scev.max_backedge_count(body, id).map_or(u64::MAX, |bound| bound.saturating_add(1));
        let lanes = forced_lanes.map_or_else(|| unit.lanes(body, &shape, most_trips), |lanes| lanes as u32);
        if most_trips < lanes.into() || !is_forced && !unit.pays(env, body, &shape, lanes) {
            return None;
        }
        let checks = Checks::needed(body, scev, aliases, &shape, lanes, backedges)?;
        let setup = expand::cost(scev, backedges, id) + checks.cost(scev, id);
        let earns_setup = setup <= SETUP_BUDGET && (checks.is_empty() || most_trips >= MIN_CHECKED_TRIPS);
        (is_forced || earns_setup).then_some(Plan { shape, lanes, backedges, checks })
    }
}
