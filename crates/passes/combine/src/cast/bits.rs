//! Bitcasts, and integers that stand for vectors or floats.

use ferropt_ir::{ApInt, FloatKind, Inst, Intrinsic, Op, Opcode, Type, Value};

use crate::driver::{Combiner, Folded};

impl Combiner<'_> {
    pub(super) fn fold_bitcast(&mut self, inst: Inst, source: Value) -> Folded {
        let ty = self.ty(inst);
        if ty == Type::X86_AMX || self.ty(source) == Type::X86_AMX {
            return None;
        }
        if let Some(inner) = self.source(source, Opcode::BitCast).filter(|&inner| self.ty(inner) != Type::X86_AMX) {
            return Some(self.cast(Opcode::BitCast, inner, ty));
        }
        let def = self.sole(source)?;
        let (op, mut operands) = (self.body.op(def), self.body.operands_vec(def));
        let original = |value| self.source(value, Opcode::BitCast).filter(|&inner| self.ty(inner) == ty);
        match op.opcode {
            Opcode::And | Opcode::Or | Opcode::Xor if self.cx.scalar_type(ty).is_float() => {
                self.fold_sign_bit(op.opcode, original(operands[0])?, operands[1])
            }
            // An operation on bits is done in the type that an operand came from.
            Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select if ty.is_vector() == op.ty.is_vector() => {
                let start = usize::from(op.opcode == Opcode::Select);
                let keeps_lanes = start == 0
                    || !self.ty(operands[0]).is_vector()
                    || self.cx.lane_count(ty) == self.cx.lane_count(op.ty);
                let is_fit = if start == 0 { self.cx.scalar_type(ty).is_int() } else { keeps_lanes };
                if !is_fit
                    || !operands[start..].iter().any(|&operand| original(operand).is_some() && self.one_use(operand))
                {
                    return None;
                }
                // Poison in one narrow lane would spread over a wide one.
                if start == 0
                    && self.cx.lane_count(ty) < self.cx.lane_count(op.ty)
                    && !operands.iter().all(|&operand| operand.is_const() || original(operand).is_some())
                {
                    return None;
                }
                for operand in &mut operands[start..] {
                    *operand = self.cast(Opcode::BitCast, *operand, ty);
                }
                Some(self.make(Op::new(op.opcode, ty), &operands))
            }
            // The one lane of a vector.
            Opcode::InsertElement
                if self.cx.element_count(op.ty) == Some(1) && !ty.is_vector() && !self.ty(operands[1]).is_ptr() =>
            {
                self.cx.is_zero(operands[2]).then(|| self.cast(Opcode::BitCast, operands[1], ty))
            }
            _ => None,
        }
    }

    /// Clearing, setting or flipping the top bit of a float.
    fn fold_sign_bit(&mut self, opcode: Opcode, float: Value, mask: Value) -> Folded {
        let kind = self.cx.scalar_type(self.ty(float)).float_kind().filter(|&kind| kind != FloatKind::PpcFp128)?;
        let (mask, sign) = (self.int(mask)?, ApInt::signed_min(kind.bits()));
        if mask != if opcode == Opcode::And { sign.not() } else { sign }
            || self.env.has(ferropt_ir::Attr::NoImplicitFloat)
        {
            return None;
        }
        let magnitude = if opcode == Opcode::Xor { float } else { self.simple_intrinsic(Intrinsic::Fabs, &[float]) };
        Some(if opcode == Opcode::And {
            magnitude
        } else {
            self.make(Op::new(Opcode::FNeg, self.ty(float)), &[magnitude])
        })
    }

    /// Truncating the bits of a vector, perhaps shifted, picks a lane.
    pub(super) fn fold_lane_of_bits(&mut self, inst: Inst) -> Folded {
        let [source] = self.parts(inst.into(), Opcode::Trunc)?;
        let (bits, offset) = self
            .with_constant(source, Opcode::LShr)
            .map_or((source, 0), |(bits, amount)| (bits, amount.limited(u32::MAX)));
        let vector = self
            .source(bits, Opcode::BitCast)
            .filter(|&vector| self.ty(vector).is_fixed_vector() && self.one_use(source))?;
        let (whole, width) = (self.ty(bits).int_width()?, self.width(inst));
        if whole % width != 0 || offset % width != 0 || offset >= whole {
            return None;
        }
        let (count, lane) = (whole / width, offset / width);
        let lanes = self.cast(Opcode::BitCast, vector, self.cx.vector_type(self.ty(inst), count, false));
        Some(self.extract_lane(lanes, if self.cx.data_layout().big_endian { count - 1 - lane } else { lane }))
    }
}
