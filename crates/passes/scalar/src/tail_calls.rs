//! `tailcallelim`: marks the calls that cannot see the caller's frame as `tail`, and turns a function's calls of itself
//! just before it returns into a loop.
//!
//! `return n * f(n - 1)` counts too: an associative operation on the result becomes an accumulator.

use ferropt_analysis::Query;
use ferropt_ir::{Attr, Attrs, Block, Body, Env, Flags, IdSet, Inst, Intrinsic, Op, Opcode, TailKind, Value};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::{blocks, merge};
use smallvec::SmallVec;

/// The instructions between a recursive call and the return.
const TAIL_BUDGET: usize = 16;

pub struct TailCallElim;

impl FunctionPass for TailCallElim {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let is_disabled =
            || env.cx.fn_attrs(env.function.attrs).string_named(env.cx, "disable-tail-calls") == Some(b"true");
        if body.count_of(Opcode::Call) == 0 || is_disabled() {
            return;
        }
        let calls: SmallVec<Inst, 32> = body.calls().collect();
        if calls.iter().any(|call| env.call_has(body, *call, Attr::ReturnsTwice)) {
            return;
        }
        run.count("tailcallelim", "calls marked tail", mark_tail_calls(body, env, &calls));
        let sites: Vec<Site> = calls.iter().filter_map(|call| Site::at(body, env, *call)).collect();
        if !sites.is_empty() && can_loop(body, env) {
            run.count("tailcallelim", "recursive calls removed", make_loop(body, env, sites));
        }
    }
}

/// Which instructions get a pointer into the frame, and which may let one out.
#[derive(Default)]
struct FrameUses {
    users: IdSet<Inst>,
    escapes: Vec<Inst>,
}

impl FrameUses {
    fn of(body: &Body, env: Env<'_>) -> Self {
        let in_memory =
            (0..body.param_count()).filter(|index| env.param_attrs(*index).has_any(Attrs::PASSED_IN_MEMORY));
        let allocas = body.insts_with(|opcode| opcode == Opcode::Alloca).take(body.count_of(Opcode::Alloca));
        let mut pointers: Vec<Value> = in_memory.map(Value::arg).chain(allocas.map(Value::from)).collect();
        let (mut uses, mut derived) = (Self::default(), IdSet::default());
        while let Some(pointer) = pointers.pop() {
            for slot in body.uses(pointer) {
                let (user, index) = (body.user(slot), body.operand_index(slot));
                let (escapes, passes_on) = match body.opcode(user) {
                    Opcode::Load | Opcode::ICmp => (false, false),
                    Opcode::Store => (index == 0, false),
                    Opcode::Gep | Opcode::Phi | Opcode::Select | Opcode::BitCast | Opcode::AddrSpaceCast => {
                        (false, true)
                    }
                    opcode if opcode.is_call() => {
                        uses.users.insert(user);
                        let keeps_nothing = |list| {
                            env.cx.param_attrs(list, index - 1).captures() == ferropt_ir::attributes::Captures::NONE
                        };
                        let is_kept = !((1..=body.args(user).len()).contains(&index)
                            && env.call_attrs(body, user).into_iter().any(keeps_nothing));
                        (is_kept, is_kept)
                    }
                    _ => (true, true),
                };
                uses.escapes.extend(escapes.then_some(user));
                pointers.extend((passes_on && derived.insert(user)).then_some(Value::from(user)));
            }
        }
        uses
    }
}

