//! Casts.

mod bits;
mod retype;

use ferropt_ir::{Flags, Inst, Opcode, Type, Value};

use crate::driver::{Combiner, Folded};
use crate::visit::first;

impl Combiner<'_> {
    pub fn visit_cast(&mut self, inst: Inst) -> Folded {
        let (op, [source]) = (self.body.op(inst), self.operands(inst));
        match op.opcode {
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => first!(
                self.rewrite(inst),
                self.retype_expression(inst),
                self.simplify_operand_bits(inst),
                self.distribute(inst),
                self.fold_lane_of_bits(inst),
                self.infer_cast_flags(inst, source),
            ),
            Opcode::PtrToInt | Opcode::PtrToAddr => first!(self.fold_address(inst, source), self.distribute(inst)),
            Opcode::IntToPtr => self.resize_for_pointer(inst, source),
            Opcode::BitCast => first!(self.fold_bitcast(inst, source), self.distribute(inst)),
            Opcode::AddrSpaceCast => {
                let inner = self.source(source, Opcode::AddrSpaceCast)?;
                Some(self.cast(Opcode::AddrSpaceCast, inner, op.ty))
            }
            _ => first!(
                self.rewrite(inst),
                self.fold_float_cast(inst, source),
                self.distribute(inst),
                self.infer_cast_flags(inst, source)
            ),
        }
    }

    fn infer_cast_flags(&mut self, inst: Inst, source: Value) -> Folded {
        let op = self.body.op(inst);
        let mut flags = Flags::empty();
        match op.opcode {
            Opcode::ZExt | Opcode::UiToFp if !op.has(Flags::NNEG) && self.width(source) > 1 => {
                flags.set(Flags::NNEG, self.query().at(None).is_non_negative(source));
            }
            Opcode::Trunc if !op.has(Flags::NUW | Flags::NSW) => {
                let (range, width) = (self.rough_range(source), self.width(inst));
                flags.set(Flags::NUW, range.umax().active_bits() <= width);
                flags.set(Flags::NSW, range.smin().significant_bits().max(range.smax().significant_bits()) <= width);
            }
            _ => {}
        }
        self.add_flags(inst, flags)
    }

    fn is_integral(&self, pointer: Type) -> bool {
        let layout = self.cx.data_layout();
        self.cx.scalar_type(pointer).address_space().is_some_and(|space| {
            !layout.is_non_integral(space) && layout.pointer(space).bits == layout.pointer(space).index_bits
        })
    }

    /// A pointer is cast to and from the integer of its own width, so that other folds see the change of width.
    fn resize_for_pointer(&mut self, inst: Inst, source: Value) -> Folded {
        let ty = self.cx.int_ptr_type(self.ty(inst));
        (self.ty(source) != ty).then(|| {
            let resized = self.resize(source, ty, false);
            self.replace_operand(inst, 0, resized)
        })?
    }

    fn fold_address(&mut self, inst: Inst, pointer: Value) -> Folded {
        let (op, whole) = (self.body.op(inst), self.cx.int_ptr_type(self.ty(pointer)));
        if !self.is_integral(self.ty(pointer)) {
            return None;
        }
        if op.ty != whole {
            let address = self.cast(op.opcode, pointer, whole);
            return Some(self.resize(address, op.ty, false));
        }
        if let Some([base, mask]) =
            self.call_of(pointer, ferropt_ir::Intrinsic::PtrMask).filter(|_| self.one_use(pointer))
        {
            let address = self.cast(op.opcode, base, whole);
            return Some(self.binary(Opcode::And, address, mask));
        }
        // An offset from an integer is a sum.
        let gep = self.sole(pointer).filter(|&gep| self.has_known_offset(gep))?;
        let base = self.body.operand(gep, 0);
        let start = if self.cx.is_zero(base) {
            self.cx.zero(whole)
        } else {
            self.source(base, Opcode::IntToPtr).filter(|&bits| self.ty(bits) == whole)?
        };
        let offset = self.total_offset(&[gep], pointer);
        Some(self.binary(Opcode::Add, offset, start))
    }
}
