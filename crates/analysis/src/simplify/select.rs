//! `select`. The arm that is not picked may be poison without harm, so no rule may come to depend on it.

use super::TOP;
use crate::query::{Query, both_orders, min_max_picking, min_max_pred, oriented};
use ferropt_ir::fold::{is_plain, lanes};
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Intrinsic, Op, Opcode::*, Pred, Value};
use smallvec::SmallVec;

impl Query<'_> {
    pub(super) fn simplify_select(&self, op: Op, condition: Value, x: Value, y: Value, depth: u32) -> Option<Value> {
        let cx = self.cx();
        if x == y {
            return Some(x);
        }
        if condition.is_const() {
            return match self.int(condition) {
                Some(outcome) => Some(if outcome.is_one() { x } else { y }),
                None if cx.is_poison(condition) => Some(cx.poison(op.ty)),
                None => self.is_undef(condition).then_some(if y.is_const() { y } else { x }),
            };
        }
        for (undefined, other) in both_orders((x, y)) {
            if cx.is_poison(undefined) || self.is_undef(undefined) && self.implies_poison(other, condition) {
                return Some(other);
            }
        }
        if self.ty(condition) == op.ty
            && let Some(result) = self.select_of_conditions(op, condition, x, y, depth)
        {
            return Some(result);
        }
        if op.ty.is_fixed_vector() && x.is_const() && y.is_const() {
            return self.merge_lanes(op, x, y);
        }
        if depth < TOP {
            return None;
        }
        let by_test = match self.def(condition)?.0.opcode {
            ICmp => self.select_by_icmp(condition, x, y),
            FCmp => self.select_by_fcmp(op, condition, x, y),
            Trunc => self.select_by_bits(
                self.unary(condition, Trunc)?,
                &ApInt::one(self.width(self.unary(condition, Trunc)?)),
                y,
                x,
            ),
            _ => None,
        };
        by_test
            .or_else(|| self.select_by_equalities(condition, x, y))
            .or_else(|| self.decided(condition).map(|outcome| if outcome { x } else { y }))
    }

    /// Two constant vectors that differ only where one is undefined.
    fn merge_lanes(&self, op: Op, x: Value, y: Value) -> Option<Value> {
        let cx = self.cx();
        let yields = |lane, other| cx.is_poison(lane) || self.is_undef(lane) && is_plain(cx, other);
        let merge =
            |(a, b): (Value, Value)| (a == b || yields(b, a)).then_some(a).or_else(|| yields(a, b).then_some(b));
        Some(cx.aggregate(
            op.ty,
            &lanes(cx, x)?.into_iter().zip(lanes(cx, y)?).map(merge).collect::<Option<SmallVec<_, 16>>>()?,
        ))
    }

    /// A `select` of booleans, which is often an `and` or an `or` that stops early.
    fn select_of_conditions(&self, op: Op, condition: Value, x: Value, y: Value, depth: u32) -> Option<Value> {
        let known = |arm: Value, outcome: bool| match self.int(arm) {
            Some(constant) => Some(constant.is_one()),
            None if arm == condition => Some(outcome),
            None => (depth > 0).then(|| self.implied(condition, outcome, arm))?,
        };
        let (needed, other) = match (known(x, true), known(y, false)) {
            (Some(true), Some(false)) => return Some(condition),
            (Some(false), Some(true)) => return self.not_of(condition),
            (Some(always), Some(_)) => return Some(self.cx().bool_of(op.ty, always)),
            (None, Some(false)) => (true, x),
            (Some(true), None) => (false, y),
            _ => return None,
        };
        match (depth > 0).then(|| self.implied(other, needed, condition))?? {
            outcome if outcome != needed => Some(self.cx().bool_of(op.ty, !needed)),
            _ => {
                let starts_with_condition = self.select(other).is_some_and(|inner| inner.0 == condition)
                    && self.both_needed_for(other, needed).is_some();
                (starts_with_condition || self.implies_poison(other, condition)).then_some(other)
            }
        }
    }

    fn select_by_icmp(&self, condition: Value, x: Value, y: Value) -> Option<Value> {
        let compare @ (pred, a, b) = self.icmp(condition)?;
        let extremum = [(pred, x, y), (pred.inverse(), y, x)]
            .into_iter()
            .find_map(|(pred, picked, other)| self.select_of_extremum((pred, compare.1, compare.2), picked, other));
        extremum.or_else(|| {
            let (tested, mask, when_clear) = self.bit_test(pred, a, &self.int(b)?)?;
            if when_clear { self.select_by_bits(tested, &mask, x, y) } else { self.select_by_bits(tested, &mask, y, x) }
        })
    }

    /// `a pred b ? a : extremum(a, b)`.
    fn select_of_extremum(&self, compare: (Pred, Value, Value), picked: Value, other: Value) -> Option<Value> {
        let (pred, b) = oriented(compare, picked)?;
        // Clamping to a limit that cannot be passed.
        if let Some(limit) = self.int(other).filter(|_| b == other)
            && Range::exact_region(pred.inverse(), &limit).as_single() == Some(&limit)
        {
            return Some(picked);
        }
        let (which, p, q) = self.min_max(other)?;
        if !both_orders((p, q)).contains(&(picked, b)) {
            return None;
        }
        let keeps_picked = min_max_pred(which);
        if pred == Pred::Eq || min_max_picking(pred) == Some(which) {
            Some(other)
        } else {
            (pred == Pred::Ne || min_max_picking(pred.inverse()) == min_max_picking(keeps_picked)).then_some(picked)
        }
    }

    /// A comparison as a test of bits: the value, the mask, and whether it holds when they are all clear.
    fn bit_test(&self, pred: Pred, a: Value, bound: &ApInt) -> Option<(Value, ApInt, bool)> {
        if pred.is_equality() {
            let (value, mask) = self.binary_by_constant(a, And).filter(|_| bound.is_zero())?;
            return Some((value, mask, pred == Pred::Eq));
        }
        let region = Range::exact_region(pred, bound);
        let (low, when_clear) = if region.contains_zero() { (region, true) } else { (region.inverse(), false) };
        let mask =
            (low.lower().is_zero() && !low.is_full() && low.upper().is_power_of_two()).then(|| low.last().not())?;
        Some(
            self.unary(a, Trunc)
                .map_or((a, mask.clone(), when_clear), |wide| (wide, mask.zext(self.width(wide)), when_clear)),
        )
    }

    /// One arm is `value`, and the other sets or clears the tested bits, which changes nothing on one side.
    fn select_by_bits(&self, value: Value, mask: &ApInt, if_clear: Value, if_set: Value) -> Option<Value> {
        let edited = if if_clear == value { if_set } else { (if_set == value).then_some(if_clear)? };
        if self.binary_by_constant(edited, And) == Some((value, mask.not())) {
            return Some(if_set);
        }
        let sets_bit = mask.is_power_of_two() && self.binary_by_constant(edited, Or) == Some((value, mask.clone()));
        (sets_bit && !self.has_flags(if_clear, Flags::DISJOINT)).then_some(if_clear)
    }

    /// Where the condition makes two values equal, both arms may be the same.
    fn select_by_equalities(&self, condition: Value, x: Value, y: Value) -> Option<Value> {
        let (pred, a, b) = self.icmp(condition).filter(|compare| compare.0.is_equality())?;
        let (if_equal, otherwise) = if pred == Pred::Eq { (x, y) } else { (y, x) };
        let agree = |(from, to): (Value, Value)| {
            let may_replace = !self.cx().scalar_type(self.ty(from)).is_ptr()
                || self.is_zero(to)
                || self.is_zero(from)
                || self.underlying_object(from) == self.underlying_object(to);
            let replaced = |arm, refine| self.substituted(arm, from, to, refine).unwrap_or(arm);
            may_replace && !from.is_const() && replaced(otherwise, false) == replaced(if_equal, true)
        };
        // A zero `or` has only zero operands, and a full `and` only full ones.
        let parts = [(Or, self.is_zero(b)), (And, self.is_all_ones(b))]
            .into_iter()
            .find_map(|(opcode, applies)| self.binary(a, opcode).filter(|_| applies));
        let equalities = both_orders((a, b)).into_iter().chain(parts.into_iter().flat_map(|(p, q)| [(p, b), (q, b)]));
        let is_rotation = || {
            let is_shift = |which| matches!(which, Intrinsic::Fshl | Intrinsic::Fshr);
            self.is_zero(b)
                && self
                    .intrinsic(otherwise)
                    .is_some_and(|(which, args)| is_shift(which) && args == [if_equal, if_equal, a])
        };
        ({ equalities }.any(agree) || is_rotation()).then_some(otherwise)
    }

    /// `x == y ? x : y` is `y`, except for the sign of a zero.
    fn select_by_fcmp(&self, op: Op, condition: Value, x: Value, y: Value) -> Option<Value> {
        let (pred, _) = oriented(self.fcmp(condition)?, x).filter(|compare| compare.1 == y)?;
        let is_distinct = |value| self.float(value).is_some_and(|it| !it.is_zero() && !it.is_subnormal());
        match pred {
            _ if !op.has(Flags::NSZ) && !is_distinct(x) && !is_distinct(y) => None,
            Pred::Oeq => Some(y),
            Pred::Une => Some(x),
            _ => None,
        }
    }
}
