//! Merges the phis that [`ferropt_analysis::congruence`] finds equal, and the pure instructions in their cycles.

use ferropt_analysis::congruence::{self, Class};
use ferropt_ir::{Block, Body, Env, IdMap, Inst, Value};
use ferropt_pass::{Remark, RemarkKind, Run};

use crate::{dead, merge};

/// A merge can leave a phi with one value, whose removal can show more twins. So many times is that followed.
const ROUND_BUDGET: usize = 4;

/// Returns how many phis went. With `longest_cycle`, twin cycles of more phis than that stay. All blocks must be
/// reachable. The CFG does not change.
pub fn merge_twin_phis(body: &mut Body, env: Env<'_>, run: &Run, longest_cycle: Option<usize>) -> usize {
    merge_twin_phis_given_headers(body, env, run, longest_cycle, |_| true)
}

/// Quicker, for a caller that knows the targets of backward edges, and has removed the phis with only one operand.
pub fn merge_twin_phis_given_headers(
    body: &mut Body,
    env: Env<'_>,
    run: &Run,
    longest_cycle: Option<usize>,
    is_header: impl Fn(Block) -> bool,
) -> usize {
    let mut removed = 0;
    for round in 0..ROUND_BUDGET {
        for (phi, value) in congruence::single_valued_phis(body, |block| round != 0 || is_header(block)) {
            body.replace_and_erase(phi, value);
            removed += 1;
        }
        let classes = congruence::congruent_classes(body);
        if classes.is_empty() {
            break;
        }
        let is_held_back = longest_cycle.map(|limit| in_long_cycles(body, &classes, limit)).unwrap_or_default();
        let mut leftovers: Vec<Inst> = Vec::new();
        let before = removed;
        for (index, class) in classes.iter().enumerate() {
            // Even where an instruction stays, a phi that it feeds now stands for its twin's.
            class[1..].iter().for_each(|other| merge::absorb(body, class[0], *other, false));
            class[1..].iter().for_each(|other| merge::absorb(body, *other, class[0], false));
            if is_held_back.get(index) != Some(&true) {
                removed += if body.is_phi(class[0]) { class.len() - 1 } else { 0 };
                class[1..]
                    .iter()
                    .filter(|inst| body.is_phi(**inst))
                    .for_each(|phi| run.remark(|| merged(body, env, *phi)));
                merge_class(body, class, &mut leftovers);
            }
        }
        leftovers.into_iter().for_each(|inst| _ = dead::erase_if_dead(body, env, inst));
        if removed == before {
            break;
        }
    }
    removed
}

fn merged(body: &Body, env: Env<'_>, phi: Inst) -> Remark {
    // A phi seldom has a location of its own.
    let loc = body.insts(body.block_of(phi)).map(|inst| body.loc(inst)).find(|loc| !loc.is_none());
    let remark = Remark::new(RemarkKind::Passed, "dedup-phis", "PhiMerged", env, loc.unwrap_or(body.loc(phi)));
    remark.text("phi merged with one that is always equal")
}

/// Each member that another dominates gives way to that one.
fn merge_class(body: &mut Body, class: &Class, leftovers: &mut Vec<Inst>) {
    let is_local = class.iter().all(|inst| body.block_of(*inst) == body.block_of(class[0]));
    let dom = (!is_local).then(|| body.dominators().clone());
    let mut members = class.clone();
    let rank = |inst: Inst| dom.as_ref().map(|dom| dom.preorder_range(body.block_of(inst)).start);
    members.sort_by_key(|inst| (rank(*inst), body.order_in_block(*inst)));
    let mut leader = members[0];
    leftovers.push(leader);
    for &inst in &members[1..] {
        if dom.as_ref().is_none_or(|dom| dom.dominates(body.block_of(leader), body.block_of(inst))) {
            body.replace_and_erase(inst, leader);
        } else {
            leader = inst;
            leftovers.push(leader);
        }
    }
}

/// For each class, whether it lies on cycles that together have more than `limit` phis.
fn in_long_cycles(body: &Body, classes: &[Class], limit: usize) -> Vec<bool> {
    let mut numbers: IdMap<Inst, Option<usize>> = IdMap::default();
    for (number, class) in classes.iter().enumerate() {
        class.iter().for_each(|inst| numbers[*inst] = Some(number));
    }
    let number_of = |operand: &Value| numbers[operand.as_inst()?];
    let mut is_long = vec![false; classes.len()];
    let sources = |class: usize| body.operands(classes[class][0]).iter().filter_map(number_of);
    ferropt_analysis::components::for_each_component(classes.len(), sources, |component| {
        let phis = component.iter().filter(|class| body.is_phi(classes[**class][0])).count();
        component.iter().for_each(|class| is_long[*class] = phis > limit);
    });
    is_long
}
