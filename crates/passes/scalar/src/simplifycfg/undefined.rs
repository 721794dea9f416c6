//! Paths that end in undefined behaviour are never taken.

use ferropt_ir::{Attr, Block, Body, Env, Flags, Inst, Intrinsic, Opcode, TailKind, Use, Value};
use ferropt_utils::{dead, terminators};
use smallvec::SmallVec;

use super::{Simplifier, is_bare};

/// How far into a block, and through how many uses, a null or undefined value is followed.
const SCAN_BUDGET: usize = 16;

/// Whether using this address is undefined.
#[inline]
fn is_bad_address(env: Env<'_>, address: Value) -> bool {
    address == Value::NULL && !env.is_null_valid(0) || env.cx.is_undef_or_poison(address)
}

/// Ends blocks at instructions that cannot run or cannot return, and weakens `invoke`s.
pub fn cut_after_undefined(body: &mut Body, env: Env<'_>) {
    for inst in (1..body.inst_bound()).map(Inst::from_index) {
        if matches!(body.opcode(inst), Opcode::Store | Opcode::Call | Opcode::Invoke) {
            if let Some(first) = first_undefined(body, env, inst).filter(|first| body.is_placed(*first)) {
                terminators::change_to_unreachable(body, first);
            } else if body.opcode(inst) == Opcode::Invoke && body.is_placed(inst) {
                weaken_invoke(body, env, body.block_of(inst));
            }
        }
    }
}

/// The store or call itself if it cannot run, or what follows it if it cannot return.
#[inline]
fn first_undefined(body: &Body, env: Env<'_>, inst: Inst) -> Option<Inst> {
    let op = body.op(inst);
    match (op.opcode, op.intrinsic()) {
        (Opcode::Store, _) => (is_bad_address(env, body.operand(inst, 1)) && !op.is_volatile()).then_some(inst),
        (_, Some(Intrinsic::Assume)) => {
            let condition = body.arg(inst, 0);
            (condition == Value::FALSE || env.cx.is_undef_or_poison(condition)).then_some(inst)
        }
        (
            _,
            Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::NoAliasScopeDecl | Intrinsic::Memcpy),
        ) => None,
        _ if is_bad_address(env, body.callee(inst)) => Some(inst),
        (Opcode::Call, _) if env.call_has(body, inst, Attr::NoReturn) && op.tail_kind() != TailKind::MustTail => {
            body.next_inst(inst).filter(|next| body.opcode(*next) != Opcode::Unreachable)
        }
        _ => None,
    }
}

fn weaken_invoke(body: &mut Body, env: Env<'_>, block: Block) {
    let invoke = body.terminator(block);
    let normal = body.invoke_targets(invoke).0;
    if env.call_has(body, invoke, Attr::NoReturn) && !terminators::is_unreachable_block(body, normal) {
        let never = terminators::add_unreachable_block(body, block);
        body.redirect_edges(block, normal, never);
        body.remove_incoming_from(normal, block);
    }
    if !env.may_unwind(body, invoke) && !catches_hardware_faults(env) {
        let call = terminators::invoke_to_call(body, invoke);
        if dead::is_trivially_dead(body, env, call) {
            body.erase(call);
        }
    }
}

/// Under structured exception handling even a `nounwind` call may reach its pad.
fn catches_hardware_faults(env: Env<'_>) -> bool {
    let personality = env.function.as_function().and_then(|info| info.personality?.as_global());
    personality.is_some_and(|personality| {
        let name = env.cx.bytes(env.globals[personality].name);
        matches!(name, b"__C_specific_handler" | b"_except_handler3" | b"_except_handler4")
    })
}

/// Deletes what is sure to run into the `unreachable` that ends a block. Exception pads stay.
pub fn trim_before_unreachable(body: &mut Body, env: Env<'_>, block: Block) {
    let last = body.terminator(block);
    let is_doomed = |body: &Body, inst| !body.opcode(inst).is_exception_pad() && env.falls_through(body, inst);
    if body.opcode(last) == Opcode::Unreachable {
        while let Some(inst) = body.prev_inst(last).filter(|inst| is_doomed(body, *inst)) {
            body.erase_and_poison_uses(inst);
        }
    }
}

