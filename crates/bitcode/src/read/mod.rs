//! Reads a module from bitcode.
//!
//! A block states its length, so one quick pass finds them all. The module's tables are then read in the order in which
//! they depend on each other, and the functions last, in parallel.

mod attributes;
mod calls;
mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod operands;
mod types;

use std::sync::Arc;

use ferropt_ir::load::{self, TargetOverride};
use ferropt_ir::{AttrList, Context, GlobalId, Md, MdKind, Module, Symbol, Type, Value, upgrade};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::constants::{Notes, ValueTable};
use self::function::FunctionReader;
use self::metadata::{Entry as MetadataEntry, MetadataTable};
use self::operands::{Operands, entry, missing, text, unknown_record};
use crate::codes::{self, MAGIC, WRAPPER_MAGIC, block, identification};
use crate::stream::{BLOCK_INFO, Block, BlockInfo, BlockReader, Entry, Record};
use crate::{Error, Result, beyond_limit, corrupt, unsupported};

/// Whether the bytes start as bitcode does, with or without a wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Reads a module, on the current rayon pool. The result is not verified yet.
pub fn read(bytes: &[u8]) -> std::result::Result<Module, Error> {
    read_for_target(bytes, &TargetOverride::default())
}

/// As [`read`], with another triple or data layout than the file states.
pub fn read_for_target(bytes: &[u8], target: &TargetOverride) -> std::result::Result<Module, Error> {
    let mut file = File::default();
    let result = file.scan(bytes).and_then(|()| file.read_module(target));
    result.map_err(|error| match (*error, file.producer) {
        (Error::Unsupported { problem, .. }, Some(producer)) => Error::Unsupported { problem, producer },
        // What looks corrupt from a later release of LLVM is more likely a new form.
        (Error::Corrupt(problem), Some(producer)) if release(&producer) > Some(LATEST_RELEASE) => {
            Error::Unsupported { problem, producer }
        }
        (error, _) => error,
    })
}

/// The release of LLVM whose bitcode ferropt writes, and the last that it reads.
const WRITTEN_RELEASE: u32 = 22;
const LATEST_RELEASE: u32 = 23;

fn release(producer: &str) -> Option<u32> {
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

/// The outermost blocks.
#[derive(Default)]
struct File<'a> {
    producer: Option<Box<str>>,
    module: Option<Block<'a>>,
    strings: &'a [u8],
}

/// The smallest block: a header, a length and an end. Archivers pad files with less.
const MIN_BLOCK_BYTES: usize = 12;
/// Bodies are handed out in runs of about this many bytes.
const BODY_BYTES_PER_TASK: usize = 1 << 14;

/// For the blocks that come before the shared abbreviations, or outside their module.
static NO_INFO: BlockInfo = BlockInfo::EMPTY;

fn unwrap_file(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let field = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    bytes.get(field(2)?..)?.get(..field(3)?)
}

/// Calls `visit` with the code and the contents of each record of a block.
fn for_each_record<'a>(
    block: Block<'a>,
    info: &'a BlockInfo,
    mut visit: impl FnMut(u32, &Record<'a>) -> Result<()>,
) -> Result<()> {
    let (mut reader, mut record) = (block.open(info), Record::default());
    loop {
        match reader.next(&mut record)? {
            Entry::Record(code) => visit(code, &record)?,
            Entry::Block(inner) => return unsupported(format!("block {} is not expected here", inner.kind)),
            Entry::End => return Ok(()),
        }
    }
}

impl<'a> File<'a> {
    fn scan(&mut self, bytes: &'a [u8]) -> Result<()> {
        let Some(stream) = unwrap_file(bytes).and_then(|bytes| bytes.strip_prefix(MAGIC)) else {
            return corrupt("its header is damaged");
        };
        let mut reader = BlockReader::outermost(stream);
        while reader.bytes_left() >= MIN_BLOCK_BYTES {
            let Entry::Block(block) = reader.next(&mut Record::default())? else {
                return corrupt("it has a record outside any block");
            };
            match block.kind {
                block::IDENTIFICATION => for_each_record(block, &NO_INFO, |code, record| self.identify(code, record))?,
                block::MODULE if self.module.is_some() => return beyond_limit("the file holds several modules"),
                block::MODULE => self.module = Some(block),
                block::STRINGS => for_each_record(block, &NO_INFO, |_, record| {
                    self.strings = record.blob;
                    Ok(())
                })?,
                _ => {}
            }
        }
        Ok(())
    }

    fn identify(&mut self, code: u32, record: &Record) -> Result<()> {
        match code {
            identification::PRODUCER => self.producer = Some(text(&record.operands).escape_ascii().to_string().into()),
            identification::EPOCH if record.operands == [codes::EPOCH] => {}
            identification::EPOCH => return unsupported("it is of another epoch"),
            _ => return unknown_record(code, "identification"),
        }
        Ok(())
    }

