//! `mem2reg`: turns allocas that are only loaded and stored, as one type, into SSA values.

use ferropt_ir::{Body, Env, Inst};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::promote::{Promoter, entry_allocas};

pub const PASS: PassInfo =
    PassInfo::function("mem2reg", "Promotes stack variables to SSA values", |_, _| Ok(Box::new(Mem2Reg)));

/// Promoting a variable that held the address of another makes that one promotable in the next round.
const MAX_ROUNDS: usize = 32;

struct Mem2Reg;

impl FunctionPass for Mem2Reg {
    fn run(&self, body: &mut Body, _: Env<'_>, run: &Run) {
        let (mut allocas, mut promoter): (Vec<Inst>, _) = (entry_allocas(body).collect(), Promoter::default());
        for _ in 0..MAX_ROUNDS {
            let before = allocas.len();
            allocas.retain(|&alloca| !promoter.promote(body, alloca, &[], |_| true));
            promoter.finish(body);
            run.count("mem2reg", "allocas promoted", before - allocas.len());
            if allocas.len() == before {
                break;
            }
        }
    }
}
