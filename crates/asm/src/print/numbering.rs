//! The numbers that text gives to unnamed globals and structs, attribute groups and metadata, in LLVM's order.

use ferropt_ir::metadata::{Field, NodeKind};
use ferropt_ir::{AttrSet, Body, Context, GlobalId, IdMap, IdSet, Md, Symbol, Type, TypeData, Value};
use rustc_hash::FxHashMap;

use super::locals::Locals;
use super::mentions::{Index, Mention, Mentions};
use super::text::Text;

/// What a metadata number stands for.
#[derive(Clone, Copy)]
pub(super) enum Numbered {
    Node(Md),
    /// An index into the locations of one of the stretches that were added.
    Location {
        stretch: u32,
        index: u32,
    },
}

#[derive(Default)]
pub(super) struct Numbering {
    pub global_numbers: FxHashMap<GlobalId, u32>,
    /// Every struct that is not literal.
    pub structs: Vec<Type>,
    /// For those that have no name.
    pub struct_numbers: FxHashMap<Type, u32>,
    pub attr_groups: Vec<AttrSet>,
    pub attr_group_numbers: FxHashMap<AttrSet, u32>,
    pub metadata: Vec<Numbered>,
    /// For each stretch, the numbers of its locations.
    pub location_numbers: Vec<Vec<u32>>,
    /// The spelling of each block whose address is taken, by function and label.
    pub labels: FxHashMap<(Value, Symbol), Vec<u8>>,
    /// The constants inside metadata, whose types are yet to be added.
    pub constants: Vec<Value>,
    /// Whether nodes that only other nodes mention go without a number.
    pub is_shallow: bool,
    /// One more than each node's number, or zero.
    node_numbers: IdMap<Index, u32>,
    seen_types: IdSet<Index>,
    pending: Vec<Md>,
}

impl Numbering {
    #[inline]
    pub fn node_number(&self, md: Md) -> Option<u32> {
        self.node_numbers[Index(md.node_index()?)].checked_sub(1)
    }

    pub fn add_unnamed_global(&mut self, global: GlobalId) {
        self.global_numbers.insert(global, self.global_numbers.len() as u32);
    }

    pub fn add_attr_group(&mut self, set: AttrSet) {
        if !set.is_empty() {
            self.attr_group_numbers.entry(set).or_insert_with(|| {
                self.attr_groups.push(set);
                self.attr_groups.len() as u32 - 1
            });
        }
    }

    pub fn add_labels(&mut self, function: GlobalId, body: &Body) {
        if !body.has_address_taken_blocks() {
            return;
        }
        let mut locals = Locals::default();
        locals.assign(body);
        for block in body.blocks().filter(|&block| body.is_address_taken(block)) {
            let mut name = Text::default();
            locals.write(block.into(), &mut name);
            self.labels.insert((function.into(), body.label(block)), name.0);
        }
    }

    /// Numbers what the next stretch of the module mentions.
    pub fn add_stretch(&mut self, cx: &Context, mentions: &Mentions) {
        self.add_types(cx, &mentions.types);
        mentions.call_attrs.iter().for_each(|&set| self.add_attr_group(set));
        let stretch = self.location_numbers.len() as u32;
        let mut numbers = Vec::with_capacity(mentions.locations.len());
        for &mention in &mentions.metadata {
            match mention {
                Mention::Metadata(md) => self.add_metadata(cx, md),
                Mention::Location(index) => {
                    let (loc, node) = mentions.locations[index as usize];
                    self.add_metadata(cx, node);
                    numbers.push(self.node_number(node).unwrap_or_else(|| {
                        self.metadata.push(Numbered::Location { stretch, index });
                        self.metadata.len() as u32 - 1
                    }));
                    if !self.is_shallow {
                        self.add_metadata(cx, loc.scope);
                        self.add_metadata(cx, loc.inlined_at);
                    }
                }
            }
        }
        self.location_numbers.push(numbers);
    }

    #[inline]
    fn is_unnumbered(&self, md: Md) -> bool {
        md.node_index().is_some_and(|index| self.node_numbers[Index(index)] == 0)
    }

    #[inline]
    fn add_metadata(&mut self, cx: &Context, md: Md) {
        if md.is_value() || self.is_unnumbered(md) {
            self.add_graph(cx, md);
        }
    }

    fn add_graph(&mut self, cx: &Context, root: Md) {
        self.pending.push(root);
        while let Some(md) = self.pending.pop() {
            if md.is_value() {
                self.constants.extend(cx.md_as_value(md).filter(|value| value.interned_index().is_some()));
                continue;
            }
            let Some(index) = md.node_index().filter(|_| self.is_unnumbered(md)) else { continue };
            let Some(node) = cx.md_node(md).filter(|node| node.kind != NodeKind::Expression) else { continue };
            self.metadata.push(Numbered::Node(md));
            self.node_numbers[Index(index)] = self.metadata.len() as u32;
            if self.is_shallow {
                continue;
            }
            if let Some(list) = cx.md_node(node.get(Field::Operands)) {
                // A generic node's list is spelt in place, and needs no number of its own.
                self.pending.extend(list.operands().iter().rev());
                continue;
            }
            for operand in node.operands_in_numbering_order().rev() {
                if self.is_unnumbered(operand) || operand.is_value() && cx.md_int(operand).is_none() {
                    self.pending.push(operand);
                }
            }
        }
    }

    pub fn add_types(&mut self, cx: &Context, roots: &[Type]) {
        let mut pending = Vec::new();
        let seen = &mut self.seen_types;
        let mut is_new = |ty: &Type| ty.interned_index().is_some_and(|index| seen.insert(Index(index)));
        for root in roots {
            pending.extend(Some(*root).filter(&mut is_new));
            while let Some(ty) = pending.pop() {
                let (first, rest) = match cx.type_data(ty).expect("an interned type") {
                    TypeData::Vector { element, .. } | TypeData::Array { element, .. } => (Some(element), &[][..]),
                    TypeData::Function { ret, params, .. } => (Some(ret), &params[..]),
                    TypeData::TargetExt { types, .. } => (None, &types[..]),
                    TypeData::Struct { fields, .. } => (None, &fields[..]),
                    TypeData::NamedStruct { name } => {
                        self.structs.push(ty);
                        if name.is_empty() {
                            self.struct_numbers.insert(ty, self.struct_numbers.len() as u32);
                        }
                        (None, cx.fields(ty))
                    }
                };
                pending.extend(first.into_iter().chain(rest).rev().copied().filter(&mut is_new));
            }
        }
    }
}
