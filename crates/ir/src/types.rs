//! Types. Scalars are encoded in the id; the rest are interned.

use std::fmt;
use std::sync::OnceLock;

use crate::type_layout::TypeLayout;
use crate::{Context, Symbol};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatKind {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

impl FloatKind {
    pub const ALL: [Self; 7] =
        [Self::Half, Self::BFloat, Self::Float, Self::Double, Self::X86Fp80, Self::Fp128, Self::PpcFp128];

    pub fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum TypeKind {
    Void,
    Int,
    Float,
    Ptr,
    Label,
    Metadata,
    Token,
    X86Amx,
    Vector,
    ScalableVector,
    Array,
    /// Literal or named.
    Struct,
    Function,
    TargetExt,
}

const KINDS: [TypeKind; 16] = {
    use TypeKind::*;
    [
        Void,
        Int,
        Float,
        Ptr,
        Label,
        Metadata,
        Token,
        X86Amx,
        Vector,
        ScalableVector,
        Array,
        Struct,
        Function,
        TargetExt,
        Void,
        Void,
    ]
};
const KIND_SHIFT: u32 = 28;

/// A kind, above a width, a float format, an address space or an index into the context.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Type(u32);

/// What an interned type consists of.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum TypeData {
    /// For a scalable vector, `len` is the least length.
    Vector {
        element: Type,
        len: u32,
        scalable: bool,
    },
    Array {
        element: Type,
        len: u64,
    },
    Struct {
        fields: Box<[Type]>,
        packed: bool,
    },
    /// Equal only to itself; its body is [`Context::struct_body`]. Types that text numbers have an empty name.
    NamedStruct {
        name: Symbol,
    },
    Function {
        ret: Type,
        params: Box<[Type]>,
        variadic: bool,
    },
    TargetExt {
        name: Symbol,
        types: Box<[Type]>,
        ints: Box<[u32]>,
    },
}

pub(crate) struct TypeEntry {
    data: TypeData,
    /// The fields of a named struct and whether they are packed; unset while it is opaque.
    body: OnceLock<(Box<[Type]>, bool)>,
    pub(crate) layout: OnceLock<Option<TypeLayout>>,
}

impl TypeEntry {
    fn new(data: TypeData) -> Self {
        Self { data, body: OnceLock::new(), layout: OnceLock::new() }
    }
}

impl Type {
    pub const VOID: Self = Self::new(TypeKind::Void, 0);
    pub const LABEL: Self = Self::new(TypeKind::Label, 0);
    pub const METADATA: Self = Self::new(TypeKind::Metadata, 0);
    pub const TOKEN: Self = Self::new(TypeKind::Token, 0);
    pub const X86_AMX: Self = Self::new(TypeKind::X86Amx, 0);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const FLOAT: Self = Self::float(FloatKind::Float);
    pub const DOUBLE: Self = Self::float(FloatKind::Double);
    pub const PTR: Self = Self::ptr(0);
    pub const MAX_INT_WIDTH: u32 = 1 << 23;
    pub const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;

    #[inline]
    const fn new(kind: TypeKind, payload: u32) -> Self {
        Self((kind as u32) << KIND_SHIFT | payload)
    }

    #[inline]
    const fn payload(self) -> u32 {
        self.0 & ((1 << KIND_SHIFT) - 1)
    }

    #[inline]
    const fn is(self, kind: TypeKind) -> bool {
        self.0 >> KIND_SHIFT == kind as u32
    }

    #[inline]
    pub const fn int(width: u32) -> Self {
        Self::new(TypeKind::Int, width)
    }

    #[inline]
    pub const fn float(kind: FloatKind) -> Self {
        Self::new(TypeKind::Float, kind as u32)
    }

    #[inline]
    pub const fn ptr(address_space: u32) -> Self {
        Self::new(TypeKind::Ptr, address_space)
    }

    #[inline]
    pub const fn kind(self) -> TypeKind {
        KINDS[(self.0 >> KIND_SHIFT) as usize]
    }

    #[inline]
    pub fn is_void(self) -> bool {
        self == Self::VOID
    }

    /// A scalar integer; see [`Context::scalar_type`] for vectors.
    #[inline]
    pub fn is_int(self) -> bool {
        self.is(TypeKind::Int)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.is(TypeKind::Float)
    }

    #[inline]
    pub fn is_ptr(self) -> bool {
        self.is(TypeKind::Ptr)
    }

    /// Fixed or scalable.
    #[inline]
    pub fn is_vector(self) -> bool {
        self.is(TypeKind::Vector) || self.is(TypeKind::ScalableVector)
    }

    #[inline]
    pub fn is_fixed_vector(self) -> bool {
        self.is(TypeKind::Vector)
    }

    #[inline]
    pub fn is_scalable_vector(self) -> bool {
        self.is(TypeKind::ScalableVector)
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.is(TypeKind::Array)
    }

    #[inline]
    pub fn is_struct(self) -> bool {
        self.is(TypeKind::Struct)
    }

    #[inline]
    pub fn is_aggregate(self) -> bool {
        self.is_array() || self.is_struct()
    }

    #[inline]
    pub fn is_function(self) -> bool {
        self.is(TypeKind::Function)
    }

    #[inline]
    pub fn int_width(self) -> Option<u32> {
        self.is_int().then_some(self.payload())
    }

    #[inline]
    pub fn float_kind(self) -> Option<FloatKind> {
        self.is_float().then(|| FloatKind::ALL[self.payload() as usize])
    }

    #[inline]
    pub fn address_space(self) -> Option<u32> {
        self.is_ptr().then_some(self.payload())
    }

    /// The index of an interned type, below [`Context::type_bound`], for dense side tables.
    #[inline]
    pub fn interned_index(self) -> Option<usize> {
        (self.0 >> KIND_SHIFT >= TypeKind::Vector as u32).then_some(self.payload() as usize)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}({})", self.kind(), self.payload())
    }
}

