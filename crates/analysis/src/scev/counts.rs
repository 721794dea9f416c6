//! Trip counts.
//!
//! An exit whose test runs in every iteration has the count `c` if, in each iteration `k` that reaches the test,
//! `k <= c`, and the exit is taken exactly when `k == c`. The loop's count is the smallest of its exits'.

use ferropt_ir::{ApInt, Attr, Block, Body, Env, Inst, Loop, Opcode, Pred, Value};
use smallvec::SmallVec;

use super::facts::Point;
use super::values::{View, checked_operation, checked_source, is_opaque};
use super::{AtomKind, Bounds, Domain, Expr, MAX_WIDTH, Scev, Sum, simulate};

/// How many levels of `and` and `or` in an exit's condition are taken apart.
const MAX_CONDITION_DEPTH: u32 = 4;
/// A loop with more blocks is taken to have other exits and side effects.
const MAX_SCANNED_BLOCKS: usize = 512;

/// A number of backedges, as a true integer that is invariant in the loop.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Count {
    pub expr: Expr,
    /// It fits in so many unsigned bits.
    pub width: u32,
}

/// A test that runs in every iteration.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub block: Block,
    /// No iteration after this one reaches the test.
    pub limit: Option<Count>,
    /// Whether the exit is never taken before the limit.
    pub is_exact: bool,
}

#[derive(Default)]
pub(super) struct LoopCounts {
    /// In the order in which they run.
    exits: SmallVec<Exit, 2>,
    exact: Option<Count>,
    max: Option<i128>,
}

#[derive(Clone, Copy)]
enum Verdict {
    Never,
    At(Count),
    AtLatest(Count),
    Unknown,
}

/// One condition that keeps a loop going.
struct Test {
    id: Loop,
    block: Block,
    /// The start of the header, with nothing known about the iteration.
    entry: Point,
    /// Whether nothing else can take control out of the loop's CFG.
    is_only_exit: bool,
    /// Conditions that have had these values whenever the test matters.
    known: SmallVec<(Value, bool), 4>,
}

/// Whether an instruction is something that a loop which must make progress may do forever.
pub fn is_forward_progress(env: Env<'_>, body: &Body, inst: Inst) -> bool {
    if body.opcode(inst) == Opcode::Store { !body.op(inst).is_simple() } else { env.has_side_effects(body, inst) }
}

