//! Follows a loop's first iteration, with its phis at their start values, to see whether it can reach the backedge.

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, Env, Loop, LoopNest, Opcode, Value};
use ferropt_utils::terminators::target_for;
use smallvec::SmallVec;

/// A larger loop is not followed.
const MAX_BLOCKS: usize = 32;
/// How many instructions are evaluated in all.
const MAX_EVALUATIONS: usize = 48;

struct Walk<'a> {
    body: &'a Body,
    env: Env<'a>,
    nest: &'a LoopNest,
    id: Loop,
    /// The edges that the first iteration may take, as far as it is followed.
    edges: SmallVec<(Block, Block), 16>,
    values: SmallVec<(Value, Value), 16>,
}

pub fn always_leaves(body: &Body, env: Env<'_>, nest: &LoopNest, id: Loop, preheader: Block) -> bool {
    let (header, dominators) = (nest.header(id), body.dominators());
    if nest.blocks(id).len() > MAX_BLOCKS {
        return false;
    }
    let mut blocks: SmallVec<Block, 16> = SmallVec::from(nest.blocks(id));
    blocks.sort_unstable_by_key(|block| dominators.rpo_index(*block));
    let mut walk = Walk { body, env, nest, id, edges: SmallVec::from([(preheader, header)]), values: SmallVec::new() };
    for block in blocks {
        if !walk.edges.iter().any(|edge| edge.1 == block) {
            continue;
        }
        let terminator = body.terminator(block);
        let is_decidable =
            matches!(body.opcode(terminator), Opcode::CondBr | Opcode::Switch) && nest.loop_of(block) == Some(id);
        let condition = is_decidable.then(|| walk.value(body.operand(terminator, 0)));
        if condition.is_some_and(|condition| env.cx.is_undef_or_poison(condition)) {
            continue;
        }
        let only = condition.and_then(|condition| target_for(body, terminator, condition));
        for target in body.unique_successors(block).into_iter().filter(|target| only.is_none_or(|only| only == *target))
        {
            let is_irreducible = dominators.is_retreating_edge(block, target) && !dominators.dominates(target, block);
            if target == header || is_irreducible {
                return false;
            }
            walk.edges.push((block, target));
        }
    }
    true
}

impl Walk<'_> {
    /// Something that equals `value` in the first iteration; at worst, itself.
    fn value(&mut self, value: Value) -> Value {
        let body = self.body;
        let Some(inst) = value.as_inst().filter(|inst| self.nest.loop_of(body.block_of(*inst)) == Some(self.id)) else {
            return value;
        };
        let known = self.values.iter().find(|known| known.0 == value).map(|known| known.1);
        if known.is_some() || self.values.len() == MAX_EVALUATIONS {
            return known.unwrap_or(value);
        }
        let (index, op) = (self.values.len(), body.op(inst));
        self.values.push((value, value));
        let result = if op.opcode == Opcode::Phi {
            let is_live = |&(input, from): &(Value, Block)| {
                self.edges.contains(&(from, body.block_of(inst))) && !self.env.cx.is_poison(input)
            };
            let inputs: SmallVec<Value, 4> = body.incoming(inst).filter(is_live).map(|entry| entry.0).collect();
            inputs.first().filter(|first| inputs.iter().all(|input| input == *first)).map(|only| self.value(*only))
        } else if op.opcode.is_pure() && op.opcode != Opcode::Freeze || op.intrinsic().is_some() {
            let operands: SmallVec<Value, 4> = body.operands(inst).iter().map(|operand| self.value(*operand)).collect();
            Query::new(self.env, body).without_choosing_undef().simplify(op, &operands)
        } else {
            None
        };
        self.values[index].1 = result.unwrap_or(value);
        self.values[index].1
    }
}
