//! The nest of natural loops. A cycle with several entries is not a loop here.

use smallvec::SmallVec;

use crate::{Block, Body, DomTree, IdSet, Loop, Value};

const MAX_HEIGHT: u32 = 24;

#[derive(Clone, Copy, Debug)]
struct LoopData {
    parent: Option<Loop>,
    depth: u32,
    height: u32,
    /// How many loops it holds, itself included; their ids follow its own.
    loop_count: u32,
    /// Its blocks are `blocks[first_block..][..block_count]`.
    first_block: u32,
    block_count: u32,
}

/// A snapshot of one CFG. A block that was made later is in no loop.
#[derive(Clone, Debug, Default)]
pub struct LoopNest {
    /// Indexed by id, less one.
    loops: Vec<LoopData>,
    innermost: Vec<Option<Loop>>,
    blocks: Vec<Block>,
}

/// What the search learns of a block. The last three fields are for headers.
#[derive(Clone, Copy, Default)]
struct Found {
    /// The header of the innermost loop that holds it, other than its own.
    parent: Option<Block>,
    /// Leads towards the header of the outermost loop found so far.
    outer: Option<Block>,
    is_header: bool,
    loop_count: u32,
    block_count: u32,
}

impl LoopNest {
    pub fn new(body: &Body, dominators: &DomTree) -> Self {
        if !dominators.has_cycles() {
            return Self::default();
        }
        let found = find_loops(body, dominators);
        let mut nest = Self { innermost: vec![None; body.block_bound()], ..Self::default() };
        let outermost = found.iter().filter(|block| block.is_header && block.parent.is_none());
        let totals = outermost.fold((0, 0), |sum, top| (sum.0 + top.loop_count, sum.1 + top.block_count));
        nest.loops = vec![
            LoopData { parent: None, depth: 0, height: 1, loop_count: 0, first_block: 0, block_count: 0 };
            totals.0 as usize
        ];
        nest.blocks = vec![body.entry(); totals.1 as usize];
        // For the function and then each loop, the next free loop id and block slot in its range.
        let mut free = vec![(1, 0); totals.0 as usize + 1];
        for &block in dominators.rpo() {
            let Found { parent, is_header, loop_count, block_count, .. } = found[block.index()];
            let parent = parent.and_then(|header| nest.innermost[header.index()]);
            let (id, first_block) = free[parent.map_or(0, Loop::index)];
            let taken = if is_header { (loop_count, block_count) } else { (0, u32::from(parent.is_some())) };
            free[parent.map_or(0, Loop::index)] = (id + taken.0, first_block + taken.1);
            if is_header {
                let depth = parent.map_or(1, |parent| nest.depth(parent) + 1);
                nest.loops[id as usize - 1] =
                    LoopData { parent, depth, height: 1, loop_count, first_block, block_count };
                free[id as usize] = (id + 1, first_block + 1);
            }
            nest.innermost[block.index()] = if is_header { Some(Loop::from_index(id as usize)) } else { parent };
            if taken.1 != 0 {
                nest.blocks[first_block as usize] = block;
            }
        }
        for id in nest.iter().rev() {
            let LoopData { parent, height, .. } = *nest.data(id);
            if let Some(outer) = parent.map(|parent| &mut nest.loops[parent.index() - 1]) {
                outer.height = outer.height.max(height + 1);
            }
        }
        nest
    }

    #[inline]
    fn data(&self, id: Loop) -> &LoopData {
        &self.loops[id.index() - 1]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// One more than the largest id.
    pub fn bound(&self) -> usize {
        self.loops.len() + 1
    }

    /// Each loop before the loops inside it, and siblings in reverse post-order. Reverse it to go from the inside out.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        (1..self.bound()).map(Loop::from_index)
    }

    /// The loops directly inside one, or with `None` the outermost.
    pub fn children(&self, parent: Option<Loop>) -> impl Iterator<Item = Loop> {
        let span = |parent: Loop| parent.index() + 1..parent.index() + self.data(parent).loop_count as usize;
        let mut rest = parent.map_or(1..self.bound(), span);
        std::iter::from_fn(move || {
            let child = Loop::from_index(rest.next()?);
            rest.start += self.data(child).loop_count as usize - 1;
            Some(child)
        })
    }

