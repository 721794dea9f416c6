//! Instructions, without their results and attachments.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Body, Const, Flags, Inst, Op, Opcode, Ordering, TailKind, Type, Value};

use super::Printer;

/// Starts the further lines of an `invoke`, a `callbr` or a `landingpad`.
const CONTINUATION: &str = "\n          ";

impl Printer<'_> {
    pub(super) fn instruction(&mut self, body: &Body, inst: Inst) {
        let (op, operands) = (body.op(inst), body.operands(inst));
        match op.opcode {
            Opcode::Load => return self.load(op, operands[0]),
            Opcode::Store => return self.store(op, operands),
            Opcode::Alloca => return self.alloca(op, operands[0]),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.call(body, inst),
            Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => return self.atomic(op, operands),
            _ => {}
        }
        self.out.str(op.opcode.name());
        self.flags(op.flags);
        self.out.str_if(op.opcode != Opcode::Unreachable, " ");
        match op.opcode {
            Opcode::Ret if operands.is_empty() => self.ty(Type::VOID),
            Opcode::Gep => {
                self.ty(op.inner_type);
                self.out.str(", ");
                self.typed_list(operands);
            }
            opcode if opcode.is_binary() || opcode.is_compare() => {
                if opcode.is_compare() {
                    self.out.word(op.pred().name());
                }
                self.typed(operands[0]);
                self.out.str(", ");
                self.value(operands[1]);
            }
            opcode if opcode.is_cast() || opcode == Opcode::VaArg => {
                self.typed(operands[0]);
                self.out.str(if opcode.is_cast() { " to " } else { ", " });
                self.ty(op.ty);
            }
            Opcode::Phi => self.phi(body, inst),
            Opcode::Switch => self.switch(operands),
            Opcode::IndirectBr => {
                self.typed(operands[0]);
                self.out.str(",");
                self.bracketed(&operands[1..]);
            }
            Opcode::ExtractValue => self.with_indices(operands.split_at(1)),
            Opcode::InsertValue => self.with_indices(operands.split_at(2)),
            Opcode::ShuffleVector => self.shuffle(operands),
            Opcode::LandingPad => self.landing_pad(op, operands),
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad | Opcode::CatchRet | Opcode::CleanupRet => {
                self.funclet_instruction(body, inst);
            }
            _ => self.typed_list(operands),
        }
    }

    fn load(&mut self, op: Op, pointer: Value) {
        self.out.str("load ");
        self.access_kind(op);
        self.ty(op.ty);
        self.out.str(", ");
        self.typed(pointer);
        self.ordering(op);
        self.alignment(op);
    }

    fn store(&mut self, op: Op, operands: &[Value]) {
        self.out.str("store ");
        self.access_kind(op);
        self.typed_list(operands);
        self.ordering(op);
        self.alignment(op);
    }

    #[inline]
    fn access_kind(&mut self, op: Op) {
        self.out.str_if(op.ordering() != Ordering::NotAtomic, "atomic ").str_if(op.is_volatile(), "volatile ");
    }

    #[inline]
    fn ordering(&mut self, op: Op) {
        if op.ordering() == Ordering::NotAtomic {
            return;
        }
        if !op.sync_scope().is_empty() {
            self.out.str(" syncscope(").quoted(self.cx.bytes(op.sync_scope())).str(")");
        }
        self.out.str(" ").str(op.ordering().name());
    }

    #[inline]
    fn alignment(&mut self, op: Op) {
        self.out.str(", align ").unsigned(op.align().bytes());
    }

    fn alloca(&mut self, op: Op, count: Value) {
        self.out.str("alloca ").str_if(op.has(Flags::IN_ALLOCA), "inalloca ");
        self.out.str_if(op.has(Flags::SWIFT_ERROR), "swifterror ");
        self.ty(op.inner_type);
        if count.as_small_int() != Some((32, 1)) {
            self.out.str(", ");
            self.typed(count);
        }
        self.alignment(op);
        if let Some(space @ 1..) = op.ty.address_space() {
            self.out.str(", addrspace(").unsigned(space).str(")");
        }
    }

    fn atomic(&mut self, op: Op, operands: &[Value]) {
        self.out.str(op.opcode.name());
        if op.opcode == Opcode::Fence {
            return self.ordering(op);
        }
        self.out.str(" ").str_if(op.has(Flags::WEAK), "weak ").str_if(op.is_volatile(), "volatile ");
        if op.opcode == Opcode::AtomicRmw {
            self.out.word(op.rmw_op().name());
        }
        self.typed_list(operands);
        self.ordering(op);
        if op.opcode == Opcode::CmpXchg {
            self.out.str(" ").str(op.failure_ordering().name());
        }
        self.alignment(op);
    }

    /// Text has an entry for each edge, where memory has one for each block.
    fn phi(&mut self, body: &Body, phi: Inst) {
        self.ty(body.ty(phi));
        self.out.str(" ");
        let mut count = 0;
        for (value, pred) in body.incoming(phi) {
            for _ in 0..body.edge_count(pred, body.block_of(phi)).max(1) {
                self.out.comma(count).str("[ ");
                self.value(value);
                self.out.str(", ");
                self.value(pred.into());
                self.out.str(" ]");
                count += 1;
            }
        }
    }

    fn switch(&mut self, operands: &[Value]) {
        self.typed_list(&operands[..2]);
        self.out.str(" [");
        for case in operands[2..].chunks(2) {
            self.out.str("\n    ");
            self.typed_list(case);
        }
        self.out.str("\n  ]");
    }

    fn bracketed(&mut self, values: &[Value]) {
        self.out.str(" [");
        self.typed_list(values);
        self.out.str("]");
    }

    fn with_indices(&mut self, (values, indices): (&[Value], &[Value])) {
        self.typed_list(values);
        for &index in indices {
            self.out.str(", ").unsigned(self.cx.as_u64(index).expect("a constant index"));
        }
    }

    /// A mask of fixed length is never spelt as a splat.
    fn shuffle(&mut self, operands: &[Value]) {
        match self.cx.constant(operands[2]) {
            Some(&Const::Splat(ty, lane)) if ty.is_fixed_vector() => {
                self.typed_list(&operands[..2]);
                self.out.str(", ");
                self.ty(ty);
                self.out.str(" ");
                self.aggregate(ty, &vec![lane; self.cx.lane_count(ty).unwrap_or(0) as usize]);
            }
            _ => self.typed_list(operands),
        }
    }

    fn landing_pad(&mut self, op: Op, clauses: &[Value]) {
        self.ty(op.ty);
        if op.has(Flags::CLEANUP) {
            self.out.str(CONTINUATION).str("cleanup");
        }
        for &clause in clauses {
            let is_filter = self.type_of(clause).is_array();
            self.out.str(CONTINUATION).str(if is_filter { "filter " } else { "catch " });
            self.typed(clause);
        }
    }

    fn funclet_instruction(&mut self, body: &Body, inst: Inst) {
        let (opcode, operands) = (body.opcode(inst), body.operands(inst));
        let unwind = body.unwind_target(inst);
        self.out.str(if opcode.is_exception_pad() { "within " } else { "from " });
        self.value(operands[0]);
        if opcode.is_exception_pad() {
            self.bracketed(&operands[1..operands.len() - usize::from(unwind.is_some())]);
        }
        if opcode == Opcode::CatchRet {
            self.out.str(" to ");
            self.typed(operands[1]);
        } else if let Some(block) = unwind {
            self.out.str(" unwind ");
            self.typed(block.into());
        } else {
            self.out.str_if(opcode.is_terminator(), " unwind to caller");
        }
    }

    fn call(&mut self, body: &Body, call: Inst) {
        let (op, callee, args) = (body.op(call), body.callee(call), body.args(call));
        self.out.word(op.tail_kind().name()).str(op.opcode.name());
        self.flags(op.flags);
        self.calling_convention(op.calling_convention());
        self.value_attrs(self.cx.attr_set_at(op.attrs(), AttrPos::Return));
        if op.opcode != Opcode::CallBr {
            self.program_address_space(body.ty(callee).address_space().unwrap_or(0));
        }
        self.out.str(" ");
        let (result, _, variadic) = self.cx.signature(op.inner_type);
        self.ty(if variadic { op.inner_type } else { result });
        self.out.str(" ");
        self.value(callee);
        self.out.str("(");
        let arg_attrs = self.cx.param_attr_sets(op.attrs());
        for (index, &arg) in args.iter().enumerate() {
            self.out.comma(index);
            self.ty(body.ty(arg));
            self.value_attrs(arg_attrs.get(index).copied().unwrap_or_default());
            self.out.str(" ");
            self.value(arg);
        }
        self.ellipsis(op.tail_kind() == TailKind::MustTail && self.is_variadic, args.len());
        self.out.str(")");
        self.attr_group_reference(self.cx.attr_set_at(op.attrs(), AttrPos::Function));
        if op.has(Flags::BUNDLES) {
            self.bundles(body, call);
        }
        if op.opcode != Opcode::Call {
            self.call_targets(op, body.operands(call));
        }
    }

    fn bundles(&mut self, body: &Body, call: Inst) {
        self.out.str(" [ ");
        for (index, (tag, operands)) in body.bundle_operands(call).enumerate() {
            self.out.comma(index).quoted(self.cx.bytes(tag)).str("(");
            self.typed_list(operands);
            self.out.str(")");
        }
        self.out.str(" ]");
    }

    fn call_targets(&mut self, op: Op, operands: &[Value]) {
        let blocks = operands.iter().rev().take_while(|operand| operand.as_block().is_some()).count();
        let targets = &operands[operands.len() - if op.opcode == Opcode::Invoke { 2 } else { blocks }..];
        self.out.str(CONTINUATION).str("to ");
        self.typed(targets[0]);
        if op.opcode == Opcode::Invoke {
            self.out.str(" unwind ");
            self.typed(targets[1]);
        } else {
            self.bracketed(&targets[1..]);
        }
    }
}
