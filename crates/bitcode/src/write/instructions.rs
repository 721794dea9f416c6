//! The records of instructions.

use ferropt_ir::{Body, Flags, Inst, Op, Opcode, Ordering, TailKind, Type, Value};

use super::function::FunctionWriter;
use crate::codes::function::*;
use crate::codes::{self, BUNDLED_METADATA, align_code, alloca, call};
use crate::stream::encode_signed;

impl FunctionWriter<'_> {
    #[inline]
    fn push(&mut self, number: impl Into<u64>) {
        self.record.push(number.into());
    }

    #[inline]
    fn push_type(&mut self, ty: Type) {
        self.push(self.writer.numbers.ty(ty));
    }

    /// Writes how far back a value is, and returns whether it comes later instead.
    #[inline]
    fn push_value(&mut self, value: Value) -> bool {
        let id = self.value_id(value);
        self.push(self.next_value.wrapping_sub(id) as u32);
        id >= self.next_value
    }

    /// A value that comes later is followed by its type.
    #[inline]
    fn push_typed(&mut self, body: &Body, value: Value) {
        if self.push_value(value) {
            self.push_type(body.ty(value));
        }
    }

    #[inline]
    fn push_blocks(&mut self, blocks: &[Value]) {
        for block in blocks {
            self.push(self.blocks[block.as_block().expect("a block")]);
        }
    }

    #[inline]
    fn push_flags(&mut self, op: Op) {
        self.record.extend(Some(codes::flags_code(op.opcode, op.flags)).filter(|&flags| flags != 0));
    }

    fn push_ordering_and_scope(&mut self, op: Op) {
        self.push(op.ordering() as u64);
        self.push(self.writer.numbers.sync_scopes.number(op.sync_scope()));
    }

    /// Builds the record of an instruction, and returns its code.
    #[inline]
    pub fn instruction(&mut self, body: &Body, inst: Inst) -> u32 {
        let (op, operands) = (body.op(inst), body.operands(inst));
        match op.opcode {
            Opcode::Load | Opcode::Store => {
                let is_load = op.opcode == Opcode::Load;
                self.push_typed(body, operands[usize::from(!is_load)]);
                if is_load {
                    self.push_type(op.ty)
                } else {
                    self.push_typed(body, operands[0])
                }
                self.record.extend([align_code(Some(op.align())), op.is_volatile().into()]);
                if op.ordering() == Ordering::NotAtomic {
                    return if is_load { LOAD } else { STORE };
                }
                self.push_ordering_and_scope(op);
                if is_load { ATOMIC_LOAD } else { ATOMIC_STORE }
            }
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(body, inst, op),
            Opcode::Alloca => self.alloca(body, op, operands[0]),
            Opcode::Phi => {
                self.push_type(op.ty);
                for (value, pred) in body.incoming(inst) {
                    let distance = encode_signed(self.next_value.wrapping_sub(self.value_id(value)) as i64);
                    for _ in 0..body.edge_count(pred, body.block_of(inst)).max(1) {
                        self.record.extend([distance, self.blocks[pred].into()]);
                    }
                }
                self.push_flags(op);
                PHI
            }
            Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => self.atomic(body, op, operands),
            Opcode::VaArg => {
                self.push_type(body.ty(operands[0]));
                self.push_value(operands[0]);
                self.push_type(op.ty);
                VA_ARG
            }
            opcode if opcode.is_pure() => self.pure(body, op, operands),
            opcode if opcode.is_exception_pad() => self.exception_pad(body, op, operands),
            opcode => self.terminator(body, opcode, operands),
        }
    }

    fn pure(&mut self, body: &Body, op: Op, operands: &[Value]) -> u32 {
        if op.opcode == Opcode::Gep {
            self.push(codes::flags_code(op.opcode, op.flags));
            self.push_type(op.inner_type);
            operands.iter().for_each(|&operand| self.push_typed(body, operand));
            return GEP;
        }
        let rotated;
        let operands = match (op.opcode, operands) {
            (Opcode::Select, &[condition, if_true, if_false]) => {
                rotated = [if_true, if_false, condition];
                &rotated
            }
            _ => operands,
        };
        self.push_typed(body, operands[0]);
        let code = match op.opcode {
            opcode if opcode.is_cast() => {
                self.push_type(op.ty);
                self.push(codes::opcode_code(opcode));
                CAST
            }
            opcode if opcode.is_binary() || opcode.is_compare() => {
                self.push_value(operands[1]);
                self.push(if opcode.is_binary() {
                    codes::opcode_code(opcode)
                } else {
                    codes::predicate_code(op.pred())
                });
                if opcode.is_binary() { BINARY } else { COMPARE }
            }
            opcode @ (Opcode::Select | Opcode::InsertElement | Opcode::ShuffleVector) => {
                self.push_value(operands[1]);
                self.push_typed(body, operands[2]);
                match opcode {
                    Opcode::Select => SELECT,
                    Opcode::InsertElement => INSERT_ELEMENT,
                    _ => SHUFFLE,
                }
            }
            Opcode::ExtractElement => {
                self.push_typed(body, operands[1]);
                EXTRACT_ELEMENT
            }
            Opcode::ExtractValue | Opcode::InsertValue => {
                let inserts = op.opcode == Opcode::InsertValue;
                if inserts {
                    self.push_typed(body, operands[1]);
                }
                self.record
                    .extend(operands[1 + usize::from(inserts)..].iter().filter_map(|&index| body.cx().as_u64(index)));
                if inserts { INSERT_VALUE } else { EXTRACT_VALUE }
            }
            Opcode::FNeg => {
                self.push(0u64);
                UNARY
            }
            _ => FREEZE,
        };
        self.push_flags(op);
        code
    }

    fn alloca(&mut self, body: &Body, op: Op, count: Value) -> u32 {
        self.push_type(op.inner_type);
        self.push_type(body.ty(count));
        self.push(self.value_id(count));
        let (align, bit) = (align_code(Some(op.align())), |flag, bit| if op.has(flag) { bit } else { 0 });
        let flags = bit(Flags::IN_ALLOCA, alloca::IN_ALLOCA) | bit(Flags::SWIFT_ERROR, alloca::SWIFT_ERROR);
        self.push(align & 31 | align >> 5 << 8 | alloca::EXPLICIT_TYPE | flags);
        self.record.extend(
            op.ty.address_space().filter(|&space| space != body.cx().data_layout().alloca_space).map(u64::from),
        );
        ALLOCA
    }

    fn atomic(&mut self, body: &Body, op: Op, operands: &[Value]) -> u32 {
        if op.opcode == Opcode::Fence {
            self.push_ordering_and_scope(op);
            return FENCE;
        }
        let is_exchange = op.opcode == Opcode::CmpXchg;
        self.push_typed(body, operands[0]);
        self.push_typed(body, operands[1]);
        if is_exchange {
            _ = self.push_value(operands[2])
        } else {
            self.push(op.rmw_op() as u64)
        }
        self.push(op.is_volatile());
        self.push_ordering_and_scope(op);
        if is_exchange {
            self.record.extend([op.failure_ordering() as u64, op.has(Flags::WEAK).into()]);
        }
        self.push(align_code(Some(op.align())));
        if is_exchange { CMP_XCHG } else { ATOMIC_RMW }
    }

    fn terminator(&mut self, body: &Body, opcode: Opcode, operands: &[Value]) -> u32 {
        match (opcode, operands) {
            (Opcode::Br, _) => {
                self.push_blocks(operands);
                BR
            }
            (Opcode::CondBr, [condition, targets @ ..]) => {
                self.push_blocks(targets);
                self.push_value(*condition);
                BR
            }
            (Opcode::Ret | Opcode::Resume, _) => {
                operands.iter().for_each(|&value| self.push_typed(body, value));
                if opcode == Opcode::Ret { RET } else { RESUME }
            }
            (Opcode::Switch | Opcode::IndirectBr, [value, rest @ ..]) => {
                self.push_type(body.ty(*value));
                self.push_value(*value);
                for &operand in rest {
                    if operand.is_const() { self.push(self.value_id(operand)) } else { self.push_blocks(&[operand]) }
                }
                if opcode == Opcode::Switch { SWITCH } else { INDIRECT_BR }
            }
            (Opcode::CleanupRet | Opcode::CatchRet, [pad, target @ ..]) => {
                self.push_value(*pad);
                self.push_blocks(target);
                if opcode == Opcode::CatchRet { CATCH_RET } else { CLEANUP_RET }
            }
            _ => UNREACHABLE,
        }
    }

    fn exception_pad(&mut self, body: &Body, op: Op, operands: &[Value]) -> u32 {
        if op.opcode == Opcode::LandingPad {
            self.push_type(op.ty);
            self.record.extend([op.has(Flags::CLEANUP).into(), operands.len() as u64]);
            for &clause in operands {
                self.push(body.ty(clause).is_array());
                self.push_typed(body, clause);
            }
            return LANDING_PAD;
        }
        self.push_value(operands[0]);
        self.push(operands.len() as u64 - 1 - u64::from(op.has(Flags::UNWINDS)));
        if op.opcode == Opcode::CatchSwitch {
            self.push_blocks(&operands[1..]);
            return CATCH_SWITCH;
        }
        operands[1..].iter().for_each(|&argument| self.push_typed(body, argument));
        if op.opcode == Opcode::CatchPad { CATCH_PAD } else { CLEANUP_PAD }
    }

    fn call(&mut self, body: &Body, inst: Inst, op: Op) -> u32 {
        let (numbers, operands, args) = (&self.writer.numbers, body.operands(inst), body.args(inst));
        let mut first_target = 1 + args.len();
        if op.has(Flags::BUNDLES) {
            for (tag, bundled) in body.bundle_operands(inst) {
                first_target += bundled.len();
                self.bundle(body, numbers.bundle_tags.number(tag), bundled);
            }
        }
        let (convention, targets) = (u64::from(op.calling_convention()), &operands[first_target..]);
        self.push(numbers.attribute_list(op.attrs()));
        let code = match op.opcode {
            Opcode::Invoke => {
                self.push(convention | call::INVOKE_EXPLICIT_TYPE);
                self.push_blocks(targets);
                INVOKE
            }
            Opcode::CallBr => {
                self.push(convention << 1 | call::EXPLICIT_TYPE);
                self.push_blocks(&targets[..1]);
                self.push(targets.len() as u64 - 1);
                self.push_blocks(&targets[1..]);
                CALL_BR
            }
            _ => {
                let marker = match op.tail_kind() {
                    TailKind::None => 0,
                    TailKind::Tail => call::TAIL,
                    TailKind::MustTail => call::TAIL | call::MUST_TAIL,
                    TailKind::NoTail => call::NO_TAIL,
                };
                let has_flags = if op.flags.intersects(Flags::FAST) { call::HAS_FLAGS } else { 0 };
                self.push(convention << 1 | call::EXPLICIT_TYPE | marker | has_flags);
                self.push_flags(op);
                CALL
            }
        };
        self.push_type(op.inner_type);
        self.push_typed(body, operands[0]);
        let (fixed, variable) = args.split_at(body.cx().signature(op.inner_type).1.len().min(args.len()));
        fixed.iter().for_each(|&argument| _ = self.push_value(argument));
        variable.iter().for_each(|&argument| self.push_typed(body, argument));
        code
    }

    fn bundle(&mut self, body: &Body, tag: u64, operands: &[Value]) {
        self.push(tag);
        for &operand in operands {
            if operand.as_metadata().is_some() {
                self.push(BUNDLED_METADATA);
                self.push_value(operand);
            } else {
                self.push_typed(body, operand);
            }
        }
        self.emit(BUNDLE);
    }
}
