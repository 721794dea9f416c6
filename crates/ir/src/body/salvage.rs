//! Keeps variables visible in a debugger when the instruction that computes them goes away.
//!
//! `#dbg_value(%sum, !v, !DIExpression())` with `%sum = add %x, 1` becomes
//! `#dbg_value(%x, !v, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value))`.

use smallvec::SmallVec;

use super::{Body, DebugRecord, RecordKind};
use crate::metadata::dwarf::{ENCODING_SIGNED, ENCODING_UNSIGNED, op};
use crate::metadata::{ExpressionElements, expression_operations};
use crate::{Inst, Md, Opcode, Pred, Type, Value};

/// Beyond these, a chain of erased instructions costs more than a debugger gains.
const MAX_ELEMENTS: usize = 128;
const MAX_VALUES: usize = 16;

/// DWARF operations that compute an instruction's result from its first operand, which is on the stack.
#[derive(Default)]
struct Recipe {
    elements: ExpressionElements,
    /// The other operands that are not constants. `DW_OP_LLVM_arg` counts them from 0.
    inputs: SmallVec<Value, 2>,
}

impl Recipe {
    fn push_input(&mut self, value: Value) {
        self.elements.extend([op::LLVM_ARG, self.inputs.len() as u64]);
        self.inputs.push(value);
    }

    fn add_offset(&mut self, offset: i64) {
        match offset {
            0 => {}
            1.. => self.elements.extend([op::PLUS_UCONST, offset as u64]),
            _ => self.elements.extend([op::CONSTU, offset.unsigned_abs(), op::MINUS]),
        }
    }

    fn append_to(&self, out: &mut ExpressionElements, first_input: usize) {
        for operation in expression_operations(&self.elements) {
            match *operation {
                [op::LLVM_ARG, input] => out.extend([op::LLVM_ARG, input + first_input as u64]),
                _ => out.extend(operation),
            }
        }
    }
}

impl Body {
    /// Restates the records that name `inst` in terms of its operands, where that is possible.
    pub fn salvage_records(&mut self, inst: Inst) {
        let ids = self.records_naming(inst);
        if ids.is_empty() {
            return;
        }
        let Some(recipe) = self.recipe(inst) else { return };
        let (old, base) = (Value::from(inst), self.operand(inst, 0));
        for id in ids {
            let mut record = self.record(id).clone();
            if let RecordKind::Assign { address_expression, .. } = &mut record.kind
                && let Some(address) = record.values.last_mut().filter(|address| **address == old)
                && let Some(restated) = self.restate_address(*address_expression, &recipe)
            {
                (*address, *address_expression) = (base, restated);
            }
            if record.kind == RecordKind::Declare {
                if let Some(restated) = self.restate_address(record.expression, &recipe).filter(|_| !record.is_list) {
                    (record.values[0], record.expression) = (base, restated);
                }
            } else if record.kind != RecordKind::DeclareValue {
                self.restate_value(&mut record, old, base, &recipe);
            }
            self.set_record(id, record);
        }
    }

    fn restate_address(&self, expression: Md, recipe: &Recipe) -> Option<Md> {
        let mut elements = recipe.elements.clone();
        elements.extend(self.cx.expression_elements(expression));
        (recipe.inputs.is_empty() && elements.len() <= MAX_ELEMENTS).then(|| self.cx.md_expression(&elements))
    }

    fn restate_value(&self, record: &mut DebugRecord, old: Value, base: Value, recipe: &Recipe) {
        let (count, elements) = (record.location().len(), self.cx.expression_elements(record.expression));
        let has = |wanted: u64| expression_operations(&elements).any(|operation| operation[0] == wanted);
        let may_grow = record.kind == RecordKind::Value && count + recipe.inputs.len() <= MAX_VALUES;
        if !record.location().contains(&old) || has(op::LLVM_ENTRY_VALUE) || !(recipe.inputs.is_empty() || may_grow) {
            return;
        }
        if !recipe.elements.is_empty() {
            let mut restated = ExpressionElements::new();
            if !has(op::LLVM_ARG) {
                if !recipe.inputs.is_empty() {
                    restated.extend([op::LLVM_ARG, 0]);
                }
                recipe.append_to(&mut restated, count);
            }
            let mut fragment: &[u64] = &[];
            for operation in expression_operations(&elements) {
                match *operation {
                    [op::LLVM_FRAGMENT, ..] => fragment = operation,
                    [op::STACK_VALUE] => {}
                    _ => restated.extend(operation),
                }
                if matches!(*operation, [op::LLVM_ARG, index] if record.values.get(index as usize) == Some(&old)) {
                    recipe.append_to(&mut restated, count);
                }
            }
            restated.push(op::STACK_VALUE);
            restated.extend(fragment);
            if restated.len() > MAX_ELEMENTS {
                return;
            }
            record.expression = self.cx.md_expression(&restated);
        }
        record.values[..count].iter_mut().filter(|value| **value == old).for_each(|value| *value = base);
        record.values.extend(&recipe.inputs);
        record.is_list |= !recipe.inputs.is_empty();
    }

