//! Source locations and debug records. They stand beside the code: they are not uses, take no instruction ids and
//! change no version, so `-g` cannot change a decision.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Body, Position, RecordId};
use crate::{Block, DebugLoc, IdMap, Inst, Md, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum RecordKind {
    Value,
    Declare,
    DeclareValue,
    Assign { id: Md, address_expression: Md },
    Label,
}

/// A `#dbg_value` or one of its kin.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct DebugRecord {
    pub kind: RecordKind,
    /// The variable, or the label.
    pub variable: Md,
    pub expression: Md,
    pub loc: DebugLoc,
    /// The location, followed for `#dbg_assign` by the address. An empty `!{}` is a [`Value::metadata`].
    pub values: SmallVec<Value, 2>,
    /// Whether the location is a `!DIArgList`, of any length; otherwise it is one value, or none for a label.
    pub is_list: bool,
}

impl DebugRecord {
    /// The values without the address of a `#dbg_assign`.
    pub fn location(&self) -> &[Value] {
        &self.values[..self.values.len() - usize::from(matches!(self.kind, RecordKind::Assign { .. }))]
    }
}

#[derive(Clone)]
struct Slot {
    /// `None` once removed; it then stays in its list.
    record: Option<DebugRecord>,
    /// The next record, or after the last one where the list stands: whole lists then move in constant time.
    next: Result<RecordId, Position>,
}

/// The first and the last record.
type List = Option<(RecordId, RecordId)>;

#[derive(Clone, Default)]
pub(super) struct DebugInfo {
    pub(super) locs: Vec<DebugLoc>,
    /// Indexed by id, less one.
    slots: Vec<Slot>,
    before: IdMap<Inst, List>,
    /// Records that wait for an instruction to be appended to their block.
    trailing: FxHashMap<Block, List>,
    /// For each local value, records that name it or once did.
    naming: FxHashMap<Value, SmallVec<RecordId, 2>>,
}

impl DebugInfo {
    /// Makes room for the first records of a body.
    pub(super) fn reserve_records(&mut self, count: usize, inst_bound: usize) {
        self.slots.reserve_exact(count);
        self.before.reset(inst_bound);
    }

    /// For a body whose instructions are these, numbered from 1.
    pub(super) fn reordered(&self, order: &[Inst], rename: impl Fn(Value) -> Value) -> Box<Self> {
        let mut new = Box::<Self>::default();
        if !self.locs.is_empty() {
            let locs = order.iter().map(|old| self.locs.get(old.index()).copied().unwrap_or(DebugLoc::NONE));
            new.locs = [DebugLoc::NONE].into_iter().chain(locs).collect();
        }
        if self.slots.is_empty() {
            return new;
        }
        let slots_before = |old: Inst| {
            let slot = |id: RecordId| &self.slots[id.index() - 1];
            std::iter::successors(self.before[old].map(|list| slot(list.0)), move |it| it.next.ok().map(slot))
        };
        new.reserve_records(self.slots.iter().filter(|slot| slot.record.is_some()).count(), order.len() + 1);
        for (&old, index) in order.iter().zip(1..) {
            for mut record in slots_before(old).filter_map(|slot| slot.record.clone()) {
                record.values.iter_mut().for_each(|value| *value = rename(*value));
                new.append(Position::Before(Inst::from_index(index)), record);
            }
        }
        new
    }

    fn create(&mut self, position: Position, record: DebugRecord) -> RecordId {
        self.slots.push(Slot { record: None, next: Err(position) });
        let id = RecordId::from_index(self.slots.len());
        self.store(id, record);
        id
    }

    fn append(&mut self, position: Position, record: DebugRecord) -> RecordId {
        let (id, standing) = (self.create(position, record), self.take(position));
        self.join(standing, Some((id, id)), position);
        id
    }

    fn slot(&mut self, id: RecordId) -> &mut Slot {
        &mut self.slots[id.index() - 1]
    }

    fn list(&self, position: Position) -> List {
        match position {
            Position::Before(inst) => self.before[inst],
            Position::End(block) => *self.trailing.get(&block)?,
        }
    }

    fn take(&mut self, position: Position) -> List {
        self.list(position)?;
        match position {
            Position::Before(inst) => self.before[inst].take(),
            Position::End(block) => self.trailing.remove(&block)?,
        }
    }

    /// Stands `first` and then `second` at a position.
    fn join(&mut self, first: List, second: List, position: Position) {
        if let (Some(first), Some(second)) = (first, second) {
            self.slot(first.1).next = Ok(second.0);
        }
        let (Some(head), Some(tail)) = (first.or(second), second.or(first)) else { return };
        self.slot(tail.1).next = Err(position);
        match position {
            Position::Before(inst) => self.before[inst] = Some((head.0, tail.1)),
            Position::End(block) => _ = self.trailing.insert(block, Some((head.0, tail.1))),
        }
    }

    fn store(&mut self, id: RecordId, record: DebugRecord) {
        for &value in record.values.iter().filter(|value| value.is_local()) {
            let naming = self.naming.entry(value).or_default();
            if naming.last() != Some(&id) {
                naming.push(id);
            }
        }
        self.slot(id).record = Some(record);
    }
}

impl Body {
    /// Whether any instruction has had a location or a record.
    #[inline]
    pub fn has_debug_info(&self) -> bool {
        self.debug.is_some()
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        self.debug.as_ref().is_some_and(|debug| !debug.slots.is_empty())
    }

