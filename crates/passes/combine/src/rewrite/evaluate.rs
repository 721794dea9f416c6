//! Computes the guards and constants of a rule, one lane at a time. `None` is poison: the rule does not fire.

use ferropt_analysis::KnownBits;
use ferropt_ir::float::FloatClass;
use ferropt_ir::{ApInt, Op as IrOp, Opcode, Type, Value, fold};
use ferropt_rules::{Domain, Fact, Kind, Op, flag};
use smallvec::SmallVec;

use super::apply::Match;
use super::vocabulary::{self, Spelling};
use crate::driver::Combiner;

pub(super) fn float_literal(kind: Kind) -> Option<f64> {
    match kind {
        Kind::NEGATIVE_ZERO => Some(-0.0),
        Kind::Quarters(quarters) => Some(f64::from(quarters) / 4.0),
        Kind::Infinity => Some(f64::INFINITY),
        _ => None,
    }
}

/// Whether `a op b` breaks a promise of `flags`.
pub(super) fn breaks_flags(opcode: Opcode, flags: u16, a: &ApInt, b: &ApInt) -> bool {
    let amount = b.limited(a.width());
    let (unsigned, signed) = match opcode {
        Opcode::Add => (a.uadd_overflow(b).1, a.sadd_overflow(b).1),
        Opcode::Sub => (a.usub_overflow(b).1, a.ssub_overflow(b).1),
        Opcode::Mul => (a.umul_overflow(b).1, a.smul_overflow(b).1),
        Opcode::Shl => (a.ushl_overflow(amount).1, a.sshl_overflow(amount).1),
        Opcode::LShr | Opcode::AShr => return a.trailing_zeros() < amount,
        Opcode::UDiv => return !a.urem(b).is_zero(),
        Opcode::SDiv => return !a.srem(b).is_zero(),
        _ => return a.intersects(b),
    };
    flags & flag::NUW != 0 && unsigned || flags & flag::NSW != 0 && signed
}

