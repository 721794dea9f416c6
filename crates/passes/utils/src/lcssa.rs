//! Loop-closed SSA form: a value that a loop defines is used outside it only by phis of its exit blocks.
//!
//! Tokens cannot pass through phis, and stay as they are. No edge changes, so dominators and loops stay valid.

use ferropt_ir::{Block, Body, DomTree, Inst, Loop, LoopNest, Type, Use, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ssa::SsaUpdater;

/// Closes every loop of a function.
pub fn close_loops(body: &mut Body) {
    if body.block_count() == 1 || !body.dominators().has_cycles() {
        return;
    }
    let (dom, nest) = (body.dominators().clone(), body.loops().clone());
    let mut closer = Closer::new(&dom, &nest);
    let blocks = nest.children(None).flat_map(|id| nest.blocks(id));
    let escaping = |&inst: &Inst| closer.escapes(body, inst, nest.loop_of(body.block_of(inst)));
    let mut pending: Vec<Inst> = blocks.flat_map(|&block| body.insts(block)).filter(escaping).collect();
    pending.reverse();
    while let Some(inst) = pending.pop() {
        if let Some(id) = nest.loop_of(body.block_of(inst)) {
            pending.extend(closer.close(body, inst, id));
        }
    }
}

/// Closes one loop before it is copied; those inside and around it stay as they are. Debug records outside it that
/// no phi can serve lose their value, since the original would be the wrong one.
pub fn close_for_copying(body: &mut Body, dom: &DomTree, nest: &LoopNest, id: Loop) {
    let mut closer = Closer::new(dom, nest);
    closer.kills_records = true;
    let is_needed = |&inst: &Inst| closer.escapes(body, inst, Some(id)) || !body.records_naming(inst).is_empty();
    let insts: Vec<Inst> = nest.blocks(id).iter().flat_map(|&block| body.insts(block)).filter(is_needed).collect();
    for inst in insts {
        closer.close(body, inst, id);
    }
}

struct Closer<'a> {
    dom: &'a DomTree,
    nest: &'a LoopNest,
    kills_records: bool,
    exits: FxHashMap<Loop, SmallVec<Block, 4>>,
    ssa: SsaUpdater,
}

/// The phis that carry one value out of one loop.
type ExitPhis = SmallVec<Inst, 4>;

impl<'a> Closer<'a> {
    fn new(dom: &'a DomTree, nest: &'a LoopNest) -> Self {
        Self { dom, nest, kills_records: false, exits: FxHashMap::default(), ssa: SsaUpdater::default() }
    }

    #[inline]
    fn escapes(&self, body: &Body, inst: Inst, id: Option<Loop>) -> bool {
        id.is_some_and(|id| body.uses(inst).any(|slot| !self.nest.contains(id, body.use_block(slot))))
    }

    /// Returns the new phis, which may themselves be in loops.
    fn close(&mut self, body: &mut Body, inst: Inst, id: Loop) -> ExitPhis {
        let (dom, nest) = (self.dom, self.nest);
        let mut phis = ExitPhis::new();
        if body.ty(inst) == Type::TOKEN {
            return phis;
        }
        let mut pending: SmallVec<Use, 8> =
            body.uses(inst).filter(|&slot| !nest.contains(id, body.use_block(slot))).collect();
        let all_exits = self.exits.entry(id).or_insert_with(|| nest.exit_blocks(body, id));
        let is_available = |&exit: &Block| dom.value_dominates(body, inst, body.terminator(exit));
        let exits: SmallVec<Block, 4> = all_exits.iter().copied().filter(is_available).collect();
        let mut merged: SmallVec<Use, 8> = SmallVec::new();
        let mut exit_phi = |body: &mut Body, exit: Block, pending: &mut SmallVec<Use, 8>| {
            if let Some(&phi) = phis.iter().find(|&&phi| body.block_of(phi) == exit) {
                return phi;
            }
            let phi = add_exit_phi(body, inst, exit);
            let slots = (0..body.preds(exit).len()).map(|entry| body.use_of(phi, 2 * entry));
            pending.extend(slots.filter(|&slot| !nest.contains(id, body.use_block(slot))));
            phis.push(phi);
            phi
        };
        while let Some(slot) = pending.pop() {
            let block = body.use_block(slot);
            // The deepest of the exits that dominate the use is the last one passed, if the exits are dedicated.
            let dominating = exits.iter().copied().filter(|&exit| dom.dominates(exit, block));
            let is_dedicated = |&exit: &Block| body.preds(exit).iter().all(|&pred| nest.contains(id, pred));
            if !dom.is_reachable(block) {
                body.set_use(slot, body.cx().poison(body.ty(inst)));
            } else if let Some(exit) = dominating.max_by_key(|&exit| dom.depth(exit)).filter(is_dedicated) {
                let phi = exit_phi(body, exit, &mut pending);
                body.set_use(slot, phi);
            } else {
                if merged.is_empty() {
                    exits.iter().for_each(|&exit| _ = exit_phi(body, exit, &mut pending));
                }
                merged.push(slot);
            }
        }
        if !merged.is_empty() {
            self.merge_exits(body, inst, &merged, &mut phis);
        }
        self.update_records(body, inst, id, &phis);
        phis
    }

    /// Rewrites the uses that several exits lead to.
    fn merge_exits(&mut self, body: &mut Body, inst: Inst, slots: &[Use], phis: &mut ExitPhis) {
        self.ssa.start(body.ty(inst), body.name(inst));
        phis.iter().for_each(|&phi| self.ssa.define(body.block_of(phi), phi));
        for &slot in slots {
            let value = self.ssa.value_at_end(body, body.use_block(slot));
            body.set_use(slot, value);
        }
        phis.retain(|phi| {
            let is_used = body.has_uses(*phi);
            if !is_used {
                body.erase(*phi);
            }
            is_used
        });
        phis.extend(self.ssa.new_phis());
    }

    fn update_records(&self, body: &mut Body, inst: Inst, id: Loop, phis: &[Inst]) {
        for record_id in body.records_naming(inst) {
            let block = body.block_at(body.record_position(record_id));
            if self.nest.contains(id, block) {
                continue;
            }
            let phi = phis.iter().rfind(|&&phi| self.dom.dominates(body.block_of(phi), block));
            let poison = || self.kills_records.then(|| body.cx().poison(body.ty(inst)));
            if let Some(new) = phi.map(|&phi| Value::from(phi)).or_else(poison) {
                let mut record = body.record(record_id).clone();
                record.values.iter_mut().filter(|value| **value == inst.into()).for_each(|value| *value = new);
                body.set_record(record_id, record);
            }
        }
    }
}

fn add_exit_phi(body: &mut Body, inst: Inst, exit: Block) -> Inst {
    let phi = body.add_phi(exit, body.ty(inst));
    for index in 0..body.preds(exit).len() {
        body.add_incoming(phi, inst, body.preds(exit)[index]);
    }
    body.set_name(phi, body.name(inst));
    phi
}
