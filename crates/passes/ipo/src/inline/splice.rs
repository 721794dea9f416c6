//! Replaces one call by a copy of its callee.

use ferropt_analysis::Query;
use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{
    Align, Attr, Block, Body, DebugLoc, Env, Flags, Inst, Intrinsic, Md, MdKind, MdSet, Opcode, Position, Symbol,
    TailKind, Type, Value,
};
use ferropt_utils::clone::{Cloner, Exit, Locations};
use ferropt_utils::terminators::invoke_to_call;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::callee::Callee;
use super::noalias::{self, ScopePlan};
use super::unwind::{self, Handler};

/// A tail of up to so many instructions is moved without comparing it with the head.
const SHORT_TAIL: usize = 32;

/// Each call of the callee that was copied, with its copy.
pub(super) type CopiedCalls = SmallVec<(Inst, Inst), 8>;

/// Why this call cannot be replaced, whatever it would cost.
pub(super) fn obstacle(body: &Body, env: Env<'_>, call: Inst, callee: &Callee) -> Option<&'static str> {
    let (cx, op, theirs) = (env.cx, body.op(call), callee.env(env.globals));
    let (our_info, their_info) = (env.function.as_function()?, callee.header.as_function()?);
    let is_known_bundle = |tag| matches!(cx.bytes(tag), b"funclet" | b"kcfi");
    let unwinds_to_funclet =
        body.unwind_target(call).is_some_and(|pad| body.opcode(body.first_non_phi(pad)) != Opcode::LandingPad);
    let is_special_arg = |index| {
        let is_off_stack = || body.ty(body.arg(call, index)) != Type::ptr(cx.data_layout().alloca_space);
        let attrs = theirs.param_attrs(index);
        attrs.has(Attr::Preallocated)
            || attrs.has(Attr::ByVal) && (is_off_stack() || op.tail_kind() == TailKind::MustTail)
    };
    let reason = if let Some(reason) = callee.shape(env.globals).obstacle {
        reason
    } else if op.opcode == Opcode::CallBr || !body.bundles(call).iter().all(|bundle| is_known_bundle(bundle.tag)) {
        "the call has operand bundles"
    } else if op.calling_convention() != their_info.calling_convention {
        "the calling conventions differ"
    } else if !their_info.gc.is_empty() && !our_info.gc.is_empty() && their_info.gc != our_info.gc {
        "it has another garbage collector"
    } else if callee.needs_personality()
        && our_info.personality.is_some_and(|ours| Some(ours) != their_info.personality)
    {
        "it has another personality"
    } else if callee.needs_personality() && (unwinds_to_funclet || unwind::funclet_of(body, call).is_some())
        || op.opcode == Opcode::Invoke && (callee.has_funclets() || Handler::feeds_itself(body, call))
    {
        "its exception pads cannot nest here"
    } else if theirs.has(Attr::StrictFp) != env.has(Attr::StrictFp) {
        "only one of the two has strict floating point"
    } else if (0..callee.body.param_count()).any(is_special_arg) {
        "an argument is passed in a special way"
    } else {
        return None;
    };
    Some(reason)
}

/// Inlines a call that has no [`obstacle`]. It may leave unreachable blocks. The caller's header is not updated.
pub(super) fn splice(body: &mut Body, env: Env<'_>, mut call: Inst, callee: &Callee) -> CopiedCalls {
    let (source, theirs) = (&callee.body, callee.env(env.globals));
    let never_unwinds = env.call_has(body, call, Attr::NoUnwind);
    let mut handler = None;
    if body.opcode(call) == Opcode::Invoke {
        handler = (!never_unwinds).then(|| Handler::of(body, call));
        call = invoke_to_call(body, call);
    }
    let mut frame = Frame::default();
    let args: SmallVec<Value, 8> =
        (0..source.param_count()).map(|index| frame.pass(body, env, call, theirs, index)).collect();
    let mut cloner = Cloner::across(env, source, &args, locations(body, env, call, theirs));
    frame.enter(body, env, call, source, &mut cloner);
    let plan = callee.scopes.get_or_init(|| ScopePlan::new(source, theirs));
    let scopes = plan.declare(body, env, call);

    let first_new = body.inst_bound();
    let exits = if source.opcode(source.terminator(source.entry())) == Opcode::Ret {
        cloner.copy_body(body, Position::Before(call), None)
    } else {
        let head = split_before(body, call);
        cloner.copy_body(body, Position::End(head), (source.count_of(Opcode::Ret) == 1).then_some(call))
    };
    let new = first_new..body.inst_bound();
    plan.mark(body, env.cx, &cloner, &scopes);
    inherit_from_call(body, env, call, new.clone(), never_unwinds && !theirs.has(Attr::NoUnwind));
    let originals = callee.shape(env.globals).calls.iter();
    let mut calls: CopiedCalls = originals.filter_map(|&inst| Some((inst, cloner.copy_of(inst)?))).collect();

    let result = join_exits(body, call, &exits);
    frame.leave(body, env, call);
    match result.filter(|value| *value != call.into()) {
        Some(value) => {
            // It has lost the `ret` as a user, and may have no other.
            value.as_inst().into_iter().for_each(|def| body.touch(def));
            body.replace_and_erase(call, value);
        }
        None => body.erase_and_poison_uses(call),
    }
    if let Some(handler) = handler {
        handler.catch(body, env, new, &mut calls);
    }
    calls
}

fn locations(body: &Body, env: Env<'_>, call: Inst, theirs: Env<'_>) -> Locations {
    let mut site = body.loc(call);
    if site.is_none() {
        let Some(subprogram) = env.function.attachment(MdKind::DBG) else {
            let has_none = theirs.function.attachment(MdKind::DBG).is_none();
            return if has_none { Locations::Keep } else { Locations::Flatten(site) };
        };
        site = DebugLoc::line_zero(subprogram, Md::NONE);
    }
    let hides_inlining = || env.cx.fn_attrs(env.function.attrs).string_named(env.cx, "no-inline-line-tables").is_some();
    if theirs.function.attachment(MdKind::DBG).is_none() || hides_inlining() {
        return Locations::Flatten(site);
    }
    Locations::InlinedAt(env.cx.md_location(site, true))
}

/// The callee's stack, in the caller's.
#[derive(Default)]
struct Frame {
    /// Allocas whose lifetime is that of the call.
    slots: SmallVec<Inst, 8>,
    /// The stack pointer from before the callee's dynamic allocas.
    saved: Option<Inst>,
}

impl Frame {
    /// What the callee sees as an argument: for `byval`, a copy, unless nothing could tell the difference.
    fn pass(&mut self, body: &mut Body, env: Env<'_>, call: Inst, theirs: Env<'_>, index: usize) -> Value {
        let (cx, arg, attrs) = (env.cx, body.arg(call, index), theirs.param_attrs(index));
        let Some(ty) = attrs.ty(Attr::ByVal) else { return arg };
        let wanted = attrs.int(Attr::Align).and_then(Align::new).unwrap_or(cx.abi_align(ty));
        let known = Query::new(env, body).known_align(arg);
        let is_only_read = attrs.has_any(&[Attr::ReadOnly, Attr::ReadNone]) && attrs.captures().is_none();
        if is_only_read && known >= wanted && !cx.fn_attrs(theirs.function.attrs).memory().writes() {
            return arg;
        }
        let align = wanted.max(cx.preferred_align(ty));
        let mut builder = body.at_end(body.entry(), DebugLoc::NONE);
        builder.position = builder.body.start_of(builder.body.entry());
        let slot = builder.alloca(ty, align);
        self.begin(body, env, call, slot);
        let (pointer, size) = (body.ty(slot), cx.uint(Type::I64, cx.store_size(ty).unwrap_or(0)));
        let operands = [slot.into(), arg, size, Value::FALSE];
        let copy =
            body.before(call).intrinsic(env.globals, Intrinsic::Memcpy, &[pointer, pointer, Type::I64], &operands);
        let aligned = |list, (index, align): (usize, Align)| {
            cx.edit_attrs(list, AttrPos::Param(index), |attrs| attrs.set_int(Attr::Align, align.bytes()))
        };
        let op = body.op(copy);
        body.set_op(copy, op.with_attrs([align, known].into_iter().enumerate().fold(op.attrs(), aligned)));
        slot.into()
    }

    /// Moves the callee's allocas of fixed size to the entry, so that a call in a loop does not grow the stack.
    fn enter(&mut self, body: &mut Body, env: Env<'_>, call: Inst, source: &Body, cloner: &mut Cloner<'_>) {
        let mut left = source.count_of(Opcode::Alloca);
        let is_followed_by_return = body.op(call).tail_kind() == TailKind::MustTail;
        let mut position = body.start_of(body.entry());
        for inst in source.insts(source.entry()).filter(|inst| source.opcode(*inst) == Opcode::Alloca).take(left) {
            let count = cloner.get(source.operand(inst, 0));
            if env.cx.as_u64(count).is_none() || source.flags(inst).contains(Flags::IN_ALLOCA) {
                continue;
            }
            left -= 1;
            let slot = cloner.copy_alone(body, inst, position);
            position = body.after(slot);
            let is_marked =
                source.users(inst).any(|user| source.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker));
            let is_plain = !source.flags(inst).contains(Flags::SWIFT_ERROR) && !env.cx.is_zero(count);
            if source.has_uses(inst) && is_plain && !is_marked && !is_followed_by_return {
                self.begin(body, env, call, slot);
            }
        }
        if left != 0 && !is_followed_by_return {
            let pointer = Type::ptr(env.cx.data_layout().alloca_space);
            self.saved = Some(body.before(call).intrinsic(env.globals, Intrinsic::StackSave, &[pointer], &[]));
        }
    }

    fn begin(&mut self, body: &mut Body, env: Env<'_>, call: Inst, slot: Inst) {
        apply(body, env, call, Intrinsic::LifetimeStart, slot);
        self.slots.push(slot);
    }

    fn leave(&self, body: &mut Body, env: Env<'_>, call: Inst) {
        self.slots.iter().for_each(|&slot| apply(body, env, call, Intrinsic::LifetimeEnd, slot));
        self.saved.into_iter().for_each(|saved| apply(body, env, call, Intrinsic::StackRestore, saved));
    }
}

