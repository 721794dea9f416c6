//! Guesses how often each block runs per call of its function.
//!
//! A branch follows its weights if it has any. Otherwise it avoids blocks that must end in `unreachable`, a cold call or
//! an exception, stays in its loop, and expects pointers and numbers to differ from zero. Frequencies follow by the
//! method of Wu and Larus: each loop, from the innermost, is run once to see how much returns to its header.

use ferropt_ir::{Attr, Block, Body, DomTree, Env, IdMap, LoopNest, Opcode, Pred};
use ferropt_utils::weights;
use smallvec::SmallVec;

/// How readily a branch goes to a block.
const DEAD_END: f32 = 1.0 / (1 << 20) as f32;
const COLD: f32 = 1.0 / 16.0;
const ORDINARY: f32 = 1.0;
const EXPECTED_TRIPS: f32 = 31.0;
const ENDLESS_TRIPS: f32 = 4096.0;
/// The odds for the likelier outcome of a comparison with zero.
const LIKELY: f32 = 20.0 / 12.0;
/// Deeper loops are not run, which would take quadratic time.
const DEPTH_BUDGET: u32 = 6;

/// Reads as 1 for a function of one block.
pub struct Frequencies(IdMap<Block, f32>);

impl Frequencies {
    pub fn new(body: &Body, env: Env<'_>) -> Self {
        if body.block_count() == 1 {
            return Self(IdMap::new(0, 1.0));
        }
        let (tree, no_loops) = (body.dominators(), LoopNest::default());
        let loops = if tree.has_cycles() { &**body.loops() } else { &no_loops };
        let mut flow = Flow::new(body, env, tree, loops);
        for id in loops.iter().rev() {
            let trips = if loops.depth(id) > DEPTH_BUDGET {
                EXPECTED_TRIPS
            } else {
                let mut blocks = loops.blocks(id).to_vec();
                blocks.sort_unstable_by_key(|block| tree.rpo_index(*block));
                1.0 / (1.0 - flow.run(&blocks)).max(1.0 / ENDLESS_TRIPS)
            };
            flow.trips[loops.header(id)] = trips;
        }
        flow.run(tree.rpo());
        Self(flow.mass)
    }

    /// Zero for an unreachable block.
    pub fn of(&self, block: Block) -> f32 {
        self.0[block]
    }
}

struct Flow<'f> {
    body: &'f Body,
    tree: &'f DomTree,
    /// The probabilities of a block's edges start at `first_edge[block]`.
    probabilities: Vec<f32>,
    first_edge: IdMap<Block, u32>,
    trips: IdMap<Block, f32>,
    mass: IdMap<Block, f32>,
}

impl<'f> Flow<'f> {
    fn new(body: &'f Body, env: Env<'_>, tree: &'f DomTree, loops: &LoopNest) -> Self {
        let bound = body.block_bound();
        let (mut probabilities, mut first_edge) = (Vec::with_capacity(2 * bound), IdMap::new(bound, 0));
        let mut appeal = IdMap::new(bound, ORDINARY);
        for &block in tree.rpo().iter().rev() {
            let odds = odds(body, block, loops, &appeal);
            let total: f32 = odds.iter().sum();
            first_edge[block] = probabilities.len() as u32;
            probabilities.extend(odds.iter().map(|odds| odds / total));
            let onward = body.successors(block).map(|next| appeal[next]).reduce(f32::max).unwrap_or(ORDINARY);
            appeal[block] = own_appeal(body, env, block).min(onward);
        }
        Self { body, tree, probabilities, first_edge, trips: IdMap::new(0, 1.0), mass: IdMap::new(bound, 0.0) }
    }

    /// Sends one unit from the first block through the others, and returns how much comes back to it.
    fn run(&mut self, blocks: &[Block]) -> f32 {
        blocks.iter().for_each(|&block| self.mass[block] = 0.0);
        self.mass[blocks[0]] = 1.0;
        let mut returning = 0.0;
        for &block in blocks {
            let mass = (self.mass[block] * self.trips[block]).clamp(f32::MIN_POSITIVE, 1e30);
            self.mass[block] = mass;
            let probabilities = &self.probabilities[self.first_edge[block] as usize..];
            for (next, probability) in self.body.successors(block).zip(probabilities) {
                if next == blocks[0] {
                    returning += mass * probability;
                } else if !self.tree.is_retreating_edge(block, next) {
                    self.mass[next] += mass * probability;
                }
            }
        }
        returning
    }
}

fn own_appeal(body: &Body, env: Env<'_>, block: Block) -> f32 {
    let is_cold =
        |inst| body.opcode(inst).is_call() && body.intrinsic(inst).is_none() && env.call_has(body, inst, Attr::Cold);
    if body.opcode(body.terminator(block)) == Opcode::Unreachable || body.is_exception_pad(block) {
        DEAD_END
    } else if body.insts(block).any(is_cold) {
        COLD
    } else {
        ORDINARY
    }
}

/// One positive number per edge.
fn odds(body: &Body, block: Block, loops: &LoopNest, appeal: &IdMap<Block, f32>) -> SmallVec<f32, 4> {
    if let Some(weights) = weights::get(body, body.terminator(block)) {
        return weights.iter().map(|&weight| (weight as f32).max(DEAD_END)).collect();
    }
    let leaves_loop = |next| loops.loop_of(block).is_some_and(|id| !loops.contains(id, next));
    let edge = |next| if leaves_loop(next) { appeal[next] / EXPECTED_TRIPS } else { appeal[next] };
    let mut odds: SmallVec<f32, 4> = body.successors(block).map(edge).collect();
    if *odds == [ORDINARY; 2]
        && let Some(holds) = likely_outcome(body, block)
    {
        odds[usize::from(!holds)] = LIKELY;
    }
    odds
}

fn likely_outcome(body: &Body, block: Block) -> Option<bool> {
    let compare = body.def(body.conditional_branch(block)?.0, Opcode::ICmp)?;
    let (pred, left, right) = (body.op(compare).pred(), body.operand(compare, 0), body.operand(compare, 1));
    if body.ty(left).is_ptr() {
        return pred.is_equality().then_some(pred == Pred::Ne);
    }
    let mask = body.def(left, Opcode::And).and_then(|and| body.cx().as_u64(body.operand(and, 1)));
    match (pred, right.as_small_int()?.1) {
        _ if mask.is_some_and(u64::is_power_of_two) => None,
        (Pred::Ne | Pred::Sgt, 0 | -1) => Some(true),
        (Pred::Eq, 0 | -1) | (Pred::Slt, 0 | 1) => Some(false),
        _ => None,
    }
}
