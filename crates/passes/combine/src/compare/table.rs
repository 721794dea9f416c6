//! Evaluates an expression for each outcome of the few conditions that it is made of.
//!
//! ```text
//! zext(a) + zext(b) == 2                  =>   a & b
//! x == y ? 0 : (x < y ? -1 : 1)           =>   scmp(x, y)
//! (x < y ? -1 : zext(x != y)) >= 0        =>   x >= y
//! ```

use std::cmp::Ordering;

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Opcode, Pred, Value, fold};

use crate::driver::{Combiner, Folded};

const MAX_DEPTH: u32 = 4;

/// The leaves of an expression, found on the first evaluation.
#[derive(Default)]
struct Leaves {
    /// Whether the leaves are comparisons of one pair of operands, or else up to two conditions of any kind.
    is_order: bool,
    values: [Option<Value>; 2],
    signed: Option<bool>,
}

#[derive(Clone, Copy)]
enum Case {
    Order(Ordering),
    Bits([bool; 2]),
}

impl Combiner<'_> {
    /// The outcome of a comparison of the leaves, when the first is to the second as `order` says.
    fn compare_leaves(&self, pred: Pred, a: Value, b: Value, order: Ordering, leaves: &mut Leaves) -> Option<bool> {
        let (x, y) = (*leaves.values[0].get_or_insert(a), *leaves.values[1].get_or_insert(b));
        let pred = match (self.int(b), self.int(y)) {
            _ if (a, b) == (x, y) => pred,
            _ if (a, b) == (y, x) => pred.swapped(),
            // `x < C + 1` is how `x <= C` is spelled.
            (Some(bound), Some(pivot)) if a == x && pred.is_strict() => Some(pred.flip_strictness())
                .filter(|&weak| Range::exact_region(weak, &pivot) == Range::exact_region(pred, &bound))?,
            _ => return None,
        };
        if self.width(a) == 0
            || !pred.is_equality() && *leaves.signed.get_or_insert(pred.is_signed()) != pred.is_signed()
        {
            return None;
        }
        Some(ApInt::new(8, (order as i64 + 1) as u64).compare(pred, &ApInt::one(8)))
    }

    /// Flags are ignored, which only refines. Both arms of a select are evaluated, so that all leaves are seen.
    fn evaluate_case(&self, value: Value, case: Case, leaves: &mut Leaves, depth: u32) -> Option<ApInt> {
        if let Some(constant) = self.int(value) {
            return Some(constant);
        }
        let width = self.width(value);
        if let (Case::Bits(bits), 1, true) = (case, width, depth < MAX_DEPTH) {
            let index = leaves.values.iter_mut().position(|leaf| *leaf.get_or_insert(value) == value)?;
            return (self.cx.lane_count(self.ty(value)) == self.cx.lane_count(self.ty(self.at)))
                .then(|| ApInt::from_bool(bits[index]));
        }
        let inst = value
            .as_inst()
            .filter(|_| depth > 0 && self.cx.lane_count(self.ty(value)) == self.cx.lane_count(self.ty(self.at)))?;
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        let operand = |index: usize, leaves: &mut Leaves| self.evaluate_case(operands[index], case, leaves, depth - 1);
        match (op.opcode, case) {
            (Opcode::ICmp, Case::Order(order)) if depth < MAX_DEPTH => {
                self.compare_leaves(op.pred(), operands[0], operands[1], order, leaves).map(ApInt::from_bool)
            }
            (Opcode::ICmp, _) => Some(ApInt::from_bool(operand(0, leaves)?.compare(op.pred(), &operand(1, leaves)?))),
            (Opcode::Call, Case::Order(order)) if matches!(op.intrinsic(), Some(Intrinsic::SCmp | Intrinsic::UCmp)) => {
                let less = if op.intrinsic() == Some(Intrinsic::SCmp) { Pred::Slt } else { Pred::Ult };
                let is_less = self.compare_leaves(less, operands[1], operands[2], order, leaves)?;
                let is_equal = self.compare_leaves(Pred::Eq, operands[1], operands[2], order, leaves)?;
                Some(ApInt::from_i64(width, if is_less { -1 } else { (!is_equal).into() }))
            }
            (Opcode::ZExt | Opcode::Trunc, _) => Some(operand(0, leaves)?.zext_or_trunc(width)),
            (Opcode::SExt, _) => Some(operand(0, leaves)?.sext(width)),
            // With two conditions, one must not hide poison in the other.
            (Opcode::Select, _) if leaves.is_order || operands[1].is_const() && operands[2].is_const() => {
                let (condition, yes, no) = (operand(0, leaves)?, operand(1, leaves)?, operand(2, leaves)?);
                Some(if condition.is_one() { yes } else { no })
            }
            (opcode, _) if opcode.is_int_binary() => {
                fold::int_binary(opcode, &operand(0, leaves)?, &operand(1, leaves)?)
            }
            _ => None,
        }
    }

    /// For a comparison or a select.
    pub fn fold_outcome_table(&mut self, inst: Inst) -> Folded {
        let is_compare = self.body.opcode(inst) == Opcode::ICmp;
        let is_made_of_conditions = |value: &Value| match value.as_inst().map(|def| (self.body.opcode(def), def)) {
            Some((Opcode::ZExt | Opcode::SExt, def)) => self.width(self.body.operand(def, 0)) == 1,
            Some((Opcode::Add | Opcode::Sub | Opcode::Or, def)) => {
                matches!(self.opcode_of(self.body.operand(def, 1)), Some(Opcode::ZExt | Opcode::SExt))
            }
            Some((Opcode::Call, def)) => matches!(self.body.intrinsic(def), Some(Intrinsic::SCmp | Intrinsic::UCmp)),
            Some((opcode, _)) => opcode == Opcode::Select,
            None => value.is_const(),
        };
        let operands = &self.body.operands(inst)[usize::from(!is_compare)..];
        if !operands.iter().all(is_made_of_conditions) || operands.iter().all(|operand| operand.is_const()) {
            return None;
        }
        self.fold_order_table(inst).or_else(|| is_compare.then(|| self.fold_truth_table(inst))?)
    }

    fn fold_order_table(&mut self, inst: Inst) -> Folded {
        let mut leaves = Leaves { is_order: true, ..Leaves::default() };
        let mut at = |order| self.evaluate_case(inst.into(), Case::Order(order), &mut leaves, MAX_DEPTH)?.to_i64();
        let results = [at(Ordering::Less)?, at(Ordering::Equal)?, at(Ordering::Greater)?];
        let ([Some(x), Some(y)], signed) = (leaves.values, leaves.signed == Some(true)) else { return None };
        if self.width(inst) > 1 {
            let args = match results {
                [-1, 0, 1] => [x, y],
                [1, 0, -1] => [y, x],
                _ => return None,
            };
            return Some(self.intrinsic(
                if signed { Intrinsic::SCmp } else { Intrinsic::UCmp },
                &[self.ty(inst), self.ty(x)],
                Flags::empty(),
                &args,
            ));
        }
        let outcomes = results.iter().rev().fold(0, |bits, &holds| bits << 1 | usize::from(holds != 0));
        let pred = match outcomes {
            0 | 7 => return Some(self.truth(outcomes == 7)),
            _ => [Pred::Ult, Pred::Eq, Pred::Ule, Pred::Ugt, Pred::Ne, Pred::Uge][outcomes - 1],
        };
        Some(self.compare(if signed { pred.to_signed() } else { pred }, x, y))
    }

    fn fold_truth_table(&mut self, inst: Inst) -> Folded {
        let mut leaves = Leaves::default();
        let mut table = 0u8;
        for case in 0..4 {
            let result =
                self.evaluate_case(inst.into(), Case::Bits([case & 1 == 1, case & 2 == 2]), &mut leaves, MAX_DEPTH)?;
            table |= u8::from(result.is_one()) << case;
        }
        let a = leaves.values[0]?;
        let b = leaves.values[1].unwrap_or(a);
        // The tables that are false for two false conditions. The others are their complements.
        let is_complement = table & 1 == 1;
        let value = match if is_complement { !table & 15 } else { table } {
            0 => self.truth(false),
            0b1010 => a,
            0b1100 => b,
            0b1000 => self.binary(Opcode::And, a, b),
            0b1110 => self.binary(Opcode::Or, a, b),
            0b0110 => self.binary(Opcode::Xor, a, b),
            only => {
                let (set, clear) = if only == 0b0010 { (a, b) } else { (b, a) };
                let (opcode, kept, inverted) =
                    if is_complement { (Opcode::Or, clear, set) } else { (Opcode::And, set, clear) };
                let inverted = self.not(inverted);
                return Some(self.binary(opcode, kept, inverted));
            }
        };
        Some(if is_complement { self.not(value) } else { value })
    }
}
