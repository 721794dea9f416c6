//! Hoisting into the preheader.

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, Inst, Opcode};
use ferropt_utils::merge;

use super::Mover;

impl Mover<'_, '_> {
    /// Returns how many instructions left the loop.
    pub(super) fn hoist(&mut self, body: &mut Body, block: Block, speculates: bool) -> usize {
        let mut hoisted = 0;
        let mut cursor = Some(body.first_non_phi(block));
        while let Some(inst) = cursor {
            cursor = body.next_inst(inst);
            let opcode = body.opcode(inst);
            if !opcode.is_pure() && !matches!(opcode, Opcode::Load | Opcode::Call) {
                continue;
            }
            let is_invariant = body.operands(inst).iter().all(|&operand| self.is_invariant(body, operand));
            let has_left =
                if is_invariant { self.try_hoist(body, inst, speculates) } else { self.reassociate(body, inst) };
            hoisted += usize::from(has_left);
        }
        hoisted
    }

    fn try_hoist(&mut self, body: &mut Body, inst: Inst, speculates: bool) -> bool {
        let jump = body.terminator(self.preheader);
        let is_sure = self.survey.is_sure(inst, self.id);
        let is_safe =
            is_sure || speculates && Query::new(self.env, body).with_dom(self.dom).at(jump).is_safe_to_speculate(inst);
        if !is_safe || !self.is_movable(body, inst) {
            return false;
        }
        body.move_to(inst, jump);
        if is_sure {
            self.drop_scopes(body, inst);
            merge::drop_line(body, inst);
        } else {
            merge::speculate(body, inst);
        }
        true
    }
}
