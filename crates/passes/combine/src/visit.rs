//! Which folds are tried on an instruction, in which order.

use ferropt_analysis::fold;
use ferropt_ir::{Inst, Opcode};

use crate::driver::{Combiner, Folded};

/// Tries folds in order, and yields the first result.
macro_rules! first {
    ($($fold:expr),+ $(,)?) => {
        'first: {
            $(if let Some(value) = $fold { break 'first Some(value); })+
            None
        }
    };
}
pub(crate) use first;

impl Combiner<'_> {
    pub fn visit(&mut self, inst: Inst) -> Folded {
        let opcode = self.body.opcode(inst);
        match opcode {
            Opcode::Br => return None,
            Opcode::Ret => return self.visit_return(inst),
            Opcode::Store => return self.visit_store(inst),
            Opcode::CondBr => return self.visit_branch(inst),
            Opcode::Switch => return self.visit_switch(inst),
            Opcode::Unreachable => return self.visit_unreachable(inst),
            Opcode::Alloca => return self.visit_alloca(inst),
            Opcode::Fence => return self.visit_fence(inst),
            Opcode::Call | Opcode::Invoke => return self.visit_call(inst),
            _ => {}
        }
        if let Some(simpler) = first!(self.fold_constant_operands(inst, opcode), self.simplify(inst, opcode)) {
            return Some(simpler);
        }
        match opcode {
            Opcode::Load => self.visit_load(inst),
            Opcode::Gep => self.visit_gep(inst),
            Opcode::Phi => self.visit_phi(inst),
            Opcode::ICmp => self.visit_icmp(inst),
            Opcode::FCmp => self.visit_fcmp(inst),
            Opcode::Select => self.visit_select(inst),
            Opcode::Freeze => self.visit_freeze(inst),
            Opcode::ExtractValue => self.visit_extract_value(inst),
            Opcode::InsertValue => self.visit_insert_value(inst),
            Opcode::ExtractElement => self.visit_extract_element(inst),
            Opcode::InsertElement => self.visit_insert_element(inst),
            Opcode::ShuffleVector => self.visit_shuffle(inst),
            _ if opcode.is_int_binary() => self.visit_arithmetic(inst),
            _ if opcode.is_cast() => self.visit_cast(inst),
            _ if opcode.is_binary() || opcode == Opcode::FNeg => self.visit_float_arithmetic(inst),
            _ => None,
        }
    }

    /// The searches of the simplifier run only where they find what no fold of ours would.
    #[inline]
    fn simplify(&self, inst: Inst, opcode: Opcode) -> Folded {
        let is_shallow = match (opcode, self.body.operands(inst)) {
            (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor, &[left, right]) => {
                self.width(inst) > 1 && (right.is_const() || !self.are_related(left, right))
            }
            // It gets the searches once it is canonical, so that they run only once.
            (Opcode::ICmp, _) => true,
            _ => false,
        };
        if is_shallow { self.query().simplify_inst_shallowly(inst) } else { self.query().simplify_inst(inst) }
    }

    /// An integer expression in the input may fold, such as the address of `inttoptr (i64 1)`.
    #[inline]
    fn fold_constant_operands(&mut self, inst: Inst, opcode: Opcode) -> Folded {
        let count =
            if opcode.is_cast() { 1 } else { 2 * usize::from(opcode.is_int_binary() || opcode == Opcode::ICmp) };
        (0..count).find_map(|index| {
            let operand = self.body.operand(inst, index);
            let expr = self.cx.as_expr(operand).filter(|expr| expr.op.ty.is_int())?;
            let folded =
                fold::simpler(self.env, expr.op, &expr.operands).filter(|&folded| self.is_immediate(folded))?;
            self.replace_operand(inst, index, folded)
        })
    }
}
