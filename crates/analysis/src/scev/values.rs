//! The expressions of instructions.

use ferropt_ir::fold::split_offset;
use ferropt_ir::{Block, Body, Flags, Inst, Intrinsic, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

use super::sum::MAX_TERMS;
use super::{AtomKind, Domain, Expr, MAX_WIDTH, Scev, Sum};
use crate::query;

/// Exact forms with larger numbers are given up, long before arithmetic on them could wrap.
const MAX_EXACT_BITS: u32 = 90;

/// How the bits of a value are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum View {
    Modular,
    Signed,
    Unsigned,
}

impl View {
    pub(super) fn exact(is_signed: bool) -> Self {
        if is_signed { Self::Signed } else { Self::Unsigned }
    }

    /// Whether arithmetic with these flags is that of the true integers.
    fn is_kept_by(self, flags: Flags) -> bool {
        match self {
            Self::Modular => true,
            Self::Signed => flags.intersects(Flags::NSW | Flags::DISJOINT),
            Self::Unsigned => flags.intersects(Flags::NUW | Flags::DISJOINT),
        }
    }
}

/// An operand of a linear operation, how to read it, and its factor.
pub(super) type Part = (Value, View, i128);

/// A result that is a constant plus multiples of operands.
#[derive(Default)]
pub(super) struct Linear {
    pub(super) constant: i128,
    pub(super) parts: SmallVec<Part, 3>,
}

/// The operation of an intrinsic that also reports overflow, and whether it is signed.
pub(super) fn checked_operation(body: &Body, call: Inst) -> Option<(Opcode, bool)> {
    query::checked_operation(body.intrinsic(call)?)
}

/// The checked operation whose result (field 0) or overflow bit (field 1) an instruction extracts.
pub(super) fn checked_source(body: &Body, extract: Inst, field: u64) -> Option<Inst> {
    let &[pair, index] = body.operands(extract) else { return None };
    let is_field = body.opcode(extract) == Opcode::ExtractValue && body.cx().as_u64(index) == Some(field);
    pair.as_inst().filter(|call| is_field && checked_operation(body, *call).is_some())
}

/// Whether a value comes from memory or from a call, so that its expression says nothing.
pub fn is_opaque(body: &Body, value: Value) -> bool {
    value
        .as_inst()
        .map(|inst| body.op(inst))
        .is_some_and(|op| op.opcode == Opcode::Load || op.opcode.is_call() && op.intrinsic().is_none())
}

