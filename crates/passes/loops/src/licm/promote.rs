//! Keeping in a register a location that the loop stores to.
//!
//! The location is loaded once before the loop. If nothing else in the loop reads it, and a store that might not have
//! happened could not be seen, it is stored once at each exit; otherwise the stores stay and only the loads go.

use ferropt_analysis::Query;
use ferropt_analysis::alias::{Location, Origin};
use ferropt_ir::{Align, Block, Body, DebugLoc, Inst, Md, MdKind, MdSet, Op, Opcode, Symbol, Type, Value};
use ferropt_utils::ssa::SsaUpdater;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Mover;

/// The most exits that get a store.
const MAX_EXITS: usize = 32;

/// The loads and stores of one location in a loop.
struct Group {
    pointer: Value,
    ty: Type,
    accesses: SmallVec<Inst, 8>,
    /// Whether something that is not among the accesses may read the location.
    is_read_by_others: bool,
}

/// The address and the type of a plain load or store.
fn plain_access(body: &Body, inst: Inst) -> Option<(Value, Type)> {
    match *body.operands(inst) {
        [pointer] if body.opcode(inst) == Opcode::Load => Some((pointer, body.ty(inst))),
        [value, pointer] if body.opcode(inst) == Opcode::Store => Some((pointer, body.ty(value))),
        _ => None,
    }
    .filter(|_| body.op(inst).is_simple())
}

fn is_store(body: &Body, inst: Inst) -> bool {
    body.opcode(inst) == Opcode::Store
}

impl Mover<'_, '_> {
    /// Returns how many locations were promoted.
    pub(super) fn promote(&mut self, body: &mut Body, ssa: &mut SsaUpdater, speculates: bool) -> usize {
        let is_candidate =
            |&store: &Inst| plain_access(body, store).is_some_and(|access| self.is_invariant(body, access.0));
        let mut stores: SmallVec<Inst, 8> = self.survey.writers.iter().copied().filter(is_candidate).collect();
        stores.sort_unstable();
        let mut tried = FxHashSet::default();
        let mut promoted = 0;
        for store in stores {
            if body.is_placed(store)
                && tried.insert(body.operand(store, 1))
                && let Some(group) = self.gather(body, store)
            {
                promoted += usize::from(self.try_promote(body, ssa, group, speculates));
            }
        }
        promoted
    }

    /// `None` if something else in the loop may write the location.
    fn gather(&mut self, body: &Body, store: Inst) -> Option<Group> {
        let (pointer, ty) = plain_access(body, store)?;
        let mut location = self.aliases.location(body, store).across(self.header);
        loop {
            let mut group = Group { pointer, ty, accesses: SmallVec::new(), is_read_by_others: false };
            self.classify(body, &location, &mut group)?;
            // The promises of one access say nothing of another that lacks them.
            let mut all_tags = group.accesses.iter().map(|&access| body.metadata(access));
            if location.tags.is_empty() || all_tags.all(|tags| self.have_same_promises(tags, location.tags)) {
                return Some(group);
            }
            let tbaa = common_tbaa(body, &group.accesses);
            let only_tbaa = self.env.cx.md_set(tbaa.map(|tag| (MdKind::TBAA, tag)).as_slice());
            if location.tags == only_tbaa {
                return Some(group);
            }
            location.tags = only_tbaa;
        }
    }

    fn have_same_promises(&self, first: MdSet, second: MdSet) -> bool {
        let cx = self.env.cx;
        let agree = |kind| cx.attachment(first, kind) == cx.attachment(second, kind);
        first == second || [MdKind::TBAA, MdKind::ALIAS_SCOPE, MdKind::NOALIAS].into_iter().all(agree)
    }

    fn classify(&mut self, body: &Body, location: &Location, group: &mut Group) -> Option<()> {
        let writers = self.survey.writers.len();
        for index in 0..writers + self.survey.readers.len() {
            let inst = if index < writers { self.survey.writers[index] } else { self.survey.readers[index - writers] };
            if !body.is_placed(inst) || self.is_invariant(body, inst.into()) {
                continue;
            }
            self.may_ask().then_some(())?;
            if self.is_member(body, inst, location, group) {
                group.accesses.push(inst);
                continue;
            }
            let effect = self.aliases.effect(body, inst, location);
            if effect.writes() {
                if index < writers {
                    self.survey.writers.swap(0, index);
                }
                return None;
            }
            group.is_read_by_others |= effect.reads();
        }
        Some(())
    }

    fn is_member(&mut self, body: &Body, inst: Inst, location: &Location, group: &Group) -> bool {
        plain_access(body, inst).is_some_and(|(pointer, ty)| {
            ty == group.ty
                && (pointer == group.pointer
                    || self.is_invariant(body, pointer) && {
                        let other = self.aliases.location(body, inst);
                        self.aliases.distance(body, location, &other) == Some(0)
                    })
        })
    }

