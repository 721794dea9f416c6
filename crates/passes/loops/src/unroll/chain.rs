//! Copies of a loop's body that run one after the other: what peeling and all kinds of unrolling are made of.

use ferropt_ir::{Block, Body, Env, Inst, Loop, LoopNest, MdKind, Opcode, Pred, Value};
use ferropt_utils::blocks::merge_into_predecessor;
use ferropt_utils::clone::Cloner;
use ferropt_utils::dead::is_trivially_dead;
use ferropt_utils::terminators::{add_unreachable_block, fold_terminator};
use smallvec::SmallVec;

use crate::deletion::remove_backedge;
use crate::hints::set_hint;

/// A simplified, closed loop.
#[derive(Clone, Copy)]
pub(super) struct Original<'a> {
    env: Env<'a>,
    nest: &'a LoopNest,
    id: Loop,
    preheader: Block,
    header: Block,
    latch: Block,
    /// A block that every iteration passes, whose branch leaves the loop after a known number of them.
    counted_exit: Option<Block>,
}

/// Iterations that are yet to be given a successor.
struct Chain {
    /// Branches to the original header, whose phis have no entry for it.
    end: Block,
    /// What those phis would get.
    values: SmallVec<Value, 8>,
    blocks: Vec<Block>,
}

impl<'a> Original<'a> {
    pub fn new(env: Env<'a>, body: &Body, nest: &'a LoopNest, id: Loop, counted_exit: Option<Block>) -> Option<Self> {
        let (preheader, latch) = (nest.preheader(body, id)?, nest.latch(body, id)?);
        Some(Self { env, nest, id, preheader, header: nest.header(id), latch, counted_exit })
    }

    /// Runs the first `count` iterations before the loop.
    pub fn peel(self, body: &mut Body, count: u64) {
        let mut chain = self.detach(body);
        (0..count).for_each(|_| self.extend(body, &mut chain, None));
        self.attach(body, &chain);
        set_hint(body, body.terminator(self.latch), "peeled.", "peeled.disable");
        self.tidy(body, &chain);
    }

    /// Replaces a loop whose header runs at most `trips` times.
    pub fn unroll_fully(self, body: &mut Body, trips: u64) {
        let mut chain = self.detach(body);
        (1..=trips).for_each(|trip| self.extend(body, &mut chain, Some(trip == trips)));
        let nowhere = add_unreachable_block(body, chain.end);
        body.redirect_edges(chain.end, self.header, nowhere);
        body.erase_blocks(self.nest.blocks(self.id));
        self.tidy(body, &chain);
    }

    /// Replaces the loop by one with `factor` copies. With a counted exit, `factor` must divide the trip count.
    pub fn unroll_evenly(self, body: &mut Body, factor: u64) {
        let entry = self.detach(body);
        let (top, mut chain) = self.begin_loop(body, &entry);
        (1..=factor).for_each(|copy| self.extend(body, &mut chain, (copy < factor).then_some(false)));
        body.redirect_edges(chain.end, self.header, top);
        close_loop(body, top, &chain);
        self.hand_on_hints(body, body.terminator(chain.end));
        body.erase_blocks(self.nest.blocks(self.id));
        self.tidy(body, &chain);
    }

    /// Puts before the loop one that runs `factor` iterations at a time, and leaves it fewer than that, if any.
    /// `factor` is a power of two. The latch is the counted exit, and `backedges` is how many iterations pass it.
    pub fn unroll_with_remainder(self, body: &mut Body, factor: u64, backedges: Value) {
        let (cx, ty, jump) = (self.env.cx, body.ty(backedges), body.terminator(self.preheader));
        let entry = self.detach(body);
        let (top, mut chain) = self.begin_loop(body, &entry);
        let (mut builder, step) = (body.before(jump), cx.int(ty, -(factor as i64)));
        // Where this wraps to zero, so does the counter, after the right number of steps.
        let trips = builder.binary(Opcode::Add, backedges, cx.uint(ty, 1));
        let whole_trips = builder.binary(Opcode::And, trips, step);
        let is_short = builder.compare(Pred::Ult, backedges, cx.uint(ty, factor - 1));
        builder.branch(is_short, self.header, top);
        body.erase(jump);
        self.attach(body, &entry);

        // The last copy keeps its exit test, which then runs once, to see whether any iterations are left.
        (1..=factor).for_each(|copy| self.extend(body, &mut chain, (copy < factor).then_some(false)));
        let after = body.split_block(body.terminator(chain.end));
        close_loop(body, top, &chain);
        let (counter, jump) = (body.add_phi(top, ty), body.terminator(chain.end));
        let mut builder = body.before(jump);
        let left = builder.binary(Opcode::Add, counter.into(), step);
        let is_done = builder.compare(Pred::Eq, left, cx.zero(ty));
        let branch = builder.branch(is_done, after, top);
        body.erase(jump);
        body.add_incoming(counter, whole_trips, self.preheader);
        body.add_incoming(counter, left, chain.end);
        chain.end = after;
        chain.blocks.push(after);
        self.attach(body, &chain);
        self.hand_on_hints(body, branch);
        set_hint(body, body.terminator(self.latch), "unroll.", "unroll.disable");
        if factor == 2 {
            remove_backedge(body, self.env, self.latch, self.header);
        }
        self.tidy(body, &chain);
    }

