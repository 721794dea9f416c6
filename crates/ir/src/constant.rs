//! Constants. Each has one canonical form, so that equal constants are equal [`Value`]s.

use std::sync::atomic::Ordering::Relaxed;

use crate::{ApInt, Context, GlobalId, Intrinsic, Op, Symbol, Type, TypeKind, Value, ValueKind};

/// An interned constant. Small integers and the addresses of globals are not interned.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Const {
    /// A scalar that is too large or too oddly wide to be stored in the `Value`.
    Int(ApInt),
    /// A scalar, as its bits.
    Float(Type, u128),
    /// `null`, `zeroinitializer` or `none`; never a scalar integer or float.
    Zero(Type),
    Undef(Type),
    Poison(Type),
    /// A vector whose lanes are all one constant, which is not zero, `undef` or `poison`.
    Splat(Type, Value),
    /// A struct, array or fixed vector that no other variant describes.
    Aggregate(Type, Box<[Value]>),
    /// An array of plain numbers of 1, 2, 4 or 8 bytes, little-endian on every target, not all zero.
    Data(Type, Box<[u8]>),
    Expr(Box<ConstExpr>),
    /// `label` is the handle that the function keeps: see [`Body::labelled_block`](crate::Body::labelled_block).
    BlockAddress {
        function: Value,
        label: Symbol,
    },
    DsoLocalEquivalent(Value),
    NoCfi(Value),
    /// The pointer, the key, the discriminator, the address discriminator and the deactivation symbol.
    PtrAuth(Box<[Value]>),
    InlineAsm(Box<InlineAsm>),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ConstExpr {
    pub op: Op,
    pub operands: Box<[Value]>,
    /// A GEP's `inrange(start, end)`.
    pub in_range: Option<(i64, i64)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub function_type: Type,
    pub text: Symbol,
    pub constraints: Symbol,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub unwinds: bool,
}

impl Const {
    /// The constants directly inside this one.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Aggregate(_, operands) | Self::PtrAuth(operands) => operands,
            Self::Expr(expr) => &expr.operands,
            Self::Splat(_, one)
            | Self::BlockAddress { function: one, .. }
            | Self::DsoLocalEquivalent(one)
            | Self::NoCfi(one) => std::slice::from_ref(one),
            _ => &[],
        }
    }
}

/// Their `undef` and `poison` have fixed indices, after the null pointer's.
const COMMON_TYPES: [Type; 5] = [Type::PTR, Type::I64, Type::I32, Type::I8, Type::I1];

/// The bytes per element if arrays of this type are stored as [`Const::Data`].
pub fn data_element_size(element: Type) -> Option<usize> {
    let bits = element.int_width().or_else(|| element.float_kind().map(|kind| kind.bits()))?;
    matches!(bits, 8 | 16 | 32 | 64).then_some(bits as usize / 8)
}

impl Context {
    pub(crate) fn intern_well_known_constants(&self) {
        self.intern_constant(Const::Zero(Type::PTR));
        for ty in COMMON_TYPES {
            self.intern_constant(Const::Undef(ty));
            self.intern_constant(Const::Poison(ty));
        }
    }

    /// Interns as it is. For the variants that have a constructor here, use that: it picks the canonical form.
    pub fn intern_constant(&self, constant: Const) -> Value {
        Value::interned(self.constants.intern(constant))
    }

    pub fn constant_bound(&self) -> usize {
        self.constants.len()
    }

