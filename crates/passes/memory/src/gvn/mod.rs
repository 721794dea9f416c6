//! `gvn`: removes computations and loads whose value is known on the paths that lead to them.
//!
//! ```text
//! then:  store i32 %x, ptr %p          then:  store i32 %x, ptr %p
//! else:  call void @f()          =>    else:  call void @f()
//! join:  %v = load i32, ptr %p                %pre = load i32, ptr %p
//!                                      join:  %v = phi i32 [ %x, %then ], [ %pre, %else ]
//! ```
//!
//! It is one walk down the dominator tree, in which every forward edge is passed before its target. Branches that turn
//! out constant cut off their other side at once. A load searches backwards for what covers its bytes, through phis and
//! round cycles. Equal cycles of phis are left to the congruence engine at the end.
//!
//! It never makes a path longer, so it leaves a value that two predecessors lack, and a load behind a further branch.

mod loads;
mod partial;
mod search;
mod source;

use ferropt_analysis::alias::AliasAnalysis;
use ferropt_analysis::memory_ssa::MemorySsa;
use ferropt_ir::{Block, Body, Env, IdMap, Inst, Opcode, Value};
use ferropt_pass::{FunctionPass, Params, PassInfo, Run};
use ferropt_utils::ssa::SsaUpdater;
use ferropt_utils::{blocks, dead, terminators, twins};
use rustc_hash::FxHashMap;

use self::search::{PassedLoad, Search};
use crate::footprint::Footprints;
use crate::numbering::{Expression, Numbering, Strength, Verdict, has_repeats};

pub const PASS: PassInfo =
    PassInfo::function("gvn", "Removes redundant computations and loads", |params, _| Ok(Box::new(Gvn::new(params))));

#[derive(Clone, Copy)]
struct Gvn {
    /// Whether a computation, or a load, may be added on one edge to remove it from a join.
    pre: bool,
    load_pre: bool,
}

impl Gvn {
    fn new(params: &mut Params<'_>) -> Self {
        Self { pre: params.switch("pre").unwrap_or(true), load_pre: params.switch("load-pre").unwrap_or(true) }
    }
}

impl FunctionPass for Gvn {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        join_straight_blocks(body);
        if !has_repeats(body) && !body.insts(body.entry()).any(|inst| body.is_touched(inst)) {
            return;
        }
        let mut walk = Walk::new(*self, body, env);
        let order = walk.values.order.clone();
        for &block in order.preorder() {
            walk.visit_block(body, block);
        }
        run.count("gvn", "loads removed", walk.loads_removed);
        run.count("gvn", "loads moved to a predecessor", walk.loads_inserted);
        run.count("gvn", "instructions removed", walk.finish(body, run));
    }
}

fn join_straight_blocks(body: &mut Body) {
    let mut cursor = Some(body.entry());
    while let Some(block) = cursor {
        while body.jump_target(block).is_some_and(|next| blocks::merge_into_predecessor(body, next).is_some()) {}
        cursor = body.next_block(block);
    }
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    is_dead: bool,
    /// The one successor of a branch that has turned out constant.
    only_target: Option<Block>,
    /// Whether an instruction that the walk has passed may not hand control to the next.
    may_stop: bool,
    /// Whether it is a loop's header, or only jumps lead to it from one.
    follows_header: bool,
}

struct Walk<'m> {
    options: Gvn,
    values: Numbering<'m>,
    aa: AliasAnalysis<'m>,
    ssa: MemorySsa,
    blocks: IdMap<Block, BlockState>,
    /// By the index of the access.
    loads: Vec<PassedLoad>,
    footprints: Footprints,
    search: Search,
    updater: SsaUpdater,
    new_phis: Vec<Inst>,
    /// The first of the instructions that took the place of the last load, which the walk must see too.
    first_cast: Option<Inst>,
    /// For critical edges, the unreachable block in which their code waits.
    edge_code: FxHashMap<(Block, Block), Block>,
    decided_branches: Vec<Block>,
    loads_removed: usize,
    loads_inserted: usize,
}

impl<'m> Walk<'m> {
    fn new(options: Gvn, body: &Body, env: Env<'m>) -> Self {
        let ssa = MemorySsa::new(env, body);
        Self {
            options,
            values: Numbering::new(env, body, Strength::Full),
            aa: AliasAnalysis::with_fixed_order(env, ssa.order().clone()),
            blocks: IdMap::new(body.block_bound(), BlockState::default()),
            loads: vec![PassedLoad::NOT_YET; ssa.all().len()],
            ssa,
            footprints: Footprints::new(body),
            search: Search::default(),
            updater: SsaUpdater::default(),
            new_phis: Vec::new(),
            first_cast: None,
            edge_code: FxHashMap::default(),
            decided_branches: Vec::new(),
            loads_removed: 0,
            loads_inserted: 0,
        }
    }

    /// Edges from blocks that the walk has not come to yet count as live.
    #[inline]
    fn is_edge_live(&self, from: Block, to: Block) -> bool {
        let state = self.blocks[from];
        !state.is_dead && state.only_target.is_none_or(|target| target == to) && self.values.order.is_reachable(from)
    }

