//! Blocks that wait for a visit, first come first served, each at most once.

use std::collections::VecDeque;

use ferropt_ir::{Block, Body, IdSet};

pub struct Worklist {
    queue: VecDeque<Block>,
    queued: IdSet<Block>,
}

impl Worklist {
    pub fn new(body: &Body) -> Self {
        Self { queue: VecDeque::with_capacity(body.block_count() + 2), queued: IdSet::new(body.block_bound()) }
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.queued.contains(block)
    }

    /// Skips blocks that have been erased.
    #[inline]
    pub fn pop(&mut self, body: &Body) -> Option<Block> {
        std::iter::from_fn(|| self.queue.pop_front())
            .find(|block| self.queued.remove(*block) && body.is_block_live(*block))
    }

    #[inline]
    pub fn push(&mut self, block: Block) {
        if self.queued.insert(block) {
            self.queue.push_back(block);
        }
    }

    #[inline]
    pub fn push_front(&mut self, block: Block) {
        if self.queued.insert(block) {
            self.queue.push_front(block);
        }
    }

    #[inline]
    pub fn extend(&mut self, blocks: impl IntoIterator<Item = Block>) {
        blocks.into_iter().for_each(|block| self.push(block));
    }

    /// A block, its predecessors and its successors.
    pub fn push_around(&mut self, body: &Body, block: Block) {
        self.extend(body.preds(block).iter().copied());
        self.push(block);
        self.extend(body.successors(block));
    }
}
