//! Which instructions test a value, and what their outcomes say about it.

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Block, Body, Flags, Inst, Intrinsic, Opcode, Pred, Type, Value};

use super::{Paths, bit, both};
use ferropt_analysis::query::checked_operation;

/// The uses that are searched for tests of one value, those of what is derived from it included.
const USE_BUDGET: u32 = 40;
const SITE_BUDGET: usize = 12;
/// How many `and`, `or` and `not` may stand between a comparison and its branch.
const LOGIC_BUDGET: u32 = 4;
/// A larger switch says nothing.
pub(super) const CASE_BUDGET: usize = 128;

/// Whether the terminator of a block looks at a value directly.
#[inline]
pub fn branches_on(body: &Body, block: Block, value: Value) -> bool {
    let terminator = body.terminator(block);
    matches!(body.opcode(terminator), Opcode::CondBr | Opcode::Switch) && {
        let condition = body.operand(terminator, 0);
        condition == value
            || condition
                .as_inst()
                .is_some_and(|test| body.opcode(test).is_pure() && body.operands(test).contains(&value))
    }
}

/// Appends the branches, assumptions and accesses that tell about a value. Returns whether those are all.
pub(super) fn collect_sites(body: &Body, value: Value, sites: &mut Vec<Inst>) -> bool {
    let (first, mut budget) = (sites.len(), USE_BUDGET);
    let is_complete = follow(body, value, true, sites, &mut budget).is_some() && sites.len() <= first + SITE_BUDGET;
    sites.truncate(first + SITE_BUDGET);
    is_complete
}

fn follow(body: &Body, value: Value, is_subject: bool, sites: &mut Vec<Inst>, budget: &mut u32) -> Option<()> {
    use Opcode::*;
    let mut has_access = false;
    for user in body.users(value) {
        *budget = budget.checked_sub(1)?;
        let is_flag = body.ty(user) == Type::I1;
        let leads_on = match body.opcode(user) {
            CondBr | Switch => {
                sites.push(user);
                false
            }
            Call if matches!(body.intrinsic(user), Some(Intrinsic::Assume | Intrinsic::Guard)) => {
                sites.push(user);
                false
            }
            Load | Store if is_subject && body.operands(user).last() == Some(&value) => {
                // The uses come latest first, and the earliest access tells the most.
                if std::mem::replace(&mut has_access, true)
                    && sites.last().is_some_and(|last| matches!(body.opcode(*last), Load | Store))
                {
                    sites.pop();
                }
                sites.push(user);
                false
            }
            ICmp => !body.ty(value).is_ptr() || body.cx().is_zero(body.operand(user, 1)),
            And | Or | Xor | Select | Trunc | ExtractValue if is_flag => true,
            Add | And | Or | URem | LShr | AShr => is_subject && body.operand(user, 1).is_const(),
            ZExt | SExt | Trunc => is_subject,
            Call => is_subject && body.intrinsic(user).is_some_and(Intrinsic::is_with_overflow),
            _ => false,
        };
        if leads_on {
            follow(body, user.into(), false, sites, budget)?;
        }
    }
    Some(())
}

