//! The inequalities that dominating branches and assumptions give a point.
//!
//! Most conditions have nothing to do with a given question. So each gets a signature of the values that it is made of,
//! and is turned into inequalities only when an atom with one of those values is asked about.

use std::ops::Range;

use ferropt_ir::{Block, Body, Flags, IdMap, Inst, Intrinsic, Opcode, Pred, Value};
use smallvec::SmallVec;

use super::values::View;
use super::{Atom, Bounds, Expr, Scev, Sum};
use crate::Query;

/// How many dominators are asked for their conditions, how many assumptions each may give, and how many facts about
/// one atom are used.
const MAX_DOMINATORS: usize = 48;
const MAX_ASSUMPTIONS: usize = 32;
const MAX_FACTS: usize = 8;
/// How many operations deep a signature looks.
const SIGNATURE_DEPTH: u32 = 4;

/// A point in a block.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) block: Block,
    /// The block's assumptions count as far as this instruction.
    until: Option<Inst>,
}

impl Point {
    pub(super) fn start_of(block: Block) -> Self {
        Self { block, until: None }
    }

    pub(super) fn before(body: &Body, inst: Inst) -> Self {
        Self { block: body.block_of(inst), until: Some(inst) }
    }
}

/// A comparison with a known outcome.
#[derive(Clone)]
struct Source {
    compare: Inst,
    outcome: bool,
    /// `None` for the edge into the block.
    assume: Option<Inst>,
    signature: u64,
    /// Its part of [`Facts::inequalities`], once it has been asked for.
    inequalities: Option<Range<u32>>,
}

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    /// The entry holds if this is one more than [`Facts::epoch`].
    stamp: u32,
    first_source: u32,
    source_count: u32,
    signature: u64,
}

#[derive(Default)]
pub(super) struct Facts {
    blocks: IdMap<Block, BlockFacts>,
    epoch: u32,
    sources: Vec<Source>,
    /// Each is not negative.
    inequalities: Vec<Expr>,
}

impl Facts {
    pub(super) fn clear(&mut self) {
        self.epoch += 1;
        self.sources.clear();
        self.inequalities.clear();
    }
}

/// The bit of a local value, or of a loop by its header. Ids of constants depend on thread timing, so they share one.
pub(super) fn signature_of(value: Value) -> u64 {
    if value.is_const() { 1 } else { 1 << (value.bits().wrapping_mul(0x9e37_79b9) >> 26) }
}

fn deep_signature(body: &Body, value: Value, depth: u32) -> u64 {
    let Some(inst) = value.as_inst() else {
        return if value.as_small_int().is_some() { 0 } else { signature_of(value) };
    };
    let op = body.op(inst);
    let inputs = match op.opcode {
        Opcode::Phi => return signature_of(value) | signature_of(body.block_of(inst).into()),
        _ if depth == 0 => &[],
        Opcode::Call if op.intrinsic().is_some() => body.args(inst),
        opcode if opcode.is_pure() => body.operands(inst),
        _ => &[],
    };
    inputs
        .iter()
        .take(4)
        .fold(signature_of(value), |signature, input| signature | deep_signature(body, *input, depth - 1))
}

