//! What the text reader and the bitcode reader share: limits, and the checks that building a module needs.
//!
//! A reader refuses what the data structures cannot hold. Everything else is the verifier's business.

use smallvec::SmallVec;

use crate::data_layout::DataLayoutError;
use crate::metadata::{Field, NodeFields, NodeKind, dwarf};
use crate::{
    Align, Const, Context, DebugLoc, DebugRecord, Flags, Md, Op, Opcode, RecordKind, Symbol, Target, Type, TypeKind,
    Value, upgrade,
};

/// How deep types, constants and metadata spelt in place may nest. Code may recurse on types and constants.
pub const MAX_NESTING: usize = 256;
/// The most digits of an integer in text. Converting them takes quadratic time.
pub const MAX_LITERAL_DIGITS: usize = 100_000;
/// By their bitcode codes, less one.
pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

/// Settings that replace those of the module. They must be known before it is read: default alignments follow them.
#[derive(Clone, Debug, Default)]
pub struct TargetOverride {
    pub triple: Option<String>,
    pub data_layout: Option<String>,
}

impl TargetOverride {
    /// The target of a module that states the given triple and data layout.
    pub fn target(&self, triple: &[u8], data_layout: &[u8]) -> Result<Target, DataLayoutError> {
        let triple = self.triple.clone().unwrap_or_else(|| String::from_utf8_lossy(triple).into_owned());
        Target::new(
            &triple,
            &self.data_layout.clone().unwrap_or_else(|| String::from_utf8_lossy(data_layout).into_owned()),
        )
    }
}

pub fn int_type(width: u64) -> Option<Type> {
    (1..=Type::MAX_INT_WIDTH.into()).contains(&width).then(|| Type::int(width as u32))
}

/// Enough bits for a number of so many decimal or hexadecimal digits, and its sign.
pub fn literal_width(digits: usize) -> u32 {
    4 * digits.min(MAX_LITERAL_DIGITS) as u32 + 1
}

/// Whether a vector, an array or a struct can have elements of type `element`.
pub fn can_contain(container: TypeKind, element: Type) -> bool {
    match element.kind() {
        TypeKind::Int | TypeKind::Float | TypeKind::Ptr | TypeKind::TargetExt => true,
        TypeKind::Void | TypeKind::Label | TypeKind::Metadata | TypeKind::Function | TypeKind::Token => false,
        TypeKind::X86Amx => container == TypeKind::Struct,
        _ => matches!(container, TypeKind::Array | TypeKind::Struct),
    }
}

pub fn can_be_variable(ty: Type) -> bool {
    can_contain(TypeKind::Array, ty)
}

pub fn can_be_returned(ty: Type) -> bool {
    !matches!(ty.kind(), TypeKind::Function | TypeKind::Label | TypeKind::Metadata)
}

/// Finds types that contain themselves or nest too deep, which names allow however flat their spelling is.
#[derive(Default)]
pub struct TypeDepths(Vec<u16>);

impl TypeDepths {
    pub fn is_within_limit(&mut self, cx: &Context, ty: Type) -> bool {
        self.0.resize(cx.type_bound(), 0);
        self.depth(cx, ty, MAX_NESTING).is_some()
    }

    fn depth(&mut self, cx: &Context, ty: Type, room: usize) -> Option<usize> {
        let Some(index) = ty.interned_index() else { return Some(0) };
        if self.0[index] == 0 {
            let (room, mut parts) = (room.checked_sub(1)?, cx.type_parts(ty));
            self.0[index] = 1 + parts.try_fold(0, |most, part| Some(self.depth(cx, part, room)?.max(most)))? as u16;
        }
        Some(self.0[index].into()).filter(|&depth| depth <= room)
    }
}

