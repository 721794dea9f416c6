//! The folds of selects that need more than a rule.

use ferropt_analysis::fold;
use ferropt_ir::{Flags, Inst, Opcode, Pred, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;
use crate::visit::first;

const MAX_SUBSTITUTION_DEPTH: u32 = 3;

impl Combiner<'_> {
    pub fn visit_select(&mut self, inst: Inst) -> Folded {
        let [condition, if_true, if_false] = self.operands(inst);
        // A comparison is decided where it stands, unless the select is in another block.
        let is_beside = self.sole(condition).is_some_and(|test| self.body.block_of(test) == self.body.block_of(inst));
        if !is_beside && let Some(holds) = self.query().decided(condition) {
            return Some(if holds { if_true } else { if_false });
        }
        let connective = self.connective(inst.into());
        if connective.is_none()
            && let Some(inner) = self.complemented(condition)
        {
            self.swap_arms(inst);
            return self.replace_operand(inst, 0, inner);
        }
        first!(
            connective.and_then(|connective| first!(self.merge_conditions(inst), self.make_eager(connective))),
            self.rewrite(inst),
            self.fold_implied_arm(inst),
            self.fold_equal_arms(inst),
            self.fold_condition_in_arm(inst),
            self.select_to_saturation(inst),
            self.fold_outcome_table(inst),
            self.factor_arms(inst),
            self.select_to_shuffle(inst),
            self.select_to_phi(inst),
            self.body.def(condition, Opcode::Phi).and_then(|phi| self.distribute_over_phi(inst, phi)),
        )
    }

    /// `a && b` is `a & b` if poison in `b` cannot be hidden by `a`.
    fn make_eager(&mut self, connective: Connective) -> Folded {
        let (query, Connective { left, right, .. }) = (self.query(), connective);
        let is_safe = right.is_local() && (query.implies_poison(right, left) || query.never_poison(right));
        is_safe.then(|| self.connect(Connective { is_lazy: false, ..connective }))
    }

    /// An arm that is a select, or a condition, which the outer condition decides.
    fn fold_implied_arm(&mut self, inst: Inst) -> Folded {
        let condition = self.body.operand(inst, 0);
        for (index, outcome) in [(1, true), (2, false)] {
            let arm = self.body.operand(inst, index);
            let decide = |inner: Value| {
                (self.ty(inner) == self.ty(condition)).then(|| self.query().implied(condition, outcome, inner))?
            };
            if let Some([inner, yes, no]) = self.parts(arm, Opcode::Select)
                && let Some(holds) = decide(inner)
            {
                return self.replace_operand(inst, index, if holds { yes } else { no });
            }
            if arm.is_local()
                && let Some(holds) = decide(arm)
            {
                return self.replace_operand(inst, index, self.cx.bool_of(self.ty(arm), holds));
            }
            if let Some(Connective { is_and, left, right, .. }) = self.connective(arm) {
                for (part, rest) in [(left, right), (right, left)] {
                    if decide(part) == Some(is_and) {
                        return self.replace_operand(inst, index, rest);
                    }
                }
            }
        }
        None
    }

    /// Whether each lane of the result depends only on that lane of the operands.
    pub fn is_lanewise(&self, inst: Inst) -> bool {
        let op = self.body.op(inst);
        match op.opcode {
            Opcode::BitCast => self.cx.lane_count(op.ty) == self.cx.lane_count(self.ty(self.body.operand(inst, 0))),
            Opcode::Call => op.intrinsic().is_some_and(crate::call::is_lanewise_arithmetic),
            opcode => {
                opcode.is_binary()
                    || opcode.is_cast()
                    || opcode.is_compare()
                    || matches!(opcode, Opcode::Select | Opcode::FNeg)
            }
        }
    }

    /// The exact value of `value` without its flags, where `from` is the constant `to`. Notes what has to lose them.
    fn evaluate_with(
        &self,
        value: Value,
        from: Value,
        to: Value,
        depth: u32,
        used: &mut SmallVec<Inst, 4>,
    ) -> Option<Value> {
        if value == from || value.is_const() {
            return Some(if value == from { to } else { value });
        }
        let inst = value.as_inst().filter(|&inst| depth > 0 && self.is_lanewise(inst))?;
        let (op, old) = (self.body.op(inst), self.body.operands(inst));
        let new: SmallVec<Value, 4> = old
            .iter()
            .map(|&operand| self.evaluate_with(operand, from, to, depth - 1, used).unwrap_or(operand))
            .collect();
        let is_neutral = |operand| match op.opcode {
            Opcode::Add | Opcode::Or | Opcode::Xor | Opcode::Sub | Opcode::Shl | Opcode::LShr | Opcode::AShr => {
                self.cx.is_zero(operand)
            }
            Opcode::Mul => self.cx.is_one(operand),
            Opcode::And => self.cx.is_all_ones(operand),
            _ => false,
        };
        match new[..] {
            _ if new[..] == *old => None,
            _ if new.iter().all(|operand| operand.is_const()) => {
                used.push(inst);
                fold::constant(self.env, op.without_optional_flags(), &new)
                    .filter(|&result| ferropt_ir::fold::is_plain(self.cx, result))
            }
            [left, right] if is_neutral(right) => Some(left),
            [left, right] if is_neutral(left) && op.opcode.is_commutative() => Some(right),
            _ => None,
        }
    }

    /// Uses the equality that holds in one arm of `x == y ? a : b`.
    fn fold_equal_arms(&mut self, inst: Inst) -> Folded {
        let (pred, x, y) = self.comparison(self.body.operand(inst, 0))?;
        let index = match pred {
            Pred::Eq => 1,
            Pred::Ne => 2,
            _ => return None,
        };
        let (equal, other) = (self.body.operand(inst, index), self.body.operand(inst, 3 - index));
        let is_constant = y.is_const() && ferropt_ir::fold::is_plain(self.cx, y);
        // Equal pointers may still point into different objects, unless they are null.
        if self.width(x) == 0 && !self.cx.is_zero(y) {
            return None;
        }
        if is_constant {
            let mut used = SmallVec::new();
            if other.is_local() && self.evaluate_with(other, x, y, MAX_SUBSTITUTION_DEPTH, &mut used) == Some(equal) {
                used.into_iter().for_each(|part| self.drop_promises(part));
                return Some(other);
            }
            if let Some(simpler) = self.query().substituted(equal, x, y, true).filter(|&simpler| simpler != equal) {
                return self.replace_operand(inst, index, simpler);
            }
            // An arm that nothing else uses may as well compute with the constant.
            let user = self.sole(equal).filter(|&user| {
                self.is_lanewise(user)
                    && !self.body.opcode(user).is_division()
                    && self.body.opcode(user) != Opcode::Call
            })?;
            let position =
                self.body.operands(user).iter().position(|&operand| operand == x).filter(|_| self.width(x) > 0)?;
            self.body.replace_in_records(equal, self.cx.poison(self.ty(equal)));
            self.body.set_operand(user, position, y);
            return Some(inst.into());
        }
        let simpler = [(x, y), (y, x)].into_iter().find_map(|(from, to)| {
            let simpler = self.query().substituted(equal, from, to, true).filter(|&simpler| simpler != equal)?;
            (from.is_local() && (simpler.is_const() || simpler == other) && self.query().never_undef(to))
                .then_some(simpler)
        })?;
        self.replace_operand(inst, index, simpler)
    }

    /// `c ? f(a, x) : f(a, y)` is `f(a, c ? x : y)`.
    fn factor_arms(&mut self, inst: Inst) -> Folded {
        let [condition, if_true, if_false] = self.operands(inst);
        let (first, second) = (if_true.as_inst()?, if_false.as_inst()?);
        let (op, other) = (self.body.op(first), self.body.op(second));
        let is_gep = op.opcode == Opcode::Gep;
        let is_known = (self.is_lanewise(first) || is_gep && !op.ty.is_vector()) && op.opcode != Opcode::Select;
        if !is_known || op.without_optional_flags() != other.without_optional_flags() {
            return self.factor_offset(inst);
        }
        let (mut operands, mut others) = (self.body.operands_vec(first), self.body.operands_vec(second));
        let start = usize::from(op.opcode == Opcode::Call);
        if self.commutes(first) && operands[start] != others[start] && operands[start + 1] != others[start + 1] {
            others.swap(start, start + 1);
        }
        let mut differing = (0..operands.len()).filter(|&index| others.get(index) != Some(&operands[index]));
        let index = differing.next().filter(|_| differing.next().is_none() && operands.len() == others.len())?;
        let (a, b) = (operands[index], others[index]);
        let dying = usize::from(self.one_use(first)) + usize::from(self.one_use(second));
        let must_be_constant = index < start
            || is_gep && index > 1
            || op.intrinsic().is_some_and(|intrinsic| intrinsic.immediate_params().any(|param| param + 1 == index));
        // A divisor that is not constant is slower, and a poison condition must not reach one.
        if dying < 2 - usize::from(operands.len() == 1 + start && !op.opcode.is_cast())
            || must_be_constant
            || self.ty(a) != self.ty(b)
            || op.opcode.is_division()
                && (index == 1
                    || matches!(op.opcode, Opcode::SDiv | Opcode::SRem) && !self.query().never_poison(condition))
        {
            return None;
        }
        operands[index] = self.select_like(inst, a, b);
        let op = if start == 1 { op.with_attrs(ferropt_ir::AttrList::EMPTY) } else { op };
        Some(self.make(op.with_flags(op.flags & other.flags), &operands))
    }

    /// `c ? p + i : p` is `p + (c ? i : 0)`.
    fn factor_offset(&mut self, inst: Inst) -> Folded {
        let [_, if_true, if_false] = self.operands(inst);
        [(if_true, if_false, true), (if_false, if_true, false)].into_iter().find_map(|(moved, base, is_first)| {
            let gep = self.sole(moved).filter(|&gep| self.body.opcode(gep) == Opcode::Gep && self.ty(gep).is_ptr())?;
            let &[pointer, index] = self.body.operands(gep) else { return None };
            let zero = (pointer == base).then(|| self.cx.zero(self.ty(index)))?;
            let index =
                if is_first { self.select_like(inst, index, zero) } else { self.select_like(inst, zero, index) };
            Some(self.make(
                self.body.op(gep).with_flags(self.body.flags(gep) & (Flags::INBOUNDS | Flags::NUW)),
                &[base, index],
            ))
        })
    }

    /// A select on the condition of the branch that the paths into its block came from is a phi.
    fn select_to_phi(&mut self, inst: Inst) -> Folded {
        let (block, [condition, if_true, if_false]) = (self.body.block_of(inst), self.operands(inst));
        let (&[first, second], fork) = (self.body.preds(block), self.dom.idom(block)?) else { return None };
        let (_, yes, no) =
            self.body.conditional_branch(fork).filter(|&(tested, yes, no)| tested == condition && yes != no)?;
        let entry = |pred| {
            let comes_by =
                |to| pred == fork && to == block || self.dom.edge_dominates(self.body, fork, to, pred) && to != block;
            let arm = if comes_by(yes) { if_true } else { comes_by(no).then_some(if_false)? };
            let value = self.body.value_on_edge(arm, pred, block);
            let is_from_here = value == arm && arm.as_inst().is_some_and(|def| self.body.block_of(def) == block);
            (!is_from_here && self.dom.value_dominates(self.body, value, self.body.terminator(pred)))
                .then_some((value, pred))
        };
        let entries = [entry(first)?, entry(second)?];
        let phi = self.body.add_phi(block, self.ty(inst));
        entries.into_iter().for_each(|(value, pred)| self.body.add_incoming(phi, value, pred));
        Some(phi.into())
    }

    /// An arm that nothing else uses, and that has an operand which depends on the same condition.
    fn fold_condition_in_arm(&mut self, inst: Inst) -> Folded {
        let condition = self.body.operand(inst, 0);
        [(1, true), (2, false)].into_iter().find_map(|(index, outcome)| {
            let arm = self
                .sole(self.body.operand(inst, index))
                .filter(|&arm| self.is_lanewise(arm) && !self.body.opcode(arm).is_division())?;
            let decided = |(position, &operand): (usize, &Value)| {
                Some((position, self.under(operand, condition, outcome))).filter(|&(_, new)| new != operand)
            };
            let (position, value) = self
                .body
                .operands(arm)
                .iter()
                .enumerate()
                .find_map(decided)
                .filter(|_| self.body.opcode(arm) != Opcode::Call)?;
            self.body.replace_in_records(arm.into(), self.cx.poison(self.ty(arm)));
            self.body.set_operand(arm, position, value);
            Some(inst.into())
        })
    }
}
