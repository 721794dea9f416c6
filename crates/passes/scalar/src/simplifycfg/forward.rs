//! Blocks that hold only phis and a jump: their predecessors go straight to the target.

use ferropt_ir::{Block, Body, Env, Inst, MdKind, Value};
use ferropt_utils::edges;
use smallvec::SmallVec;

use super::Simplifier;

/// The phi entries that forwarding one block may add. More make register allocation slow, for one jump less.
const NEW_ENTRIES_BUDGET: usize = 1000;

/// The target of a block that does nothing else.
#[inline]
fn forwarded_target(body: &Body, block: Block) -> Option<Block> {
    let last = body.terminator(block);
    let is_empty = body.prev_inst(last).is_none_or(|before| body.is_phi(before));
    if is_empty { body.jump_target(block).filter(|target| *target != block) } else { None }
}

/// What a phi of the target gets from `pred` once that skips `block`; `None` if it already gets something else.
fn value_without(body: &Body, env: Env<'_>, phi: Inst, pred: Block, block: Block) -> Option<Value> {
    let through = body.value_on_edge(body.incoming_value(phi, block), pred, block);
    if !body.has_edge(pred, body.block_of(phi)) {
        return Some(through);
    }
    let direct = body.incoming_value(phi, pred);
    // Poison may become anything, and undef anything but poison.
    let yields_to = |weak, other| {
        env.cx.is_poison(weak)
            || env.cx.is_undef_or_poison(weak) && ferropt_analysis::Query::new(env, body).never_poison(other)
    };
    if through == direct || yields_to(through, direct) {
        Some(direct)
    } else {
        yields_to(direct, through).then_some(through)
    }
}

impl Simplifier<'_> {
    /// Forwards a run of empty blocks from its far end, so that each edge moves once.
    #[inline]
    pub(super) fn forward_chain(&mut self, block: Block) -> bool {
        let Some(mut next) = forwarded_target(self.body, block) else { return false };
        let mut chain: SmallVec<[Block; 8]> = SmallVec::new();
        while let Some(after) = forwarded_target(self.body, next).filter(|_| next != block && self.chained.insert(next))
        {
            chain.push(next);
            next = after;
        }
        let mut is_changed = false;
        for &member in chain.iter().rev() {
            is_changed |= self.forward(member);
        }
        self.forward(block) || is_changed
    }

    fn forward(&mut self, block: Block) -> bool {
        let (body, env) = (&*self.body, self.env);
        let Some(target) = forwarded_target(body, block) else { return false };
        let pred_count = body.preds(block).len();
        let shapes_loop = self.headers.contains(block) || self.headers.contains(target);
        if pred_count == 0 || self.settings.keep_loops && shapes_loop && pred_count > 1 {
            return false;
        }
        let feeds_target = |slot| body.block_of(body.user(slot)) == target && body.use_block(slot) == block;
        if !body.phis(block).all(|phi| body.uses(phi).all(feeds_target))
            || pred_count > 1 && (pred_count - 1) * body.phis(target).count() > NEW_ENTRIES_BUDGET
        {
            return false;
        }
        let loop_id = body.attachment(body.terminator(block), MdKind::LOOP);
        let can_skip = |&pred: &Block| {
            let has_other_loop =
                || body.attachment(body.terminator(pred), MdKind::LOOP).is_some_and(|id| Some(id) != loop_id);
            edges::can_redirect(body, pred)
                && !(loop_id.is_some() && has_other_loop())
                && body.phis(target).all(|phi| value_without(body, env, phi, pred, block).is_some())
        };
        let preds: SmallVec<[Block; 8]> = body.preds(block).iter().copied().filter(can_skip).collect();
        for &pred in preds.iter().rev() {
            let is_new = !self.body.has_edge(pred, target);
            self.body.for_each_phi(target, |body, phi| {
                let value =
                    value_without(body, env, phi, pred, block).unwrap_or_else(|| body.incoming_value(phi, pred));
                if is_new { body.add_incoming(phi, value, pred) } else { body.set_incoming(phi, value, pred) }
            });
            self.body.redirect_edges(pred, block, target);
            self.body.remove_incoming_from(block, pred);
            if loop_id.is_some() {
                self.body.set_attachment(self.body.terminator(pred), MdKind::LOOP, loop_id);
            }
            self.wake(pred);
        }
        if !preds.is_empty() && self.headers.contains(block) {
            self.headers.insert(target);
        }
        if preds.len() == pred_count {
            self.erase_blocks(&[block]);
        }
        !preds.is_empty()
    }
}