    fn try_promote(&mut self, body: &mut Body, ssa: &mut SsaUpdater, mut group: Group, speculates: bool) -> bool {
        let jump = body.terminator(self.preheader);
        let is_sure = |access: Inst| self.survey.is_sure(access, self.id);
        let aligns = |sure_only: bool| {
            group
                .accesses
                .iter()
                .filter(move |&&access| !sure_only || is_sure(access))
                .map(|&access| body.op(access).align())
        };
        let sure_align = aligns(true).max();
        let readable_align = || {
            let (size, align) = (self.env.cx.store_size(group.ty)?, aligns(false).min()?);
            let query = Query::new(self.env, body).with_dom(self.dom).at(jump);
            (speculates && query.is_dereferenceable(group.pointer, size, align)).then_some(align)
        };
        let Some(align) = sure_align.or_else(readable_align) else { return false };
        let always_stores =
            group.accesses.iter().any(|&access| is_store(body, access) && self.precedes_exits(body, access));
        let sinks_stores = !group.is_read_by_others && self.may_store_at_exits(body, &group, always_stores);
        if !sinks_stores && group.accesses.iter().all(|&access| is_store(body, access)) {
            return false;
        }
        let tbaa = common_tbaa(body, &group.accesses);
        let initial = body.create(Op::load(group.ty, align), &[group.pointer]);
        body.insert(initial, jump);
        body.set_attachment(initial, MdKind::TBAA, tbaa.filter(|_| sure_align.is_some()));

        group.accesses.sort_by_key(|&access| (self.dom.rpo_index(body.block_of(access)), body.order_in_block(access)));
        ssa.start(group.ty, Symbol::EMPTY);
        ssa.define(self.preheader, initial);
        for &store in group.accesses.iter().filter(|&&access| is_store(body, access)) {
            ssa.define(body.block_of(store), body.operand(store, 0));
        }
        if sinks_stores {
            self.store_at_exits(body, ssa, &group, align, tbaa.filter(|_| always_stores));
        }
        replace_loads(body, ssa, &group.accesses);
        for &store in &group.accesses {
            if sinks_stores && is_store(body, store) {
                body.erase(store);
            }
        }
        if !body.has_uses(initial) {
            body.erase(initial);
        }
        self.aliases.forget();
        true
    }

    /// Whether a store has run by the time that the loop is left.
    fn precedes_exits(&self, body: &Body, store: Inst) -> bool {
        let dominates = |&exit: &Block| self.dom.dominates(body.block_of(store), exit);
        self.survey.is_sure(store, self.id)
            || self.survey.exits.as_ref().is_some_and(|exits| exits.iter().all(dominates))
    }

    fn may_store_at_exits(&mut self, body: &Body, group: &Group, always_stores: bool) -> bool {
        if self.survey.exits.as_ref().is_none_or(|exits| exits.is_empty() || exits.len() > MAX_EXITS) {
            return false;
        }
        let object = self.aliases.location(body, group.accesses[0]).object();
        // A store that the program did not make must not race with another thread's.
        let mut is_private =
            || object.origin.is_local() && self.aliases.is_writable(object) && !self.aliases.ever_escapes(body, object);
        let is_in_bounds = || {
            let (query, size) = (Query::new(self.env, body), self.env.cx.store_size(group.ty));
            size.is_some_and(|size| query.is_dereferenceable(group.pointer, size, Align::ONE))
        };
        // Only the dereferenceable bytes of a parameter are known to be writable.
        if !always_stores && !(is_private() && (object.origin != Origin::NoAliasParam || is_in_bounds())) {
            return false;
        }
        self.survey.unwinder.is_none_or(|unwinder| !self.aliases.is_visible_on_unwind(body, object, unwinder))
    }

    fn store_at_exits(&self, body: &mut Body, ssa: &mut SsaUpdater, group: &Group, align: Align, tbaa: Option<Md>) {
        let stores = group.accesses.iter().filter(|&&access| is_store(body, access));
        let loc = stores.map(|&store| body.loc(store)).reduce(|a, b| self.env.cx.merge_debug_locs(a, b));
        for &exit in self.survey.exits.iter().flatten() {
            let value = ssa.value_at_start(body, exit);
            let store = body.create(Op::store(align), &[value, group.pointer]);
            body.insert(store, body.insertion_point(exit).expect("the exits have room for code"));
            body.set_loc(store, loc.unwrap_or(DebugLoc::NONE));
            body.set_attachment(store, MdKind::TBAA, tbaa);
        }
    }
}

fn common_tbaa(body: &Body, accesses: &[Inst]) -> Option<Md> {
    let mut tags = accesses.iter().map(|&access| body.attachment(access, MdKind::TBAA));
    let first = tags.next()?;
    first.filter(|_| tags.all(|tag| tag == first))
}

/// `accesses` are in the order of the code. All values are found first, because a stored value may be one of the loads.
fn replace_loads(body: &mut Body, ssa: &mut SsaUpdater, accesses: &[Inst]) {
    let mut replacements: SmallVec<(Inst, Value), 8> = SmallVec::new();
    let mut last_store: Option<Inst> = None;
    for &access in accesses {
        let block = body.block_of(access);
        match last_store.filter(|&store| body.block_of(store) == block) {
            _ if is_store(body, access) => last_store = Some(access),
            Some(store) => replacements.push((access, body.operand(store, 0))),
            None => replacements.push((access, ssa.value_at_start(body, block))),
        }
    }
    let mut replaced: FxHashMap<Value, Value> = FxHashMap::default();
    for (load, value) in replacements {
        let value = replaced.get(&value).copied().unwrap_or(value);
        body.replace_and_erase(load, value);
        replaced.insert(load.into(), value);
    }
}
