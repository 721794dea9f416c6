//! The simplified form of loops: a preheader, one latch, and exit blocks that only the loop reaches.
//!
//! Edges of `indirectbr`, `callbr` and funclets cannot be split, so a pass must still check for what it needs.

use std::sync::Arc;

use ferropt_ir::{Block, Body, Env, IdMap, Inst, Loop, LoopNest, MdKind};
use smallvec::SmallVec;

use crate::blocks::remove_unreachable_blocks;
use crate::edges::split_preds;

/// How many loops one may become, less one; and how many latches it may have, since a dispatch loop gains nothing.
const MAX_SEPARATIONS: usize = 2;
const MAX_SEPARATED_LATCHES: usize = 7;

type Blocks = SmallVec<Block, 4>;

/// Simplifies all loops from one snapshot of the nest. Returns whether the function has any loop.
pub fn simplify_loops(body: &mut Body, env: Env<'_>) -> bool {
    if body.block_count() == 1 || !body.dominators().has_cycles() || body.loops().is_empty() {
        return false;
    }
    for _ in 0..MAX_SEPARATIONS {
        let nest = body.loops().clone();
        if nest.iter().filter(|&id| separate_nested(body, env, &nest, id)).count() == 0 {
            break;
        }
    }
    let mut form = Simplifier { nest: body.loops().clone(), added: IdMap::default() };
    remove_unreachable_blocks(body);
    for id in form.nest.iter() {
        if !body.is_exception_pad(form.nest.header(id)) {
            form.add_preheader(body, id);
            form.join_latches(body, id);
        }
    }
    for index in 1..body.block_bound() {
        let block = Block::from_index(index);
        if body.preds(block).len() > 1 {
            form.dedicate_exit(body, block);
        }
    }
    true
}

/// Makes two loops of one whose latches are of two kinds: some leave a phi as it is, and some change it. The phi is then
/// invariant in the inner loop. Convergent operations would notice the new cycle.
fn separate_nested(body: &mut Body, env: Env<'_>, nest: &LoopNest, id: Loop) -> bool {
    let header = nest.header(id);
    let is_latch = |pred: Block| nest.contains(id, pred);
    let latches = body.preds(header).iter().filter(|&&pred| is_latch(pred)).count();
    if !(2..=MAX_SEPARATED_LATCHES).contains(&latches) || nest.is_too_high(id) || body.is_exception_pad(header) {
        return false;
    }
    let keeps = |phi: Inst, pred: Block| is_latch(pred) && body.incoming_value(phi, pred) == phi.into();
    let keeping = |phi: Inst| body.preds(header).iter().filter(|&&pred| keeps(phi, pred)).count();
    let Some(phi) = body.phis(header).find(|&phi| (1..latches).contains(&keeping(phi))) else { return false };
    let outer: Blocks = body.preds(header).iter().copied().filter(|&pred| !keeps(phi, pred)).collect();
    if nest.blocks(id).iter().flat_map(|&block| body.insts(block)).any(|inst| env.is_convergent(body, inst)) {
        return false;
    }
    let Some(outer_header) = split_preds(body, header, &outer) else { return false };
    name_after(body, outer_header, header, ".outer");
    body.replace_and_erase(phi, body.incoming_value(phi, outer_header));
    true
}

/// Whether only the loop branches to its exit blocks.
pub fn has_dedicated_exits(body: &Body, nest: &LoopNest, id: Loop) -> bool {
    nest.exit_blocks(body, id).iter().all(|&exit| body.preds(exit).iter().all(|&pred| nest.contains(id, pred)))
}

struct Simplifier {
    nest: Arc<LoopNest>,
    /// The innermost loop of each new preheader and latch.
    added: IdMap<Block, Option<Loop>>,
}

impl Simplifier {
    fn loop_of(&self, block: Block) -> Option<Loop> {
        self.nest.loop_of(block).or(self.added[block])
    }

    fn contains(&self, id: Loop, block: Block) -> bool {
        self.loop_of(block).is_some_and(|inner| self.nest.contains_loop(id, inner))
    }

    fn header_preds(&self, body: &Body, id: Loop, inside: bool) -> Blocks {
        body.preds(self.nest.header(id)).iter().copied().filter(|&pred| self.contains(id, pred) == inside).collect()
    }

    fn add_preheader(&mut self, body: &mut Body, id: Loop) {
        let entering = self.header_preds(body, id, false);
        if !matches!(entering[..], [only] if body.jump_target(only).is_some())
            && let Some(preheader) = split_preds(body, self.nest.header(id), &entering)
        {
            self.added[preheader] = self.nest.parent(id);
            name_after(body, preheader, self.nest.header(id), ".preheader");
        }
    }

    fn join_latches(&mut self, body: &mut Body, id: Loop) {
        let (header, latches) = (self.nest.header(id), self.header_preds(body, id, true));
        if latches.len() == 1 && body.edge_count(latches[0], header) == 1 {
            return;
        }
        let Some(latch) = split_preds(body, header, &latches) else { return };
        self.added[latch] = Some(id);
        body.move_block_after(latch, latches[latches.len() - 1]);
        name_after(body, latch, header, ".backedge");
        // A branch that also closes an inner loop carries that loop's properties.
        let mut properties = None;
        for &old in latches.iter().filter(|&&old| self.loop_of(old) == Some(id)) {
            let branch = body.terminator(old);
            properties = properties.or(body.attachment(branch, MdKind::LOOP));
            body.set_attachment(branch, MdKind::LOOP, None);
        }
        body.set_attachment(body.terminator(latch), MdKind::LOOP, properties);
    }

    /// Gives each loop that leaves to `block` an exit of its own, if anything else reaches the block.
    fn dedicate_exit(&self, body: &mut Body, block: Block) {
        let left_loop = |pred: Block| self.loop_of(pred).filter(|&id| !self.contains(id, block));
        let first = left_loop(body.preds(block)[0]);
        if body.preds(block).iter().all(|&pred| left_loop(pred) == first) {
            return;
        }
        let mut leaving: SmallVec<(Loop, Block), 4> =
            body.preds(block).iter().filter_map(|&pred| Some((left_loop(pred)?, pred))).collect();
        leaving.sort_by_key(|edge| edge.0);
        let is_pad = body.is_exception_pad(block);
        for group in leaving.chunk_by(|a, b| a.0 == b.0) {
            let preds: Blocks = group.iter().map(|edge| edge.1).collect();
            // Splitting a landing pad moves the remaining edges to a copy of it.
            let target = body.unwind_target(body.terminator(preds[0])).filter(|_| is_pad).unwrap_or(block);
            if body.preds(target).len() > preds.len()
                && let Some(exit) = split_preds(body, target, &preds)
            {
                name_after(body, exit, block, ".loopexit");
            }
        }
    }
}

/// Names a new block after an old one, if that has a name.
pub fn name_after(body: &mut Body, new: Block, old: Block, suffix: &str) {
    let name = body.cx().bytes(body.name(old));
    if !name.is_empty() {
        let stem = name.strip_suffix(suffix.as_bytes()).unwrap_or(name);
        body.set_name(new, body.cx().symbol([stem, suffix.as_bytes()].concat()));
    }
}
