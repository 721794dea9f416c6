//! `dce`: deletes instructions whose results are not used and that do nothing else.

use ferropt_ir::{Body, Env, Inst};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::dead;

pub struct Dce;

impl FunctionPass for Dce {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let erased = (1..body.inst_bound()).map(|index| dead::erase_if_dead(body, env, Inst::from_index(index))).sum();
        run.count("dce", "instructions deleted", erased);
    }
}
