//! Where `undef` and `poison` come from, where they go, and what they make undefined.

use super::MAX_DEPTH;
use crate::query::Query;
use ferropt_ir::{Attr, Attrs, Const, Context, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Value};
use smallvec::SmallVec;

/// How many instructions are scanned for the use that makes poison undefined behaviour.
const MAX_SCAN: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hazard {
    Undef,
    Poison,
    Either,
}

/// Whether the operation can yield poison from operands that are not, leaving aside flags, attributes and metadata.
pub fn can_create_poison(cx: &Context, op: Op, operands: &[Value]) -> bool {
    let is_below = |value, limit: Option<u64>| {
        let most = super::range_of_constant(cx, value).filter(|_| ferropt_ir::fold::is_plain(cx, value));
        most.and_then(|range| range.umax().to_u64()).zip(limit).is_some_and(|(most, limit)| most < limit)
    };
    let width = || cx.scalar_int_width(op.ty).map(u64::from);
    match op.opcode {
        opcode if opcode.is_shift() => !is_below(operands[1], width()),
        Opcode::InsertElement => !is_below(operands[2], cx.lane_count(op.ty).map(u64::from)),
        // The length of the vector is not at hand, but it has a first lane.
        Opcode::ExtractElement => !cx.is_zero(operands[1]),
        Opcode::ShuffleVector => !ferropt_ir::fold::is_plain(cx, operands[2]),
        Opcode::FpToSi | Opcode::FpToUi | Opcode::AddrSpaceCast => true,
        Opcode::Call => match op.intrinsic() {
            Some(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) => !cx.is_zero(operands[2]),
            Some(Intrinsic::SShlSat | Intrinsic::UShlSat) => !is_below(operands[2], width()),
            which => !which.is_some_and(|which| which.has_attr(Attr::NoCreateUndefOrPoison)),
        },
        opcode => !opcode.is_pure() && opcode != Opcode::Phi,
    }
}

/// Whether the result is poison whenever operand `index` is.
pub fn propagates_poison(op: Op, index: usize) -> bool {
    use Intrinsic::*;
    match op.opcode {
        Opcode::Select => index == 0,
        Opcode::Call => op.intrinsic().is_some_and(|which| {
            which.is_with_overflow()
                || which.is_int_min_max()
                || matches!(which, Abs | Ctlz | Cttz | Ctpop | Bswap | BitReverse | SCmp | UCmp | SShlSat | UShlSat)
                || matches!(which, SAddSat | UAddSat | SSubSat | USubSat | SMulFix | SMulFixSat | UMulFix | UMulFixSat)
                || matches!(
                    which,
                    Sqrt | Pow | Powi | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh
                )
                || matches!(which, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Floor | Ceil | Trunc | Rint | NearbyInt)
                || matches!(which, Round | RoundEven | Lrint | Llrint | Fabs | Canonicalize | Modf | SinCos | SinCosPi)
        }),
        opcode => {
            opcode.is_binary()
                || opcode.is_cast()
                || opcode.is_compare()
                || matches!(opcode, Opcode::FNeg | Opcode::Gep)
        }
    }
}

