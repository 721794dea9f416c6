//! Solving across functions: parameters, results and variables are cells that all functions share.
//!
//! The work goes in rounds. In each, the functions that have news resume side by side, reading the cells as they were
//! at its start; then their messages are applied in a fixed order. So the result does not depend on threads.

use super::lattice::{Growth, Lattice};
use super::solver::{Solution, Solver, field_count};
use ferropt_ir::{Attr, Attrs, GlobalId, Globals, IdMap, IdSet, Inst, Module};
use rayon::prelude::*;
use std::ops::Range;

/// A round of fewer functions is not worth waking threads for.
const MIN_PARALLEL: usize = 32;
const GROWTH: Growth = Growth::Limited(8);

#[derive(Clone)]
pub enum Message {
    /// A live call reaches the function.
    Enters(GlobalId),
    /// The instruction depends on the function's result, or on the variable's contents.
    Reads(GlobalId, Inst),
    /// A cell of the global must admit this belief.
    Weakens(GlobalId, u32, Lattice),
}

/// The cells of a global that is followed.
#[derive(Clone, Default)]
struct Cells {
    /// A function's parameters, if all of its calls are known.
    params: Option<Range<u32>>,
    /// The first cell of a function's result.
    result: Option<u32>,
    /// A variable's contents, if it is only ever loaded and stored.
    contents: Option<u32>,
}

pub struct Shared {
    cells: Vec<Lattice>,
    of: IdMap<GlobalId, Cells>,
    entered: IdSet<GlobalId>,
}

/// One function's part in a round.
struct Task {
    function: GlobalId,
    solution: Option<Box<Solution>>,
    /// Instructions that read a cell which has weakened.
    stale: Vec<Inst>,
}

impl Shared {
    pub fn new(globals: &Globals) -> Self {
        Self {
            cells: Vec::new(),
            of: IdMap::new(globals.bound(), Cells::default()),
            entered: IdSet::new(globals.bound()),
        }
    }

    fn add_cells(&mut self, beliefs: impl Iterator<Item = Lattice>) -> Range<u32> {
        let start = self.cells.len() as u32;
        self.cells.extend(beliefs);
        start..self.cells.len() as u32
    }

    /// Lets the callers of a function see what it returns.
    pub fn follow_result(&mut self, globals: &Globals, function: GlobalId) {
        let ty = globals.cx().signature(globals[function].value_type).0;
        if !ty.is_void() {
            let count = field_count(globals.env(function), ty).max(1);
            self.of[function].result = Some(self.add_cells(std::iter::repeat_n(Lattice::Unknown, count)).start);
        }
    }

    /// Lets a function see what it is passed. It is dead until a live call reaches it.
    pub fn follow_params(&mut self, globals: &Globals, function: GlobalId) {
        let env = globals.env(function);
        // Such a parameter is not the pointer that was passed, but a copy's, or a register.
        let is_opaque = |attrs: &Attrs| attrs.has_any(Attrs::PASSED_IN_MEMORY) || attrs.has(Attr::SwiftError);
        let params = 0..env.cx.signature(env.function.value_type).1.len();
        let beliefs =
            params.map(|index| if is_opaque(env.param_attrs(index)) { Lattice::Anything } else { Lattice::Unknown });
        self.of[function].params = Some(self.add_cells(beliefs));
    }

    pub fn follow_contents(&mut self, variable: GlobalId, initial: Lattice) {
        self.of[variable].contents = Some(self.add_cells([initial].into_iter()).start);
    }

    #[inline]
    pub fn cell(&self, index: usize) -> Lattice {
        self.cells[index]
    }

    #[inline]
    pub fn params(&self, function: GlobalId) -> Option<Range<usize>> {
        self.of[function].params.as_ref().map(|cells| cells.start as usize..cells.end as usize)
    }

    #[inline]
    pub fn result(&self, function: GlobalId) -> Option<usize> {
        self.of[function].result.map(|cell| cell as usize)
    }

