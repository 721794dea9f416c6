//! Memory as one SSA variable: each access knows the write, or the join of writes, that comes before it.
//!
//! All accesses lie in one array, block by block, so that scanning a block touches no other instruction. A pass may
//! erase instructions and change their operands freely; walks skip what is gone. A new writer must take the place of
//! an old one, through [`MemorySsa::replace`].

use std::ops::Range;
use std::sync::Arc;

use ferropt_ir::attributes::ModRef;
use ferropt_ir::{Block, Body, DomTree, Env, IdMap, Inst, Intrinsic, Opcode, Position};
use smallvec::SmallVec;

use crate::alias::{AliasAnalysis, Location, any_effect};

/// The most writers and joins that one walk visits.
const WALK_BUDGET: u32 = 200;

/// A version of all memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum State {
    #[default]
    Entry,
    /// After the access with this index.
    After(u32),
    /// At the start of a block that different versions flow into.
    Join(Block),
}

/// An instruction that touches memory, or may unwind.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub inst: Inst,
    pub effect: ModRef,
    pub unwinds: bool,
    pub before: State,
}

#[derive(Clone, Default)]
struct BlockAccesses {
    range: Range<u32>,
    at_end: State,
}

pub struct MemorySsa {
    order: Arc<DomTree>,
    accesses: Vec<Access>,
    blocks: IdMap<Block, BlockAccesses>,
    /// Indices in `accesses`, plus one.
    indices: IdMap<Inst, u32>,
}

/// What a walk asks of each writer that it passes.
trait Question {
    fn is_clobbered_by(&mut self, aa: &mut AliasAnalysis, body: &Body, writer: Inst) -> bool;
    /// Notes that the walk goes round a cycle. Returns whether earlier answers may have been too hopeful.
    fn enter_cycle(&mut self, order: &DomTree, header: Block) -> bool;
}

/// A location or a reading instruction, and the outermost cycle that the walk has gone round.
struct Subject<T>(T, Option<Block>);

impl<T> Subject<T> {
    fn widen(&mut self, order: &DomTree, header: Block) -> bool {
        let is_wider = self.1.is_none_or(|known| order.rpo_index(header) < order.rpo_index(known));
        if is_wider {
            self.1 = Some(header);
        }
        is_wider
    }
}

impl Question for Subject<Location> {
    #[inline]
    fn is_clobbered_by(&mut self, aa: &mut AliasAnalysis, body: &Body, writer: Inst) -> bool {
        aa.may_write(body, writer, &self.0)
    }

    fn enter_cycle(&mut self, order: &DomTree, header: Block) -> bool {
        let is_wider = self.widen(order, header);
        if is_wider {
            self.0 = self.0.across(header);
        }
        is_wider
    }
}

impl Question for Subject<Inst> {
    fn is_clobbered_by(&mut self, aa: &mut AliasAnalysis, body: &Body, writer: Inst) -> bool {
        aa.may_change_result_across(body, writer, self.0, self.1)
    }

    fn enter_cycle(&mut self, order: &DomTree, header: Block) -> bool {
        self.widen(order, header)
    }
}

