//! Renumbers a body in layout order, which frees what was erased and makes later passes walk memory forwards.

use super::Body;
use crate::{Block, Inst, Position, Type, Value};

impl Body {
    /// Whether so many ids are of erased instructions that [`Body::compact`] pays.
    pub fn is_sparse(&self) -> bool {
        self.inst_bound() > 32 + 2 * self.inst_count()
    }

    /// Changes every instruction and block id. The journal survives; instructions that are in no block do not.
    pub fn compact(&mut self) {
        let params: Vec<Type> = self.params.iter().map(|param| param.ty).collect();
        let mut new = Body::with_capacity(self.cx.clone(), &params, self.inst_count(), self.block_count());
        let mut blocks = vec![Value::NONE; self.block_bound()];
        let mut insts = vec![Value::NONE; self.inst_bound()];
        for param in self.params() {
            new.set_name(param, self.name(param));
        }
        // All instructions exist before any is linked, so that operands may refer forwards.
        let mut slots = 0;
        for block in self.blocks() {
            let copy = new.add_block();
            new.set_name(copy, self.name(block));
            new.set_label(copy, self.label(block));
            blocks[block.index()] = copy.into();
            for inst in self.insts(block) {
                insts[inst.index()] = new.import(self, inst, &[]).into();
                slots += self.operands(inst).len();
            }
        }
        new.operands.reserve_exact(slots);
        new.links.reserve_exact(slots);
        let cx = self.cx.clone();
        let rename = |value: Value| match (value.as_inst(), value.as_block()) {
            (Some(inst), _) if insts[inst.index()] == Value::NONE => cx.poison(self.ty(inst)),
            (Some(inst), _) => insts[inst.index()],
            (_, Some(block)) => blocks[block.index()],
            _ => value,
        };
        let (mut copies, mut operands) = ((1..).map(Inst::from_index), Vec::new());
        for (block, target) in self.blocks().zip((1..).map(Block::from_index)) {
            for (inst, copy) in self.insts(block).zip(&mut copies) {
                operands.clear();
                operands.extend(self.operands(inst).iter().map(|operand| rename(*operand)));
                let data = &mut new.insts[copy.index()];
                (data.op, data.first_operand, data.operand_count) =
                    (self.op(inst), new.operands.len() as u32, operands.len() as u32);
                new.push_slots(copy, &operands);
                new.insert(copy, Position::End(target));
                new.places[copy.index()].touched = self.is_touched(inst);
                new.places[copy.index()].only_lost_uses = self.only_lost_uses(inst);
                for id in self.records_at(inst) {
                    let mut record = self.record(id).clone();
                    record.values.iter_mut().for_each(|value| *value = rename(*value));
                    new.add_record(copy, record);
                }
            }
        }
        new.journal = new.insts_by_id().filter(|inst| new.is_touched(*inst)).collect();
        (new.version, new.cfg_version) = (self.version, self.cfg_version + 1);
        *self = new;
    }
}
