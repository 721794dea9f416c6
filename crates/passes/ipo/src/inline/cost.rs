//! What a copy of a callee would cost, given what a call site knows of the arguments.
//!
//! The unit is LLVM's, so that `-inline-threshold` means the same: 5 for a simple instruction. An instruction that
//! folds, a block that dies and an access to an alloca of the caller that could then be promoted cost nothing.

use ferropt_analysis::cost::Costs;
use ferropt_analysis::fold;
use ferropt_ir::{
    Attr, Block, Body, Env, GlobalId, IdMap, IdSet, Inst, Intrinsic, Opcode, Pred, Type, Value, ValueMap,
};
use ferropt_utils::terminators::target_for;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) const INSTRUCTION: i32 = 5;
/// What a call costs besides its instructions: registers to save, and facts that are lost.
pub(super) const CALL_PENALTY: i32 = 25;
/// The most that making an indirect call direct is taken to gain.
const DIRECT_CALL_BONUS: i32 = 50;
/// An alloca that becomes static by inlining may be this large.
const SIMPLIFIED_ALLOCA_BYTES: u64 = 1 << 16;
/// A summary stops counting here. Few calls may cost more.
pub(super) const SUMMARY_LIMIT: i32 = 750;

/// What is known of a value in the callee.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Fact {
    Const(Value),
    /// At a constant offset in the caller's alloca that this parameter points to.
    Stack(u32),
    NonNull,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    /// Counting stops once this is past the limit.
    pub cost: i32,
    pub branches: bool,
    pub has_dynamic_alloca: bool,
    pub frame_bytes: u64,
    pub instructions: u32,
    pub vector_instructions: u32,
}

/// The estimate for a call that knows nothing, and which knowledge could lower it. The masks have a bit per parameter.
pub(super) struct Summary {
    pub blind: Estimate,
    likes_constant: u64,
    likes_stack: u64,
    likes_non_null: u64,
}

impl Summary {
    pub(super) fn new(body: &Body, env: Env<'_>) -> Self {
        let blind = Walker::default().estimate(body, env, &[], SUMMARY_LIMIT);
        let mut summary = Self { blind, likes_constant: 0, likes_stack: 0, likes_non_null: 0 };
        for (index, param) in body.params().enumerate().take(64) {
            for slot in body.uses(param) {
                let (user, operand) = (body.user(slot), body.operand_index(slot));
                let (constant, stack, non_null) = match body.opcode(user) {
                    Opcode::ICmp => (true, true, true),
                    Opcode::Load | Opcode::Gep => (true, true, false),
                    Opcode::Store => (false, operand == 1, false),
                    Opcode::Call | Opcode::Invoke => (operand == 0 || body.intrinsic(user).is_some(), false, false),
                    opcode => (opcode != Opcode::Ret, false, false),
                };
                summary.likes_constant |= u64::from(constant) << index;
                summary.likes_stack |= u64::from(stack) << index;
                summary.likes_non_null |= u64::from(non_null) << index;
            }
        }
        summary
    }

    pub(super) fn could_gain_from(&self, index: usize, fact: Fact) -> bool {
        let mask = match fact {
            Fact::Const(_) => self.likes_constant,
            Fact::Stack(_) => self.likes_stack,
            Fact::NonNull => self.likes_non_null,
        };
        index < 64 && mask >> index & 1 != 0
    }
}

/// What a call's argument is known to be.
pub(super) fn argument_fact(body: &Body, env: Env<'_>, call: Inst, index: usize) -> Option<Fact> {
    let mut value = body.arg(call, index);
    if !body.ty(value).is_ptr() {
        return value.is_const().then_some(Fact::Const(value));
    }
    if value.is_const() {
        return (!env.arg_has(body, call, index, Attr::ByVal)).then_some(Fact::Const(value));
    }
    for _ in 0..OFFSET_BUDGET {
        let Some(gep) = body.def(value, Opcode::Gep).filter(|gep| has_constant_indices(body, *gep)) else { break };
        value = body.operand(gep, 0);
    }
    if body.def(value, Opcode::Alloca).is_some() {
        return Some(Fact::Stack(index as u32));
    }
    env.cx.param_attrs(body.op(call).attrs(), index).has(Attr::NonNull).then_some(Fact::NonNull)
}