impl Combiner<'_> {
    /// A lane of a matched constant. Any other lane may stand in for one that is poison.
    fn matched_lane(&self, found: &Match, id: u8, lane: usize) -> Option<Value> {
        let value = self.matched(found, id);
        if value.as_small_int().is_some() {
            return Some(value);
        }
        match self.mixed_lanes(value) {
            [] => Some(self.cx.unsplat(value)),
            lanes => [lanes[lane]].iter().chain(lanes).copied().find(|&lane| !self.cx.is_poison(lane)),
        }
    }

    fn scalar_type_of_node(&self, found: &Match, id: u8) -> Type {
        self.cx.scalar_type(self.type_of_node(found, id))
    }

    pub(super) fn scalar_constant(&self, found: &Match, id: u8, lane: usize) -> Option<Value> {
        let (node, ty) = (found.node(id), self.scalar_type_of_node(found, id));
        match node.kind() {
            _ if found.is_matched(id) => self.matched_lane(found, id, lane),
            _ if node.domain() != Domain::Float => Some(self.cx.ap_int(ty, self.integer(found, id, lane)?)),
            Kind::Op(op) => self.fold_node(found, id, op, lane),
            kind => Some(self.cx.float_from_f64(ty, float_literal(kind)?)),
        }
    }

    /// Leaves the rarer operations to the constant folder.
    fn fold_node(&self, found: &Match, id: u8, op: Op, lane: usize) -> Option<Value> {
        let (node, ty) = (found.node(id), self.scalar_type_of_node(found, id));
        let args = node.args().iter().map(|&arg| self.scalar_constant(found, arg, lane));
        let mut args: SmallVec<Value, 4> = args.collect::<Option<_>>()?;
        if !self.is_valid(op, self.ty(args[0]), ty) {
            return None;
        }
        args.extend(vocabulary::flag_argument(op).map(|bit| Value::bool(node.flags() & bit != 0)));
        let value = match vocabulary::spelling(op) {
            Spelling::Plain(opcode) if opcode.is_cast() && self.ty(args[0]) == ty => args[0],
            Spelling::Plain(opcode) => ferropt_analysis::fold::constant(self.env, IrOp::new(opcode, ty), &args)?,
            Spelling::Compare(pred) => ferropt_analysis::fold::constant(self.env, IrOp::compare(pred, ty), &args)?,
            Spelling::Call(intrinsic) => fold::intrinsic(self.cx, intrinsic, ty, &args)?,
            Spelling::Overflow(intrinsic) => {
                let pair = self.cx.struct_type(&[self.ty(args[0]), ty], false);
                self.cx.element(fold::intrinsic(self.cx, intrinsic, pair, &args)?, 1)?
            }
            Spelling::None => return None,
        };
        fold::is_plain(self.cx, value).then_some(value)
    }

    pub(super) fn holds(&self, found: &Match, id: u8, lane: usize) -> Option<bool> {
        let node = found.node(id);
        match (node.kind(), node.args()) {
            (Kind::Fact(fact), args) => self.fact(found, fact, args, lane),
            (Kind::Int(literal), _) => Some(literal & 1 == 1),
            (Kind::Op(Op::Select), &[condition, yes, no]) => {
                self.holds(found, if self.holds(found, condition, lane)? { yes } else { no }, lane)
            }
            _ => Some(self.integer(found, id, lane)?.is_one()),
        }
    }

    fn integer(&self, found: &Match, id: u8, lane: usize) -> Option<ApInt> {
        if found.is_matched(id) {
            return self.cx.as_int(self.matched_lane(found, id, lane)?);
        }
        let node = found.node(id);
        let width_of = |id| self.scalar_type_of_node(found, id).int_width();
        let arg = |index: usize| self.integer(found, node.args()[index], lane);
        let op = match node.kind() {
            Kind::Op(op) => op,
            Kind::Int(literal) => return Some(ApInt::from_i64(width_of(id)?, literal.into())),
            Kind::SignedMin => return Some(ApInt::signed_min(width_of(id)?)),
            Kind::SignedMax => return Some(ApInt::signed_max(width_of(id)?)),
            Kind::Width => {
                let (width, value) = (width_of(id)?, width_of(*node.args().first().unwrap_or(&id))?);
                return (value.ilog2() < width).then(|| ApInt::new(width, value.into()));
            }
            _ => return self.holds(found, id, lane).map(ApInt::from_bool),
        };
        match (op, vocabulary::spelling(op)) {
            (Op::Select, _) => arg(if self.holds(found, node.args()[0], lane)? { 1 } else { 2 }),
            (Op::Log2, _) => arg(0).and_then(|a| Some(ApInt::new(a.width(), a.exact_log2()?.into()))),
            (Op::Mask, _) => {
                let count = arg(0)?;
                let (width, count) = (count.width(), count.limited(u32::MAX));
                (count <= width).then(|| ApInt::low_bits(width, count))
            }
            (Op::ZExt | Op::SExt | Op::Trunc | Op::ZCast | Op::SCast, _) => {
                let (a, width) = (arg(0)?, width_of(id)?);
                let is_poison = !self.is_valid(op, Type::int(a.width()), Type::int(width))
                    || node.flags() & flag::NUW != 0 && a.active_bits() > width
                    || node.flags() & flag::NSW != 0 && a.significant_bits() > width
                    || node.flags() & flag::NNEG != 0 && a.is_negative() && a.width() < width;
                let is_signed = matches!(op, Op::SExt | Op::SCast);
                (!is_poison).then(|| if is_signed { a.sext_or_trunc(width) } else { a.zext_or_trunc(width) })
            }
            (_, Spelling::Compare(pred)) if !op.is_float() => Some(ApInt::from_bool(arg(0)?.compare(pred, &arg(1)?))),
            (_, Spelling::Plain(opcode)) if opcode.is_int_binary() => {
                let (a, b) = (arg(0)?, arg(1)?);
                fold::int_binary(opcode, &a, &b)
                    .filter(|_| node.flags() == 0 || !breaks_flags(opcode, node.flags(), &a, &b))
            }
            _ => self.cx.as_int(self.fold_node(found, id, op, lane)?),
        }
    }

    /// A matched value, or a constant with the value of one lane in all.
    fn subject(&self, found: &Match, id: u8, lane: usize) -> Option<Value> {
        if found.node(id).is_constant() {
            Some(self.cx.splat(self.type_of_node(found, id), self.scalar_constant(found, id, lane)?))
        } else {
            Some(self.matched(found, id))
        }
    }

    fn fact(&self, found: &Match, fact: Fact, args: &[u8], lane: usize) -> Option<bool> {
        let (query, first) = (self.query(), found.node(args[0]));
        let value = |index: usize| self.subject(found, args[index], lane);
        Some(match fact {
            Fact::PowerOfTwo if first.is_constant() => self.integer(found, args[0], lane)?.is_power_of_two(),
            Fact::Defined => self.scalar_constant(found, args[0], lane).is_some(),
            Fact::Known => {
                let (Kind::Op(op), &[left, right]) = (first.kind(), first.args()) else { return Some(false) };
                let Spelling::Compare(pred) = vocabulary::spelling(op) else { return Some(false) };
                let (left, right) = (self.subject(found, left, lane)?, self.subject(found, right, lane)?);
                self.is_known(pred, left, right)
            }
            Fact::NonNegative => query.is_non_negative(value(0)?),
            Fact::Negative => query.known_bits(value(0)?).is_negative(),
            Fact::NonZero => query.is_non_zero(value(0)?),
            Fact::PowerOfTwo => query.is_power_of_two(value(0)?, false),
            Fact::PowerOfTwoOrZero => query.is_power_of_two(value(0)?, true),
            Fact::Disjoint if found.node(args[1]).is_constant() => {
                let mask = self.integer(found, args[1], lane)?;
                mask.width() <= KnownBits::MAX_WIDTH
                    && mask.low_u128() & query.at(None).known_bits(value(0)?).maybe_ones() == 0
            }
            Fact::Disjoint => self.are_disjoint(value(0)?, value(1)?),
            Fact::SignBits => query.sign_bits(value(0)?) >= self.integer(found, args[1], lane)?.limited(u32::MAX),
            Fact::NotPoison => query.never_poison(value(0)?),
            Fact::NoUndef => query.never_undef(value(0)?),
            Fact::Normal => self.float(value(0)?)?.class().intersects(FloatClass::NORMAL),
            Fact::OneUse => self.one_use(value(0)?),
            Fact::IsConstant => value(0)?.is_const(),
            Fact::IsBoolean => self.width(value(0)?) == 1,
            Fact::IsVector => found.shape.is_vector(),
            Fact::Invertible => self.is_invertible(value(0)?),
            Fact::Retype => self.may_retype(self.type_of_node(found, args[0]), self.type_of_node(found, args[1])),
        })
    }
}
