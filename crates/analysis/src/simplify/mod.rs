//! The simplifier: finds an existing value or a constant that an operation may be replaced by. It builds nothing.
//!
//! The result refines the operation: it may be defined where the operation is poison, never the reverse. Most
//! operations do not simplify, so each rule first asks what is cheapest to refute, and the searches of
//! [`facts`](crate::facts) run only for the operation that was asked about, not for those that a rule supposes.

mod arithmetic;
mod calls;
mod compare;
mod elements;
mod float;
mod logic;
mod pointers;
mod select;
mod substitute;

use crate::fold;
use crate::query::{Query, both_orders};
use ferropt_ir::{Flags, Inst, Op, Opcode, Pred, TailKind, Type, Value};

/// How many times a rule may ask what another operation would simplify to, and that one again.
const TOP: u32 = 2;

/// A phi with more entries is not simplified entry by entry.
const MAX_THREADED_ENTRIES: usize = 8;

impl Query<'_> {
    /// What `inst` may be replaced by; never itself. A call or a load may still have to stay for its effects.
    #[inline]
    pub fn simplify_inst(&self, inst: Inst) -> Option<Value> {
        let op = self.body.op(inst);
        let result = match op.opcode {
            Opcode::Phi => self.simplify_phi(inst),
            _ if op.ty.is_void() => None,
            _ => self.simplify(op, self.body.operands(inst)),
        }?;
        // Only unreachable code can depend on itself.
        Some(if result == inst.into() { self.cx().poison(op.ty) } else { result })
    }

    /// Like [`Query::simplify_inst`], by the rules alone that need no search. It is several times quicker.
    #[inline]
    pub fn simplify_inst_shallowly(&self, inst: Inst) -> Option<Value> {
        match self.body.op(inst) {
            op if op.opcode == Opcode::Phi => self.simplify_phi(inst),
            op if op.ty.is_void() => None,
            op => self.simplify_within(op, self.body.operands(inst), 0),
        }
        .filter(|&result| result != inst.into())
    }

    /// What `op` would simplify to on `operands`, which are laid out as in an instruction.
    #[inline]
    pub fn simplify(&self, op: Op, operands: &[Value]) -> Option<Value> {
        self.simplify_within(op, operands, TOP)
    }

    pub fn simplify_binary(&self, opcode: Opcode, a: Value, b: Value) -> Option<Value> {
        self.binary_within(opcode, a, b, TOP)
    }

    pub fn simplify_compare(&self, pred: Pred, a: Value, b: Value) -> Option<Value> {
        self.compare_within(pred, a, b, TOP)
    }

    fn binary_within(&self, opcode: Opcode, a: Value, b: Value, depth: u32) -> Option<Value> {
        self.simplify_within(Op::new(opcode, self.ty(a)), &[a, b], depth)
    }

    fn compare_within(&self, pred: Pred, a: Value, b: Value, depth: u32) -> Option<Value> {
        self.simplify_within(Op::compare(pred, self.cx().with_scalar_type(self.ty(a), Type::I1)), &[a, b], depth)
    }

    fn simplify_within(&self, op: Op, operands: &[Value], depth: u32) -> Option<Value> {
        let is_candidate = match op.opcode {
            Opcode::Call => op.tail_kind() != TailKind::MustTail && !op.has(Flags::BUNDLES),
            opcode => opcode.is_pure() || opcode == Opcode::Load,
        };
        if !is_candidate {
            return None;
        }
        if !operands.iter().all(|operand| operand.is_const()) {
            return self.apply_rules(op, operands, depth);
        }
        fold::simpler(self.env, op, operands)
            .or_else(|| self.apply_rules(op, operands, depth))
            .or_else(|| ferropt_ir::fold::expression(self.cx(), op, operands))
    }

    fn apply_rules(&self, op: Op, operands: &[Value], depth: u32) -> Option<Value> {
        match op.opcode {
            Opcode::Load => self.simplify_load(op, operands[0]),
            Opcode::Gep => self.simplify_gep(op, operands),
            Opcode::Call => self.simplify_intrinsic(op, op.intrinsic()?, &operands[1..], depth),
            Opcode::ICmp => self.simplify_icmp(op, operands[0], operands[1], depth),
            Opcode::FCmp => self.simplify_fcmp(op, operands[0], operands[1], depth),
            Opcode::Select => self.simplify_select(op, operands[0], operands[1], operands[2], depth),
            Opcode::FNeg => self.fneg_of(operands[0]),
            Opcode::Freeze => self.never_undef_or_poison(operands[0]).then_some(operands[0]),
            opcode if opcode.is_cast() => self.simplify_cast(op, operands[0]),
            opcode if opcode.is_binary() => self.simplify_binary_op(op, operands[0], operands[1], depth),
            _ => self.simplify_elements(op, operands),
        }
    }

    fn simplify_binary_op(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        use Opcode::*;
        let (a, b) = if a.is_const() && !b.is_const() && op.opcode.is_commutative() { (b, a) } else { (a, b) };
        if self.cx().is_poison(a) || self.cx().is_poison(b) {
            return Some(self.cx().poison(op.ty));
        }
        let direct = match op.opcode {
            Add => self.simplify_add(op, a, b),
            Sub => return self.simplify_sub(op, a, b, depth),
            Mul => self.simplify_mul(op, a, b, depth),
            UDiv | SDiv | URem | SRem => self.simplify_division(op, a, b, depth),
            Shl | LShr | AShr => self.simplify_shift(op, a, b, depth),
            And | Or => self.simplify_and_or(op, a, b, depth),
            Xor => self.simplify_xor(op, a, b),
            _ => return self.simplify_float_binary(op, a, b),
        };
        if direct.is_some() || depth == 0 {
            return direct;
        }
        let regrouped = op.opcode.is_commutative().then(|| self.regroup(op.opcode, a, b, depth - 1)).flatten();
        if regrouped.is_some() || matches!(op.opcode, Add | Xor) {
            return regrouped;
        }
        self.by_cases(op.without_optional_flags(), a, b, depth - 1)
    }

    /// `(x op y) op z`, where `y op z` simplifies, and so does the whole with that.
    fn regroup(&self, opcode: Opcode, a: Value, b: Value, depth: u32) -> Option<Value> {
        both_orders((a, b)).into_iter().find_map(|(group, z)| {
            both_orders(self.binary(group, opcode)?).into_iter().find_map(|(x, y)| {
                let inner = self.binary_within(opcode, y, z, depth)?;
                if inner == y { Some(group) } else { self.binary_within(opcode, x, inner, depth) }
            })
        })
    }

    /// An operation on a `select` or a phi that simplifies alike whichever value that picks.
    fn by_cases(&self, op: Op, a: Value, b: Value, depth: u32) -> Option<Value> {
        [(a, b, false), (b, a, true)].into_iter().find_map(|(choice, other, swapped)| {
            let inst = choice.as_inst()?;
            let with = |query: &Query, value, depth| {
                query.simplify_within(op, &if swapped { [other, value] } else { [value, other] }, depth)
            };
            match self.body.opcode(inst) {
                Opcode::Select => {
                    let (condition, x, y) = self.select(choice)?;
                    let arm = |value, outcome| {
                        let is_decided = op.opcode == Opcode::ICmp && self.ty(condition) == op.ty;
                        let pred = || if swapped { op.pred().swapped() } else { op.pred() };
                        let implied = is_decided
                            .then(|| self.implied_compare(condition, outcome, pred(), value, other))
                            .flatten();
                        implied.map(|result| self.cx().bool_of(op.ty, result)).or_else(|| with(self, value, depth))
                    };
                    match (arm(y, false)?, arm(x, true)?) {
                        (if_false, if_true) if (if_true, if_false) == (x, y) => Some(choice),
                        (if_false, if_true) => {
                            self.simplify_select(Op::new(Opcode::Select, op.ty), condition, if_true, if_false, 0)
                        }
                    }
                }
                Opcode::Phi
                    if self.body.incoming(inst).len() <= MAX_THREADED_ENTRIES && self.dominates_phi(other, inst) =>
                {
                    let entries = self.body.incoming(inst).filter(|entry| entry.0 != choice);
                    // The searches have looked through the phi already, so only the quick rules are tried.
                    let mut results =
                        entries.map(|(value, _)| with(&self.at(None), Some(value).filter(|&it| it != Value::NONE)?, 0));
                    let first = results.next()?.filter(|&result| self.dominates_phi(result, inst))?;
                    results.all(|result| result == Some(first)).then_some(first)
                }
                _ => None,
            }
        })
    }

    /// Whether `value` is computed before the block of `phi` is entered.
    fn dominates_phi(&self, value: Value, phi: Inst) -> bool {
        let body = self.body;
        let Some(inst) = value.as_inst() else { return true };
        if !body.is_placed(inst) || !body.is_placed(phi) || body.block_of(inst) == body.block_of(phi) {
            return false;
        }
        match self.dom.filter(|dom| dom.is_reachable(body.block_of(phi))) {
            Some(dom) => dom.value_dominates(body, value, phi),
            None => body.block_of(inst) == body.entry() && !body.opcode(inst).is_terminator(),
        }
    }

    fn simplify_phi(&self, phi: Inst) -> Option<Value> {
        let cx = self.cx();
        let (mut common, mut has_undef, mut has_poison) = (None, false, false);
        for value in self.body.incoming_values(phi).filter(|&value| value != phi.into()) {
            if cx.is_poison(value) {
                has_poison = true;
            } else if self.is_undef(value) {
                has_undef = true;
            } else if value == Value::NONE || *common.get_or_insert(value) != value {
                return None;
            }
        }
        let ty = self.body.ty(phi);
        match common {
            None if self.body.operands(phi).is_empty()
                && !self.dom.is_some_and(|_| self.body.preds(self.body.block_of(phi)).is_empty()) =>
            {
                None
            }
            None => Some(if has_undef { cx.undef(ty) } else { cx.poison(ty) }),
            Some(value) if !has_undef && !has_poison => Some(value),
            Some(value) => {
                (self.dominates_phi(value, phi) && (!has_undef || self.at(None).never_poison(value))).then_some(value)
            }
        }
    }
}
