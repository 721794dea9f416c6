//! The header of a function, a variable, an alias or an ifunc.

use crate::op::vocabulary;
use crate::{Align, AttrList, Md, MdKind, Symbol, Type, Value};

vocabulary! {
    Linkage {
        External = "external", AvailableExternally = "available_externally", LinkOnce = "linkonce",
        LinkOnceOdr = "linkonce_odr", Weak = "weak", WeakOdr = "weak_odr", Appending = "appending",
        Internal = "internal", Private = "private", ExternWeak = "extern_weak", Common = "common",
    }
}

impl Linkage {
    /// No other module can name it.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// The definition may go when nothing here uses it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::AvailableExternally | Self::LinkOnce | Self::LinkOnceOdr)
    }

    /// The linker may replace it with anything.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::ExternWeak | Self::Common)
    }

    /// The linker may pick a copy from the same source that is optimized differently.
    pub fn is_one_of_many(self) -> bool {
        matches!(self, Self::AvailableExternally | Self::LinkOnceOdr | Self::WeakOdr)
    }
}

vocabulary! {
    Visibility { Default = "default", Hidden = "hidden", Protected = "protected", }
}

vocabulary! {
    DllStorage { Default = "", Import = "dllimport", Export = "dllexport", }
}

vocabulary! {
    UnnamedAddr { No = "", Global = "unnamed_addr", Local = "local_unnamed_addr", }
}

vocabulary! {
    ThreadLocal {
        No = "", GeneralDynamic = "", LocalDynamic = "localdynamic", InitialExec = "initialexec",
        LocalExec = "localexec",
    }
}

vocabulary! {
    ComdatKind {
        Any = "any", ExactMatch = "exactmatch", Largest = "largest", NoDeduplicate = "nodeduplicate",
        SameSize = "samesize",
    }
}

#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    pub calling_convention: u16,
    /// Whether the module has a body for it; [`Module::set_body`](crate::Module::set_body) keeps this right.
    pub defined: bool,
    pub gc: Symbol,
    pub personality: Option<Value>,
    pub prefix: Option<Value>,
    pub prologue: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct VariableInfo {
    /// `None` for a declaration.
    pub initializer: Option<Value>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub code_model: Symbol,
    pub no_sanitize_address: bool,
    pub no_sanitize_hwaddress: bool,
    pub sanitize_memtag: bool,
    pub sanitize_address_dyninit: bool,
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Function(FunctionInfo),
    Variable(VariableInfo),
    /// With its aliasee.
    Alias(Value),
    /// With its resolver.
    IFunc(Value),
    /// What is left of a removed global. Only metadata may still name it, and is written as null there.
    Removed,
}

/// Absent strings are [`Symbol::EMPTY`].
#[derive(Clone, Debug)]
pub struct Global {
    /// Change it with [`Globals::rename`](crate::Globals::rename).
    pub name: Symbol,
    pub kind: GlobalKind,
    /// The function type, or the type of the contents.
    pub value_type: Type,
    /// Fixed once the global is added, except through [`Globals::replace`](crate::Globals::replace).
    pub address_space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dll_storage: DllStorage,
    pub unnamed_addr: UnnamedAddr,
    pub thread_local: ThreadLocal,
    /// As marked; see [`Global::is_dso_local`].
    pub dso_local: bool,
    pub align: Option<Align>,
    pub section: Symbol,
    pub partition: Symbol,
    /// The name of an entry of [`Module::comdats`](crate::Module::comdats).
    pub comdat: Option<Symbol>,
    /// A variable uses only the function slot.
    pub attrs: AttrList,
    /// A kind may occur more than once.
    pub metadata: Vec<(MdKind, Md)>,
}

impl Global {
    /// With external linkage, and every other property at its default.
    pub fn new(name: Symbol, value_type: Type, kind: GlobalKind) -> Self {
        Self {
            name,
            kind,
            value_type,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dll_storage: DllStorage::Default,
            unnamed_addr: UnnamedAddr::No,
            thread_local: ThreadLocal::No,
            dso_local: false,
            align: None,
            section: Symbol::EMPTY,
            partition: Symbol::EMPTY,
            comdat: None,
            attrs: AttrList::EMPTY,
            metadata: Vec::new(),
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&FunctionInfo> {
        if let GlobalKind::Function(info) = &self.kind { Some(info) } else { None }
    }

    pub fn as_function_mut(&mut self) -> Option<&mut FunctionInfo> {
        if let GlobalKind::Function(info) = &mut self.kind { Some(info) } else { None }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&VariableInfo> {
        if let GlobalKind::Variable(info) = &self.kind { Some(info) } else { None }
    }

    pub fn as_variable_mut(&mut self) -> Option<&mut VariableInfo> {
        if let GlobalKind::Variable(info) = &mut self.kind { Some(info) } else { None }
    }

    #[inline]
    pub fn is_function(&self) -> bool {
        self.as_function().is_some()
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.kind, GlobalKind::Removed)
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(info) => !info.defined,
            GlobalKind::Variable(info) => info.initializer.is_none(),
            _ => false,
        }
    }

    /// Whether linkage or visibility make `dso_local` go without saying.
    pub fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local() || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    pub fn is_dso_local(&self) -> bool {
        self.dso_local || self.is_implicitly_dso_local()
    }

    /// The first attachment of a kind.
    pub fn attachment(&self, kind: MdKind) -> Option<Md> {
        self.metadata.iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// The constants that the header holds.
    pub fn operands(&self) -> impl Iterator<Item = Value> + use<> {
        let slots = match &self.kind {
            GlobalKind::Function(info) => [info.personality, info.prefix, info.prologue],
            GlobalKind::Variable(info) => [info.initializer, None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
            GlobalKind::Removed => [None; 3],
        };
        slots.into_iter().flatten()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let slots = match &mut self.kind {
            GlobalKind::Function(info) => [info.personality.as_mut(), info.prefix.as_mut(), info.prologue.as_mut()],
            GlobalKind::Variable(info) => [info.initializer.as_mut(), None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(target), None, None],
            GlobalKind::Removed => [None, None, None],
        };
        slots.into_iter().flatten()
    }
}