impl Scev<'_> {
    /// How many backedges the loop takes, if it ends through one of its exits.
    pub fn backedge_count(&mut self, body: &Body, id: Loop) -> Option<Count> {
        self.ensure_counts(body, id);
        self.counts.get(&id)?.as_ref()?.exact
    }

    /// How many backedges the loop has taken, if it ends through the exit in `block`.
    pub fn exit_count(&mut self, body: &Body, id: Loop, block: Block) -> Option<Count> {
        self.exits(body, id).iter().find(|exit| exit.block == block && exit.is_exact)?.limit
    }

    pub fn max_backedge_count(&mut self, body: &Body, id: Loop) -> Option<u64> {
        self.ensure_counts(body, id);
        self.known_max_count(id)?.try_into().ok()
    }

    /// The exits whose test runs in every iteration, in that order.
    pub fn exits(&mut self, body: &Body, id: Loop) -> &[Exit] {
        self.ensure_counts(body, id);
        self.known_exits(id)
    }

    pub(super) fn known_exits(&self, id: Loop) -> &[Exit] {
        self.counts.get(&id).and_then(Option::as_ref).map_or(&[], |counts| &counts.exits)
    }

    pub(super) fn known_max_count(&self, id: Loop) -> Option<i128> {
        self.counts.get(&id)?.as_ref()?.max
    }

    /// Whether the language forbids the loop to go on forever without side effects.
    pub fn must_progress(&self, body: &Body, id: Loop) -> bool {
        crate::Hints::of(self.env, body, &self.nest, id).must_progress(self.env)
    }

    fn all_insts(&self, body: &Body, id: Loop, holds: impl Fn(Inst) -> bool) -> bool {
        let blocks = self.nest.blocks(id);
        blocks.len() <= MAX_SCANNED_BLOCKS && blocks.iter().all(|block| body.insts(*block).all(&holds))
    }

    /// Whether the test ends the loop unless the loop goes on forever.
    fn is_decisive(&self, body: &Body, test: &Test) -> bool {
        test.is_only_exit && self.all_insts(body, test.id, |inst| self.env.falls_through(body, inst))
    }

    /// Whether the program is undefined unless the test ends the loop.
    fn must_fire(&self, body: &Body, test: &Test) -> bool {
        let is_silent = || self.all_insts(body, test.id, |inst| !is_forward_progress(self.env, body, inst));
        self.must_progress(body, test.id)
            && self.is_decisive(body, test)
            && (self.env.has(Attr::WillReturn) || is_silent())
    }

    pub(super) fn ensure_counts(&mut self, body: &Body, id: Loop) {
        if let Some(state) = self.counts.get(&id) {
            self.missed_counts += u32::from(state.is_none());
            return;
        }
        let (missed, provisional) = (self.missed_counts, self.provisional.len());
        self.counts.insert(id, None);
        match self.deeper(|scev| scev.compute_counts(body, id).unwrap_or_default()) {
            Some(counts) => self.counts.insert(id, Some(counts)),
            None => self.counts.remove(&id),
        };
        for key in self.provisional.drain(provisional..) {
            self.values.remove(&key);
        }
        self.missed_counts = missed;
    }

    fn compute_counts(&mut self, body: &Body, id: Loop) -> Option<LoopCounts> {
        let latch = self.nest.latch(body, id)?;
        let leaves = |block: &Block| body.successors(*block).any(|target| !self.nest.contains(id, target));
        let tested: SmallVec<Block, 4> = self.spine(latch, id).filter(leaves).collect();
        let blocks = self.nest.blocks(id);
        let has_others =
            blocks.len() > MAX_SCANNED_BLOCKS || blocks.iter().filter(|block| leaves(block)).count() > tested.len();
        let entry = Point::start_of(self.nest.header(id));
        let (mut counts, mut known) = (LoopCounts::default(), SmallVec::new());
        let mut total = if has_others { Verdict::Unknown } else { Verdict::Never };
        for &block in tested.iter().rev() {
            let mut test = Test { id, block, entry, is_only_exit: !has_others && tested.len() == 1, known };
            let staying = self.staying_outcome(body, id, block);
            let verdict = match staying {
                Some((condition, stays)) => self.condition(body, &mut test, condition, stays, 0),
                None => self.switch(body, &test).unwrap_or(Verdict::Unknown),
            };
            let (limit, is_exact) = match verdict {
                Verdict::At(count) => (Some(count), true),
                Verdict::AtLatest(count) => (Some(count), false),
                Verdict::Never | Verdict::Unknown => (None, false),
            };
            if let Some(Count { expr, width }) = limit {
                let max = self.bounds_at(body, entry, expr).high.clamp(0, Domain::unsigned(width).high());
                counts.max = Some(counts.max.map_or(max, |other| other.min(max)));
            }
            counts.exits.push(Exit { block, limit, is_exact });
            total = self.earlier_of(total, verdict);
            known = test.known;
            known.extend(staying);
        }
        counts.exact = match total {
            Verdict::At(count) => Some(count),
            Verdict::AtLatest(count) if counts.max == Some(0) => Some(Count { expr: self.constant(0), ..count }),
            _ => None,
        };
        Some(counts)
    }

    fn earlier_of(&mut self, first: Verdict, second: Verdict) -> Verdict {
        use Verdict::*;
        match (first, second) {
            (Never, other) | (other, Never) => other,
            (At(a), At(b)) => At(self.first(a, b)),
            (At(a) | AtLatest(a), At(b) | AtLatest(b)) => AtLatest(self.first(a, b)),
            (At(count) | AtLatest(count), Unknown) | (Unknown, At(count) | AtLatest(count)) => AtLatest(count),
            (Unknown, Unknown) => Unknown,
        }
    }

    fn count_of(&mut self, iterations: i128, width: u32) -> Count {
        Count { expr: self.constant(iterations), width }
    }

    fn switch(&mut self, body: &Body, test: &Test) -> Option<Verdict> {
        let switch = body.def(body.terminator(test.block).into(), Opcode::Switch)?;
        let mut leaving = body.switch_cases(switch).filter(|case| !self.nest.contains(test.id, case.1));
        let (case, _) = leaving.next().filter(|_| leaving.next().is_none())?;
        drop(leaving);
        let stays_otherwise = self.nest.contains(test.id, body.switch_default(switch));
        stays_otherwise.then(|| self.comparison(body, test, Pred::Ne, body.operand(switch, 0), case))?
    }

    /// When `condition` first differs from `stays`.
    fn condition(&mut self, body: &Body, test: &mut Test, condition: Value, stays: bool, depth: u32) -> Verdict {
        if let Some(constant) = condition.as_bool() {
            return if constant == stays { Verdict::Never } else { Verdict::At(self.count_of(0, 1)) };
        }
        let Some(inst) = condition.as_inst().filter(|_| depth < MAX_CONDITION_DEPTH) else { return Verdict::Unknown };
        let verdict = match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Xor, &[inner, Value::TRUE]) => Some(self.condition(body, test, inner, !stays, depth + 1)),
            (Opcode::And, &[a, b]) | (Opcode::Select, &[a, b, Value::FALSE]) => {
                Some(self.junction(body, test, [a, b], stays, stays, depth))
            }
            (Opcode::Or, &[a, b]) | (Opcode::Select, &[a, Value::TRUE, b]) => {
                Some(self.junction(body, test, [a, b], stays, !stays, depth))
            }
            (Opcode::ICmp, &[left, right]) => {
                let pred = body.op(inst).pred();
                self.comparison(body, test, if stays { pred } else { pred.inverse() }, left, right)
            }
            (Opcode::ExtractValue, _) if !stays => {
                checked_source(body, inst, 1).and_then(|call| self.overflow(body, test, call))
            }
            _ => None,
        };
        let verdict = verdict.unwrap_or(Verdict::Unknown);
        if matches!(verdict, Verdict::Unknown | Verdict::AtLatest(_))
            && let Some(count) = simulate::first_change(self.env, body, &self.nest, test.id, condition, stays)
        {
            return Verdict::At(self.count_of(count.into(), u32::BITS));
        }
        verdict
    }

    fn junction(
        &mut self,
        body: &Body,
        test: &mut Test,
        parts: [Value; 2],
        stays: bool,
        needs_both: bool,
        depth: u32,
    ) -> Verdict {
        let is_only_exit = test.is_only_exit;
        test.is_only_exit &= parts.contains(&Value::bool(needs_both == stays));
        let mut verdicts = parts.map(|part| self.condition(body, test, part, stays, depth + 1));
        // One part may make sense only while the other holds, as after a checked or a saturating step.
        for index in [1, 0] {
            if needs_both && !matches!(verdicts[index], Verdict::At(_)) && matches!(verdicts[1 - index], Verdict::At(_))
            {
                test.known.push((parts[1 - index], stays));
                verdicts[index] = self.condition(body, test, parts[index], stays, depth + 1);
                test.known.pop();
                break;
            }
        }
        test.is_only_exit = is_only_exit;
        match verdicts {
            [first, second] if needs_both => self.earlier_of(first, second),
            [Verdict::Never, _] | [_, Verdict::Never] => Verdict::Never,
            [only, _] if parts[1].as_bool().is_some() => only,
            [_, only] if parts[0].as_bool().is_some() => only,
            [Verdict::At(a), Verdict::At(b)] if a.expr == b.expr => Verdict::At(a),
            _ => Verdict::Unknown,
        }
    }

    /// An operand of a test, using the conditions that hold whenever the test matters.
    fn operand(&mut self, body: &Body, test: &Test, value: Value, view: View) -> Expr {
        let mut expr = None;
        if let Some(inst) = value.as_inst().filter(|inst| self.nest.loop_of(body.block_of(*inst)) == Some(test.id)) {
            if let (Opcode::Select, &[condition, if_true, if_false]) = (body.opcode(inst), body.operands(inst)) {
                let outcome = self.outcome_given(body, &test.known, condition);
                expr = outcome
                    .map(|outcome| self.view_from(body, if outcome { if_true } else { if_false }, view, test.block));
            } else if body.opcode(inst) == Opcode::ExtractValue {
                let linear = self.linear(body, inst, view, |call| self.is_checked(body, &test.known, call));
                expr = linear.and_then(|linear| self.total(body, &linear, view, test.block));
            }
        }
        let expr = expr.unwrap_or_else(|| self.view_from(body, value, view, test.block));
        let number = self.address(body, expr);
        self.assuming(body, &test.known, number)
    }

    /// When `left pred right` first fails.
    fn comparison(&mut self, body: &Body, test: &Test, pred: Pred, left: Value, right: Value) -> Option<Verdict> {
        let is_fetched = |side: Value| !self.nest.is_invariant(body, test.id, side) && is_opaque(body, side);
        let width = self.width_of(body.ty(left)).filter(|_| !is_fetched(left) && !is_fetched(right))?;
        if pred.is_equality() {
            let [left_expr, right_expr] = [left, right].map(|value| self.operand(body, test, value, View::Modular));
            let difference = self.sub(left_expr, right_expr);
            let difference = self.reduce(difference, width);
            let counted = if pred == Pred::Eq {
                self.while_equal(test, difference, width)
            } else {
                self.until_equal(body, test, difference, width, [left, right])
            };
            return counted.or_else(|| self.shifted_out(body, test, pred, left, right));
        }
        let (view, is_less) = (View::exact(pred.is_signed()), matches!(pred.to_unsigned(), Pred::Ult | Pred::Ule));
        let sides = if is_less { [left, right] } else { [right, left] };
        let [small, large] = sides.map(|value| self.operand(body, test, value, view));
        let counted =
            self.while_ordered(body, test, small, large, pred.is_strict(), Domain::new(width, pred.is_signed()));
        counted.or_else(|| self.shifted_out(body, test, pred, left, right))
    }

    /// When a checked addition or subtraction of a constant first overflows.
    fn overflow(&mut self, body: &Body, test: &Test, call: Inst) -> Option<Verdict> {
        let (opcode, is_signed) = checked_operation(body, call).filter(|operation| operation.0 != Opcode::Mul)?;
        let domain = Domain::new(self.width_of(body.ty(body.arg(call, 0)))?, is_signed);
        let [value, amount] =
            [0, 1].map(|index| self.operand(body, test, body.arg(call, index), View::exact(is_signed)));
        let step = self.as_constant(amount)? * if opcode == Opcode::Add { 1 } else { -1 };
        let limit = self.constant(if step > 0 { domain.high() } else { domain.low() } - step);
        let (small, large) = if step > 0 { (value, limit) } else { (limit, value) };
        self.while_ordered(body, test, small, large, false, domain)
    }

    /// A value that is shifted in every iteration ends as 0, or as -1 if it keeps its sign.
    fn shifted_out(&mut self, body: &Body, test: &Test, pred: Pred, left: Value, right: Value) -> Option<Verdict> {
        let (cx, bound) = (self.env.cx, self.env.cx.as_int(right)?);
        let as_shift = |value: Value| {
            let shift = value.as_inst().filter(|inst| body.opcode(*inst).is_shift())?;
            cx.as_u64(body.operand(shift, 1)).is_some_and(|amount| amount > 0).then_some(shift)
        };
        let phi = body.def(as_shift(left).map_or(left, |shift| body.operand(shift, 0)), Opcode::Phi)?;
        let latch = self.nest.latch(body, test.id).filter(|_| body.block_of(phi) == self.nest.header(test.id))?;
        let shift = as_shift(body.incoming_value(phi, latch)).filter(|shift| body.operand(*shift, 0) == phi.into())?;
        let is_alike = as_shift(left).is_none_or(|own| body.opcode(own) == body.opcode(shift));
        let stays_at = |end: i64| ApInt::from_i64(bound.width(), end).compare(pred, &bound);
        let ends = is_alike && !stays_at(0) && !(body.opcode(shift) == Opcode::AShr && stays_at(-1));
        ends.then(|| Verdict::AtLatest(self.count_of(bound.width().into(), u32::BITS)))
    }

    fn while_equal(&mut self, test: &Test, difference: Expr, width: u32) -> Option<Verdict> {
        let (start, step) = self.affine(difference, test.id)?;
        Some(match (self.as_constant(start), self.as_constant(step)) {
            (Some(0), Some(0)) => Verdict::Never,
            (Some(0), Some(_)) => Verdict::At(self.count_of(1, width)),
            (Some(start), _) if start != 0 => Verdict::At(self.count_of(0, width)),
            (None, Some(step)) if step != 0 => Verdict::AtLatest(self.count_of(1, width)),
            _ => return None,
        })
    }

    /// Solves `start + step * k = 0` modulo 2^width.
    fn until_equal(
        &mut self,
        body: &Body,
        test: &Test,
        mut difference: Expr,
        mut width: u32,
        sides: [Value; 2],
    ) -> Option<Verdict> {
        // An extended counter is zero exactly when the narrow one is.
        if let Some(AtomKind::Wrap(inner, domain)) = self.as_atom(difference).map(|atom| self.kind(atom)) {
            (difference, width) = (inner, domain.width());
        }
        let (start, step) = self.affine(difference, test.id)?;
        if self.as_constant(start) == Some(0) {
            return Some(Verdict::At(self.count_of(0, width)));
        }
        let Some(step) = self.as_constant(step).filter(|step| *step != 0) else {
            let is_stuck = self.as_constant(step) == Some(0) && self.must_fire(body, test);
            return is_stuck.then(|| Verdict::At(self.count_of(0, width)));
        };
        let (distance, stride) = (self.scale(start, -step.signum()), step.abs());
        let (zeros, domain) = (stride.trailing_zeros(), Domain::unsigned(width));
        let is_divisible = self.trailing_zeros(body, distance) >= zeros;
        if !is_divisible && self.as_constant(distance).is_some() {
            return Some(Verdict::Never);
        }
        // A counter that cannot wrap, in a loop that nothing else ends, meets its bound on the first pass.
        let mut exact_distances = [View::Unsigned, View::Signed].into_iter().filter_map(|view| {
            let [left, right] = sides.map(|value| self.operand(body, test, value, view));
            let difference = self.sub(left, right);
            let (start, exact_step) = self.affine(difference, test.id)?;
            (self.as_constant(exact_step) == Some(step)).then(|| self.scale(start, -step.signum()))
        });
        let exact_distance = exact_distances.next();
        if let Some(distance) = exact_distance
            && (self.is_decisive(body, test)
                || stride == 1 && self.prove(body, test.entry, &self.sum(distance).clone()))
        {
            let stride = self.constant(stride);
            return Some(Verdict::At(Count { expr: self.quotient(distance, stride, width), width }));
        }
        if !is_divisible && !self.must_fire(body, test) {
            return None;
        }
        let (unit, reduced) = (self.constant(1 << zeros), self.reduce(distance, width));
        let is_multiple = self.sum(reduced).terms.iter().all(|term| term.1.trailing_zeros() >= zeros);
        let whole = if is_multiple { reduced } else { self.wrap(reduced, domain) };
        let inverse = ApInt::from_i128(width, stride >> zeros).multiplicative_inverse()?;
        let units = self.quotient(whole, unit, width);
        let (solution, width) = (self.scale(units, inverse.low_u64().into()), width - zeros);
        let expr = self.wrap(solution, Domain::unsigned(width));
        Some(Verdict::At(Count { expr: self.unwrapped(body, test.entry, expr), width }))
    }

    /// Counts while `small < large`, or `small <= large`. Both are exact, and lie in `domain`.
    fn while_ordered(
        &mut self,
        body: &Body,
        test: &Test,
        small: Expr,
        large: Expr,
        is_strict: bool,
        domain: Domain,
    ) -> Option<Verdict> {
        let gap = i128::from(is_strict);
        let small = self.without_wrapping(body, test, small, large, gap, 1)?;
        let large = self.without_wrapping(body, test, large, small, gap, -1)?;
        let ((low, rise), (high, growth)) = (self.affine(small, test.id)?, self.affine(large, test.id)?);
        let (slack, stride) = (self.sum(high).scaled(1, -gap).plus(self.sum(low), -1), self.sub(rise, growth));
        let mut width = domain.width();
        if self.prove(body, test.entry, &slack.scaled(-1, -1)) {
            return Some(Verdict::At(self.count_of(0, width)));
        }
        let strides = self.sum(stride).clone();
        if !self.prove(body, test.entry, &strides.scaled(1, -1)) {
            if self.bounds(stride).high <= 0 {
                let stays = self.prove(body, test.entry, &slack);
                return if stays {
                    Some(Verdict::Never)
                } else {
                    self.must_fire(body, test).then(|| Verdict::At(self.count_of(0, width)))
                };
            }
            // With a stride that is not positive, a loop that must end does so at once.
            if !self.must_fire(body, test) {
                return None;
            }
        } else if self.bounds(stride).high > Domain::unsigned(width).high() {
            return None;
        }
        let is_unit = self.as_constant(stride) == Some(1);
        let is_forward = self.prove(body, test.entry, &strides);
        let rounded = self.intern(slack.clone().plus(&strides, 1));
        // The one count that does not fit is that of `<=` over the whole domain, which a counter cannot survive.
        let is_narrow = is_strict
            || self.prove(body, test.entry, &slack.scaled(-1, Domain::unsigned(width).high() - 1))
            || self.is_decisive(body, test);
        let mut domain = domain;
        if !is_narrow {
            width = if width < MAX_WIDTH { MAX_WIDTH } else { width + 1 };
            domain = Domain::new(width, domain.is_signed);
        }
        if is_unit && self.prove(body, test.entry, &self.sum(rounded).clone()) {
            return Some(Verdict::At(Count { expr: rounded, width }));
        }
        if is_forward && self.fits(body, test.entry, rounded, Domain::unsigned(width)) {
            return Some(Verdict::At(Count { expr: self.quotient(rounded, stride, width), width }));
        }
        let steps = if self.prove(body, test.entry, &slack) {
            let slack = self.intern(slack);
            let whole_strides = self.quotient(slack, stride, width);
            self.offset(whole_strides, 1)
        } else {
            let distance = self.distance(low, high, is_strict, domain);
            if is_unit { distance } else { self.quotient_rounded_up(body, test, distance, stride, width, is_forward) }
        };
        Some(Verdict::At(Count { expr: steps, width }))
    }

    /// How many integers from `low` on are below `high`, or not above it.
    fn distance(&mut self, low: Expr, high: Expr, is_strict: bool, mut domain: Domain) -> Expr {
        let (mut low, mut high) = (low, high);
        if !is_strict {
            if self.bounds(low).low > domain.low() {
                low = self.offset(low, -1);
            } else {
                high = self.offset(high, 1);
                if self.bounds(high).high > domain.high() {
                    domain = Domain::new(MAX_WIDTH.max(domain.width() + 1), domain.is_signed);
                }
            }
        }
        if self.as_constant(high).is_some() {
            let first = self.min(low, high, domain);
            return self.sub(high, first);
        }
        let last = self.max(high, low, domain);
        self.sub(last, low)
    }

    fn quotient_rounded_up(
        &mut self,
        body: &Body,
        test: &Test,
        distance: Expr,
        stride: Expr,
        width: u32,
        is_forward: bool,
    ) -> Expr {
        let (domain, one) = (Domain::unsigned(width), self.constant(1));
        let padded = self.sum(distance).scaled(1, -1).plus(self.sum(stride), 1);
        let is_positive = is_forward && self.bounds(stride).low > 0;
        if is_positive && self.prove(body, test.entry, &padded.scaled(-1, domain.high())) {
            let padded = self.intern(padded);
            return self.quotient(padded, stride, width);
        }
        let any = self.min(distance, one, domain);
        let rest = self.sub(distance, any);
        let whole_strides = self.quotient(rest, stride, width);
        self.add(whole_strides, any)
    }

    /// One side of an order as a polynomial, if it moves towards the other in `direction` and the test fails before it
    /// wraps.
    fn without_wrapping(
        &mut self,
        body: &Body,
        test: &Test,
        side: Expr,
        other: Expr,
        gap: i128,
        direction: i128,
    ) -> Option<Expr> {
        if self.coefficients(side, test.id).is_some() {
            return Some(side);
        }
        let varying = self.sum(side).terms.iter().find(|term| self.varies_in(term.0, test.id));
        let &(atom, 1) = varying.filter(|_| self.is_invariant(other, test.id))? else { return None };
        let AtomKind::Wrap(inner, domain) = self.kind(atom) else { return None };
        let offset = self.intern(self.sum(side).clone().plus(&Sum::atom(atom), -1));
        let (start, step) = self.affine(inner, test.id).filter(|_| self.is_invariant(offset, test.id))?;
        let step = self.wrap(step, Domain::new(domain.width(), true));
        let stride = self.sum(step).scaled(direction, 0);
        // The room between the last value that passes the test and the end of the domain.
        let end = if direction > 0 { domain.high() } else { -domain.low() };
        let room = self.sum(other).scaled(-direction, end + gap).plus(self.sum(offset), direction);
        if !self.prove(body, test.entry, &stride) {
            return None;
        }
        if !self.prove(body, test.entry, &room.plus(&stride, -1)) {
            // A power of two visits the same values after wrapping, so it would never stop.
            let Bounds { low, high } = self.bounds_of(&stride);
            (low == high && low.count_ones() == 1 && self.must_fire(body, test)).then_some(())?;
        }
        let first = self.wrap(start, domain);
        let (first, steps) = (self.unwrapped(body, test.entry, first), self.times_iteration(step, test.id, 1)?);
        let moving = self.add(first, steps);
        Some(self.add(moving, offset))
    }
}
