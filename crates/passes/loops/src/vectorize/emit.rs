//! Builds the vector loop, between the preheader and the original loop.

use ferropt_analysis::Query;
use ferropt_ir::float::ApFloat;
use ferropt_ir::{Block, Body, Context, Env, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Type, Value};
use ferropt_utils::terminators::fold_terminator;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shape::{Access, Counter, Fold, Reduction, Shape, lane_operands, lane_type, pointer_of};
use crate::hints::set_hint;

struct Emitter<'a> {
    body: &'a mut Body,
    env: Env<'a>,
    shape: &'a Shape,
    lanes: u32,
    /// The ends of the block before the vector loop, of that loop, and of the block after it.
    before: Inst,
    within: Inst,
    after: Inst,
    /// What a value of the original is in the first of the iterations, and in all of them.
    scalars: FxHashMap<Value, Value>,
    vectors: FxHashMap<Value, Value>,
}

/// A loop with a shared exit is closed. `backedges` is its count, and `overlaps` says whether it must run as it is.
pub(super) fn vectorize(body: &mut Body, env: Env, shape: &Shape, lanes: u32, backedges: Value, overlaps: Value) {
    let (cx, block, latch) = (env.cx, shape.header(), body.terminator(shape.latch()));
    let (mut last, loc) = (shape.preheader, body.loc(latch));
    let [before, within, after] = [(); 3].map(|()| {
        last = body.add_block_after(last);
        body.at_end(last, loc).unreachable()
    });
    let [entry, top, middle] = [before, within, after].map(|end| body.block_of(end));
    let (scalars, vectors) = Default::default();
    let mut emitter = Emitter { body, env, shape, lanes, before, within, after, scalars, vectors };
    let resumed = emitter.iterations();

    // Any other value that is used after the loop has to come from the original, so it is left an iteration.
    let result = |body: &Body, phi: Inst| match body.incoming_value(phi, block) {
        value if !shape.defines(body, value) => Some((phi, value)),
        value => resumed.iter().find(|it| body.incoming_value(it.0, block) == value).map(|it| (phi, it.1)),
    };
    let results = shape.shared_exit(emitter.body).and_then(|exit| {
        Some((exit, emitter.body.phis(exit).map(|phi| result(emitter.body, phi)).collect::<Option<Vec<_>>>()?))
    });

    let (jump, step) = (emitter.body.terminator(shape.preheader), cx.int(Type::I64, -i64::from(lanes)));
    let trips = emitter.binary(jump, Opcode::Add, backedges, cx.uint(Type::I64, results.is_some().into()));
    let whole_trips = emitter.binary(jump, Opcode::And, trips, step);
    let is_short = emitter.compare(jump, Pred::Ult, trips, cx.uint(Type::I64, lanes.into()));
    // The addresses may be poison if the loop leaves before it uses them.
    let stays_scalar = emitter.emit(jump, Op::new(Opcode::Select, Type::I1), &[is_short, Value::TRUE, overlaps]);
    let left = emitter.recurrence(whole_trips, |emitter, left| emitter.binary(within, Opcode::Add, left, step)).1;
    let is_done = emitter.compare(within, Pred::Eq, left, cx.zero(Type::I64));
    let is_whole = emitter.compare(after, Pred::Eq, trips, whole_trips);

    let mut branch = |from: Block, condition: Value, if_true: Block, if_false: Block| {
        let operands = [condition, if_true.into(), if_false.into()];
        body.replace_terminator(from, Op::new(Opcode::CondBr, Type::VOID), &operands)
    };
    branch(shape.preheader, stays_scalar, block, entry);
    let backedge = branch(top, is_done, middle, top);
    if let Some((exit, results)) = results {
        branch(middle, is_whole, exit, block);
        results.into_iter().for_each(|(phi, value)| body.add_incoming(phi, value, middle));
    } else {
        body.replace_with_jump(middle, block);
    }
    body.replace_with_jump(entry, top);
    resumed.into_iter().for_each(|(phi, value)| body.add_incoming(phi, value, middle));

    body.set_attachment(backedge, MdKind::LOOP, body.attachment(latch, MdKind::LOOP));
    for branch in [backedge, latch] {
        set_hint(body, branch, "vectorize.", "isvectorized");
        set_hint(body, branch, "unroll.runtime.", "unroll.runtime.disable");
    }
    for decided in [shape.preheader, middle] {
        fold_terminator(body, env, decided);
    }
}

