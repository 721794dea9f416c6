//! Pushes a negation into an expression where it costs nothing, which turns a subtraction into an addition.

use ferropt_ir::{Inst, Intrinsic, Opcode, Value};

use crate::driver::{Combiner, Folded};

const MAX_DEPTH: u32 = 4;

/// How to negate an instruction.
#[derive(Clone, Copy)]
enum Negation {
    /// The same operation, with the operands in this mask negated.
    Operands(u8),
    /// `-(a + b)` is `-a - b`; the index is that of `a`.
    OneAddend(usize),
    Swap(usize, usize),
    Become(Opcode),
    /// `-(x ^ C)` is `(x ^ ~C) + 1`.
    Complement,
    /// `-(x << C)` is `x * (-1 << C)`.
    Multiply,
}

impl Combiner<'_> {
    /// `saves_one` says that the negation itself goes away, which pays for one more instruction.
    fn negation(&self, inst: Inst, depth: u32, saves_one: bool) -> Option<Negation> {
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        let can = |index: usize| depth > 0 && self.can_negate(operands[index], depth - 1, false);
        let is_sign_shift =
            || self.int(operands[1]).is_some_and(|amount| amount.limited(u32::MAX) == self.width(inst) - 1);
        let is_sole = self.one_use(inst);
        Some(match op.opcode {
            _ if !is_sole && !saves_one => return None,
            Opcode::ZExt if self.width(operands[0]) == 1 => Negation::Become(Opcode::SExt),
            Opcode::SExt if self.width(operands[0]) == 1 => Negation::Become(Opcode::ZExt),
            Opcode::LShr if is_sign_shift() => Negation::Become(Opcode::AShr),
            Opcode::AShr if is_sign_shift() => Negation::Become(Opcode::LShr),
            _ if !is_sole => return None,
            Opcode::Sub => Negation::Swap(0, 1),
            Opcode::Call if matches!(op.intrinsic(), Some(Intrinsic::SCmp | Intrinsic::UCmp)) => Negation::Swap(1, 2),
            Opcode::Select if self.are_negations(operands[1], operands[2]) => Negation::Swap(1, 2),
            Opcode::Select if can(1) && can(2) => Negation::Operands(0b110),
            Opcode::Trunc | Opcode::Shl | Opcode::ExtractElement if can(0) => Negation::Operands(1),
            Opcode::InsertElement | Opcode::ShuffleVector if can(0) && can(1) => Negation::Operands(0b11),
            Opcode::Mul if can(1) => Negation::Operands(2),
            Opcode::Mul if can(0) => Negation::Operands(1),
            Opcode::SDiv if self.int(operands[1]).is_some_and(|by| !by.is_one() && !by.is_signed_min()) => {
                Negation::Operands(2)
            }
            Opcode::Add if can(1) && can(0) => Negation::Operands(0b11),
            Opcode::Add if saves_one && can(1) => Negation::OneAddend(1),
            Opcode::Add if saves_one && can(0) => Negation::OneAddend(0),
            Opcode::Shl if saves_one && self.is_immediate(operands[1]) => Negation::Multiply,
            Opcode::Xor if self.cx.is_all_ones(operands[1]) => Negation::Complement,
            _ => return None,
        })
    }

    /// Whether one is `0 - ` the other, without a flag that swapping them could expose.
    fn are_negations(&self, a: Value, b: Value) -> bool {
        let negates =
            |a: Value, b| self.negated(a) == Some(b) && a.as_inst().is_some_and(|sub| self.body.flags(sub).is_empty());
        negates(a, b) || negates(b, a)
    }

    fn negated(&self, value: Value) -> Option<Value> {
        self.parts(value, Opcode::Sub).filter(|&[zero, _]| self.cx.is_zero(zero)).map(|[_, inner]| inner)
    }

    fn can_negate(&self, value: Value, depth: u32, saves_one: bool) -> bool {
        self.is_immediate(value)
            || self.negated(value).is_some()
            || value.as_inst().is_some_and(|inst| self.negation(inst, depth, saves_one).is_some())
    }

    fn negate(&mut self, value: Value, depth: u32, saves_one: bool) -> Value {
        if let Some(inner) = self.negated(value) {
            return inner;
        }
        let Some((inst, how)) = value.as_inst().and_then(|inst| Some((inst, self.negation(inst, depth, saves_one)?)))
        else {
            return self.binary(Opcode::Sub, self.cx.zero(self.ty(value)), value);
        };
        let (mut op, mut operands) = (self.body.op(inst).without_optional_flags(), self.body.operands_vec(inst));
        if op.opcode == Opcode::Call {
            op = op.with_attrs(ferropt_ir::AttrList::EMPTY);
        }
        match how {
            Negation::Operands(mask) => {
                for index in (0..3).filter(|index| mask >> index & 1 == 1) {
                    operands[index] = self.negate(operands[index], depth.saturating_sub(1), false);
                }
            }
            Negation::OneAddend(index) => {
                let negated = self.negate(operands[index], depth - 1, false);
                return self.binary(Opcode::Sub, negated, operands[1 - index]);
            }
            Negation::Swap(first, second) => operands.swap(first, second),
            Negation::Become(opcode) => op.opcode = opcode,
            Negation::Complement => (op.opcode, operands[1]) = (Opcode::Add, self.cx.int(op.ty, 1)),
            Negation::Multiply => {
                (op.opcode, operands[1]) = (Opcode::Mul, self.binary(Opcode::Shl, self.cx.all_ones(op.ty), operands[1]))
            }
        }
        self.make(op, &operands)
    }

    pub fn fold_negation(&mut self, sub: Inst) -> Folded {
        let [left, right] = self.operands(sub);
        let is_pure = self.cx.is_zero(left);
        if right.is_const() || !self.can_negate(right, MAX_DEPTH, is_pure) {
            return None;
        }
        let negated = self.negate(right, MAX_DEPTH, is_pure);
        Some(if is_pure { negated } else { self.binary(Opcode::Add, negated, left) })
    }

    /// `x * -(1 << n)` is `-x << n`.
    pub fn fold_negative_factor(&mut self, mul: Inst) -> Folded {
        let (value, factor) = self.with_constant(mul.into(), Opcode::Mul)?;
        let amount =
            factor.neg().exact_log2().filter(|_| value.is_local() && self.can_negate(value, MAX_DEPTH, false))?;
        let negated = self.negate(value, MAX_DEPTH, false);
        Some(self.binary(Opcode::Shl, negated, self.cx.uint(self.ty(mul), amount.into())))
    }
}
