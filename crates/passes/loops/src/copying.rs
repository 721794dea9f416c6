//! Whether code may be copied, and what the copy costs.

use ferropt_analysis::cost::Costs;
use ferropt_ir::{Attr, Block, Body, Env, Inst, Opcode, Type};

/// The size of some blocks; `None` if it is over `limit`, or if they must not be copied.
pub fn copy_size(env: Env, body: &Body, blocks: &[Block], limit: u32) -> Option<u32> {
    if blocks.len() > limit as usize + 1 {
        return None;
    }
    let costs = Costs::new(env);
    let mut size = 0;
    for &block in blocks {
        if body.is_address_taken(block) {
            return None;
        }
        for inst in body.insts(block) {
            size += costs.size(body, inst);
            if size > limit || !can_copy(env, body, inst) {
                return None;
            }
        }
    }
    Some(size)
}

fn can_copy(env: Env, body: &Body, inst: Inst) -> bool {
    match body.opcode(inst) {
        _ if body.ty(inst) == Type::TOKEN => false,
        Opcode::IndirectBr | Opcode::CallBr => false,
        Opcode::Call | Opcode::Invoke => !env.call_has(body, inst, Attr::NoDuplicate) && !env.is_convergent(body, inst),
        _ => true,
    }
}