    fn read_module(&self, target: &TargetOverride) -> Result<Module> {
        let Some(block) = self.module else { return corrupt("it holds no module") };
        let mut module = Module::new();
        let outline = Outline::scan(block, &mut module, target)?;
        let mut tables = Tables::new(module.globals.cx().clone(), &outline.info);
        tables.is_newer = self.producer.as_deref().and_then(release) > Some(WRITTEN_RELEASE);
        outline.blocks(block::TYPES).try_for_each(|block| tables.read_types(block))?;
        tables.read_attributes(outline.blocks(block::ATTRIBUTE_GROUPS), outline.blocks(block::ATTRIBUTE_LISTS))?;
        tables.read_names(&outline)?;

        let mut notes = Notes::default();
        let headers = tables.read_globals(&outline.globals, self.strings, &mut module)?;
        let mut values = ValueTable { outer: &[], own: headers.values };
        outline.blocks(block::CONSTANTS).try_for_each(|block| values.read_constants(&tables, block, &mut notes))?;
        globals::set_operands(&mut module, &headers.operands, &values)?;
        let mut metadata = MetadataTable::default();
        for block in outline.blocks(block::METADATA) {
            metadata.read_block(&tables, block, &values, Some(&mut module))?;
        }
        (tables.values, tables.metadata) = (values.own, metadata.into_entries());

        tables.cx = module.settle_context(tables.cx);

        let bodies: Vec<Block> = outline.blocks(block::FUNCTION).collect();
        if bodies.len() != headers.definitions.len() {
            return corrupt("it does not have one body for each defined function");
        }
        tables.read_bodies(headers.definitions.into_iter().zip(bodies).collect(), &mut module, &mut notes)?;
        finish(&mut module, &notes).map(|()| module)
    }
}

fn finish(module: &mut Module, notes: &Notes) -> Result<()> {
    for &(function, index) in &notes.block_addresses {
        let label = load::numbered_label(module.cx(), index);
        match module.bodies.get_mut(function).filter(|body| index < body.block_count() as u64) {
            Some(body) => body.set_label(ferropt_ir::Block::from_index(index as usize + 1), label),
            None => return missing("a block"),
        }
    }
    if notes.has_removed_expression && !upgrade::expand_removed_expressions(module) {
        return beyond_limit("a global holds a constant expression that LLVM 22 no longer has");
    }
    if notes.has_invalid_debug_info {
        upgrade::strip_debug_info(module);
    }
    upgrade::finish_module(module);
    Ok(())
}

/// The contents of the module's block, not decoded yet.
#[derive(Default)]
struct Outline<'a> {
    info: BlockInfo,
    blocks: Vec<Block<'a>>,
    /// The records that describe globals, and the sections, comdats and collectors that they name.
    globals: Vec<(u32, Box<[u64]>)>,
}

impl<'a> Outline<'a> {
    /// Also sets what the module says of itself.
    fn scan(block: Block<'a>, module: &mut Module, target: &TargetOverride) -> Result<Self> {
        use codes::module::*;
        let mut outline = Outline::default();
        let (mut reader, mut record) = (block.open(&NO_INFO), Record::default());
        let (mut version, mut triple, mut data_layout) = (None, Vec::new(), Vec::new());
        loop {
            match reader.next(&mut record)? {
                Entry::Record(VERSION) => version = record.operands.first().copied(),
                Entry::Record(TRIPLE) => triple = text(&record.operands),
                Entry::Record(DATA_LAYOUT) => data_layout = text(&record.operands),
                Entry::Record(SOURCE_FILENAME) => module.source_filename = text(&record.operands),
                Entry::Record(ASM) => module.append_inline_asm(&text(&record.operands)),
                Entry::Record(NAMES_OFFSET | HASH | GUIDS | ASM_PROPERTY) => {}
                Entry::Record(code) => outline.globals.push((code, record.operands[..].into())),
                Entry::Block(block) => match block.kind {
                    BLOCK_INFO => outline.info = BlockInfo::read(block)?,
                    // The first gives the offsets of the bodies; the others would not be true of the output.
                    block::NAMES | block::USE_LISTS | block::SUMMARY | block::FULL_SUMMARY => {}
                    block::TYPES | block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS | block::CONSTANTS => {
                        outline.blocks.push(block)
                    }
                    block::METADATA | block::METADATA_KINDS | block::BUNDLE_TAGS | block::SYNC_SCOPES => {
                        outline.blocks.push(block)
                    }
                    block::FUNCTION => outline.blocks.push(block),
                    kind => return unsupported(format!("block {kind} is not known")),
                },
                Entry::End => break,
            }
        }
        if version != Some(codes::MODULE_VERSION) {
            return unsupported("its version of the format is not the current one");
        }
        let data_layout =
            upgrade::data_layout(&String::from_utf8_lossy(&data_layout), &String::from_utf8_lossy(&triple));
        module.set_target(target.target(&triple, data_layout.as_bytes()).or_else(|error| corrupt(error.to_string()))?);
        Ok(outline)
    }

    fn blocks(&self, kind: u32) -> impl Iterator<Item = Block<'a>> {
        self.blocks.iter().copied().filter(move |block| block.kind == kind)
    }
}

