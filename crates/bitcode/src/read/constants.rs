//! The table of values, and the blocks of constants that extend it.

use std::ops::Range;

use ferropt_ir::constant::data_element_size;
use ferropt_ir::load::{self, MAX_NESTING};
use ferropt_ir::{Const, ConstExpr, Context, Flags, FloatKind, GlobalId, InlineAsm, Op, Opcode, Type, Value, upgrade};
use smallvec::SmallVec;

use super::operands::{Operands, entry, missing, text, unknown_record, wide_integer};
use super::{Tables, for_each_record};
use crate::codes::constant::*;
use crate::stream::{Block, decode_signed};
use crate::{Result, beyond_limit, codes, corrupt};

/// What is left to do once all bodies are read.
#[derive(Default)]
pub struct Notes {
    /// Functions, with the indices of blocks whose addresses are taken.
    pub block_addresses: Vec<(GlobalId, u64)>,
    pub has_removed_expression: bool,
    /// A debug record was malformed, which costs the module its debug info, as it does in LLVM.
    pub has_invalid_debug_info: bool,
}

impl Notes {
    pub fn append(&mut self, mut other: Notes) {
        self.block_addresses.append(&mut other.block_addresses);
        self.has_removed_expression |= other.has_removed_expression;
        self.has_invalid_debug_info |= other.has_invalid_debug_info;
    }
}

/// Values by id. In a function, the module's come before its own.
pub struct ValueTable<'m> {
    pub outer: &'m [(Value, Type)],
    pub own: Vec<(Value, Type)>,
}

impl ValueTable<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.outer.len() + self.own.len()
    }

    #[inline]
    pub fn get(&self, id: u64) -> Option<(Value, Type)> {
        let id = usize::try_from(id).ok()?;
        match id.checked_sub(self.outer.len()) {
            Some(index) => self.own.get(index).copied(),
            None => Some(self.outer[id]),
        }
    }

    pub fn constant(&self, id: u64) -> Result<(Value, Type)> {
        self.get(id).filter(|entry| entry.0.is_const()).map_or_else(|| missing("a constant"), Ok)
    }

    pub(super) fn read_constants(&mut self, tables: &Tables, block: Block, notes: &mut Notes) -> Result<()> {
        let first = self.len();
        let (mut ty, mut compounds, mut operands) = (Type::I32, Vec::new(), Vec::new());
        for_each_record(block, tables.info, |code, record| {
            if code == SET_TYPE {
                ty = tables.value_type(Operands(&record.operands).next()?)?;
                return Ok(());
            }
            let value = simple_constant(tables, code, ty, Operands(&record.operands))?;
            if value.is_none() {
                let start = operands.len();
                operands.extend_from_slice(&record.operands);
                compounds.push(Compound { id: self.len(), code, operands: start..operands.len(), depth: 0 });
            }
            self.own.push((value.unwrap_or(Value::NONE), ty));
            Ok(())
        })?;
        let mut builder =
            CompoundBuilder { tables, values: self, first, compounds, operands: &operands, notes, depth: 0 };
        (0..builder.compounds.len()).try_for_each(|index| builder.build(index, MAX_NESTING))
    }
}

/// A constant that names no others; `None` for the rest.
#[inline]
fn simple_constant(tables: &Tables, code: u32, ty: Type, mut operands: Operands) -> Result<Option<Value>> {
    let cx = &*tables.cx;
    let scalar = cx.scalar_type(ty);
    let value = match code {
        NULL => Some(cx.zero(ty)),
        UNDEF => Some(cx.undef(ty)),
        POISON => Some(cx.poison(ty)),
        INTEGER => operands.optional().filter(|_| scalar.is_int()).map(|int| cx.int(ty, decode_signed(int))),
        WIDE_INTEGER => scalar.int_width().map(|width| cx.ap_int(ty, wide_integer(width, operands.rest()))),
        FLOAT => scalar.float_kind().and_then(|kind| float_bits(kind, operands.rest())).map(|bits| cx.float(ty, bits)),
        STRING | C_STRING | DATA => data(cx, ty, operands.rest(), code == C_STRING),
        INLINE_ASM => {
            let (function_type, bits) = (tables.function_type(operands.next()?)?, operands.next()?);
            let (text, constraints) = (cx.symbol(text(operands.counted()?)), cx.symbol(text(operands.counted()?)));
            let [side_effects, align_stack, intel_dialect, unwinds] = [0, 1, 2, 3].map(|bit| bits >> bit & 1 != 0);
            let asm = InlineAsm { function_type, text, constraints, side_effects, align_stack, intel_dialect, unwinds };
            (ty == Type::PTR).then(|| cx.intern_constant(Const::InlineAsm(Box::new(asm))))
        }
        _ => return Ok(None),
    };
    if value.is_some() { Ok(value) } else { mistyped() }
}

