//! The variables of a polynomial. Each stands for one true integer.

use ferropt_ir::range::Range;
use ferropt_ir::{Block, Body, Loop, Value};

use super::facts::signature_of;
use super::sum::{binomial, centered};
use super::{Count, Expr, Scev, Sum};
use crate::Query;

/// An interned [`AtomKind`] of one [`Scev`]. An atom is later in this order than its parts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Atom(u32);

/// The numbers that an integer type can hold, read as signed or as unsigned.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Domain {
    width: u8,
    pub is_signed: bool,
}

impl Domain {
    pub fn new(width: u32, is_signed: bool) -> Self {
        Self { width: width as u8, is_signed }
    }

    pub fn unsigned(width: u32) -> Self {
        Self::new(width, false)
    }

    pub fn width(self) -> u32 {
        self.width.into()
    }

    pub fn low(self) -> i128 {
        if self.is_signed { -(1 << (self.width - 1)) } else { 0 }
    }

    pub fn high(self) -> i128 {
        self.low() + (1 << self.width) - 1
    }

    pub fn holds(self, bounds: Bounds) -> bool {
        self.low() <= bounds.low && bounds.high <= self.high()
    }

    pub(super) fn wrap(self, value: i128) -> i128 {
        if self.is_signed { centered(value, self.width()) } else { value & self.high() }
    }

    fn bounds(self) -> Bounds {
        Bounds { low: self.low(), high: self.high() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum AtomKind {
    /// An opaque integer or the address in a pointer, unsigned.
    Value(Value),
    /// The pointer that an address is derived from. Only the expression of a pointer has one, once.
    Pointer(Value),
    /// `k` choose this order, where `k` counts the backedges that the loop has taken.
    Iteration(Loop, u8),
    /// A factor that is no product, and the product of the later factors.
    Product(Atom, Atom),
    /// The number in the domain that equals the expression modulo its size.
    Wrap(Expr, Domain),
    /// Rounded down, with a divisor of 0 read as 1. Both operands lie in the unsigned domain.
    Quotient(Expr, Expr, Domain),
    /// Both operands lie in the domain.
    Max(Expr, Expr, Domain),
    Min(Expr, Expr, Domain),
    /// The smaller of two trip counts. If the first is 0, the second may be poison.
    First(Expr, Expr, Domain),
    /// An expression in the unsigned domain, choose this order.
    Choose(Expr, u8, Domain),
}

pub(super) struct AtomData {
    kind: AtomKind,
    pub(super) latest: Option<Block>,
    /// Sums up the values and loops that it is made of.
    pub(super) signature: u64,
    bounds: Bounds,
    /// Of an opaque value: its width, and its bounds as a signed number.
    signed: Option<(u32, Bounds)>,
    /// The same bits, read with the other signedness.
    pub(super) twin: Option<Atom>,
    /// A block in which an instruction computes it.
    pub(super) home: Option<Block>,
}

/// Inclusive. An end that is [`Bounds::FAR`] from zero is no limit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    pub const FAR: i128 = 1 << 110;
    const ALL: Self = Self { low: -Self::FAR, high: Self::FAR };

    fn single(value: i128) -> Self {
        Self { low: value, high: value }.clamped()
    }

    fn clamped(self) -> Self {
        Self { low: self.low.clamp(-Self::FAR, Self::FAR - 1), high: self.high.clamp(1 - Self::FAR, Self::FAR) }
    }

    fn times(self, other: Self) -> Self {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| a.saturating_mul(b)));
        let corners = corners.as_flattened().iter();
        let (low, high) = corners.fold((i128::MAX, i128::MIN), |(low, high), c| (low.min(*c), high.max(*c)));
        Self { low, high }.clamped()
    }

    fn scaled(self, factor: i128) -> Self {
        match factor {
            1 => self,
            -1 => Self { low: -self.high, high: -self.low },
            2..=0xffff => Self { low: self.low * factor, high: self.high * factor }.clamped(),
            _ => self.times(Self { low: factor, high: factor }),
        }
    }

    pub(super) fn of_sum(sum: &Sum, mut of_atom: impl FnMut(Atom) -> Self) -> Self {
        let mut total = Self::single(sum.constant);
        for &(atom, coefficient) in &sum.terms {
            let term = of_atom(atom).scaled(coefficient);
            let low = if total.low.min(term.low) <= -Self::FAR { -Self::FAR } else { total.low + term.low };
            let high = if total.high.max(term.high) >= Self::FAR { Self::FAR } else { total.high + term.high };
            total = Self { low, high }.clamped();
        }
        total
    }

    pub(super) fn intersect(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }
}