impl Scev<'_> {
    /// The nearest facts at a point that mention an atom.
    pub(super) fn facts_about(&mut self, body: &Body, point: Point, atom: Atom) -> SmallVec<Expr, MAX_FACTS> {
        let (signature, home) = (self.atom_data(atom).signature, self.atom_data(atom).latest);
        let (mut found, mut block) = (SmallVec::new(), point.block);
        for _ in 0..MAX_DOMINATORS {
            let entry = self.block_facts(body, block);
            let count = if entry.signature & signature == 0 { 0 } else { entry.source_count };
            for index in (entry.first_source..entry.first_source + count).rev() {
                let source = &self.facts.sources[index as usize];
                let is_passed = |assume: Inst| point.until.is_some_and(|until| body.comes_before(assume, until));
                let holds = block != point.block || source.assume.is_none_or(is_passed);
                if holds && source.signature & signature != 0 {
                    let range = self.inequalities_of(body, block, index as usize);
                    let facts = self.facts.inequalities[range.start as usize..range.end as usize].iter().copied();
                    found.extend(facts.filter(|fact| self.sum(*fact).coefficient(atom) != 0));
                }
            }
            match self.dominators.idom(block) {
                Some(above) if Some(block) != home && found.len() < MAX_FACTS => block = above,
                _ => break,
            }
        }
        found
    }

    #[inline]
    fn block_facts(&mut self, body: &Body, block: Block) -> BlockFacts {
        let entry = self.facts.blocks[block];
        if entry.stamp == self.facts.epoch + 1 { entry } else { self.find_sources(body, block) }
    }

    fn find_sources(&mut self, body: &Body, block: Block) -> BlockFacts {
        let edge = self.dominators.idom(block).and_then(|from| {
            let (condition, if_true, if_false) = body.conditional_branch(from)?;
            let is_taken =
                (if_true == block) != (if_false == block) && self.dominators.edge_dominates(body, from, block, block);
            is_taken.then_some((condition, if_true == block, None))
        });
        let assumes = body.insts(block).filter(|inst| body.intrinsic(*inst) == Some(Intrinsic::Assume));
        let assumed = assumes.take(MAX_ASSUMPTIONS).map(|assume| (body.arg(assume, 0), true, Some(assume)));
        let first = self.facts.sources.len();
        for (condition, outcome, assume) in edge.into_iter().chain(assumed) {
            Query::new(self.env, body).for_each_part(condition, outcome, &mut |part, outcome| {
                // Tests for null are many, and say nothing about order that is of use.
                if let Some(compare) =
                    body.def(part, Opcode::ICmp).filter(|compare| body.operand(*compare, 1) != Value::NULL)
                {
                    let signature = deep_signature(body, part, SIGNATURE_DEPTH);
                    self.facts.sources.push(Source { compare, outcome, assume, signature, inequalities: None });
                }
            });
        }
        let sources = &self.facts.sources[first..];
        let signature = sources.iter().fold(0, |signature, source| signature | source.signature);
        let stamp = self.facts.epoch + 1;
        self.facts.blocks[block] =
            BlockFacts { stamp, first_source: first as u32, source_count: sources.len() as u32, signature };
        self.facts.blocks[block]
    }

    fn inequalities_of(&mut self, body: &Body, block: Block, index: usize) -> Range<u32> {
        let Source { compare, outcome, assume, inequalities, .. } = self.facts.sources[index].clone();
        if let Some(known) = inequalities {
            return known;
        }
        // The other parts of the same condition may help, but this one must not.
        self.facts.sources[index].inequalities = Some(0..0);
        let point = Point { block, until: assume };
        let (op, left, right) = (body.op(compare), body.operand(compare, 0), body.operand(compare, 1));
        let pred = if outcome { op.pred() } else { op.pred().inverse() };
        let mut sums: SmallVec<Sum, 2> = SmallVec::new();
        if self.width_of(body.ty(left)).is_some() {
            let signed = (op.has(Flags::SAME_SIGN) && pred.is_unsigned()).then(|| pred.to_signed());
            for pred in std::iter::once(pred).chain(signed) {
                self.deeper(|scev| scev.translate(body, point, pred, [left, right], &mut sums));
            }
        }
        let start = self.facts.inequalities.len() as u32;
        for sum in sums {
            let expr = self.intern(sum);
            self.facts.inequalities.push(expr);
        }
        self.facts.sources[index].inequalities.insert(start..self.facts.inequalities.len() as u32).clone()
    }

    fn translate(
        &mut self,
        body: &Body,
        point: Point,
        pred: Pred,
        [left, right]: [Value; 2],
        sums: &mut SmallVec<Sum, 2>,
    ) {
        let difference = self.difference(body, point, View::exact(pred.is_signed()), left, right);
        let opposite = difference.scaled(-1, 0);
        match pred.to_unsigned() {
            Pred::Uge => sums.push(difference),
            Pred::Ugt => sums.push(difference.scaled(1, -1)),
            Pred::Ule => sums.push(opposite),
            Pred::Ult => sums.push(opposite.scaled(1, -1)),
            Pred::Eq => sums.extend([difference, opposite]),
            _ => {
                let side = [difference, opposite].into_iter().find(|side| self.prove(body, point, side));
                sums.extend(side.map(|side| side.scaled(1, -1)));
            }
        }
    }

    /// `left - right`, as exactly as it can be said at a point.
    pub(super) fn difference(&mut self, body: &Body, point: Point, view: View, left: Value, right: Value) -> Sum {
        let [left, right] = [left, right].map(|value| {
            let expr = self.view_from(body, value, view, point.block);
            self.unwrapped(body, point, expr)
        });
        self.sum(left).clone().plus(self.sum(right), -1)
    }

    /// Bounds that use the facts which limit a single atom, or the whole expression.
    pub(super) fn bounds_at(&mut self, body: &Body, point: Point, expr: Expr) -> Bounds {
        let sum = self.sum(expr).clone();
        let mut facts: SmallVec<Expr, 16> = SmallVec::new();
        sum.terms.iter().for_each(|term| facts.extend(self.facts_about(body, point, term.0)));
        let limited = |sum: &Sum, mut bounds: Bounds| {
            for fact in facts.iter().map(|fact| self.sum(*fact)).filter(|fact| fact.terms.len() == sum.terms.len()) {
                let (above, below) = (sum.clone().plus(fact, -1), sum.clone().plus(fact, 1));
                let low = if above.terms.is_empty() { above.constant } else { bounds.low };
                let high = if below.terms.is_empty() { below.constant } else { bounds.high };
                bounds = bounds.intersect(Bounds { low, high });
            }
            bounds
        };
        limited(&sum, Bounds::of_sum(&sum, |atom| limited(&Sum::atom(atom), self.atom_bounds(atom))))
    }
}
