//! Blocks of constants.

use std::borrow::Cow;

use ferropt_ir::constant::data_element_size;
use ferropt_ir::{ApInt, Const, ConstExpr, Context, FloatKind, Module, Opcode, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Writer;
use super::abbreviations::WIDE;
use super::survey::Ordered;
use super::tables::{push_range, push_text, push_words};
use crate::codes::constant::*;
use crate::codes::{self, block};
use crate::stream::{BitWriter, encode_signed};

/// The record of a number serves for a splat of it too.
fn is_number(cx: &Context, value: Value) -> bool {
    value.as_small_int().is_some() || matches!(cx.constant(value), Some(Const::Int(_) | Const::Float(..)))
}

/// The constants that a constant's record names.
pub fn written_operands(cx: &Context, value: Value) -> Cow<'_, [Value]> {
    match cx.constant(value) {
        Some(&Const::Splat(_, lane)) if is_number(cx, lane) => Cow::default(),
        // LLVM spells the splat of a scalable vector as a shuffle of a vector that has the value in its first lane.
        Some(&Const::Splat(ty, lane)) if ty.is_scalable_vector() => {
            let first =
                cx.expr(ferropt_ir::Op::new(Opcode::InsertElement, ty), &[cx.poison(ty), lane, cx.zero(Type::I64)]);
            vec![first, cx.poison(ty), cx.zero(cx.with_scalar_type(ty, Type::I32))].into()
        }
        constant => constant.map_or(&[][..], Const::operands).into(),
    }
}

/// Numbers a constant after those that it names, except for those that `is_numbered` elsewhere.
#[inline]
pub fn add_constant(
    cx: &Context,
    labelled_blocks: &FxHashMap<(Value, Symbol), u64>,
    table: &mut Ordered<Value>,
    value: Value,
    is_numbered: impl Fn(Value) -> bool + Copy,
) {
    if is_numbered(value) || table.find(value).is_some() {
        return;
    }
    match cx.constant(value) {
        None => {}
        Some(&Const::BlockAddress { function, label }) if !labelled_blocks.contains_key(&(function, label)) => {
            add_constant(cx, labelled_blocks, table, dead_block_address(cx), is_numbered);
        }
        _ => written_operands(cx, value)
            .iter()
            .for_each(|&operand| add_constant(cx, labelled_blocks, table, operand, is_numbered)),
    }
    table.add(value);
}

/// The integer that stands for the address of a block that is gone.
fn dead_block_address(cx: &Context) -> Value {
    cx.int(Type::I32, 1)
}

