//! Phis that always hold the same value as another value, cycles and all.
//!
//! Two phis of one block are congruent if each predecessor gives them congruent values, and two pure instructions if
//! they do the same to congruent operands. Anything else (a load, a call, a `freeze`) equals only itself. The largest
//! such relation is found by assuming that everything is equal and splitting classes until nothing contradicts them.
//!
//! Few functions have such phis, so each search starts with a cheap filter.

mod partition;
mod webs;

use std::hash::{BuildHasher, Hash};

use ferropt_ir::{Attr, Block, Body, Flags, IdSet, Inst, MemoryEffects, Op, Opcode, Pred, Value};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

pub use self::webs::single_valued_phis;

/// So many phis of a block are compared pair by pair.
const FEW_PHIS: usize = 8;

/// Instructions that compute the same, if the optional flags and the attachments of each are weakened to those of all.
pub type Class = SmallVec<Inst, 2>;

/// Whether an instruction other than a phi gives equal results for equal operands.
#[inline]
fn is_function_of_operands(body: &Body, inst: Inst) -> bool {
    match body.opcode(inst) {
        Opcode::Freeze => false,
        Opcode::Call => body.intrinsic(inst).is_some_and(|intrinsic| {
            intrinsic.memory() == MemoryEffects::NONE
                && intrinsic.has_attr(Attr::Speculatable)
                && !body.op(inst).has(Flags::BUNDLES)
        }),
        opcode => opcode.is_pure(),
    }
}

/// What congruent instructions share. A comparison's predicate depends on the order of its operands, so it is left out.
#[inline]
fn shape(body: &Body, inst: Inst) -> Op {
    let op = body.op(inst).without_optional_flags();
    if op.opcode.is_compare() { op.with_pred(Pred::Eq) } else { op }
}

#[inline]
fn hash(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key)
}

/// Equal for congruent values. With `is_deep`, it looks at the operands of a pure instruction too.
#[inline]
fn fingerprint(body: &Body, value: Value, is_deep: bool) -> u64 {
    match value.as_inst() {
        Some(phi) if body.is_phi(phi) => hash(Value::from(body.block_of(phi))),
        Some(inst) if is_function_of_operands(body, inst) => {
            let operands = if is_deep { body.operands(inst) } else { &[] };
            let sum = operands.iter().fold(0u64, |sum, operand| sum.wrapping_add(fingerprint(body, *operand, false)));
            hash((sum, body.opcode(inst) as u8))
        }
        _ => hash(value),
    }
}

/// The phis that share their fingerprint with another of their block.
fn suspects(body: &Body) -> Vec<Inst> {
    let mut found = Vec::new();
    let mut prints: SmallVec<(u64, Inst), 16> = SmallVec::new();
    for block in (1..body.block_bound()).map(Block::from_index).filter(|block| !body.preds(*block).is_empty()) {
        if body.first_phi(block).and_then(|phi| body.next_phi(phi)).is_none() {
            continue;
        }
        // The value from one predecessor tells most phis apart.
        let pred = body.preds(block)[0];
        prints.clear();
        prints.extend(body.phis(block).map(|phi| (fingerprint(body, body.incoming_value(phi, pred), false), phi)));
        if prints.len() <= FEW_PHIS
            && (1..prints.len()).all(|index| prints[..index].iter().all(|print| print.0 != prints[index].0))
        {
            continue;
        }
        for (print, phi) in &mut prints {
            let entries = body.incoming(*phi).map(|(value, pred)| hash((fingerprint(body, value, true), pred)));
            *print = entries.fold(hash(body.ty(*phi)), u64::wrapping_add);
        }
        prints.sort_unstable_by_key(|print| print.0);
        found.extend(
            prints
                .chunk_by(|left, right| left.0 == right.0)
                .filter(|group| group.len() > 1)
                .flatten()
                .map(|print| print.1),
        );
    }
    found
}

/// The classes of several phis, and those of the pure instructions that their equality rests on. Members and classes
/// are in the order of their ids.
pub fn congruent_classes(body: &Body) -> Vec<Class> {
    if body.count_of(Opcode::Phi) < 2 {
        return Vec::new();
    }
    let mut nodes = suspects(body);
    if nodes.is_empty() {
        return Vec::new();
    }
    let mut seen: IdSet<Inst> = nodes.iter().copied().collect();
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        let operands = body.operands(node).iter().filter_map(|operand| operand.as_inst());
        nodes.extend(operands.filter(|inst| is_function_of_operands(body, *inst) && seen.insert(*inst)));
        next += 1;
    }
    let partition = partition::Partition::coarsest(body, nodes);

    let mut classes: Vec<Class> =
        partition.classes().filter(|class| class.len() > 1 && body.is_phi(class[0])).map(Class::from).collect();
    let mut listed: IdSet<Inst> = classes.iter().flatten().copied().collect();
    let mut next = 0;
    while let Some(member) = classes.get(next).map(|class| class[0]) {
        for operand in body.operands(member).iter().filter_map(|operand| operand.as_inst()) {
            let class = partition.class_of(operand);
            if class.len() > 1 && !listed.contains(operand) {
                class.iter().for_each(|inst| _ = listed.insert(*inst));
                classes.push(class.into());
            }
        }
        next += 1;
    }
    classes.iter_mut().for_each(|class| class.sort_unstable());
    classes.sort_unstable_by_key(|class| class[0]);
    classes
}

#[cfg(test)]
mod tests;