    #[inline]
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.data(id).parent
    }

    pub fn is_innermost(&self, id: Loop) -> bool {
        self.data(id).loop_count == 1
    }

    /// 1 for an outermost loop.
    #[inline]
    pub fn depth(&self, id: Loop) -> u32 {
        self.data(id).depth
    }

    /// Whether loops nest so deep inside this one that passes should leave it alone. Work that reads all blocks of
    /// each loop would otherwise take quadratic time.
    pub fn is_too_high(&self, id: Loop) -> bool {
        self.data(id).height > MAX_HEIGHT
    }

    /// How many loops hold a block.
    #[inline]
    pub fn block_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |id| self.depth(id))
    }

    /// The innermost loop that holds a block.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        *self.innermost.get(block.index())?
    }

    #[inline]
    pub fn header(&self, id: Loop) -> Block {
        self.blocks[self.data(id).first_block as usize]
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.loop_of(block).is_some_and(|id| self.header(id) == block)
    }

    /// The header first, and every block after those that dominate it. Inner loops are included, each in one piece.
    #[inline]
    pub fn blocks(&self, id: Loop) -> &[Block] {
        &self.blocks[self.data(id).first_block as usize..][..self.data(id).block_count as usize]
    }

    /// A loop contains itself.
    #[inline]
    pub fn contains_loop(&self, outer: Loop, inner: Loop) -> bool {
        inner.index().wrapping_sub(outer.index()) < self.data(outer).loop_count as usize
    }

    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.loop_of(block).is_some_and(|inner| self.contains_loop(id, inner))
    }

    /// Whether a value is defined outside the loop.
    #[inline]
    pub fn is_invariant(&self, body: &Body, id: Loop, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| !self.contains(id, body.block_of(inst)))
    }

    /// The blocks of the loop that branch to its header.
    pub fn latches(&self, body: &Body, id: Loop) -> impl Iterator<Item = Block> {
        body.preds(self.header(id)).iter().copied().filter(move |pred| self.contains(id, *pred))
    }

    /// The latch, if there is only one.
    pub fn latch(&self, body: &Body, id: Loop) -> Option<Block> {
        only(self.latches(body, id))
    }

    /// The block outside that branches to the header, if there is only one.
    pub fn entering_block(&self, body: &Body, id: Loop) -> Option<Block> {
        only(body.preds(self.header(id)).iter().copied().filter(|pred| !self.contains(id, *pred)))
    }

    /// The entering block, if it goes nowhere else.
    pub fn preheader(&self, body: &Body, id: Loop) -> Option<Block> {
        self.entering_block(body, id).filter(|block| body.jump_target(*block).is_some())
    }

    /// Every edge that leaves the loop.
    pub fn exit_edges(&self, body: &Body, id: Loop) -> impl Iterator<Item = (Block, Block)> {
        let edges = self.blocks(id).iter().flat_map(|&from| body.successors(from).map(move |to| (from, to)));
        edges.filter(move |edge| !self.contains(id, edge.1))
    }

    /// The blocks inside that branch out, each once.
    pub fn exiting_blocks(&self, body: &Body, id: Loop) -> SmallVec<Block, 4> {
        let mut blocks: SmallVec<Block, 4> = self.exit_edges(body, id).map(|edge| edge.0).collect();
        blocks.dedup();
        blocks
    }

    /// The blocks outside that the loop branches to, each once.
    pub fn exit_blocks(&self, body: &Body, id: Loop) -> SmallVec<Block, 4> {
        let mut seen = IdSet::default();
        self.exit_edges(body, id).map(|edge| edge.1).filter(|block| seen.insert(*block)).collect()
    }
}

fn only(mut blocks: impl Iterator<Item = Block>) -> Option<Block> {
    blocks.next().filter(|_| blocks.next().is_none())
}

/// Walks back from each header's latches, inner headers first, and steps over a loop that is already found at once.
fn find_loops(body: &Body, dominators: &DomTree) -> Vec<Found> {
    let mut found = vec![Found::default(); body.block_bound()];
    let mut pending: Vec<Block> = Vec::new();
    for &header in dominators.rpo().iter().rev() {
        let is_latch = |pred: &&Block| dominators.is_reachable(**pred) && dominators.dominates(header, **pred);
        pending.extend(body.preds(header).iter().filter(is_latch));
        if pending.is_empty() {
            continue;
        }
        let (mut loop_count, mut block_count) = (1, 1);
        while let Some(start) = pending.pop() {
            let mut top = start;
            while let Some(outer) = found[top.index()].outer {
                top = outer;
            }
            let mut step = start;
            while step != header {
                step = found[step.index()].outer.replace(header).unwrap_or(header);
            }
            if top != header {
                let member = &mut found[top.index()];
                member.parent = Some(header);
                loop_count += member.loop_count;
                block_count += member.block_count.max(1);
                pending.extend(body.preds(top).iter().filter(|pred| dominators.is_reachable(**pred)));
            }
        }
        found[header.index()] = Found { is_header: true, loop_count, block_count, ..Found::default() };
    }
    found
}
