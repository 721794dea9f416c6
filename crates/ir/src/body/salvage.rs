//! Keeps variables visible in a debugger when the instruction that computes them goes away.

use super::Body;
use crate::{Inst, Opcode};

impl Body {
    /// Restates the records that name `inst` in terms of its operands, where that is possible.
    pub fn salvage_records(&mut self, inst: Inst) {
        if self.opcode(inst) == Opcode::BitCast {
            self.replace_in_records(inst.into(), self.operand(inst, 0));
        }
    }
}
