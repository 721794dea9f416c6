//! Sorts the instructions of a loop by what the vector loop makes of them.

use ferropt_analysis::scev::{Expr, Scev};
use ferropt_ir::{Block, Body, Env, Flags, IdSet, Inst, Intrinsic, Loop, LoopNest, MdKind, Opcode, Type, Value};
use smallvec::SmallVec;

const MAX_BLOCKS: usize = 8;
const MAX_INSTRUCTIONS: usize = 256;
/// Each store is compared with each access.
const MAX_ACCESSES: usize = 32;

/// A phi that moves by a constant.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub phi: Inst,
    pub step: i64,
}

/// A load or a store of the next element in each iteration.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    pub start: Expr,
    /// The size of an element, negative if it moves down.
    pub stride: i64,
}

/// A phi into which each iteration folds values, in an order that does not matter.
pub(super) struct Reduction {
    pub phi: Inst,
    /// From the user of the phi to the value that it gets.
    pub steps: SmallVec<Inst, 2>,
    pub fold: Fold,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Binary(Opcode),
    Extreme(Intrinsic),
}

pub(super) struct Shape {
    pub preheader: Block,
    /// From the header to the latch. Each leads to the next, or out of the loop.
    pub blocks: SmallVec<Block, 2>,
    pub counters: SmallVec<Counter, 2>,
    pub reductions: SmallVec<Reduction, 1>,
    /// These three are in the order of the code.
    pub accesses: SmallVec<Access, 4>,
    /// What is needed for every iteration, accesses and phis included.
    pub widened: Vec<Inst>,
    /// What computes addresses, and is needed only for the first of the iterations.
    pub addressing: Vec<Inst>,
}

pub(super) fn pointer_of(body: &Body, access: Inst) -> Value {
    body.operand(access, usize::from(body.opcode(access) == Opcode::Store))
}

/// The type of its result, or of what it stores.
pub(super) fn lane_type(body: &Body, inst: Inst) -> Type {
    if body.opcode(inst) == Opcode::Store { body.ty(body.operand(inst, 0)) } else { body.ty(inst) }
}

/// The operands that become vectors.
pub(super) fn lane_operands(body: &Body, inst: Inst) -> &[Value] {
    match (body.opcode(inst), body.intrinsic(inst)) {
        (Opcode::Phi | Opcode::Load, _) => &[],
        (Opcode::Store, _) => &body.operands(inst)[..1],
        (_, Some(intrinsic)) => {
            &body.args(inst)[..intrinsic.immediate_params().next().unwrap_or(body.args(inst).len())]
        }
        _ => body.operands(inst),
    }
}

