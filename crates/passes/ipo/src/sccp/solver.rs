//! The solver's state for one function, and the order in which it works. It can be resumed when something outside the
//! function weakens.

use super::guards::{Fact, Guards, Place};
use super::lattice::{Growth, Lattice};
use super::shared::{Message, Shared};
use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, DomTree, Env, IdMap, IdSet, Inst, Opcode, Pred, Type, Value, ValueMap};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A loop counter would grow once per iteration.
const LOOP_GROWTH: Growth = Growth::Limited(1);
const GROWTH: Growth = Growth::Limited(8);
/// Larger structs are not followed field by field.
const MAX_FIELDS: usize = 8;

/// What has been found out about one function.
#[derive(Clone)]
pub struct Solution {
    beliefs: ValueMap<Lattice>,
    fields: Vec<Lattice>,
    guards: Guards,
    live_blocks: IdSet<Block>,
    /// For each block, where the flags of its incoming edges start in `live_edges`.
    first_edge: IdMap<Block, u32>,
    live_edges: Vec<bool>,
    /// The instructions that have been evaluated at least once.
    seen: IdSet<Inst>,
    /// Live blocks that have not been evaluated, by their place in reverse post-order.
    new_blocks: BinaryHeap<Reverse<u32>>,
    /// Values whose users have yet to learn that they weakened.
    weakened: Vec<Value>,
    /// What the rest of the module has to learn.
    pub(super) outbox: Vec<Message>,
}

/// A [`Solution`] together with what it is about.
pub struct Solver<'a, S> {
    pub query: Query<'a>,
    pub dom: &'a DomTree,
    pub(super) shared: Option<&'a Shared>,
    pub(super) solution: S,
}

/// How many fields of a value of this type have beliefs of their own; zero if it has one as a whole.
#[inline]
pub fn field_count(env: Env<'_>, ty: Type) -> usize {
    if ty.is_struct() { Some(env.cx.fields(ty).len()).filter(|&count| count <= MAX_FIELDS).unwrap_or(0) } else { 0 }
}

impl Solution {
    /// Nothing is live yet.
    pub fn new(env: Env<'_>, body: &Body) -> Self {
        let dom = body.dominators();
        let (mut first_edge, mut edges) = (IdMap::new(body.block_bound(), 0), 0);
        for &block in dom.rpo() {
            first_edge[block] = edges as u32;
            edges += body.preds(block).len();
        }
        Self {
            beliefs: ValueMap::new(body, Lattice::Unknown),
            fields: Vec::new(),
            guards: Guards::new(Query::new(env, body), dom),
            live_blocks: IdSet::new(body.block_bound()),
            first_edge,
            live_edges: vec![false; edges],
            seen: IdSet::new(body.inst_bound()),
            new_blocks: BinaryHeap::new(),
            weakened: Vec::new(),
            outbox: Vec::new(),
        }
    }

    /// Solves a function by itself, for parameters that are these constants, or anything.
    pub fn of(env: Env<'_>, body: &Body, constants: &[(usize, Value)]) -> Self {
        let mut solution = Self::new(env, body);
        let constant = |index| constants.iter().find(|pair| pair.0 == index).map(|pair| pair.1);
        let mut solver = Solver::new(env, body, None, &mut solution);
        solver.enter(|index| constant(index).map_or(Lattice::Anything, |value| Lattice::of_constant(env.cx, value)));
        solver.run();
        solution
    }

    /// What holds of a value wherever it is used.
    #[inline]
    pub fn belief(&self, env: Env<'_>, value: Value) -> Lattice {
        match value {
            _ if value.is_local() => self.beliefs[value],
            _ if value.is_const() => Lattice::of_constant(env.cx, value),
            _ => Lattice::Anything,
        }
    }

    pub fn is_live(&self, block: Block) -> bool {
        self.live_blocks.contains(block)
    }

    pub fn is_edge_live(&self, body: &Body, from: Block, to: Block) -> bool {
        self.is_live(to) && self.live_edges[self.edge(body, from, to)]
    }

    #[inline]
    fn edge(&self, body: &Body, from: Block, to: Block) -> usize {
        self.first_edge[to] as usize + body.pred_index(from, to).expect("the edge exists")
    }
}

