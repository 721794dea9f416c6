//! The headers of variables, functions, aliases and ifuncs.

use ferropt_ir::attributes::{AttrPos, calling_convention};
use ferropt_ir::{
    Align, Attr, ComdatKind, DllStorage, FunctionInfo, Global, GlobalId, GlobalKind, Module, Symbol, ThreadLocal, Type,
    UnnamedAddr, Value, VariableInfo, Visibility, load,
};

use super::Tables;
use super::constants::ValueTable;
use super::operands::{Operands, address_space, alignment, entry, missing, optional_entry, text, unknown_record};
use crate::codes::LINKAGES;
use crate::codes::module::*;
use crate::{Result, corrupt, unsupported};

#[derive(Default)]
pub struct Headers {
    /// The start of the table of values.
    pub values: Vec<(Value, Type)>,
    /// The functions with bodies, in the order of their blocks.
    pub definitions: Vec<GlobalId>,
    /// The ids of the constants in the headers, each global's in the order of [`Global::operands`].
    pub operands: Vec<u64>,
}

/// Reads the records of globals, with the tables that earlier records built.
struct HeaderReader<'t> {
    tables: &'t Tables<'t>,
    strings: &'t [u8],
    sections: Vec<Symbol>,
    collectors: Vec<Symbol>,
    comdats: Vec<Symbol>,
    headers: Headers,
}

impl Tables<'_> {
    pub(super) fn read_globals(
        &self,
        records: &[(u32, Box<[u64]>)],
        strings: &[u8],
        module: &mut Module,
    ) -> Result<Headers> {
        let (sections, collectors, comdats, headers) = Default::default();
        let mut reader = HeaderReader { tables: self, strings, sections, collectors, comdats, headers };
        for (code, operands) in records {
            let mut operands = Operands(operands);
            match *code {
                SECTION => reader.sections.push(self.cx.symbol(text(operands.rest()))),
                GC => reader.collectors.push(self.cx.symbol(text(operands.rest()))),
                COMDAT => {
                    let name = reader.string(&mut operands)?;
                    module
                        .comdats
                        .insert(name, entry(ComdatKind::ALL, operands.next()?.wrapping_sub(1), "a selection kind")?);
                    reader.comdats.push(name);
                }
                VARIABLE | FUNCTION | ALIAS | IFUNC => reader.add_global(*code, &mut operands, module)?,
                code => return unknown_record(code, "globals"),
            }
            operands.finish()?;
        }
        Ok(reader.headers)
    }
}