impl Scev<'_> {
    #[inline]
    pub(super) fn atom_data(&self, atom: Atom) -> &AtomData {
        &self.atoms[atom.0 as usize]
    }

    #[inline]
    pub fn kind(&self, atom: Atom) -> AtomKind {
        self.atom_data(atom).kind
    }

    pub fn varies_in(&self, atom: Atom, id: Loop) -> bool {
        self.atom_data(atom).latest.is_some_and(|block| self.nest.contains(id, block))
    }

    /// Whether an instruction before the loop computes the atom already.
    pub fn exists_before(&self, atom: Atom, id: Loop) -> bool {
        self.atom_data(atom).home.is_some_and(|home| self.dominators.strictly_dominates(home, self.nest.header(id)))
    }

    pub(super) fn note_home(&mut self, expr: Expr, block: Block) {
        if let Some(atom) = self.as_atom(expr) {
            self.atoms[atom.0 as usize].home.get_or_insert(block);
        }
    }

    pub fn atom_bounds(&self, atom: Atom) -> Bounds {
        match self.kind(atom) {
            AtomKind::Iteration(id, 1) => Bounds { low: 0, high: self.known_max_count(id).unwrap_or(Bounds::FAR) },
            _ => self.atom_data(atom).bounds,
        }
    }

    fn push_atom(&mut self, kind: AtomKind, latest: Option<Block>, bounds: Bounds) -> Atom {
        let atom = Atom(self.atoms.len() as u32);
        let of_sum =
            |expr: Expr| self.sum(expr).terms.iter().fold(0, |all, term| all | self.atom_data(term.0).signature);
        let signature = match kind {
            AtomKind::Value(value) | AtomKind::Pointer(value) => signature_of(value),
            AtomKind::Iteration(id, _) => signature_of(self.nest.header(id).into()),
            AtomKind::Product(a, b) => self.atom_data(a).signature | self.atom_data(b).signature,
            AtomKind::Wrap(inner, _) | AtomKind::Choose(inner, ..) => of_sum(inner),
            AtomKind::Quotient(a, b, _)
            | AtomKind::Max(a, b, _)
            | AtomKind::Min(a, b, _)
            | AtomKind::First(a, b, _) => of_sum(a) | of_sum(b),
        };
        self.atoms.push(AtomData { kind, latest, signature, bounds, signed: None, twin: None, home: None });
        self.atom_ids.insert(kind, atom);
        atom
    }

    /// An opaque integer, or with `is_base` the pointer that others derive from.
    pub(super) fn opaque(&mut self, body: &Body, value: Value, width: u32, is_base: bool) -> Expr {
        let kind = if is_base { AtomKind::Pointer(value) } else { AtomKind::Value(value) };
        let atom = self.atom_ids.get(&kind).copied().unwrap_or_else(|| {
            let is_int = body.ty(value).is_int();
            let range = if is_int { Query::new(self.env, body).range(value) } else { Range::full(width) };
            let unsigned = Bounds { low: range.umin().low_u64().into(), high: range.umax().low_u64().into() };
            let [low, high] = [range.smin(), range.smax()].map(|end| centered(end.low_u64().into(), width));
            let atom = self.push_atom(kind, value.as_inst().map(|inst| body.block_of(inst)), unsigned);
            self.atoms[atom.0 as usize].signed = Some((width, Bounds { low, high }));
            atom
        });
        self.intern(Sum::atom(atom))
    }

    /// Any atom that is made of others, without simplifying it.
    pub(super) fn atom(&mut self, kind: AtomKind) -> Atom {
        if let Some(known) = self.atom_ids.get(&kind) {
            return *known;
        }
        let natural = Bounds { low: 0, high: Bounds::FAR };
        let of_two = |a: Expr, b: Expr| self.later(self.latest(a), self.latest(b));
        let (latest, bounds) = match kind {
            AtomKind::Value(_) | AtomKind::Pointer(_) => (None, Bounds::ALL),
            AtomKind::Iteration(id, _) => (Some(self.nest.header(id)), natural),
            AtomKind::Product(a, b) => (
                self.later(self.atom_data(a).latest, self.atom_data(b).latest),
                self.atom_bounds(a).times(self.atom_bounds(b)),
            ),
            AtomKind::Wrap(inner, domain) => (self.latest(inner), domain.bounds()),
            AtomKind::Quotient(a, b, _) => {
                let (dividend, divisor) = (self.bounds(a), self.bounds(b));
                let low = dividend.low.max(0) / divisor.high.max(1);
                let high = if dividend.high < Bounds::FAR { dividend.high / divisor.low.max(1) } else { Bounds::FAR };
                (of_two(a, b), Bounds { low, high: high.max(low) })
            }
            AtomKind::Max(a, b, _) => {
                let (first, second) = (self.bounds(a), self.bounds(b));
                (of_two(a, b), Bounds { low: first.low.max(second.low), high: first.high.max(second.high) })
            }
            AtomKind::Min(a, b, _) | AtomKind::First(a, b, _) => {
                let (first, second) = (self.bounds(a), self.bounds(b));
                (of_two(a, b), Bounds { low: first.low.min(second.low), high: first.high.min(second.high) })
            }
            AtomKind::Choose(inner, ..) => (self.latest(inner), natural),
        };
        let atom = self.push_atom(kind, latest, bounds);
        if let AtomKind::Wrap(inner, domain) = kind {
            self.pair_with_twin(atom, inner, domain);
        }
        atom
    }

    fn pair_with_twin(&mut self, atom: Atom, inner: Expr, domain: Domain) {
        let opaque = self.as_atom(inner).and_then(|value| Some((value, self.atom_data(value).signed?)));
        let twin = match opaque {
            Some((value, (width, bounds))) if domain == Domain::new(width, true) => {
                self.atoms[atom.0 as usize].bounds = bounds;
                Some(value)
            }
            _ => self.atom_ids.get(&AtomKind::Wrap(inner, Domain { is_signed: !domain.is_signed, ..domain })).copied(),
        };
        self.atoms[atom.0 as usize].twin = twin;
        twin.inspect(|twin| self.atoms[twin.0 as usize].twin = Some(atom));
    }

    pub(super) fn atom_expr(&mut self, kind: AtomKind) -> Expr {
        let atom = self.atom(kind);
        self.intern(Sum::atom(atom))
    }

    /// A pointer's expression as a plain number.
    pub fn address(&mut self, body: &Body, expr: Expr) -> Expr {
        let base = self.sum(expr).terms.iter().find_map(|&(atom, coefficient)| match self.kind(atom) {
            AtomKind::Pointer(value) => Some((atom, coefficient, value, self.atom_data(atom).signed?.0)),
            _ => None,
        });
        let Some((atom, coefficient, value, width)) = base else { return expr };
        let mut sum = self.sum(expr).clone();
        sum.add_term(atom, -coefficient);
        if value != Value::NULL {
            let address = self.opaque(body, value, width, false);
            sum.add(self.sum(address), coefficient);
        }
        self.intern(sum)
    }

    /// The number in a domain that equals an expression modulo the domain's size.
    pub fn wrap(&mut self, expr: Expr, domain: Domain) -> Expr {
        if domain.holds(self.bounds(expr)) {
            return expr;
        }
        let reduced = self.reduce(expr, domain.width());
        let is_plain = self.as_atom(reduced).is_some();
        let fitting = self.shifted_into(reduced, domain).or_else(|| {
            let lifted = (!is_plain).then(|| self.lift(reduced, domain))?;
            self.shifted_into(lifted, domain)
        });
        fitting.unwrap_or_else(|| self.atom_expr(AtomKind::Wrap(reduced, domain)))
    }

    fn shifted_into(&mut self, expr: Expr, domain: Domain) -> Option<Expr> {
        let Bounds { low, high } = self.bounds(expr);
        let shift = domain.wrap(low) - low;
        (low > -Bounds::FAR && high < Bounds::FAR && high + shift <= domain.high()).then(|| self.offset(expr, shift))
    }

    /// Reads the opaque values of the domain's width with its signedness, which changes nothing modulo its size.
    pub(super) fn lift(&mut self, expr: Expr, domain: Domain) -> Expr {
        let sum = self.sum(expr).clone();
        let mut lifted = Sum::constant(sum.constant);
        for &(atom, coefficient) in &sum.terms {
            let mut term = self.intern(Sum::atom(atom));
            if self.atom_data(atom).signed.is_some_and(|signed| signed.0 == domain.width()) {
                term = self.wrap(term, domain);
            }
            lifted.add(self.sum(term), coefficient);
        }
        self.intern(lifted)
    }

    /// See [`AtomKind::Quotient`].
    pub fn quotient(&mut self, dividend: Expr, divisor: Expr, width: u32) -> Expr {
        if let Some(divisor) = self.as_constant(divisor).map(|divisor| divisor.max(1)) {
            let Bounds { low, high } = self.bounds(dividend);
            if low >= 0 && high < Bounds::FAR && low / divisor == high / divisor {
                return self.constant(low / divisor);
            }
            let mut sum = self.sum(dividend).clone();
            if sum.terms.iter().all(|term| term.1 % divisor == 0) {
                sum.terms.iter_mut().for_each(|term| term.1 /= divisor);
                sum.constant = sum.constant.div_euclid(divisor);
                return self.intern(sum);
            }
        }
        if self.as_constant(dividend) == Some(0) {
            return dividend;
        }
        self.atom_expr(AtomKind::Quotient(dividend, divisor, Domain::unsigned(width)))
    }

    /// The smaller and the larger of two expressions, if their bounds tell.
    fn in_order(&self, a: Expr, b: Expr) -> Option<(Expr, Expr)> {
        let difference = self.bounds_of(&self.sum(b).clone().plus(self.sum(a), -1));
        if difference.low >= 0 { Some((a, b)) } else { (difference.high <= 0).then_some((b, a)) }
    }

    /// Puts the operands of a commutative atom in one order, with a constant last.
    fn sorted(&self, a: Expr, b: Expr) -> (Expr, Expr) {
        let key = |expr: Expr| (&self.sum(expr).terms, self.sum(expr).constant);
        if key(a) >= key(b) { (a, b) } else { (b, a) }
    }

    /// Both operands must lie in the domain.
    pub fn max(&mut self, a: Expr, b: Expr, domain: Domain) -> Expr {
        let (a, b) = self.sorted(a, b);
        self.in_order(a, b).map_or_else(|| self.atom_expr(AtomKind::Max(a, b, domain)), |ordered| ordered.1)
    }

    /// Both operands must lie in the domain.
    pub fn min(&mut self, a: Expr, b: Expr, domain: Domain) -> Expr {
        let (a, b) = self.sorted(a, b);
        self.in_order(a, b).map_or_else(|| self.atom_expr(AtomKind::Min(a, b, domain)), |ordered| ordered.0)
    }

    /// See [`AtomKind::First`].
    pub(super) fn first(&mut self, a: Count, b: Count) -> Count {
        let width = a.width.max(b.width);
        let expr = match self.in_order(a.expr, b.expr) {
            Some((smaller, _)) => smaller,
            None if self.as_constant(a.expr) == Some(0) || self.as_constant(b.expr) == Some(0) => self.constant(0),
            None => self.atom_expr(AtomKind::First(a.expr, b.expr, Domain::unsigned(width))),
        };
        Count { expr, width }
    }

    /// An expression of a value in a loop, once the loop has taken so many backedges: equal modulo 2^64.
    /// `None` unless the result is invariant.
    pub fn at_iteration(&mut self, expr: Expr, id: Loop, count: Count) -> Option<Expr> {
        if self.is_invariant(expr, id) {
            return Some(expr);
        }
        let sum = self.sum(expr).clone();
        let mut result = Sum::constant(sum.constant);
        for &(atom, coefficient) in &sum.terms {
            let mut term = self.constant(coefficient);
            for factor in self.factors(atom) {
                let factor = self.deeper(|scev| scev.atom_at_iteration(factor, id, count))??;
                term = self.mul(term, factor)?;
            }
            result.add(self.sum(term), 1);
        }
        Some(self.intern(result))
    }

    fn atom_at_iteration(&mut self, atom: Atom, id: Loop, count: Count) -> Option<Expr> {
        if !self.varies_in(atom, id) {
            return Some(self.intern(Sum::atom(atom)));
        }
        let kind = self.kind(atom);
        let mut operand = |expr: Expr, domain: Domain| {
            let invariant = self.at_iteration(expr, id, count)?;
            // A binomial coefficient is known only modulo 2^64, so the bounds of the result may mislead.
            let reduced = self.reduce(invariant, domain.width());
            Some(self.wrap(reduced, domain))
        };
        Some(match kind {
            AtomKind::Iteration(own, 1) if own == id => count.expr,
            AtomKind::Iteration(own, order) if own == id => match self.as_constant(count.expr) {
                Some(count) => self.constant(binomial(count, order)),
                None => self.atom_expr(AtomKind::Choose(count.expr, order, Domain::unsigned(count.width))),
            },
            AtomKind::Wrap(inner, domain) => operand(inner, domain)?,
            AtomKind::Quotient(a, b, domain) | AtomKind::Max(a, b, domain) | AtomKind::Min(a, b, domain) => {
                let (a, b) = (operand(a, domain)?, operand(b, domain)?);
                match kind {
                    AtomKind::Quotient(..) => self.quotient(a, b, domain.width()),
                    AtomKind::Max(..) => self.max(a, b, domain),
                    _ => self.min(a, b, domain),
                }
            }
            _ => return None,
        })
    }

    /// How many low bits are known to be zero.
    pub fn trailing_zeros(&self, body: &Body, expr: Expr) -> u32 {
        let of_atom = |atom: Atom| match self.kind(atom) {
            AtomKind::Value(value) => Query::new(self.env, body).known_bits(value).trailing_zeros(),
            _ => 0,
        };
        let sum = self.sum(expr);
        let terms = sum.terms.iter().map(|&(atom, coefficient)| coefficient.trailing_zeros() + of_atom(atom));
        terms.fold(sum.constant.trailing_zeros(), u32::min)
    }
}
