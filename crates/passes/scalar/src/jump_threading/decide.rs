//! Which way a block's branch goes: always, or when the block is entered by one edge.

use crate::paths::{Paths, RangeCache};
use ferropt_analysis::Query;
use ferropt_ir::{ApInt, Block, Body, Env, Inst, Op, Opcode, Type, Value};
use ferropt_utils::terminators;
use smallvec::SmallVec;

/// The instructions of a block that are evaluated to find its condition.
const SLICE_BUDGET: usize = 8;
/// How many branches up a comparison looks for one that implies it.
const IMPLICATION_BUDGET: usize = 3;

#[derive(Clone, Copy)]
pub enum Outcome {
    To(Block),
    /// The condition is undefined.
    Any,
}

impl Outcome {
    pub fn target(self) -> Option<Block> {
        if let Self::To(target) = self { Some(target) } else { None }
    }
}

/// How a block computes the condition of its terminator.
pub struct Slice {
    pub terminator: Inst,
    pub condition: Value,
    /// Pure instructions of the block, each after those that it uses.
    pub steps: SmallVec<Inst, SLICE_BUDGET>,
    /// What they start from: values from outside, and the phis, loads and calls of the block.
    pub inputs: SmallVec<Value, 4>,
}

impl Slice {
    pub fn of(body: &Body, block: Block) -> Option<Self> {
        let terminator = body.terminator(block);
        if !matches!(body.opcode(terminator), Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr) {
            return None;
        }
        let condition = body.operand(terminator, 0);
        let mut slice = Self { terminator, condition, steps: SmallVec::new(), inputs: SmallVec::new() };
        slice.add(body, block, condition);
        let mut next = 0;
        while let Some(&step) = slice.steps.get(next) {
            body.operands(step).iter().for_each(|operand| slice.add(body, block, *operand));
            next += 1;
        }
        slice.steps.sort_unstable_by_key(|step| body.order_in_block(*step));
        Some(slice)
    }

    #[inline]
    fn add(&mut self, body: &Body, block: Block, value: Value) {
        let is_step = |&inst: &Inst| match body.opcode(inst) {
            _ if body.block_of(inst) != block => false,
            // Its source may be poison, and then another user would not agree with the value that is picked here.
            Opcode::Freeze => body.single_user(inst) == Some(self.terminator),
            opcode => opcode.is_pure() && opcode != Opcode::Gep,
        };
        match value.as_inst().filter(is_step) {
            Some(step) if self.steps.contains(&step) => {}
            Some(step) if self.steps.len() < SLICE_BUDGET => self.steps.push(step),
            _ if value.is_local() && !self.inputs.contains(&value) => self.inputs.push(value),
            _ => {}
        }
    }

    /// The inputs that are instructions of `block` with this opcode.
    pub fn inputs_in<'a>(&'a self, body: &'a Body, block: Block, opcode: Opcode) -> impl Iterator<Item = Inst> {
        self.inputs
            .iter()
            .filter_map(move |input| body.def(*input, opcode))
            .filter(move |inst| body.block_of(*inst) == block)
    }
}

pub struct Decider<'a> {
    env: Env<'a>,
    body: &'a Body,
    paths: Paths<'a>,
}

impl<'a> Decider<'a> {
    pub fn new(env: Env<'a>, body: &'a Body, ranges: &'a mut RangeCache) -> Self {
        Self { env, body, paths: Paths::new(env, body, None, ranges) }
    }

    fn is_in(&self, value: Value, block: Block) -> bool {
        value.as_inst().is_some_and(|inst| self.body.block_of(inst) == block)
    }

    /// Whether a pointer is compared with others more than once, which no range shows.
    fn is_related(&self, value: Value) -> bool {
        let is_relation =
            |user: &Inst| self.body.opcode(*user) == Opcode::ICmp && self.body.operand(*user, 1) != Value::NULL;
        self.body.ty(value).is_ptr() && self.body.users(value).filter(is_relation).nth(1).is_some()
    }

    fn outcome_for(&self, terminator: Inst, condition: Value) -> Option<Outcome> {
        if self.env.cx.is_undef_or_poison(condition) {
            return self.body.successors(self.body.block_of(terminator)).next().map(|_| Outcome::Any);
        }
        let addressed = || {
            let target = terminators::addressed_block(self.body, self.env, condition)?;
            self.body.has_edge(self.body.block_of(terminator), target).then_some(target)
        };
        terminators::target_for(self.body, terminator, condition).or_else(addressed).map(Outcome::To)
    }

