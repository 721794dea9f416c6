//! Simplifies a returned float for the classes that `nofpclass` leaves: a value of any other class is poison anyway.

use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::{Attr, Inst, Intrinsic, Opcode, Value};

use crate::driver::{Combiner, Folded};

const MAX_DEPTH: u32 = 4;

impl Combiner<'_> {
    #[inline]
    pub fn visit_return(&mut self, ret: Inst) -> Folded {
        let &value = self.body.operands(ret).first()?;
        self.float_kind(value)?;
        let excluded = self.cx.ret_attrs(self.env.function.attrs).int(Attr::NoFpClass)?;
        let is_tail = self.body.prev_inst(ret).is_some_and(|call| self.is_must_tail(call));
        (!is_tail && self.demand_classes(ret, 0, !FloatClass::from_bits_truncate(excluded as u16), 0))
            .then_some(ret.into())
    }

    /// Simplifies operand `index` of `user`, to which only values of the `demanded` classes matter.
    fn demand_classes(&mut self, user: Inst, index: usize, demanded: FloatClass, depth: u32) -> bool {
        let value = self.body.operand(user, index);
        let Some(simpler) = self.for_classes(value, demanded, depth) else { return false };
        self.body.set_operand(user, index, simpler);
        self.body.touch(user);
        true
    }

    /// A simpler value that equals `value` whenever that is of a demanded class, or `value` if it was changed in place.
    fn for_classes(&mut self, value: Value, demanded: FloatClass, depth: u32) -> Option<Value> {
        let (ty, kind) = (self.ty(value), self.float_kind(value)?);
        let possible = self.query().float_classes(value) & demanded;
        let only = [ApFloat::zero(kind), ApFloat::infinity(kind)]
            .into_iter()
            .flat_map(|only| [only, only.negated()])
            .find(|only| only.class() == possible);
        if let Some(constant) =
            only.map(|only| self.cx.float(ty, only.bits)).or(possible.is_empty().then(|| self.cx.poison(ty)))
        {
            return (constant != value).then_some(constant);
        }
        let inst = value.as_inst().filter(|_| depth < MAX_DEPTH)?;
        let (op, operands) = (self.body.op(inst), self.body.operands_vec(inst));
        let classes = |index: usize| self.query().float_classes(operands[index]);
        let nan = if demanded.intersects(FloatClass::NAN) { FloatClass::NAN } else { FloatClass::empty() };
        let (index, inner) = match (op.opcode, op.intrinsic()) {
            (Opcode::Select, _) => {
                if let Some(index) = (1..3).find(|&index| !classes(index).intersects(demanded)) {
                    return Some(operands[3 - index]);
                }
                let changed =
                    self.one_use(inst) && (1..3).any(|index| self.demand_classes(inst, index, demanded, depth + 1));
                return changed.then_some(value);
            }
            (Opcode::FNeg, _) => (0, demanded.negated()),
            (_, Some(Intrinsic::Fabs)) => {
                (1, (demanded - FloatClass::NEGATIVE) | (demanded - FloatClass::NEGATIVE).negated())
            }
            (_, Some(Intrinsic::CopySign)) => (1, demanded | demanded.negated()),
            // These keep infinities and NaNs, and make neither of anything else.
            (Opcode::FpExt, _) => (0, demanded & FloatClass::INF | nan | !(FloatClass::INF | FloatClass::NAN)),
            (
                _,
                Some(
                    Intrinsic::Floor
                    | Intrinsic::Ceil
                    | Intrinsic::Trunc
                    | Intrinsic::Round
                    | Intrinsic::RoundEven
                    | Intrinsic::Rint
                    | Intrinsic::NearbyInt
                    | Intrinsic::Canonicalize,
                ),
            ) => (1, demanded & FloatClass::INF | nan | !(FloatClass::INF | FloatClass::NAN)),
            (
                _,
                Some(
                    Intrinsic::Exp
                    | Intrinsic::Exp2
                    | Intrinsic::Exp10
                    | Intrinsic::Log
                    | Intrinsic::Log2
                    | Intrinsic::Log10
                    | Intrinsic::Sqrt,
                ),
            ) => (1, nan | !FloatClass::NAN),
            _ => return None,
        };
        let is_private = self.one_use(inst) && (op.opcode != Opcode::Call || op.attrs().is_empty());
        (is_private && self.demand_classes(inst, index, inner, depth + 1)).then_some(value)
    }
}
