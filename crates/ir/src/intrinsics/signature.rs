//! The types of intrinsics, and the suffixes that overloaded types add to their names.

use smallvec::SmallVec;

use super::Intrinsic;
use crate::{Context, Type, TypeData, TypeKind};

/// The type of a result or parameter. Each `Any…` introduces the next overloaded type, counting from the result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Void,
    Int(u32),
    Double,
    Ptr,
    Metadata,
    Token,
    /// Further arguments of any type.
    VarArgs,
    Any,
    AnyInt,
    AnyFloat,
    AnyPtr,
    AnyVector,
    /// The overloaded type with this index.
    Same(usize),
    /// An `i1` for each lane of an overloaded type.
    Mask(usize),
    /// The element of an overloaded vector type.
    Element(usize),
    Pair(&'static Shape, &'static Shape),
}

impl Shape {
    fn overload_count(self) -> usize {
        match self {
            Self::Any | Self::AnyInt | Self::AnyFloat | Self::AnyPtr | Self::AnyVector => 1,
            Self::Pair(first, second) => first.overload_count() + second.overload_count(),
            _ => 0,
        }
    }

    /// Appends the overloaded types in `ty`; fails if one is of the wrong class.
    fn collect(self, cx: &Context, ty: Type, overloads: &mut SmallVec<Type, 4>) -> Option<()> {
        let fits = match self {
            Self::Any => true,
            Self::AnyInt => cx.scalar_type(ty).is_int(),
            Self::AnyFloat => cx.scalar_type(ty).is_float(),
            Self::AnyPtr => cx.scalar_type(ty).is_ptr(),
            Self::AnyVector => ty.is_vector(),
            Self::Pair(first, second) => {
                let &[a, b] = cx.fields(ty) else { return None };
                return first.collect(cx, a, overloads).and_then(|()| second.collect(cx, b, overloads));
            }
            _ => return Some(()),
        };
        fits.then(|| overloads.push(ty))
    }

    /// `next` is the index of the first overloaded type that has not been introduced.
    fn instantiate(self, cx: &Context, overloads: &[Type], next: &mut usize) -> Type {
        match self {
            Self::Void | Self::VarArgs => Type::VOID,
            Self::Int(width) => Type::int(width),
            Self::Double => Type::DOUBLE,
            Self::Ptr => Type::PTR,
            Self::Metadata => Type::METADATA,
            Self::Token => Type::TOKEN,
            Self::Any | Self::AnyInt | Self::AnyFloat | Self::AnyPtr | Self::AnyVector => {
                *next += 1;
                overloads[*next - 1]
            }
            Self::Same(index) => overloads[index],
            Self::Mask(index) => cx.with_scalar_type(overloads[index], Type::I1),
            Self::Element(index) => cx.scalar_type(overloads[index]),
            Self::Pair(first, second) => {
                let fields = [first, second].map(|shape| shape.instantiate(cx, overloads, next));
                cx.struct_type(&fields, false)
            }
        }
    }
}

impl Intrinsic {
    /// How many types its name carries.
    pub fn overload_count(self) -> usize {
        self.row().result.overload_count() + self.row().params.iter().map(|shape| shape.overload_count()).sum::<usize>()
    }

    pub fn result_type(self, cx: &Context, overloads: &[Type]) -> Type {
        self.row().result.instantiate(cx, overloads, &mut 0)
    }

    pub fn function_type(self, cx: &Context, overloads: &[Type]) -> Type {
        let row = self.row();
        let mut next = 0;
        let result = row.result.instantiate(cx, overloads, &mut next);
        let fixed = row.params.trim_suffix(&[Shape::VarArgs]);
        let params: SmallVec<Type, 6> = fixed.iter().map(|shape| shape.instantiate(cx, overloads, &mut next)).collect();
        cx.function_type(result, &params, fixed.len() != row.params.len())
    }

    /// The overloaded types at which it has the function type `ty`, or `None` if that is not a signature of it.
    pub fn overloads(self, cx: &Context, ty: Type) -> Option<SmallVec<Type, 4>> {
        let (result, params, _) = cx.signature(ty);
        let mut overloads = SmallVec::new();
        self.row().result.collect(cx, result, &mut overloads)?;
        for (shape, &param) in self.row().params.iter().zip(params) {
            shape.collect(cx, param, &mut overloads)?;
        }
        (overloads.len() == self.overload_count() && self.function_type(cx, &overloads) == ty).then_some(overloads)
    }

    pub fn mangled_name(self, cx: &Context, overloads: &[Type]) -> Vec<u8> {
        let mut name = self.name().as_bytes().to_vec();
        for &ty in overloads {
            name.push(b'.');
            mangle_type(cx, ty, &mut name);
        }
        name
    }
}

/// Appends the spelling of `ty` in the name of an intrinsic.
pub fn mangle_type(cx: &Context, ty: Type, name: &mut Vec<u8>) {
    let Some(data) = cx.type_data(ty) else {
        let word = match ty.kind() {
            TypeKind::Int => format!("i{}", ty.int_width().unwrap_or(0)),
            TypeKind::Ptr => format!("p{}", ty.address_space().unwrap_or(0)),
            TypeKind::Float => ty.float_kind().map_or("", |kind| FLOAT_SUFFIXES[kind as usize]).into(),
            TypeKind::Metadata => "Metadata".into(),
            TypeKind::X86Amx => "x86amx".into(),
            _ => "isVoid".into(),
        };
        return name.extend(word.bytes());
    };
    let nest = |name: &mut Vec<u8>, open: &str, inner: &[Type], close: &str| {
        name.extend(open.bytes());
        inner.iter().for_each(|&inner| mangle_type(cx, inner, name));
        name.extend(close.bytes());
    };
    match data {
        TypeData::Vector { element, len, scalable: true } => nest(name, &format!("nxv{len}"), &[*element], ""),
        TypeData::Vector { element, len, .. } => nest(name, &format!("v{len}"), &[*element], ""),
        TypeData::Array { element, len } => nest(name, &format!("a{len}"), &[*element], ""),
        TypeData::Struct { fields, .. } => nest(name, "sl_", fields, "s"),
        TypeData::NamedStruct { name: own } => name.extend([b"s_", cx.bytes(*own), b"s"].concat()),
        TypeData::Function { ret, params, variadic } => {
            nest(name, "f_", &[&[*ret], &**params].concat(), if *variadic { "varargf" } else { "f" });
        }
        TypeData::TargetExt { name: own, types, ints } => {
            name.extend([b"t", cx.bytes(*own)].concat());
            types.iter().for_each(|&inner| nest(name, "_", &[inner], ""));
            ints.iter().for_each(|int| name.extend(format!("_{int}").bytes()));
            name.push(b't');
        }
    }
}

/// In the order of [`FloatKind`](crate::FloatKind).
const FLOAT_SUFFIXES: [&str; 7] = ["f16", "bf16", "f32", "f64", "f80", "f128", "ppcf128"];
