//! Replaces values that are computed in a loop and used after it by their closed forms.
//!
//! All candidates are collected, then all are priced, and only then is any expanded. So no price depends on code that
//! was made for another candidate, and a rejected one leaves nothing behind.

use ferropt_analysis::Query;
use ferropt_analysis::scev::{AtomKind, Count, Expr, is_opaque, value_after};
use ferropt_ir::{Inst, Opcode, Use, Value};
use ferropt_pass::{Remark, RemarkKind};
use ferropt_utils::expand::{cost, expand};
use ferropt_utils::merge;
use smallvec::SmallVec;

use super::{Simplifier, own_blocks};
use crate::deletion::{is_needed, is_quiet_and_finite};

/// How many users are followed to see whether the loop needs a value anyway. Beyond that, it is taken to.
const MAX_FOLLOWED_USERS: usize = 64;
/// Even a loop that goes away is not worth a closed form of more instructions.
const MAX_COST: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Never,
    Cheap,
    NoHardUse,
    UnusedIndVarInLoop,
    Always,
}

impl Mode {
    pub const NAMES: &[&str] = &["never", "cheap", "noharduse", "unusedindvarinloop", "always"];

    pub fn named(name: Option<&str>) -> Self {
        let position = Self::NAMES.iter().position(|known| Some(*known) == name);
        position.map_or(Self::Cheap, |position| {
            [Self::Never, Self::Cheap, Self::NoHardUse, Self::UnusedIndVarInLoop, Self::Always][position]
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Closed {
    Expr(Expr),
    Constant(Value),
    /// The instruction itself, since its operands are the same in every iteration.
    Invariant,
}

/// One use after the loop.
struct Candidate {
    inst: Inst,
    slot: Use,
    form: Closed,
}

impl Simplifier<'_, '_> {
    pub(super) fn rewrite_exit_values(&mut self) {
        if self.options.mode == Mode::Never {
            return;
        }
        let uses = self.uses_after_loop();
        if uses.is_empty() {
            return;
        }
        // With one count for all exits, their values are equal, as deleting the loop needs.
        let total = self.scev.backedge_count(self.body, self.id);
        let mut candidates: Vec<Candidate> = uses.iter().filter_map(|&slot| self.candidate(slot, total)).collect();
        let frees_loop = candidates.len() == uses.len()
            && is_quiet_and_finite(self.body, self.scev, self.id)
            && (total.is_some() || self.nest.exit_blocks(self.body, self.id).len() == 1)
            && !self.leaks_inner_values();
        if !frees_loop && (total.is_none() || self.scev.exits(self.body, self.id).len() > 1) {
            let own_counts: Vec<_> = uses.iter().map(|&slot| self.count_at(slot).or(total)).collect();
            candidates = uses.iter().zip(own_counts).filter_map(|(&slot, count)| self.candidate(slot, count)).collect();
        }
        let mut verdict = None;
        candidates.retain(|candidate| {
            let key = (candidate.inst, candidate.form);
            let known = verdict.filter(|(earlier, _)| *earlier == key).map(|(_, is_wanted)| is_wanted);
            verdict.insert((key, known.unwrap_or_else(|| self.is_worthwhile(candidate, frees_loop)))).1
        });
        let mut last = None;
        for Candidate { inst, slot, form } in candidates {
            let (ty, point) = (self.body.ty(inst), self.body.terminator(self.preheader));
            let value = match (form, last) {
                (Closed::Constant(constant), _) => constant,
                (_, Some((key, value))) if key == (inst, form) => value,
                (Closed::Expr(expr), _) => expand(self.body, self.scev, expr, ty, point),
                (Closed::Invariant, _) => {
                    let copy = self.body.duplicate(inst, &self.body.operands_vec(inst));
                    self.body.insert(copy, point);
                    merge::speculate(self.body, copy);
                    copy.into()
                }
            };
            last = Some(((inst, form), value));
            self.body.set_use(slot, value);
            self.replaced.push(inst);
            self.run.count("indvars", "exit values replaced", 1);
            let user = self.body.user(slot);
            if self.body.is_phi(user) && self.body.operands(user).len() == 2 && !self.leaves_outer_loop(user) {
                self.replace(user, value);
            }
        }
    }

    fn leaves_outer_loop(&self, user: Inst) -> bool {
        self.nest.parent(self.id).is_some_and(|outer| !self.nest.contains(outer, self.body.block_of(user)))
    }

    fn is_after_loop(&self, slot: Use) -> bool {
        let user = self.body.user(slot);
        !self.contains(user) && is_needed(self.body, self.env, user)
    }

    fn uses_after_loop(&self) -> SmallVec<Use, 8> {
        let insts = own_blocks(self.nest, self.id).flat_map(|block| self.body.insts(block));
        insts.flat_map(|inst| self.body.uses(inst)).filter(|slot| self.is_after_loop(*slot)).collect()
    }

    pub(super) fn leaks_inner_values(&self) -> bool {
        let blocks = self.nest.children(Some(self.id)).flat_map(|inner| self.nest.blocks(inner));
        let mut uses = blocks.flat_map(|block| self.body.insts(*block)).flat_map(|inst| self.body.uses(inst));
        uses.any(|slot| self.is_after_loop(slot))
    }

    pub(super) fn leaks_values(&self) -> bool {
        !self.uses_after_loop().is_empty() || self.leaks_inner_values()
    }

    /// The count of the one exit through which a use is reached.
    fn count_at(&mut self, slot: Use) -> Option<Count> {
        let (body, block, dominators) = (&*self.body, self.body.use_block(slot), self.scev.dominators().clone());
        let leads_here = |exiting| {
            let mut targets = body.successors(exiting).filter(|target| !self.nest.contains(self.id, *target));
            exiting == block || targets.any(|target| dominators.edge_dominates(body, exiting, target, block))
        };
        self.scev.exits(body, self.id).iter().find(|exit| exit.is_exact && leads_here(exit.block))?.limit
    }

    fn candidate(&mut self, slot: Use, count: Option<Count>) -> Option<Candidate> {
        let value = self.body.used_value(slot);
        let inst = value.as_inst()?;
        let expr = if is_opaque(self.body, value) { None } else { self.scev.of(self.body, value) };
        let closed = expr.and_then(|expr| {
            let last = if self.scev.is_invariant(expr, self.id) {
                expr
            } else {
                self.scev.at_iteration(expr, self.id, count?)?
            };
            Some(Closed::Expr(self.scev.reduce(last, self.scev.width_of(self.body.ty(value))?)))
        });
        let form = closed.or_else(|| {
            let backedges = self.scev.as_constant(count?.expr)?.try_into().ok()?;
            value_after(self.env, self.body, self.nest, self.id, value, backedges).map(Closed::Constant)
        });
        Some(Candidate { inst, slot, form: form.or_else(|| self.can_precede(inst).then_some(Closed::Invariant))? })
    }

    /// Whether a copy before the loop gives the same value. That of a `freeze` need not.
    fn can_precede(&self, inst: Inst) -> bool {
        let (body, opcode) = (&*self.body, self.body.opcode(inst));
        opcode.is_pure()
            && opcode != Opcode::Freeze
            && body.operands(inst).iter().all(|&operand| self.nest.is_invariant(body, self.id, operand))
            && Query::new(self.env, body).is_safe_to_speculate(inst)
    }

    fn is_worthwhile(&self, candidate: &Candidate, frees_loop: bool) -> bool {
        let (price, is_at_hand) = match candidate.form {
            Closed::Constant(_) => (0, true),
            Closed::Invariant => (1, false),
            Closed::Expr(expr) => {
                let kind = self.scev.as_atom(expr).map(|atom| self.scev.kind(atom));
                let is_value = matches!(kind, Some(AtomKind::Value(_) | AtomKind::Pointer(_)));
                (cost(self.scev, expr, self.id), is_value || self.scev.as_constant(expr).is_some())
            }
        };
        let (inst, budget) = (candidate.inst, self.options.budget);
        let refusal = match self.options.mode {
            Mode::Always => None,
            Mode::UnusedIndVarInLoop if !self.is_unused_counter(inst) => {
                Some(("NotAnUnusedCounter", "it is not an unused counter"))
            }
            _ if !is_at_hand && !frees_loop && self.has_hard_use(inst) => {
                Some(("HardUse", "the loop must compute it anyway"))
            }
            Mode::NoHardUse => None,
            _ if price > budget && !(frees_loop && price <= MAX_COST) => {
                Some(("TooCostly", "its closed form is too costly"))
            }
            _ => None,
        };
        self.run.remark(|| {
            let remark = |kind, name| Remark::new(kind, "indvars", name, self.env, self.body.loc(inst));
            let said = match refusal {
                None => remark(RemarkKind::Passed, "ExitValue").text("exit value replaced by its closed form"),
                Some((name, reason)) => remark(RemarkKind::Missed, name).text("exit value not replaced: ").text(reason),
            };
            let priced = said.text(" (cost=").arg("Cost", price).text(", budget=").arg("Budget", budget);
            priced.text(if frees_loop { "; the loop can then be deleted)" } else { ")" })
        });
        refusal.is_none()
    }

    /// Whether a side effect in the loop depends on a value.
    fn has_hard_use(&self, inst: Inst) -> bool {
        let (mut reached, mut next): (SmallVec<Inst, 16>, _) = (SmallVec::from([inst]), 0);
        while let Some(&inst) = reached.get(next) {
            for user in self.body.users(inst).filter(|user| self.contains(*user)) {
                if self.env.has_side_effects(self.body, user) || reached.len() == MAX_FOLLOWED_USERS {
                    return true;
                }
                if !reached.contains(&user) {
                    reached.push(user);
                }
            }
            next += 1;
        }
        false
    }

    /// Whether an instruction is a header phi or its next value, and the loop uses each only for the other.
    fn is_unused_counter(&self, inst: Inst) -> bool {
        let pairs = self
            .body
            .phis(self.header())
            .filter_map(|phi| Some([phi, self.body.incoming_value(phi, self.latch).as_inst()?]));
        pairs.filter(|pair| pair.contains(&inst)).any(|pair| {
            pair.iter()
                .flat_map(|member| self.body.users(*member))
                .all(|user| pair.contains(&user) || !self.contains(user))
        })
    }
}