    fn visit_block(&mut self, body: &mut Body, block: Block) {
        let (order, preds) = (&self.values.order, body.preds(block));
        let is_back_edge = |pred| order.is_reachable(pred) && order.is_retreating_edge(pred, block);
        let is_header = preds.len() > 1 && preds.iter().any(|&pred| is_back_edge(pred));
        let is_entered = |&pred: &Block| self.is_edge_live(pred, block) && !is_back_edge(pred);
        if !self.decided_branches.is_empty() && !preds.iter().any(is_entered) {
            self.blocks[block].is_dead = true;
            return;
        }
        let is_join = preds.len() > 1 && !is_header && !body.is_exception_pad(block);
        let follows = |pred| self.blocks[pred].follows_header && body.jump_target(pred).is_some();
        self.blocks[block].follows_header = is_header || body.single_pred(block).is_some_and(follows);

        self.values.enter(body, block);
        let mut cursor = body.first_inst(block);
        while let Some(inst) = cursor {
            cursor = body.next_inst(inst);
            self.visit(body, inst, is_join);
            cursor = self.first_cast.take().or(cursor);
        }
        self.values.leave(body);
        // Where a cycle has several entries, a block's liveness is not known when the walk comes to it.
        if body.jump_target(block).is_none()
            && !self.values.order.is_irreducible()
            && let Some(target) = terminators::constant_target(body, block)
        {
            self.blocks[block].only_target = Some(target);
            self.decided_branches.push(block);
        }
    }

    #[inline]
    fn visit(&mut self, body: &mut Body, inst: Inst, is_join: bool) {
        let opcode = body.opcode(inst);
        if opcode == Opcode::Phi {
            if self.fold_phi(body, inst).is_none() && !matches!(self.values.visit(body, inst), Verdict::Gone) {
                self.values.merge_phi(body, inst);
            }
            return;
        }
        let verdict = self.values.visit(body, inst);
        if std::mem::take(&mut self.values.has_dropped_flags) {
            self.aa.forget_addresses();
        }
        match verdict {
            Verdict::Gone | Verdict::Unique => return,
            Verdict::New(row) => match is_join.then(|| self.merge_computation(body, inst)).flatten() {
                Some(phi) => {
                    // A later twin could not take a flag away from what the phi merges.
                    if body.flags(inst).is_empty() && opcode != Opcode::Call {
                        self.values.record(row, phi, 0);
                    }
                    return self.values.replace(body, inst, phi);
                }
                None if opcode.is_pure() => return self.values.record(row, inst, 0),
                None => self.values.record(row, inst, 0),
            },
            Verdict::ReadingCall => {
                let row = self.values.table.row(&Expression::of(body, inst));
                let found = self.values.table.find(body, row, &self.values.order, self.values.block);
                let earlier = found.and_then(|found| found.value.as_inst());
                if earlier.is_some_and(|earlier| {
                    self.ssa.is_result_unchanged_since(&mut self.aa, body, earlier, inst)
                        && self.values.merge(body, inst, earlier.into())
                }) {
                    return;
                }
                self.values.record(row, inst, 0);
            }
            Verdict::Other if opcode == Opcode::Load => return self.visit_load(body, inst),
            Verdict::Other if opcode.is_terminator() && !opcode.is_call() => return,
            Verdict::Other => {
                if let Some(written) = self.aa.written_by(body, inst) {
                    self.footprints.add(&written);
                }
            }
        }
        let state = &mut self.blocks[self.values.block];
        state.may_stop = state.may_stop || !self.values.env.falls_through(body, inst);
    }

    /// Replaces a phi that gets the same value over all live edges.
    fn fold_phi(&mut self, body: &mut Body, phi: Inst) -> Option<Value> {
        let block = body.block_of(phi);
        let only = {
            let live =
                body.incoming(phi).filter(|&(value, pred)| value != phi.into() && self.is_edge_live(pred, block));
            let mut values = live.map(|entry| entry.0);
            values.next().filter(|&first| values.all(|value| value == first))?
        };
        // Code that waits for its edge to be split dominates nothing yet.
        let is_waiting = only.as_inst().is_some_and(|inst| !self.values.order.is_reachable(body.block_of(inst)));
        (!is_waiting).then(|| self.values.replace(body, phi, only))?;
        Some(only)
    }

    fn finish(mut self, body: &mut Body, run: &Run) -> usize {
        let (env, has_cycles) = (self.values.env, self.values.order.has_cycles());
        self.place_edge_code(body);
        for &block in &self.decided_branches {
            terminators::fold_terminator(body, env, block);
        }
        // Values were chosen as if unreachable edges did not exist.
        if blocks::remove_unreachable_blocks(body) || !self.decided_branches.is_empty() {
            join_straight_blocks(body);
        }
        for phi in self.new_phis {
            dead::erase_if_dead(body, env, phi);
        }
        let removed = self.values.finish(body);
        removed + if has_cycles { twins::merge_twin_phis(body, env, run, None) } else { 0 }
    }
}
