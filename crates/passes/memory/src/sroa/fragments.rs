//! Tells the debugger which fragment of a variable each partition holds.

use ferropt_ir::metadata::dwarf::op;
use ferropt_ir::metadata::{ExpressionElements, Field};
use ferropt_ir::{Body, Context, DebugLoc, DebugRecord, Inst, Md, RecordKind, Type};
use ferropt_utils::promote::untrack_assignments;
use smallvec::SmallVec;

use super::partition::Partition;
use super::slices::{Kind, Slice, Slices};

/// How many typedefs and qualifiers are followed to find a size.
const MAX_TYPE_STEPS: usize = 32;

/// Replaces each `#dbg_declare` of an alloca by one for every partition that holds a part of its variable.
pub fn split_declares(body: &mut Body, alloca: Inst, uses: &Slices, partitions: &[Partition]) {
    uses.pointers[1..].iter().rev().for_each(|(pointer, _)| body.salvage_records(*pointer));
    untrack_assignments(body, alloca);
    for id in body.records_naming(alloca) {
        if body.record(id).kind != RecordKind::Declare {
            continue;
        }
        let position = body.record_position(id);
        let Some(declare) = body.remove_record(id) else { continue };
        let (elements, size) =
            (body.cx().expression_elements(declare.expression), variable_bits(body.cx(), declare.variable));
        for partition in partitions {
            let Some(located) = locate_in(partition, &elements, size) else { continue };
            let expression = body.cx().md_expression(&located);
            if let Some(piece) = partition.alloca {
                let values = SmallVec::from([piece.into()]);
                body.add_record(position, DebugRecord { values, expression, ..declare });
            } else if matches!(located[..], [] | [op::LLVM_FRAGMENT, _, _]) {
                describe_writes(body, uses, partition, &DebugRecord { expression, ..declare.clone() });
            }
        }
    }
}

/// A field that the program never reads gets no alloca, but a debugger may still ask what was stored in it.
fn describe_writes(body: &mut Body, uses: &Slices, partition: &Partition, declare: &DebugRecord) {
    let loc = DebugLoc::line_zero(declare.loc.scope, declare.loc.inlined_at);
    let earlier = &uses.slices[..uses.slices.partition_point(|slice| slice.begin < partition.end)];
    let is_whole_store = |slice: &Slice| {
        matches!(slice.kind, Kind::Store(_)) && (slice.begin, slice.end) == (partition.begin, partition.end)
    };
    if !earlier.iter().rev().take_while(|slice| slice.begin >= partition.begin).any(is_whole_store) {
        return;
    }
    for slice in earlier.iter().filter(|slice| slice.end > partition.begin) {
        let value = if is_whole_store(slice) { body.operand(slice.inst, 0) } else { body.cx().poison(Type::I8) };
        let values = SmallVec::from([value]);
        body.add_record(slice.inst, DebugRecord { kind: RecordKind::Value, values, loc, ..*declare });
    }
}

fn variable_bits(cx: &Context, variable: Md) -> Option<u64> {
    let types = std::iter::successors(cx.md_field(variable, Field::Type).option(), |ty| {
        cx.md_field(*ty, Field::BaseType).option()
    });
    types.take(MAX_TYPE_STEPS).find_map(|ty| cx.md_int(cx.md_field(ty, Field::Size)).filter(|bits| *bits != 0))
}

/// Restates where a variable of `size` bits lies in the old alloca, for the part of it in one partition.
fn locate_in(partition: &Partition, mut rest: &[u64], size: Option<u64>) -> Option<ExpressionElements> {
    let mut offset = 0u64;
    while let [op::PLUS_UCONST, step, tail @ ..] = rest {
        (offset, rest) = (offset.checked_add(*step)?, tail);
    }
    let first = offset.max(partition.begin);
    let available = partition.end.checked_sub(first).filter(|bytes| *bytes != 0)?.checked_mul(8)?;
    let mut located = ExpressionElements::new();
    if first != partition.base {
        located.extend([op::PLUS_UCONST, first - partition.base]);
    }
    let (start, len) = match *rest {
        [] => (0, size.unwrap_or(u64::MAX)),
        [op::LLVM_FRAGMENT, start, len] => (start, len),
        [op::DEREF, ..] if first == offset => {
            located.extend(rest);
            return Some(located);
        }
        _ => return None,
    };
    let skipped = (first - offset).checked_mul(8)?;
    let kept = len.checked_sub(skipped).filter(|bits| *bits != 0)?.min(available);
    if Some(kept) != size {
        located.extend([op::LLVM_FRAGMENT, start.checked_add(skipped)?, kept]);
    }
    Some(located)
}
