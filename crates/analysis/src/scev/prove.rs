//! Proves that a sum is not negative.
//!
//! The search eliminates one atom at a time, the most recently defined first: by its constant bound, by a fact of the
//! point, or by what the atom is (a minimum is at most each operand, an iteration number at most the trip count).

use ferropt_ir::{Body, Inst, Opcode, Pred, Value};
use smallvec::SmallVec;

use super::facts::Point;
use super::sum::gcd;
use super::values::View;
use super::{Atom, AtomKind, Bounds, Domain, Expr, Scev, Sum};

/// How many goals one proof may look at, and how many facts it may chain.
const MAX_STEPS: u32 = 48;
const MAX_CHAINED: usize = 6;
/// A proof starts others when it first needs a fact or a trip count. Beyond this many, they use constant bounds alone.
const MAX_OPEN_PROOFS: u32 = 4;
/// Goals with larger numbers are given up, so that no arithmetic wraps.
const MAX_BITS: u32 = 120;

struct Search {
    point: Point,
    steps_left: u32,
    /// The atoms that facts have eliminated on the way to the present goal. Bringing one back is going in circles.
    eliminated: SmallVec<Atom, MAX_CHAINED>,
}

type Inequalities = SmallVec<Sum, 2>;

impl Scev<'_> {
    /// The result of an `icmp` just before `point`, unless an operand is poison.
    pub fn decide(&mut self, body: &Body, pred: Pred, left: Value, right: Value, point: Inst) -> Option<bool> {
        let width = self.width_of(body.ty(left))?;
        let point = Point::before(body, point);
        let difference = self.difference(body, point, View::exact(pred.is_signed()), left, right);
        let mut proves = |factor: i128, constant: i128| self.prove(body, point, &difference.scaled(factor, constant));
        let (factor, constant) = match pred.to_unsigned() {
            Pred::Uge => (1, 0),
            Pred::Ugt => (1, -1),
            Pred::Ule => (-1, 0),
            Pred::Ult => (-1, -1),
            _ => {
                let is_equal = match proves(1, 0) {
                    true if proves(1, -1) => Some(false),
                    true => proves(-1, 0).then_some(true),
                    false => proves(-1, -1).then_some(false),
                };
                let by_offset = || {
                    let difference = self.intern(difference);
                    let reduced = self.reduce(difference, width);
                    self.as_constant(reduced).map(|offset| offset == 0)
                };
                return is_equal.or_else(by_offset).map(|is_equal| is_equal == (pred == Pred::Eq));
            }
        };
        if proves(factor, constant) { Some(true) } else { proves(-factor, -constant - 1).then_some(false) }
    }

    /// Like [`Scev::exact`], with what is known just before `point`.
    pub fn exact_at(&mut self, body: &Body, value: Value, is_signed: bool, point: Inst) -> Option<Expr> {
        self.width_of(body.ty(value))?;
        let expr = self.view_from(body, value, View::exact(is_signed), body.block_of(point));
        Some(self.unwrapped(body, Point::before(body, point), expr))
    }

    /// Whether an exact expression is known not to be negative just before `point`.
    pub fn is_non_negative_at(&mut self, body: &Body, expr: Expr, point: Inst) -> bool {
        self.prove(body, Point::before(body, point), &self.sum(expr).clone())
    }

    /// The arithmetic inside a [`AtomKind::Wrap`] that is more than a change of signedness.
    fn hidden_sum(&self, atom: Atom) -> Option<(Expr, Domain)> {
        let AtomKind::Wrap(inner, domain) = self.kind(atom) else { return None };
        let is_opaque = self.as_atom(inner).is_some_and(|inner| self.atom_data(atom).twin == Some(inner));
        (!is_opaque).then_some((inner, domain))
    }

    /// Removes the wrapping that provably does not happen at a point.
    pub(super) fn unwrapped(&mut self, body: &Body, point: Point, expr: Expr) -> Expr {
        let mut result = expr;
        for index in 0..self.sum(expr).terms.len() {
            let (atom, coefficient) = self.sum(expr).terms[index];
            let Some((inner, domain)) = self.hidden_sum(atom) else { continue };
            let Some(candidate) = self.deeper(|scev| scev.likely_value(body, point, inner, domain)) else { continue };
            if self.fits(body, point, candidate, domain) {
                let mut sum = self.sum(result).clone().plus(self.sum(candidate), coefficient);
                sum.add_term(atom, -coefficient);
                result = self.intern(sum);
            }
        }
        result
    }

    /// Of the expressions that equal one modulo the size of a domain, the one most likely to lie in it.
    fn likely_value(&mut self, body: &Body, point: Point, expr: Expr, domain: Domain) -> Expr {
        let counted = self.latest(expr).and_then(|block| self.nest.loop_of(block));
        let affine = counted.and_then(|id| self.affine(expr, id));
        let Some((start, _)) = affine.filter(|(start, _)| *start != expr) else { return self.lift(expr, domain) };
        let first = self.wrap(start, domain);
        let (first, steps) = (self.unwrapped(body, point, first), self.sub(expr, start));
        let steps = self.lift(steps, domain);
        self.add(first, steps)
    }

    pub(super) fn fits(&mut self, body: &Body, point: Point, expr: Expr, domain: Domain) -> bool {
        let sum = self.sum(expr);
        let sides = [sum.scaled(1, -domain.low()), sum.scaled(-1, domain.high())];
        sides.iter().all(|side| self.prove(body, point, side))
    }

    /// Whether `goal >= 0` at a point.
    pub(super) fn prove(&mut self, body: &Body, point: Point, goal: &Sum) -> bool {
        let steps_left = if self.open_proofs < MAX_OPEN_PROOFS { MAX_STEPS } else { 0 };
        self.open_proofs += 1;
        let holds = self.search(body, &mut Search { point, steps_left, eliminated: SmallVec::new() }, goal);
        self.open_proofs -= 1;
        holds
    }

    fn search(&mut self, body: &Body, search: &mut Search, goal: &Sum) -> bool {
        let bounds = self.bounds_of(goal);
        if bounds.low >= 0 || bounds.high < 0 || search.steps_left == 0 {
            return bounds.low >= 0;
        }
        search.steps_left -= 1;
        let order = |atom: Atom| (self.atom_data(atom).latest.map(|block| self.dominators.rpo_index(block)), atom);
        let Some(&(atom, coefficient)) = goal.terms.iter().max_by_key(|term| order(term.0)) else { return false };
        if search.eliminated.len() < MAX_CHAINED && !search.eliminated.contains(&atom) {
            search.eliminated.push(atom);
            let is_proved = self.eliminate(body, search, goal, atom, coefficient);
            search.eliminated.pop();
            if is_proved {
                return true;
            }
        }
        let Bounds { low, high } = self.atom_bounds(atom);
        let worst = if coefficient > 0 { low } else { high };
        let Some(constant) = worst.checked_mul(coefficient).and_then(|term| term.checked_add(goal.constant)) else {
            return false;
        };
        let mut rest = Sum { constant, terms: goal.terms.clone() };
        rest.add_term(atom, -coefficient);
        worst.abs() < Bounds::FAR && self.search(body, search, &rest)
    }

    fn eliminate(&mut self, body: &Body, search: &mut Search, goal: &Sum, atom: Atom, coefficient: i128) -> bool {
        let mut facts = self.facts_about(body, search.point, atom);
        facts.retain(|fact| self.sum(*fact).coefficient(atom).signum() == coefficient.signum());
        for fact in facts {
            if combine(goal, self.sum(fact), atom).is_some_and(|rest| self.search(body, search, &rest)) {
                return true;
            }
        }
        let wants_upper = coefficient < 0;
        let holds_with = |scev: &mut Self, search: &mut Search, fact: &Sum| {
            combine(goal, fact, atom).is_some_and(|rest| scev.search(body, search, &rest))
        };
        let (facts, needs_all) = self.own_facts(body, search, atom, wants_upper);
        let mut results = facts.iter().map(|fact| holds_with(self, search, fact));
        if if needs_all { results.all(|holds| holds) } else { results.any(|holds| holds) } {
            return true;
        }
        self.twin_fact(body, search, goal, atom, wants_upper).is_some_and(|fact| holds_with(self, search, &fact))
    }

    /// Limits that follow from what an atom is, and whether only one of them, unknown which, is sure to hold.
    fn own_facts(&mut self, body: &Body, search: &mut Search, atom: Atom, wants_upper: bool) -> (Inequalities, bool) {
        let sign = if wants_upper { 1 } else { -1 };
        let limit =
            |scev: &Self, bound: Expr, slack: i128| scev.sum(bound).scaled(sign, slack).plus(&Sum::atom(atom), -sign);
        let mut facts = Inequalities::new();
        match self.kind(atom) {
            AtomKind::Max(a, b, _) => return (facts_of([limit(self, a, 0), limit(self, b, 0)]), wants_upper),
            AtomKind::Min(a, b, _) | AtomKind::First(a, b, _) => {
                return (facts_of([limit(self, a, 0), limit(self, b, 0)]), !wants_upper);
            }
            AtomKind::Quotient(dividend, divisor, _) => match self.as_constant(divisor) {
                Some(divisor @ 1..) => {
                    let slack = if wants_upper { 0 } else { divisor - 1 };
                    facts.push(self.sum(dividend).scaled(sign, slack).plus(&Sum::atom(atom), -sign * divisor));
                }
                _ if wants_upper => facts.push(limit(self, dividend, 0)),
                _ => {}
            },
            // Wrapping only lowers what is not below the domain, and only raises what is not above it.
            AtomKind::Wrap(inner, domain) if self.hidden_sum(atom).is_some() => {
                let end = if wants_upper { domain.low() } else { domain.high() };
                let within = self.sum(inner).scaled(sign, -sign * end);
                if self.search(body, search, &within) {
                    facts.push(limit(self, inner, 0));
                }
            }
            AtomKind::Iteration(id, 1) if wants_upper => {
                self.ensure_counts(body, id);
                let block = search.point.block;
                for exit in self.known_exits(id) {
                    let is_passed =
                        self.nest.contains(id, block) && self.dominators.strictly_dominates(exit.block, block);
                    facts.extend(exit.limit.map(|count| limit(self, count.expr, -i128::from(is_passed))));
                }
            }
            AtomKind::Value(value) if wants_upper => {
                let Some(inst) = value.as_inst().filter(|inst| body.is_placed(*inst)) else { return (facts, false) };
                let limits: &[(usize, i128)] = match body.opcode(inst) {
                    Opcode::URem => &[(1, -1), (0, 0)],
                    Opcode::And => &[(1, 0), (0, 0)],
                    Opcode::LShr => &[(0, 0)],
                    _ => &[],
                };
                for &(index, slack) in limits {
                    let bound = self.view_from(body, body.operand(inst, index), View::Unsigned, search.point.block);
                    facts.push(limit(self, bound, slack));
                }
            }
            _ => {}
        }
        (facts, false)
    }

    /// The signed reading of some bits is at most the unsigned one, and equal to it if the sign is clear.
    fn twin_fact(
        &mut self,
        body: &Body,
        search: &mut Search,
        goal: &Sum,
        atom: Atom,
        wants_upper: bool,
    ) -> Option<Sum> {
        let twin = self.atom_data(atom).twin.filter(|twin| !search.eliminated.contains(twin))?;
        if goal.coefficient(twin) == 0 && self.facts_about(body, search.point, twin).is_empty() {
            return None;
        }
        let signed_domain = |atom: Atom| match self.kind(atom) {
            AtomKind::Wrap(_, domain) => domain.is_signed.then_some(domain),
            _ => None,
        };
        let domain = signed_domain(atom).or(signed_domain(twin))?;
        let (signed, unsigned) = if signed_domain(atom).is_some() { (atom, twin) } else { (twin, atom) };
        let excess = Sum::atom(unsigned).plus(&Sum::atom(signed), -1);
        if wants_upper == (atom == signed) {
            return Some(excess);
        }
        let clear_sign = [Sum::atom(signed), Sum::atom(unsigned).scaled(-1, domain.high())];
        // The atom's own facts may help here, but its twin must not lead back to this question.
        let outer = std::mem::take(&mut search.eliminated);
        let is_clear = clear_sign.iter().zip([unsigned, signed]).any(|(side, other)| {
            search.eliminated = SmallVec::from([other]);
            self.search(body, search, side)
        });
        search.eliminated = outer;
        is_clear.then(|| excess.scaled(-1, 0))
    }
}

fn facts_of(facts: [Sum; 2]) -> Inequalities {
    SmallVec::from(facts)
}

/// A sum without `atom` that is not negative only if `goal` is not, given that `fact` is not.
fn combine(goal: &Sum, fact: &Sum, atom: Atom) -> Option<Sum> {
    let (in_goal, in_fact) = (goal.coefficient(atom).abs(), fact.coefficient(atom).abs());
    let shared = gcd(in_goal, in_fact);
    let (goal_factor, fact_factor) =
        if shared == 1 { (in_fact, in_goal) } else { (in_fact / shared, in_goal / shared) };
    let is_small = |sum: &Sum, factor: i128| sum.magnitude() + Sum::constant(factor).magnitude() <= MAX_BITS;
    // An integer is not negative as soon as a multiple of it is above minus the factor.
    (goal_factor != 0 && is_small(goal, goal_factor) && is_small(fact, fact_factor))
        .then(|| goal.scaled(goal_factor, goal_factor - 1).plus(fact, -fact_factor))
}