fn apply(body: &mut Body, env: Env<'_>, before: Inst, intrinsic: Intrinsic, pointer: Inst) {
    let ty = body.ty(pointer);
    body.before(before).intrinsic(env.globals, intrinsic, &[ty], &[pointer.into()]);
}

/// Makes a call the first instruction of a block without predecessors, and returns the unfinished block that holds what
/// came before. It moves the shorter part, so that a block with many calls is split in linear time.
fn split_before(body: &mut Body, call: Inst) -> Block {
    let block = body.block_of(call);
    let tail = std::iter::successors(Some(call), |inst| body.next_inst(*inst));
    let mut both = tail.skip(SHORT_TAIL).zip(std::iter::successors(Some(call), |inst| body.prev_inst(*inst)));
    let is_head_shorter = both.any(|(_, earlier)| body.prev_inst(earlier).is_none());
    let head = if is_head_shorter {
        let head = body.add_block_after(body.prev_block(block));
        let label = body.label(block);
        body.set_label(block, Symbol::EMPTY);
        body.set_label(head, label);
        body.set_name(head, body.name(block));
        body.set_name(block, Symbol::EMPTY);
        while let Some(&pred) = body.preds(block).last() {
            body.redirect_edges(pred, block, head);
        }
        if let Some((first, last)) = body.first_inst(block).zip(body.prev_inst(call)) {
            body.splice(first, last, Position::End(head));
        }
        head
    } else {
        let tail = body.add_block_after(block);
        body.move_tail(call, tail);
        block
    };
    body.move_records(call, Position::End(head));
    head
}

