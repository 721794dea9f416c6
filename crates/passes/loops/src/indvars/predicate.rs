//! In a loop without side effects, an exit that will be taken may as well be taken in the first iteration, unless
//! something after it uses the loop's values. Its test becomes "is my count the loop's count?", which is invariant.

use ferropt_analysis::scev::{Count, Exit};
use ferropt_ir::{Block, Pred, Type, Value};
use ferropt_utils::expand::{cost, expand};
use smallvec::SmallVec;

use super::Simplifier;
use crate::deletion::is_quiet_and_finite;

/// How many instructions before the loop may replace one test inside it.
const MAX_COST_PER_EXIT: u32 = 6;

impl Simplifier<'_, '_> {
    /// Returns whether every exit was rewritten, so that the loop never repeats.
    pub(super) fn predicate_exits(&mut self) -> bool {
        let exits: SmallVec<Exit, 4> = SmallVec::from(self.scev.exits(self.body, self.id));
        let Some(total) = self.scev.backedge_count(self.body, self.id).filter(|_| exits.len() > 1) else {
            return false;
        };
        let taken: SmallVec<(Block, Count), 4> =
            exits.iter().filter_map(|exit| Some((exit.block, exit.limit?))).collect();
        if taken.len() < 2
            || !exits.iter().all(|exit| exit.is_exact || exit.limit.is_none())
            || !is_quiet_and_finite(self.body, self.scev, self.id)
        {
            return false;
        }
        let is_closed = !self.leaks_values();
        let leading = taken.iter().map_while(|&(block, count)| {
            let (_, if_true, if_false) = self.body.conditional_branch(block)?;
            let leaves_if_true = !self.nest.contains(self.id, if_true);
            let target = if leaves_if_true { if_true } else { if_false };
            (is_closed || self.ends_without_loop_values(target)).then_some((block, count, leaves_if_true))
        });
        let leading: SmallVec<_, 4> = leading.collect();
        let is_complete = leading.len() == taken.len();
        let is_cheap = cost(self.scev, total.expr, self.id) <= MAX_COST_PER_EXIT * leading.len() as u32;
        if leading.is_empty() || !is_complete && !is_cheap {
            return false;
        }
        let (ty, point) = (Type::int(total.width), self.body.terminator(self.preheader));
        let total = expand(self.body, self.scev, total.expr, ty, point);
        for (index, &(block, count, leaves_if_true)) in leading.iter().enumerate() {
            let condition = if index + 1 == taken.len() {
                Value::bool(leaves_if_true)
            } else {
                let own = expand(self.body, self.scev, count.expr, ty, point);
                self.body.before(point).compare(if leaves_if_true { Pred::Eq } else { Pred::Ne }, own, total)
            };
            let branch = self.body.terminator(block);
            self.replaced.extend(self.body.operand(branch, 0).as_inst());
            self.body.set_operand(branch, 0, condition);
        }
        self.run.count("indvars", "exits tested before their loop", leading.len());
        is_complete
    }

    /// Whether a block ends the function, as a failed check does, and needs nothing that the loop computes.
    fn ends_without_loop_values(&self, block: Block) -> bool {
        let mut operands = self.body.insts(block).flat_map(|inst| self.body.operands(inst));
        self.body.successors(block).next().is_none()
            && operands.all(|value| self.nest.is_invariant(self.body, self.id, *value))
    }
}