impl Simplifier<'_> {
    pub(super) fn simplify_unreachable(&mut self, block: Block) -> bool {
        let version = self.body.version();
        trim_before_unreachable(self.body, self.env, block);
        let pad = self.body.first_non_phi(block);
        let is_bare_pad = matches!(self.body.opcode(pad), Opcode::LandingPad | Opcode::CleanupPad)
            && self.body.next_inst(pad) == self.body.last_inst(block);
        if is_bare_pad || is_bare(self.body, block) {
            for pred in SmallVec::<Block, 8>::from(self.body.preds(block)) {
                self.remove_edge_never_taken(pred, block);
            }
        }
        self.body.version() != version
    }

    /// The default of a switch and the normal edge of an `invoke` must stay, but lead to `unreachable`.
    fn remove_edge_never_taken(&mut self, pred: Block, block: Block) {
        let (terminator, version) = (self.body.terminator(pred), self.body.version());
        match self.body.opcode(terminator) {
            Opcode::Br => _ = self.make_unreachable(pred),
            Opcode::CondBr => {
                let (condition, if_true, if_false) = self.body.conditional_branch(pred).expect("it is one");
                if if_true == if_false {
                    self.make_unreachable(pred);
                } else {
                    self.assume(terminator, condition, if_false == block);
                    self.jump(pred, if if_true == block { if_false } else { if_true });
                }
            }
            Opcode::Switch => {
                if self.body.switch_default(terminator) == block && !is_bare(self.body, block) {
                    terminators::make_default_unreachable(self.body, terminator);
                }
                terminators::remove_cases(self.body, terminator, |_, _, target| target == block);
            }
            Opcode::Invoke if self.body.unwind_target(terminator) == Some(block) => {
                let call = terminators::invoke_to_call(self.body, terminator);
                let op = self.body.op(call);
                let position = ferropt_ir::attributes::AttrPos::Function;
                self.body.set_op(call, op.with_attrs(self.env.cx.add_attr(op.attrs(), position, Attr::NoUnwind)));
                self.wake_successors(pred);
            }
            Opcode::CleanupRet => _ = self.make_unreachable(pred),
            _ => {}
        }
        if self.body.version() != version {
            self.wake(pred);
        }
    }

    /// Keeps what a deleted branch knew, unless nothing else could use it.
    fn assume(&mut self, before: Inst, condition: Value, holds: bool) {
        if condition.is_local() {
            let mut builder = self.body.before(before);
            let fact = if holds { condition } else { builder.not(condition) };
            builder.intrinsic(self.env.globals, Intrinsic::Assume, &[], &[fact]);
        }
    }

    /// Removes the edges on which a phi gets a value that its block cannot survive.
    pub(super) fn remove_undefined_edges(&mut self, block: Block, phi: Inst) -> bool {
        let (body, cx) = (&*self.body, self.env.cx);
        let mut verdicts: SmallVec<(Value, bool), 3> = SmallVec::new();
        let mut is_fatal = |value| {
            verdicts.iter().find(|verdict| verdict.0 == value).map(|verdict| verdict.1).unwrap_or_else(|| {
                verdicts.push((value, is_fatal_value(body, self.env, phi, value, true)));
                verdicts[verdicts.len() - 1].1
            })
        };
        let suspects = body.incoming(phi).filter(|entry| cx.is_zero(entry.0) || cx.is_undef_or_poison(entry.0));
        let preds: SmallVec<Block, 4> = suspects.filter(|entry| is_fatal(entry.0)).map(|entry| entry.1).collect();
        let version = body.version();
        for pred in preds {
            if matches!(self.body.opcode(self.body.terminator(pred)), Opcode::Br | Opcode::CondBr | Opcode::Switch) {
                self.remove_edge_never_taken(pred, block);
            }
        }
        self.body.version() != version
    }
}

/// Whether the block of `source` has undefined behaviour if `source` is `value`: zero, `undef` or `poison`.
fn is_fatal_value(body: &Body, env: Env<'_>, source: Inst, value: Value, follows_offsets: bool) -> bool {
    let block = body.block_of(source);
    body.uses(source).take(SCAN_BUDGET).any(|slot| {
        let user = body.user(slot);
        let is_fatal = match body.opcode(user) {
            _ if body.block_of(user) != block => false,
            // Null plus an offset that stays in bounds is null or poison.
            Opcode::Gep if follows_offsets && value == Value::NULL && body.ty(user).is_ptr() => {
                let is_zero = |index: &Value| env.cx.is_zero(*index);
                let stays = body.op(user).has(Flags::INBOUNDS) || body.operands(user)[1..].iter().all(is_zero);
                return stays && !env.is_null_valid(0) && is_fatal_value(body, env, user, value, false);
            }
            _ => is_fatal_use(body, env, slot, value),
        };
        let start = || body.insts(block).skip_while(|inst| body.is_phi(*inst)).take(SCAN_BUDGET);
        is_fatal && start().find(|inst| *inst == user || !env.falls_through(body, *inst)) == Some(user)
    })
}

fn is_fatal_use(body: &Body, env: Env<'_>, slot: Use, value: Value) -> bool {
    let (user, index) = (body.user(slot), body.operand_index(slot));
    let is_undefined = env.cx.is_undef_or_poison(value);
    let is_refused = |has: &dyn Fn(Attr) -> bool| match value {
        Value::NULL => has(Attr::NonNull) && has(Attr::NoUndef),
        _ => is_undefined && has(Attr::NoUndef),
    };
    match body.opcode(user) {
        Opcode::Load => is_bad_address(env, value) && !body.op(user).is_volatile(),
        Opcode::Store => index == 1 && is_bad_address(env, value) && !body.op(user).is_volatile(),
        Opcode::Ret => is_refused(&|attr| env.cx.ret_attrs(env.function.attrs).has(attr)),
        Opcode::Call | Opcode::Invoke if index == 0 => is_bad_address(env, value),
        Opcode::Call if body.intrinsic(user) == Some(Intrinsic::Assume) => index == 1,
        Opcode::Call | Opcode::Invoke if is_undefined || value == Value::NULL => {
            index <= body.args(user).len() && is_refused(&|attr| env.arg_has(body, user, index - 1, attr))
        }
        opcode => opcode.is_division() && index == 1,
    }
}
