//! The headers of functions, variables, aliases and ifuncs.

use ferropt_ir::attributes::calling_convention;
use ferropt_ir::{
    Attr, Context, DllStorage, Env, FunctionInfo, Global, GlobalId, GlobalKind, Linkage, MdKind, Type, TypeData,
    UnnamedAddr, Value, VariableInfo, Visibility,
};
use rustc_hash::FxHashSet;

use crate::function::Checker;
use crate::{Check, calls};

impl Checker<'_> {
    pub(crate) fn header(&mut self, env: Env) -> Check {
        let global = env.function;
        check_linkage(global)?;
        check_attachments(self.cx, global)?;
        let lists_globals = self.globals.has_reserved_name(env.id);
        for operand in global.operands().filter(|_| !lists_globals) {
            self.constant(operand)?;
        }
        match &global.kind {
            GlobalKind::Function(info) => self.function_header(env, info),
            GlobalKind::Variable(info) => self.variable(global, info),
            GlobalKind::Alias(target) => self.alias(env.id, *target),
            GlobalKind::IFunc(resolver) => self.ifunc(global, *resolver),
            GlobalKind::Removed => Ok(()),
        }
    }

    fn function_header(&mut self, env: Env, info: &FunctionInfo) -> Check {
        let (cx, global) = (self.cx, env.function);
        ensure!(global.value_type.is_function(), "it has no function type");
        let (result, params, variadic) = cx.signature(global.value_type);
        if self.is_intrinsic(env.id) {
            ensure!(!info.defined, "an intrinsic cannot be defined");
            self.valid_sets.check_list(cx, global.attrs, global.value_type, true)?;
        } else if self.valid_headers.insert((global.attrs, global.value_type)) {
            self.valid_sets.check_list(cx, global.attrs, global.value_type, false)?;
            calls::check_ordinary_signature(cx, global.value_type)?;
            ensure!(cx.param_attr_sets(global.attrs).len() <= params.len(), "an attribute follows the last parameter");
            ensure!(!env.has(Attr::Builtin), "'builtin' applies only to calls");
            let returns_in_memory = cx.param_with_attr(global.attrs, Attr::StructRet).is_some();
            ensure!(!returns_in_memory || result.is_void(), "a function with 'sret' returns void");
        }
        ensure!(global.linkage != Linkage::Common, "a function cannot be common");
        ensure!(
            !env.has(Attr::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
            "'jumptable' needs 'unnamed_addr'"
        );
        ensure!(info.defined || info.personality.is_none(), "a declaration cannot have a personality");
        match calling_convention::name(info.calling_convention).unwrap_or_default() {
            "amdgpu_kernel" | "spir_kernel" | "amdgpu_cs_chain" | "amdgpu_cs_chain_preserve" => {
                ensure!(
                    result.is_void() && !variadic,
                    "its calling convention needs a void result and fixed parameters"
                );
            }
            "fastcc" | "coldcc" | "intel_ocl_bicc" | "ptx_kernel" | "ptx_device" => {
                ensure!(!variadic, "its calling convention cannot be variadic");
            }
            "x86_intrcc" => {
                ensure!(params.is_empty() || env.param_attrs(0).has(Attr::ByVal), "the frame must be 'byval'")
            }
            _ => {}
        }
        Ok(())
    }

    fn variable(&self, global: &Global, info: &VariableInfo) -> Check {
        let (cx, ty) = (self.cx, global.value_type);
        ensure!(!is_scalable(cx, ty), "a global cannot have a scalable type");
        if let Some(initializer) = info.initializer {
            ensure!(cx.const_type(initializer) == ty, "the initializer has the wrong type");
            ensure!(cx.is_sized(ty), "the initializer has no size");
            if global.linkage == Linkage::Common {
                let fits = cx.is_zero(initializer) && !info.is_constant && global.comdat.is_none();
                ensure!(fits, "a common variable must be zero, not constant, and in no comdat");
            }
        }
        let element = if ty.is_array() { cx.element_type(ty, 0) } else { None };
        match cx.bytes(global.name) {
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                let is_entry = |entry| matches!(cx.fields(entry), [Type::I32, function, data] if function.is_ptr() && data.is_ptr());
                ensure!(element.is_none_or(is_entry), "its elements must be a priority, a function and a pointer");
            }
            b"llvm.used" | b"llvm.compiler.used" => {
                ensure!(element.is_none_or(Type::is_ptr), "its elements must be pointers");
                let members = info.initializer.map_or(&[][..], |list| cx.const_operands(list));
                let is_member = |&member: &Value| {
                    self.strip_casts(member).as_global().is_some_and(|id| !self.globals[id].name.is_empty())
                };
                ensure!(members.iter().all(is_member), "its elements must be named globals");
            }
            _ => return Ok(()),
        }
        ensure!(info.initializer.is_none() || global.linkage == Linkage::Appending, "its linkage must be appending");
        Ok(())
    }

    fn strip_casts(&self, mut value: Value) -> Value {
        while let Some(expr) = self.cx.as_expr(value) {
            value = expr.operands[0];
        }
        value
    }

    fn alias(&self, id: GlobalId, target: Value) -> Check {
        let alias = &self.globals[id];
        let has_valid_linkage = !matches!(alias.linkage, Linkage::Appending | Linkage::ExternWeak | Linkage::Common);
        ensure!(has_valid_linkage, "an alias cannot have this linkage");
        ensure!(self.cx.const_type(target) == Type::ptr(alias.address_space), "the aliasee has the wrong type");
        ensure!(target.as_global().is_some() || self.cx.as_expr(target).is_some(), "the aliasee must be a global");
        let mut seen = FxHashSet::default();
        let mut pending = vec![target];
        while let Some(value) = pending.pop() {
            ensure!(value != id.into(), "aliases cannot form a cycle");
            if !seen.insert(value) {
                continue;
            }
            pending.extend(self.cx.const_operands(value));
            let Some(named) = value.as_global().map(|named| &self.globals[named]) else { continue };
            let is_defined = !named.is_declaration() && named.linkage != Linkage::AvailableExternally;
            ensure!(is_defined || alias.linkage == Linkage::AvailableExternally, "an alias must name a definition");
            if let GlobalKind::Alias(next) = named.kind {
                ensure!(!named.linkage.is_interposable(), "an alias cannot name an interposable alias");
                pending.push(next);
            }
        }
        Ok(())
    }

    fn ifunc(&self, global: &Global, resolver: Value) -> Check {
        let invalid = [Linkage::Appending, Linkage::ExternWeak, Linkage::Common, Linkage::AvailableExternally];
        ensure!(!invalid.contains(&global.linkage), "an ifunc cannot have this linkage");
        let is_resolver = self.strip_casts(resolver).as_global().is_some_and(|id| {
            let resolver = &self.globals[id];
            match &resolver.kind {
                GlobalKind::Function(info) => info.defined && self.cx.signature(resolver.value_type).0.is_ptr(),
                kind => matches!(kind, GlobalKind::Alias(_)),
            }
        });
        ensure!(is_resolver, "the resolver must be a defined function that returns a pointer");
        Ok(())
    }
}

