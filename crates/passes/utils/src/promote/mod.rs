//! Turns a stack variable's loads and stores into SSA values, in time that does not depend on the function's size.
//!
//! Loads that follow a store in their block take its value. For the others, the *root* is the deepest storing block
//! that dominates them all; nothing outside its subtree matters. The stores below it and their iterated dominance
//! frontier are the *sites*, and a block sees the value of the nearest site above it. A join gets its phi only when
//! a load needs it, so the result is pruned without a liveness analysis.

mod frontiers;

use std::sync::Arc;

use ferropt_ir::metadata::dwarf::op;
use ferropt_ir::metadata::{ExpressionElements, expression_operations};
use ferropt_ir::{
    Block, Body, Context, DebugLoc, DebugRecord, DomTree, IdMap, Inst, Intrinsic, Md, MdKind, Opcode, RecordKind,
    Symbol, Type, Use, Value,
};
use smallvec::SmallVec;

use self::frontiers::Frontiers;

/// The allocas of the entry block, which each run once.
pub fn entry_allocas(body: &Body) -> impl Iterator<Item = Inst> {
    let allocas = body.insts(body.entry()).filter(|inst| body.opcode(*inst) == Opcode::Alloca);
    allocas.take(body.count_of(Opcode::Alloca))
}

/// Takes a pointer out of the operand bundle of an `llvm.assume`.
pub fn drop_assumed_use(body: &mut Body, slot: Use) {
    let (assume, index) = (body.user(slot), body.operand_index(slot));
    let (mut bundles, mut end) = (body.bundles(assume).to_vec(), 1 + body.args(assume).len());
    for bundle in &mut bundles {
        end += bundle.len as usize;
        if index < end {
            bundle.tag = body.cx().symbol("ignore");
            break;
        }
    }
    body.set_bundles(assume, bundles);
    body.set_use(slot, body.cx().poison(body.ty(body.used_value(slot))));
}

/// Makes the variables that `#dbg_assign` tracks in an alloca plain declared ones, before the alloca is rewritten.
pub fn untrack_assignments(body: &mut Body, alloca: Inst) {
    let Some(own) = body.attachment(alloca, MdKind::ASSIGN_ID) else { return };
    for id in body.records_naming(alloca) {
        let mut record = body.record(id).clone();
        let RecordKind::Assign { id: assignment, address_expression } = record.kind else { continue };
        if record.values.last() != Some(&alloca.into()) {
            continue;
        }
        if assignment == own {
            let mut elements = body.cx().expression_elements(address_expression);
            elements.extend(body.cx().expression_elements(record.expression));
            record.expression = body.cx().md_expression(&elements);
            record.values = SmallVec::from([alloca.into()]);
            body.set_record(id, DebugRecord { kind: RecordKind::Declare, is_list: false, ..record });
        } else {
            body.remove_record(id);
        }
    }
}

/// A load, a store, or any other instruction after which the variable is undefined.
#[derive(Clone, Copy)]
struct Access {
    /// Sorts by the preorder of the block, then along the block.
    key: u64,
    inst: Inst,
}

/// A block that decides what the blocks below it see.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    /// The preorder indices of its subtree.
    start: u32,
    end: u32,
    /// Its last access that is not a load. A root without one leaves the variable undefined.
    last_write: Option<Inst>,
    is_join: bool,
    phi: Option<Inst>,
}

impl Site {
    fn new(dominators: &DomTree, block: Block, last_write: Option<Inst>) -> Self {
        let subtree = dominators.preorder_range(block);
        Self { block, start: subtree.start as u32, end: subtree.end as u32, last_write, is_join: false, phi: None }
    }
}

/// Promotes the variables of one body, one after the other. Call [`Promoter::finish`] after the last.
#[derive(Default)]
pub struct Promoter {
    /// With the version of the CFG that they describe.
    frontiers: Option<(u64, Frontiers)>,
    accesses: Vec<Access>,
    /// Loads that no write precedes in their block, in preorder.
    exposed: Vec<Inst>,
    sites: Vec<Site>,
    /// While sites are gathered, the index of each block's site; stale entries name another block's.
    site_of: IdMap<Block, u32>,
    /// From this preorder index on, this site is the nearest.
    nearest: Vec<(u32, u32)>,
    phis: Vec<Inst>,
}

