//! Putting new blocks on edges.

use ferropt_ir::{Block, Body, IdSet, Inst, Opcode, Value};
use smallvec::SmallVec;

/// Whether the edges that leave a block may be pointed at other blocks.
#[inline]
pub fn can_redirect(body: &Body, from: Block) -> bool {
    !matches!(body.opcode(body.terminator(from)), Opcode::IndirectBr | Opcode::CallBr)
}

/// Whether code for this edge alone fits in neither of its blocks.
pub fn is_critical(body: &Body, from: Block, to: Block) -> bool {
    body.preds(to).len() > 1 && body.successors(from).any(|other| other != to)
}

/// Leads all edges from `from` to `to` through a new block. See [`split_preds`].
pub fn split_edge(body: &mut Body, from: Block, to: Block) -> Option<Block> {
    let middle = split_preds(body, to, &[from])?;
    body.move_block_after(middle, from);
    body.set_loc(body.terminator(middle), body.loc(body.terminator(from)));
    Some(middle)
}

/// Whether [`split_preds`] will succeed: not for computed jumps, nor for the pads of funclets.
pub fn can_split_preds(body: &Body, block: Block, preds: &[Block]) -> bool {
    let first = body.first_non_phi(block);
    match body.opcode(first) {
        Opcode::LandingPad => body.ty(first) != ferropt_ir::Type::TOKEN,
        opcode => !opcode.is_exception_pad() && preds.iter().all(|pred| can_redirect(body, *pred)),
    }
}

/// Leads the edges from some predecessors, each named once, through a new block, which gets the phis that it needs.
///
/// A landing pad moves to the new block. The other predecessors then get a new block with a copy of it too.
pub fn split_preds(body: &mut Body, block: Block, preds: &[Block]) -> Option<Block> {
    split(body, block, preds, false)
}

/// Like [`split_preds`], but instructions pass through a phi even where only one arrives, as the exits of loops need.
pub fn split_preds_keeping_phis(body: &mut Body, block: Block, preds: &[Block]) -> Option<Block> {
    split(body, block, preds, true)
}

fn split(body: &mut Body, block: Block, preds: &[Block], keeps_phis: bool) -> Option<Block> {
    if !can_split_preds(body, block, preds) {
        return None;
    }
    let first = body.first_non_phi(block);
    let funnel = add_funnel(body, block, preds, keeps_phis);
    if body.opcode(first) == Opcode::LandingPad {
        let others: SmallVec<Block, 8> = body.preds(block).iter().copied().filter(|pred| *pred != funnel).collect();
        if others.is_empty() {
            body.move_to(first, body.terminator(funnel));
        } else {
            let rest = add_funnel(body, block, &others, keeps_phis);
            spread_landing_pad(body, first, [funnel, rest]);
        }
    }
    Some(funnel)
}

fn add_funnel(body: &mut Body, block: Block, preds: &[Block], keeps_phis: bool) -> Block {
    let funnel = body.add_block_after(body.prev_block(block));
    for &pred in preds {
        body.redirect_edges(pred, block, funnel);
    }
    let loc = body.loc(body.first_non_phi(block));
    let jump = body.at_end(funnel, loc).jump(block);
    let moved: IdSet<Block> = preds.iter().copied().collect();
    body.for_each_phi(block, |body, phi| {
        let entries: SmallVec<(Value, Block), 8> = match *preds {
            [pred] => [(body.incoming_value(phi, pred), pred)].into(),
            _ => body.incoming(phi).filter(|entry| moved.contains(entry.1)).collect(),
        };
        let first = entries.first().map_or_else(|| body.cx().poison(body.ty(phi)), |entry| entry.0);
        let needs_phi = keeps_phis && first.as_inst().is_some() || entries.iter().any(|entry| entry.0 != first);
        let value = if needs_phi {
            let operands: SmallVec<Value, 16> = entries.iter().flat_map(|entry| [entry.0, entry.1.into()]).collect();
            let part = body.create(body.op(phi), &operands);
            body.insert(part, jump);
            body.set_name(part, body.name(phi));
            part.into()
        } else {
            first
        };
        if let [pred] = *preds {
            let index = body.incoming_index(phi, pred).expect("the entry was just read");
            body.set_operand(phi, 2 * index, value);
            body.set_operand(phi, 2 * index + 1, funnel);
        } else {
            let kept = body.incoming(phi).filter(|entry| !moved.contains(entry.1)).chain([(value, funnel)]);
            let operands: SmallVec<Value, 16> = kept.flat_map(|entry| [entry.0, entry.1.into()]).collect();
            body.set_operands(phi, &operands);
        }
    });
    funnel
}

/// Replaces a landing pad by copies in the two predecessors of its block.
fn spread_landing_pad(body: &mut Body, pad: Inst, preds: [Block; 2]) {
    let phi = body.has_uses(pad).then(|| body.add_phi(body.block_of(pad), body.ty(pad)));
    for pred in preds {
        let copy = body.duplicate(pad, &body.operands_vec(pad));
        body.insert(copy, body.terminator(pred));
        if let Some(phi) = phi {
            body.add_incoming(phi, copy, pred);
        }
    }
    match phi {
        Some(phi) => body.replace_and_erase(pad, phi),
        None => body.erase(pad),
    }
}
