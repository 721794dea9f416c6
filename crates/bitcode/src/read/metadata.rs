//! The table of metadata, and the blocks that extend it.

use ferropt_ir::metadata::{Field, FieldType, NodeFields, NodeKind, dwarf};
use ferropt_ir::{Context, DebugLoc, Md, Module, Symbol, Type, load};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::constants::ValueTable;
use super::operands::{Operands, int_type, missing, text, unknown_record, wide_integer};
use super::{Tables, for_each_record};
use crate::codes::EXPRESSION_VERSION;
use crate::codes::metadata::*;
use crate::layouts::{Cell, Layout, PTR_AUTH_FIELDS, VERSIONED_LANGUAGE, holds_id};
use crate::stream::{Bits, Block, Record};
use crate::{Result, beyond_limit, corrupt, unsupported};

/// What a metadata id stands for. Only a function has other entries than `Md`.
#[derive(Clone, Copy)]
pub enum Entry {
    Md(Md),
    /// The index of a location that no node has needed yet. Debug records hold theirs by value.
    Location(u32),
    /// The id and the type of a value that is defined later in the function.
    Local(u32, Type),
    /// The range of a `!DIArgList`'s ids in [`MetadataTable::list_ids`].
    List(u32, u32),
}

/// Metadata by id. In a function, the module's comes before its own.
#[derive(Default)]
pub struct MetadataTable<'m> {
    outer: &'m [Entry],
    own: Vec<Entry>,
    locations: Vec<DebugLoc>,
    pub list_ids: Vec<u64>,
    /// The nodes reserved for ids that were named before their records.
    forwards: FxHashMap<u64, Md>,
    operands: Vec<Md>,
}

/// So many strings are worth interning in parallel.
const STRINGS_PER_TASK: usize = 4096;

impl<'m> MetadataTable<'m> {
    /// Empties the table for a function.
    pub fn reset(&mut self, outer: &'m [Entry]) {
        self.outer = outer;
        self.own.clear();
        self.locations.clear();
        self.list_ids.clear();
        self.forwards.clear();
    }

    pub fn into_entries(self) -> Vec<Entry> {
        self.own
    }

    #[inline]
    fn find(&self, id: u64) -> Option<Entry> {
        let id = usize::try_from(id).ok()?;
        match id.checked_sub(self.outer.len()) {
            Some(index) => self.own.get(index).copied(),
            None => Some(self.outer[id]),
        }
    }

    #[inline]
    pub fn entry(&self, id: u64) -> Result<Entry> {
        self.find(id).map_or_else(|| missing("metadata"), Ok)
    }

    #[inline]
    pub fn get(&self, cx: &Context, id: u64) -> Result<Md> {
        match self.entry(id)? {
            Entry::Md(md) => Ok(md),
            Entry::Location(index) => Ok(cx.md_location(self.locations[index as usize], false)),
            _ => beyond_limit("only debug records and intrinsics can name local values as metadata"),
        }
    }

    #[inline]
    pub fn node(&self, cx: &Context, id: u64) -> Result<Md> {
        let md = self.get(cx, id)?;
        if md.is_node() { Ok(md) } else { missing("a metadata node") }
    }

    /// `DebugLoc::NONE` if it is other metadata.
    #[inline]
    pub fn location(&self, cx: &Context, id: u64) -> Result<DebugLoc> {
        match self.entry(id)? {
            Entry::Location(index) => Ok(self.locations[index as usize]),
            _ => self.get(cx, id).map(|md| cx.debug_loc(md)),
        }
    }

    /// The metadata with one less than this id, which may come later in the block; `null` for zero.
    #[inline]
    fn reference(&mut self, cx: &Context, id: u64) -> Result<Md> {
        let Some(id) = id.checked_sub(1) else { return Ok(Md::NONE) };
        match self.find(id) {
            Some(Entry::Md(md)) => Ok(md),
            Some(_) => self.get(cx, id),
            None if cx.md_node_count() > Md::MAX_NODES / 2 => beyond_limit("it has too many metadata nodes"),
            None => Ok(*self.forwards.entry(id).or_insert_with(|| cx.md_reserve())),
        }
    }

