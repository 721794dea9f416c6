//! Arithmetic that is cheaper, or promises more, for operands in known ranges.

use ferropt_analysis::Query;
use ferropt_analysis::facts::never_wraps;
use ferropt_analysis::query::{checked_operation, min_max_pred};
use ferropt_ir::range::{NoWrap, Range};
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};

use super::Propagator;

fn flags_of(no_wrap: NoWrap) -> Flags {
    let flag = |holds, flag| if holds { flag } else { Flags::empty() };
    flag(no_wrap.unsigned, Flags::NUW) | flag(no_wrap.signed, Flags::NSW)
}

/// The width to which a division of values of so many bits is narrowed.
fn narrow_type(bits: u32) -> Type {
    Type::int(bits.next_power_of_two().max(8))
}

impl Propagator<'_> {
    pub(super) fn visit_arithmetic(&mut self, inst: Inst) -> Option<()> {
        use Opcode::*;
        let op = self.body.op(inst);
        let first = *self.body.operands(inst).first()?;
        match op.opcode {
            Call => self.visit_intrinsic(inst, op.intrinsic()?),
            ExtractValue => {
                self.body.def(first, InsertValue)?;
                self.replace(inst, Query::new(self.env, self.body).simplify_inst(inst)?)
            }
            _ if op.ty.is_vector() => None,
            Add | Sub | Mul | Shl if op.flags.is_empty() && self.may_be_tested(inst) => {
                let [left, right] = self.operand_ranges(inst, 0)?;
                self.add_flags(inst, flags_of(never_wraps(op.opcode, &left, &right)))
            }
            UDiv | URem => self.visit_unsigned_division(inst),
            SDiv | SRem => self.visit_signed_division(inst),
            AShr => {
                let range = self.range(first, inst)?;
                if range.smin().add_i64(1).to_u64().is_some_and(|above| above <= 1) && !range.smax().is_positive() {
                    return self.replace(inst, first);
                }
                range.is_all_non_negative().then(|| self.body.set_op(inst, Op::new(LShr, op.ty).with_flags(op.flags)))
            }
            SExt | SiToFp => {
                let unsigned = if op.ty.is_int() { ZExt } else { UiToFp };
                let is_non_negative = self.range(first, inst)?.is_all_non_negative();
                is_non_negative.then(|| self.body.set_op(inst, Op::new(unsigned, op.ty).with_flags(Flags::NNEG)))
            }
            Trunc if op.flags.is_empty() && self.may_be_tested(inst) => {
                let (range, width) = (self.range(first, inst)?, op.ty.int_width()?);
                let signed = range.smin().significant_bits().max(range.smax().significant_bits()) <= width;
                self.add_flags(inst, flags_of(NoWrap { unsigned: range.umax().active_bits() <= width, signed }))
            }
            And => {
                let mask = self.env.cx.as_int(self.body.operand(inst, 1)).filter(ApInt::is_mask)?;
                self.paths().range_where_used(first, inst)?.umax().ule(&mask).then(|| self.replace(inst, first))?
            }
            _ => None,
        }
    }

    /// False if nothing else uses its operands: `instcombine` then knows as much about them.
    fn may_be_tested(&self, inst: Inst) -> bool {
        self.body.operands(inst).iter().any(|operand| operand.is_local() && !self.body.has_one_use(*operand))
    }

    fn add_flags(&mut self, inst: Inst, flags: Flags) -> Option<()> {
        self.body.set_flags(inst, self.body.flags(inst) | flags);
        None
    }

    /// The ranges of two operands from `first` on, unless nothing is known of any that varies.
    fn operand_ranges(&mut self, inst: Inst, first: usize) -> Option<[Range; 2]> {
        let operands = [first, first + 1].map(|index| self.body.operand(inst, index));
        let width = self.body.ty(operands[0]).int_width()?;
        let ranges = operands.map(|operand| self.range(operand, inst));
        let is_known = |index: usize| {
            ranges[index].is_some() && (operands[index].is_local() || self.body.opcode(inst) != Opcode::Add)
        };
        (is_known(0) || is_known(1)).then(|| ranges.map(|range| range.unwrap_or_else(|| Range::full(width))))
    }

    fn visit_unsigned_division(&mut self, inst: Inst) -> Option<()> {
        let [dividend, divisor] = self.operand_ranges(inst, 0)?;
        let (op, left, right) = (self.body.op(inst), self.body.operand(inst, 0), self.body.operand(inst, 1));
        let is_remainder = op.opcode == Opcode::URem;
        if dividend.compare(Pred::Ult, &divisor) == Some(true) {
            return self.replace(inst, if is_remainder { left } else { self.env.cx.zero(op.ty) });
        }
        // The quotient is 0 or 1.
        let (twice, overflows) = divisor.umin().uadd_overflow(&divisor.umin());
        if overflows || dividend.umax().ult(&twice) {
            let is_one = dividend.compare(Pred::Uge, &divisor) == Some(true);
            let query = Query::new(self.env, self.body);
            let is_defined = [left, right].map(|operand| !is_remainder || is_one || query.never_undef(operand));
            let mut builder = self.body.before(inst);
            let [left, right] = [(left, is_defined[0]), (right, is_defined[1])]
                .map(|(operand, is_defined)| if is_defined { operand } else { builder.freeze(operand) });
            let result = match (is_remainder, is_one) {
                (true, true) => builder.binary_with(Opcode::Sub, Flags::NUW, left, right),
                (false, true) => self.env.cx.int(op.ty, 1),
                (true, false) => {
                    let reduced = builder.binary_with(Opcode::Sub, Flags::NUW, left, right);
                    let is_less = builder.compare(Pred::Ult, left, right);
                    builder.select(is_less, left, reduced)
                }
                (false, false) => {
                    let fits = builder.compare(Pred::Uge, left, right);
                    builder.int_cast(fits, op.ty, false)
                }
            };
            return self.replace(inst, result);
        }
        self.narrow_division(inst, dividend.umax().active_bits().max(divisor.umax().active_bits()), false)
    }

    fn visit_signed_division(&mut self, inst: Inst) -> Option<()> {
        let [dividend, divisor] = self.operand_ranges(inst, 0)?;
        let op = self.body.op(inst);
        if dividend.is_all_non_negative() && divisor.is_all_non_negative() {
            let unsigned = if op.opcode == Opcode::SDiv { Opcode::UDiv } else { Opcode::URem };
            self.body.set_op(inst, Op::new(unsigned, op.ty).with_flags(op.flags));
            return self.visit_unsigned_division(inst);
        }
        if dividend.abs(false).compare(Pred::Ult, &divisor.abs(false)) == Some(true) {
            let result = if op.opcode == Opcode::SRem { self.body.operand(inst, 0) } else { self.env.cx.zero(op.ty) };
            return self.replace(inst, result);
        }
        let bits =
            [&dividend, &divisor].map(|range| range.smin().significant_bits().max(range.smax().significant_bits()));
        // One bit more, so that the least value divided by -1 does not overflow.
        let may_negate = divisor.contains(&ApInt::all_ones(divisor.width()));
        self.narrow_division(inst, (bits[0] + u32::from(may_negate)).max(bits[1]), true)
    }

    fn narrow_division(&mut self, inst: Inst, bits: u32, is_signed: bool) -> Option<()> {
        let (op, narrow) = (self.body.op(inst), narrow_type(bits));
        if narrow.int_width() >= op.ty.int_width() {
            return None;
        }
        let operands = [0, 1].map(|index| self.body.operand(inst, index));
        let (cx, mut builder) = (self.env.cx, self.body.before(inst));
        let [left, right] = operands.map(|operand| match cx.as_int(operand) {
            Some(number) => cx.ap_int(narrow, number.trunc(narrow.int_width().unwrap_or(bits))),
            None => builder.int_cast(operand, narrow, false),
        });
        let result = builder.binary_with(op.opcode, op.flags, left, right);
        let result = builder.int_cast(result, op.ty, is_signed);
        self.replace(inst, result)
    }

    fn visit_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<()> {
        use Intrinsic::*;
        let saturating = match intrinsic {
            Abs => return self.visit_abs(call),
            SMin | SMax | UMin | UMax => return self.visit_min_max(call, intrinsic),
            SCmp | UCmp => {
                let [left, right] = self.operand_ranges(call, 1)?;
                let less = if intrinsic == SCmp { Pred::Slt } else { Pred::Ult };
                let outcomes = [(less, -1), (Pred::Eq, 0), (less.swapped(), 1)];
                let (_, result) = outcomes.into_iter().find(|outcome| left.compare(outcome.0, &right) == Some(true))?;
                return self.replace(call, self.env.cx.int(self.body.ty(call), result));
            }
            UAddSat => Some((Opcode::Add, false)),
            SAddSat => Some((Opcode::Add, true)),
            USubSat => Some((Opcode::Sub, false)),
            SSubSat => Some((Opcode::Sub, true)),
            _ => None,
        };
        let (opcode, is_signed) = saturating.or_else(|| checked_operation(intrinsic))?;
        let [left, right] = self.operand_ranges(call, 1)?;
        let flags = flags_of(never_wraps(opcode, &left, &right));
        flags.contains(if is_signed { Flags::NSW } else { Flags::NUW }).then_some(())?;
        let (ty, left, right) = (self.body.ty(call), self.body.arg(call, 0), self.body.arg(call, 1));
        let mut builder = self.body.before(call);
        let result = builder.binary_with(opcode, flags, left, right);
        if saturating.is_some() {
            return self.replace(call, result);
        }
        let cx = self.env.cx;
        let pair = builder.insert_value(cx.aggregate(ty, &[cx.poison(builder.body.ty(left)), Value::FALSE]), result, 0);
        self.replace(call, pair);
        self.pairs.push(pair);
        Some(())
    }

    fn visit_abs(&mut self, call: Inst) -> Option<()> {
        let value = self.body.arg(call, 0);
        let range = self.range(value, call)?;
        let least = ApInt::signed_min(range.width());
        if range.umax().ule(&least) {
            return self.replace(call, value);
        }
        let never_least = !range.contains(&least);
        if !range.smax().is_positive() {
            let flags = if never_least || self.body.arg(call, 1) == Value::TRUE { Flags::NSW } else { Flags::empty() };
            let zero = self.env.cx.zero(self.body.ty(value));
            let negated = self.body.before(call).binary_with(Opcode::Sub, flags, zero, value);
            return self.replace(call, negated);
        }
        never_least.then(|| self.body.set_operand(call, 2, Value::TRUE))
    }

    fn visit_min_max(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<()> {
        let [left, right] = self.operand_ranges(call, 1)?;
        let pred = min_max_pred(intrinsic);
        let pred = if pred.is_strict() { pred.flip_strictness() } else { pred };
        let wins = [left.compare(pred, &right), right.compare(pred, &left)];
        self.replace(call, self.body.arg(call, wins.into_iter().position(|wins| wins == Some(true))?))
    }
}
