//! What the tasks of one `cgscc(...)` share, and how it is taken from the module and put back.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::AcqRel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ferropt_analysis::LibFunc;
use ferropt_ir::{Attr, AttrList, Body, Flags, GlobalId, Globals, IdMap, IdSet, Module, Symbol};
use ferropt_pass::Run;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::order::Order;
use super::schedule::Schedule;
use super::task::{Scratch, Task};
use super::{Cgscc, CgsccStep, forced};
use crate::function_attrs;
use crate::inline::{Callee, Compatibility};
use crate::references::{Reference, References, Users, direct_calls};

/// Larger cycles always hold a function that could do anything.
const INFERRED_CYCLE_SIZE: usize = 64;

/// What stays of a task.
pub(super) struct Outcome {
    pub learned: AttrList,
    pub references: Box<[Reference]>,
    /// Whether the function passes have yet to run.
    pub is_deferred: bool,
    pub time: Duration,
}

/// One function.
pub(super) struct Slot {
    /// The body until its task starts.
    pub pending: Mutex<Option<Box<Body>>>,
    /// The function from the end of its task until nothing refers to it.
    pub finished: Mutex<Option<Arc<Callee>>>,
    pub outcome: OnceLock<Outcome>,
    /// The globals that refer to it, plus one until it is finished, plus one if it must stay.
    holds: AtomicU32,
    /// The ranks of its cycle, if attributes are inferred for that as a whole. The first member's task does it.
    pub cycle: Option<Range<usize>>,
    pub cycle_attrs: OnceLock<AttrList>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// All but the headers, which stay in the module.
pub(super) struct Phase {
    pub order: Order,
    pub references: References,
    pub users: Users,
    /// By rank.
    pub slots: Vec<Slot>,
    pub schedule: Schedule,
    pub compatibility: Compatibility,
    pub infers: bool,
    pub may_defer: bool,
}

impl Phase {
    pub(super) fn run(passes: &Cgscc, module: &mut Module, run: &Run) {
        let threads = rayon::current_num_threads();
        let phase = run.time("(call graph)", || Self::new(passes, module, threads == 1));
        let globals = &module.globals;
        (0..threads).into_par_iter().with_max_len(1).for_each(|_| {
            let mut scratch = Scratch::default();
            while let Some(claim) = phase.schedule.next() {
                Task::run(&phase, &passes.0, globals, run, &mut scratch, claim, 0);
            }
        });
        if run.clock().is_some() {
            let time = |rank: usize| phase.slots[rank].outcome.get().map_or(Duration::ZERO, |outcome| outcome.time);
            run.parallel_phase((0..phase.slots.len()).map(time).sum(), phase.schedule.critical_path(time));
        }
        let is_deferred = |id: &GlobalId| phase.outcome_of(*id).is_some_and(|outcome| outcome.is_deferred);
        let deferred: IdSet<GlobalId> = phase.order.functions.iter().copied().filter(is_deferred).collect();
        run.time("(call graph)", || phase.write_back(module, run));
        if let Some(pipeline) = passes.after_inlining() {
            pipeline.run_on_module(module, run, |id| deferred.contains(id));
        }
    }

    fn new(passes: &Cgscc, module: &mut Module, in_order: bool) -> Self {
        let concerned = passes.only_inlines_marked().then(|| forced::concerned_functions(module));
        let is_concerned = |id| concerned.as_ref().is_none_or(|concerned| concerned.contains(id));
        let references = References::scan_some_bodies(module, is_concerned);
        let users = references.users(&module.globals);
        let order = Order::new(module, &references, &users, is_concerned);
        let removable = removable_functions(passes, &module.globals, &order, &users);
        let slot = |&id: &GlobalId| {
            let body = module.take_body(id);
            let holders = users.of(id).iter().filter(|user| **user != id).count() as u32;
            let holds = AtomicU32::new(holders + 1 + u32::from(!removable.contains(id)));
            let (finished, outcome, cycle_attrs) = Default::default();
            Slot { pending: Mutex::new(body), finished, outcome, holds, cycle: None, cycle_attrs }
        };
        let mut slots: Vec<Slot> = order.functions.iter().map(slot).collect();
        let mut dependants = vec![Vec::new(); slots.len()];
        for (rank, &id) in order.functions.iter().enumerate() {
            let needed = references.of(id).iter().filter_map(|reference| order.rank(reference.target));
            needed.filter(|needed| *needed < rank).for_each(|needed| dependants[needed].push(rank as u32));
        }
        let infers = passes.has(|step| matches!(step, CgsccStep::InferAttributes));
        for cycle in order.cycles.iter().filter(|cycle| infers && cycle.len() <= INFERRED_CYCLE_SIZE) {
            if order.functions[cycle.clone()].iter().all(|&id| function_attrs::may_infer(&module.globals, id)) {
                slots[cycle.clone()].iter_mut().for_each(|slot| slot.cycle = Some(cycle.clone()));
                dependants[cycle.start].extend(cycle.clone().skip(1).map(|rank| rank as u32));
            }
        }
        let weight = |rank: usize| lock(&slots[rank].pending).as_ref().map_or(0, |body| body.inst_count() as u64);
        let schedule = Schedule::new(dependants, weight, in_order);
        Self {
            order,
            references,
            users,
            slots,
            schedule,
            compatibility: Compatibility::default(),
            infers,
            may_defer: passes.after_inlining().is_some(),
        }
    }

