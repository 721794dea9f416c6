//! Conditions that test which classes a float is in.

use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::{ApInt, Attr, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;

impl Combiner<'_> {
    /// The float that a condition tests, and exactly the classes for which it holds.
    fn exact_class_test(&self, condition: Value) -> Option<(Value, FloatClass)> {
        self.query()
            .class_test(condition)
            .filter(|(_, yes, no)| !yes.intersects(*no) && (*yes | *no).is_all())
            .map(|(value, yes, _)| (value, yes))
    }

    /// A comparison that holds for exactly these classes: its predicate and constant, and whether it is of the magnitude.
    fn comparison_for(&self, value: Value, classes: FloatClass) -> Option<(Pred, ApFloat, bool)> {
        let (kind, may_flush) = (self.float_kind(value)?, self.query().may_flush_subnormals());
        let (zero, infinity) = (ApFloat::zero(kind), ApFloat::infinity(kind));
        let candidates = [(zero, false), (infinity, false), (infinity.negated(), false), (infinity, true)].into_iter();
        let mut candidates = candidates.flat_map(|(constant, of_magnitude)| {
            Pred::ALL[1..15].iter().map(move |&pred| (pred, constant, of_magnitude))
        });
        candidates.find(|&(pred, constant, of_magnitude)| {
            let holding = |pred| {
                let classes = ferropt_analysis::facts::classes_where(pred, constant, may_flush);
                if of_magnitude {
                    (classes - FloatClass::NEGATIVE) | (classes - FloatClass::NEGATIVE).negated()
                } else {
                    classes
                }
            };
            holding(pred) == classes && holding(pred.inverse()) == !classes
        })
    }

    fn test_classes(&mut self, value: Value, classes: FloatClass) -> Value {
        if classes.is_empty() || classes.is_all() {
            return self.truth(classes.is_all());
        }
        self.intrinsic(
            Intrinsic::IsFpClass,
            &[self.ty(value)],
            Flags::empty(),
            &[value, self.cx.uint(Type::I32, classes.bits().into())],
        )
    }

    /// Two comparisons of the same floats, or two tests of the classes of one.
    pub fn merge_float_tests(&mut self, pair: Connective) -> Folded {
        if let (Some((p, a, b)), Some((q, c, d))) = (self.comparison(pair.left), self.comparison(pair.right))
            && p.is_float()
            && ((a, b) == (c, d) || (a, b) == (d, c))
        {
            let q = if (a, b) == (c, d) { q } else { q.swapped() };
            let pred = Pred::ALL[if pair.is_and { p as usize & q as usize } else { p as usize | q as usize }];
            let flags = self.body.flags(pair.left.as_inst()?) & self.body.flags(pair.right.as_inst()?);
            return Some(self.make(Op::compare(pred, self.ty(pair.left)).with_flags(flags), &[a, b]));
        }
        self.merge_class_tests(
            pair.left,
            pair.right,
            if pair.is_and { FloatClass::intersection } else { FloatClass::union },
        )
    }

    pub fn merge_class_tests(
        &mut self,
        left: Value,
        right: Value,
        merge: fn(FloatClass, FloatClass) -> FloatClass,
    ) -> Folded {
        let is_test = |value| matches!(self.opcode_of(value), Some(Opcode::FCmp | Opcode::Call));
        if !is_test(left) || !is_test(right) || !self.one_use(left) && !self.one_use(right) {
            return None;
        }
        let ((value, p), (other, q)) = (self.exact_class_test(left)?, self.exact_class_test(right)?);
        (value == other).then(|| self.test_classes(value, merge(p, q)))
    }

    /// The complement of a class test is another.
    pub fn invert_class_test(&mut self, test: Value) -> Folded {
        let [value, classes] = self.call_of(test, Intrinsic::IsFpClass).filter(|_| self.one_use(test))?;
        Some(self.test_classes(value, !FloatClass::from_bits_truncate(self.cx.as_u64(classes)? as u16)))
    }

    pub(super) fn fold_class_call(&mut self, call: Inst) -> Folded {
        let (value, classes) = self.exact_class_test(call.into())?;
        if value != self.body.arg(call, 0) {
            return Some(self.test_classes(value, classes));
        }
        if let Some(inner) = self.source(value, Opcode::FNeg) {
            return Some(self.test_classes(inner, classes.negated()));
        }
        let possible = self.query().float_classes(value);
        if classes.contains(possible) || !classes.intersects(possible) {
            return Some(self.truth(classes.intersects(possible)));
        }
        // A comparison would raise an exception on a signaling NaN.
        if self.env.has(Attr::StrictFp) || self.env.call_has(self.body, call, Attr::StrictFp) {
            return None;
        }
        let (pred, constant, of_magnitude) = self.comparison_for(value, classes)?;
        let subject = if of_magnitude { self.simple_intrinsic(Intrinsic::Fabs, &[value]) } else { value };
        Some(self.compare(pred, subject, self.cx.float(self.ty(value), constant.bits)))
    }

    /// A test of the bits of a float for its sign, for zero, or for infinity.
    pub fn fold_compare_of_float_bits(&mut self, pred: Pred, bits: Value, bound: &ApInt) -> Folded {
        let (bits, mask) =
            self.with_constant(bits, Opcode::And).map_or((bits, None), |(bits, mask)| (bits, Some(mask)));
        let float = self
            .source(bits, Opcode::BitCast)
            .filter(|&float| self.ty(float).is_vector() == self.ty(bits).is_vector())?;
        let kind = self.float_kind(float).filter(|kind| kind.bits() == bound.width() && kind.bits() != 80)?;
        if let Some((integer, signed)) = self.converted_integer(float).filter(|_| mask.is_none()) {
            let keeps_order = matches!((pred, bound.to_i64()?), (Pred::Slt, 0 | 1) | (Pred::Sgt, 0 | -1))
                && signed
                && self.width(integer) > 1;
            return (keeps_order || pred.is_equality() && bound.is_zero())
                .then(|| self.compare_constant(pred, integer, bound.sext_or_trunc(self.width(integer))));
        }
        let (exponent, magnitude) =
            (ApInt::from_u128(bound.width(), ApFloat::infinity(kind).bits), ApInt::signed_max(bound.width()));
        let classes =
            match mask.filter(|_| pred.is_equality() && self.one_use(bits) && !self.env.has(Attr::NoImplicitFloat))? {
                mask if mask == magnitude && *bound == exponent => FloatClass::INF,
                mask if mask == exponent && *bound == exponent => FloatClass::INF | FloatClass::NAN,
                mask if mask == exponent && bound.is_zero() => FloatClass::ZERO | FloatClass::SUBNORMAL,
                _ => return None,
            };
        Some(self.test_classes(float, if pred == Pred::Eq { classes } else { !classes }))
    }
}
