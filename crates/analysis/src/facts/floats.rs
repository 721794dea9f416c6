//! The classes that a float value can be in.

use super::MAX_DEPTH;
use crate::query::{Query, oriented};
use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::fold::compare_floats;
use ferropt_ir::{Attr, Const, Flags, FloatKind, Intrinsic, Op, Opcode, Pred, Value};
use std::cmp::Ordering;

type Class = FloatClass;

const NAN: Class = Class::NAN;
const INF: Class = Class::INF;
const NEGATIVE: Class = Class::NEGATIVE;
/// Less than zero.
const BELOW_ZERO: Class = NEGATIVE.difference(Class::NEG_ZERO);
/// What may count as zero when subnormals are flushed.
const TINY: Class = Class::ZERO.union(Class::SUBNORMAL);

fn only_if(condition: bool, classes: Class) -> Class {
    if condition { classes } else { Class::empty() }
}

/// The classes of the `x` for which `x pred constant` can hold. With `may_flush`, subnormals may count as zero.
pub fn classes_where(pred: Pred, constant: ApFloat, may_flush: bool) -> Class {
    let own = constant.class();
    let holds = |order| compare_floats(pred, order);
    if constant.is_nan() {
        return only_if(holds(None), Class::all());
    }
    let zeros = if may_flush { TINY } else { Class::ZERO };
    let (same, is_one_value) = if zeros.contains(own) {
        (zeros, own.intersects(Class::ZERO) && !may_flush)
    } else {
        (own, constant.is_infinite())
    };
    // The classes are numbered in the order of their values.
    let below = Class::from_bits_retain((1 << same.bits().trailing_zeros()) - 1) - NAN;
    let above = !(below | same | NAN);
    let spread = only_if(!is_one_value, same);
    only_if(holds(None), NAN)
        | only_if(holds(Some(Ordering::Equal)), same)
        | only_if(holds(Some(Ordering::Less)), below | spread)
        | only_if(holds(Some(Ordering::Greater)), above | spread)
}

