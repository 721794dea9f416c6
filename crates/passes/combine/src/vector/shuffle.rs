//! Shuffles: merging them, making them from other instructions, and moving operations through them.

use ferropt_ir::{Flags, Inst, Intrinsic, Op, Opcode, Type, Value, fold};
use smallvec::SmallVec;

use super::{Mask, all_lanes};
use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// For each lane, the vector and the lane that it comes from; `None` is poison.
type Origins = SmallVec<Option<(Value, u32)>, 16>;

/// Lanes, and the scalars that are put in them.
type Insertions = SmallVec<(u32, Value), 16>;

/// Whether each lane stays where it is, in one operand or the other.
fn is_blend(mask: &Mask) -> bool {
    mask.iter().enumerate().all(|(lane, picked)| picked.is_none_or(|picked| picked as usize % mask.len() == lane))
}

impl Combiner<'_> {
    pub(super) fn shuffled(&self, value: Value) -> Option<(Value, Value, Mask)> {
        let [left, right, mask] = self.parts(value, Opcode::ShuffleVector)?;
        self.len(left).and(self.len(value))?;
        Some((left, right, fold::shuffle_mask(self.cx, mask)?))
    }

    pub(super) fn mask_constant(&self, mask: &Mask) -> Value {
        let lanes = mask
            .iter()
            .map(|picked| picked.map_or(self.cx.poison(Type::I32), |lane| self.cx.uint(Type::I32, lane.into())));
        self.constant_vector(Type::I32, lanes)
    }

    fn shuffle(&mut self, left: Value, right: Value, mask: &Mask) -> Value {
        let ty = self.cx.vector_type(self.cx.scalar_type(self.ty(left)), mask.len() as u32, false);
        self.make(Op::new(Opcode::ShuffleVector, ty), &[left, right, self.mask_constant(mask)])
    }

    fn origins(&self, value: Value) -> Option<Origins> {
        let Some((left, right, mask)) = self.shuffled(value) else {
            return Some(
                (0..self.len(value)?).map(|lane| (!self.cx.is_poison(value)).then_some((value, lane))).collect(),
            );
        };
        let len = self.len(left)?;
        let origin = |picked: u32| Some((if picked < len { left } else { right }, picked % len));
        let is_poison = |&(source, lane): &(Value, u32)| {
            source.is_const() && self.cx.element(source, lane.into()).is_some_and(|lane| self.cx.is_poison(lane))
        };
        Some(mask.iter().map(|picked| picked.and_then(origin).filter(|origin| !is_poison(origin))).collect())
    }

    /// The operands and the mask of one shuffle with these lanes. A constant goes second.
    fn as_shuffle(&self, origins: &Origins) -> Option<(Value, Value, Mask)> {
        let sources = || origins.iter().flatten().map(|&(source, _)| source);
        let left = sources().find(|source| source.is_local()).or(sources().next())?;
        let right = sources().find(|&source| source != left).unwrap_or(self.cx.poison(self.ty(left)));
        let len = self
            .len(left)
            .filter(|_| self.ty(right) == self.ty(left) && sources().all(|source| source == left || source == right))?;
        Some((
            left,
            right,
            origins
                .iter()
                .map(|origin| origin.map(|(source, lane)| if source == left { lane } else { lane + len }))
                .collect(),
        ))
    }

    pub fn visit_shuffle(&mut self, inst: Inst) -> Folded {
        let old = self.shuffled(inst.into())?;
        let origins = self.origins(inst.into())?;
        let Some((left, right, mask)) = self.as_shuffle(&origins) else { return Some(self.cx.poison(self.ty(inst))) };
        let is_identity = self.ty(left) == self.ty(inst)
            && mask.iter().enumerate().all(|(lane, picked)| picked.is_none_or(|picked| picked as usize == lane));
        if is_identity {
            return Some(left);
        }
        if (left, right) != (old.0, old.1) || mask != old.2 {
            return Some(self.shuffle(left, right, &mask));
        }
        for (index, source) in [left, right].into_iter().enumerate() {
            let demanded = origins
                .iter()
                .flatten()
                .filter(|origin| origin.0 == source)
                .fold(0, |lanes, origin| lanes | 1 << origin.1);
            if self.demand_lanes(inst, index, demanded, 0) {
                return Some(inst.into());
            }
        }
        first!(
            self.merge_shuffles(&origins, &mask),
            self.blend_operations(left, right, &mask),
            self.blend_to_insert(&origins, left, right),
            self.factor_shuffle(left, right, &mask)
        )
    }

    /// A shuffle of shuffles is one, where that is no harder for a back end than the ones that it replaces.
    fn merge_shuffles(&mut self, origins: &Origins, outer: &Mask) -> Folded {
        let is_simple = |mask: &Mask| {
            is_blend(mask) || mask.iter().flatten().all(|lane| Some(lane) == mask.iter().flatten().next())
        };
        let inner = |source| self.shuffled(source).is_some_and(|(_, _, mask)| self.one_use(source) || is_simple(&mask));
        if !origins.iter().flatten().any(|&(source, _)| inner(source)) {
            return None;
        }
        let trace = |origin: &Option<(Value, u32)>| match *origin {
            Some((source, lane)) if inner(source) => self.origins(source).map(|origins| origins[lane as usize]),
            origin => Some(origin),
        };
        let (left, right, mask) = self.as_shuffle(&origins.iter().map(trace).collect::<Option<_>>()?)?;
        let keeps_order = |mask: &Mask| {
            mask.iter().enumerate().all(|(lane, picked)| picked.is_none_or(|picked| picked as usize == lane))
        };
        let only_resizes =
            |&(source, _): &(Value, u32)| self.shuffled(source).is_none_or(|(_, _, mask)| keeps_order(&mask));
        (is_simple(&mask) || keeps_order(outer) || origins.iter().flatten().all(only_resizes))
            .then(|| self.shuffle(left, right, &mask))
    }

    /// `value` as `x op C` or `C op x` with this opcode, perhaps by rewriting it: `x`, the lanes of `C`, and the flags.
    fn with_lanes(
        &self,
        value: Value,
        opcode: Opcode,
        constant_index: usize,
    ) -> Option<(Value, SmallVec<Value, 16>, Flags)> {
        let inst = value.as_inst().filter(|&inst| self.body.opcode(inst).is_binary())?;
        let (op, operands) = (self.body.op(inst), self.operands::<2>(inst));
        let (variable, constant) = (operands[1 - constant_index], operands[constant_index]);
        let (constant, flags) = match (op.opcode, opcode) {
            _ if op.opcode == opcode => (constant, op.flags),
            (Opcode::Or, Opcode::Add) if op.has(Flags::DISJOINT) => (constant, Flags::empty()),
            (Opcode::Shl, Opcode::Mul) if constant_index == 1 && self.is_immediate(constant) => {
                (fold::fold(self.cx, Op::new(Opcode::Shl, op.ty), &[self.cx.int(op.ty, 1), constant])?, Flags::empty())
            }
            _ => return None,
        };
        Some((variable, self.constant_lanes(constant)?, flags))
    }

    /// A blend of `x op C1` with `y op C2`, or with `x` itself, is one operation on blended operands.
    fn blend_operations(&mut self, left: Value, right: Value, mask: &Mask) -> Folded {
        let ty = (is_blend(mask) && self.len(left) == Some(mask.len() as u32)).then_some(self.ty(left))?;
        let element = self.cx.scalar_type(ty);
        let opcodes = [left, right].map(|side| self.opcode_of(side).filter(|opcode| opcode.is_binary()));
        let (opcode, index, sides) =
            opcodes.into_iter().flatten().flat_map(|opcode| [(opcode, 1), (opcode, 0)]).find_map(
                |(opcode, index)| {
                    let unchanged = |value: Value, other: &(Value, _, Flags)| {
                        let identity = match opcode {
                            _ if index == 0 || other.0 != value => return None,
                            Opcode::Mul | Opcode::UDiv | Opcode::SDiv => self.cx.int(element, 1),
                            Opcode::And => self.cx.all_ones(element),
                            _ if opcode.is_int_binary() && !opcode.is_division() => self.cx.zero(element),
                            _ => return None,
                        };
                        Some((value, smallvec::from_elem(identity, mask.len()), other.2))
                    };
                    let sides = match (self.with_lanes(left, opcode, index), self.with_lanes(right, opcode, index)) {
                        (Some(a), Some(b)) => [a, b],
                        (Some(a), None) => [a.clone(), unchanged(right, &a)?],
                        (None, Some(b)) => [unchanged(left, &b)?, b],
                        (None, None) => return None,
                    };
                    (sides[0].0 == sides[1].0 || self.one_use(left) || self.one_use(right))
                        .then_some((opcode, index, sides))
                },
            )?;
        // A lane that nobody wants takes both of its operands from the left, where it cannot trap.
        let picks = || mask.iter().enumerate().map(|(lane, picked)| picked.unwrap_or(lane as u32));
        let constant = self.constant_vector(
            element,
            picks().enumerate().map(|(lane, picked)| sides[picked as usize / mask.len()].1[lane]),
        );
        let variable = if sides[0].0 == sides[1].0 {
            sides[0].0
        } else {
            self.shuffle(sides[0].0, sides[1].0, &picks().map(Some).collect())
        };
        let (a, b) = if index == 1 { (variable, constant) } else { (constant, variable) };
        Some(self.binary_with(opcode, sides[0].2 & sides[1].2, a, b))
    }

    /// A shuffle that only brings in one inserted scalar is an insertion.
    fn blend_to_insert(&mut self, origins: &Origins, left: Value, right: Value) -> Folded {
        [(left, right), (right, left)].into_iter().find_map(|(inserted, base)| {
            let [_, scalar, index] =
                self.parts(inserted, Opcode::InsertElement).filter(|_| self.len(base) == Some(origins.len() as u32))?;
            let mut moved = origins
                .iter()
                .enumerate()
                .filter(|&(lane, origin)| origin.is_some_and(|origin| origin != (base, lane as u32)));
            let (lane, &origin) = moved.next().filter(|_| moved.next().is_none())?;
            (origin == Some((inserted, self.lane(inserted, index)?)))
                .then(|| self.insert_lane(base, scalar, lane as u32))
        })
    }

    /// A shuffle of two casts or negations is one of their operands.
    fn factor_shuffle(&mut self, left: Value, right: Value, mask: &Mask) -> Folded {
        let (first, second) = (left.as_inst()?, right.as_inst()?);
        let (op, other) = (self.body.op(first), self.body.op(second));
        let is_unary =
            matches!(op.opcode, Opcode::FNeg | Opcode::SiToFp | Opcode::UiToFp | Opcode::FpToSi | Opcode::FpToUi)
                || op.intrinsic() == Some(Intrinsic::Fabs);
        let index = usize::from(op.opcode == Opcode::Call);
        if !is_unary || op != other || !self.one_use(first) || !self.one_use(second) {
            return None;
        }
        let (mut operands, b) = (self.body.operands_vec(first), self.body.operand(second, index));
        operands[index] = (self.ty(operands[index]) == self.ty(b)).then(|| self.shuffle(operands[index], b, mask))?;
        Some(self.reshaped(first, self.ty(self.at), &operands))
    }

    /// A select with a constant vector for a condition is a blend.
    pub fn select_to_shuffle(&mut self, inst: Inst) -> Folded {
        let [condition, if_true, if_false] = self.operands(inst);
        let (len, lanes) = (self.len(condition)?, self.constant_lanes(condition)?);
        let pick = |(lane, holds): (usize, &Value)| {
            holds.as_bool().map(|holds| Some(lane as u32 + if holds { 0 } else { len }))
        };
        let mask = lanes.iter().enumerate().map(pick).collect::<Option<_>>()?;
        Some(self.shuffle(if_true, if_false, &mask))
    }

    /// The insertions that lead to `inst`, the last first, as lanes and scalars, and the vector before them.
    fn insert_chain(&self, inst: Inst) -> Option<(Insertions, Value)> {
        if self.body.single_user(inst).is_some_and(|user| self.body.opcode(user) == Opcode::InsertElement) {
            return None;
        }
        let (mut inserted, mut vector) = (SmallVec::new(), Value::from(inst));
        while let Some([base, scalar, index]) = self.parts(vector, Opcode::InsertElement)
            && let Some(lane) = self.lane(base, index)
            && inserted.len() < super::MAX_LANES as usize
            && (vector == inst.into() || self.one_use(vector))
        {
            inserted.push((lane, scalar));
            vector = base;
        }
        Some((inserted, vector))
    }

    /// Lanes that are extracted and inserted again are shuffled.
    pub(super) fn inserts_to_shuffle(&mut self, inst: Inst) -> Folded {
        let (inserted, base) = self.insert_chain(inst)?;
        let plain: Origins =
            (0..self.len(base)?).map(|lane| (!self.cx.is_poison(base)).then_some((base, lane))).collect();
        [self.origins(base).filter(|_| self.one_use(base)), Some(plain)]
            .into_iter()
            .flatten()
            .find_map(|mut origins| {
                for &(lane, scalar) in inserted.iter().rev() {
                    let [source, index] = self.parts(scalar, Opcode::ExtractElement)?;
                    origins[lane as usize] = Some((source, self.lane(source, index)?));
                }
                self.as_shuffle(&origins)
            })
            .map(|(left, right, mask)| self.shuffle(left, right, &mask))
    }

    /// Several insertions of one scalar are a splat.
    pub(super) fn inserts_to_splat(&mut self, inst: Inst) -> Folded {
        let (inserted, base) = self.insert_chain(inst)?;
        let (len, scalar) = (self.len(inst)?, inserted.first()?.1);
        let lanes = inserted.iter().fold(0u64, |lanes, (lane, _)| lanes | 1 << lane);
        if inserted.len() < 3
            || inserted.iter().any(|&(_, other)| other != scalar)
            || lanes != all_lanes(len) && !self.cx.is_poison(base)
        {
            return None;
        }
        let poison = self.cx.poison(self.ty(inst));
        let first = self.insert_lane(poison, scalar, 0);
        Some(self.shuffle(first, poison, &(0..len).map(|lane| (lanes >> lane & 1 == 1).then_some(0)).collect()))
    }

    /// An operation on vectors that are all shuffled or reversed alike is done first.
    #[inline]
    pub fn fold_shuffled_operands(&mut self, inst: Inst) -> Folded {
        if !self.ty(inst).is_vector() || self.body.opcode(inst).is_division() || self.body.opcode(inst) == Opcode::FNeg
        {
            return None;
        }
        let mut operands = self.body.operands_vec(inst);
        let is_reorder = |value: Value| {
            self.call_of::<1>(value, Intrinsic::VectorReverse).is_some()
                || self.parts(value, Opcode::ShuffleVector).is_some_and(|[_, right]| self.cx.is_poison(right))
        };
        let model = operands
            .iter()
            .copied()
            .find(|&operand| is_reorder(operand) && self.body.single_user(operand).is_some())?
            .as_inst()?;
        let (index, mut model_operands) =
            (usize::from(self.body.opcode(model) == Opcode::Call), self.body.operands_vec(model));
        let shape = self.ty(model_operands[index]);
        if self.cx.lane_count(shape) > self.cx.lane_count(self.ty(inst))
            && operands.iter().any(|operand| operand.is_const())
        {
            return None;
        }
        for operand in operands.iter_mut().filter(|operand| self.ty(**operand).is_vector()) {
            let ty = self.cx.with_scalar_type(shape, self.cx.scalar_type(self.ty(*operand)));
            *operand = match operand.as_inst() {
                Some(other) if is_reorder(*operand) && self.body.opcode(other) == self.body.opcode(model) => {
                    let is_alike = index == 1 || self.body.operand(other, 2) == model_operands[2];
                    Some(self.body.operand(other, index)).filter(|&source| is_alike && self.ty(source) == ty)?
                }
                None if operand.is_const() && self.cx.unsplat(*operand) != *operand => {
                    self.cx.splat(ty, self.cx.unsplat(*operand))
                }
                None => {
                    self.unshuffle_constant(*operand, &self.shuffled(model.into())?.2, self.cx.lane_count(shape)?)?
                }
                _ => return None,
            };
        }
        let result = self.reshaped(inst, shape, &operands);
        if index == 1 {
            return Some(self.simple_intrinsic(Intrinsic::VectorReverse, &[result]));
        }
        (model_operands[0], model_operands[1]) = (result, self.cx.poison(self.ty(result)));
        Some(self.make(Op::new(Opcode::ShuffleVector, self.ty(inst)), &model_operands))
    }

    /// The constant of `len` lanes that `mask` shuffles into `value`.
    fn unshuffle_constant(&self, value: Value, mask: &Mask, len: u32) -> Option<Value> {
        let element = self.cx.scalar_type(self.ty(value));
        let mut lanes: SmallVec<Option<Value>, 16> = smallvec::from_elem(None, len as usize);
        for (picked, wanted) in mask.iter().zip(self.constant_lanes(value)?) {
            if let Some(lane) = picked.and_then(|picked| lanes.get_mut(picked as usize))
                && *lane.get_or_insert(wanted) != wanted
            {
                return None;
            }
        }
        Some(self.constant_vector(element, lanes.into_iter().map(|lane| lane.unwrap_or(self.cx.poison(element)))))
    }
}
