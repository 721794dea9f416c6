//! The metadata that a copy must not share with its original: locations, alias scopes, loop ids and assignment ids.

use ferropt_ir::metadata::{Field, NodeFields, NodeKind};
use ferropt_ir::{Body, Context, DebugLoc, DebugRecord, Inst, Md, MdKind, MdSet, RecordKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What becomes of source locations in a copy.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Locations {
    Keep,
    /// They are inlined at this distinct `DILocation`.
    InlinedAt(Md),
    /// Everything gets this location, which may be none, and debug records are dropped.
    Flatten(DebugLoc),
    /// What is in the first subprogram moves to the second.
    Moved(Md, Md),
}

type Nodes = SmallVec<Md, 8>;

pub(super) struct Renamer {
    locations: Locations,
    /// Whether the copy is in another function. All its scopes and assignment ids are new then.
    leaves_function: bool,
    pub(super) renews_loops: bool,
    nodes: FxHashMap<Md, Md>,
    sets: FxHashMap<MdSet, MdSet>,
    /// The latest `inlinedAt` and its new name: neighbours mostly share it.
    last_chain: (Md, Md),
}

impl Renamer {
    pub(super) fn new(locations: Locations, leaves_function: bool) -> Self {
        let outermost = if let Locations::InlinedAt(call) = locations { call } else { Md::NONE };
        Self {
            locations,
            leaves_function,
            renews_loops: leaves_function,
            nodes: FxHashMap::default(),
            sets: FxHashMap::default(),
            last_chain: (Md::NONE, outermost),
        }
    }

    #[inline]
    pub(super) fn rename_inst(&mut self, body: &mut Body, inst: Inst) {
        if self.locations != Locations::Keep {
            body.set_loc(inst, self.location(body.cx(), body.loc(inst)));
        }
        if !body.metadata(inst).is_empty() {
            body.set_debug_metadata(inst, self.attachments(body.cx(), body.metadata(inst)));
        }
    }

    /// Returns whether the copy keeps the record.
    pub(super) fn rename_record(&mut self, cx: &Context, record: &mut DebugRecord) -> bool {
        match self.locations {
            Locations::Flatten(_) => return false,
            Locations::Moved(..) if record.loc.inlined_at.is_none() => {
                record.variable = self.local(cx, record.variable)
            }
            _ => {}
        }
        record.loc = self.location(cx, record.loc);
        if let RecordKind::Assign { id, .. } = &mut record.kind {
            *id = self.assign_id(cx, *id);
        }
        true
    }

    #[inline]
    pub(super) fn location(&mut self, cx: &Context, loc: DebugLoc) -> DebugLoc {
        match self.locations {
            Locations::Flatten(flat) => flat,
            Locations::Keep => loc,
            _ if loc.is_none() => loc,
            Locations::Moved(..) if loc.inlined_at.is_none() => DebugLoc { scope: self.local(cx, loc.scope), ..loc },
            _ => {
                if self.last_chain.0 != loc.inlined_at {
                    self.last_chain = (loc.inlined_at, self.chain(cx, loc.inlined_at));
                }
                DebugLoc { inlined_at: self.last_chain.1, ..loc }
            }
        }
    }

    /// Renews a chain of `inlinedAt` locations, from its outer end.
    fn chain(&mut self, cx: &Context, innermost: Md) -> Md {
        let mut outer = if let Locations::InlinedAt(call) = self.locations { call } else { Md::NONE };
        let mut pending: SmallVec<(Md, DebugLoc), 8> = SmallVec::new();
        let mut cursor = innermost;
        while cursor.is_some() {
            if let Some(&known) = self.nodes.get(&cursor) {
                outer = known;
                break;
            }
            let loc = cx.debug_loc(cursor);
            pending.push((cursor, loc));
            cursor = loc.inlined_at;
        }
        for (node, loc) in pending.into_iter().rev() {
            let scope = if outer.is_none() { self.local(cx, loc.scope) } else { loc.scope };
            outer = cx.md_location(DebugLoc { scope, inlined_at: outer, ..loc }, true);
            self.nodes.insert(node, outer);
        }
        outer
    }

    /// What stands in the new subprogram for a scope, a variable, a label or an import of the old one.
    pub(super) fn local(&mut self, cx: &Context, innermost: Md) -> Md {
        let Locations::Moved(old, new) = self.locations else { return innermost };
        let mut pending = Nodes::new();
        let mut outer = None;
        for node in cx.enclosing_scopes(innermost) {
            outer = if node == old { Some(new) } else { self.nodes.get(&node).copied() };
            if outer.is_some() {
                break;
            }
            pending.push(node);
        }
        let Some(mut outer) = outer else { return innermost };
        for node in pending.into_iter().rev() {
            outer = cx.md_with_fields(node, &[(Field::Scope, outer)]);
            self.nodes.insert(node, outer);
        }
        outer
    }

    fn attachments(&mut self, cx: &Context, set: MdSet) -> MdSet {
        let is_renamed =
            |kind| matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS | MdKind::LOOP | MdKind::ASSIGN_ID);
        if !cx.attachments(set).iter().any(|entry| is_renamed(entry.0)) {
            return set;
        }
        if let Some(&known) = self.sets.get(&set) {
            return known;
        }
        let renamed = cx.map_attachments(set, |kind, md| match kind {
            MdKind::ALIAS_SCOPE | MdKind::NOALIAS => Some(self.scope_list(cx, md)),
            MdKind::LOOP if self.renews_loops => Some(self.loop_id(cx, md)),
            MdKind::ASSIGN_ID if matches!(self.locations, Locations::Flatten(_)) => None,
            MdKind::ASSIGN_ID => Some(self.assign_id(cx, md)),
            _ => Some(md),
        });
        self.sets.insert(set, renamed);
        renamed
    }

    fn assign_id(&mut self, cx: &Context, id: Md) -> Md {
        if !self.leaves_function {
            return id;
        }
        let fresh = || cx.md_append(NodeKind::AssignId, true, NodeFields::new(NodeKind::AssignId).operands());
        *self.nodes.entry(id).or_insert_with(fresh)
    }

    fn loop_id(&mut self, cx: &Context, id: Md) -> Md {
        if let Some(&known) = self.nodes.get(&id) {
            return known;
        }
        let Some((_, properties)) = cx.md_operands(id).split_first() else { return id };
        let relocate = |&property: &Md| match cx.debug_loc(property) {
            loc if loc.is_none() => Some(property),
            loc => cx.md_location(self.location(cx, loc), false).option(),
        };
        let properties: Nodes = properties.iter().filter_map(relocate).collect();
        let renewed = cx.md_self_referential(&properties);
        self.nodes.insert(id, renewed);
        renewed
    }

    /// Makes new scopes, in the same domains, for those of a list.
    pub(super) fn renew_scopes(&mut self, cx: &Context, list: Md) {
        for &scope in cx.md_operands(list) {
            self.nodes
                .entry(scope)
                .or_insert_with(|| cx.md_self_referential(cx.md_operands(scope).get(1..).unwrap_or_default()));
        }
    }

    pub(super) fn scope_list(&mut self, cx: &Context, list: Md) -> Md {
        if let Some(&known) = self.nodes.get(&list) {
            return known;
        }
        let scopes: Nodes = cx.md_operands(list).iter().map(|&scope| self.scope(cx, scope)).collect();
        if *scopes == *cx.md_operands(list) {
            return list;
        }
        let renamed = cx.md_tuple(&scopes);
        self.nodes.insert(list, renamed);
        renamed
    }

    fn scope(&mut self, cx: &Context, scope: Md) -> Md {
        let known = self.nodes.get(&scope).copied();
        let (None, true, &[_, domain, ..]) = (known, self.leaves_function, cx.md_operands(scope)) else {
            return known.unwrap_or(scope);
        };
        let domain = *self.nodes.entry(domain).or_insert_with(|| cx.md_self_referential(&[]));
        let renewed = cx.md_self_referential(&[domain]);
        self.nodes.insert(scope, renewed);
        renewed
    }
}