impl Paths<'_> {
    /// What holds after an assumption or an access.
    pub(super) fn site_region(&mut self, value: Value, site: Inst) -> Option<Range> {
        let body = self.body;
        if body.opcode(site) == Opcode::Call {
            return self.region(value, body.arg(site, 0), true, site, 0);
        }
        let is_access = body.operands(site).last() == Some(&value) && !body.op(site).is_volatile();
        (is_access && !self.env.is_null_valid(body.ty(value).address_space()?)).then(|| bit(true))
    }

    /// What taking an edge says.
    #[inline]
    pub(super) fn edge_region(&mut self, value: Value, from: Block, to: Block) -> Option<Range> {
        let terminator = self.body.terminator(from);
        match (self.body.opcode(terminator), self.body.operands(terminator)) {
            (Opcode::CondBr, &[condition, if_true, if_false]) if if_true != if_false => {
                self.region(value, condition, if_true == to.into(), terminator, 0)
            }
            (Opcode::Switch, &[subject, ..]) if self.is_derived(value, subject) => {
                self.preimage(value, subject, self.case_region(terminator, to)?)
            }
            _ => None,
        }
    }

    fn case_region(&self, switch: Inst, to: Block) -> Option<Range> {
        let (body, cx) = (self.body, self.env.cx);
        let width =
            body.ty(body.operand(switch, 0)).int_width().filter(|_| body.switch_cases(switch).len() <= CASE_BUDGET)?;
        let is_default = body.switch_default(switch) == to;
        let cases = body.switch_cases(switch).filter(|case| (case.1 == to) != is_default);
        let cases = cases.filter_map(|case| cx.as_int(case.0)).map(Range::single);
        Some(if is_default {
            cases.fold(Range::full(width), |range, case| range.difference(&case))
        } else {
            cases.fold(Range::empty(width), |range, case| range.union(&case))
        })
    }

    /// Where `value` lies if `condition`, which is available at `point`, has this outcome.
    pub(super) fn region(
        &mut self,
        value: Value,
        condition: Value,
        outcome: bool,
        point: Inst,
        depth: u32,
    ) -> Option<Range> {
        if condition == value {
            return Some(bit(outcome));
        }
        let (body, query) = (self.body, self.query());
        let inst = condition.as_inst()?;
        match (body.opcode(inst), body.operands(inst)) {
            (Opcode::ICmp, &[left, right]) => {
                let pred = if outcome { body.op(inst).pred() } else { body.op(inst).pred().inverse() };
                self.compare_region(value, pred, left, right, point)
                    .or_else(|| self.compare_region(value, pred.swapped(), right, left, point))
            }
            (Opcode::Trunc, &[source]) if source == value => {
                let width = body.ty(value).int_width()?;
                let is_exact = body.op(inst).has(Flags::NUW);
                let (pred, bound) = match outcome {
                    _ if is_exact => (Pred::Eq, ApInt::new(width, outcome.into())),
                    true => (Pred::Ne, ApInt::zero(width)),
                    false => (Pred::Ne, ApInt::all_ones(width)),
                };
                Some(Range::exact_region(pred, &bound))
            }
            (Opcode::ExtractValue, &[pair, _]) if body.ty(value) != Type::I1 => {
                let (intrinsic, args) = query.intrinsic(pair).filter(|call| call.1.first() == Some(&value))?;
                let safe = no_overflow_region(checked_operation(intrinsic)?, &self.env.cx.as_int(args[1])?)?;
                Some(if outcome { safe.inverse() } else { safe })
            }
            (Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select, _) if depth < LOGIC_BUDGET => {
                if let Some(inner) = query.not_of(condition) {
                    return self.region(value, inner, !outcome, point, depth + 1);
                }
                let mut part = |part| self.region(value, part, outcome, point, depth + 1);
                match query.both_needed_for(condition, outcome) {
                    Some((first, second)) => both(part(first), part(second)),
                    None => {
                        let (first, second) = query.both_needed_for(condition, !outcome)?;
                        Some(part(first)?.union(&part(second)?))
                    }
                }
            }
            _ => None,
        }
    }

    #[inline]
    fn is_derived(&self, value: Value, subject: Value) -> bool {
        subject == value || self.conversion(subject).is_some_and(|conversion| conversion.1 == value)
    }

    #[inline]
    fn compare_region(&mut self, value: Value, pred: Pred, subject: Value, other: Value, point: Inst) -> Option<Range> {
        if !self.is_derived(value, subject) {
            return None;
        }
        let Some(width) = self.body.ty(subject).int_width() else {
            return (pred.is_equality() && self.env.cx.is_zero(other)).then(|| bit(pred == Pred::Ne));
        };
        let bound = (other.is_const() || self.take_step().is_some()).then(|| self.at(other, point)).flatten();
        let bound = bound.filter(|bound| !bound.is_empty()).unwrap_or_else(|| Range::full(width));
        self.preimage(value, subject, Range::allowed_region(pred, &bound)).filter(|range| !range.is_full())
    }

    /// Where `value` lies if `subject`, which is derived from it, lies in `region`.
    fn preimage(&self, value: Value, subject: Value, region: Range) -> Option<Range> {
        if subject == value {
            return Some(region);
        }
        let (inst, width) = (subject.as_inst()?, self.body.ty(value).int_width()?);
        let op = self.body.op(inst);
        let constant = || self.env.cx.as_int(self.body.operand(inst, 1));
        let at_least = |least: ApInt| Range::inclusive(least, ApInt::all_ones(width));
        match op.opcode {
            _ if region.is_empty() => Some(Range::empty(width)),
            Opcode::Add => Some(region.offset(&constant()?.neg())),
            Opcode::ZExt => Some(region.intersect(&Range::full(width).zext(region.width())).trunc(width)),
            Opcode::SExt => Some(region.intersect(&Range::full(width).sext(region.width())).trunc(width)),
            Opcode::Trunc if op.has(Flags::NUW) => Some(region.zext(width)),
            Opcode::Trunc if op.has(Flags::NSW) => Some(region.sext(width)),
            Opcode::Trunc => Some(at_least(region.umin().zext(width))),
            Opcode::And => Some(match region.as_single() {
                Some(bits) => Range::from_known_bits(&constant()?.and_not(bits), bits),
                None => at_least(region.umin()),
            }),
            Opcode::URem => Some(at_least(region.umin())),
            Opcode::LShr | Opcode::AShr => {
                let amount = constant()?.limited(width);
                let ones = ApInt::low_bits(width, amount);
                let possible = (amount < width).then(|| Range::single(ApInt::new(width, amount.into())))?;
                let possible = if op.opcode == Opcode::LShr {
                    Range::full(width).lshr(&possible)
                } else {
                    Range::full(width).ashr(&possible)
                };
                let region = region.exact_intersect(&possible).filter(|region| !region.is_empty() && amount != 0)?;
                Some(Range::inclusive(region.lower().shl(amount), region.last().shl(amount).or(&ones)))
            }
            Opcode::Or if op.has(Flags::DISJOINT) => Some(region.offset(&constant()?.neg())),
            Opcode::Or => Some(Range::inclusive(ApInt::zero(width), region.umax())),
            _ => None,
        }
    }
}

/// Exactly the values that can have `constant` added or subtracted without overflow.
fn no_overflow_region((opcode, is_signed): (Opcode, bool), constant: &ApInt) -> Option<Range> {
    let width = constant.width();
    let (least, most) = if is_signed {
        (ApInt::signed_min(width), ApInt::signed_max(width))
    } else {
        (ApInt::zero(width), ApInt::all_ones(width))
    };
    let is_negative = is_signed && constant.is_negative();
    Some(match (opcode, is_negative) {
        (Opcode::Add, false) => Range::inclusive(least, most.sub(constant)),
        (Opcode::Add, true) => Range::inclusive(least.sub(constant), most),
        (Opcode::Sub, false) => Range::inclusive(least.add(constant), most),
        (Opcode::Sub, true) => Range::inclusive(least, most.add(constant)),
        (Opcode::Mul, _) if !is_signed && !constant.is_zero() => Range::inclusive(least, most.udiv(constant)),
        (Opcode::Mul, false) if is_signed && constant.is_positive() => {
            Range::inclusive(least.sdiv(constant), most.sdiv(constant))
        }
        _ => return None,
    })
}
