//! `constraint-elimination`: decides comparisons from the linear inequalities that hold where they stand.
//!
//! After `i < n` and `n <= len`, the bounds check `i < len` is true. Scalar evolution gathers the inequalities, from
//! dominating branches, assumptions and trip counts, and has the prover.

use ferropt_analysis::query::min_max_pred;
use ferropt_analysis::scev::Scev;
use ferropt_ir::{Body, Env, Flags, Inst, Intrinsic, Opcode, Pred, Value};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::dead::erase_if_dead;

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
        let mut scev = Scev::new(env, body);
        let dominators = scev.dominators().clone();
        let insts = dominators.preorder().iter().flat_map(|block| body.insts(*block));
        let outcomes: Vec<_> = insts.filter_map(|inst| Some((inst, outcome(body, &mut scev, inst)?))).collect();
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
fn outcome(body: &Body, scev: &mut Scev, inst: Inst) -> Option<Outcome> {
    let op = body.op(inst);
    if op.opcode == Opcode::ICmp {
        let (left, right) = (body.operand(inst, 0), body.operand(inst, 1));
        // Other passes know what ranges and equal values settle.
        let is_computed = left.as_inst().is_some_and(|left| body.opcode(left).is_pure() || body.is_phi(left));
        let is_promising = if op.pred().is_equality() {
            right.is_local() && body.ty(left).is_int()
        } else {
            right.is_local() || is_computed
        };
        let result = is_promising.then(|| scev.decide(body, op.pred(), left, right, inst))??;
        return Some(Outcome::Is(Value::bool(result)));
    }
    let mut holds = |pred: Pred| scev.decide(body, pred, body.arg(inst, 0), body.arg(inst, 1), inst);
    match op.intrinsic()? {
        Intrinsic::USubSat => {
            holds(Pred::Uge).map(|fits| if fits { Outcome::Subtracts } else { Outcome::Is(body.cx().zero(op.ty)) })
        }
        intrinsic @ (Intrinsic::UMin | Intrinsic::UMax | Intrinsic::SMin | Intrinsic::SMax) => {
            let pred = min_max_pred(intrinsic);
            let takes_first = holds(pred).or_else(|| holds(pred.flip_strictness()))?;
            Some(Outcome::Is(body.arg(inst, usize::from(!takes_first))))
        }
        _ => None,
    }
}
