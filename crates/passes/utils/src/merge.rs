//! What an instruction may still promise once it stands for another too, or runs where it did not run before.

use ferropt_ir::range::Range;
use ferropt_ir::{Body, Context, DebugLoc, Flags, Inst, Md, MdKind, Op, Opcode, TailKind, Type};
use smallvec::SmallVec;

/// Type trees are not climbed further than this, so that a cycle in invalid input ends.
const TBAA_DEPTH_BUDGET: usize = 64;

/// Whether two instructions do the same to their operands, apart from promises that [`absorb`] can weaken.
pub fn same_operation(body: &Body, first: Inst, second: Inst) -> bool {
    body.opcode(first) == body.opcode(second)
        && essence(body.op(first)) == essence(body.op(second))
        && body.operands(first).len() == body.operands(second).len()
        && body.bundles(first) == body.bundles(second)
        && can_absorb(body, first, second)
}

/// An operation without what [`absorb`] can weaken.
#[inline]
pub fn essence(op: Op) -> Op {
    let op = op.without_optional_flags();
    match op.opcode {
        Opcode::Load | Opcode::Store if op.is_simple() => op.with_align(ferropt_ir::Align::ONE),
        opcode if opcode.is_call() => {
            let tail = if op.tail_kind() == TailKind::Tail { TailKind::None } else { op.tail_kind() };
            op.with_attrs(ferropt_ir::AttrList::EMPTY).with_tail_kind(tail)
        }
        _ => op,
    }
}

/// False for two calls whose attributes differ in more than promises.
#[inline]
pub fn can_absorb(body: &Body, first: Inst, second: Inst) -> bool {
    let (first, second) = (body.op(first), body.op(second));
    !(first.opcode.is_call() && second.opcode.is_call())
        || first.attrs() == second.attrs()
        || body.cx().intersect_attr_lists(first.attrs(), second.attrs()).is_some()
}

/// Weakens `kept` so that it can stand for `removed` too, which is left as it is.
///
/// If `kept` still runs exactly when it did, what would be undefined behaviour at once still holds; with
/// `kept_moves`, only what both promised does.
pub fn absorb(body: &mut Body, kept: Inst, removed: Inst, kept_moves: bool) {
    if body.op(kept) != body.op(removed) {
        body.set_op(kept, common_op(body.cx(), body.op(kept), body.op(removed), kept_moves));
    }
    let (ours, theirs) = (body.metadata(kept), body.metadata(removed));
    if ours != theirs && !ours.is_empty() {
        let cx = body.cx();
        let is_defined = !kept_moves && cx.attachment(ours, MdKind::NOUNDEF).is_some();
        let merged = cx.map_attachments(ours, |kind, md| match kind {
            MdKind::ASSIGN_ID => Some(md),
            _ if makes_poison(kind) && is_defined => Some(md),
            _ if !kept_moves && holds_in_place(kind) => Some(md),
            _ => merge_attachment(cx, kind, md, cx.attachment(theirs, kind)?),
        });
        body.set_metadata(kept, merged);
    }
    if kept_moves && body.has_debug_info() {
        body.set_loc(kept, body.cx().merge_debug_locs(body.loc(kept), body.loc(removed)));
    }
}

fn common_op(cx: &Context, kept: Op, removed: Op, kept_moves: bool) -> Op {
    let alike = kept.opcode == removed.opcode || kept.opcode.is_call() && removed.opcode.is_call();
    let shared = if alike { removed.flags } else { Flags::empty() };
    let op = kept.with_flags(kept.flags - (Flags::OPTIONAL - shared));
    match op.opcode {
        Opcode::Load | Opcode::Store if alike && kept_moves => op.with_align(op.align().min(removed.align())),
        opcode if opcode.is_call() => {
            let common = alike.then(|| cx.intersect_attr_lists(op.attrs(), removed.attrs())).flatten();
            let op = op.with_attrs(common.unwrap_or_else(|| cx.drop_poison_generating_attrs(op.attrs())));
            let loses_tail = kept_moves && op.tail_kind() == TailKind::Tail && removed.tail_kind() != TailKind::Tail;
            if loses_tail { op.with_tail_kind(TailKind::None) } else { op }
        }
        _ => op,
    }
}

fn makes_poison(kind: MdKind) -> bool {
    matches!(kind, MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN)
}

/// Whether an attachment says something of the instruction's own execution, whoever uses its result.
fn holds_in_place(kind: MdKind) -> bool {
    use MdKind as K;
    matches!(kind, K::TBAA | K::ALIAS_SCOPE | K::NOALIAS | K::NOALIAS_ADDRSPACE | K::ACCESS_GROUP | K::PROF)
        || matches!(kind, K::NOUNDEF | K::DEREFERENCEABLE | K::DEREFERENCEABLE_OR_NULL)
        || matches!(kind, K::INVARIANT_LOAD | K::INVARIANT_GROUP | K::PRESERVE_ACCESS_INDEX)
}

fn merge_attachment(cx: &Context, kind: MdKind, first: Md, second: Md) -> Option<Md> {
    let only_operand = |md| cx.md_operands(md).first().copied();
    match kind {
        _ if first == second => Some(first),
        MdKind::TBAA => merge_tbaa(cx, first, second),
        MdKind::ALIAS_SCOPE => merge_scopes(cx, first, second),
        MdKind::NOALIAS => intersect_lists(cx, first, second),
        MdKind::RANGE => merge_ranges(cx, first, second),
        MdKind::ALIGN | MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => {
            Some(if cx.md_int(only_operand(first)?)? <= cx.md_int(only_operand(second)?)? { first } else { second })
        }
        _ => None,
    }
}

