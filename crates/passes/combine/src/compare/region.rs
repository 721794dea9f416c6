//! Moves a comparison with a constant through an operation with a constant.
//!
//! `f(x) pred C` says that `f(x)` is in a range. Where `f` is a rotation or is monotone, so is `x`. The values of `x`
//! for which `f` is poison may count either way, which often makes that range one comparison.

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Opcode, Pred, Value};

use crate::driver::{Combiner, Folded};

/// So that products and bounds fit in an `i128`.
const MAX_WIDTH: u32 = 64;

/// A function of one integer that never falls, or never rises, in the signed or the unsigned order.
struct Monotone {
    signed: bool,
    /// Whether a result that does not fit is poison.
    overflows: bool,
    apply: fn(x: i128, constant: i128, bounds: (i128, i128)) -> i128,
}

fn bounds(width: u32, signed: bool) -> (i128, i128) {
    if signed { (-(1 << (width - 1)), (1 << (width - 1)) - 1) } else { (0, (1 << width) - 1) }
}

fn read(number: &ApInt, signed: bool) -> i128 {
    if signed { number.to_i64().map_or(0, i128::from) } else { number.low_u64().into() }
}

/// The first value of `low..=high` that passes a test which fails for all before it, or `high + 1`.
fn first_where(mut low: i128, high: i128, test: impl Fn(i128) -> bool) -> i128 {
    let mut end = high + 1;
    while low < end {
        let middle = low + (end - low) / 2;
        if test(middle) { end = middle } else { low = middle + 1 }
    }
    low
}

/// One comparison that agrees with `region` on all of `domain`.
fn fit(region: &Range, domain: &Range, signed: bool) -> Option<Range> {
    let width = region.width();
    let (inside, outside) = (region.exact_intersect(domain), region.inverse().exact_intersect(domain));
    let agrees = |candidate: &Range| {
        inside.as_ref().is_some_and(|inside| candidate.exact_intersect(domain).as_ref() == Some(inside))
            || outside
                .as_ref()
                .is_some_and(|outside| candidate.inverse().exact_intersect(domain).as_ref() == Some(outside))
    };
    let is_simple =
        |candidate: &Range| candidate.is_empty() || candidate.is_full() || candidate.to_comparison().2.is_zero();
    let starts = if signed {
        [ApInt::signed_min(width), ApInt::zero(width)]
    } else {
        [ApInt::zero(width), ApInt::signed_min(width)]
    };
    let orders = starts.into_iter().flat_map(|start| {
        [Range::half_open(start.clone(), region.upper()), Range::half_open(region.lower().clone(), start)]
    });
    let exact = [inside.clone(), outside.as_ref().map(Range::inverse)].into_iter().flatten();
    let is_point = |range: &Range| {
        range.is_empty() || range.is_full() || range.as_single().is_some() || range.single_missing().is_some()
    };
    exact.filter(is_point).chain([region.clone()].into_iter().filter(is_simple)).chain(orders.filter(agrees)).next()
}

impl Combiner<'_> {
    pub(super) fn fold_region(&mut self, pred: Pred, value: Value, bound: &ApInt) -> Folded {
        let def = value.as_inst()?;
        let (op, operands) = (self.body.op(def), self.body.operands(def));
        let operands = &operands[usize::from(op.opcode == Opcode::Call).min(operands.len())..];
        if let (Opcode::ZExt | Opcode::SExt, &[inner]) = (op.opcode, operands) {
            let narrow = self.width(inner);
            let image = if op.opcode == Opcode::ZExt {
                Range::full(narrow).zext(bound.width())
            } else {
                Range::full(narrow).sext(bound.width())
            };
            let region = Range::exact_region(pred, bound);
            let narrowed = |region: &Range| region.exact_intersect(&image).map(|part| part.trunc(narrow));
            let region = narrowed(&region).or_else(|| Some(narrowed(&region.inverse())?.inverse()))?;
            return Some(self.test_region(inner, &region));
        }
        let (inner, constant) = match *operands {
            [inner, constant] if op.opcode != Opcode::Phi && self.ty(inner) == op.ty => (inner, self.int(constant)?),
            _ => return None,
        };
        let region = Range::exact_region(pred, bound);
        if op.opcode == Opcode::Add {
            return self.fold_offset_region(def, pred, inner, &constant, &region);
        }
        let function = monotone(op.opcode, op.flags, op.intrinsic(), pred).filter(|_| bound.width() <= MAX_WIDTH)?;
        let is_valid = !(op.opcode.is_shift() && constant.limited(u32::MAX) >= bound.width()
            || constant.is_zero() && op.opcode != Opcode::Call);
        if !is_valid
            || op.opcode == Opcode::Call
                && !self.one_use(def)
                && op.intrinsic().is_some_and(|intrinsic| !intrinsic.is_int_min_max())
        {
            return None;
        }
        let (preimage, domain) = function.preimage(&constant, &region)?;
        if let Some(simple) = fit(&preimage, &domain, function.signed) {
            return Some(self.test_region(inner, &simple));
        }
        // Two instructions are better than a division, and no worse than a saturating operation.
        ((op.opcode.is_division() && !op.has(Flags::EXACT) || op.opcode == Opcode::Call) && self.one_use(def))
            .then(|| self.test_region(inner, &preimage))
    }

    fn fold_offset_region(&mut self, add: Inst, pred: Pred, inner: Value, offset: &ApInt, region: &Range) -> Folded {
        let (width, flags) = (offset.width(), self.body.flags(add));
        if pred.is_equality() && !self.one_use(add) {
            return None;
        }
        let preimage = region.offset(&offset.neg());
        let (min, zero) = (ApInt::signed_min(width), ApInt::zero(width));
        let signed = if offset.is_negative() {
            Range::half_open(min.sub(offset), min)
        } else {
            Range::half_open(min.clone(), min.sub(offset))
        };
        let domains = [
            (Flags::NSW, signed),
            (Flags::NUW, Range::half_open(zero, offset.neg())),
            (Flags::empty(), Range::full(width)),
        ];
        let mut domains = domains.iter().filter(|(flag, _)| flags.contains(*flag) && !offset.is_zero());
        let simple = domains.find_map(|(_, domain)| fit(&preimage, domain, pred.is_signed()))?;
        Some(self.test_region(inner, &simple))
    }
}

