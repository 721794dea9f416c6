//! Types.

use ferropt_ir::{Type, TypeData, TypeKind};

use super::{Printer, Spelled};

impl Printer<'_> {
    #[inline]
    pub(super) fn ty(&mut self, ty: Type) {
        match ty {
            Type::PTR => _ = self.out.str("ptr"),
            Type::I64 => _ = self.out.str("i64"),
            Type::I32 => _ = self.out.str("i32"),
            _ => self.uncommon_type(ty),
        }
    }

    fn uncommon_type(&mut self, ty: Type) {
        match ty.kind() {
            TypeKind::Int => _ = self.out.str("i").unsigned(ty.int_width().unwrap_or(0)),
            TypeKind::Void => _ = self.out.str("void"),
            TypeKind::Float => _ = self.out.str(ty.float_kind().map_or("", |kind| kind.name())),
            TypeKind::Ptr => _ = self.out.str("ptr addrspace(").unsigned(ty.address_space().unwrap_or(0)).str(")"),
            TypeKind::Label => _ = self.out.str("label"),
            TypeKind::Metadata => _ = self.out.str("metadata"),
            TypeKind::Token => _ = self.out.str("token"),
            TypeKind::X86Amx => _ = self.out.str("x86_amx"),
            _ => self.spell_once(Spelled::Type(ty), |printer| printer.interned_type(ty)),
        }
    }

    fn interned_type(&mut self, ty: Type) {
        match self.cx.type_data(ty).expect("an interned type") {
            &TypeData::Vector { element, len, scalable } => {
                self.out.str("<").str_if(scalable, "vscale x ").unsigned(len).str(" x ");
                self.ty(element);
                self.out.str(">");
            }
            &TypeData::Array { element, len } => {
                self.out.str("[").unsigned(len).str(" x ");
                self.ty(element);
                self.out.str("]");
            }
            TypeData::Struct { .. } => self.struct_body(ty),
            &TypeData::NamedStruct { name } => {
                match self.numbering.struct_numbers.get(&ty) {
                    Some(&number) => self.out.str("%").unsigned(number),
                    None => self.out.str("%").name(self.cx.bytes(name)),
                };
            }
            TypeData::Function { ret, params, variadic } => {
                self.ty(*ret);
                self.out.str(" (");
                self.type_list(params);
                self.ellipsis(*variadic, params.len());
                self.out.str(")");
            }
            TypeData::TargetExt { name, types, ints } => {
                self.out.str("target(").quoted(self.cx.bytes(*name)).str_if(!types.is_empty(), ", ");
                self.type_list(types);
                for &int in ints {
                    self.out.str(", ").unsigned(int);
                }
                self.out.str(")");
            }
        }
    }

    pub(super) fn ellipsis(&mut self, variadic: bool, params: usize) {
        if variadic {
            self.out.comma(params).str("...");
        }
    }

    fn type_list(&mut self, types: &[Type]) {
        for (index, &ty) in types.iter().enumerate() {
            self.out.comma(index);
            self.ty(ty);
        }
    }

    pub(super) fn struct_body(&mut self, ty: Type) {
        let Some((fields, packed)) = self.cx.struct_body(ty) else {
            self.out.str("opaque");
            return;
        };
        self.in_braces(packed, fields.is_empty(), |printer| printer.type_list(fields));
    }

    /// The brackets of a struct type or constant around what `fields` prints.
    pub(super) fn in_braces(&mut self, packed: bool, is_empty: bool, fields: impl FnOnce(&mut Self)) {
        self.out.str_if(packed, "<").str("{").str_if(!is_empty, " ");
        fields(self);
        self.out.str_if(!is_empty, " ").str("}").str_if(packed, ">");
    }
}
