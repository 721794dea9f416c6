//! The first pass: finds where each top-level entity stands, so that they can be parsed in any order and side by side.

use std::borrow::Cow;
use std::sync::LazyLock;

use ferropt_ir::ComdatKind;
use ferropt_ir::metadata::NodeKind;
use memchr::memmem::Finder;

use super::cursor::{Cursor, END, Name, Result, error_at, show};
use super::metadata::NodeSlot;
use super::scope::Scope;

/// A named entity. `start..end` is what follows its `=`, or all of a function.
pub(super) struct Entity<'a> {
    pub name: Name<'a>,
    pub name_offset: usize,
    pub start: usize,
    pub end: usize,
    pub is_function: bool,
}

/// What the outline takes for granted. Whoever parses an entity checks that it ends where the outline says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// A declaration takes one line, and a definition ends at the first line that starts with a closing brace.
    AsPrinted,
    Any,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub source_filename: Option<Cow<'a, [u8]>>,
    pub triple: Cow<'a, [u8]>,
    /// With its offset.
    pub data_layout: (Cow<'a, [u8]>, usize),
    pub inline_asm: Vec<Cow<'a, [u8]>>,
    pub types: Vec<Entity<'a>>,
    pub comdats: Vec<(Cow<'a, [u8]>, ComdatKind, usize)>,
    pub globals: Vec<Entity<'a>>,
    /// Numbers, with the offsets of their opening braces.
    pub attribute_groups: Vec<(u32, usize)>,
    pub named_metadata: Vec<(Cow<'a, [u8]>, usize)>,
    pub nodes: Vec<NodeSlot>,
    /// Indices into `nodes`.
    pub node_numbers: Scope<'a, u32>,
}

impl<'a> Outline<'a> {
    pub fn scan(mut cursor: Cursor<'a>, layout: Layout) -> Result<Self> {
        let mut outline = Outline::default();
        loop {
            match cursor.peek() {
                END => return Ok(outline),
                b'!' if cursor.at_metadata_name() => {
                    let name = cursor.metadata_name();
                    cursor.expect(b'=')?;
                    cursor.expect(b'!')?;
                    outline.named_metadata.push((name, group(&mut cursor, b'{')?));
                }
                b'!' => outline.node(&mut cursor)?,
                b'%' => outline.types.push(assignment(&mut cursor)?),
                b'@' => outline.globals.push(assignment(&mut cursor)?),
                // A summary describes the module as it was, so it is dropped.
                b'^' => drop(assignment(&mut cursor)?),
                b'$' => outline.comdat(&mut cursor)?,
                _ => outline.directive(&mut cursor, layout)?,
            }
        }
    }

    fn node(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let offset = cursor.pos;
        let number = cursor.numbered()?;
        cursor.expect(b'=')?;
        let distinct = cursor.eat_word("distinct");
        let kind = node_kind(cursor)?;
        let start = group(cursor, if kind == NodeKind::Tuple { b'{' } else { b'(' })?;
        if self.node_numbers.insert(Name::Number(number), self.nodes.len() as u32).is_some() {
            return error_at(offset, format!("metadata '!{number}' is defined twice"));
        }
        self.nodes.push(NodeSlot::new(kind, distinct, start));
        Ok(())
    }

    fn comdat(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let offset = cursor.pos;
        let name = comdat_name(cursor)?;
        cursor.expect(b'=')?;
        cursor.expect_word("comdat")?;
        let kind = cursor.expect_keyword("a selection kind", super::one_of(ComdatKind::ALL, ComdatKind::name))?;
        self.comdats.push((name, kind, offset));
        Ok(())
    }

    fn directive(&mut self, cursor: &mut Cursor<'a>, layout: Layout) -> Result<()> {
        let start = cursor.pos;
        let assigned = |cursor: &mut Cursor<'a>| cursor.expect(b'=').and_then(|()| cursor.string());
        match cursor.word() {
            word @ (b"define" | b"declare") => {
                while cursor.peek() != b'@' {
                    if starts_entity(cursor) {
                        return cursor.expected("the name of the function");
                    }
                    cursor.skip_item()?;
                }
                let (name_offset, name) = (cursor.pos, cursor.name()?);
                let end = match layout {
                    Layout::AsPrinted => skip_printed_function(cursor, word == b"define")?,
                    Layout::Any => skip_entity(cursor)?,
                };
                self.globals.push(Entity { name, name_offset, start, end, is_function: true });
            }
            b"attributes" if cursor.peek() == b'#' => {
                let number = cursor.numbered()?;
                cursor.expect(b'=')?;
                self.attribute_groups.push((number, group(cursor, b'{')?));
            }
            b"source_filename" => self.source_filename = Some(assigned(cursor)?),
            b"target" if cursor.eat_word("triple") => self.triple = assigned(cursor)?,
            b"target" if cursor.eat_word("datalayout") => self.data_layout = (assigned(cursor)?, start),
            b"module" if cursor.eat_word("asm") => {
                // LLVM 23 names a processor here, and lists several strings.
                if cursor.peek() == b'(' {
                    cursor.skip_item()?;
                }
                self.inline_asm.push(cursor.string()?);
                while cursor.peek() == b'"' {
                    self.inline_asm.push(cursor.string()?);
                }
            }
            b"uselistorder" | b"uselistorder_bb" => drop(skip_entity(cursor)?),
            _ => return Cursor::moved_to(cursor, start).expected("a top-level entity"),
        }
        Ok(())
    }
}

/// Takes the `!` of a tuple, or the name of a specialized node.
pub(super) fn node_kind(cursor: &mut Cursor) -> Result<NodeKind> {
    let offset = cursor.pos;
    if !cursor.at_metadata_name() {
        return cursor.expect(b'!').map(|()| NodeKind::Tuple);
    }
    let name = cursor.metadata_name();
    NodeKind::from_name(&name).map_or_else(|| error_at(offset, format!("'!{}' is not a kind of node", show(&name))), Ok)
}

pub(super) fn comdat_name<'a>(cursor: &mut Cursor<'a>) -> Result<Cow<'a, [u8]>> {
    let offset = cursor.pos;
    match (cursor.peek(), cursor.name()?) {
        (b'$', Name::Text(name)) => Ok(name),
        _ => error_at(offset, "expected the name of a comdat"),
    }
}

