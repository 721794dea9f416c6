//! Moves an operation into the arms of a select or the entries of a phi, where it simplifies there.
//!
//! ```text
//! (c ? 1 : x) + 2   =>   c ? 3 : x + 2
//! ```

use ferropt_analysis::fold;
use ferropt_ir::{Block, Inst, Intrinsic, Op, Opcode, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};

const MAX_ENTRIES: usize = 32;

type Operands = SmallVec<Value, 4>;

impl Combiner<'_> {
    /// For an instruction without effects, or a call of an intrinsic without any.
    #[inline]
    pub fn distribute(&mut self, inst: Inst) -> Folded {
        for index in 0..self.body.operands(inst).len() {
            let Some(operand) = self.body.operand(inst, index).as_inst() else { continue };
            let folded = match self.body.opcode(operand) {
                Opcode::Select => {
                    self.unswap_operands(inst, index, operand).or_else(|| self.distribute_over_select(inst, operand))
                }
                Opcode::Phi => {
                    self.unswap_operands(inst, index, operand).or_else(|| self.distribute_over_phi(inst, operand))
                }
                _ => None,
            };
            if folded.is_some() {
                return folded;
            }
        }
        None
    }

    /// The operation without what would be undefined behaviour on a path where its result is not used.
    fn speculated_op(&self, inst: Inst) -> Op {
        let op = self.body.op(inst);
        if op.opcode == Opcode::Call { op.with_attrs(ferropt_ir::AttrList::EMPTY) } else { op }
    }

    /// Whether the operation cannot trap with these operands.
    fn cannot_trap(&self, op: Op, operands: &[Value]) -> bool {
        let is_signed = matches!(op.opcode, Opcode::SDiv | Opcode::SRem);
        !op.opcode.is_division()
            || self.int(operands[1]).is_some_and(|by| !(by.is_zero() || is_signed && by.is_all_ones()))
    }

    /// What `value` is where `condition` has this outcome.
    pub fn under(&self, value: Value, condition: Value, outcome: bool) -> Value {
        let Some(inst) = value.as_inst() else { return value };
        match (self.body.opcode(inst), self.body.operands(inst)) {
            (Opcode::Select, &[other, yes, no]) if other == condition => {
                if outcome {
                    yes
                } else {
                    no
                }
            }
            (opcode @ (Opcode::ZExt | Opcode::SExt), &[bit])
                if bit == condition || self.complemented(bit) == Some(condition) =>
            {
                let set = if opcode == Opcode::ZExt { 1 } else { -1 };
                self.cx.int(self.ty(inst), if outcome == (bit == condition) { set } else { 0 })
            }
            _ => value,
        }
    }

    fn distribute_over_select(&mut self, inst: Inst, select: Inst) -> Folded {
        let (op, [condition, if_true, if_false]) = (self.speculated_op(inst), self.operands(select));
        let lanes = |ty| self.cx.lane_count(ty);
        let is_lanewise = lanes(op.ty) == lanes(self.ty(condition))
            && !matches!(op.opcode, Opcode::InsertElement | Opcode::ShuffleVector);
        if self.width(select) == 1 && self.connective(select.into()).is_some()
            || self.ty(condition).is_vector() && !is_lanewise
        {
            return None;
        }
        let operands = self.body.operands(inst);
        let arms = [true, false].map(|outcome| {
            operands.iter().map(|&operand| self.under(operand, condition, outcome)).collect::<Operands>()
        });
        let changed = || operands.iter().zip(&arms[0]).filter(|(old, new)| old != new).map(|(&old, _)| old);
        let all_die = changed().all(|operand| self.body.single_user(operand).is_some());
        let has_constant = if_true.is_const() || if_false.is_const();
        if !has_constant
            && changed().count() < 2
            && !operands.iter().any(|operand| [if_true, if_false].contains(operand))
        {
            return None;
        }
        let results = [0, 1].map(|arm| {
            let implied = || {
                (op.opcode == Opcode::ICmp && lanes(op.ty) == lanes(self.ty(condition)))
                    .then(|| self.query().implied_compare(condition, arm == 0, op.pred(), arms[arm][0], arms[arm][1]))?
            };
            let simpler = self.query().simplify(op, &arms[arm]).filter(|&value| value != inst.into());
            simpler.or_else(|| Some(self.truth(implied()?)))
        });
        let pays = match results {
            [Some(a), Some(b)] => all_die || a.is_const() && b.is_const() || op.opcode.is_compare(),
            [None, None] => false,
            [Some(value), None] | [None, Some(value)] => {
                let remaining = &arms[usize::from(results[0].is_some())];
                let others_are_constant = operands.iter().filter(|operand| operand.is_local()).count() == 1;
                let is_simpler =
                    changed().count() > 1 || value.is_const() && (others_are_constant || op.opcode == Opcode::ICmp);
                all_die && is_simpler && self.cannot_trap(op, remaining) && !self.would_undo_cast(op, condition)
            }
        };
        if !pays {
            return None;
        }
        let [if_true, if_false] = [0, 1].map(|arm| results[arm].unwrap_or_else(|| self.make(op, &arms[arm])));
        Some(self.select_like(select, if_true, if_false))
    }

    /// A select stays in the type that its condition compares, and in `i1`.
    fn would_undo_cast(&self, op: Op, condition: Value) -> bool {
        let from = self.ty(self.body.operand(self.at, 0));
        let compared = self.comparison(condition).map(|(_, left, _)| self.ty(left));
        op.opcode.is_cast()
            && (compared == Some(from) && op.opcode != Opcode::Trunc || self.cx.scalar_int_width(from) == Some(1))
    }

    pub fn distribute_over_phi(&mut self, inst: Inst, phi: Inst) -> Folded {
        let (op, block) = (self.speculated_op(inst), self.body.block_of(phi));
        let is_phi_here =
            |value: Value| self.body.def(value, Opcode::Phi).is_some_and(|other| self.body.block_of(other) == block);
        let entries = self.body.incoming(phi).len();
        if !(2..=MAX_ENTRIES).contains(&entries)
            || op.opcode != Opcode::ICmp
                && !self.body.incoming_values(phi).any(|value| {
                    value.is_const() || op.opcode == Opcode::Trunc && self.opcode_of(value) == Some(Opcode::ZExt)
                })
            || op.opcode == Opcode::ICmp && !self.may_decide_an_entry(inst, phi)
        {
            return None;
        }
        let operands = self.body.operands(inst);
        let all_die = operands.iter().all(|&operand| !is_phi_here(operand) || self.body.single_user(operand).is_some());
        let is_available = |value: Value| {
            value.as_inst().is_none_or(|def| {
                self.dom.strictly_dominates(self.body.block_of(def), block) && !self.body.opcode(def).is_terminator()
            })
        };
        if !all_die && self.body.incoming_values(phi).any(Value::is_local)
            || !operands.iter().all(|&operand| is_phi_here(operand) || is_available(operand))
        {
            return None;
        }
        let is_wider =
            op.opcode.is_cast() && op.ty.is_int() && self.ty(phi).is_int() && !self.may_retype(self.ty(phi), op.ty);
        if is_wider || self.body.insertion_point(block).is_none() {
            return None;
        }
        let mut values = SmallVec::<_, 8>::new();
        let mut remaining = 0;
        for (_, pred) in self.body.incoming(phi) {
            let on_edge: Operands =
                operands.iter().map(|&operand| self.body.value_on_edge(operand, pred, block)).collect();
            let end = self.body.terminator(pred);
            let value = if on_edge.iter().all(|operand| operand.is_const()) {
                fold::simpler(self.env, op, &on_edge)
            } else {
                let is_usable =
                    |&value: &Value| value != inst.into() && self.dom.value_dominates(self.body, value, end);
                let on_this_edge = || {
                    let (condition, outcome) = self
                        .query()
                        .edge_condition(pred, block)
                        .filter(|_| op.opcode == Opcode::ICmp && !op.ty.is_vector())?;
                    self.query().implied_compare(condition, outcome, op.pred(), on_edge[0], on_edge[1]).map(Value::bool)
                };
                self.query().at(end).simplify(op, &on_edge).filter(is_usable).or_else(on_this_edge)
            };
            if value.is_none() {
                // One entry may need the operation still, at the end of a block that leads nowhere else.
                let is_on_the_way = self.body.jump_target(pred).is_some()
                    && self.dom.is_reachable(pred)
                    && !self.dom.is_retreating_edge(pred, block);
                let is_closer = self.body.block_of(inst) == block
                    || operands.iter().filter(|operand| operand.is_local()).count() == 1;
                let will_fold = op.opcode == Opcode::ICmp
                    && on_edge[1].is_const()
                    && self.is_three_way(on_edge[0])
                    && self.one_use(on_edge[0]);
                remaining += usize::from(!will_fold);
                if !all_die || remaining > 1 || !is_on_the_way || !is_closer || !self.cannot_trap(op, &on_edge) {
                    return None;
                }
            }
            values.push((value, on_edge, pred));
        }
        if !all_die && !op.opcode.is_compare() {
            return None;
        }
        let entry = |(value, operands, pred): (Option<Value>, Operands, Block)| {
            (value.unwrap_or_else(|| self.before(self.body.terminator(pred), |this| this.make(op, &operands))), pred)
        };
        let entries: SmallVec<_, 8> = values.into_iter().map(entry).collect();
        Some(self.phi_like(phi, &entries))
    }

    /// A commutative operation on two selects or phis that only exchange two values is one on those.
    fn unswap_operands(&mut self, inst: Inst, index: usize, first: Inst) -> Folded {
        let op = self.body.op(inst);
        let second = self.body.def(*self.body.operands(inst).get(index + 1)?, self.body.opcode(first))?;
        if !self.commutes(inst)
            || index != usize::from(op.opcode == Opcode::Call)
            || op.opcode == Opcode::Call && !op.attrs().is_empty()
        {
            return None;
        }
        let (a, b) = match (self.body.operands(first), self.body.operands(second)) {
            (&[c, a, b], theirs) if !self.body.is_phi(first) => (theirs == [c, b, a]).then_some((a, b))?,
            (&[a, left, b, right], _) if self.body.block_of(first) == self.body.block_of(second) => {
                let is_outside = |value: Value| {
                    value.as_inst().is_none_or(|def| {
                        self.dom.strictly_dominates(self.body.block_of(def), self.body.block_of(first))
                    })
                };
                let theirs =
                    [left, right].map(|pred| pred.as_block().map(|pred| self.body.incoming_value(second, pred)));
                (theirs == [Some(b), Some(a)] && is_outside(a) && is_outside(b)).then_some((a, b))?
            }
            _ => return None,
        };
        self.body.set_operand(inst, index, a);
        self.replace_operand(inst, index + 1, b)
    }

    /// Whether a comparison has a chance to be decided for some entry of a phi.
    fn may_decide_an_entry(&self, compare: Inst, phi: Inst) -> bool {
        let is_tested = |pred| {
            self.body.conditional_branch(pred).is_some() && !self.dom.is_retreating_edge(pred, self.body.block_of(phi))
        };
        let is_private = self.one_use(phi) && self.body.operand(compare, 1).is_const();
        self.body
            .incoming(phi)
            .any(|(value, pred)| value.is_const() || is_private && (is_tested(pred) || self.is_three_way(value)))
    }

    /// A comparison of this with a constant is one of its operands.
    pub fn is_three_way(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|call| matches!(self.body.intrinsic(call), Some(Intrinsic::SCmp | Intrinsic::UCmp)))
    }
}
