//! `call`, `invoke` and `callbr`.

use ferropt_ir::attributes::calling_convention;
use ferropt_ir::load::DebugOperand;
use ferropt_ir::{Bundle, DebugLoc, Op, Opcode, TailKind, Type, Value, upgrade};

use super::function::FunctionReader;
use super::operands::{Operands, entry};
use crate::codes::function::{CALL, CALL_BR, INVOKE};
use crate::codes::{self, BUNDLED_METADATA, call};
use crate::{Result, beyond_limit, unsupported};

impl FunctionReader<'_> {
    /// `None` for the call of a debug intrinsic, which becomes a record.
    pub(super) fn call(&mut self, code: u32, operands: &mut Operands) -> Result<Option<Op>> {
        let (attrs, bits) = (self.tables.attribute_list(operands.next()?)?, operands.next()?);
        let (convention, explicit_type) = match code {
            INVOKE => (bits, call::INVOKE_EXPLICIT_TYPE),
            _ => (bits >> 1, call::EXPLICIT_TYPE),
        };
        if bits & explicit_type == 0 {
            return unsupported("a call does not state its type");
        }
        let mut op = Op::new(Opcode::Call, Type::VOID);
        let (mut targets, mut indirect_targets): (&[u64], &[u64]) = (&[], &[]);
        match code {
            INVOKE => (op.opcode, targets) = (Opcode::Invoke, operands.take(2)?),
            CALL_BR => {
                (op.opcode, targets, indirect_targets) = (Opcode::CallBr, operands.take(1)?, operands.counted()?)
            }
            _ => {
                if bits & call::HAS_FLAGS != 0 {
                    op.flags = codes::flags(Opcode::Call, operands.next()?);
                }
                let markers = [
                    (call::NO_TAIL, TailKind::NoTail),
                    (call::MUST_TAIL, TailKind::MustTail),
                    (call::TAIL, TailKind::Tail),
                ];
                op = op.with_tail_kind(
                    markers.iter().find(|marker| bits & marker.0 != 0).map_or(TailKind::None, |marker| marker.1),
                );
            }
        }
        op.inner_type = self.tables.function_type(operands.next()?)?;
        let (result, params, variadic) = self.cx.signature(op.inner_type);
        op.ty = result;
        let callee = self.typed_value(operands)?.0;
        if code == CALL
            && params.first() == Some(&Type::METADATA)
            && self.debug_intrinsic(callee, result, params, operands)?
        {
            return Ok(None);
        }
        self.draft.operand(callee);
        for &ty in params {
            match ty {
                Type::METADATA => self.metadata_value(operands.next()?).map(|value| self.draft.operand(value))?,
                Type::LABEL => return beyond_limit("a block is passed as an argument"),
                _ => _ = self.operand(ty, operands)?,
            }
        }
        while variadic && !operands.is_empty() {
            self.typed_operand(operands)?;
        }
        self.draft.bundles(&self.bundles);
        self.bundles.clear();
        self.bundled.drain(..).for_each(|value| self.draft.operand(value));
        self.block_operands(targets)?;
        self.block_operands(indirect_targets)?;
        Ok(Some(op.with_calling_convention(convention as u16 & calling_convention::MAX).with_attrs(attrs)))
    }

    /// Metadata as an operand. Its id is written relative to the next value's, as if it were one.
    fn metadata_value(&self, distance: u64) -> Result<Value> {
        self.metadata.get(self.cx, self.absolute(distance).into()).map(Value::metadata)
    }

    pub(super) fn bundle(&mut self, operands: &mut Operands) -> Result<()> {
        let mut bundle = Bundle { tag: entry(&self.tables.bundle_tags, operands.next()?, "a bundle tag")?, len: 0 };
        while let Some(&first) = operands.0.first() {
            let value = match first {
                BUNDLED_METADATA => self.metadata_value(operands.take(2)?[1])?,
                _ => self.typed_value(operands)?.0,
            };
            self.bundled.push(value);
            bundle.len += 1;
        }
        self.bundles.push(bundle);
        Ok(())
    }

    /// Turns a call of `llvm.dbg.*` into a record, and returns whether it was one.
    fn debug_intrinsic(
        &mut self,
        callee: Value,
        result: Type,
        params: &[Type],
        operands: &mut Operands,
    ) -> Result<bool> {
        let name = callee.as_global().map(|callee| self.cx.bytes(self.globals[callee].name));
        let Some(kind) = name.and_then(upgrade::debug_intrinsic_kind).filter(|_| result.is_void()) else {
            return Ok(false);
        };
        let argument = |&ty: &Type| match (ty, self.absolute(operands.next()?)) {
            (Type::METADATA, id) => self.debug_operand(id.into()),
            (_, id) => self.value_with_id(id, ty).map(DebugOperand::Value),
        };
        let arguments = params.iter().map(argument).collect::<Result<Vec<_>>>()?;
        self.add_record(self.draft.next_inst(), kind, &arguments, DebugLoc::NONE);
        Ok(true)
    }
}