fn mark_tail_calls(body: &mut Body, env: Env<'_>, calls: &[Inst]) -> usize {
    let is_candidate = |call: &Inst| {
        let op = body.op(*call);
        let is_bound_to_frame = |intrinsic: Intrinsic| intrinsic.is_marker() || intrinsic == Intrinsic::StackRestore;
        op.opcode == Opcode::Call
            && op.tail_kind() == TailKind::None
            && !op.has(Flags::BUNDLES)
            && !op.intrinsic().is_some_and(is_bound_to_frame)
    };
    let mut marked: SmallVec<Inst, 32> = calls.iter().copied().filter(is_candidate).collect();
    if marked.is_empty() {
        return 0;
    }
    let frame = FrameUses::of(body, env);
    let mut after_escape: IdSet<Inst> = IdSet::default();
    let mut exposed_blocks: IdSet<Block> = IdSet::default();
    let mut stack: Vec<Block> = Vec::new();
    for &escape in &frame.escapes {
        let mut rest = std::iter::successors(Some(escape), |inst| body.next_inst(*inst));
        if rest.all(|inst| after_escape.insert(inst)) {
            stack.push(body.block_of(escape));
        }
    }
    while let Some(block) = stack.pop() {
        stack.extend(body.successors(block).filter(|successor| exposed_blocks.insert(*successor)));
    }
    marked.retain(|&call| {
        let is_exposed = after_escape.contains(call) || exposed_blocks.contains(body.block_of(call));
        let is_blind = || {
            !env.may_read(body, call)
                && !env.may_write(body, call)
                && body.args(call).iter().all(|arg| !body.ty(*arg).is_ptr())
        };
        !frame.users.contains(call) && (!is_exposed || is_blind())
    });
    marked.iter().for_each(|call| body.set_op(*call, body.op(*call).with_tail_kind(TailKind::Tail)));
    marked.len()
}

/// A recursive call whose result is returned.
struct Site {
    call: Inst,
    /// The operation that combines the result with another value on the way.
    accumulate: Option<Inst>,
}

/// The `ret` that follows a block at once, and what it returns from there.
fn return_after(body: &Body, block: Block) -> Option<Option<Value>> {
    let next = body.jump_target(block);
    let exit = next.map_or(Some(body.terminator(block)), |next| {
        body.insts(next).find(|inst| !body.is_phi(*inst) && body.intrinsic(*inst) != Some(Intrinsic::LifetimeEnd))
    })?;
    let result =
        || body.operands(exit).first().map(|value| next.map_or(*value, |next| body.value_on_edge(*value, block, next)));
    (body.opcode(exit) == Opcode::Ret).then(result)
}

fn identity(body: &Body, op: Op) -> Option<Value> {
    let cx = body.cx();
    match op.opcode {
        Opcode::Add | Opcode::Or | Opcode::Xor => Some(cx.zero(op.ty)),
        Opcode::Mul => Some(cx.int(op.ty, 1)),
        Opcode::And => Some(cx.all_ones(op.ty)),
        _ => None,
    }
}

impl Site {
    fn at(body: &Body, env: Env<'_>, call: Inst) -> Option<Self> {
        let op = body.op(call);
        let is_recursive = op.opcode == Opcode::Call
            && env.called_function(body, call) == Some(env.id)
            && matches!(op.tail_kind(), TailKind::Tail | TailKind::MustTail)
            && Some(op.calling_convention()) == env.function.as_function().map(|info| info.calling_convention);
        let result = return_after(body, body.block_of(call)).filter(|_| is_recursive)?;
        let mut accumulate = None;
        let rest = std::iter::successors(body.next_inst(call), |inst| body.next_inst(*inst));
        for (count, inst) in rest.take_while(|inst| !body.opcode(*inst).is_terminator()).enumerate() {
            let inputs = body.operands(inst).iter().filter(|operand| **operand == call.into()).count();
            if inputs == 1
                && result == Some(inst.into())
                && body.has_one_use(inst)
                && identity(body, body.op(inst)).is_some()
            {
                accumulate = Some(inst);
                continue;
            }
            // It will run before the work that the call did.
            let is_movable = body.intrinsic(inst) == Some(Intrinsic::LifetimeEnd)
                || (body.opcode(inst).is_pure() || !env.has_side_effects(body, inst) && !env.may_write(body, call))
                    && (env.falls_through(body, call) || Query::new(env, body).is_safe_to_speculate(inst));
            if inputs != 0 || !is_movable || count > TAIL_BUDGET {
                return None;
            }
        }
        let is_passed_on = result.is_none_or(|value| value == call.into() || env.cx.is_undef_or_poison(value));
        (accumulate.is_some() || is_passed_on).then_some(Self { call, accumulate })
    }
}