    /// `None` for all but interned constants.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Const> {
        value.interned_index().map(|index| self.constants.get(index as u32))
    }

    /// The type of a value that is not local; [`Body::ty`](crate::Body::ty) takes any.
    pub fn const_type(&self, value: Value) -> Type {
        if let Some(constant) = self.constant(value) {
            return match constant {
                Const::Int(int) => Type::int(int.width()),
                Const::Float(ty, _) | Const::Splat(ty, _) | Const::Aggregate(ty, _) | Const::Data(ty, _) => *ty,
                Const::Zero(ty) | Const::Undef(ty) | Const::Poison(ty) => *ty,
                Const::Expr(expr) => expr.op.ty,
                Const::InlineAsm(_) => Type::PTR,
                wrapper => self.const_type(wrapper.operands()[0]),
            };
        }
        match value.kind() {
            ValueKind::SmallInt(ty, _) => ty,
            ValueKind::Global(global) => Type::ptr(self.global_facts[global.index()].load(Relaxed) >> 8),
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Metadata(_) => Type::METADATA,
            local => panic!("{local:?} has a type only in its body"),
        }
    }

    /// The known intrinsic that a global declares.
    #[inline]
    pub fn intrinsic_of(&self, global: GlobalId) -> Option<Intrinsic> {
        Intrinsic::from_code(self.global_facts[global.index()].load(Relaxed) as u8)
    }

    /// An integer or a splat of one: `value` is truncated or sign-extended to the width.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        let Some(width) = ty.int_width() else { return self.int_splat(ty, value) };
        let unused = 64u32.saturating_sub(width);
        Value::small_int(width, value << unused >> unused).unwrap_or_else(|| self.large_int(width, value))
    }

    fn int_splat(&self, ty: Type, value: i64) -> Value {
        assert!(ty.is_vector(), "{ty:?} is not an integer type");
        self.splat(ty, self.int(self.scalar_type(ty), value))
    }

    fn large_int(&self, width: u32, value: i64) -> Value {
        self.intern_constant(Const::Int(ApInt::from_i64(width, value)))
    }

    /// An integer or a splat of one: `value` is truncated or zero-extended to the width.
    #[inline]
    pub fn uint(&self, ty: Type, value: u64) -> Value {
        match self.scalar_int_width(ty) {
            Some(width) if width > 64 => self.ap_int(ty, ApInt::new(width, value)),
            _ => self.int(ty, value as i64),
        }
    }

    /// An integer or a splat of one, as wide as `value`.
    #[inline]
    pub fn ap_int(&self, ty: Type, value: ApInt) -> Value {
        debug_assert_eq!(self.scalar_int_width(ty), Some(value.width()));
        let small = value.to_i64().and_then(|signed| Value::small_int(value.width(), signed));
        self.splat(ty, small.unwrap_or_else(|| self.intern_constant(Const::Int(value))))
    }

    /// A float or a splat of one, from its bits.
    pub fn float(&self, ty: Type, bits: u128) -> Value {
        self.splat(ty, self.intern_constant(Const::Float(self.scalar_type(ty), bits)))
    }

    /// The value of all zero bits, of any type.
    #[inline]
    pub fn zero(&self, ty: Type) -> Value {
        match ty.kind() {
            TypeKind::Int => self.int(ty, 0),
            TypeKind::Float => self.intern_constant(Const::Float(ty, 0)),
            _ if ty == Type::PTR => Value::NULL,
            _ => self.intern_constant(Const::Zero(ty)),
        }
    }

    pub fn all_ones(&self, ty: Type) -> Value {
        self.int(ty, -1)
    }

    pub fn undef(&self, ty: Type) -> Value {
        let common = COMMON_TYPES.iter().position(|common| *common == ty);
        common.map_or_else(|| self.intern_constant(Const::Undef(ty)), |index| Value::interned(2 * index as u32 + 1))
    }

    pub fn poison(&self, ty: Type) -> Value {
        let common = COMMON_TYPES.iter().position(|common| *common == ty);
        common.map_or_else(|| self.intern_constant(Const::Poison(ty)), |index| Value::interned(2 * index as u32 + 2))
    }

    /// `scalar` in every lane of `ty`, or itself if `ty` is not a vector.
    #[inline]
    pub fn splat(&self, ty: Type, scalar: Value) -> Value {
        if !ty.is_vector() {
            return scalar;
        }
        self.uniform(ty, &[scalar]).unwrap_or_else(|| self.intern_constant(Const::Splat(ty, scalar)))
    }

    /// The zero, `poison` or `undef` of `ty`, if all elements are that.
    fn uniform(&self, ty: Type, elements: &[Value]) -> Option<Value> {
        if elements.iter().all(|element| self.is_zero(*element)) {
            Some(self.zero(ty))
        } else if elements.iter().all(|element| self.is_poison(*element)) {
            Some(self.poison(ty))
        } else {
            let is_undef = |element: &Value| matches!(self.constant(*element), Some(Const::Undef(_)));
            elements.iter().all(is_undef).then(|| self.undef(ty))
        }
    }

    /// A struct, an array or a fixed vector.
    pub fn aggregate(&self, ty: Type, elements: &[Value]) -> Value {
        if let Some(uniform) = self.uniform(ty, elements) {
            return uniform;
        }
        if ty.is_vector() && elements.iter().all(|element| *element == elements[0]) {
            return self.intern_constant(Const::Splat(ty, elements[0]));
        }
        let data = ty.is_array().then(|| self.pack(self.element_type(ty, 0)?, elements)).flatten();
        self.intern_constant(data.map_or_else(|| Const::Aggregate(ty, elements.into()), |data| Const::Data(ty, data)))
    }

    fn pack(&self, element: Type, elements: &[Value]) -> Option<Box<[u8]>> {
        let size = data_element_size(element)?;
        let mut bytes = Vec::with_capacity(size * elements.len());
        for &value in elements {
            let bits = if element.is_int() { self.as_u64(value)? } else { self.as_float(value)? as u64 };
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        Some(bytes.into())
    }

    /// An array from the little-endian bytes of its elements, which [`data_element_size`] must accept.
    pub fn data(&self, ty: Type, bytes: &[u8]) -> Value {
        if bytes.iter().all(|byte| *byte == 0) {
            return self.zero(ty);
        }
        self.intern_constant(Const::Data(ty, bytes.into()))
    }

    /// A constant expression, not folded.
    pub fn expr(&self, op: Op, operands: &[Value]) -> Value {
        self.intern_constant(Const::Expr(Box::new(ConstExpr { op, operands: operands.into(), in_range: None })))
    }

    /// The same constant around other [`Const::operands`] of the same types, not folded.
    pub fn with_const_operands(&self, value: Value, operands: &[Value]) -> Value {
        let rebuilt = match self.constant(value) {
            Some(Const::Splat(ty, _)) => return self.splat(*ty, operands[0]),
            Some(Const::Aggregate(ty, _)) => return self.aggregate(*ty, operands),
            Some(Const::Expr(expr)) => Const::Expr(Box::new(ConstExpr { operands: operands.into(), ..**expr })),
            Some(Const::BlockAddress { label, .. }) => Const::BlockAddress { function: operands[0], label: *label },
            Some(Const::DsoLocalEquivalent(_)) => Const::DsoLocalEquivalent(operands[0]),
            Some(Const::NoCfi(_)) => Const::NoCfi(operands[0]),
            Some(Const::PtrAuth(_)) => Const::PtrAuth(operands.into()),
            _ => return value,
        };
        self.intern_constant(rebuilt)
    }

    #[inline]
    pub fn const_operands(&self, value: Value) -> &[Value] {
        self.constant(value).map_or(&[], Const::operands)
    }

    #[inline]
    pub fn as_expr(&self, value: Value) -> Option<&ConstExpr> {
        match self.constant(value)? {
            Const::Expr(expr) => Some(expr),
            _ => None,
        }
    }

    /// A scalar integer constant.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<ApInt> {
        if let Some((width, signed)) = value.as_small_int() {
            return Some(ApInt::from_i64(width, signed));
        }
        match self.constant(value)? {
            Const::Int(int) => Some(int.clone()),
            _ => None,
        }
    }

    /// A scalar integer constant, zero-extended, if it fits.
    #[inline]
    pub fn as_u64(&self, value: Value) -> Option<u64> {
        match value.as_small_int() {
            Some((width @ ..=64, signed)) => Some(signed as u64 & u64::MAX >> (64 - width)),
            Some((_, signed)) => u64::try_from(signed).ok(),
            None => self.as_int(value)?.to_u64(),
        }
    }

    /// A scalar integer constant, sign-extended, if it fits.
    #[inline]
    pub fn as_i64(&self, value: Value) -> Option<i64> {
        value.as_small_int().map(|small| small.1).or_else(|| self.as_int(value)?.to_i64())
    }

    /// The bits of a scalar float constant.
    pub fn as_float(&self, value: Value) -> Option<u128> {
        match self.constant(value)? {
            Const::Float(_, bits) => Some(*bits),
            _ => None,
        }
    }

    /// The constant in every lane of a vector that has one; any other value itself.
    #[inline]
    pub fn unsplat(&self, value: Value) -> Value {
        match self.constant(value) {
            Some(Const::Splat(_, scalar)) => *scalar,
            Some(Const::Zero(ty)) if ty.is_vector() => self.zero(self.scalar_type(*ty)),
            _ => value,
        }
    }

    /// An integer constant, or a vector with one in every lane.
    #[inline]
    pub fn as_splat_int(&self, value: Value) -> Option<ApInt> {
        self.as_int(self.unsplat(value))
    }

    /// Whether all bits are known to be zero; -0.0 is not.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match self.constant(value) {
            Some(Const::Int(int)) => int.is_zero(),
            Some(constant) => matches!(constant, Const::Zero(_) | Const::Float(_, 0)),
            None => matches!(value.as_small_int(), Some((_, 0))),
        }
    }

    /// The integer 1, or a splat of it.
    #[inline]
    pub fn is_one(&self, value: Value) -> bool {
        self.as_splat_int(value).is_some_and(|int| int.is_one())
    }

    /// The integer -1, or a splat of it.
    #[inline]
    pub fn is_all_ones(&self, value: Value) -> bool {
        self.as_splat_int(value).is_some_and(|int| int.is_all_ones())
    }

    #[inline]
    pub fn is_poison(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Const::Poison(_)))
    }

    /// `undef` or `poison`, as a whole.
    #[inline]
    pub fn is_undef_or_poison(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Const::Undef(_) | Const::Poison(_)))
    }

    /// An element of a constant struct, array or vector; `None` out of bounds, and for an expression.
    pub fn element(&self, value: Value, index: u64) -> Option<Value> {
        let constant = self.constant(value)?;
        let ty = self.const_type(value);
        let element = self.element_type(ty, index)?;
        if index >= self.element_count(ty).or_else(|| self.lane_count(ty).map(u64::from))? {
            return None;
        }
        match constant {
            Const::Zero(_) => Some(self.zero(element)),
            Const::Undef(_) => Some(self.undef(element)),
            Const::Poison(_) => Some(self.poison(element)),
            Const::Splat(_, scalar) => Some(*scalar),
            Const::Aggregate(_, elements) => elements.get(index as usize).copied(),
            Const::Data(_, bytes) => {
                let size = data_element_size(element)?;
                let mut word = [0; 8];
                word[..size].copy_from_slice(&bytes[index as usize * size..][..size]);
                let bits = u64::from_le_bytes(word);
                Some(if element.is_int() { self.uint(element, bits) } else { self.float(element, bits.into()) })
            }
            _ => None,
        }
    }
}
