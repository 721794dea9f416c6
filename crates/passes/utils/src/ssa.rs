//! Rebuilds SSA form for one variable that has several definitions.
//!
//! A query searches backwards until it meets blocks whose value is known. If the blocks that it passed form no cycle,
//! each takes its predecessors' value, or a phi if they differ. Otherwise [`Flow`] says where different values meet.
//! No phi is made that has only one value, and nothing recurses.

use ferropt_analysis::flow::{Flow, Origin};
use ferropt_ir::{Block, Body, IdMap, Inst, Symbol, Type, Use, Value};
use smallvec::SmallVec;

/// How many phis of a block are compared with one that is about to be made.
const REUSE_BUDGET: usize = 8;
/// How many blocks a debug record looks back for its value.
const RECORD_BUDGET: usize = 32;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The other fields mean nothing unless this is the updater's.
    generation: u32,
    is_defined: bool,
    /// `None` while the search is under way.
    at_end: Option<Value>,
    /// Kept only for blocks with a definition.
    at_start: Option<Value>,
    /// The index in the region of the current query, or [`OPEN`].
    number: u32,
}

const OPEN: u32 = u32::MAX;

/// Call [`SsaUpdater::start`], give all definitions, then ask. The CFG must not change in between.
#[derive(Default)]
pub struct SsaUpdater {
    ty: Option<Type>,
    name: Symbol,
    generation: u32,
    entries: IdMap<Block, Entry>,
    /// The blocks of unknown value that the current query passed, each after its predecessors except round cycles.
    region: Vec<Block>,
    stack: Vec<(Block, usize)>,
    new_phis: Vec<Inst>,
    blocks_searched: usize,
}

impl SsaUpdater {
    /// Turns to another variable, in constant time. New phis get its name.
    pub fn start(&mut self, ty: Type, name: Symbol) {
        (self.ty, self.name) = (Some(ty), name);
        self.generation += 1;
        self.new_phis.clear();
    }

    /// Sets the value at the end of a block.
    pub fn define(&mut self, block: Block, value: impl Into<Value>) {
        let generation = self.generation;
        self.entries[block] = Entry { generation, is_defined: true, at_end: Some(value.into()), ..Entry::default() };
    }

    pub fn is_defined(&self, block: Block) -> bool {
        self.entry(block).is_some_and(|entry| entry.is_defined)
    }

    /// The work of all queries so far, for callers that have a budget.
    pub fn blocks_searched(&self) -> usize {
        self.blocks_searched
    }

    /// The phis made for the current variable.
    pub fn new_phis(&self) -> &[Inst] {
        &self.new_phis
    }

    #[inline]
    fn entry(&self, block: Block) -> Option<&Entry> {
        Some(&self.entries[block]).filter(|entry| entry.generation == self.generation)
    }

    /// The value at the end of a block, if it was defined or an earlier query found it.
    #[inline]
    pub fn known_value(&self, block: Block) -> Option<Value> {
        self.entry(block)?.at_end
    }

    fn ty(&self) -> Type {
        self.ty.expect("the updater was started")
    }

    /// Paths on which nothing is defined bring `poison`.
    pub fn value_at_end(&mut self, body: &mut Body, block: Block) -> Value {
        if self.entry(block).is_none() {
            if self.find_region(body, block) {
                self.solve_with_cycles(body);
            } else {
                for index in 0..self.region.len() {
                    let member = self.region[index];
                    self.entries[member].at_end = Some(self.join(body, member));
                }
            }
        }
        self.solved(block)
    }

    /// The value before the block's own definition, if it has one.
    pub fn value_at_start(&mut self, body: &mut Body, block: Block) -> Value {
        if !self.is_defined(block) {
            return self.value_at_end(body, block);
        }
        if let Some(value) = self.entries[block].at_start {
            return value;
        }
        for index in 0..body.preds(block).len() {
            self.value_at_end(body, body.preds(block)[index]);
        }
        let value = self.join(body, block);
        *self.entries[block].at_start.insert(value)
    }

    /// A user that is no phi is taken to come before its block's definition.
    pub fn rewrite_use(&mut self, body: &mut Body, slot: Use) {
        let block = body.use_block(slot);
        let is_phi = body.is_phi(body.user(slot));
        let value = if is_phi { self.value_at_end(body, block) } else { self.value_at_start(body, block) };
        body.set_use(slot, value);
    }

    /// Rewrites the uses and the debug records of an instruction that are not in its own block.
    pub fn rewrite_uses_outside(&mut self, body: &mut Body, inst: Inst) {
        let home = body.block_of(inst);
        let slots: SmallVec<Use, 16> = body.uses(inst).filter(|slot| body.use_block(*slot) != home).collect();
        for slot in slots {
            self.rewrite_use(body, slot);
        }
        self.rewrite_records_outside(body, inst);
    }

