//! Calls of intrinsics.

use crate::facts::propagates_poison;
use crate::query::{Query, both_orders, checked_operation, min_max_pred};
use ferropt_ir::Intrinsic::{self, *};
use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::{ApInt, Flags, Op, Opcode, Pred, Value};

impl Query<'_> {
    pub(super) fn simplify_intrinsic(&self, op: Op, which: Intrinsic, args: &[Value], depth: u32) -> Option<Value> {
        let cx = self.cx();
        if propagates_poison(op, 1) && args.iter().any(|&arg| cx.is_poison(arg)) {
            return Some(cx.poison(op.ty));
        }
        let (a, b) = match *args {
            [] if which == VScale => {
                return self.vscale_range(op.ty.int_width()?).as_single().map(|it| cx.ap_int(op.ty, it.clone()));
            }
            [] => return None,
            [a] => return self.simplify_unary_intrinsic(op, which, a),
            [a, b, ..] if which.is_commutative() && a.is_const() && !b.is_const() => (b, a),
            [a, b, ..] => (a, b),
        };
        match which {
            SMax | SMin | UMax | UMin => self.simplify_min_max(op, which, a, b, depth),
            SAddSat | UAddSat | SSubSat | USubSat => self.simplify_saturating(op, which, a, b),
            SShlSat | UShlSat => (self.is_zero(a) || self.is_zero(b)).then_some(a),
            _ if which.is_with_overflow() => self.simplify_checked(op, which, a, b),
            Abs => (self.args_of(a, Abs).is_some() || self.is_non_negative(a)).then_some(a),
            Cttz => self.binary(a, Opcode::Shl).filter(|shift| self.is_one(shift.0)).map(|shift| shift.1),
            Ctlz => {
                let is_negative = |shift: &(Value, Value)| self.int(shift.0).is_some_and(|it| it.is_negative());
                let amount = self.binary(a, Opcode::LShr).filter(is_negative).map(|shift| shift.1);
                amount.or_else(|| self.is_negative(a).then(|| cx.zero(op.ty)))
            }
            SCmp | UCmp => {
                let less = if which == SCmp { Pred::Slt } else { Pred::Ult };
                let mut outcomes = [(Pred::Eq, 0), (less, -1), (less.swapped(), 1)].into_iter();
                outcomes.find(|outcome| self.holds(outcome.0, a, b, depth)).map(|outcome| cx.int(op.ty, outcome.1))
            }
            Fshl | Fshr => self.simplify_funnel_shift(op, which, args),
            SMulFix | SMulFixSat | UMulFix | UMulFixSat if self.is_zero(b) || self.is_undef(b) => Some(cx.zero(op.ty)),
            SMulFix | SMulFixSat | UMulFix | UMulFixSat => {
                let one = self.int(b).filter(|it| !it.is_negative())?.exact_log2()?;
                (cx.as_u64(args[2]) == Some(one.into())).then_some(a)
            }
            PtrMask => self.simplify_pointer_mask(op, a, b),
            MaskedLoad | MaskedGather => (self.is_zero(b) || self.is_undef(b)).then_some(args[2]),
            VectorExtract => {
                let inserted = self.args_of(a, VectorInsert).filter(|it| it[2] == b && self.ty(it[1]) == op.ty);
                inserted.map(|it| it[1]).or((self.ty(a) == op.ty).then_some(a))
            }
            VectorInsert => {
                let source =
                    self.args_of(b, VectorExtract).filter(|it| it[1] == args[2] && self.ty(it[0]) == op.ty)?[0];
                (source == a || cx.is_poison(a)).then_some(source)
            }
            _ => self.simplify_float_intrinsic(op, which, a, b, args),
        }
    }

    fn holds(&self, pred: Pred, a: Value, b: Value, depth: u32) -> bool {
        self.without_choosing_undef().compare_within(pred, a, b, depth).is_some_and(|result| self.is_one(result))
    }

    fn simplify_unary_intrinsic(&self, op: Op, which: Intrinsic, a: Value) -> Option<Value> {
        let inner = self.intrinsic(a);
        let undo = |inverse| self.args_of(a, inverse).map(|args| args[0]);
        let is_rounding = |which| matches!(which, Floor | Ceil | Trunc | Round | RoundEven | Rint | NearbyInt);
        let power_of = |base: f64| {
            self.args_of(a, Pow).filter(|it| self.float(it[0]).is_some_and(|it| it.is_exactly(base))).map(|it| it[1])
        };
        match which {
            Bswap | BitReverse => undo(which),
            VectorReverse => undo(which).or_else(|| self.splat_of(a).map(|_| a)),
            Ctpop if self.is_power_of_two(a, false) => Some(self.cx().int(op.ty, 1)),
            Ctpop => (self.known_bits(a).leading_zeros() >= self.width(a) - 1).then_some(a),
            Fabs | Canonicalize | ArithmeticFence if undo(which).is_some() => Some(a),
            // The sign of a NaN is known only straight after an operation that sets it.
            Fabs => (FloatClass::POSITIVE.contains(
                self.float_classes(a) - if op.has(Flags::NNAN) { FloatClass::NAN } else { FloatClass::empty() },
            ))
            .then_some(a),
            _ if is_rounding(which) => {
                let is_converted =
                    self.def(a).is_some_and(|def| matches!(def.0.opcode, Opcode::SiToFp | Opcode::UiToFp));
                (is_converted || inner.is_some_and(|inner| is_rounding(inner.0))).then_some(a)
            }
            _ if !op.has(Flags::REASSOC) => None,
            Exp => undo(Log),
            Exp2 => undo(Log2),
            Exp10 => undo(Log10),
            Log => undo(Exp),
            Log2 => undo(Exp2).or_else(|| power_of(2.0)),
            Log10 => undo(Exp10).or_else(|| power_of(10.0)),
            _ => None,
        }
    }

    fn simplify_min_max(&self, op: Op, which: Intrinsic, a: Value, b: Value, depth: u32) -> Option<Value> {
        let (pred, width) = (min_max_pred(which), self.width(a));
        if self.is_undef(b) {
            let limit = match which {
                UMin => ApInt::zero(width),
                UMax => ApInt::all_ones(width),
                SMin => ApInt::signed_min(width),
                _ => ApInt::signed_max(width),
            };
            return Some(self.cx().ap_int(op.ty, limit));
        }

        both_orders((a, b)).into_iter().find(|&(a, b)| self.holds(pred, a, b, depth)).map(|pair| pair.0)
    }

    fn simplify_saturating(&self, op: Op, which: Intrinsic, a: Value, b: Value) -> Option<Value> {
        let (cx, has_undef) = (self.cx(), self.is_undef(a) || self.is_undef(b));
        match which {
            UAddSat | SAddSat if has_undef || which == UAddSat && self.is_all_ones(b) => Some(cx.all_ones(op.ty)),
            USubSat | SSubSat if has_undef || a == b => Some(cx.zero(op.ty)),
            USubSat if self.is_zero(a) || self.is_all_ones(b) => Some(cx.zero(op.ty)),
            _ => self.is_zero(b).then_some(a),
        }
    }

    fn simplify_checked(&self, op: Op, which: Intrinsic, a: Value, b: Value) -> Option<Value> {
        let (cx, has_undef) = (self.cx(), self.is_undef(a) || self.is_undef(b));
        match checked_operation(which)?.0 {
            Opcode::Add if has_undef => {
                Some(cx.aggregate(op.ty, &[cx.all_ones(self.ty(a)), cx.zero(cx.fields(op.ty)[1])]))
            }
            Opcode::Sub if has_undef || a == b => Some(cx.zero(op.ty)),
            Opcode::Mul if has_undef || self.is_zero(b) => Some(cx.zero(op.ty)),
            _ => None,
        }
    }

    fn simplify_funnel_shift(&self, op: Op, which: Intrinsic, args: &[Value]) -> Option<Value> {
        let (cx, width) = (self.cx(), self.width(args[0]));
        let both = |test: &dyn Fn(Value) -> bool| test(args[0]) && test(args[1]);
        let is_whole_turn = |amount: ApInt| width == 1 || amount.urem(&ApInt::new(width, width.into())).is_zero();
        if self.is_undef(args[2]) || self.int(args[2]).is_some_and(is_whole_turn) {
            Some(args[usize::from(which == Fshr)])
        } else if both(&|it| self.is_undef(it)) {
            Some(cx.undef(op.ty))
        } else if both(&|it| self.is_zero(it)) {
            Some(cx.zero(op.ty))
        } else {
            both(&|it| self.is_all_ones(it)).then(|| cx.all_ones(op.ty))
        }
    }

    fn simplify_pointer_mask(&self, op: Op, pointer: Value, mask: Value) -> Option<Value> {
        if self.cx().is_poison(pointer) || self.cx().is_poison(mask) {
            return Some(self.cx().poison(op.ty));
        }
        if self.is_zero(pointer) || self.is_undef(pointer) {
            return Some(self.cx().zero(op.ty));
        }
        let (bits, kept) = (self.known_bits(pointer), self.known_bits(mask));
        let is_own_address =
            self.unary(mask, Opcode::PtrToInt).or(self.unary(mask, Opcode::PtrToAddr)) == Some(pointer);
        (self.is_undef(mask) || is_own_address || bits.maybe_ones() & kept.mask() & !kept.ones == 0).then_some(pointer)
    }

    fn simplify_float_intrinsic(&self, op: Op, which: Intrinsic, a: Value, b: Value, args: &[Value]) -> Option<Value> {
        let cx = self.cx();
        match which {
            Fma | FMulAdd => self.absorb_float(op, args),
            CopySign => (a == b || self.fneg_of(a) == Some(b) || self.fneg_of(b) == Some(a)).then_some(b),
            Powi if self.is_zero(b) => Some(cx.float_from_f64(op.ty, 1.0)),
            Powi => self.is_one(b).then_some(a),
            Ldexp if cx.is_poison(b) => Some(cx.poison(op.ty)),
            Ldexp => self.absorb_float(op, &[a]).or_else(|| {
                let is_fixed = self.float(a).is_some_and(|it| it.is_zero() || it.is_infinite());
                (is_fixed || self.is_zero(b) || self.is_undef(b)).then_some(a)
            }),
            IsFpClass => {
                let (tested, classes) = (FloatClass::from_bits_truncate(cx.as_u64(b)? as u16), self.float_classes(a));
                (tested.contains(classes) || !tested.intersects(classes))
                    .then(|| cx.bool_of(op.ty, tested.intersects(classes)))
            }
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => {
                self.simplify_float_min_max(op, which, a, b)
            }
            _ => None,
        }
    }

    fn simplify_float_min_max(&self, op: Op, which: Intrinsic, a: Value, b: Value) -> Option<Value> {
        if a == b || self.is_undef(b) {
            return Some(a);
        }
        let nested = both_orders((a, b))
            .into_iter()
            .find(|&(inner, other)| self.args_of(inner, which).is_some_and(|it| it.contains(&other)));
        nested.map(|pair| pair.0).or_else(|| {
            let (constant, nan_wins): (ApFloat, _) = (self.float(b)?, matches!(which, Minimum | Maximum));
            if constant.is_nan() {
                let is_returned = nan_wins || constant.is_signaling() && matches!(which, MinNum | MaxNum);
                return Some(if is_returned { self.cx().float(op.ty, constant.quieted().bits) } else { a });
            }
            let limit_wins = constant.is_negative() == matches!(which, MinNum | Minimum | MinimumNum);
            let ignores_nan = op.has(Flags::NNAN) || limit_wins != nan_wins;
            (constant.is_infinite() && ignores_nan).then_some(if limit_wins { b } else { a })
        })
    }
}
