//! Makes instructions before the one being visited, and edits that one in place.

use ferropt_analysis::fold;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;

impl Combiner<'_> {
    /// A new instruction, or a constant if it folds.
    pub fn make(&mut self, op: Op, operands: &[Value]) -> Value {
        let is_constant = operands.iter().all(|operand| operand.is_const());
        let folded = if is_constant { fold::constant(self.env, op, operands) } else { None };
        folded.unwrap_or_else(|| self.body.create_before(self.at, op, operands).into())
    }

    /// Emits before another instruction than the one being visited.
    pub fn before<T>(&mut self, anchor: Inst, emit: impl FnOnce(&mut Self) -> T) -> T {
        let visited = std::mem::replace(&mut self.at, anchor);
        let result = emit(self);
        self.at = visited;
        result
    }

    /// A constant of the type of `like`.
    pub fn constant(&self, like: impl Into<Value>, value: ApInt) -> Value {
        self.cx.ap_int(self.ty(like), value)
    }

    /// `true` or `false` for the comparison being visited.
    pub fn truth(&self, holds: bool) -> Value {
        self.cx.bool_of(self.ty(self.at), holds)
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.binary_with(opcode, Flags::empty(), left, right)
    }

    pub fn binary_with(&mut self, opcode: Opcode, flags: Flags, left: Value, right: Value) -> Value {
        self.make(Op::new(opcode, self.ty(left)).with_flags(flags), &[left, right])
    }

    /// `left op constant`, or `left` if the constant is the identity of `and`, `or`, `xor`, `add` or a shift.
    pub fn binary_constant(&mut self, opcode: Opcode, left: Value, constant: ApInt) -> Value {
        let is_identity = if opcode == Opcode::And { constant.is_all_ones() } else { constant.is_zero() };
        if is_identity { left } else { self.binary(opcode, left, self.constant(left, constant)) }
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.complemented(value).unwrap_or_else(|| self.binary(Opcode::Xor, value, self.cx.all_ones(self.ty(value))))
    }

    pub fn compare(&mut self, pred: Pred, left: Value, right: Value) -> Value {
        self.make(Op::compare(pred, self.cx.with_scalar_type(self.ty(left), Type::I1)), &[left, right])
    }

    pub fn compare_constant(&mut self, pred: Pred, left: Value, constant: ApInt) -> Value {
        self.compare(pred, left, self.constant(left, constant))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.make(Op::new(Opcode::Select, self.ty(if_true)), &[condition, if_true, if_false])
    }

    /// A select with the condition, weights and predictability of another.
    pub fn select_like(&mut self, original: Inst, if_true: Value, if_false: Value) -> Value {
        let select = self.select(self.body.operand(original, 0), if_true, if_false);
        if let Some(select) = select.as_inst() {
            let keep = |kind| kind == MdKind::PROF || kind == MdKind::UNPREDICTABLE;
            self.body.set_metadata(select, self.cx.retain_attachments(self.body.metadata(original), keep));
        }
        select
    }

    pub fn connect(&mut self, Connective { is_and, is_lazy, left, right }: Connective) -> Value {
        let decided = self.cx.bool_of(self.ty(left), !is_and);
        match (is_lazy, is_and) {
            (true, true) => self.select(left, right, decided),
            (true, false) => self.select(left, decided, right),
            (false, _) => self.binary(if is_and { Opcode::And } else { Opcode::Or }, left, right),
        }
    }

    /// `value` itself if it has the type already.
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.make(Op::new(opcode, ty), &[value]) }
    }

    /// Extends or truncates an integer.
    pub fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
        let narrows = self.cx.scalar_int_width(ty) < Some(self.width(value));
        self.cast(if narrows { Opcode::Trunc } else { extension }, value, ty)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, overloads: &[Type], flags: Flags, args: &[Value]) -> Value {
        let callee = self.env.globals.declare_intrinsic(intrinsic, overloads);
        let signature = self.env.globals[callee].value_type;
        let op = Op::call(signature, self.cx.signature(signature).0).with_intrinsic(Some(intrinsic));
        let operands: SmallVec<Value, 8> = [callee.into()].iter().chain(args).copied().collect();
        self.make(op.with_flags(flags), &operands)
    }

    /// An intrinsic that is overloaded on the type of its first argument alone.
    pub fn simple_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.intrinsic(intrinsic, &[self.ty(args[0])], Flags::empty(), args)
    }

    pub fn replace_operand(&mut self, inst: Inst, index: usize, value: Value) -> Folded {
        self.body.set_operand(inst, index, value);
        Some(inst.into())
    }

    /// `None` if it has them already.
    pub fn add_flags(&mut self, inst: Inst, flags: Flags) -> Folded {
        let old = self.body.flags(inst);
        (!old.contains(flags)).then(|| {
            self.body.set_flags(inst, old | flags);
            inst.into()
        })
    }

    /// Drops all that makes the result poison if a promise is broken.
    pub fn drop_promises(&mut self, inst: Inst) {
        ferropt_utils::merge::drop_poison(self.body, inst);
    }

    /// Erases an instruction that has no uses.
    pub fn erase(&mut self, inst: Inst) -> Folded {
        self.revisit_accesses_after(inst);
        self.body.erase(inst);
        Some(inst.into())
    }

    /// Exchanges the targets of a branch or the arms of a select, and their weights.
    pub fn swap_arms(&mut self, inst: Inst) {
        self.body.swap_operands(inst, 1, 2);
        ferropt_utils::weights::swap(self.body, inst);
    }
}
