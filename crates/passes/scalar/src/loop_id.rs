//! The `!llvm.loop` of a branch that takes over from another. With `-g` every loop has one, if only for its source
//! range, so only those with properties may influence a decision.

use ferropt_ir::metadata::NodeKind;
use ferropt_ir::{Body, Inst, Md, MdKind};

fn has_properties(body: &Body, id: Md) -> bool {
    let cx = body.cx();
    cx.md_operands(id).iter().any(|operand| *operand != id && cx.md_node_of(*operand, NodeKind::Location).is_none())
}

/// Whether a branch would lose the properties of its own loop by taking `id`.
#[inline]
pub fn conflicts(body: &Body, branch: Inst, id: Option<Md>) -> bool {
    id.is_some_and(|id| {
        let own = body.attachment(branch, MdKind::LOOP);
        own.is_some_and(|own| own != id && has_properties(body, own) && has_properties(body, id))
    })
}

#[inline]
pub fn inherit(body: &mut Body, branch: Inst, id: Option<Md>) {
    if id.is_some_and(|id| body.attachment(branch, MdKind::LOOP).is_none() || has_properties(body, id)) {
        body.set_attachment(branch, MdKind::LOOP, id);
    }
}
