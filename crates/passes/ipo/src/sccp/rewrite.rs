//! Applies a solution to its function. All edits are planned first, because the solution describes the code as it was.

use super::guards::Place;
use super::lattice::Lattice;
use super::shared::Shared;
use super::solver::{Solution, Solver, field_count};
use ferropt_analysis::facts::never_wraps;
use ferropt_ir::range::Range;
use ferropt_ir::{Block, Body, Env, Flags, Inst, Op, Opcode, Pred, TailKind, Type, Use, Value};
use ferropt_utils::{blocks, dead, terminators};
use smallvec::SmallVec;

#[derive(Default)]
struct Plan {
    operations: Vec<(Inst, Op)>,
    /// Uses of values that are constant only there.
    operands: Vec<(Use, Value)>,
    values: Vec<(Value, Value)>,
    /// Stores of what a variable holds already.
    idle_stores: Vec<Inst>,
    /// Blocks with a dead edge, and their live successors.
    branches: Vec<(Block, SmallVec<Block, 2>)>,
}

/// Returns how many values were replaced.
pub fn rewrite(body: &mut Body, env: Env<'_>, solution: &Solution, shared: Option<&Shared>) -> usize {
    let mut plan = Plan::default();
    Solver::new(env, body, shared, solution).plan(&mut plan);
    plan.operations.iter().for_each(|&(inst, op)| body.set_op(inst, op));
    plan.operands.iter().for_each(|&(slot, value)| body.set_use(slot, value));
    // Backwards, so that a value which is replaced by another that goes too ends up as the last of them.
    plan.values.iter().rev().for_each(|&(old, new)| body.replace_all_uses(old, new));
    plan.idle_stores.iter().for_each(|&store| body.erase(store));
    for (block, live) in &plan.branches {
        prune_edges(body, env, *block, live);
    }
    if !plan.branches.is_empty() || body.dominators().rpo().len() < body.block_count() {
        blocks::remove_unreachable_blocks(body);
        let mut next = Some(body.entry());
        while let Some(block) = next {
            if body.single_pred(block).is_some() {
                blocks::fold_single_entry_phis(body, block);
            }
            next = body.next_block(block);
        }
    }
    plan.values.iter().for_each(|&(old, _)| _ = dead::erase_if_dead(body, env, old));
    plan.values.len()
}

/// Leaves only `unreachable` of a function that is never called.
pub fn empty(body: &mut Body) {
    if body.inst_count() > 1 || body.count_of(Opcode::Unreachable) == 0 {
        let entry = body.add_block_after(None);
        body.append(entry, Op::new(Opcode::Unreachable, Type::VOID), &[]);
        blocks::remove_unreachable_blocks(body);
    }
}

fn prune_edges(body: &mut Body, env: Env<'_>, block: Block, live: &[Block]) {
    let terminator = body.terminator(block);
    match *live {
        [] => terminators::change_to_unreachable(body, terminator),
        [only] => _ = terminators::jump_instead(body, env, block, only),
        _ => {
            let is_live = |target: Block| live.binary_search_by_key(&target.index(), |block| block.index()).is_ok();
            terminators::remove_cases(body, terminator, |_, _, target| !is_live(target));
            let default = body.switch_default(terminator);
            if !is_live(default) && body.opcode(body.first_non_phi(default)) != Opcode::Unreachable {
                let nowhere = body.add_block_after(block);
                body.append(nowhere, Op::new(Opcode::Unreachable, Type::VOID), &[]);
                terminators::set_default(body, terminator, nowhere);
            }
        }
    }
}

