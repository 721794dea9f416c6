//! What the outcome of one condition says about another.

use super::conditions::MAX_LOGIC_DEPTH;
use super::order::Below;
use super::{Outcomes, no_wrap_of, range_of_constant};
use crate::query::{Query, oriented};
use ferropt_ir::float::FloatClass;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Opcode, Pred, Value};

/// An `icmp`, with any constant on the right.
#[derive(Clone, Copy)]
struct Comparison {
    pred: Pred,
    left: Value,
    right: Value,
    /// It is poison unless the operands have one sign.
    same_sign: bool,
}

impl Comparison {
    fn new(pred: Pred, left: Value, right: Value, same_sign: bool) -> Self {
        let comparison = Self { pred, left, right, same_sign };
        if left.is_const() { comparison.swapped() } else { comparison }
    }

    fn swapped(self) -> Self {
        Self { pred: self.pred.swapped(), left: self.right, right: self.left, ..self }
    }

    fn inverse(self) -> Self {
        Self { pred: self.pred.inverse(), ..self }
    }

    /// As `<` or `<=`.
    fn ascending(self) -> Self {
        if matches!(self.pred.to_unsigned(), Pred::Ugt | Pred::Uge) { self.swapped() } else { self }
    }
}

impl Query<'_> {
    fn comparison(&self, value: Value) -> Option<Comparison> {
        let (pred, a, b) = self.icmp(value)?;
        Some(Comparison::new(pred, a, b, self.has_flags(value, Flags::SAME_SIGN)))
    }

    /// `x - y == 0` as `x == y`.
    fn without_difference(&self, it: Comparison) -> Option<Comparison> {
        let (x, y) = self.binary(it.left, Opcode::Sub).filter(|_| it.pred.is_equality() && self.is_zero(it.right))?;
        Some(Comparison::new(it.pred, x, y, false))
    }

    /// The value of `condition`, or poison, wherever `known` has the value `outcome`. For vectors, lane by lane.
    pub fn implied(&self, known: Value, outcome: bool, condition: Value) -> Option<bool> {
        if self.ty(known) != self.ty(condition) {
            return None;
        }
        self.implied_within(known, outcome, condition, MAX_LOGIC_DEPTH)
    }

    /// Like [`Query::implied`], for an `icmp` that need not exist.
    pub fn implied_compare(&self, known: Value, outcome: bool, pred: Pred, a: Value, b: Value) -> Option<bool> {
        let mut result = None;
        self.for_each_part(known, outcome, &mut |test, outcome| {
            result = result.or_else(|| self.test_decides(test, outcome, Comparison::new(pred, a, b, false)));
        });
        result
    }

    fn implied_within(&self, known: Value, outcome: bool, condition: Value, depth: u32) -> Option<bool> {
        if known == condition {
            return Some(outcome);
        }
        let (mut result, comparison) = (None, self.comparison(condition));
        self.for_each_part(known, outcome, &mut |test, outcome| {
            result = result.or_else(|| match comparison {
                _ if test == condition => Some(outcome),
                Some(comparison) => self.test_decides(test, outcome, comparison),
                None => self.float_test_decides(test, outcome, condition),
            });
        });
        if result.is_some() || comparison.is_some() || depth == 0 {
            return result;
        }
        let inner = |part| self.implied_within(known, outcome, part, depth - 1);
        if let Some(negated) = self.not_of(condition) {
            return inner(negated).map(|value| !value);
        }
        [true, false].into_iter().find_map(|needed| {
            let (a, b) = self.both_needed_for(condition, needed)?;
            match (inner(a), inner(b)) {
                (a, b) if a == Some(!needed) || b == Some(!needed) => Some(!needed),
                (a, b) => a.and(b),
            }
        })
    }

    fn float_test_decides(&self, test: Value, outcome: bool, condition: Value) -> Option<bool> {
        if let (Some(known), Some((pred, a, b))) = (self.fcmp(test), self.fcmp(condition))
            && let Some((known, _)) = oriented(known, a).filter(|known| known.1 == b)
        {
            let possible = if outcome { known } else { known.inverse() } as u8;
            let holds = possible & pred as u8;
            return (holds == possible || holds == 0).then_some(holds == possible);
        }
        let (subject, if_true, if_false) = self.class_test(condition)?;
        let known = self.class_test(test).filter(|known| known.0 == subject)?;
        let possible: FloatClass = if outcome { known.1 } else { known.2 };
        (!possible.intersects(if_true & if_false) && possible.intersects(if_true) != possible.intersects(if_false))
            .then(|| possible.intersects(if_true))
    }

    fn test_decides(&self, test: Value, outcome: bool, asked: Comparison) -> Option<bool> {
        let known = self.comparison(test)?;
        let known = if outcome { known } else { known.inverse() };
        self.comparison_decides(known, asked)
            .or_else(|| self.comparison_decides(self.without_difference(known)?, asked))
            .or_else(|| self.comparison_decides(known, self.without_difference(asked)?))
    }

    fn comparison_decides(&self, mut known: Comparison, asked: Comparison) -> Option<bool> {
        if known.left == asked.right && known.right == asked.left {
            known = known.swapped();
        }
        if known.left == asked.left && known.right == asked.right {
            let signs = if known.same_sign || asked.same_sign { Outcomes::SAME_SIGN } else { Outcomes::ALL };
            return (Outcomes::of(known.pred) & signs).decide(asked.pred);
        }
        if self.ty(known.left) != self.ty(asked.left) {
            return None;
        }
        if asked.right.is_const() || known.right.is_const() {
            let sides = [(known, asked), (known.swapped(), asked), (known, asked.swapped())];
            let decided = sides.into_iter().find_map(|(known, asked)| self.regions_decide(known, asked));
            if decided.is_some() || asked.right.is_const() && known.right.is_const() && known.left == asked.left {
                return decided;
            }
        }
        let follows = |asked| self.follows_by_order(known, asked);
        if follows(asked) { Some(true) } else { follows(asked.inverse()).then_some(false) }
    }

    /// `value` as a base that is inverted or not, plus a constant.
    fn offset_form(&self, value: Value) -> (Value, bool, Option<ApInt>) {
        match (self.binary_by_constant(value, Opcode::Add), self.not_of(value)) {
            (Some((base, offset)), _) => (base, false, Some(offset)),
            (_, inverted) => (inverted.unwrap_or(value), inverted.is_some(), None),
        }
    }

    fn regions_decide(&self, known: Comparison, asked: Comparison) -> Option<bool> {
        let (from, to) = (self.offset_form(known.left), self.offset_form(asked.left));
        let is_related = from.0 == to.0 && !from.0.is_const();
        let (from, to) = match () {
            () if is_related => (from, to),
            () if from.0 == asked.left => (from, (asked.left, false, None)),
            () if to.0 == known.left => ((known.left, false, None), to),
            () => return None,
        };
        let width = self.width(known.left);
        let bound = |value: Value| match range_of_constant(self.cx(), value) {
            Some(range) => range,
            None if self.is_zero(value) => Range::single(ApInt::zero(width)),
            None => Range::full(width),
        };
        // With `samesign`, the predicate of the other signedness says the same.
        let twin = |it: Comparison| match (it.same_sign, it.pred.is_signed()) {
            (false, _) => it.pred,
            (true, true) => it.pred.to_unsigned(),
            (true, false) => it.pred.to_signed(),
        };
        let (limit, other) = (bound(known.right), bound(asked.right));
        let mut region =
            Range::allowed_region(known.pred, &limit).intersect(&Range::allowed_region(twin(known), &limit));
        region = from.2.map_or_else(|| region.clone(), |offset| region.offset(&offset.neg()));
        region = if from.1 == to.1 { region } else { region.not() };
        if let Some(offset) = to.2 {
            let no_wrap = self.def(asked.left).map(|sum| no_wrap_of(sum.0.flags)).unwrap_or_default();
            region = region.add_no_wrap(&Range::single(offset), no_wrap);
        }
        region.compare(asked.pred, &other).or_else(|| region.compare(twin(asked), &other))
    }

    /// From `a < b` follows `c < d` where `c <= a` and `b <= d`.
    fn follows_by_order(&self, known: Comparison, asked: Comparison) -> bool {
        let (known, asked) = (known.ascending(), asked.ascending());
        let signed =
            if asked.pred.is_equality() || asked.same_sign { known.pred.is_signed() } else { asked.pred.is_signed() };
        if known.pred.is_equality() || asked.pred == Pred::Eq || known.pred.is_signed() != signed && !known.same_sign {
            return false;
        }
        let chain = |asked: Comparison| {
            let lower = self.below(asked.left, known.left, signed);
            let upper = if lower == Below::Unknown { lower } else { self.below(known.right, asked.right, signed) };
            let needs_strict = asked.pred.is_strict() || asked.pred == Pred::Ne;
            upper != Below::Unknown && (!needs_strict || known.pred.is_strict() || lower.max(upper) == Below::Strictly)
        };
        chain(asked) || asked.pred == Pred::Ne && chain(asked.swapped())
    }

    /// The value of a condition at the point of the query, if branches and assumptions before it decide that.
    pub fn decided(&self, condition: Value) -> Option<bool> {
        self.at?;
        self.tested_outcome(condition, MAX_LOGIC_DEPTH).or_else(|| {
            let (pred, a, b) = self.icmp(condition)?;
            self.decided_compare(pred, a, b)
        })
    }

    /// Like [`Query::decided`], for an `icmp` that need not exist.
    pub fn decided_compare(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        let (asked, mut result) = (Comparison::new(pred, a, b, false), None);
        for subject in [a, b] {
            self.for_each_test(subject, &mut |test, outcome| {
                result = result.or_else(|| self.test_decides(test, outcome, asked));
            });
        }
        result
    }

    /// The outcomes of an `fcmp` of these operands that branches and assumptions leave, as the bits of a predicate.
    pub(crate) fn tested_float_outcomes(&self, a: Value, b: Value) -> u8 {
        let mut possible = Pred::True as u8;
        self.for_each_test(a, &mut |test, outcome| {
            if let Some((pred, _)) = self.fcmp(test).and_then(|it| oriented(it, a)).filter(|it| it.1 == b) {
                possible &= if outcome { pred } else { pred.inverse() } as u8;
            }
        });
        possible
    }

    /// The result of an `icmp` that need not exist, if it is known.
    pub fn is_known(&self, pred: Pred, a: Value, b: Value) -> Option<bool> {
        self.int(self.simplify_compare(pred, a, b)?).map(|result| result.is_one())
    }
}