impl<'a, S: std::ops::Deref<Target = Solution>> Solver<'a, S> {
    pub fn new(env: Env<'a>, body: &'a Body, shared: Option<&'a Shared>, solution: S) -> Self {
        Self { query: Query::new(env, body), dom: body.dominators(), shared, solution }
    }

    #[inline]
    pub fn is_guarded(&self, value: Value) -> bool {
        self.solution.guards.is_guarded(value)
    }

    /// What holds of a value at one place.
    #[inline]
    pub fn belief_at(&self, value: Value, place: Place) -> Lattice {
        match self.solution.belief(self.query.env, value) {
            belief @ (Lattice::Anything | Lattice::Range { .. }) if self.is_guarded(value) => {
                let facts = self.solution.guards.facts(self.query.body, self.dom, value, place);
                facts.fold(belief, |belief, fact| self.narrowed(value, belief, fact))
            }
            belief => belief,
        }
    }

    fn narrowed(&self, value: Value, belief: Lattice, fact: Fact) -> Lattice {
        let (query, cx, ty) = (&self.query, self.query.cx(), self.query.ty(value));
        let exactly = |value| Lattice::Const { value, or_undef: false };
        let (test, outcome) = match fact {
            Fact::Equals(case) => return exactly(case),
            Fact::Tested(test, outcome) => (test, outcome),
        };
        if ty.is_int() {
            let bound = |other| self.solution.belief(query.env, other).range(cx);
            // Contradicting guards mean dead code, which the branches themselves show.
            let narrowed =
                query.region_of_test(value, test, outcome, bound).map(|region| belief.within(cx, ty, &region));
            return narrowed.filter(|&narrowed| narrowed != Lattice::Unknown).unwrap_or(belief);
        }
        let compare = query.icmp(test).or_else(|| query.fcmp(test));
        let Some((pred, other)) = compare.and_then(|compare| ferropt_analysis::query::oriented(compare, value)) else {
            return belief;
        };
        // Equal pointers may differ in provenance, and equal floats in the sign of a zero.
        match if outcome { pred } else { pred.inverse() } {
            Pred::Eq if other == Value::NULL && !query.env.is_null_valid(0) => exactly(other),
            Pred::Ne if cx.is_zero(other) && belief == Lattice::Anything => Lattice::NonNull,
            Pred::Oeq
                if cx
                    .as_ap_float(other)
                    .is_some_and(|it| it.kind.bits() <= 64 && !it.is_zero() && !it.is_subnormal()) =>
            {
                exactly(other)
            }
            _ => belief,
        }
    }

    /// What holds of a field of a struct.
    pub fn field(&self, value: Value, index: usize) -> Lattice {
        let cx = self.query.cx();
        match self.solution.belief(self.query.env, value) {
            Lattice::Fields(start) => self.solution.fields[start as usize + index],
            Lattice::Const { value, or_undef } => {
                match cx.element(value, index as u64).map(|it| Lattice::of_constant(cx, it)) {
                    Some(Lattice::Const { value, .. }) => Lattice::Const { value, or_undef },
                    belief => belief.unwrap_or(Lattice::Anything),
                }
            }
            whole => whole,
        }
    }
}