impl Scev<'_> {
    /// The width of a type that is analysed: an integer, or a pointer that is nothing but an address.
    #[inline]
    pub fn width_of(&self, ty: Type) -> Option<u32> {
        let of_pointer = || {
            let (layout, space) = (self.env.cx.data_layout(), ty.address_space()?);
            let pointer = layout.pointer(space);
            (pointer.bits == pointer.index_bits && !layout.is_non_integral(space)).then_some(pointer.bits)
        };
        ty.int_width().or_else(of_pointer).filter(|width| *width <= MAX_WIDTH)
    }

    /// What a value equals modulo 2^width, unless it is poison. `None` for a type that is not analysed.
    pub fn of(&mut self, body: &Body, value: Value) -> Option<Expr> {
        self.width_of(body.ty(value)).map(|_| self.view(body, value, View::Modular))
    }

    /// What a value equals as a signed or unsigned number, unless it is poison.
    pub fn exact(&mut self, body: &Body, value: Value, is_signed: bool) -> Option<Expr> {
        self.width_of(body.ty(value)).map(|_| self.view(body, value, View::exact(is_signed)))
    }

    pub(super) fn width(&self, body: &Body, value: Value) -> u32 {
        self.width_of(body.ty(value)).expect("the type is analysed")
    }

    /// Like [`Self::view`], for a use in `block`, which may be outside the value's loop.
    pub(super) fn view_from(&mut self, body: &Body, value: Value, view: View, block: Block) -> Expr {
        let home = value.as_inst().and_then(|inst| self.nest.loop_of(body.block_of(inst)));
        if home.is_none_or(|id| self.nest.contains(id, block)) {
            self.view(body, value, view)
        } else {
            self.opaque_view(body, value, view)
        }
    }

    pub(super) fn view(&mut self, body: &Body, value: Value, view: View) -> Expr {
        if let Some(constant) = self.constant_view(value, view) {
            return self.constant(constant);
        }
        if let Some(known) = self.values.get(&(value, view)) {
            return *known;
        }
        let missed = self.missed_counts;
        let Some(expr) = self.deeper(|scev| scev.compute(body, value, view)) else {
            return self.opaque_view(body, value, view);
        };
        self.values.insert((value, view), expr);
        if self.missed_counts != missed {
            self.provisional.push((value, view));
        }
        expr
    }

    fn constant_view(&self, value: Value, view: View) -> Option<i128> {
        let cx = self.env.cx;
        if view == View::Unsigned { cx.as_u64(value).map(i128::from) } else { cx.as_i64(value).map(i128::from) }
    }

    pub(super) fn opaque_view(&mut self, body: &Body, value: Value, view: View) -> Expr {
        let width = self.width(body, value);
        let opaque = self.opaque(body, value, width, view == View::Modular && body.ty(value).is_ptr());
        if view == View::Signed { self.wrap(opaque, Domain::new(width, true)) } else { opaque }
    }

    fn compute(&mut self, body: &Body, value: Value, view: View) -> Expr {
        let width = self.width(body, value);
        let inst = value.as_inst().filter(|inst| self.dominators.is_reachable(body.block_of(*inst)));
        let structure = |scev: &mut Self, view: View| {
            let expr = scev.structure(body, inst?, view, width)?;
            let sum = scev.sum(expr);
            (sum.terms.len() <= MAX_TERMS && (view == View::Modular || sum.magnitude() <= MAX_EXACT_BITS))
                .then_some(expr)
        };
        if view == View::Modular {
            if let Some(expr) = structure(self, view) {
                return self.reduce(expr, width);
            }
            let is_constant_pointer = value.is_const() && body.ty(value).is_ptr();
            let (base, offset) = if is_constant_pointer { split_offset(self.env.cx, value) } else { (value, 0) };
            let base = self.opaque_view(body, base, view);
            return self.offset(base, offset.into());
        }
        if let Some(expr) = structure(self, view) {
            return expr;
        }
        let domain = Domain::new(width, view == View::Signed);
        if let Some(other) = structure(self, View::exact(!domain.is_signed)) {
            self.learn_counts(body, other);
            let bounds = self.bounds(other);
            if if domain.is_signed { bounds.high <= domain.high() } else { bounds.low >= 0 } {
                return other;
            }
        }
        let modular = self.view(body, value, View::Modular);
        let number = self.address(body, modular);
        self.learn_counts(body, number);
        self.wrap(number, domain)
    }

    /// Works out the trip counts that bound the iteration numbers in an expression.
    pub(super) fn learn_counts(&mut self, body: &Body, expr: Expr) {
        for index in 0..self.sum(expr).terms.len() {
            if let AtomKind::Iteration(id, 1) = self.kind(self.sum(expr).terms[index].0) {
                self.ensure_counts(body, id);
            }
        }
    }

    /// An instruction as a linear operation on its operands. `is_checked` tells whether a checked operation is known
    /// not to overflow.
    pub(super) fn linear(
        &self,
        body: &Body,
        inst: Inst,
        view: View,
        is_checked: impl Fn(Inst) -> bool,
    ) -> Option<Linear> {
        let op = body.op(inst);
        let (opcode, flags, operands) = match op.opcode {
            Opcode::Gep => return self.linear_address(body, inst, view),
            Opcode::ExtractValue => {
                let call = checked_source(body, inst, 0)?;
                let (opcode, is_signed) = checked_operation(body, call)?;
                let kept = if is_signed { Flags::NSW } else { Flags::NUW };
                (opcode, if view != View::Modular && is_checked(call) { kept } else { Flags::empty() }, body.args(call))
            }
            opcode if opcode.is_int_binary() => (opcode, op.flags, body.operands(inst)),
            _ => return None,
        };
        let (left, right, width) = (operands[0], operands[1], op.ty.int_width()?);
        let of_parts = |constant: i128, parts: &[Part]| Some(Linear { constant, parts: SmallVec::from(parts) });
        if opcode == Opcode::Xor && self.env.cx.is_all_ones(right) {
            return of_parts(self.constant_view(right, view)?, &[(left, view, -1)]);
        }
        match opcode {
            _ if !view.is_kept_by(flags) => None,
            Opcode::Add => of_parts(0, &[(left, view, 1), (right, view, 1)]),
            Opcode::Or if flags.contains(Flags::DISJOINT) => of_parts(0, &[(left, view, 1), (right, view, 1)]),
            Opcode::Sub => of_parts(0, &[(left, view, 1), (right, view, -1)]),
            Opcode::Mul => of_parts(0, &[(left, view, self.constant_view(right, view)?)]),
            Opcode::Shl => of_parts(0, &[(left, view, 1 << self.shift_amount(right, width)?)]),
            _ => None,
        }
    }

    fn shift_amount(&self, amount: Value, width: u32) -> Option<u32> {
        self.env.cx.as_u64(amount).filter(|amount| *amount < width.into()).map(|amount| amount as u32)
    }

    fn linear_address(&self, body: &Body, gep: Inst, view: View) -> Option<Linear> {
        let (cx, op, operands) = (self.env.cx, body.op(gep), body.operands(gep));
        let width = self.width_of(op.ty)?;
        let (mut ty, mut linear) = (op.inner_type, Linear::default());
        linear.parts.push((operands[0], view, 1));
        for (position, &index) in operands[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = cx.as_u64(index)?;
                linear.constant += i128::from(*cx.field_offsets(ty).get(field as usize)?);
                ty = cx.element_type(ty, field)?;
                continue;
            }
            let stride = cx.index_stride(ty, position)?;
            ty = if position > 0 { cx.element_type(ty, 0)? } else { ty };
            let is_full = body.ty(index).int_width().filter(|own| *own <= width)? == width;
            let index_view = match view {
                View::Modular if is_full => View::Modular,
                View::Unsigned if is_full && op.has(Flags::NUW) => View::Unsigned,
                _ if view == View::Modular || op.has(Flags::NUSW) => View::Signed,
                _ => return None,
            };
            linear.parts.push((index, index_view, stride.into()));
        }
        let is_exact = op.flags.intersects(Flags::NUW | Flags::NUSW);
        (view == View::Modular || view == View::Unsigned && is_exact).then_some(linear)
    }

    /// Adds up a linear operation whose operands are used in `block`.
    pub(super) fn total(&mut self, body: &Body, linear: &Linear, view: View, block: Block) -> Option<Expr> {
        let mut sum = Sum::constant(linear.constant);
        for &(operand, own_view, factor) in &linear.parts {
            if let Some(constant) = self.constant_view(operand, own_view).and_then(|value| value.checked_mul(factor)) {
                sum.constant = sum.constant.checked_add(constant)?;
                continue;
            }
            let part = self.view_from(body, operand, own_view, block);
            if view != View::Modular && self.sum(part).magnitude() + Sum::constant(factor).magnitude() > MAX_EXACT_BITS
            {
                return None;
            }
            sum.add(self.sum(part), factor);
        }
        Some(self.intern(sum))
    }

    /// What follows from an instruction's operation and flags alone.
    fn structure(&mut self, body: &Body, inst: Inst, view: View, width: u32) -> Option<Expr> {
        let (op, block) = (body.op(inst), body.block_of(inst));
        if let Some(linear) = self.linear(body, inst, view, |_| false) {
            return self.total(body, &linear, view, block);
        }
        let operand = |scev: &mut Self, index: usize, view: View| {
            let value = body.operand(inst, index);
            scev.width_of(body.ty(value)).map(|_| scev.view_from(body, value, view, block))
        };
        let expr = match op.opcode {
            Opcode::Phi => return self.phi(body, inst, view),
            Opcode::Mul if view.is_kept_by(op.flags) => {
                let (left, right) = (operand(self, 0, view)?, operand(self, 1, view)?);
                let is_small = self.sum(left).magnitude() + self.sum(right).magnitude() <= MAX_EXACT_BITS;
                self.mul(left, right).filter(|_| view == View::Modular || is_small)?
            }
            Opcode::ZExt => {
                let source = body.operand(inst, 0).as_inst().map_or(Flags::empty(), |source| body.flags(source));
                let is_signed = op.has(Flags::NNEG) && source.contains(Flags::NSW) && !source.contains(Flags::NUW);
                return operand(self, 0, View::exact(is_signed));
            }
            Opcode::SExt if view != View::Unsigned => return operand(self, 0, View::Signed),
            Opcode::Trunc if view.is_kept_by(op.flags) => return operand(self, 0, view),
            Opcode::PtrToInt | Opcode::PtrToAddr if self.width_of(body.ty(body.operand(inst, 0)))? == width => {
                let pointer = operand(self, 0, view)?;
                return Some(self.address(body, pointer));
            }
            Opcode::BitCast if body.ty(body.operand(inst, 0)) == op.ty => return operand(self, 0, view),
            Opcode::UDiv | Opcode::LShr | Opcode::And if view != View::Signed => {
                self.unsigned_part(body, inst, width)?
            }
            Opcode::Call | Opcode::Select if op.ty.is_int() => self.extreme(body, inst, view, width)?,
            _ => return None,
        };
        self.note_home(expr, block);
        Some(expr)
    }

    /// Divisions, and shifts and masks that are divisions or remainders by a power of two.
    fn unsigned_part(&mut self, body: &Body, inst: Inst, width: u32) -> Option<Expr> {
        let (block, left, right) = (body.block_of(inst), body.operand(inst, 0), body.operand(inst, 1));
        let (divisor, factor) = match body.opcode(inst) {
            Opcode::UDiv => (self.view_from(body, right, View::Unsigned, block), 1),
            Opcode::LShr => (self.constant(1 << self.shift_amount(right, width)?), 1),
            _ => {
                let mask = self.env.cx.as_int(right)?;
                if mask.is_mask() {
                    let whole = self.view_from(body, left, View::Modular, block);
                    self.learn_counts(body, whole);
                    return Some(self.wrap(whole, Domain::unsigned(mask.trailing_ones())));
                }
                let unit = mask.is_negated_power_of_two().then(|| 1 << mask.trailing_zeros())?;
                (self.constant(unit), unit)
            }
        };
        let dividend = self.view_from(body, left, View::Unsigned, block);
        let quotient = self.quotient(dividend, divisor, width);
        self.note_home(quotient, block);
        Some(self.scale(quotient, factor))
    }

    /// Minima, maxima and saturating subtraction.
    fn extreme(&mut self, body: &Body, inst: Inst, view: View, width: u32) -> Option<Expr> {
        let (pred, left, right) = match (body.intrinsic(inst), body.operands(inst)) {
            (Some(Intrinsic::UMin), &[_, left, right]) => (Pred::Ult, left, right),
            (Some(Intrinsic::UMax | Intrinsic::USubSat), &[_, left, right]) => (Pred::Ugt, left, right),
            (Some(Intrinsic::SMin), &[_, left, right]) => (Pred::Slt, left, right),
            (Some(Intrinsic::SMax), &[_, left, right]) => (Pred::Sgt, left, right),
            (None, &[condition, left, right]) if body.opcode(inst) == Opcode::Select => {
                let compare = body.def(condition, Opcode::ICmp)?;
                let pred = body.op(compare).pred();
                match body.operands(compare) {
                    compared if compared == [left, right] => (pred, left, right),
                    compared if compared == [right, left] => (pred.swapped(), left, right),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let (own, domain) = (View::exact(pred.is_signed()), Domain::new(width, pred.is_signed()));
        if pred.is_equality() || view != View::Modular && view != own {
            return None;
        }
        let [left, right] = [left, right].map(|operand| self.view_from(body, operand, own, body.block_of(inst)));
        let is_max = matches!(pred.to_unsigned(), Pred::Ugt | Pred::Uge);
        let extreme = if is_max { self.max(left, right, domain) } else { self.min(left, right, domain) };
        Some(if body.intrinsic(inst) == Some(Intrinsic::USubSat) { self.sub(extreme, right) } else { extreme })
    }
}
