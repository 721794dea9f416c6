//! The conditions of branches and switches.

use ferropt_ir::{ApInt, Inst, Opcode, Type, Value};

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;

impl Combiner<'_> {
    fn visit_constant_terminator(&mut self, inst: Inst) -> Folded {
        let version = self.body.version();
        self.cut_dead_edges(self.body.block_of(inst));
        (self.body.version() != version).then_some(inst.into())
    }

    pub fn visit_branch(&mut self, inst: Inst) -> Folded {
        let [condition, if_true, if_false] = self.operands(inst);
        if condition.is_const() {
            return self.visit_constant_terminator(inst);
        }
        if if_true == if_false {
            return self.replace_operand(inst, 0, Value::FALSE);
        }
        if let Some(inner) = self.complemented(condition) {
            self.swap_arms(inst);
            return self.replace_operand(inst, 0, inner);
        }
        // `a && !b` branches like `!a || b` with the targets exchanged.
        let Connective { left, right, .. } = self.connective(condition)?;
        if [left, right].into_iter().all(|part| self.complemented(part).is_none()) || !self.is_invertible(condition) {
            return None;
        }
        let inverse = self.complement(condition);
        self.swap_arms(inst);
        self.replace_operand(inst, 0, inverse)
    }

    /// Switches on `value` instead, with each case mapped.
    fn switch_on(&mut self, inst: Inst, value: Value, map: impl Fn(ApInt) -> ApInt) -> Folded {
        for index in (2..self.body.operands(inst).len()).step_by(2) {
            let case = self.cx.as_int(self.body.operand(inst, index)).expect("a case is an integer");
            self.body.set_operand(inst, index, self.constant(value, map(case)));
        }
        self.replace_operand(inst, 0, value)
    }

    fn all_cases(&self, inst: Inst, test: impl Fn(ApInt) -> bool) -> bool {
        self.body.switch_cases(inst).all(|(case, _)| self.cx.as_int(case).is_some_and(&test))
    }

    pub fn visit_switch(&mut self, inst: Inst) -> Folded {
        let [value] = self.operands(inst);
        if value.is_const() {
            return self.visit_constant_terminator(inst);
        }
        if let Some((inner, offset)) = self.with_constant(value, Opcode::Add) {
            return self.switch_on(inst, inner, |case| case.sub(&offset));
        }
        if let Some((inner, mask)) = self.with_constant(value, Opcode::Xor) {
            return self.switch_on(inst, inner, |case| case.xor(&mask));
        }
        if let Some([minuend, inner]) = self.parts(value, Opcode::Sub)
            && let Some(minuend) = self.int(minuend)
        {
            return self.switch_on(inst, inner, |case| minuend.sub(&case));
        }
        for (opcode, extend) in [(Opcode::ZExt, ApInt::zext as fn(&ApInt, u32) -> ApInt), (Opcode::SExt, ApInt::sext)] {
            if let Some(inner) = self.source(value, opcode) {
                let width = self.width(inner);
                if self.all_cases(inst, |case| extend(&case.trunc(width), case.width()) == case) {
                    return self.switch_on(inst, inner, |case| case.trunc(width));
                }
            }
        }
        self.narrow_switch(inst, value)
    }

    /// Drops the leading bits that are zero in the value and in every case, if that leaves a better type.
    fn narrow_switch(&mut self, inst: Inst, value: Value) -> Folded {
        let known = self.known(value);
        let width = known.width - known.leading_zeros();
        let is_better = known.leading_zeros() > 0
            && matches!(width, 8 | 16 | 32)
            && self.may_retype(self.ty(value), Type::int(width));
        if !is_better
            || self.opcode_of(value) != Some(Opcode::And)
            || !self.all_cases(inst, |case| case.active_bits() <= width)
        {
            return None;
        }
        let narrow = self.cast(Opcode::Trunc, value, Type::int(width));
        self.switch_on(inst, narrow, |case| case.trunc(width))
    }
}
