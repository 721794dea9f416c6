//! Merges counters that always have the same value, or of which one is the low bits of the other.

use std::cmp::Reverse;

use ferropt_analysis::Query;
use ferropt_analysis::scev::Expr;
use ferropt_ir::{Flags, Inst, Opcode, Value};
use smallvec::SmallVec;

use super::Simplifier;

/// How many different counters each one is compared with.
const MAX_KEPT: usize = 16;

/// A header phi whose next value is one instruction on it.
#[derive(Clone, Copy)]
struct Counter {
    phi: Inst,
    next: Inst,
    expr: Expr,
    width: u32,
}

impl Simplifier<'_, '_> {
    pub(super) fn merge_congruent(&mut self) {
        let phis: SmallVec<Inst, 8> = self.body.phis(self.header()).collect();
        if phis.len() < 2 {
            return;
        }
        let mut counters: SmallVec<Counter, 8> = phis.into_iter().filter_map(|phi| self.counter(phi)).collect();
        counters.sort_by_key(|counter| Reverse(counter.width));
        let mut kept: SmallVec<Counter, 8> = SmallVec::new();
        for counter in counters {
            match kept.iter().find(|wider| self.can_stand_for(wider, &counter)) {
                Some(wider) => self.merge(wider, &counter),
                None if kept.len() < MAX_KEPT => kept.push(counter),
                None => {}
            }
        }
    }

    fn counter(&mut self, phi: Inst) -> Option<Counter> {
        let next = self.body.incoming_value(phi, self.latch).as_inst()?;
        let is_step = matches!(self.body.opcode(next), Opcode::Add | Opcode::Sub | Opcode::Gep)
            && self.body.operands(next).contains(&phi.into())
            && self.steps_always(phi, next);
        let width = self.scev.width_of(self.body.ty(phi)).filter(|_| is_step)?;
        Some(Counter { phi, next, expr: self.scev.of(self.body, phi.into())?, width })
    }

    fn can_stand_for(&mut self, kept: &Counter, other: &Counter) -> bool {
        let (body, types) = (&*self.body, [kept.phi, other.phi].map(|phi| self.body.ty(phi)));
        let inputs = |counter: &Counter| {
            let steps = body.operands(counter.next).iter().copied().filter(|step| *step != counter.phi.into());
            steps.chain([body.incoming_value(counter.phi, self.preheader)]).collect::<SmallVec<Value, 4>>()
        };
        let is_no_more_poison =
            |input: &Value| inputs(other).contains(input) || Query::new(self.env, body).never_poison(*input);
        (types[0] == types[1] || types.iter().all(|ty| ty.is_int()))
            && self.scev.reduce(kept.expr, other.width) == other.expr
            && inputs(kept).iter().all(is_no_more_poison)
    }

    fn merge(&mut self, kept: &Counter, other: &Counter) {
        let Some(point) = self.body.insertion_point(self.header()) else { return };
        let [own, others] = [kept.next, other.next].map(|next| self.body.op(next));
        let is_alike = own.without_optional_flags() == others.without_optional_flags();
        let shared = if is_alike { own.flags & others.flags } else { Flags::empty() };
        if !Query::new(self.env, self.body).is_ub_if_poison(kept.next) {
            self.body.set_flags(kept.next, shared);
        }
        let ty = self.body.ty(other.phi);
        let value = self.body.before(point).cast(Opcode::Trunc, kept.phi.into(), ty);
        self.replace(other.phi, value);
        if self.scev.dominators().value_dominates(self.body, kept.next, other.next) {
            let value = self.body.before(other.next).cast(Opcode::Trunc, kept.next.into(), ty);
            self.replace(other.next, value);
        }
        self.run.count("indvars", "counters merged", 1);
    }
}
