//! One iteration: a sweep in reverse post-order, a worklist for what lies behind the sweep, and then sinking.
//!
//! The body journals every instruction that an edit touches, in this pass or any other. The sweep visits only those
//! and what is computed from them within a few steps, so a later run costs little where little has changed. Operands
//! are final before their users are visited. What a change enables behind the sweep is visited at once.

use std::cell::RefCell;
use std::sync::Arc;

use ferropt_analysis::alias::AliasAnalysis;
use ferropt_analysis::{KnownBits, Query};
use ferropt_ir::{Block, Body, Context, DomTree, Env, IdMap, IdSet, Inst, Intrinsic, Opcode, Value};

use crate::rewrite::Matches;

/// How many steps from a change the sweep still visits users: the depth of a pattern.
const REACH: u8 = 4;
/// The same for news about the bits of a phi: the depth of a search for known bits.
const PHI_REACH: u8 = 8;
const MAX_RESWEEPS: u32 = 4;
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
    /// One entry for each move.
    pub sunk: Vec<Inst>,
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
    /// Phis on cycles, with their known bits and the version of the body at which those were computed.
    watched: Vec<(Inst, KnownBits, u64)>,
    /// Loads of variables that a write may change, unless those turn out not to escape.
    pub clobbered: Vec<Inst>,
    /// Whether a `noalias.scope.decl` was visited.
    pub declares_scopes: bool,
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
    /// Made when first needed, with the version of the body that it last saw.
    pub aliases: Option<(AliasAnalysis<'a>, u64)>,
    /// Instructions from this id up are new, and so count as swept.
    first_new: usize,
    resweeps: u32,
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
            scratch.watched.clear();
            scratch.clobbered.clear();
            scratch.dead_ends.clear();
            let (first_new, fuel) = (body.inst_bound(), BASE_FUEL + FUEL_PER_INST * body.inst_count());
            let (sinks, outcome) = (sinks && dom.rpo().len() > 1, Outcome::default());
            let mut combiner = Combiner {
                body,
                env,
                cx: env.cx,
                dom: &dom,
                at,
                scratch,
                aliases: None,
                first_new,
                resweeps: 0,
                sinks,
                fuel,
                outcome,
            };
            combiner.run(start);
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

    fn run(&mut self, start: Start) {
        self.empty_unreachable_blocks();
        self.settle();
        self.sweep(self.dom.rpo(), start);
        // What was learnt inside a loop may say more about its phis, and so about their users.
        while let Some(first) = self.reheat_phis() {
            self.sweep(&self.dom.rpo()[first..], Start::Journal);
        }
        self.retry_clobbered_loads();
        if std::mem::take(&mut self.scratch.declares_scopes) {
            self.erase_idle_scopes();
        }
    }

    fn sweep(&mut self, blocks: &[Block], start: Start) {
        for &block in blocks {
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
                // No fold looks through memory or an opaque call at what its operands are made of.
                let op = self.body.op(inst);
                let is_opaque = op.opcode == Opcode::Load || op.opcode.is_call() && op.intrinsic().is_none();
                let passed_on = if is_opaque && states[inst].heat == 0 { 0 } else { heat };
                states[inst] = State { heat: passed_on, swept: true, queued: false };
                if heat > 0 && self.process(inst, true) {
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
        self.sink_all();
    }

    /// A variable that has lost uses anywhere may now be seen not to escape.
    fn retry_clobbered_loads(&mut self) {
        for _ in 0..MAX_RESWEEPS {
            let version = self.body.version();
            while let Some(load) = self.scratch.clobbered.pop() {
                self.revisit(load);
            }
            self.settle();
            self.sink_all();
            if self.body.version() == version {
                break;
            }
        }
    }

    /// Notes what is known of an integer phi on a cycle, when its users are about to rely on that.
    fn watch(&mut self, phi: Inst) {
        let block = self.body.block_of(phi);
        if self.ty(phi).is_int() && self.body.preds(block).iter().any(|&pred| self.dom.is_retreating_edge(pred, block))
        {
            let bits = self.query().at(None).known_bits(phi.into());
            self.scratch.watched.push((phi, bits, self.body.version()));
        }
    }

    /// Prepares another sweep from the watched phis of which more is known now, and returns where it starts.
    fn reheat_phis(&mut self) -> Option<usize> {
        let mut watched = std::mem::take(&mut self.scratch.watched);
        watched.retain(|(phi, bits, version)| {
            *version != self.body.version()
                && self.body.is_placed(*phi)
                && self.query().at(None).known_bits((*phi).into()) != *bits
        });
        let position = |block| self.dom.rpo().iter().position(|&other| other == block);
        let first =
            watched.iter().map(|(phi, ..)| self.body.block_of(*phi)).min_by_key(|&block| self.dom.rpo_index(block));
        let first = first.filter(|_| self.fuel > 0 && self.resweeps < MAX_RESWEEPS).and_then(position);
        if let Some(first) = first {
            self.resweeps += 1;
            self.first_new = self.body.inst_bound();
            for &block in self.dom.rpo() {
                let swept = self.dom.rpo_index(block) < self.dom.rpo_index(self.dom.rpo()[first]);
                self.body.insts(block).for_each(|inst| self.scratch.states[inst] = State { swept, ..State::default() });
            }
            watched.iter().for_each(|(phi, ..)| self.scratch.states[*phi].heat = PHI_REACH);
        }
        watched.clear();
        self.scratch.watched = watched;
        first
    }

    pub fn is_swept(&self, inst: Inst) -> bool {
        inst.index() >= self.first_new || self.scratch.states[inst].swept
    }

    /// Has an instruction visited, now if the sweep has passed it.
    pub fn revisit(&mut self, inst: Inst) {
        let is_swept = self.is_swept(inst);
        let state = &mut self.scratch.states[inst];
        state.heat = state.heat.max(REACH);
        if is_swept && !std::mem::replace(&mut state.queued, true) {
            self.scratch.worklist.push(inst);
        }
    }

    /// The users that the sweep has passed. The others will notice the heat of their operand.
    fn revisit_users(&mut self, inst: Inst) {
        let mut slot = self.body.first_use(inst);
        for _ in 0..MAX_REVISITED_USERS {
            let Some(current) = slot else { break };
            // A pattern may see this instruction through a chain of single users.
            let mut user = Some(self.body.user(current));
            for distance in 1..PHI_REACH {
                let Some(next) = user.filter(|&user| self.is_swept(user)) else { break };
                // Only the change of a whole expression's type looks further.
                if distance < REACH || self.body.opcode(next).is_cast() {
                    self.revisit(next);
                }
                user = self.body.single_user(next).filter(|_| self.body.opcode(next) != Opcode::Load);
            }
            slot = self.body.next_use(current);
        }
    }

    /// How a call's result is tested, what is assumed of a value, and what fills an alloca decide earlier folds.
    fn revisit_subject(&mut self, inst: Inst) {
        if self.body.intrinsic(inst).is_some_and(Intrinsic::is_mem_transfer) {
            self.body.def(self.body.arg(inst, 0), Opcode::Alloca).into_iter().for_each(|alloca| self.revisit(alloca));
        } else if self.body.opcode(inst) == Opcode::ICmp
            && self.is_swept(inst)
            && let Some(subject) = self.body.operand(inst, 0).as_inst()
        {
            if self.body.opcode(subject) == Opcode::Call {
                self.revisit(subject);
            }
            if self.body.single_user(inst).is_some_and(|user| self.body.intrinsic(user) == Some(Intrinsic::Assume)) {
                self.revisit_users(subject);
            }
        }
    }

    /// With fewer uses, an instruction may sink, an object may be unread, and a pattern may take the last uses.
    fn notice_lost_uses(&mut self, inst: Inst) {
        let opcode = self.body.opcode(inst);
        let is_few = self.body.uses(inst).nth(2).is_none();
        let is_matchable =
            opcode.is_pure() || opcode == Opcode::Phi || opcode == Opcode::Load || self.body.intrinsic(inst).is_some();
        if is_few && is_matchable {
            self.scratch.states[inst].heat = self.scratch.states[inst].heat.max(REACH);
            if self.is_swept(inst) {
                self.revisit_users(inst);
            }
        }
        match opcode {
            Opcode::Gep => {
                let object = self.query().underlying_object(inst.into()).as_inst();
                if let Some(object) = object.filter(|&object| {
                    matches!(self.body.opcode(object), Opcode::Alloca | Opcode::Call | Opcode::Invoke)
                }) {
                    self.revisit(object);
                }
            }
            Opcode::ICmp | Opcode::FCmp => {
                // Its complement may now be the only user that cannot take it inverted.
                let is_complement = |user: &Inst| self.body.opcode(*user) == Opcode::Xor;
                let complement = self.body.users(inst).take(MAX_REVISITED_USERS).find(is_complement);
                return complement.into_iter().chain([inst]).for_each(|inst| self.revisit(inst));
            }
            Opcode::Alloca | Opcode::Call | Opcode::Invoke | Opcode::Phi | Opcode::Or => return self.revisit(inst),
            Opcode::Load | Opcode::InsertElement | Opcode::InsertValue if is_few => return self.revisit(inst),
            _ => {}
        }
        if self.sinks && self.is_used_only_elsewhere(inst) {
            self.scratch.sinkable.push(inst);
        }
    }

    /// Visits all that the latest changes may enable behind the sweep.
    fn settle(&mut self) {
        loop {
            while let Some(inst) = self.body.pop_touched() {
                if self.erase_if_dead(inst) {
                    continue;
                }
                if self.body.only_lost_uses(inst) {
                    self.notice_lost_uses(inst);
                    continue;
                }
                if self.is_swept(inst) {
                    self.revisit_users(inst);
                }
                self.revisit_subject(inst);
                self.revisit(inst);
            }
            let Some(inst) = self.next_queued() else { return };
            if self.body.is_placed(inst) && self.dom.is_reachable(self.body.block_of(inst)) {
                self.process(inst, inst.index() >= self.first_new);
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
    fn process(&mut self, inst: Inst, is_first_visit: bool) -> bool {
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
            if is_first_visit && self.dom.has_cycles() && self.body.is_phi(inst) {
                self.watch(inst);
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
                self.outcome.sunk.push(inst);
                if let Some(later) = self.next_load_like(inst) {
                    self.revisit(later);
                }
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
