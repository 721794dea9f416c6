//! Finds the objects that a pointer may point into.

use ferropt_ir::{Body, Opcode, Value};
use smallvec::SmallVec;

/// Values looked at for one pointer.
const BUDGET: usize = 24;

/// Looks through offsets, casts, selects and phis, and visits what is behind them. Returns false if it gave up.
pub fn for_each_origin(body: &Body, mut pointer: Value, mut visit: impl FnMut(Value)) -> bool {
    for _ in 0..BUDGET {
        let Some(gep) = body.def(pointer, Opcode::Gep) else { break };
        pointer = body.operand(gep, 0);
    }
    let mut found: SmallVec<Value, BUDGET> = [pointer].into();
    let mut next = 0;
    while let Some(&value) = found.get(next) {
        next += 1;
        let (sources, step) = match value.as_inst().map(|def| (body.opcode(def), body.operands(def))) {
            Some((Opcode::Gep | Opcode::AddrSpaceCast | Opcode::BitCast, operands)) => (&operands[..1], 1),
            Some((Opcode::Select, operands)) => (&operands[1..], 1),
            Some((Opcode::Phi, operands)) => (operands, 2),
            _ => match body.cx().as_expr(value).filter(|expr| expr.op.opcode == Opcode::Gep) {
                Some(expr) => (&expr.operands[..1], 1),
                None => {
                    visit(value);
                    continue;
                }
            },
        };
        if sources.len() > step * BUDGET {
            return false;
        }
        for source in sources.iter().step_by(step) {
            if !found.contains(source) {
                if found.len() == BUDGET {
                    return false;
                }
                found.push(*source);
            }
        }
    }
    true
}
