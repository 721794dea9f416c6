//! The branch conditions and assumptions that hold at a point.
//!
//! They are found from the value in question, through its uses, so the distance to the branch does not matter and a
//! value that is never tested costs next to nothing.

use super::MAX_PHI_ENTRIES;
use crate::query::Query;
use ferropt_ir::{Block, Flags, Inst, Intrinsic, Opcode, Value};

/// A value with more uses is not searched at all: searching some of them would make the answer depend on their order.
const MAX_USES: usize = 32;
/// How many `and`, `or` and `not` may stand between a condition and its branch.
pub(super) const MAX_LOGIC_DEPTH: u32 = 3;
/// How far dominance is followed without a dominator tree.
const MAX_CHAIN: usize = 4;
/// How far after a point an assumption may stand.
const MAX_LOOKAHEAD: usize = 15;

impl<'a> Query<'a> {
    /// The users of `value`, unless there are too many.
    #[inline]
    pub(super) fn few_users(&self, value: Value) -> impl Iterator<Item = Inst> + use<'a> {
        let users = self.body.users(value);
        let limit = if users.clone().nth(MAX_USES).is_some() { 0 } else { MAX_USES };
        users.take(limit)
    }

    fn dominator_chain(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&block| self.body.single_pred(block)).take(MAX_CHAIN)
    }

    /// Whether the point of the query is reached only by way of this edge.
    pub(crate) fn is_behind_edge(&self, from: Block, to: Block) -> bool {
        let Some(block) = self.at.map(|at| self.body.block_of(at)) else { return false };
        match self.dom {
            Some(dom) => {
                dom.dominates(to, block) && dom.is_reachable(block) && dom.edge_dominates(self.body, from, to, block)
            }
            None => {
                self.body.single_pred(to) == Some(from)
                    && self.body.edge_count(from, to) == 1
                    && self.dominator_chain(block).any(|above| above == to)
            }
        }
    }

    /// Whether `inst` has run whenever the point of the query is reached.
    pub(crate) fn has_run(&self, inst: Inst) -> bool {
        let Some(at) = self.at.filter(|_| self.body.is_placed(inst)) else { return false };
        let (above, block) = (self.body.block_of(inst), self.body.block_of(at));
        match self.dom {
            _ if above == block => self.body.comes_before(inst, at),
            Some(dom) => dom.is_reachable(block) && dom.is_reachable(above) && dom.dominates(above, block),
            None => self.dominator_chain(block).any(|block| block == above),
        }
    }

    /// Whether an assumption holds at the point of the query. One that comes later does not count for the values that
    /// it is computed from, or it would prove itself away.
    fn is_in_force(&self, assume: Inst) -> bool {
        let Some(at) = self.at.filter(|&at| at != assume) else { return false };
        let onward = std::iter::successors(Some(at), |&inst| {
            self.body.next_inst(inst).filter(|_| self.env.falls_through(self.body, inst))
        });
        self.has_run(assume)
            || self.body.is_placed(assume)
                && self.body.block_of(assume) == self.body.block_of(at)
                && onward.take(MAX_LOOKAHEAD).any(|inst| inst == assume)
                && !self.depends_on(assume, at, MAX_LOGIC_DEPTH + 1)
    }

    fn depends_on(&self, inst: Inst, source: Inst, depth: u32) -> bool {
        let mut operands = self.body.operands(inst).iter().filter_map(|operand| operand.as_inst());
        operands.any(|operand| operand == source || depth > 0 && self.depends_on(operand, source, depth - 1))
    }

    /// The value of `condition` here, if it is itself branched on or assumed.
    pub(crate) fn tested_outcome(&self, condition: Value, depth: u32) -> Option<bool> {
        let body = self.body;
        let outcome = body.users(condition).take(MAX_USES).find_map(|user| match body.opcode(user) {
            Opcode::CondBr if body.is_placed(user) => {
                let taken = |index| self.is_behind_edge(body.block_of(user), body.block_operand(user, index));
                if taken(1) { Some(true) } else { taken(2).then_some(false) }
            }
            Opcode::Call => {
                let is_assumed = body.intrinsic(user) == Some(Intrinsic::Assume) && body.arg(user, 0) == condition;
                (is_assumed && self.is_in_force(user)).then_some(true)
            }
            _ if depth == 0 || Some(user) == self.at => None,
            Opcode::Xor if self.not_of(user.into()).is_some() => {
                self.tested_outcome(user.into(), depth - 1).map(|b| !b)
            }
            Opcode::And | Opcode::Or | Opcode::Select if body.ty(user) == body.ty(condition) => {
                let outcome = self.tested_outcome(user.into(), depth - 1)?;
                self.both_needed_for(user.into(), outcome).map(|_| outcome)
            }
            _ => None,
        });
        outcome.filter(|_| body.users(condition).nth(MAX_USES).is_none())
    }

    /// Visits the tests of `value`, or of something simply derived from it, whose outcome here is known.
    #[inline]
    pub(crate) fn for_each_test(&self, value: Value, visit: &mut dyn FnMut(Value, bool)) {
        if let Some(at) = self.at.filter(|_| value.is_local()) {
            self.visit_tests(value, at, true, visit);
        }
    }

    fn visit_tests(&self, value: Value, at: Inst, follow: bool, visit: &mut dyn FnMut(Value, bool)) {
        use Opcode::*;
        let (body, mut uses) = (self.body, 0);
        for user in body.users(value) {
            uses += 1;
            if uses > MAX_USES {
                return;
            }
            let (is_test, is_derived) = match body.opcode(user) {
                ICmp | FCmp => (true, false),
                Trunc => (body.ty(user).int_width() == Some(1), follow),
                And | Or | Add | Xor | Shl | LShr | AShr => (false, follow && body.operand(user, 1).is_const()),
                PtrToInt => (false, follow),
                Call => match body.intrinsic(user) {
                    Some(Intrinsic::IsFpClass) => (true, false),
                    intrinsic => (false, follow && matches!(intrinsic, Some(Intrinsic::Ctpop | Intrinsic::Fabs))),
                },
                _ => continue,
            };
            // Only what is computed on the way here can have been tested.
            let is_on_the_way = || {
                self.dom.is_none_or(|dom| body.is_placed(user) && dom.dominates(body.block_of(user), body.block_of(at)))
            };
            if !(is_test || is_derived) || user == at || !is_on_the_way() {
                continue;
            }
            let has_few_uses = || body.users(value).nth(MAX_USES).is_none();
            if !is_test {
                let mut visit = |test, outcome| {
                    if has_few_uses() {
                        visit(test, outcome)
                    }
                };
                self.visit_tests(user.into(), at, body.opcode(user) == PtrToInt, &mut visit);
            } else if let Some(outcome) = self.tested_outcome(user.into(), MAX_LOGIC_DEPTH).filter(|_| has_few_uses()) {
                visit(user.into(), outcome);
            }
        }
    }

    /// Visits the simple tests whose outcome follows from that of `condition`.
    pub fn for_each_part(&self, condition: Value, outcome: bool, visit: &mut dyn FnMut(Value, bool)) {
        self.visit_parts(condition, outcome, MAX_LOGIC_DEPTH, visit);
    }

    fn visit_parts(&self, condition: Value, outcome: bool, depth: u32, visit: &mut dyn FnMut(Value, bool)) {
        if depth > 0 {
            if let Some((a, b)) = self.both_needed_for(condition, outcome) {
                self.visit_parts(a, outcome, depth - 1, visit);
                return self.visit_parts(b, outcome, depth - 1, visit);
            }
            if let Some(inner) = self.not_of(condition) {
                return self.visit_parts(inner, !outcome, depth - 1, visit);
            }
        }
        visit(condition, outcome);
    }

    /// The condition that decides for the edge, and its value on it.
    pub fn edge_condition(&self, from: Block, to: Block) -> Option<(Value, bool)> {
        let (condition, if_true, if_false) = self.body.conditional_branch(from)?;
        (if_true != if_false).then_some((condition, to == if_true))
    }

    /// The entries of a phi that is worth looking through, apart from itself.
    pub(super) fn phi_inputs(&self, phi: Inst) -> Option<impl Iterator<Item = (Value, Block)> + Clone> {
        let entries = self.body.incoming(phi);
        let is_known =
            (1..=MAX_PHI_ENTRIES).contains(&entries.len()) && !self.body.operands(phi).contains(&Value::NONE);
        is_known.then(|| entries.filter(move |entry| entry.0 != phi.into()))
    }

    /// Like [`Query::phi_inputs`], each with the point where it is chosen. Conditions at the present point may be about
    /// a later value of the same instruction, so they must not be carried along.
    pub(super) fn phi_entries(&self, phi: Inst) -> Option<impl Iterator<Item = (Value, Block, Query<'a>)>> {
        Some(self.phi_inputs(phi)?.map(|(value, pred)| (value, pred, self.at(self.at.and(self.body.last_inst(pred))))))
    }

    /// Visits the tests whose outcome is known where a phi takes its entry for `pred`.
    pub(super) fn for_each_edge_test(&self, phi: Inst, pred: Block, visit: &mut dyn FnMut(Value, bool)) {
        if self.at.is_some()
            && let Some((condition, outcome)) = self.edge_condition(pred, self.body.block_of(phi))
        {
            self.for_each_part(condition, outcome, visit);
        }
    }

    /// The largest argument with which `value` appears in an assumption's bundle `tag` here; 1 if it has none.
    pub fn assumed_bundle(&self, value: Value, tag: &str) -> Option<u64> {
        self.at?;
        let body = self.body;
        let is_assumption =
            |&user: &Inst| body.flags(user).contains(Flags::BUNDLES) && body.intrinsic(user) == Some(Intrinsic::Assume);
        let assumptions = self.few_users(value).filter(is_assumption).filter(|&assume| self.is_in_force(assume));
        let bundles = assumptions.flat_map(|assume| body.bundle_operands(assume));
        let argument = |(name, operands): (_, &[Value])| match *operands {
            _ if self.cx().bytes(name) != tag.as_bytes() || operands.first() != Some(&value) => None,
            [_] => Some(1),
            [_, argument] => self.cx().as_u64(argument),
            _ => None,
        };
        bundles.filter_map(argument).max()
    }
}
