//! `loop-rotate`: turns a loop that tests at its top into a guarded loop that tests at its bottom.
//!
//! ```text
//! while (i < n) { body; i++; }      =>      if (i < n) do { body; i++; } while (i < n);
//! ```
//!
//! The header is copied into the preheader, and the original joins the latch. The body then runs whenever the loop is
//! entered, which is what hoisting loads and promoting stores need.
//!
//! A rotation makes no block until all are done, and changes dominance only for the old header, so one snapshot serves all loops.

use ferropt_analysis::Query;
use ferropt_ir::{
    Attr, Block, Body, DomTree, Env, Inst, Intrinsic, Loop, LoopNest, Md, MdKind, Opcode, Position, Use, Value,
};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Level, PassInfo, Run};
use ferropt_utils::blocks::{fold_single_entry_phis, merge_into_predecessor};
use ferropt_utils::clone::Cloner;
use ferropt_utils::edges::{split_edge, split_preds};
use ferropt_utils::loop_simplify::{name_after, simplify_loops};
use ferropt_utils::ssa::SsaUpdater;
use ferropt_utils::{dead, merge};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::copying::copy_size;
use crate::hints::move_hints;
use crate::licm::hoist_loads_of_tests;

pub const PASS: PassInfo =
    PassInfo::function("loop-rotate", "Moves the test of a loop to its end", |params, options| {
        let copies = params.switch("header-duplication").unwrap_or(options.level != Level::Oz);
        let spares_calls = params.switch("prepare-for-lto").unwrap_or(false);
        let max_size = options.number(&MAX_HEADER_SIZE)?.unwrap_or(16);
        Ok(Box::new(Rotate { max_size: if copies { max_size } else { 0 }, spares_calls }))
    });

pub const MAX_HEADER_SIZE: Flag =
    Flag::new("rotation-max-header-size", FlagKind::Number, "The largest header that loop-rotate copies (16)");

struct Rotate {
    max_size: u32,
    /// Leaves headers with calls alone, since linking may yet let those be inlined.
    spares_calls: bool,
}

impl FunctionPass for Rotate {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if !simplify_loops(body, env) {
            return;
        }
        hoist_loads_of_tests(body, env);
        let (dom, nest) = (body.dominators().clone(), body.loops().clone());
        let mut rotator =
            Rotator { env, dom: &dom, nest: &nest, ssa: SsaUpdater::default(), scopes: FxHashSet::default() };
        let mut rotated = Vec::new();
        for id in nest.iter().rev() {
            let lost_latch = fold_latch(env, body, &nest, id);
            if let Some(shape) = self.shape(env, body, &nest, id, lost_latch) {
                rotator.rotate(body, id, shape);
                rotated.push((id, shape));
            }
        }
        if !rotator.scopes.is_empty() {
            forget_scopes(body, &rotator.scopes);
        }
        run.count("loop-rotate", "loops rotated", rotated.len());
        rotated.into_iter().rev().for_each(|(id, shape)| restore_form(body, &nest, id, shape));
    }
}

#[derive(Clone, Copy)]
struct Shape {
    preheader: Block,
    header: Block,
    latch: Block,
    /// The header's successor in the loop, which becomes the header.
    first: Block,
    exit: Block,
}

impl Rotate {
    fn shape(&self, env: Env, body: &Body, nest: &LoopNest, id: Loop, lost_latch: bool) -> Option<Shape> {
        let header = nest.header(id);
        let (_, if_true, if_false) = body.conditional_branch(header)?;
        let (first, exit) = if nest.contains(id, if_true) { (if_true, if_false) } else { (if_false, if_true) };
        let (preheader, latch) = (nest.preheader(body, id)?, nest.latch(body, id)?);
        if nest.contains(id, exit) || latch == header || body.single_pred(first) != Some(header) {
            return None;
        }
        // With a test at the bottom already, it pays only if a phi is then no longer carried round the loop.
        let serves_exit_only = |phi: Inst| body.users(phi).all(|user| body.block_of(user) == exit);
        if !lost_latch && is_exiting(body, nest, id, latch) && !body.phis(header).any(serves_exit_only) {
            return None;
        }
        let is_call = |inst| body.direct_callee(inst).is_some() && body.intrinsic(inst).is_none();
        let has_spared_call = self.spares_calls && body.insts(header).any(is_call);
        let max_size = if env.has(Attr::MinSize) { 0 } else { self.max_size };
        copy_size(env, body, &[header], max_size).filter(|_| !has_spared_call && !body.is_exception_pad(header))?;
        Some(Shape { preheader, header, latch, first, exit })
    }
}

