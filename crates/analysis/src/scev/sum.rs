//! Polynomials, and their arithmetic. Coefficients wrap at 128 bits, which no narrower result can notice; exact
//! forms are kept far below that.

use std::hash::BuildHasher;

use ferropt_ir::{Block, Loop};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Atom, AtomKind, Bounds, Scev};

/// A product with more terms or factors than these is left opaque.
pub(super) const MAX_TERMS: usize = 16;
const MAX_FACTORS: usize = 4;
/// The highest degree in one iteration number.
pub(super) const MAX_ORDER: u8 = 5;

/// An interned [`Sum`] of one [`Scev`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Expr(u32);

/// A constant plus multiples of atoms.
#[derive(PartialEq, Eq, Debug, Default)]
pub struct Sum {
    pub constant: i128,
    /// Sorted by atom, with no zero coefficient.
    pub terms: SmallVec<(Atom, i128), 3>,
}

pub(super) struct SumData {
    sum: Sum,
    hash: u64,
    /// The last block that defines one of its atoms.
    latest: Option<Block>,
}

impl Clone for Sum {
    /// Copies the terms in one piece.
    fn clone(&self) -> Self {
        Self { constant: self.constant, terms: self.terms[..].into() }
    }
}

impl Sum {
    pub fn constant(constant: i128) -> Self {
        Self { constant, terms: SmallVec::new() }
    }

    pub fn atom(atom: Atom) -> Self {
        Self { constant: 0, terms: SmallVec::from([(atom, 1)]) }
    }

    pub fn coefficient(&self, atom: Atom) -> i128 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    pub fn add_term(&mut self, atom: Atom, coefficient: i128) {
        let index = self.terms.iter().position(|term| term.0 >= atom).unwrap_or(self.terms.len());
        match self.terms.get_mut(index).filter(|term| term.0 == atom) {
            Some(term) if term.1.wrapping_add(coefficient) == 0 => _ = self.terms.remove(index),
            Some(term) => term.1 = term.1.wrapping_add(coefficient),
            None if coefficient != 0 => self.terms.insert(index, (atom, coefficient)),
            None => {}
        }
    }

    /// Adds `factor` times another sum.
    pub fn add(&mut self, other: &Self, factor: i128) {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        other.terms.iter().for_each(|&(atom, coefficient)| self.add_term(atom, coefficient.wrapping_mul(factor)));
    }

    /// `factor` times itself, plus a constant.
    pub fn scaled(&self, factor: i128, constant: i128) -> Self {
        let mut result = self.clone();
        result.constant = self.constant.wrapping_mul(factor).wrapping_add(constant);
        if factor != 1 {
            result.terms.iter_mut().for_each(|term| term.1 = term.1.wrapping_mul(factor));
            result.terms.retain(|term| term.1 != 0);
        }
        result
    }

    pub fn plus(mut self, other: &Self, factor: i128) -> Self {
        self.add(other, factor);
        self
    }

    /// The bits that its largest number takes.
    pub(super) fn magnitude(&self) -> u32 {
        let all = self.terms.iter().fold(self.constant.unsigned_abs(), |all, term| all | term.1.unsigned_abs());
        all.bit_width()
    }
}

/// The number nearest to zero that equals `value` modulo 2^width.
pub(super) fn centered(value: i128, width: u32) -> i128 {
    value << (128 - width) >> (128 - width)
}

/// `n` choose `k` modulo 2^64 at least, for `n` from 0 to 2^66.
pub(super) fn binomial(n: i128, k: u8) -> i128 {
    let mut factors: SmallVec<i128, 8> = (0..i128::from(k)).map(|step| n - step).collect();
    for mut divisor in 2..=i128::from(k) {
        for factor in &mut factors {
            let shared = gcd(*factor, divisor);
            (*factor, divisor) = (*factor / shared, divisor / shared);
        }
    }
    factors.into_iter().fold(1, i128::wrapping_mul)
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a as i128 }
}

