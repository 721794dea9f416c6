//! The block of a function: its operands, locations, debug records, attachments and names.

use ferropt_ir::body::Draft;
use ferropt_ir::load::{self, DebugOperand};
use ferropt_ir::{Body, Bundle, Context, DebugLoc, GlobalId, Globals, Inst, Md, MdKind, Type, Value};
use smallvec::SmallVec;

use super::constants::{Notes, ValueTable};
use super::metadata::{Entry as MetadataEntry, MetadataTable};
use super::operands::{Operands, entry, missing, unknown_record};
use super::{Tables, for_each_record};
use crate::codes::function::*;
use crate::codes::{self, block};
use crate::stream::{Block, Entry, Record};
use crate::{Result, corrupt, unsupported};

pub struct Function {
    pub id: GlobalId,
    pub body: Box<Body>,
    pub attachments: Vec<(MdKind, Md)>,
}

/// Reads one body after another.
pub struct FunctionReader<'m> {
    pub(super) tables: &'m Tables<'m>,
    pub(super) cx: &'m Context,
    pub(super) globals: &'m Globals,
    pub(super) draft: Draft,
    pub(super) values: ValueTable<'m>,
    pub(super) metadata: MetadataTable<'m>,
    pub notes: Notes,
    block_count: u64,
    /// The ids that were named before their values, with the types that they were given.
    forwards: Vec<(u32, Type)>,
    /// The instructions of the file, in order; `None` for a call that became a debug record.
    pub(super) instructions: Vec<Option<Inst>>,
    /// The bundles of the next call, and their operands.
    pub(super) bundles: Vec<Bundle>,
    pub(super) bundled: Vec<Value>,
    last_location: DebugLoc,
}

impl<'m> FunctionReader<'m> {
    pub(super) fn new(tables: &'m Tables<'m>, globals: &'m Globals) -> Self {
        FunctionReader {
            tables,
            cx: &tables.cx,
            globals,
            draft: Draft::default(),
            values: ValueTable { outer: &tables.values, own: Vec::new() },
            metadata: MetadataTable::default(),
            notes: Notes::default(),
            block_count: 0,
            forwards: Vec::new(),
            instructions: Vec::new(),
            bundles: Vec::new(),
            bundled: Vec::new(),
            last_location: DebugLoc::NONE,
        }
    }

    pub fn read(&mut self, id: GlobalId, block: Block) -> Result<Function> {
        let params = self.cx.signature(self.globals[id].value_type).1;
        self.draft.start(params);
        self.values.own.clear();
        self.values.own.extend(params.iter().enumerate().map(|(index, &ty)| (Value::arg(index), ty)));
        self.metadata.reset(&self.tables.metadata);
        self.forwards.clear();
        self.instructions.clear();
        self.bundles.clear();
        self.bundled.clear();
        (self.block_count, self.last_location) = (0, DebugLoc::NONE);

        let mut attachments = Vec::new();
        let (mut reader, mut record) = (block.open(self.tables.info), Record::default());
        loop {
            match reader.next(&mut record)? {
                // Each block has a terminator, which takes at least two bits.
                Entry::Record(BLOCK_COUNT) => match (self.block_count, &record.operands[..]) {
                    (0, &[count]) if count / 4 < block.byte_count() as u64 && count < 1 << 27 => {
                        self.block_count = count
                    }
                    _ => return corrupt("a function has an invalid number of blocks"),
                },
                Entry::Record(code) => self.read_record(code, Operands(&record.operands))?,
                Entry::Block(inner) => match inner.kind {
                    block::CONSTANTS => self.values.read_constants(self.tables, inner, &mut self.notes)?,
                    block::METADATA => self.metadata.read_block(self.tables, inner, &self.values, None)?,
                    block::ATTACHMENTS => self.read_attachments(inner, &mut attachments)?,
                    block::NAMES => self.read_names(inner)?,
                    block::USE_LISTS => {}
                    kind => return unsupported(format!("block {kind} is not known")),
                },
                Entry::End => break,
            }
        }
        if self.draft.current_block().index() as u64 != self.block_count + 1 {
            return corrupt("a function does not have as many blocks as it says");
        }
        let defined = |&(id, _): &(u32, Type)| self.values.get(id.into());
        if !self.forwards.iter().all(|forward| defined(forward).is_some_and(|entry| entry.1 == forward.1)) {
            return missing("a value");
        }
        let resolve = |number: usize| defined(&self.forwards[number]).map_or(Value::NONE, |entry| entry.0);
        let body = self.draft.finish(&self.tables.cx, resolve).or_else(|error| corrupt(error.to_string()))?;
        Ok(Function { id, body, attachments })
    }

