//! Whether a loop is worth unrolling, and how.

use ferropt_analysis::Hints;
use ferropt_analysis::cost::Costs;
use ferropt_analysis::scev::{Count, Scev};
use ferropt_ir::{Arch, Block, Body, DomTree, Env, IdSet, Inst, Loop, LoopNest, Opcode, Value};
use ferropt_utils::bulk::is_bulk_write;
use ferropt_utils::expand;
use ferropt_utils::loop_simplify::has_dedicated_exits;

use super::Unroll;
use crate::copying::copy_size;

/// The comparison and the branch that close a loop, which unrolling does not repeat.
const OVERHEAD: u64 = 2;
/// The size up to which a pragma or a flag is obeyed.
const FORCED_THRESHOLD: u32 = 16 * 1024;
/// The most iterations for which what folds away is counted, and the most that this may multiply the threshold by.
const MAX_FOLDING_TRIPS: u64 = 10;
const MAX_BOOST: u64 = 4;
/// The most iterations of a loop that is unrolled fully though it may leave earlier.
const MAX_UPPER_BOUND: u64 = 8;
/// A partly unrolled loop should still fit the buffer from which processors replay small loops.
const PARTIAL_THRESHOLD: u64 = 28;
const MAX_FACTOR: u64 = 8;
/// The most instructions spent on a trip count before the loop.
const COUNT_BUDGET: u32 = 4;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Fully { trips: u64 },
    Peel { count: u64 },
    Evenly { factor: u64 },
    WithRemainder { factor: u64, backedges: Count },
}

pub(super) struct Plan {
    pub action: Action,
    /// The exiting block whose count the action relies on.
    pub counted_exit: Option<Block>,
}

pub(super) struct Planner<'a, 'm> {
    pub settings: Unroll,
    pub env: Env<'m>,
    pub dom: &'a DomTree,
    pub nest: &'a LoopNest,
    pub scev: Scev<'m>,
    /// How many instructions may still be added unasked.
    pub room: &'a mut u64,
}

/// What is known of one loop.
#[derive(Clone, Copy)]
struct Candidate {
    id: Loop,
    preheader: Block,
    latch: Block,
    /// Without the overhead; at least one.
    size: u64,
    threshold: u64,
    /// The exit with the least constant trip count.
    constant: Option<(Block, u64)>,
}

impl Candidate {
    fn unrolled_size(self, copies: u64) -> u64 {
        self.size.saturating_mul(copies).saturating_add(OVERHEAD)
    }
}

impl Planner<'_, '_> {
    pub fn plan(&mut self, body: &Body, id: Loop) -> Option<Plan> {
        let (env, nest, settings) = (self.env, self.nest, self.settings);
        let (preheader, latch) = (nest.preheader(body, id)?, nest.latch(body, id)?);
        let hints = Hints::of(env, body, nest, id);
        let factor = settings.forced_factor.or(hints.number("unroll.count")).filter(|&factor| factor != 0);
        let is_forced = factor.is_some() || hints.has("unroll.full") || hints.has("unroll.enable");
        let is_unwanted = hints.has("disable_nonforced") || *self.room == 0 && settings.forced_peeling.is_none();
        if hints.has("unroll.disable") || factor == Some(1) || !is_forced && is_unwanted {
            return None;
        }
        let threshold = match () {
            () if is_forced || settings.forced_peeling.is_some() => FORCED_THRESHOLD,
            () if env.optimizes_for_size() => 0,
            () => settings.threshold,
        };
        let size = copy_size(env, body, nest.blocks(id), settings.threshold.max(threshold).saturating_mul(2))?;
        let mut candidate = Candidate {
            id,
            preheader,
            latch,
            size: u64::from(size).saturating_sub(OVERHEAD).max(1),
            threshold: threshold.into(),
            constant: None,
        };
        candidate.constant = self.least_constant_exit(body, candidate);
        let may_peel = settings.peels && !hints.has("peeled.disable");
        let plan = match (settings.forced_peeling.filter(|&count| count != 0), factor) {
            (Some(count), _) => {
                let fits = may_peel && candidate.unrolled_size(count) < candidate.threshold;
                fits.then_some(Plan { action: Action::Peel { count }, counted_exit: None })
            }
            (_, Some(factor)) if candidate.constant.is_none_or(|exit| factor < exit.1) => {
                self.forced(body, candidate, factor)
            }
            _ => self.fully(body, candidate, hints.has("unroll.full")).or_else(|| {
                let peeled = may_peel.then(|| self.peeled(body, candidate)).flatten();
                peeled.or_else(|| self.partly(body, candidate, hints, is_forced))
            }),
        };
        let plan = plan.filter(|_| self.has_plain_exits(body, id))?;
        let copies = match plan.action {
            Action::Fully { trips } => trips - 1,
            Action::Peel { count } => count,
            Action::Evenly { factor } | Action::WithRemainder { factor, .. } => factor,
        };
        *self.room = self.room.saturating_sub(candidate.unrolled_size(copies) + copies * OVERHEAD);
        Some(plan)
    }

