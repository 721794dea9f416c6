//! `early-cse`: one cheap walk that removes what a dominating instruction has already computed, loaded or stored.
//!
//! ```text
//! store i32 %x, ptr %p              store i32 %x, ptr %p
//! %a = load i32, ptr %p      =>     %b = add i32 %x, %y
//! %b = add i32 %a, %y               %d = mul i32 %b, %b
//! %c = add i32 %y, %x
//! %d = mul i32 %b, %c
//! ```
//!
//! Memory has a generation, which any write and any join of control flow ends. Two accesses through the same pointer in
//! one generation see the same bytes. With `<memssa>`, alias analysis gets a say when the generations differ.

use ferropt_analysis::alias::{AliasAnalysis, any_effect};
use ferropt_analysis::memory_ssa::MemorySsa;
use ferropt_ir::{Body, Env, IdMap, Inst, MdKind, Opcode, Ordering, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};

use crate::numbering::{Expression, Numbering, Row, Strength, Verdict, has_repeats};
use ferropt_utils::bulk::is_fill;

pub const PASS: PassInfo = PassInfo::function("early-cse", "Removes trivially redundant instructions", |params, _| {
    let uses_memory_ssa = params.switch("memssa").unwrap_or(false);
    let strength = if params.has("shallow") { Strength::Shallow } else { Strength::Light };
    Ok(Box::new(EarlyCse { uses_memory_ssa, strength }))
});

struct EarlyCse {
    strength: Strength,
    uses_memory_ssa: bool,
}

impl FunctionPass for EarlyCse {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.inst_count() == body.block_count() || self.strength == Strength::Shallow && !has_repeats(body) {
            return;
        }
        let mut walk = Walk {
            values: Numbering::new(env, body, self.strength),
            uses_memory_ssa: self.uses_memory_ssa,
            memory: None,
            generation: 0,
            generations: 0,
            unread_store: None,
        };
        let order = walk.values.order.clone();
        let mut generation_at_end = IdMap::new(body.block_bound(), 0);
        for &block in order.preorder() {
            match body.single_pred(block) {
                Some(pred) => walk.generation = generation_at_end[pred],
                None => walk.start_generation(),
            }
            walk.unread_store = None;
            walk.values.enter(body, block);
            let mut cursor = body.first_inst(block);
            while let Some(inst) = cursor {
                cursor = body.next_inst(inst);
                walk.visit(body, inst);
            }
            walk.values.leave(body);
            generation_at_end[block] = walk.generation;
        }
        run.count("early-cse", "instructions removed", walk.values.finish(body));
    }
}

struct Walk<'m> {
    values: Numbering<'m>,
    uses_memory_ssa: bool,
    /// Built at the first question.
    memory: Option<(MemorySsa, AliasAnalysis<'m>)>,
    generation: u32,
    generations: u32,
    /// The last store of this block, while nothing can have seen it.
    unread_store: Option<Inst>,
}

