//! Dominance frontiers in linear space.
//!
//! The frontier of a block is the set of targets, no deeper in the dominator tree than itself, of the edges that
//! leave its subtree. With edges sorted by the preorder of their sources, those of a subtree are one range.

use ferropt_ir::{Block, Body, DomTree, IdMap};

#[derive(Clone, Copy)]
struct JoinEdge {
    target: Block,
    /// The edge counts for the blocks above its source that are at least this deep. Shallower ones either dominate
    /// the target or hold an earlier edge to it.
    depth: u32,
    /// The next edge with a smaller depth.
    next_shallower: u32,
}

pub(super) struct Frontiers {
    edges: Vec<JoinEdge>,
    /// For each preorder index, and one past the last, the first edge that starts there or later.
    first_edge: Vec<u32>,
}

impl Frontiers {
    pub(super) fn new(body: &Body, dominators: &DomTree) -> Self {
        let mut edges: Vec<JoinEdge> = Vec::new();
        let mut first_edge = Vec::with_capacity(dominators.preorder().len() + 1);
        let mut last_source: IdMap<Block, Option<u32>> = IdMap::new(body.block_bound(), None);
        // The preorder indices of the current block's dominators, and the edges that no shallower one follows yet.
        let (mut ancestors, mut open): (Vec<u32>, Vec<usize>) = (Vec::new(), Vec::new());
        for (index, &source) in dominators.preorder().iter().enumerate() {
            first_edge.push(edges.len() as u32);
            ancestors.truncate(dominators.depth(source) as usize);
            ancestors.push(index as u32);
            for target in body.successors(source).filter(|target| dominators.idom(*target) != Some(source)) {
                let earlier = last_source[target].replace(index as u32);
                let shared = earlier.map_or(0, |earlier| ancestors.partition_point(|above| *above <= earlier));
                let depth = dominators.depth(target).max(shared as u32);
                while let Some(deeper) = open.pop_if(|edge| edges[*edge].depth > depth) {
                    edges[deeper].next_shallower = edges.len() as u32;
                }
                open.push(edges.len());
                edges.push(JoinEdge { target, depth, next_shallower: u32::MAX });
            }
        }
        first_edge.push(edges.len() as u32);
        Self { edges, first_edge }
    }

    /// Visits each block of a frontier once.
    #[inline]
    pub(super) fn for_each(&self, dominators: &DomTree, block: Block, mut visit: impl FnMut(Block)) {
        let (subtree, depth) = (dominators.preorder_range(block), dominators.depth(block));
        let (mut cursor, end) = (self.first_edge[subtree.start], self.first_edge[subtree.end]);
        while cursor < end {
            let edge = self.edges[cursor as usize];
            if edge.depth <= depth {
                visit(edge.target);
                cursor += 1;
            } else {
                cursor = edge.next_shallower;
            }
        }
    }
}
