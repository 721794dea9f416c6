//! Address arithmetic.
//!
//! In canonical form a GEP has one index, of the pointer's index width. A constant offset is counted in bytes, and
//! comes after the variable ones, where it can merge with others and become part of an addressing mode.

use ferropt_ir::{Flags, Inst, Op, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// How many GEPs deep two pointers may be from their common base.
const MAX_CHAIN: usize = 4;

type Chain = SmallVec<Inst, MAX_CHAIN>;

/// What one index adds.
#[derive(Clone, Copy)]
enum Step {
    Bytes(i64),
    Elements(Type, Value),
}

/// The flags of a GEP that adds the offsets of two.
fn flags_of_sum(first: Flags, second: Flags) -> Flags {
    let both = first & second;
    if both.contains(Flags::INBOUNDS) { both } else { both - Flags::NUSW }
}

/// A step forward that does not wrap as a signed one does not as an unsigned one.
fn flags_at_offset(flags: Flags, bytes: i64) -> Flags {
    if flags.contains(Flags::NUSW) && bytes >= 0 { flags | Flags::NUW } else { flags }
}

impl Combiner<'_> {
    /// `None` for vectors of pointers, and for types of unknown size.
    fn steps(&self, gep: Inst) -> Option<SmallVec<Step, 4>> {
        let op = self.body.op(gep);
        let mut ty = (op.ty.is_ptr() && self.cx.index_width(op.ty) <= 64).then_some(op.inner_type)?;
        let steps = self.body.operands(gep)[1..].iter().enumerate().map(|(position, &index)| {
            if position > 0 && ty.is_struct() {
                let field = self.cx.as_u64(index)?;
                let offset = *self.cx.field_offsets(ty).get(field as usize)?;
                ty = self.cx.element_type(ty, field)?;
                return Some(Step::Bytes(offset as i64));
            }
            if position > 0 {
                ty = self.cx.array_like_element(ty)?;
            }
            let size = self.cx.alloc_size(ty)?;
            Some(match self.cx.as_i64(index) {
                Some(count) => Step::Bytes(count.wrapping_mul(size as i64)),
                None if size == 0 => Step::Bytes(0),
                None => Step::Elements(ty, index),
            })
        });
        steps.collect()
    }

    pub fn has_known_offset(&self, gep: Inst) -> bool {
        self.body.opcode(gep) == Opcode::Gep && self.steps(gep).is_some()
    }

    /// Whether its offset in bytes takes no instruction to compute.
    pub fn has_plain_offset(&self, gep: Inst) -> bool {
        self.body.op(gep).inner_type == Type::I8 || self.body.operands(gep)[1..].iter().all(|index| index.is_const())
    }

    fn index_type(&self, pointer: Value) -> Type {
        Type::int(self.cx.index_width(self.ty(pointer)))
    }

    /// `pointer` and `bytes` of a canonical constant offset.
    fn constant_offset(&self, value: Value) -> Option<(Value, i64, Flags)> {
        let gep = self.body.def(value, Opcode::Gep).filter(|&gep| self.body.op(gep).inner_type == Type::I8)?;
        let &[pointer, offset] = self.body.operands(gep) else { return None };
        Some((pointer, self.cx.as_i64(offset)?, self.body.flags(gep)))
    }

    pub fn offset(&mut self, pointer: Value, bytes: i64, flags: Flags) -> Value {
        let index = self.cx.int(self.index_type(pointer), bytes);
        if self.cx.is_zero(index) {
            pointer
        } else {
            self.make(Op::gep(Type::I8, self.ty(pointer), flags), &[pointer, index])
        }
    }

    /// The bytes that some GEPs with known offsets add to a pointer like `pointer`.
    pub fn total_offset(&mut self, geps: &[Inst], pointer: Value) -> Value {
        let ty = self.index_type(pointer);
        let all = geps.iter().map(|&gep| self.body.flags(gep)).reduce(flags_of_sum).unwrap_or_default();
        let wraps = all & Flags::NUW | if all.contains(Flags::NUSW) { Flags::NSW } else { Flags::empty() };
        let mut total = None;
        for &gep in geps.iter().rev() {
            for step in self.steps(gep).expect("the caller has checked") {
                let term = match step {
                    Step::Bytes(0) => continue,
                    Step::Bytes(bytes) => self.cx.int(ty, bytes),
                    Step::Elements(element, index) => {
                        let (index, size) = (self.resize(index, ty, true), self.cx.alloc_size(element).unwrap_or(1));
                        if size == 1 {
                            index
                        } else {
                            self.binary_with(Opcode::Mul, wraps, index, self.cx.uint(ty, size))
                        }
                    }
                };
                total = Some(total.map_or(term, |total| self.binary_with(Opcode::Add, wraps, total, term)));
            }
        }
        total.unwrap_or_else(|| self.cx.zero(ty))
    }

    /// The GEPs that lead from one base to each of two pointers, the last first.
    pub fn common_base(&self, left: Value, right: Value) -> Option<(Chain, Chain)> {
        let bases = |pointer| {
            let base = |&pointer: &Value| {
                pointer.as_inst().filter(|&gep| self.has_known_offset(gep)).map(|gep| self.body.operand(gep, 0))
            };
            std::iter::successors(Some(pointer), base)
                .take(MAX_CHAIN + 1)
                .collect::<SmallVec<Value, { MAX_CHAIN + 1 }>>()
        };
        if self.opcode_of(left) != Some(Opcode::Gep) && self.opcode_of(right) != Some(Opcode::Gep) {
            return None;
        }
        let (ours, theirs) = (bases(left), bases(right));
        let base = *ours.iter().find(|base| theirs.contains(base))?;
        let chain = |pointers: &[Value]| {
            pointers.iter().take_while(|&&pointer| pointer != base).filter_map(|pointer| pointer.as_inst()).collect()
        };
        let space = self.ty(left).address_space()?;
        let layout = self.cx.data_layout().pointer(space);
        (layout.bits == layout.index_bits).then(|| (chain(&ours), chain(&theirs)))
    }

    /// The difference of two addresses with a common base is that of their offsets.
    pub fn fold_pointer_difference(&mut self, sub: Inst) -> Folded {
        let pointer = |value| {
            let whole = self.source(value, Opcode::Trunc).unwrap_or(value);
            let pointer = self.source(whole, Opcode::PtrToInt).or_else(|| self.source(whole, Opcode::PtrToAddr));
            let constant = || {
                self.cx.as_expr(whole).filter(|expr| expr.op.opcode == Opcode::PtrToInt).map(|expr| expr.operands[0])
            };
            pointer.or_else(constant).filter(|&pointer| {
                self.ty(pointer).is_ptr() && self.width(value) <= self.cx.index_width(self.ty(pointer))
            })
        };
        let [left, right] = self.operands(sub);
        let (left, right) = (pointer(left)?, pointer(right)?);
        let (from_left, from_right) = self.common_base(left, right)?;
        let costly =
            from_left.iter().chain(&from_right).filter(|&&gep| !self.one_use(gep) && !self.has_plain_offset(gep));
        if costly.count() > 1 {
            return None;
        }
        let is_in_bounds =
            from_left.iter().chain(&from_right).all(|&gep| self.body.flags(gep).contains(Flags::INBOUNDS));
        let (left, right) = (self.total_offset(&from_left, left), self.total_offset(&from_right, right));
        let difference =
            self.binary_with(Opcode::Sub, if is_in_bounds { Flags::NSW } else { Flags::empty() }, left, right);
        Some(self.resize(difference, self.ty(sub), true))
    }

    pub fn visit_gep(&mut self, gep: Inst) -> Folded {
        let (op, operands) = (self.body.op(gep), self.body.operands(gep));
        if !op.ty.is_ptr() {
            return None;
        }
        let &[pointer, index] = operands else { return self.split_gep(gep) };
        if self.ty(index) != self.index_type(pointer) || index.is_const() && op.inner_type != Type::I8 {
            return self.split_gep(gep);
        }
        first!(
            self.merge_geps(gep, pointer, index),
            index.as_inst().and_then(|index| self.fold_index(gep, pointer, index)),
            self.distribute(gep),
            self.infer_gep_flags(gep, pointer, index),
        )
    }

    /// Brings a GEP into canonical form.
    fn split_gep(&mut self, gep: Inst) -> Folded {
        let (op, mut pointer) = (self.body.op(gep), self.body.operand(gep, 0));
        let steps = self.steps(gep)?;
        if steps.iter().any(|step| matches!(step, Step::Elements(_, index) if index.is_const())) {
            return None;
        }
        let mut bytes = 0i64;
        for step in steps {
            match step {
                Step::Bytes(more) => bytes = bytes.wrapping_add(more),
                Step::Elements(element, index) => {
                    pointer = self.offset(pointer, std::mem::take(&mut bytes), op.flags);
                    let index = self.resize(index, self.index_type(pointer), true);
                    pointer = self.make(Op::gep(element, op.ty, op.flags), &[pointer, index]);
                }
            }
        }
        if pointer == self.body.operand(gep, 0) && bytes != 0 {
            // In place, because most GEPs come this way.
            let index = self.cx.int(self.index_type(pointer), bytes);
            self.body.set_op(gep, Op::gep(Type::I8, op.ty, flags_at_offset(op.flags, self.cx.as_i64(index)?)));
            self.body.truncate_operands(gep, 2);
            return self.replace_operand(gep, 1, index);
        }
        Some(self.offset(pointer, bytes, op.flags))
    }

    fn merge_geps(&mut self, gep: Inst, pointer: Value, index: Value) -> Folded {
        let (op, inner) = (self.body.op(gep), self.body.def(pointer, Opcode::Gep)?);
        let &[base, first] = self.body.operands(inner) else { return None };
        let flags = flags_of_sum(op.flags, self.body.flags(inner));
        if self.body.op(inner).inner_type == op.inner_type && self.ty(first) == self.ty(index) && base != gep.into() {
            let is_related = first.is_const() == index.is_const()
                || self.opcode_of(index) == Some(Opcode::Sub)
                || self.opcode_of(first) == Some(Opcode::Sub);
            if is_related && let Some(sum) = self.query().simplify_binary(Opcode::Add, first, index) {
                self.body.set_flags(gep, flags);
                self.body.set_operand(gep, 0, base);
                return self.replace_operand(gep, 1, sum);
            }
        }
        // `p + C1 + x + C2` is `p + x + (C1 + C2)`.
        let (root, bytes, root_flags) =
            self.constant_offset(base).filter(|_| self.one_use(inner) && self.one_use(base) && first.is_local())?;
        let total = bytes.wrapping_add(self.cx.as_i64(index)?);
        let flags = flags & root_flags;
        let flags = if flags.contains(Flags::NUW) { flags_of_sum(flags, flags) } else { Flags::empty() };
        let moved = self.make(self.body.op(inner).with_flags(flags), &[root, first]);
        Some(self.offset(moved, total, flags))
    }

    fn fold_index(&mut self, gep: Inst, pointer: Value, index: Inst) -> Folded {
        let (op, size) = (self.body.op(gep), self.cx.alloc_size(self.body.op(gep).inner_type)?);
        let &[value, ..] = self.body.operands(index) else { return None };
        let constant = self.body.operands(index).get(1).and_then(|&constant| self.cx.as_i64(constant));
        let index_op = self.body.op(index);
        match (index_op.opcode, constant) {
            // Scaling undoes an exact division.
            (Opcode::SDiv | Opcode::UDiv | Opcode::AShr | Opcode::LShr, Some(by))
                if index_op.has(Flags::EXACT) && size > 1 =>
            {
                let divisor = if index_op.opcode.is_shift() {
                    1u64.checked_shl(by.try_into().ok()?)?
                } else {
                    by.try_into().ok()?
                };
                let flags = if matches!(index_op.opcode, Opcode::SDiv | Opcode::AShr) {
                    op.flags - Flags::NUW
                } else {
                    op.flags
                };
                (divisor == size).then(|| self.make(Op::gep(Type::I8, op.ty, flags), &[pointer, value]))
            }
            (Opcode::Add, Some(count)) if self.one_use(index) => {
                let keeps_flags = op.has(Flags::NUW) && index_op.has(Flags::NUW)
                    || index_op.has(Flags::NSW) && count >= 0 && self.query().at(None).is_non_negative(value);
                let flags = if keeps_flags { op.flags } else { Flags::empty() };
                let element = self.make(op.with_flags(flags), &[pointer, value]);
                Some(self.offset(element, count.wrapping_mul(size as i64), flags))
            }
            (Opcode::SExt, _) if self.one_use(index) && self.one_use(value) && self.has_flags(value, Flags::NSW) => {
                let (inner, count) = self.with_constant(value, Opcode::Add)?;
                let count = count.to_i64()?;
                let wide = self.cast(Opcode::SExt, inner, index_op.ty);
                let element = self.make(op.with_flags(Flags::empty()), &[pointer, wide]);
                Some(self.offset(element, count.wrapping_mul(size as i64), Flags::empty()))
            }
            // `p + (q - p)` is `q`, if both point into one object.
            (Opcode::Sub, _) if size == 1 => {
                let [target, start] = self.operands(index).map(|address| self.source(address, Opcode::PtrToInt));
                let (target, query) = (target.filter(|_| start == Some(pointer))?, self.query());
                (self.ty(target) == op.ty && query.underlying_object(target) == query.underlying_object(pointer))
                    .then_some(target)
            }
            _ => None,
        }
    }

    fn infer_gep_flags(&mut self, gep: Inst, pointer: Value, index: Value) -> Folded {
        let (offset, mut flags) = (self.cx.as_i64(index)?, self.body.flags(gep));
        if !flags.contains(Flags::INBOUNDS) && u64::try_from(offset).ok()? <= self.query().object_size(pointer)? {
            flags |= Flags::INBOUNDS;
        }
        self.add_flags(gep, flags_at_offset(flags, offset))
    }
}
