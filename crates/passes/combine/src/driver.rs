//! One iteration: a sweep in reverse post-order, a worklist for what lies behind the sweep, and then sinking.
//!
//! The body journals every instruction that an edit touches, in this pass or any other. The sweep visits only those
//! and what is computed from them within a few steps, so a later run costs little where little has changed. Operands
//! are final before their users are visited. What a change enables behind the sweep is visited at once.

use std::cell::RefCell;
use std::sync::Arc;

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, Context, DomTree, Env, IdMap, IdSet, Inst, Value};

use crate::rewrite::Matches;

/// How many steps from a change the sweep still visits users: the depth of a pattern.
const REACH: u8 = 4;
/// How many users of a touched instruction are visited again, when the sweep has passed them.
const MAX_REVISITED_USERS: usize = 16;
/// Rewrites per instruction, after which rules that undo each other are stopped. Real code needs less than one.
const FUEL_PER_INST: usize = 16;
const BASE_FUEL: usize = 1000;

/// What a fold returns: the value that replaces the instruction, or the instruction itself if it was changed in place
/// or erased. `None` promises that nothing changed.
pub(crate) type Folded = Option<Value>;

#[derive(PartialEq)]
pub(crate) enum Start {
    Journal,
    Everything,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub combined: usize,
    pub sunk: usize,
    pub ran_out_of_fuel: bool,
    pub changed: bool,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Visit it if this is not zero. Its users get one less.
    heat: u8,
    swept: bool,
    queued: bool,
}

/// Kept per thread, so that a small function allocates nothing.
#[derive(Default)]
pub(crate) struct Scratch {
    states: IdMap<Inst, State>,
    worklist: Vec<Inst>,
    /// What may be able to sink, users after their operands.
    sinkable: Vec<Inst>,
    pub matches: Matches,
    /// Blocks whose terminator is never reached.
    pub dead_ends: IdSet<Block>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

pub(crate) struct Combiner<'a> {
    pub body: &'a mut Body,
    pub env: Env<'a>,
    pub cx: &'a Context,
    pub dom: &'a DomTree,
    /// The instruction being visited. Facts are asked for here, and new instructions go before it.
    pub at: Inst,
    pub scratch: &'a mut Scratch,
    /// Instructions from this id up are new, and so count as swept.
    first_new: usize,
    sinks: bool,
    fuel: usize,
    outcome: Outcome,
}

