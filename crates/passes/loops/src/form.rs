//! `loop-simplify` and `lcssa`: the canonical forms of loops, as passes of their own.

use ferropt_ir::{Body, Env};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::{lcssa, loop_simplify};

pub const SIMPLIFY: PassInfo =
    PassInfo::function("loop-simplify", "Gives loops a preheader, one latch and exits of their own", |_, _| {
        Ok(Box::new(Simplify))
    });

pub const CLOSE: PassInfo =
    PassInfo::function("lcssa", "Leads values out of loops through phis", |_, _| Ok(Box::new(Close)));

struct Simplify;

impl FunctionPass for Simplify {
    fn run(&self, body: &mut Body, env: Env<'_>, _: &Run) {
        loop_simplify::simplify_loops(body, env);
    }
}

struct Close;

impl FunctionPass for Close {
    fn run(&self, body: &mut Body, _: Env<'_>, _: &Run) {
        lcssa::close_loops(body);
    }
}
