//! The headers of variables, aliases, ifuncs and functions.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{
    Align, Attr, AttrSet, DllStorage, FunctionInfo, Global, GlobalKind, Linkage, Symbol, ThreadLocal, Type,
    UnnamedAddr, VariableInfo, Visibility, load,
};
use smallvec::SmallVec;

use super::cursor::{Name, Result, error_at, show};
use super::outline::{Entity, comdat_name};
use super::{Parser, one_of};

/// What a function's body needs from its header.
pub(super) struct BodyStart<'a> {
    /// The names of the parameters, with their offsets.
    pub params: Vec<(Option<Name<'a>>, usize)>,
    /// The offset of the opening brace.
    pub offset: usize,
}

impl<'a> Parser<'a, '_> {
    pub fn header(&mut self, entity: &Entity<'a>, name: Symbol) -> Result<(Global, Option<BodyStart<'a>>)> {
        self.pos = entity.start;
        let mut global = Global::new(name, Type::VOID, GlobalKind::Removed);
        let body = if entity.is_function {
            self.function_header(&mut global)?
        } else {
            self.data_header(&mut global).map(|()| None)?
        };
        if body.is_none() && self.pos != entity.end {
            return self.expected("a top-level entity");
        }
        Ok((global, body))
    }

    /// Returns whether a linkage was spelt.
    fn linkage_and_visibility(&mut self, global: &mut Global) -> Result<bool> {
        let start = self.pos;
        let linkage = self.keyword(one_of(Linkage::ALL, Linkage::name));
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        global.visibility = self.keyword(one_of(Visibility::ALL, Visibility::name)).unwrap_or(Visibility::Default);
        global.dll_storage = self.keyword(one_of(DllStorage::ALL, DllStorage::name)).unwrap_or(DllStorage::Default);
        let is_plain = global.visibility == Visibility::Default && global.dll_storage == DllStorage::Default;
        if global.linkage.is_local() && !is_plain {
            return error_at(start, "a symbol with local linkage has no visibility or DLL storage class");
        }
        if global.dso_local && global.dll_storage == DllStorage::Import {
            return error_at(start, "an imported symbol cannot be 'dso_local'");
        }
        Ok(linkage.is_some())
    }

    fn unnamed_addr(&mut self) -> UnnamedAddr {
        self.keyword(one_of(UnnamedAddr::ALL, UnnamedAddr::name)).unwrap_or(UnnamedAddr::No)
    }

    fn data_header(&mut self, global: &mut Global) -> Result<()> {
        let has_linkage = self.linkage_and_visibility(global)?;
        if self.eat_word("thread_local") {
            let model =
                |parser: &mut Self| parser.expect_keyword("a model", one_of(ThreadLocal::ALL, ThreadLocal::name));
            global.thread_local =
                if self.peek() == b'(' { self.parenthesized(model)? } else { ThreadLocal::GeneralDynamic };
        }
        global.unnamed_addr = self.unnamed_addr();
        if self.at_word("alias") || self.at_word("ifunc") {
            self.indirect_symbol(global)?;
        } else {
            let is_declaration = has_linkage && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
            self.variable(global, is_declaration)?;
        }
        while self.eat(b',') {
            if !self.property(global)? {
                return self.expected("a property of this global");
            }
        }
        if global.as_variable().is_some() && matches!(self.peek(), b'#' | b'"') {
            global.attrs = self.function_attributes().map(|set| self.cx.attr_list(set, AttrSet::EMPTY, &[]))?;
        }
        Ok(())
    }

    fn indirect_symbol(&mut self, global: &mut Global) -> Result<()> {
        let kind = if self.word() == b"alias" { GlobalKind::Alias } else { GlobalKind::IFunc };
        global.value_type = self.ty()?;
        self.expect(b',')?;
        let start = self.pos;
        let (target, ty) = match self.peek_word() {
            b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr" => self.expression()?,
            _ => self.typed_constant()?,
        };
        let Some(space) = ty.address_space() else {
            return self.mismatch(start, "the target of an alias or ifunc", ty);
        };
        (global.kind, global.address_space) = (kind(target), space);
        Ok(())
    }

    fn variable(&mut self, global: &mut Global, is_declaration: bool) -> Result<()> {
        global.address_space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.eat_word("externally_initialized");
        let is_constant = self.eat_word("constant");
        if !is_constant && !self.eat_word("global") {
            return self.expected("'global' or 'constant'");
        }
        let start = self.pos;
        global.value_type = self.value_type()?;
        if !load::can_be_variable(global.value_type) {
            return self.mismatch(start, "a global variable", global.value_type);
        }
        let initializer = if is_declaration { None } else { Some(self.constant(global.value_type)?) };
        let info = VariableInfo { initializer, is_constant, externally_initialized, ..VariableInfo::default() };
        global.kind = GlobalKind::Variable(info);
        Ok(())
    }

    /// Takes a section, an alignment, an attachment or the like, if one that `global` can have stands here.
    fn property(&mut self, global: &mut Global) -> Result<bool> {
        let start = self.pos;
        if self.at_attachment() {
            global.metadata.push((self.attachment_kind()?, self.node()?));
            return Ok(true);
        }
        match (self.word(), &mut global.kind) {
            (b"partition", _) => global.partition = self.symbol()?,
            (b"section", GlobalKind::Variable(_) | GlobalKind::Function(_)) => global.section = self.symbol()?,
            (b"align", GlobalKind::Variable(_) | GlobalKind::Function(_)) => global.align = Some(self.alignment()?),
            (b"comdat", GlobalKind::Variable(_) | GlobalKind::Function(_)) => {
                global.comdat = Some(self.comdat(global.name, start)?);
            }
            (b"code_model", GlobalKind::Variable(info)) => {
                info.code_model = self.symbol()?;
                if !load::CODE_MODELS.contains(&&*self.cx.text(info.code_model)) {
                    return error_at(start, "there is no such code model");
                }
            }
            (b"no_sanitize_address", GlobalKind::Variable(info)) => info.no_sanitize_address = true,
            (b"no_sanitize_hwaddress", GlobalKind::Variable(info)) => info.no_sanitize_hwaddress = true,
            (b"sanitize_memtag", GlobalKind::Variable(info)) => info.sanitize_memtag = true,
            (b"sanitize_address_dyninit", GlobalKind::Variable(info)) => info.sanitize_address_dyninit = true,
            (b"prefalign", GlobalKind::Function(_)) => _ = self.alignment()?,
            (b"gc", GlobalKind::Function(info)) => info.gc = self.symbol()?,
            (b"prefix", GlobalKind::Function(info)) => info.prefix = Some(self.typed_constant()?.0),
            (b"prologue", GlobalKind::Function(info)) => info.prologue = Some(self.typed_constant()?.0),
            (b"personality", GlobalKind::Function(info)) => info.personality = Some(self.typed_constant()?.0),
            _ => {
                self.pos = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `!kind` stands here, and is not the name of the next entity.
    fn at_attachment(&self) -> bool {
        let mut ahead = self.cursor;
        self.at_metadata_name() && !ahead.metadata_name().is_empty() && ahead.peek() != b'='
    }

    fn comdat(&mut self, own_name: Symbol, offset: usize) -> Result<Symbol> {
        let name = match self.peek() {
            b'(' => self.cx.symbol(self.parenthesized(|parser| comdat_name(parser))?),
            _ => own_name,
        };
        if !self.symbols.comdats.contains_key(&name) {
            return error_at(offset, format!("use of undefined comdat '${}'", show(self.cx.bytes(name))));
        }
        Ok(name)
    }

    fn function_header(&mut self, global: &mut Global) -> Result<Option<BodyStart<'a>>> {
        let cx = self.cx;
        let is_definition = self.word() == b"define";
        while !is_definition && self.at_metadata_name() {
            self.property(global)?.then_some(()).map_or_else(|| self.expected("a function's type"), Ok)?;
        }
        let start = self.pos;
        self.linkage_and_visibility(global)?;
        let linkage_fits = match global.linkage {
            Linkage::External => true,
            Linkage::ExternWeak => !is_definition,
            Linkage::Appending | Linkage::Common => false,
            _ => is_definition,
        };
        if !linkage_fits {
            let what = if is_definition { "definition" } else { "declaration" };
            return error_at(start, format!("a function {what} cannot have this linkage"));
        }
        let calling_convention = self.calling_convention()?;
        global.kind = GlobalKind::Function(FunctionInfo { calling_convention, ..FunctionInfo::default() });
        let result_attrs = self.value_attributes()?;
        let (result_offset, result) = (self.pos, self.ty()?);
        if self.peek() != b'@' {
            return self.expected("the name of the function");
        }
        self.name()?;

        let (mut types, mut attrs) = (SmallVec::<Type, 8>::new(), SmallVec::<AttrSet, 8>::new());
        let (mut params, mut variadic) = (Vec::new(), false);
        self.expect(b'(')?;
        while self.next_item(types.is_empty(), b')')? {
            variadic = self.eat_ellipsis();
            if variadic {
                self.expect(b')')?;
                break;
            }
            types.push(self.value_type()?);
            attrs.push(self.value_attributes()?);
            let offset = self.pos;
            let name = if self.peek() == b'%' { Some(self.name()?) } else { None };
            params.extend(is_definition.then_some((name, offset)));
        }
        global.value_type = self.checked_function_type(result, &types, variadic, result_offset)?;
        global.unnamed_addr = self.unnamed_addr();
        global.address_space = self.address_space()?.unwrap_or(cx.data_layout().program_space);
        let own_attrs = self.function_attributes()?;
        global.attrs = cx.attr_list(own_attrs, result_attrs, &attrs);
        if let Some(bytes) = cx.attrs(own_attrs).int(Attr::Align) {
            global.align = Align::new(bytes);
            global.attrs = cx.remove_attr(global.attrs, AttrPos::Function, Attr::Align);
        }
        while self.property(global)? {}
        Ok(is_definition.then_some(BodyStart { params, offset: self.pos }))
    }
}
