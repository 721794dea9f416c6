//! `and`, `or` and `xor`, of bits and of conditions.

use super::TOP;
use crate::facts::KnownBits;
use crate::query::{Query, both_orders};
use ferropt_ir::float::FloatClass;
use ferropt_ir::{Intrinsic, Op, Opcode, Opcode::*, Pred, Value};
use smallvec::SmallVec;

/// The columns of a truth table of three inputs.
const INPUTS: [u8; 3] = [0b1010_1010, 0b1100_1100, 0b1111_0000];
const TABLE_DEPTH: u32 = 3;

/// Evaluates a small tree of bitwise operations as a truth table, and remembers the table of each part.
#[derive(Default)]
struct TruthTables {
    inputs: usize,
    parts: SmallVec<(Value, u8), 12>,
    has_shared_part: bool,
}

impl TruthTables {
    fn of(&mut self, query: &Query, value: Value, depth: u32) -> Option<u8> {
        if query.is_all_ones(value) {
            return Some(u8::MAX);
        }
        if let Some(part) = self.parts.iter().find(|part| part.0 == value) {
            self.has_shared_part = true;
            return Some(part.1);
        }
        let table = match query.def(value).filter(|def| def.0.opcode.is_bitwise() && depth > 0) {
            Some((op, operands)) => {
                combine(op.opcode, self.of(query, operands[0], depth - 1)?, self.of(query, operands[1], depth - 1)?)
            }
            None => {
                self.inputs += 1;
                *INPUTS.get(self.inputs - 1)?
            }
        };
        self.parts.push((value, table));
        Some(table)
    }
}

fn combine(opcode: Opcode, a: u8, b: u8) -> u8 {
    match opcode {
        And => a & b,
        Or => a | b,
        _ => a ^ b,
    }
}

