//! Drops the alias scopes that no longer separate any two accesses, so that they are not copied on to every caller.

use ferropt_ir::{Body, Context, Inst, Intrinsic, Md, MdKind, MdSet};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const INSIDE: u8 = 1;
const OUTSIDE: u8 = 2;

pub fn drop_idle_scopes(body: &mut Body, cx: &Context) {
    let is_declaration = |body: &Body, inst| body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl);
    if !body.calls().any(|inst| is_declaration(body, inst)) {
        return;
    }
    let mut sides: FxHashMap<Md, u8> = FxHashMap::default();
    let mut sets: FxHashMap<MdSet, MdSet> = FxHashMap::default();
    for set in body.insts_by_id().map(|inst| body.metadata(inst)) {
        if !set.is_empty() && sets.insert(set, set).is_none() {
            for (kind, side) in [(MdKind::ALIAS_SCOPE, INSIDE), (MdKind::NOALIAS, OUTSIDE)] {
                let scopes = cx.attachment(set, kind).map_or(&[][..], |list| cx.md_operands(list));
                scopes.iter().for_each(|&scope| *sides.entry(scope).or_default() |= side);
            }
        }
    }
    let is_busy = |scope: &Md| sides.get(scope) == Some(&(INSIDE | OUTSIDE));
    let domain = |scope: &Md| cx.md_operands(*scope).get(1).copied();
    for (old, new) in &mut sets {
        *new = cx.map_attachments(*old, |kind, list| {
            if !matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS) {
                return Some(list);
            }
            let scopes = cx.md_operands(list);
            // An access is apart from another only if all its scopes of a domain are, so an idle one still counts.
            let has_busy_sibling = |scope| scopes.iter().any(|other| is_busy(other) && domain(other) == domain(scope));
            let stays = |scope| is_busy(scope) || kind == MdKind::ALIAS_SCOPE && has_busy_sibling(scope);
            let kept: SmallVec<Md, 16> = scopes.iter().filter(|&scope| stays(scope)).copied().collect();
            if kept.len() == scopes.len() { Some(list) } else { (!kept.is_empty()).then(|| cx.md_tuple(&kept)) }
        });
    }
    for inst in (1..body.inst_bound()).map(Inst::from_index) {
        if !body.is_placed(inst) {
            continue;
        }
        let declared = |body: &Body| body.arg(inst, 0).as_metadata().map_or(&[][..], |list| cx.md_operands(list));
        if is_declaration(body, inst) && !declared(body).iter().any(is_busy) {
            body.erase(inst);
        } else if !body.metadata(inst).is_empty() {
            // Nothing that could be simplified has changed.
            body.set_debug_metadata(inst, sets[&body.metadata(inst)]);
        }
    }
}
