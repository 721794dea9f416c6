//! The tables of types, attributes and names.

use ferropt_ir::attributes::Payload;
use ferropt_ir::{ApInt, Attr, Attrs, MdKind, Symbol, Type, TypeData};

use super::numbering::attribute_groups;
use super::{NARROW, Writer};
use crate::codes::{self, MEMORY_VERSION, PLAIN_TYPES, attribute, attribute_form, block, types};
use crate::stream::{Abbrev, BitWriter, Encoding, encode_signed};

/// Appends the words of an integer up to the last that is not zero, and returns how many.
pub fn push_words(record: &mut Vec<u64>, int: &ApInt) -> u64 {
    let count = int.active_bits().div_ceil(64).max(1);
    record.extend((0..count as usize).map(|index| encode_signed(int.word(index) as i64)));
    count.into()
}

pub fn push_range(record: &mut Vec<u64>, lower: &ApInt, upper: &ApInt) {
    if lower.width() <= 64 {
        return record.extend([lower, upper].map(|bound| encode_signed(bound.to_i64().unwrap_or_default())));
    }
    let counts = record.len();
    record.push(0);
    record[counts] = push_words(record, lower) | push_words(record, upper) << 32;
}

pub fn push_text(record: &mut Vec<u64>, text: &[u8]) {
    record.extend(text.iter().map(|&byte| u64::from(byte)));
}

impl Writer<'_> {
    pub(super) fn write_types(&self, out: &mut BitWriter) {
        let cx = self.module.cx();
        let block = out.enter_block(block::TYPES, NARROW);
        let name = Abbrev::new(0, &[Encoding::Literal(types::NAME.into()), Encoding::Array, Encoding::Fixed(8)]);
        out.define(&name);
        out.record(types::COUNT, &[self.numbers.types.len()]);
        let mut record = Vec::new();
        for &ty in &self.numbers.types.list {
            if let Some(TypeData::NamedStruct { name: text } | TypeData::TargetExt { name: text, .. }) =
                cx.type_data(ty)
                && !text.is_empty()
            {
                out.abbreviated_text(&name, &[], cx.bytes(*text));
            }
            record.clear();
            let code = self.type_record(ty, &mut record);
            out.record(code, &record);
        }
        out.end_block(block);
    }

    fn type_record(&self, ty: Type, record: &mut Vec<u64>) -> u32 {
        let cx = self.module.cx();
        let (code, first, last): (u32, u64, &[u32]) = match (cx.type_data(ty), cx.struct_body(ty)) {
            (Some(&TypeData::Vector { len, scalable, .. }), _) => {
                (types::VECTOR, len.into(), if scalable { &[1] } else { &[] })
            }
            (Some(&TypeData::Array { len, .. }), _) => (types::ARRAY, len, &[]),
            (Some(&TypeData::Struct { packed, .. }), _) => (types::STRUCT, packed.into(), &[]),
            (Some(TypeData::NamedStruct { .. }), Some((_, packed))) => (types::NAMED_STRUCT, packed.into(), &[]),
            (Some(TypeData::NamedStruct { .. }), None) => (types::OPAQUE, 0, &[]),
            (Some(&TypeData::Function { variadic, .. }), _) => (types::FUNCTION, variadic.into(), &[]),
            (Some(TypeData::TargetExt { types: parts, ints, .. }), _) => (types::TARGET, parts.len() as u64, ints),
            (None, _) => match (ty.int_width(), ty.address_space()) {
                (Some(width), _) => (types::INTEGER, width.into(), &[]),
                (_, Some(space)) => (types::POINTER, space.into(), &[]),
                _ => return PLAIN_TYPES.iter().find(|row| row.1 == ty).expect("every type has a code").0,
            },
        };
        record.push(first);
        record.extend(cx.type_parts(ty).map(|part| self.numbers.ty(part)));
        record.extend(last.iter().map(|&number| u64::from(number)));
        code
    }

    pub(super) fn write_attributes(&self, out: &mut BitWriter) {
        let (cx, numbers) = (self.module.cx(), &self.numbers);
        if numbers.attribute_lists.list.is_empty() {
            return;
        }
        let mut record = Vec::new();
        let block = out.enter_block(block::ATTRIBUTE_GROUPS, NARROW);
        for (id, &(position, set)) in (1..).zip(&numbers.attribute_groups.list) {
            record.clear();
            record.extend([id, position]);
            self.push_attributes(&mut record, cx.attrs(set));
            out.record(attribute::GROUP, &record);
        }
        out.end_block(block);
        let block = out.enter_block(block::ATTRIBUTE_LISTS, NARROW);
        for &list in &numbers.attribute_lists.list {
            record.clear();
            record.extend(attribute_groups(cx, list).map(|group| numbers.attribute_groups.number(group) + 1));
            out.record(attribute::LIST, &record);
        }
        out.end_block(block);
    }

    fn push_attributes(&self, record: &mut Vec<u64>, attrs: &Attrs) {
        use attribute_form::*;
        for attr in attrs.iter() {
            let mut start = |form: u32, rest: &[u64]| record.extend([form.into(), attr.code()].iter().chain(rest));
            match attrs.payload(attr) {
                None => start(FLAG, &[]),
                Some(&Payload::Int(bits)) => {
                    start(INT, &[if attr == Attr::Memory { bits | MEMORY_VERSION } else { bits }])
                }
                Some(&Payload::Type(ty)) => start(TYPE, &[self.numbers.ty(ty)]),
                Some(Payload::Range(lower, upper)) => {
                    start(RANGE, &[lower.width().into()]);
                    push_range(record, lower, upper);
                }
                Some(Payload::RangeList(ranges)) => {
                    start(RANGE_LIST, &[ranges.len() as u64, 64]);
                    record.extend(ranges.iter().flat_map(|&(lower, upper)| [lower, upper].map(encode_signed)));
                }
            }
        }
        for &(key, value) in attrs.strings() {
            record.push(if value.is_empty() { KEY } else { KEY_VALUE }.into());
            for string in [key].into_iter().chain(Some(value).filter(|value| !value.is_empty())) {
                push_text(record, self.module.cx().bytes(string));
                record.push(0);
            }
        }
    }

    pub(super) fn write_metadata_kinds(&self, out: &mut BitWriter) {
        let block = out.enter_block(block::METADATA_KINDS, NARROW);
        let custom = self.numbers.metadata_kinds.list.iter().map(|&kind| self.module.cx().md_kind_name(kind));
        for (id, name) in (0..).zip(MdKind::FIXED_NAMES.iter().map(|name| name.as_bytes()).chain(custom)) {
            out.text_record(codes::metadata::KIND, &[id], name);
        }
        out.end_block(block);
    }

    pub(super) fn write_bundle_tags_and_sync_scopes(&self, out: &mut BitWriter) {
        let mut write = |kind, names: &[Symbol]| {
            let block = out.enter_block(kind, NARROW);
            names.iter().for_each(|&name| out.text_record(codes::ONLY_RECORD, &[], self.module.cx().bytes(name)));
            out.end_block(block);
        };
        write(block::BUNDLE_TAGS, &self.numbers.bundle_tags.list);
        write(block::SYNC_SCOPES, &self.numbers.sync_scopes.list);
    }
}