/// Only metadata and debug records can still name one.
pub fn names_removed_global(module: &Module, value: Value) -> bool {
    let is_removed = |value: &Value| value.as_global().is_some_and(|global| module.globals[global].is_removed());
    if module.cx().const_operands(value).is_empty() {
        return is_removed(&value);
    }
    let (mut stack, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = stack.pop() {
        if is_removed(&value) {
            return true;
        }
        stack.extend(module.cx().const_operands(value).iter().filter(|&&operand| seen.insert(operand)));
    }
    false
}

impl Writer<'_> {
    pub(super) fn write_constants(&self, out: &mut BitWriter, constants: &[Value], id: impl Fn(Value) -> u64) {
        if constants.is_empty() {
            return;
        }
        let (cx, abbreviations) = (self.module.cx(), &self.abbreviations);
        let block = out.enter_block(block::CONSTANTS, WIDE);
        let (mut current_type, mut record) = (Type::I32, Vec::new());
        for &value in constants {
            let ty = cx.const_type(value);
            if std::mem::replace(&mut current_type, ty) != ty {
                out.abbreviated(&abbreviations.set_type, &[self.numbers.ty(ty)]);
            }
            match (value.as_small_int(), cx.constant(value)) {
                (Some((_, 0)), _) | (_, Some(Const::Zero(_))) => out.abbreviated(&abbreviations.null, &[]),
                (Some((..=64, int)), _) => out.abbreviated(&abbreviations.integer, &[encode_signed(int)]),
                (_, Some(Const::Data(_, bytes))) if cx.element_type(ty, 0) == Some(Type::I8) => match &**bytes {
                    [text @ .., 0] if text.is_ascii() => out.abbreviated_text(&abbreviations.ascii_c_string, &[], text),
                    _ => out.abbreviated_text(&abbreviations.string, &[], bytes),
                },
                _ => {
                    record.clear();
                    match self.constant_record(value, ty, &mut record, &id) {
                        AGGREGATE => out.abbreviated(&abbreviations.aggregate, &record),
                        code => out.record(code, &record),
                    }
                }
            }
        }
        out.end_block(block);
    }

    fn constant_record(&self, value: Value, ty: Type, record: &mut Vec<u64>, id: &impl Fn(Value) -> u64) -> u32 {
        let (cx, numbers) = (self.module.cx(), &self.numbers);
        let typed = |value: Value| [numbers.ty(cx.const_type(value)), id(value)];
        if let Some(int) = cx.as_int(value) {
            let Some(narrow) = int.to_i64().filter(|_| int.width() <= 64) else {
                push_words(record, &int);
                return WIDE_INTEGER;
            };
            record.push(encode_signed(narrow));
            return INTEGER;
        }
        match cx.constant(value).expect("globals are not among the constants") {
            Const::Int(_) | Const::Zero(_) => NULL,
            Const::Undef(_) => UNDEF,
            Const::Poison(_) => POISON,
            &Const::Float(_, bits) => {
                match ty.float_kind() {
                    Some(FloatKind::X86Fp80) => record.extend([(bits >> 16) as u64, (bits as u16).into()]),
                    Some(FloatKind::Fp128 | FloatKind::PpcFp128) => record.extend([bits as u64, (bits >> 64) as u64]),
                    _ => record.push(bits as u64),
                }
                FLOAT
            }
            &Const::Splat(_, lane) if is_number(cx, lane) => self.constant_record(lane, cx.scalar_type(ty), record, id),
            Const::Splat(..) if ty.is_scalable_vector() => {
                record.extend(written_operands(cx, value).iter().map(|&operand| id(operand)));
                SHUFFLE
            }
            &Const::Splat(_, lane) => {
                record.resize(cx.lane_count(ty).unwrap_or(0) as usize, id(lane));
                AGGREGATE
            }
            Const::Aggregate(_, elements) => {
                record.extend(elements.iter().map(|&element| id(element)));
                AGGREGATE
            }
            Const::Data(_, bytes) => {
                let size = cx.element_type(ty, 0).and_then(data_element_size).expect("data has plain elements");
                let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
                record.extend(bytes.chunks(size).map(number));
                DATA
            }
            Const::Expr(expr) => self.expression_record(expr, record, id),
            &Const::BlockAddress { function, label } => match numbers.labelled_blocks.get(&(function, label)) {
                Some(&block) => {
                    record.extend(typed(function).into_iter().chain([block]));
                    BLOCK_ADDRESS
                }
                None => {
                    record.extend(
                        [codes::opcode_code(Opcode::IntToPtr)].into_iter().chain(typed(dead_block_address(cx))),
                    );
                    CAST
                }
            },
            constant @ (&Const::DsoLocalEquivalent(global) | &Const::NoCfi(global)) => {
                record.extend(typed(global));
                if matches!(constant, Const::NoCfi(_)) { NO_CFI } else { DSO_LOCAL_EQUIVALENT }
            }
            Const::PtrAuth(operands) => {
                record.extend(operands.iter().map(|&operand| id(operand)));
                PTR_AUTH
            }
            Const::InlineAsm(asm) => {
                let bits = [asm.side_effects, asm.align_stack, asm.intel_dialect, asm.unwinds];
                record.extend([
                    numbers.ty(asm.function_type),
                    (0..).zip(bits).map(|(bit, is_set)| u64::from(is_set) << bit).sum(),
                ]);
                for text in [asm.text, asm.constraints].map(|symbol| cx.bytes(symbol)) {
                    record.push(text.len() as u64);
                    push_text(record, text);
                }
                INLINE_ASM
            }
        }
    }

    fn expression_record(&self, expr: &ConstExpr, record: &mut Vec<u64>, id: &impl Fn(Value) -> u64) -> u32 {
        let (cx, op) = (self.module.cx(), expr.op);
        let ty = |value: Value| self.numbers.ty(cx.const_type(value));
        let flags = codes::flags_code(op.opcode, op.flags);
        let (code, operands) = match (op.opcode, &*expr.operands) {
            (Opcode::Gep, operands) => {
                record.extend([self.numbers.ty(op.inner_type), flags]);
                if let Some((start, end)) = expr.in_range {
                    let width = cx.index_width(cx.scalar_type(op.ty));
                    record.push(width.into());
                    push_range(record, &ApInt::from_i64(width, start), &ApInt::from_i64(width, end));
                }
                record.extend(operands.iter().flat_map(|&operand| [ty(operand), id(operand)]));
                return if expr.in_range.is_some() { IN_RANGE_GEP } else { GEP };
            }
            (opcode, &[value]) if opcode.is_cast() => (CAST, vec![codes::opcode_code(opcode), ty(value), id(value)]),
            (Opcode::ExtractElement, &[vector, index]) => {
                (EXTRACT_ELEMENT, vec![ty(vector), id(vector), ty(index), id(index)])
            }
            (Opcode::InsertElement, &[vector, lane, index]) => {
                (INSERT_ELEMENT, vec![id(vector), id(lane), ty(index), id(index)])
            }
            (Opcode::ShuffleVector, &[left, right, mask]) => {
                (RESIZING_SHUFFLE, vec![ty(left), id(left), id(right), id(mask)])
            }
            (opcode, &[left, right]) if opcode.is_binary() => {
                (BINARY, vec![codes::opcode_code(opcode), id(left), id(right), flags])
            }
            (opcode, _) => panic!("'{}' is not a constant expression", opcode.name()),
        };
        record.extend(operands);
        code
    }
}
