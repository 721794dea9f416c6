//! Comparisons of addresses, and of what a constant table holds.

use ferropt_analysis::fold;
use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Opcode, Pred, Type, Value};

use crate::driver::{Combiner, Folded};

/// The longest table whose entries are compared one by one.
const MAX_TABLE_LEN: u64 = 64;

impl Combiner<'_> {
    /// The integer that a pointer was made from, if no bit was lost or added.
    fn address_bits(&mut self, pointer: Value) -> Option<Value> {
        let ty = self.cx.int_ptr_type(self.ty(pointer));
        if self.cx.is_zero(pointer) {
            Some(self.cx.zero(ty))
        } else {
            self.source(pointer, Opcode::IntToPtr).filter(|&bits| self.ty(bits) == ty)
        }
    }

    pub(super) fn fold_pointer_compare(&mut self, inst: Inst) -> Folded {
        let (pred, left, right) = self.comparison(inst.into())?;
        if let Some(left) = self.address_bits(left)
            && let Some(right) = self.address_bits(right)
        {
            return Some(self.compare(pred, left, right));
        }
        if self.cx.is_zero(right) {
            if matches!(pred, Pred::Ugt | Pred::Ule) {
                return Some(self.compare(if pred == Pred::Ugt { Pred::Ne } else { Pred::Eq }, left, right));
            }
            // An `inbounds` offset neither reaches null nor leaves it.
            let [base] = self
                .parts(left, Opcode::Gep)
                .filter(|_| pred.is_equality() && self.has_flags(left, Flags::INBOUNDS))?;
            let space = self.cx.scalar_type(self.ty(base)).address_space()?;
            return (self.ty(base) == self.ty(left) && !self.env.is_null_valid(space))
                .then(|| self.compare(pred, base, right));
        }
        let (from_left, from_right) = self.common_base(left, right)?;
        let flags = from_left.iter().chain(&from_right).fold(Flags::all(), |flags, &gep| flags & self.body.flags(gep));
        let pred = match pred {
            _ if pred.is_equality() => pred,
            _ if pred.is_unsigned() && flags.contains(Flags::NUW) => pred,
            _ if pred.is_unsigned() && flags.contains(Flags::INBOUNDS) => pred.to_signed(),
            _ => return None,
        };
        let is_cheap =
            |&gep: &Inst| self.one_use(gep) || self.has_plain_offset(gep) || from_left.len() + from_right.len() == 1;
        if !from_left.iter().chain(&from_right).all(is_cheap) {
            return None;
        }
        let (left, right) = (self.total_offset(&from_left, left), self.total_offset(&from_right, right));
        Some(self.compare(pred, left, right))
    }

    /// A comparison of whole addresses is one of pointers.
    pub(super) fn fold_address_compare(&mut self, pred: Pred, left: Value, right: Value) -> Folded {
        let pointer_of = |value| {
            self.source(value, Opcode::PtrToInt)
                .filter(|&pointer| self.cx.int_ptr_type(self.ty(pointer)) == self.ty(value))
        };
        let left = pointer_of(left)?;
        let right = if self.cx.is_zero(right) { self.cx.zero(self.ty(left)) } else { pointer_of(right)? };
        (self.ty(left) == self.ty(right)).then(|| self.compare(pred, left, right))
    }

    /// `table[i] pred C` is a test of `i`.
    pub(super) fn fold_compare_of_table(&mut self, pred: Pred, value: Value, bound: &ApInt) -> Folded {
        let load = self
            .body
            .def(value, Opcode::Load)
            .filter(|&load| self.body.op(load).is_simple() && self.ty(load).is_int())?;
        let (pointer, field) = self.query().strip_offsets_with(self.body.operand(load, 0), Flags::INBOUNDS);
        let gep = self.body.def(pointer, Opcode::Gep).filter(|_| self.has_flags(pointer, Flags::INBOUNDS))?;
        let &[table, index] = self.body.operands(gep) else { return None };
        let table = table.as_global().filter(|&table| self.env.globals.constant_initializer(table).is_some())?;
        let stride =
            self.cx.alloc_size(self.body.op(gep).inner_type).filter(|&stride| (0..stride as i64).contains(&field))?;
        let len = self.cx.alloc_size(self.env.globals[table].value_type)?.div_ceil(stride);
        let width = self.ty(index).int_width().filter(|&width| width >= 8 && (1..=MAX_TABLE_LEN).contains(&len))?;
        let mut holding = 0u64;
        for entry in 0..len {
            let held =
                self.cx.as_int(fold::load_at(self.env, table, (entry * stride) as i64 + field, self.ty(load))?)?;
            holding |= u64::from(held.compare(pred, bound)) << entry;
        }
        let failing = !holding & u64::MAX >> (64 - len);
        for (entries, outcome) in [(holding, true), (failing, false)] {
            let (first, count) = (u64::from(entries.trailing_zeros()), u64::from(entries.count_ones()));
            if count == 0 || ApInt::new(64, entries).is_shifted_mask() {
                let region = Range::half_open(ApInt::new(width, first), ApInt::new(width, first + count));
                return Some(self.test_region(index, &if outcome { region } else { region.inverse() }));
            }
        }
        let bits = Type::int(if len <= 32 { 32 } else { 64 });
        if !self.one_use(load) || len > u64::from(self.cx.data_layout().largest_legal_width()) {
            return None;
        }
        let index = self.resize(index, bits, false);
        let shifted = self.binary(Opcode::LShr, self.cx.uint(bits, holding), index);
        Some(self.cast(Opcode::Trunc, shifted, Type::I1))
    }
}
