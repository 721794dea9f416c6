//! Vectors: single lanes, and the intrinsics on whole vectors.

mod lanes;
mod shuffle;

use ferropt_ir::{Align, Attr, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value, fold};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// Longer vectors are left alone, so that a set of lanes is one word.
const MAX_LANES: u32 = 64;
const MAX_DEPTH: u32 = 6;

/// The lanes that a shuffle picks; `None` is poison.
type Mask = SmallVec<Option<u32>, 16>;

fn all_lanes(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

impl Combiner<'_> {
    /// The length of a fixed vector that is short enough.
    fn len(&self, value: impl Into<Value>) -> Option<u32> {
        let ty = self.ty(value);
        self.cx.lane_count(ty).filter(|&count| ty.is_fixed_vector() && count <= MAX_LANES)
    }

    /// A constant index that is within `vector`.
    fn lane(&self, vector: Value, index: Value) -> Option<u32> {
        let lane = self.cx.as_u64(index)?;
        (lane < self.cx.lane_count(self.ty(vector))?.into()).then_some(lane as u32)
    }

    pub fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        self.extract(vector, self.cx.uint(Type::I64, lane.into()))
    }

    fn extract(&mut self, vector: Value, index: Value) -> Value {
        self.make(Op::new(Opcode::ExtractElement, self.cx.scalar_type(self.ty(vector))), &[vector, index])
    }

    fn insert_lane(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        self.make(
            Op::new(Opcode::InsertElement, self.ty(vector)),
            &[vector, element, self.cx.uint(Type::I64, lane.into())],
        )
    }

    /// The operation of a lanewise instruction, for vectors like `shape` or for scalars.
    fn reshaped(&mut self, inst: Inst, shape: Type, operands: &[Value]) -> Value {
        let mut op = self.body.op(inst);
        op.ty = self.cx.with_scalar_type(shape, self.cx.scalar_type(op.ty));
        let Some(intrinsic) = op.intrinsic() else { return self.make(op, operands) };
        let types: SmallVec<Type, 4> = operands[1..].iter().map(|&arg| self.ty(arg)).collect();
        let overloads = intrinsic
            .overloads(self.cx, self.cx.function_type(op.ty, &types, false))
            .expect("it is overloaded on its shape");
        self.intrinsic(intrinsic, &overloads, op.flags, &operands[1..])
    }

    /// Whether a lane of `value` is to be had for no more instructions than `value` takes.
    fn is_cheap_lane(&self, value: Value, index: Value, depth: u32) -> bool {
        let Some(inst) = value.as_inst() else {
            return value.is_const() && (index.is_const() || self.cx.unsplat(value) != value);
        };
        match self.body.opcode(inst) {
            Opcode::InsertElement => index.is_const() && self.body.operand(inst, 2).is_const(),
            _ if depth == 0 || !self.one_use(inst) || !self.is_lanewise(inst) => false,
            _ => self
                .body
                .operands(inst)
                .iter()
                .any(|&operand| self.ty(operand).is_vector() && self.is_cheap_lane(operand, index, depth - 1)),
        }
    }

    pub fn visit_extract_element(&mut self, inst: Inst) -> Folded {
        let [vector, index] = self.operands(inst);
        let lane = self.lane(vector, index);
        if let Some(lane) = lane.filter(|_| self.ty(index) != Type::I64) {
            return self.replace_operand(inst, 1, self.cx.uint(Type::I64, lane.into()));
        }
        let def = vector.as_inst()?;
        let (op, mut operands) = (self.body.op(def), self.body.operands_vec(def));
        match (op.opcode, lane) {
            (Opcode::InsertElement, Some(lane))
                if self.lane(vector, operands[2]).is_some_and(|other| other != lane) =>
            {
                return self.replace_operand(inst, 0, operands[0]);
            }
            (Opcode::ShuffleVector, Some(lane)) => {
                let (left, right, mask) = self.shuffled(vector)?;
                let (len, Some(picked)) = (self.len(left)?, mask[lane as usize]) else {
                    return Some(self.cx.poison(self.ty(inst)));
                };
                return Some(self.extract_lane(if picked < len { left } else { right }, picked % len));
            }
            (Opcode::BitCast, Some(lane))
                if self.ty(operands[0]).is_int() && self.one_use(def) && self.ty(inst).is_int() =>
            {
                let (width, count) = (self.width(inst), self.len(vector)?);
                let lane = if self.cx.data_layout().big_endian { count - 1 - lane } else { lane };
                let whole = self.ty(operands[0]);
                if lane == 0 || self.may_retype(self.ty(inst), whole) {
                    let shifted = self.binary(Opcode::LShr, operands[0], self.cx.uint(whole, (lane * width).into()));
                    return Some(self.cast(Opcode::Trunc, shifted, self.ty(inst)));
                }
            }
            _ => {}
        }
        // With an index that may be out of range, the operands would be poison, which a division cannot take.
        let is_unary =
            operands.iter().filter(|&&operand| self.ty(operand).is_vector()).count() == 1 && op.opcode != Opcode::Call;
        let is_cheap = self.is_cheap_lane(vector, index, MAX_DEPTH) || is_unary && self.one_use(def);
        if is_cheap && self.is_lanewise(def) && (lane.is_some() || !op.opcode.is_division()) {
            for operand in operands.iter_mut() {
                if self.ty(*operand).is_vector() {
                    *operand = self.extract(*operand, index);
                }
            }
            return Some(self.reshaped(def, self.ty(inst), &operands));
        }
        self.len(vector)?;
        self.demand_lanes(inst, 0, 1 << lane?, 0).then_some(inst.into())
    }

    pub fn visit_insert_element(&mut self, inst: Inst) -> Folded {
        let [vector, element, index] = self.operands(inst);
        let lane = self.lane(vector, index)?;
        if self.ty(index) != Type::I64 {
            return self.replace_operand(inst, 2, self.cx.uint(Type::I64, lane.into()));
        }
        let len = self.len(vector)?;
        if self.demand_lanes(inst, 0, all_lanes(len) & !(1 << lane), 0) {
            return Some(inst.into());
        }
        // A constant moves down the chain, to the constant vector at its start.
        if let Some([base, other, at]) = self.parts(vector, Opcode::InsertElement)
            && element.is_const()
            && other.is_local()
            && self.one_use(vector)
            && let Some(other_lane) = self.lane(base, at).filter(|&other| other != lane)
        {
            let base = self.insert_lane(base, element, lane);
            return Some(self.insert_lane(base, other, other_lane));
        }
        first!(self.inserts_to_shuffle(inst), self.inserts_to_splat(inst), self.narrow_insert(vector, element, lane))
    }

    /// An insertion of a cast scalar into a cast vector is cast afterwards.
    fn narrow_insert(&mut self, vector: Value, element: Value, lane: u32) -> Folded {
        let cast = self.sole(vector).filter(|&cast| self.body.opcode(cast).is_cast() && self.is_lanewise(cast))?;
        let (opcode, [narrow]) = (self.body.opcode(cast), self.operands(cast));
        let scalar = self
            .source(element, opcode)
            .filter(|&scalar| opcode != Opcode::Trunc && self.ty(scalar) == self.cx.scalar_type(self.ty(narrow)))?;
        let inserted = self.insert_lane(narrow, scalar, lane);
        Some(self.cast(opcode, inserted, self.ty(vector)))
    }

    pub fn fold_vector_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        use Intrinsic::*;
        let (ty, args) = (self.ty(call), SmallVec::<Value, 4>::from(self.body.args(call)));
        let align = |index| {
            self.cx
                .param_attrs(self.body.op(call).attrs(), index)
                .int(Attr::Align)
                .and_then(Align::new)
                .unwrap_or(Align::ONE)
        };
        match (intrinsic, &args[..]) {
            (MaskedLoad, &[pointer, mask, _]) if self.cx.is_all_ones(mask) => {
                Some(self.access_like(call, Op::load(ty, align(0)), &[pointer], true))
            }
            (MaskedStore | MaskedScatter, &[_, _, mask]) if self.cx.is_zero(mask) => self.erase(call),
            (MaskedStore, &[value, pointer, mask]) if self.cx.is_all_ones(mask) => {
                self.access_like(call, Op::store(align(1)), &[value, pointer], true);
                self.erase(call)
            }
            (
                VectorReduceAdd | VectorReduceMul | VectorReduceAnd | VectorReduceOr | VectorReduceXor
                | VectorReduceSMax | VectorReduceSMin | VectorReduceUMax | VectorReduceUMin,
                &[vector],
            ) => self.fold_reduction(call, intrinsic, vector),
            _ => None,
        }
    }

    fn fold_reduction(&mut self, call: Inst, intrinsic: Intrinsic, vector: Value) -> Folded {
        use Intrinsic::*;
        // The order of the lanes does not matter.
        if let Some([inner]) = self.call_of(vector, VectorReverse) {
            return self.replace_operand(call, 1, inner);
        }
        let len = self.len(vector)?;
        if let Some((inner, _, mask)) = self.shuffled(vector)
            && self.ty(inner) == self.ty(vector)
            && mask.iter().flatten().filter(|&&lane| lane < len).fold(0, |seen, lane| seen | 1 << lane)
                == all_lanes(len)
        {
            return self.replace_operand(call, 1, inner);
        }
        if let Some((inner, _, mask)) = self.shuffled(vector)
            && mask.iter().all(|&picked| picked == Some(0))
            && intrinsic == VectorReduceAdd
        {
            let lane = self.extract_lane(inner, 0);
            return Some(self.binary(Opcode::Mul, lane, self.cx.uint(self.ty(call), len.into())));
        }
        if self.width(vector) != 1 {
            return None;
        }
        let bits = self.cast(Opcode::BitCast, vector, Type::int(len));
        Some(match intrinsic {
            VectorReduceOr | VectorReduceUMax | VectorReduceSMin => {
                self.compare(Pred::Ne, bits, self.cx.zero(Type::int(len)))
            }
            VectorReduceAdd | VectorReduceXor => {
                let count = self.intrinsic(Ctpop, &[Type::int(len)], Flags::empty(), &[bits]);
                self.cast(Opcode::Trunc, count, Type::I1)
            }
            _ => self.compare(Pred::Eq, bits, self.cx.all_ones(Type::int(len))),
        })
    }

    /// A constant vector with `lane` for each lane.
    fn constant_vector(&self, element: Type, lanes: impl Iterator<Item = Value>) -> Value {
        let lanes: SmallVec<Value, 16> = lanes.collect();
        self.cx.aggregate(self.cx.vector_type(element, lanes.len() as u32, false), &lanes)
    }

    fn constant_lanes(&self, value: Value) -> Option<SmallVec<Value, 16>> {
        self.is_immediate(value).then(|| fold::lanes(self.cx, value))?
    }
}
