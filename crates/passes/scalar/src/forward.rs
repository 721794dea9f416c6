//! Blocks that hold only phis and a jump: their predecessors go straight to the target.

use ferropt_ir::{Block, Body, Env, IdSet, Inst, MdKind, Value};
use ferropt_utils::edges;
use smallvec::SmallVec;

use crate::loop_id;
use crate::worklist::Worklist;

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

pub struct Forwarder {
    /// The targets of backward edges. One that is skipped passes the role on.
    pub headers: IdSet<Block>,
    /// A loop keeps its one preheader and its one latch.
    keep_loops: bool,
    /// The blocks that were tried as part of a run already.
    chained: IdSet<Block>,
}

impl Forwarder {
    pub fn new(headers: IdSet<Block>, keep_loops: bool) -> Self {
        Self { headers, keep_loops, chained: IdSet::default() }
    }

    /// Forwards the run of empty blocks that starts here from its far end, so that each edge moves once.
    #[inline]
    pub fn forward_chain(&mut self, body: &mut Body, env: Env<'_>, block: Block, work: &mut Worklist) -> bool {
        let Some(mut next) = forwarded_target(body, block) else { return false };
        let mut chain: SmallVec<Block, 8> = [block].into();
        while let Some(after) = forwarded_target(body, next).filter(|_| next != block && self.chained.insert(next)) {
            chain.push(next);
            next = after;
        }
        chain.into_iter().rev().filter(|member| self.forward(body, env, *member, work)).count() != 0
    }

    /// Leads those predecessors past an empty block that can be, and deletes it if all could.
    fn forward(&mut self, body: &mut Body, env: Env<'_>, block: Block, work: &mut Worklist) -> bool {
        let (headers, keep_loops) = (&mut self.headers, self.keep_loops);
        let Some(target) = forwarded_target(body, block) else { return false };
        let pred_count = body.preds(block).len();
        let shapes_loop = headers.contains(block) || headers.contains(target);
        if pred_count == 0 || body.is_address_taken(block) || keep_loops && shapes_loop && pred_count > 1 {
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
            edges::can_redirect(body, pred)
                && !loop_id::conflicts(body, body.terminator(pred), loop_id)
                && body.phis(target).all(|phi| value_without(body, env, phi, pred, block).is_some())
        };
        let preds: SmallVec<Block, 8> = body.preds(block).iter().copied().filter(can_skip).collect();
        for &pred in preds.iter().rev() {
            let is_new = !body.has_edge(pred, target);
            body.for_each_phi(target, |body, phi| {
                let value =
                    value_without(body, env, phi, pred, block).unwrap_or_else(|| body.incoming_value(phi, pred));
                if is_new { body.add_incoming(phi, value, pred) } else { body.set_incoming(phi, value, pred) }
            });
            body.redirect_edges(pred, block, target);
            body.remove_incoming_from(block, pred);
            loop_id::inherit(body, body.terminator(pred), loop_id);
            work.push(pred);
        }
        if !preds.is_empty() && headers.contains(block) {
            headers.insert(target);
        }
        if preds.len() == pred_count {
            body.erase_blocks(&[block]);
            work.push(target);
        }
        !preds.is_empty()
    }
}