impl Query<'_> {
    /// Every law of boolean algebra over three inputs: the result is a constant, or a part of the expression. The part
    /// is evaluated anyway, so it brings no new poison.
    fn by_truth_table(&self, opcode: Opcode, ty: ferropt_ir::Type, a: Value, b: Value) -> Option<Value> {
        let is_bitwise = |value: Value| value.as_inst().is_some_and(|inst| self.body.opcode(inst).is_bitwise());
        if a != b && !is_bitwise(a) && !is_bitwise(b) {
            return None;
        }
        // A deep look finds more laws; a shallow one has fewer inputs.
        [TABLE_DEPTH, 1].into_iter().find_map(|depth| {
            let mut tables = TruthTables::default();
            let table = combine(opcode, tables.of(self, a, depth)?, tables.of(self, b, depth)?);
            match table {
                _ if !tables.has_shared_part => None,
                0 | u8::MAX => Some(self.cx().int(ty, (table as i8).into())),
                _ => tables.parts.iter().find(|part| part.1 == table).map(|part| part.0),
            }
        })
    }

    pub(super) fn simplify_xor(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        if self.is_undef(b) {
            return Some(b);
        }
        if self.is_zero(b) {
            return Some(a);
        }
        if self.are_complements(a, b) {
            return Some(self.cx().all_ones(op.ty));
        }
        let below_mask = self
            .binary_with(a, Sub, ferropt_ir::Flags::NUW)
            .filter(|it| it.0 == b && self.int(b).is_some_and(|mask| mask.is_mask()));
        below_mask.map(|it| it.1).or_else(|| self.by_truth_table(Xor, op.ty, a, b))
    }

    /// `x + C` and `!C - x`.
    fn are_complements(&self, a: Value, b: Value) -> bool {
        both_orders((a, b)).into_iter().any(|(sum, difference)| {
            let constants = || {
                let (minuend, x) = self.binary(difference, Sub)?;
                self.int(minuend).zip(self.int(self.other_operand(sum, Add, x)?))
            };
            constants().is_some_and(|(a, b)| a == b.not())
        })
    }

    pub(super) fn simplify_and_or(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        let is_and = op.opcode == And;
        let absorbing = || self.cx().int(op.ty, if is_and { 0 } else { -1 });
        if b.is_const() {
            let (is_zero, is_all_ones) = (self.is_zero(b), self.is_all_ones(b));
            if is_zero || is_all_ones || self.is_undef(b) {
                return Some(if is_and && is_all_ones || !is_and && is_zero { a } else { absorbing() });
            }
        } else if self.are_complements(a, b) {
            return Some(absorbing());
        }
        if let Some(result) = self.by_truth_table(op.opcode, op.ty, a, b) {
            return Some(result);
        }
        if depth < TOP {
            return (self.width(a) == 1 && depth > 0).then(|| self.combine_conditions(op, a, b))?;
        }
        if self.width(a) == 1 {
            return self
                .combine_conditions(op, a, b)
                .or_else(|| self.by_equality(op, a, b))
                .or_else(|| self.by_equality(op, b, a));
        }
        let structural = both_orders((a, b))
            .into_iter()
            .find_map(|(a, b)| if is_and { self.and_of_bits(op, a, b) } else { self.or_of_bits(a, b) });
        structural.or_else(|| self.by_known_bits(op, a, b))
    }

    fn by_known_bits(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        let right = self.known_bits_from(b, 1);
        if right.is_unknown() {
            return None;
        }
        // An `or` is an `and` of the complements.
        let as_and = |bits: KnownBits| if op.opcode == And { bits } else { bits.not() };
        let left = self.known_bits_from(a, 1);
        if let Some(constant) = KnownBits::binary(op.opcode, op.flags, left, right).as_constant() {
            return Some(self.cx().ap_int(op.ty, ferropt_ir::ApInt::from_u128(left.width, constant)));
        }
        let keeps = |kept: KnownBits, mask: KnownBits| as_and(kept).maybe_ones() & !as_and(mask).ones == 0;
        if keeps(left, right) {
            return Some(a);
        }
        if keeps(right, left) {
            return Some(b);
        }
        // One of two fields that were packed together.
        let fields = both_orders(self.binary(a, Or).filter(|_| op.opcode == And && b.is_const())?);
        let is_selected = |&(field, rest): &(Value, Value)| {
            self.known_bits_from(rest, 2).and(right).is_zero() && keeps(self.known_bits_from(field, 2), right)
        };
        fields.into_iter().find(is_selected).map(|field| field.0)
    }

    fn and_of_bits(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        if self.neg_of(b) == Some(a) && self.is_power_of_two(a, true) {
            return Some(a);
        }
        let (decremented, _) = self.binary(b, Add).filter(|sum| self.is_all_ones(sum.1))?;
        let is_above = a == decremented || self.binary(a, Shl).is_some_and(|shift| shift.0 == decremented);
        (is_above && self.is_power_of_two(decremented, true)).then(|| self.cx().zero(op.ty))
    }

    /// A funnel shift holds the plain shift already.
    fn or_of_bits(&self, a: Value, b: Value) -> Option<Value> {
        let (which, args) = self.intrinsic(a)?;
        let (shift, source) = match which {
            Intrinsic::Fshl => (Shl, args[0]),
            Intrinsic::Fshr => (LShr, args[1]),
            _ => return None,
        };
        (self.binary(b, shift) == Some((source, args[2]))).then_some(a)
    }

    /// The `and` or `or` of two conditions, of which one decides the other.
    pub(super) fn combine_conditions(&self, op: Op, a: Value, b: Value) -> Option<Value> {
        let needed = op.opcode == And;
        for (first, second) in both_orders((a, b)) {
            match self.implied(first, needed, second).or_else(|| self.overflow_decides(first, needed, second)) {
                Some(outcome) if outcome == needed => return Some(first),
                Some(_) => return Some(self.cx().bool_of(op.ty, !needed)),
                None => {}
            }
        }
        let (left, right) = (self.class_test(a)?, self.class_test(b)?);
        let passing = |test: (Value, FloatClass, FloatClass)| if needed { test.1 } else { test.2 };
        (left.0 == right.0 && !passing(left).intersects(passing(right))).then(|| self.cx().bool_of(op.ty, !needed))
    }

    /// A product that overflows has no factor of zero.
    fn overflow_decides(&self, known: Value, outcome: bool, condition: Value) -> Option<bool> {
        let (flag, outcome) = self.not_of(known).map_or((known, outcome), |flag| (flag, !outcome));
        let (which, args) = self.intrinsic(self.binary(flag, ExtractValue).filter(|field| self.is_one(field.1))?.0)?;
        let (pred, factor, zero) = self.icmp(condition)?;
        let is_product = matches!(which, Intrinsic::UMulWithOverflow | Intrinsic::SMulWithOverflow);
        (outcome && is_product && pred.is_equality() && args.contains(&factor) && self.is_zero(zero))
            .then_some(pred == Pred::Ne)
    }

    /// Where `test` compares two values for equality, `other` is known on the side where they are equal.
    fn by_equality(&self, op: Op, test: Value, other: Value) -> Option<Value> {
        let (pred, x, y) = self.icmp(test).filter(|compare| compare.0.is_equality())?;
        let needed = op.opcode == And;
        let if_equal = both_orders((x, y))
            .into_iter()
            .find_map(|(from, to)| self.int(self.substituted(other, from, to, true)?))?
            .is_one();
        match ((pred == Pred::Eq) == needed, if_equal == needed) {
            (true, true) => Some(test),
            (true, false) => Some(self.cx().bool_of(op.ty, !needed)),
            (false, false) => Some(other),
            (false, true) => None,
        }
    }
}
