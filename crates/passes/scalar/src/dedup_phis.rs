//! `dedup-phis`: merges phis that are always equal, cycles included.

use ferropt_ir::{Block, Body, Env, Opcode};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Options, Run};
use ferropt_utils::{blocks, twins};

pub const MAX_DEPTH: Flag = Flag::new(
    "deduplicate-phi-max-depth",
    FlagKind::Number,
    "The most phis in a cycle that is merged with its twin (default: no limit)",
);

pub struct DedupPhis {
    longest_cycle: Option<usize>,
}

impl DedupPhis {
    pub fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { longest_cycle: options.number(&MAX_DEPTH)? })
    }

    /// For a body whose blocks are all reachable. Returns whether a phi went.
    pub fn merge(&self, body: &mut Body, env: Env<'_>, run: &Run, is_header: impl Fn(Block) -> bool) -> bool {
        let removed = twins::merge_twin_phis_given_headers(body, env, run, self.longest_cycle, is_header);
        run.count("dedup-phis", "phis merged", removed);
        removed != 0
    }
}

impl FunctionPass for DedupPhis {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::Phi) != 0 {
            blocks::remove_unreachable_blocks(body);
            self.merge(body, env, run, |_| true);
        }
    }
}
