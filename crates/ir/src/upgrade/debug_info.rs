//! Old forms of debug info, and the removal of what cannot be used.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::metadata::dwarf::op;
use crate::metadata::{NodeKind, expression_operations};
use crate::{Body, Context, Inst, Md, MdKind, Module};

/// Loop properties nest one level for each follow-up transformation.
const LOOP_PROPERTY_DEPTH: u32 = 8;

/// The expression for what is stored at the address that `expression` computes.
pub fn dereferenced(cx: &Context, expression: Md) -> Md {
    let mut elements = cx.expression_elements(expression);
    let is_body = |operation: &&[u64]| !matches!(operation[0], op::LLVM_FRAGMENT | op::STACK_VALUE);
    let end = expression_operations(&elements).take_while(is_body).map(<[u64]>::len).sum();
    elements.insert(end, op::DEREF);
    cx.md_expression(&elements)
}

/// Removes every location, debug record and compile unit. Returns whether there was any.
pub fn strip_debug_info(module: &mut Module) -> bool {
    let cx = module.globals.cx().clone();
    let named = module.named_metadata.len();
    module
        .named_metadata
        .retain(|(name, _)| !cx.bytes(*name).starts_with(b"llvm.dbg.") && cx.bytes(*name) != b"llvm.gcov");
    let mut changed = named != module.named_metadata.len();
    for id in module.globals.ids().to_vec() {
        changed |= module.globals[id].attachment(MdKind::DBG).is_some();
        module.globals[id].metadata.retain(|attachment| attachment.0 != MdKind::DBG);
    }
    let stripped = module.bodies.par_iter_mut().filter(|(_, body)| body.has_debug_info());
    stripped.map(|(_, body)| strip_body(&cx, body)).count() > 0 || changed
}

fn strip_body(cx: &Context, body: &mut Body) {
    body.strip_debug_info();
    let heap_site = cx.md_kind(b"heapallocsite");
    let mut loop_ids = FxHashMap::default();
    for inst in (1..body.inst_bound()).map(Inst::from_index) {
        let set = cx.map_attachments(body.metadata(inst), |kind, node| match kind {
            MdKind::LOOP => *loop_ids.entry(node).or_insert_with(|| without_locations(cx, node, LOOP_PROPERTY_DEPTH)),
            _ => (kind != MdKind::ASSIGN_ID && kind != heap_site).then_some(node),
        });
        body.set_debug_metadata(inst, set);
    }
}

/// `None` if nothing but locations is there.
fn without_locations(cx: &Context, md: Md, depth: u32) -> Option<Md> {
    if cx.md_node_of(md, NodeKind::Location).is_some() {
        return None;
    }
    let operands = cx.md_operands(md);
    let is_id = operands.first() == Some(&md);
    let old = &operands[usize::from(is_id)..];
    let strip = |&operand: &Md| if depth == 0 { Some(operand) } else { without_locations(cx, operand, depth - 1) };
    let new: Vec<Md> = old.iter().filter_map(strip).collect();
    match () {
        () if new == old => Some(md),
        () if new.is_empty() => None,
        () if is_id => Some(cx.md_self_referential(&new)),
        () => Some(cx.md_tuple(&new)),
    }
}