    /// `module` is there for the block that belongs to no function.
    pub(super) fn read_block(
        &mut self,
        tables: &Tables,
        block: Block,
        values: &ValueTable,
        mut module: Option<&mut Module>,
    ) -> Result<()> {
        let cx = &*tables.cx;
        let mut name = Symbol::EMPTY;
        for_each_record(block, tables.info, |code, record| {
            let mut operands = Operands(&record.operands);
            match (code, module.as_deref_mut()) {
                (STRINGS, _) => self.read_strings(cx, record)?,
                (VALUE, module) => {
                    let (ty, id) = (tables.value_type(operands.next()?)?, operands.next()?);
                    self.own.push(match (values.get(id), u32::try_from(id)) {
                        (Some((value, _)), _) if value.is_const() => Entry::Md(cx.md_value(value)),
                        (_, Ok(id)) if module.is_none() => Entry::Local(id, ty),
                        _ => return missing("a constant"),
                    });
                }
                (ARG_LIST, None) => {
                    let start = self.list_ids.len() as u32;
                    self.list_ids.extend_from_slice(operands.rest());
                    self.own.push(Entry::List(start, self.list_ids.len() as u32));
                }
                (INDEX | INDEX_OFFSET, _) => {}
                (NAME, Some(_)) => name = cx.symbol(text(operands.rest())),
                (NAMED, Some(module)) => {
                    let nodes = operands.rest().iter().map(|&id| self.node(cx, id)).collect::<Result<_>>()?;
                    module.named_metadata.push((name, nodes));
                }
                (GLOBAL_ATTACHMENT, Some(module)) => {
                    let global =
                        values.constant(operands.next()?)?.0.as_global().map_or_else(|| missing("a global"), Ok)?;
                    let attach = |kind, node| module.globals[global].metadata.push((kind, node));
                    tables.attachments(operands.rest(), |id| self.node(cx, id), attach)?;
                }
                (_, module) => self.read_node(cx, code, operands, module.is_some())?,
            }
            Ok(())
        })?;
        if self.forwards.is_empty() { Ok(()) } else { missing("a metadata node") }
    }

    /// The blob holds the lengths, as a bitstream, and then the characters.
    fn read_strings(&mut self, cx: &Context, record: &Record) -> Result<()> {
        let mut operands = Operands(&record.operands);
        let (count, offset) = (operands.next()?, operands.next()? as usize);
        let parts = record.blob.split_at_checked(offset).filter(|_| count / 2 <= offset as u64);
        let strings: Option<Vec<&[u8]>> = parts.and_then(|(lengths, mut characters)| {
            let mut lengths = Bits::new(lengths);
            (0..count).map(|_| characters.split_off(..lengths.vbr(6) as usize)).collect()
        });
        let Some(strings) = strings else { return corrupt("the metadata strings are cut short") };
        let intern = |string: &&[u8]| Entry::Md(cx.md_string(string));
        if strings.len() < STRINGS_PER_TASK {
            self.own.extend(strings.iter().map(intern));
        } else {
            self.own.par_extend(strings.par_iter().with_min_len(STRINGS_PER_TASK / 2).map(intern));
        }
        Ok(())
    }

    fn read_node(&mut self, cx: &Context, code: u32, mut operands: Operands, is_shared: bool) -> Result<()> {
        let mut list = std::mem::take(&mut self.operands);
        list.clear();
        let (kind, distinct) = match code {
            TUPLE | DISTINCT_TUPLE => {
                for &id in operands.rest() {
                    list.push(self.reference(cx, id)?);
                }
                (NodeKind::Tuple, code == DISTINCT_TUPLE)
            }
            EXPRESSION => {
                let header = operands.next()?;
                if header >> 1 != EXPRESSION_VERSION {
                    return unsupported("a debug expression is of another version");
                }
                list.extend(operands.rest().iter().map(|&element| cx.md_number(element)));
                (NodeKind::Expression, header & 1 != 0)
            }
            _ => {
                let Some(layout) = Layout::with_code(code) else { return unknown_record(code, "metadata") };
                let header = operands.next()?;
                list.extend_from_slice(self.read_fields(cx, layout, header, operands)?.operands());
                (layout.kind, header & 1 != 0)
            }
        };
        let id = (self.outer.len() + self.own.len()) as u64;
        let reserved = if self.forwards.is_empty() { None } else { self.forwards.remove(&id) };
        let is_uniqued = !distinct && kind.is_uniqued_on_reading();
        self.own.push(if let Some(reserved) = reserved {
            cx.md_fill(reserved, kind, distinct, &list);
            // Functions are read side by side, so which of two equal nodes came first would depend on timing.
            if is_uniqued && is_shared {
                cx.md_adopt_as_uniqued(reserved);
            }
            Entry::Md(reserved)
        } else if let Some(location) = load::plain_location(cx, kind, &list).filter(|_| is_uniqued && !is_shared) {
            self.locations.push(location);
            Entry::Location(self.locations.len() as u32 - 1)
        } else if is_uniqued {
            Entry::Md(cx.md_uniqued(kind, &list))
        } else {
            Entry::Md(cx.md_append(kind, distinct, &list))
        });
        self.operands = list;
        Ok(())
    }

