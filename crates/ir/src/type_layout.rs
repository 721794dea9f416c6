//! Sizes, alignments and field offsets of types, under the module's data layout.

use crate::data_layout::Alignments;
use crate::{Align, Context, Type, TypeData, TypeKind};

#[derive(Clone, Debug)]
pub(crate) struct TypeLayout {
    shape: Shape,
    /// In bytes, for structs.
    offsets: Box<[u64]>,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    /// Without the padding up to the alignment. `None` if it depends on `vscale`, or does not fit.
    bits: Option<u64>,
    align: Alignments,
}

impl Context {
    /// `None` for a type that has no size.
    #[inline]
    fn shape(&self, ty: Type) -> Option<Shape> {
        let layout = self.data_layout();
        let (bits, align) = match ty.kind() {
            TypeKind::Int => ty.int_width().map(|bits| (bits, layout.integer_align(bits)))?,
            TypeKind::Ptr => ty.address_space().map(|space| layout.pointer(space)).map(|it| (it.bits, it.align))?,
            TypeKind::Float => ty.float_kind().map(|kind| (kind.bits(), layout.float_align(kind.bits().into())))?,
            TypeKind::X86Amx => (8192, Alignments::both(Align::from_log2(6))),
            _ => return self.interned_layout(ty).map(|layout| layout.shape),
        };
        Some(Shape { bits: Some(bits.into()), align })
    }

    fn interned_layout(&self, ty: Type) -> Option<&TypeLayout> {
        self.type_entry(ty)?.layout.get_or_init(|| self.compute_layout(ty)).as_ref()
    }

    fn compute_layout(&self, ty: Type) -> Option<TypeLayout> {
        let shape = match *self.type_data(ty)? {
            TypeData::Vector { element, len, scalable } => {
                let Some(lane_bits) = self.size_in_bits(element) else {
                    return Some(TypeLayout { shape: self.shape(element)?, offsets: Box::default() });
                };
                let bits = lane_bits * u64::from(len);
                Shape { bits: (!scalable).then_some(bits), align: self.data_layout().vector_align(bits) }
            }
            TypeData::Array { element, len } => {
                let bits = self.alloc_size(element).and_then(|size| size.checked_mul(len)?.checked_mul(8));
                Shape { bits, align: self.shape(element)?.align }
            }
            TypeData::Struct { .. } | TypeData::NamedStruct { .. } => return self.compute_struct_layout(ty),
            // The target alone knows their size, so nothing here may rely on one.
            TypeData::TargetExt { .. } => Shape { bits: None, align: self.data_layout().pointer(0).align },
            TypeData::Function { .. } => return None,
        };
        Some(TypeLayout { shape, offsets: Box::default() })
    }

    fn compute_struct_layout(&self, ty: Type) -> Option<TypeLayout> {
        let (fields, packed) = self.struct_body(ty)?;
        let (mut size, mut largest) = (Some(0u64), Align::ONE);
        let mut offsets = Vec::with_capacity(fields.len());
        for &field in fields {
            let natural = self.shape(field)?.align.abi;
            let align = if packed { Align::ONE } else { natural };
            largest = largest.max(align);
            let offset = size.and_then(|size| size.checked_next_multiple_of(align.bytes()));
            offsets.extend(offset);
            size = offset.and_then(|offset| offset.checked_add(self.alloc_size(field)?));
        }
        let least = self.data_layout().aggregate;
        let abi = if packed { Align::ONE } else { largest.max(least.abi) };
        let bits = size.and_then(|size| size.checked_next_multiple_of(largest.bytes())?.checked_mul(8));
        let align = Alignments { abi, preferred: largest.max(least.preferred) };
        Some(TypeLayout { shape: Shape { bits, align }, offsets: offsets.into() })
    }

    /// Whether values of the type can be in memory. Scalable types can, though no size is known here.
    pub fn is_sized(&self, ty: Type) -> bool {
        self.shape(ty).is_some()
    }

    /// The bits of a value. Like the other sizes, `None` for unsized, scalable and target extension types.
    #[inline]
    pub fn size_in_bits(&self, ty: Type) -> Option<u64> {
        ty.int_width().map(u64::from).or_else(|| self.shape(ty)?.bits)
    }

    /// The bytes that a load or a store touches.
    #[inline]
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        self.size_in_bits(ty).map(|bits| bits.div_ceil(8))
    }

    /// The bytes from one element of an array to the next.
    #[inline]
    pub fn alloc_size(&self, ty: Type) -> Option<u64> {
        if ty == Type::I8 {
            return Some(1);
        }
        let shape = self.shape(ty)?;
        Some(shape.align.abi.round_up(shape.bits?.div_ceil(8)))
    }

    /// The bytes that a GEP's index counts in. `indexed` is the source type at position 0, and then an array, or a
    /// vector, whose lanes have no padding.
    #[inline]
    pub fn index_stride(&self, indexed: Type, position: usize) -> Option<u64> {
        match position {
            0 => self.alloc_size(indexed),
            _ if indexed.is_array() => self.alloc_size(self.element_type(indexed, 0)?),
            _ => self.size_in_bits(self.element_type(indexed, 0)?).filter(|bits| bits % 8 == 0).map(|bits| bits / 8),
        }
    }

    /// The elements of an array, or of a vector whose lanes lie where an array's would.
    #[inline]
    pub fn array_like_element(&self, ty: Type) -> Option<Type> {
        let element = self.element_type(ty, 0)?;
        (ty.is_array() || ty.is_fixed_vector() && self.size_in_bits(element)? == 8 * self.alloc_size(element)?)
            .then_some(element)
    }

    /// 1 for an unsized type.
    pub fn abi_align(&self, ty: Type) -> Align {
        self.shape(ty).map_or(Align::ONE, |shape| shape.align.abi)
    }

    pub fn preferred_align(&self, ty: Type) -> Align {
        self.shape(ty).map_or(Align::ONE, |shape| shape.align.preferred)
    }

    /// The byte offsets of a struct's fields, as far as they are fixed; empty for other types.
    #[inline]
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        self.interned_layout(ty).map_or(&[], |layout| &layout.offsets)
    }

    /// The width of offsets from a pointer, or from the lanes of a vector of pointers.
    #[inline]
    pub fn index_width(&self, pointer: Type) -> u32 {
        self.data_layout().pointer(self.scalar_type(pointer).address_space().unwrap_or(0)).index_bits
    }

    /// The integer, or vector of integers, as wide as `pointer`.
    pub fn int_ptr_type(&self, pointer: Type) -> Type {
        let bits = self.data_layout().pointer(self.scalar_type(pointer).address_space().unwrap_or(0)).bits;
        self.with_scalar_type(pointer, Type::int(bits))
    }
}
