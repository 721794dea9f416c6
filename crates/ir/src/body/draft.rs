//! A body as a reader meets it: instructions in order, whose operands may still refer forwards.
//!
//! One draft serves many functions in turn. Each body is then linked in a single pass, into arrays of the right size.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::STRIDE;
use super::{BlockData, Body, Bundle, DebugRecord, InstData, Param, Place};
use crate::{Block, Context, DebugLoc, Flags, Inst, Md, MdKind, MdSet, Op, Opcode, Symbol, Type, Value, upgrade};

/// Why a draft is not a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DraftError {
    #[error("a function must have a block, and each block must end in a terminator")]
    Unfinished,
    #[error("a phi has different values for one predecessor")]
    AmbiguousPhi,
    #[error("a function is too large")]
    TooLarge,
}

#[derive(Default)]
pub struct Draft {
    params: Vec<Param>,
    /// These are indexed as in a body.
    insts: Vec<InstData>,
    places: Vec<Place>,
    operands: Vec<Value>,
    /// Empty until an instruction has a location.
    locs: Vec<DebugLoc>,
    /// The last instruction of each finished block.
    terminators: Vec<Inst>,
    phis: Vec<Inst>,
    calls: Vec<Inst>,
    /// Where the operands of the next instruction start.
    next_operand: u32,
    block_names: Vec<(Block, Symbol)>,
    bundles: Vec<(Inst, Box<[Bundle]>)>,
    /// Each with the instruction that it precedes.
    records: Vec<(Inst, DebugRecord)>,
    /// For each block, the phi that last named it and the value that it had there.
    phi_entries: Vec<(usize, Value)>,
    /// What a set became with one more attachment, which spares the shared table most look-ups.
    extended_sets: FxHashMap<(MdSet, MdKind, Md), MdSet>,
}

/// Keeps ids, forward references and sequence numbers within their bits.
const MAX_OPERANDS: usize = 1 << 27;
const MAX_INSTS: usize = (u32::MAX / STRIDE) as usize;

/// From this size on, a copy takes more fresh pages than growing the draft again does.
const MAX_COPIED_BYTES: usize = 128 << 10;

fn hand_over<T: Clone>(array: &mut Vec<T>) -> Vec<T> {
    if size_of_val(&array[..]) > MAX_COPIED_BYTES { std::mem::take(array) } else { array.clone() }
}

impl Draft {
    /// Forgets the last function, and starts another.
    pub fn start(&mut self, params: &[Type]) {
        fn reset<T>(table: &mut Vec<T>, filler: T) {
            table.clear();
            table.push(filler);
        }
        self.params.clear();
        self.params.extend(params.iter().map(|&ty| Param { ty, name: Symbol::EMPTY, first_use: None }));
        let op = Op::new(Opcode::Erased, Type::VOID);
        reset(&mut self.insts, InstData { op, first_operand: 0, operand_count: 0, first_use: None });
        reset(&mut self.places, Place::default());
        reset(&mut self.operands, Value::NONE);
        self.next_operand = 1;
        self.locs.clear();
        self.terminators.clear();
        self.phis.clear();
        self.calls.clear();
        self.block_names.clear();
        self.bundles.clear();
        self.records.clear();
    }

    /// The block that the next instruction goes into. Blocks are numbered from 1, in order.
    #[inline]
    pub fn current_block(&self) -> Block {
        Block::from_index(self.terminators.len() + 1)
    }

    #[inline]
    pub fn next_inst(&self) -> Inst {
        Inst::from_index(self.insts.len())
    }

    /// Stands for a value or block that is not known yet; [`Draft::finish`] asks for it by `number`.
    #[inline]
    pub fn forward_reference(&self, number: usize) -> Value {
        Value::arg(self.params.len() + number.min(MAX_OPERANDS))
    }

    /// The number of a [`Draft::forward_reference`].
    #[inline]
    pub fn as_forward_reference(&self, value: Value) -> Option<usize> {
        value.as_arg()?.checked_sub(self.params.len())
    }

    /// Adds an operand of the next instruction.
    #[inline]
    pub fn operand(&mut self, value: Value) {
        self.operands.push(value);
    }

    /// The operands that the next instruction has so far.
    #[inline]
    pub fn pending_operands(&mut self) -> &mut [Value] {
        &mut self.operands[self.next_operand as usize..]
    }

    /// Adds an instruction with the pending operands. A terminator ends its block.
    #[inline]
    pub fn push(&mut self, op: Op) -> Inst {
        let inst = self.next_inst();
        let first_operand = std::mem::replace(&mut self.next_operand, self.operands.len() as u32);
        let operand_count = self.next_operand.wrapping_sub(first_operand);
        self.insts.push(InstData { op, first_operand, operand_count, first_use: None });
        let start = self.terminators.last().map_or(0, |last| last.index());
        self.places.push(Place {
            block: Some(self.current_block()),
            prev: (inst.index() > start + 1).then(|| Inst::from_index(inst.index() - 1)),
            next: (!op.opcode.is_terminator()).then(|| Inst::from_index(inst.index() + 1)),
            order: ((inst.index() - start) as u32).wrapping_mul(STRIDE),
            touched: true,
            only_lost_uses: false,
            ..Place::default()
        });
        match op.opcode {
            Opcode::Phi => self.phis.push(inst),
            Opcode::Call => self.calls.push(inst),
            opcode if opcode.is_terminator() => self.terminators.push(inst),
            _ => {}
        }
        inst
    }

    /// Says which pending operands are bundled.
    pub fn bundles(&mut self, bundles: &[Bundle]) {
        if !bundles.is_empty() {
            self.bundles.push((self.next_inst(), bundles.into()));
        }
    }

