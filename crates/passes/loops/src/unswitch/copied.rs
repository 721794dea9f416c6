//! Unswitching by making a copy of the loop for each side of a branch.

use ferropt_analysis::Hints;
use ferropt_analysis::cost::Costs;
use ferropt_ir::{Block, Body, DomTree, Inst, Op, Opcode, Type, Value};
use ferropt_utils::clone::Cloner;
use ferropt_utils::loop_simplify::has_dedicated_exits;
use ferropt_utils::terminators::fold_terminator;
use smallvec::SmallVec;

use super::Scope;
use crate::copying::copy_size;

/// Loops of more than this many thresholds are not copied, however much of them each copy would lose.
const MAX_SIZE_FACTOR: u32 = 8;
/// Beyond this many candidates, each further one doubles the price: all would be unswitched in every copy.
const FREE_CANDIDATES: usize = 3;

impl Scope<'_> {
    /// The invariant that a branch or a `select` tests, if any.
    fn tested_invariant(self, body: &Body, user: Inst) -> Option<Value> {
        match body.opcode(user) {
            Opcode::CondBr => [true, false]
                .into_iter()
                .find_map(|outcome| self.deciding_invariant(body, body.operand(user, 0), outcome)),
            Opcode::Select if body.ty(user) != Type::I1 => Some(body.operand(user, 0)).filter(|&condition| {
                condition.is_local() && body.ty(condition) == Type::I1 && self.is_invariant(body, condition)
            }),
            _ => None,
        }
    }

    /// The branch or `select` whose unswitching adds the least code.
    pub(super) fn best_to_copy_for(self, body: &Body, dom: &DomTree, threshold: u32) -> Option<Inst> {
        let blocks = self.nest.blocks(self.id);
        let size = copy_size(self.env, body, blocks, threshold.saturating_mul(MAX_SIZE_FACTOR))?;
        let hints = Hints::of(self.env, body, self.nest, self.id);
        let is_funclet =
            |&exit: &Block| body.is_exception_pad(exit) && body.opcode(body.first_non_phi(exit)) != Opcode::LandingPad;
        if hints.has("unswitch.nontrivial.disable")
            || !has_dedicated_exits(body, self.nest, self.id)
            || self.nest.exit_blocks(body, self.id).iter().any(is_funclet)
        {
            return None;
        }
        let own = blocks.iter().filter(|&&block| self.nest.loop_of(block) == Some(self.id));
        let candidates: SmallVec<Inst, 8> = own
            .flat_map(|&block| body.insts(block))
            .filter(|&inst| self.tested_invariant(body, inst).is_some())
            .collect();
        let growth = |user: Inst| size.saturating_sub(self.one_sided_size(body, dom, user));
        let best = candidates.iter().copied().min_by_key(|&user| growth(user))?;
        let doublings = candidates.len().saturating_sub(FREE_CANDIDATES).min(16);
        (u64::from(growth(best)) << doublings < threshold.into()).then_some(best)
    }

    /// The size of the code that only one copy keeps.
    fn one_sided_size(self, body: &Body, dom: &DomTree, user: Inst) -> u32 {
        if body.opcode(user) != Opcode::CondBr || !self.is_invariant(body, body.operand(user, 0)) {
            return 0;
        }
        let (block, costs) = (body.block_of(user), Costs::new(self.env));
        let is_one_sided =
            |&&other: &&Block| body.successors(block).any(|side| dom.edge_dominates(body, block, side, other));
        let insts = self.nest.blocks(self.id).iter().filter(is_one_sided).flat_map(|&other| body.insts(other));
        insts.map(|inst| costs.size(body, inst)).sum()
    }

    /// The copy runs when the invariant is true, and the original otherwise.
    pub(super) fn unswitch_by_copying(self, body: &mut Body, user: Inst) -> bool {
        let (blocks, header) = (self.nest.blocks(self.id), self.nest.header(self.id));
        let (Some(invariant), Some(preheader)) =
            (self.tested_invariant(body, user), self.nest.preheader(body, self.id))
        else {
            return false;
        };
        let tested = self.frozen(body, invariant, body.terminator(preheader));
        let mut cloner = Cloner::within().folding(self.env);
        cloner.set(invariant, Value::TRUE);
        cloner.copy_blocks(body, blocks, preheader);
        let operands = [tested, cloner.get(header), header.into()];
        body.replace_terminator(preheader, Op::new(Opcode::CondBr, Type::VOID), &operands);
        self.replace_inside(body, invariant, Value::FALSE);
        for &block in blocks {
            fold_terminator(body, self.env, block);
            fold_terminator(body, self.env, cloner.block(block));
        }
        true
    }
}