impl Solver<'_, &Solution> {
    fn plan(&self, plan: &mut Plan) {
        let body = self.query.body;
        for param in body.params().filter(|&param| body.has_uses(param)) {
            self.plan_value(param, plan);
        }
        for &block in self.dom.rpo().iter().filter(|&&block| self.solution.is_live(block)) {
            for inst in body.insts(block) {
                match body.opcode(inst) {
                    Opcode::Store if self.is_idle_store(inst) => plan.idle_stores.push(inst),
                    _ if body.ty(inst).is_void() => {}
                    _ => self.plan_value(inst.into(), plan),
                }
            }
            let is_live = |&to: &Block| self.solution.is_edge_live(body, block, to);
            if body.opcode(body.terminator(block)) != Opcode::Br && !body.successors(block).all(|to| is_live(&to)) {
                let mut live: SmallVec<Block, 2> = body.successors(block).filter(is_live).collect();
                live.sort_unstable_by_key(|block| block.index());
                live.dedup();
                plan.branches.push((block, live));
            }
        }
    }

    fn is_idle_store(&self, store: Inst) -> bool {
        let contents = || {
            self.shared
                .and_then(|shared| Some(shared.cell(shared.contents(self.query.body.operand(store, 1).as_global()?)?)))
        };
        matches!(contents(), Some(Lattice::Const { .. } | Lattice::Undef))
    }

    /// The constant that a value is everywhere. One that never got a value is poison, or is never computed.
    fn constant_of(&self, value: Value) -> Option<Value> {
        let (env, ty) = (self.query.env, self.query.ty(value));
        let constant = |belief: Lattice, ty| {
            if belief == Lattice::Unknown { Some(env.cx.poison(ty)) } else { belief.replacement(env.cx, ty) }
        };
        match self.solution.belief(env, value) {
            Lattice::Fields(_) => {
                let fields =
                    (0..field_count(env, ty)).map(|index| constant(self.field(value, index), env.cx.fields(ty)[index]));
                Some(env.cx.aggregate(ty, &fields.collect::<Option<SmallVec<Value, 4>>>()?))
            }
            belief => constant(belief, ty),
        }
    }

    fn plan_value(&self, value: Value, plan: &mut Plan) {
        let (body, inst) = (self.query.body, value.as_inst());
        let must_stay = |inst: Inst| {
            let op = body.op(inst);
            op.opcode.is_call()
                && (op.tail_kind() == TailKind::MustTail
                    || op.has(Flags::BUNDLES)
                    || !body.has_uses(inst) && op.intrinsic().is_none())
        };
        let is_open = matches!(
            self.solution.belief(self.query.env, value),
            Lattice::Anything | Lattice::NonNull | Lattice::Range { .. }
        );
        if !is_open && let Some(constant) = self.constant_of(value) {
            return plan.values.extend((!inst.is_some_and(must_stay)).then_some((value, constant)));
        }
        if self.is_guarded(value) {
            for slot in body.uses(value) {
                let user = body.user(slot);
                // A constant in place of an entry would keep a phi from being simplified to the value.
                if !body.is_phi(user) && self.solution.is_live(body.block_of(user)) {
                    plan.operands
                        .extend(self.belief_at(value, Place::At(user)).constant().map(|constant| (slot, constant)));
                }
            }
        }
        if let Some(inst) = inst {
            self.plan_operation(inst, plan);
        }
    }

    /// Uses ranges to add flags, and to choose the unsigned form of an operation.
    fn plan_operation(&self, inst: Inst, plan: &mut Plan) {
        use Opcode::*;
        let (cx, op, operands) = (self.query.cx(), self.query.body.op(inst), self.query.body.operands(inst));
        let range = |index: usize| self.belief_at(operands[index], Place::At(inst)).range(cx);
        let is_non_negative = |index| range(index).is_some_and(|range| range.is_all_non_negative());
        let flag = |holds: bool, flag: Flags| if holds { flag } else { Flags::empty() };
        let with = |opcode, flags| Op::new(opcode, op.ty).with_flags(op.flags | flags);
        let new = match op.opcode {
            SExt | ZExt if !op.has(Flags::NNEG) && is_non_negative(0) => with(ZExt, Flags::NNEG),
            SiToFp | UiToFp if !op.has(Flags::NNEG) && is_non_negative(0) => with(UiToFp, Flags::NNEG),
            AShr if is_non_negative(0) => with(LShr, Flags::empty()),
            SDiv if is_non_negative(0) && is_non_negative(1) => with(UDiv, Flags::empty()),
            SRem if is_non_negative(0) && is_non_negative(1) => with(URem, Flags::empty()),
            Add | Sub | Mul | Shl if !op.has(Flags::NUW | Flags::NSW) => {
                let Some((a, b)) = range(0).and_then(|a| Some((a, range(1)?))) else { return };
                let no_wrap = never_wraps(op.opcode, &a, &b);
                with(op.opcode, flag(no_wrap.unsigned, Flags::NUW) | flag(no_wrap.signed, Flags::NSW))
            }
            Trunc => {
                let (Some(source), Some(width)) = (range(0), cx.scalar_int_width(op.ty)) else { return };
                let fits = |extend: fn(&Range, u32) -> Range| {
                    extend(&Range::full(width), source.width()).contains_range(&source)
                };
                with(Trunc, flag(fits(Range::zext), Flags::NUW) | flag(fits(Range::sext), Flags::NSW))
            }
            And => {
                let mask = cx.as_splat_int(operands[1]).filter(|mask| mask.is_mask());
                let is_idle = mask.is_some_and(|mask| range(0).is_some_and(|range| range.umax().ule(&mask)));
                return plan.values.extend(is_idle.then_some((inst.into(), operands[0])));
            }
            ICmp if op.pred().is_signed() && is_non_negative(0) && is_non_negative(1) => {
                op.with_pred(Pred::to_unsigned(op.pred())).with_flags(Flags::SAME_SIGN)
            }
            _ => return,
        };
        if new != op {
            plan.operations.push((inst, new));
        }
    }
}
