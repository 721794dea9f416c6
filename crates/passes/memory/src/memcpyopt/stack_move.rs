//! Giving the source and the target of a copy one stack slot.
//!
//! If neither slot escapes, all their accesses are in view. A read of the source then changes its result only if a
//! write of the target can come before it, and a read of the target only if the source is written after the target.

use ferropt_analysis::alias::Location;
use ferropt_analysis::capture;
use ferropt_ir::attributes::ModRef;
use ferropt_ir::{Body, Inst, Intrinsic, Opcode, Position};
use smallvec::SmallVec;

use super::{Sweep, Transfer, drop_alias_tags};

/// The most pairs of accesses that are compared.
const PAIR_BUDGET: usize = 4096;

/// All that is done with a stack slot.
#[derive(Default)]
struct Usage {
    accesses: SmallVec<(Inst, ModRef), 16>,
    markers: SmallVec<Inst, 8>,
    is_address_seen: bool,
}

impl Sweep<'_> {
    pub(super) fn share_slot(&mut self, body: &mut Body, transfer: Transfer) -> Option<()> {
        let whole_slot = |pointer| {
            let (alloca, size) = self.slot(body, pointer)?;
            (size == transfer.size && body.block_of(alloca) == body.entry()).then_some(alloca)
        };
        let (source, target) = (whole_slot(transfer.source.pointer)?, whole_slot(transfer.target.pointer)?);
        (source != target && body.ty(source) == body.ty(target)).then_some(())?;
        let [read, written] = [source, target].map(|slot| self.bytes_at(body, slot.into(), transfer.size));
        let (old, new) = (self.usage(body, &read, transfer.read)?, self.usage(body, &written, transfer.write)?);
        (!(old.is_address_seen && new.is_address_seen) && old.accesses.len() * new.accesses.len() <= PAIR_BUDGET)
            .then_some(())?;
        self.can_share(body, transfer, &old, &new).then_some(())?;

        if body.comes_before(target, source) {
            body.move_to(source, Position::Before(target));
        }
        body.set_op(source, body.op(source).with_align(body.op(source).align().max(body.op(target).align())));
        old.accesses.iter().chain(&new.accesses).for_each(|access| drop_alias_tags(body, access.0));
        old.markers.iter().chain(&new.markers).for_each(|&marker| body.erase(marker));
        body.erase(transfer.write);
        if transfer.read != transfer.write {
            body.erase(transfer.read);
        }
        body.replace_and_erase(target, source);
        self.aa.forget_addresses();
        self.count("stack slots shared");
        Some(())
    }

    /// `None` if the slot escapes. Leaves out the copy's own access.
    fn usage(&mut self, body: &Body, slot: &Location, own: Inst) -> Option<Usage> {
        let mut usage = Usage::default();
        let is_complete = capture::walk_uses(self.env, body, slot.address.root, |used, captures| {
            let user = body.user(used);
            usage.is_address_seen |= !captures.other().is_none();
            if body.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker) {
                usage.markers.push(user);
            } else if user != own && !body.opcode(user).is_pure() && body.opcode(user) != Opcode::Phi {
                usage.accesses.push((user, ModRef::NONE));
            }
            !captures.other().any_provenance()
        });
        is_complete.then_some(())?;
        for (inst, effect) in &mut usage.accesses {
            *effect = self.aa.effect(body, *inst, slot);
        }
        Some(usage)
    }

    fn can_share(&mut self, body: &Body, transfer: Transfer, source: &Usage, target: &Usage) -> bool {
        let is_target_read = target.accesses.iter().any(|access| access.1.reads());
        let other_writes = || target.accesses.iter().filter(|access| access.1.writes()).map(|access| access.0);
        let mut follows = |earlier: Inst, later: Inst| {
            earlier == later || self.may_reach_within_life(body, earlier, later, source, target)
        };
        // The copy takes effect at its read, once both slots are one.
        !other_writes().any(|write| follows(write, transfer.write))
            && source.accesses.iter().all(|&(inst, effect)| {
                effect.is_none()
                    || !other_writes().any(|write| follows(write, inst))
                        && !(effect.writes()
                            && is_target_read
                            && (follows(transfer.read, inst) || target.accesses.iter().any(|access| access.0 == inst)))
            })
    }

    /// Whether `to` may run after `from` with no point in between at which both slots are dead.
    fn may_reach_within_life(&mut self, body: &Body, from: Inst, to: Inst, source: &Usage, target: &Usage) -> bool {
        if !self.aa.may_reach(body, from, to) {
            return false;
        }
        // Round a cycle, both slots start anew if their only lifetime starts lie on every path back.
        let order = self.ssa.order();
        let dominates = |a: Inst, b: Inst| match (body.block_of(a), body.block_of(b)) {
            (above, below) if above == below => !body.comes_before(b, a),
            (above, below) => order.dominates(above, below),
        };
        let start = |usage: &Usage| {
            let mut starts =
                usage.markers.iter().filter(|&&marker| body.intrinsic(marker) == Some(Intrinsic::LifetimeStart));
            starts.next().copied().filter(|_| starts.next().is_none())
        };
        let Some((old, new)) = start(source).zip(start(target)) else { return true };
        let cycle = |inst: Inst| body.loops().loop_of(body.block_of(inst));
        let restarts = |marker: Inst, usage: &Usage| {
            cycle(marker) == cycle(old) && usage.accesses.iter().all(|access| dominates(marker, access.0))
        };
        let goes_round = dominates(to, from) && !order.is_irreducible() && cycle(to) == cycle(old);
        !(goes_round && restarts(old, source) && restarts(new, target) && dominates(old, to))
    }
}