const OFFSET_BUDGET: usize = 6;

fn has_constant_indices(body: &Body, gep: Inst) -> bool {
    body.operands(gep)[1..].iter().all(|index| index.is_const())
}

/// What the call itself costs, and inlining saves.
pub(super) fn call_cost(body: &Body, env: Env<'_>, call: Inst, theirs: Env<'_>) -> i32 {
    let argument = |index| match theirs.param_attrs(index).ty(Attr::ByVal) {
        Some(ty) => 2 * INSTRUCTION * env.cx.alloc_size(ty).unwrap_or(0).div_ceil(8).min(8) as i32,
        None => INSTRUCTION,
    };
    (0..body.args(call).len()).map(argument).sum::<i32>() + INSTRUCTION + CALL_PENALTY
}

/// Scratch space for estimates.
#[derive(Default)]
pub struct Walker {
    facts: ValueMap<Option<Fact>>,
    /// The values that have a fact.
    known: Vec<Value>,
    /// The one successor that a live block takes, if that is known.
    taken: IdMap<Block, Option<Block>>,
    /// For each parameter, what its accesses would cost; `None` once its alloca cannot be promoted.
    savings: Vec<Option<i32>>,
    live: IdSet<Block>,
    total: Estimate,
    /// By callee, limit, and the masks of the parameters that point to the stack and that are not null.
    remembered: FxHashMap<(GlobalId, i32, [u64; 2]), Estimate>,
}

impl Walker {
    /// A generous estimate from the counts of opcodes. `None` if an alloca lies outside the entry.
    pub(super) fn guess(&mut self, body: &Body, env: Env<'_>) -> Option<Estimate> {
        let (instructions, calls) = (body.inst_count(), body.count_of(Opcode::Call) + body.count_of(Opcode::Invoke));
        let cost = i32::try_from(instructions * INSTRUCTION as usize + calls * 2 * CALL_PENALTY as usize).ok()?;
        self.forget();
        self.total = Estimate { cost, branches: true, instructions: instructions as u32, ..Estimate::default() };
        let allocas = body.insts(body.entry()).filter(|inst| body.opcode(*inst) == Opcode::Alloca);
        let mut left = body.count_of(Opcode::Alloca);
        for alloca in allocas.take(left) {
            self.allocate(body, env, alloca);
            left -= 1;
        }
        (left == 0).then_some(self.total)
    }

    /// Like [`Walker::estimate`], but answers from memory unless an argument is a constant.
    pub(super) fn estimate_once(&mut self, body: &Body, env: Env<'_>, args: &[(usize, Fact)], limit: i32) -> Estimate {
        let mut masks = [0; 2];
        for &(index, fact) in args {
            if let Fact::Const(_) = fact {
                return self.estimate(body, env, args, limit);
            }
            masks[usize::from(fact == Fact::NonNull)] |= 1 << index;
        }
        let key = (env.id, limit, masks);
        let estimate = self.remembered.get(&key).copied().unwrap_or_else(|| self.estimate(body, env, args, limit));
        self.remembered.insert(key, estimate);
        estimate
    }

    fn forget(&mut self) {
        self.known.drain(..).for_each(|value| self.facts[value] = None);
    }

    pub(super) fn estimate(&mut self, body: &Body, env: Env<'_>, args: &[(usize, Fact)], limit: i32) -> Estimate {
        self.forget();
        args.iter().for_each(|&(index, fact)| self.learn(Value::arg(index), fact));
        self.savings.clear();
        self.savings.resize(body.param_count(), Some(0));
        self.live.clear();
        self.live.insert(body.entry());
        self.total = Estimate::default();
        let entry = [body.entry()];
        let order = if body.block_count() == 1 { &entry } else { body.dominators().rpo() };
        for &block in order {
            if !self.live.contains(block) {
                continue;
            }
            for inst in body.insts(block) {
                let cost = self.visit(body, env, inst);
                self.total.cost = self.total.cost.saturating_add(cost);
                if self.total.cost > limit {
                    self.total.instructions = body.inst_count() as u32;
                    return self.total;
                }
            }
        }
        self.total
    }