impl MemorySsa {
    /// Covers the reachable blocks.
    pub fn new(env: Env, body: &Body) -> Self {
        let order = body.dominators().clone();
        let expected = [Opcode::Load, Opcode::Store, Opcode::Call, Opcode::Invoke].map(|opcode| body.count_of(opcode));
        let mut accesses = Vec::with_capacity(expected.iter().sum());
        let mut blocks = IdMap::new(body.block_bound(), BlockAccesses::default());
        let mut indices = IdMap::new(body.inst_bound(), 0);
        for &block in order.rpo() {
            let mut incoming = body.preds(block).iter().filter(|&&pred| order.is_reachable(pred)).map(|&pred| {
                if order.is_retreating_edge(pred, block) { State::Join(block) } else { blocks[pred].at_end }
            });
            let first = incoming.next().unwrap_or_default();
            let mut state = if incoming.all(|other| other == first) { first } else { State::Join(block) };
            let start = accesses.len() as u32;
            for inst in body.insts(block) {
                if body.opcode(inst).is_pure() || matches!(body.opcode(inst), Opcode::Phi | Opcode::Br | Opcode::CondBr)
                {
                    continue;
                }
                let is_common_intrinsic = body.intrinsic(inst).is_some_and(|called| {
                    called.is_lifetime_marker() || called.is_mem_transfer() || called == Intrinsic::Assume
                });
                let (effect, unwinds) =
                    (any_effect(env, body, inst), !is_common_intrinsic && env.may_unwind(body, inst));
                if !effect.is_none() || unwinds {
                    accesses.push(Access { inst, effect, unwinds, before: state });
                    indices[inst] = accesses.len() as u32;
                    if effect.writes() {
                        state = State::After(accesses.len() as u32 - 1);
                    }
                }
            }
            blocks[block] = BlockAccesses { range: start..accesses.len() as u32, at_end: state };
        }
        Self { order, accesses, blocks, indices }
    }

    /// The dominator tree that this was built with.
    pub fn order(&self) -> &Arc<DomTree> {
        &self.order
    }

    /// Block by block in reverse post-order. Some may have been erased.
    #[inline]
    pub fn all(&self) -> &[Access] {
        &self.accesses
    }

    /// The indices of a block's accesses.
    #[inline]
    pub fn range(&self, block: Block) -> Range<usize> {
        let range = &self.blocks[block].range;
        range.start as usize..range.end as usize
    }

    #[inline]
    pub fn accesses(&self, block: Block) -> &[Access] {
        &self.accesses[self.range(block)]
    }

    #[inline]
    pub fn index_of(&self, inst: Inst) -> Option<usize> {
        (self.indices[inst] as usize).checked_sub(1)
    }

    /// The instruction that made a version, if one did.
    #[inline]
    pub fn writer(&self, state: State) -> Option<Inst> {
        if let State::After(index) = state { Some(self.accesses[index as usize].inst) } else { None }
    }

    /// Gives `new` the place of the access `old`. It may write only if `old` did.
    pub fn replace(&mut self, old: Inst, new: Inst, effect: ModRef) {
        let index = self.index_of(old).expect("the instruction is an access");
        debug_assert!(self.accesses[index].effect.writes() || !effect.writes());
        self.accesses[index].inst = new;
        self.accesses[index].effect |= effect;
        self.indices[new] = index as u32 + 1;
    }

    /// Moves the access `inst` up to before the access `anchor`, here and in the body. A writer must follow it in
    /// their block.
    pub fn hoist(&mut self, body: &mut Body, inst: Inst, anchor: Inst) {
        let [first, last] = [anchor, inst].map(|inst| self.index_of(inst).expect("the instruction is an access"));
        let mut state = self.accesses[first].before;
        self.accesses[first..=last].rotate_right(1);
        for index in first..self.range(body.block_of(inst)).end {
            let access = &mut self.accesses[index];
            access.before = state;
            self.indices[access.inst] = index as u32 + 1;
            if access.effect.writes() {
                state = State::After(index as u32);
                if index > last {
                    break;
                }
            }
        }
        body.move_to(inst, Position::Before(anchor));
    }

    /// The version just before an instruction in a reachable block.
    pub fn state_before(&self, body: &Body, inst: Inst) -> State {
        if let Some(index) = self.index_of(inst) {
            return self.accesses[index].before;
        }
        let later =
            std::iter::successors(Some(inst), |&inst| body.next_inst(inst)).find_map(|inst| self.index_of(inst));
        later.map_or(self.blocks[body.block_of(inst)].at_end, |index| self.accesses[index].before)
    }

