//! Finds what a part of a module uses, in the order of first use.

use std::hash::Hash;

use ferropt_ir::{
    AttrList, Body, Const, Context, DebugLoc, Global, Md, MdKind, MdSet, Opcode, RecordKind, Symbol, Type, Value,
};
use rustc_hash::FxHashMap;

/// Numbers things in the order in which they come.
pub struct Ordered<T> {
    pub list: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Ordered<T> {
    fn default() -> Self {
        Ordered { list: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Ordered<T> {
    /// Returns its number.
    #[inline]
    pub fn add(&mut self, item: T) -> u64 {
        let add = || {
            self.list.push(item);
            self.list.len() as u32 - 1
        };
        (*self.numbers.entry(item).or_insert_with(add)).into()
    }

    #[inline]
    pub fn find(&self, item: T) -> Option<u64> {
        self.numbers.get(&item).map(|&number| number.into())
    }

    #[inline]
    pub fn number(&self, item: T) -> u64 {
        self.find(item).expect("the survey met everything that is written")
    }

    pub fn len(&self) -> u64 {
        self.list.len() as u64
    }

    pub fn clear(&mut self) {
        // Clearing costs as much as the capacity, which a large function must not leave to the small ones after it.
        self.numbers.clear();
        self.numbers.shrink_to(4 * self.list.len().max(16));
        self.list.clear();
    }
}

/// A set of small numbers.
#[derive(Default)]
struct Seen(Vec<u64>);

impl Seen {
    #[inline]
    fn is_new(&mut self, index: usize) -> bool {
        if index / 64 >= self.0.len() {
            self.0.resize(index / 32 + 1, 0);
        }
        let (word, bit) = (&mut self.0[index / 64], 1 << (index % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

/// These types are numbered first whether they are used or not, so that they are short and need no look-up.
pub const COMMON_TYPES: [Type; 7] = [Type::PTR, Type::I32, Type::I64, Type::I8, Type::I1, Type::I16, Type::VOID];

#[inline]
pub fn common_type_number(ty: Type) -> Option<u64> {
    // Testing all at once takes no branch.
    let matches =
        (0..COMMON_TYPES.len()).fold(0u32, |matches, index| matches | u32::from(COMMON_TYPES[index] == ty) << index);
    (matches != 0).then(|| matches.trailing_zeros().into())
}

/// The lists may have repeats.
pub struct Survey<'m> {
    cx: &'m Context,
    pub types: Vec<Type>,
    pub attribute_lists: Vec<AttrList>,
    pub metadata: Vec<Md>,
    pub metadata_kinds: Vec<MdKind>,
    pub bundle_tags: Vec<Symbol>,
    pub sync_scopes: Vec<Symbol>,
    seen_types: Seen,
    seen_constants: Seen,
    seen_lists: Seen,
    seen_nodes: Seen,
    seen_sets: Seen,
}

impl<'m> Survey<'m> {
    pub fn new(cx: &'m Context) -> Self {
        let (types, attribute_lists, metadata, metadata_kinds, bundle_tags, sync_scopes) = Default::default();
        let [seen_types, seen_constants, seen_lists, seen_nodes, seen_sets] = Default::default();
        Survey {
            cx,
            types,
            attribute_lists,
            metadata,
            metadata_kinds,
            bundle_tags,
            sync_scopes,
            seen_types,
            seen_constants,
            seen_lists,
            seen_nodes,
            seen_sets,
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        let is_new = match ty.interned_index() {
            Some(index) => self.seen_types.is_new(index),
            None => common_type_number(ty).is_none() && self.types.last() != Some(&ty),
        };
        if is_new {
            self.types.push(ty);
        }
    }

    #[inline]
    fn attributes(&mut self, list: AttrList) {
        if !list.is_empty() && self.seen_lists.is_new(list.index() as usize) {
            self.attribute_lists.push(list);
        }
    }

    #[inline]
    pub fn md(&mut self, md: Md) {
        if md.node_index().map_or(md.is_some(), |index| self.seen_nodes.is_new(index)) {
            self.metadata.push(md);
        }
    }

    fn attachments(&mut self, attachments: &[(MdKind, Md)]) {
        for &(kind, node) in attachments {
            self.metadata_kinds.extend(kind.fixed_number().is_none().then_some(kind));
            self.md(node);
        }
    }

    #[inline]
    fn location(&mut self, loc: DebugLoc) {
        self.md(loc.scope);
        self.md(loc.inlined_at);
    }

    /// The types of a constant and of those inside it. The types of local values and globals are met elsewhere.
    #[inline]
    pub fn value(&mut self, value: Value) {
        if let Some(index) = value.interned_index() {
            if self.seen_constants.is_new(index) {
                self.interned_constant(value);
            }
        } else if let Some((width, _)) = value.as_small_int() {
            self.ty(Type::int(width));
        } else if let Some(md) = value.as_metadata() {
            self.md(md);
        }
    }

    fn interned_constant(&mut self, root: Value) {
        let mut stack = vec![root];
        while let Some(value) = stack.pop() {
            self.ty(self.cx.const_type(value));
            match self.cx.constant(value) {
                Some(Const::Expr(expr)) => self.ty(expr.op.inner_type),
                Some(Const::InlineAsm(asm)) => self.ty(asm.function_type),
                _ => {}
            }
            let operands = super::constants::written_operands(self.cx, value);
            stack.extend(
                operands
                    .iter()
                    .filter(|operand| operand.interned_index().is_none_or(|index| self.seen_constants.is_new(index))),
            );
        }
    }

    pub fn global(&mut self, global: &Global) {
        self.ty(global.value_type);
        self.ty(Type::ptr(global.address_space));
        self.attributes(global.attrs);
        self.attachments(&global.metadata);
    }

    pub fn body(&mut self, body: &Body) {
        let (has_locations, has_records) = (body.has_debug_info(), body.has_records());
        body.all_insts().for_each(|inst| {
            let op = body.op(inst);
            self.ty(op.ty);
            if !op.inner_type.is_void() {
                self.ty(op.inner_type);
            }
            body.operands(inst).iter().for_each(|&operand| self.value(operand));
            match op.opcode {
                Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
                    self.attributes(op.attrs());
                    self.bundle_tags.extend(body.bundles(inst).iter().map(|bundle| bundle.tag));
                }
                Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw
                    if !op.sync_scope().is_empty() =>
                {
                    self.sync_scopes.push(op.sync_scope());
                }
                _ => {}
            }
            let set = body.metadata(inst);
            if set != MdSet::EMPTY && self.seen_sets.is_new(set.index()) {
                self.attachments(self.cx.attachments(set));
            }
            if has_locations {
                self.location(body.loc(inst));
            }
            if has_records {
                for record in body.records_at(inst).map(|id| body.record(id)) {
                    self.location(record.loc);
                    self.md(record.variable);
                    self.md(record.expression);
                    if let RecordKind::Assign { id, address_expression } = record.kind {
                        self.md(id);
                        self.md(address_expression);
                    }
                    record.values.iter().for_each(|&value| self.value(value));
                }
            }
        });
    }
}