    /// Whether anything in the slice can differ by predecessor.
    pub fn may_depend_on_edge(&mut self, slice: &Slice) -> bool {
        let block = self.body.block_of(slice.terminator);
        slice.inputs.iter().any(|&input| match input.as_inst() {
            Some(inst) if self.body.block_of(inst) == block => self.body.is_phi(inst),
            Some(inst) if self.body.ty(inst) == Type::I1 => true,
            _ => {
                self.paths.is_tested_outside(input, block)
                    || self.body.def(input, Opcode::Phi).is_some()
                    || self.is_related(input)
            }
        })
    }

    pub fn outcome_in_block(&mut self, block: Block, slice: &Slice) -> Option<Outcome> {
        if let Some(target) = terminators::constant_target(self.body, block) {
            return Some(Outcome::To(target));
        }
        match self.body.single_pred(block) {
            Some(pred) if self.may_depend_on_edge(slice) => self.outcome_on_edge(pred, block, slice),
            _ => {
                let is_constant = slice.inputs.is_empty();
                self.outcome_for(
                    slice.terminator,
                    if is_constant { self.evaluate(slice, |input| input) } else { slice.condition },
                )
            }
        }
    }

    /// The condition, simplified for other inputs.
    fn evaluate(&self, slice: &Slice, mut input: impl FnMut(Value) -> Value) -> Value {
        let mut values = Substitutes::new(slice, &mut input);
        for &step in &slice.steps {
            let operands = values.operands(self.body, step);
            if operands[..] != *self.body.operands(step) || slice.inputs.is_empty() {
                values.set(step, self.fold_step(self.body.op(step), &operands));
            }
        }
        values.get(slice.condition)
    }

    /// The way out, if these inputs decide it.
    pub fn outcome_with(&self, slice: &Slice, input: impl FnMut(Value) -> Value) -> Option<Outcome> {
        self.outcome_for(slice.terminator, self.evaluate(slice, input))
    }

    pub fn outcome_on_edge(&mut self, pred: Block, block: Block, slice: &Slice) -> Option<Outcome> {
        let body = self.body;
        // Round a loop, a value of this block would mean one iteration on the edge, and another in the block.
        let is_carried = |input: &Value| {
            let arriving = body.value_on_edge(*input, pred, block);
            self.is_in(arriving, block) && (arriving != *input || body.def(*input, Opcode::Phi).is_some())
        };
        if pred == block || slice.inputs.iter().any(is_carried) {
            return None;
        }
        let mut values = Substitutes::new(slice, &mut |input| {
            let arriving = body.value_on_edge(input, pred, block);
            // A comparison asks for the range of its operands itself.
            let is_computed_with =
                |step: &Inst| body.opcode(*step) != Opcode::ICmp && body.operands(*step).contains(&input);
            let needs_constant = input == slice.condition || slice.steps.iter().any(is_computed_with);
            if needs_constant && arriving.is_local() && !self.is_in(arriving, block) {
                self.settle(arriving, pred, block)
            } else {
                arriving
            }
        });
        for &step in &slice.steps {
            let (op, operands) = (body.op(step), values.operands(body, step));
            let is_changed = operands[..] != *body.operands(step);
            let simplified = is_changed.then(|| self.fold_step(op, &operands)).flatten();
            let is_outside = op.opcode == Opcode::ICmp && !operands.iter().any(|operand| self.is_in(*operand, block));
            let compared = || is_outside.then(|| self.compare(op, operands[0], operands[1], pred, block)).flatten();
            values.set(step, simplified.or_else(compared));
        }
        let condition = values.get(slice.condition);
        self.outcome_for(slice.terminator, condition).or_else(|| self.only_default(slice.terminator, condition, pred))
    }