impl HeaderReader<'_> {
    /// An offset into the string table and a length; the empty string past the end of the record.
    fn string(&self, operands: &mut Operands) -> Result<Symbol> {
        let (offset, length) = (operands.or_zero() as usize, operands.or_zero() as usize);
        if length == 0 {
            return Ok(Symbol::EMPTY);
        }
        match self.strings.get(offset..).and_then(|rest| rest.get(..length)) {
            Some(bytes) => Ok(self.tables.cx.symbol(bytes)),
            None => missing("a string"),
        }
    }

    fn add_global(&mut self, code: u32, operands: &mut Operands, module: &mut Module) -> Result<()> {
        let name = self.string(operands)?;
        let mut global = Global::new(name, self.tables.ty(operands.next()?)?, GlobalKind::Removed);
        match code {
            VARIABLE => self.variable(&mut global, operands)?,
            FUNCTION => self.function(&mut global, operands)?,
            _ => self.indirect_symbol(&mut global, code == ALIAS, operands)?,
        }
        global.partition = self.string(operands)?;
        if let GlobalKind::Variable(info) = &mut global.kind {
            let sanitizers = operands.or_zero();
            [
                info.no_sanitize_address,
                info.no_sanitize_hwaddress,
                info.sanitize_memtag,
                info.sanitize_address_dyninit,
            ] = [0, 1, 2, 3].map(|bit| sanitizers >> bit & 1 != 0);
            let code_model = optional_entry(&load::CODE_MODELS, operands.or_zero(), "a code model")?;
            info.code_model = code_model.map_or(Symbol::EMPTY, |name| self.tables.cx.symbol(name));
        }
        if code == FUNCTION {
            let _preferred_alignment = operands.optional();
        }
        let is_defined = global.as_function().is_some_and(|info| info.defined);
        let ty = Type::ptr(global.address_space);
        if module.globals.find(name).is_some() {
            return corrupt("two globals have one name");
        }
        let id = module.globals.add(global);
        self.headers.values.push((id.into(), ty));
        self.headers.definitions.extend(is_defined.then_some(id));
        Ok(())
    }

    /// A placeholder for the constant with one less than this id, or none for zero.
    fn operand(&mut self, id: u64) -> Option<Value> {
        self.headers.operands.push(id.checked_sub(1)?);
        Some(Value::NONE)
    }

    fn variable(&mut self, global: &mut Global, operands: &mut Operands) -> Result<()> {
        const EXPLICIT_TYPE: u64 = 2;
        let bits = operands.next()?;
        if bits & EXPLICIT_TYPE == 0 {
            return unsupported("a variable does not state its type");
        }
        if !load::can_be_variable(global.value_type) {
            return corrupt("a variable has a type that none can have");
        }
        global.address_space = address_space(bits >> 2)?;
        let initializer = self.operand(operands.next()?);
        set_linkage(global, operands.next()?)?;
        self.placement(global, operands)?;
        global.thread_local = entry(ThreadLocal::ALL, operands.or_zero(), "a thread-local model")?;
        global.unnamed_addr = entry(UnnamedAddr::ALL, operands.or_zero(), "a kind of unnamed_addr")?;
        let externally_initialized = operands.or_zero() != 0;
        self.storage(global, operands)?;
        global.attrs = self.tables.attribute_list(operands.or_zero())?;
        global.dso_local = operands.or_zero() != 0;
        let info =
            VariableInfo { initializer, is_constant: bits & 1 != 0, externally_initialized, ..VariableInfo::default() };
        global.kind = GlobalKind::Variable(info);
        Ok(())
    }

    fn function(&mut self, global: &mut Global, operands: &mut Operands) -> Result<()> {
        let cx = &self.tables.cx;
        let convention = operands.next()?;
        if !global.value_type.is_function() || convention > calling_convention::MAX.into() {
            return corrupt("a function has an invalid type or calling convention");
        }
        let defined = operands.next()? == 0;
        set_linkage(global, operands.next()?)?;
        global.attrs = self.tables.attribute_list(operands.next()?)?;
        self.placement(global, operands)?;
        if let Some(bytes) = cx.fn_attrs(global.attrs).int(Attr::Align) {
            global.align = Align::new(bytes);
            global.attrs = cx.remove_attr(global.attrs, AttrPos::Function, Attr::Align);
        }
        let gc = optional_entry(&self.collectors, operands.or_zero(), "a garbage collector")?.unwrap_or_default();
        global.unnamed_addr = entry(UnnamedAddr::ALL, operands.or_zero(), "a kind of unnamed_addr")?;
        let prologue = operands.or_zero();
        self.storage(global, operands)?;
        let (prefix, personality) = (operands.or_zero(), operands.or_zero());
        let [personality, prefix, prologue] = [personality, prefix, prologue].map(|id| self.operand(id));
        global.dso_local = operands.or_zero() != 0;
        global.address_space = operands.optional().map_or(Ok(cx.data_layout().program_space), address_space)?;
        let calling_convention = convention as u16;
        global.kind =
            GlobalKind::Function(FunctionInfo { calling_convention, defined, gc, personality, prefix, prologue });
        Ok(())
    }

    fn indirect_symbol(&mut self, global: &mut Global, is_alias: bool, operands: &mut Operands) -> Result<()> {
        global.address_space = address_space(operands.next()?)?;
        self.headers.operands.push(operands.next()?);
        global.kind = if is_alias { GlobalKind::Alias(Value::NONE) } else { GlobalKind::IFunc(Value::NONE) };
        set_linkage(global, operands.next()?)?;
        global.visibility = entry(Visibility::ALL, operands.or_zero(), "a visibility")?;
        if is_alias {
            global.dll_storage = entry(DllStorage::ALL, operands.or_zero(), "a storage class")?;
            global.thread_local = entry(ThreadLocal::ALL, operands.or_zero(), "a thread-local model")?;
            global.unnamed_addr = entry(UnnamedAddr::ALL, operands.or_zero(), "a kind of unnamed_addr")?;
        }
        global.dso_local = operands.or_zero() != 0;
        Ok(())
    }

    /// The alignment, the section and the visibility.
    fn placement(&self, global: &mut Global, operands: &mut Operands) -> Result<()> {
        global.align = alignment(operands.next()?)?;
        global.section = optional_entry(&self.sections, operands.next()?, "a section")?.unwrap_or_default();
        global.visibility = entry(Visibility::ALL, operands.or_zero(), "a visibility")?;
        Ok(())
    }

    /// The storage class and the comdat.
    fn storage(&self, global: &mut Global, operands: &mut Operands) -> Result<()> {
        global.dll_storage = entry(DllStorage::ALL, operands.or_zero(), "a storage class")?;
        global.comdat = optional_entry(&self.comdats, operands.or_zero(), "a comdat")?;
        Ok(())
    }
}

fn set_linkage(global: &mut Global, code: u64) -> Result<()> {
    let Some(row) = LINKAGES.iter().find(|row| row.0 == code) else {
        return unsupported(format!("linkage {code} is not known"));
    };
    global.linkage = row.1;
    Ok(())
}

/// Fills in the initializers and the other constants of the headers, now that they are read.
pub fn set_operands(module: &mut Module, ids: &[u64], values: &ValueTable) -> Result<()> {
    let mut ids = Operands(ids);
    for global in module.globals.ids().to_vec() {
        let global = &mut module.globals[global];
        let wanted = global.as_variable().map(|_| global.value_type);
        for operand in global.operands_mut() {
            let (value, ty) = values.constant(ids.next()?)?;
            if wanted.is_some_and(|wanted| wanted != ty) {
                return corrupt("an initializer does not have the type of its variable");
            }
            *operand = value;
        }
    }
    Ok(())
}
