//! `memcpyopt`: removes copies through temporaries, and gathers stores into `memset`s.
//!
//! ```text
//! call void @make(ptr sret(%T) %tmp)
//! call void @llvm.memcpy(ptr %a, ptr %tmp, i64 64)    =>    call void @make(ptr sret(%T) %a)
//! call void @llvm.memcpy(ptr %b, ptr %a, i64 64)            call void @llvm.memcpy(ptr %b, ptr %a, i64 64)
//! ```
//!
//! Each copy asks what last wrote its source. Another copy is read past, and a `memset` repeated; a call is given the
//! destination instead; two stack slots whose contents never differ where it matters become one. The temporaries that
//! are then only written are left to `dse`.

mod call_slot;
mod fills;
mod forward;
mod stack_move;

use ferropt_analysis::Query;
use ferropt_analysis::alias::{AliasAnalysis, Location, Size};
use ferropt_analysis::memory_ssa::MemorySsa;
use ferropt_ir::attributes::ModRef;
use ferropt_ir::{Align, Body, Env, Inst, Intrinsic, MdKind, Opcode, Type, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::dead;

use ferropt_utils::bulk::{is_copy, is_fill, param_align, set_param_align};

pub const PASS: PassInfo =
    PassInfo::function("memcpyopt", "Removes copies through temporaries", |_, _| Ok(Box::new(MemCpyOpt)));

/// How often one access is rewritten in a row, as when a copy is forwarded along a chain.
const REWRITE_BUDGET: usize = 8;
/// How many accesses of one block are checked to let an operation move.
const SCAN_BUDGET: usize = 100;

struct MemCpyOpt;

impl FunctionPass for MemCpyOpt {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::Store) + body.count_of(Opcode::Call) == 0 || !has_candidates(body) {
            return;
        }
        let mut sweep = Sweep {
            env,
            run,
            aa: AliasAnalysis::new(env),
            ssa: MemorySsa::new(env, body),
            filled_until: 0,
            has_copies: false,
        };
        for index in 0..sweep.ssa.all().len() {
            for _ in 0..REWRITE_BUDGET {
                let inst = sweep.ssa.all()[index].inst;
                if !body.is_placed(inst) || !sweep.rewrite(body, inst, index) {
                    break;
                }
            }
        }
    }
}

/// Whether there is a copy, or a store that could become one or be part of a `memset`.
fn has_candidates(body: &Body) -> bool {
    let mut last_byte = None;
    body.all_insts().any(|inst| match body.opcode(inst) {
        Opcode::Store | Opcode::Call => {
            let stored = body.def(inst.into(), Opcode::Store).map(|store| body.operand(store, 0));
            let load = stored.and_then(|value| body.def(value, Opcode::Load));
            let byte = fills::filled_byte(body, inst);
            let follows_fill = std::mem::replace(&mut last_byte, byte) == byte && byte.is_some();
            follows_fill
                || is_copy(body, inst)
                || stored.is_some_and(|value| body.ty(value).is_aggregate())
                || load.is_some_and(|load| body.def(body.operand(load, 0), Opcode::Alloca).is_some())
        }
        opcode => {
            last_byte = last_byte.filter(|_| opcode.is_pure());
            false
        }
    })
}

/// A pointer, and the alignment that an access claims for it.
#[derive(Clone, Copy)]
struct Side {
    pointer: Value,
    align: Align,
}

impl Side {
    fn of_arg(body: &Body, call: Inst, index: usize) -> Self {
        Self { pointer: body.arg(call, index), align: param_align(body, call, index) }
    }
}

/// A `memcpy` of a known size, or a load and the store that is its only user.
#[derive(Clone, Copy)]
struct Transfer {
    read: Inst,
    write: Inst,
    source: Side,
    target: Side,
    size: u64,
}

struct Sweep<'m> {
    env: Env<'m>,
    run: &'m Run,
    aa: AliasAnalysis<'m>,
    ssa: MemorySsa,
    /// The accesses before this index have been tried as part of a `memset`.
    filled_until: usize,
    has_copies: bool,
}

