//! The parts of `call`, `invoke` and `callbr`.

use super::Body;
use crate::{Block, Flags, GlobalId, Inst, Intrinsic, Opcode, Symbol, Value};

/// An operand bundle: its operands follow the arguments, and those of earlier bundles.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Bundle {
    pub tag: Symbol,
    pub len: u32,
}

impl Body {
    #[inline]
    pub fn callee(&self, call: Inst) -> Value {
        self.operand(call, 0)
    }

    /// The global that an instruction calls directly. It may be an alias, or have another type than the call:
    /// [`Env::called_function`](crate::Env::called_function) rules that out.
    #[inline]
    pub fn direct_callee(&self, inst: Inst) -> Option<GlobalId> {
        if self.opcode(inst).is_call() { self.callee(inst).as_global() } else { None }
    }

    /// The known intrinsic that an instruction calls.
    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        self.insts[inst.index()].op.intrinsic()
    }

    /// Whether it is a volatile `memcpy`, `memmove` or `memset`.
    #[inline]
    pub fn is_volatile_range(&self, inst: Inst) -> bool {
        self.intrinsic(inst).is_some_and(Intrinsic::writes_range) && self.arg(inst, 3) != Value::FALSE
    }

    /// Argument `n` is operand `n + 1`.
    #[inline]
    pub fn args(&self, call: Inst) -> &[Value] {
        let (op, operands) = (self.op(call), &self.operands(call)[1..]);
        let targets = match op.opcode {
            Opcode::Call => 0,
            Opcode::Invoke => 2,
            _ => operands.iter().rev().take_while(|operand| operand.as_block().is_some()).count(),
        };
        let bundled: u32 = self.bundles(call).iter().map(|bundle| bundle.len).sum();
        &operands[..operands.len() - targets - bundled as usize]
    }

    #[inline]
    pub fn arg(&self, call: Inst, index: usize) -> Value {
        self.operand(call, index + 1)
    }

    #[inline]
    pub fn bundles(&self, call: Inst) -> &[Bundle] {
        if self.op(call).has(Flags::BUNDLES) { &self.bundles[&call] } else { &[] }
    }

    /// Each bundle's tag and operands.
    pub fn bundle_operands(&self, call: Inst) -> impl Iterator<Item = (Symbol, &[Value])> {
        let mut rest = &self.operands(call)[1 + self.args(call).len()..];
        self.bundles(call).iter().map_while(move |bundle| Some((bundle.tag, rest.split_off(..bundle.len as usize)?)))
    }

    /// Says which of the operands that the call has are bundled.
    pub fn set_bundles(&mut self, call: Inst, bundles: Vec<Bundle>) {
        self.insts[call.index()].op.flags.set(Flags::BUNDLES, !bundles.is_empty());
        if bundles.is_empty() {
            self.bundles.remove(&call);
        } else {
            self.bundles.insert(call, bundles.into());
        }
        self.edited(call);
    }

    /// The normal block and the unwind block.
    pub fn invoke_targets(&self, invoke: Inst) -> (Block, Block) {
        let len = self.operands(invoke).len();
        (self.block_operand(invoke, len - 2), self.block_operand(invoke, len - 1))
    }

    /// Where an `invoke`, a `cleanupret` or a `catchswitch` unwinds to, unless that is the caller.
    pub fn unwind_target(&self, inst: Inst) -> Option<Block> {
        let op = self.op(inst);
        let unwinds = matches!(op.opcode, Opcode::Invoke | Opcode::CleanupRet) || op.has(Flags::UNWINDS);
        self.operands(inst).last().filter(|_| unwinds)?.as_block()
    }

    /// Whether only unwinding can reach the block.
    #[inline]
    pub fn is_exception_pad(&self, block: Block) -> bool {
        self.opcode(self.first_non_phi(block)).is_exception_pad()
    }

    #[inline]
    pub(super) fn refresh_intrinsic(&mut self, inst: Inst) {
        let op = self.op(inst);
        if op.opcode.is_call() {
            let callee = self.operands(inst).first().and_then(|callee| callee.as_global());
            let callee = callee.filter(|_| op.opcode == Opcode::Call);
            self.insts[inst.index()].op = op.with_intrinsic(callee.and_then(|callee| self.cx.intrinsic_of(callee)));
        }
    }
}