/// Gives a guarded loop a preheader and an exit of its own again, which spares the next pass a dominator tree.
fn restore_form(body: &mut Body, nest: &LoopNest, id: Loop, shape: Shape) {
    let Some(guard) = body.preds(shape.first).iter().copied().find(|&pred| !nest.contains(id, pred)) else { return };
    if !body.has_edge(guard, shape.exit) {
        return;
    }
    if let Some(preheader) = split_edge(body, guard, shape.first) {
        name_after(body, preheader, shape.first, ".preheader");
    }
    let leaving: SmallVec<Block, 4> =
        body.preds(shape.exit).iter().copied().filter(|&pred| nest.contains(id, pred)).collect();
    if let Some(exit) = split_preds(body, shape.exit, &leaving) {
        name_after(body, exit, shape.exit, ".loopexit");
    }
}

fn is_exiting(body: &Body, nest: &LoopNest, id: Loop, block: Block) -> bool {
    body.successors(block).any(|successor| !nest.contains(id, successor))
}

/// Moves a latch that only steps a counter above the exit test before it, which then closes the loop.
fn fold_latch(env: Env, body: &mut Body, nest: &LoopNest, id: Loop) -> bool {
    let Some(latch) = nest.latch(body, id).filter(|&latch| body.jump_target(latch).is_some()) else { return false };
    let is_test = |&pred: &Block| body.conditional_branch(pred).is_some() && is_exiting(body, nest, id, pred);
    let Some(test) = body.single_pred(latch).filter(is_test) else { return false };
    if body.is_address_taken(latch) || !only_steps(env, body, nest, id, latch) {
        return false;
    }
    let (header, jump, branch) = (nest.header(id), body.terminator(latch), body.terminator(test));
    fold_single_entry_phis(body, latch);
    while let Some(inst) = body.first_inst(latch).filter(|&inst| inst != jump) {
        body.move_to(inst, branch);
        merge::drop_ub_promises(body, inst);
    }
    move_hints(body, jump, branch);
    body.redirect_edges(test, latch, header);
    body.rename_incoming(header, latch, test);
    body.erase_blocks(&[latch]);
    true
}

fn only_steps(env: Env, body: &Body, nest: &LoopNest, id: Loop, latch: Block) -> bool {
    let mut steps = 0;
    body.insts(latch).all(|inst| match body.opcode(inst) {
        Opcode::Br | Opcode::Phi | Opcode::Trunc | Opcode::ZExt | Opcode::SExt => true,
        opcode
            if matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Gep)
                || opcode.is_bitwise()
                || opcode.is_shift() =>
        {
            let operands = body.operands(inst);
            // A counter that is needed after the loop would be live beside its successor.
            let stays_inside = body.users(operands[0]).all(|user| nest.contains(id, body.block_of(user)));
            steps += 1;
            steps == 1
                && (opcode != Opcode::Gep || operands[1..].iter().all(|index| index.is_const()))
                && (stays_inside || nest.exiting_blocks(body, id).len() == 1)
                && Query::new(env, body).is_safe_to_speculate(inst)
        }
        _ => false,
    })
}

struct Rotator<'a> {
    env: Env<'a>,
    dom: &'a DomTree,
    nest: &'a LoopNest,
    ssa: SsaUpdater,
    /// The alias scopes that rotated headers declared.
    scopes: FxHashSet<Md>,
}

