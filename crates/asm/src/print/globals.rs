//! The headers of globals, and what comes before them in a module.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{
    FunctionInfo, Global, GlobalId, GlobalKind, Linkage, Module, Symbol, ThreadLocal, UnnamedAddr, Value, VariableInfo,
    Visibility,
};
use rustc_hash::FxHashSet;

use super::Printer;

impl Printer<'_> {
    /// Everything before the first variable.
    pub(super) fn preamble(&mut self, module: &Module) {
        let target = self.cx.target();
        if !module.id.is_empty() && !module.id.contains('\n') {
            self.out.str("; ModuleID = '").str(&module.id).str("'\n");
        }
        for (key, text) in [
            ("source_filename", &module.source_filename[..]),
            ("target datalayout", target.data_layout.text.as_bytes()),
            ("target triple", target.triple.as_bytes()),
        ] {
            if !text.is_empty() {
                self.out.str(key).str(" = ").quoted(text).str("\n");
            }
        }
        for (index, line) in module.inline_asm.split_inclusive(|&byte| byte == b'\n').enumerate() {
            self.out.str_if(index == 0, "\n").str("module asm ");
            self.out.quoted(line.trim_suffix(b"\n")).str("\n");
        }
        self.struct_definitions();
        self.comdats(module);
    }

    fn struct_definitions(&mut self) {
        let numbering = self.numbering;
        self.out.str_if(!numbering.structs.is_empty(), "\n");
        for numbered in [true, false] {
            for &ty in numbering.structs.iter().filter(|ty| numbering.struct_numbers.contains_key(ty) == numbered) {
                self.ty(ty);
                self.out.str(" = type ");
                self.struct_body(ty);
                self.out.str("\n");
            }
        }
    }

    fn comdats(&mut self, module: &Module) {
        let mut printed = FxHashSet::default();
        for of_functions in [true, false] {
            let owners = self.globals.iter().filter(|(_, global)| global.is_function() == of_functions);
            for name in owners.filter_map(|(_, global)| global.comdat).filter(|&name| printed.insert(name)) {
                let kind = module.comdats.get(&name).map_or("any", |kind| kind.name());
                self.out.str("\n$").name(self.cx.bytes(name)).str(" = comdat ").str(kind).str("\n");
            }
        }
    }

    /// The line of a variable, an alias or an ifunc.
    pub(super) fn data_global(&mut self, id: GlobalId) {
        let global = &self.globals[id];
        self.global_name(id);
        self.out.str(" = ").str_if(global.is_declaration() && global.linkage == Linkage::External, "external ");
        self.linkage(global);
        match global.thread_local {
            ThreadLocal::No => &mut self.out,
            ThreadLocal::GeneralDynamic => self.out.str("thread_local "),
            model => self.out.str("thread_local(").str(model.name()).str(") "),
        }
        .word(global.unnamed_addr.name());
        match &global.kind {
            GlobalKind::Variable(info) => self.variable(global, info),
            GlobalKind::Alias(target) => self.indirect_symbol("alias ", global, *target),
            GlobalKind::IFunc(resolver) => self.indirect_symbol("ifunc ", global, *resolver),
            GlobalKind::Function(_) | GlobalKind::Removed => unreachable!("not a data global"),
        }
        self.attachments(&global.metadata, ", ");
        self.attr_group_reference(self.cx.attr_set_at(global.attrs, AttrPos::Function));
        self.out.str("\n");
    }

    fn linkage(&mut self, global: &Global) {
        if global.linkage != Linkage::External {
            self.out.word(global.linkage.name());
        }
        self.out.str_if(global.dso_local && !global.is_implicitly_dso_local(), "dso_local ");
        if global.visibility != Visibility::Default {
            self.out.word(global.visibility.name());
        }
        self.out.word(global.dll_storage.name());
    }

    fn variable(&mut self, global: &Global, info: &VariableInfo) {
        if global.address_space != 0 {
            self.out.str("addrspace(").unsigned(global.address_space).str(") ");
        }
        self.out.str_if(info.externally_initialized, "externally_initialized ");
        self.out.str(if info.is_constant { "constant " } else { "global " });
        self.ty(global.value_type);
        if let Some(initializer) = info.initializer {
            self.out.str(" ");
            self.value(initializer);
        }
        self.string_property(", section ", global.section);
        self.string_property(", partition ", global.partition);
        self.string_property(", code_model ", info.code_model);
        self.out.str_if(info.no_sanitize_address, ", no_sanitize_address");
        self.out.str_if(info.no_sanitize_hwaddress, ", no_sanitize_hwaddress");
        self.out.str_if(info.sanitize_memtag, ", sanitize_memtag");
        self.out.str_if(info.sanitize_address_dyninit, ", sanitize_address_dyninit");
        self.comdat_and_alignment(global, ", ");
    }

    fn indirect_symbol(&mut self, keyword: &str, global: &Global, target: Value) {
        self.out.str(keyword);
        self.ty(global.value_type);
        self.out.str(", ");
        if self.cx.as_expr(target).is_some() {
            self.value(target)
        } else {
            self.typed(target)
        }
        self.string_property(", partition ", global.partition);
    }

    fn string_property(&mut self, key: &str, text: Symbol) {
        if !text.is_empty() {
            self.out.str(key).quoted(self.cx.bytes(text));
        }
    }

    fn comdat_and_alignment(&mut self, global: &Global, separator: &str) {
        if let Some(comdat) = global.comdat {
            self.out.str(separator).str("comdat");
            if comdat != global.name {
                self.out.str("($").name(self.cx.bytes(comdat)).str(")");
            }
        }
        if let Some(align) = global.align {
            self.out.str(separator).str("align ").unsigned(align.bytes());
        }
    }

    /// A declaration, or a definition up to its brace if there is a current body.
    pub(super) fn function_header(&mut self, id: GlobalId) {
        let global = &self.globals[id];
        let info = global.as_function().expect("a function");
        let own_attrs = self.cx.attr_set_at(global.attrs, AttrPos::Function);
        self.attrs_comment(own_attrs);
        if self.body.is_some() {
            self.out.str("define ");
        } else {
            self.out.str("declare");
            self.attachments(&global.metadata, " ");
            self.out.str(" ");
        }
        self.linkage(global);
        self.out.0.pop();
        self.calling_convention(info.calling_convention);
        self.signature(id, global);
        self.out.str_if(global.unnamed_addr != UnnamedAddr::No, " ").str(global.unnamed_addr.name());
        self.program_address_space(global.address_space);
        self.attr_group_reference(own_attrs);
        self.function_properties(global, info);
        if self.body.is_some() {
            self.attachments(&global.metadata, " ");
        }
    }

    fn signature(&mut self, id: GlobalId, global: &Global) {
        let (result, params, variadic) = self.cx.signature(global.value_type);
        self.value_attrs(self.cx.attr_set_at(global.attrs, AttrPos::Return));
        self.out.str(" ");
        self.ty(result);
        self.out.str(" ");
        self.global_name(id);
        self.out.str("(");
        for (index, &param) in params.iter().enumerate() {
            self.out.comma(index);
            self.ty(param);
            self.value_attrs(self.cx.attr_set_at(global.attrs, AttrPos::Param(index)));
            if self.body.is_some() {
                self.out.str(" ");
                self.value(Value::arg(index));
            }
        }
        self.ellipsis(variadic, params.len());
        self.out.str(")");
    }

    /// The address space of a function or callee, unless a reader would assume it.
    #[inline]
    pub(super) fn program_address_space(&mut self, space: u32) {
        if space != 0 || self.cx.data_layout().program_space != 0 {
            self.out.str(" addrspace(").unsigned(space).str(")");
        }
    }

    fn function_properties(&mut self, global: &Global, info: &FunctionInfo) {
        self.string_property(" section ", global.section);
        self.string_property(" partition ", global.partition);
        self.comdat_and_alignment(global, " ");
        self.string_property(" gc ", info.gc);
        for (key, value) in
            [(" prefix ", info.prefix), (" prologue ", info.prologue), (" personality ", info.personality)]
        {
            if let Some(value) = value {
                self.out.str(key);
                self.typed(value);
            }
        }
    }
}
