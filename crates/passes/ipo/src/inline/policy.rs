//! How much a call site may cost and still be inlined.

use ferropt_ir::attributes::calling_convention;
use ferropt_ir::{Attr, Body, Env, Inst, Opcode};
use ferropt_pass::{Flag, FlagKind, Level, Options};
use smallvec::SmallVec;

use super::callee::Callee;
use super::cost::{self, Estimate, Fact, Summary, Walker};

pub const THRESHOLD: Flag =
    Flag::new("inline-threshold", FlagKind::Number, "The cost up to which a call is inlined (280 at -O2)");
pub const HINT_THRESHOLD: Flag =
    Flag::new("inlinehint-threshold", FlagKind::Number, "The same for callees marked inlinehint (420 at -O2)");
pub const COLD_THRESHOLD: Flag =
    Flag::new("inlinecold-threshold", FlagKind::Number, "The same for callees marked cold (45)");
pub const COLD_SITE_THRESHOLD: Flag =
    Flag::new("inline-cold-callsite-threshold", FlagKind::Number, "The same for calls that rarely run (45)");

const OPTSIZE: i32 = 50;
const MINSIZE: i32 = 5;
const HOT_SITE: i32 = 525;
/// Runs per run of the caller.
const COLD_FREQUENCY: f32 = 0.02;
const HOT_FREQUENCY: f32 = 60.0;
/// The callee goes away, so the module does not grow.
const LAST_CALL_BONUS: i32 = 15_000;
/// Each link of a chain of last calls copies and optimizes all the links below it again.
const LAST_CALL_DEPTH_BUDGET: u32 = 16;
const COLD_CONVENTION_PENALTY: i32 = 2000;
const LOOP_PENALTY: i32 = 25;
/// What a recursive caller's frame may grow by.
const RECURSIVE_FRAME_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    default: i32,
    hint: i32,
    cold: Option<i32>,
    cold_site: i32,
    /// False when the user chose the threshold.
    heeds_size: bool,
    favours_hot_sites: bool,
}

/// One call, as the policy sees it.
pub(super) struct Question<'q> {
    pub body: &'q Body,
    pub env: Env<'q>,
    pub call: Inst,
    pub callee: &'q Callee,
    pub frequency: f32,
    pub is_caller_recursive: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    Always,
    Never(&'static str),
    Weighed { cost: i32, threshold: i32, is_last_call: bool },
}

impl Verdict {
    /// Whether it is yes only because the callee then goes away.
    pub(super) fn counts_on_last_call(self) -> bool {
        matches!(self, Self::Weighed { is_last_call: true, .. })
    }

    pub(super) fn is_yes(self) -> bool {
        match self {
            Self::Always => true,
            Self::Never(_) => false,
            Self::Weighed { cost, threshold, .. } => cost < threshold.max(1),
        }
    }
}

/// A threshold, and the bonuses that may raise it.
#[derive(Clone, Copy)]
struct Allowance {
    base: i32,
    rewards_shape: bool,
    rewards_last_call: bool,
}

impl Allowance {
    /// Code without branches and vector code gain more from their new neighbours.
    fn threshold(self, estimate: &Estimate) -> i32 {
        let vectors = u64::from(estimate.vector_instructions);
        let vector_percent = match u64::from(estimate.instructions) {
            all if vectors > all / 2 => 150,
            all if vectors > all / 10 => 75,
            _ => 0,
        };
        let percent = if self.rewards_shape { vector_percent + if estimate.branches { 0 } else { 50 } } else { 0 };
        self.base + self.base * percent / 100
    }
}

impl Policy {
    pub fn new(options: &Options) -> Result<Self, String> {
        // Keeps sums of thresholds far from overflow.
        let number = |flag| Ok::<_, String>(options.number::<i32>(flag)?.map(|value| value.clamp(-(1 << 22), 1 << 22)));
        let chosen = number(&THRESHOLD)?;
        // Callees are judged before the costly passes have shrunk them, so -O2 allows a quarter more than LLVM's does.
        let (of_level, hint) = match options.level {
            Level::O3 => (300, 420),
            Level::O2 => (280, 420),
            Level::Os => (OPTSIZE, 325),
            Level::Oz => (MINSIZE, 325),
            _ => (225, 325),
        };
        Ok(Self {
            default: chosen.unwrap_or(of_level),
            hint: number(&HINT_THRESHOLD)?.unwrap_or(hint),
            cold: number(&COLD_THRESHOLD)?.or(chosen.is_none().then_some(45)),
            cold_site: number(&COLD_SITE_THRESHOLD)?.unwrap_or(45),
            heeds_size: chosen.is_none(),
            favours_hot_sites: options.level == Level::O3,
        })
    }