fn check_linkage(global: &Global) -> Check {
    if global.is_declaration() {
        ensure!(
            matches!(global.linkage, Linkage::External | Linkage::ExternWeak),
            "a declaration cannot have this linkage"
        );
    }
    let is_defined_elsewhere = global.is_declaration() || global.linkage == Linkage::AvailableExternally;
    ensure!(!is_defined_elsewhere || global.comdat.is_none(), "a declaration cannot be in a comdat");
    if global.linkage == Linkage::Appending {
        ensure!(global.as_variable().is_some() && global.value_type.is_array(), "only arrays can be appending");
    }
    let has_default_visibility = global.visibility == Visibility::Default;
    ensure!(!global.linkage.is_local() || has_default_visibility, "a local symbol must have default visibility");
    match global.dll_storage {
        DllStorage::Default => {}
        DllStorage::Export => ensure!(global.visibility != Visibility::Hidden, "an exported symbol cannot be hidden"),
        DllStorage::Import => {
            ensure!(
                is_defined_elsewhere && has_default_visibility && !global.dso_local,
                "this symbol cannot be imported"
            );
        }
    }
    Ok(())
}

fn check_attachments(cx: &Context, global: &Global) -> Check {
    for &(kind, md) in &global.metadata {
        let operands = cx.md_operands(md);
        let constant_type = |index: usize| Some(cx.const_type(cx.md_as_value(*operands.get(index)?)?));
        let is_only = || global.metadata.iter().filter(|entry| entry.0 == kind).count() == 1;
        let fits = match kind {
            MdKind::PROF if global.is_function() => !global.is_declaration() && is_only(),
            MdKind::KCFI_TYPE if global.is_function() && !global.is_declaration() => {
                is_only() && operands.len() == 1 && constant_type(0) == Some(Type::I32)
            }
            MdKind::ASSOCIATED => operands.len() == 1 && constant_type(0).is_none_or(Type::is_ptr),
            MdKind::IMPLICIT_REF => operands.len() == 1 && constant_type(0).is_some_and(Type::is_ptr),
            MdKind::ABSOLUTE_SYMBOL => !operands.is_empty() && operands.len().is_multiple_of(2),
            _ => true,
        };
        ensure!(fits, "its !{} attachment is invalid", String::from_utf8_lossy(cx.md_kind_name(kind)));
    }
    Ok(())
}

fn is_scalable(cx: &Context, mut ty: Type) -> bool {
    while let Some(&TypeData::Array { element, .. }) = cx.type_data(ty) {
        ty = element;
    }
    ty.is_scalable_vector() || cx.fields(ty).iter().any(|field| field.is_scalable_vector())
}
