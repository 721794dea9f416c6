//! Sinking into the exit blocks what only they need.

use ferropt_ir::{Block, Body, Inst, Opcode, Use};
use ferropt_utils::{dead, merge};
use smallvec::SmallVec;

use super::Mover;

/// The most exits that get a copy of one instruction.
const MAX_COPIES: usize = 4;

/// A use outside the loop, and the exit that serves it.
type Destinations = SmallVec<(Use, Block), 4>;

impl Mover<'_, '_> {
    /// Returns how many instructions left the loop.
    pub(super) fn sink(&mut self, body: &mut Body) -> usize {
        let mut sunk = 0;
        for block in self.own_blocks().rev() {
            let mut cursor = body.prev_inst(body.terminator(block));
            while let Some(inst) = cursor.filter(|&inst| !body.is_phi(inst)) {
                cursor = body.prev_inst(inst);
                match body.first_use(inst) {
                    None if dead::would_be_dead(body, self.env, inst) => body.erase(inst),
                    Some(slot) if !self.nest.contains(self.id, body.block_of(body.user(slot))) => {
                        sunk += usize::from(self.try_sink(body, inst));
                    }
                    _ => {}
                }
            }
        }
        sunk
    }

    fn try_sink(&mut self, body: &mut Body, inst: Inst) -> bool {
        let destination = |slot: Use| Some((slot, self.exit_for(body, inst, slot)?));
        let Some(destinations) = body.uses(inst).map(destination).collect::<Option<Destinations>>() else {
            return false;
        };
        let mut exits: SmallVec<Block, 4> = destinations.iter().map(|destination| destination.1).collect();
        exits.sort_unstable();
        exits.dedup();
        // Copies of a `freeze` may differ, and an outer loop can reach two of them.
        let max_copies = if body.opcode(inst) == Opcode::Freeze { 1 } else { MAX_COPIES };
        if exits.len() > max_copies || !self.is_movable(body, inst) {
            return false;
        }
        let mut closing_phis: SmallVec<(Inst, Inst), 4> = SmallVec::new();
        for exit in exits {
            let copy = body.duplicate(inst, &body.operands_vec(inst));
            body.insert(copy, body.insertion_point(exit).expect("the exits have room for code"));
            self.drop_scopes(body, copy);
            merge::drop_line(body, copy);
            for &(slot, _) in destinations.iter().filter(|destination| destination.1 == exit) {
                if self.nest.contains(self.id, body.use_block(slot)) {
                    closing_phis.push((body.user(slot), copy));
                } else {
                    body.set_use(slot, copy);
                }
            }
        }
        for (phi, copy) in closing_phis {
            if body.is_placed(phi) {
                body.replace_and_erase(phi, copy);
            }
        }
        body.erase(inst);
        true
    }

    /// The exit that every path from the loop to a use passes last.
    fn exit_for(&self, body: &Body, inst: Inst, slot: Use) -> Option<Block> {
        let (exits, user, block) = (self.survey.exits.as_ref()?, body.user(slot), body.use_block(slot));
        if self.nest.contains(self.id, body.block_of(user)) {
            None
        } else if self.nest.contains(self.id, block) {
            body.incoming_values(user).all(|value| value == inst.into()).then(|| body.block_of(user))
        } else {
            exits.iter().copied().find(|&exit| self.dom.dominates(exit, block))
        }
    }
}
