//! Metadata nodes, and the table that holds them.

use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{Field, FieldInfo, FieldType, MAX_FIELDS, Md, NodeKind, Presence};
use crate::Context;

/// A tuple or a specialized node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MdNode {
    pub kind: NodeKind,
    pub distinct: bool,
    /// Fields stop after the last that is not `Md::NONE`.
    operands: Box<[Md]>,
}

fn trimmed(kind: NodeKind, operands: &[Md]) -> &[Md] {
    if kind.is_list() {
        return operands;
    }
    &operands[..operands.iter().rposition(|md| md.is_some()).map_or(0, |last| last + 1)]
}

impl MdNode {
    /// A tuple's operands, an expression's elements, or the fields in the order of [`NodeKind::fields`] (those past
    /// the end are `Md::NONE`). Walking these reaches everything that the node refers to.
    #[inline]
    pub fn operands(&self) -> &[Md] {
        &self.operands
    }

    /// The operand at `slot`, or `Md::NONE` past the end.
    #[inline]
    pub fn operand(&self, slot: usize) -> Md {
        self.operands.get(slot).copied().unwrap_or(Md::NONE)
    }

    /// The value of a field; `Md::NONE` if it has its default, or if this kind of node lacks it.
    #[inline]
    pub fn get(&self, field: Field) -> Md {
        self.kind.slot(field).map_or(Md::NONE, |slot| self.operand(slot))
    }

    /// Each field with its value, in printing order.
    pub fn fields(&self) -> impl Iterator<Item = (&'static FieldInfo, Md)> {
        self.kind.fields().iter().enumerate().map(|(slot, info)| (info, self.operand(slot)))
    }

    /// The operands in the order in which LLVM visits them to number nodes.
    pub fn operands_in_numbering_order(&self) -> impl DoubleEndedIterator<Item = Md> {
        let count = if self.kind.is_list() { self.operands.len() } else { self.kind.fields().len() };
        (0..count).map(|step| self.operand(self.kind.visited_slot(step)))
    }
}

/// The fields of a specialized node under construction.
#[derive(Clone, Debug)]
pub struct NodeFields {
    pub kind: NodeKind,
    slots: [Md; MAX_FIELDS],
}

impl NodeFields {
    pub fn new(kind: NodeKind) -> NodeFields {
        NodeFields { kind, slots: [Md::NONE; MAX_FIELDS] }
    }

    /// The fields of an existing specialized node.
    pub fn of(node: &MdNode) -> NodeFields {
        let mut fields = NodeFields::new(node.kind);
        fields.slots[..node.operands.len()].copy_from_slice(&node.operands);
        fields
    }

    /// Sets a field that this kind has. A value that equals the default is stored as `Md::NONE`.
    #[inline]
    pub fn set(&mut self, field: Field, value: Md) -> &mut NodeFields {
        self.set_slot(self.kind.slot(field).expect("the node kind has this field"), value)
    }

    #[inline]
    pub fn set_slot(&mut self, slot: usize, value: Md) -> &mut NodeFields {
        let info = &self.kind.fields()[slot];
        let default = match info.ty {
            _ if info.presence == Presence::Optional => Md::NONE,
            FieldType::Node | FieldType::SignedOrNode | FieldType::BigInt => Md::NONE,
            FieldType::String => Md::EMPTY_STRING,
            _ => Md::small_number(info.default as u32),
        };
        self.slots[slot] = if value == default { Md::NONE } else { value };
        self
    }

    pub fn get(&self, field: Field) -> Md {
        self.kind.slot(field).map_or(Md::NONE, |slot| self.slots[slot])
    }

    pub fn operands(&self) -> &[Md] {
        trimmed(self.kind, &self.slots[..self.kind.fields().len()])
    }
}

const SHARDS: usize = 32;

#[derive(Default)]
pub(super) struct NodeTable {
    nodes: boxcar::Vec<OnceLock<MdNode>>,
    /// The uniqued nodes, with their hashes.
    uniqued: [Mutex<HashTable<(u32, Md)>>; SHARDS],
}

