//! Merges two conditions that test the same value into one.
//!
//! A disjunction is handled as the conjunction of the opposites. The merged test is built anew, without flags, from a
//! value that the first condition depends on, so it is no more poisonous than a lazy `&&` or `||` was.

use ferropt_analysis::facts::Outcomes;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Inst, Opcode, Pred, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;
use crate::visit::first;

const PREDICATES: [Pred; 10] =
    [Pred::Eq, Pred::Ne, Pred::Ult, Pred::Ule, Pred::Ugt, Pred::Uge, Pred::Slt, Pred::Sle, Pred::Sgt, Pred::Sge];

/// `(value & mask) == bits`, or its opposite.
#[derive(Clone)]
struct BitTest {
    value: Value,
    mask: ApInt,
    bits: ApInt,
    equal: bool,
}

impl Combiner<'_> {
    /// For an `and`, `or` or `xor` of conditions, or a select that is one.
    pub fn merge_conditions(&mut self, inst: Inst) -> Folded {
        let Some(outer) = self.connective(inst.into()) else { return self.merge_exclusive(inst) };
        if let Some(merged) = first!(self.merge_pair(outer), self.substitute_equality(outer)) {
            return Some(merged);
        }
        // `(a & b) & c`, where `c` merges with one of the two.
        for (nested, other, is_first) in [(outer.left, outer.right, true), (outer.right, outer.left, false)] {
            let Some(inner) =
                self.connective(nested).filter(|inner| inner.is_and == outer.is_and && self.one_use(nested))
            else {
                continue;
            };
            let is_lazy = inner.is_lazy || outer.is_lazy;
            let ordered = |part| if is_first { (part, other) } else { (other, part) };
            for (part, rest, part_is_left) in [(inner.left, inner.right, true), (inner.right, inner.left, false)] {
                let (left, right) = ordered(part);
                let Some(merged) = self.merge_pair(Connective { left, right, is_lazy, ..outer }) else { continue };
                // The merged test stands where the earlier of its two parts stood.
                let (left, right) = if part_is_left || !is_first { (merged, rest) } else { (rest, merged) };
                return Some(self.connect(Connective { left, right, is_lazy, ..outer }));
            }
        }
        None
    }

    fn merge_pair(&mut self, pair: Connective) -> Folded {
        let is_test = |value| matches!(self.opcode_of(value), Some(Opcode::ICmp | Opcode::Trunc));
        if !is_test(pair.left) || !is_test(pair.right) {
            return self.merge_float_tests(pair);
        }
        first!(self.merge_orders(pair), self.merge_regions(pair), self.merge_bit_tests(pair))
    }

    /// The outcomes of two comparisons of the same operands.
    fn common_operands(&self, first: Value, second: Value) -> Option<(Value, Value, Outcomes, Outcomes)> {
        let ((p, a, b), (q, c, d)) = (self.comparison(first)?, self.comparison(second)?);
        let q = if (a, b) == (c, d) { q } else { ((a, b) == (d, c)).then(|| q.swapped())? };
        (!p.is_float()).then(|| (a, b, Outcomes::of(p), Outcomes::of(q)))
    }

    fn test_outcomes(&mut self, a: Value, b: Value, outcomes: Outcomes) -> Folded {
        if outcomes.is_empty() || outcomes == Outcomes::ALL {
            return Some(self.truth(!outcomes.is_empty()));
        }
        PREDICATES.into_iter().find(|&pred| Outcomes::of(pred) == outcomes).map(|pred| self.compare(pred, a, b))
    }

    fn merge_orders(&mut self, pair: Connective) -> Folded {
        let (a, b, p, q) = self.common_operands(pair.left, pair.right)?;
        self.test_outcomes(a, b, if pair.is_and { p & q } else { p | q })
    }

    fn merge_exclusive(&mut self, inst: Inst) -> Folded {
        let [left, right] = self.parts(inst.into(), Opcode::Xor)?;
        if let Some((a, b, p, q)) = self.common_operands(left, right) {
            return self.test_outcomes(a, b, (p | q) & !(p & q));
        }
        if let Some(merged) = self.merge_class_tests(left, right, ferropt_ir::float::FloatClass::symmetric_difference) {
            return Some(merged);
        }
        let (value, p, q) = self.common_regions(left, right, true)?;
        let region = p.exact_intersect(&q.inverse())?.exact_union(&q.exact_intersect(&p.inverse())?)?;
        (self.one_use(left) || self.one_use(right)).then(|| self.test_region(value, &region))
    }

    /// The values that a condition confines to a range if it has this outcome, and to the rest if not.
    fn regions(&self, condition: Value, outcome: bool) -> SmallVec<(Value, Range), 2> {
        let mut found = SmallVec::new();
        if let Some((pred, value, bound)) = self.comparison(condition)
            && let Some(bound) = self.int(bound)
        {
            let region = Range::exact_region(if outcome { pred } else { pred.inverse() }, &bound);
            found.push((value, region.clone()));
            if let Some((inner, offset)) = self.with_constant(value, Opcode::Add) {
                found.push((inner, region.offset(&offset.neg())));
            } else if let Some((inner, mask)) = self.with_constant(value, Opcode::And)
                && pred.is_equality()
                && mask.is_negated_power_of_two()
                && bound.is_subset_of(&mask)
            {
                let block = Range::inclusive(bound.clone(), bound.or(&mask.not()));
                found.push((inner, if (pred == Pred::Eq) == outcome { block } else { block.inverse() }));
            }
        }
        found
    }

    fn common_regions(&self, left: Value, right: Value, outcome: bool) -> Option<(Value, Range, Range)> {
        let (first, second) = (self.regions(left, outcome), self.regions(right, outcome));
        first
            .into_iter()
            .rev()
            .find_map(|(value, p)| second.iter().find(|(other, _)| *other == value).map(|(_, q)| (value, p, q.clone())))
    }

    fn merge_regions(&mut self, pair: Connective) -> Folded {
        // Where each of the two decides the result by itself.
        let (mut value, p, q) = self.common_regions(pair.left, pair.right, !pair.is_and)?;
        let region = match p.exact_union(&q) {
            Some(union) => union,
            None => {
                // Two ranges that differ in one bit are one range of the value without that bit.
                let bit = p.lower().xor(q.lower());
                let is_twin = bit.is_power_of_two()
                    && p.last().xor(q.last()) == bit
                    && p.span() == q.span()
                    && p.span().ult(&bit);
                let is_uniform =
                    |range: &Range| !range.wraps_unsigned() && !range.lower().xor(range.last()).intersects(&bit);
                if !is_twin
                    || !is_uniform(&p)
                    || !is_uniform(&q)
                    || !self.one_use(pair.left)
                    || !self.one_use(pair.right)
                {
                    return None;
                }
                value = self.binary_constant(Opcode::And, value, bit.not());
                if p.lower().intersects(&bit) { q } else { p }
            }
        };
        Some(self.test_region(value, &if pair.is_and { region.inverse() } else { region }))
    }

    /// A condition as a test of some bits, which has this outcome.
    fn bit_test(&self, condition: Value, outcome: bool) -> Option<BitTest> {
        let mut test = if let Some(value) = self.source(condition, Opcode::Trunc) {
            let one = ApInt::one(self.width(value));
            BitTest { value, mask: one.clone(), bits: one, equal: true }
        } else {
            let (pred, value, bound) = self.comparison(condition)?;
            let region = Range::exact_region(pred, &self.int(bound)?);
            let as_block = |region: Range, equal| {
                let low = region.span();
                let is_block =
                    !region.is_empty() && (low.is_zero() || low.is_mask()) && !region.lower().intersects(&low);
                is_block.then(|| BitTest { value, mask: low.not(), bits: region.lower().clone(), equal })
            };
            as_block(region.clone(), true).or_else(|| as_block(region.inverse(), false))?
        };
        test.equal ^= !outcome;
        if let Some((inner, mask)) = self.with_constant(test.value, Opcode::And) {
            (test.value, test.mask) = (inner, test.mask.and(&mask));
        }
        if let Some(inner) = self.source(test.value, Opcode::Trunc) {
            let width = self.width(inner);
            (test.value, test.mask, test.bits) = (inner, test.mask.zext(width), test.bits.zext(width));
        }
        if !test.equal && test.mask.is_power_of_two() && test.bits.is_subset_of(&test.mask) {
            (test.equal, test.bits) = (true, test.bits.xor(&test.mask));
        }
        test.bits.is_subset_of(&test.mask).then_some(test)
    }

    fn merge_bit_tests(&mut self, pair: Connective) -> Folded {
        let (mut a, mut b) = (self.bit_test(pair.left, pair.is_and)?, self.bit_test(pair.right, pair.is_and)?);
        if a.value != b.value {
            return None;
        }
        if !a.equal {
            std::mem::swap(&mut a, &mut b);
        }
        let conflicts = a.bits.xor(&b.bits).intersects(&a.mask.and(&b.mask));
        let beyond = b.mask.and_not(&a.mask);
        let merged = match (a.equal, b.equal) {
            (true, true) if conflicts => return Some(self.truth(!pair.is_and)),
            (true, true) => BitTest { mask: a.mask.or(&b.mask), bits: a.bits.or(&b.bits), ..a },
            (true, false) if conflicts => a,
            (true, false) if beyond.is_zero() => return Some(self.truth(!pair.is_and)),
            (true, false) if beyond.is_power_of_two() => {
                BitTest { mask: a.mask.or(&beyond), bits: a.bits.or(&beyond.and_not(&b.bits)), ..a }
            }
            // Of two patterns to avoid, one includes the other.
            (false, false) if !conflicts && beyond.is_zero() => b,
            (false, false) if !conflicts && a.mask.is_subset_of(&b.mask) => a,
            _ => return None,
        };
        if !self.one_use(pair.left) && !self.one_use(pair.right) {
            return None;
        }
        let masked = self.binary_constant(Opcode::And, merged.value, merged.mask);
        Some(self.compare_constant(if merged.equal == pair.is_and { Pred::Eq } else { Pred::Ne }, masked, merged.bits))
    }

    /// `x == C && x < y` is `x == C && C < y`.
    fn substitute_equality(&mut self, pair: Connective) -> Folded {
        let deciding = if pair.is_and { Pred::Eq } else { Pred::Ne };
        for (equality, other, is_first) in [(pair.left, pair.right, true), (pair.right, pair.left, false)] {
            let ((pred, x, constant), (order, a, b)) = (self.comparison(equality)?, self.comparison(other)?);
            let is_plain =
                constant.is_const() && ferropt_ir::fold::is_plain(self.cx, constant) && constant.as_global().is_none();
            if pred != deciding || order.is_float() || !is_plain || x != a && x != b || a.is_const() || b.is_const() {
                continue;
            }
            let [a, b] = [a, b].map(|operand| if operand == x { constant } else { operand });
            let substituted = match self.query().simplify_compare(order, a, b) {
                Some(simpler) => simpler,
                None if self.one_use(other) => self.compare(order, a, b),
                None => continue,
            };
            if pair.is_lazy && !is_first {
                self.drop_promises(equality.as_inst().expect("it is a comparison"));
            }
            return Some(self.connect(Connective {
                left: equality,
                right: substituted,
                is_lazy: pair.is_lazy && is_first,
                ..pair
            }));
        }
        None
    }
}