impl Rotator<'_> {
    fn rotate(&mut self, body: &mut Body, id: Loop, shape: Shape) {
        let Shape { preheader, header, latch, first, exit } = shape;
        fold_single_entry_phis(body, first);
        let mut cloner = Cloner::within().folding(self.env);
        let copies = self.copy_header(body, id, shape, &mut cloner);
        let test = body.terminator(header);
        let enters_always = cloner
            .get(body.operand(test, 0))
            .as_bool()
            .is_some_and(|outcome| body.block_operand(test, if outcome { 1 } else { 2 }) == first);
        let jump = body.terminator(preheader);
        body.remove_incoming_from(header, preheader);
        if enters_always {
            body.set_operand(jump, 0, first);
        } else {
            body.erase(jump);
            cloner.copy_inst(body, test, Position::End(preheader));
            body.set_attachment(body.terminator(preheader), MdKind::LOOP, None);
            body.for_each_phi(exit, |body, phi| {
                body.add_incoming(phi, cloner.get(body.incoming_value(phi, header)), preheader);
            });
        }
        let originals: SmallVec<Inst, 16> = body.insts(header).collect();
        for inst in originals {
            self.join_copies(body, shape, inst, cloner.get(inst));
        }
        move_hints(body, body.terminator(latch), test);
        if merge_into_predecessor(body, header).is_none() {
            fold_single_entry_phis(body, header);
        }
        for copy in copies.into_iter().rev() {
            if body.is_placed(copy) && dead::is_trivially_dead(body, self.env, copy) {
                body.erase(copy);
            }
        }
    }

    /// Copies all but the branch into the preheader, and returns the new instructions.
    fn copy_header(&mut self, body: &mut Body, id: Loop, shape: Shape, cloner: &mut Cloner) -> SmallVec<Inst, 16> {
        let (jump, test) = (body.terminator(shape.preheader), body.terminator(shape.header));
        let last_old = body.inst_bound();
        let mut copies = SmallVec::new();
        let mut cursor = body.first_inst(shape.header);
        while let Some(inst) = cursor.filter(|&inst| inst != test) {
            cursor = body.next_inst(inst);
            let is_invariant = |&operand: &Value| self.nest.is_invariant(body, id, operand);
            if body.is_phi(inst) {
                cloner.set(inst, body.incoming_value(inst, shape.preheader));
            } else if body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl) {
                self.scopes
                    .extend(body.arg(inst, 0).as_metadata().map_or(&[][..], |list| self.env.cx.md_operands(list)));
                body.erase(inst);
            } else if body.opcode(inst).is_pure() && body.operands(inst).iter().all(is_invariant) {
                body.move_to(inst, jump);
            } else {
                copies.extend(cloner.copy_inst(body, inst, jump).as_inst().filter(|copy| copy.index() >= last_old));
            }
        }
        copies
    }

    /// Gives the uses outside the header whichever of the original and its copy ran last.
    fn join_copies(&mut self, body: &mut Body, shape: Shape, inst: Inst, copy: Value) {
        let Shape { preheader, header, first, exit, .. } = shape;
        let slots: SmallVec<Use, 16> = body.uses(inst).filter(|&slot| body.use_block(slot) != header).collect();
        if slots.is_empty() && !body.has_records() {
            return;
        }
        self.ssa.start(body.ty(inst), body.name(inst));
        self.ssa.define(header, inst);
        self.ssa.define(preheader, copy);
        // Asking at a successor of the header spares the search from a use that is far away.
        let is_only_exit = body.preds(exit).iter().all(|&pred| pred == header || pred == preheader);
        let nearest = |block: Block| match () {
            () if self.dom.dominates(first, block) => first,
            () if is_only_exit && self.dom.dominates(exit, block) => exit,
            () => block,
        };
        for slot in slots {
            let value = self.ssa.value_at_end(body, nearest(body.use_block(slot)));
            body.set_use(slot, value);
        }
        for id in body.records_naming(inst) {
            let block = body.block_at(body.record_position(id));
            if block != header && block != preheader {
                let new = self.ssa.known_value(nearest(block)).unwrap_or_else(|| body.cx().poison(body.ty(inst)));
                let mut record = body.record(id).clone();
                record.values.iter_mut().filter(|value| **value == inst.into()).for_each(|value| *value = new);
                body.set_record(id, record);
            }
        }
    }
}

/// After rotation, one iteration holds parts of two runs of a scope that the header declared, so its promises go.
fn forget_scopes(body: &mut Body, scopes: &FxHashSet<Md>) {
    for inst in (1..body.inst_bound()).map(Inst::from_index) {
        let Some(list) = body.attachment(inst, MdKind::NOALIAS).filter(|_| body.is_placed(inst)) else { continue };
        let old = body.cx().md_operands(list);
        let kept: SmallVec<Md, 8> = old.iter().copied().filter(|scope| !scopes.contains(scope)).collect();
        if kept.len() != old.len() {
            let list = (!kept.is_empty()).then(|| body.cx().md_tuple(&kept));
            body.set_attachment(inst, MdKind::NOALIAS, list);
        }
    }
}
