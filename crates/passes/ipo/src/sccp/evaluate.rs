//! What each instruction makes of the beliefs about its operands.

use super::guards::Place;
use super::lattice::Lattice::{self, Anything, NonNull, Undef, Unknown};
use super::shared::Message;
use super::solver::{Solution, Solver, field_count};
use ferropt_analysis::facts::{never_wraps, propagates_poison, range_of_op};
use ferropt_analysis::fold;
use ferropt_analysis::query::checked_operation;
use ferropt_ir::range::Range;
use ferropt_ir::{Attr, Const, Flags, GlobalId, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

impl Solver<'_, &mut Solution> {
    pub(super) fn evaluate(&mut self, inst: Inst) {
        let (body, op) = (self.query.body, self.query.body.op(inst));
        let operands = body.operands(inst);
        match op.opcode {
            Opcode::Br => self.take_edge(body.block_of(inst), body.block_operand(inst, 0)),
            Opcode::Store => self.store(inst, operands[0], operands[1]),
            Opcode::Ret => self.give_result(inst, operands),
            Opcode::Load => {
                let belief = self.load(inst, op, operands[0]);
                self.set(inst, self.declared(inst.into(), belief));
            }
            Opcode::Alloca => self.set(
                inst,
                if self.query.env.is_null_valid(op.ty.address_space().unwrap_or(1)) { Anything } else { NonNull },
            ),
            Opcode::Call => self.call(inst, op),
            Opcode::Select | Opcode::InsertValue if field_count(self.query.env, op.ty) > 0 => {
                self.build_struct(inst, op, operands)
            }
            opcode if opcode.is_pure() => self.set(inst, self.compute(inst, op, operands)),
            opcode => {
                if opcode.is_call() {
                    self.call(inst, op);
                } else if !op.ty.is_void() {
                    self.set(inst, Anything);
                }
                if opcode.is_terminator() {
                    self.branch(inst, opcode, operands);
                }
            }
        }
    }

    /// Adds what attributes and metadata promise.
    #[inline]
    pub(super) fn declared(&self, value: Value, belief: Lattice) -> Lattice {
        let (query, ty) = (&self.query, self.query.ty(value));
        let load = query.body.def(value, Opcode::Load);
        if load.is_some_and(|load| query.body.metadata(load).is_empty()) {
            return belief;
        }
        if !ty.is_ptr() {
            return query.declared_range(value).map_or(belief, |range| belief.within(query.cx(), ty, &range));
        }
        let is_non_null = || match load {
            Some(load) => query.body.attachment(load, MdKind::NONNULL).is_some(),
            None => query.attrs_of(value).any(|attrs| {
                attrs.has(Attr::NonNull)
                    || attrs.has(Attr::Dereferenceable) && ty == Type::PTR && !query.env.is_null_valid(0)
            }),
        };
        if belief == Anything && is_non_null() { NonNull } else { belief }
    }

    /// Branching on `undef` or poison is undefined behaviour, so no edge is taken then.
    fn branch(&mut self, inst: Inst, opcode: Opcode, operands: &[Value]) {
        let (body, cx) = (self.query.body, self.query.cx());
        let from = body.block_of(inst);
        let is_decided_by_operand = matches!(opcode, Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr);
        let belief = if is_decided_by_operand { self.belief_at(operands[0], Place::At(inst)) } else { Anything };
        if matches!(belief, Unknown | Undef) {
            return;
        }
        if let (Opcode::CondBr, Some(outcome)) = (opcode, belief.constant().and_then(Value::as_bool)) {
            return self.take_edge(from, body.block_operand(inst, if outcome { 1 } else { 2 }));
        }
        if let (Opcode::Switch, Some(range)) = (opcode, belief.range(cx)) {
            let mut covered = 0u64;
            for (_, target) in
                body.switch_cases(inst).filter(|case| cx.as_int(case.0).is_some_and(|it| range.contains(&it)))
            {
                covered += 1;
                self.take_edge(from, target);
            }
            if range.span().to_u64().is_none_or(|span| span >= covered) {
                self.take_edge(from, body.switch_default(inst));
            }
            return;
        }
        let labelled = match belief.constant().and_then(|address| cx.constant(address)) {
            Some(&Const::BlockAddress { function, label }) if function == self.query.env.id.into() => {
                body.labelled_block(label)
            }
            _ => None,
        };
        body.successors(from)
            .filter(|&to| labelled.is_none_or(|only| only == to))
            .for_each(|to| self.take_edge(from, to));
    }

    fn build_struct(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        if op.opcode == Opcode::Select {
            for &arm in self.live_arms(inst, operands) {
                self.weaken_fields(inst, |solver, index| solver.field(arm, index));
            }
            return;
        }
        let target = self.query.cx().as_u64(operands[2]);
        let is_whole_field = operands.len() == 3 && !self.query.ty(operands[1]).is_struct();
        let inserted = if is_whole_field { self.belief_at(operands[1], Place::At(inst)) } else { Anything };
        self.weaken_fields(inst, |solver, index| {
            if target == Some(index as u64) { inserted } else { solver.field(operands[0], index) }
        });
    }

    fn live_arms<'o>(&self, select: Inst, operands: &'o [Value]) -> &'o [Value] {
        let condition = self.belief_at(operands[0], Place::At(select));
        match condition.constant().and_then(|constant| self.query.cx().unsplat(constant).as_bool()) {
            _ if condition == Unknown => &[],
            Some(true) => &operands[1..2],
            Some(false) => &operands[2..],
            None => &operands[1..],
        }
    }

    /// The result of an operation on its operands alone; a call's first operand is its callee.
    fn compute(&self, inst: Inst, op: Op, operands: &[Value]) -> Lattice {
        let (env, cx, place) = (self.query.env, self.query.cx(), Place::At(inst));
        match op.opcode {
            Opcode::Select => {
                let mut result = Unknown;
                for &arm in self.live_arms(inst, operands) {
                    result.merge(self.belief_at(arm, place), super::lattice::Growth::Free, env.globals);
                }
                return result;
            }
            Opcode::ExtractValue if operands.len() == 2 && self.query.ty(operands[0]).is_struct() => {
                return self.field(operands[0], cx.as_u64(operands[1]).unwrap_or_default() as usize);
            }
            // Any belief is only about a value that is not poison, so only a constant says what freezing gives.
            Opcode::Freeze => {
                let belief = self.solution.belief(env, operands[0]);
                return if belief.constant().is_some_and(|it| self.query.never_undef_or_poison(it)) {
                    belief
                } else {
                    Anything
                };
            }
            _ => {}
        }
        let inputs = if op.opcode == Opcode::Call { &operands[1..] } else { operands };
        let belief = |index: usize| inputs.get(index).map(|&input| self.belief_at(input, place));
        let Some(a) = belief(0) else { return Anything };
        if op.opcode == Opcode::Gep && matches!(a, Anything | NonNull) {
            return self.offset_pointer(op, a);
        }
        let b = belief(1).unwrap_or(a);
        let is_constant = |belief| matches!(belief, Lattice::Const { .. } | Undef | Unknown);
        if a == Unknown && inputs[0].is_local() || b == Unknown && inputs.get(1).is_some_and(|input| input.is_local()) {
            // The operand may stay unknown, which means poison.
            let is_waiting = propagates_poison(op, 1) || op.opcode == Opcode::ExtractValue;
            return if is_waiting { Unknown } else { Anything };
        }
        if is_constant(a) && is_constant(b) {
            let constant = |&operand: &Value| match operand.is_const() {
                true => Some(operand),
                false => self.belief_at(operand, place).replacement(cx, self.query.ty(operand)),
            };
            if let Some(constants) = operands.iter().map(constant).collect::<Option<SmallVec<Value, 4>>>() {
                return fold::constant(env, op, &constants).map_or(Anything, |result| Lattice::of_constant(cx, result));
            }
        }
        match op.opcode {
            Opcode::Gep => self.offset_pointer(op, a),
            Opcode::ICmp => self
                .compare(op, inputs[0], a, b)
                .map_or(Anything, |result| Lattice::of_constant(cx, cx.bool_of(op.ty, result))),
            // That a step does not overflow rules out too few values to be worth following.
            Opcode::Add | Opcode::Sub | Opcode::Xor if (a == Anything || b == Anything) && !op.has(Flags::NUW) => {
                Anything
            }
            opcode
                if a == Anything && b == Anything && !matches!(opcode, Opcode::ZExt | Opcode::SExt | Opcode::Call) =>
            {
                Anything
            }
            _ => {
                let range = |value: Value| self.range_or_full(value, if value == inputs[0] { a } else { b });
                range_of_op(cx, op, operands, range).map_or(Anything, |range| Lattice::of_range(cx, op.ty, &range))
            }
        }
    }

    fn offset_pointer(&self, gep: Op, base: Lattice) -> Lattice {
        let env = self.query.env;
        let cannot_wrap =
            || gep.has(Flags::NUW) || gep.has(Flags::INBOUNDS) && gep.ty == Type::PTR && !env.is_null_valid(0);
        if base != Anything && gep.ty.is_ptr() && base.is_non_null(env.globals) && cannot_wrap() {
            NonNull
        } else {
            Anything
        }
    }

    fn compare(&self, op: Op, left: Value, a: Lattice, b: Lattice) -> Option<bool> {
        let (cx, pred) = (self.query.cx(), op.pred());
        if cx.scalar_type(self.query.ty(left)).is_ptr() {
            let is_null = |belief: Lattice| belief.constant().is_some_and(|it| cx.is_zero(it));
            return (pred.is_equality() && (a == NonNull && is_null(b) || b == NonNull && is_null(a)))
                .then_some(pred == Pred::Ne);
        }
        if (a == Anything || b == Anything) && (pred.is_equality() || a == b) {
            return None;
        }
        self.range_or_full(left, a).compare(pred, &self.range_or_full(left, b))
    }

    /// The shared cell that holds the contents of the variable that `pointer` is.
    fn variable(&self, pointer: Value) -> Option<(GlobalId, usize)> {
        let global = pointer.as_global()?;
        Some((global, self.shared?.contents(global)?))
    }

    /// Reads a shared cell, and asks to hear when it weakens.
    fn subscribe(&mut self, inst: Inst, global: GlobalId) {
        if self.is_first_visit(inst) {
            self.solution.outbox.push(Message::Reads(global, inst));
        }
    }

    fn send(&mut self, global: GlobalId, cell: usize, belief: Lattice) {
        if self.shared.is_some_and(|shared| shared.is_news(cell, belief, self.query.env.globals)) {
            self.solution.outbox.push(Message::Weakens(global, cell as u32, belief));
        }
    }

    fn load(&mut self, inst: Inst, op: Op, pointer: Value) -> Lattice {
        let env = self.query.env;
        if let (Some((global, cell)), Some(shared)) = (self.variable(pointer), self.shared) {
            self.subscribe(inst, global);
            return shared.cell(cell);
        }
        match self.solution.belief(env, pointer) {
            _ if op.is_volatile() => Anything,
            Unknown if !op.ty.is_struct() => Unknown,
            Lattice::Const { value, .. } => {
                fold::load(env, value, op.ty).map_or(Anything, |it| Lattice::of_constant(env.cx, it))
            }
            _ => Anything,
        }
    }

    fn store(&mut self, inst: Inst, value: Value, pointer: Value) {
        if let Some((global, cell)) = self.variable(pointer) {
            let belief = self.belief_at(value, Place::At(inst));
            let globals = self.query.env.globals;
            // The address of a thread-local variable is another constant in each thread.
            let is_per_thread = |constant| {
                fold::resolve(globals, constant)
                    .0
                    .as_global()
                    .is_some_and(|id| globals[id].thread_local != ferropt_ir::ThreadLocal::No)
            };
            self.send(global, cell, if belief.constant().is_some_and(is_per_thread) { Anything } else { belief });
        }
    }

    fn give_result(&mut self, inst: Inst, operands: &[Value]) {
        let env = self.query.env;
        let (Some(&value), Some(cell)) = (operands.first(), self.shared.and_then(|shared| shared.result(env.id)))
        else {
            return;
        };
        match field_count(env, self.query.ty(value)) {
            0 => self.send(env.id, cell, self.belief_at(value, Place::At(inst))),
            count => (0..count).for_each(|index| self.send(env.id, cell + index, self.field(value, index))),
        }
    }

    fn call(&mut self, inst: Inst, op: Op) {
        let (env, body) = (self.query.env, self.query.body);
        let callee = env.called_function(body, inst);
        if let (Some(callee), Some(shared)) = (callee, self.shared)
            && let Some(cells) = shared.params(callee)
        {
            if self.is_first_visit(inst) && !shared.is_entered(callee) {
                self.solution.outbox.push(Message::Enters(callee));
            }
            for (cell, &arg) in cells.zip(body.args(inst)).filter(|&(cell, _)| shared.cell(cell) != Anything) {
                let belief = self.belief_at(arg, Place::At(inst));
                self.send(callee, cell, if matches!(belief, Lattice::Fields(_)) { Anything } else { belief });
            }
        }
        if op.ty.is_void() || self.solution.belief(env, inst.into()) == Anything {
            return;
        }
        let is_struct = field_count(env, op.ty) > 0;
        if let (Some(callee), Some(shared)) = (callee, self.shared)
            && let Some(cell) = shared.result(callee)
        {
            self.subscribe(inst, callee);
            return match is_struct {
                true => self.weaken_fields(inst, |_, index| shared.cell(cell + index)),
                false => self.set(inst, self.declared(inst.into(), shared.cell(cell))),
            };
        }
        if let Some((opcode, signed)) = op.intrinsic().and_then(checked_operation) {
            return self.checked_arithmetic(inst, opcode, signed);
        }
        let is_computed = match op.intrinsic() {
            Some(Intrinsic::IsConstant) => false,
            Some(Intrinsic::VScale) => {
                let range = self.query.vscale_range(self.query.width(inst.into()));
                return self.set(inst, Lattice::of_range(env.cx, op.ty, &range));
            }
            Some(which) => which.memory().is_none(),
            None => {
                op.opcode == Opcode::Call
                    && op.ty.is_float()
                    && ferropt_analysis::LibFunc::of_call(env, body, inst).is_some_and(|it| it.is_math())
            }
        };
        let belief =
            if is_computed && !op.has(Flags::BUNDLES) { self.compute(inst, op, body.operands(inst)) } else { Anything };
        self.set(inst, self.declared(inst.into(), belief));
    }

    fn checked_arithmetic(&mut self, inst: Inst, opcode: Opcode, signed: bool) {
        let (cx, args) = (self.query.cx(), self.query.body.args(inst));
        let beliefs = [0, 1].map(|index| self.belief_at(args[index], Place::At(inst)));
        if beliefs.contains(&Unknown) {
            return;
        }
        let ty = self.query.ty(args[0]);
        let [a, b] = beliefs.map(|belief| self.range_or_full(args[0], belief));
        let exact = a.as_single().zip(b.as_single()).and_then(|(a, b)| {
            let call = self.query.body.op(inst);
            ferropt_ir::fold::intrinsic(
                cx,
                call.intrinsic()?,
                call.ty,
                &[cx.ap_int(ty, a.clone()), cx.ap_int(ty, b.clone())],
            )
        });
        if let Some(pair) = exact {
            return self.weaken_fields(inst, |solver, index| solver.field(pair, index));
        }
        let no_wrap = never_wraps(opcode, &a, &b);
        let flag = if if signed { no_wrap.signed } else { no_wrap.unsigned } {
            Lattice::of_constant(cx, cx.zero(cx.with_scalar_type(ty, Type::I1)))
        } else {
            Anything
        };
        let result =
            range_of_op(cx, Op::new(opcode, ty), args, |arg| if arg == args[0] { a.clone() } else { b.clone() });
        let result = result.map_or(Anything, |range| Lattice::of_range(cx, ty, &range));
        self.weaken_fields(inst, |_, index| [result, flag][index]);
    }
}

impl<S: std::ops::Deref<Target = Solution>> Solver<'_, S> {
    /// The range in `belief`, which is about an integer of the type of `value`.
    pub fn range_or_full(&self, value: Value, belief: Lattice) -> Range {
        belief.range(self.query.cx()).unwrap_or_else(|| Range::full(self.query.width(value)))
    }
}
