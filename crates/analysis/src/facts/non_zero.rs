//! Values that cannot be zero, that are powers of two, or that differ from each other.

use super::{MAX_DEPTH, is_never_null};
use crate::query::{Query, both_orders, oriented};
use ferropt_ir::fold::constant_gep_offset;
use ferropt_ir::{Attr, Const, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Value};

impl Query<'_> {
    /// For an integer or a pointer.
    pub fn is_non_zero(&self, value: Value) -> bool {
        self.non_zero(value, 0) || !self.ty(value).is_ptr() && self.known_bits(value).ones != 0
    }

    /// Without the help of the value's own known bits.
    pub(crate) fn non_zero(&self, value: Value, depth: u32) -> bool {
        if let Some((_, signed)) = value.as_small_int() {
            return signed != 0;
        }
        let cx = self.cx();
        match cx.constant(value) {
            Some(Const::Int(int)) => return !int.is_zero(),
            Some(Const::Poison(_) | Const::BlockAddress { .. }) => return true,
            Some(lanes @ (Const::Splat(..) | Const::Aggregate(..))) => {
                return lanes.operands().iter().all(|&lane| self.non_zero(lane, depth));
            }
            _ => {}
        }
        if let Some(global) = value.as_global() {
            return is_never_null(self.env.globals, global);
        }
        self.is_declared_non_zero(value)
            || depth < MAX_DEPTH
                && self.def(value).is_some_and(|(op, operands)| self.operation_non_zero(value, op, operands, depth + 1))
            || self.is_tested_non_zero(value)
    }

    fn is_null_invalid(&self, pointer: Value) -> bool {
        self.cx().scalar_type(self.ty(pointer)).address_space().is_some_and(|space| !self.env.is_null_valid(space))
    }

    fn is_declared_non_zero(&self, value: Value) -> bool {
        if !self.ty(value).is_ptr() {
            return self.declared_range(value).is_some_and(|range| !range.contains_zero());
        }
        const OBJECT: [Attr; 4] = [Attr::Dereferenceable, Attr::ByVal, Attr::InAlloca, Attr::Preallocated];
        let attached =
            |kind| self.body.def(value, Opcode::Load).is_some_and(|load| self.body.attachment(load, kind).is_some());
        self.attrs_of(value)
            .any(|attrs| attrs.has(Attr::NonNull) || attrs.has_any(&OBJECT) && self.is_null_invalid(value))
            || attached(MdKind::NONNULL)
            || attached(MdKind::DEREFERENCEABLE) && self.is_null_invalid(value)
    }

    fn test_excludes_zero(&self, value: Value, test: Value, outcome: bool) -> bool {
        let Some((pred, other)) = self.icmp(test).and_then(|compare| oriented(compare, value)) else { return false };
        match if outcome { pred } else { pred.inverse() } {
            Pred::Ugt => true,
            Pred::Ne => self.is_zero(other),
            pred => self.int(other).is_some_and(|bound| !ferropt_ir::ApInt::zero(bound.width()).compare(pred, &bound)),
        }
    }

    fn is_tested_non_zero(&self, value: Value) -> bool {
        let mut found = false;
        self.for_each_test(value, &mut |test, outcome| found |= self.test_excludes_zero(value, test, outcome));
        found
            || self.at.is_some()
                && self.ty(value).is_ptr()
                && (self.few_users(value).any(|user| self.requires_non_null(user, value) && self.has_run(user))
                    || self.assumed_bundle(value, "nonnull").is_some())
    }

    fn requires_non_null(&self, user: Inst, pointer: Value) -> bool {
        let (body, op) = (self.body, self.body.op(user));
        match op.opcode {
            Opcode::Load | Opcode::Store => {
                !op.is_volatile() && body.operands(user).last() == Some(&pointer) && self.is_null_invalid(pointer)
            }
            Opcode::Call | Opcode::Invoke => body.args(user).iter().enumerate().any(|(index, &arg)| {
                let has = |attr| self.env.arg_has(body, user, index, attr);
                arg == pointer
                    && (has(Attr::NonNull) && has(Attr::NoUndef)
                        || has(Attr::Dereferenceable) && self.is_null_invalid(arg))
            }),
            _ => false,
        }
    }

    fn operation_non_zero(&self, value: Value, op: Op, operands: &[Value], depth: u32) -> bool {
        use Opcode::*;
        let non_zero = |index: usize| self.non_zero(operands[index], depth);
        let bits = |index: usize| self.known_bits_from(operands[index], depth);
        let never_wraps = op.flags.intersects(Flags::NUW | Flags::NSW);
        match op.opcode {
            Alloca => self.is_null_invalid(value),
            Gep if op.has(Flags::NUW) || op.has(Flags::INBOUNDS) && self.is_null_invalid(value) => {
                let offset = constant_gep_offset(self.cx(), op.inner_type, &operands[1..]);
                offset.is_some_and(|offset| offset as i32 != 0) || non_zero(0)
            }
            ZExt | SExt => non_zero(0),
            Trunc => never_wraps && non_zero(0),
            PtrToInt | IntToPtr | BitCast => (1..=self.width(value)).contains(&self.width(operands[0])) && non_zero(0),
            Or => non_zero(1) || non_zero(0),
            Shl => never_wraps && non_zero(0) || bits(0).ones & 1 != 0,
            LShr | AShr => op.has(Flags::EXACT) && non_zero(0) || bits(0).is_negative(),
            UDiv | SDiv => op.has(Flags::EXACT) && non_zero(0),
            Mul if never_wraps => non_zero(1) && non_zero(0),
            Mul => bits(1).ones & 1 != 0 && non_zero(0) || bits(0).ones & 1 != 0 && non_zero(1),
            Add if op.has(Flags::NUW) => non_zero(1) || non_zero(0),
            Add => bits(1).is_non_negative() && bits(0).is_non_negative() && (non_zero(1) || non_zero(0)),
            Sub | Xor => self.unequal(operands[0], operands[1], depth),
            Freeze => non_zero(0) && self.never_undef_or_poison(operands[0]),
            ExtractElement => non_zero(0),
            InsertElement | ShuffleVector => non_zero(1) && non_zero(0),
            Select => (1..3).all(|arm| {
                let is_guarded = self.test_excludes_zero(operands[arm], operands[0], arm == 1);
                is_guarded && self.never_undef(operands[arm]) || non_zero(arm)
            }),
            Phi => value.as_inst().is_some_and(|phi| self.phi_non_zero(phi, depth)),
            Call | Invoke => match op.intrinsic() {
                Some(Intrinsic::VScale) => true,
                Some(Intrinsic::UMax | Intrinsic::UAddSat) => non_zero(2) || non_zero(1),
                Some(Intrinsic::UMin | Intrinsic::SMin | Intrinsic::SMax) => non_zero(2) && non_zero(1),
                Some(Intrinsic::Fshl | Intrinsic::Fshr) => operands[1] == operands[2] && non_zero(1),
                Some(Intrinsic::Abs | Intrinsic::Bswap | Intrinsic::BitReverse | Intrinsic::Ctpop) => non_zero(1),
                Some(Intrinsic::LaunderInvariantGroup | Intrinsic::StripInvariantGroup) => non_zero(1),
                _ => value
                    .as_inst()
                    .and_then(|call| self.returned_arg(call))
                    .is_some_and(|arg| self.non_zero(arg, depth)),
            },
            _ => false,
        }
    }

    /// Whether `step` is `phi` after an operation that keeps it from becoming zero.
    fn keeps_non_zero(&self, step: Value, phi: Value) -> bool {
        let Some((op, operands)) = self.def(step).filter(|def| def.1.first() == Some(&phi)) else { return false };
        match op.opcode {
            Opcode::Add => op.has(Flags::NUW),
            Opcode::Gep => op.has(Flags::NUW) || op.has(Flags::INBOUNDS) && self.is_null_invalid(step),
            Opcode::Shl => op.flags.intersects(Flags::NUW | Flags::NSW),
            Opcode::Mul => op.flags.intersects(Flags::NUW | Flags::NSW) && self.non_zero(operands[1], MAX_DEPTH),
            Opcode::LShr | Opcode::AShr => op.has(Flags::EXACT),
            _ => false,
        }
    }

    fn phi_non_zero(&self, phi: Inst, depth: u32) -> bool {
        let holds = |(value, pred, query): (Value, _, Query)| {
            let mut found =
                self.keeps_non_zero(value, phi.into()) || query.non_zero(value, (depth + 1).max(MAX_DEPTH - 1));
            if !found {
                self.for_each_edge_test(phi, pred, &mut |test, outcome| {
                    found |= self.test_excludes_zero(value, test, outcome)
                });
            }
            found
        };
        self.phi_entries(phi).is_some_and(|mut entries| entries.all(holds))
    }

    /// Whether exactly one bit is set, or with `or_zero` at most one.
    pub fn is_power_of_two(&self, value: Value, or_zero: bool) -> bool {
        self.power_of_two(value, or_zero, 0)
    }

    fn power_of_two(&self, value: Value, or_zero: bool, depth: u32) -> bool {
        use Opcode::*;
        if let Some(int) = self.int(value) {
            return int.is_power_of_two() || or_zero && int.is_zero();
        }
        if let Some(Const::Aggregate(_, lanes)) = self.cx().constant(value) {
            return lanes.iter().all(|&lane| self.cx().is_poison(lane) || self.power_of_two(lane, or_zero, depth));
        }
        let mut is_counted = or_zero && self.width(value) == 1;
        self.for_each_test(value, &mut |test, outcome| {
            let count =
                self.icmp(test).map(|it| it.1).filter(|&it| self.args_of(it, Intrinsic::Ctpop) == Some(&[value]));
            let region = count.and_then(|count| self.region_where(count, test, outcome));
            is_counted |= region.is_some_and(|it| it.umax().is_one() && (or_zero || !it.contains_zero()));
        });
        let Some((op, operands)) = self.def(value).filter(|_| depth < MAX_DEPTH && !is_counted) else {
            return is_counted;
        };
        let inner = |index: usize| self.power_of_two(operands[index], or_zero, depth + 1);
        let keeps_bit = or_zero || op.flags.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
        match op.opcode {
            ZExt => inner(0),
            Trunc => (or_zero || op.has(Flags::NUW)) && inner(0),
            Shl => self.is_one(operands[0]) || keeps_bit && inner(0),
            LShr => self.int(operands[0]).is_some_and(|int| int.is_signed_min()) || keeps_bit && inner(0),
            UDiv => op.has(Flags::EXACT) && inner(0),
            Mul => keeps_bit && inner(1) && inner(0),
            And if or_zero => {
                let is_lowest_bit = |(a, b)| self.neg_of(a) == Some(b) && self.never_undef(b);
                both_orders((operands[0], operands[1])).into_iter().any(is_lowest_bit) || inner(1) || inner(0)
            }
            Select => inner(1) && inner(2),
            Phi => value.as_inst().and_then(|phi| self.phi_entries(phi)).is_some_and(|mut entries| {
                entries.all(|(entry, _, query)| {
                    let is_shifted = |opcode, flag| {
                        self.binary(entry, opcode).is_some_and(|it| it.0 == value)
                            && (or_zero || self.has_flags(entry, flag))
                    };
                    is_shifted(Shl, Flags::NUW)
                        || is_shifted(LShr, Flags::EXACT)
                        || query.power_of_two(entry, or_zero, (depth + 1).max(MAX_DEPTH - 1))
                })
            }),
            Call => match op.intrinsic() {
                Some(which) if which.is_int_min_max() => inner(1) && inner(2),
                Some(Intrinsic::Bswap | Intrinsic::BitReverse) => inner(1),
                Some(Intrinsic::Fshl | Intrinsic::Fshr) => operands[1] == operands[2] && inner(1),
                Some(Intrinsic::VScale) => self.env.has(Attr::VScaleRange),
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether two integers or pointers of one type differ in every lane.
    pub fn are_unequal(&self, a: Value, b: Value) -> bool {
        self.unequal(a, b, 0)
    }

    fn unequal(&self, a: Value, b: Value, depth: u32) -> bool {
        if a == b || depth >= MAX_DEPTH {
            return false;
        }
        if let Some((other, _)) = both_orders((a, b)).into_iter().find(|pair| self.is_zero(pair.1)) {
            return self.non_zero(other, depth) || self.known_bits_from(other, depth).ones != 0;
        }
        self.differ_by_construction(a, b, depth) || {
            let right = self.known_bits_from(b, depth);
            !right.is_unknown() && self.known_bits_from(a, depth).xor(right).ones != 0
        }
    }

    /// Without the help of known bits.
    pub(crate) fn differ_by_construction(&self, a: Value, b: Value, depth: u32) -> bool {
        if let Some((x, y)) = self.injective_operands(a, b, depth) {
            return self.unequal(x, y, depth + 1);
        }
        if let (Some(x), Some(y)) = (self.body.def(a, Opcode::Phi), self.body.def(b, Opcode::Phi))
            && self.body.block_of(x) == self.body.block_of(y)
        {
            let differs = |(value, pred, query): (Value, _, Query)| {
                let other = self.body.incoming_index(y, pred).map(|index| self.body.operand(y, 2 * index));
                other.is_some_and(|other| {
                    query.injective_operands(value, other, depth) == Some((a, b))
                        || query.unequal(value, other, (depth + 1).max(MAX_DEPTH - 2))
                })
            };
            let has_self_entry = self.body.incoming_values(x).any(|value| value == a);
            return !has_self_entry && self.phi_entries(x).is_some_and(|mut entries| entries.all(differs));
        }
        both_orders((a, b)).into_iter().any(|(changed, original)| self.is_changed_from(changed, original, depth + 1))
    }

    fn is_changed_from(&self, changed: Value, original: Value, depth: u32) -> bool {
        let Some((op, operands)) = self.def(changed) else { return false };
        let non_zero = |value| self.non_zero(value, depth) || self.known_bits_from(value, depth).ones != 0;
        let is_exact = op.flags.intersects(Flags::NUW | Flags::NSW);
        match op.opcode {
            Opcode::Add | Opcode::Xor => self.other_operand(changed, op.opcode, original).is_some_and(non_zero),
            Opcode::Or if op.has(Flags::DISJOINT) => {
                self.other_operand(changed, op.opcode, original).is_some_and(non_zero)
            }
            Opcode::Sub => operands[0] == original && non_zero(operands[1]),
            Opcode::Mul if is_exact && operands[0] == original => {
                self.int(operands[1]).is_some_and(|it| !it.is_one()) && non_zero(original)
            }
            Opcode::Shl if is_exact && operands[0] == original => non_zero(operands[1]) && non_zero(original),
            Opcode::LShr if operands[0] == original => non_zero(operands[1]) && non_zero(original),
            Opcode::Select if depth < 3 => operands[1..].iter().all(|&arm| self.unequal(arm, original, depth + 2)),
            _ => false,
        }
    }

    /// If `a` and `b` apply the same one-to-one function, what they apply it to.
    pub(crate) fn injective_operands(&self, a: Value, b: Value, depth: u32) -> Option<(Value, Value)> {
        use Opcode::*;
        let ((left, x), (right, y)) = (self.def(a)?, self.def(b)?);
        if left.opcode != right.opcode {
            return None;
        }
        let flags = left.flags & right.flags;
        let is_exact = flags.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
        let commuted = || {
            both_orders((x[0], x[1]))
                .into_iter()
                .find_map(|(shared, rest)| Some((rest, self.other_operand(b, left.opcode, shared)?)))
        };
        match left.opcode {
            Add | Xor => commuted(),
            Or if flags.contains(Flags::DISJOINT) => commuted(),
            Sub if x[0] == y[0] => Some((x[1], y[1])),
            Sub if x[1] == y[1] => Some((x[0], y[0])),
            Mul if is_exact && x[1] == y[1] && self.non_zero(x[1], depth + 1) => Some((x[0], y[0])),
            Shl | LShr | AShr if is_exact && x[1] == y[1] => Some((x[0], y[0])),
            ZExt | SExt if self.ty(x[0]) == self.ty(y[0]) => Some((x[0], y[0])),
            _ => None,
        }
    }
}