    /// Drops all locations and records.
    pub fn strip_debug_info(&mut self) {
        self.debug = None;
    }

    #[inline]
    pub fn loc(&self, inst: Inst) -> DebugLoc {
        self.debug.as_ref().and_then(|debug| debug.locs.get(inst.index()).copied()).unwrap_or(DebugLoc::NONE)
    }

    #[inline]
    pub fn set_loc(&mut self, inst: Inst, loc: DebugLoc) {
        if self.debug.is_some() || !loc.is_none() {
            let locs = &mut self.debug.get_or_insert_default().locs;
            if inst.index() >= locs.len() {
                locs.resize(self.insts.len(), DebugLoc::NONE);
            }
            locs[inst.index()] = loc;
        }
    }

    /// # Panics
    /// If the record was removed.
    #[inline]
    pub fn record(&self, id: RecordId) -> &DebugRecord {
        self.find_record(id).expect("the debug record exists")
    }

    #[inline]
    fn find_record(&self, id: RecordId) -> Option<&DebugRecord> {
        self.debug.as_ref()?.slots[id.index() - 1].record.as_ref()
    }

    /// The records just before an instruction, in order.
    #[inline]
    pub fn records_at<P: Into<Position>>(&self, position: P) -> impl Iterator<Item = RecordId> + use<'_, P> {
        let first = self.debug.as_ref().and_then(|debug| debug.list(position.into())).map(|list| list.0);
        let next = |id: &RecordId| self.debug.as_ref()?.slots[id.index() - 1].next.ok();
        std::iter::successors(first, next).filter(|id| self.find_record(*id).is_some())
    }

    /// Where a record stands. It takes time in the number of records that follow it there.
    pub fn record_position(&self, mut id: RecordId) -> Position {
        let slots = &self.debug.as_ref().expect("the debug record exists").slots;
        loop {
            match slots[id.index() - 1].next {
                Ok(next) => id = next,
                Err(position) => return position,
            }
        }
    }

    /// The records that name a local value, in the order of their ids.
    #[inline]
    pub fn records_naming(&self, value: impl Into<Value>) -> SmallVec<RecordId, 2> {
        let value = value.into();
        let Some(naming) = self.debug.as_ref().and_then(|debug| debug.naming.get(&value)) else {
            return SmallVec::new();
        };
        let mut ids = naming.clone();
        ids.retain(|id| self.find_record(*id).is_some_and(|record| record.values.contains(&value)));
        ids.sort_unstable_by_key(|id| id.index());
        ids.dedup();
        ids
    }

    /// Adds a record after those that stand at a position, which must not be before a phi or an exception pad.
    pub fn add_record(&mut self, position: impl Into<Position>, record: DebugRecord) -> RecordId {
        self.debug.get_or_insert_default().append(position.into(), record)
    }

    /// Adds a record before those that stand at a position.
    pub fn add_record_first(&mut self, position: impl Into<Position>, record: DebugRecord) -> RecordId {
        let (position, debug) = (position.into(), self.debug.get_or_insert_default());
        let (id, standing) = (debug.create(position, record), debug.take(position));
        debug.join(Some((id, id)), standing, position);
        id
    }

    pub fn set_record(&mut self, id: RecordId, record: DebugRecord) {
        self.debug.get_or_insert_default().store(id, record);
    }

    pub fn remove_record(&mut self, id: RecordId) -> Option<DebugRecord> {
        self.debug.as_mut()?.slot(id).record.take()
    }

    pub fn remove_records_at(&mut self, position: impl Into<Position>) {
        let Some(debug) = &mut self.debug else { return };
        let mut cursor = debug.take(position.into()).map(|list| list.0);
        while let Some(id) = cursor {
            debug.slot(id).record = None;
            cursor = debug.slot(id).next.ok();
        }
    }

    /// Moves all records of one position to before those of another, in constant time.
    pub fn move_records(&mut self, from: impl Into<Position>, to: impl Into<Position>) {
        let Some(debug) = &mut self.debug else { return };
        if let Some(moved) = debug.take(from.into()) {
            let to = to.into();
            let standing = debug.take(to);
            debug.join(Some(moved), standing, to);
        }
    }

    /// Makes the records that name a local value name another. [`Body::replace_all_uses`] does this itself.
    pub fn replace_in_records(&mut self, old: Value, new: Value) {
        let Some(debug) = &mut self.debug else { return };
        let Some(mut ids) = debug.naming.remove(&old) else { return };
        for &id in &ids {
            for value in debug.slot(id).record.iter_mut().flat_map(|record| &mut record.values) {
                if *value == old {
                    *value = new;
                }
            }
        }
        if new.is_local() {
            debug.naming.entry(new).or_default().append(&mut ids);
        }
    }

    pub(super) fn forget_in_records(&mut self, inst: Inst) {
        if self.debug.as_ref().is_some_and(|debug| debug.naming.contains_key(&inst.into())) {
            self.salvage_records(inst);
            self.replace_in_records(inst.into(), self.cx.poison(self.ty(inst)));
        }
    }

    pub(super) fn map_record_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        let Some(debug) = &mut self.debug else { return };
        debug.naming.clear();
        for id in (1..=debug.slots.len()).map(RecordId::from_index) {
            if let Some(mut record) = debug.slot(id).record.take() {
                record.values.iter_mut().for_each(|value| *value = map(*value));
                debug.store(id, record);
            }
        }
    }
}