    fn has_plain_exits(&self, body: &Body, id: Loop) -> bool {
        let is_plain =
            |&exit: &Block| !body.is_exception_pad(exit) || body.opcode(body.first_non_phi(exit)) == Opcode::LandingPad;
        has_dedicated_exits(body, self.nest, id) && self.nest.exit_blocks(body, id).iter().all(is_plain)
    }

    /// The count of an exit whose branch runs once in each iteration.
    fn exit_count(&mut self, body: &Body, candidate: Candidate, exiting: Block) -> Option<Count> {
        let (_, if_true, if_false) = body.conditional_branch(exiting)?;
        let stays = |target| self.nest.contains(candidate.id, target);
        let is_counted = stays(if_true) != stays(if_false)
            && self.nest.loop_of(exiting) == Some(candidate.id)
            && self.dom.dominates(exiting, candidate.latch);
        is_counted.then(|| self.scev.exit_count(body, candidate.id, exiting))?
    }

    fn least_constant_exit(&mut self, body: &Body, candidate: Candidate) -> Option<(Block, u64)> {
        let exiting = self.nest.exiting_blocks(body, candidate.id);
        let trips = |exiting: Block| {
            let count = self.exit_count(body, candidate, exiting)?;
            Some((exiting, u64::try_from(self.scev.as_constant(count.expr)? + 1).ok()?))
        };
        exiting.into_iter().filter_map(trips).min_by_key(|exit| exit.1)
    }

    fn fully(&mut self, body: &Body, candidate: Candidate, is_asked_for: bool) -> Option<Plan> {
        let (counted_exit, trips) = match candidate.constant {
            Some((exiting, trips)) => (Some(exiting), trips),
            None if is_asked_for || self.settings.by_upper_bound && !self.has_calls(body, candidate.id) => {
                let bound = self.scev.max_backedge_count(body, candidate.id).filter(|&bound| bound < MAX_UPPER_BOUND);
                (None, bound? + 1)
            }
            None => return None,
        };
        let fits = trips == 1
            || candidate.unrolled_size(trips) < candidate.threshold
            || trips <= MAX_FOLDING_TRIPS && self.fits_when_folded(body, candidate, trips);
        (fits && trips <= self.settings.max_full_trips)
            .then_some(Plan { action: Action::Fully { trips }, counted_exit })
    }

    /// Lets a loop be the larger, the more of it turns into constants once its counters are known.
    fn fits_when_folded(&self, body: &Body, candidate: Candidate, trips: u64) -> bool {
        if !self.nest.is_innermost(candidate.id) {
            return false;
        }
        let (costs, header) = (Costs::new(self.env), self.nest.header(candidate.id));
        let mut counters: Vec<Inst> =
            body.phis(header).filter(|&phi| body.incoming_value(phi, candidate.preheader).is_const()).collect();
        loop {
            let mut known: IdSet<Inst> = counters.iter().copied().collect();
            let is_known = |known: &IdSet<Inst>, value: Value| {
                value.as_inst().map_or(!value.is_local(), |inst| known.contains(inst))
            };
            let mut left = 0;
            for inst in self.nest.blocks(candidate.id).iter().flat_map(|&block| body.insts(block)) {
                let (opcode, operands) = (body.opcode(inst), body.operands(inst));
                let may_fold =
                    opcode.is_pure() || opcode.is_terminator() && !opcode.is_call() || self.reads_table(body, inst);
                if may_fold && operands.iter().all(|&operand| is_known(&known, operand)) {
                    known.insert(inst);
                } else if opcode != Opcode::Gep || !operands[1..].iter().all(|&index| is_known(&known, index)) {
                    left += u64::from(costs.size(body, inst));
                }
            }
            let count = counters.len();
            counters.retain(|&phi| is_known(&known, body.incoming_value(phi, candidate.latch)));
            if counters.len() == count {
                let boosted = candidate.threshold * (candidate.size + OVERHEAD) / left.max(1);
                return left * trips < boosted.min(MAX_BOOST * candidate.threshold);
            }
        }
    }

