//! Exits that are taken in the first iteration or never, before the loop has done anything.

use ferropt_ir::{Block, Body, IdSet, Inst, MdKind, Op, Opcode, Type, Value};
use ferropt_utils::edges::split_edge;
use ferropt_utils::terminators::{constant_target, fold_terminator, jump_instead, remove_cases};
use smallvec::SmallVec;

use super::Scope;

/// How many blocks from the header are looked at.
const PATH_BUDGET: usize = 64;

enum Exit {
    /// The loop is left for `target` when `invariant` is `outcome`.
    Branch { invariant: Value, outcome: bool, target: Block },
    /// The cases of a switch that leave.
    Cases(SmallVec<(Value, Block), 4>),
}

impl Scope<'_> {
    pub(super) fn has_trivial_exit(self, body: &Body) -> bool {
        self.first_decision(body, self.nest.header(self.id)).is_some_and(|block| self.exit_of(body, block).is_some())
    }

    /// Returns how many exits now come before the loop.
    pub(super) fn unswitch_exits(self, body: &mut Body) -> usize {
        let header = self.nest.header(self.id);
        let mut count = 0;
        while count < PATH_BUDGET
            && let Some(block) = self.first_decision(body, header)
            && let Some(exit) = self.exit_of(body, block)
        {
            let preheader = self.nest.preheader(body, self.id).expect("the loop keeps a preheader");
            let targets: SmallVec<Block, 4> = match &exit {
                Exit::Branch { target, .. } => [*target].into(),
                Exit::Cases(cases) => cases.iter().map(|case| case.1).collect(),
            };
            for target in targets {
                body.for_each_phi(target, |body, phi| {
                    let first = body.value_on_edge(body.incoming_value(phi, block), preheader, header);
                    body.set_incoming(phi, first, preheader);
                });
            }
            let entry = split_edge(body, preheader, header).expect("a jump can be split");
            self.move_exit(body, block, exit, preheader, entry);
            count += 1;
        }
        count
    }

    /// The first block whose successor is not known, unless something happens before its end.
    fn first_decision(self, body: &Body, header: Block) -> Option<Block> {
        let is_idle = |inst: Inst| !self.env.has_side_effects(body, inst) && body.ty(inst) != Type::TOKEN;
        let mut block = header;
        for _ in 0..PATH_BUDGET {
            if !body.insts(block).all(is_idle) {
                return None;
            }
            let Some(next) = body.jump_target(block).or_else(|| constant_target(body, block)) else {
                return Some(block);
            };
            block = Some(next).filter(|&next| next != header && self.nest.loop_of(next) == Some(self.id))?;
        }
        None
    }

    fn exit_of(self, body: &Body, block: Block) -> Option<Exit> {
        let terminator = body.terminator(block);
        let leaves_to = |target: Block| !self.nest.contains(self.id, target) && self.knows_results(body, block, target);
        if let Some((condition, if_true, if_false)) = body.conditional_branch(block) {
            let (outcome, target) = [(true, if_true), (false, if_false)].into_iter().find(|side| leaves_to(side.1))?;
            return Some(Exit::Branch {
                invariant: self.deciding_invariant(body, condition, outcome)?,
                outcome,
                target,
            });
        }
        if body.opcode(terminator) != Opcode::Switch || !self.is_invariant(body, body.operand(terminator, 0)) {
            return None;
        }
        let cases: SmallVec<_, 4> = body.switch_cases(terminator).filter(|case| leaves_to(case.1)).collect();
        (!cases.is_empty()).then_some(Exit::Cases(cases))
    }

    /// Whether what the phis of an exit get in the first iteration is known before the loop.
    fn knows_results(self, body: &Body, from: Block, exit: Block) -> bool {
        let is_carried =
            |value| body.def(value, Opcode::Phi).is_some_and(|phi| body.block_of(phi) == self.nest.header(self.id));
        body.phis(exit)
            .map(|phi| body.incoming_value(phi, from))
            .all(|value| self.is_invariant(body, value) || is_carried(value))
    }

    fn move_exit(self, body: &mut Body, block: Block, exit: Exit, preheader: Block, entry: Block) {
        let old = body.terminator(block);
        let condition = body.operand(old, 0);
        match exit {
            Exit::Branch { invariant, outcome, target } => {
                let is_whole = invariant == condition;
                let tested =
                    if is_whole { invariant } else { self.frozen(body, invariant, body.terminator(preheader)) };
                let [if_true, if_false] = if outcome { [target, entry] } else { [entry, target] };
                let operands = [tested, if_true.into(), if_false.into()];
                let new = body.replace_terminator(preheader, Op::new(Opcode::CondBr, Type::VOID), &operands);
                body.set_loc(new, body.loc(old));
                if is_whole {
                    body.set_attachment(new, MdKind::PROF, body.attachment(old, MdKind::PROF));
                    jump_instead(body, self.env, block, body.block_operand(old, if outcome { 2 } else { 1 }));
                }
                self.replace_inside(body, invariant, Value::bool(!outcome));
            }
            Exit::Cases(cases) => {
                let mut operands = vec![condition, entry.into()];
                operands.extend(cases.iter().flat_map(|&(value, target)| [value, target.into()]));
                let new = body.replace_terminator(preheader, body.op(old), &operands);
                let targets: IdSet<Block> = cases.iter().map(|case| case.1).collect();
                body.set_loc(new, body.loc(old));
                remove_cases(body, old, |_, _, target| targets.contains(target));
                fold_terminator(body, self.env, block);
            }
        }
    }
}