impl Promoter {
    /// Replaces an entry-block alloca that is only loaded and stored, as one type that `accepts` takes. The variable
    /// is undefined after each of `resets`. Returns false, having changed nothing, for any other alloca.
    pub fn promote(&mut self, body: &mut Body, alloca: Inst, resets: &[Inst], accepts: impl Fn(Type) -> bool) -> bool {
        self.accesses.clear();
        let (mut ty, mut stores, mut last_store) = (None, 0, None);
        for slot in body.uses(alloca) {
            let inst = body.user(slot);
            let op = body.op(inst);
            let accessed = match op.opcode {
                Opcode::Load => op.ty,
                Opcode::Store if body.operand_index(slot) == 1 => {
                    (stores, last_store) = (stores + 1, Some(inst));
                    body.ty(body.operand(inst, 0))
                }
                _ => match op.intrinsic() {
                    Some(Intrinsic::LifetimeStart) => {
                        self.accesses.push(Access { key: 0, inst });
                        continue;
                    }
                    Some(Intrinsic::LifetimeEnd | Intrinsic::Assume) => continue,
                    _ => return false,
                },
            };
            if op.is_volatile() || *ty.get_or_insert(accessed) != accessed {
                return false;
            }
            self.accesses.push(Access { key: 0, inst });
        }
        if !ty.is_none_or(accepts) {
            return false;
        }
        let first_phi = self.phis.len();
        if let Some(ty) = ty
            && !last_store.is_some_and(|store| stores == 1 && self.forward_only_store(body, store))
        {
            self.accesses.extend(resets.iter().map(|&inst| Access { key: 0, inst }));
            self.replace_loads(body, ty, body.name(alloca));
        }
        if body.has_records() {
            describe_values(body, alloca, &self.phis[first_phi..]);
        }
        while let Some(slot) = body.first_use(alloca) {
            match body.user(slot) {
                user if body.intrinsic(user) == Some(Intrinsic::Assume) => drop_assumed_use(body, slot),
                user => body.erase(user),
            }
        }
        body.erase(alloca);
        true
    }

    /// Replaces the loads among all the `accesses` of type `ty` to a piece of an alloca. The stores stay. Any other
    /// instruction among them leaves the piece undefined.
    pub fn forward_stores(&mut self, body: &mut Body, ty: Type, accesses: impl Iterator<Item = Inst>) {
        self.accesses.clear();
        self.accesses.extend(accesses.map(|inst| Access { key: 0, inst }));
        self.replace_loads(body, ty, Symbol::EMPTY);
    }

    /// Removes the new phis that turned out to merge only one value, or to have no use.
    pub fn finish(&mut self, body: &mut Body) {
        while let Some(phi) = self.phis.pop() {
            if !body.is_placed(phi) {
                continue;
            }
            if !body.has_uses(phi) {
                let inputs = body.incoming_values(phi).filter_map(|value| body.def(value, Opcode::Phi));
                self.phis.extend(inputs);
                body.erase(phi);
            } else if let Some(value) = only_value(body, phi) {
                self.phis.extend(body.users(phi).filter(|user| body.is_phi(*user)));
                body.replace_and_erase(phi, value);
            }
        }
    }

    /// The common case: one store that comes before every load.
    fn forward_only_store(&self, body: &mut Body, store: Inst) -> bool {
        let home = body.block_of(store);
        let loads = self.accesses.iter().map(|access| access.inst);
        let is_dominated = |load: Inst| match body.block_of(load) {
            block if block == home => body.comes_before(store, load),
            block => home == body.entry() || body.dominators().dominates(home, block),
        };
        if !loads.clone().all(|inst| body.opcode(inst) != Opcode::Load || is_dominated(inst)) {
            return false;
        }
        for inst in loads {
            if body.opcode(inst) == Opcode::Load {
                replace_load(body, inst, body.operand(store, 0));
            }
        }
        true
    }

