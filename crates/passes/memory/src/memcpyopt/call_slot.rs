//! Letting a call write its result where it is copied to afterwards.
//!
//! The temporary holds nothing before the call and is used for nothing else, so the call may as well get the copy's
//! target. That is sound if nobody can tell that the target is written earlier: neither the callee, nor the code in
//! between, nor a caller after unwinding.

use ferropt_analysis::alias::{Location, Origin};
use ferropt_analysis::{Query, capture};
use ferropt_ir::attributes::CaptureParts;
use ferropt_ir::{Align, Body, Inst, Intrinsic, Opcode, Position, Value};
use ferropt_utils::dead;

use super::{Sweep, Transfer, drop_alias_tags};

impl Sweep<'_> {
    pub(super) fn write_in_place(&mut self, body: &mut Body, transfer: Transfer, call: Inst) -> Option<()> {
        let Transfer { source, target, size, .. } = transfer;
        let is_plain_call =
            body.opcode(call) == Opcode::Call && !body.intrinsic(call).is_some_and(Intrinsic::is_lifetime_marker);
        (is_plain_call && body.block_of(call) == body.block_of(transfer.write)).then_some(())?;
        let (temporary, _) = self.slot(body, source.pointer).filter(|slot| slot.1 <= size)?;
        (body.ty(target.pointer) == body.ty(source.pointer)).then_some(())?;
        let captured = self.captured_by_only_user(body, temporary, transfer, call)?;

        let written = self.bytes_at(body, target.pointer, size);
        let starts_lifetime = self.may_write_early(body, call, transfer, &written)?;
        self.aa.effect(body, call, &written).is_none().then_some(())?;
        if !captured.is_none() {
            self.is_capture_harmless(body, call, transfer, &written, captured).then_some(())?;
        }
        if self.aa.may_reach(body, call, call) {
            let held = self.bytes_at(body, source.pointer, size);
            self.last_writer(body, call, &held)
                .filter(|&start| body.intrinsic(start) == Some(Intrinsic::LifetimeStart))?;
        }
        let is_at_hand = |value: Value| self.ssa.order().value_dominates(body, value, call);
        let late_gep = match is_at_hand(target.pointer) {
            true => None,
            false => Some(
                body.def(target.pointer, Opcode::Gep)
                    .filter(|&gep| body.operands(gep).iter().copied().all(is_at_hand))?,
            ),
        };
        self.ensure_align(body, target, body.op(temporary).align()).then_some(())?;

        if let Some(gep) = late_gep {
            body.move_to(gep, Position::Before(call));
        }
        if let Some(start) = starts_lifetime {
            self.ssa.hoist(body, start, call);
        }
        for index in 0..body.args(call).len() {
            if body.arg(call, index) == source.pointer {
                body.set_operand(call, index + 1, target.pointer);
            }
        }
        drop_alias_tags(body, call);
        dead::erase_with_operands(body, self.env, transfer.write);
        self.aa.forget_escapes_of(written.object());
        self.count("calls given the target of a copy");
        Some(())
    }

    /// What the call captures of the temporary, if nothing else uses it but the copy and lifetime markers.
    fn captured_by_only_user(
        &self,
        body: &Body,
        temporary: Inst,
        transfer: Transfer,
        call: Inst,
    ) -> Option<CaptureParts> {
        let mut captured = None;
        for slot in body.uses(temporary) {
            let user = body.user(slot);
            if user == call {
                (1..=body.args(call).len()).contains(&body.operand_index(slot)).then_some(())?;
                let captures = capture::of_use(self.env, body, slot);
                *captured.get_or_insert(CaptureParts::NONE) |= captures.other();
                (captures.returned().is_none() || !body.has_uses(call) || !captures.other().is_none()).then_some(())?;
            } else if user != transfer.read && !body.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker) {
                return None;
            }
        }
        captured.filter(|parts| parts.is_none() || !body.has_uses(call) || !body.ty(call).is_ptr())
    }

    /// Whether the target may be written at the call already. Gives the marker that must move up for that, if any.
    fn may_write_early(
        &mut self,
        body: &Body,
        call: Inst,
        transfer: Transfer,
        written: &Location,
    ) -> Option<Option<Inst>> {
        let object = written.object();
        let mut marker = None;
        let mut may_unwind = self.env.may_unwind(body, call);
        for index in self.between(call, transfer.write)? {
            let access = self.ssa.all()[index];
            if !body.is_placed(access.inst) {
                continue;
            }
            may_unwind |= access.unwinds;
            if !self.aa.effect(body, access.inst, written).is_none() {
                let starts_it = body.intrinsic(access.inst) == Some(Intrinsic::LifetimeStart)
                    && body.arg(access.inst, 0) == object.value;
                (starts_it && marker.replace(access.inst).is_none()).then_some(())?;
            }
        }
        let is_safe = self.aa.is_writable(object)
            && Query::new(self.env, body).is_dereferenceable(transfer.target.pointer, transfer.size, Align::ONE)
            && !(may_unwind && self.aa.is_visible_on_unwind(body, object, transfer.write));
        is_safe.then_some(marker)
    }

    /// Whether a callee that keeps or inspects the temporary's address cannot notice that it got the target's.
    fn is_capture_harmless(
        &mut self,
        body: &Body,
        call: Inst,
        transfer: Transfer,
        written: &Location,
        captured: CaptureParts,
    ) -> bool {
        let (env, object) = (self.env, written.object());
        let is_unknown_to_callee = object.origin.is_local()
            && object.origin != Origin::Allocation
            && capture::walk(env, body, object.value, |slot, _| {
                body.user(slot) != call && !self.aa.may_reach(body, body.user(slot), call)
            });
        if !is_unknown_to_callee || !captured.any_provenance() {
            return is_unknown_to_callee;
        }
        // A pointer that the callee kept must not be used until the temporary dies.
        let held = self.bytes_at(body, transfer.source.pointer, transfer.size);
        let block = body.block_of(call);
        let first = self.ssa.index_of(call).expect("the call writes") + 1;
        for index in (first..self.ssa.range(block).end).take(super::SCAN_BUDGET) {
            let inst = self.ssa.all()[index].inst;
            if !body.is_placed(inst) || inst == transfer.read || inst == transfer.write {
                continue;
            } else if body.intrinsic(inst) == Some(Intrinsic::LifetimeEnd)
                && body.arg(inst, 0) == transfer.source.pointer
            {
                return true;
            } else if !self.aa.effect(body, inst, &held).is_none() {
                return false;
            }
        }
        self.ssa.range(block).end - first <= super::SCAN_BUDGET && body.opcode(body.terminator(block)) == Opcode::Ret
    }
}