    fn allowance(&self, question: &Question<'_>, theirs: Env<'_>) -> Allowance {
        let &Question { body, env, call, frequency, .. } = question;
        let frugal = |base| Allowance { base, rewards_shape: false, rewards_last_call: false };
        let onward =
            if body.opcode(call) == Opcode::Invoke { body.invoke_targets(call).0 } else { body.block_of(call) };
        if body.opcode(body.terminator(onward)) == Opcode::Unreachable {
            return frugal(0);
        }
        let limit = |limit: i32| if self.heeds_size { self.default.min(limit) } else { self.default };
        if env.has(Attr::MinSize) {
            return Allowance { rewards_last_call: true, ..frugal(limit(MINSIZE)) };
        }
        let mut base = if env.has(Attr::OptSize) { limit(OPTSIZE) } else { self.default };
        if theirs.has(Attr::InlineHint) {
            base = base.max(self.hint);
        }
        if self.favours_hot_sites && frequency >= HOT_FREQUENCY && !env.has(Attr::OptSize) {
            base = HOT_SITE;
        } else if frequency < COLD_FREQUENCY {
            return frugal(base.min(self.cold_site));
        } else if theirs.has(Attr::Cold) {
            return frugal(self.cold.map_or(base, |cold| base.min(cold)));
        }
        Allowance { base, rewards_shape: true, rewards_last_call: true }
    }

    /// Most calls are settled by the callee's summary. `is_last_call` is asked only if it would change the verdict.
    pub(super) fn weigh(
        &self,
        question: &Question<'_>,
        walker: &mut Walker,
        is_last_call: impl FnOnce() -> bool,
    ) -> Verdict {
        let &Question { body, env, call, callee, .. } = question;
        let (source, theirs) = (&callee.body, callee.env(env.globals));
        let allowance = self.allowance(question, theirs);
        let mut fixed = -cost::call_cost(body, env, call, theirs);
        if body.op(call).calling_convention() == calling_convention::COLD {
            fixed += COLD_CONVENTION_PENALTY;
        }
        if env.has(Attr::MinSize) && source.block_count() > 1 {
            fixed += LOOP_PENALTY * source.loops().children(None).count() as i32;
        }
        let judge = |estimate: &Estimate, bonus: i32| match estimate {
            Estimate { has_dynamic_alloca: true, .. } => Verdict::Never("it has a dynamic alloca"),
            _ if question.is_caller_recursive && estimate.frame_bytes > RECURSIVE_FRAME_BYTES => {
                Verdict::Never("its frame is too large for a recursive caller")
            }
            _ => Verdict::Weighed {
                cost: estimate.cost.saturating_add(fixed - bonus),
                threshold: allowance.threshold(estimate),
                is_last_call: bonus != 0,
            },
        };
        let summary = callee.summary.get_or_init(|| Summary::new(source, theirs));
        let is_complete = summary.blind.cost <= cost::SUMMARY_LIMIT;
        let mut verdict = judge(&summary.blind, 0);
        if verdict.is_yes() && is_complete {
            return verdict;
        }
        let known =
            |index| cost::argument_fact(body, env, call, index).filter(|fact| summary.could_gain_from(index, *fact));
        let args: SmallVec<(usize, Fact), 8> =
            (0..source.param_count()).filter_map(|index| Some((index, known(index)?))).collect();
        let best_case = Estimate {
            branches: false,
            vector_instructions: summary.blind.vector_instructions.saturating_mul(u32::MAX),
            ..summary.blind
        };
        let limit = allowance.threshold(&best_case).max(1) - fixed;
        if !args.is_empty() || !is_complete && limit >= cost::SUMMARY_LIMIT {
            verdict = judge(&walker.estimate_once(source, theirs, &args, limit), 0);
        }
        let may_be_last = allowance.rewards_last_call && callee.last_call_depth < LAST_CALL_DEPTH_BUDGET;
        if verdict.is_yes() || !may_be_last || !is_last_call() {
            return verdict;
        }
        let quick = if is_complete { Some(summary.blind) } else { walker.guess(source, theirs) };
        let quick = quick.map(|estimate| judge(&estimate, LAST_CALL_BONUS)).filter(|verdict| verdict.is_yes());
        quick
            .unwrap_or_else(|| judge(&walker.estimate(source, theirs, &args, limit + LAST_CALL_BONUS), LAST_CALL_BONUS))
    }
}