    fn replace_loads(&mut self, body: &mut Body, ty: Type, name: Symbol) {
        let Some(first) = self.accesses.first().map(|access| body.block_of(access.inst)) else { return };
        let is_local = self.accesses.iter().all(|access| body.block_of(access.inst) == first);
        let tree = (!is_local).then(|| Arc::clone(body.dominators()));
        self.accesses.retain_mut(|access| {
            let subtree = tree.as_ref().map_or(0..1, |tree| tree.preorder_range(body.block_of(access.inst)));
            access.key = (subtree.start as u64) << 32 | u64::from(body.order_in_block(access.inst));
            if subtree.is_empty() && body.opcode(access.inst) == Opcode::Load {
                body.erase_and_poison_uses(access.inst);
            }
            !subtree.is_empty()
        });
        self.accesses.sort_unstable_by_key(|access| access.key);
        self.exposed.clear();
        self.sites.clear();
        for group in self.accesses.chunk_by(|left, right| left.key >> 32 == right.key >> 32) {
            let (block, mut last_write) = (body.block_of(group[0].inst), None);
            for &Access { inst, .. } in group {
                if body.opcode(inst) != Opcode::Load {
                    last_write = Some(inst);
                } else if last_write.is_some() || block == body.entry() {
                    replace_load(body, inst, written_value(body, last_write, ty));
                } else if body.has_uses(inst) {
                    self.exposed.push(inst);
                } else {
                    body.erase(inst);
                }
            }
            if last_write.is_some() {
                self.sites.push(Site { block, start: 0, end: 0, last_write, is_join: false, phi: None });
            }
        }
        if !self.exposed.is_empty() {
            let dominators = tree.unwrap_or_else(|| Arc::clone(body.dominators()));
            self.keep_sites_below_root(body, &dominators);
            if self.sites.len() > 1 {
                self.add_joins(body, &dominators);
            }
            self.index_sites();
            self.replace_exposed(body, &dominators, ty, name);
        }
    }

    fn keep_sites_below_root(&mut self, body: &Body, dominators: &DomTree) {
        let index_of = |load: Inst| dominators.preorder_range(body.block_of(load)).start as u32;
        let (first, last) = (index_of(self.exposed[0]), index_of(self.exposed[self.exposed.len() - 1]));
        self.sites.iter_mut().for_each(|site| *site = Site::new(dominators, site.block, site.last_write));
        self.sites.retain(|site| site.end != 0);
        match self.sites.iter().rfind(|site| site.start < first && last < site.end).copied() {
            Some(root) => self.sites.retain(|site| (root.start..root.end).contains(&site.start)),
            None => self.sites.insert(0, Site::new(dominators, body.entry(), None)),
        }
    }

    fn add_joins(&mut self, body: &Body, dominators: &DomTree) {
        self.frontiers.take_if(|(version, _)| *version != body.cfg_version());
        let frontiers = &self.frontiers.get_or_insert_with(|| (body.cfg_version(), Frontiers::new(body, dominators))).1;
        for (index, site) in self.sites.iter().enumerate() {
            self.site_of[site.block] = index as u32;
        }
        let (root, mut next) = (self.sites[0], 1);
        while let Some(&Site { block, .. }) = self.sites.get(next) {
            frontiers.for_each(dominators, block, |join| {
                if let Some(known) = self.sites.get_mut(self.site_of[join] as usize).filter(|site| site.block == join) {
                    known.is_join = join != root.block;
                } else if dominators.dominates(root.block, join) {
                    self.site_of[join] = self.sites.len() as u32;
                    self.sites.push(Site { is_join: true, ..Site::new(dominators, join, None) });
                }
            });
            next += 1;
        }
        self.sites.sort_unstable_by_key(|site| site.start);
    }

    fn index_sites(&mut self) {
        self.nearest.clear();
        self.nearest.push((0, 0));
        let mut open: SmallVec<u32, 32> = SmallVec::from([0]);
        for index in 1..=self.sites.len() {
            let start = self.sites.get(index).map_or(u32::MAX, |site| site.start);
            while let [.., outer, inner] = open[..]
                && self.sites[inner as usize].end <= start
            {
                self.nearest.push((self.sites[inner as usize].end, outer));
                open.pop();
            }
            self.nearest.push((start, index as u32));
            open.push(index as u32);
        }
    }

    fn site_above(&self, dominators: &DomTree, block: Block) -> usize {
        let index = dominators.preorder_range(block).start as u32;
        self.nearest[self.nearest.partition_point(|step| step.0 <= index) - 1].1 as usize
    }

    fn replace_exposed(&mut self, body: &mut Body, dominators: &DomTree, ty: Type, name: Symbol) {
        let mut unfilled = self.phis.len();
        for index in 0..self.exposed.len() {
            let load = self.exposed[index];
            let block = body.block_of(load);
            let site = self.site_above(dominators, block);
            let value = match dominators.idom(block) {
                None => body.cx().poison(ty),
                Some(_) if self.sites[site].block != block => self.value_leaving(body, site, ty),
                Some(_) if self.sites[site].is_join => self.phi_at(body, site, ty),
                Some(above) => self.value_leaving(body, self.site_above(dominators, above), ty),
            };
            replace_load(body, load, value);
        }
        while let Some(&phi) = self.phis.get(unfilled) {
            let block = body.block_of(phi);
            for index in 0..body.preds(block).len() {
                let pred = body.preds(block)[index];
                let value = match dominators.is_reachable(pred) {
                    true => self.value_leaving(body, self.site_above(dominators, pred), ty),
                    false => body.cx().poison(ty),
                };
                body.add_incoming(phi, value, pred);
            }
            body.set_name(phi, name);
            unfilled += 1;
        }
    }

