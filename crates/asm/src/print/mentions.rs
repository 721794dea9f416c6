//! What a stretch of a module mentions that is defined apart from it: struct types, attribute groups and metadata.

use std::collections::hash_map::Entry;

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::metadata::NodeKind;
use ferropt_ir::{
    AttrList, AttrSet, Body, Context, DebugLoc, DebugRecord, Global, Id, IdSet, Inst, Md, MdKind, RecordKind, Type,
    Value,
};
use rustc_hash::FxHashMap;

/// An index into one of the context's tables.
#[derive(Clone, Copy)]
pub(super) struct Index(pub usize);

impl Id for Index {
    #[inline]
    fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy)]
pub(super) enum Mention {
    Metadata(Md),
    /// An index into [`Mentions::locations`].
    Location(u32),
}

/// Each list is in the order of first mention.
#[derive(Default)]
pub(super) struct Mentions {
    pub types: Vec<Type>,
    pub call_attrs: Vec<AttrSet>,
    pub metadata: Vec<Mention>,
    /// Each with an equal node that a loop id mentions, or `Md::NONE`.
    pub locations: Vec<(DebugLoc, Md)>,
    /// For each printed location of an instruction or a record, its index in `locations`.
    pub location_uses: Vec<u32>,
}

pub(super) struct Collector<'m> {
    cx: &'m Context,
    pub found: Mentions,
    seen_types: IdSet<Index>,
    seen_constants: IdSet<Index>,
    seen_attr_lists: IdSet<Index>,
    seen_attachments: IdSet<Index>,
    /// Of the current function only, since no other has its scopes.
    location_indices: FxHashMap<DebugLoc, u32>,
    pending: Vec<Value>,
}

impl<'m> Collector<'m> {
    pub fn new(cx: &'m Context) -> Self {
        Self {
            cx,
            found: Mentions::default(),
            seen_types: IdSet::default(),
            seen_constants: IdSet::default(),
            seen_attr_lists: IdSet::default(),
            seen_attachments: IdSet::default(),
            location_indices: FxHashMap::default(),
            pending: Vec::new(),
        }
    }

    pub fn global(&mut self, global: &Global) {
        self.ty(global.value_type);
        self.attr_types(global.attrs);
        global.operands().for_each(|operand| self.value(operand));
        global.metadata.iter().for_each(|&(_, md)| self.metadata(md));
    }

    pub fn body(&mut self, body: &Body) {
        self.location_indices.clear();
        self.location_indices.shrink_to(4 * body.inst_count());
        let has_records = body.has_records();
        for block in body.blocks() {
            for inst in body.insts(block) {
                if has_records {
                    body.records_at(inst).for_each(|id| self.record(body.record(id)));
                }
                self.inst(body, inst);
            }
        }
    }

    #[inline]
    fn inst(&mut self, body: &Body, inst: Inst) {
        let op = body.op(inst);
        self.ty(op.ty);
        body.operands(inst).iter().for_each(|&operand| self.value(operand));
        self.ty(op.inner_type);
        if op.opcode.is_call() && self.seen_attr_lists.insert(Index(op.attrs().index() as usize)) {
            self.attr_types(op.attrs());
            self.found.call_attrs.push(self.cx.attr_set_at(op.attrs(), AttrPos::Function));
        }
        let loc = body.loc(inst);
        if loc.is_some() {
            self.location(loc);
        }
        let attachments = body.metadata(inst);
        if !attachments.is_empty() && self.seen_attachments.insert(Index(attachments.index())) {
            for &(kind, md) in self.cx.attachments(attachments) {
                if kind == MdKind::LOOP {
                    self.loop_locations(md);
                }
                self.metadata(md);
            }
        }
    }

    fn record(&mut self, record: &DebugRecord) {
        record.location().iter().for_each(|&value| self.value(value));
        self.metadata(record.variable);
        if let RecordKind::Assign { id, .. } = record.kind {
            self.metadata(id);
            self.value(record.values[record.values.len() - 1]);
        }
        if record.loc.is_some() {
            self.location(record.loc);
        }
    }

    fn location_index(&mut self, loc: DebugLoc) -> u32 {
        match self.location_indices.entry(loc) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let index = self.found.locations.len() as u32;
                self.found.locations.push((loc, Md::NONE));
                self.found.metadata.push(Mention::Location(index));
                *entry.insert(index)
            }
        }
    }

    fn location(&mut self, loc: DebugLoc) {
        let index = match self.found.location_uses.last() {
            Some(&last) if self.found.locations[last as usize].0 == loc => last,
            _ => self.location_index(loc),
        };
        self.found.location_uses.push(index);
    }

    /// Lets instructions share the nodes for where a loop starts and ends.
    fn loop_locations(&mut self, id: Md) {
        self.metadata(id);
        for &md in self.cx.md_operands(id) {
            if self.cx.md_node_of(md, NodeKind::Location).is_some_and(|node| !node.distinct) {
                let index = self.location_index(self.cx.debug_loc(md));
                self.found.locations[index as usize].1 = md;
            }
        }
    }

    pub fn metadata(&mut self, md: Md) {
        self.found.metadata.push(Mention::Metadata(md));
    }

    fn attr_types(&mut self, list: AttrList) {
        let own = self.cx.attr_set_at(list, AttrPos::Function);
        for &set in [own].iter().chain(self.cx.param_attr_sets(list)) {
            self.cx.attrs(set).types().for_each(|ty| self.ty(ty));
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        if ty.interned_index().is_some_and(|index| self.seen_types.insert(Index(index))) {
            self.found.types.push(ty);
        }
    }

    #[inline]
    pub fn value(&mut self, value: Value) {
        if let Some(md) = value.as_metadata() {
            self.metadata(md);
        } else if value.interned_index().is_some_and(|index| !self.seen_constants.contains(Index(index))) {
            self.constant(value);
        }
    }

    fn constant(&mut self, root: Value) {
        self.pending.push(root);
        while let Some(constant) = self.pending.pop() {
            if constant.interned_index().is_some_and(|index| self.seen_constants.insert(Index(index))) {
                self.ty(self.cx.const_type(constant));
                if let Some(expr) = self.cx.as_expr(constant) {
                    self.ty(expr.op.inner_type);
                }
                self.pending.extend(self.cx.const_operands(constant).iter().rev());
            }
        }
    }
}
