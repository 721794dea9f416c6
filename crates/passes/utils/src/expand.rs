//! Turns the invariant expressions of scalar evolution back into instructions.
//!
//! The code has no flags and cannot trap. An equal instruction that is there already is used instead, and loses its
//! flags. [`cost`] prices an expression without touching the body.

use ferropt_analysis::Query;
use ferropt_analysis::cost::EXPENSIVE;
use ferropt_analysis::scev::{Atom, AtomKind, Domain, Expr, Scev, Sum};
use ferropt_ir::{ApInt, Body, Flags, Inst, Intrinsic, Loop, Op, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

/// How many uses of an operand are searched for an instruction to reuse.
const MAX_SEARCHED_USES: usize = 24;

/// About how many instructions it takes to compute an expression before a loop.
pub fn cost(scev: &Scev, expr: Expr, id: Loop) -> u32 {
    let (mut pending, mut seen): (SmallVec<Expr, 8>, SmallVec<Atom, 16>) = (SmallVec::from([expr]), SmallVec::new());
    let mut total = 0;
    while let Some(sum) = pending.pop().map(|expr| scev.sum(expr)) {
        total += (sum.terms.len() as u32 + u32::from(sum.constant != 0)).saturating_sub(1);
        for &(term, coefficient) in &sum.terms {
            let factors = scev.factors(term);
            total += u32::from(coefficient.unsigned_abs() != 1) + factors.len() as u32 - 1;
            for atom in factors {
                if seen.contains(&atom) || scev.exists_before(atom, id) {
                    continue;
                }
                seen.push(atom);
                let (price, operands) = match scev.kind(atom) {
                    AtomKind::Iteration(_, order) => (order.into(), [None, None]),
                    AtomKind::Wrap(inner, _) => (0, [Some(inner), None]),
                    AtomKind::Choose(inner, order, _) => (2 * u32::from(order), [Some(inner), None]),
                    AtomKind::Quotient(a, b, _) => {
                        let is_shift = scev.as_constant(b).is_some_and(|divisor| divisor.count_ones() == 1);
                        (if is_shift { 1 } else { EXPENSIVE }, [Some(a), Some(b)])
                    }
                    AtomKind::Max(a, b, domain) | AtomKind::Min(a, b, domain) | AtomKind::First(a, b, domain) => {
                        (if domain.width() > 64 { EXPENSIVE } else { 1 }, [Some(a), Some(b)])
                    }
                    _ => (0, [None, None]),
                };
                total += price;
                pending.extend(operands.into_iter().flatten());
            }
        }
    }
    total
}

/// Computes an expression just before `point`, modulo the width of `ty`. Its values must be available there, and
/// its iteration numbers those of loops around `point`. For a pointer type, it must be the expression of a pointer.
pub fn expand(body: &mut Body, scev: &mut Scev, expr: Expr, ty: Type, point: Inst) -> Value {
    let multiplied = multiplied_values(scev, expr);
    let mut expander = Expander { body, scev, point, made: SmallVec::new(), frozen: SmallVec::new() };
    for value in multiplied {
        let frozen = expander.frozen(value);
        expander.frozen.push((value, frozen));
    }
    if !ty.is_ptr() {
        return expander.sum(expr, ty);
    }
    let mut offset = expander.scev.sum(expr).clone();
    let base = offset.terms.iter().enumerate().find_map(|(index, term)| match expander.scev.kind(term.0) {
        AtomKind::Pointer(base) => Some((index, base)),
        _ => None,
    });
    let (index, base) = base.expect("the expression of a pointer has a base");
    offset.terms.remove(index);
    let (offset, index_type) = (expander.scev.intern(offset), Type::int(expander.scev.env().cx.index_width(ty)));
    let offset = expander.sum(offset, index_type);
    expander.emit(Op::gep(Type::I8, ty, Flags::empty()), &[base, offset])
}

/// The values that take part in a product. A step that was added no time at all may be poison, and its terms cancel only
/// if all of them see the same frozen value.
fn multiplied_values(scev: &Scev, expr: Expr) -> SmallVec<Value, 4> {
    let atoms = |expr: Expr, is_factor: bool| scev.sum(expr).terms.iter().map(move |term| (term.0, is_factor));
    let (mut found, mut next): (SmallVec<(Atom, bool), 16>, _) = (atoms(expr, false).collect(), 0);
    let mut values = SmallVec::new();
    while let Some(&(atom, is_factor)) = found.get(next) {
        let mut parts: SmallVec<(Atom, bool), 8> = SmallVec::new();
        match scev.kind(atom) {
            AtomKind::Value(value) if is_factor => values.push(value),
            AtomKind::Product(a, b) => parts.extend([(a, true), (b, true)]),
            AtomKind::Wrap(inner, _) | AtomKind::Choose(inner, ..) => parts.extend(atoms(inner, is_factor)),
            AtomKind::Quotient(a, b, _)
            | AtomKind::Max(a, b, _)
            | AtomKind::Min(a, b, _)
            | AtomKind::First(a, b, _) => {
                parts.extend(atoms(a, is_factor).chain(atoms(b, is_factor)));
            }
            _ => {}
        }
        for part in parts {
            if !found.contains(&part) {
                found.push(part);
            }
        }
        next += 1;
    }
    values
}

struct Expander<'a, 'm> {
    body: &'a mut Body,
    scev: &'a mut Scev<'m>,
    point: Inst,
    made: SmallVec<(Atom, Type, Value), 8>,
    frozen: SmallVec<(Value, Value), 4>,
}

impl Expander<'_, '_> {
    fn query(&self) -> Query<'_> {
        Query::new(self.scev.env(), self.body)
    }

    fn constant(&self, value: i128, ty: Type) -> Value {
        self.scev.env().cx.ap_int(ty, ApInt::from_i128(ty.int_width().expect("an integer type"), value))
    }

    /// An instruction that computes the same at the point. One from a loop that has ended would break LCSSA.
    fn existing(&self, op: Op, operands: &[Value]) -> Option<Inst> {
        let (body, block) = (&*self.body, self.body.block_of(self.point));
        let is_same = |inst: Inst| {
            let is_swapped = || op.opcode.is_commutative() && body.operands(inst).iter().eq(operands.iter().rev());
            body.op(inst).without_optional_flags() == op && (body.operands(inst) == operands || is_swapped())
        };
        let is_available = |inst: Inst| match (body.block_of(inst), body.cached_dominators()) {
            (home, _) if home == block => body.comes_before(inst, self.point),
            (home, dominators) => {
                let nest = self.scev.nest();
                dominators.is_some_and(|tree| tree.dominates(home, block))
                    && nest.loop_of(home).is_none_or(|id| nest.contains(id, block))
            }
        };
        let local = operands.iter().find(|operand| operand.is_local())?;
        body.users(*local)
            .take(MAX_SEARCHED_USES)
            .find(|&user| is_same(user) && body.is_placed(user) && is_available(user))
    }

    fn emit(&mut self, op: Op, operands: &[Value]) -> Value {
        if let Some(simpler) = self.query().simplify(op, operands) {
            return simpler;
        }
        let Some(existing) = self.existing(op, operands) else {
            return self.body.create_before(self.point, op, operands).into();
        };
        self.body.set_op(existing, op);
        existing.into()
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.emit(Op::new(opcode, self.body.ty(left)), &[left, right])
    }

    fn extreme(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> Value {
        let (globals, ty) = (self.scev.env().globals, self.body.ty(left));
        let callee = globals.declare_intrinsic(intrinsic, &[ty]);
        let op = Op::call(globals[callee].value_type, ty).with_intrinsic(Some(intrinsic));
        self.emit(op, &[callee.into(), left, right])
    }

    fn resize(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let opcode = match self.body.ty(value).int_width().cmp(&ty.int_width()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Opcode::Trunc,
            std::cmp::Ordering::Less if is_signed => Opcode::SExt,
            std::cmp::Ordering::Less => Opcode::ZExt,
        };
        self.emit(Op::new(opcode, ty), &[value])
    }

    fn frozen(&mut self, value: Value) -> Value {
        self.emit(Op::new(Opcode::Freeze, self.body.ty(value)), &[value])
    }

    fn times(&mut self, value: Value, factor: i128) -> Value {
        let ty = self.body.ty(value);
        if factor.count_ones() == 1 && Some(factor.trailing_zeros()) < ty.int_width() {
            self.binary(Opcode::Shl, value, self.constant(factor.trailing_zeros().into(), ty))
        } else {
            self.binary(Opcode::Mul, value, self.constant(factor, ty))
        }
    }

    fn sum(&mut self, expr: Expr, ty: Type) -> Value {
        let mut sum = self.scev.sum(expr).clone();
        let mut total = None;
        // What is left of `a` after all whole `b`s is a remainder.
        if let Some((dividend, divisor, multiple, domain)) = self.find_remainder(expr) {
            sum = sum.plus(self.scev.sum(dividend), -1).plus(self.scev.sum(multiple), 1);
            let remainder = self.divide(Opcode::URem, dividend, divisor, domain);
            total = Some(self.resize(remainder, ty, false));
        }
        sum.terms.sort_by_key(|term| term.1 < 0);
        for (atom, coefficient) in sum.terms {
            let value = self.atom(atom, ty);
            let term = self.times(value, coefficient.wrapping_abs());
            let left =
                total.or_else(|| (coefficient < 0).then(|| self.constant(std::mem::take(&mut sum.constant), ty)));
            let opcode = if coefficient < 0 { Opcode::Sub } else { Opcode::Add };
            total = Some(left.map_or(term, |left| self.binary(opcode, left, term)));
        }
        let constant = self.constant(sum.constant, ty);
        total.map_or(constant, |total| self.binary(Opcode::Add, total, constant))
    }

    /// For `a - b * (a / b)` plus a constant: `a`, `b`, what is subtracted, and their domain.
    fn find_remainder(&mut self, expr: Expr) -> Option<(Expr, Expr, Expr, Domain)> {
        let sum = self.scev.sum(expr).clone();
        let quotient = sum.terms.iter().filter(|term| term.1 < 0).flat_map(|term| self.scev.factors(term.0));
        let quotient = quotient.into_iter().find(|atom| matches!(self.scev.kind(*atom), AtomKind::Quotient(..)))?;
        let AtomKind::Quotient(dividend, divisor, domain) = self.scev.kind(quotient) else { return None };
        let quotient = self.scev.intern(Sum::atom(quotient));
        let multiple = self.scev.mul(divisor, quotient)?;
        let rest = sum.plus(self.scev.sum(dividend), -1).plus(self.scev.sum(multiple), 1);
        rest.terms.is_empty().then_some((dividend, divisor, multiple, domain))
    }

    /// A quotient by 0 is the dividend, and so is a remainder.
    fn divide(&mut self, opcode: Opcode, dividend: Expr, divisor: Expr, domain: Domain) -> Value {
        let ty = Type::int(domain.width());
        let (dividend, divisor) = (self.sum(dividend, ty), self.sum(divisor, ty));
        let shift = self.scev.env().cx.as_int(divisor).and_then(|divisor| divisor.exact_log2());
        if let (Opcode::UDiv, Some(shift)) = (opcode, shift) {
            return self.binary(Opcode::LShr, dividend, self.constant(shift.into(), ty));
        }
        if self.existing(Op::new(opcode, ty), &[dividend, divisor]).is_some() {
            return self.binary(opcode, dividend, divisor);
        }
        let divisor = self.frozen(divisor);
        if self.query().at(self.point).is_non_zero(divisor) {
            return self.binary(opcode, dividend, divisor);
        }
        let safe = self.extreme(Intrinsic::UMax, divisor, self.constant(1, ty));
        let result = self.binary(opcode, dividend, safe);
        if opcode == Opcode::UDiv {
            return result;
        }
        let is_zero = self.emit(Op::compare(Pred::Eq, Type::I1), &[divisor, self.constant(0, ty)]);
        self.emit(Op::new(Opcode::Select, ty), &[is_zero, dividend, result])
    }

    /// A counter for the iteration number choose `order`: each order sums up the one below it.
    fn iteration(&mut self, id: Loop, order: u8, ty: Type) -> Value {
        let (nest, zero) = (self.scev.nest().clone(), self.constant(0, ty));
        let header = nest.header(id);
        (0..order).fold(self.constant(1, ty), |step, _| {
            let body = &mut *self.body;
            let counts = |&phi: &Inst| {
                let is_next = |add: Inst| body.flags(add).is_empty() && body.operands(add) == [phi.into(), step];
                body.incoming(phi).all(|(value, pred)| match nest.contains(id, pred) {
                    true => body.def(value, Opcode::Add).is_some_and(is_next),
                    false => value == zero,
                })
            };
            if let Some(phi) = body.phis(header).find(counts) {
                return phi.into();
            }
            let phi = body.add_phi(header, ty);
            for pred in body.preds(header).to_vec() {
                let value = match nest.contains(id, pred) {
                    true => body.before(body.terminator(pred)).binary(Opcode::Add, phi.into(), step),
                    false => zero,
                };
                body.add_incoming(phi, value, pred);
            }
            phi.into()
        })
    }

    fn atom(&mut self, atom: Atom, ty: Type) -> Value {
        if let Some(made) = self.made.iter().find(|made| (made.0, made.1) == (atom, ty)) {
            return made.2;
        }
        let mut kind = self.scev.kind(atom);
        if let Some(&(_, frozen)) = self.frozen.iter().find(|entry| kind == AtomKind::Value(entry.0)) {
            kind = AtomKind::Value(frozen);
        }
        let (value, is_signed) = match kind {
            AtomKind::Value(value) | AtomKind::Pointer(value) if self.body.ty(value).is_ptr() => {
                let address = self.scev.env().cx.int_ptr_type(self.body.ty(value));
                (self.emit(Op::new(Opcode::PtrToInt, address), &[value]), false)
            }
            AtomKind::Value(value) | AtomKind::Pointer(value) => (value, false),
            AtomKind::Iteration(id, order) => (self.iteration(id, order, ty), false),
            AtomKind::Product(a, b) => {
                let [a, b] = [a, b].map(|factor| self.atom(factor, ty));
                (self.binary(Opcode::Mul, a, b), false)
            }
            AtomKind::Wrap(inner, domain) if Some(domain.width()) >= ty.int_width() => (self.sum(inner, ty), false),
            AtomKind::Wrap(inner, domain) if domain.is_signed || domain.width().is_power_of_two() => {
                (self.sum(inner, Type::int(domain.width())), domain.is_signed)
            }
            AtomKind::Wrap(inner, domain) => {
                let whole = self.sum(inner, ty);
                (self.binary(Opcode::And, whole, self.constant(domain.high(), ty)), false)
            }
            AtomKind::Quotient(a, b, domain) => (self.divide(Opcode::UDiv, a, b, domain), false),
            AtomKind::Max(a, b, domain) | AtomKind::Min(a, b, domain) | AtomKind::First(a, b, domain) => {
                let [a, b] = [a, b].map(|operand| self.sum(operand, Type::int(domain.width())));
                let value = match (kind, domain.is_signed) {
                    (AtomKind::Max(..), true) => self.extreme(Intrinsic::SMax, a, b),
                    (AtomKind::Max(..), false) => self.extreme(Intrinsic::UMax, a, b),
                    (AtomKind::Min(..), true) => self.extreme(Intrinsic::SMin, a, b),
                    (AtomKind::Min(..), false) => self.extreme(Intrinsic::UMin, a, b),
                    _ => {
                        let b = self.frozen(b);
                        self.extreme(Intrinsic::UMin, a, b)
                    }
                };
                (value, domain.is_signed)
            }
            AtomKind::Choose(count, order, domain) => (self.choose(count, order, domain, ty), false),
        };
        let value = self.resize(value, ty, is_signed);
        self.made.push((atom, ty, value));
        value
    }

    /// The factorial's twos are shifted out of a product that is so many bits wider; its odd part has an inverse.
    fn choose(&mut self, count: Expr, order: u8, domain: Domain, ty: Type) -> Value {
        let (factorial, width) = ((1..=u64::from(order)).product::<u64>(), ty.int_width().expect("an integer type"));
        let twos = factorial.trailing_zeros();
        let wide = Type::int((width + twos).next_power_of_two());
        let count = self.sum(count, Type::int(domain.width()));
        let count = self.resize(count, wide, false);
        let mut product = count;
        for step in 1..order {
            let factor = self.binary(Opcode::Add, count, self.constant(-i128::from(step), wide));
            product = self.binary(Opcode::Mul, product, factor);
        }
        let shifted = self.binary(Opcode::LShr, product, self.constant(twos.into(), wide));
        let narrow = self.resize(shifted, ty, false);
        let inverse = ApInt::new(width, factorial >> twos).multiplicative_inverse().expect("it is odd");
        self.binary(Opcode::Mul, narrow, self.scev.env().cx.ap_int(ty, inverse))
    }
}
