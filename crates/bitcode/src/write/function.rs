//! The block of a function: its constants, local metadata, locations, debug records, attachments and names.

use ferropt_ir::{Block, Body, DebugLoc, DebugRecord, GlobalId, IdMap, Inst, MdSet, Opcode, RecordKind, Value};

use super::abbreviations::{FUNCTION_WIDTH, WIDE};
use super::constants::{add_constant, names_removed_global};
use super::survey::Ordered;
use super::{NARROW, Writer};
use crate::codes::function::*;
use crate::codes::{self, block};
use crate::stream::{BitWriter, is_char6};

/// Writes one body after another.
pub struct FunctionWriter<'m> {
    pub writer: &'m Writer<'m>,
    pub out: BitWriter,
    /// The operands of the record that is being built.
    pub record: Vec<u64>,
    /// The ids of values run through the module's, the parameters, these constants and then the instructions.
    constants: Ordered<Value>,
    first_param: u64,
    first_constant: u64,
    /// By instruction: its position among those that have results.
    results: IdMap<Inst, u32>,
    first_result: u64,
    /// The id that the next result gets.
    pub next_value: u64,
    /// By block: its position.
    pub blocks: IdMap<Block, u32>,
    /// The instructions, in the order of the layout.
    order: Vec<Inst>,
    /// The attachments of instructions, with their positions in that order.
    attachments: Vec<(u64, MdSet)>,
    /// The ids of the metadata that the debug records need, in the order in which they are written.
    record_ids: Vec<u64>,
    /// The values that the function's own metadata wraps, with their ids.
    wrapped_values: rustc_hash::FxHashMap<Value, u64>,
}

/// A guess, for the size of the buffer.
const BYTES_PER_INST: usize = 8;

impl<'m> FunctionWriter<'m> {
    pub fn new(writer: &'m Writer<'m>, inst_count: usize) -> Self {
        FunctionWriter {
            writer,
            out: BitWriter::inside_block(NARROW, BYTES_PER_INST * inst_count),
            record: Vec::new(),
            constants: Ordered::default(),
            first_param: writer.numbers.value_count(),
            first_constant: 0,
            results: IdMap::default(),
            first_result: 0,
            next_value: 0,
            blocks: IdMap::default(),
            order: Vec::new(),
            attachments: Vec::new(),
            record_ids: Vec::new(),
            wrapped_values: Default::default(),
        }
    }

    pub fn write(&mut self, id: GlobalId, body: &Body) {
        let has_names = self.number_values(body);
        let order = std::mem::take(&mut self.order);
        let block = self.out.enter_block(block::FUNCTION, FUNCTION_WIDTH);
        self.out.record(BLOCK_COUNT, &[body.block_count() as u64]);
        let mut out = std::mem::take(&mut self.out);
        self.writer.write_constants(&mut out, &self.constants.list, |value| self.value_id(value));
        self.out = out;
        if body.has_records() {
            self.write_local_metadata(body, &order);
        }
        self.write_instructions(body, &order);
        if has_names {
            self.write_names(body, &order);
        }
        if !self.attachments.is_empty() || !self.writer.module.globals[id].metadata.is_empty() {
            self.write_attachments(id);
        }
        self.order = order;
        self.out.end_block(block);
    }

    /// Returns whether anything has a name.
    fn number_values(&mut self, body: &Body) -> bool {
        self.order.clear();
        self.attachments.clear();
        self.constants.clear();
        self.results.reset(body.inst_bound());
        self.blocks.reset(body.block_bound());
        let mut has_names = body.params().any(|param| !body.name(param).is_empty());
        let (mut result_count, has_records) = (0, body.has_records());
        for (block, position) in body.blocks().zip(0..) {
            self.blocks[block] = position;
            has_names |= !body.name(block).is_empty();
            for inst in body.insts(block) {
                let (op, operands) = (body.op(inst), body.operands(inst));
                // Indices into aggregates are written as numbers.
                let count = match op.opcode {
                    Opcode::ExtractValue => 1,
                    Opcode::InsertValue => 2,
                    _ => operands.len(),
                };
                operands[..count].iter().for_each(|&operand| self.add_constant(operand));
                self.results[inst] = result_count;
                result_count += u32::from(!op.ty.is_void());
                has_names |= !body.name(inst).is_empty();
                if !body.metadata(inst).is_empty() {
                    self.attachments.push((self.order.len() as u64, body.metadata(inst)));
                }
                self.order.push(inst);
                if has_records {
                    for &value in body.records_at(inst).flat_map(|id| &body.record(id).values) {
                        self.add_constant(self.described_value(body, value));
                    }
                }
            }
        }
        self.first_constant = self.first_param + body.param_count() as u64;
        self.first_result = self.first_constant + self.constants.len();
        has_names
    }