/// The optional flags that an opcode can have.
#[inline]
pub fn possible_flags(opcode: Opcode) -> Flags {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
        UDiv | SDiv | LShr | AShr => Flags::EXACT,
        Or => Flags::DISJOINT,
        ZExt | UiToFp => Flags::NNEG,
        ICmp => Flags::SAME_SIGN,
        Gep => Flags::INBOUNDS | Flags::NUW,
        FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FpTrunc | FpExt | Select | Phi | Call => Flags::FAST,
        _ => Flags::empty(),
    }
}

/// The result type of a pure operation on operands of the given types; `None` if it has none. A cast's is `op.ty`.
#[inline]
pub fn expression_type(cx: &Context, op: Op, operands: &[Value], types: &[Type]) -> Option<Type> {
    let part_type = |aggregate: Type, indices: &[Value]| {
        indices.first()?;
        indices.iter().try_fold(aggregate, |ty, &index| {
            let index = cx.as_u64(index).filter(|&index| ty.is_aggregate() && Some(index) < cx.element_count(ty))?;
            cx.element_type(ty, index)
        })
    };
    match (op.opcode, types) {
        (Opcode::Gep, &[pointer, ref indices @ ..]) => {
            let shape = indices.iter().find(|index| index.is_vector()).filter(|_| pointer.is_ptr());
            cx.scalar_type(pointer)
                .is_ptr()
                .then(|| shape.map_or(pointer, |&shape| cx.with_scalar_type(shape, pointer)))
        }
        (opcode, &[left, right]) if opcode.is_binary() => (left == right).then_some(left),
        (opcode, [_]) if opcode.is_cast() => Some(op.ty),
        (Opcode::ICmp | Opcode::FCmp, &[left, _]) => Some(cx.with_scalar_type(left, Type::I1)),
        (Opcode::FNeg | Opcode::Freeze, &[ty]) | (Opcode::Select, &[_, ty, _]) => Some(ty),
        (Opcode::ExtractElement, &[vector, _]) => vector.is_vector().then(|| cx.scalar_type(vector)),
        (Opcode::InsertElement, &[vector, _, _]) => vector.is_vector().then_some(vector),
        (Opcode::ShuffleVector, &[vector, _, mask]) if vector.is_vector() && mask.is_vector() => {
            operands[2].is_const().then(|| cx.with_scalar_type(mask, cx.scalar_type(vector)))
        }
        (Opcode::ExtractValue, &[aggregate, ..]) => part_type(aggregate, &operands[1..]),
        (Opcode::InsertValue, &[aggregate, part, ..]) => {
            (part_type(aggregate, &operands[2..])? == part).then_some(aggregate)
        }
        _ => None,
    }
}

/// The alignment of a `cmpxchg` or `atomicrmw` that states none.
pub fn atomic_alignment(cx: &Context, ty: Type) -> Align {
    cx.store_size(ty).and_then(Align::new).unwrap_or(Align::ONE)
}

/// A `ptrauth` constant from two to five operands.
pub fn pointer_authentication(cx: &Context, operands: &[Value], types: &[Type]) -> Option<Value> {
    let fits = |(index, (&operand, &ty)): (usize, (&Value, &Type))| match index {
        1 => ty == Type::I32 && cx.as_u64(operand).is_some(),
        2 => ty == Type::I64 && cx.as_u64(operand).is_some(),
        _ => ty.is_ptr(),
    };
    let defaults = [cx.zero(Type::I64), Value::NULL, Value::NULL];
    let all = [operands, defaults.get(operands.len().checked_sub(2)?..)?].concat();
    operands.iter().zip(types).enumerate().all(fits).then(|| cx.intern_constant(Const::PtrAuth(all.into())))
}

/// The label for a block that a `blockaddress` names by number. No name can be equal to it.
pub fn numbered_label(cx: &Context, number: u64) -> Symbol {
    cx.symbol(format!("\0{number}"))
}