    #[inline]
    fn fact(&self, value: Value) -> Option<Fact> {
        if value.is_const() { Some(Fact::Const(value)) } else { self.facts[value] }
    }

    fn learn(&mut self, value: Value, fact: Fact) {
        self.facts[value] = Some(fact);
        self.known.push(value);
    }

    #[inline]
    fn constant(&self, value: Value) -> Option<Value> {
        if let Fact::Const(constant) = self.fact(value)? { Some(constant) } else { None }
    }

    fn visit(&mut self, body: &Body, env: Env<'_>, inst: Inst) -> i32 {
        let op = body.op(inst);
        self.total.instructions += 1;
        self.total.vector_instructions += u32::from(op.ty.is_vector() || op.opcode == Opcode::ExtractElement);
        let is_informed =
            || op.opcode == Opcode::Phi || body.operands(inst).iter().any(|operand| self.facts[*operand].is_some());
        if !self.known.is_empty() && !matches!(op.opcode, Opcode::CondBr | Opcode::Switch) && is_informed() {
            if let Some(fact) = self.simplify(body, env, inst) {
                self.learn(inst.into(), fact);
                return 0;
            }
            if self.accesses_stack(body, inst) {
                return 0;
            }
        }
        if op.opcode.is_terminator() {
            if let Some(target) = body.operands(inst).first().and_then(|&on| target_for(body, inst, self.constant(on)?))
            {
                self.taken[body.block_of(inst)] = Some(target);
                self.live.insert(target);
                return 0;
            }
            self.taken[body.block_of(inst)] = None;
            body.successors(body.block_of(inst)).for_each(|next| _ = self.live.insert(next));
            self.total.branches |= matches!(op.opcode, Opcode::CondBr | Opcode::Switch | Opcode::Invoke);
        }
        let costs = Costs::new(env);
        match op.opcode {
            Opcode::Br | Opcode::Ret => 0,
            Opcode::Switch => INSTRUCTION.saturating_mul(switch_size(body, costs, inst)),
            Opcode::Alloca => self.allocate(body, env, inst),
            _ if costs.is_free(body, inst) || feeds_only_assume(body, inst) => 0,
            opcode if opcode.is_call() => self.call(body, costs, inst),
            _ => INSTRUCTION,
        }
    }

    fn call(&self, body: &Body, costs: Costs<'_>, call: Inst) -> i32 {
        if body.intrinsic(call).is_some() || !costs.is_real_call(body, call) {
            return INSTRUCTION;
        }
        let callee = body.callee(call);
        let penalty = match (callee.is_local(), self.constant(callee)) {
            (false, _) => CALL_PENALTY,
            // Inlining is the way to learn an indirect callee, so it is not held against a function.
            (true, None) => 0,
            (true, Some(_)) => CALL_PENALTY - DIRECT_CALL_BONUS,
        };
        INSTRUCTION * (1 + body.args(call).len() as i32) + penalty
    }

    fn allocate(&mut self, body: &Body, env: Env<'_>, alloca: Inst) -> i32 {
        let count = body.operand(alloca, 0);
        let size = env.cx.alloc_size(body.op(alloca).inner_type).unwrap_or(0);
        let bytes = self.constant(count).and_then(|count| env.cx.as_u64(count)).map(|count| count.saturating_mul(size));
        match bytes.filter(|bytes| {
            body.block_of(alloca) == body.entry() && (count.is_const() || *bytes <= SIMPLIFIED_ALLOCA_BYTES)
        }) {
            Some(bytes) => self.total.frame_bytes = self.total.frame_bytes.saturating_add(bytes),
            None => self.total.has_dynamic_alloca = true,
        }
        INSTRUCTION
    }

