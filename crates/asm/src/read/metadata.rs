//! Metadata: numbered nodes, specialized nodes and their fields, and attachments.
//!
//! A node that is not uniqued gets its id before anything is parsed, so references to it need no order. A uniqued node
//! needs the ids of its operands first: most have them at the first attempt, and the rest are sorted out by a search.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ferropt_ir::metadata::{Field, FieldInfo, FieldType, NodeFields, NodeKind, Presence, dwarf};
use ferropt_ir::{DebugLoc, Md, MdKind, Type, load};
use smallvec::SmallVec;

use super::cursor::{Result, error_at, show};
use super::outline::node_kind;
use super::{Notes, Parser, Reader};

/// A node with a number.
pub(super) struct NodeSlot {
    kind: NodeKind,
    distinct: bool,
    /// The offset of its opening bracket.
    start: usize,
    /// The index of its id; that of `Md::NONE` while it has none.
    id: AtomicU32,
    /// Most locations are used only by instructions, which hold them by value, so they never become nodes.
    location: OnceLock<DebugLoc>,
}

impl NodeSlot {
    pub fn new(kind: NodeKind, distinct: bool, start: usize) -> NodeSlot {
        NodeSlot { kind, distinct, start, id: AtomicU32::new(0), location: OnceLock::new() }
    }

    fn id(&self) -> Md {
        Md::from_index(self.id.load(Relaxed) as usize)
    }

    fn set_id(&self, md: Md) {
        self.id.store(md.index() as u32, Relaxed);
    }

    fn is_uniqued(&self) -> bool {
        !self.distinct && self.kind.is_uniqued_on_reading()
    }

    fn is_known(&self) -> bool {
        self.id().is_some() || self.location.get().is_some()
    }
}

type Operands = SmallVec<Md, 26>;

const NODES_PER_TASK: usize = 1024;

impl<'a> Reader<'a> {
    pub fn read_nodes(&self) -> Result<Notes> {
        let slots = &self.symbols.nodes;
        if slots.len() > Md::MAX_NODES / 2 {
            return error_at(slots[Md::MAX_NODES / 2].start, "the module has too many metadata nodes");
        }
        slots.iter().filter(|slot| !slot.is_uniqued()).for_each(|slot| slot.set_id(self.cx.md_reserve()));
        let (_, mut notes) = self.in_parallel(slots, NODES_PER_TASK, |parser, slot| {
            if slot.is_uniqued() { parser.attempt_node(slot).map(drop) } else { Ok(()) }
        })?;
        notes.append(self.read_remaining_uniqued_nodes()?);
        let (_, more) = self.in_parallel(slots, NODES_PER_TASK, |parser, slot| {
            if slot.is_uniqued() { Ok(()) } else { parser.attempt_node(slot).map(drop) }
        })?;
        notes.append(more);
        Ok(notes)
    }

    /// A depth-first search. A node that is met again while it is open is on a cycle, and gets a reserved id.
    fn read_remaining_uniqued_nodes(&self) -> Result<Notes> {
        let slots = &self.symbols.nodes;
        let mut parser = self.parser();
        let mut is_open = vec![false; slots.len()];
        let mut stack: Vec<(usize, bool)> = Vec::new();
        for root in (0..slots.len()).filter(|&root| !slots[root].is_known()) {
            stack.push((root, false));
            while let Some((index, is_return)) = stack.pop() {
                let slot = &slots[index];
                if is_return {
                    parser.attempt_node(slot)?;
                } else if slot.is_known() {
                } else if is_open[index] {
                    slot.set_id(self.cx.md_reserve());
                } else if !parser.attempt_node(slot)? {
                    is_open[index] = true;
                    stack.push((index, true));
                    stack.extend(parser.missing_nodes.iter().map(|&missing| (missing as usize, false)));
                }
            }
        }
        Ok(parser.notes)
    }
}

impl Parser<'_, '_> {
    /// Defines a numbered node, unless it refers to some that have no id yet: those are left in `missing_nodes`.
    fn attempt_node(&mut self, slot: &NodeSlot) -> Result<bool> {
        self.pos = slot.start;
        self.missing_nodes.clear();
        let operands = self.node_operands(slot.kind, slot.distinct)?;
        if !self.missing_nodes.is_empty() {
            return Ok(false);
        }
        if slot.id().is_some() {
            self.cx.md_fill(slot.id(), slot.kind, slot.distinct, &operands);
        } else if let Some(location) = load::plain_location(self.cx, slot.kind, &operands) {
            slot.location.get_or_init(|| location);
        } else {
            slot.set_id(self.cx.md_uniqued(slot.kind, &operands));
        }
        Ok(true)
    }

    #[inline]
    fn slot_index(&mut self) -> Result<u32> {
        let start = self.pos;
        let number = self.numbered()?;
        let undefined = || error_at(start, format!("use of undefined metadata '!{number}'"));
        self.symbols.node_numbers.numbered(number).map_or_else(undefined, Ok)
    }

