//! Instructions other than calls. Each decoder adds the operands to the draft and returns the operation.

use ferropt_ir::{Flags, Op, Opcode, Ordering, RmwOp, Type, load};
use smallvec::SmallVec;

use super::function::FunctionReader;
use super::operands::{Operands, address_space, alignment, entry, missing, unknown_record};
use crate::codes::function::*;
use crate::codes::{self, alloca};
use crate::stream::decode_signed;
use crate::{Result, corrupt, newer_than_output, unsupported};

fn flag_if(condition: bool, flag: Flags) -> Flags {
    if condition { flag } else { Flags::empty() }
}

impl FunctionReader<'_> {
    /// `None` if it turned out to be a debug record.
    #[inline]
    pub(super) fn instruction(&mut self, code: u32, operands: &mut Operands) -> Result<Option<Op>> {
        Ok(Some(match code {
            LOAD | ATOMIC_LOAD => {
                self.typed_operand(operands)?;
                let ty = self.tables.value_type(operands.next()?)?;
                self.access(Op::new(Opcode::Load, ty), ty, code == ATOMIC_LOAD, operands)?
            }
            STORE | ATOMIC_STORE => {
                let pointer = self.typed_value(operands)?.0;
                let ty = self.typed_operand(operands)?;
                self.draft.operand(pointer);
                self.access(Op::new(Opcode::Store, Type::VOID), ty, code == ATOMIC_STORE, operands)?
            }
            CALL | INVOKE | CALL_BR => return self.call(code, operands),
            ALLOCA => self.alloca(operands)?,
            PHI => self.phi(operands)?,
            RET | BR | SWITCH | INDIRECT_BR | UNREACHABLE | RESUME => Op::new(self.branch(code, operands)?, Type::VOID),
            FENCE | CMP_XCHG | ATOMIC_RMW => self.atomic(code, operands)?,
            LANDING_PAD..=CATCH_SWITCH => self.exception_handling(code, operands)?,
            VA_ARG => {
                self.operand(self.tables.value_type(operands.next()?)?, operands)?;
                Op::new(Opcode::VaArg, self.tables.value_type(operands.next()?)?)
            }
            GEP | BINARY | CAST | COMPARE | SELECT | UNARY | FREEZE | EXTRACT_ELEMENT | INSERT_ELEMENT | SHUFFLE
            | EXTRACT_VALUE | INSERT_VALUE => self.pure(code, operands)?,
            _ => return unknown_record(code, "instructions"),
        }))
    }

    #[inline]
    pub(super) fn operand(&mut self, ty: Type, operands: &mut Operands) -> Result<Type> {
        let value = self.value_with_id(self.absolute(operands.next()?), ty)?;
        self.draft.operand(value);
        Ok(ty)
    }

    #[inline]
    pub(super) fn typed_operand(&mut self, operands: &mut Operands) -> Result<Type> {
        let (value, ty) = self.typed_value(operands)?;
        self.draft.operand(value);
        Ok(ty)
    }

    #[inline]
    pub(super) fn block_operands(&mut self, indices: &[u64]) -> Result<()> {
        indices.iter().try_for_each(|&index| self.block(index).map(|block| self.draft.operand(block)))
    }

    fn pure(&mut self, code: u32, operands: &mut Operands) -> Result<Op> {
        let cx = self.cx;
        let mut op = Op::new(Opcode::Gep, Type::VOID);
        if code == GEP {
            op.flags = codes::flags(Opcode::Gep, operands.next()?);
            op.inner_type = self.tables.ty(operands.next()?)?;
        }
        let first = self.typed_operand(operands)?;
        let mut types: SmallVec<Type, 8> = [first].into();
        op.opcode = match code {
            GEP => {
                while !operands.is_empty() {
                    types.push(self.typed_operand(operands)?);
                }
                Opcode::Gep
            }
            BINARY => {
                types.push(self.operand(first, operands)?);
                codes::binary_opcode(operands.next()?, cx.scalar_type(first))
                    .map_or_else(|| missing("an operation"), Ok)?
            }
            CAST => {
                op.ty = self.tables.value_type(operands.next()?)?;
                entry(&codes::CASTS, operands.next()?, "a cast")?
            }
            COMPARE => {
                types.push(self.operand(first, operands)?);
                op = Op::compare(
                    codes::predicate(operands.next()?).map_or_else(|| missing("a predicate"), Ok)?,
                    Type::VOID,
                );
                op.opcode
            }
            SELECT => {
                types.extend([self.operand(first, operands)?, self.typed_operand(operands)?]);
                types.rotate_right(1);
                self.draft.pending_operands().rotate_right(1);
                Opcode::Select
            }
            UNARY => entry(&[Opcode::FNeg], operands.next()?, "an operation")?,
            EXTRACT_ELEMENT => {
                types.push(self.typed_operand(operands)?);
                Opcode::ExtractElement
            }
            INSERT_ELEMENT | SHUFFLE => {
                let second = if code == SHUFFLE { first } else { cx.scalar_type(first) };
                types.extend([self.operand(second, operands)?, self.typed_operand(operands)?]);
                if code == SHUFFLE { Opcode::ShuffleVector } else { Opcode::InsertElement }
            }
            EXTRACT_VALUE | INSERT_VALUE => {
                if code == INSERT_VALUE {
                    types.push(self.typed_operand(operands)?);
                }
                operands.rest().iter().for_each(|&index| self.draft.operand(cx.uint(Type::I32, index)));
                if code == INSERT_VALUE { Opcode::InsertValue } else { Opcode::ExtractValue }
            }
            _ => Opcode::Freeze,
        };
        op.flags |= codes::flags(op.opcode, operands.or_zero());
        let Some(ty) = load::expression_type(cx, op, self.draft.pending_operands(), &types) else {
            return corrupt(format!("a '{}' has invalid operands", op.opcode.name()));
        };
        op.ty = ty;
        Ok(op)
    }

    fn phi(&mut self, operands: &mut Operands) -> Result<Op> {
        let ty = self.tables.value_type(operands.next()?)?;
        let (entries, flags) = operands.rest().as_chunks();
        for &[distance, block] in entries {
            let value = self.value_with_id(self.absolute(decode_signed(distance) as u64), ty)?;
            self.draft.operand(value);
            self.block_operands(&[block])?;
        }
        Ok(Op::new(Opcode::Phi, ty).with_flags(codes::flags(Opcode::Phi, Operands(flags).or_zero())))
    }

    #[inline]
    fn branch(&mut self, code: u32, operands: &mut Operands) -> Result<Opcode> {
        Ok(match code {
            BR if operands.0.len() == 1 => self.block_operands(operands.rest()).map(|()| Opcode::Br)?,
            BR => {
                let targets = operands.take(2)?;
                self.operand(Type::I1, operands)?;
                self.block_operands(targets).map(|()| Opcode::CondBr)?
            }
            RET if operands.is_empty() => Opcode::Ret,
            RET => self.typed_operand(operands).map(|_| Opcode::Ret)?,
            RESUME => self.typed_operand(operands).map(|_| Opcode::Resume)?,
            UNREACHABLE => Opcode::Unreachable,
            _ => {
                self.operand(self.tables.value_type(operands.next()?)?, operands)?;
                if code == INDIRECT_BR {
                    return self.block_operands(operands.rest()).map(|()| Opcode::IndirectBr);
                }
                self.block_operands(operands.take(1)?)?;
                while let Some(case) = operands.optional() {
                    self.draft.operand(self.values.constant(case)?.0);
                    self.block_operands(operands.take(1)?)?;
                }
                Opcode::Switch
            }
        })
    }

    fn exception_handling(&mut self, code: u32, operands: &mut Operands) -> Result<Op> {
        if code == LANDING_PAD {
            let op = Op::new(Opcode::LandingPad, self.tables.value_type(operands.next()?)?);
            let op = op.with_flags(flag_if(operands.next()? != 0, Flags::CLEANUP));
            for _ in 0..operands.next()? {
                let (is_filter, (clause, ty)) = (operands.next()? != 0, self.typed_value(operands)?);
                if is_filter != ty.is_array() || !clause.is_const() {
                    return corrupt("a landing pad has an invalid clause");
                }
                self.draft.operand(clause);
            }
            return Ok(op);
        }
        self.operand(Type::TOKEN, operands)?;
        match code {
            CLEANUP_RET => {
                let target = operands.optional();
                self.block_operands(target.as_slice()).map(|()| Op::new(Opcode::CleanupRet, Type::VOID))
            }
            CATCH_RET => self.block_operands(operands.take(1)?).map(|()| Op::new(Opcode::CatchRet, Type::VOID)),
            CATCH_SWITCH => {
                self.block_operands(operands.counted()?)?;
                let target = operands.optional();
                self.block_operands(target.as_slice())?;
                Ok(Op::new(Opcode::CatchSwitch, Type::TOKEN).with_flags(flag_if(target.is_some(), Flags::UNWINDS)))
            }
            _ => {
                (0..operands.next()?).try_for_each(|_| self.typed_operand(operands).map(drop))?;
                Ok(Op::new(if code == CATCH_PAD { Opcode::CatchPad } else { Opcode::CleanupPad }, Type::TOKEN))
            }
        }
    }

    fn alloca(&mut self, operands: &mut Operands) -> Result<Op> {
        let (allocated, count_type) =
            (self.tables.value_type(operands.next()?)?, self.tables.value_type(operands.next()?)?);
        let count = self.value_with_id(operands.next()? as u32, count_type)?;
        self.draft.operand(count);
        let bits = operands.next()?;
        if bits & alloca::EXPLICIT_TYPE == 0 {
            return unsupported("an 'alloca' does not state its type");
        }
        let align = alignment(bits & 31 | bits >> 8 << 5)?.unwrap_or_else(|| self.cx.preferred_align(allocated));
        let space = operands.optional().map_or_else(|| Ok(self.cx.data_layout().alloca_space), address_space)?;
        let flags = flag_if(bits & alloca::IN_ALLOCA != 0, Flags::IN_ALLOCA)
            | flag_if(bits & alloca::SWIFT_ERROR != 0, Flags::SWIFT_ERROR);
        Ok(Op::alloca(allocated, Type::ptr(space), align).with_flags(flags))
    }

    /// The end of a load or a store of a value of type `ty`.
    #[inline]
    fn access(&self, op: Op, ty: Type, is_atomic: bool, operands: &mut Operands) -> Result<Op> {
        let op = op.with_align(alignment(operands.next()?)?.unwrap_or_else(|| self.cx.abi_align(ty)));
        let op = op.with_flags(flag_if(operands.next()? != 0, Flags::VOLATILE));
        if is_atomic { self.ordering_and_scope(op, operands) } else { Ok(op) }
    }

    fn ordering_and_scope(&self, op: Op, operands: &mut Operands) -> Result<Op> {
        let op = op.with_ordering(ordering(operands)?);
        Ok(op.with_sync_scope(entry(&self.tables.sync_scopes, operands.next()?, "a sync scope")?))
    }

    fn atomic(&mut self, code: u32, operands: &mut Operands) -> Result<Op> {
        if code == FENCE {
            return self.ordering_and_scope(Op::new(Opcode::Fence, Type::VOID), operands);
        }
        self.typed_operand(operands)?;
        let ty = self.typed_operand(operands)?;
        let mut op = if code == CMP_XCHG {
            self.operand(ty, operands)?;
            Op::new(Opcode::CmpXchg, self.cx.struct_type(&[ty, Type::I1], false))
        } else {
            match RmwOp::ALL.get(operands.next()? as usize) {
                Some(&operation) => Op::new(Opcode::AtomicRmw, ty).with_rmw_op(operation),
                None => return newer_than_output("a kind of 'atomicrmw'"),
            }
        };
        op.flags = flag_if(operands.next()? != 0, Flags::VOLATILE);
        op = self.ordering_and_scope(op, operands)?;
        if code == CMP_XCHG {
            op = op.with_failure_ordering(ordering(operands)?);
            op.flags |= flag_if(operands.next()? != 0, Flags::WEAK);
        }
        Ok(op.with_align(alignment(operands.or_zero())?.unwrap_or_else(|| load::atomic_alignment(self.cx, ty))))
    }
}

/// Never `Ordering::NotAtomic`.
fn ordering(operands: &mut Operands) -> Result<Ordering> {
    entry(&Ordering::ALL[1..], operands.next()?.wrapping_sub(1), "an atomic ordering")
}
