//! A branch on `x == 1 || x == 4 || ...` becomes a switch.

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Attr, Block, Body, Opcode, Pred, Value};
use ferropt_utils::{terminators, weights};
use smallvec::SmallVec;

use super::Simplifier;

/// The conditions in a chain.
const LEAF_BUDGET: usize = 256;
/// The cases that one range check may become.
const RANGE_BUDGET: u64 = 8;

type Constants = SmallVec<ApInt, 2>;
/// A condition, and its [`membership`].
type Leaf = (Value, Option<(Value, Constants)>);

/// The two sides of an `or` of booleans, or of an `and`, in either spelling.
#[inline]
fn logical_operands(body: &Body, value: Value, is_or: bool) -> Option<[Value; 2]> {
    let inst = value.as_inst()?;
    match (body.opcode(inst), body.operands(inst), is_or) {
        (Opcode::Or, &[left, right], true) | (Opcode::And, &[left, right], false) => Some([left, right]),
        (Opcode::Select, &[left, Value::TRUE, right], true) | (Opcode::Select, &[left, right, Value::FALSE], false) => {
            Some([left, right])
        }
        _ => None,
    }
}

/// A value, and the few constants for which a comparison of it has this outcome.
fn membership(body: &Body, condition: Value, outcome: bool) -> Option<(Value, Constants)> {
    let compare = body.def(condition, Opcode::ICmp)?;
    let (value, bound) = (body.operand(compare, 0), body.cx().as_int(body.operand(compare, 1))?);
    let pred = if outcome { body.op(compare).pred() } else { body.op(compare).pred().inverse() };
    let with_constant = |opcode| {
        let inst = body.def(value, opcode)?;
        Some((body.operand(inst, 0), body.cx().as_int(body.operand(inst, 1))?))
    };
    if pred == Pred::Eq {
        let cleared = with_constant(Opcode::And)
            .map(|(inner, mask)| (inner, mask.not()))
            .filter(|(_, bit)| !bound.intersects(bit));
        let ignored = cleared.or_else(|| with_constant(Opcode::Or).filter(|(_, bit)| bound.intersects(bit)));
        if let Some((inner, bit)) = ignored.filter(|(_, bit)| bit.is_power_of_two()) {
            return Some((inner, [bound.xor(&bit), bound].into()));
        }
    }
    let region = Range::exact_region(pred, &bound);
    let (value, region) = match with_constant(Opcode::Add) {
        Some((inner, offset)) => (inner, region.offset(&offset.neg())),
        None => (value, region),
    };
    if region.is_empty() {
        return None;
    }
    let span = region.last().sub(region.lower()).to_u64().filter(|span| *span < RANGE_BUDGET)?;
    Some((value, (0..=span).map(|step| region.lower().add_i64(step as i64)).collect()))
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn chain_to_switch(&mut self, block: Block) -> bool {
        let condition = self.body.operand(self.body.terminator(block), 0);
        let is_or = [true, false].into_iter().find(|is_or| logical_operands(self.body, condition, *is_or).is_some());
        is_or.is_some_and(|is_or| self.convert_chain(block, is_or).is_some())
    }

    /// One condition may be about something else: it gets a branch of its own.
    fn convert_chain(&mut self, block: Block, is_or: bool) -> Option<()> {
        let body = &*self.body;
        let (condition, if_true, if_false) = body.conditional_branch(block)?;
        let mut leaves: SmallVec<Leaf, 4> = SmallVec::new();
        let mut stack: SmallVec<Value, 8> = [condition].into();
        for _ in 0..2 * LEAF_BUDGET {
            let Some(value) = stack.pop() else { break };
            match logical_operands(body, value, is_or) {
                Some(sides) => stack.extend(sides),
                None => leaves.push((value, membership(body, value, is_or))),
            }
        }
        let subject_of = |leaf: &Leaf| leaf.1.as_ref().map(|test| test.0);
        let subject = leaves.iter().take(2).filter_map(subject_of).find(|subject| {
            let count = leaves.iter().filter(|leaf| subject_of(leaf) == Some(*subject)).count();
            stack.is_empty() && count >= 2 && count + 1 >= leaves.len()
        })?;
        let extra = leaves.iter().find(|leaf| subject_of(leaf) != Some(subject)).map(|leaf| leaf.0);
        let tests = leaves.into_iter().filter_map(|leaf| leaf.1).filter(|test| test.0 == subject);
        let mut constants: Vec<ApInt> = tests.flat_map(|test| test.1).collect();
        constants.sort_by(ApInt::cmp_unsigned);
        constants.dedup();
        if extra.is_some() && (constants.len() < 2 || self.env.has(Attr::SanitizeMemory)) {
            return None;
        }
        let (member, default) = if is_or { (if_true, if_false) } else { (if_false, if_true) };
        let odds = weights::pair(body, body.terminator(block)).map(|pair| if is_or { pair } else { (pair.1, pair.0) });
        let mut operands = vec![subject, default.into()];
        let ty = body.ty(subject);
        operands
            .extend(constants.iter().flat_map(|constant| [self.env.cx.ap_int(ty, constant.clone()), member.into()]));
        let last = extra.map_or(block, |extra| self.branch_early(block, extra, is_or, member));
        let switch = terminators::replace(self.body, self.env, last, Opcode::Switch, &operands);
        if let Some((taken, skipped)) = odds {
            let share = std::iter::repeat_n(taken, constants.len());
            let list: Vec<u64> = std::iter::once(skipped * constants.len() as u64).chain(share).collect();
            weights::set(self.body, switch, &list);
        }
        self.wake_around(last);
        Some(())
    }

    /// Splits off the terminator, which is reached only unless `extra` is `outcome`. Returns its block.
    fn branch_early(&mut self, block: Block, extra: Value, outcome: bool, target: Block) -> Block {
        let branch = self.body.terminator(block);
        let is_defined = self.query().at(branch).never_undef_or_poison(extra);
        let extra = if is_defined { extra } else { self.body.before(branch).freeze(extra) };
        let rest = self.body.split_block(branch);
        let (if_true, if_false) = if outcome { (target, rest) } else { (rest, target) };
        terminators::replace(self.body, self.env, block, Opcode::CondBr, &[extra, if_true.into(), if_false.into()]);
        self.body.copy_incoming(target, rest, block);
        rest
    }
}
