//! Ranges of integer values.

use super::order::Below;
use super::{KnownBits, MAX_DEPTH};
use crate::query::{Query, checked_operation, oriented};
use ferropt_ir::range::{NoWrap, Range};
use ferropt_ir::{
    ApInt, Attrs, Body, Const, Context, Flags, FloatKind, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Value,
};

/// Ranges cost more than bits, and lose precision sooner.
const RANGE_DEPTH: u32 = 3;

pub fn no_wrap_of(flags: Flags) -> NoWrap {
    NoWrap { unsigned: flags.contains(Flags::NUW), signed: flags.contains(Flags::NSW) }
}

/// The kinds of overflow that an `add`, `sub`, `mul` or `shl` of these operands cannot have.
pub fn never_wraps(opcode: Opcode, a: &Range, b: &Range) -> NoWrap {
    match opcode {
        Opcode::Add => a.add_never_wraps(b),
        Opcode::Sub => a.sub_never_wraps(b),
        Opcode::Mul => a.mul_never_wraps(b),
        Opcode::Shl => a.shl_never_wraps(b),
        _ => NoWrap::default(),
    }
}

#[inline]
pub fn attribute_range(attrs: &Attrs) -> Option<Range> {
    attrs.range().map(|(lower, upper)| Range::half_open(lower.clone(), upper.clone()))
}

/// The `!range` of a load or a call.
pub fn metadata_range(cx: &Context, body: &Body, inst: Inst) -> Option<Range> {
    let bound = |md| cx.as_int(cx.md_as_value(md)?);
    let pieces = cx.md_operands(body.attachment(inst, MdKind::RANGE)?).as_chunks::<2>().0.iter();
    let pieces = pieces.map(|pair| Some(Range::inclusive(bound(pair[0])?, bound(pair[1])?.add_i64(-1))));
    pieces.reduce(|a, b| Some(a?.union(&b?)))?.filter(|range| Some(range.width()) == cx.scalar_int_width(body.ty(inst)))
}

/// The range of an integer constant, or of the lanes of one.
pub fn range_of_constant(cx: &Context, value: Value) -> Option<Range> {
    match cx.constant(value) {
        Some(Const::Aggregate(_, lanes)) => {
            let defined = lanes.iter().filter(|&&lane| !cx.is_poison(lane));
            defined.map(|&lane| cx.as_int(lane).map(Range::single)).reduce(|a, b| Some(a?.union(&b?)))?
        }
        _ => cx.as_splat_int(value).map(Range::single),
    }
}

/// The range of an integer operation, cast or intrinsic, given those of its integer operands. `None` for any other.
pub fn range_of_op(cx: &Context, op: Op, operands: &[Value], mut range: impl FnMut(Value) -> Range) -> Option<Range> {
    use Opcode::*;
    let (width, no_wrap) = (cx.scalar_int_width(op.ty)?, no_wrap_of(op.flags));
    if op.opcode.is_int_binary() {
        let (a, b) = (range(operands[0]), range(operands[1]));
        return Some(match op.opcode {
            Add => a.add_no_wrap(&b, no_wrap),
            Sub => a.sub_no_wrap(&b, no_wrap),
            Mul => a.mul_no_wrap(&b, no_wrap),
            Shl => a.shl_no_wrap(&b, no_wrap),
            UDiv => a.udiv(&b),
            SDiv => a.sdiv(&b),
            URem => a.urem(&b),
            SRem => a.srem(&b),
            LShr => a.lshr(&b),
            AShr => a.ashr(&b),
            And => a.and(&b),
            Or => a.or(&b),
            _ => a.xor(&b),
        });
    }
    match op.opcode {
        Trunc => Some(range(operands[0]).trunc_no_wrap(width, no_wrap)),
        ZExt if op.has(Flags::NNEG) => {
            let source = range(operands[0]);
            Some(source.intersect(&Range::non_negative(source.width())).zext(width))
        }
        ZExt => Some(range(operands[0]).zext(width)),
        SExt => Some(range(operands[0]).sext(width)),
        Call => intrinsic_range(cx, op.intrinsic()?, &operands[1..], width, &mut range),
        _ => None,
    }
}

