//! What one scan of a loop tells: its memory accesses, its exits, and what is sure to run.

use ferropt_analysis::Hints;
use ferropt_analysis::Query;
use ferropt_analysis::alias::any_effect;
use ferropt_ir::{Block, Body, Env, IdMap, Inst, Intrinsic, Loop, LoopNest, Opcode};
use ferropt_utils::terminators::target_for;
use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Survey {
    /// Inner loops included. Instructions stay listed when they are erased or moved out.
    pub writers: Vec<Inst>,
    /// Those that only read.
    pub readers: Vec<Inst>,
    /// The last instruction that may unwind to the caller.
    pub unwinder: Option<Inst>,
    pub declares_scopes: bool,
    /// `None` unless only the loop reaches each exit, and code can be put there.
    pub exits: Option<SmallVec<Block, 4>>,
    /// For each instruction, the last loop whose first iteration was found sure to run it.
    sure_in: IdMap<Inst, Option<Loop>>,
    /// Zero between scans.
    awaited_edges: IdMap<Block, u32>,
}

impl Survey {
    pub fn take(&mut self, env: Env, body: &Body, nest: &LoopNest, id: Loop) {
        self.writers.clear();
        self.readers.clear();
        (self.unwinder, self.declares_scopes) = (None, false);
        for &block in nest.blocks(id) {
            for inst in
                body.insts(block).filter(|&inst| body.opcode(inst) != Opcode::Phi && !body.opcode(inst).is_pure())
            {
                let effect = any_effect(env, body, inst);
                if effect.writes() {
                    self.writers.push(inst);
                } else if effect.reads() {
                    self.readers.push(inst);
                }
                if env.may_unwind(body, inst) {
                    self.unwinder = Some(inst);
                }
                self.declares_scopes |= body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl);
            }
        }
        let is_usable = |&exit: &Block| {
            body.insertion_point(exit).is_some() && body.preds(exit).iter().all(|&pred| nest.contains(id, pred))
        };
        self.exits = Some(nest.exit_blocks(body, id)).filter(|exits| exits.iter().all(is_usable));
        let scanned = self.mark_sure(env, body, nest, id);
        for &block in &nest.blocks(id)[..scanned] {
            body.successors(block).for_each(|successor| self.awaited_edges[successor] = 0);
        }
    }

    /// Whether an instruction runs whenever the loop is entered.
    #[inline]
    pub fn is_sure(&self, inst: Inst, id: Loop) -> bool {
        self.sure_in[inst] == Some(id)
    }

    /// Follows the blocks in order until control may leave. One is sure to run if all edges taken so far that lead to
    /// later blocks lead to it. Returns how many blocks it looked at.
    fn mark_sure(&mut self, env: Env, body: &Body, nest: &LoopNest, id: Loop) -> usize {
        let mut open_edges = 0;
        for (index, &block) in nest.blocks(id).iter().enumerate() {
            open_edges -= self.awaited_edges[block];
            let inner = nest.loop_of(block).filter(|&inner| inner != id);
            for inst in body.insts(block) {
                if open_edges == 0 {
                    self.sure_in[inst] = Some(id);
                }
                let may_spin = inner.is_some() && may_be_observed(env, body, inst);
                if may_spin || !env.falls_through(body, inst) {
                    return index + 1;
                }
            }
            let first_choice = if inner.is_none() { first_choice(env, body, nest, id, block) } else { None };
            for successor in body.successors(block).filter(|&to| first_choice.is_none_or(|taken| taken == to)) {
                let Some(target) = nest.loop_of(successor).filter(|&target| nest.contains_loop(id, target)) else {
                    return index + 1;
                };
                if nest.header(target) == successor && nest.contains(target, block) {
                    if target == id || !Hints::of(env, body, nest, target).must_progress(env) {
                        return index + 1;
                    }
                } else if body.dominators().is_retreating_edge(block, successor) {
                    return index + 1;
                } else {
                    self.awaited_edges[successor] += 1;
                    open_edges += 1;
                }
            }
        }
        nest.blocks(id).len()
    }
}

/// Whether an instruction counts as progress, so that a loop around it may run for ever.
fn may_be_observed(env: Env, body: &Body, inst: Inst) -> bool {
    match body.opcode(inst) {
        Opcode::Load | Opcode::Store => !body.op(inst).is_unordered(),
        opcode => !opcode.is_pure() && env.has_side_effects(body, inst),
    }
}

/// The successor of an exit test that is known to stay in the loop in the first iteration.
fn first_choice(env: Env, body: &Body, nest: &LoopNest, id: Loop, block: Block) -> Option<Block> {
    let (condition, if_true, if_false) = body.conditional_branch(block)?;
    if nest.contains(id, if_true) && nest.contains(id, if_false) {
        return None;
    }
    let query = Query::new(env, body);
    let (pred, left, right) = query.icmp(condition)?;
    let (preheader, header) = (nest.preheader(body, id)?, nest.header(id));
    let [left, right] = [left, right].map(|value| body.value_on_edge(value, preheader, header));
    let outcome = (left.is_const() && right.is_const()).then(|| query.simplify_compare(pred, left, right))??;
    target_for(body, body.terminator(block), outcome)
}