impl Query<'_> {
    /// The classes that a float, or a lane of a vector of floats, can be in.
    pub fn float_classes(&self, value: Value) -> Class {
        self.classes(value, 0)
    }

    /// Whether subnormal values may be treated as zero in this function.
    pub fn may_flush_subnormals(&self) -> bool {
        let attrs = self.cx().fn_attrs(self.env.function.attrs);
        let modes = ["denormal-fp-math", "denormal-fp-math-f32"]
            .into_iter()
            .filter_map(|key| attrs.string_named(self.cx(), key));
        modes.into_iter().any(|mode| !matches!(mode, b"ieee" | b"ieee,ieee"))
    }

    /// A condition that tests one float: the float, the classes for which it can be true, and those for false.
    pub fn class_test(&self, test: Value) -> Option<(Value, Class, Class)> {
        let (subject, if_true, if_false) = match self.args_of(test, Intrinsic::IsFpClass) {
            Some(args) => {
                let classes = Class::from_bits_truncate(self.cx().as_u64(args[1])? as u16);
                (args[0], classes, !classes)
            }
            None => {
                let compare @ (_, a, b) = self.fcmp(test)?;
                let subject = if a.is_const() { b } else { a };
                let (pred, other) = oriented(compare, subject)?;
                let classes = |pred: Pred| match self.float(other) {
                    Some(constant) => classes_where(pred, constant, self.may_flush_subnormals()),
                    None if a == b => {
                        only_if(compare_floats(pred, None), NAN)
                            | only_if(compare_floats(pred, Some(Ordering::Equal)), !NAN)
                    }
                    None => !only_if(!compare_floats(pred, None), NAN),
                };
                (subject, classes(pred), classes(pred.inverse()))
            }
        };
        let of_either_sign = |classes: Class| (classes - NEGATIVE) | (classes - NEGATIVE).negated();
        Some(match self.args_of(subject, Intrinsic::Fabs) {
            Some(args) => (args[0], of_either_sign(if_true), of_either_sign(if_false)),
            None => (subject, if_true, if_false),
        })
    }

    fn classes_if(&self, value: Value, test: Value, outcome: bool) -> Class {
        match self.class_test(test) {
            Some((subject, if_true, if_false)) if subject == value => [if_false, if_true][usize::from(outcome)],
            _ => Class::all(),
        }
    }

    pub(super) fn classes(&self, value: Value, depth: u32) -> Class {
        match self.cx().constant(value) {
            Some(Const::Poison(_)) => return Class::empty(),
            Some(Const::Aggregate(_, lanes)) => return lanes.iter().map(|&lane| self.classes(lane, depth)).collect(),
            Some(_) => return self.float(value).map_or(Class::all(), ApFloat::class),
            None => {}
        }
        let excluded = self.attrs_of(value).filter_map(|attrs| attrs.int(Attr::NoFpClass));
        let mut classes = !excluded.map(|bits| Class::from_bits_truncate(bits as u16)).collect::<Class>();
        if let Some((op, operands)) = self.def(value) {
            classes -= only_if(op.has(Flags::NNAN), NAN) | only_if(op.has(Flags::NINF), INF);
            if depth < MAX_DEPTH - 1 {
                let mut computed = self.operation_classes(value, op, operands, depth + 1);
                let may_flush = computed.intersects(Class::SUBNORMAL)
                    && !computed.contains(Class::ZERO)
                    && self.may_flush_subnormals();
                if may_flush || op.has(Flags::NSZ) && computed.intersects(Class::ZERO) {
                    computed |= Class::ZERO;
                }
                classes &= computed;
            }
        }
        self.for_each_test(value, &mut |test, outcome| classes &= self.classes_if(value, test, outcome));
        classes
    }

    fn operation_classes(&self, value: Value, op: Op, operands: &[Value], depth: u32) -> Class {
        let cx = self.cx();
        let Some(kind) = cx.scalar_type(op.ty).float_kind() else { return Class::all() };
        let of = |index: usize| self.classes(operands[index], depth);
        let signs = |classes: Class| {
            only_if(classes.intersects(NEGATIVE), NEGATIVE)
                | only_if(classes.intersects(Class::POSITIVE), Class::POSITIVE)
        };
        let nan_of = |classes: Class| only_if(classes.intersects(NAN), NAN);
        let is_square = || operands[0] == operands[1] && self.never_undef(operands[0]);
        match op.opcode {
            Opcode::FNeg => of(0).negated(),
            Opcode::FAdd => self.sum_classes(of(0), of(1)),
            Opcode::FSub => self.sum_classes(of(0), of(1).negated()),
            Opcode::FMul if is_square() => nan_of(of(0)) | Class::POSITIVE,
            Opcode::FMul | Opcode::FDiv => {
                let (a, b) = (of(0), of(1));
                let meet = |x: Class, y: Class| a.intersects(x) && b.intersects(y);
                let is_invalid = if op.opcode == Opcode::FMul {
                    meet(TINY, INF) || meet(INF, TINY)
                } else {
                    meet(TINY, TINY) || meet(INF, INF)
                };
                // A flushed negative subnormal may count as +0.
                let may_be_positive =
                    meet(Class::POSITIVE, Class::POSITIVE) || meet(NEGATIVE, NEGATIVE) || self.may_flush_subnormals();
                nan_of(a | b)
                    | only_if(is_invalid, NAN)
                    | only_if(may_be_positive, Class::POSITIVE)
                    | only_if(
                        meet(NEGATIVE, Class::POSITIVE)
                            || meet(Class::POSITIVE, NEGATIVE)
                            || self.may_flush_subnormals() && (a | b).intersects(NEGATIVE),
                        NEGATIVE,
                    )
            }
            Opcode::FRem => {
                let (a, b) = (of(0), of(1));
                (signs(a) - INF) | Class::POS_ZERO | only_if(a.intersects(NAN | INF) || b.intersects(NAN | TINY), NAN)
            }
            Opcode::UiToFp | Opcode::SiToFp => {
                let signed = op.opcode == Opcode::SiToFp;
                let may_overflow =
                    i64::from(self.width(operands[0]) - u32::from(signed)) > ApFloat::max_exponent(kind).into();
                let positive = Class::POS_NORMAL | only_if(may_overflow, Class::POS_INF);
                Class::POS_ZERO | positive | only_if(signed, positive.negated())
            }
            Opcode::FpExt => {
                let source = of(0);
                source | nan_of(source) | (signs(source & Class::SUBNORMAL) & Class::NORMAL)
            }
            Opcode::FpTrunc => {
                let source = of(0);
                signs(source) | nan_of(source)
            }
            Opcode::Select => (1..3)
                .map(|arm| {
                    let tested = self.classes_if(operands[arm], operands[0], arm == 1);
                    if tested.is_all() || !self.never_undef(operands[arm]) { of(arm) } else { of(arm) & tested }
                })
                .collect(),
            Opcode::Phi => {
                let entries = value.as_inst().and_then(|phi| self.phi_entries(phi));
                entries.map_or(Class::all(), |entries| entries.map(|it| it.2.classes(it.0, depth + 2)).collect())
            }
            Opcode::ExtractElement => of(0),
            Opcode::InsertElement | Opcode::ShuffleVector => of(0) | of(1),
            Opcode::Call => {
                op.intrinsic().map_or(Class::all(), |which| self.intrinsic_classes(which, kind, &operands[1..], depth))
            }
            _ => Class::all(),
        }
    }

    fn sum_classes(&self, a: Class, b: Class) -> Class {
        let mut result = Class::all();
        if !(a | b).intersects(NAN) && !(a & INF).intersects(b.negated()) {
            result -= NAN;
        }
        if !(a | b).intersects(BELOW_ZERO) {
            result -= BELOW_ZERO;
        }
        if !(a | b).negated().intersects(BELOW_ZERO) {
            result -= BELOW_ZERO.negated();
        }
        if !(a & b).contains(Class::NEG_ZERO) && !self.may_flush_subnormals() {
            result -= Class::NEG_ZERO;
        }
        result
    }

    fn intrinsic_classes(&self, which: Intrinsic, kind: FloatKind, args: &[Value], depth: u32) -> Class {
        use Intrinsic::*;
        let Some(a) = args.first().map(|&arg| self.classes(arg, depth)) else { return Class::all() };
        let other = |index: usize| self.classes(args[index], depth);
        let nan_if = |invalid: Class| only_if(a.intersects(NAN | invalid), NAN);
        let keeps = |from: Class, to: Class| only_if(a.intersects(from), to);
        match which {
            Fabs => a.abs(),
            CopySign => {
                let sign = other(1);
                only_if(sign.intersects(Class::POSITIVE | NAN), a.abs())
                    | only_if(sign.intersects(NEGATIVE | NAN), a.abs().negated())
            }
            Canonicalize | ArithmeticFence => a | nan_if(NAN),
            Sqrt => {
                let flushed =
                    if a.contains(Class::NEG_SUBNORMAL) && self.may_flush_subnormals() { Class::NEG_ZERO } else { a };
                nan_if(BELOW_ZERO)
                    | (Class::POSITIVE - Class::POS_INF)
                    | (a & Class::POS_INF)
                    | (flushed & Class::NEG_ZERO)
            }
            Sin | Cos => nan_if(INF) | !(INF | NAN),
            Exp | Exp2 | Exp10 => nan_if(NAN) | Class::POSITIVE,
            Log | Log2 | Log10 => {
                let zeros = if self.may_flush_subnormals() { TINY } else { Class::ZERO };
                nan_if(BELOW_ZERO) | !(INF | NAN) | (a & Class::POS_INF) | keeps(zeros, Class::NEG_INF)
            }
            Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven if kind != FloatKind::PpcFp128 => {
                nan_if(NAN)
                    | (a & INF)
                    | keeps(Class::POSITIVE | Class::SUBNORMAL, Class::POS_ZERO | Class::POS_NORMAL)
                    | keeps(NEGATIVE, Class::NEG_ZERO | Class::NEG_NORMAL)
            }
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => {
                let b = other(1);
                let nan_wins = matches!(which, Minimum | Maximum);
                let has_nan = if nan_wins { (a | b).intersects(NAN) } else { a.intersects(NAN) && b.intersects(NAN) };
                let beaten =
                    if matches!(which, MaxNum | Maximum | MaximumNum) { BELOW_ZERO } else { BELOW_ZERO.negated() };
                let wins = |classes: Class| !classes.intersects(beaten | only_if(!nan_wins, NAN));
                ((a | b) - NAN - only_if(wins(a) || wins(b), beaten)) | only_if(has_nan, NAN)
            }
            Fma | FMulAdd if args[0] == args[1] && self.never_undef(args[0]) => {
                self.sum_classes(nan_if(NAN) | Class::POSITIVE, other(2))
            }
            Powi if self.known_bits_from(args[1], depth).trailing_zeros() > 0 => NAN | Class::POSITIVE,
            Powi | Ldexp => only_if(which == Powi, NAN) | nan_if(NAN) | Class::POSITIVE | keeps(NEGATIVE, NEGATIVE),
            _ => Class::all(),
        }
    }
}