    /// Records get a value that exists already, or none: they must not cause a phi.
    pub fn rewrite_records_outside(&self, body: &mut Body, inst: Inst) {
        let home = body.block_of(inst);
        for id in body.records_naming(inst) {
            let block = body.block_at(body.record_position(id));
            if block != home {
                let new = self.peek_at_start(body, block).unwrap_or_else(|| body.cx().poison(self.ty()));
                let mut record = body.record(id).clone();
                record.values.iter_mut().filter(|value| **value == inst.into()).for_each(|value| *value = new);
                body.set_record(id, record);
            }
        }
    }

    fn peek_at_start(&self, body: &Body, block: Block) -> Option<Value> {
        let own = self.entry(block).and_then(|entry| if entry.is_defined { entry.at_start } else { entry.at_end });
        let above = std::iter::successors(body.single_pred(block), |block| body.single_pred(*block));
        own.or_else(|| above.take(RECORD_BUDGET).find_map(|block| self.known_value(block)))
    }

    #[inline]
    fn solved(&self, block: Block) -> Value {
        self.entries[block].at_end.expect("the block was solved")
    }

    /// Returns whether the region has a cycle.
    fn find_region(&mut self, body: &Body, start: Block) -> bool {
        let open = Entry { generation: self.generation, number: OPEN, ..Entry::default() };
        let mut has_cycle = false;
        self.region.clear();
        self.entries[start] = open;
        self.stack.push((start, 0));
        while let Some((block, next)) = self.stack.last_mut() {
            if let Some(&pred) = body.preds(*block).get(*next) {
                *next += 1;
                if let Some(entry) = self.entry(pred) {
                    has_cycle |= entry.number == OPEN;
                } else if body.preds(pred).is_empty() {
                    self.entries[pred] = Entry { at_end: Some(body.cx().poison(self.ty())), number: 0, ..open };
                } else {
                    self.entries[pred] = open;
                    self.stack.push((pred, 0));
                }
            } else {
                self.entries[*block].number = self.region.len() as u32;
                self.region.push(*block);
                self.stack.pop();
            }
        }
        self.blocks_searched += self.region.len();
        has_cycle
    }

    /// The value at the start of a block whose predecessors are solved.
    fn join(&mut self, body: &mut Body, block: Block) -> Value {
        let mut values = body.preds(block).iter().map(|pred| self.solved(*pred));
        let Some(first) = values.next() else { return body.cx().poison(self.ty()) };
        if values.all(|value| value == first) {
            return first;
        }
        let fits = |phi: &Inst| {
            body.flags(*phi).is_empty()
                && body.incoming(*phi).len() == body.preds(block).len()
                && body.incoming(*phi).all(|(value, pred)| self.known_value(pred) == Some(value))
        };
        if let Some(phi) = body.phis(block).take(REUSE_BUDGET).find(fits) {
            return phi.into();
        }
        let phi = self.add_phi(body, block);
        self.fill(body, phi);
        phi.into()
    }

    fn add_phi(&mut self, body: &mut Body, block: Block) -> Inst {
        let phi = body.add_phi(block, self.ty());
        body.set_name(phi, self.name);
        self.new_phis.push(phi);
        phi
    }

    fn fill(&self, body: &mut Body, phi: Inst) {
        let block = body.block_of(phi);
        for index in 0..body.preds(block).len() {
            let pred = body.preds(block)[index];
            body.add_incoming(phi, self.solved(pred), pred);
        }
    }

    fn solve_with_cycles(&mut self, body: &mut Body) {
        let only = {
            let preds = self.region.iter().flat_map(|member| body.preds(*member));
            let mut known = preds.filter_map(|pred| self.entries[*pred].at_end);
            let first = known.next().unwrap_or_else(|| body.cx().poison(self.ty()));
            known.all(|value| value == first).then_some(first)
        };
        if only.is_some() {
            self.region.iter().for_each(|member| self.entries[*member].at_end = only);
            return;
        }
        let mut flow = Flow::new(self.region.len());
        for (to, &member) in self.region.iter().enumerate() {
            for &pred in body.preds(member) {
                let entry = self.entries[pred];
                flow.add(to, entry.at_end.map_or(Origin::Node(entry.number as usize), Origin::Value));
            }
        }
        let origins = flow.origins();
        let first_new = self.new_phis.len();
        for node in (0..origins.len()).filter(|node| origins[*node] == Some(Origin::Node(*node))) {
            let phi = self.add_phi(body, self.region[node]);
            self.entries[self.region[node]].at_end = Some(phi.into());
        }
        for (&member, origin) in self.region.iter().zip(origins) {
            self.entries[member].at_end = Some(match origin {
                Some(Origin::Value(value)) => value,
                Some(Origin::Node(join)) => self.solved(self.region[join]),
                None => body.cx().poison(self.ty()),
            });
        }
        self.new_phis[first_new..].iter().for_each(|phi| self.fill(body, *phi));
    }
}