impl Context {
    fn intern_type(&self, kind: TypeKind, data: TypeData) -> Type {
        Type::new(kind, self.types.intern_with(&data, |known| known.data == data, || TypeEntry::new(data.clone())))
    }

    #[inline]
    pub(crate) fn type_entry(&self, ty: Type) -> Option<&TypeEntry> {
        ty.interned_index().map(|index| self.types.get(index as u32))
    }

    pub fn type_bound(&self) -> usize {
        self.types.len()
    }

    /// `None` for the types that their id describes whole.
    #[inline]
    pub fn type_data(&self, ty: Type) -> Option<&TypeData> {
        self.type_entry(ty).map(|entry| &entry.data)
    }

    pub fn vector_type(&self, element: Type, len: u32, scalable: bool) -> Type {
        let kind = if scalable { TypeKind::ScalableVector } else { TypeKind::Vector };
        self.intern_type(kind, TypeData::Vector { element, len, scalable })
    }

    pub fn array_type(&self, element: Type, len: u64) -> Type {
        self.intern_type(TypeKind::Array, TypeData::Array { element, len })
    }

    pub fn struct_type(&self, fields: &[Type], packed: bool) -> Type {
        self.intern_type(TypeKind::Struct, TypeData::Struct { fields: fields.into(), packed })
    }

    pub fn function_type(&self, ret: Type, params: &[Type], variadic: bool) -> Type {
        let is_same = |known: &TypeEntry| {
            matches!(&known.data, TypeData::Function { ret: known_ret, params: known_params, variadic: known_variadic }
                if (*known_ret, &**known_params, *known_variadic) == (ret, params, variadic))
        };
        let make = || TypeEntry::new(TypeData::Function { ret, params: params.into(), variadic });
        Type::new(TypeKind::Function, self.types.intern_with(&(ret, params, variadic), is_same, make))
    }

    pub fn target_ext_type(&self, name: Symbol, types: &[Type], ints: &[u32]) -> Type {
        self.intern_type(TypeKind::TargetExt, TypeData::TargetExt { name, types: types.into(), ints: ints.into() })
    }

