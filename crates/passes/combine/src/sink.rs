//! Moves an instruction towards its users, to a block that runs no more often.
//!
//! The goal is the nearest common dominator of the uses. The instruction goes to the deepest block on the way there
//! that is in no further loop, that no conflicting write precedes, and where it either runs less often or keeps at
//! most one operand alive in place of its result.

use ferropt_ir::{Block, Inst, Intrinsic, Opcode, Position, Type, Use};
use smallvec::SmallVec;

use crate::driver::Combiner;
use crate::memory::Writers;

const MAX_USES: usize = 32;
/// How far below the instruction, in the dominator tree, a use may be.
const MAX_DISTANCE: u32 = 256;
/// How many blocks may be tried as targets, and how many may lie on the way of a load.
const MAX_BLOCKS: usize = 16;
/// How many instructions a load may move past.
const MAX_SCANNED: usize = 128;
/// How many of those may write memory.
const MAX_WRITERS: usize = 4;

impl Combiner<'_> {
    /// A use in a bundle of an `assume`, which may be dropped.
    fn is_droppable(&self, slot: Use) -> bool {
        self.body.intrinsic(self.body.user(slot)) == Some(Intrinsic::Assume) && self.body.operand_index(slot) > 1
    }

    /// A quick test that most instructions fail.
    #[inline]
    pub fn is_used_only_elsewhere(&self, inst: Inst) -> bool {
        let opcode = self.body.opcode(inst);
        let is_elsewhere = |slot| {
            let user = self.body.user(slot);
            self.body.block_of(user) != self.body.block_of(inst) || self.body.is_phi(user) || self.is_droppable(slot)
        };
        (opcode.is_pure() || matches!(opcode, Opcode::Load | Opcode::Call))
            && self.body.first_use(inst).is_some_and(is_elsewhere)
    }

    fn is_movable(&self, inst: Inst) -> bool {
        let op = self.body.op(inst);
        match op.opcode {
            Opcode::Load => op.is_unordered(),
            Opcode::Call => {
                !self.env.has_side_effects(self.body, inst)
                    && !self.env.is_convergent(self.body, inst)
                    && self.body.bundles(inst).is_empty()
                    && op.ty != Type::TOKEN
                    // A call in a funclet would need a bundle.
                    && self.body.count_of(Opcode::CatchPad) + self.body.count_of(Opcode::CleanupPad) == 0
                    && self.env.called_function(self.body, inst).is_some()
                    && !self.env.has(ferropt_ir::Attr::PresplitCoroutine)
            }
            opcode => opcode.is_pure(),
        }
    }

    /// The nearest block that dominates all uses that count, unless that is the instruction's own.
    fn common_use_block(&self, inst: Inst) -> Option<Block> {
        let (home, mut common) = (self.body.block_of(inst), None);
        for (index, slot) in self.body.uses(inst).enumerate() {
            let block = self.body.use_block(slot);
            if index == MAX_USES
                || !self.dom.is_reachable(block)
                || self.dom.depth(block) > self.dom.depth(home) + MAX_DISTANCE
            {
                return None;
            }
            if !self.is_droppable(slot) {
                common = Some(common.map_or(block, |common| self.dom.common_dominator(common, block)));
                if common == Some(home) {
                    return None;
                }
            }
        }
        common
    }

    /// Whether `target`, which `home` dominates, runs at most once for each time that `home` does.
    fn runs_no_more_often(&self, home: Block, target: Block) -> bool {
        if !self.dom.has_cycles() || self.body.single_pred(target) == Some(home) {
            return true;
        }
        let loops = self.body.loops();
        !self.dom.is_irreducible() && loops.loop_of(target).is_none_or(|inner| loops.contains(inner, home))
    }

    fn pays_to_sink(&self, inst: Inst, home: Block, target: Block) -> bool {
        let is_conditional = |pred| pred == home || self.body.jump_target(pred).is_none();
        let stays = |operand: &&ferropt_ir::Value| {
            operand.is_local()
                && !operand.as_inst().is_some_and(|def| self.one_use(def) && self.body.opcode(def).is_cast())
        };
        self.body.single_pred(target).is_some_and(is_conditional)
            || self.body.operands(inst).iter().filter(stays).count() <= 1
    }

    /// Whether nothing may write what `reader` reads on any path from it to `target`.
    fn is_unclobbered_until(&mut self, reader: Inst, target: Block) -> bool {
        let home = self.body.block_of(reader);
        let mut between: SmallVec<Block, MAX_BLOCKS> = SmallVec::from([target]);
        let mut next = 0;
        while let Some(&block) = between.get(next) {
            next += 1;
            for &pred in self.body.preds(block) {
                if pred != home && !between.contains(&pred) {
                    if between.len() == MAX_BLOCKS {
                        return false;
                    }
                    between.push(pred);
                }
            }
        }
        let rest_of_home = std::iter::successors(self.body.next_inst(reader), |&inst| self.body.next_inst(inst));
        let pad = self
            .body
            .insts(target)
            .find(|&inst| !self.body.is_phi(inst))
            .filter(|&inst| self.body.opcode(inst).is_exception_pad());
        let passed = rest_of_home.chain(between[1..].iter().flat_map(|&block| self.body.insts(block))).chain(pad);
        if passed.clone().nth(MAX_SCANNED).is_some() {
            return false;
        }
        let writers: Writers = passed.filter(|&inst| self.is_writer(inst)).take(MAX_WRITERS + 1).collect();
        writers.len() <= MAX_WRITERS && !self.may_clobber(&writers, reader)
    }

    /// Returns whether the instruction moved.
    pub fn sink(&mut self, inst: Inst) -> bool {
        let Some(goal) = self.common_use_block(inst).filter(|_| self.is_movable(inst)) else { return false };
        let (home, reads) = (self.body.block_of(inst), self.env.may_read(self.body, inst));
        let dom = self.dom;
        let mut way = std::iter::successors(Some(goal), |&block| dom.idom(block))
            .take_while(|&block| block != home)
            .take(MAX_BLOCKS);
        let target = way.find(|&target| {
            self.body.insertion_point(target).is_some()
                && !self.scratch.dead_ends.contains(target)
                && self.pays_to_sink(inst, home, target)
                && self.runs_no_more_often(home, target)
                && (!reads || self.is_unclobbered_until(inst, target))
        });
        let Some(point) = target.and_then(|target| self.body.insertion_point(target)) else { return false };
        self.move_with_records(inst, point);
        let stranded = |&slot: &Use| !self.dom.dominates_use(self.body, inst, slot);
        let assumes: SmallVec<Inst, 2> =
            self.body.uses(inst).filter(stranded).map(|slot| self.body.user(slot)).collect();
        for assume in assumes {
            self.retain_bundles(assume, |_, _, operands| !operands.contains(&inst.into()));
        }
        true
    }

    /// Debug records that the instruction no longer dominates are restated, and the last ones are repeated after it.
    fn move_with_records(&mut self, inst: Inst, point: Inst) {
        if !self.body.has_records() {
            return self.body.move_to(inst, point);
        }
        let (home, target) = (self.body.block_of(inst), self.body.block_of(point));
        let mut dominated = SmallVec::<_, 2>::new();
        let mut repeated = SmallVec::<_, 2>::new();
        for id in self.body.records_naming(inst) {
            let (record, position) = (self.body.record(id), self.body.record_position(id));
            let block = self.body.block_at(position);
            if self.dom.dominates(target, block) {
                dominated.push((id, record.clone()));
            } else if block == home && self.body.single_pred(target) == Some(home) && self.is_last_word(id, position) {
                repeated.push(record.clone());
            }
        }
        self.body.salvage_records(inst);
        self.body.replace_in_records(inst.into(), self.cx.poison(self.ty(inst)));
        self.body.move_to(inst, point);
        // Records that stood at the start of the block must come after what they may name.
        self.body.move_records(inst, point);
        dominated.into_iter().for_each(|(id, record)| self.body.set_record(id, record));
        for record in repeated {
            self.body.add_record_first(point, record);
        }
    }

    /// Whether a `#dbg_value` is the last record in its block about its variable.
    fn is_last_word(&self, id: ferropt_ir::RecordId, position: Position) -> bool {
        let (record, Position::Before(first)) = (self.body.record(id), position) else { return false };
        let rest = std::iter::successors(Some(first), |&inst| self.body.next_inst(inst));
        let mut later = rest
            .clone()
            .take(MAX_SCANNED)
            .flat_map(|inst| self.body.records_at(inst))
            .skip_while(|&other| other != id)
            .skip(1);
        record.kind == ferropt_ir::RecordKind::Value
            && record.values.len() == 1
            && rest.take(MAX_SCANNED + 1).count() <= MAX_SCANNED
            && later.all(|other| self.body.record(other).variable != record.variable)
    }
}