    fn read_fields(
        &mut self,
        cx: &Context,
        layout: &Layout,
        header: u64,
        mut operands: Operands,
    ) -> Result<NodeFields> {
        let kind = layout.kind;
        let mut fields = NodeFields::new(kind);
        let flag = if layout.header_flag.is_some() { 2 } else { 0 };
        if header & !(1 | flag | layout.sizes_are_metadata) != layout.version {
            return unsupported(format!("a '!{}' is of another version", kind.name()));
        }
        if let Some(field) = layout.header_flag {
            fields.set(field, cx.md_number(header >> 1 & 1));
        }
        let integer = |width: u64, words| {
            Ok::<_, Box<_>>(cx.md_value(cx.ap_int(int_type(width)?, wide_integer(width as u32, words))))
        };
        let mut width = 0;
        for &cell in layout.cells {
            let from_here = operands.0;
            let Some(operand) = operands.optional() else { break };
            let (field, value) = match cell {
                Cell::Plain(field) => {
                    let slot = kind.slot(field).expect("layouts name the fields of their kinds");
                    let info = &kind.fields()[slot];
                    let value = match info.ty {
                        _ if holds_id(info, header & layout.sizes_are_metadata != 0) => self.reference(cx, operand)?,
                        FieldType::Signed => cx.md_number(i64::from(operand as i32) as u64),
                        FieldType::Bool => cx.md_number((operand != 0).into()),
                        FieldType::Unsigned(max) if operand > max => Md::NONE,
                        _ => cx.md_number(operand),
                    };
                    if info.ty == FieldType::String && value.is_some() && value.as_symbol().is_none() {
                        return missing("a metadata string");
                    }
                    fields.set_slot(slot, value);
                    continue;
                }
                Cell::ZeroBased(field) => (field, self.reference(cx, operand.saturating_add(1))?),
                Cell::PlusOne(field) if operand != 0 => (field, cx.md_number(operand - 1)),
                Cell::Absent(field, absent) if operand != absent => (field, cx.md_number(operand)),
                Cell::Language if operand & VERSIONED_LANGUAGE == 0 => (Field::Language, cx.md_number(operand)),
                Cell::Language => (Field::SourceLanguageName, cx.md_number(operand & !VERSIONED_LANGUAGE)),
                Cell::PtrAuth if operand != 0 => {
                    let mut bits = operand;
                    for (field, width) in PTR_AUTH_FIELDS {
                        fields.set(field, cx.md_number(bits & ((1 << width) - 1)));
                        bits >>= width;
                    }
                    continue;
                }
                Cell::Width => {
                    width = operand;
                    continue;
                }
                Cell::Words => {
                    operands.rest();
                    (Field::Value, integer(width, from_here)?)
                }
                Cell::Wide(field) => (field, integer(operand & u64::from(u32::MAX), operands.take(operand >> 32)?)?),
                Cell::List(field) => {
                    operands.rest();
                    let list = from_here.iter().map(|&id| self.reference(cx, id));
                    (field, cx.md_tuple(&list.collect::<Result<Vec<_>>>()?))
                }
                Cell::PlusOne(_) | Cell::Absent(..) | Cell::PtrAuth | Cell::Unused => continue,
            };
            fields.set(field, value);
        }
        if operands.0.len() != layout.newer_cells {
            operands.finish()?;
        }
        drop_unspelt_fields(cx, &mut fields);
        load::check_fields(cx, &fields, header & 1 != 0).map_or_else(corrupt, |()| Ok(fields))
    }
}

/// Some fields mean something only beside certain values of another.
fn drop_unspelt_fields(cx: &Context, fields: &mut NodeFields) {
    const RATIONAL: u64 = 2;
    let number = |field| cx.md_int(fields.get(field)).unwrap_or(0);
    let unspelt: &[Field] = match fields.kind {
        NodeKind::Subprogram
            if number(Field::SpFlags) & dwarf::SUBPROGRAM_VIRTUALITY | number(Field::VirtualIndex) == 0 =>
        {
            &[Field::VirtualIndex]
        }
        NodeKind::FixedPointType if number(Field::Kind) != RATIONAL => &[Field::Numerator, Field::Denominator],
        _ => &[],
    };
    for &field in unspelt {
        fields.set(field, Md::NONE);
    }
}