    /// What an instruction becomes if it leaves no code.
    fn simplify(&self, body: &Body, env: Env<'_>, inst: Inst) -> Option<Fact> {
        let (op, operands) = (body.op(inst), body.operands(inst));
        if op.opcode == Opcode::Phi {
            return self.merge(body, inst);
        }
        let constants: Option<SmallVec<Value, 4>> = operands.iter().map(|operand| self.constant(*operand)).collect();
        let either = |test: &dyn Fn(Value) -> bool| {
            operands.iter().filter_map(|operand| self.constant(*operand)).find(|c| test(*c))
        };
        match (op.opcode, constants) {
            (Opcode::Load, Some(pointer)) if op.is_simple() => fold::load(env, pointer[0], op.ty).map(Fact::Const),
            (Opcode::Call, Some(_)) if op.intrinsic() == Some(Intrinsic::IsConstant) => Some(Fact::Const(Value::TRUE)),
            (opcode, Some(constants)) if opcode.is_pure() || op.intrinsic().is_some() => {
                fold::constant(env, op, &constants).map(Fact::Const)
            }
            (Opcode::Gep, _) if operands[1..].iter().all(|index| self.constant(*index).is_some()) => {
                self.fact(operands[0]).filter(|fact| matches!(fact, Fact::Stack(_)))
            }
            (Opcode::Select, _) => self.fact(operands[if self.constant(operands[0])?.as_bool()? { 1 } else { 2 }]),
            (Opcode::And | Opcode::Mul, _) => either(&|constant| env.cx.is_zero(constant)).map(Fact::Const),
            (Opcode::Or, _) => either(&|constant| env.cx.is_all_ones(constant)).map(Fact::Const),
            (Opcode::ICmp, _) if op.pred().is_equality() && op.ty == Type::I1 && operands[1] == Value::NULL => {
                Some(Fact::Const(Value::bool(op.pred() == Pred::Ne)))
            }
            _ => None,
        }
    }

    /// The fact that all the live edges into a phi agree on.
    fn merge(&self, body: &Body, phi: Inst) -> Option<Fact> {
        let (block, tree) = (body.block_of(phi), body.dominators());
        let is_taken = |pred: Block| self.taken[pred].is_none_or(|only| only == block);
        let is_live = |pred| tree.is_retreating_edge(pred, block) || self.live.contains(pred) && is_taken(pred);
        let mut facts = body.incoming(phi).filter(|entry| is_live(entry.1)).map(|entry| self.fact(entry.0));
        let first = facts.next()??;
        facts.all(|fact| fact == Some(first)).then_some(first)
    }

    /// Whether it is a plain access to a promotable alloca. Any other use takes back what the alloca has saved.
    fn accesses_stack(&mut self, body: &Body, inst: Inst) -> bool {
        let op = body.op(inst);
        if op.intrinsic().is_some_and(|known| known.is_marker() || known.writes_range()) {
            return false;
        }
        let mut is_free = false;
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            let Some(Fact::Stack(param)) = self.fact(operand) else { continue };
            let savings = &mut self.savings[param as usize];
            match (op.opcode, index, savings.as_mut()) {
                (Opcode::Load, 0, Some(saved)) | (Opcode::Store, 1, Some(saved)) if op.is_simple() => {
                    *saved += INSTRUCTION;
                    is_free = true;
                }
                _ => self.total.cost += savings.take().unwrap_or(0),
            }
        }
        is_free
    }
}

/// A jump table, or else a tree of comparisons in which neighbouring cases with one target count once.
fn switch_size(body: &Body, costs: Costs<'_>, switch: Inst) -> i32 {
    let cases = body.switch_cases(switch).len() as i64;
    let size = i64::from(costs.switch_size(body, switch));
    let targets = body.unique_successors(body.block_of(switch)).len() as i64;
    let size = match size == 2 * cases {
        _ if targets <= 3 && cases > 2 => size.min(6),
        true if cases > 3 => 2 * (3 * cases / 2 - 1),
        _ => size,
    };
    size.min(i32::MAX.into()) as i32
}

/// Such an instruction only informs the optimizer.
#[inline]
fn feeds_only_assume(body: &Body, inst: Inst) -> bool {
    body.opcode(inst) == Opcode::ICmp
        && body.single_use(inst).is_some_and(|slot| body.intrinsic(body.user(slot)) == Some(Intrinsic::Assume))
}