    pub fn state_after(&self, body: &Body, inst: Inst) -> State {
        match self.index_of(inst) {
            Some(index) if self.accesses[index].effect.writes() => State::After(index as u32),
            _ => self.state_before(body, inst),
        }
    }

    /// Whether nothing between two instructions may write the location. The earlier must dominate the later.
    pub fn is_unchanged_between(
        &self,
        aa: &mut AliasAnalysis,
        body: &Body,
        earlier: Inst,
        later: Inst,
        location: &Location,
    ) -> bool {
        let (from, to) = (self.state_before(body, later), self.state_after(body, earlier));
        from == to
            || aa.is_constant(location)
            || self.is_clear(aa, body, from, to, &mut Subject(*location, None), &mut { WALK_BUDGET })
    }

    /// Whether a load, or a call that only reads, would give the same just after `earlier`, which must dominate it.
    pub fn is_result_unchanged_since(&self, aa: &mut AliasAnalysis, body: &Body, earlier: Inst, reader: Inst) -> bool {
        if body.opcode(reader) == Opcode::Load {
            let location = aa.location(body, reader);
            return self.is_unchanged_between(aa, body, earlier, reader, &location);
        }
        let (from, to) = (self.state_before(body, reader), self.state_after(body, earlier));
        self.is_clear(aa, body, from, to, &mut Subject(reader, None), &mut { WALK_BUDGET })
    }

    /// A version that dominates `inst`, since which the location is unchanged: the last that may have written it,
    /// unless the walk gives up sooner.
    pub fn clobber(&self, aa: &mut AliasAnalysis, body: &Body, inst: Inst, location: &Location) -> State {
        let mut state = self.state_before(body, inst);
        let mut budget = WALK_BUDGET;
        while budget > 0 {
            budget -= 1;
            state = match state {
                State::Entry => break,
                State::After(index) => {
                    let access = &self.accesses[index as usize];
                    if body.is_placed(access.inst) && aa.may_write(body, access.inst, location) {
                        break;
                    }
                    access.before
                }
                State::Join(block) => {
                    let above = self.order.idom(block).map_or(State::Entry, |idom| self.blocks[idom].at_end);
                    if !self.is_clear(aa, body, state, above, &mut Subject(*location, None), &mut budget) {
                        break;
                    }
                    above
                }
            };
        }
        state
    }

    /// Whether no writer on any path back from one version to another, which dominates it, clobbers the subject.
    fn is_clear(
        &self,
        aa: &mut AliasAnalysis,
        body: &Body,
        from: State,
        to: State,
        question: &mut impl Question,
        budget: &mut u32,
    ) -> bool {
        let mut pending: SmallVec<State, 16> = SmallVec::new();
        let mut joins: SmallVec<Block, 16> = SmallVec::new();
        pending.push(from);
        while let Some(state) = pending.pop() {
            if state == to {
                continue;
            } else if *budget == 0 {
                return false;
            }
            *budget -= 1;
            match state {
                State::Entry => return false,
                State::After(index) => {
                    let access = &self.accesses[index as usize];
                    if body.is_placed(access.inst) && question.is_clobbered_by(aa, body, access.inst) {
                        return false;
                    }
                    pending.push(access.before);
                }
                State::Join(block) if joins.contains(&block) => {}
                State::Join(block) => {
                    let preds = body.preds(block);
                    if preds.len() > *budget as usize {
                        return false;
                    }
                    if preds
                        .iter()
                        .any(|&pred| self.order.is_reachable(pred) && self.order.is_retreating_edge(pred, block))
                        && question.enter_cycle(&self.order, block)
                    {
                        joins.clear();
                    }
                    joins.push(block);
                    for &pred in preds.iter().filter(|&&pred| self.order.is_reachable(pred)) {
                        if !pending.contains(&self.blocks[pred].at_end) {
                            pending.push(self.blocks[pred].at_end);
                        }
                    }
                }
            }
        }
        true
    }
}