fn intrinsic_range(
    cx: &Context,
    which: Intrinsic,
    args: &[Value],
    width: u32,
    range: &mut dyn FnMut(Value) -> Range,
) -> Option<Range> {
    use Intrinsic::*;
    let binary = match which {
        Abs => return Some(range(args[0]).abs(cx.is_one(args[1]))),
        Ctlz => return Some(range(args[0]).ctlz(cx.is_one(args[1]))),
        Cttz => return Some(range(args[0]).cttz(cx.is_one(args[1]))),
        Ctpop => return Some(range(args[0]).ctpop()),
        SCmp | UCmp => {
            let (a, b) = (range(args[0]), range(args[1]));
            let less = if which == SCmp { Pred::Slt } else { Pred::Ult };
            let outcomes = [(less, -1), (Pred::Eq, 0), (less.swapped(), 1)].into_iter();
            let possible = outcomes.filter(|outcome| a.compare(outcome.0, &b) != Some(false));
            return possible.map(|outcome| Range::single(ApInt::from_i64(width, outcome.1))).reduce(|a, b| a.union(&b));
        }
        UMin => Range::min_unsigned,
        UMax => Range::max_unsigned,
        SMin => Range::min_signed,
        SMax => Range::max_signed,
        UAddSat => Range::uadd_sat,
        SAddSat => Range::sadd_sat,
        USubSat => Range::usub_sat,
        SSubSat => Range::ssub_sat,
        UShlSat => Range::ushl_sat,
        SShlSat => Range::sshl_sat,
        _ => return None,
    };
    Some(binary(&range(args[0]), &range(args[1])))
}

