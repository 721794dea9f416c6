//! Takes values apart. An integer constant here is a scalar or a splat.

use ferropt_analysis::KnownBits;
use ferropt_ir::float::ApFloat;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Opcode, Pred, Type, Value};

use crate::driver::Combiner;

/// A conjunction or disjunction of conditions.
#[derive(Clone, Copy)]
pub(crate) struct Connective {
    pub is_and: bool,
    /// A select: poison in `right` matters only if `left` does not decide.
    pub is_lazy: bool,
    pub left: Value,
    pub right: Value,
}

impl Combiner<'_> {
    #[inline]
    pub fn ty(&self, value: impl Into<Value>) -> Type {
        self.body.ty(value)
    }

    /// The width of an integer or of its lanes; 0 for any other type.
    #[inline]
    pub fn width(&self, value: impl Into<Value>) -> u32 {
        self.cx.scalar_int_width(self.ty(value)).unwrap_or(0)
    }

    /// The first operands of an instruction.
    #[inline]
    pub fn operands<const N: usize>(&self, inst: Inst) -> [Value; N] {
        *self.body.operands(inst).first_chunk().expect("the opcode has that many operands")
    }

    /// The operands of `value`, if it is an instruction with this opcode.
    #[inline]
    pub fn parts<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.body.def(value, opcode).map(|inst| self.operands(inst))
    }

    /// The operand of a cast or another unary instruction.
    #[inline]
    pub fn source(&self, value: Value, opcode: Opcode) -> Option<Value> {
        self.parts(value, opcode).map(|[source]| source)
    }

    /// The first arguments of a call of an intrinsic.
    #[inline]
    pub fn call_of<const N: usize>(&self, value: Value, intrinsic: Intrinsic) -> Option<[Value; N]> {
        let call = value.as_inst().filter(|&call| self.body.intrinsic(call) == Some(intrinsic))?;
        self.body.args(call).first_chunk().copied()
    }

    #[inline]
    pub fn opcode_of(&self, value: Value) -> Option<Opcode> {
        value.as_inst().map(|inst| self.body.opcode(inst))
    }

    #[inline]
    pub fn has_flags(&self, value: Value, flags: Flags) -> bool {
        value.as_inst().is_some_and(|inst| self.body.flags(inst).contains(flags))
    }

    #[inline]
    pub fn one_use(&self, value: impl Into<Value>) -> bool {
        self.body.has_one_use(value)
    }

    /// The instruction that `value` is, if it has one use.
    #[inline]
    pub fn sole(&self, value: Value) -> Option<Inst> {
        value.as_inst().filter(|&inst| self.one_use(inst))
    }

    #[inline]
    pub fn int(&self, value: Value) -> Option<ApInt> {
        if value.is_local() { None } else { self.cx.as_splat_int(value) }
    }

    pub fn float(&self, value: Value) -> Option<ApFloat> {
        if value.is_local() { None } else { self.cx.as_ap_float(self.cx.unsplat(value)) }
    }

    /// A constant that folds: no address, and no expression.
    #[inline]
    pub fn is_immediate(&self, value: Value) -> bool {
        let is_simple = |value: Value| value.as_global().is_none() && self.cx.as_expr(value).is_none();
        value.as_small_int().is_some()
            || value.is_const() && is_simple(value) && self.cx.const_operands(value).iter().all(|&lane| is_simple(lane))
    }

    /// `x` and `C` of `x op C`.
    #[inline]
    pub fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, ApInt)> {
        let [left, right] = self.parts(value, opcode)?;
        Some((left, self.int(right)?))
    }

    /// `x` of `~x`.
    #[inline]
    pub fn complemented(&self, value: Value) -> Option<Value> {
        self.parts(value, Opcode::Xor).filter(|&[_, ones]| self.cx.is_all_ones(ones)).map(|[inner, _]| inner)
    }

    /// An `icmp` or an `fcmp`.
    #[inline]
    pub fn comparison(&self, value: Value) -> Option<(Pred, Value, Value)> {
        let inst = value.as_inst().filter(|&inst| self.body.opcode(inst).is_compare())?;
        let [left, right] = self.operands(inst);
        Some((self.body.op(inst).pred(), left, right))
    }

    pub fn connective(&self, value: Value) -> Option<Connective> {
        let inst = value.as_inst().filter(|_| self.width(value) == 1)?;
        let (is_and, is_lazy, left, right) = match (self.body.opcode(inst), self.body.operands(inst)) {
            (Opcode::And, &[left, right]) => (true, false, left, right),
            (Opcode::Or, &[left, right]) => (false, false, left, right),
            (Opcode::Select, &[left, right, no]) if self.cx.is_zero(no) => (true, true, left, right),
            (Opcode::Select, &[left, yes, right]) if self.cx.is_all_ones(yes) => (false, true, left, right),
            _ => return None,
        };
        (self.ty(left) == self.ty(right)).then_some(Connective { is_and, is_lazy, left, right })
    }

    #[inline]
    pub fn known(&self, value: Value) -> KnownBits {
        self.query().known_bits(value)
    }

    /// Whether computing in integers of type `to` is no worse for the target than in `from`.
    pub fn may_retype(&self, from: Type, to: Type) -> bool {
        let (Some(from), Some(to)) = (from.int_width(), to.int_width()) else {
            return self.cx.scalar_int_width(to) <= self.cx.scalar_int_width(from);
        };
        let is_legal = |width| width == 1 || self.cx.data_layout().is_legal_width(width);
        let is_common = |width| matches!(width, 8 | 16 | 32);
        is_legal(to) || from == to || to < from && (is_common(to) || !is_legal(from) && !is_common(from))
    }

    /// Whether the first two operands, or arguments, may be exchanged.
    pub fn commutes(&self, inst: Inst) -> bool {
        let op = self.body.op(inst);
        op.opcode.is_commutative()
            || op.intrinsic().is_some_and(Intrinsic::is_commutative)
            || op.opcode.is_compare() && op.pred() == op.pred().swapped()
    }

    /// Whether no bit is set in both. Only operations that clear bits are worth a search.
    pub fn are_disjoint(&self, a: Value, b: Value) -> bool {
        use Opcode::*;
        let may_clear_bits = |value: Value| {
            value.is_const()
                || matches!(self.opcode_of(value), Some(And | Shl | LShr | ZExt | Or | Xor | Mul | Select | Trunc))
        };
        let is_masked = |value| self.opcode_of(value) == Some(And);
        (may_clear_bits(a) && may_clear_bits(b) || is_masked(a) || is_masked(b))
            && self.query().at(None).have_no_common_bits(a, b)
    }

    /// The range that the bits of an integer give, without branch conditions: several times quicker than the full search.
    pub fn rough_range(&self, value: Value) -> Range {
        let query = self.query().at(None);
        match self.opcode_of(value) {
            Some(Opcode::SExt | Opcode::AShr | Opcode::Call) => query.range(value),
            _ => query.known_bits(value).to_range(),
        }
    }
}
