//! Reads and writes bytes of an SSA value as if it were in memory.

use ferropt_ir::fold::fold;
use ferropt_ir::{ApInt, Builder, Context, Flags, Op, Opcode, Type, Value};
use smallvec::SmallVec;

/// Wider values are better off in memory than in shifts and masks.
const MAX_BITS: u64 = 1 << 16;

pub fn byte_integer(bytes: u64) -> Type {
    Type::int(8 * bytes as u32)
}

/// Whether values of a type can be cast to an integer and back.
pub fn has_bits(cx: &Context, ty: Type) -> bool {
    let scalar = cx.scalar_type(ty);
    let is_integral = scalar.address_space().is_some_and(|space| !cx.data_layout().is_non_integral(space));
    (scalar.is_int() || scalar.is_float() || is_integral)
        && cx.size_in_bits(ty).is_some_and(|bits| bits <= MAX_BITS && (bits % 8 == 0 || ty.is_int()))
}

/// A builder of casts, shifts and shuffles that folds constants.
pub struct Bits<'a> {
    pub cx: &'a Context,
    pub build: Builder<'a>,
}

impl Bits<'_> {
    fn ty(&self, value: Value) -> Type {
        self.build.body.ty(value)
    }

    fn size(&self, ty: Type) -> u64 {
        self.cx.store_size(ty).expect("a slice has a size")
    }

    fn emit(&mut self, op: Op, operands: &[Value]) -> Value {
        let is_constant = operands.iter().all(|operand| operand.is_const());
        is_constant.then(|| fold(self.cx, op, operands)).flatten().unwrap_or_else(|| self.build.value(op, operands))
    }

    fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.emit(Op::new(opcode, ty), &[value]) }
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        let narrows = ty.int_width() < self.ty(value).int_width();
        self.cast(if narrows { Opcode::Trunc } else { Opcode::ZExt }, value, ty)
    }

    fn binary(&mut self, opcode: Opcode, flags: Flags, left: Value, right: Value) -> Value {
        self.emit(Op::new(opcode, self.ty(left)).with_flags(flags), &[left, right])
    }

    /// Reinterprets a value as another type of the same store size.
    pub fn convert(&mut self, mut value: Value, to: Type) -> Value {
        let (cx, from) = (self.cx, self.ty(value));
        if from == to {
            return value;
        }
        if cx.is_undef_or_poison(value) {
            return cx.undef(to);
        }
        let plain = |ty: Type| if cx.scalar_type(ty).is_ptr() { cx.int_ptr_type(ty) } else { ty };
        value = self.cast(Opcode::PtrToInt, value, plain(from));
        if cx.size_in_bits(from) != cx.size_in_bits(to) {
            let integer = |ty: Type| Type::int(cx.size_in_bits(ty).expect("a slice has a size") as u32);
            value = self.cast(Opcode::BitCast, value, integer(from));
            value = self.resize(value, integer(to));
        }
        value = self.cast(Opcode::BitCast, value, plain(to));
        self.cast(Opcode::IntToPtr, value, to)
    }

    /// A value of type `ty` with `byte` in every byte.
    pub fn repeat(&mut self, byte: Value, ty: Type) -> Value {
        if self.cx.is_zero(byte) {
            return self.cx.zero(ty);
        }
        let integer = byte_integer(self.size(ty));
        let mut value = self.resize(byte, integer);
        if let Some(width @ 9..) = integer.int_width() {
            let ones = self.cx.ap_int(integer, ApInt::one(8).splat(width));
            value = self.binary(Opcode::Mul, Flags::empty(), value, ones);
        }
        self.convert(value, ty)
    }

    /// The type that moves `len` bytes at `offset` of a value of type `whole` with the fewest casts.
    pub fn natural_part(&self, whole: Type, offset: u64, len: u64) -> Type {
        if len == self.size(whole) {
            whole
        } else if whole.is_vector() {
            self.lanes(whole, offset, len).part
        } else {
            byte_integer(len)
        }
    }

    fn lanes(&self, vector: Type, offset: u64, len: u64) -> Lanes {
        let (mut lane, size) = (self.cx.scalar_type(vector), self.size(vector));
        let mut width = self.size(lane);
        if self.cx.size_in_bits(lane) != Some(8 * width) || !offset.is_multiple_of(width) || !len.is_multiple_of(width)
        {
            width = 1 << (offset | len | size).trailing_zeros();
            lane = byte_integer(width);
        }
        let vector_of = |bytes: u64| self.cx.vector_type(lane, (bytes / width) as u32, false);
        let part = if len == width { lane } else { vector_of(len) };
        Lanes { whole: vector_of(size), part, first: offset / width, count: len / width, total: size / width }
    }

    fn shuffle(&mut self, left: Value, right: Option<Value>, mask: impl Iterator<Item = Option<u64>>) -> Value {
        let (cx, ty) = (self.cx, self.ty(left));
        let lane = |index: Option<u64>| index.map_or(cx.poison(Type::I32), |index| cx.uint(Type::I32, index));
        let mask: SmallVec<Value, 16> = mask.map(lane).collect();
        let vector_of = |element: Type| cx.vector_type(element, mask.len() as u32, false);
        let operands = [left, right.unwrap_or_else(|| cx.poison(ty)), cx.aggregate(vector_of(Type::I32), &mask)];
        self.emit(Op::new(Opcode::ShuffleVector, vector_of(cx.scalar_type(ty))), &operands)
    }

    /// How far `len` bytes at `offset` are from the least significant bit of `size` bytes.
    fn shift_of(&self, size: u64, offset: u64, len: u64) -> u64 {
        8 * if self.cx.data_layout().big_endian { size - offset - len } else { offset }
    }

    /// What a load of type `ty` at `offset` of `whole` gives.
    pub fn extract(&mut self, whole: Value, offset: u64, ty: Type) -> Value {
        let (size, len) = (self.size(self.ty(whole)), self.size(ty));
        let part = if len == size {
            whole
        } else if self.cx.is_undef_or_poison(whole) {
            self.cx.undef(ty)
        } else if self.ty(whole).is_vector() {
            let lanes = self.lanes(self.ty(whole), offset, len);
            let vector = self.convert(whole, lanes.whole);
            if lanes.count == 1 {
                self.emit(Op::new(Opcode::ExtractElement, lanes.part), &[vector, self.cx.uint(Type::I64, lanes.first)])
            } else {
                self.shuffle(vector, None, (lanes.first..lanes.first + lanes.count).map(Some))
            }
        } else {
            let mut integer = self.convert(whole, byte_integer(size));
            if let shift @ 1.. = self.shift_of(size, offset, len) {
                integer = self.binary(Opcode::LShr, Flags::empty(), integer, self.cx.uint(byte_integer(size), shift));
            }
            self.resize(integer, byte_integer(len))
        };
        self.convert(part, ty)
    }

    /// `whole` after a store of the smaller `part` at `offset`.
    pub fn insert(&mut self, whole: Value, offset: u64, part: Value) -> Value {
        let ty = self.ty(whole);
        let (size, len) = (self.size(ty), self.size(self.ty(part)));
        // As an integer, a poison part would take its neighbours with it.
        if self.cx.is_undef_or_poison(part) {
            return whole;
        }
        let result = if ty.is_vector() {
            let Lanes { whole: vector_type, part: part_type, first, count, total } = self.lanes(ty, offset, len);
            let (vector, part) = (self.convert(whole, vector_type), self.convert(part, part_type));
            if count == 1 {
                self.emit(Op::new(Opcode::InsertElement, vector_type), &[vector, part, self.cx.uint(Type::I64, first)])
            } else {
                let source = |lane: u64| lane.checked_sub(first).filter(|index| *index < count);
                let wide = self.shuffle(part, None, (0..total).map(source));
                let blend = (0..total).map(|lane| Some(source(lane).map_or(lane, |_| total + lane)));
                self.shuffle(vector, Some(wide), blend)
            }
        } else {
            let (integer, shift) = (byte_integer(size), self.shift_of(size, offset, len));
            let hole = ApInt::low_bits(8 * size as u32, 8 * len as u32).shl(shift as u32).not();
            let old = self.convert(whole, integer);
            let kept = self.binary(Opcode::And, Flags::empty(), old, self.cx.ap_int(integer, hole));
            self.append(kept, offset, part)
        };
        self.convert(result, ty)
    }

    /// Puts `part` at `offset` of an integer that has zeros there.
    pub fn append(&mut self, integer: Value, offset: u64, part: Value) -> Value {
        if self.cx.is_undef_or_poison(part) {
            return integer;
        }
        let (ty, len) = (self.ty(integer), self.size(self.ty(part)));
        let narrow = self.convert(part, byte_integer(len));
        let mut wide = self.resize(narrow, ty);
        if let shift @ 1.. = self.shift_of(self.size(ty), offset, len) {
            wide = self.binary(Opcode::Shl, Flags::NUW, wide, self.cx.uint(ty, shift));
        }
        if self.cx.is_zero(integer) { wide } else { self.binary(Opcode::Or, Flags::DISJOINT, integer, wide) }
    }
}

/// A run of whole lanes, in a view of a vector that has them.
struct Lanes {
    whole: Type,
    part: Type,
    first: u64,
    count: u64,
    total: u64,
}
