//! The work on one function.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ferropt_ir::{Attr, AttrList, AttrSet, Body, Env, Flags, Global, GlobalId, Globals, Inst, Opcode};
use ferropt_pass::Run;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::CgsccStep;
use super::phase::{Outcome, Phase, lock};
use super::schedule::Claim;
use crate::function_attrs::{self, Effects};
use crate::inline::{Callee, Inliner, Policy, Surroundings, Tally, Walker, drop_idle_scopes};
use crate::references::{Scanner, direct_calls};

/// What a thread keeps from task to task.
#[derive(Default)]
pub(super) struct Scratch {
    scanner: Scanner,
    walker: Walker,
    strengthened: FxHashMap<(AttrList, AttrList), AttrList>,
}

pub(super) struct Task<'t> {
    phase: &'t Phase,
    steps: &'t [CgsccStep],
    globals: &'t Globals,
    run: &'t Run,
    scratch: &'t mut Scratch,
    rank: usize,
    id: GlobalId,
    nesting: usize,
    learned: AttrList,
    /// Whether function passes have made a call direct since the last round.
    has_new_callees: bool,
    last_call_depth: u32,
    /// Known only once the inliner has looked.
    are_calls_direct: bool,
    has_inlined: bool,
    /// Set if the function passes are left to the caller, to how much of the code they have seen already.
    deferred: Option<usize>,
}

impl<'t> Task<'t> {
    pub(super) fn run(
        phase: &'t Phase,
        steps: &'t [CgsccStep],
        globals: &'t Globals,
        run: &'t Run,
        scratch: &'t mut Scratch,
        claim: Claim<'_>,
        nesting: usize,
    ) {
        let (rank, start) = (claim.task, run.clock());
        let (id, slot) = (phase.order.functions[rank], &phase.slots[rank]);
        let learned = AttrList::EMPTY;
        let mut task = Self {
            phase,
            steps,
            globals,
            run,
            scratch,
            rank,
            id,
            nesting,
            learned,
            has_new_callees: false,
            last_call_depth: 0,
            are_calls_direct: false,
            has_inlined: false,
            deferred: None,
        };
        let mut header = globals[id].clone();
        if let Some(cycle) = slot.cycle.clone() {
            if cycle.start == rank {
                task.infer_for_cycle(cycle);
            }
            task.learn(&mut header, slot.cycle_attrs.get().copied().unwrap_or_default());
        }
        let mut body = lock(&slot.pending).take().expect("a task runs once");
        let version = body.version();
        if task.has_work() {
            body.with_room(|body| {
                if task.calls_annotated_functions() {
                    task.annotate_all(body);
                }
                task.run_steps(steps, body, &mut header, false);
                if task.has_inlined && body.count_of(Opcode::Call) != 0 {
                    drop_idle_scopes(body, globals.cx());
                }
            });
        }
        let references = match body.version() == version && slot.cycle.is_none() {
            true => phase.references.of(id).into(),
            false => task.scratch.scanner.scan(globals, &header, Some(&body)),
        };
        let time = start.map_or(Duration::ZERO, |start| start.elapsed());
        let (is_deferred, settled_size) = (task.deferred.is_some(), task.deferred.unwrap_or(body.inst_count()));
        let function = Callee::new(id, header, body, task.last_call_depth, settled_size);
        phase.finish(rank, function, Outcome { learned: task.learned, references, is_deferred, time });
    }

    /// False for most functions when only `alwaysinline` counts.
    fn has_work(&self) -> bool {
        let is_marked = |callee: GlobalId| self.globals.cx().fn_has(self.globals[callee].attrs, Attr::AlwaysInline);
        !matches!(self.steps, [CgsccStep::Inline(None)])
            || self.phase.references.of(self.id).iter().any(|used| used.is_forced || is_marked(used.target))
    }