    #[inline]
    pub fn contents(&self, variable: GlobalId) -> Option<usize> {
        self.of[variable].contents.map(|cell| cell as usize)
    }

    pub fn is_entered(&self, function: GlobalId) -> bool {
        self.entered.contains(function)
    }

    pub fn is_news(&self, cell: usize, belief: Lattice, globals: &Globals) -> bool {
        self.cell(cell).merge(belief, GROWTH, globals)
    }

    /// Solves `functions`, which must include every function that is followed and all that use a followed parameter
    /// or variable. Those that no live code calls get no solution.
    pub fn solve(&mut self, module: &Module, functions: &[GlobalId]) -> IdMap<GlobalId, Option<Box<Solution>>> {
        let globals = &module.globals;
        let mut schedule = Schedule {
            solutions: IdMap::new(globals.bound(), None),
            slots: IdMap::new(globals.bound(), None),
            tasks: Vec::new(),
        };
        let mut readers: IdMap<GlobalId, Vec<(GlobalId, Inst)>> = IdMap::new(globals.bound(), Vec::new());
        for &function in functions.iter().filter(|&&function| self.of[function].params.is_none()) {
            schedule.task(function);
        }
        while !schedule.tasks.is_empty() {
            let mut tasks = std::mem::take(&mut schedule.tasks);
            if tasks.len() < MIN_PARALLEL {
                tasks.iter_mut().for_each(|task| self.resume(module, task));
            } else {
                tasks.par_iter_mut().with_max_len(16).for_each(|task| self.resume(module, task));
            }
            let mut messages = Vec::new();
            for Task { function, mut solution, .. } in tasks {
                // Readers come first: they saw the cells as they were before this round's messages.
                for message in solution.iter_mut().flat_map(|solution| solution.outbox.drain(..)) {
                    match message {
                        Message::Reads(global, inst) => readers[global].push((function, inst)),
                        _ => messages.push(message),
                    }
                }
                (schedule.solutions[function], schedule.slots[function]) = (solution, None);
            }
            for message in messages {
                match message {
                    Message::Enters(function) if self.entered.insert(function) => _ = schedule.task(function),
                    Message::Weakens(global, cell, belief)
                        if self.cells[cell as usize].merge(belief, GROWTH, globals) =>
                    {
                        if self.of[global].params.as_ref().is_some_and(|params| params.contains(&cell)) {
                            schedule.task(global);
                        } else {
                            readers[global].iter().for_each(|&(reader, inst)| schedule.task(reader).stale.push(inst));
                        }
                    }
                    _ => {}
                }
            }
        }
        schedule.solutions
    }

    fn resume(&self, module: &Module, task: &mut Task) {
        let (env, params) = (module.globals.env(task.function), self.params(task.function));
        let body = module.bodies.get(task.function).expect("only definitions are solved");
        let solution = task.solution.get_or_insert_with(|| Box::new(Solution::new(env, body)));
        let mut solver = Solver::new(env, body, Some(self), &mut **solution);
        solver.enter(|index| params.as_ref().map_or(Lattice::Anything, |cells| self.cell(cells.start + index)));
        task.stale.iter().for_each(|&inst| solver.revisit(inst));
        solver.run();
    }
}

struct Schedule {
    /// Of the functions that have no task.
    solutions: IdMap<GlobalId, Option<Box<Solution>>>,
    /// The index of each function's task in the next round.
    slots: IdMap<GlobalId, Option<u32>>,
    tasks: Vec<Task>,
}

impl Schedule {
    fn task(&mut self, function: GlobalId) -> &mut Task {
        let slot = *self.slots[function].get_or_insert_with(|| {
            self.tasks.push(Task { function, solution: self.solutions[function].take(), stale: Vec::new() });
            self.tasks.len() as u32 - 1
        });
        &mut self.tasks[slot as usize]
    }
}