    #[inline]
    fn add_constant(&mut self, value: Value) {
        if value.as_small_int().is_some() {
            self.constants.add(value);
        } else if value.interned_index().is_some() {
            let (cx, numbers) = (self.writer.module.cx(), &self.writer.numbers);
            add_constant(cx, &numbers.labelled_blocks, &mut self.constants, value, |value| value.as_global().is_some());
        }
    }

    /// What is written for a value of a debug record: `poison` if it no longer exists.
    fn described_value(&self, body: &Body, value: Value) -> Value {
        let is_gone = match value.as_inst() {
            Some(inst) => !body.is_placed(inst),
            None => value.is_const() && names_removed_global(self.writer.module, value),
        };
        // The survey need not have met its own type, and no type matters to a location that is gone.
        if is_gone { body.cx().poison(ferropt_ir::Type::I1) } else { value }
    }

    #[inline]
    pub fn value_id(&self, value: Value) -> u64 {
        if let Some(inst) = value.as_inst() {
            self.first_result + u64::from(self.results[inst])
        } else if let Some(index) = value.as_arg() {
            self.first_param + index as u64
        } else if value.as_global().is_some() {
            self.writer.numbers.value(value)
        } else if let Some(md) = value.as_metadata() {
            self.writer.numbers.md(md)
        } else {
            self.first_constant + self.constants.number(value)
        }
    }

    /// Writes the record that was built.
    #[inline]
    pub fn emit(&mut self, code: u32) {
        self.writer.abbreviations.instruction(&mut self.out, code, &self.record);
        self.record.clear();
    }

    fn write_instructions(&mut self, body: &Body, order: &[Inst]) {
        let (has_locations, has_records) = (body.has_debug_info(), body.has_records());
        let record_ids = std::mem::take(&mut self.record_ids);
        let (mut last_location, mut ids) = (DebugLoc::NONE, record_ids.iter().copied());
        self.next_value = self.first_result;
        for &inst in order {
            let code = self.instruction(body, inst);
            self.emit(code);
            self.next_value += u64::from(!body.op(inst).ty.is_void());
            if has_locations
                && let location = body.loc(inst)
                && location.is_some()
            {
                if std::mem::replace(&mut last_location, location) == location {
                    self.emit(SAME_LOCATION);
                } else {
                    self.push_location(location, 1);
                    self.emit(LOCATION);
                }
            }
            if has_records {
                body.records_at(inst).for_each(|id| self.write_debug_record(body, inst, body.record(id), &mut ids));
            }
        }
        self.record_ids = record_ids;
    }

    /// The id of the scope is written plus `scope_base`.
    #[inline]
    fn push_location(&mut self, loc: DebugLoc, scope_base: u64) {
        let numbers = &self.writer.numbers;
        self.record.extend([
            loc.line.into(),
            loc.column.into(),
            numbers.md(loc.scope) + scope_base,
            numbers.md_or_null(loc.inlined_at),
        ]);
        if loc.implicit || loc.atom_group != 0 || loc.atom_rank != 0 {
            self.record.extend([loc.implicit.into(), loc.atom_group.into(), u64::from(loc.atom_rank)]);
        } else if scope_base == 0 {
            self.record.push(0);
        }
    }

    /// The value of a `#dbg_value` that can be written without metadata around it, after the instruction `next`.
    fn simple_value(&self, body: &Body, next: Inst, record: &DebugRecord) -> Option<Value> {
        let &[value] = &record.values[..] else { return None };
        let value = self.described_value(body, value);
        let is_plain = record.kind == RecordKind::Value && !record.is_list && value.as_metadata().is_none();
        (is_plain && self.value_id(value) < self.value_id(next.into())).then_some(value)
    }