/// Leads the callee's returns to the call, and gives its result.
fn join_exits(body: &mut Body, call: Inst, exits: &[Exit]) -> Option<Value> {
    if let [Exit { position: Position::Before(_), value, .. }] = exits {
        return *value;
    }
    let (rest, ty) = (body.block_of(call), body.ty(call));
    if body.op(call).tail_kind() == TailKind::MustTail {
        // A return follows, and the callee's own `musttail` calls need it right behind them.
        for exit in exits {
            body.at_end(body.block_at(exit.position), exit.loc).ret(exit.value);
        }
        return None;
    }
    for exit in exits {
        body.at_end(body.block_at(exit.position), exit.loc).jump(rest);
    }
    if exits.iter().all(|exit| exit.value == exits[0].value) {
        return exits.first()?.value;
    }
    let phi = body.add_phi(rest, ty);
    body.set_name(phi, body.name(call));
    for exit in exits {
        body.add_incoming(phi, exit.value?, body.block_at(exit.position));
    }
    Some(phi.into())
}

/// Gives the new instructions what held for the call as a whole.
fn inherit_from_call(body: &mut Body, env: Env<'_>, call: Inst, new: std::ops::Range<usize>, adds_nounwind: bool) {
    let cx = env.cx;
    let scopes = |kind| body.attachment(call, kind).map_or(&[][..], |list| cx.md_operands(list));
    let (inside, outside) = (scopes(MdKind::ALIAS_SCOPE), scopes(MdKind::NOALIAS));
    let (funclet, site_kind) = (unwind::funclet_of(body, call), body.op(call).tail_kind());
    let mut scoped: FxHashMap<MdSet, MdSet> = FxHashMap::default();
    for inst in new.map(Inst::from_index) {
        if inside.len() + outside.len() != 0 && noalias::is_access(body, env, inst) {
            let set = body.metadata(inst);
            body.set_debug_metadata(
                inst,
                *scoped.entry(set).or_insert_with(|| noalias::with_scopes(cx, set, inside, outside)),
            );
        }
        let mut op = body.op(inst);
        if op.opcode != Opcode::Call {
            continue;
        }
        // `tail` promised to leave the callee's stack alone, which says nothing of the caller's.
        op = op.with_tail_kind(match (op.tail_kind(), site_kind) {
            (TailKind::Tail | TailKind::MustTail, TailKind::None | TailKind::NoTail) => TailKind::None,
            (TailKind::MustTail, TailKind::Tail) => TailKind::Tail,
            (kind, _) => kind,
        });
        if adds_nounwind && env.may_unwind(body, inst) {
            op = op.with_attrs(cx.add_attr(op.attrs(), AttrPos::Function, Attr::NoUnwind));
        }
        body.set_op(inst, op);
        if let Some(pad) = funclet.filter(|_| op.intrinsic().is_none()) {
            unwind::enter_funclet(body, inst, pad);
        }
    }
}