    fn value_leaving(&mut self, body: &mut Body, site: usize, ty: Type) -> Value {
        match self.sites[site] {
            Site { last_write: None, is_join: true, .. } => self.phi_at(body, site, ty),
            Site { last_write, .. } => written_value(body, last_write, ty),
        }
    }

    fn phi_at(&mut self, body: &mut Body, site: usize, ty: Type) -> Value {
        let Site { block, phi, .. } = &mut self.sites[site];
        let make = || {
            let phi = body.add_phi(*block, ty);
            self.phis.push(phi);
            phi
        };
        (*phi.get_or_insert_with(make)).into()
    }
}

#[inline]
fn written_value(body: &Body, write: Option<Inst>, ty: Type) -> Value {
    match write {
        Some(store) if body.opcode(store) == Opcode::Store => body.operand(store, 0),
        _ => body.cx().undef(ty),
    }
}

#[inline]
fn replace_load(body: &mut Body, load: Inst, value: Value) {
    // Only unreachable code can store a load's own result before it.
    if value == load.into() { body.erase_and_poison_uses(load) } else { body.replace_and_erase(load, value) }
}

/// The one value that a phi merges. `undef` may stand for a value that is everywhere and never poison.
fn only_value(body: &Body, phi: Inst) -> Option<Value> {
    let (mut only, mut undefined) = (None, None);
    for value in body.incoming_values(phi).filter(|value| *value != phi.into()) {
        if body.cx().is_undef_or_poison(value) {
            undefined = undefined.filter(|_| body.cx().is_poison(value)).or(Some(value));
        } else if *only.get_or_insert(value) != value {
            return None;
        }
    }
    let is_everywhere = |value: Value| match value.as_inst() {
        Some(inst) => body.opcode(inst) == Opcode::Alloca && body.block_of(inst) == body.entry(),
        None => value.is_const() && body.cx().const_operands(value).is_empty(),
    };
    only.map_or(undefined, |value| (undefined.is_none() || is_everywhere(value)).then_some(value))
}

/// Replaces each `#dbg_declare` of an alloca by a `#dbg_value` at every store and new phi.
fn describe_values(body: &mut Body, alloca: Inst, phis: &[Inst]) {
    untrack_assignments(body, alloca);
    for id in body.records_naming(alloca) {
        let Some(declare) = body.remove_record(id).filter(|record| record.kind == RecordKind::Declare) else {
            continue;
        };
        let Some(expression) = expression_of_content(body.cx(), declare.expression) else { continue };
        let loc = DebugLoc::line_zero(declare.loc.scope, declare.loc.inlined_at);
        let template = DebugRecord { kind: RecordKind::Value, expression, loc, ..declare };
        let describing = |value: Value| DebugRecord { values: SmallVec::from([value]), ..template };
        let mut cursor = body.first_use(alloca);
        while let Some(slot) = cursor {
            let user = body.user(slot);
            if body.opcode(user) == Opcode::Store {
                body.add_record(user, describing(body.operand(user, 0)));
            }
            cursor = body.next_use(slot);
        }
        for &phi in phis {
            if let Some(point) = body.insertion_point(body.block_of(phi)) {
                body.add_record_first(point, describing(phi.into()));
            }
        }
    }
}

/// Given how a variable's address follows from an alloca's, how the variable follows from the alloca's content.
fn expression_of_content(cx: &Context, of_address: Md) -> Option<Md> {
    let elements = cx.expression_elements(of_address);
    match elements[..] {
        [] | [op::LLVM_FRAGMENT, _, _] => Some(of_address),
        [op::DEREF, ref rest @ ..] => {
            let fragment = expression_operations(rest).find(|operation| operation[0] == op::LLVM_FRAGMENT);
            let mut moved = ExpressionElements::from(rest);
            moved.insert(rest.len() - fragment.map_or(0, <[u64]>::len), op::DEREF);
            (!rest.contains(&op::STACK_VALUE)).then(|| cx.md_expression(&moved))
        }
        _ => None,
    }
}
