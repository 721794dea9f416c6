//! Turns the latch's `i < n` into `i != n`. Only then can a code generator count down to zero, or test another
//! counter instead and drop this one.

use ferropt_analysis::scev::{AtomKind, Expr};
use ferropt_ir::{Opcode, Pred};
use ferropt_utils::expand::{cost, expand};

use super::Simplifier;

/// How many instructions the counter's last value may take.
const MAX_COST: u32 = 1;

impl Simplifier<'_, '_> {
    pub(super) fn test_for_equality(&mut self) -> Option<()> {
        let (condition, if_true, _) =
            self.body.conditional_branch(self.latch).filter(|_| self.nest.is_innermost(self.id))?;
        let compare =
            self.body.def(condition, Opcode::ICmp).filter(|compare| !self.body.op(*compare).pred().is_equality())?;
        let operands = [0, 1].map(|index| self.body.operand(compare, index));
        let counter = match operands.map(|operand| self.nest.is_invariant(self.body, self.id, operand)) {
            [false, true] => operands[0],
            [true, false] => operands[1],
            _ => return None,
        };
        let (ty, expr) = (self.body.ty(counter), self.scev.of(self.body, counter)?);
        let count =
            self.scev.exit_count(self.body, self.id, self.latch).filter(|count| Some(count.width) <= ty.int_width())?;
        // With a step of one, the counter takes no value twice.
        let (_, step) = self.scev.affine(expr, self.id)?;
        self.scev.as_constant(step).filter(|step| step.abs() == 1)?;
        let last = self.scev.at_iteration(expr, self.id, count)?;
        let last = self.scev.reduce(last, ty.int_width()?);
        if !self.body.has_one_use(compare) || cost(self.scev, last, self.id) > MAX_COST || self.counts_outer_loop(last)
        {
            return None;
        }
        let last = expand(self.body, self.scev, last, ty, self.body.terminator(self.preheader));
        let pred = if if_true == self.header() { Pred::Ne } else { Pred::Eq };
        let test = self.body.before(compare).compare(pred, counter, last);
        self.replace(compare, test);
        self.run.count("indvars", "exit tests turned into equalities", 1);
        Some(())
    }

    /// Whether an expression would need a new counter in an enclosing loop.
    fn counts_outer_loop(&self, expr: Expr) -> bool {
        self.scev.sum(expr).terms.iter().any(|term| matches!(self.scev.kind(term.0), AtomKind::Iteration(..)))
    }
}
