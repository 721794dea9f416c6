//! The inequalities that dominating branches and assumptions give a block.

use ferropt_ir::{Block, Body, Flags, Inst, Intrinsic, Opcode, Pred, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::values::View;
use super::{Bounds, Expr, Scev, Sum};
use crate::Query;

/// How many dominators are asked for their conditions, when none of them has been before.
const MAX_DOMINATORS: usize = 48;
/// How many of the nearest facts a proof may use.
const MAX_FACTS: usize = 48;

struct Fact {
    /// It is not negative.
    expr: Expr,
    signature: u64,
    earlier: Chain,
}

/// The last of a list of facts.
type Chain = Option<u32>;

/// A point in the program, with what is known there.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) block: Block,
    chain: Chain,
}

#[derive(Default)]
pub(super) struct Facts {
    list: Vec<Fact>,
    at_start: FxHashMap<Block, Chain>,
    /// Sorted by block, and found when first needed.
    assumptions: Option<Vec<(Block, Inst)>>,
}

impl Facts {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.at_start.clear();
    }

    /// The nearest facts that may mention one of the atoms in a signature.
    pub(super) fn about(&self, point: Point, signature: u64) -> impl Iterator<Item = Expr> {
        let fact = |chain: Chain| chain.map(|index| &self.list[index as usize]);
        let nearest = std::iter::successors(fact(point.chain), move |later| fact(later.earlier)).take(MAX_FACTS);
        nearest.filter(move |fact| fact.signature & signature != 0).map(|fact| fact.expr)
    }
}

impl Scev<'_> {
    /// The point just before an instruction.
    pub(super) fn point_before(&mut self, body: &Body, inst: Inst) -> Point {
        let start = self.point_at_start(body, body.block_of(inst));
        self.add_assumptions(body, start, Some(inst))
    }

    pub(super) fn point_at_start(&mut self, body: &Body, block: Block) -> Point {
        let mut unknown: SmallVec<[Block; 16]> = SmallVec::new();
        let mut known = None;
        for above in std::iter::successors(Some(block), |block| self.dominators.idom(*block)).take(MAX_DOMINATORS) {
            known = self.facts.at_start.get(&above).map(|&chain| Point { block: above, chain });
            if known.is_some() {
                break;
            }
            unknown.push(above);
        }
        for &block in unknown.iter().rev() {
            let chain = known.and_then(|above| self.add_assumptions(body, above, None).chain);
            let point = self.add_edge_condition(body, Point { block, chain });
            self.facts.at_start.insert(block, point.chain);
            known = Some(point);
        }
        known.unwrap_or(Point { block, chain: None })
    }

    fn add_assumptions(&mut self, body: &Body, mut point: Point, until: Option<Inst>) -> Point {
        let is_assume = |inst: Inst| body.intrinsic(inst) == Some(Intrinsic::Assume);
        let all = self.facts.assumptions.get_or_insert_with(|| {
            let ids = (1..body.inst_bound()).map(Inst::from_index);
            let found = ids.filter(|inst| is_assume(*inst) && body.is_placed(*inst));
            let mut all: Vec<(Block, Inst)> = found.map(|inst| (body.block_of(inst), inst)).collect();
            all.sort_unstable();
            all
        });
        let here = all[all.partition_point(|entry| entry.0 < point.block)..].iter();
        let here = here.take_while(|entry| entry.0 == point.block).take(MAX_FACTS).map(|entry| entry.1);
        let earlier: SmallVec<[Inst; 4]> = here
            .filter(|&inst| is_assume(inst) && body.block_of(inst) == point.block)
            .filter(|&inst| until.is_none_or(|until| body.comes_before(inst, until)))
            .collect();
        for assume in earlier {
            point = self.add_condition(body, point, body.arg(assume, 0), true);
        }
        point
    }

    fn add_edge_condition(&mut self, body: &Body, point: Point) -> Point {
        let branch = self.dominators.idom(point.block).and_then(|from| Some((from, body.conditional_branch(from)?)));
        match branch {
            Some((from, (condition, if_true, if_false)))
                if (if_true == point.block) != (if_false == point.block)
                    && self.dominators.edge_dominates(body, from, point.block, point.block) =>
            {
                self.add_condition(body, point, condition, if_true == point.block)
            }
            _ => point,
        }
    }

    pub(super) fn add_condition(&mut self, body: &Body, mut point: Point, condition: Value, outcome: bool) -> Point {
        let mut compares: SmallVec<[(Inst, bool); 4]> = SmallVec::new();
        Query::new(self.env, body).for_each_part(condition, outcome, &mut |part, outcome| {
            compares.extend(body.def(part, Opcode::ICmp).map(|compare| (compare, outcome)));
        });
        for (compare, outcome) in compares {
            let (op, left, right) = (body.op(compare), body.operand(compare, 0), body.operand(compare, 1));
            let pred = if outcome { op.pred() } else { op.pred().inverse() };
            // Tests for null are many, and say nothing about order that is of use.
            if self.width_of(body.ty(left)).is_some() && right != Value::NULL {
                point = self.add_comparison(body, point, pred, left, right);
                if op.has(Flags::SAME_SIGN) && pred.is_unsigned() {
                    point = self.add_comparison(body, point, pred.to_signed(), left, right);
                }
            }
        }
        point
    }

    fn add_comparison(&mut self, body: &Body, point: Point, pred: Pred, left: Value, right: Value) -> Point {
        let difference = self.difference(body, point, View::exact(pred.is_signed()), left, right);
        let opposite = difference.scaled(-1, 0);
        match pred.to_unsigned() {
            Pred::Uge => self.add_fact(point, difference),
            Pred::Ugt => self.add_fact(point, difference.scaled(1, -1)),
            Pred::Ule => self.add_fact(point, opposite),
            Pred::Ult => self.add_fact(point, opposite.scaled(1, -1)),
            Pred::Eq => {
                let point = self.add_fact(point, difference);
                self.add_fact(point, opposite)
            }
            _ => match [difference, opposite].into_iter().find(|side| self.prove(body, point, side)) {
                Some(side) => self.add_fact(point, side.scaled(1, -1)),
                None => point,
            },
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

    fn add_fact(&mut self, point: Point, sum: Sum) -> Point {
        if sum.terms.is_empty() {
            return point;
        }
        let (signature, expr) = (sum.signature(), self.intern(sum));
        self.facts.list.push(Fact { expr, signature, earlier: point.chain });
        Point { chain: Some(self.facts.list.len() as u32 - 1), ..point }
    }

    /// Bounds that use the facts which limit a single atom, or the whole expression.
    pub(super) fn bounds_at(&self, point: Point, expr: Expr) -> Bounds {
        let limited = |sum: &Sum, mut bounds: Bounds| {
            for fact in self.facts.about(point, sum.signature()).map(|fact| self.sum(fact)) {
                let (above, below) = (sum.clone().plus(fact, -1), sum.clone().plus(fact, 1));
                let low = if above.terms.is_empty() { above.constant } else { bounds.low };
                let high = if below.terms.is_empty() { below.constant } else { bounds.high };
                bounds = bounds.intersect(Bounds { low, high });
            }
            bounds
        };
        let sum = self.sum(expr);
        limited(sum, Bounds::of_sum(sum, |atom| limited(&Sum::atom(atom), self.atom_bounds(atom))))
    }
}