#[cold]
fn mistyped<T>() -> Result<T> {
    corrupt("a constant does not fit its type")
}

fn float_bits(kind: FloatKind, words: &[u64]) -> Option<u128> {
    let bits = match (kind, words) {
        (FloatKind::X86Fp80, &[high, low]) => u128::from(high) << 16 | u128::from(low as u16),
        (FloatKind::Fp128 | FloatKind::PpcFp128, &[low, high]) => u128::from(high) << 64 | u128::from(low),
        (_, &[bits]) if kind.bits() <= 64 => bits.into(),
        _ => return None,
    };
    Some(bits & u128::MAX >> (128 - kind.bits()))
}

/// An array or a vector of plain numbers.
fn data(cx: &Context, ty: Type, numbers: &[u64], ends_in_zero: bool) -> Option<Value> {
    let count = numbers.len() + usize::from(ends_in_zero);
    let element = cx.element_type(ty, 0).filter(|_| !ty.is_struct() && cx.element_count(ty) == Some(count as u64))?;
    let size = data_element_size(element)?;
    let mut bytes = match size {
        1 => text(numbers),
        _ => numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(size)).collect(),
    };
    bytes.resize(count * size, 0);
    if ty.is_array() {
        return Some(cx.data(ty, &bytes));
    }
    let array = cx.data(cx.array_type(element, count as u64), &bytes);
    Some(cx.aggregate(ty, &(0..count as u64).map(|index| cx.element(array, index)).collect::<Option<Vec<_>>>()?))
}

/// A constant that names others, which may come after it.
struct Compound {
    id: usize,
    code: u32,
    operands: Range<usize>,
    /// How deep it nests within its block; zero until it is built.
    depth: usize,
}

struct CompoundBuilder<'b, 'm> {
    tables: &'b Tables<'b>,
    values: &'b mut ValueTable<'m>,
    /// The id of the block's first constant.
    first: usize,
    /// In the order of their ids.
    compounds: Vec<Compound>,
    operands: &'b [u64],
    notes: &'b mut Notes,
    /// The depth of the deepest operand of the constant that is being built.
    depth: usize,
}

type InRange = Option<(i64, i64)>;
type Parts = (SmallVec<Value, 8>, SmallVec<Type, 8>);

impl CompoundBuilder<'_, '_> {
    /// `room` bounds the recursion, which also ends it on a cycle.
    fn build(&mut self, index: usize, room: usize) -> Result<()> {
        let Compound { id, code, ref operands, depth } = self.compounds[index];
        if depth.max(1) > room {
            return beyond_limit(format!("a constant contains itself, or nests over {MAX_NESTING} deep"));
        }
        if depth == 0 {
            let (slot, operands) = (id - self.values.outer.len(), Operands(&self.operands[operands.clone()]));
            let outer_depth = std::mem::take(&mut self.depth);
            let ty = self.values.own[slot].1;
            let value = self.compound(code, ty, operands, room - 1)?;
            self.values.own[slot].0 =
                value.filter(|&value| self.tables.cx.const_type(value) == ty).map_or_else(mistyped, Ok)?;
            self.compounds[index].depth = std::mem::replace(&mut self.depth, outer_depth) + 1;
        }
        self.depth = self.depth.max(self.compounds[index].depth);
        Ok(())
    }

    fn parts(&mut self, ids: impl IntoIterator<Item = u64>, room: usize) -> Result<Parts> {
        let part = |id: u64| {
            let is_in_block = id >= self.first as u64;
            if let Some(Ok(index)) =
                is_in_block.then(|| self.compounds.binary_search_by_key(&id, |compound| compound.id as u64))
            {
                self.build(index, room)?;
            }
            self.values.constant(id)
        };
        ids.into_iter().map(part).collect()
    }

