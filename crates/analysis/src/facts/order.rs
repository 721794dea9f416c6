//! How two integers are ordered, judging by how they are computed.

use crate::query::{Query, min_max_pred};
use ferropt_ir::{ApInt, Flags, Intrinsic, Opcode, Pred, Value};
use std::ops::{BitAnd, BitOr, Not};

/// How many operations are stripped from both sides together.
const ORDER_DEPTH: u32 = 3;

/// A set of the five ways in which two integers can be related: equal, or ordered in either direction as unsigned and
/// in either direction as signed. A predicate is such a set.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Outcomes(u8);

impl Outcomes {
    pub const ALL: Self = Self(0b11111);
    /// Where the signed and the unsigned order agree.
    pub const SAME_SIGN: Self = Self(0b10011);

    pub fn of(pred: Pred) -> Self {
        match pred {
            Pred::Eq => Self(0b00001),
            Pred::Ult => Self(0b00110),
            Pred::Ugt => Self(0b11000),
            Pred::Slt => Self(0b01010),
            Pred::Sgt => Self(0b10100),
            _ => !Self::of(pred.inverse()),
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The result of `pred`, if it is the same for all of these outcomes.
    pub fn decide(self, pred: Pred) -> Option<bool> {
        let holds = self & Self::of(pred);
        (holds == self || holds.is_empty()).then_some(holds == self)
    }
}

impl BitAnd for Outcomes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Outcomes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Outcomes {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ Self::ALL.0)
    }
}

/// What is proved of `a` and `b`, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Below {
    Unknown,
    OrEqual,
    Strictly,
}

impl Below {
    /// After one more step, which is known to be strict or may not be.
    fn then(self, strict: impl FnOnce() -> bool) -> Self {
        if self == Self::OrEqual && strict() { Self::Strictly } else { self }
    }
}

