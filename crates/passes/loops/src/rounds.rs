//! Lets a pass restructure many loops for the price of one dominator tree.
//!
//! In a round, a pass first plans for loops of which none holds another, while the analyses are exact, and then
//! carries out all plans. Such loops share no block, so no plan spoils another. The loops around them wait for the
//! next round.

use ferropt_ir::{Block, Body, DomTree, Env, IdSet, Loop, LoopNest};
use ferropt_utils::blocks::remove_unreachable_blocks;
use ferropt_utils::lcssa::close_for_copying;
use ferropt_utils::loop_simplify::simplify_loops;

/// Loops that are still waiting after this many rounds stay as they are.
const MAX_ROUNDS: usize = 8;

pub struct Round<'a> {
    pub dom: &'a DomTree,
    pub nest: &'a LoopNest,
    /// The headers of the loops that the pass is done with.
    settled: &'a mut IdSet<Block>,
    wants_another: bool,
}

/// Calls `round` on simplified loops until none is waiting.
pub fn in_rounds(body: &mut Body, env: Env<'_>, mut round: impl FnMut(&mut Body, &mut Round)) {
    let (mut settled, cfg_version) = (IdSet::default(), body.cfg_version());
    for _ in 0..MAX_ROUNDS {
        if !simplify_loops(body, env) {
            break;
        }
        let (dom, nest) = (body.dominators().clone(), body.loops().clone());
        let mut current = Round { dom: &dom, nest: &nest, settled: &mut settled, wants_another: false };
        round(body, &mut current);
        if !current.wants_another {
            break;
        }
    }
    if body.cfg_version() != cfg_version {
        remove_unreachable_blocks(body);
    }
}

impl Round<'_> {
    /// Asks for a plan for each loop, from the inside out, that is not settled and holds no loop with a plan.
    pub fn plan<P>(&mut self, mut plan: impl FnMut(Loop) -> Option<P>) -> Vec<(Loop, P)> {
        let mut plans: Vec<(Loop, P)> = Vec::new();
        for id in self.nest.iter().rev() {
            if plans.last().is_some_and(|last| self.nest.contains_loop(id, last.0)) {
                self.wants_another = true;
            } else if !self.nest.is_too_high(id) && self.settled.insert(self.nest.header(id)) {
                plans.extend(plan(id).map(|plan| (id, plan)));
            }
        }
        plans.reverse();
        plans
    }

    /// Leads the values of the planned loops out through phis. Operands in later loops may change.
    pub fn close<P>(&self, body: &mut Body, plans: &[(Loop, P)]) {
        plans.iter().for_each(|plan| close_for_copying(body, self.dom, self.nest, plan.0));
    }

    /// Has the loop with this header planned for again.
    pub fn revisit(&mut self, header: Block) {
        self.settled.remove(header);
        self.wants_another = true;
    }
}