    /// `None` if the operands do not fit.
    fn compound(&mut self, code: u32, ty: Type, mut operands: Operands, room: usize) -> Result<Option<Value>> {
        let cx = &*self.tables.cx;
        let global = |id| self.values.get(id).and_then(|entry| entry.0.as_global());
        Ok(match (code, operands.0) {
            (AGGREGATE, ids) => {
                let (elements, types) = self.parts(ids.iter().copied(), room)?;
                let fits = (0..).zip(&types).all(|(index, &element)| cx.element_type(ty, index) == Some(element));
                (fits && cx.element_count(ty) == Some(ids.len() as u64)).then(|| cx.aggregate(ty, &elements))
            }
            (BLOCK_ADDRESS, &[_, function, block]) => global(function).map(|function| {
                self.notes.block_addresses.push((function, block));
                cx.intern_constant(Const::BlockAddress {
                    function: function.into(),
                    label: load::numbered_label(cx, block),
                })
            }),
            (DSO_LOCAL_EQUIVALENT, &[_, id]) => {
                global(id).map(|id| cx.intern_constant(Const::DsoLocalEquivalent(id.into())))
            }
            (NO_CFI, &[_, id]) => global(id).map(|id| cx.intern_constant(Const::NoCfi(id.into()))),
            (OLD_PTR_AUTH | PTR_AUTH, ids) => {
                let (values, types) = self.parts(ids.iter().copied(), room)?;
                load::pointer_authentication(cx, &values, &types)
            }
            _ => {
                let (op, ids, in_range) = self.expression(code, ty, &mut operands)?;
                let (values, types) = self.parts(ids, room)?;
                load::expression_type(cx, op, &values, &types).map(|ty| {
                    let mut op = op;
                    op.ty = ty;
                    self.intern_expression(op, &values, in_range)
                })
            }
        })
    }

    fn intern_expression(&mut self, op: Op, operands: &[Value], in_range: InRange) -> Value {
        let cx = &*self.tables.cx;
        if op.opcode == Opcode::BitCast && cx.const_type(operands[0]) == op.ty {
            return operands[0];
        }
        self.notes.has_removed_expression |= upgrade::is_removed_expression(op.opcode);
        cx.intern_constant(Const::Expr(Box::new(ConstExpr { op, operands: operands.into(), in_range })))
    }

    /// The operation of an expression, the ids of its operands, and its `inrange`.
    fn expression(&self, code: u32, ty: Type, operands: &mut Operands) -> Result<(Op, Vec<u64>, InRange)> {
        let op = |opcode| Op::new(opcode, ty);
        let (op, ids) = match (code, operands.0) {
            (GEP | IN_RANGE_GEP | OLD_GEP | OLD_INBOUNDS_GEP | OLD_IN_RANGE_GEP, _) => {
                let source = self.tables.ty(operands.next()?)?;
                let flags = match code {
                    OLD_GEP => Flags::empty(),
                    OLD_INBOUNDS_GEP => Flags::INBOUNDS,
                    // The old form of `inrange` is only a promise, and is dropped.
                    OLD_IN_RANGE_GEP => codes::flags(Opcode::Gep, operands.next()? & 1),
                    _ => codes::flags(Opcode::Gep, operands.next()?),
                };
                let in_range =
                    (code == IN_RANGE_GEP).then(|| operands.width().and_then(|width| operands.offset_range(width)));
                let in_range = in_range.transpose()?;
                let (typed_ids, []) = operands.rest().as_chunks::<2>() else { return mistyped() };
                return Ok((Op::gep(source, ty, flags), typed_ids.iter().map(|pair| pair[1]).collect(), in_range));
            }
            (BINARY, &[opcode, left, right, ref flags @ ..]) => {
                let Some(opcode) = codes::binary_opcode(opcode, self.tables.cx.scalar_type(ty)) else {
                    return mistyped();
                };
                (op(opcode).with_flags(codes::flags(opcode, Operands(flags).or_zero())), vec![left, right])
            }
            (CAST, &[opcode, _, id]) => (op(entry(&codes::CASTS, opcode, "a cast")?), vec![id]),
            (UNARY, &[0, id]) => (op(Opcode::FNeg), vec![id]),
            (SELECT, ids @ [_, _, _]) => (op(Opcode::Select), ids.to_vec()),
            (EXTRACT_ELEMENT, &[_, vector, _, index]) => (op(Opcode::ExtractElement), vec![vector, index]),
            (INSERT_ELEMENT, &[vector, element, _, index]) => (op(Opcode::InsertElement), vec![vector, element, index]),
            (SHUFFLE, ids) | (RESIZING_SHUFFLE, [_, ids @ ..]) => (op(Opcode::ShuffleVector), ids.to_vec()),
            (COMPARE, &[_, left, right, pred]) => {
                (Op::compare(codes::predicate(pred).map_or_else(|| missing("a predicate"), Ok)?, ty), vec![left, right])
            }
            _ => return unknown_record(code, "constants"),
        };
        Ok((op, ids, None))
    }
}
