//! What `!tbaa`, `!alias.scope` and `!noalias` promise about two accesses.

use ferropt_ir::{Context, Md, MdKind, MdSet};

/// The most steps from a base type to the root. A malformed type graph may have cycles.
const TYPE_DEPTH: usize = 64;

/// An access to a field at `offset` in a `base`.
#[derive(Clone, Copy)]
struct TypeTag {
    base: Md,
    access: Md,
    offset: u64,
}

impl TypeTag {
    /// `None` for the formats that are not understood: scalar tags, and those with sizes.
    fn parse(cx: &Context, tag: Md) -> Option<Self> {
        let &[base, access, offset, ..] = cx.md_operands(tag) else { return None };
        let has_sizes = cx.md_operands(access).first().is_some_and(|first| first.is_node());
        (base.is_node() && !has_sizes).then_some(Self { base, access, offset: cx.md_int(offset)? })
    }

    /// The types that hold the accessed byte, from the base through the scalar's ancestors to the root.
    fn path(self, cx: &Context) -> impl Iterator<Item = (Md, u64)> {
        let step = |&(ty, offset): &(Md, u64)| match cx.md_operands(ty) {
            [] | [_] => None,
            &[_, parent] => parent.is_node().then_some((parent, offset)),
            [_, fields @ ..] => {
                let fields = fields.as_chunks::<2>().0;
                let start = |field: &[Md; 2]| cx.md_int(field[1]).unwrap_or(0);
                let field = fields.get(fields.partition_point(|field| start(field) <= offset).checked_sub(1)?)?;
                Some((field[0], offset.checked_sub(start(field))?))
            }
        };
        std::iter::successors(Some((self.base, self.offset)), step).take(TYPE_DEPTH)
    }

    /// Whether the two overlap, if this access lies within an object of the other's base type; otherwise the root.
    fn overlaps_as_part_of(self, cx: &Context, other: Self) -> Result<bool, Md> {
        let mut last = self.base;
        for (ty, offset) in self.path(cx) {
            if ty == other.base {
                return Ok(offset == other.offset || ty == self.access || ty == other.access);
            }
            last = ty;
        }
        Err(last)
    }
}

fn are_types_disjoint(cx: &Context, a: Md, b: Md) -> bool {
    let (Some(a), Some(b)) = (TypeTag::parse(cx, a), TypeTag::parse(cx, b)) else { return false };
    match a.overlaps_as_part_of(cx, b) {
        Ok(overlaps) => !overlaps,
        Err(root) => match b.overlaps_as_part_of(cx, a) {
            Ok(overlaps) => !overlaps,
            Err(other_root) => root == other_root && cx.md_operands(root).len() < 2,
        },
    }
}

fn domain(cx: &Context, scope: Md) -> Option<Md> {
    cx.md_operands(scope).get(1).copied()
}

/// Whether, in some domain, all scopes of the first access are ones that the second stays out of.
fn are_scopes_disjoint(cx: &Context, inside: MdSet, outside: MdSet, counts: &impl Fn(Md) -> bool) -> bool {
    let Some(scopes) = cx.attachment(inside, MdKind::ALIAS_SCOPE) else { return false };
    let Some(excluded) = cx.attachment(outside, MdKind::NOALIAS) else { return false };
    let (scopes, excluded) = (cx.md_operands(scopes), cx.md_operands(excluded));
    let is_excluded = |scope: Md| excluded.contains(&scope) && counts(scope);
    scopes.iter().any(|&scope| {
        is_excluded(scope) && {
            let shared = domain(cx, scope);
            scopes.iter().all(|&other| other == scope || domain(cx, other) != shared || is_excluded(other))
        }
    })
}

/// Whether accesses with these attachments never touch the same bytes. Scopes are used only if `counts` accepts them.
pub(super) fn are_disjoint(cx: &Context, a: MdSet, b: MdSet, counts: impl Fn(Md) -> bool) -> bool {
    let types = cx.attachment(a, MdKind::TBAA).zip(cx.attachment(b, MdKind::TBAA));
    types.is_some_and(|(a, b)| a != b && are_types_disjoint(cx, a, b))
        || are_scopes_disjoint(cx, a, b, &counts)
        || are_scopes_disjoint(cx, b, a, &counts)
}

/// Whether an access with these attachments reads memory that never changes.
pub(super) fn promise_constant(cx: &Context, tags: MdSet) -> bool {
    cx.attachments(tags).iter().any(|&(kind, node)| match kind {
        MdKind::TBAA => {
            matches!(cx.md_operands(node), &[_, _, _, flag] if cx.md_int(flag) == Some(1))
                && TypeTag::parse(cx, node).is_some()
        }
        _ => kind == MdKind::INVARIANT_LOAD,
    })
}
