//! Simplifies a vector for the lanes of it that its user looks at.

use ferropt_ir::{Inst, Opcode, Value};

use super::{MAX_DEPTH, all_lanes};
use crate::driver::Combiner;

impl Combiner<'_> {
    /// Simplifies operand `index` of `user`, which looks only at the `demanded` lanes. Returns whether it did.
    pub(super) fn demand_lanes(&mut self, user: Inst, index: usize, demanded: u64, depth: u32) -> bool {
        let value = self.body.operand(user, index);
        let Some(simpler) = self.for_lanes(value, demanded, depth) else { return false };
        self.body.set_operand(user, index, simpler);
        self.body.touch(user);
        true
    }

    /// A simpler value that agrees with `value` in the demanded lanes, or `value` if it was changed in place.
    fn for_lanes(&mut self, value: Value, demanded: u64, depth: u32) -> Option<Value> {
        let (ty, len) = (self.ty(value), self.len(value)?);
        let is_demanded = |lane: usize| demanded >> lane & 1 == 1;
        if demanded == 0 {
            return Some(self.cx.poison(ty)).filter(|&poison| poison != value);
        }
        if demanded == all_lanes(len) || depth == MAX_DEPTH {
            return None;
        }
        let Some(inst) = value.as_inst() else {
            // A splat is worth more than its poison lanes.
            let lanes = self
                .constant_lanes(value)
                .filter(|_| self.cx.unsplat(value) == value || self.cx.is_undef_or_poison(value))?;
            let (element, poison) = (self.cx.scalar_type(ty), self.cx.poison(self.cx.scalar_type(ty)));
            let kept = lanes.iter().enumerate().map(|(lane, &old)| if is_demanded(lane) { old } else { poison });
            return Some(self.constant_vector(element, kept)).filter(|&new| new != value);
        };
        let (op, is_sole) = (self.body.op(inst), self.one_use(inst));
        let changed = match op.opcode {
            Opcode::InsertElement => {
                let [base, _, index] = self.operands(inst);
                let lane = self.lane(base, index)?;
                if !is_demanded(lane as usize) {
                    return Some(base);
                }
                is_sole && self.demand_lanes(inst, 0, demanded & !(1 << lane), depth + 1)
            }
            Opcode::ShuffleVector => {
                let (left, right, mask) = self.shuffled(value)?;
                for (source, start) in [(left, 0), (right, len)] {
                    let is_in_place = |(lane, picked): (usize, &Option<u32>)| {
                        !is_demanded(lane) || picked.is_none_or(|picked| picked == start + lane as u32)
                    };
                    if self.ty(source) == ty && mask.iter().enumerate().all(is_in_place) {
                        return Some(source);
                    }
                }
                let is_splat = mask.iter().all(|&picked| picked == Some(0));
                let needed: super::Mask =
                    mask.iter().enumerate().map(|(lane, picked)| picked.filter(|_| is_demanded(lane))).collect();
                let changes = is_sole && !is_splat && needed != mask;
                if changes {
                    self.body.set_operand(inst, 2, self.mask_constant(&needed));
                }
                changes
            }
            // A poison lane in a divisor, or under a signed division, is undefined behaviour.
            _ if is_sole
                && self.is_lanewise(inst)
                && !op.opcode.is_division()
                && (op.opcode != Opcode::Call || op.attrs().is_empty()) =>
            {
                let count = self.body.operands(inst).len();
                (0..count).any(|index| {
                    self.body.operand(inst, index).is_local() && self.demand_lanes(inst, index, demanded, depth + 1)
                })
            }
            _ => false,
        };
        changed.then(|| {
            self.body.replace_in_records(value, self.cx.poison(ty));
            value
        })
    }
}