    #[inline]
    fn read_record(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        match code {
            LOCATION | SAME_LOCATION => {
                if code == LOCATION {
                    self.last_location = self.location(&mut operands)?;
                }
                match self.instructions.last() {
                    Some(&Some(inst)) => self.draft.set_loc(inst, self.last_location),
                    Some(None) => self.draft.set_loc_of_last_record(self.last_location),
                    None => return missing("an instruction"),
                }
            }
            DEBUG_VALUE..=DEBUG_DECLARE_VALUE => self.debug_record(code, &mut operands)?,
            BUNDLE => self.bundle(&mut operands)?,
            BLOCK_ADDRESS_USERS => return Ok(()),
            _ => {
                let op = self.instruction(code, &mut operands)?;
                let inst = op.map(|op| self.draft.push(op));
                if let Some((op, inst)) = op.zip(inst).filter(|(op, _)| !op.ty.is_void()) {
                    self.values.own.push((inst.into(), op.ty));
                }
                self.instructions.push(inst);
            }
        }
        operands.finish()
    }

    /// The id that is so far before the next. Those of values that come later wrap around.
    #[inline]
    pub(super) fn absolute(&self, distance: u64) -> u32 {
        (self.values.len() as u32).wrapping_sub(distance as u32)
    }

    /// The value with an id, which must have the given type.
    #[inline]
    pub(super) fn value_with_id(&mut self, id: u32, ty: Type) -> Result<Value> {
        match self.values.get(id.into()) {
            Some((value, actual)) if actual == ty => Ok(value),
            Some(_) => corrupt("an operand has the wrong type"),
            None => {
                self.forwards.push((id, ty));
                Ok(self.draft.forward_reference(self.forwards.len() - 1))
            }
        }
    }

    /// A relative id, which its type follows if the value comes later.
    #[inline]
    pub(super) fn typed_value(&mut self, operands: &mut Operands) -> Result<(Value, Type)> {
        let id = self.absolute(operands.next()?);
        if let Some(known) = self.values.get(id.into()) {
            return Ok(known);
        }
        let ty = self.tables.value_type(operands.next()?)?;
        Ok((self.value_with_id(id, ty)?, ty))
    }

    #[inline]
    pub(super) fn block(&self, index: u64) -> Result<Value> {
        if index < self.block_count {
            Ok(ferropt_ir::Block::from_index(index as usize + 1).into())
        } else {
            missing("a block")
        }
    }

    #[inline]
    fn location(&self, operands: &mut Operands) -> Result<DebugLoc> {
        let (line, column) = (operands.next()? as u32, operands.next()?.try_into().unwrap_or(0));
        let mut node = || operands.next()?.checked_sub(1).map_or(Ok(Md::NONE), |id| self.metadata.node(self.cx, id));
        let (scope, inlined_at) = (node()?, node()?);
        let (implicit, atom_group, atom_rank) =
            (operands.or_zero() != 0, operands.or_zero() as u32, operands.or_zero() as u8);
        let location = DebugLoc { line, column, atom_rank, implicit, scope, inlined_at, atom_group };
        Ok(if scope.is_some() { location } else { DebugLoc::NONE })
    }