fn monotone(opcode: Opcode, flags: Flags, intrinsic: Option<Intrinsic>, pred: Pred) -> Option<Monotone> {
    let total = |signed, apply| Some(Monotone { signed, overflows: false, apply });
    match (opcode, intrinsic) {
        (Opcode::UDiv | Opcode::SDiv, _) => {
            Some(Monotone { signed: opcode == Opcode::SDiv, overflows: true, apply: |x, c, _| x / c })
        }
        (Opcode::LShr | Opcode::AShr, _) => total(opcode == Opcode::AShr, |x, c, _| x >> c),
        (Opcode::Shl | Opcode::Mul, _) if flags.intersects(Flags::NUW | Flags::NSW) => {
            let signed = flags.contains(Flags::NSW) && (pred.is_signed() || !flags.contains(Flags::NUW));
            let apply = if opcode == Opcode::Shl {
                |x: i128, c: i128, _| x.saturating_mul(1i128 << c)
            } else {
                |x: i128, c: i128, _| x.saturating_mul(c)
            };
            Some(Monotone { signed, overflows: true, apply })
        }
        (_, Some(Intrinsic::UMin | Intrinsic::SMin)) => total(intrinsic == Some(Intrinsic::SMin), |x, c, _| x.min(c)),
        (_, Some(Intrinsic::UMax | Intrinsic::SMax)) => total(intrinsic == Some(Intrinsic::SMax), |x, c, _| x.max(c)),
        (_, Some(Intrinsic::UAddSat | Intrinsic::SAddSat)) => {
            total(intrinsic == Some(Intrinsic::SAddSat), |x, c, (min, max)| (x + c).clamp(min, max))
        }
        (_, Some(Intrinsic::USubSat)) => total(false, |x, c, _| (x - c).max(0)),
        _ => None,
    }
}

impl Monotone {
    /// The `x` for which the result is in `region`, and those for which it is not poison.
    fn preimage(&self, constant: &ApInt, region: &Range) -> Option<(Range, Range)> {
        let width = region.width();
        let wraps = if self.signed { region.wraps_signed() } else { region.wraps_unsigned() };
        let interval = if wraps { region.inverse() } else { region.clone() };
        if interval.is_empty() || interval.is_full() {
            return None;
        }
        let (all @ (min, max), constant) = (bounds(width, self.signed), read(constant, self.signed));
        let at = |x| (self.apply)(x, constant, all);
        let rises = at(min) <= at(max);
        let between = |low: i128, high: i128| {
            let start = first_where(min, max, |x| if rises { at(x) >= low } else { at(x) <= high });
            let end = first_where(start, max, |x| if rises { at(x) > high } else { at(x) < low });
            if start == end {
                Range::empty(width)
            } else {
                Range::inclusive(ApInt::from_i128(width, start), ApInt::from_i128(width, end - 1))
            }
        };
        let preimage = between(read(interval.lower(), self.signed), read(interval.last(), self.signed));
        let domain = if self.overflows { between(min, max) } else { Range::full(width) };
        Some((if wraps { preimage.inverse() } else { preimage }, domain))
    }
}