/// One frame must do for all iterations, and the parameters must be plain values.
fn can_loop(body: &Body, env: Env<'_>) -> bool {
    let is_static = |inst: &Inst| body.opcode(*inst) == Opcode::Alloca && body.operand(*inst, 0).is_const();
    let is_special =
        |index| env.param_attrs(index).has_any(Attrs::PASSED_IN_MEMORY) || env.param_attrs(index).has(Attr::SwiftError);
    !env.cx.signature(env.function.value_type).2
        && !(0..body.param_count()).any(is_special)
        && body.params().all(|param| body.ty(param) != ferropt_ir::Type::TOKEN)
        && body.insts(body.entry()).filter(is_static).count() == body.count_of(Opcode::Alloca)
        && body
            .insts(body.entry())
            .all(|inst| !matches!(body.intrinsic(inst), Some(Intrinsic::LocalEscape | Intrinsic::ConvergenceEntry)))
}

fn make_loop(body: &mut Body, env: Env<'_>, mut sites: Vec<Site>) -> usize {
    let operation = sites.iter().find_map(|site| site.accumulate).map(|inst| body.op(inst).without_optional_flags());
    let is_bound = |inst| body.opcode(inst) == Opcode::Call && body.op(inst).tail_kind() == TailKind::MustTail;
    if operation.is_some() && body.insts_by_id().any(is_bound) {
        return 0;
    }
    sites.retain(|site| site.accumulate.is_none_or(|inst| Some(body.op(inst).without_optional_flags()) == operation));
    let header = body.entry();
    let entry = body.add_block_after(None);
    body.set_name(entry, body.name(header));
    body.set_name(header, env.cx.symbol("tailrecurse"));
    let jump = body.at_end(entry, ferropt_ir::DebugLoc::NONE).jump(header);
    let allocas: Vec<Inst> = body.insts(header).filter(|inst| body.opcode(*inst) == Opcode::Alloca).collect();
    allocas.into_iter().for_each(|alloca| body.move_to(alloca, jump));
    let carry = |body: &mut Body, initial: Value| {
        let phi = body.add_phi(header, body.ty(initial));
        body.set_name(phi, body.name(initial));
        body.replace_all_uses(initial, phi);
        body.add_incoming(phi, initial, entry);
        phi
    };
    let params: Vec<Inst> = body.params().map(|param| carry(body, param)).collect();
    let total = operation.and_then(|op| identity(body, op)).map(|identity| carry(body, identity));
    for site in &sites {
        let block = body.block_of(site.call);
        for (index, &phi) in params.iter().enumerate() {
            body.add_incoming(phi, body.arg(site.call, index), block);
        }
        body.replace_with_jump(block, header);
        if let Some(total) = total {
            body.replace_all_uses(site.call, total);
            site.accumulate.inspect(|inst| merge::drop_poison(body, *inst));
            body.add_incoming(total, site.accumulate.unwrap_or(total), block);
        }
        body.erase_and_poison_uses(site.call);
    }
    blocks::remove_unreachable_blocks(body);
    if let (Some(total), Some(op)) = (total, operation) {
        let exits: Vec<Inst> = body.insts_with(|opcode| opcode == Opcode::Ret).collect();
        for exit in exits {
            let result = body.create_before(exit, op, &[total.into(), body.operand(exit, 0)]);
            body.set_operand(exit, 0, result);
        }
    }
    for (phi, param) in params.into_iter().zip(body.params()) {
        if body.incoming_values(phi).all(|value| value == param || value == phi.into()) {
            body.replace_and_erase(phi, param);
        }
    }
    sites.len()
}
