//! Pushes a complement into an expression where it vanishes.

use ferropt_ir::{Inst, Intrinsic, Opcode, Pred, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;

const MAX_DEPTH: u32 = 4;
const MAX_USERS: usize = 8;

pub(crate) fn opposite_min_max(intrinsic: Intrinsic) -> Option<Intrinsic> {
    use Intrinsic::*;
    [(SMin, SMax), (SMax, SMin), (UMin, UMax), (UMax, UMin)]
        .into_iter()
        .find(|pair| pair.0 == intrinsic)
        .map(|pair| pair.1)
}

impl Combiner<'_> {
    /// Whether `~value` costs no instruction more than `value`, if it takes the place of one use.
    pub fn is_invertible(&self, value: Value) -> bool {
        self.can_invert(value, MAX_DEPTH)
    }

    fn can_invert(&self, value: Value, depth: u32) -> bool {
        if self.is_immediate(value) || self.complemented(value).is_some() {
            return true;
        }
        let Some(inst) = self.sole(value).filter(|_| depth > 0) else { return false };
        let can = |index| self.can_invert(self.body.operand(inst, index), depth - 1);
        if let Some(Connective { left, right, .. }) = self.connective(value) {
            return self.can_invert(left, depth - 1) && self.can_invert(right, depth - 1);
        }
        match self.body.opcode(inst) {
            Opcode::ICmp | Opcode::FCmp => true,
            Opcode::Add | Opcode::Xor => can(1) || can(0),
            Opcode::Sub | Opcode::AShr | Opcode::SExt | Opcode::Trunc => can(0),
            Opcode::And | Opcode::Or => can(0) && can(1),
            Opcode::Select => can(1) && can(2),
            Opcode::Call => self.body.intrinsic(inst).and_then(opposite_min_max).is_some() && can(1) && can(2),
            _ => false,
        }
    }

    /// The complement of a value that [`Self::can_invert`] accepts.
    fn invert(&mut self, value: Value, depth: u32) -> Value {
        let Some(inst) = value.as_inst().filter(|_| self.complemented(value).is_none()) else { return self.not(value) };
        // Building one part adds uses, so a later one may no longer pass the test that it passed before.
        let Some(depth) = depth.checked_sub(1) else { return self.not(value) };
        if let Some(old) = self.connective(value) {
            let (left, right) = (self.invert(old.left, depth), self.invert(old.right, depth));
            return self.connect(Connective { is_and: !old.is_and, left, right, ..old });
        }
        let (op, operands) = (self.body.op(inst), self.body.operands_vec(inst));
        match op.opcode {
            Opcode::ICmp | Opcode::FCmp => self.make(op.with_pred(op.pred().inverse()), &operands),
            Opcode::Add | Opcode::Xor => {
                let index = usize::from(self.can_invert(operands[1], depth));
                let inverted = self.invert(operands[index], depth);
                self.binary(
                    if op.opcode == Opcode::Add { Opcode::Sub } else { Opcode::Xor },
                    inverted,
                    operands[1 - index],
                )
            }
            Opcode::Sub | Opcode::AShr => {
                let inverted = self.invert(operands[0], depth);
                self.binary(if op.opcode == Opcode::Sub { Opcode::Add } else { Opcode::AShr }, inverted, operands[1])
            }
            Opcode::SExt | Opcode::Trunc => {
                let inverted = self.invert(operands[0], depth);
                self.cast(op.opcode, inverted, op.ty)
            }
            Opcode::And | Opcode::Or => {
                let (left, right) = (self.invert(operands[0], depth), self.invert(operands[1], depth));
                self.binary(if op.opcode == Opcode::And { Opcode::Or } else { Opcode::And }, left, right)
            }
            Opcode::Select => {
                let (if_true, if_false) = (self.invert(operands[1], depth), self.invert(operands[2], depth));
                self.select_like(inst, if_true, if_false)
            }
            _ => match op.intrinsic().and_then(opposite_min_max) {
                Some(opposite) => {
                    let args = [self.invert(operands[1], depth), self.invert(operands[2], depth)];
                    self.simple_intrinsic(opposite, &args)
                }
                None => self.not(value),
            },
        }
    }

    pub fn fold_complement(&mut self, inst: Inst) -> Folded {
        let value = self.complemented(inst.into())?;
        if self.is_invertible(value) {
            return Some(self.invert(value, MAX_DEPTH));
        }
        if let Some(test) = self.invert_class_test(value) {
            return Some(test);
        }
        let compare = value.as_inst().filter(|&compare| self.body.opcode(compare).is_compare())?;
        self.invert_with_users(compare, true)?;
        Some(inst.into())
    }

    /// Makes a predicate the canonical one of it and its opposite, where its users can adapt.
    pub fn prefer_canonical_predicate(&mut self, compare: Inst) -> Folded {
        use Pred::*;
        matches!(self.body.op(compare).pred(), Ne | Ule | Uge | Sle | Sge | One | Ole | Oge)
            .then(|| self.invert_with_users(compare, false))?
    }

    /// Inverts a comparison that only branches, selects and complements use.
    fn invert_with_users(&mut self, compare: Inst, for_complement: bool) -> Folded {
        let mut users = SmallVec::<Inst, MAX_USERS>::new();
        for slot in self.body.uses(compare) {
            let user = self.body.user(slot);
            let adapts = match self.body.opcode(user) {
                Opcode::CondBr => true,
                Opcode::Select => self.body.operand_index(slot) == 0 && self.width(user) != 1,
                _ => for_complement && self.complemented(user.into()).is_some(),
            };
            if !adapts || users.len() == MAX_USERS {
                return None;
            }
            users.push(user);
        }
        // Debug records would show the opposite.
        self.body.replace_in_records(compare.into(), self.cx.poison(self.ty(compare)));
        let op = self.body.op(compare);
        self.body.set_op(compare, op.with_pred(op.pred().inverse()));
        for user in users {
            if self.body.opcode(user) == Opcode::Xor {
                self.body.replace_and_erase(user, compare)
            } else {
                self.swap_arms(user)
            }
        }
        Some(compare.into())
    }

    /// `~value`, pushed into it if that is free.
    pub fn complement(&mut self, value: Value) -> Value {
        if self.is_invertible(value) { self.invert(value, MAX_DEPTH) } else { self.not(value) }
    }
}
