//! Pushes `freeze` towards the one operand that may be poison.

use ferropt_analysis::facts::can_create_poison;
use ferropt_ir::{Inst, Op, Opcode, Value, fold};

use crate::driver::{Combiner, Folded};

impl Combiner<'_> {
    pub fn visit_freeze(&mut self, inst: Inst) -> Folded {
        let [value] = self.operands(inst);
        if value.is_const() {
            return self.freeze_constant(inst, value);
        }
        // Another `freeze` of the value may stand for this one, which then makes the same choice.
        let is_earlier = |&other: &Inst| {
            other != inst
                && self.body.opcode(other) == Opcode::Freeze
                && self.dom.value_dominates(self.body, other, inst)
        };
        if let Some(earlier) = self.body.users(value).take(16).find(is_earlier) {
            return Some(earlier.into());
        }
        let def = self.sole(value).filter(|&def| self.is_lanewise(def) || self.body.opcode(def) == Opcode::Gep)?;
        let operands = self.body.operands_vec(def);
        let start = usize::from(self.body.opcode(def) == Opcode::Call);
        let mut doubtful =
            operands[start..].iter().copied().filter(|&operand| !self.query().at(def).never_undef_or_poison(operand));
        let culprit = doubtful.next();
        if doubtful.any(|other| Some(other) != culprit) || can_create_poison(self.cx, self.body.op(def), &operands) {
            return None;
        }
        self.drop_promises(def);
        if let Some(culprit) = culprit {
            let frozen: Value =
                self.body.create_before(def, Op::new(Opcode::Freeze, self.ty(culprit)), &[culprit]).into();
            for index in (0..operands.len()).filter(|&index| operands[index] == culprit) {
                self.body.set_operand(def, index, frozen);
            }
        }
        Some(value)
    }

    /// Any value will do for what is undefined. The one that decides the only user is best.
    fn freeze_constant(&mut self, inst: Inst, value: Value) -> Folded {
        let ty = self.ty(value);
        if self.cx.is_undef_or_poison(value) {
            let is_or = self.body.single_user(inst).is_some_and(|user| self.body.opcode(user) == Opcode::Or);
            let has_zero = self.cx.is_sized(ty) && self.cx.size_in_bits(self.cx.scalar_type(ty)).is_some();
            return has_zero.then(|| if is_or { self.cx.all_ones(ty) } else { self.cx.zero(ty) });
        }
        let mut lanes = fold::lanes(self.cx, value).filter(|_| ty.is_vector() && self.is_immediate(value))?;
        let filler = lanes.iter().copied().find(|&lane| !self.cx.is_undef_or_poison(lane))?;
        lanes.iter_mut().filter(|lane| self.cx.is_undef_or_poison(**lane)).for_each(|lane| *lane = filler);
        Some(self.cx.aggregate(ty, &lanes))
    }
}