    fn env<'h>(&self, header: &'h Global) -> Env<'h>
    where
        't: 'h,
    {
        Env { function: header, ..self.globals.env(self.id) }
    }

    /// A repeat ends at once if it inlines nothing.
    fn run_steps(&mut self, steps: &[CgsccStep], body: &mut Body, header: &mut Global, is_repeat: bool) {
        for step in steps {
            match step {
                CgsccStep::Inline(policy) => {
                    if self.inline(body, header, policy.as_ref()) == 0 && is_repeat {
                        return;
                    }
                }
                CgsccStep::InferAttributes if function_attrs::may_infer(self.globals, self.id) => {
                    let (mut learned, env) = (AttrList::EMPTY, self.env(header));
                    self.run
                        .step("function-attrs", false, body, env, |body| learned = function_attrs::infer(body, env));
                    self.learn(header, learned);
                }
                CgsccStep::InferAttributes => {}
                CgsccStep::Functions(_) if self.deferred.is_some() => {}
                CgsccStep::Functions(pipeline) => {
                    let before = (!self.are_calls_direct).then(|| Calls::of(body)).filter(|calls| calls.indirect != 0);
                    pipeline.run(body, self.env(header), self.run);
                    if before.is_some_and(|before| before.has_gained_callees(&Calls::of(body), self)) {
                        self.has_new_callees = true;
                        self.annotate_all(body);
                    }
                }
                CgsccStep::Devirtualize(repeats, inner) => {
                    for round in 0..=*repeats {
                        self.has_new_callees = false;
                        self.run_steps(inner, body, header, round != 0);
                        if !self.has_new_callees {
                            break;
                        }
                    }
                }
            }
        }
    }

    fn inline(&mut self, body: &mut Body, header: &mut Global, policy: Option<&Policy>) -> usize {
        if body.count_of(Opcode::Call) + body.count_of(Opcode::Invoke) == 0 {
            self.are_calls_direct = true;
            return 0;
        }
        let (phase, globals, id, run) = (self.phase, self.globals, self.id, self.run);
        let name = if policy.is_some() { "inline" } else { "always-inline" };
        let (before, mut walker, mut tally) =
            (header.clone(), std::mem::take(&mut self.scratch.walker), Tally::default());
        run.step_on_header(name, policy.is_none(), body, self.env(&before), |body| {
            let (compatibility, walker) = (&phase.compatibility, &mut walker);
            tally = Inliner { globals, id, header, policy, compatibility, walker, surroundings: self, run }.run(body);
            &*{ header }
        });
        self.scratch.walker = walker;
        self.last_call_depth = self.last_call_depth.max(tally.last_call_depth);
        self.are_calls_direct = tally.are_calls_direct;
        if policy.is_some() && !self.has_inlined && self.can_leave_to_caller(body, &before, tally.moved_size) {
            self.deferred = Some(tally.moved_size);
        }
        self.has_inlined |= tally.calls != 0;
        run.count("inline", "calls inlined", tally.calls);
        tally.calls
    }

    /// In a chain of functions that are each called once, the same code would be optimized again at every link. A link
    /// that is mostly optimized code from below waits for its caller, or for the end of the phase if it is not inlined.
    fn can_leave_to_caller(&self, body: &Body, header: &Global, settled_size: usize) -> bool {
        let users = &self.phase.users;
        let is_later = |user: &GlobalId| self.phase.order.rank(*user) > Some(self.rank);
        self.phase.may_defer
            && 2 * settled_size >= body.inst_count()
            && users.usage(self.id).calls == 1
            && users.knows_all_calls(self.globals, self.id)
            && users.of(self.id).iter().all(is_later)
            && !self.globals.cx().fn_attrs(header.attrs).has_any(&[Attr::NoInline, Attr::AlwaysInline, Attr::Cold])
    }

    fn learn(&mut self, header: &mut Global, learned: AttrList) {
        header.attrs = self.strengthen(header.attrs, learned);
        self.learned = self.strengthen(self.learned, learned);
    }

    fn strengthen(&mut self, list: AttrList, learned: AttrList) -> AttrList {
        if learned.is_empty() {
            return list;
        }
        let strengthen = || function_attrs::strengthen(self.globals.cx(), list, learned);
        *self.scratch.strengthened.entry((list, learned)).or_insert_with(strengthen)
    }

    /// The other members wait for this task, so their bodies are free to read and annotate.
    fn infer_for_cycle(&mut self, cycle: Range<usize>) {
        let (phase, cx) = (self.phase, self.globals.cx());
        let mut effects = Effects::NONE;
        for rank in cycle.clone() {
            let mut pending = lock(&phase.slots[rank].pending);
            let body = pending.as_mut().expect("the cycle has not started");
            self.annotate_all(body);
            let is_member = |callee| phase.order.rank(callee).is_some_and(|rank| cycle.contains(&rank));
            effects.add(body, self.globals.env(phase.order.functions[rank]), is_member);
        }
        let attrs = cx.attr_list(cx.attr_set(effects.attrs()), AttrSet::EMPTY, &[]);
        phase.slots[cycle].iter().for_each(|slot| _ = slot.cycle_attrs.set(attrs));
    }

    fn calls_annotated_functions(&mut self) -> bool {
        let phase = self.phase;
        let called = phase.references.of(self.id).iter().filter(|reference| reference.calls != 0);
        phase.infers && called.map(|reference| reference.target).any(|callee| !self.learned_of(callee).is_empty())
    }

    /// What this task may know of a function beyond its old header.
    fn learned_of(&mut self, function: GlobalId) -> AttrList {
        let slots = &self.phase.slots;
        let learned = match self.phase.order.rank(function) {
            Some(rank) if rank < self.rank => self.wait_for(rank).map(|outcome| outcome.learned),
            Some(rank) if slots[rank].cycle == slots[self.rank].cycle => slots[rank].cycle_attrs.get().copied(),
            _ => None,
        };
        learned.unwrap_or_default()
    }

    fn annotate_all(&mut self, body: &mut Body) {
        if self.phase.infers {
            direct_calls(body).into_iter().for_each(|(call, _)| self.annotate(body, call));
        }
    }

    /// The outcome of an earlier task. `None` only if the phase has failed.
    fn wait_for(&mut self, rank: usize) -> Option<&'t Outcome> {
        let outcome = &self.phase.slots[rank].outcome;
        while outcome.get().is_none()
            && let Some(claim) = self.phase.schedule.next_until(rank, self.nesting)
        {
            Task::run(self.phase, self.steps, self.globals, self.run, self.scratch, claim, self.nesting + 1);
        }
        outcome.get()
    }
}

