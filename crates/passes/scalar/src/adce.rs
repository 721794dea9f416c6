//! `adce`: assumes that everything is dead until an effect needs it, so dead cycles and dead branches go too.
//!
//! A block is live if it holds a live instruction or feeds a live phi. A branch is live if the first live block after
//! it depends on the way it goes. Backward branches are always live: whether a loop ends is not known here.

use ferropt_ir::{Block, Body, DomTree, Env, IdMap, IdSet, Inst, Opcode};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::{blocks, dead, terminators};

/// Sweeps over the branches. One that is still in doubt after them stays.
const SWEEP_BUDGET: usize = 6;

pub struct Adce;

struct Liveness<'a> {
    body: &'a Body,
    insts: IdSet<Inst>,
    blocks: IdSet<Block>,
    stack: Vec<Inst>,
}

fn is_branch(body: &Body, inst: Inst) -> bool {
    matches!(body.opcode(inst), Opcode::CondBr | Opcode::Switch)
}

impl Liveness<'_> {
    fn mark(&mut self, root: Inst) {
        let mut next = self.insts.insert(root).then_some(root);
        while let Some(inst) = next {
            self.blocks.insert(self.body.block_of(inst));
            let operands = self.body.operands(inst).iter().filter_map(|operand| operand.as_inst());
            self.stack.extend(operands.filter(|operand| self.insts.insert(*operand)));
            if self.body.is_phi(inst) {
                self.body.incoming(inst).for_each(|entry| _ = self.blocks.insert(entry.1));
            }
            next = self.stack.pop();
        }
    }

    /// Returns whether a block that the sweep had passed as dead has come to life.
    fn sweep(&mut self, dom: &DomTree, first_live: &mut IdMap<Block, Option<Block>>) -> bool {
        for &block in dom.rpo().iter().rev() {
            let terminator = self.body.terminator(block);
            let mut targets = self.body.successors(block).map(|successor| first_live[successor]);
            let first = targets.next().flatten();
            if !self.insts.contains(terminator) && targets.any(|other| other != first) {
                self.mark(terminator);
            }
            first_live[block] = if self.blocks.contains(block) { Some(block) } else { first };
        }
        dom.rpo().iter().any(|block| self.blocks.contains(*block) && first_live[*block] != Some(*block))
    }

    fn mark_branches(&mut self) {
        let (body, dom) = (self.body, self.body.dominators());
        for &block in dom.rpo().iter().filter(|_| dom.has_cycles()) {
            if body.successors(block).any(|successor| dom.is_retreating_edge(block, successor)) {
                self.mark(body.terminator(block));
            }
        }
        let mut first_live = IdMap::new(body.block_bound(), None);
        if (0..SWEEP_BUDGET).all(|_| self.sweep(dom, &mut first_live)) {
            body.blocks().for_each(|block| self.mark(body.terminator(block)));
        }
    }
}

impl FunctionPass for Adce {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let has_branches = body.count_of(Opcode::CondBr) + body.count_of(Opcode::Switch) != 0;
        if has_branches {
            body.dominators();
        }
        blocks::remove_unreachable_blocks(body);
        let mut live = Liveness {
            body,
            insts: IdSet::new(body.inst_bound()),
            blocks: IdSet::new(body.block_bound()),
            stack: Vec::new(),
        };
        for inst in body.insts_by_id() {
            let is_root = !live.insts.contains(inst)
                && body.opcode(inst) != Opcode::Br
                && !is_branch(body, inst)
                && !dead::would_be_dead(body, env, inst);
            if is_root {
                live.mark(inst);
            }
        }
        if has_branches {
            live.mark_branches();
        }
        let is_dead = |inst: &Inst| !live.insts.contains(*inst) && body.opcode(*inst) != Opcode::Br;
        let (branches, others): (Vec<Inst>, Vec<Inst>) =
            body.insts_by_id().filter(is_dead).partition(|inst| is_branch(body, *inst));
        run.count("adce", "instructions deleted", others.len());
        run.count("adce", "branches deleted", branches.len());
        // Users first, so that debug records can be restated in terms of operands that are still there.
        others.into_iter().rev().for_each(|inst| body.erase_and_poison_uses(inst));
        for &branch in &branches {
            terminators::jump_instead(body, env, body.block_of(branch), body.block_operand(branch, 1));
        }
        if !branches.is_empty() {
            blocks::remove_unreachable_blocks(body);
        }
    }
}
