//! Joining and deleting blocks.

use ferropt_ir::{Block, Body, IdSet, Intrinsic};
use smallvec::SmallVec;

/// Replaces the phis of a block that has one predecessor by their values.
#[inline]
pub fn fold_single_entry_phis(body: &mut Body, block: Block) {
    debug_assert_eq!(body.preds(block).len(), 1);
    while let Some(phi) = body.first_phi(block) {
        match body.operand(phi, 0) {
            itself if itself == phi.into() => body.erase_and_poison_uses(phi),
            value => body.replace_and_erase(phi, value),
        }
    }
}

/// Appends a block to its only predecessor, if that jumps to it, and returns the predecessor.
///
/// It takes time in the length of `block`, so join a chain from its start.
pub fn merge_into_predecessor(body: &mut Body, block: Block) -> Option<Block> {
    let pred = body.single_pred(block).filter(|pred| *pred != block && body.jump_target(*pred).is_some())?;
    let must_stay_first = |inst| body.intrinsic(inst) == Some(Intrinsic::ConvergenceLoop);
    if body.is_address_taken(block) || body.insts(block).any(must_stay_first) {
        return None;
    }
    fold_single_entry_phis(body, block);
    body.erase(body.terminator(pred));
    body.move_tail(body.first_non_phi(block), pred);
    if body.name(pred).is_empty() {
        body.set_name(pred, body.name(block));
    }
    body.erase_blocks(&[block]);
    Some(pred)
}

/// The blocks that no path from the entry reaches, in the order of the layout.
pub fn unreachable_blocks(body: &Body) -> Vec<Block> {
    if body.block_count() == 1 || body.cached_dominators().is_some_and(|dom| dom.rpo().len() == body.block_count()) {
        return Vec::new();
    }
    let mut seen = IdSet::new(body.block_bound());
    let mut stack: SmallVec<Block, 32> = [body.entry()].into();
    let mut reached = 0;
    seen.insert(body.entry());
    while let Some(block) = stack.pop() {
        reached += 1;
        stack.extend(body.successors(block).filter(|successor| seen.insert(*successor)));
    }
    body.blocks().filter(|block| !seen.contains(*block)).take(body.block_count() - reached).collect()
}

/// Returns whether there were any. Phis that are left with one entry stay.
pub fn remove_unreachable_blocks(body: &mut Body) -> bool {
    let dead = unreachable_blocks(body);
    body.erase_blocks(&dead);
    !dead.is_empty()
}