impl Shape {
    pub fn of(body: &Body, scev: &mut Scev, id: Loop) -> Option<Self> {
        let env = scev.env();
        let (preheader, blocks) = (scev.nest().preheader(body, id)?, row_of_blocks(body, scev.nest(), id)?);
        let (counters, reductions, accesses, widened, addressing) = Default::default();
        let mut shape = Self { preheader, blocks, counters, reductions, accesses, widened, addressing };
        let mut wanted = shape.stores(env, body).filter(|_| shape.insts(body).nth(MAX_INSTRUCTIONS).is_none())?;
        for phi in body.phis(shape.header()) {
            match (sweep(body, scev, id, phi.into()), reduction(body, &shape, phi)) {
                (Some((_, step)), _) => shape.counters.push(Counter { phi, step }),
                (_, reduction) => {
                    wanted.extend(&reduction.as_ref()?.steps);
                    shape.reductions.extend(reduction);
                }
            }
        }
        wanted.first()?;
        shape.widened = shape.needed_for(body, wanted, |inst| match shape.counter(body, inst) {
            Some(_) => &[],
            None => lane_operands(body, inst),
        });
        for &inst in &shape.widened {
            let is_access = matches!(body.opcode(inst), Opcode::Load | Opcode::Store);
            if is_access && shape.accesses.len() < MAX_ACCESSES {
                shape.accesses.push(access(body, scev, id, inst)?);
            } else if !can_widen(body, inst) {
                return None;
            }
        }
        let pointers = shape.accesses.iter().filter_map(|access| pointer_of(body, access.inst).as_inst());
        shape.addressing = shape.needed_for(body, pointers.collect(), |inst| match body.is_phi(inst) {
            true => &[],
            false => body.operands(inst),
        });
        let is_from_counters = |&inst: &Inst| body.opcode(inst).is_pure() || shape.counter(body, inst).is_some();
        shape.addressing.iter().all(is_from_counters).then_some(shape)
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn latch(&self) -> Block {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn defines(&self, body: &Body, value: impl Into<Value>) -> bool {
        value.into().as_inst().is_some_and(|inst| self.blocks.contains(&body.block_of(inst)))
    }

    /// Where the loop leads, if the vector loop may go there too: nothing is left of the last iteration at its test.
    pub fn shared_exit(&self, body: &Body) -> Option<Block> {
        let &[block] = &self.blocks[..] else { return None };
        body.successors(block).find(|&exit| exit != block && body.single_pred(exit).is_some())
    }

    /// The counter that an instruction is, or truncates.
    pub fn counter(&self, body: &Body, inst: Inst) -> Option<Counter> {
        let phi = if body.opcode(inst) == Opcode::Trunc { body.operand(inst, 0).as_inst()? } else { inst };
        self.counters.iter().copied().find(|counter| counter.phi == phi)
    }

    /// If so, the first lane holds the last iteration. Only the accesses that go the other way need a shuffle.
    pub fn descends(&self) -> bool {
        self.accesses.first().is_some_and(|access| access.stride < 0)
    }

    fn needed_for<'b>(&self, body: &Body, roots: Vec<Inst>, inputs: impl Fn(Inst) -> &'b [Value]) -> Vec<Inst> {
        let (mut pending, mut needed) = (roots, IdSet::default());
        while let Some(inst) = pending.pop() {
            if self.defines(body, inst) && needed.insert(inst) {
                pending.extend(inputs(inst).iter().filter_map(|input| input.as_inst()));
            }
        }
        self.insts(body).filter(|&inst| needed.contains(inst)).collect()
    }

    fn insts(&self, body: &Body) -> impl Iterator<Item = Inst> {
        self.blocks.iter().flat_map(|&block| body.insts(block))
    }

    /// `None` if the loop has another side effect. The vector loop can do without assumptions.
    fn stores(&self, env: Env, body: &Body) -> Option<Vec<Inst>> {
        let is_hint = |inst| matches!(body.intrinsic(inst), Some(Intrinsic::Assume | Intrinsic::NoAliasScopeDecl));
        let effects = self.insts(body).filter(|&inst| env.has_side_effects(body, inst) && !is_hint(inst));
        effects.map(|inst| (body.opcode(inst) == Opcode::Store).then_some(inst)).collect()
    }
}

fn row_of_blocks(body: &Body, nest: &LoopNest, id: Loop) -> Option<SmallVec<Block, 2>> {
    let is_link = |block: Block| {
        matches!(body.opcode(body.terminator(block)), Opcode::Br | Opcode::CondBr)
            && body.successors(block).filter(|&next| nest.contains(id, next)).count() == 1
            && (block == nest.header(id) || body.first_phi(block).is_none())
    };
    let blocks = Some(nest.blocks(id)).filter(|blocks| blocks.len() <= MAX_BLOCKS)?;
    let next = |&block: &Block| body.successors(block).find(|&next| nest.contains(id, next));
    let row = || std::iter::successors(Some(nest.header(id)), next).take(blocks.len()).collect();
    blocks.iter().all(|&block| is_link(block)).then(row)
}

/// The first value and the constant step.
fn sweep(body: &Body, scev: &mut Scev, id: Loop, value: Value) -> Option<(Expr, i64)> {
    let expr = scev.of(body, value)?;
    let (start, step) = scev.affine(expr, id)?;
    Some((start, scev.as_constant(step)? as i64))
}

fn access(body: &Body, scev: &mut Scev, id: Loop, inst: Inst) -> Option<Access> {
    let (ty, pointer) = (lane_type(body, inst), pointer_of(body, inst));
    let is_plain = body.op(inst).is_simple() && body.attachment(inst, MdKind::NONTEMPORAL).is_none();
    (is_plain && is_lane(ty) && ty != Type::I1 && body.ty(pointer) == Type::PTR).then_some(())?;
    let (start, stride) = sweep(body, scev, id, pointer)?;
    (body.cx().store_size(ty) == Some(stride.unsigned_abs())).then_some(Access { inst, start, stride })
}

fn is_lane(ty: Type) -> bool {
    matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE | Type::PTR)
}

/// Whether the same operation on vectors does it lane by lane.
fn can_widen(body: &Body, inst: Inst) -> bool {
    use Intrinsic::*;
    let is_lanewise = match (body.opcode(inst), body.intrinsic(inst)) {
        (Opcode::Phi, _) => !body.ty(inst).is_ptr(),
        (Opcode::Select | Opcode::FNeg | Opcode::Freeze, _) => true,
        (Opcode::Call, Some(known)) if !body.op(inst).has(Flags::BUNDLES) => {
            known.is_int_min_max()
                || matches!(known, Abs | UAddSat | USubSat | SAddSat | SSubSat | Fshl | Fshr | Bswap)
                || matches!(known, Fabs | CopySign | Sqrt | FMulAdd | Floor | Ceil | Trunc | Rint)
                || matches!(known, MinNum | MaxNum | MinimumNum | MaximumNum)
        }
        (opcode, _) => opcode.is_binary() || opcode.is_compare() || opcode.is_cast(),
    };
    is_lanewise && is_lane(body.ty(inst)) && lane_operands(body, inst).iter().all(|&operand| is_lane(body.ty(operand)))
}

fn reduction(body: &Body, shape: &Shape, phi: Inst) -> Option<Reduction> {
    let only_user = |inst: Inst| {
        let mut users = body.users(inst).filter(|&user| shape.defines(body, user));
        users.next().filter(|_| users.next().is_none())
    };
    let (mut steps, mut last, mut common) = (SmallVec::new(), phi, None);
    while let Some(step) = Some(only_user(last)?).filter(|&user| user != phi) {
        let fold = fold_of(body, step, last)?;
        (*common.get_or_insert(fold) == fold).then_some(())?;
        steps.push(step);
        last = step;
    }
    Some(Reduction { phi, steps, fold: common? })
}

fn fold_of(body: &Body, step: Inst, total: Inst) -> Option<Fold> {
    use Opcode::*;
    let reorders = body.op(step).has(Flags::REASSOC);
    Some(match body.opcode(step) {
        opcode @ (Add | Mul | And | Or | Xor) => Fold::Binary(opcode),
        opcode @ (FAdd | FMul) if reorders => Fold::Binary(opcode),
        Sub if body.operand(step, 0) == total.into() => Fold::Binary(Add),
        FSub if reorders && body.operand(step, 0) == total.into() => Fold::Binary(FAdd),
        _ => Fold::Extreme(body.intrinsic(step).filter(|known| known.is_int_min_max())?),
    })
}