/// Spreads a stored hash over the bits that the hash table looks at.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Context {
    /// The node that `md` names, if it is a node. A reserved node reads as `None` until it is filled.
    #[inline]
    pub fn md_node(&self, md: Md) -> Option<&MdNode> {
        self.metadata.nodes.nodes.get(md.node_index()?)?.get()
    }

    /// The node that `md` names, if it is of the given kind.
    #[inline]
    pub fn md_node_of(&self, md: Md, kind: NodeKind) -> Option<&MdNode> {
        self.md_node(md).filter(|node| node.kind == kind)
    }

    /// One more than the largest [`Md::node_index`] so far.
    pub fn md_node_count(&self) -> usize {
        self.metadata.nodes.nodes.count()
    }

    /// An id for a node that [`Context::md_fill`] defines later, so that it can be part of a cycle.
    pub fn md_reserve(&self) -> Md {
        Md::from_node_index(self.metadata.nodes.nodes.push(OnceLock::new()))
    }

    /// Defines a reserved node. It is not uniqued, even if it is not `distinct`.
    pub fn md_fill(&self, reserved: Md, kind: NodeKind, distinct: bool, operands: &[Md]) {
        let node = MdNode { kind, distinct, operands: trimmed(kind, operands).into() };
        let slot = &self.metadata.nodes.nodes[reserved.node_index().expect("a reserved node")];
        assert!(slot.set(node).is_ok(), "a node is filled once");
    }

    /// A new node that is not uniqued.
    pub fn md_append(&self, kind: NodeKind, distinct: bool, operands: &[Md]) -> Md {
        let node = MdNode { kind, distinct, operands: trimmed(kind, operands).into() };
        Md::from_node_index(self.metadata.nodes.nodes.push(OnceLock::from(node)))
    }

    /// The one uniqued node with these contents.
    pub fn md_uniqued(&self, kind: NodeKind, operands: &[Md]) -> Md {
        let operands = trimmed(kind, operands);
        self.find_uniqued(kind, operands, || self.md_append(kind, false, operands))
    }

    /// Lets [`Context::md_uniqued`] find a node that was reserved and filled, unless it has an equal one.
    pub fn md_adopt_as_uniqued(&self, md: Md) {
        if let Some(node) = self.md_node(md) {
            self.find_uniqued(node.kind, &node.operands, || md);
        }
    }

    fn find_uniqued(&self, kind: NodeKind, operands: &[Md], make: impl FnOnce() -> Md) -> Md {
        let full_hash = FxBuildHasher.hash_one((kind, operands));
        let (shard, hash) = ((full_hash >> 32) as usize % SHARDS, full_hash as u32);
        let mut table = self.metadata.nodes.uniqued[shard].lock().expect("no panic while interning");
        let is_same = |&(other, md): &(u32, Md)| {
            other == hash && self.md_node_of(md, kind).is_some_and(|node| *node.operands == *operands)
        };
        let entry = table.entry(widen(hash), is_same, |entry| widen(entry.0));
        entry.or_insert_with(|| (hash, make())).get().1
    }

    /// A new distinct node, or else the uniqued one.
    pub fn md_make(&self, kind: NodeKind, distinct: bool, operands: &[Md]) -> Md {
        if distinct { self.md_append(kind, true, operands) } else { self.md_uniqued(kind, operands) }
    }

    pub fn md_tuple(&self, operands: &[Md]) -> Md {
        self.md_uniqued(NodeKind::Tuple, operands)
    }

    /// A new distinct tuple whose first operand is itself, as loop ids and alias scopes are.
    pub fn md_self_referential(&self, rest: &[Md]) -> Md {
        let md = self.md_reserve();
        self.md_fill(md, NodeKind::Tuple, true, &[&[md], rest].concat());
        md
    }

    /// The operands of a tuple; empty for anything else.
    #[inline]
    pub fn md_operands(&self, md: Md) -> &[Md] {
        self.md_node_of(md, NodeKind::Tuple).map_or(&[], MdNode::operands)
    }

    /// A field of a specialized node; `Md::NONE` if there is none.
    #[inline]
    pub fn md_field(&self, md: Md, field: Field) -> Md {
        self.md_node(md).map_or(Md::NONE, |node| node.get(field))
    }

    /// A numeric field of a node, or its default.
    #[inline]
    pub fn md_field_number(&self, node: &MdNode, field: Field) -> u64 {
        let Some(slot) = node.kind.slot(field) else { return 0 };
        self.md_int(node.operand(slot)).unwrap_or(node.kind.fields()[slot].default)
    }

    /// A copy of a specialized node with some fields changed: a new one if it is distinct, else a uniqued one.
    pub fn md_with_fields(&self, md: Md, changes: &[(Field, Md)]) -> Md {
        let node = self.md_node(md).expect("a specialized node");
        let mut fields = NodeFields::of(node);
        for &(field, value) in changes {
            fields.set(field, value);
        }
        self.md_make(node.kind, node.distinct, fields.operands())
    }

    /// Changes a node in place, for all that refer to it.
    pub fn md_set_operands(&mut self, md: Md, operands: &[Md]) {
        let slot = md.node_index().and_then(|index| self.metadata.nodes.nodes.get_mut(index));
        let node = slot.and_then(OnceLock::get_mut).expect("a filled node");
        node.operands = trimmed(node.kind, operands).into();
    }
}
