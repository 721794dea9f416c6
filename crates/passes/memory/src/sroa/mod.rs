//! `sroa`: splits allocas into the pieces that the code accesses, and turns the pieces into SSA values.
//!
//! ```text
//! %pair = alloca [16 x i8]
//! memcpy(%pair, %from, 16)                    %second = load i64, ptr (%from + 8)
//! %second = load i64, ptr (%pair + 8)    =>
//! ```
//!
//! Plain scalar variables go straight to promotion. For any other alloca, [`slices`] finds the bytes that each use
//! touches, [`partition`] cuts the alloca and picks a type for each piece, and [`rewrite`] moves the uses over. A copy
//! between two allocas becomes loads and stores when one of them is split, which gives the other its pieces.

mod aggregates;
pub(crate) mod bits;
mod fragments;
mod merges;
mod partition;
mod rewrite;
mod slices;

use std::collections::VecDeque;

use ferropt_ir::{Body, Env, IdMap, Inst, Opcode, Type, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::promote::{Promoter, entry_allocas};

use self::partition::{Form, Partitions};
use self::slices::{Kind, Slice, Slices};

pub const PASS: PassInfo =
    PassInfo::function("sroa", "Splits stack objects into scalars, and promotes those", |params, _| {
        let (modifies, preserves) = (params.has("modify-cfg"), params.has("preserve-cfg"));
        if modifies && preserves {
            return Err("'modify-cfg' and 'preserve-cfg' exclude each other".into());
        }
        Ok(Box::new(Sroa { modifies_cfg: !preserves }))
    });

/// Promoting an object that held the address of another frees that one for the next round.
const MAX_ROUNDS: usize = 32;
/// How often the uses of one alloca are prepared and looked at again.
const MAX_PREPARATIONS: usize = 8;
/// How many casts and offsets are followed to find the alloca at the other end of a copy.
const MAX_POINTER_STEPS: usize = 12;

struct Sroa {
    modifies_cfg: bool,
}

impl FunctionPass for Sroa {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::Alloca) == 0 {
            return;
        }
        let (first_new, mut allocas): (_, Vec<Inst>) = (body.inst_bound(), entry_allocas(body).collect());
        let mut promoter = Promoter::default();
        let count = allocas.len();
        allocas.retain(|&alloca| !promoter.promote(body, alloca, &[], |ty| is_indivisible(env, ty)));
        promoter.finish(body);
        run.count("sroa", "allocas promoted", count - allocas.len());
        if allocas.is_empty() {
            return;
        }
        let mut splitter = Splitter {
            env,
            run,
            modifies_cfg: self.modifies_cfg,
            promoter,
            slices: Slices::default(),
            partitions: Partitions::default(),
            status: IdMap::default(),
            queue: VecDeque::new(),
            blocked: Vec::new(),
            untyped: Vec::new(),
            to_predicate: Vec::new(),
        };
        allocas.into_iter().for_each(|alloca| splitter.enqueue(alloca));
        for _ in 0..MAX_ROUNDS {
            if !splitter.round(body) {
                break;
            }
        }
        erase_unused_since(body, first_new);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Status {
    /// Not an entry-block alloca, or one that cannot be split.
    #[default]
    Blocked,
    Queued,
    /// As far split as its present uses ask for.
    Settled,
}

struct Splitter<'a> {
    env: Env<'a>,
    run: &'a Run,
    modifies_cfg: bool,
    promoter: Promoter,
    slices: Slices,
    partitions: Partitions,
    status: IdMap<Inst, Status>,
    queue: VecDeque<Inst>,
    /// Allocas that could not be split, each with the use that stood in the way.
    blocked: Vec<(Inst, Inst)>,
    /// Small allocas that are only copied: they wait for a neighbour to tell their fields and types.
    untyped: Vec<Inst>,
    /// Accesses through a select that need a branch. They wait, since each new block costs a dominator tree.
    to_predicate: Vec<Inst>,
}