    fn outcome_of(&self, id: GlobalId) -> Option<&Outcome> {
        self.slots[self.order.rank(id)?].outcome.get()
    }

    fn held_by(&self, user: usize, references: &[Reference]) -> impl Iterator<Item = usize> {
        references.iter().filter_map(|reference| self.order.rank(reference.target)).filter(move |rank| *rank != user)
    }

    /// Publishes a task's result, and frees the functions that nothing can reach any more.
    pub(super) fn finish(&self, rank: usize, function: Callee, outcome: Outcome) {
        for held in self.held_by(rank, &outcome.references) {
            self.slots[held].holds.fetch_add(1, AcqRel);
        }
        let mut released: Vec<usize> = self.held_by(rank, self.references.of(function.id)).chain([rank]).collect();
        *lock(&self.slots[rank].finished) = Some(Arc::new(function));
        _ = self.slots[rank].outcome.set(outcome);
        while let Some(rank) = released.pop() {
            let slot = &self.slots[rank];
            if slot.holds.fetch_sub(1, AcqRel) == 1 {
                lock(&slot.finished).take();
                released
                    .extend(slot.outcome.get().into_iter().flat_map(|outcome| self.held_by(rank, &outcome.references)));
            }
        }
    }

    fn write_back(self, module: &mut Module, run: &Run) {
        let mut learned: IdMap<GlobalId, AttrList> = IdMap::new(module.globals.bound(), AttrList::EMPTY);
        let mut dead = IdSet::new(module.globals.bound());
        for (slot, &id) in self.slots.iter().zip(&self.order.functions) {
            match lock(&slot.finished).take().and_then(Arc::into_inner) {
                Some(Callee { header, body, .. }) => {
                    module.globals[id] = header;
                    module.restore_body(id, body);
                    learned[id] = slot.outcome.get().map_or(AttrList::EMPTY, |outcome| outcome.learned);
                }
                None => {
                    run.count("inline", "functions removed", 1);
                    dead.insert(id);
                }
            }
        }
        module.remove_globals(|id, _| dead.contains(id));
        if self.infers {
            let globals = &module.globals;
            let is_annotated = |id: GlobalId| {
                let outcome = self.outcome_of(id);
                outcome.is_some_and(|outcome| outcome.references.iter().any(|used| !learned[used.target].is_empty()))
            };
            module.bodies.par_iter_mut().filter(|entry| is_annotated(entry.0)).for_each_init(
                FxHashMap::default,
                |known, (id, body)| {
                    for (call, callee) in direct_calls(body).into_iter().filter(|entry| !learned[entry.1].is_empty()) {
                        let op = body.op(call);
                        if !op.has(Flags::BUNDLES) && globals.env(id).called_function(body, call).is_some() {
                            let weaken = || function_attrs::weaken(globals.cx(), op.attrs(), learned[callee]);
                            body.set_op(
                                call,
                                op.with_attrs(*known.entry((op.attrs(), learned[callee])).or_insert_with(weaken)),
                            );
                        }
                    }
                },
            );
        }
    }
}

/// The functions that go once their last use is inlined.
fn removable_functions(passes: &Cgscc, globals: &Globals, order: &Order, users: &Users) -> IdSet<GlobalId> {
    let weighs = passes.has(|step| matches!(step, CgsccStep::Inline(Some(_))));
    let inlines = passes.has(|step| matches!(step, CgsccStep::Inline(_)));
    let mut members: FxHashMap<Symbol, u32> = FxHashMap::default();
    globals.iter().filter_map(|(_, global)| global.comdat).for_each(|comdat| *members.entry(comdat).or_default() += 1);
    let is_removable = |&id: &GlobalId| {
        let global = &globals[id];
        let is_forced = globals.cx().fn_has(global.attrs, Attr::AlwaysInline);
        (inlines && is_forced || weighs && !users.of(id).is_empty())
            && global.linkage.is_discardable()
            // A pass may move an address out of a body, into a new table.
            && !users.usage(id).is_address_taken
            && global.comdat.is_none_or(|comdat| members[&comdat] == 1)
            // A pass may make a new call of a library function.
            && (global.linkage.is_local() || LibFunc::of_global(globals, id).is_none())
    };
    order.functions.iter().copied().filter(is_removable).collect()
}
