//! `instsimplify`: replaces each instruction that equals an existing value or a constant. It builds nothing.

use ferropt_analysis::Query;
use ferropt_ir::{Body, DomTree, Env, IdSet, Inst};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::dead::erase_if_dead;

pub const PASS: PassInfo =
    PassInfo::function("instsimplify", "Replaces instructions by values that exist already", |_, _| {
        Ok(Box::new(InstSimplify))
    });

struct InstSimplify;

impl FunctionPass for InstSimplify {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let dom = body.dominators().clone();
        let mut pending: Vec<Inst> = dom.rpo().iter().flat_map(|&block| body.insts(block)).collect();
        pending.reverse();
        let mut visited = IdSet::new(body.inst_bound());
        let mut replaced = 0;
        while let Some(inst) = pending.pop() {
            visited.insert(inst);
            let Some(value) = simplified(body, env, &dom, inst) else { continue };
            // In reverse post-order only phis, and then what uses them, have to be seen again.
            pending.extend(body.users(inst).filter(|&user| visited.remove(user)));
            body.replace_all_uses(inst, value);
            erase_if_dead(body, env, inst);
            replaced += 1;
        }
        run.count("instsimplify", "instructions replaced", replaced);
    }
}

fn simplified(body: &mut Body, env: Env<'_>, dom: &DomTree, inst: Inst) -> Option<ferropt_ir::Value> {
    if !body.is_placed(inst) || erase_if_dead(body, env, inst) > 0 || !body.has_uses(inst) {
        return None;
    }
    Query::new(env, body).with_dom(dom).at(inst).simplify_inst(inst)
}
