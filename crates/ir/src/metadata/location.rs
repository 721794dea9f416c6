//! Source locations and the expressions that locate variables.

use smallvec::SmallVec;

use super::dwarf::op;
use super::{Field, Md, NodeFields, NodeKind};
use crate::Context;

/// The contents of a `DILocation`, as instructions hold it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DebugLoc {
    pub line: u32,
    pub column: u16,
    pub atom_rank: u8,
    pub implicit: bool,
    /// `Md::NONE` exactly when there is no location.
    pub scope: Md,
    /// A `DILocation` node, or `Md::NONE`.
    pub inlined_at: Md,
    pub atom_group: u32,
}

impl DebugLoc {
    pub const NONE: DebugLoc = DebugLoc::line_zero(Md::NONE, Md::NONE);

    /// A location in a scope, but on no particular line.
    pub const fn line_zero(scope: Md, inlined_at: Md) -> DebugLoc {
        DebugLoc { line: 0, column: 0, atom_rank: 0, implicit: false, scope, inlined_at, atom_group: 0 }
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        self.scope.is_none()
    }

    #[inline]
    pub fn is_some(&self) -> bool {
        self.scope.is_some()
    }
}

/// The elements of a `DIExpression`.
pub type ExpressionElements = SmallVec<u64, 8>;

/// Splits an expression's elements into operations, each with its arguments. The last may be cut short.
pub fn expression_operations(mut elements: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let length = 1 + op::argument_count(*elements.first()?);
        elements.split_off(..length.min(elements.len()))
    })
}

/// Scopes are not followed further than this, so that a cycle in invalid input ends.
const MAX_SCOPE_DEPTH: usize = 1 << 20;

impl Context {
    /// The contents of a `DILocation` node; `DebugLoc::NONE` for anything else.
    pub fn debug_loc(&self, md: Md) -> DebugLoc {
        self.md_node_of(md, NodeKind::Location)
            .map_or(DebugLoc::NONE, |node| self.debug_loc_from_fields(node.operands()))
    }

    /// The location that the stored fields of a `DILocation` describe.
    pub fn debug_loc_from_fields(&self, operands: &[Md]) -> DebugLoc {
        let get =
            |field| NodeKind::Location.slot(field).and_then(|slot| operands.get(slot).copied()).unwrap_or_default();
        let number = |field| self.md_int(get(field)).unwrap_or(0);
        DebugLoc {
            line: number(Field::Line) as u32,
            column: number(Field::Column) as u16,
            atom_rank: number(Field::AtomRank) as u8,
            implicit: number(Field::IsImplicitCode) != 0,
            scope: get(Field::Scope),
            inlined_at: get(Field::InlinedAt),
            atom_group: number(Field::AtomGroup) as u32,
        }
    }

    /// A `DILocation` node for `loc`; `Md::NONE` if there is no location.
    pub fn md_location(&self, loc: DebugLoc, distinct: bool) -> Md {
        if loc.is_none() {
            return Md::NONE;
        }
        let mut fields = NodeFields::new(NodeKind::Location);
        fields
            .set(Field::Line, self.md_number(loc.line.into()))
            .set(Field::Column, self.md_number(loc.column.into()))
            .set(Field::Scope, loc.scope)
            .set(Field::InlinedAt, loc.inlined_at)
            .set(Field::IsImplicitCode, self.md_number(loc.implicit.into()))
            .set(Field::AtomGroup, self.md_number(loc.atom_group.into()))
            .set(Field::AtomRank, self.md_number(loc.atom_rank.into()));
        self.md_make(NodeKind::Location, distinct, fields.operands())
    }

    /// A local scope and those around it, up to and including the subprogram.
    pub fn enclosing_scopes(&self, scope: Md) -> impl Iterator<Item = Md> {
        let parent = |&scope: &Md| {
            let node = self.md_node(scope).filter(|node| node.kind != NodeKind::Subprogram)?;
            node.get(Field::Scope).option()
        };
        std::iter::successors(scope.option(), parent).take(MAX_SCOPE_DEPTH)
    }

    /// The subprogram that a local scope is in; `Md::NONE` if there is none.
    pub fn subprogram_of(&self, scope: Md) -> Md {
        let outermost = self.enclosing_scopes(scope).last();
        outermost.filter(|&md| self.md_node_of(md, NodeKind::Subprogram).is_some()).unwrap_or_default()
    }

    /// The location for an instruction that stands for two: what they have in common, in their nearest common scope.
    pub fn merge_debug_locs(&self, a: DebugLoc, b: DebugLoc) -> DebugLoc {
        if a == b {
            return a;
        }
        if a.is_none() || b.is_none() {
            return DebugLoc::NONE;
        }
        let frames = |loc: DebugLoc| -> SmallVec<DebugLoc, 8> {
            let caller = |loc: &DebugLoc| Some(self.debug_loc(loc.inlined_at)).filter(DebugLoc::is_some);
            std::iter::successors(Some(loc), caller).take(MAX_SCOPE_DEPTH).collect()
        };
        let (frames_a, frames_b) = (frames(a), frames(b));
        let mut merged = DebugLoc::line_zero(frames_a[frames_a.len() - 1].scope, Md::NONE);
        for (a, b) in frames_a.iter().rev().zip(frames_b.iter().rev()) {
            let scopes = |loc: &DebugLoc| self.enclosing_scopes(loc.scope).collect::<SmallVec<Md, 8>>();
            let (scopes_a, scopes_b) = (scopes(a), scopes(b));
            let common = scopes_a.iter().rev().zip(scopes_b.iter().rev()).take_while(|(a, b)| a == b).last();
            let Some((&scope, _)) = common.filter(|_| a.inlined_at == b.inlined_at) else { break };
            merged = DebugLoc::line_zero(scope, a.inlined_at);
            let file = |scope| self.md_field(scope, Field::File);
            if a.line == b.line && file(a.scope) == file(scope) && file(b.scope) == file(scope) {
                merged.line = a.line;
                merged.column = if a.column == b.column { a.column } else { 0 };
            }
        }
        merged
    }

    /// The uniqued `DIExpression` with these elements.
    pub fn md_expression(&self, elements: &[u64]) -> Md {
        let operands: SmallVec<Md, 8> = elements.iter().map(|&element| self.md_number(element)).collect();
        self.md_uniqued(NodeKind::Expression, &operands)
    }

    /// The elements of a `DIExpression`; empty for anything else.
    pub fn expression_elements(&self, md: Md) -> ExpressionElements {
        let operands = self.md_node_of(md, NodeKind::Expression).map_or(&[][..], |node| node.operands());
        operands.iter().map(|&operand| self.md_int(operand).unwrap_or(0)).collect()
    }
}