impl Emitter<'_> {
    /// Fills the vector loop. Gives each phi of the original with the value from which it goes on.
    fn iterations(&mut self) -> Vec<(Inst, Value)> {
        let shape = self.shape;
        let mut resumed: Vec<_> = shape.counters.iter().map(|&counter| (counter.phi, self.count(counter))).collect();
        for &inst in &shape.addressing {
            if !self.body.is_phi(inst) {
                let operands: SmallVec<Value, 4> = self.body.operands(inst).iter().map(|&it| self.scalar(it)).collect();
                let copy = self.like(inst, self.body.op(inst), &operands);
                self.scalars.insert(inst.into(), copy);
            }
        }
        for &inst in &shape.widened {
            let reduction = shape.reductions.iter().find(|it| it.phi == inst || it.steps.contains(&inst));
            let vector = match (shape.counter(self.body, inst), reduction) {
                (Some(counter), _) => self.count_in_lanes(counter, self.body.ty(inst)),
                (_, Some(reduction)) if reduction.phi == inst => self.begin_reduction(reduction),
                _ if let Some(&access) = shape.accesses.iter().find(|access| access.inst == inst) => {
                    self.access(access)
                }
                // A partial result may overflow where the running total did not.
                _ => self.widen(inst, if reduction.is_some() { Flags::POISON } else { Flags::empty() }),
            };
            self.vectors.insert(inst.into(), vector);
        }
        resumed.extend(shape.reductions.iter().map(|reduction| (reduction.phi, self.end_reduction(reduction))));
        resumed
    }

    fn cx(&self) -> &Context {
        self.env.cx
    }

    fn vector_type(&self, lane: Type) -> Type {
        self.cx().vector_type(lane, self.lanes, false)
    }

    fn constants(&self, lane: Type, value: impl Fn(i64) -> i64) -> Value {
        let lanes: Vec<Value> = (0..self.lanes.into()).map(|index| self.cx().int(lane, value(index))).collect();
        self.cx().aggregate(self.vector_type(lane), &lanes)
    }

    fn initial(&self, phi: Inst) -> Value {
        self.body.incoming_value(phi, self.shape.preheader)
    }

    fn emit(&mut self, point: Inst, op: Op, operands: &[Value]) -> Value {
        let folded =
            operands.iter().all(|it| it.is_const()).then(|| Query::new(self.env, self.body).simplify(op, operands));
        folded.flatten().unwrap_or_else(|| self.body.before(point).value(op, operands))
    }

    fn binary(&mut self, point: Inst, opcode: Opcode, left: Value, right: Value) -> Value {
        self.emit(point, Op::new(opcode, self.body.ty(left)), &[left, right])
    }

    fn compare(&mut self, point: Inst, pred: Pred, left: Value, right: Value) -> Value {
        self.emit(point, Op::compare(pred, Type::I1), &[left, right])
    }

    /// An instruction of the vector loop that stands for `original`.
    fn like(&mut self, original: Inst, op: Op, operands: &[Value]) -> Value {
        let mut builder = self.body.before(self.within);
        builder.loc = builder.body.loc(original);
        builder.value(op, operands)
    }

    fn shuffle(&mut self, point: Inst, vector: Value, source_lane: impl Fn(i64) -> i64) -> Value {
        let ty = self.body.ty(vector);
        let operands = [vector, self.cx().poison(ty), self.constants(Type::I32, source_lane)];
        self.emit(point, Op::new(Opcode::ShuffleVector, ty), &operands)
    }

    fn splat(&mut self, value: Value) -> Value {
        let ty = self.vector_type(self.body.ty(value));
        let operands = [self.cx().poison(ty), value, self.cx().zero(Type::I64)];
        let first = self.emit(self.before, Op::new(Opcode::InsertElement, ty), &operands);
        self.shuffle(self.before, first, |_| 0)
    }

    fn scalar(&self, value: Value) -> Value {
        self.scalars.get(&value).copied().unwrap_or(value)
    }

    fn vector(&mut self, value: Value) -> Value {
        self.vectors.get(&value).copied().unwrap_or_else(|| {
            let splat = self.splat(value);
            self.vectors.insert(value, splat);
            splat
        })
    }

    /// A phi of the vector loop that has no entry for the backedge yet.
    fn phi(&mut self, start: Value) -> Inst {
        let phi = self.body.add_phi(self.body.block_of(self.within), self.body.ty(start));
        self.body.add_incoming(phi, start, self.body.block_of(self.before));
        phi
    }

    /// A phi of the vector loop, and the value that it gets next.
    fn recurrence(&mut self, start: Value, step: impl FnOnce(&mut Self, Value) -> Value) -> (Value, Value) {
        let phi = self.phi(start);
        let next = step(self, phi.into());
        self.body.add_incoming(phi, next, self.body.block_of(self.within));
        (phi.into(), next)
    }

    fn count(&mut self, counter: Counter) -> Value {
        let (ty, step) = (self.body.ty(counter.phi), counter.step.wrapping_mul(self.lanes.into()));
        let (phi, next) = self.recurrence(self.initial(counter.phi), |this, phi| match ty.is_ptr() {
            true => this.body.before(this.within).offset(phi, step, Flags::empty()),
            false => this.binary(this.within, Opcode::Add, phi, this.cx().int(ty, step)),
        });
        self.scalars.insert(counter.phi.into(), phi);
        next
    }

    fn count_in_lanes(&mut self, counter: Counter, ty: Type) -> Value {
        let (lanes, descends, initial) = (i64::from(self.lanes), self.shape.descends(), self.initial(counter.phi));
        let initial = self.body.before(self.before).cast(Opcode::Trunc, initial, ty);
        let offsets =
            self.constants(ty, |lane| counter.step.wrapping_mul(if descends { lanes - 1 - lane } else { lane }));
        let (start, step) = (self.splat(initial), self.constants(ty, |_| counter.step.wrapping_mul(lanes)));
        let start = self.binary(self.before, Opcode::Add, start, offsets);
        self.recurrence(start, |this, phi| this.binary(this.within, Opcode::Add, phi, step)).0
    }

    fn access(&mut self, Access { inst, stride, .. }: Access) -> Value {
        let (last_lane, align) = (i64::from(self.lanes) - 1, self.body.op(inst).align());
        let (first, descent) = (self.scalar(pointer_of(self.body, inst)), stride.min(0) * last_lane);
        let lowest = self.body.before(self.within).offset(first, descent, Flags::empty());
        let is_turned = (stride < 0) != self.shape.descends();
        let turn = |this: &mut Self, vector| match is_turned {
            true => this.shuffle(this.within, vector, |lane| last_lane - lane),
            false => vector,
        };
        if let &[value] = lane_operands(self.body, inst) {
            let vector = self.vector(value);
            let vector = turn(self, vector);
            return self.like(inst, Op::store(align), &[vector, lowest]);
        }
        let loaded = self.like(inst, Op::load(self.vector_type(lane_type(self.body, inst)), align), &[lowest]);
        turn(self, loaded)
    }

    fn widen(&mut self, inst: Inst, dropped: Flags) -> Value {
        let (mut op, scalars) = (self.body.op(inst), SmallVec::<Value, 4>::from(lane_operands(self.body, inst)));
        let mut operands: SmallVec<Value, 4> = scalars.iter().map(|&operand| self.vector(operand)).collect();
        op.ty = self.vector_type(op.ty);
        if let Some(intrinsic) = op.intrinsic() {
            operands.extend(&self.body.args(inst)[scalars.len()..]);
            let callee = self.env.globals.declare_intrinsic(intrinsic, &[op.ty]);
            operands.insert(0, callee.into());
            op = Op::call(self.env.globals[callee].value_type, op.ty).with_flags(op.flags & Flags::FAST);
        }
        self.like(inst, op.with_flags(op.flags - dropped), &operands)
    }

    fn begin_reduction(&mut self, reduction: &Reduction) -> Value {
        let (cx, ty) = (self.env.cx, self.body.ty(reduction.phi));
        let float = |value| ty.float_kind().map(|kind| cx.float(ty, ApFloat::from_f64(kind, value).bits));
        let neutral = match reduction.fold {
            Fold::Binary(Opcode::And) => cx.all_ones(ty),
            Fold::Binary(Opcode::Mul | Opcode::FMul) => float(1.0).unwrap_or_else(|| cx.int(ty, 1)),
            Fold::Binary(_) => float(-0.0).unwrap_or_else(|| cx.zero(ty)),
            Fold::Extreme(_) => self.initial(reduction.phi),
        };
        let start = self.splat(neutral);
        self.phi(start).into()
    }

    /// Folds the lanes and the initial value into one, after the vector loop.
    fn end_reduction(&mut self, reduction: &Reduction) -> Value {
        use Intrinsic::*;
        let partial = self.vector(self.body.incoming_value(reduction.phi, self.shape.latch()));
        let phi = self.vector(reduction.phi.into()).as_inst().expect("a reduction has a phi");
        self.body.add_incoming(phi, partial, self.body.block_of(self.within));
        let (initial, ty) = (self.initial(reduction.phi), self.body.ty(partial));
        let mut builder = self.body.before(self.after);
        let mut reduce = |intrinsic, args: &[Value]| builder.intrinsic(self.env.globals, intrinsic, &[ty], args);
        match reduction.fold {
            Fold::Binary(opcode @ (Opcode::FAdd | Opcode::FMul)) => {
                let total = reduce(
                    if opcode == Opcode::FAdd { VectorReduceFAdd } else { VectorReduceFMul },
                    &[initial, partial],
                );
                self.body.set_op(total, self.body.op(total).with_flags(Flags::REASSOC));
                total.into()
            }
            Fold::Binary(opcode) => {
                let intrinsic = match opcode {
                    Opcode::Add => VectorReduceAdd,
                    Opcode::Mul => VectorReduceMul,
                    Opcode::And => VectorReduceAnd,
                    Opcode::Or => VectorReduceOr,
                    _ => VectorReduceXor,
                };
                let total = reduce(intrinsic, &[partial]);
                self.binary(self.after, opcode, total.into(), initial)
            }
            Fold::Extreme(SMin) => reduce(VectorReduceSMin, &[partial]).into(),
            Fold::Extreme(SMax) => reduce(VectorReduceSMax, &[partial]).into(),
            Fold::Extreme(UMin) => reduce(VectorReduceUMin, &[partial]).into(),
            Fold::Extreme(_) => reduce(VectorReduceUMax, &[partial]).into(),
        }
    }
}