    /// Folds constants, and logic of which one side decides. The general simplifier would look through operands, which
    /// at a loop header mixes two iterations.
    fn fold_step(&self, op: Op, operands: &[Value]) -> Option<Value> {
        match (op.opcode, operands) {
            (Opcode::Select, &[Value::TRUE, chosen, _] | &[Value::FALSE, _, chosen]) => Some(chosen),
            (Opcode::Select, &[_, first, second]) if first == second => Some(first),
            (Opcode::Or, [Value::TRUE, _] | [_, Value::TRUE]) => Some(Value::TRUE),
            (Opcode::And, [Value::FALSE, _] | [_, Value::FALSE]) => Some(Value::FALSE),
            (Opcode::ExtractValue, &[aggregate, index]) if aggregate.is_local() => {
                let inserts = std::iter::successors(self.body.def(aggregate, Opcode::InsertValue), |insert| {
                    self.body.def(self.body.operand(*insert, 0), Opcode::InsertValue)
                });
                let mut base = aggregate;
                for operands in inserts.take(SLICE_BUDGET).map(|insert| self.body.operands(insert)) {
                    if operands[2] == index {
                        return Some(operands[1]).filter(|element| operands.len() == 3 && element.is_const());
                    }
                    base = operands[0];
                }
                self.env.cx.element(base, self.env.cx.as_u64(index)?)
            }

            (Opcode::Freeze, &[source]) => self.env.cx.as_int(source).map(|_| source),
            _ if operands.iter().all(|operand| operand.is_const()) => {
                ferropt_analysis::fold::constant(self.env, op, operands)
            }
            _ => None,
        }
    }

    /// A value from outside the block, or the constant that it is on the edge.
    fn settle(&mut self, value: Value, pred: Block, block: Block) -> Value {
        let ty = self.body.ty(value);
        // Only a comparison with null looks at a pointer, and `compare` does that.
        let range = ty.is_int().then(|| self.paths.range_on_edge(value, pred, block)).flatten();
        let compared = |this: &mut Self| {
            let compare = this.body.def(value, Opcode::ICmp).filter(|_| ty == Type::I1)?;
            this.compare(
                this.body.op(compare),
                this.body.operand(compare, 0),
                this.body.operand(compare, 1),
                pred,
                block,
            )
        };
        self.paths.constant(ty, range).or_else(|| compared(self)).unwrap_or(value)
    }

    fn compare(&mut self, op: Op, left: Value, right: Value, pred: Block, block: Block) -> Option<Value> {
        let (body, query) = (self.body, Query::new(self.env, self.body));
        if op.ty != Type::I1 {
            return None;
        }
        if left == right && left.is_local() {
            return Some(Value::bool(ApInt::zero(1).compare(op.pred(), &ApInt::zero(1))));
        }
        let implied = || {
            let edges = std::iter::successors(Some((pred, block)), |edge| Some((body.single_pred(edge.0)?, edge.0)));
            let is_current = |edge: &(Block, Block)| {
                let is_defined_there = |value: Value| value.as_inst().is_some_and(|inst| body.block_of(inst) == edge.1);
                edge.1 == block || !is_defined_there(left) && !is_defined_there(right)
            };
            let mut conditions = edges
                .take(IMPLICATION_BUDGET + 1)
                .take_while(is_current)
                .filter_map(|edge| query.edge_condition(edge.0, edge.1));
            conditions.find_map(|(known, outcome)| query.implied_compare(known, outcome, op.pred(), left, right))
        };
        let is_relation =
            (!right.is_const() || body.ty(left).is_ptr() && !self.env.cx.is_zero(right)) && !body.has_one_use(left);
        let by_range = self.paths.compare(op.pred(), left, right, body.terminator(pred), Some(block));
        by_range.or_else(|| is_relation.then(implied).flatten()).map(Value::bool)
    }

    /// A switch takes its default if no case is in the range of its value.
    fn only_default(&mut self, switch: Inst, value: Value, pred: Block) -> Option<Outcome> {
        let (body, block) = (self.body, self.body.block_of(switch));
        if body.opcode(switch) != Opcode::Switch || !value.is_local() || self.is_in(value, block) {
            return None;
        }
        let range = self.paths.range_on_edge(value, pred, block)?;
        let is_missed = |case: (Value, Block)| self.env.cx.as_int(case.0).is_some_and(|case| !range.contains(&case));
        body.switch_cases(switch).all(is_missed).then(|| Outcome::To(body.switch_default(switch)))
    }
}

/// What stands for the values of a slice.
struct Substitutes(SmallVec<(Value, Value), 8>);

impl Substitutes {
    fn new(slice: &Slice, input: &mut impl FnMut(Value) -> Value) -> Self {
        Self(slice.inputs.iter().map(|value| (*value, input(*value))).collect())
    }

    fn get(&self, value: Value) -> Value {
        self.0.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1)
    }

    fn set(&mut self, step: Inst, value: Option<Value>) {
        self.0.extend(value.map(|value| (step.into(), value)));
    }

    fn operands(&self, body: &Body, step: Inst) -> SmallVec<Value, 4> {
        body.operands(step).iter().map(|operand| self.get(*operand)).collect()
    }
}
