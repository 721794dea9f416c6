//! Insertion, extraction and shuffling of the elements of vectors and aggregates.

use crate::query::Query;
use ferropt_ir::fold::shuffle_mask;
use ferropt_ir::{Op, Opcode::*, Value};

/// How many insertions and shuffles an element is traced through.
const MAX_STEPS: usize = 64;

impl Query<'_> {
    pub(super) fn simplify_elements(&self, op: Op, operands: &[Value]) -> Option<Value> {
        match op.opcode {
            ExtractValue => self.find_field(operands[0], &operands[1..]),
            InsertValue => self.simplify_insert_value(op, operands[0], operands[1], &operands[2..]),
            ExtractElement => self.simplify_extract_element(op, operands[0], operands[1]),
            InsertElement => self.simplify_insert_element(op, operands[0], operands[1], operands[2]),
            ShuffleVector => self.simplify_shuffle(op, operands),
            _ => None,
        }
    }

    /// The value that was inserted into an aggregate at `path`.
    pub fn find_field(&self, mut aggregate: Value, mut path: &[Value]) -> Option<Value> {
        for _ in 0..MAX_STEPS {
            if path.is_empty() || aggregate.is_const() {
                return path
                    .iter()
                    .try_fold(aggregate, |value, &index| self.cx().element(value, self.cx().as_u64(index)?));
            }
            let insertion = self.operands_of(aggregate, InsertValue)?;
            match path.strip_prefix(&insertion[2..]) {
                Some(rest) => (aggregate, path) = (insertion[1], rest),
                None if insertion[2..].starts_with(path) => return None,
                None => aggregate = insertion[0],
            }
        }
        None
    }

    /// Whether `kept` may stand where `replacement` was put.
    fn may_stand_for(&self, kept: Value, replacement: Value) -> bool {
        self.cx().is_poison(replacement) || self.is_undef(replacement) && self.never_poison(kept)
    }

    fn simplify_insert_value(&self, op: Op, aggregate: Value, element: Value, path: &[Value]) -> Option<Value> {
        if self.may_stand_for(aggregate, element) {
            return Some(aggregate);
        }
        let source =
            self.operands_of(element, ExtractValue).filter(|it| it[1..] == *path && self.ty(it[0]) == op.ty)?[0];
        (source == aggregate || self.may_stand_for(source, aggregate)).then_some(source)
    }

    fn is_beyond(&self, vector: Value, index: Value) -> bool {
        let count = self.cx().element_count(self.ty(vector));
        self.is_undef(index)
            || self.int(index).zip(count).is_some_and(|(index, count)| index.to_u64().is_none_or(|it| it >= count))
    }

    /// The scalar in every lane of a vector.
    pub fn splat_of(&self, vector: Value) -> Option<Value> {
        if vector.is_const() {
            return Some(self.cx().unsplat(vector)).filter(|&scalar| scalar != vector);
        }
        let shuffle = self.operands_of(vector, ShuffleVector).filter(|shuffle| self.cx().is_zero(shuffle[2]))?;
        self.operands_of(shuffle[0], InsertElement)
            .filter(|insertion| self.is_zero(insertion[2]))
            .map(|insertion| insertion[1])
    }

    /// Where a lane comes from: a vector that is neither a shuffle nor an insertion elsewhere, and its lane there.
    /// `None` for a poison lane.
    fn trace_lane(&self, mut vector: Value, mut lane: u64, through_insertions: bool) -> Option<(Value, u64)> {
        let cx = self.cx();
        for _ in 0..MAX_STEPS {
            match self.def(vector) {
                Some((op, &[left, right, mask])) if op.opcode == ShuffleVector && op.ty.is_fixed_vector() => {
                    let (picked, count) = (cx.as_u64(cx.element(mask, lane)?)?, cx.element_count(self.ty(left))?);
                    (vector, lane) = if picked < count { (left, picked) } else { (right, picked - count) };
                }
                Some((op, &[rest, _, index]))
                    if op.opcode == InsertElement
                        && through_insertions
                        && cx.as_u64(index).is_some_and(|it| it != lane) =>
                {
                    vector = rest
                }
                _ => break,
            }
        }
        Some((vector, lane))
    }

    fn simplify_extract_element(&self, op: Op, vector: Value, index: Value) -> Option<Value> {
        let cx = self.cx();
        if self.is_beyond(vector, index) || cx.is_poison(vector) {
            return Some(cx.poison(op.ty));
        }
        if self.is_undef(vector) {
            return Some(cx.undef(op.ty));
        }
        let inserted = |vector, is_index: &dyn Fn(Value) -> bool| {
            Some(self.operands_of(vector, InsertElement).filter(|it| is_index(it[2]))?[1])
        };
        self.splat_of(vector).or_else(|| inserted(vector, &|it| it == index)).or_else(|| {
            let Some((source, lane)) = self.trace_lane(vector, cx.as_u64(index)?, true) else {
                return Some(cx.poison(op.ty));
            };
            cx.element(source, lane).or_else(|| inserted(source, &|it| cx.as_u64(it) == Some(lane)))
        })
    }

    fn simplify_insert_element(&self, op: Op, vector: Value, element: Value, index: Value) -> Option<Value> {
        if self.is_beyond(vector, index) {
            return Some(self.cx().poison(op.ty));
        }
        let is_there =
            self.binary(element, ExtractElement) == Some((vector, index)) || self.splat_of(vector) == Some(element);
        (is_there || self.may_stand_for(vector, element)).then_some(vector)
    }

    fn simplify_shuffle(&self, op: Op, operands: &[Value]) -> Option<Value> {
        let (cx, left) = (self.cx(), operands[0]);
        if cx.is_undef_or_poison(operands[2]) {
            return Some(cx.poison(op.ty));
        }
        let (mask, count) = (shuffle_mask(cx, operands[2])?, cx.element_count(self.ty(left))?);
        let source = |lane: u32| match u64::from(lane) {
            lane if lane < count => self.trace_lane(left, lane, false),
            lane => self.trace_lane(operands[1], lane - count, false),
        };
        let sources: Vec<_> = mask.iter().map(|&lane| source(lane?).filter(|source| !cx.is_poison(source.0))).collect();
        let constant = |source: &Option<(Value, u64)>| match *source {
            None => Some(cx.poison(cx.scalar_type(op.ty))),
            Some((vector, lane)) => cx.element(vector, lane).or_else(|| {
                self.operands_of(vector, InsertElement)
                    .filter(|it| it[1].is_const() && cx.as_u64(it[2]) == Some(lane))
                    .map(|it| it[1])
            }),
        };
        if let Some(lanes) = sources.iter().map(constant).collect::<Option<Vec<_>>>() {
            return Some(cx.aggregate(op.ty, &lanes));
        }
        // The result is a vector that has the same source in each lane.
        let root = sources.iter().flatten().next()?.0;
        [root, left, operands[1]].into_iter().find(|&candidate| {
            let mut lanes = sources.iter().enumerate();
            self.ty(candidate) == op.ty
                && lanes
                    .all(|(lane, source)| source.is_none() || *source == self.trace_lane(candidate, lane as u64, false))
        })
    }
}
