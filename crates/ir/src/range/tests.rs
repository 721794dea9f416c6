//! Every operation against its definition, on every range of a small width.

use super::{NoWrap, Range};
use crate::Pred;
use crate::apint::ApInt;

const WIDTH: u32 = 3;
const PREDICATES: [Pred; 10] =
    [Pred::Eq, Pred::Ne, Pred::Ult, Pred::Ule, Pred::Ugt, Pred::Uge, Pred::Slt, Pred::Sle, Pred::Sgt, Pred::Sge];

fn values(width: u32) -> impl Iterator<Item = ApInt> {
    (0..1 << width).map(move |value| ApInt::new(width, value))
}

/// Each range with its elements.
fn ranges(width: u32) -> Vec<(Range, Vec<ApInt>)> {
    let mut all = vec![(Range::empty(width), vec![]), (Range::full(width), values(width).collect())];
    for first in values(width) {
        for count in 1..1 << width {
            let elements = (0..count).map(|step| first.add_i64(step)).collect();
            all.push((Range::half_open(first.clone(), first.add_i64(count)), elements));
        }
    }
    all
}

fn for_pairs(mut check: impl FnMut(&Range, &[ApInt], &Range, &[ApInt])) {
    for width in [1, WIDTH] {
        let all = ranges(width);
        for ((a, xs), (b, ys)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            check(a, xs, b, ys);
        }
    }
}

#[track_caller]
fn covers(transfer: impl Fn(&Range, &Range) -> Range, exact: impl Fn(&ApInt, &ApInt) -> Option<ApInt>) {
    let caller = std::panic::Location::caller();
    for_pairs(|a, xs, b, ys| {
        let result = transfer(a, b);
        for value in xs.iter().flat_map(|x| ys.iter().filter_map(|y| exact(x, y))) {
            assert!(result.contains(&value), "{caller}: {a:?}, {b:?} gave {result:?}, without {value}");
        }
    });
}

fn amount(value: &ApInt) -> Option<u32> {
    Some(value.limited(value.width())).filter(|&amount| amount < value.width())
}

#[test]
fn set_operations_match_their_elements() {
    for_pairs(|a, xs, b, ys| {
        assert_eq!(a.contains_range(b), ys.iter().all(|y| xs.contains(y)));
        assert_eq!(a.is_disjoint(b), !ys.iter().any(|y| xs.contains(y)));
        for value in values(a.width()) {
            let (in_a, in_b) = (xs.contains(&value), ys.contains(&value));
            assert_eq!(a.contains(&value), in_a);
            assert_eq!(a.inverse().contains(&value), !in_a);
            assert!(a.intersect(b).contains(&value) || !(in_a && in_b));
            assert!(a.union(b).contains(&value) || !(in_a || in_b));
            assert!(a.exact_intersect(b).is_none_or(|both| both.contains(&value) == (in_a && in_b)));
            assert!(a.exact_union(b).is_none_or(|either| either.contains(&value) == (in_a || in_b)));
            let (pred, bound, offset) = a.to_comparison();
            assert_eq!(value.add(&offset).compare(pred, &bound), in_a, "{a:?}");
        }
    });
}

#[test]
fn comparisons_are_exact() {
    for_pairs(|a, xs, b, ys| {
        for pred in PREDICATES {
            for x in xs {
                assert_eq!(Range::allowed_region(pred, b).contains(x), ys.iter().any(|y| x.compare(pred, y)));
                assert_eq!(Range::satisfying_region(pred, b).contains(x), ys.iter().all(|y| x.compare(pred, y)));
            }
            let results: Vec<bool> = xs.iter().flat_map(|x| ys.iter().map(|y| x.compare(pred, y))).collect();
            if let Some(&first) = results.first() {
                assert_eq!(a.compare(pred, b), results.iter().all(|&result| result == first).then_some(first));
            }
        }
    });
}

#[test]
fn total_operations_cover_every_result() {
    macro_rules! check {
        ($($range:ident $int:ident),*) => {$(covers(Range::$range, |x, y| Some(x.$int(y)));)*};
    }
    check!(add add, sub sub, mul mul, and and, or or, xor xor);
    check!(min_unsigned umin, max_unsigned umax, min_signed smin, max_signed smax);
    check!(uadd_sat uadd_sat, sadd_sat sadd_sat, usub_sat usub_sat, ssub_sat ssub_sat);
}

#[test]
fn divisions_and_shifts_cover_every_defined_result() {
    let defined = |x: &ApInt, y: &ApInt| !y.is_zero() && !x.sdiv_overflow(y).1;
    covers(Range::udiv, |x, y| (!y.is_zero()).then(|| x.udiv(y)));
    covers(Range::urem, |x, y| (!y.is_zero()).then(|| x.urem(y)));
    covers(Range::sdiv, |x, y| defined(x, y).then(|| x.sdiv(y)));
    covers(Range::srem, |x, y| defined(x, y).then(|| x.srem(y)));
    covers(Range::shl, |x, y| Some(x.shl(amount(y)?)));
    covers(Range::lshr, |x, y| Some(x.lshr(amount(y)?)));
    covers(Range::ashr, |x, y| Some(x.ashr(amount(y)?)));
    covers(Range::sshl_sat, |x, y| Some(x.sshl_sat(amount(y)?)));
}

#[test]
fn operations_that_do_not_wrap_cover_every_result() {
    let kept = |(value, overflow): (ApInt, bool)| (!overflow).then_some(value);
    let (nuw, nsw) = (NoWrap { unsigned: true, signed: false }, NoWrap { unsigned: false, signed: true });
    covers(|a, b| a.add_no_wrap(b, nuw), |x, y| kept(x.uadd_overflow(y)));
    covers(|a, b| a.add_no_wrap(b, nsw), |x, y| kept(x.sadd_overflow(y)));
    covers(|a, b| a.sub_no_wrap(b, nuw), |x, y| kept(x.usub_overflow(y)));
    covers(|a, b| a.sub_no_wrap(b, nsw), |x, y| kept(x.ssub_overflow(y)));
    covers(|a, b| a.mul_no_wrap(b, nuw), |x, y| kept(x.umul_overflow(y)));
    covers(|a, b| a.mul_no_wrap(b, nsw), |x, y| kept(x.smul_overflow(y)));
    covers(|a, b| a.shl_no_wrap(b, nuw), |x, y| kept(x.ushl_overflow(amount(y)?)));
    covers(|a, b| a.shl_no_wrap(b, nsw), |x, y| kept(x.sshl_overflow(amount(y)?)));
}

#[test]
fn unary_operations_cover_every_result() {
    for (range, elements) in ranges(1).into_iter().chain(ranges(4)) {
        let width = range.width();
        let count = |count: u32| ApInt::new(width, count.into());
        for x in elements {
            assert!(range.abs(!x.is_signed_min()).contains(&x.abs()) && range.abs(false).contains(&x.abs()));
            assert!(range.ctlz(!x.is_zero()).contains(&count(x.leading_zeros())));
            assert!(range.cttz(!x.is_zero()).contains(&count(x.trailing_zeros())));
            assert!(range.ctpop().contains(&count(x.count_ones())));
            assert!(range.zext(6).contains(&x.zext(6)) && range.sext(6).contains(&x.sext(6)));
            assert!(range.trunc(width.min(2)).contains(&x.trunc(width.min(2))));
        }
    }
}