    fn recipe(&self, inst: Inst) -> Option<Recipe> {
        let (operation, operands) = (self.op(inst), self.operands(inst));
        let is_usable = |operand: &Value| *operand != Value::NONE && *operand != inst.into();
        if !operation.opcode.is_pure() || operands.is_empty() || !operands.iter().all(is_usable) {
            return None;
        }
        let source = self.ty(operands[0]);
        let width = |ty: Type| self.cx.size_in_bits(ty).filter(|_| ty.is_int() || ty.is_ptr());
        let mut recipe = Recipe::default();
        match operation.opcode {
            Opcode::BitCast | Opcode::Freeze => {}
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::PtrToInt | Opcode::IntToPtr => {
                let (from, to) = (width(source)?, width(operation.ty)?);
                let encoding = if operation.opcode == Opcode::SExt { ENCODING_SIGNED } else { ENCODING_UNSIGNED };
                if from != to {
                    recipe.elements.extend([op::LLVM_CONVERT, from, encoding, op::LLVM_CONVERT, to, encoding]);
                }
            }
            Opcode::Gep if operation.ty.is_ptr() => self.gep_recipe(inst, &mut recipe)?,
            opcode => {
                width(source).filter(|bits| *bits <= 64)?;
                let is_compare = opcode == Opcode::ICmp;
                let step = if is_compare { dwarf_comparison(operation.pred()) } else { dwarf_arithmetic(opcode)? };
                let is_unsigned = is_compare && !operation.pred().is_signed();
                match (step, self.cx.as_i64(operands[1])) {
                    (op::PLUS, Some(constant)) => recipe.add_offset(constant),
                    (op::MINUS, Some(constant)) => recipe.add_offset(constant.wrapping_neg()),
                    (_, Some(_)) if is_unsigned => {
                        recipe.elements.extend([op::CONSTU, self.cx.as_u64(operands[1])?, step]);
                    }
                    (_, Some(constant)) => {
                        let push = if constant < 0 { op::CONSTS } else { op::CONSTU };
                        recipe.elements.extend([push, constant as u64, step]);
                    }
                    (_, None) => {
                        recipe.push_input(operands[1]);
                        recipe.elements.push(step);
                    }
                }
            }
        }
        Some(recipe)
    }

    fn gep_recipe(&self, gep: Inst, recipe: &mut Recipe) -> Option<()> {
        let (mut ty, mut offset) = (self.op(gep).inner_type, 0i64);
        for (position, &index) in self.operands(gep)[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = self.cx.as_u64(index)?;
                offset = offset.wrapping_add(*self.cx.field_offsets(ty).get(field as usize)? as i64);
                ty = self.cx.element_type(ty, field)?;
                continue;
            }
            let stride = self.cx.index_stride(ty, position)?;
            if position > 0 {
                ty = self.cx.element_type(ty, 0)?;
            }
            if let Some(constant) = self.cx.as_i64(index) {
                offset = offset.wrapping_add(constant.wrapping_mul(stride as i64));
            } else {
                recipe.push_input(index);
                recipe.elements.extend([op::CONSTU, stride, op::MUL, op::PLUS]);
            }
        }
        recipe.add_offset(offset);
        Some(())
    }
}

fn dwarf_arithmetic(opcode: Opcode) -> Option<u64> {
    Some(match opcode {
        Opcode::Add => op::PLUS,
        Opcode::Sub => op::MINUS,
        Opcode::Mul => op::MUL,
        Opcode::SDiv => op::DIV,
        Opcode::SRem => op::MOD,
        Opcode::And => op::AND,
        Opcode::Or => op::OR,
        Opcode::Xor => op::XOR,
        Opcode::Shl => op::SHL,
        Opcode::LShr => op::SHR,
        Opcode::AShr => op::SHRA,
        _ => return None,
    })
}

fn dwarf_comparison(pred: Pred) -> u64 {
    match pred.to_unsigned() {
        Pred::Eq => op::EQ,
        Pred::Ne => op::NE,
        Pred::Ugt => op::GT,
        Pred::Uge => op::GE,
        Pred::Ult => op::LT,
        _ => op::LE,
    }
}