/// A `!tbaa` tag that may alias whatever either tag may.
pub fn merge_tbaa(cx: &Context, first: Md, second: Md) -> Option<Md> {
    if first == second {
        return Some(first);
    }
    // Only the format whose types start with their name is understood. The root is no access type.
    let parent = |ty: Md| match *cx.md_operands(ty) {
        [name, parent] | [name, parent, _] if !name.is_node() && parent.is_node() => Some(parent),
        _ => None,
    };
    let ancestors = |tag: Md| {
        let access = cx.md_operands(tag).get(1).copied();
        std::iter::successors(access, move |ty| parent(*ty)).take(TBAA_DEPTH_BUDGET)
    };
    let common = ancestors(first).find(|ty| ancestors(second).any(|other| other == *ty))?;
    parent(common).map(|_| cx.md_tuple(&[common, common, cx.md_number(0)]))
}

/// The `!alias.scope` of an access that is one of two: all their scopes, in the domains in which both have some.
pub fn merge_scopes(cx: &Context, first: Md, second: Md) -> Option<Md> {
    let (first, second) = (cx.md_operands(first), cx.md_operands(second));
    let domain = |scope: Md| cx.md_operands(scope).get(1).copied();
    let has_domain_of = |list: &[Md], scope: Md| list.iter().any(|other| domain(*other) == domain(scope));
    let ours = first.iter().filter(|scope| has_domain_of(second, **scope));
    let theirs = second.iter().filter(|scope| !first.contains(scope) && has_domain_of(first, **scope));
    tuple_unless_empty(cx, ours.chain(theirs))
}

/// The `!noalias` of an access that is one of two.
pub fn intersect_lists(cx: &Context, first: Md, second: Md) -> Option<Md> {
    let second = cx.md_operands(second);
    tuple_unless_empty(cx, cx.md_operands(first).iter().filter(|md| second.contains(md)))
}

fn tuple_unless_empty<'a>(cx: &Context, operands: impl Iterator<Item = &'a Md>) -> Option<Md> {
    let operands: SmallVec<Md, 8> = operands.copied().collect();
    (!operands.is_empty()).then(|| cx.md_tuple(&operands))
}

fn merge_ranges(cx: &Context, first: Md, second: Md) -> Option<Md> {
    let bound = |md: Md| cx.as_int(cx.md_as_value(md)?);
    let mut hull: Option<Range> = None;
    for [lower, upper] in [first, second].into_iter().flat_map(|md| cx.md_operands(md).as_chunks::<2>().0) {
        let part = Range::half_open(bound(*lower)?, bound(*upper)?);
        hull = Some(match hull {
            Some(hull) if hull.width() != part.width() => return None,
            Some(hull) => hull.union(&part),
            None => part,
        });
    }
    let hull = hull.filter(|hull| !hull.is_full() && !hull.is_empty())?;
    let bounds = [hull.lower().clone(), hull.upper()];
    Some(cx.md_tuple(&bounds.map(|bound| cx.md_value(cx.ap_int(Type::int(hull.width()), bound)))))
}

/// Prepares an instruction to run on paths where it did not: it loses what would be undefined behaviour there, and
/// its line, so that a debugger does not seem to enter a branch that is not taken.
pub fn speculate(body: &mut Body, inst: Inst) {
    drop_ub_promises(body, inst);
    drop_line(body, inst);
}

/// Takes the line from an instruction that has moved away from its source.
pub fn drop_line(body: &mut Body, inst: Inst) {
    let loc = body.loc(inst);
    // A call that may be inlined must keep a scope.
    let is_call = body.opcode(inst).is_call();
    body.set_loc(inst, if is_call { DebugLoc::line_zero(loc.scope, loc.inlined_at) } else { DebugLoc::NONE });
}

/// Drops the attributes and attachments whose breach is undefined behaviour, and unknown attachments.
pub fn drop_ub_promises(body: &mut Body, inst: Inst) {
    let op = body.op(inst);
    if op.opcode.is_call() {
        body.set_op(inst, op.with_attrs(body.cx().drop_ub_implying_attrs(op.attrs())));
    }
    retain(body, inst, |kind| {
        makes_poison(kind) || matches!(kind, MdKind::ANNOTATION | MdKind::PROF | MdKind::UNPREDICTABLE | MdKind::FPMATH)
    });
}

/// Drops the flags, attributes and attachments that can make the result poison.
pub fn drop_poison(body: &mut Body, inst: Inst) {
    let op = body.op(inst);
    let op = if op.opcode.is_call() { op.with_attrs(body.cx().drop_poison_generating_attrs(op.attrs())) } else { op };
    body.set_op(inst, op.with_flags(op.flags - Flags::POISON));
    retain(body, inst, |kind| !makes_poison(kind));
}

#[inline]
fn retain(body: &mut Body, inst: Inst, keep: impl FnMut(MdKind) -> bool) {
    if !body.metadata(inst).is_empty() {
        body.set_metadata(inst, body.cx().retain_attachments(body.metadata(inst), keep));
    }
}

/// Whether a load of type `part` may be computed from an earlier load that covers its bytes. One poison byte makes a
/// whole scalar poison, so the earlier load must not spread any.
pub fn can_serve_load(body: &Body, earlier: Inst, part: Type) -> bool {
    let (cx, whole) = (body.cx(), body.ty(earlier));
    whole == part
        || !part.is_vector() && !part.is_aggregate() && cx.store_size(whole) == cx.store_size(part)
        || whole.is_vector() && cx.scalar_type(whole) == cx.scalar_type(part)
        || body.attachment(earlier, MdKind::NOUNDEF).is_some()
}