impl Combiner<'_> {
    pub fn iterate(body: &mut Body, env: Env<'_>, start: Start, sinks: bool) -> Outcome {
        let Some(at) = body.pop_touched().or_else(|| body.all_insts().next().filter(|_| start == Start::Everything))
        else {
            return Outcome::default();
        };
        body.touch(at);
        let (dom, version) = (Arc::clone(body.dominators()), body.version());
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.states.reset(body.inst_bound());
            scratch.worklist.clear();
            scratch.sinkable.clear();
            scratch.dead_ends.clear();
            let (first_new, fuel) = (body.inst_bound(), BASE_FUEL + FUEL_PER_INST * body.inst_count());
            let (sinks, outcome) = (sinks && dom.rpo().len() > 1, Outcome::default());
            let mut combiner =
                Combiner { body, env, cx: env.cx, dom: &dom, at, scratch, first_new, sinks, fuel, outcome };
            combiner.sweep(start);
            combiner.sink_all();
            Outcome {
                changed: combiner.body.version() != version,
                ran_out_of_fuel: combiner.fuel == 0,
                ..combiner.outcome
            }
        })
    }

    /// Facts that hold at the instruction being visited.
    #[inline]
    pub fn query(&self) -> Query<'_> {
        Query::new(self.env, self.body).with_dom(self.dom).at(self.at)
    }

    fn sweep(&mut self, start: Start) {
        self.empty_unreachable_blocks();
        while let Some(inst) = self.body.pop_touched() {
            if !self.erase_if_dead(inst) {
                self.scratch.states[inst].heat = REACH;
            }
        }
        for &block in self.dom.rpo() {
            let mut last_swept = None;
            let mut next = self.body.first_inst(block);
            while let Some(inst) = next {
                next = self.body.next_inst(inst);
                if self.is_swept(inst) {
                    continue;
                }
                let states = &mut self.scratch.states;
                let mut heat = if start == Start::Everything { REACH } else { states[inst].heat };
                if heat < REACH {
                    let operands = self.body.operands(inst).iter().filter_map(|operand| operand.as_inst());
                    heat = operands.fold(heat, |heat, operand| heat.max(states[operand].heat.saturating_sub(1)));
                }
                states[inst] = State { heat, swept: true, queued: false };
                if heat > 0 && self.process(inst) {
                    self.settle();
                    // A fold may have erased, replaced or moved what comes next.
                    let is_here = |inst: &Inst| self.body.is_placed(*inst) && self.body.block_of(*inst) == block;
                    next = match [Some(inst), last_swept].into_iter().flatten().find(is_here) {
                        Some(anchor) => self.body.next_inst(anchor),
                        None => next.filter(is_here).or_else(|| self.body.first_inst(block)),
                    };
                }
                if self.body.is_placed(inst) {
                    last_swept = Some(inst);
                }
            }
        }
    }

    fn is_swept(&self, inst: Inst) -> bool {
        inst.index() >= self.first_new || self.scratch.states[inst].swept
    }

    /// Has an instruction visited, now if the sweep has passed it.
    pub fn revisit(&mut self, inst: Inst) {
        let is_swept = self.is_swept(inst);
        let state = &mut self.scratch.states[inst];
        state.heat = REACH;
        if is_swept && !std::mem::replace(&mut state.queued, true) {
            self.scratch.worklist.push(inst);
        }
    }

    fn revisit_users(&mut self, inst: Inst, limit: usize) {
        let mut slot = self.body.first_use(inst);
        for _ in 0..limit {
            let Some(current) = slot else { break };
            // A pattern may see this instruction through a chain of single users.
            let mut user = Some(self.body.user(current));
            for _ in 1..REACH {
                let Some(next) = user else { break };
                self.revisit(next);
                user = self.body.single_user(next).filter(|_| self.is_swept(next));
            }
            slot = self.body.next_use(current);
        }
    }

    /// Visits all that the latest changes may enable behind the sweep.
    fn settle(&mut self) {
        loop {
            while let Some(inst) = self.body.pop_touched() {
                if !self.erase_if_dead(inst) {
                    if self.is_swept(inst) {
                        self.revisit_users(inst, MAX_REVISITED_USERS);
                    }
                    self.revisit(inst);
                }
            }
            let Some(inst) = self.next_queued() else { return };
            if self.body.is_placed(inst) && self.dom.is_reachable(self.body.block_of(inst)) {
                self.process(inst);
            }
        }
    }

    /// Takes an instruction from the worklist, after those of its operands that are there too.
    fn next_queued(&mut self) -> Option<Inst> {
        let Scratch { states, worklist, .. } = &mut *self.scratch;
        while let Some(&inst) = worklist.last() {
            let is_waiting =
                |operand: &Inst| states[*operand].queued && self.dom.is_reachable(self.body.block_of(inst));
            let operands = if states[inst].queued && self.body.is_placed(inst) && !self.body.is_phi(inst) {
                self.body.operands(inst)
            } else {
                &[]
            };
            match operands.iter().filter_map(|operand| operand.as_inst()).find(is_waiting) {
                Some(operand) => worklist.push(operand),
                None => {
                    worklist.pop();
                    if std::mem::take(&mut states[inst].queued) {
                        return Some(inst);
                    }
                }
            }
        }
        None
    }

    fn erase_if_dead(&mut self, inst: Inst) -> bool {
        let is_dead = ferropt_utils::dead::is_trivially_dead(self.body, self.env, inst);
        if is_dead {
            self.body.erase(inst);
        }
        is_dead
    }

    /// Returns whether anything changed.
    fn process(&mut self, inst: Inst) -> bool {
        if self.fuel == 0 {
            return false;
        }
        if self.erase_if_dead(inst) {
            return true;
        }
        self.at = inst;
        let (version, first_created) = (self.body.version(), self.body.inst_bound());
        let Some(value) = self.visit(inst) else {
            debug_assert!(
                self.body.version() == version,
                "a fold of {:?} changed the body and failed",
                self.body.opcode(inst)
            );
            if self.sinks && self.is_used_only_elsewhere(inst) {
                self.scratch.sinkable.push(inst);
            }
            return false;
        };
        self.fuel -= 1;
        self.outcome.combined += 1;
        if value != inst.into() {
            if value.as_inst().is_some_and(|new| new.index() >= first_created && self.body.name(new).is_empty()) {
                self.body.set_name(value, self.body.name(inst));
            }
            self.body.replace_and_erase(inst, value);
        } else if self.body.is_placed(inst) {
            self.body.touch(inst);
        }
        true
    }

    fn sink_all(&mut self) {
        while let Some(inst) = self.scratch.sinkable.pop().filter(|_| self.fuel > 0) {
            if self.body.is_placed(inst) && self.sink(inst) {
                self.fuel -= 1;
                self.outcome.sunk += 1;
                self.settle();
                if self.body.is_placed(inst) {
                    self.scratch
                        .sinkable
                        .extend(self.body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
                }
            }
        }
    }
}