/// What the numbers in records stand for, throughout the module.
struct Tables<'a> {
    cx: Arc<Context>,
    info: &'a BlockInfo,
    /// The file is LLVM 23's, or later.
    is_newer: bool,
    types: Vec<Type>,
    attribute_lists: Vec<AttrList>,
    /// `None` for a kind that is dropped.
    metadata_kinds: FxHashMap<u64, Option<MdKind>>,
    bundle_tags: Vec<Symbol>,
    sync_scopes: Vec<Symbol>,
    /// These two are empty until the bodies are read.
    values: Vec<(Value, Type)>,
    metadata: Vec<MetadataEntry>,
}

impl<'a> Tables<'a> {
    fn new(cx: Arc<Context>, info: &'a BlockInfo) -> Self {
        let (types, attribute_lists, metadata_kinds, bundle_tags, sync_scopes, values, metadata) = Default::default();
        Tables {
            cx,
            info,
            is_newer: false,
            types,
            attribute_lists,
            metadata_kinds,
            bundle_tags,
            sync_scopes,
            values,
            metadata,
        }
    }

    #[inline]
    fn ty(&self, id: u64) -> Result<Type> {
        entry(&self.types, id, "a type")
    }

    /// A type that an operand other than a block or metadata can have.
    #[inline]
    fn value_type(&self, id: u64) -> Result<Type> {
        match self.ty(id)? {
            Type::VOID | Type::LABEL | Type::METADATA => corrupt("a value has a type that no value can have"),
            ty if ty.is_function() => corrupt("a value has a function type"),
            ty => Ok(ty),
        }
    }

    #[inline]
    fn function_type(&self, id: u64) -> Result<Type> {
        let ty = self.ty(id)?;
        if ty.is_function() { Ok(ty) } else { corrupt("a function type is expected") }
    }

    #[inline]
    fn attribute_list(&self, id: u64) -> Result<AttrList> {
        operands::optional_entry(&self.attribute_lists, id, "an attribute list").map(Option::unwrap_or_default)
    }

    /// Calls `attach` for each pair of a kind and an id, which `node` looks up.
    #[inline]
    fn attachments(
        &self,
        pairs: &[u64],
        node: impl Fn(u64) -> Result<Md>,
        mut attach: impl FnMut(MdKind, Md),
    ) -> Result<()> {
        let (pairs, []) = pairs.as_chunks() else { return corrupt("an attachment has no node") };
        for &[kind, id] in pairs {
            let Some(&kind) = self.metadata_kinds.get(&kind) else { return missing("a kind of metadata") };
            if let Some(kind) = kind {
                attach(kind, node(id)?);
            }
        }
        Ok(())
    }

    /// The names of metadata kinds, bundles and sync scopes.
    fn read_names(&mut self, outline: &Outline) -> Result<()> {
        let cx = &self.cx;
        for block in outline.blocks(block::METADATA_KINDS) {
            for_each_record(block, self.info, |code, record| {
                let mut operands = Operands(&record.operands);
                if code != codes::metadata::KIND {
                    return unknown_record(code, "metadata kinds");
                }
                let (id, kind) = (operands.next()?, cx.md_kind(&text(operands.rest())));
                // See `upgrade::keep_lasting_dereferenceability`.
                let lapses = self.is_newer && matches!(kind, MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL);
                self.metadata_kinds.insert(id, (!lapses).then_some(kind));
                Ok(())
            })?;
        }
        for (kind, names) in [(block::BUNDLE_TAGS, &mut self.bundle_tags), (block::SYNC_SCOPES, &mut self.sync_scopes)]
        {
            for block in outline.blocks(kind) {
                for_each_record(block, self.info, |code, record| {
                    names.push(cx.symbol(text(&record.operands)));
                    if code == codes::ONLY_RECORD { Ok(()) } else { unknown_record(code, "names") }
                })?;
            }
        }
        if self.sync_scopes.is_empty() {
            self.sync_scopes.extend(codes::FIXED_SYNC_SCOPES.map(|name| cx.symbol(name)));
        }
        Ok(())
    }

    fn read_bodies(&self, bodies: Vec<(GlobalId, Block)>, module: &mut Module, notes: &mut Notes) -> Result<()> {
        let mut bytes = 0;
        let ends_task = |(_, block): &(GlobalId, Block)| {
            bytes = bytes % BODY_BYTES_PER_TASK + block.byte_count();
            bytes >= BODY_BYTES_PER_TASK
        };
        let tasks: Vec<&[(GlobalId, Block)]> = bodies.split_inclusive(ends_task).collect();
        let task = |reader: &mut FunctionReader, bodies: &&[(GlobalId, Block)]| {
            let read = bodies.iter().map(|&(id, block)| reader.read(id, block)).collect::<Result<Vec<_>>>()?;
            Ok((read, std::mem::take(&mut reader.notes)))
        };
        let results: Vec<Result<_>> =
            tasks.par_iter().map_init(|| FunctionReader::new(self, &module.globals), task).collect();
        for result in results {
            let (functions, more) = result?;
            notes.append(more);
            for function in functions {
                module.globals[function.id].metadata.extend(function.attachments);
                module.set_boxed_body(function.id, Some(function.body));
            }
        }
        Ok(())
    }
}
