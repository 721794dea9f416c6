//! Switches and computed jumps that can have fewer targets, or be a plain branch.

use ferropt_ir::{ApInt, Block, Body, Builder, IdSet, Inst, Intrinsic, MdKind, Opcode, Pred, Value};
use ferropt_utils::{terminators, weights};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Simplifier, is_bare};

/// A cheap test for being one of some constants.
pub enum Membership {
    /// The first of a run, which may wrap, and how many follow it.
    Run(ApInt, u64),
    /// All that equal the first outside the bits of the second.
    Masked(ApInt, ApInt),
    Pair(ApInt, ApInt),
}

impl Membership {
    /// The constants are distinct, and there is at least one.
    pub fn of(mut constants: Vec<ApInt>) -> Option<Self> {
        constants.sort_by(ApInt::cmp_unsigned);
        let count = constants.len();
        let mut starts =
            (0..count).filter(|index| constants[(index + count - 1) % count].add_i64(1) != constants[*index]);
        if let (first, None) = (starts.next(), starts.next()) {
            return Some(Self::Run(constants[first.unwrap_or(0)].clone(), count as u64 - 1));
        }
        let varying =
            constants.iter().fold(ApInt::zero(constants[0].width()), |bits, other| bits.or(&other.xor(&constants[0])));
        if 1usize.checked_shl(varying.count_ones()) == Some(count) {
            return Some(Self::Masked(constants[0].clone(), varying));
        }
        (count == 2).then(|| Self::Pair(constants[0].clone(), constants[1].clone()))
    }

    pub fn test(self, builder: &mut Builder<'_>, value: Value) -> Value {
        let ty = builder.body.ty(value);
        let compare = |builder: &mut Builder<'_>, pred, left, right: ApInt| {
            builder.compare(pred, left, builder.body.cx().ap_int(ty, right))
        };
        match self {
            Self::Run(only, 0) => compare(builder, Pred::Eq, value, only),
            Self::Run(first, more) => {
                let (more, back) = (ApInt::new(first.width(), more), builder.body.cx().ap_int(ty, first.neg()));
                let offset = if first.is_zero() { value } else { builder.binary(Opcode::Add, value, back) };
                if more.is_all_ones() { Value::TRUE } else { compare(builder, Pred::Ult, offset, more.add_i64(1)) }
            }
            Self::Masked(least, varying) => {
                let fixed = builder.binary(Opcode::And, value, builder.body.cx().ap_int(ty, varying.not()));
                compare(builder, Pred::Eq, fixed, least)
            }
            Self::Pair(first, second) => {
                let [first, second] = [first, second].map(|constant| compare(builder, Pred::Eq, value, constant));
                builder.binary(Opcode::Or, first, second)
            }
        }
    }
}

pub fn case_value(body: &Body, constant: Value) -> ApInt {
    body.cx().as_int(constant).expect("a case is a number")
}

