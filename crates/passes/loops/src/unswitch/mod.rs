//! `simple-loop-unswitch`: moves a branch whose condition is the same in every iteration before the loop.
//!
//! That is trivial if one side leaves the loop before anything has happened. Otherwise the loop is copied, and each
//! copy keeps one side.

mod copied;
mod trivial;

use ferropt_analysis::Query;
use ferropt_ir::{Body, Env, Inst, Loop, LoopNest, Type, Value};
use ferropt_pass::{Flag, FlagKind, FunctionPass, PassInfo, Run};
use smallvec::SmallVec;

use crate::rounds::in_rounds;

pub const PASS: PassInfo =
    PassInfo::function("simple-loop-unswitch", "Moves invariant branches out of loops", |params, options| {
        let copies = params.switch("nontrivial").or(options.switch(&ENABLE_NONTRIVIAL)).unwrap_or(false);
        let threshold = options.number(&THRESHOLD)?.unwrap_or(50);
        Ok(Box::new(Unswitch {
            trivial: params.switch("trivial").unwrap_or(true),
            threshold: copies.then_some(threshold),
        }))
    });

pub const ENABLE_NONTRIVIAL: Flag =
    Flag::new("enable-nontrivial-unswitch", FlagKind::Switch, "Lets simple-loop-unswitch copy loops (false)");
pub const THRESHOLD: Flag =
    Flag::new("unswitch-threshold", FlagKind::Number, "The most code that unswitching one branch may add (50)");

/// How many `and`s or `or`s are searched for an invariant operand.
const CONDITION_BUDGET: usize = 8;

struct Unswitch {
    trivial: bool,
    /// `None` if loops are not copied.
    threshold: Option<u32>,
}

enum Plan {
    Trivial,
    /// The branch or `select` for whose condition the loop is copied.
    Copy(Inst),
}

impl FunctionPass for Unswitch {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let threshold = self.threshold.filter(|_| !env.optimizes_for_size() && !env.cx.target().is_gpu());
        // Copying stops when the function has about doubled.
        let max_insts = 2 * body.inst_count() + 4 * threshold.unwrap_or(0) as usize;
        in_rounds(body, env, |body, round| {
            let (dom, nest) = (round.dom, round.nest);
            let plans = round.plan(|id| {
                let scope = Scope { env, nest, id };
                nest.preheader(body, id)?;
                if self.trivial && scope.has_trivial_exit(body) {
                    return Some(Plan::Trivial);
                }
                scope.best_to_copy_for(body, dom, threshold.filter(|_| body.inst_count() < max_insts)?).map(Plan::Copy)
            });
            round.close(body, &plans);
            for (id, plan) in plans {
                let scope = Scope { env, nest, id };
                let (what, count) = match plan {
                    Plan::Trivial => ("exits moved out of loops", scope.unswitch_exits(body)),
                    Plan::Copy(user) => ("loops copied", usize::from(scope.unswitch_by_copying(body, user))),
                };
                run.count("simple-loop-unswitch", what, count);
                if count != 0 && threshold.is_some() {
                    round.revisit(nest.header(id));
                }
            }
        });
    }
}

/// One loop of a round.
#[derive(Clone, Copy)]
struct Scope<'a> {
    env: Env<'a>,
    nest: &'a LoopNest,
    id: Loop,
}

impl Scope<'_> {
    fn is_invariant(self, body: &Body, value: Value) -> bool {
        self.nest.is_invariant(body, self.id, value)
    }

    /// An invariant whose being `outcome` makes `condition` that too: itself, or an operand of its `or`s or `and`s.
    fn deciding_invariant(self, body: &Body, condition: Value, outcome: bool) -> Option<Value> {
        let mut pending: SmallVec<Value, 8> = [condition].into();
        for _ in 0..2 * CONDITION_BUDGET {
            let value = pending.pop()?;
            if !self.is_invariant(body, value) {
                let operands = Query::new(self.env, body).both_needed_for(value, !outcome);
                pending.extend(operands.into_iter().flat_map(|(first, second)| [second, first]));
            } else if !value.is_const() && body.ty(value) == Type::I1 {
                return Some(value);
            }
        }
        None
    }

    /// A value that may be branched on before `point`, where the program perhaps did not.
    fn frozen(self, body: &mut Body, value: Value, point: Inst) -> Value {
        if Query::new(self.env, body).never_undef_or_poison(value) {
            return value;
        }
        body.before(point).freeze(value)
    }

    fn replace_inside(self, body: &mut Body, old: Value, new: Value) {
        let slots: SmallVec<_, 8> =
            body.uses(old).filter(|&slot| self.nest.contains(self.id, body.block_of(body.user(slot)))).collect();
        slots.into_iter().for_each(|slot| body.set_use(slot, new));
    }
}
