//! Removing loads whose value is known on all paths, or on all but one.

use ferropt_analysis::Query;
use ferropt_analysis::alias::{Location, Origin};
use ferropt_ir::{Attr, Block, Body, Inst, MdKind, Opcode, Position, Value};
use ferropt_utils::merge;
use smallvec::SmallVec;

use super::Walk;
use super::search::{Finding, PassedLoad};
use super::source::Source;

/// A join with more predecessors than this is not searched.
const MAX_PREDS: usize = 100;
/// The most instructions that are copied to compute a pointer in a predecessor.
const POINTER_DEPTH: u32 = 5;

/// How many instructions at the start of a block are searched for a load.
const TWIN_BUDGET: usize = 24;

/// The nearest block at or above a load that has several predecessors.
struct Join {
    block: Block,
    location: Location,
    /// Whether the load is sure to run once the block is entered.
    is_anticipated: bool,
    /// Whether a branch between the two can lead elsewhere.
    is_conditional: bool,
}

impl Walk<'_> {
    pub(super) fn visit_load(&mut self, body: &mut Body, load: Inst) {
        let Some(index) = self.ssa.index_of(load) else { return };
        let (op, location) = (body.op(load), self.aa.location(body, load));
        let mut passed = PassedLoad::of(body, load, location.address.root);
        if op.is_unordered()
            && (self.blocks[self.values.block].follows_header || self.may_have_source(body, &location))
            && let Some(value) = self.find_value(body, load, location, index)
        {
            // The value may now be poison where this load's was, but a later load's is not.
            passed = if may_make_poison(body, load) { PassedLoad::USELESS } else { PassedLoad { value, ..passed } };
            self.values.replace(body, load, value);
            self.loads_removed += 1;
        }
        self.loads[index] = passed;
        self.footprints.add(&location);
    }

    /// False for most loads: those of bytes that nothing has named yet.
    #[inline]
    fn may_have_source(&self, body: &Body, location: &Location) -> bool {
        self.footprints.may_overlap(location)
            || location.object().origin <= Origin::Allocation
            || location.address.variables().any(|value| body.def(value, Opcode::Phi).is_some())
    }

    fn find_value(&mut self, body: &mut Body, load: Inst, location: Location, index: usize) -> Option<Value> {
        self.search.restart(self.aa.is_constant(&location));
        let mut join = Join { block: self.values.block, location, is_anticipated: true, is_conditional: false };
        let mut end = index;
        loop {
            match self.scan(body, load, &join.location, join.block, end) {
                Finding::Source(source) => return Some(self.materialize(body, load, source, load)),
                Finding::Untouched => join.is_anticipated &= !self.blocks[join.block].may_stop,
                _ => return None,
            }
            let Some(pred) = body.single_pred(join.block) else { break };
            join.location = self.aa.translate(body, &join.location, pred, join.block)?;
            join.is_conditional |= body.jump_target(pred).is_none();
            (join.block, end) = (pred, self.ssa.range(pred).end);
            if self.search.is_exhausted() {
                return None;
            }
        }
        (1..=MAX_PREDS).contains(&body.preds(join.block).len()).then_some(())?;
        self.merge_at(body, load, &join)
    }

    /// The load's value as a phi of what the predecessors of the join know, with a new load in at most one.
    fn merge_at(&mut self, body: &mut Body, load: Inst, join: &Join) -> Option<Value> {
        let preds: SmallVec<Block, 8> = body.preds(join.block).into();
        let mut lacking = None;
        for &pred in &preds {
            if self.is_edge_live(pred, join.block) {
                let there = self.aa.translate(body, &join.location, pred, join.block)?;
                let is_searched =
                    self.values.order.is_retreating_edge(pred, join.block) || self.may_have_source(body, &there);
                if !(is_searched && self.is_available(body, load, (pred, there), (join.block, &join.location)))
                    && (lacking.replace(pred).is_some() || !self.may_insert_load(body, load, join, pred))
                {
                    return None;
                }
            }
        }
        let mut sources = self.search.found.iter().filter_map(|entry| entry.1);
        match (lacking, sources.next()) {
            (None, Some(only)) if sources.all(|source| source == only) => {
                return Some(self.materialize(body, load, only, load));
            }
            (None, None) => return None,
            _ if self.search.found.is_empty() => return None,
            _ => {}
        }
        let twin = lacking.and_then(|pred| self.twin_on_other_side(body, load, join, pred));
        let inserted = match lacking {
            Some(pred) => Some((pred, self.insert_load(body, load, join, pred, twin.is_some())?)),
            None => None,
        };

        let ty = body.ty(load);
        let phi = body.add_phi(join.block, ty);
        body.set_name(phi, body.name(load));
        self.updater.start(ty, body.name(load));
        for index in 0..self.search.found.len() {
            let (block, source) = self.search.found[index];
            if !self.updater.is_defined(block) {
                let value =
                    source.map_or(phi.into(), |source| self.materialize(body, load, source, body.terminator(block)));
                self.updater.define(block, value);
            }
        }
        for &pred in &preds {
            let value = match inserted {
                Some((block, inserted)) if block == pred => inserted.into(),
                _ if self.is_edge_live(pred, join.block) => self.updater.value_at_end(body, pred),
                _ => body.cx().poison(ty),
            };
            body.add_incoming(phi, value, pred);
        }
        if let Some((twin, (_, hoisted))) = twin.zip(inserted) {
            merge::absorb(body, hoisted, twin, true);
            self.loads[self.ssa.index_of(twin).expect("the twin is an access")] =
                PassedLoad::of(body, hoisted, self.aa.location(body, hoisted).address.root);
            self.values.replace(body, twin, hoisted.into());
        }
        self.new_phis.push(phi);
        self.new_phis.extend(self.updater.new_phis());
        Some(self.fold_phi(body, phi).or_else(|| self.values.merge_phi(body, phi)).unwrap_or(phi.into()))
    }

    fn materialize(&mut self, body: &mut Body, load: Inst, source: Source, before: Inst) -> Value {
        let ty = body.ty(load);
        if let Source::Loaded(earlier, _) = source {
            if source.value(body, ty).is_some() {
                merge::absorb(body, earlier, load, false);
            } else if may_make_poison(body, earlier) {
                merge::drop_poison(body, earlier);
            }
        }
        let first_new = Inst::from_index(body.inst_bound());
        let value = source.materialize(self.values.env.cx, body, before, ty);
        if before == load && first_new.index() < body.inst_bound() {
            self.first_cast = Some(first_new);
        }
        value
    }

    /// Whether the load may move to the edge from `pred`, so that no path runs more loads than before.
    fn may_insert_load(&self, body: &Body, load: Inst, join: &Join, pred: Block) -> bool {
        let env = self.values.env;
        // Code on a critical back edge would cost the loop a jump.
        let fits = body.jump_target(pred).is_some()
            || !self.values.order.is_retreating_edge(pred, join.block) && self.can_split(body, pred, join.block);
        self.options.load_pre
            && fits
            && !join.is_conditional
            && !env.has(Attr::SanitizeAddress)
            && !env.has(Attr::SanitizeHwAddress)
            && (join.is_anticipated || Query::new(env, body).is_safe_to_speculate(load))
    }

    /// The same load at the start of the other successor of `pred`. One load before the branch can then serve both.
    fn twin_on_other_side(&self, body: &Body, load: Inst, join: &Join, pred: Block) -> Option<Inst> {
        let (env, (_, if_true, if_false)) = (self.values.env, body.conditional_branch(pred)?);
        let other = if if_true == join.block { if_false } else { if_true };
        (body.single_pred(other) == Some(pred) && body.op(load).is_simple() && join.is_anticipated).then_some(())?;

        let pointer = body.value_on_edge(body.operand(load, 0), pred, join.block);
        self.defined_below(body, pointer, other).is_none().then_some(())?;

        let mut harmless = body.insts(other).take(TWIN_BUDGET).take_while(|&inst| !env.has_side_effects(body, inst));
        harmless.find(|&inst| {
            body.opcode(inst) == Opcode::Load
                && body.ty(inst) == body.ty(load)
                && body.op(inst).is_simple()
                && self.ssa.index_of(inst).is_some()
                && body.operand(inst, 0) == pointer
        })
    }

    fn insert_load(
        &mut self,
        body: &mut Body,
        load: Inst,
        join: &Join,
        pred: Block,
        serves_both_sides: bool,
    ) -> Option<Inst> {
        let pointer = body.operand(load, 0);
        self.can_compute_on_edge(body, pointer, join.block, POINTER_DEPTH).then_some(())?;
        let position = match serves_both_sides {
            true => Position::Before(body.terminator(pred)),
            false => self.position_on_edge(body, pred, join.block),
        };
        let pointer = self.compute_on_edge(body, pointer, (pred, join.block), position);
        let copy = body.duplicate(load, &[pointer]);
        body.insert(copy, position);
        if !join.is_anticipated {
            merge::speculate(body, copy);
        }
        // The declarations of its alias scopes may come later than the copy does.
        let is_positional = |kind| matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS | MdKind::ACCESS_GROUP);
        let kept = body.cx().retain_attachments(body.metadata(copy), |kind| !is_positional(kind));
        body.set_metadata(copy, kept);
        self.loads_inserted += 1;
        Some(copy)
    }

    /// The instruction that `value` is, if it comes at or after the start of `join`.
    fn defined_below(&self, body: &Body, value: Value, join: Block) -> Option<Inst> {
        value.as_inst().filter(|&inst| !self.values.order.strictly_dominates(body.block_of(inst), join))
    }

    fn can_compute_on_edge(&self, body: &Body, value: Value, join: Block, depth: u32) -> bool {
        let Some(inst) = self.defined_below(body, value, join) else { return true };
        match body.opcode(inst) {
            Opcode::Phi => body.block_of(inst) == join,
            opcode => {
                (opcode == Opcode::Gep || opcode.is_cast() || opcode.is_int_binary() && !opcode.is_division())
                    && depth > 0
                    && body
                        .operands(inst)
                        .iter()
                        .all(|&operand| self.can_compute_on_edge(body, operand, join, depth - 1))
            }
        }
    }

    fn compute_on_edge(&mut self, body: &mut Body, value: Value, edge: (Block, Block), position: Position) -> Value {
        let Some(inst) = self.defined_below(body, value, edge.1) else { return value };
        if body.is_phi(inst) {
            return body.incoming_value(inst, edge.0);
        }
        let mut operands = body.operands_vec(inst);
        for operand in &mut operands {
            *operand = self.compute_on_edge(body, *operand, edge, position);
        }
        if let Some(existing) = self.find_at_end(body, inst, &operands, edge.0) {
            self.reuse(body, existing, inst);
            return existing;
        }
        let copy = body.duplicate(inst, &operands);
        body.insert(copy, position);
        copy.into()
    }
}

/// Whether an attachment can turn the loaded value into poison, without that being undefined behaviour.
fn may_make_poison(body: &Body, load: Inst) -> bool {
    let has = |kind| body.attachment(load, kind).is_some();
    (has(MdKind::RANGE) || has(MdKind::NONNULL) || has(MdKind::ALIGN)) && !has(MdKind::NOUNDEF)
}
