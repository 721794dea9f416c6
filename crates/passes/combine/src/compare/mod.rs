//! Integer and pointer comparisons.

mod merge;
mod pointer;
mod region;
mod table;

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Opcode, Pred, Value, fold};

use crate::driver::{Combiner, Folded};
use crate::visit::first;

impl Combiner<'_> {
    pub fn visit_icmp(&mut self, inst: Inst) -> Folded {
        let (pred, left, right) = self.comparison(inst.into())?;
        if self.is_misordered([left, right]) {
            return self.swap_comparison(inst);
        }
        if self.width(left) == 0 {
            return first!(
                self.prefer_canonical_predicate(inst),
                self.query().simplify_inst(inst),
                self.fold_pointer_compare(inst),
                self.distribute(inst),
            );
        }
        let bound = self.int(right);
        first!(
            self.make_strict(inst, pred, right),
            bound.as_ref().and_then(|bound| self.fold_region(pred, left, bound)),
            self.prefer_canonical_predicate(inst),
            self.query().simplify_inst(inst),
            self.rewrite(inst),
            self.fold_outcome_table(inst),
            self.fold_address_compare(pred, left, right),
            self.fold_compare_of_sum(pred, left, right),
            bound.as_ref().and_then(|bound| self.fold_compare_of_float_bits(pred, left, bound)),
            self.distribute(inst),
            self.fold_shuffled_operands(inst),
            match &bound {
                Some(bound) =>
                    first!(self.fold_compare_of_table(pred, left, bound), self.tighten(inst, pred, left, bound)),
                None => self.infer_same_sign(inst, pred, left, right),
            },
        )
    }

    pub fn swap_comparison(&mut self, inst: Inst) -> Folded {
        let op = self.body.op(inst);
        self.body.set_op(inst, op.with_pred(op.pred().swapped()));
        self.body.swap_operands(inst, 0, 1);
        Some(inst.into())
    }

    /// Whether the simplifier, or a branch or an assumption before this point, shows the comparison to be true.
    pub fn is_known(&self, pred: Pred, left: Value, right: Value) -> bool {
        self.query().is_known(pred, left, right) == Some(true)
    }

    fn recompare(&mut self, inst: Inst, pred: Pred, bound: Value) -> Folded {
        self.body.set_op(inst, self.body.op(inst).with_pred(pred).with_flags(Flags::empty()));
        self.replace_operand(inst, 1, bound)
    }

    /// `x <= C` is `x < C + 1`.
    fn make_strict(&mut self, inst: Inst, pred: Pred, right: Value) -> Folded {
        if pred.is_strict() || pred.is_equality() || !right.is_const() {
            return None;
        }
        let step = if matches!(pred, Pred::Ule | Pred::Sle) { 1 } else { -1 };
        let bound = fold::map_lanes(self.cx, self.ty(right), &[right], &|ty, lanes| {
            let Some(bound) = self.cx.as_int(lanes[0]) else { return self.cx.is_poison(lanes[0]).then_some(lanes[0]) };
            (!Range::exact_region(pred, &bound).is_full()).then(|| self.cx.ap_int(ty, bound.add_i64(step)))
        })?;
        self.recompare(inst, pred.flip_strictness(), bound)
    }

    /// Uses what is known of `value` to turn an order into an equality, or a signed order into an unsigned one.
    fn tighten(&mut self, inst: Inst, pred: Pred, value: Value, bound: &ApInt) -> Folded {
        let width = bound.width();
        if pred.is_equality() {
            // A value with one possible bit is compared with zero.
            let is_that_bit = bound.is_power_of_two()
                && width <= 128
                && self.query().at(None).known_bits(value).maybe_ones() == bound.low_u128();
            return is_that_bit.then(|| self.recompare(inst, pred.inverse(), self.cx.zero(self.ty(value))))?;
        }
        let region = Range::exact_region(pred, bound);
        let is_sign_test = region == Range::non_negative(width) || region.inverse() == Range::non_negative(width);
        if is_sign_test && pred.is_unsigned() && width > 1 {
            let (pred, bound) = if region.contains_zero() { (Pred::Sgt, -1) } else { (Pred::Slt, 0) };
            return self.recompare(inst, pred, self.cx.int(self.ty(value), bound));
        }
        let possible = self.rough_range(value);
        for (part, pred) in [(region.clone(), Pred::Eq), (region.inverse(), Pred::Ne)] {
            let only = part
                .as_single()
                .cloned()
                .or_else(|| part.intersect(&possible).as_single().filter(|_| !is_sign_test).cloned());
            if let Some(only) = only.filter(|only| part.contains(only)) {
                return self.recompare(inst, pred, self.constant(value, only));
            }
        }
        // The low bits do not matter to an order with a round bound, nor any but the sign to a sign test.
        let ignored = match pred {
            _ if is_sign_test => width - 1,
            Pred::Ult | Pred::Slt => bound.trailing_zeros(),
            _ => bound.trailing_ones(),
        };
        if (1..width).contains(&ignored)
            && width <= 128
            && self.demand(inst, 0, ApInt::high_bits(width, width - ignored).low_u128(), 0)
        {
            self.body.set_flags(inst, Flags::empty());
            return Some(inst.into());
        }
        let has_same_sign =
            if bound.is_negative() { possible.is_all_negative() } else { possible.is_all_non_negative() };
        (has_same_sign && pred.is_signed()).then(|| self.make_unsigned(inst))
    }

    fn infer_same_sign(&mut self, inst: Inst, pred: Pred, left: Value, right: Value) -> Folded {
        let query = self.query().at(None);
        (pred.is_signed() && query.is_non_negative(right) && query.is_non_negative(left))
            .then(|| self.make_unsigned(inst))
    }

    /// For a comparison of two values with the same sign.
    fn make_unsigned(&mut self, inst: Inst) -> Value {
        let op = self.body.op(inst);
        self.body.set_op(inst, op.with_pred(op.pred().to_unsigned()).with_flags(Flags::SAME_SIGN));
        inst.into()
    }

    /// Tests whether `value` is in `region`, in at most two instructions.
    pub fn test_region(&mut self, value: Value, region: &Range) -> Value {
        if region.is_empty() || region.is_full() {
            return self.cx.bool_of(self.cx.with_scalar_type(self.ty(value), ferropt_ir::Type::I1), region.is_full());
        }
        let (pred, bound, offset) = region.to_comparison();
        let moved = self.binary_constant(Opcode::Add, value, offset);
        self.compare_constant(pred, moved, bound)
    }
}
