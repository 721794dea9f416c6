//! What the module says of itself, and the headers of its globals.

use ferropt_ir::{Global, GlobalKind, Symbol, Value, load};
use rustc_hash::FxHashMap;

use super::Writer;
use super::survey::Ordered;
use crate::codes::module::*;
use crate::codes::{LINKAGES, align_code};
use crate::stream::BitWriter;

/// The tables that headers refer to. The record of an entry is written just before its first use.
struct HeaderWriter<'w> {
    writer: &'w Writer<'w>,
    out: &'w mut BitWriter,
    strings: Vec<u8>,
    /// The offsets of the names of comdats, which their globals usually share.
    comdat_offsets: FxHashMap<Symbol, u64>,
    sections: Ordered<Symbol>,
    collectors: Ordered<Symbol>,
    comdats: Ordered<Symbol>,
}

impl Writer<'_> {
    /// Returns the string table.
    pub(super) fn write_globals(&self, out: &mut BitWriter) -> Vec<u8> {
        let (module, target) = (self.module, self.module.cx().target());
        let (triple, data_layout) = (target.triple.as_bytes(), target.data_layout.text.as_bytes());
        let texts = [
            (TRIPLE, triple),
            (DATA_LAYOUT, data_layout),
            (ASM, &module.inline_asm),
            (SOURCE_FILENAME, &module.source_filename),
        ];
        for (code, text) in texts.into_iter().filter(|row| !row.1.is_empty()) {
            out.text_record(code, &[], text);
        }
        let (strings, comdat_offsets, sections, collectors, comdats) = Default::default();
        let mut headers = HeaderWriter { writer: self, out, strings, comdat_offsets, sections, collectors, comdats };
        let mut record = Vec::new();
        for (_, global) in module.globals.iter() {
            record.clear();
            let code = headers.global(global, &mut record);
            headers.out.record(code, &record);
        }
        headers.strings
    }
}

impl HeaderWriter<'_> {
    /// An offset into the string table, and a length.
    fn string(&mut self, symbol: Symbol) -> [u64; 2] {
        let bytes = self.writer.module.cx().bytes(symbol);
        let add = || {
            self.strings.extend_from_slice(bytes);
            if bytes.is_empty() { 0 } else { (self.strings.len() - bytes.len()) as u64 }
        };
        [self.comdat_offsets.get(&symbol).copied().unwrap_or_else(add), bytes.len() as u64]
    }

    /// One more than the number of a section or a collector; zero for none.
    fn listed_name(&mut self, code: u32, name: Symbol) -> u64 {
        if name.is_empty() {
            return 0;
        }
        let table = if code == SECTION { &mut self.sections } else { &mut self.collectors };
        if table.find(name).is_none() {
            self.out.text_record(code, &[], self.writer.module.cx().bytes(name));
        }
        table.add(name) + 1
    }

    fn comdat(&mut self, name: Symbol) -> u64 {
        if self.comdats.find(name).is_none() {
            let [offset, length] = self.string(name);
            self.comdat_offsets.insert(name, offset);
            let kind = self.writer.module.comdats.get(&name).map_or(0, |&kind| kind as u64);
            self.out.record(COMDAT, &[offset, length, kind + 1]);
        }
        self.comdats.add(name) + 1
    }

    fn global(&mut self, global: &Global, record: &mut Vec<u64>) -> u32 {
        let (cx, numbers) = (self.writer.module.cx(), &self.writer.numbers);
        let optional = |value: Option<Value>| value.map_or(0, |value| numbers.value(value) + 1);
        let comdat = global.comdat.map_or(0, |name| self.comdat(name));
        let linkage = LINKAGES.iter().find(|row| row.1 == global.linkage).expect("every linkage has a code").0;
        let (align, section) = (align_code(global.align), self.listed_name(SECTION, global.section));
        let (visibility, storage) = (global.visibility as u64, global.dll_storage as u64);
        let (thread_local, unnamed_addr) = (global.thread_local as u64, global.unnamed_addr as u64);
        let (attrs, space) = (numbers.attribute_list(global.attrs), u64::from(global.address_space));
        let dso_local = global.is_dso_local().into();
        record.extend(self.string(global.name));
        record.push(numbers.ty(global.value_type));
        let code = match &global.kind {
            GlobalKind::Variable(info) => {
                const EXPLICIT_TYPE: u64 = 2;
                record.extend([
                    space << 2 | EXPLICIT_TYPE | u64::from(info.is_constant),
                    optional(info.initializer),
                    linkage,
                ]);
                record.extend([
                    align,
                    section,
                    visibility,
                    thread_local,
                    unnamed_addr,
                    info.externally_initialized.into(),
                ]);
                record.extend([storage, comdat, attrs, dso_local]);
                VARIABLE
            }
            GlobalKind::Function(info) => {
                record.extend([info.calling_convention.into(), (!info.defined).into(), linkage, attrs, align, section]);
                record.extend([
                    visibility,
                    self.listed_name(GC, info.gc),
                    unnamed_addr,
                    optional(info.prologue),
                    storage,
                ]);
                record.extend([comdat, optional(info.prefix), optional(info.personality), dso_local, space]);
                FUNCTION
            }
            &GlobalKind::Alias(target) => {
                record.extend([
                    space,
                    numbers.value(target),
                    linkage,
                    visibility,
                    storage,
                    thread_local,
                    unnamed_addr,
                    dso_local,
                ]);
                ALIAS
            }
            &GlobalKind::IFunc(resolver) => {
                record.extend([space, numbers.value(resolver), linkage, visibility, dso_local]);
                IFUNC
            }
            GlobalKind::Removed => unreachable!("removed globals are not in the module's order"),
        };
        record.extend(self.string(global.partition));
        if let Some(info) = global.as_variable() {
            let sanitizers = [
                info.no_sanitize_address,
                info.no_sanitize_hwaddress,
                info.sanitize_memtag,
                info.sanitize_address_dyninit,
            ];
            record.push((0..).zip(sanitizers).map(|(bit, is_set)| u64::from(is_set) << bit).sum());
            let model = load::CODE_MODELS.iter().position(|name| name.as_bytes() == cx.bytes(info.code_model));
            record.push(model.map_or(0, |index| index as u64 + 1));
        }
        code
    }
}