impl Query<'_> {
    /// For an integer, or a vector of integers. Never empty.
    pub fn range(&self, value: Value) -> Range {
        self.proper_range(value).unwrap_or_else(|| Range::full(self.width(value)))
    }

    /// `None` if nothing is known.
    fn proper_range(&self, value: Value) -> Option<Range> {
        if value.as_small_int().is_some() {
            return self.int(value).map(Range::single);
        }
        self.range_with_bits(value, self.known_bits(value)).filter(|range| !range.is_empty())
    }

    pub(crate) fn range_with_bits(&self, value: Value, bits: KnownBits) -> Option<Range> {
        let from_bits = (!bits.is_unknown()).then(|| bits.to_range());
        match (self.narrow_range(value, 0), from_bits) {
            (Some(a), Some(b)) => Some(a.intersect(&b)),
            (a, b) => a.or(b),
        }
    }

    /// The kinds of overflow that an `add`, `sub`, `mul` or `shl` of these operands cannot have.
    pub fn never_wraps(&self, opcode: Opcode, a: Value, b: Value) -> NoWrap {
        // Only operands that the simplifier removes keep an unknown value from wrapping.
        let ranges = self.proper_range(a).and_then(|left| match self.proper_range(b) {
            None if opcode == Opcode::Add => None,
            right => Some((right.unwrap_or_else(|| Range::full(left.width())), left)),
        });
        let mut result = ranges.map(|(right, left)| never_wraps(opcode, &left, &right)).unwrap_or_default();
        if opcode == Opcode::Sub && !result.unsigned && !b.is_const() {
            let is_ordered =
                self.below(b, a, false) != Below::Unknown || self.decided_compare(Pred::Uge, a, b) == Some(true);
            result.unsigned = is_ordered && self.never_undef(a) && self.never_undef(b);
        }
        result
    }

    /// The range without the help of known bits.
    pub(crate) fn range_from(&self, value: Value, depth: u32) -> Range {
        self.narrow_range(value, depth)
            .filter(|range| !range.is_empty())
            .unwrap_or_else(|| Range::full(self.width(value)))
    }

    /// `None` saves making the full range.
    pub(crate) fn narrow_range(&self, value: Value, depth: u32) -> Option<Range> {
        if value.is_const() {
            return range_of_constant(self.cx(), value);
        }
        let mut range = self.declared_range(value);
        let mut narrow = |other: Option<Range>| {
            if let Some(other) = other {
                range = Some(range.take().map_or_else(|| other.clone(), |range| range.intersect(&other)));
            }
        };
        if depth < RANGE_DEPTH {
            narrow(
                value
                    .as_inst()
                    .filter(|&inst| self.body.opcode(inst) != Opcode::Load)
                    .and_then(|inst| self.operation_range(inst, depth + 1)),
            );
        }
        if depth == 0 || depth == 1 && !self.body.has_one_use(value) {
            self.for_each_test(value, &mut |test, outcome| narrow(self.range_if(value, test, outcome, depth)));
        }
        range.filter(|range| !range.is_full())
    }

    /// What attributes and metadata promise.
    #[inline]
    pub fn declared_range(&self, value: Value) -> Option<Range> {
        let attached = match value.as_inst().map(|inst| (inst, self.body.opcode(inst))) {
            Some((load, Opcode::Load)) => return metadata_range(self.cx(), self.body, load),
            Some((call, opcode)) if opcode.is_call() => metadata_range(self.cx(), self.body, call),
            Some(_) => return None,
            None => None,
        };
        self.attrs_of(value).filter_map(attribute_range).chain(attached).reduce(|a, b| a.intersect(&b))
    }

    /// The values of `vscale` that the function may run with.
    pub fn vscale_range(&self, width: u32) -> Range {
        let declared = self.cx().fn_attrs(self.env.function.attrs).vscale_range();
        let fitting = |bound: u32| Some(ApInt::new(width, bound.into())).filter(|int| int.low_u64() == bound.into());
        let least = declared.and_then(|range| fitting(range.min)).unwrap_or_else(|| ApInt::one(width));
        let most = declared
            .and_then(|range| fitting(range.max).filter(|max| !max.is_zero()))
            .unwrap_or_else(|| ApInt::all_ones(width));
        Range::inclusive(least, most)
    }

    fn operation_range(&self, inst: Inst, depth: u32) -> Option<Range> {
        let (cx, op, operands) = (self.cx(), self.body.op(inst), self.body.operands(inst));
        let range = |value| self.range_from(value, depth);
        match op.opcode {
            Opcode::Select => {
                if let Some((which, a, b)) = self.min_max(inst.into()).filter(|_| cx.scalar_type(op.ty).is_int()) {
                    return intrinsic_range(cx, which, &[a, b], self.width(a), &mut { range });
                }
                if let Some(range) = self.magnitude_range(operands) {
                    return Some(range);
                }
                let arm = |index: usize| {
                    let (value, own) = (operands[index], self.narrow_range(operands[index], depth));
                    match self.region_where(value, operands[0], index == 1).filter(|_| self.never_undef(value)) {
                        Some(region) => Some(own.map_or_else(|| region.clone(), |own| own.intersect(&region))),
                        None => own,
                    }
                };
                Some(arm(2)?.union(&arm(1)?))
            }
            Opcode::Phi if depth == 1 => {
                let mut entries = self.phi_inputs(inst)?.map(|(value, _)| self.narrow_range(value, RANGE_DEPTH));
                let first = entries.next()??;
                entries.try_fold(first, |range, entry| Some(range.union(&entry?)))
            }
            Opcode::FpToSi | Opcode::FpToUi => {
                // The largest half is 65504.
                let is_half = cx.scalar_type(self.ty(operands[0])).float_kind() == Some(FloatKind::Half);
                let (width, signed) = (cx.scalar_int_width(op.ty)?, op.opcode == Opcode::FpToSi);
                let bound = |value| ApInt::from_i64(width, value);
                (is_half && width >= 16 + u32::from(signed))
                    .then(|| Range::inclusive(bound(if signed { -65504 } else { 0 }), bound(65504)))
            }
            Opcode::Call if op.intrinsic() == Some(Intrinsic::VScale) => Some(self.vscale_range(op.ty.int_width()?)),
            Opcode::ExtractValue if self.is_zero(operands[1]) => {
                let (which, args) = self.intrinsic(operands[0])?;
                range_of_op(cx, Op::new(checked_operation(which)?.0, op.ty), args, range)
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Xor if op.flags.is_empty() => {
                // Nothing is known unless something is of both operands.
                let (a, b) = (self.narrow_range(operands[0], depth)?, self.narrow_range(operands[1], depth)?);
                range_of_op(cx, op, operands, |value| if value == operands[0] { a.clone() } else { b.clone() })
            }
            _ => range_of_op(cx, op, operands, range),
        }
    }

    /// The range of `x < 0 ? -x : x`, and of its negation.
    fn magnitude_range(&self, select: &[Value]) -> Option<Range> {
        let negated_arm = [1, 2].into_iter().find(|&arm| self.neg_of(select[arm]) == Some(select[3 - arm]))?;
        let value = select[3 - negated_arm];
        let region = |outcome| self.region_where(value, select[0], outcome).filter(|_| self.never_undef(value));
        let (zero, no_wrap) =
            (Range::single(ApInt::zero(self.width(value))), no_wrap_of(self.def(select[negated_arm])?.0.flags));
        Some(zero.sub_no_wrap(&region(negated_arm == 1)?, no_wrap).union(&region(negated_arm != 1)?))
    }

    /// Where the integer `value` lies if the boolean `condition` has this outcome.
    pub fn region_where(&self, value: Value, condition: Value, outcome: bool) -> Option<Range> {
        let mut region: Option<Range> = None;
        self.for_each_part(condition, outcome, &mut |test, outcome| {
            if let Some(part) = self.range_if(value, test, outcome, MAX_DEPTH) {
                region = Some(region.take().map_or_else(|| part.clone(), |region| region.intersect(&part)));
            }
        });
        region
    }

    /// What the outcome of one simple test says about `value`.
    fn range_if(&self, value: Value, test: Value, outcome: bool, depth: u32) -> Option<Range> {
        let bound = |other| match depth {
            0 => self.at(None).narrow_range(other, RANGE_DEPTH - 1),
            _ => range_of_constant(self.cx(), other),
        };
        self.region_of_test(value, test, outcome, bound)
    }

    /// Where the integer `value` lies if one simple test has this outcome, given the range of what it is compared with.
    pub fn region_of_test(
        &self,
        value: Value,
        test: Value,
        outcome: bool,
        bound: impl FnOnce(Value) -> Option<Range>,
    ) -> Option<Range> {
        if test == value {
            return Some(Range::single(ApInt::from_bool(outcome)));
        }
        if self.unary(test, Opcode::Trunc) == Some(value) && self.has_flags(test, Flags::NUW) {
            return Some(Range::single(ApInt::new(self.width(value), outcome.into())));
        }
        let (pred, left, right) = self.icmp(test)?;
        let pred = if outcome { pred } else { pred.inverse() };
        let width = self.cx().scalar_int_width(self.ty(value))?;
        let (pred, other, offset) = match oriented((pred, left, right), value) {
            Some((pred, other)) => (pred, other, None),
            None => (pred, right, Some(self.binary_by_constant(left, Opcode::Add).filter(|sum| sum.0 == value)?.1)),
        };
        let region = Range::allowed_region(pred, &bound(other).unwrap_or_else(|| Range::full(width)));
        Some(offset.map_or_else(|| region.clone(), |offset| region.offset(&offset.neg())))
    }
}
