//! Reads a module from text.
//!
//! One quick pass outlines the top-level entities. Then come the types, the attribute groups, the metadata nodes, the
//! headers of the globals and the bodies of the functions, the last three in parallel. Each step needs only the names
//! that the outline gave and the results of the steps before it, so nothing at this level refers forwards.

mod attributes;
mod calls;
mod constants;
mod cursor;
mod floats;
mod function;
mod globals;
mod instructions;
mod metadata;
mod operations;
mod outline;
mod scope;
mod types;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ferropt_ir::load::{MAX_NESTING, TargetOverride, TypeDepths};
use ferropt_ir::{AttrSet, ComdatKind, Context, Global, GlobalId, GlobalKind, Module, Symbol, Type, upgrade};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::cursor::{Cursor, Name, Result, error_at, show};
use self::function::{FunctionParser, NumberedBlocks};
use self::globals::BodyStart;
use self::metadata::NodeSlot;
use self::outline::{Entity, Layout, Outline};
use self::scope::Scope;

/// Why a text is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// Where the fault is, in bytes from the start of the text.
    pub offset: usize,
    pub message: String,
}

/// Reads a module, on the current rayon pool. The result is not verified yet.
pub fn parse(text: &[u8]) -> std::result::Result<Module, ParseError> {
    parse_for_target(text, &TargetOverride::default())
}

/// As [`parse`], with another triple or data layout than the text states.
pub fn parse_for_target(text: &[u8], target: &TargetOverride) -> std::result::Result<Module, ParseError> {
    // A wrong guess at the layout shows as an error, and only the careful reading can say whether there is one.
    read_module(text, target, Layout::AsPrinted)
        .or_else(|_| read_module(text, target, Layout::Any))
        .map_err(|error| *error)
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const HEADERS_PER_TASK: usize = 256;
/// Bodies are handed out in runs of about this many bytes.
const BODY_BYTES_PER_TASK: usize = 1 << 16;

fn read_module(text: &[u8], target: &TargetOverride, layout: Layout) -> Result<Module> {
    let cursor = Cursor::new(text, if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let mut outline = Outline::scan(cursor, layout)?;
    let mut module = Module::new();
    let (layout, layout_offset) = &outline.data_layout;
    module.set_target(
        target.target(&outline.triple, layout).or_else(|error| error_at(*layout_offset, error.to_string()))?,
    );
    module.source_filename = outline.source_filename.take().unwrap_or_default().into_owned();
    outline.inline_asm.iter().for_each(|lines| module.append_inline_asm(lines));

    let (nodes, node_numbers) = (std::mem::take(&mut outline.nodes), std::mem::take(&mut outline.node_numbers));
    let symbols = Symbols { nodes, node_numbers, ..Symbols::default() };
    let mut reader = Reader { cursor, cx: module.globals.cx().clone(), symbols };
    reader.read_types(&outline.types)?;
    reader.read_tables(&outline)?;
    let ids = reader.declare_globals(&outline.globals, &mut module)?;
    let mut notes = reader.read_nodes()?;
    notes.append(reader.read_named_metadata(&outline, &mut module)?);
    let definitions = reader.read_headers(&outline.globals, &ids, &mut module, &mut notes)?;
    reader.cx = module.settle_context(reader.cx);
    let numbered_blocks = reader.read_bodies(&definitions, &mut module, &mut notes)?;
    label_blocks(&mut module, &notes.block_references, &numbered_blocks)?;
    upgrade::adopt_implicit_declarations(&mut module, notes.implicit_calls);
    module.comdats = reader.symbols.comdats;
    if notes.has_invalid_debug_info {
        upgrade::strip_debug_info(&mut module);
    }
    upgrade::finish_module(&mut module);
    Ok(module)
}

/// What the names and numbers of the top level stand for.
#[derive(Default)]
struct Symbols<'a> {
    types: Scope<'a, Type>,
    attribute_groups: Scope<'a, AttrSet>,
    comdats: FxHashMap<Symbol, ComdatKind>,
    globals: Scope<'a, GlobalId>,
    /// Until then, the address spaces of globals are not known.
    headers_are_read: bool,
    nodes: Vec<NodeSlot>,
    node_numbers: Scope<'a, u32>,
}

/// A `blockaddress`, whose block is looked for once all bodies are read.
struct BlockReference {
    function: GlobalId,
    label: Symbol,
    number: Option<u32>,
    offset: usize,
}

/// What a parser leaves for later steps.
#[derive(Default)]
struct Notes {
    /// The type that a global was used with, and where, while its own was not known.
    global_uses: Vec<(GlobalId, Type, usize)>,
    block_references: Vec<BlockReference>,
    implicit_calls: Vec<upgrade::ImplicitCall>,
    /// A location or a debug record was malformed, which costs the module its debug info, as it does in LLVM.
    has_invalid_debug_info: bool,
}

impl Notes {
    fn append(&mut self, mut other: Notes) {
        self.global_uses.append(&mut other.global_uses);
        self.block_references.append(&mut other.block_references);
        self.implicit_calls.append(&mut other.implicit_calls);
        self.has_invalid_debug_info |= other.has_invalid_debug_info;
    }
}

/// One thread's view of the text. Its methods are spread over this module's files by topic.
struct Parser<'a, 'm> {
    cursor: Cursor<'a>,
    cx: &'m Context,
    symbols: &'m Symbols<'a>,
    depth: usize,
    notes: Notes,
    /// The numbered nodes that were referred to before they had an id.
    missing_nodes: Vec<u32>,
    /// Text that starts with attributes of a value, with their set and their length.
    known_attributes: FxHashMap<&'a [u8], (AttrSet, usize)>,
}

impl<'a> Deref for Parser<'a, '_> {
    type Target = Cursor<'a>;

    #[inline]
    fn deref(&self) -> &Cursor<'a> {
        &self.cursor
    }
}

