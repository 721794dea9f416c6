//! `jump-threading`: where the way into a block decides the way out, the predecessor gets a copy without the branch.
//!
//! ```text
//! a:    br label %join                         a:    br label %some
//! b:    br label %join                         b:    br label %join
//! join: %tag = phi [ 1, %a ], [ %t, %b ]   =>  join: %is = icmp eq %t, 1
//!       %is = icmp eq %tag, 1                        br %is, label %some, label %none
//!       br %is, label %some, label %none
//! ```
//!
//! No loop header is copied or jumped to by a copy. So each loop keeps its one entrance, and an interpreter its one
//! dispatch.

mod decide;
mod expose;

use crate::paths::RangeCache;
use std::hash::BuildHasher;

use ferropt_ir::{Attr, Block, Body, Env, IdMap, Opcode};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Options, Run};
use ferropt_utils::ssa::SsaUpdater;
use ferropt_utils::{blocks, terminators};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use self::decide::{Decider, Outcome, Slice};
use crate::duplicate;
use crate::forward::Forwarder;
use crate::worklist::Worklist;

pub const THRESHOLD: Flag = Flag::new(
    "jump-threading-threshold",
    FlagKind::Number,
    "The size of a block that jump-threading copies (default 6)",
);

/// How much more may be copied to get rid of a switch or a computed jump.
const SWITCH_BONUS: u32 = 6;
/// The copies that one run may make, per block of the function.
const COPY_BUDGET: usize = 2;
/// How often the repair of SSA form may pass each block.
const SEARCH_BUDGET: usize = 64;

pub struct JumpThreading {
    threshold: Option<u32>,
}

impl JumpThreading {
    pub fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { threshold: options.number(&THRESHOLD)? })
    }
}

impl FunctionPass for JumpThreading {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        // Where threads run in lockstep, copies of a block diverge.
        if body.block_count() == 1 || env.cx.target().is_gpu() {
            return;
        }
        let dom = body.dominators().clone();
        blocks::remove_unreachable_blocks(body);
        let is_header = |block: &Block| body.preds(*block).iter().any(|pred| dom.is_retreating_edge(*pred, *block));
        let mut threader = Threader {
            env,
            limit: self.threshold.unwrap_or(if env.has(Attr::MinSize) { 3 } else { 6 }),
            copies_left: COPY_BUDGET * body.block_count() + 8,
            forwarder: Forwarder::new(
                dom.rpo().iter().copied().filter(|block| dom.has_cycles() && is_header(block)).collect(),
                true,
            ),
            search_limit: SEARCH_BUDGET * (body.block_count() + 64),
            work: Worklist::new(body),
            ranges: RangeCache::default(),
            looked_at: IdMap::new(body.block_bound(), 0),

            ssa: SsaUpdater::default(),
            threaded: 0,
            folded: 0,
            body,
        };
        threader.work.extend(dom.rpo().iter().copied());
        threader.run();
        run.count("jump-threading", "edges threaded", threader.threaded);
        run.count("jump-threading", "branches folded", threader.folded);
    }
}

struct Threader<'a> {
    body: &'a mut Body,
    env: Env<'a>,
    /// The size of a block that may be copied.
    limit: u32,
    copies_left: usize,
    /// How many blocks the repair of SSA form may pass before nothing more is copied.
    search_limit: usize,
    forwarder: Forwarder,
    work: Worklist,
    ranges: RangeCache,
    /// A hash of each block as it was when its branch was last examined.
    looked_at: IdMap<Block, u64>,

    ssa: SsaUpdater,
    threaded: usize,
    folded: usize,
}