impl Query<'_> {
    /// The result of an ordering comparison, if the structure of the operands decides it.
    pub(crate) fn order_decides(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        let (less, signed) = if pred.is_signed() { (Pred::Slt, true) } else { (Pred::Ult, false) };
        let outcomes = |below, less: Pred| match below {
            Below::Unknown => Outcomes::ALL,
            Below::OrEqual => Outcomes::of(less.flip_strictness()),
            Below::Strictly => Outcomes::of(less),
        };
        (outcomes(self.below(a, b, signed), less) & outcomes(self.below(b, a, signed), less.swapped())).decide(pred)
    }

    pub(crate) fn below(&self, a: Value, b: Value, signed: bool) -> Below {
        self.below_within(a, b, signed, ORDER_DEPTH)
    }

    fn below_within(&self, a: Value, b: Value, signed: bool, depth: u32) -> Below {
        if a == b {
            return Below::OrEqual;
        }
        if let Some((a, b)) = self.int(b).and_then(|b| Some((self.int(a)?, b))) {
            let order = if signed { a.cmp_signed(&b) } else { a.cmp_unsigned(&b) };
            return [Below::Strictly, Below::OrEqual, Below::Unknown][(order as i8 + 1) as usize];
        }
        if depth == 0 {
            return Below::Unknown;
        }
        let below = |a, b| self.below_within(a, b, signed, depth - 1);
        let mut best = self.through_bounds(a, true, signed, &|bound| below(bound, b));
        if best < Below::Strictly {
            best = best.max(self.through_bounds(b, false, signed, &|bound| below(a, bound)));
        }
        if best == Below::Unknown { self.below_by_operands(a, b, signed, &below) } else { best }
    }

    /// Tries `prove` on operands that bound `value` from above, or from below.
    fn through_bounds(&self, value: Value, upper: bool, signed: bool, prove: &dyn Fn(Value) -> Below) -> Below {
        use Opcode::*;
        let Some((op, operands)) = value.as_inst().and_then(|_| self.def(value)) else { return Below::Unknown };
        let non_zero = |value| move || self.non_zero(value, 3);
        let either = |a, b| prove(a).max(prove(b));
        if let Some((which, a, b)) = matches!(op.opcode, Call | Select).then(|| self.min_max(value)).flatten() {
            let pred = min_max_pred(which);
            let is_minimum = pred.to_unsigned() == Pred::Ule;
            return if pred.is_signed() == signed && is_minimum == upper {
                either(a, b)
            } else {
                prove(a).min(prove(b))
            };
        }
        if signed {
            let Some(step) = op.opcode.is_int_binary().then(|| self.int(operands[1])).flatten() else {
                return Below::Unknown;
            };
            return match op.opcode {
                Add if op.has(Flags::NSW) && step.is_negative() == upper => prove(operands[0]).then(|| !step.is_zero()),
                Or if step.is_negative() => Below::Unknown,
                Or if !upper => prove(operands[0]),
                And if upper && step.is_negative() => prove(operands[0]),
                _ => Below::Unknown,
            };
        }
        let no_wrap = op.has(Flags::NUW);
        match (op.opcode, upper) {
            (And, true) | (Or, false) => either(operands[0], operands[1]),
            (LShr | UDiv, true) => prove(operands[0]).then(|| {
                let shrinks = self.int(operands[1]).is_some_and(|by| by.limited(2) > u32::from(op.opcode == UDiv));
                shrinks && non_zero(operands[0])()
            }),
            (URem, true) => prove(operands[0]).max(prove(operands[1]).then(|| true)),
            (Sub, true) if no_wrap => prove(operands[0]).then(non_zero(operands[1])),
            (Add, false) if no_wrap => {
                prove(operands[0]).then(non_zero(operands[1])).max(prove(operands[1]).then(non_zero(operands[0])))
            }
            (Shl, false) if no_wrap => prove(operands[0]),
            (Mul, false) if no_wrap && non_zero(operands[1])() => prove(operands[0]),
            (Call, true) if op.intrinsic() == Some(Intrinsic::USubSat) => prove(operands[1]),
            (Call, false) if op.intrinsic() == Some(Intrinsic::UAddSat) => either(operands[1], operands[2]),
            _ => Below::Unknown,
        }
    }

    /// Both sides apply one rising function.
    fn below_by_operands(&self, a: Value, b: Value, signed: bool, below: &dyn Fn(Value, Value) -> Below) -> Below {
        let (Some((left, x)), Some((right, y))) = (self.def(a), self.def(b)) else { return Below::Unknown };
        let is_sum = |op: ferropt_ir::Op| {
            op.opcode == Opcode::Add && op.has(if signed { Flags::NSW } else { Flags::NUW }) || op.has(Flags::DISJOINT)
        };
        match left.opcode {
            _ if is_sum(left) && is_sum(right) && x[0] == y[0] => below(x[1], y[1]),
            _ if is_sum(left) && is_sum(right) && x[1] == y[1] => below(x[0], y[0]),
            opcode if opcode != right.opcode => Below::Unknown,
            // A mask with fewer bits keeps, or sets, fewer.
            Opcode::And | Opcode::Or if x[0] == y[0] => {
                let is_subset =
                    |(a, b): (ApInt, ApInt)| a.is_subset_of(&b) && (!signed || a.is_negative() == b.is_negative());
                if self.int(x[1]).zip(self.int(y[1])).is_some_and(is_subset) { Below::OrEqual } else { Below::Unknown }
            }
            Opcode::Shl if !signed && x[0] == y[0] && right.has(Flags::NUW) => below(x[1], y[1]).min(Below::OrEqual),
            Opcode::ZExt if !signed && self.ty(x[0]) == self.ty(y[0]) => below(x[0], y[0]),
            Opcode::SExt if self.ty(x[0]) == self.ty(y[0]) => below(x[0], y[0]),
            Opcode::LShr | Opcode::UDiv if !signed && x[1] == y[1] => below(x[0], y[0]).min(Below::OrEqual),
            _ => Below::Unknown,
        }
    }
}