impl DerefMut for Parser<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl Parser<'_, '_> {
    /// Runs a parser that may call itself, within the limit on nesting.
    #[inline]
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self.error(format!("types, constants and metadata nest at most {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let inner = parse(self)?;
        self.expect(b')').map(|()| inner)
    }

    fn type_name(&self, ty: Type) -> String {
        crate::print::type_name(self.cx, ty)
    }
}

/// Looks a word up among the names of an enum's variants.
fn one_of<T: Copy>(variants: &[T], name: impl Fn(T) -> &'static str) -> impl Fn(&[u8]) -> Option<T> {
    move |word| variants.iter().copied().find(|&variant| !word.is_empty() && name(variant).as_bytes() == word)
}

/// A function whose body is yet to be read.
struct Definition<'a> {
    id: GlobalId,
    start: BodyStart<'a>,
    /// The offset of the next entity.
    end: usize,
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    cx: Arc<Context>,
    symbols: Symbols<'a>,
}

impl<'a> Reader<'a> {
    fn parser(&self) -> Parser<'a, '_> {
        self.parser_at(self.cursor.pos)
    }

    fn parser_at(&self, offset: usize) -> Parser<'a, '_> {
        let (cx, symbols) = (&*self.cx, &self.symbols);
        Parser {
            cursor: self.cursor.moved_to(offset),
            cx,
            symbols,
            depth: 0,
            notes: Notes::default(),
            missing_nodes: Vec::new(),
            known_attributes: FxHashMap::default(),
        }
    }