    /// The locations of the debug records, and the metadata around their values.
    fn write_local_metadata(&mut self, body: &Body, order: &[Inst]) {
        let block = self.out.enter_block(block::METADATA, NARROW);
        let mut next_id = self.writer.numbers.metadata_count();
        let mut last_location = (DebugLoc::NONE, 0);
        self.record_ids.clear();
        self.wrapped_values.clear();
        self.wrapped_values.shrink_to(order.len());
        for &inst in order {
            for record in body.records_at(inst).map(|id| body.record(id)) {
                if record.loc != last_location.0 {
                    self.record.push(0);
                    self.push_location(record.loc, 0);
                    last_location = (record.loc, self.define_metadata(codes::metadata::LOCATION, &mut next_id));
                }
                self.record_ids.push(last_location.1);
                if self.simple_value(body, inst, record).is_some() {
                    continue;
                }
                let start = self.record_ids.len();
                for &value in &record.values {
                    let id = self.wrap_value(body, self.described_value(body, value), &mut next_id);
                    self.record_ids.push(id);
                }
                if record.is_list {
                    self.record.extend(self.record_ids.drain(start..start + record.location().len()));
                    let list = self.define_metadata(codes::metadata::ARG_LIST, &mut next_id);
                    self.record_ids.insert(start, list);
                }
            }
        }
        self.out.end_block(block);
    }

    fn define_metadata(&mut self, code: u32, next_id: &mut u64) -> u64 {
        self.out.record(code, &self.record);
        self.record.clear();
        std::mem::replace(next_id, *next_id + 1)
    }

    fn wrap_value(&mut self, body: &Body, value: Value, next_id: &mut u64) -> u64 {
        if let Some(md) = value.as_metadata() {
            return self.writer.numbers.md(md);
        }
        let id = *self.wrapped_values.entry(value).or_insert(*next_id);
        if id == *next_id {
            self.record.extend([self.writer.numbers.ty(body.ty(value)), self.value_id(value)]);
            self.define_metadata(codes::metadata::VALUE, next_id);
        }
        id
    }

    fn write_debug_record(
        &mut self,
        body: &Body,
        next: Inst,
        record: &DebugRecord,
        ids: &mut impl Iterator<Item = u64>,
    ) {
        let numbers = &self.writer.numbers;
        self.record.extend(ids.next());
        self.record.push(numbers.md(record.variable));
        if record.kind == RecordKind::Label {
            return self.emit(DEBUG_LABEL);
        }
        self.record.push(numbers.md(record.expression));
        if let Some(value) = self.simple_value(body, next, record) {
            self.record.push(self.next_value - self.value_id(value));
            return self.emit(SIMPLE_DEBUG_VALUE);
        }
        self.record.extend(ids.next());
        let code = match record.kind {
            RecordKind::Assign { id, address_expression } => {
                self.record.extend([numbers.md(id), numbers.md(address_expression)].into_iter().chain(ids.next()));
                DEBUG_ASSIGN
            }
            RecordKind::Declare => DEBUG_DECLARE,
            RecordKind::DeclareValue => DEBUG_DECLARE_VALUE,
            _ => DEBUG_VALUE,
        };
        self.emit(code);
    }

    /// LLVM makes names unique as it reads them.
    fn write_names(&mut self, body: &Body, order: &[Inst]) {
        let block = self.out.enter_block(block::NAMES, WIDE);
        let results = order.iter().copied().filter(|&inst| !body.op(inst).ty.is_void());
        for value in body.params().chain(body.blocks().map(Value::from)).chain(results.map(Value::from)) {
            let name = body.name(value);
            if !name.is_empty() {
                let (name, block) = (body.cx().bytes(name), value.as_block());
                let id = block.map_or_else(|| self.value_id(value), |block| self.blocks[block].into());
                let abbrev =
                    &self.writer.abbreviations.names[usize::from(block.is_some())][usize::from(!is_char6(name))];
                self.out.abbreviated_text(abbrev, &[id], name);
            }
        }
        self.out.end_block(block);
    }

    fn write_attachments(&mut self, id: GlobalId) {
        let block = self.out.enter_block(block::ATTACHMENTS, NARROW);
        let of_function = (None, &self.writer.module.globals[id].metadata[..]);
        let of_insts =
            self.attachments.iter().map(|&(position, set)| (Some(position), self.writer.module.cx().attachments(set)));
        for (position, attachments) in [of_function].into_iter().chain(of_insts).filter(|entry| !entry.1.is_empty()) {
            self.record.extend(position);
            self.writer.push_attachments(&mut self.record, attachments);
            self.out.record(codes::metadata::ATTACHMENT, &self.record);
            self.record.clear();
        }
        self.out.end_block(block);
    }
}