    /// The metadata with an id, where it may name local values.
    pub(super) fn debug_operand(&mut self, id: u64) -> Result<DebugOperand> {
        Ok(match self.metadata.entry(id)? {
            MetadataEntry::Local(id, ty) => DebugOperand::Value(self.value_with_id(id, ty)?),
            MetadataEntry::List(start, end) => {
                let value = |index: u32| match self.metadata.entry(self.metadata.list_ids[index as usize])? {
                    MetadataEntry::Local(id, ty) => self.value_with_id(id, ty),
                    MetadataEntry::Md(md) if let Some(value) = self.cx.md_as_value(md) => Ok(value),
                    _ => missing("a value"),
                };
                DebugOperand::List((start..end).map(value).collect::<Result<_>>()?)
            }
            _ => DebugOperand::Metadata(self.metadata.get(self.cx, id)?),
        })
    }

    /// It follows the instruction that it stands before.
    fn debug_record(&mut self, code: u32, operands: &mut Operands) -> Result<()> {
        let Some(&Some(inst)) = self.instructions.last() else { return missing("an instruction") };
        let loc = self.metadata.location(self.cx, operands.next()?)?;
        let mut parts = SmallVec::<DebugOperand, 6>::new();
        while !operands.is_empty() {
            parts.push(match parts.len() {
                2 if code == SIMPLE_DEBUG_VALUE => DebugOperand::Value(self.typed_value(operands)?.0),
                _ => self.debug_operand(operands.next()?)?,
            });
        }
        // From the order of the file to that of the text.
        if parts.len() >= 3 {
            parts[..3].rotate_right(1);
        }
        if parts.len() == 6 {
            parts.swap(4, 5);
        }
        let kind: &[u8] = match code {
            DEBUG_DECLARE => b"declare",
            DEBUG_DECLARE_VALUE => b"declare_value",
            DEBUG_ASSIGN => b"assign",
            DEBUG_LABEL => b"label",
            _ => b"value",
        };
        self.add_record(inst, kind, &parts, loc);
        Ok(())
    }

    pub(super) fn add_record(&mut self, before: Inst, kind: &[u8], operands: &[DebugOperand], loc: DebugLoc) {
        match load::debug_record(self.cx, kind, operands, loc) {
            Some(record) => self.draft.record(before, record),
            None => self.notes.has_invalid_debug_info = true,
        }
    }

    fn read_attachments(&mut self, block: Block, of_function: &mut Vec<(MdKind, Md)>) -> Result<()> {
        for_each_record(block, self.tables.info, |code, record| {
            if code != codes::metadata::ATTACHMENT {
                return unknown_record(code, "attachments");
            }
            let node = |id| self.metadata.node(self.cx, id);
            let (inst, pairs) = record.operands.split_at(record.operands.len() % 2);
            let &[inst] = inst else {
                return self.tables.attachments(pairs, node, |kind, node| of_function.push((kind, node)));
            };
            let Some(inst) = entry(&self.instructions, inst, "an instruction")? else { return Ok(()) };
            self.tables.attachments(pairs, node, |kind, node| match kind {
                MdKind::DBG => self.draft.set_loc(inst, self.cx.debug_loc(node)),
                _ => self.draft.attach(self.cx, inst, kind, node),
            })
        })
    }

    fn read_names(&mut self, block: Block) -> Result<()> {
        let mut name = Vec::new();
        for_each_record(block, self.tables.info, |code, record| {
            let mut operands = Operands(&record.operands);
            let value = match code {
                codes::names::VALUE => self.values.get(operands.next()?).map_or_else(|| missing("a value"), Ok)?.0,
                codes::names::BLOCK => self.block(operands.next()?)?,
                _ => return unknown_record(code, "names"),
            };
            name.clear();
            name.extend(operands.rest().iter().map(|&character| character as u8));
            if name.contains(&0) {
                return corrupt("a name contains a null byte");
            }
            self.draft.set_name(value, self.cx.symbol(&name));
            Ok(())
        })
    }
}
