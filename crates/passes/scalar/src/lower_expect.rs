//! `lower-expect`: turns `llvm.expect` into weights on the branches, switches and selects that it guides.

use ferropt_ir::{ApInt, Body, Env, Inst, Intrinsic, Opcode, Value};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Options, Run};
use ferropt_utils::weights::{self, Weights};

pub const LIKELY: Flag =
    Flag::new("likely-branch-weight", FlagKind::Number, "The weight of an expected branch (default 2000)");
pub const UNLIKELY: Flag =
    Flag::new("unlikely-branch-weight", FlagKind::Number, "The weight of an unexpected branch (default 1)");

/// How many casts and comparisons may stand between a hint and what it guides.
const DEPTH_BUDGET: u32 = 4;

pub struct LowerExpect {
    likely: u32,
    unlikely: u32,
}

/// The value that something is expected to have, and how probable that is, if the program says.
#[derive(Clone)]
struct Hint {
    value: ApInt,
    probability: Option<f64>,
}

impl FunctionPass for LowerExpect {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        for call in (1..body.inst_bound()).map(Inst::from_index) {
            let probability = match body.intrinsic(call) {
                Some(Intrinsic::Expect) => None,
                Some(Intrinsic::ExpectWithProbability) => {
                    env.cx.as_float(body.arg(call, 2)).map(|bits| f64::from_bits(bits as u64))
                }
                _ => continue,
            };
            if let Some(value) = env.cx.as_int(body.arg(call, 1)) {
                let hint = Hint { value, probability };
                self.guide_users(body, call, &hint, DEPTH_BUDGET);
                self.guide_sources(body, body.arg(call, 0), &hint, DEPTH_BUDGET);
            }
            match body.arg(call, 0) {
                itself if itself == call.into() => body.erase_and_poison_uses(call),
                value => body.replace_and_erase(call, value),
            }
            run.count("lower-expect", "hints lowered", 1);
        }
    }
}

impl LowerExpect {
    pub fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { likely: options.number(&LIKELY)?.unwrap_or(2000), unlikely: options.number(&UNLIKELY)?.unwrap_or(1) })
    }

    fn weigh(&self, body: &mut Body, inst: Inst, arms: usize, expected: usize, hint: &Hint) {
        let scale = |probability: f64| (probability * f64::from(i32::MAX - 1) + 1.0).ceil() as u64;
        let (likely, unlikely) = hint.probability.map_or((self.likely.into(), self.unlikely.into()), |probability| {
            (scale(probability), scale((1.0 - probability) / (arms - 1).max(1) as f64))
        });
        let list: Weights = (0..arms).map(|arm| if arm == expected { likely } else { unlikely }).collect();
        weights::set_expected(body, inst, &list);
    }

    fn guide_users(&self, body: &mut Body, source: Inst, hint: &Hint, depth: u32) {
        let first_operands = body.uses(source).filter(|slot| body.operand_index(*slot) == 0);
        for user in first_operands.map(|slot| body.user(slot)).collect::<Vec<_>>() {
            let other = || body.cx().as_int(body.operand(user, 1));
            let width = body.ty(user).int_width().unwrap_or(0);
            let value = match body.opcode(user) {
                Opcode::CondBr | Opcode::Select => {
                    self.weigh(body, user, 2, usize::from(hint.value.is_zero()), hint);
                    None
                }
                Opcode::Switch => {
                    let expected = body.cx().ap_int(body.ty(source), hint.value.clone());
                    let case = body.switch_cases(user).position(|case| case.0 == expected);
                    let arms = body.switch_cases(user).len() + 1;
                    self.weigh(body, user, arms, case.map_or(0, |case| case + 1), hint);
                    None
                }
                Opcode::ICmp => other().map(|other| ApInt::from_bool(hint.value.compare(body.op(user).pred(), &other))),
                Opcode::ZExt | Opcode::Trunc => Some(hint.value.zext_or_trunc(width)),
                Opcode::SExt => Some(hint.value.sext(width)),
                _ => None,
            };
            if let Some(value) = value.filter(|_| depth > 0) {
                self.guide_users(body, user, &Hint { value, ..*hint }, depth - 1);
            }
        }
    }

    /// In `expect(a && b, 1)`, the branch that brings the constant `false` to the phi is unlikely too.
    fn guide_sources(&self, body: &mut Body, source: Value, hint: &Hint, depth: u32) {
        let Some(inst) = source.as_inst().filter(|_| depth > 0) else { return };
        let value = match body.opcode(inst) {
            Opcode::ZExt | Opcode::SExt => body.ty(body.operand(inst, 0)).int_width().map(|to| hint.value.trunc(to)),
            Opcode::Xor => body.cx().as_int(body.operand(inst, 1)).map(|mask| hint.value.xor(&mask)),
            Opcode::Phi => return self.guide_phi(body, inst, hint),
            _ => None,
        };
        if let Some(value) = value {
            self.guide_sources(body, body.operand(inst, 0), &Hint { value, ..*hint }, depth - 1);
        }
    }

    fn guide_phi(&self, body: &mut Body, phi: Inst, hint: &Hint) {
        let is_likely = hint.probability.is_none_or(|probability| probability > 0.5);
        for (value, pred) in body.incoming(phi).collect::<Vec<_>>() {
            if body.cx().as_int(value).is_none_or(|value| (value == hint.value) == is_likely) {
                continue;
            }
            let (from, to) = match body.single_pred(pred) {
                Some(above) if body.jump_target(pred).is_some() => (above, pred),
                _ => (pred, body.block_of(phi)),
            };
            if let Some((_, if_true, _)) = body.conditional_branch(from) {
                self.weigh(body, body.terminator(from), 2, usize::from((if_true == to) == is_likely), hint);
            }
        }
    }
}
