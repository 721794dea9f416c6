//! Removes all debug info.

use ferropt_ir::metadata::NodeKind;
use ferropt_ir::{Body, Context, Inst, Md, MdKind, Module};
use ferropt_pass::{ModulePass, PassError, Run};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// Loop properties nest one level for each follow-up transformation.
const LOOP_PROPERTY_DEPTH: u32 = 8;

pub struct StripDebug;

impl ModulePass for StripDebug {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        let cx = module.globals.cx().clone();
        module.named_metadata.retain(|(name, _)| {
            let name = cx.bytes(*name);
            !name.starts_with(b"llvm.dbg.") && name != b"llvm.gcov"
        });
        for id in module.globals.ids().to_vec() {
            module.globals[id].metadata.retain(|entry| entry.0 != MdKind::DBG);
        }
        let allocation_site = cx.md_kind(b"heapallocsite");
        module.bodies.par_iter_mut().for_each(|(_, body)| strip_body(&cx, body, allocation_site));
        Ok(())
    }

    fn is_required(&self) -> bool {
        true
    }
}

fn strip_body(cx: &Context, body: &mut Body, allocation_site: MdKind) {
    body.strip_debug_info();
    let mut loops: FxHashMap<Md, Option<Md>> = FxHashMap::default();
    let annotated: Vec<Inst> = body.insts_by_id().filter(|inst| !body.metadata(*inst).is_empty()).collect();
    for inst in annotated {
        let stripped = cx.map_attachments(body.metadata(inst), |kind, md| match kind {
            MdKind::LOOP => *loops.entry(md).or_insert_with(|| without_locations(cx, md, LOOP_PROPERTY_DEPTH)),
            _ => Some(md).filter(|_| kind != MdKind::ASSIGN_ID && kind != allocation_site),
        });
        body.set_debug_metadata(inst, stripped);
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
