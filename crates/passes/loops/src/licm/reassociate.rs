//! Regrouping an operation so that its invariant part can be hoisted.

use ferropt_analysis::Query;
use ferropt_analysis::query::both_orders;
use ferropt_ir::{Body, Flags, Inst, Opcode, Value};

use super::Mover;

impl Mover<'_, '_> {
    /// Returns whether an instruction left the loop.
    #[inline]
    pub(super) fn reassociate(&mut self, body: &mut Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            Opcode::Gep => self.swap_offsets(body, inst),
            Opcode::Add | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor => self.regroup(body, inst),
            _ => false,
        }
    }

    /// The instruction with the same opcode that only `user` needs, if the loop computes it.
    fn inner_step(&self, body: &Body, value: Value, user: Inst) -> Option<Inst> {
        body.def(value, body.opcode(user))
            .filter(|&inner| self.nest.loop_of(body.block_of(inner)) == Some(self.id) && body.has_one_use(inner))
    }

    /// `(variant op a) op b` becomes `variant op (a op b)`.
    fn regroup(&mut self, body: &mut Body, inst: Inst) -> bool {
        let pair = |inst| (body.operand(inst, 0), body.operand(inst, 1));
        let with_invariant = |inst| both_orders(pair(inst)).into_iter().find(|pair| self.is_invariant(body, pair.1));
        let Some((step, outer)) = with_invariant(inst) else { return false };
        let Some(inner) = self.inner_step(body, step, inst) else { return false };
        let Some((variant, first)) = with_invariant(inner) else { return false };
        // A constant is free in an address or as an immediate; a sum with it would need a register.
        if outer.is_const() || first.is_const() {
            return false;
        }
        let common = body.flags(inst) & body.flags(inner);
        let flags = match body.opcode(inst) {
            Opcode::Add => common & Flags::NUW,
            _ => common & Flags::DISJOINT,
        };
        let op = body.op(inst).with_flags(flags);
        let hoisted = body.create(op, &[first, outer]);
        body.insert(hoisted, body.terminator(self.preheader));
        body.set_operands(inst, &[variant, hoisted.into()]);
        body.set_op(inst, op);
        body.erase(inner);
        self.aliases.forget_addresses();
        true
    }

    /// `(base + variant) + invariant` becomes `(base + invariant) + variant`.
    fn swap_offsets(&mut self, body: &mut Body, outer: Inst) -> bool {
        let Some(inner) = self.inner_step(body, body.operand(outer, 0), outer) else { return false };
        let (mut first, mut second) = (body.operands_vec(outer), body.operands_vec(inner));
        if first[1..].iter().all(|index| index.is_const())
            || !first[1..].iter().chain(&second[..1]).all(|&operand| self.is_invariant(body, operand))
            || !body.ty(outer).is_ptr()
        {
            return false;
        }
        // In either order the offsets stay in bounds only if both go the same way.
        let query = Query::new(self.env, body);
        let go_forwards = first[1..].iter().chain(&second[1..]).all(|&index| query.is_non_negative(index));
        let common = body.flags(outer) & body.flags(inner);
        let flags = if go_forwards { common } else { common & Flags::NUW };
        let [first_op, second_op] = [outer, inner].map(|inst| body.op(inst).with_flags(flags));
        first[0] = second[0];
        let hoisted = body.create(first_op, &first);
        body.insert(hoisted, body.terminator(self.preheader));
        second[0] = hoisted.into();
        body.set_operands(outer, &second);
        body.set_op(outer, second_op);
        body.erase(inner);
        self.aliases.forget_addresses();
        true
    }
}