/// Moves past a group that `open` starts, and returns its offset.
fn group(cursor: &mut Cursor, open: u8) -> Result<usize> {
    let start = cursor.pos;
    if cursor.peek() != open {
        cursor.expect(open)?;
    }
    cursor.skip_item().map(|()| start)
}

fn assignment<'a>(cursor: &mut Cursor<'a>) -> Result<Entity<'a>> {
    let (name_offset, name) = (cursor.pos, cursor.name()?);
    cursor.expect(b'=')?;
    Ok(Entity { name, name_offset, start: cursor.pos, end: skip_entity(cursor)?, is_function: false })
}

/// As [`skip_entity`], many times faster, by a guess.
fn skip_printed_function(cursor: &mut Cursor, is_definition: bool) -> Result<usize> {
    static BODY_END: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\n}"));
    let rest = cursor.rest();
    let length = if is_definition { BODY_END.find(rest).map(|start| start + 2) } else { memchr::memchr(b'\n', rest) };
    let Some(length) = length else { return cursor.expected("the end of the function") };
    cursor.advance(length);
    Ok(cursor.pos)
}

/// Moves to the next entity, and returns its offset.
fn skip_entity(cursor: &mut Cursor) -> Result<usize> {
    while !starts_entity(cursor) {
        cursor.skip_item()?;
    }
    Ok(cursor.pos)
}

fn starts_entity(cursor: &Cursor) -> bool {
    let mut ahead = *cursor;
    match cursor.peek() {
        END => true,
        b'!' if cursor.at_metadata_name() => {
            ahead.metadata_name();
            ahead.peek() == b'='
        }
        b'@' | b'%' | b'$' | b'!' | b'^' => ahead.name().is_ok() && ahead.peek() == b'=',
        _ => match ahead.word() {
            b"define" | b"declare" | b"attributes" | b"source_filename" | b"module" => true,
            b"uselistorder" | b"uselistorder_bb" => true,
            b"target" => ahead.peek() != b'(',
            _ => false,
        },
    }
}