    /// An empty chain at the preheader.
    fn detach(self, body: &mut Body) -> Chain {
        let values = body.phis(self.header).map(|phi| body.incoming_value(phi, self.preheader)).collect();
        body.remove_incoming_from(self.header, self.preheader);
        Chain { end: self.preheader, values, blocks: Vec::new() }
    }

    /// Lets the original loop go on where the chain ends.
    fn attach(self, body: &mut Body, chain: &Chain) {
        close_loop(body, self.header, chain);
    }

    /// Leads the preheader to a new header, and starts a chain at its phis.
    fn begin_loop(self, body: &mut Body, entry: &Chain) -> (Block, Chain) {
        let top = body.add_block_after(self.preheader);
        body.set_name(top, body.name(self.header));
        body.redirect_edges(self.preheader, self.header, top);
        let originals: SmallVec<Inst, 8> = body.phis(self.header).collect();
        let mut values = SmallVec::new();
        for (&original, &initial) in originals.iter().zip(&entry.values) {
            let phi = body.append(top, body.op(original), &[initial, self.preheader.into()]);
            body.set_name(phi, body.name(original));
            values.push(phi.into());
        }
        let loc = body.loc(body.first_non_phi(self.header));
        body.at_end(top, loc).jump(self.header);
        (top, Chain { end: top, values, blocks: Vec::new() })
    }

    /// Adds one iteration. `leaves` says whether it takes the counted exit, if that is known.
    fn extend(self, body: &mut Body, chain: &mut Chain, leaves: Option<bool>) {
        let blocks = self.nest.blocks(self.id);
        let mut cloner = Cloner::within().folding(self.env);
        body.phis(self.header).zip(&chain.values).for_each(|(phi, &value)| cloner.set(phi, value));
        cloner.copy_blocks(body, blocks, chain.blocks.last().copied().unwrap_or(chain.end));
        let (header, latch) = (cloner.block(self.header), cloner.block(self.latch));
        body.redirect_edges(chain.end, self.header, header);
        body.redirect_edges(latch, header, self.header);
        body.set_attachment(body.terminator(latch), MdKind::LOOP, None);
        if let (Some(exiting), Some(leaves)) = (self.counted_exit, leaves) {
            let branch = body.terminator(cloner.block(exiting));
            let stays_if_true = self.nest.contains(self.id, body.block_operand(body.terminator(exiting), 1));
            body.set_operand(branch, 0, Value::bool(leaves != stays_if_true));
        }
        chain.values = body.phis(self.header).map(|phi| cloner.get(body.incoming_value(phi, self.latch))).collect();
        chain.end = latch;
        chain.blocks.extend(blocks.iter().map(|&block| cloner.block(block)));
    }

    fn hand_on_hints(self, body: &mut Body, branch: Inst) {
        body.set_attachment(branch, MdKind::LOOP, body.attachment(body.terminator(self.latch), MdKind::LOOP));
        set_hint(body, branch, "unroll.", "unroll.disable");
    }

    /// Folds the branches that are decided, and drops what only they needed.
    fn tidy(self, body: &mut Body, chain: &Chain) {
        chain.blocks.iter().for_each(|&block| _ = fold_terminator(body, self.env, block));
        for &block in chain.blocks.iter().rev() {
            let mut cursor = body.last_inst(block);
            while let Some(inst) = cursor {
                cursor = body.prev_inst(inst);
                if is_trivially_dead(body, self.env, inst) {
                    body.erase(inst);
                }
            }
        }
        chain.blocks.iter().for_each(|&block| _ = merge_into_predecessor(body, block));
    }
}

/// Gives the phis of `header` their entries for the end of a chain.
fn close_loop(body: &mut Body, header: Block, chain: &Chain) {
    let mut values = chain.values.iter();
    body.for_each_phi(header, |body, phi| {
        body.add_incoming(phi, *values.next().expect("a value for each phi"), chain.end)
    });
}