impl Simplifier<'_> {
    pub(super) fn simplify_switch(&mut self, block: Block) -> bool {
        let switch = self.body.terminator(block);
        if let Some(target) = terminators::constant_target(self.body, block) {
            return self.jump(block, target);
        }
        if self.env.cx.is_undef_or_poison(self.body.operand(switch, 0)) {
            return self.jump(block, self.body.switch_default(switch));
        }
        terminators::fold_terminator(self.body, self.env, block)
            || self.follow_predecessor_dispatch(block)
            || self.branch_on_select(block, |body, value| terminators::target_for(body, switch, value))
            || self.join_predecessor_dispatch(block)
            || self.remove_impossible_cases(block, switch)
            || self.switch_to_branch(block, switch)
            || self.settings.switch_range_to_icmp && self.split_three_way(block, switch)
            || self.switch_to_values(block, switch)
            || self.merge_equal_arms(block, switch)
            || self.settings.forward_switch_cond && self.forward_condition(block, switch)
            || self.hoist_common_code(block)
    }

    pub(super) fn simplify_computed_jump(&mut self, block: Block) -> bool {
        let (jump, env) = (self.body.terminator(block), self.env);
        let mut seen = IdSet::default();
        let mut operands = self.body.operands_vec(jump);
        operands
            .retain(|operand| operand.as_block().is_none_or(|to| self.body.is_address_taken(to) && seen.insert(to)));
        match operands[1..] {
            [] => self.make_unreachable(block),
            [only] => self.jump(block, only.as_block().expect("a target is a block")),
            _ if operands.len() < self.body.operands(jump).len() => {
                self.wake_successors(block);
                terminators::replace(self.body, env, block, Opcode::IndirectBr, &operands);
                true
            }
            _ => {
                terminators::fold_terminator(self.body, env, block)
                    || self.branch_on_select(block, |body, address| terminators::addressed_block(body, env, address))
            }
        }
    }

    /// A terminator that looks at a select of two constants branches on the select's condition.
    fn branch_on_select(&mut self, block: Block, target_of: impl Fn(&Body, Value) -> Option<Block>) -> bool {
        let body = &*self.body;
        let Some(select) = body.def(body.operand(body.terminator(block), 0), Opcode::Select) else { return false };
        let (condition, odds) = (body.operand(select, 0), weights::get(body, select));
        let [Some(if_true), Some(if_false)] = [1, 2].map(|arm| target_of(body, body.operand(select, arm))) else {
            return false;
        };
        match [if_true, if_false].map(|target| body.has_edge(block, target)) {
            [false, false] => self.make_unreachable(block),
            [true, false] => self.jump(block, if_true),
            [true, true] if if_true != if_false => {
                self.wake_successors(block);
                let operands = [condition, if_true.into(), if_false.into()];
                let branch = terminators::replace(self.body, self.env, block, Opcode::CondBr, &operands);
                weights::set(self.body, branch, &odds.unwrap_or_default());
                true
            }
            _ => self.jump(block, if_false),
        }
    }

    /// Drops the cases that the value cannot take, and the default if the rest cover all that it can.
    fn remove_impossible_cases(&mut self, block: Block, switch: Inst) -> bool {
        let value = self.body.operand(switch, 0);
        let query = self.query().at(switch);
        let (known, range) = (query.known_bits(value), query.range(value));
        let is_possible = |number: &ApInt| {
            let bits = number.low_u128();
            range.contains(number) && bits & known.zeros == 0 && !bits & known.ones == 0
        };
        let is_narrowed = !range.is_full() || !known.is_unknown();
        if is_narrowed && !self.body.switch_cases(switch).all(|case| is_possible(&case_value(self.body, case.0))) {
            self.wake_successors(block);
            return terminators::remove_cases(self.body, switch, |body, case, _| !is_possible(&case_value(body, case)))
                != 0;
        }
        let (default, cases) = (self.body.switch_default(switch), self.body.switch_cases(switch).len() as u64);
        let by_bits = 1u64.checked_shl(range.width() - known.known().count_ones());
        let by_range = range.last().sub(range.lower()).to_u64().and_then(|span| span.checked_add(1));
        if ![by_bits, by_range].contains(&Some(cases)) || terminators::is_unreachable_block(self.body, default) {
            return false;
        }
        self.wake(default);
        terminators::make_default_unreachable(self.body, switch);
        true
    }

    /// A switch with two live targets, one of which takes a run of values, is a comparison.
    fn switch_to_branch(&mut self, block: Block, switch: Inst) -> bool {
        let body = &*self.body;
        let default = body.switch_default(switch);
        let has_default = !terminators::is_unreachable_block(body, default);
        let first = body.block_operand(switch, 3);
        let second = if has_default {
            Some(default)
        } else {
            body.switch_cases(switch).map(|case| case.1).find(|to| *to != first)
        };
        let Some(second) = second else { return self.jump(block, first) };
        if !self.settings.switch_range_to_icmp
            || body.switch_cases(switch).any(|case| case.1 != first && case.1 != second)
        {
            return false;
        }
        let run_to = |(inside, outside): (Block, Block)| {
            let constants =
                body.switch_cases(switch).filter(|case| case.1 == inside).map(|case| case_value(body, case.0));
            let run = Membership::of(constants.collect()).filter(|test| matches!(test, Membership::Run(..)))?;
            Some((run, inside, outside))
        };
        let choices = [(first, second), (second, first)].into_iter().take(if has_default { 1 } else { 2 });
        let length =
            |choice: &(Membership, Block, Block)| if let Membership::Run(_, more) = choice.0 { more } else { 0 };
        let Some((run, inside, outside)) = choices.filter_map(run_to).min_by_key(length) else { return false };
        let odds = weights::get(body, switch).map(|weights| {
            let share = |to| body.successors(block).zip(&weights).filter(|edge| edge.0 == to).map(|edge| edge.1).sum();
            [share(inside), share(outside)]
        });
        let value = body.operand(switch, 0);
        let test = run.test(&mut self.body.before(switch), value);
        self.wake_successors(block);
        let branch =
            terminators::replace(self.body, self.env, block, Opcode::CondBr, &[test, inside.into(), outside.into()]);
        weights::set(self.body, branch, &odds.unwrap_or_default());
        true
    }

    /// A switch on `scmp` or `ucmp` is two branches on one comparison's flags, which spares making the number.
    fn split_three_way(&mut self, block: Block, switch: Inst) -> bool {
        let body = &*self.body;
        let Some(order) = body.operand(switch, 0).as_inst().filter(|&order| body.has_one_use(order)) else {
            return false;
        };
        let is_less = match body.intrinsic(order) {
            Some(Intrinsic::SCmp) => Pred::Slt,
            Some(Intrinsic::UCmp) => Pred::Ult,
            _ => return false,
        };
        let target = |outcome| terminators::target_for(body, switch, self.env.cx.int(body.ty(order), outcome));
        let [Some(less), Some(equal), Some(greater)] = [-1, 0, 1].map(target) else { return false };
        if weights::get(body, switch).is_some() || body.attachment(switch, MdKind::LOOP).is_some() {
            return false;
        }
        let (left, right, loc) = (body.arg(order, 0), body.arg(order, 1), body.loc(switch));
        self.wake_successors(block);
        let second = self.body.add_block_after(block);
        let mut builder = self.body.at_end(second, loc);
        let is_equal = builder.compare(Pred::Eq, left, right);
        builder.branch(is_equal, equal, greater);
        for target in self.body.unique_successors(second) {
            self.body.copy_incoming(target, block, second);
        }
        let is_less = self.body.before(switch).compare(is_less, left, right);
        terminators::replace(self.body, self.env, block, Opcode::CondBr, &[is_less, less.into(), second.into()]);
        self.wake(second);
        true
    }

    /// Empty arms that bring the same values to the same block become one.
    fn merge_equal_arms(&mut self, block: Block, switch: Inst) -> bool {
        let mut arms: FxHashMap<(Block, SmallVec<Value, 4>), Block> = FxHashMap::default();
        let version = self.body.version();
        for index in (1..self.body.operands(switch).len()).step_by(2) {
            let body = &*self.body;
            let arm = body.block_operand(switch, index);
            let is_private = is_bare(body, arm) && body.single_pred(arm) == Some(block);
            let Some(join) = body.jump_target(arm).filter(|_| is_private) else { continue };
            let values = body.phis(join).map(|phi| body.incoming_value(phi, arm)).collect();
            let twin = *arms.entry((join, values)).or_insert(arm);
            if twin != arm {
                self.body.set_operand(switch, index, twin);
                self.wake(arm);
            }
        }
        self.body.version() != version
    }

    /// Where several cases each give a phi their own constant, they give it the value instead, and so become equal.
    fn forward_condition(&mut self, block: Block, switch: Inst) -> bool {
        let body = &*self.body;
        let value = body.operand(switch, 0);
        let mut entries: Vec<(Inst, Block)> = Vec::new();
        for (constant, target) in body.switch_cases(switch).filter(|case| body.edge_count(block, case.1) == 1) {
            let through =
                body.jump_target(target).filter(|_| is_bare(body, target) && body.single_pred(target).is_some());
            let (from, join) = through.map_or((block, target), |join| (target, join));
            entries.extend(
                body.phis(join).filter(|phi| body.incoming_value(*phi, from) == constant).map(|phi| (phi, from)),
            );
        }
        entries.sort_unstable();
        let version = body.version();
        for group in entries.chunk_by(|left, right| left.0 == right.0) {
            if group.len() > 1 || self.body.incoming_values(group[0].0).any(|other| other == value) {
                for &(phi, from) in group {
                    self.body.set_incoming(phi, value, from);
                }
            }
        }
        self.body.version() != version
    }
}
