//! Metadata attached to instructions.

use ferropt_ir::{ApInt, Body, Context, Inst, Md, MdKind, MdSet, Op, Opcode, Type};

use crate::Check;

pub(crate) fn check_set(cx: &Context, set: MdSet, op: Op) -> Check {
    for &(kind, md) in cx.attachments(set) {
        let name = || String::from_utf8_lossy(cx.md_kind_name(kind));
        ensure!(applies_to(cx, kind, op), "!{} does not apply to this instruction", name());
        ensure!(is_well_formed(cx, kind, md, op), "its !{} attachment is malformed", name());
    }
    Ok(())
}

fn applies_to(cx: &Context, kind: MdKind, op: Op) -> bool {
    use Opcode::*;
    let opcode = op.opcode;
    match kind {
        MdKind::TBAA => matches!(opcode, Load | Store | Call | VaArg | AtomicRmw | CmpXchg),
        MdKind::RANGE => matches!(opcode, Load | Call | Invoke),
        MdKind::NONNULL | MdKind::ALIGN => opcode == Load && op.ty.is_ptr(),
        MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => {
            matches!(opcode, Load | IntToPtr) && op.ty.is_ptr()
        }
        MdKind::INVARIANT_GROUP => matches!(opcode, Load | Store),
        MdKind::FPMATH => cx.scalar_type(op.ty).is_float(),
        MdKind::NOFREE => opcode == IntToPtr,
        MdKind::CAPTURES => opcode == Store,
        MdKind::MEMPROF | MdKind::CALLSITE | MdKind::CALLEE_TYPE | MdKind::ALLOC_TOKEN => opcode.is_call(),
        MdKind::MMRA => opcode.is_call() || matches!(opcode, Load | Store | AtomicRmw | CmpXchg | Fence),
        MdKind::NOALIAS_ADDRSPACE => matches!(opcode, Load | Store | AtomicRmw | CmpXchg | Call),
        _ => true,
    }
}

fn is_well_formed(cx: &Context, kind: MdKind, md: Md, op: Op) -> bool {
    let operands = cx.md_operands(md);
    let is_i64 = |md: Md| cx.md_as_value(md).is_some_and(|value| cx.const_type(value) == Type::I64);
    match kind {
        MdKind::TBAA => match *operands {
            [base, access, offset, ..] if base.is_node() => {
                access.is_node() && offset.is_value() && operands.len() <= 5
            }
            _ => false,
        },
        MdKind::RANGE => are_ranges(cx, operands, cx.scalar_int_width(op.ty)),
        MdKind::NOALIAS_ADDRSPACE => are_ranges(cx, operands, Some(32)),
        MdKind::NONNULL | MdKind::NOFREE => operands.is_empty(),
        MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => matches!(*operands, [bytes] if is_i64(bytes)),
        MdKind::ALIGN => {
            matches!(*operands, [bytes] if is_i64(bytes) && cx.md_int(bytes).is_some_and(u64::is_power_of_two))
        }
        MdKind::ALIAS_SCOPE | MdKind::NOALIAS => operands.iter().all(|&scope| is_alias_scope(cx, scope)),
        MdKind::ACCESS_GROUP => operands.iter().all(|&group| cx.md_node(group).is_some_and(|node| node.distinct)),
        MdKind::CALLEE_TYPE => operands.iter().all(|md| md.is_node()),
        MdKind::ANNOTATION | MdKind::MEMPROF | MdKind::CAPTURES => !operands.is_empty(),
        MdKind::PROF => {
            let count = operands.iter().filter(|md| md.is_value()).count();
            match (operands.first().and_then(|&name| cx.md_bytes(name)), op.opcode) {
                (Some(b"branch_weights"), Opcode::Select) => count == 2,
                (Some(b"branch_weights"), Opcode::Call) => count == 1,
                (Some(b"branch_weights"), opcode) => opcode.is_terminator() && count > 0,
                (name, _) => name.is_some(),
            }
        }
        _ => true,
    }
}

fn is_alias_scope(cx: &Context, scope: Md) -> bool {
    let is_named = |md: Md, first: Md| first == md || first.as_symbol().is_some();
    let (&[name, domain] | &[name, domain, _]) = cx.md_operands(scope) else { return false };
    is_named(scope, name) && matches!(*cx.md_operands(domain), [first] | [first, _] if is_named(domain, first))
}

/// Pairs of bounds of one width, each pair apart from the one before, in ascending order.
fn are_ranges(cx: &Context, operands: &[Md], width: Option<u32>) -> bool {
    let bound = |&md: &Md| cx.as_int(cx.md_as_value(md)?).filter(|int| Some(int.width()) == width);
    let Some(bounds) = operands.iter().map(bound).collect::<Option<Vec<ApInt>>>() else { return false };
    let (pairs, rest) = bounds.as_chunks::<2>();
    let ascends = |two: &[[ApInt; 2]]| two[0][0].cmp_signed(&two[1][0]).is_lt() && two[0][1] != two[1][0];
    !pairs.is_empty() && rest.is_empty() && pairs.iter().all(|pair| pair[0] != pair[1]) && pairs.windows(2).all(ascends)
}

pub(crate) fn check_branch_weights(body: &Body, terminator: Inst) -> Check {
    let cx = body.cx();
    let operands = body.attachment(terminator, MdKind::PROF).map_or(&[][..], |md| cx.md_operands(md));
    if operands.first().and_then(|&name| cx.md_bytes(name)) == Some(b"branch_weights") {
        let weights = operands.iter().filter(|md| md.is_value()).count();
        let is_count = body.opcode(terminator) == Opcode::Invoke && weights == 1;
        ensure!(
            is_count || weights == body.successors(body.block_of(terminator)).count(),
            "it needs one weight for each edge"
        );
    }
    Ok(())
}