    /// Adds a debug record before an instruction, which may be the next.
    pub fn record(&mut self, before: Inst, record: DebugRecord) {
        self.records.push((before, record));
    }

    pub fn set_loc_of_last_record(&mut self, loc: DebugLoc) {
        if let Some((_, record)) = self.records.last_mut() {
            record.loc = loc;
        }
    }

    #[inline]
    pub fn set_name(&mut self, value: Value, name: Symbol) {
        if let Some(inst) = value.as_inst() {
            self.places[inst.index()].name = name;
        } else if let Some(index) = value.as_arg() {
            self.params[index].name = name;
        } else if let Some(block) = value.as_block() {
            self.block_names.push((block, name));
        }
    }

    #[inline]
    pub fn set_loc(&mut self, inst: Inst, loc: DebugLoc) {
        if inst.index() == self.locs.len() {
            self.locs.push(loc);
        } else if loc.is_some() {
            self.locs.resize(self.locs.len().max(inst.index() + 1), DebugLoc::NONE);
            self.locs[inst.index()] = loc;
        }
    }

    /// Attaches a node, in its present form, in place of any of that kind.
    #[inline]
    pub fn attach(&mut self, cx: &Context, inst: Inst, kind: MdKind, node: Md) {
        let set = &mut self.places[inst.index()].metadata;
        let extend = || cx.with_attachment(*set, kind, upgrade::attachment(cx, kind, node));
        *set = *self.extended_sets.entry((*set, kind, node)).or_insert_with(extend);
    }

    /// Builds the body. `resolve` gives the value of each forward reference; every block that is named must exist.
    pub fn finish(&mut self, cx: &Arc<Context>, resolve: impl Fn(usize) -> Value) -> Result<Box<Body>, DraftError> {
        let count = self.insts.len() - 1;
        if count > MAX_INSTS || self.operands.len() > MAX_OPERANDS {
            return Err(DraftError::TooLarge);
        }
        let is_followed = |(inst, _): &(Inst, DebugRecord)| inst.index() <= count;
        if self.terminators.last().is_none_or(|last| last.index() != count) || !self.records.iter().all(is_followed) {
            return Err(DraftError::Unfinished);
        }
        let param_count = self.params.len();
        let resolve = |value: &mut Value| {
            if let Some(number) = value.as_arg().and_then(|index| index.checked_sub(param_count)) {
                *value = resolve(number);
            }
        };
        self.operands.iter_mut().for_each(resolve);
        self.phi_entries.clear();
        for index in 0..self.phis.len() {
            self.merge_phi_entries(self.phis[index].index())?;
        }

        let mut body = Box::new(Body::without_arrays(cx.clone()));
        self.insts[1..].iter().for_each(|data| body.census[data.op.opcode as usize] += 1);
        body.inst_count = count as u32;
        body.journal = (1..count + 1).map(Inst::from_index).collect();
        (body.params, body.insts) = (self.params.clone(), hand_over(&mut self.insts));
        (body.places, body.operands) = (hand_over(&mut self.places), hand_over(&mut self.operands));
        body.link_all_uses();
        self.calls.iter().for_each(|&call| body.refresh_intrinsic(call));
        body.add_all_blocks(&self.terminators);
        for &(block, name) in &self.block_names {
            body.set_name(block, name);
        }
        for (call, bundles) in self.bundles.drain(..) {
            body.insts[call.index()].op.flags |= Flags::BUNDLES;
            body.bundles.insert(call, bundles);
        }
        if !self.locs.is_empty() {
            body.debug.get_or_insert_default().locs = hand_over(&mut self.locs);
        }
        if !self.records.is_empty() {
            body.debug.get_or_insert_default().reserve_records(self.records.len(), count + 1);
        }
        for (inst, mut record) in self.records.drain(..) {
            record.values.iter_mut().for_each(resolve);
            body.add_record(inst, record);
        }
        Ok(body)
    }

    /// Keeps one entry per predecessor. The slots that this frees become the phi's spare ones.
    fn merge_phi_entries(&mut self, phi: usize) -> Result<(), DraftError> {
        self.phi_entries.resize(self.terminators.len() + 1, (0, Value::NONE));
        let data = &mut self.insts[phi];
        let entries = self.operands[data.first_operand as usize..][..data.operand_count as usize].as_chunks_mut().0;
        let mut kept = 0;
        for index in 0..entries.len() {
            let [value, block] = std::mem::replace(&mut entries[index], [Value::NONE; 2]);
            let seen = &mut self.phi_entries[block.as_block().expect("readers check the blocks of a phi").index()];
            if seen.0 != phi {
                *seen = (phi, value);
                entries[kept] = [value, block];
                kept += 1;
            } else if seen.1 != value {
                return Err(DraftError::AmbiguousPhi);
            }
        }
        data.operand_count = 2 * kept as u32;
        Ok(())
    }
}

impl Body {
    fn add_all_blocks(&mut self, terminators: &[Inst]) {
        let block = |index: usize| (1..=terminators.len()).contains(&index).then(|| Block::from_index(index));
        self.blocks.reserve_exact(terminators.len() + 1);
        self.blocks.push(BlockData::default());
        let mut first = 1;
        for (&last, index) in terminators.iter().zip(1..) {
            let (prev, next) = (block(index - 1), block(index + 1));
            let (start, end) = (Some(Inst::from_index(first)), Some(last));
            self.blocks.push(BlockData { first: start, last: end, prev, next, live: true, ..BlockData::default() });
            first = last.index() + 1;
        }
        (self.first_block, self.last_block) = (block(1), block(terminators.len()));
        self.block_count = terminators.len() as u32;
        terminators.iter().for_each(|&terminator| self.add_edges_of(terminator));
    }
}