impl Splitter<'_> {
    fn enqueue(&mut self, alloca: Inst) {
        if std::mem::replace(&mut self.status[alloca], Status::Queued) != Status::Queued {
            self.queue.push_back(alloca);
        }
    }

    /// Returns whether another round has work.
    fn round(&mut self, body: &mut Body) -> bool {
        let version = body.version();
        for is_patient in [true, false] {
            while let Some(alloca) = self.queue.pop_front() {
                self.status[alloca] = Status::Settled;
                if body.is_placed(alloca) {
                    self.visit(body, alloca, is_patient);
                }
            }
            for alloca in std::mem::take(&mut self.untyped) {
                self.enqueue(alloca);
            }
        }
        self.promoter.finish(body);
        for access in std::mem::take(&mut self.to_predicate) {
            merges::predicate(body, access);
        }
        if body.version() == version {
            return false;
        }
        for (alloca, blocker) in std::mem::take(&mut self.blocked) {
            // A call or a store that is still there blocks as before; an index or a phi may have become simpler.
            if matches!(body.opcode(blocker), Opcode::Call | Opcode::Invoke | Opcode::Store) {
                self.blocked.push((alloca, blocker));
            } else {
                self.enqueue(alloca);
            }
        }
        !self.queue.is_empty()
    }

    fn block(&mut self, alloca: Inst, blocker: Inst) {
        self.status[alloca] = Status::Blocked;
        self.blocked.push((alloca, blocker));
    }

    fn visit(&mut self, body: &mut Body, alloca: Inst, is_patient: bool) {
        for attempt in 0..=MAX_PREPARATIONS {
            if self.promoter.promote(body, alloca, &[], |ty| is_indivisible(self.env, ty)) {
                return self.run.count("sroa", "allocas promoted", 1);
            }
            match self.slices.collect(body, self.env, alloca) {
                Err(Some(blocker)) => return self.block(alloca, blocker),
                Err(None) => return self.status[alloca] = Status::Blocked,
                Ok(()) => {}
            }
            let version = body.version();
            if attempt < MAX_PREPARATIONS {
                self.prepare(body, alloca);
            }
            if body.version() == version {
                break;
            }
        }
        if let Some(&(gep, _)) = self.slices.choices.first() {
            return self.block(alloca, gep);
        }
        if self.modifies_cfg && self.slices.observer.is_none() {
            let waiting = self.to_predicate.len();
            for &merge in &self.slices.merges {
                self.to_predicate.extend(merges::predicable_accesses(body, merge));
            }
            if self.to_predicate.len() > waiting {
                return self.block(alloca, self.slices.merges[0]);
            }
        }
        if let Some(observer) = self.slices.observer {
            self.forward_stores(body);
            return self.block(alloca, observer);
        }
        self.split(body, alloca, is_patient);
    }

    /// Turns the uses that hide plain loads and stores into those.
    fn prepare(&mut self, body: &mut Body, alloca: Inst) {
        let version = body.version();
        for &inst in &self.slices.dead {
            if body.is_placed(inst) {
                body.erase_and_poison_uses(inst);
            }
        }
        for slice in &self.slices.slices {
            if matches!(slice.kind, Kind::Load(ty) | Kind::Store(ty) if ty.is_aggregate()) {
                aggregates::split_access(body, self.env, slice.inst);
            }
        }
        for &(gep, offset) in &self.slices.choices {
            if body.is_placed(gep) {
                merges::unfold_index(body, self.env, alloca, gep, offset);
            }
        }
        if body.version() == version && self.slices.observer.is_none() {
            for &merge in self.slices.merges.iter().rev() {
                merges::speculate(body, self.env, merge);
            }
        }
    }

    /// For an alloca that other code reads but never writes: loads take the stored values, and the stores stay.
    fn forward_stores(&mut self, body: &mut Body) {
        let slices = &mut self.slices.slices;
        slices.retain(|slice| slice.kind != Kind::CopyOut);
        slices.sort_by_key(|slice| slice.begin);
        let mut rest = &slices[..];
        while let Some(first) = rest.first() {
            let (mut end, mut len) = (first.end, 1);
            while let Some(next) = rest.get(len).filter(|next| next.begin < end) {
                (end, len) = (end.max(next.end), len + 1);
            }
            let group;
            (group, rest) = rest.split_at(len);
            let (Kind::Load(ty) | Kind::Store(ty)) = first.kind else { continue };
            let is_alike = |slice: &Slice| {
                slice.begin == first.begin && matches!(slice.kind, Kind::Load(own) | Kind::Store(own) if own == ty)
            };
            if group.iter().all(is_alike) && group.iter().any(|slice| slice.kind == Kind::Load(ty)) {
                let accesses = group.iter().map(|slice| slice.inst).chain(self.slices.starts.iter().copied());
                self.promoter.forward_stores(body, ty, accesses);
            }
        }
    }

    fn split(&mut self, body: &mut Body, alloca: Inst, is_patient: bool) {
        let neighbour = |other: Value| base_alloca(body, other).filter(|base| self.status[*base] != Status::Blocked);
        let waits_for = |other: Value| is_patient && neighbour(other).is_some();
        if !self.partitions.plan(body, alloca, &mut self.slices, waits_for) {
            return;
        }
        if let Some(whole) = self.partitions.as_unsplit(self.slices.size) {
            self.untyped.extend((whole.form == Form::Untyped).then_some(alloca));
            return;
        }
        let others = self.slices.slices.iter().filter_map(|slice| slice.other_pointer(body));
        let neighbours: Vec<Inst> = others.filter_map(neighbour).collect();
        rewrite::rewrite(body, self.env, alloca, &self.slices, &mut self.partitions);
        self.run.count("sroa", "allocas split", 1);
        for index in 0..self.partitions.list.len() {
            let partition = self.partitions.list[index];
            let Some(piece) = partition.alloca else { continue };
            if let Form::Register(_) = partition.form {
                let is_promoted = self.promoter.promote(body, piece, &self.slices.starts, |_| true);
                debug_assert!(is_promoted, "a register partition is only loaded and stored");
                self.run.count("sroa", "allocas promoted", 1);
            } else {
                self.enqueue(piece);
            }
        }
        rewrite::erase_old(body, alloca, &self.slices);
        neighbours.into_iter().for_each(|neighbour| self.enqueue(neighbour));
    }
}

fn is_indivisible(env: Env<'_>, ty: Type) -> bool {
    !ty.is_aggregate() || env.cx.store_size(ty).is_none()
}

fn base_alloca(body: &Body, mut pointer: Value) -> Option<Inst> {
    for _ in 0..MAX_POINTER_STEPS {
        let inst = pointer.as_inst()?;
        match body.opcode(inst) {
            Opcode::Alloca => return Some(inst),
            Opcode::Gep | Opcode::BitCast | Opcode::AddrSpaceCast => pointer = body.operand(inst, 0),
            _ => break,
        }
    }
    None
}

/// Erases the pieces that were loaded or computed for a partition, and then never asked for.
fn erase_unused_since(body: &mut Body, first_new: usize) {
    let is_unused = |body: &Body, inst: Inst| {
        let op = body.op(inst);
        (op.opcode.is_pure() || op.opcode == Opcode::Load && op.is_simple()) && !body.has_uses(inst)
    };
    let mut pending: Vec<Inst> =
        (first_new..body.inst_bound()).map(Inst::from_index).filter(|inst| is_unused(body, *inst)).collect();
    while let Some(inst) = pending.pop() {
        if is_unused(body, inst) {
            pending.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
            body.erase(inst);
        }
    }
}