    /// Parses items side by side. Of several errors, the first item's is reported.
    fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        per_task: usize,
        parse: impl Fn(&mut Parser<'a, '_>, &T) -> Result<R> + Sync,
    ) -> Result<(Vec<R>, Notes)> {
        let task = |items: &[T]| {
            let mut parser = self.parser();
            let results = items.iter().map(|item| parse(&mut parser, item)).collect::<Result<_>>()?;
            Ok((results, parser.notes))
        };
        gather(items.par_chunks(per_task).map(task).collect())
    }

    fn read_types(&mut self, types: &[Entity<'a>]) -> Result<()> {
        let twice = |entity: &Entity| error_at(entity.name_offset, format!("type '%{}' is defined twice", entity.name));
        // Structs come first, since only they may be used before their definitions.
        let mut structs = Vec::with_capacity(types.len());
        for entity in types {
            let mut parser = self.parser_at(entity.start);
            parser.expect_word("type")?;
            let is_struct = parser.at_word("opaque") || parser.open_struct().is_some();
            let named = is_struct.then(|| self.cx.named_struct_type(self.name_symbol(&entity.name)));
            if named.is_some_and(|named| self.symbols.types.insert(entity.name.clone(), named).is_some()) {
                return twice(entity);
            }
            structs.push(named);
        }
        for (entity, named) in types.iter().zip(structs) {
            let mut parser = self.parser_at(entity.start);
            parser.word();
            let alias = if named.is_none() { Some(parser.ty()?) } else { None };
            if let Some(named) = named.filter(|_| !parser.eat_word("opaque")) {
                parser.struct_body()?.inspect(|(fields, packed)| _ = self.cx.set_struct_body(named, fields, *packed));
            }
            if parser.pos != entity.end {
                return parser.expected("a top-level entity");
            }
            if alias.is_some_and(|alias| self.symbols.types.insert(entity.name.clone(), alias).is_some()) {
                return twice(entity);
            }
        }
        let mut depths = TypeDepths::default();
        for entity in types {
            if self.symbols.types.get(&entity.name).is_some_and(|ty| !depths.is_within_limit(&self.cx, ty)) {
                let message = format!("type '%{}' contains itself, or nests over {MAX_NESTING} deep", entity.name);
                return error_at(entity.name_offset, message);
            }
        }
        Ok(())
    }

    fn name_symbol(&self, name: &Name) -> Symbol {
        if let Name::Text(text) = name { self.cx.symbol(text) } else { Symbol::EMPTY }
    }

    /// The attribute groups and the comdats.
    fn read_tables(&mut self, outline: &Outline<'a>) -> Result<()> {
        for &(number, offset) in &outline.attribute_groups {
            let earlier = self.symbols.attribute_groups.numbered(number).unwrap_or_default();
            let group = self.parser_at(offset).attribute_group(earlier)?;
            self.symbols.attribute_groups.insert(Name::Number(number), group);
        }
        for (name, kind, offset) in &outline.comdats {
            if self.symbols.comdats.insert(self.cx.symbol(name), *kind).is_some() {
                return error_at(*offset, format!("comdat '${}' is defined twice", show(name)));
            }
        }
        Ok(())
    }

    /// Gives each global an id, with a header to be replaced.
    fn declare_globals(&mut self, entities: &[Entity<'a>], module: &mut Module) -> Result<Vec<GlobalId>> {
        let mut numbers = Numbering::default();
        let declare = |entity: &Entity<'a>| {
            let id = module.globals.add(Global::new(Symbol::EMPTY, Type::VOID, GlobalKind::Removed));
            let name = numbers.assign(Some(entity.name.clone()), entity.name_offset)?;
            match self.symbols.globals.insert(name, id) {
                Some(_) => error_at(entity.name_offset, format!("global '@{}' is defined twice", entity.name)),
                None => Ok(id),
            }
        };
        entities.iter().map(declare).collect()
    }

    fn read_named_metadata(&self, outline: &Outline<'a>, module: &mut Module) -> Result<Notes> {
        let mut parser = self.parser();
        let mut positions = FxHashMap::default();
        for (name, offset) in &outline.named_metadata {
            let (name, lists) = (self.cx.symbol(name), &mut module.named_metadata);
            let position = *positions.entry(name).or_insert_with(|| {
                lists.push((name, Vec::new()));
                lists.len() - 1
            });
            parser.pos = *offset;
            lists[position].1.extend(parser.named_metadata_operands()?);
        }
        Ok(parser.notes)
    }

    fn read_headers(
        &mut self,
        entities: &[Entity<'a>],
        ids: &[GlobalId],
        module: &mut Module,
        notes: &mut Notes,
    ) -> Result<Vec<Definition<'a>>> {
        let (headers, more) = self.in_parallel(entities, HEADERS_PER_TASK, |parser, entity| {
            parser.header(entity, self.name_symbol(&entity.name))
        })?;
        notes.append(more);
        let mut definitions = Vec::new();
        for (((global, start), &id), entity) in headers.into_iter().zip(ids).zip(entities) {
            module.globals.replace(id, global);
            definitions.extend(start.map(|start| Definition { id, start, end: entity.end }));
        }
        self.symbols.headers_are_read = true;
        match notes.global_uses.iter().find(|(global, ty, _)| self.cx.const_type((*global).into()) != *ty) {
            Some(&(_, ty, offset)) => self.parser().mismatch(offset, "this global", ty),
            None => Ok(definitions),
        }
    }

    fn read_bodies(
        &self,
        definitions: &[Definition<'a>],
        module: &mut Module,
        notes: &mut Notes,
    ) -> Result<FxHashMap<GlobalId, NumberedBlocks>> {
        let task_of = |definition: &Definition| definition.start.offset / BODY_BYTES_PER_TASK;
        let tasks: Vec<&[Definition]> = definitions.chunk_by(|a, b| task_of(a) == task_of(b)).collect();
        let new_parser = || FunctionParser::new(self.parser(), &module.globals);
        let task = |parser: &mut FunctionParser<'a, '_>, definitions: &&[Definition<'a>]| {
            let bodies = definitions.iter().map(|definition| parser.body(definition)).collect::<Result<_>>()?;
            Ok((bodies, std::mem::take(&mut parser.notes)))
        };
        let (bodies, more) = gather(tasks.par_iter().map_init(new_parser, task).collect())?;
        notes.append(more);
        let mut numbered_blocks = FxHashMap::default();
        for (definition, (body, numbered)) in definitions.iter().zip(bodies) {
            module.set_boxed_body(definition.id, Some(body));
            if !notes.block_references.is_empty() {
                numbered_blocks.insert(definition.id, numbered);
            }
        }
        Ok(numbered_blocks)
    }
}

fn gather<R>(tasks: Vec<Result<(Vec<R>, Notes)>>) -> Result<(Vec<R>, Notes)> {
    let (mut all, mut notes) = (Vec::new(), Notes::default());
    for task in tasks {
        let (mut results, more) = task?;
        all.append(&mut results);
        notes.append(more);
    }
    Ok((all, notes))
}

/// Numbers what has no name, and checks that numbers increase.
#[derive(Default)]
struct Numbering {
    next: u64,
}

impl Numbering {
    #[inline]
    fn assign<'a>(&mut self, name: Option<Name<'a>>, offset: usize) -> Result<Name<'a>> {
        let number = match name {
            Some(Name::Number(number)) => number.into(),
            Some(Name::Text(text)) if !text.is_empty() => return Ok(Name::Text(text)),
            _ => self.next,
        };
        match u32::try_from(number) {
            Ok(narrow) if number >= self.next => {
                self.next = number + 1;
                Ok(Name::Number(narrow))
            }
            _ => error_at(offset, format!("expected a number from {} up to 2^32", self.next)),
        }
    }
}

/// Gives the blocks whose addresses are taken their labels.
fn label_blocks(
    module: &mut Module,
    references: &[BlockReference],
    numbered_blocks: &FxHashMap<GlobalId, NumberedBlocks>,
) -> Result<()> {
    let mut named_blocks = FxHashMap::default();
    for &BlockReference { function, label, number, offset } in references {
        let Some(body) = module.bodies.get_mut(function) else {
            return error_at(offset, "only a function that is defined has blocks");
        };
        let block = match number {
            Some(number) => {
                let numbered = &numbered_blocks[&function];
                numbered.binary_search_by_key(&number, |entry| entry.0).ok().map(|index| numbered[index].1)
            }
            None => {
                let by_name = || body.blocks().map(|block| (body.name(block), block)).collect::<FxHashMap<_, _>>();
                named_blocks.entry(function).or_insert_with(by_name).get(&label).copied().filter(|_| !label.is_empty())
            }
        };
        let Some(block) = block else { return error_at(offset, "the function has no such block") };
        body.set_label(block, label);
    }
    Ok(())
}
