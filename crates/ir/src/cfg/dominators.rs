//! The dominator tree, with the reverse post-order of the reachable blocks.

use super::search_dominators;
use crate::{Block, Body, Inst, Opcode, Use, Value};

#[derive(Clone, Copy, Default, Debug)]
struct Node {
    idom: Option<Block>,
    /// The subtree is `preorder[start..start + size]`; `size` is 0 for an unreachable block.
    start: u32,
    size: u32,
    rpo_index: u32,
    depth: u32,
}

/// A snapshot of one CFG. A block that was made later counts as unreachable.
#[derive(Clone, Debug)]
pub struct DomTree {
    nodes: Vec<Node>,
    rpo: Vec<Block>,
    preorder: Vec<Block>,
    has_cycles: bool,
    is_irreducible: bool,
}

impl DomTree {
    pub fn new(body: &Body) -> Self {
        let block = |index: u32| Block::from_index(index as usize);
        // Searching the last successor first puts the first one first in the reverse order.
        let search = search_dominators(
            body.block_bound(),
            body.entry().index() as u32,
            |from| body.successors(block(from)).rev().map(|to| to.index() as u32),
            |to| body.preds(block(to)).iter().map(|from| from.index() as u32),
        );
        let mut nodes = vec![Node::default(); body.block_bound()];
        for &index in &search.post_order {
            nodes[index as usize].size += 1;
            let idom = search.idom[index as usize];
            if idom != u32::MAX {
                nodes[index as usize].idom = Some(block(idom));
                nodes[idom as usize].size += nodes[index as usize].size;
            }
        }
        let rpo: Vec<Block> = search.post_order.iter().rev().map(|index| block(*index)).collect();
        let mut preorder = rpo.clone();
        let mut next_free = search.idom;
        for (rpo_index, &own) in rpo.iter().enumerate() {
            let mut node = Node { rpo_index: rpo_index as u32, ..nodes[own.index()] };
            if let Some(idom) = node.idom {
                (node.start, node.depth) = (next_free[idom.index()], nodes[idom.index()].depth + 1);
                next_free[idom.index()] += node.size;
            }
            next_free[own.index()] = node.start + 1;
            preorder[node.start as usize] = own;
            nodes[own.index()] = node;
        }
        let mut tree = Self { nodes, rpo, preorder, has_cycles: false, is_irreducible: false };
        for &to in &tree.rpo {
            for &from in body.preds(to) {
                if tree.is_retreating_edge(from, to) {
                    tree.has_cycles = true;
                    tree.is_irreducible |= !tree.dominates(to, from);
                }
            }
        }
        tree
    }

    #[inline]
    fn node(&self, block: Block) -> Node {
        self.nodes.get(block.index()).copied().unwrap_or_default()
    }

    /// The reachable blocks in reverse post-order.
    #[inline]
    pub fn rpo(&self) -> &[Block] {
        &self.rpo
    }

    /// 0 for an unreachable block.
    #[inline]
    pub fn rpo_index(&self, block: Block) -> usize {
        self.node(block).rpo_index as usize
    }

    /// The reachable blocks, each followed by those that it dominates; siblings are in reverse post-order.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The indices in [`DomTree::preorder`] of a block and all that it dominates.
    #[inline]
    pub fn preorder_range(&self, block: Block) -> std::ops::Range<usize> {
        let node = self.node(block);
        node.start as usize..(node.start + node.size) as usize
    }

    /// A block and all that it dominates.
    pub fn subtree(&self, block: Block) -> &[Block] {
        &self.preorder[self.preorder_range(block)]
    }

    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = self.subtree(block).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let child = *rest.first()?;
            rest = &rest[self.node(child).size as usize..];
            Some(child)
        })
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.node(block).size != 0
    }

    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.node(block).idom
    }

    /// 0 for the entry.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.node(block).depth
    }

    /// Whether the reachable graph has any cycle, natural loop or not.
    pub fn has_cycles(&self) -> bool {
        self.has_cycles
    }

    /// Whether some cycle has several entries, and so is no natural loop.
    pub fn is_irreducible(&self) -> bool {
        self.is_irreducible
    }

    /// Whether a reachable edge goes backwards in the reverse post-order. Every cycle has such an edge.
    #[inline]
    pub fn is_retreating_edge(&self, from: Block, to: Block) -> bool {
        self.is_reachable(from) && self.rpo_index(from) >= self.rpo_index(to)
    }

    /// A block dominates itself, and every block dominates an unreachable one.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (above, below) = (self.node(above), self.node(below));
        below.size == 0 || below.start.wrapping_sub(above.start) < above.size
    }

    #[inline]
    pub fn strictly_dominates(&self, above: Block, below: Block) -> bool {
        above != below && self.dominates(above, below)
    }

    /// The deepest block that dominates both.
    pub fn common_dominator(&self, first: Block, second: Block) -> Block {
        if !self.is_reachable(first) {
            return second;
        }
        let (mut above, below) = if self.is_reachable(second) && self.depth(second) < self.depth(first) {
            (second, first)
        } else {
            (first, second)
        };
        while let Some(idom) = self.idom(above).filter(|_| !self.dominates(above, below)) {
            above = idom;
        }
        above
    }

    /// Whether every path to `block` takes the edge, which must be the only one between its two blocks to count.
    pub fn edge_dominates(&self, body: &Body, from: Block, to: Block, block: Block) -> bool {
        self.dominates(to, block)
            && body.preds(to).iter().all(|&pred| pred == from || self.dominates(to, pred))
            && body.edge_count(from, to) == 1
    }

    /// Like [`DomTree::edge_dominates`]; a phi's use on that very edge counts.
    pub fn edge_dominates_use(&self, body: &Body, from: Block, to: Block, slot: Use) -> bool {
        let (user, block) = (body.user(slot), body.use_block(slot));
        if body.is_phi(user) && (block, body.block_of(user)) == (from, to) {
            return body.edge_count(from, to) == 1;
        }
        self.edge_dominates(body, from, to, block)
    }

    /// Whether `value` is available just before `point`. An invoke's result exists only along its normal edge.
    #[inline]
    pub fn value_dominates(&self, body: &Body, value: impl Into<Value>, point: Inst) -> bool {
        let Some(def) = value.into().as_inst() else { return true };
        let (home, block) = (body.block_of(def), body.block_of(point));
        if body.opcode(def) == Opcode::Invoke {
            !self.is_reachable(block) || self.edge_dominates(body, home, body.invoke_targets(def).0, block)
        } else if home == block {
            body.comes_before(def, point) || !self.is_reachable(block)
        } else {
            self.dominates(home, block)
        }
    }

    /// Whether `value` could be the operand in a slot.
    #[inline]
    pub fn dominates_use(&self, body: &Body, value: impl Into<Value>, slot: Use) -> bool {
        value.into().as_inst().is_none_or(|def| self.dominates_use_by(body, def, body.user(slot), slot))
    }

    /// The same, for callers that know the user. Only for a phi does it read the use lists.
    #[inline]
    pub fn dominates_use_by(&self, body: &Body, def: Inst, user: Inst, slot: Use) -> bool {
        if !body.is_phi(user) {
            return self.value_dominates(body, def, user);
        }
        let (home, block) = (body.block_of(def), body.use_block(slot));
        if body.opcode(def) == Opcode::Invoke && self.is_reachable(block) {
            return self.edge_dominates_use(body, home, body.invoke_targets(def).0, slot);
        }
        self.dominates(home, block)
    }
}