impl Scev<'_> {
    pub fn intern(&mut self, sum: Sum) -> Expr {
        let low_bits = |all: u64, term: &(Atom, i128)| FxBuildHasher.hash_one((all, term.0, term.1 as u64));
        let hash = sum.terms.iter().fold(FxBuildHasher.hash_one(sum.constant as u64), low_bits);
        if self.sums.capacity() == 0 {
            self.reserve();
        }
        if let Some(known) = self.sum_ids.find(hash, |known| self.sums[known.0 as usize].sum == sum) {
            return *known;
        }
        let latest = sum.terms.iter().fold(None, |latest, term| self.later(latest, self.atom_data(term.0).latest));
        let expr = Expr(self.sums.len() as u32);
        self.sums.push(SumData { sum, hash, latest });
        self.sum_ids.insert_unique(hash, expr, |known| self.sums[known.0 as usize].hash);
        expr
    }

    #[inline]
    pub fn sum(&self, expr: Expr) -> &Sum {
        &self.sums[expr.0 as usize].sum
    }

    pub(super) fn latest(&self, expr: Expr) -> Option<Block> {
        self.sums[expr.0 as usize].latest
    }

    pub fn constant(&mut self, constant: i128) -> Expr {
        self.intern(Sum::constant(constant))
    }

    pub fn as_constant(&self, expr: Expr) -> Option<i128> {
        self.sum(expr).terms.is_empty().then_some(self.sum(expr).constant)
    }

    /// The atom that an expression is, with no factor or offset.
    pub fn as_atom(&self, expr: Expr) -> Option<Atom> {
        let Sum { constant: 0, terms } = self.sum(expr) else { return None };
        if let [(atom, 1)] = terms[..] { Some(atom) } else { None }
    }

    /// For an expression of a value in the loop.
    pub fn is_invariant(&self, expr: Expr, id: Loop) -> bool {
        self.latest(expr).is_none_or(|block| !self.nest.contains(id, block))
    }

    pub fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.intern(self.sum(a).clone().plus(self.sum(b), 1))
    }

    pub fn sub(&mut self, a: Expr, b: Expr) -> Expr {
        self.intern(self.sum(a).clone().plus(self.sum(b), -1))
    }

    pub fn offset(&mut self, expr: Expr, constant: i128) -> Expr {
        if constant == 0 { expr } else { self.intern(self.sum(expr).scaled(1, constant)) }
    }

    pub fn scale(&mut self, expr: Expr, factor: i128) -> Expr {
        if factor == 1 { expr } else { self.intern(self.sum(expr).scaled(factor, 0)) }
    }

    /// `None` if the product would be too large to be of use.
    pub fn mul(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        let (left, right) = (self.sum(a).clone(), self.sum(b).clone());
        if left.terms.len() * right.terms.len() > MAX_TERMS {
            return None;
        }
        let mut product = right.scaled(left.constant, 0);
        for &(first, first_coefficient) in &left.terms {
            product.add_term(first, first_coefficient.wrapping_mul(right.constant));
            for &(second, second_coefficient) in &right.terms {
                product.add(&self.mul_atoms(first, second)?, first_coefficient.wrapping_mul(second_coefficient));
            }
        }
        Some(self.intern(product))
    }

    /// The factors of a product, or any other atom itself.
    pub fn factors(&self, mut atom: Atom) -> SmallVec<Atom, MAX_FACTORS> {
        let mut factors = SmallVec::new();
        while let AtomKind::Product(first, rest) = self.kind(atom) {
            factors.push(first);
            atom = rest;
        }
        factors.push(atom);
        factors
    }

    /// The product of atoms that are no products, and no two of which count one loop.
    pub(super) fn product(&mut self, factors: &mut [Atom]) -> Sum {
        factors.sort_unstable();
        let product = factors.iter().copied().rev().reduce(|rest, first| self.atom(AtomKind::Product(first, rest)));
        product.map_or(Sum::constant(1), Sum::atom)
    }

    /// A term's order in an iteration number, and its other factors.
    pub(super) fn split_iteration(&self, atom: Atom, id: Loop) -> (u8, SmallVec<Atom, MAX_FACTORS>) {
        let (mut order, mut factors) = (0, self.factors(atom));
        factors.retain(|factor| match self.kind(*factor) {
            AtomKind::Iteration(own, own_order) if own == id => {
                order = own_order;
                false
            }
            _ => true,
        });
        (order, factors)
    }

    fn mul_atoms(&mut self, first: Atom, second: Atom) -> Option<Sum> {
        let loop_of = |factor: &Atom| if let AtomKind::Iteration(id, _) = self.kind(*factor) { Some(id) } else { None };
        let (mut factors, others) = (self.factors(first), self.factors(second));
        let mut shared = factors.iter().filter_map(loop_of).filter(|id| others.iter().any(|o| loop_of(o) == Some(*id)));
        let (id, None) = (shared.next(), shared.next()) else { return None };
        drop(shared);
        let Some(id) = id else {
            factors.extend(others);
            return (factors.len() <= MAX_FACTORS).then(|| self.product(&mut factors));
        };
        let ((i, mut factors), (j, others)) = (self.split_iteration(first, id), self.split_iteration(second, id));
        factors.extend(others);
        if i + j > MAX_ORDER || factors.len() >= MAX_FACTORS {
            return None;
        }
        // Choosing i things and j things is choosing their union, the i among it, and what the j share with those.
        let mut sum = Sum::default();
        for union in i.max(j)..=i + j {
            let mut term = factors.clone();
            term.push(self.atom(AtomKind::Iteration(id, union)));
            sum.add(&self.product(&mut term), binomial(union.into(), i) * binomial(i.into(), i + j - union));
        }
        Some(sum)
    }

    /// The canonical expression among those that are equal modulo 2^width.
    pub fn reduce(&mut self, expr: Expr, width: u32) -> Expr {
        let sum = self.sum(expr);
        let wrapped = |atom: Atom, coefficient: i128| match self.kind(atom) {
            AtomKind::Wrap(inner, domain) if domain.width() + coefficient.trailing_zeros() >= width => Some(inner),
            _ => None,
        };
        let is_reduced =
            |&(atom, factor): &(Atom, i128)| centered(factor, width) == factor && wrapped(atom, factor).is_none();
        if centered(sum.constant, width) == sum.constant && sum.terms.iter().all(is_reduced) {
            return expr;
        }
        let mut reduced = Sum::constant(sum.constant);
        let mut pending: SmallVec<(Atom, i128), 8> = sum.terms.iter().copied().collect();
        while let Some((atom, coefficient)) = pending.pop() {
            match wrapped(atom, coefficient).map(|inner| self.sum(inner)) {
                Some(inner) => {
                    reduced.constant = reduced.constant.wrapping_add(inner.constant.wrapping_mul(coefficient));
                    pending.extend(inner.terms.iter().map(|term| (term.0, term.1.wrapping_mul(coefficient))));
                }
                None => reduced.add_term(atom, coefficient),
            }
        }
        reduced.constant = centered(reduced.constant, width);
        reduced.terms.iter_mut().for_each(|term| term.1 = centered(term.1, width));
        reduced.terms.retain(|term| term.1 != 0);
        self.intern(reduced)
    }

    /// What the atoms' own ranges allow, with the trip counts that are known so far.
    pub fn bounds(&self, expr: Expr) -> Bounds {
        self.bounds_of(self.sum(expr))
    }

    pub(super) fn bounds_of(&self, sum: &Sum) -> Bounds {
        Bounds::of_sum(sum, |atom| self.atom_bounds(atom))
    }

    /// `start + step * k` in a loop's iteration number `k`, with both parts invariant.
    pub fn affine(&mut self, expr: Expr, id: Loop) -> Option<(Expr, Expr)> {
        match self.coefficients(expr, id)?[..] {
            [start] => Some((start, self.constant(0))),
            [start, step] => Some((start, step)),
            _ => None,
        }
    }

    /// The invariant factors of 1, `k`, `k` choose 2, and so on: the start, the first step, the step of the step.
    pub fn coefficients(&mut self, expr: Expr, id: Loop) -> Option<SmallVec<Expr, 4>> {
        if self.is_invariant(expr, id) {
            return Some(SmallVec::from([expr]));
        }
        let sum = self.sum(expr).clone();
        let is_polynomial = |atom: Atom| matches!(self.kind(atom), AtomKind::Iteration(..) | AtomKind::Product(..));
        if !sum.terms.iter().all(|term| is_polynomial(term.0) || !self.varies_in(term.0, id)) {
            return None;
        }
        let mut parts: SmallVec<Sum, 2> = [Sum::constant(sum.constant)].into();
        for &(atom, coefficient) in &sum.terms {
            let (order, mut factors) = self.split_iteration(atom, id);
            if factors.iter().any(|factor| self.varies_in(*factor, id)) {
                return None;
            }
            parts.resize_with(parts.len().max(usize::from(order) + 1), Sum::default);
            parts[usize::from(order)].add(&self.product(&mut factors), coefficient);
        }
        Some(parts.into_iter().map(|part| self.intern(part)).collect())
    }

    /// `factor * (k choose order)` in a loop's iteration number.
    pub(super) fn times_iteration(&mut self, factor: Expr, id: Loop, order: u8) -> Option<Expr> {
        let iteration = self.atom_expr(AtomKind::Iteration(id, order));
        self.mul(factor, iteration).filter(|_| order <= MAX_ORDER)
    }
}