impl Solver<'_, &mut Solution> {
    /// Makes the entry live, and weakens the parameters.
    pub fn enter(&mut self, passed: impl Fn(usize) -> Lattice) {
        let body = self.query.body;
        for (index, param) in body.params().enumerate() {
            if self.solution.beliefs[param] != Lattice::Anything {
                self.weaken(param, self.declared(param, passed(index)), GROWTH);
            }
        }
        self.reach(body.entry());
    }

    fn reach(&mut self, block: Block) {
        if self.solution.live_blocks.insert(block) {
            self.solution.new_blocks.push(Reverse(self.dom.rpo_index(block) as u32));
        }
    }

    pub(super) fn take_edge(&mut self, from: Block, to: Block) {
        let body = self.query.body;
        let edge = self.solution.edge(body, from, to);
        if !std::mem::replace(&mut self.solution.live_edges[edge], true) {
            self.reach(to);
            body.phis(to).for_each(|phi| self.merge_entry(phi, None, from));
        }
    }

    /// Entries are merged one by one, so a phi with very many is not quadratic.
    fn merge_entry(&mut self, phi: Inst, value: Option<Value>, from: Block) {
        if self.solution.beliefs[phi.into()] == Lattice::Anything {
            return;
        }
        let (body, block) = (self.query.body, self.query.body.block_of(phi));
        let value = value.unwrap_or_else(|| body.incoming_value(phi, from));
        let growth = match self.solution.seen.contains(phi) {
            false => Growth::Free,
            true if self.dom.is_retreating_edge(from, block) => LOOP_GROWTH,
            true => GROWTH,
        };
        match field_count(self.query.env, body.ty(phi)) {
            0 => self.weaken(phi.into(), self.belief_at(value, Place::Edge(from, block)), growth),
            _ => self.weaken_fields(phi, |solver, index| solver.field(value, index)),
        }
    }

    #[inline]
    pub(super) fn set(&mut self, inst: Inst, belief: Lattice) {
        if belief == Lattice::Anything && self.is_first_visit(inst) {
            self.solution.beliefs[inst.into()] = belief;
        } else {
            self.weaken(inst.into(), belief, GROWTH);
        }
    }

    #[inline]
    fn weaken(&mut self, value: Value, belief: Lattice, growth: Growth) {
        if self.solution.beliefs[value].merge(belief, growth, self.query.env.globals) {
            self.announce(value);
        }
    }

    /// No user of an instruction is evaluated before the instruction is, so its first value is no news.
    #[inline]
    fn announce(&mut self, value: Value) {
        let is_news = value
            .as_inst()
            .map_or(self.solution.is_live(self.query.body.entry()), |inst| self.solution.seen.contains(inst));
        if is_news && self.solution.weakened.last() != Some(&value) {
            self.solution.weakened.push(value);
        }
    }

    /// Weakens each field of a struct for which [`field_count`] is not zero.
    pub(super) fn weaken_fields(&mut self, inst: Inst, field: impl Fn(&Self, usize) -> Lattice) {
        let count = field_count(self.query.env, self.query.body.ty(inst));
        let start = match self.solution.beliefs[inst.into()] {
            Lattice::Fields(start) => start as usize,
            Lattice::Anything => return,
            _ => {
                let start = self.solution.fields.len();
                self.solution.fields.resize(start + count, Lattice::Unknown);
                self.solution.beliefs[inst.into()] = Lattice::Fields(start as u32);
                start
            }
        };
        for index in 0..count {
            let belief = field(self, index);
            if self.solution.fields[start + index].merge(belief, GROWTH, self.query.env.globals) {
                self.announce(inst.into());
            }
        }
    }

    /// Works until nothing more weakens.
    pub fn run(&mut self) {
        let body = self.query.body;
        let first_index = self.dom.rpo_index(body.entry());
        loop {
            while let Some(value) = self.solution.weakened.pop() {
                self.revisit_users(value, true);
            }
            let Some(Reverse(index)) = self.solution.new_blocks.pop() else { break };
            for inst in body.insts(self.dom.rpo()[index as usize - first_index]) {
                if !body.is_phi(inst) {
                    self.evaluate(inst);
                }
                self.solution.seen.insert(inst);
            }
        }
    }

    fn revisit_users(&mut self, value: Value, follow_guards: bool) {
        let body = self.query.body;
        for slot in body.uses(value) {
            let user = body.user(slot);
            if body.is_phi(user) {
                let from = body.use_block(slot);
                if self.solution.is_edge_live(body, from, body.block_of(user)) {
                    self.merge_entry(user, Some(value), from);
                }
            } else if self.solution.seen.contains(user) {
                self.revisit(user);
                if follow_guards && body.opcode(user) == Opcode::ICmp {
                    // The value bounds the other operand, and what that is an offset from.
                    let other = body.operand(user, 1 - body.operand_index(slot));
                    let offset_from = self.query.binary(other, Opcode::Add).map_or(Value::NONE, |sum| sum.0);
                    for bounded in [other, offset_from] {
                        if self.solution.guards.is_tested_by(bounded, user.into()) {
                            self.revisit_users(bounded, false);
                        }
                    }
                }
            }
        }
    }

    #[inline]
    pub fn revisit(&mut self, inst: Inst) {
        if self.solution.beliefs[inst.into()] != Lattice::Anything || self.query.body.opcode(inst).is_call() {
            self.evaluate(inst);
        }
    }

    #[inline]
    pub(super) fn is_first_visit(&self, inst: Inst) -> bool {
        !self.solution.seen.contains(inst)
    }
}