    fn reads_table(&self, body: &Body, inst: Inst) -> bool {
        let table = || body.operand(body.def(body.operand(inst, 0), Opcode::Gep)?, 0).as_global();
        body.opcode(inst) == Opcode::Load
            && table().is_some_and(|id| self.env.globals.constant_initializer(id).is_some())
    }

    fn has_calls(&self, body: &Body, id: Loop) -> bool {
        let costs = Costs::new(self.env);
        // Even a small `memcpy` becomes several instructions.
        let is_call = |inst| costs.is_real_call(body, inst) || is_bulk_write(body, inst);
        self.nest.blocks(id).iter().flat_map(|&block| body.insts(block)).any(is_call)
    }

    /// Peels one iteration if a phi is invariant from then on.
    fn peeled(&self, body: &Body, candidate: Candidate) -> Option<Plan> {
        let settles = |phi: Inst| {
            let later = body.incoming_value(phi, candidate.latch);
            self.nest.is_invariant(body, candidate.id, later) && later != body.incoming_value(phi, candidate.preheader)
        };
        let pays = self.nest.is_innermost(candidate.id)
            && candidate.unrolled_size(2) <= candidate.threshold
            && body.phis(self.nest.header(candidate.id)).any(settles);
        pays.then_some(Plan { action: Action::Peel { count: 1 }, counted_exit: None })
    }

    /// Unrolls by a factor that was asked for. Where no count helps, each copy keeps its exit test.
    fn forced(&mut self, body: &Body, candidate: Candidate, factor: u64) -> Option<Plan> {
        if !self.settings.partly || candidate.unrolled_size(factor) >= candidate.threshold {
            return None;
        }
        let counted_exit = candidate.constant.filter(|exit| exit.1.is_multiple_of(factor)).map(|exit| exit.0);
        let needs_remainder = counted_exit.is_none() && factor.is_power_of_two() && self.settings.at_run_time;
        let with_remainder = needs_remainder.then(|| self.with_remainder(body, candidate, factor, u32::MAX)).flatten();
        with_remainder.or(Some(Plan { action: Action::Evenly { factor }, counted_exit }))
    }

    fn partly(&mut self, body: &Body, candidate: Candidate, hints: Hints, is_forced: bool) -> Option<Plan> {
        let is_tuned = self.env.cx.target().arch == Arch::X86_64 && candidate.threshold != 0;
        if !self.settings.partly || hints.has("unroll.full") || !self.nest.is_innermost(candidate.id) {
            return None;
        }
        let room = if is_forced { candidate.threshold } else { PARTIAL_THRESHOLD };
        let most = ((room - OVERHEAD) / candidate.size).min(MAX_FACTOR);
        if most < 2 || !is_forced && (!is_tuned || self.has_calls(body, candidate.id)) {
            return None;
        }
        if let Some((exiting, trips)) = candidate.constant
            && let Some(factor) = (2..=most).rfind(|&factor| trips.is_multiple_of(factor))
        {
            return Some(Plan { action: Action::Evenly { factor }, counted_exit: Some(exiting) });
        }
        let is_short = self.scev.max_backedge_count(body, candidate.id).is_some_and(|bound| bound < MAX_UPPER_BOUND);
        let has_one_exit = self.nest.exit_edges(body, candidate.id).count() == 1;
        if !self.settings.at_run_time || hints.has("unroll.runtime.disable") || is_short || !has_one_exit {
            return None;
        }
        self.with_remainder(body, candidate, 1 << most.ilog2(), COUNT_BUDGET)
    }

    fn with_remainder(&mut self, body: &Body, candidate: Candidate, factor: u64, budget: u32) -> Option<Plan> {
        let backedges =
            self.exit_count(body, candidate, candidate.latch).filter(|count| factor.ilog2() < count.width)?;
        let is_cheap = expand::cost(&self.scev, backedges.expr, candidate.id) <= budget;
        is_cheap.then_some(Plan {
            action: Action::WithRemainder { factor, backedges },
            counted_exit: Some(candidate.latch),
        })
    }
}