    /// A new opaque struct. Whoever gives it a body must make sure that it does not contain itself.
    pub fn named_struct_type(&self, name: Symbol) -> Type {
        Type::new(TypeKind::Struct, self.types.push(TypeEntry::new(TypeData::NamedStruct { name })))
    }

    /// Returns false if the struct has a body already.
    pub fn set_struct_body(&self, named: Type, fields: &[Type], packed: bool) -> bool {
        self.type_entry(named).is_some_and(|entry| entry.body.set((fields.into(), packed)).is_ok())
    }

    /// The fields of a struct and whether they are packed; `None` for an opaque struct or another type.
    #[inline]
    pub fn struct_body(&self, ty: Type) -> Option<(&[Type], bool)> {
        let entry = self.type_entry(ty)?;
        match &entry.data {
            TypeData::Struct { fields, packed } => Some((fields, *packed)),
            _ => entry.body.get().map(|(fields, packed)| (&**fields, *packed)),
        }
    }

    /// Empty unless `ty` is a struct with a body.
    #[inline]
    pub fn fields(&self, ty: Type) -> &[Type] {
        self.struct_body(ty).map_or(&[], |body| body.0)
    }

    /// The result, the parameters and whether more may follow.
    ///
    /// # Panics
    /// If `ty` is not a function type.
    #[inline]
    pub fn signature(&self, ty: Type) -> (Type, &[Type], bool) {
        match self.type_data(ty) {
            Some(TypeData::Function { ret, params, variadic }) => (*ret, params, *variadic),
            _ => panic!("{ty:?} is not a function type"),
        }
    }

    /// The types directly inside a type: elements, fields, a result and then parameters.
    pub fn type_parts(&self, ty: Type) -> impl Iterator<Item = Type> {
        let (first, rest) = match self.type_data(ty) {
            Some(TypeData::Vector { element, .. } | TypeData::Array { element, .. }) => (Some(element), &[][..]),
            Some(TypeData::Function { ret, params, .. }) => (Some(ret), &**params),
            Some(TypeData::TargetExt { types, .. }) => (None, &**types),
            _ => (None, self.fields(ty)),
        };
        first.into_iter().chain(rest).copied()
    }

    /// The element type of a vector; any other type itself.
    #[inline]
    pub fn scalar_type(&self, ty: Type) -> Type {
        if ty.is_vector() { self.element_type(ty, 0).unwrap_or(ty) } else { ty }
    }

    /// The width of an integer, or of the lanes of an integer vector.
    #[inline]
    pub fn scalar_int_width(&self, ty: Type) -> Option<u32> {
        self.scalar_type(ty).int_width()
    }

    /// `scalar`, as a vector of the same length if `shape` is a vector.
    #[inline]
    pub fn with_scalar_type(&self, shape: Type, scalar: Type) -> Type {
        match shape.is_vector().then(|| self.type_data(shape)) {
            Some(Some(&TypeData::Vector { len, scalable, .. })) => self.vector_type(scalar, len, scalable),
            _ => scalar,
        }
    }

    /// The type of a field, or of any element of an array or vector: `index` is checked only for structs.
    #[inline]
    pub fn element_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.type_data(ty)? {
            TypeData::Vector { element, .. } | TypeData::Array { element, .. } => Some(*element),
            _ => self.fields(ty).get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// The number of elements of a struct, an array or a fixed vector.
    pub fn element_count(&self, ty: Type) -> Option<u64> {
        match self.type_data(ty)? {
            TypeData::Vector { len, scalable, .. } => (!scalable).then_some(u64::from(*len)),
            TypeData::Array { len, .. } => Some(*len),
            _ => self.struct_body(ty).map(|body| body.0.len() as u64),
        }
    }

    /// The length of a vector; for a scalable one, the least.
    pub fn lane_count(&self, ty: Type) -> Option<u32> {
        match self.type_data(ty)? {
            TypeData::Vector { len, .. } => Some(*len),
            _ => None,
        }
    }
}