impl Query<'_> {
    pub fn never_poison(&self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Poison, 0)
    }

    /// It may still be poison.
    pub fn never_undef(&self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Undef, 0)
    }

    pub fn never_undef_or_poison(&self, value: Value) -> bool {
        self.is_free_of(value, Hazard::Either, 0)
    }

    /// Whether an instruction can yield poison from operands that are not.
    pub fn can_create_poison(&self, inst: Inst) -> bool {
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        let is_in_bounds = || {
            let lanes = self.cx().lane_count(self.ty(operands[0]));
            self.cx().as_u64(operands[1]).zip(lanes).is_some_and(|(index, lanes)| index < lanes.into())
        };
        op.flags.intersects(Flags::POISON)
            || can_create_poison(self.cx(), op, operands) && !(op.opcode == Opcode::ExtractElement && is_in_bounds())
            || op.opcode.is_call() && self.call_can_create_poison(inst)
    }

    /// Whether its attributes or attachments can.
    pub fn call_can_create_poison(&self, call: Inst) -> bool {
        let (cx, list) = (self.cx(), self.body.op(call).attrs());
        let mut sets = cx.param_attr_sets(list).iter().map(|&set| cx.attrs(set)).chain([cx.ret_attrs(list)]);
        sets.any(|attrs| attrs.has_any(Attrs::POISON_GENERATING)) || self.body.attachment(call, MdKind::RANGE).is_some()
    }

    fn is_free_of(&self, value: Value, hazard: Hazard, depth: u32) -> bool {
        let all = |operands: &[Value]| operands.iter().all(|&operand| self.is_free_of(operand, hazard, depth + 1));
        if !value.is_local() {
            return match self.cx().constant(value) {
                Some(Const::Undef(_)) => hazard == Hazard::Poison,
                Some(Const::Poison(_)) => hazard == Hazard::Undef,
                Some(Const::Expr(expr)) if hazard != Hazard::Undef => {
                    let is_in_object = expr.op.ty.is_ptr() && self.dereferenceable_bytes(value).is_some();
                    is_in_object
                        || !expr.op.flags.intersects(Flags::POISON)
                            && !can_create_poison(self.cx(), expr.op, &expr.operands)
                            && all(&expr.operands)
                }
                Some(constant) => all(constant.operands()),
                None => value != Value::NONE,
            };
        }
        if self.attrs_of(value).any(|attrs| attrs.has_any(Attrs::UB_IMPLYING)) {
            return true;
        }
        if let Some(inst) = value.as_inst() {
            let attached = |kind| self.body.attachment(inst, kind).is_some();
            let op = self.body.op(inst);
            let is_computed = op.opcode.is_pure()
                || op.intrinsic().is_some_and(|it| it.has_attr(Attr::Speculatable) && it.memory().is_none());
            let creates = || {
                if hazard == Hazard::Undef {
                    !is_computed && op.opcode != Opcode::Phi
                } else {
                    self.can_create_poison(inst)
                }
            };
            let is_free = match op.opcode {
                Opcode::Freeze | Opcode::Alloca => true,
                Opcode::Load => [MdKind::NOUNDEF, MdKind::DEREFERENCEABLE, MdKind::DEREFERENCEABLE_OR_NULL]
                    .into_iter()
                    .any(attached),
                _ if depth >= MAX_DEPTH || creates() => false,
                Opcode::Phi => self.phi_entries(inst).is_some_and(|mut entries| {
                    entries.all(|(value, _, query)| query.is_free_of(value, hazard, depth + 3))
                }),
                _ => all(self.body.operands(inst)),
            };
            if is_free {
                return true;
            }
        }
        depth < 2 && self.at.is_some() && self.is_used_strictly(value, hazard)
    }

    /// Whether the program would be undefined at the point of the query if `value` had the hazard.
    fn is_used_strictly(&self, value: Value, hazard: Hazard) -> bool {
        let strict_use_has_run = |value: Value| {
            self.few_users(value)
                .any(|user| self.has_run(user) && self.any_strict_operand(user, hazard, &|it| it == value))
        };
        let through = |user: Inst| self.body.opcode(user).is_compare() && strict_use_has_run(user.into());
        strict_use_has_run(value)
            || hazard == Hazard::Poison && self.few_users(value).any(through)
            || self.assumed_bundle(value, "noundef").is_some()
            || self.leads_to_undefined_behaviour(value, hazard)
    }

    /// Whether `test` holds of an operand of `inst` that must not have the hazard.
    fn any_strict_operand(&self, inst: Inst, hazard: Hazard, test: &dyn Fn(Value) -> bool) -> bool {
        use Opcode::*;
        let (body, operands) = (self.body, self.body.operands(inst));
        match body.opcode(inst) {
            Load | CmpXchg | AtomicRmw | CondBr | Switch => test(operands[0]),
            Store => test(operands[1]),
            // A divisor that is only partly undefined may be fine.
            UDiv | SDiv | URem | SRem => hazard == Hazard::Poison && test(operands[1]),
            Ret => {
                operands.first().is_some_and(|&it| test(it))
                    && self.cx().ret_attrs(self.env.function.attrs).has(Attr::NoUndef)
            }
            Call | Invoke => {
                let is_strict =
                    |index| Attrs::UB_IMPLYING.iter().any(|&attr| self.env.arg_has(body, inst, index, attr));
                test(operands[0])
                    || body.args(inst).iter().enumerate().any(|(index, &arg)| test(arg) && is_strict(index))
            }
            _ => false,
        }
    }

    /// Whether running `inst` is undefined behaviour if its operand `value` is poison.
    pub fn is_ub_on_poison(&self, inst: Inst, value: Value) -> bool {
        self.any_strict_operand(inst, Hazard::Poison, &|operand| operand == value)
    }

    /// Whether the program is sure to become undefined if `inst` yields poison.
    pub fn is_ub_if_poison(&self, inst: Inst) -> bool {
        self.leads_to_undefined_behaviour(inst.into(), Hazard::Poison)
    }

    fn leads_to_undefined_behaviour(&self, value: Value, hazard: Hazard) -> bool {
        let body = self.body;
        let mut next = value.as_inst().map_or_else(|| body.first_inst(body.entry()), |inst| body.next_inst(inst));
        let mut tainted: SmallVec<Value, 8> = [value].into();
        for _ in 0..MAX_SCAN {
            // Coming round to a definition again would give it a new value.
            let Some(inst) = next.filter(|&inst| !tainted.contains(&inst.into())) else { break };
            if self.any_strict_operand(inst, hazard, &|operand| tainted.contains(&operand)) {
                return true;
            }
            if !self.env.falls_through(body, inst) {
                break;
            }
            let mut operands = body.operands(inst).iter().enumerate();
            if hazard == Hazard::Poison
                && operands.any(|(index, it)| tainted.contains(it) && propagates_poison(body.op(inst), index))
            {
                tainted.push(inst.into());
            }
            next = body.next_inst(inst).or_else(|| body.first_inst(body.jump_target(body.block_of(inst))?));
        }
        false
    }

    /// Whether `b` is poison whenever `a` is.
    pub fn implies_poison(&self, a: Value, b: Value) -> bool {
        self.implies_poison_within(a, b, 2)
    }

    fn implies_poison_within(&self, a: Value, b: Value, depth: u32) -> bool {
        let is_only_passed_on = |inst: Inst| {
            depth > 0
                && !self.body.is_phi(inst)
                && !self.can_create_poison(inst)
                && self.body.operands(inst).iter().all(|&operand| self.implies_poison_within(operand, b, depth - 1))
        };
        self.poison_reaches(a, b, 3) || self.at(None).never_poison(a) || a.as_inst().is_some_and(is_only_passed_on)
    }

    fn poison_reaches(&self, source: Value, value: Value, depth: u32) -> bool {
        let through = |(op, operands): (Op, &[Value])| {
            let is_field = op.opcode == Opcode::ExtractValue
                && self.intrinsic(operands[0]).is_some_and(|it| it.0.is_with_overflow());
            let mut operands = operands.iter().enumerate();
            operands.any(|(index, &it)| {
                (is_field || propagates_poison(op, index)) && self.poison_reaches(source, it, depth - 1)
            })
        };
        source == value || depth > 0 && self.def(value).is_some_and(through)
    }

    /// Whether `inst` may run where the program would not have run it: at the point of the query, if there is one.
    /// Attributes and metadata that turn poison into undefined behaviour must be dropped when it is moved.
    pub fn is_safe_to_speculate(&self, inst: Inst) -> bool {
        let (body, op, operands) = (self.body, self.body.op(inst), self.body.operands(inst));
        match op.opcode {
            opcode if opcode.is_division() => {
                let Some(divisor) = self.cx().as_splat_int(operands[1]).filter(|it| !it.is_zero()) else {
                    return false;
                };
                matches!(opcode, Opcode::UDiv | Opcode::URem)
                    || !divisor.is_all_ones()
                    || self.cx().as_splat_int(operands[0]).is_some_and(|dividend| !dividend.is_signed_min())
            }
            Opcode::Load => {
                // A sanitizer would report the new access.
                const CHECKED: [Attr; 3] = [Attr::SanitizeAddress, Attr::SanitizeHwAddress, Attr::SanitizeThread];
                op.is_unordered()
                    && !self.cx().fn_attrs(self.env.function.attrs).has_any(&CHECKED)
                    && self
                        .cx()
                        .store_size(op.ty)
                        .is_some_and(|size| self.is_dereferenceable(operands[0], size, op.align()))
            }
            Opcode::Call => {
                let callee = self.env.called_function(body, inst).filter(|_| !op.has(Flags::BUNDLES));
                callee.is_some_and(|callee| self.cx().fn_has(self.env.globals[callee].attrs, Attr::Speculatable))
            }
            opcode => opcode.is_pure(),
        }
    }
}