/// Checks the rules that tie a specialized node's fields together.
pub fn check_fields(cx: &Context, fields: &NodeFields, distinct: bool) -> Result<(), &'static str> {
    let has = |field| fields.get(field).is_some();
    let is_definition = || cx.md_int(fields.get(Field::SpFlags)).unwrap_or(0) & dwarf::SUBPROGRAM_DEFINITION != 0;
    use NodeKind::*;
    Err(match fields.kind {
        Location | LocalVariable | LexicalBlock | LexicalBlockFile | Label if !has(Field::Scope) => {
            "'scope' cannot be null"
        }
        CompileUnit | AssignId if !distinct => "this kind of node must be distinct",
        Subprogram if !distinct && is_definition() => "a subprogram that is a definition must be distinct",
        CompileUnit if !has(Field::File) => "'file' cannot be null",
        CompileUnit if has(Field::Language) == has(Field::SourceLanguageName) => {
            "a compile unit has either 'language' or 'sourceLanguageName'"
        }
        File if has(Field::ChecksumKind) != has(Field::Checksum) => "'checksumkind' and 'checksum' go together",
        _ => return Ok(()),
    })
}

/// The location that a node describes, if a [`DebugLoc`] is sure to hold all of it.
pub fn plain_location(cx: &Context, kind: NodeKind, operands: &[Md]) -> Option<DebugLoc> {
    let group = kind.slot(Field::AtomGroup)?;
    let fits = operands.get(group).and_then(|&group| cx.md_int(group)).is_none_or(|group| group <= u32::MAX.into());
    fits.then(|| cx.debug_loc_from_fields(operands))
}

/// An operand of a debug record, which unlike other metadata may name local values.
#[derive(Clone, Debug)]
pub enum DebugOperand {
    Metadata(Md),
    Value(Value),
    /// A `!DIArgList`.
    List(SmallVec<Value, 2>),
}

impl DebugOperand {
    fn node(&self) -> Option<Md> {
        if let DebugOperand::Metadata(md) = self { md.is_node().then_some(*md) } else { None }
    }

    fn value(&self, cx: &Context) -> Option<Value> {
        match *self {
            DebugOperand::Metadata(md) => md.is_some().then(|| cx.md_as_value(md).unwrap_or(Value::metadata(md))),
            DebugOperand::Value(value) => Some(value),
            DebugOperand::List(_) => None,
        }
    }
}

/// The record `#dbg_KIND(operands, loc)`, which a call of `llvm.dbg.KIND` also stands for; `None` if it is malformed.
pub fn debug_record(cx: &Context, kind: &[u8], operands: &[DebugOperand], loc: DebugLoc) -> Option<DebugRecord> {
    let (kind, location, variable, expression, address) = match (kind, operands) {
        (b"label", [label]) => {
            let (kind, values) = (RecordKind::Label, SmallVec::new());
            return Some(DebugRecord {
                kind,
                variable: label.node()?,
                expression: Md::NONE,
                loc,
                values,
                is_list: false,
            });
        }
        (b"declare", [location, variable, expression]) => {
            (RecordKind::Declare, location, variable, expression.node()?, None)
        }
        (b"declare_value", [location, variable, expression]) => {
            (RecordKind::DeclareValue, location, variable, expression.node()?, None)
        }
        // The second operand of four is an offset, which was always zero.
        (b"value", [location, variable, expression] | [location, _, variable, expression]) => {
            (RecordKind::Value, location, variable, expression.node()?, None)
        }
        (b"addr", [location, variable, expression]) => {
            (RecordKind::Value, location, variable, upgrade::dereferenced(cx, expression.node()?), None)
        }
        (b"assign", [location, variable, expression, id, address, address_expression]) => {
            let kind = RecordKind::Assign { id: id.node()?, address_expression: address_expression.node()? };
            (kind, location, variable, expression.node()?, Some(address.value(cx)?))
        }
        _ => return None,
    };
    let (mut values, is_list) = match location {
        DebugOperand::List(values) => (values.clone(), true),
        single => ([single.value(cx)?].into(), false),
    };
    values.extend(address);
    Some(DebugRecord { kind, variable: variable.node()?, expression, loc, values, is_list })
}