impl Surroundings for Task<'_> {
    fn callee(&mut self, function: GlobalId) -> Option<Arc<Callee>> {
        let rank = self.phase.order.rank(function).filter(|rank| *rank < self.rank)?;
        self.wait_for(rank)?;
        lock(&self.phase.slots[rank].finished).clone()
    }

    fn is_sole_user(&mut self, function: GlobalId) -> bool {
        let (phase, id, own_rank) = (self.phase, self.id, self.rank);
        let mut others =
            phase.users.of(function).iter().filter(|user| **user != id).map(|user| phase.order.rank(*user));
        let has_let_go = |outcome: &Outcome| outcome.references.iter().all(|reference| reference.target != function);
        phase.users.knows_all_calls(self.globals, function)
            && others.clone().all(|rank| rank.is_some_and(|rank| rank < own_rank))
            && others.all(|rank| rank.and_then(|rank| self.wait_for(rank)).is_some_and(has_let_go))
    }

    #[inline]
    fn annotate(&mut self, body: &mut Body, call: Inst) {
        let Some(callee) = body.direct_callee(call).filter(|_| self.phase.infers) else { return };
        let (op, learned) = (body.op(call), self.learned_of(callee));
        if !learned.is_empty() && !op.has(Flags::BUNDLES) && op.inner_type == self.globals[callee].value_type {
            body.set_op(call, op.with_attrs(self.strengthen(op.attrs(), learned)));
        }
    }
}

/// Enough about a body's calls to tell later whether one became direct.
struct Calls {
    indirect: usize,
    direct: SmallVec<(Inst, GlobalId), 16>,
}

impl Calls {
    fn of(body: &Body) -> Self {
        let all = [Opcode::Call, Opcode::Invoke, Opcode::CallBr].map(|opcode| body.count_of(opcode));
        let mut direct = direct_calls(body);
        let indirect = all.iter().sum::<usize>().saturating_sub(direct.len());
        direct.retain(|entry| body.intrinsic(entry.0).is_none());
        Self { indirect, direct }
    }

    fn has_gained_callees(&self, after: &Self, task: &Task<'_>) -> bool {
        let known: FxHashSet<GlobalId> = self.direct.iter().map(|entry| entry.1).collect();
        after.direct.iter().any(|(_, callee)| !known.contains(callee) && task.phase.order.rank(*callee).is_some())
            || after.indirect < self.indirect && after.direct.len() > self.direct.len()
    }
}