impl Threader<'_> {
    fn run(&mut self) {
        let cfg_version = self.body.cfg_version();
        while let Some(block) = self.work.pop(self.body) {
            if self.visit(block) && self.body.is_block_live(block) {
                self.work.push(block);
                self.work.extend(self.body.successors(block));
            }
        }
        if self.body.cfg_version() != cfg_version {
            blocks::remove_unreachable_blocks(self.body);
        }
    }

    fn visit(&mut self, block: Block) -> bool {
        if block != self.body.entry() && self.body.preds(block).iter().all(|pred| *pred == block) {
            self.work.extend(self.body.successors(block));
            self.body.erase_blocks(&[block]);
            return true;
        }
        if let Some(pred) = blocks::merge_into_predecessor(self.body, block) {
            if self.is_header(block) {
                self.forwarder.headers.insert(pred);
            }
            self.work.push(pred);
            self.work.extend(self.body.successors(pred));
            return true;
        }
        if self.body.single_pred(block).is_some() && self.body.first_phi(block).is_some() {
            blocks::fold_single_entry_phis(self.body, block);
            return true;
        }
        if self.body.count_of(Opcode::Select) != 0 && self.decide_selects(block) {
            return true;
        }
        match self.body.jump_target(block) {
            Some(_) => self.forwarder.forward_chain(self.body, self.env, block, &mut self.work),
            None => {
                self.is_worth_another_look(block)
                    && Slice::of(self.body, block).is_some_and(|slice| self.visit_branch(block, &slice))
            }
        }
    }

    /// Whether a block's start, condition or predecessors have changed since it was last looked at.
    fn is_worth_another_look(&mut self, block: Block) -> bool {
        let (body, terminator) = (&*self.body, self.body.terminator(block));
        let condition = body.operands(terminator).first().and_then(|condition| condition.as_inst());
        let state = FxBuildHasher.hash_one((body.first_inst(block), terminator, condition, body.preds(block)));
        std::mem::replace(&mut self.looked_at[block], state) != state
            || terminators::constant_target(body, block).is_some()
    }

    fn is_header(&self, block: Block) -> bool {
        self.forwarder.headers.contains(block)
    }

    fn decider(&mut self) -> Decider<'_> {
        Decider::new(self.env, self.body, &mut self.ranges)
    }

    fn may_copy_more(&self) -> bool {
        self.copies_left != 0 && self.ssa.blocks_searched() <= self.search_limit
    }

    fn visit_branch(&mut self, block: Block, slice: &Slice) -> bool {
        if let Some(outcome) = self.decider().outcome_in_block(block, slice) {
            return self.fold(block, outcome);
        }
        if !self.may_copy_more() {
            return false;
        }
        if let Some(pred) = self.body.single_pred(block) {
            return self.copy_predecessor(pred, block, slice);
        }
        self.thread_edges(block, slice)
            || self.reuse_loaded_value(block, slice)
            || self.unfold_select(block, slice)
            || self.copy_branch_on_phi(block)
    }

    fn fold(&mut self, block: Block, outcome: Outcome) -> bool {
        let target = outcome.target().unwrap_or_else(|| self.least_shared_successor(block));
        self.work.extend(self.body.successors(block));
        terminators::jump_instead(self.body, self.env, block, target);
        self.folded += 1;
        true
    }

    /// Where to go when any way will do.
    fn least_shared_successor(&self, block: Block) -> Block {
        self.body
            .successors(block)
            .min_by_key(|successor| self.body.preds(*successor).len())
            .expect("the block branches")
    }

    /// What a copy of a block costs, if it may be made for a total of `limit`.
    fn copy_cost(&self, block: Block, limit: u32) -> Option<u32> {
        duplicate::copy_cost(self.body, self.env, block, limit).filter(|_| !self.is_header(block))
    }

    fn limit_for(&self, block: Block) -> u32 {
        let is_plain = self.body.opcode(self.body.terminator(block)) == Opcode::CondBr;
        self.limit.saturating_add(if is_plain { 0 } else { SWITCH_BONUS })
    }

    fn thread_edges(&mut self, block: Block, slice: &Slice) -> bool {
        if self.body.preds(block).is_empty() || !self.decider().may_depend_on_edge(slice) {
            return false;
        }
        let may_copy = self.copy_cost(block, self.limit_for(block)).is_some();
        let mut known: SmallVec<(Outcome, Block), 8> = SmallVec::new();
        let mut decider = Decider::new(self.env, self.body, &mut self.ranges);
        for &pred in self.body.preds(block) {
            match decider.outcome_on_edge(pred, block, slice) {
                Some(outcome) => known.push((outcome, pred)),
                None if !may_copy => return false,
                None => {}
            }
        }
        let first = known.iter().find_map(|entry| entry.0.target());
        if known.len() == self.body.preds(block).len()
            && known.iter().all(|entry| entry.0.target().is_none_or(|to| Some(to) == first))
        {
            return self.fold(block, first.map_or(Outcome::Any, Outcome::To));
        }
        let fallback = first.unwrap_or_else(|| self.least_shared_successor(block));
        let mut edges: SmallVec<(Block, Block), 8> =
            known.iter().map(|(outcome, pred)| (outcome.target().unwrap_or(fallback), *pred)).collect();
        edges.retain(|&(target, pred)| {
            may_copy && !self.is_header(target) && duplicate::can_take_copy(self.body, pred, block)
        });
        edges.sort_by_key(|edge| edge.0);
        // Splitting a landing pad gives it other predecessors.
        let groups = if self.body.is_exception_pad(block) { 1 } else { edges.len() };
        for group in edges.chunk_by(|left, right| left.0 == right.0).take(groups) {
            let preds: SmallVec<Block, 4> = group.iter().map(|edge| edge.1).collect();
            if preds.len() == self.body.preds(block).len() {
                return self.fold(block, Outcome::To(group[0].0));
            }
            self.threaded += preds.len();
            self.copy(&preds, block, Some(group[0].0));
        }
        !edges.is_empty()
    }

    fn copy(&mut self, preds: &[Block], block: Block, target: Option<Block>) -> Block {
        let copy = duplicate::copy_for_preds(self.body, self.env, &mut self.ssa, preds, block, target);
        self.copies_left = self.copies_left.saturating_sub(1);
        self.work.push_around(self.body, copy);
        self.body.phis(block).for_each(|phi| self.ranges.forget(phi.into()));
        copy
    }
}
