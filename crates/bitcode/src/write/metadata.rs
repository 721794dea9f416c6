//! The module's block of metadata.

use ferropt_ir::metadata::{Field, MdNode, NodeKind};
use ferropt_ir::{ApInt, Md, MdKind};
use rayon::prelude::*;

use super::numbering::sizes_are_metadata;
use super::tables::push_words;
use super::{NARROW, Writer};
use crate::codes::metadata::*;
use crate::codes::{EXPRESSION_VERSION, block};
use crate::layouts::{Cell, Layout, PTR_AUTH_FIELDS, VERSIONED_LANGUAGE, holds_id};
use crate::stream::{Abbrev, BitWriter, Encoding};

const NODES_PER_TASK: usize = 4096;
/// A guess, for the size of a buffer.
const BYTES_PER_NODE: usize = 20;

impl Writer<'_> {
    pub(super) fn write_metadata(&self, out: &mut BitWriter) {
        let (module, cx, numbers) = (self.module, self.module.cx(), &self.numbers);
        if numbers.metadata_count() == 0 && module.named_metadata.is_empty() {
            return;
        }
        let block = out.enter_block(block::METADATA, NARROW);
        self.write_strings(out);
        for value in numbers.metadata_constants.list.iter().filter_map(|&md| cx.md_as_value(md)) {
            out.record(VALUE, &[numbers.ty(cx.const_type(value)), numbers.value(value)]);
        }
        let encode = |nodes: &[Md]| {
            let (mut out, mut record) = (BitWriter::inside_block(NARROW, BYTES_PER_NODE * nodes.len()), Vec::new());
            for node in nodes.iter().filter_map(|&md| cx.md_node(md)) {
                record.clear();
                let code = self.node_record(node, &mut record);
                out.record(code, &record);
            }
            out
        };
        numbers
            .nodes
            .par_chunks(NODES_PER_TASK)
            .map(encode)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|part| out.append(&part));
        for (name, nodes) in &module.named_metadata {
            out.text_record(NAME, &[], cx.bytes(*name));
            out.record(NAMED, &nodes.iter().map(|&node| numbers.md(node)).collect::<Vec<_>>());
        }
        // A function with a body has its attachments there.
        for (id, global) in module.globals.iter().filter(|(_, global)| !global.metadata.is_empty()) {
            if module.bodies.get(id).is_none() {
                let mut record = vec![numbers.value(id.into())];
                self.push_attachments(&mut record, &global.metadata);
                out.record(GLOBAL_ATTACHMENT, &record);
            }
        }
        out.end_block(block);
    }

    #[inline]
    pub(super) fn push_attachments(&self, record: &mut Vec<u64>, attachments: &[(MdKind, Md)]) {
        for &(kind, node) in attachments {
            record.extend([self.numbers.metadata_kind(kind), self.numbers.md(node)]);
        }
    }

    /// The blob holds the lengths, as a bitstream, and then the characters.
    fn write_strings(&self, out: &mut BitWriter) {
        let strings = self.numbers.strings.iter().map(|&symbol| self.module.cx().bytes(symbol));
        if self.numbers.strings.is_empty() {
            return;
        }
        let mut lengths = BitWriter::default();
        strings.clone().for_each(|string| lengths.vbr(string.len() as u64, 6));
        let lengths = lengths.finish();
        let abbrev =
            Abbrev::new(0, &[Encoding::Literal(STRINGS.into()), Encoding::Vbr(6), Encoding::Vbr(6), Encoding::Blob]);
        out.define(&abbrev);
        out.abbreviated(&abbrev, &[self.numbers.strings.len() as u64, lengths.len() as u64]);
        out.blob([&lengths[..]].into_iter().chain(strings));
    }

    fn node_record(&self, node: &MdNode, record: &mut Vec<u64>) -> u32 {
        let (cx, numbers) = (self.module.cx(), &self.numbers);
        let Some(layout) = Layout::of(node.kind) else {
            if node.kind == NodeKind::Tuple {
                record.extend(node.operands().iter().map(|&operand| numbers.md_or_null(operand)));
                return if node.distinct { DISTINCT_TUPLE } else { TUPLE };
            }
            record.push(EXPRESSION_VERSION << 1 | u64::from(node.distinct));
            record.extend(node.operands().iter().map(|&element| cx.md_int(element).unwrap_or(0)));
            return EXPRESSION;
        };
        let number = |field| cx.md_field_number(node, field);
        let optional = |field| cx.md_int(node.get(field));
        let integer = |field| {
            cx.md_as_value(node.get(field)).and_then(|value| cx.as_int(value)).unwrap_or_else(|| ApInt::zero(1))
        };
        let sizes_are_metadata = layout.sizes_are_metadata != 0 && sizes_are_metadata(cx, node);
        let size_bit = if sizes_are_metadata { layout.sizes_are_metadata } else { 0 };
        record.push(u64::from(node.distinct) | layout.header_flag.map_or(0, number) << 1 | layout.version | size_bit);
        for &cell in layout.cells {
            let operand = match cell {
                Cell::Plain(field) => {
                    let slot = node.kind.slot(field).expect("layouts name the fields of their kinds");
                    let (info, md) = (&node.kind.fields()[slot], node.operand(slot));
                    if holds_id(info, sizes_are_metadata) {
                        numbers.md_or_null(md)
                    } else {
                        cx.md_int(md).unwrap_or(info.default)
                    }
                }
                Cell::ZeroBased(field) => numbers.md(node.get(field)),
                Cell::PlusOne(field) => optional(field).map_or(0, |number| number.wrapping_add(1)),
                Cell::Absent(field, absent) => optional(field).unwrap_or(absent),
                Cell::Unused => 0,
                Cell::Language => {
                    optional(Field::Language).unwrap_or_else(|| number(Field::SourceLanguageName) | VERSIONED_LANGUAGE)
                }
                // As in text, the other fields count only beside a key.
                Cell::PtrAuth if number(Field::PtrAuthKey) == 0 && node.get(Field::PtrAuthIsaPointer).is_none() => 0,
                Cell::PtrAuth => {
                    PTR_AUTH_FIELDS.iter().rev().fold(0, |bits, &(field, width)| bits << width | number(field))
                }
                Cell::Width => integer(Field::Value).width().into(),
                Cell::Words => {
                    push_words(record, &integer(Field::Value));
                    continue;
                }
                Cell::Wide(field) => {
                    let (int, start) = (integer(field), record.len());
                    record.push(int.width().into());
                    record[start] |= push_words(record, &int) << 32;
                    continue;
                }
                Cell::List(field) => {
                    record.extend(cx.md_operands(node.get(field)).iter().map(|&operand| numbers.md_or_null(operand)));
                    continue;
                }
            };
            record.push(operand);
        }
        // A last cell of `null` would be read as a source text that is there but empty.
        if node.kind == NodeKind::File && node.get(Field::Source).is_none() {
            record.pop();
        }
        layout.code
    }
}
