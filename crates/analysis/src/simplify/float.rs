//! Float arithmetic and comparison. Signed zeros, infinities and NaNs count, unless a flag says that they do not.

use crate::query::{Query, both_orders};
use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::fold::compare_floats;
use ferropt_ir::{Flags, Intrinsic, Op, Opcode::*, Pred, Value};
use std::cmp::Ordering;

impl Query<'_> {
    /// The `x` of `-x`, in any spelling.
    pub fn fneg_of(&self, value: Value) -> Option<Value> {
        self.unary(value, FNeg).or_else(|| {
            let (zero, x) = self.binary(value, FSub)?;
            let zero = self.float(zero).filter(|it| it.is_zero())?;
            (zero.is_negative() || self.has_flags(value, Flags::NSZ)).then_some(x)
        })
    }

    fn is_float(&self, value: Value, expected: f64) -> bool {
        self.float(value).is_some_and(|it| it.is_exactly(expected))
    }

    pub(super) fn never_in(&self, value: Value, classes: FloatClass) -> bool {
        !self.float_classes(value).intersects(classes)
    }

    /// The result of an arithmetic operation with an operand that is poison, undefined or a NaN.
    pub(super) fn absorb_float(&self, op: Op, operands: &[Value]) -> Option<Value> {
        let cx = self.cx();
        operands.iter().filter(|operand| operand.is_const()).find_map(|&operand| {
            let (float, is_undef) = (self.float(operand), self.is_undef(operand));
            let (is_nan, is_infinite) = (float.is_some_and(ApFloat::is_nan), float.is_some_and(ApFloat::is_infinite));
            if cx.is_poison(operand)
                || op.has(Flags::NNAN) && (is_nan || is_undef)
                || op.has(Flags::NINF) && (is_infinite || is_undef)
            {
                return Some(cx.poison(op.ty));
            }
            let nan =
                if is_undef { ApFloat::nan(cx.scalar_type(op.ty).float_kind()?) } else { float.filter(|_| is_nan)? };
            Some(cx.float(op.ty, nan.quieted().bits))
        })
    }

    pub(super) fn simplify_float_binary(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        if let Some(result) = self.absorb_float(op, &[a, b]) {
            return Some(result);
        }
        let constant = |value: f64| Some(self.cx().float_from_f64(op.ty, value));
        let (nnan, nsz, reassoc) = (op.has(Flags::NNAN), op.has(Flags::NSZ), op.has(Flags::REASSOC));
        let is_zero = |value| self.float(value).is_some_and(ApFloat::is_zero);
        let is_infinite = |value| self.float(value).is_some_and(ApFloat::is_infinite);
        let ignores_zero_sign = || nsz || self.never_in(a, FloatClass::NEG_ZERO);
        let from_zero =
            |value| self.fneg_of(value).or_else(|| self.binary(value, FSub).filter(|it| is_zero(it.0)).map(|it| it.1));
        let cancel = || both_orders((a, b)).into_iter().any(|(a, b)| from_zero(a) == Some(b));
        match op.opcode {
            FAdd if self.is_float(b, -0.0) || is_zero(b) && ignores_zero_sign() => Some(a),
            FAdd if nnan && is_infinite(b) => Some(b),
            FAdd if nnan && cancel() => constant(0.0),
            FAdd if nsz && reassoc => {
                both_orders((a, b)).into_iter().find_map(|(a, b)| Some(self.binary(a, FSub).filter(|it| it.1 == b)?.0))
            }
            FSub if self.is_float(b, 0.0) || is_zero(b) && ignores_zero_sign() => Some(a),
            FSub if self.is_float(a, -0.0) && self.fneg_of(b).is_some() => self.fneg_of(b),
            FSub if nsz && is_zero(a) => from_zero(b),
            FSub if nnan && a == b => constant(0.0),
            FSub if nnan && is_infinite(a) => Some(a),
            FSub if nnan && is_infinite(b) => Some(self.cx().float(op.ty, self.float(b)?.negated().bits)),
            FSub if nsz && reassoc => {
                self.other_operand(a, FAdd, b).or_else(|| Some(self.binary(b, FSub).filter(|it| it.0 == a)?.1))
            }
            FMul | FDiv if self.is_float(b, 1.0) => Some(a),
            FMul if is_zero(b) => self.times_zero(op, a, self.float(b)?),
            FMul if a == b && nnan && nsz && reassoc => Some(self.args_of(a, Intrinsic::Sqrt)?[0]),
            FDiv | FRem if !nnan => None,
            FDiv if nsz && is_zero(a) => constant(0.0),
            FDiv if a == b => constant(1.0),
            FDiv if cancel() => constant(-1.0),
            FDiv if op.has(Flags::NINF) && is_zero(b) => Some(self.cx().poison(op.ty)),
            FDiv if reassoc => self.other_operand(a, FMul, b),
            FRem if is_zero(a) => Some(self.cx().float(op.ty, self.float(a)?.bits)),
            _ => None,
        }
    }

    fn times_zero(&self, op: Op, factor: Value, zero: ApFloat) -> Option<Value> {
        let mut classes = self.float_classes(factor);
        if op.has(Flags::NNAN) {
            classes -= FloatClass::NAN | FloatClass::INF;
        }
        let result = match classes {
            _ if classes.intersects(FloatClass::NAN | FloatClass::INF) => return None,
            _ if op.has(Flags::NSZ) => zero.abs(),
            _ if FloatClass::POSITIVE.contains(classes) => zero,
            _ if FloatClass::NEGATIVE.contains(classes) && !self.may_flush_subnormals() => zero.negated(),
            _ => return None,
        };
        Some(self.cx().float(op.ty, result.bits))
    }

    pub(super) fn simplify_fcmp(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let cx = self.cx();
        let (pred, a, b) = if a.is_const() && !b.is_const() { (op.pred().swapped(), b, a) } else { (op.pred(), a, b) };
        if cx.is_poison(b) {
            return Some(cx.poison(op.ty));
        }
        // A predicate is a set of outcomes too.
        let decide = |possible: u8| {
            let holds = possible & pred as u8;
            (holds == possible || holds == 0).then(|| cx.bool_of(op.ty, holds != 0))
        };
        let possible = if op.has(Flags::NNAN) { Pred::Ord } else { Pred::True } as u8
            & if a == b { Pred::Ueq } else { Pred::True } as u8;
        if self.is_undef(b) {
            return decide(Pred::Uno as u8);
        }
        decide(possible)
            .or_else(|| {
                (depth > 0).then(|| {
                    decide(possible & self.float_outcomes(op, pred, a, b) & self.tested_float_outcomes(a, b))
                })?
            })
            .or_else(|| self.by_cases(Op::compare(pred, op.ty), a, b, depth.checked_sub(1)?))
    }

    /// How `a` and `b` can compare, as the bits of a predicate.
    fn float_outcomes(&self, op: Op, pred: Pred, a: Value, b: Value) -> u8 {
        let Some(constant) = self.float(b) else {
            let depends_on_nan = a == b || matches!(pred, Pred::Ord | Pred::Uno);
            let is_ordered = depends_on_nan && self.never_in(a, FloatClass::NAN) && self.never_in(b, FloatClass::NAN);
            return if is_ordered { Pred::Ord } else { Pred::True } as u8;
        };
        let classes = self.float_classes(a) - if op.has(Flags::NINF) { FloatClass::INF } else { FloatClass::empty() };
        let may_flush = (constant.is_zero() || constant.is_subnormal()) && self.may_flush_subnormals();
        let outcomes = [Pred::Oeq, Pred::Ogt, Pred::Olt, Pred::Uno].into_iter();
        let possible =
            outcomes.filter(|&outcome| classes.intersects(crate::facts::classes_where(outcome, constant, may_flush)));
        possible.fold(0, |all, outcome| all | outcome as u8)
            & self.clamped_outcomes(a, constant).unwrap_or(Pred::True) as u8
    }

    /// A minimum or maximum with a constant that lies beyond `bound`.
    fn clamped_outcomes(&self, value: Value, bound: ApFloat) -> Option<Pred> {
        let (which, args) = self.intrinsic(value)?;
        let (side, outcome) = match which {
            Intrinsic::MinNum | Intrinsic::MinimumNum => (Ordering::Less, Pred::Olt),
            Intrinsic::MaxNum | Intrinsic::MaximumNum => (Ordering::Greater, Pred::Ogt),
            Intrinsic::Minimum => (Ordering::Less, Pred::FUlt),
            Intrinsic::Maximum => (Ordering::Greater, Pred::FUgt),
            _ => return None,
        };
        let order = self.float(args[1])?.compare(bound);
        (order == Some(side) && compare_floats(outcome, order) && !self.may_flush_subnormals()).then_some(outcome)
    }
}