impl Walk<'_> {
    fn start_generation(&mut self) {
        self.generations += 1;
        self.generation = self.generations;
    }

    #[inline]
    fn visit(&mut self, body: &mut Body, inst: Inst) {
        match self.values.visit(body, inst) {
            Verdict::Gone | Verdict::Unique => {}
            Verdict::New(row) => {
                self.values.record(row, inst, 0);
                if body.opcode(inst) == Opcode::Call {
                    self.pass_effects(body, inst);
                }
            }
            Verdict::ReadingCall => self.visit_reading_call(body, inst),
            Verdict::Other => match body.opcode(inst) {
                Opcode::Load => self.visit_load(body, inst),
                Opcode::Store => self.visit_store(body, inst),
                Opcode::Phi | Opcode::Br | Opcode::CondBr | Opcode::Alloca => {}
                Opcode::Call if self.only_overwrites(body, inst) => self.visit_writing_call(body, inst),
                _ => self.pass_effects(body, inst),
            },
        }
    }

    fn pass_effects(&mut self, body: &Body, inst: Inst) {
        let env = self.values.env;
        let effect = any_effect(env, body, inst);
        if self.unread_store.is_some() && (effect.reads() || env.may_unwind(body, inst)) {
            self.unread_store = None;
        }
        // Later reads may move up across a release.
        let only_releases = body.opcode(inst) == Opcode::Fence && body.op(inst).ordering() == Ordering::Release;
        if effect.writes() && !only_releases {
            self.start_generation();
        }
    }

    fn visit_reading_call(&mut self, body: &mut Body, call: Inst) {
        let row = self.values.table.row(&Expression::of(body, call));
        let earlier = self.unchanged_source(body, row, call).filter(|&it| !self.values.env.may_write(body, it));
        if !earlier.is_some_and(|earlier| self.values.merge(body, call, earlier.into())) {
            self.values.record(row, call, self.generation);
            self.unread_store = None;
        }
    }

    /// Whether a call, such as a `memset`, reads nothing, so that repeating it changes nothing.
    fn only_overwrites(&self, body: &Body, call: Inst) -> bool {
        let env = self.values.env;
        match body.intrinsic(call) {
            Some(_) => is_fill(body, call),
            None => {
                !env.may_read(body, call)
                    && env.called_function(body, call).is_some_and(|callee| !env.globals.has_reserved_name(callee))
                    && !body.ty(call).is_ptr()
                    && body.bundles(call).is_empty()
            }
        }
    }

    fn visit_writing_call(&mut self, body: &mut Body, call: Inst) {
        let row = self.values.table.row(&Expression::of(body, call));
        let earlier = self.values.table.find(body, row, &self.values.order, self.values.block);
        // Attributes of the call sites may tell two calls of one function apart.
        let has_written = |value: Value| value.as_inst().is_some_and(|it| self.values.env.may_write(body, it));
        let earlier = earlier.filter(|earlier| earlier.generation == self.generation && has_written(earlier.value));
        if !earlier.is_some_and(|earlier| self.values.merge(body, call, earlier.value)) {
            self.pass_effects(body, call);
            self.values.record(row, call, self.generation);
        }
    }

    fn visit_load(&mut self, body: &mut Body, load: Inst) {
        let op = body.op(load);
        let row = self.values.table.row(&Expression::contents(op.ty, body.operand(load, 0)));
        if !op.is_unordered() {
            self.start_generation();
        } else if let Some(source) = self.unchanged_source(body, row, load) {
            if body.opcode(source) == Opcode::Load {
                self.values.merge(body, load, source.into());
            } else {
                self.values.replace(body, load, body.operand(source, 0));
            }
            return;
        }
        self.unread_store = None;
        self.values.record(row, load, self.generation);
    }

    fn visit_store(&mut self, body: &mut Body, store: Inst) {
        let (op, value, pointer) = (body.op(store), body.operand(store, 0), body.operand(store, 1));
        let row = self.values.table.row(&Expression::contents(body.ty(value), pointer));
        let holds_value = |source: Value| {
            source == value || body.def(source, Opcode::Store).is_some_and(|store| body.operand(store, 0) == value)
        };
        if op.is_unordered()
            && self
                .values
                .table
                .find(body, row, &self.values.order, self.values.block)
                .is_some_and(|found| holds_value(found.value))
            && self.unchanged_source(body, row, store).is_some()
        {
            return self.values.erase(body, store);
        }
        if let Some(earlier) = self.unread_store.filter(|_| op.is_unordered())
            && body.operand(earlier, 1) == pointer
            && body.ty(body.operand(earlier, 0)) == body.ty(value)
        {
            self.values.erase(body, earlier);
        }
        self.start_generation();
        self.unread_store = op.is_unordered().then_some(store);
        self.values.record(row, store, self.generation);
    }

    /// The dominating access in a row, if the memory that `access` is about has not changed since.
    #[inline]
    fn unchanged_source(&mut self, body: &Body, row: Row, access: Inst) -> Option<Inst> {
        let found = self.values.table.find(body, row, &self.values.order, self.values.block)?;
        let source = found.value.as_inst()?;
        let is_atomic = |inst| !body.opcode(inst).is_call() && body.op(inst).ordering() != Ordering::NotAtomic;
        let is_invariant = |inst| body.attachment(inst, MdKind::INVARIANT_LOAD).is_some();
        if is_atomic(access) && !is_atomic(source) {
            return None;
        }
        let is_unchanged = found.generation == self.generation
            || is_invariant(access)
            || is_invariant(source)
            || self.uses_memory_ssa && self.is_unchanged_since(body, source, access);
        is_unchanged.then_some(source)
    }

    fn is_unchanged_since(&mut self, body: &Body, source: Inst, access: Inst) -> bool {
        let env = self.values.env;
        let (ssa, aa) = self.memory.get_or_insert_with(|| (MemorySsa::new(env, body), AliasAnalysis::new(env)));
        if std::mem::take(&mut self.values.has_dropped_flags) {
            aa.forget_addresses();
        }
        if body.opcode(access) != Opcode::Store {
            return ssa.is_result_unchanged_since(aa, body, source, access);
        }
        // A store may give memory a new type, so its own type rules no earlier write out.
        let location = aa.location(body, access).without_tags();
        ssa.is_unchanged_between(aa, body, source, access, &location)
    }
}
