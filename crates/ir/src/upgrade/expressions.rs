//! Turns the constant expressions that LLVM has removed into instructions.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Body, Const, Context, Inst, Module, Op, Opcode, Type, Value};

/// Whether constant expressions of this opcode are a thing of the past.
pub fn is_removed_expression(opcode: Opcode) -> bool {
    use Opcode::*;
    let is_cast = matches!(opcode, Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast);
    !is_cast && !matches!(opcode, Add | Sub | Xor | Gep | ExtractElement | InsertElement | ShuffleVector)
}

/// Returns false if one stands where no instruction can, as in an initializer.
pub fn expand_removed_expressions(module: &mut Module) -> bool {
    let cx = module.globals.cx().clone();
    let mut finder = Finder::new(&cx);
    let mut operands = module.globals.iter().flat_map(|(_, global)| global.operands());
    !operands.any(|operand| finder.holds_removed(operand))
        && module.bodies.par_iter_mut().all(|(_, body)| Finder::new(&cx).expand_body(body))
}

struct Finder<'cx> {
    cx: &'cx Context,
    verdicts: FxHashMap<Value, bool>,
}

impl<'cx> Finder<'cx> {
    fn new(cx: &'cx Context) -> Self {
        Finder { cx, verdicts: FxHashMap::default() }
    }

    fn holds_removed(&mut self, value: Value) -> bool {
        let operands = self.cx.const_operands(value);
        if operands.is_empty() {
            return false;
        }
        if let Some(&verdict) = self.verdicts.get(&value) {
            return verdict;
        }
        let is_removed = self.cx.as_expr(value).is_some_and(|expr| is_removed_expression(expr.op.opcode));
        let verdict = is_removed || operands.iter().any(|&operand| self.holds_removed(operand));
        self.verdicts.insert(value, verdict);
        verdict
    }

    fn expand_body(&mut self, body: &mut Body) -> bool {
        for inst in (1..body.inst_bound()).map(Inst::from_index) {
            for index in 0..body.operands(inst).len() {
                let operand = body.operand(inst, index);
                if !self.holds_removed(operand) {
                    continue;
                }
                // None of these expressions can trap, so they may run on a predecessor's other edges too.
                let anchor =
                    if body.is_phi(inst) { body.terminator(body.block_operand(inst, index + 1)) } else { inst };
                let Some(expanded) = self.expand(body, anchor, operand, &mut FxHashMap::default()) else {
                    return false;
                };
                body.set_operand(inst, index, expanded);
            }
        }
        // Only debug records are left.
        body.map_const_operands(|value| {
            if self.holds_removed(value) { self.cx.poison(self.cx.const_type(value)) } else { value }
        });
        true
    }

    fn expand(
        &mut self,
        body: &mut Body,
        anchor: Inst,
        value: Value,
        done: &mut FxHashMap<Value, Value>,
    ) -> Option<Value> {
        let cx = self.cx;
        if !self.holds_removed(value) {
            return Some(value);
        }
        if let Some(&expanded) = done.get(&value) {
            return Some(expanded);
        }
        let operands = cx.const_operands(value).iter().map(|&operand| self.expand(body, anchor, operand, done));
        let operands: SmallVec<Value, 4> = operands.collect::<Option<_>>()?;
        let mut add = |op, operands: &[Value]| Value::from(body.create_before(anchor, op, operands));
        let expanded = match *cx.constant(value)? {
            Const::Expr(ref expr) if !expr.op.opcode.is_division() => add(expr.op, &operands),
            Const::Aggregate(ty, _) => {
                let op = Op::new(if ty.is_vector() { Opcode::InsertElement } else { Opcode::InsertValue }, ty);
                (0..)
                    .zip(operands)
                    .fold(cx.poison(ty), |whole, (index, part)| add(op, &[whole, part, cx.int(Type::I32, index)]))
            }
            Const::Splat(ty, _) => {
                let first = add(Op::new(Opcode::InsertElement, ty), &[cx.poison(ty), operands[0], cx.zero(Type::I32)]);
                add(
                    Op::new(Opcode::ShuffleVector, ty),
                    &[first, cx.poison(ty), cx.zero(cx.with_scalar_type(ty, Type::I32))],
                )
            }
            _ => return None,
        };
        done.insert(value, expanded);
        Some(expanded)
    }
}