impl Sweep<'_> {
    /// Returns whether the access at `index` has changed.
    #[inline]
    fn rewrite(&mut self, body: &mut Body, inst: Inst, index: usize) -> bool {
        match body.opcode(inst) {
            Opcode::Store if body.op(inst).is_simple() => {
                self.rewrite_store(body, inst) || self.gather_fill(body, index)
            }
            Opcode::Call if is_copy(body, inst) => {
                self.has_copies = true;
                self.rewrite_copy(body, inst)
            }
            Opcode::Call if is_fill(body, inst) => self.gather_fill(body, index),
            Opcode::Call | Opcode::Invoke if self.has_copies && body.intrinsic(inst).is_none() => {
                (0..body.args(inst).len()).any(|index| self.forward_argument(body, inst, index).is_some())
            }
            _ => false,
        }
    }

    fn rewrite_store(&mut self, body: &mut Body, store: Inst) -> bool {
        let is_only_moved = |&load: &Inst| {
            body.op(load).is_simple() && body.has_one_use(load) && body.block_of(load) == body.block_of(store)
        };
        let Some(load) = body.def(body.operand(store, 0), Opcode::Load).filter(is_only_moved) else { return false };
        let Some(size) = self.env.cx.store_size(body.ty(load)) else { return false };
        let side = |inst, index| Side { pointer: body.operand(inst, index), align: body.op(inst).align() };
        let transfer = Transfer { read: load, write: store, source: side(load, 0), target: side(store, 1), size };
        if body.ty(load).is_aggregate() && self.copy_aggregate(body, transfer) {
            return true;
        } else if body.def(transfer.source.pointer, Opcode::Alloca).is_none() {
            return false;
        }
        let source = self.aa.location(body, load);
        let writer = self.last_writer(body, load, &source);
        writer.is_some_and(|call| self.write_in_place(body, transfer, call).is_some())
            || self.share_slot(body, transfer).is_some()
    }

    /// Back ends split an aggregate value into all its fields, so a `memcpy` is better.
    fn copy_aggregate(&mut self, body: &mut Body, transfer: Transfer) -> bool {
        let source = self.aa.location(body, transfer.read);
        if !ferropt_utils::bulk::may_add_calls(self.env)
            || !self.ssa.is_unchanged_between(&mut self.aa, body, transfer.read, transfer.write, &source)
        {
            return false;
        }
        let target = self.aa.location(body, transfer.write);
        let kind = if self.aa.may_alias(body, &source, &target) { Intrinsic::Memmove } else { Intrinsic::Memcpy };
        let length = self.env.cx.uint(Type::I64, transfer.size);
        self.replace_with_copy(body, transfer.write, kind, transfer.target, transfer.source, length);
        self.count("aggregate stores turned into copies");
        true
    }

    /// The instruction that may have written the location last, if it is the same on all paths to `reader`.
    fn last_writer(&mut self, body: &Body, reader: Inst, location: &Location) -> Option<Inst> {
        self.ssa.writer(self.ssa.clobber(&mut self.aa, body, reader, location)).filter(|&writer| body.is_placed(writer))
    }

    /// The accesses between two of one block, unless they are too many.
    fn between(&self, first: Inst, last: Inst) -> Option<std::ops::Range<usize>> {
        Some(self.ssa.index_of(first)? + 1..self.ssa.index_of(last)?).filter(|range| range.len() <= SCAN_BUDGET)
    }

    fn replace_with_copy(
        &mut self,
        body: &mut Body,
        old: Inst,
        kind: Intrinsic,
        target: Side,
        source: Side,
        length: Value,
    ) {
        let types = [body.ty(target.pointer), body.ty(source.pointer), body.ty(length)];
        let args = [target.pointer, source.pointer, length, Value::FALSE];
        let copy = body.before(old).intrinsic(self.env.globals, kind, &types, &args);
        set_param_align(body, copy, 0, target.align);
        set_param_align(body, copy, 1, source.align);
        self.take_place(body, old, copy, ModRef::READ_WRITE);
    }

    fn replace_with_fill(&mut self, body: &mut Body, old: Inst, target: Side, byte: Value, length: Value) {
        let is_inline = matches!(body.intrinsic(old), Some(Intrinsic::MemcpyInline | Intrinsic::MemsetInline));
        let kind = if is_inline { Intrinsic::MemsetInline } else { Intrinsic::Memset };
        let types = [body.ty(target.pointer), body.ty(length)];
        let fill =
            body.before(old).intrinsic(self.env.globals, kind, &types, &[target.pointer, byte, length, Value::FALSE]);
        set_param_align(body, fill, 0, target.align);
        self.take_place(body, old, fill, ModRef::WRITE);
    }

    fn take_place(&mut self, body: &mut Body, old: Inst, new: Inst, effect: ModRef) {
        if let Some(id) = body.attachment(old, MdKind::ASSIGN_ID) {
            let metadata = self.env.cx.with_attachment(body.metadata(new), MdKind::ASSIGN_ID, Some(id));
            body.set_debug_metadata(new, metadata);
        }
        self.ssa.replace(old, new, effect);
        dead::erase_with_operands(body, self.env, old);
    }

    /// Whether the pointer has an alignment, or is a stack slot that has now been given it.
    fn ensure_align(&self, body: &mut Body, side: Side, wanted: Align) -> bool {
        if side.align >= wanted || Query::new(self.env, body).known_align(side.pointer) >= wanted {
            return true;
        }
        let alloca = body.def(side.pointer, Opcode::Alloca);
        alloca.inspect(|&alloca| body.set_op(alloca, body.op(alloca).with_align(wanted))).is_some()
    }

    /// The alloca that `pointer` is, and its size, if that is a constant.
    fn slot(&self, body: &Body, pointer: Value) -> Option<(Inst, u64)> {
        let alloca = body.def(pointer, Opcode::Alloca).filter(|&alloca| body.flags(alloca).is_empty())?;
        Some((alloca, Query::new(self.env, body).object_size(pointer)?))
    }

    fn bytes_at(&mut self, body: &Body, pointer: Value, size: u64) -> Location {
        self.aa.locate(body, pointer, Size::Exact(size))
    }

    fn count(&self, what: &'static str) {
        self.run.count("memcpyopt", what, 1);
    }
}

/// For an access that now touches other memory than its promises were about.
fn drop_alias_tags(body: &mut Body, inst: Inst) {
    let is_promise = |kind| {
        matches!(
            kind,
            MdKind::TBAA
                | MdKind::TBAA_STRUCT
                | MdKind::ALIAS_SCOPE
                | MdKind::NOALIAS
                | MdKind::INVARIANT_GROUP
                | MdKind::INVARIANT_LOAD
        )
    };
    body.set_metadata(inst, body.cx().retain_attachments(body.metadata(inst), |kind| !is_promise(kind)));
}
