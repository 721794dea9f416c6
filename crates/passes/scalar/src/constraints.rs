//! `constraint-elimination`: decides comparisons from the linear inequalities that hold where they stand.
//!
//! After `i < n` and `n <= len`, the bounds check `i < len` is true. Scalar evolution gathers the inequalities, from
//! dominating branches, assumptions and trip counts, and has the prover.

use ferropt_analysis::query::min_max_pred;
use ferropt_analysis::scev::Scev;
use ferropt_ir::{Body, Env, Flags, Inst, Intrinsic, Opcode, Pred, Value, ValueMap};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::dead::erase_if_dead;

/// How many operations deep a compared value is looked into.
const MAX_DEPTH: u32 = 4;

pub struct ConstraintElimination;

enum Outcome {
    Is(Value),
    /// A saturating subtraction never saturates.
    Subtracts,
}

impl FunctionPass for ConstraintElimination {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::ICmp) == 0 || body.count_of(Opcode::ICmp) + body.count_of(Opcode::Call) < 2 {
            return;
        }
        let (mut scev, mut compared, mut outcomes) = (None, Compared(ValueMap::new(body, false)), Vec::new());
        for inst in body.dominators().preorder().iter().flat_map(|block| body.insts(*block)) {
            let Some([left, right]) = compared_values(body, inst) else { continue };
            if is_promising(body, inst) && [left, right].iter().all(|side| compared.limits(body, *side, MAX_DEPTH)) {
                let scev = scev.get_or_insert_with(|| Scev::new(env, body));
                outcomes.extend(outcome(body, scev, inst, left, right).map(|outcome| (inst, outcome)));
            }
            if body.opcode(inst) == Opcode::ICmp {
                [left, right].into_iter().for_each(|side| compared.add(body, side, MAX_DEPTH));
            }
        }
        run.count("constraint-elimination", "conditions decided", outcomes.len());
        // Last first, so that a value which is replaced in turn passes its new uses on.
        for (inst, outcome) in outcomes.iter().rev() {
            let value = match *outcome {
                Outcome::Is(value) => value,
                Outcome::Subtracts => {
                    let (left, right) = (body.arg(*inst, 0), body.arg(*inst, 1));
                    body.before(*inst).binary_with(Opcode::Sub, Flags::NUW, left, right)
                }
            };
            body.replace_all_uses(*inst, value);
        }
        for (inst, _) in outcomes {
            if body.is_placed(inst) {
                erase_if_dead(body, env, inst);
            }
        }
    }
}

#[inline]
fn compared_values(body: &Body, inst: Inst) -> Option<[Value; 2]> {
    use Intrinsic::{SMax, SMin, UMax, UMin, USubSat};
    let op = body.op(inst);
    match op.intrinsic() {
        None if op.opcode == Opcode::ICmp => {
            body.operands(inst).try_into().ok().filter(|[_, right]: &[Value; 2]| *right != Value::NULL)
        }
        Some(UMin | UMax | SMin | SMax | USubSat) => body.args(inst).try_into().ok(),
        _ => None,
    }
}

/// Other passes know what ranges and equal values settle.
fn is_promising(body: &Body, inst: Inst) -> bool {
    let (Opcode::ICmp, &[left, right]) = (body.opcode(inst), body.operands(inst)) else { return true };
    if body.op(inst).pred().is_equality() {
        body.ty(left).is_int() && (right.is_local() || body.def(left, Opcode::Sub).is_some())
    } else {
        right.is_local() || left.as_inst().is_some_and(|left| body.opcode(left).is_pure() || body.is_phi(left))
    }
}

fn outcome(body: &Body, scev: &mut Scev, inst: Inst, left: Value, right: Value) -> Option<Outcome> {
    let mut holds = |pred: Pred| scev.decide(body, pred, left, right, inst);
    Some(match body.intrinsic(inst) {
        None => Outcome::Is(Value::bool(holds(body.op(inst).pred())?)),
        Some(Intrinsic::USubSat) if holds(Pred::Uge)? => Outcome::Subtracts,
        Some(Intrinsic::USubSat) => Outcome::Is(body.cx().zero(body.ty(inst))),
        Some(intrinsic) => {
            let pred = min_max_pred(intrinsic);
            Outcome::Is(if holds(pred).or_else(|| holds(pred.flip_strictness()))? { left } else { right })
        }
    })
}

/// The values that took part in a comparison so far. No inequality is known about any other, which spares most proofs.
struct Compared(ValueMap<bool>);

impl Compared {
    fn add(&mut self, body: &Body, value: Value, depth: u32) {
        if value.is_local() && !std::mem::replace(&mut self.0[value], true) && depth > 0 {
            arithmetic_inputs(body, value).iter().for_each(|input| self.add(body, *input, depth - 1));
        }
    }

    /// Whether there may be a limit on a value.
    fn limits(&self, body: &Body, value: Value, depth: u32) -> bool {
        if value.is_const() || self.0[value] {
            return true;
        }
        let (Some(inst), inputs @ [first, ..], 1..) = (value.as_inst(), arithmetic_inputs(body, value), depth) else {
            return false;
        };
        let mut limited = inputs.iter().map(|input| self.limits(body, *input, depth - 1));
        match body.opcode(inst) {
            Opcode::ZExt if body.ty(*first).int_width() <= Some(16) => true,
            Opcode::And | Opcode::URem | Opcode::Call => limited.any(|is_limited| is_limited),
            _ => limited.all(|is_limited| is_limited),
        }
    }
}

/// The operands of a value that the prover may look through.
fn arithmetic_inputs(body: &Body, value: Value) -> &[Value] {
    let Some(inst) = value.as_inst() else { return &[] };
    match body.opcode(inst) {
        Opcode::Call if compared_values(body, inst).is_some() => body.args(inst),
        opcode if opcode.is_int_binary() || opcode.is_cast() || opcode == Opcode::Gep => body.operands(inst),
        _ => &[],
    }
}
