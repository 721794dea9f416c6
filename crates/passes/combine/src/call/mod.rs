//! Calls: what holds for any, and then intrinsics and library functions.

mod library;
mod marker;
mod overflow;
mod transfer;

use ferropt_analysis::{LibFunc, heap};
use ferropt_ir::{Attr, Bundle, Inst, Intrinsic, Opcode, Symbol, TailKind, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// Whether an intrinsic computes each lane of its result from that lane of its arguments alone, and cannot trap.
pub(crate) fn is_lanewise_arithmetic(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        Abs | Ctlz
            | Cttz
            | Bswap
            | BitReverse
            | Ctpop
            | SMax
            | SMin
            | UMax
            | UMin
            | SAddSat
            | UAddSat
            | SSubSat
            | USubSat
            | SCmp
            | UCmp
            | Fshl
            | Fshr
            | Sqrt
            | Sin
            | Cos
            | Exp
            | Exp2
            | Exp10
            | Log
            | Log2
            | Log10
            | Fabs
            | Floor
            | Ceil
            | Trunc
            | Rint
            | NearbyInt
            | Round
            | RoundEven
            | Pow
            | CopySign
            | MinNum
            | MaxNum
            | Minimum
            | Maximum
            | MinimumNum
            | MaximumNum
            | Fma
            | FMulAdd
            | Ldexp
            | IsFpClass
            | Canonicalize
    )
}

impl Combiner<'_> {
    pub fn is_must_tail(&self, inst: Inst) -> bool {
        let op = self.body.op(inst);
        op.opcode == Opcode::Call && op.tail_kind() == TailKind::MustTail
    }

    pub fn visit_call(&mut self, call: Inst) -> Folded {
        if self.is_must_tail(call) {
            return None;
        }
        if self.body.has_uses(call)
            && let Some(simpler) = self.query().simplify_inst(call)
        {
            self.body.replace_all_uses(call, simpler);
            return Some(call.into());
        }
        if let Some(intrinsic) = self.body.intrinsic(call) {
            return self.visit_intrinsic(call, intrinsic);
        }
        let is_call = self.body.opcode(call) == Opcode::Call;
        if is_call && self.is_invalid_address(self.body.callee(call)) {
            return self.mark_unreachable(call);
        }
        let function = LibFunc::of_call(self.env, self.body, call);
        if function.is_none() && !self.env.call_has(self.body, call, Attr::AllocKind) {
            return None;
        }
        if self.is_removable_allocation(call)
            && let Some(removed) = self.remove_unread_object(call)
        {
            return Some(removed);
        }
        if !is_call || !self.body.bundles(call).is_empty() {
            return None;
        }
        if heap::freed_pointer(self.env, self.body, call).is_some_and(|pointer| self.cx.is_zero(pointer)) {
            return self.erase(call);
        }
        self.fold_library_call(call, function?)
    }

    fn visit_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        use Intrinsic::*;
        match intrinsic {
            Assume => return self.visit_assume(call),
            LifetimeEnd => return self.fold_empty_range(call, LifetimeStart),
            VaEnd => return self.fold_empty_range(call, VaStart),
            NoAliasScopeDecl => {
                self.scratch.declares_scopes = true;
                return None;
            }
            StackRestore => return self.fold_stack_restore(call),
            _ if !self.body.bundles(call).is_empty() => return None,
            Memcpy | Memmove | MemcpyInline => return self.visit_transfer(call, intrinsic),
            Memset | MemsetInline => return self.visit_memset(call),
            _ => {}
        }
        if intrinsic.is_commutative() && self.is_misordered([self.body.arg(call, 0), self.body.arg(call, 1)]) {
            // The attributes of the arguments would not follow them.
            let op = self.body.op(call);
            self.body.set_op(call, op.with_attrs(self.cx.retain_param_attrs(op.attrs(), |_| false)));
            self.body.swap_operands(call, 1, 2);
            return Some(call.into());
        }
        if intrinsic.is_with_overflow() {
            return self.visit_overflow(call, intrinsic);
        }
        if !is_lanewise_arithmetic(intrinsic) {
            return self.fold_vector_intrinsic(call, intrinsic);
        }
        first!(
            self.rewrite(call),
            match intrinsic {
                Fshl => self.fold_permutation(call),
                Ctlz | Cttz | Abs => self.infer_poison_argument(call, intrinsic),
                _ => self.fold_float_intrinsic(call, intrinsic),
            },
            self.distribute(call),
            self.fold_shuffled_operands(call),
        )
    }

    /// Says that the value for which `abs`, `ctlz` or `cttz` may be poison does not occur.
    fn infer_poison_argument(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        let is_promised = self.body.arg(call, 1) == Value::TRUE;
        let (value, query) = (self.body.arg(call, 0), self.query());
        let never_occurs = || {
            if intrinsic == Intrinsic::Abs {
                !query.range(value).smin().is_signed_min()
            } else {
                query.is_non_zero(value)
            }
        };
        (!is_promised && never_occurs()).then(|| self.replace_operand(call, 2, Value::TRUE))?
    }

    /// Drops the operand bundles that `keep` refuses. Returns whether there were any.
    pub fn retain_bundles(&mut self, call: Inst, keep: impl Fn(&Self, Symbol, &[Value]) -> bool) -> bool {
        let mut operands: SmallVec<Value, 8> = self.body.operands(call)[..=self.body.args(call).len()].into();
        let mut bundles = Vec::new();
        for (tag, bundled) in self.body.bundle_operands(call).filter(|&(tag, bundled)| keep(self, tag, bundled)) {
            operands.extend(bundled);
            bundles.push(Bundle { tag, len: bundled.len() as u32 });
        }
        let drops_any = bundles.len() < self.body.bundles(call).len();
        if drops_any {
            self.body.set_operands(call, &operands);
            self.body.set_bundles(call, bundles);
        }
        drops_any
    }
}
