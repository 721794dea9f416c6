//! The ways out of a function: returns, and exception pads that do nothing.

use ferropt_ir::{Block, Body, DebugLoc, Inst, Intrinsic, Op, Opcode, TailKind, Type};
use ferropt_utils::{merge, terminators};
use smallvec::SmallVec;

use super::Simplifier;

/// How many other predecessors of its target a landing pad is compared with.
const TWIN_BUDGET: usize = 32;

/// Whether a `ret` must stay right behind the call before it.
fn ends_tail_call(body: &Body, exit: Inst) -> bool {
    let before = std::iter::successors(body.prev_inst(exit), |inst| body.prev_inst(*inst));
    before.take(2).filter(|inst| body.opcode(*inst) == Opcode::Call).any(|call| {
        body.op(call).tail_kind() == TailKind::MustTail || body.intrinsic(call) == Some(Intrinsic::Deoptimize)
    })
}

/// Whether nothing happens between an instruction and the end of its block that matters once the frame is left.
fn is_idle_after(body: &Body, inst: Inst) -> bool {
    let mut rest = std::iter::successors(body.next_inst(inst), |inst| body.next_inst(*inst));
    rest.all(|inst| body.opcode(inst).is_terminator() || body.intrinsic(inst) == Some(Intrinsic::LifetimeEnd))
}

impl Simplifier<'_> {
    /// Leads all blocks that end in `ret`, or all that end in `resume`, to one.
    pub(super) fn merge_exits(&mut self, opcode: Opcode) {
        let body = &mut *self.body;
        if body.count_of(opcode) < 2 {
            return;
        }
        let terminators = body.blocks().map(|block| body.terminator(block));
        let exits: Vec<Inst> =
            terminators.filter(|last| body.opcode(*last) == opcode && !ends_tail_call(body, *last)).collect();
        let result_type = |exit: Inst| body.operands(exit).first().map(|result| body.ty(*result));
        let [first, _, ..] = exits[..] else { return };
        let ty = result_type(first);
        if ty == Some(Type::TOKEN) || exits.iter().any(|exit| result_type(*exit) != ty) {
            return;
        }
        let common = body.add_block();
        body.set_name(common, self.env.cx.symbol(format!("common.{}", opcode.name())));
        let phi = ty.map(|ty| body.add_phi(common, ty));
        let mut loc: DebugLoc = body.loc(first);
        for exit in exits {
            let block = body.block_of(exit);
            loc = self.env.cx.merge_debug_locs(loc, body.loc(exit));
            if let Some(phi) = phi {
                body.add_incoming(phi, body.operand(exit, 0), block);
            }
            body.replace_with_jump(block, common);
        }
        body.at_end(common, loc).inst(Op::new(opcode, Type::VOID), phi.map(Into::into).as_slice());
        self.wake(common);
    }

    /// A landing pad that only passes the exception on is not needed: its `invoke`s become calls.
    pub(super) fn simplify_resume(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let exception = body.operand(body.terminator(block), 0).as_inst();
        let Some(exception) = exception.filter(|inst| body.block_of(*inst) == block) else { return false };
        let pads: SmallVec<Block, 8> = match body.opcode(exception) {
            Opcode::LandingPad if is_idle_after(body, exception) => [block].into(),
            Opcode::Phi if body.phis(block).last().is_some_and(|last| is_idle_after(body, last)) => {
                let is_idle = |&(value, pred): &(_, Block)| {
                    let pad = body.def(value, Opcode::LandingPad).filter(|pad| body.block_of(*pad) == pred);
                    body.jump_target(pred).is_some() && pad.is_some_and(|pad| is_idle_after(body, pad))
                };
                body.incoming(exception).filter(is_idle).map(|entry| entry.1).collect()
            }
            _ => return false,
        };
        pads.iter().for_each(|pad| self.unwind_to_caller_instead(*pad));
        !pads.is_empty()
    }

    fn unwind_to_caller_instead(&mut self, pad: Block) {
        while let Some(&pred) = self.body.preds(pad).last() {
            terminators::remove_unwind_edge(self.body, pred);
            self.wake_around(pred);
        }
        self.erase_blocks(&[pad]);
    }

    /// Removes a cleanup funclet that does nothing, or joins one with the next.
    pub(super) fn simplify_cleanup(&mut self, block: Block) -> bool {
        let body = &mut *self.body;
        let exit = body.terminator(block);
        let Some(pad) = body.def(body.operand(exit, 0), Opcode::CleanupPad) else { return false };
        let is_empty = body.block_of(pad) == block && body.has_one_use(pad) && is_idle_after(body, pad);
        match body.unwind_target(exit) {
            None if is_empty => self.unwind_to_caller_instead(block),
            Some(next) if is_empty && next != block && body.first_phi(block).is_none() => {
                while let Some(&pred) = self.body.preds(block).last() {
                    self.body.copy_incoming(next, block, pred);
                    self.body.redirect_edges(pred, block, next);
                }
                self.erase_blocks(&[block]);
            }
            Some(next) if body.single_pred(next).is_some() => {
                let is_sibling = |other: &Inst| {
                    body.opcode(*other) == Opcode::CleanupPad
                        && *other != pad
                        && body.operands(*other) == body.operands(pad)
                };
                let Some(other) = body.first_inst(next).filter(is_sibling) else { return false };
                body.replace_and_erase(other, pad);
                body.replace_with_jump(block, next);
            }
            _ => return false,
        }
        true
    }

    /// Two blocks that hold only equal landing pads, and jump to one place, become one.
    pub(super) fn merge_landing_pad(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let only_pad = |block| {
            let pad = body.first_inst(block).filter(|pad| body.opcode(*pad) == Opcode::LandingPad)?;
            (body.opcode(body.next_inst(pad)?) == Opcode::Br).then_some(pad)
        };
        let (Some(pad), Some(next)) = (only_pad(block), body.jump_target(block)) else { return false };
        let is_twin = |&other: &Block| {
            only_pad(other).is_some_and(|twin| {
                let agrees = |phi| match (body.incoming_value(phi, block), body.incoming_value(phi, other)) {
                    (ours, theirs) if ours == pad.into() => theirs == twin.into(),
                    (ours, theirs) => ours == theirs,
                };
                other != block
                    && merge::same_operation(body, pad, twin)
                    && body.operands(pad) == body.operands(twin)
                    && body.phis(next).all(agrees)
            })
        };
        let Some(twin) = body.preds(next).iter().copied().take(TWIN_BUDGET).find(is_twin) else { return false };
        while let Some(&pred) = self.body.preds(block).last() {
            self.body.redirect_edges(pred, block, twin);
        }
        self.erase_blocks(&[block])
    }
}