    #[inline]
    fn at_node_number(&self) -> bool {
        self.peek() == b'!' && self.peek_at(1).is_ascii_digit()
    }

    /// A node: by number, or spelt in place.
    #[inline]
    pub fn node(&mut self) -> Result<Md> {
        if !self.at_node_number() {
            return self.nested(Self::node_in_place);
        }
        let index = self.slot_index()?;
        let slot = &self.symbols.nodes[index as usize];
        if slot.id().is_none() {
            match slot.location.get() {
                Some(&location) => slot.set_id(self.cx.md_location(location, false)),
                None => {
                    self.missing_nodes.push(index);
                    return Ok(Md::from_node_index(0));
                }
            }
        }
        Ok(slot.id())
    }

    fn node_in_place(&mut self) -> Result<Md> {
        let distinct = self.eat_word("distinct");
        if self.peek() != b'!' {
            return self.expected("a metadata node");
        }
        let kind = node_kind(self)?;
        let operands = self.node_operands(kind, distinct)?;
        Ok(self.cx.md_make(kind, distinct, &operands))
    }

    /// The location that a node describes.
    #[inline]
    pub fn location(&mut self) -> Result<DebugLoc> {
        let start = self.pos;
        if self.at_node_number() {
            let index = self.slot_index()?;
            if let Some(&location) = self.symbols.nodes[index as usize].location.get() {
                return Ok(location);
            }
            self.pos = start;
        }
        let node = self.node()?;
        let location = self.cx.debug_loc(node);
        self.notes.has_invalid_debug_info |= location.is_none();
        Ok(location)
    }

    /// Any metadata but `null`.
    pub fn metadata(&mut self) -> Result<Md> {
        match (self.peek(), self.peek_at(1)) {
            (b'!', b'"') => {
                self.advance(1);
                self.symbol().map(Md::from_symbol)
            }
            (b'!', _) => self.node(),
            _ if self.at_word("distinct") => self.node(),
            _ => self.typed_constant().map(|(value, _)| self.cx.md_value(value)),
        }
    }

    #[inline]
    fn metadata_or_null(&mut self) -> Result<Md> {
        if self.eat_word("null") { Ok(Md::NONE) } else { self.metadata() }
    }

    /// `!kind`, before the node that is attached.
    #[inline]
    pub fn attachment_kind(&mut self) -> Result<MdKind> {
        if !self.at_metadata_name() {
            return self.expected("a metadata attachment");
        }
        let name = self.metadata_name();
        Ok(self.cx.md_kind(&name))
    }

    /// The operands of `!name = !{...}`.
    pub fn named_metadata_operands(&mut self) -> Result<Vec<Md>> {
        let mut operands = Vec::new();
        self.expect(b'{')?;
        while self.next_item(operands.is_empty(), b'}')? {
            operands.push(self.node()?);
        }
        Ok(operands)
    }

    fn node_operands(&mut self, kind: NodeKind, distinct: bool) -> Result<Operands> {
        match kind {
            NodeKind::Tuple => self.list(b'{', b'}', Self::metadata_or_null),
            NodeKind::Expression => self.list(b'(', b')', Self::expression_element),
            _ => self.fields(kind, distinct).map(|fields| Operands::from(fields.operands())),
        }
    }

    fn list(&mut self, open: u8, close: u8, item: impl Fn(&mut Self) -> Result<Md>) -> Result<Operands> {
        let mut operands = Operands::new();
        self.expect(open)?;
        while self.next_item(operands.is_empty(), close)? {
            operands.push(item(self)?);
        }
        Ok(operands)
    }

    fn expression_element(&mut self) -> Result<Md> {
        let number = match self.peek() {
            b'D' => self.expect_keyword("a DWARF operation", |word| {
                dwarf::OPERATIONS.value(word).or_else(|| dwarf::ENCODINGS.value(word))
            })?,
            _ => self.u64()?,
        };
        Ok(self.cx.md_number(number))
    }

    fn fields(&mut self, kind: NodeKind, distinct: bool) -> Result<NodeFields> {
        let start = self.pos;
        let infos = kind.fields();
        let mut fields = NodeFields::new(kind);
        let (mut seen, mut next) = (0u32, 0);
        let mut old_flags = None;
        self.expect(b'(')?;
        while self.next_item(seen == 0 && old_flags.is_none(), b')')? {
            let offset = self.pos;
            // Fields usually come in the order of the table.
            let mut slots = (next..infos.len()).chain(0..next);
            let Some(slot) = slots.find(|&slot| self.eat_field_label(infos[slot].field.name())) else {
                *old_flags.get_or_insert(dwarf::SUBPROGRAM_DEFINITION) ^= self.old_subprogram_field(kind)?;
                continue;
            };
            if seen & 1 << slot != 0 {
                return error_at(offset, format!("field '{}' is given twice", infos[slot].field.name()));
            }
            (seen, next) = (seen | 1 << slot, slot + 1);
            let value = self.field_value(&infos[slot])?;
            fields.set_slot(slot, value);
        }
        let is_missing = |slot: &usize| seen & 1 << slot == 0 && infos[*slot].presence == Presence::Required;
        if let Some(slot) = (0..infos.len()).find(is_missing) {
            return error_at(start, format!("missing required field '{}'", infos[slot].field.name()));
        }
        if kind.slot(Field::SpFlags).is_some_and(|slot| seen & 1 << slot == 0) {
            fields.set(Field::SpFlags, self.cx.md_number(old_flags.unwrap_or(dwarf::SUBPROGRAM_DEFINITION)));
        }
        if fields.get(Field::IsUnsigned).is_some() {
            let value = self
                .unsigned(fields.get(Field::Value))
                .map_or_else(|| error_at(start, "an unsigned enumerator cannot be negative"), Ok)?;
            fields.set(Field::Value, value);
        }
        load::check_fields(self.cx, &fields, distinct).map_or_else(|problem| error_at(start, problem), |()| Ok(fields))
    }

