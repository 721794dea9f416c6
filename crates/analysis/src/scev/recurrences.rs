//! Phis that add something to themselves in every iteration.

use ferropt_ir::{Block, Body, Inst, Loop, Opcode, Value};
use smallvec::SmallVec;

use super::values::{Linear, View, checked_source};
use super::{AtomKind, Expr, Scev};
use crate::Query;

/// How many instructions are searched for the way from a phi's next value back to the phi.
const MAX_CHAIN: u32 = 24;
/// How many blocks between the latch and the header are searched for exits.
const MAX_SPINE: usize = 64;

/// Conditions, each with the value that it is known to have.
pub(super) type Outcomes = [(Value, bool)];

impl Scev<'_> {
    /// The loop's own blocks that run in every whole iteration, the latch first.
    pub(super) fn spine(&self, latch: Block, id: Loop) -> impl Iterator<Item = Block> {
        let above = std::iter::successors(Some(latch), |block| self.dominators.idom(*block));
        let inside = above.take(MAX_SPINE).take_while(move |block| self.nest.contains(id, *block));
        inside.filter(move |block| self.nest.loop_of(*block) == Some(id))
    }

    /// The condition of a branch that may leave the loop, and its value when it does not.
    pub(super) fn staying_outcome(&self, body: &Body, id: Loop, block: Block) -> Option<(Value, bool)> {
        let (condition, if_true, if_false) = body.conditional_branch(block)?;
        let stays = self.nest.contains(id, if_true);
        (stays != self.nest.contains(id, if_false)).then_some((condition, stays))
    }

    pub(super) fn outcome_given(&self, body: &Body, known: &Outcomes, condition: Value) -> Option<bool> {
        let query = Query::new(self.env, body);
        known.iter().find_map(|&(given, outcome)| query.implied(given, outcome, condition))
    }

    /// Whether the known outcomes say that a checked operation did not overflow.
    pub(super) fn is_checked(&self, body: &Body, known: &Outcomes, call: Inst) -> bool {
        let mut bits = body.users(call).filter(|user| checked_source(body, *user, 1).is_some());
        bits.any(|bit| self.outcome_given(body, known, bit.into()) == Some(false))
    }

    /// Puts in the booleans that the known outcomes decide.
    pub(super) fn assuming(&mut self, body: &Body, known: &Outcomes, expr: Expr) -> Expr {
        let mut sum = self.sum(expr).clone();
        let mut constant = sum.constant;
        sum.terms.retain(|&(atom, coefficient)| {
            let AtomKind::Value(value) = self.kind(atom) else { return true };
            let outcome =
                (body.ty(value).int_width() == Some(1)).then(|| self.outcome_given(body, known, value)).flatten();
            constant = constant.wrapping_add(if outcome == Some(true) { coefficient } else { 0 });
            outcome.is_none()
        });
        if sum.terms.len() == self.sum(expr).terms.len() {
            return expr;
        }
        sum.constant = constant;
        self.intern(sum)
    }

    pub(super) fn phi(&mut self, body: &Body, phi: Inst, view: View) -> Option<Expr> {
        let header = body.block_of(phi);
        let Some(id) = self.nest.loop_of(header).filter(|id| self.nest.header(*id) == header) else {
            let mut inputs = body.incoming_values(phi);
            let only = inputs.next().filter(|first| inputs.all(|input| input == *first))?;
            let home = only.as_inst().and_then(|inst| self.nest.loop_of(body.block_of(inst)));
            return home.is_none_or(|id| self.nest.contains(id, header)).then(|| self.view(body, only, view));
        };
        let (entering, latch) = (self.nest.entering_block(body, id)?, self.nest.latch(body, id)?);
        let (start, next) = (body.incoming_value(phi, entering), body.incoming_value(phi, latch));
        let known: SmallVec<(Value, bool), 4> =
            self.spine(latch, id).filter_map(|block| self.staying_outcome(body, id, block)).collect();
        let (mut added, mut budget) = (Linear::default(), MAX_CHAIN);
        let is_sum = self.find_chain(body, (phi, id), next, view, &known, &mut added, &mut budget);
        if !is_sum && view != View::Modular {
            return None;
        }
        // If what is added depends on the phi, there is no polynomial, and the phi stays as opaque as this.
        let opaque = self.opaque_view(body, phi.into(), view);
        let cached = self.values.insert((phi.into(), view), opaque);
        let polynomial = if is_sum {
            self.total(body, &added, view, latch).and_then(|step| {
                let step = self.assuming(body, &known, step);
                let start = self.view_from(body, start, view, header);
                self.accumulate(id, start, step)
            })
        } else {
            self.lagging(body, id, start, next)
        };
        match cached {
            Some(cached) => self.values.insert((phi.into(), view), cached),
            None => self.values.remove(&(phi.into(), view)),
        };
        polynomial
    }

    /// Whether `value` is the phi plus other things, which go to `added`.
    #[expect(clippy::too_many_arguments, reason = "the state of one small search")]
    fn find_chain(
        &self,
        body: &Body,
        (phi, id): (Inst, Loop),
        value: Value,
        view: View,
        known: &Outcomes,
        added: &mut Linear,
        budget: &mut u32,
    ) -> bool {
        let Some(inst) = value.as_inst().filter(|inst| self.nest.loop_of(body.block_of(*inst)) == Some(id)) else {
            return false;
        };
        if inst == phi || *budget == 0 {
            return inst == phi;
        }
        *budget -= 1;
        let passed = match *body.operands(inst) {
            [condition, if_true, if_false] if body.opcode(inst) == Opcode::Select => {
                self.outcome_given(body, known, condition).map(|outcome| if outcome { if_true } else { if_false })
            }
            [only, _] if body.is_phi(inst) => Some(only),
            _ => None,
        };
        if let Some(passed) = passed {
            return self.find_chain(body, (phi, id), passed, view, known, added, budget);
        }
        let Some(mut linear) = self.linear(body, inst, view, |call| self.is_checked(body, known, call)) else {
            return false;
        };
        let leads_back = |&(operand, own_view, factor): &(Value, View, i128)| {
            (own_view, factor) == (view, 1) && self.find_chain(body, (phi, id), operand, view, known, added, budget)
        };
        let Some(position) = linear.parts.iter().position(leads_back) else { return false };
        linear.parts.remove(position);
        added.constant += linear.constant;
        added.parts.extend(linear.parts);
        true
    }

    /// `start` plus the values that `step` had in all earlier iterations.
    fn accumulate(&mut self, id: Loop, start: Expr, step: Expr) -> Option<Expr> {
        let mut total = start;
        for (order, factor) in self.coefficients(step, id)?.into_iter().enumerate() {
            let term = self.times_iteration(factor, id, order as u8 + 1)?;
            total = self.add(total, term);
        }
        Some(total)
    }

    /// A phi that holds what another counter was one iteration earlier, and starts as if it had done so before.
    fn lagging(&mut self, body: &Body, id: Loop, start: Value, next: Value) -> Option<Expr> {
        let (header, width) = (self.nest.header(id), self.width(body, next));
        let next = self.view_from(body, next, View::Modular, header);
        let step = self.affine(next, id)?.1;
        let (earlier, start) = (self.sub(next, step), self.view_from(body, start, View::Modular, header));
        let first = self.affine(earlier, id)?.0;
        (self.reduce(first, width) == start).then_some(earlier)
    }
}
