//! Integer binary operations: operand order, the associative and distributive laws, and flags.

use ferropt_analysis::facts::never_wraps;
use ferropt_ir::{Flags, Inst, Opcode, Value};

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// Whether `a outer (b inner c)` is `(a outer b) inner (a outer c)`.
fn distributes(outer: Opcode, inner: Opcode) -> bool {
    use Opcode::*;
    matches!((outer, inner), (And, Or | Xor) | (Or, And) | (Mul, Add | Sub))
}

impl Combiner<'_> {
    pub fn visit_arithmetic(&mut self, inst: Inst) -> Folded {
        let opcode = self.body.opcode(inst);
        if opcode.is_commutative() && self.is_misordered(self.operands(inst)) {
            self.body.swap_operands(inst, 0, 1);
            return Some(inst.into());
        }
        let is_logic = opcode.is_bitwise() && self.width(inst) == 1;
        first!(
            is_logic.then(|| self.merge_conditions(inst)).flatten(),
            (opcode == Opcode::Xor).then(|| self.fold_complement(inst)).flatten(),
            self.rewrite(inst),
            self.simplify_operand_bits(inst),
            match opcode {
                Opcode::Sub => first!(self.fold_pointer_difference(inst), self.fold_negation(inst)),
                Opcode::Or => self.fold_permutation(inst),
                Opcode::Mul => self.fold_negative_factor(inst),
                _ => None,
            },
            self.reassociate(inst),
            self.expand(inst),
            self.distribute(inst),
            self.fold_shuffled_operands(inst),
            self.infer_flags(inst),
        )
    }

    /// Constants go on the right.
    #[inline]
    pub fn is_misordered(&self, [left, right]: [Value; 2]) -> bool {
        left.is_const() && (!right.is_const() || self.is_immediate(left) && !self.is_immediate(right))
    }

    /// `(a op b) op c` becomes `a op (b op c)` where `b op c` is an existing value.
    fn reassociate(&mut self, inst: Inst) -> Folded {
        let (opcode, [left, right]) = (self.body.opcode(inst), self.operands(inst));
        if !opcode.is_commutative() {
            return None;
        }
        for (nested, other) in [(left, right), (right, left)] {
            let Some([a, b]) = self.parts(nested, opcode) else { continue };
            for (kept, joined) in [(a, b), (b, a)] {
                let may_simplify =
                    joined.is_const() && other.is_const() || opcode.is_bitwise() && self.are_related(joined, other);
                if may_simplify && let Some(simpler) = self.query().simplify_binary(opcode, joined, other) {
                    return Some(if simpler == joined { nested } else { self.binary(opcode, kept, simpler) });
                }
            }
        }
        None
    }

    /// Whether one value is the other or an operand of it, or the two share an operand: few others simplify together.
    pub fn are_related(&self, a: Value, b: Value) -> bool {
        let family = |value: Value| {
            let inst = value.as_inst().filter(|&inst| self.body.opcode(inst).is_pure());
            inst.map_or(&[][..], |inst| self.body.operands(inst))
                .iter()
                .copied()
                .chain([value])
                .filter(|value| value.is_local())
        };
        family(a).any(|member| family(b).any(|other| other == member))
    }

    /// `(a inner b) op c` becomes `(a op c) inner (b op c)` where that leaves one instruction.
    fn expand(&mut self, inst: Inst) -> Folded {
        let (opcode, [left, right]) = (self.body.opcode(inst), self.operands(inst));
        for (nested, other) in [(left, right), (right, left)] {
            let Some(inner) = self.opcode_of(nested).filter(|&inner| opcode.is_bitwise() && distributes(opcode, inner))
            else {
                continue;
            };
            let [a, b] = self.parts(nested, inner)?;
            if !self.are_related(a, other) && !self.are_related(b, other) {
                continue;
            }
            let [x, y] = [a, b].map(|operand| self.query().simplify_binary(opcode, operand, other));
            let is_identity =
                |value| if inner == Opcode::And { self.cx.is_all_ones(value) } else { self.cx.is_zero(value) };
            match (x, y) {
                (Some(x), Some(y)) if [x, y] != [a, b] && (x != other || y != other) => {
                    return Some(self.binary(inner, x, y));
                }
                (Some(x), None) if is_identity(x) => return Some(self.binary(opcode, b, other)),
                (None, Some(y)) if is_identity(y) => return Some(self.binary(opcode, a, other)),
                _ => {}
            }
        }
        None
    }

    /// Branch conditions are left to `correlated-propagation`: looking them up for each operation costs too much.
    fn infer_flags(&mut self, inst: Inst) -> Folded {
        let (op, [left, right], query) = (self.body.op(inst), self.operands(inst), self.query().at(None));
        let flags = match op.opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl if op.has(Flags::NUW | Flags::NSW) => return None,
            Opcode::Add | Opcode::Mul if op.has(Flags::NSW) => {
                (query.is_non_negative(right) && query.is_non_negative(left)).then_some(Flags::NUW)?
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                let bounded = |value| Some(self.rough_range(value)).filter(|range| !range.is_full());
                let (right, left) = (bounded(right)?, bounded(left)?);
                let no_wrap = never_wraps(op.opcode, &left, &right);
                let mut flags = Flags::empty();
                flags.set(Flags::NUW, no_wrap.unsigned);
                flags.set(Flags::NSW, no_wrap.signed);
                flags
            }
            Opcode::LShr | Opcode::AShr if !op.has(Flags::EXACT) => (self.int(right)?.limited(u32::MAX)
                <= query.known_bits(left).trailing_zeros())
            .then_some(Flags::EXACT)?,
            Opcode::Or if !op.has(Flags::DISJOINT) && self.width(inst) > 1 && self.are_disjoint(left, right) => {
                Flags::DISJOINT
            }
            _ => return None,
        };
        self.add_flags(inst, flags)
    }
}