    /// A field that has since become part of `spFlags`: the bits in which it differs from their default.
    #[cold]
    fn old_subprogram_field(&mut self, kind: NodeKind) -> Result<u64> {
        let start = self.pos;
        let Some(label) = self.field_label() else { return self.expected("the label of a field") };
        Ok(match (kind, label) {
            (NodeKind::Subprogram, b"isLocal") => self.boolean()? * dwarf::SUBPROGRAM_LOCAL,
            (NodeKind::Subprogram, b"isDefinition") => (1 - self.boolean()?) * dwarf::SUBPROGRAM_DEFINITION,
            (NodeKind::Subprogram, b"isOptimized") => self.boolean()? * dwarf::SUBPROGRAM_OPTIMIZED,
            (NodeKind::Subprogram, b"virtuality") => self.named(&dwarf::VIRTUALITIES)? & dwarf::SUBPROGRAM_VIRTUALITY,
            _ => return error_at(start, format!("'!{}' has no field '{}'", kind.name(), show(label))),
        })
    }

    fn boolean(&mut self) -> Result<u64> {
        self.expect_keyword("'true' or 'false'", |word| [&b"false"[..], b"true"].iter().position(|name| *name == word))
            .map(|position| position as u64)
    }

    fn bounded(&mut self, max: u64) -> Result<u64> {
        let start = self.pos;
        let number = self.u64()?;
        if number <= max { Ok(number) } else { error_at(start, format!("this field is at most {max}")) }
    }

    fn named(&mut self, names: &dwarf::Names) -> Result<u64> {
        if self.peek().is_ascii_digit() {
            return self.bounded(names.max);
        }
        let value = self.keyword(|word| names.value(word));
        value.map_or_else(|| self.expected(&format!("a name such as '{}{}'", names.prefix, names.entries[1].0)), Ok)
    }

    #[inline]
    fn field_value(&mut self, info: &FieldInfo) -> Result<Md> {
        let start = self.pos;
        let is_number = matches!(self.peek(), b'0'..=b'9' | b'-');
        let number = match info.ty {
            FieldType::Unsigned(max) => self.bounded(max)?,
            FieldType::String => return self.symbol().map(Md::from_symbol),
            FieldType::Bool => self.boolean()?,
            FieldType::Named(names) => self.named(names)?,
            FieldType::Flags(names) => {
                let mut bits = self.named(names)?;
                while self.eat(b'|') {
                    bits |= self.named(names)?;
                }
                bits
            }
            FieldType::Signed => match i32::try_from(self.i64()?) {
                Ok(number) => i64::from(number) as u64,
                Err(_) => return error_at(start, "this field must fit in 32 signed bits"),
            },
            FieldType::UnsignedOrNode if is_number => self.u64()?,
            FieldType::SignedOrNode if is_number => self.i64()? as u64,
            FieldType::ExpressionOrNode if is_number => {
                return self.i64().map(|bound| self.cx.md_expression(&[dwarf::op::CONSTS, bound as u64]));
            }
            FieldType::BigInt => return self.big_integer(),
            FieldType::List => {
                return self.list(b'{', b'}', Self::metadata_or_null).map(|list| self.cx.md_tuple(&list));
            }
            _ => return self.metadata_or_null(),
        };
        Ok(self.cx.md_number(number))
    }

    /// A [`Parser::big_integer`] without the bit for its sign, unless it is negative.
    fn unsigned(&self, signed: Md) -> Option<Md> {
        let value = self.cx.as_int(self.cx.md_as_value(signed)?).filter(|value| !value.is_negative())?;
        let value = value.zext_or_trunc(value.active_bits().max(64));
        Some(self.cx.md_value(self.cx.ap_int(Type::int(value.width()), value)))
    }

    /// An integer of 64 bits, or as many more as it needs with its sign.
    fn big_integer(&mut self) -> Result<Md> {
        let digits = self.digits((self.peek() == b'-').into()).1;
        let value = self.wide_integer(load::literal_width(digits).max(128))?;
        let value = value.sext_or_trunc(value.significant_bits().max(64));
        Ok(self.cx.md_value(self.cx.ap_int(Type::int(value.width()), value)))
    }
}
