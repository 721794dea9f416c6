//! Removes the parameters and results of internal functions that nothing needs.
//!
//! A value that is only passed to dead parameters or returned as a dead result is dead itself, so all start as dead,
//! and liveness spreads from the real uses.

use ferropt_ir::{Attr, Body, Env, GlobalId, IdSet, Module, Opcode, Value};
use ferropt_pass::{ModulePass, PassError, Run};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::references::{References, direct_calls};
use crate::signature::{self, Change, Param};

pub struct DeadArgElim;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Port {
    /// What is live for a start.
    Outside,
    Param(GlobalId, usize),
    Result(GlobalId),
}

impl ModulePass for DeadArgElim {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        let users = References::scan(module).users(&module.globals);
        let changeable = signature::changeable_functions(module, &users);
        let globals = &module.globals;
        let flows = module.bodies.par_iter().flat_map_iter(|(id, body)| flows(body, globals.env(id), &changeable));
        let mut sources: FxHashMap<Port, Vec<Port>> = FxHashMap::default();
        for (from, to) in flows.collect::<Vec<_>>() {
            sources.entry(to).or_default().push(from);
        }
        let (mut live, mut pending) = (FxHashSet::default(), vec![Port::Outside]);
        while let Some(port) = pending.pop() {
            pending.extend(sources.remove(&port).into_iter().flatten().filter(|source| live.insert(*source)));
        }
        let mut changes = Vec::new();
        for (id, body) in module.functions().filter(|entry| changeable.contains(entry.0)) {
            let is_live = |index| live.contains(&Port::Param(id, index));
            let dead = (0..body.param_count()).filter(|index| !is_live(*index)).count();
            let drops_result =
                !module.cx().signature(globals[id].value_type).0.is_void() && !live.contains(&Port::Result(id));
            if dead != 0 || drops_result {
                run.count("deadargelim", "parameters removed", dead);
                run.count("deadargelim", "results removed", drops_result.into());
                let param = |index| if is_live(index) { Param::Kept } else { Param::Replaced(Vec::new()) };
                changes.push((id, Change { params: (0..body.param_count()).map(param).collect(), drops_result }));
            }
        }
        signature::apply(module, &users, &changes);
        Ok(())
    }
}

/// Pairs of ports, of which the first is live if the second is.
fn flows(body: &Body, env: Env<'_>, changeable: &IdSet<GlobalId>) -> Vec<(Port, Port)> {
    let mut flows = Vec::new();
    let mut follow = |from: Port, value: Value| {
        for slot in body.uses(value) {
            let (user, operand) = (body.user(slot), body.operand_index(slot));
            let to = match body.direct_callee(user) {
                Some(callee) if changeable.contains(callee) && operand <= body.args(user).len() => {
                    Port::Param(callee, operand - 1)
                }
                _ if body.opcode(user) == Opcode::Ret && changeable.contains(env.id) => Port::Result(env.id),
                _ => Port::Outside,
            };
            flows.push((from, to));
            if to == Port::Outside {
                break;
            }
        }
    };
    for (index, param) in body.params().enumerate().filter(|_| changeable.contains(env.id)) {
        follow(Port::Param(env.id, index), param);
    }
    let mut pinned = Vec::new();
    for (call, callee) in direct_calls(body) {
        if changeable.contains(callee) {
            follow(Port::Result(callee), call.into());
            if !body.bundles(call).is_empty() {
                pinned.push((Port::Result(callee), Port::Outside));
            }
        }
    }
    // The back end finds an asynchronous context by its parameter.
    let is_implicit = |index: &usize| changeable.contains(env.id) && env.param_attrs(*index).has(Attr::SwiftAsync);
    flows.extend((0..body.param_count()).filter(is_implicit).map(|index| (Port::Param(env.id, index), Port::Outside)));
    flows.extend(pinned);
    flows
}
