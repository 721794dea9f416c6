//! `simplifycfg`: removes blocks and branches.
//!
//! Code after undefined behaviour is cut. One depth-first search then deletes what is unreachable, finds the loop headers
//! and queues the blocks in reverse post-order. Each block is then offered to the rules for its terminator. A rule that
//! fires queues the blocks around it again, so the work is proportional to the blocks plus the changes.

mod branch;
mod chain;
mod dispatch;
mod exits;
mod hoist;
mod select;
mod sink;
mod switch;
mod table;
mod undefined;

use ferropt_analysis::Query;
use ferropt_analysis::cost::Costs;
use ferropt_ir::{Attr, Block, Body, Env, IdSet, Inst, Opcode, Value};
use ferropt_pass::{Flag, FlagKind, FunctionPass, Options, Params, Run};
use ferropt_utils::ssa::SsaUpdater;
use ferropt_utils::{blocks, terminators};
use smallvec::SmallVec;

use crate::dedup_phis::DedupPhis;
use crate::forward::Forwarder;
use crate::worklist::Worklist;

const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag::new(name, FlagKind::Switch, help)
}

pub const BONUS: Flag = Flag::new(
    "bonus-inst-threshold",
    FlagKind::Number,
    "Instructions that simplifycfg may speculate to join two branches (default 1)",
);
pub const KEEP_LOOPS: Flag = switch("keep-loops", "Keep empty preheaders and latches (default true)");
pub const FORWARD_SWITCH: Flag =
    switch("forward-switch-cond", "Give phis a switch's value for its case (default false)");
pub const SWITCH_RANGE: Flag =
    switch("switch-range-to-icmp", "Turn switches on one range into branches (default false)");
pub const SWITCH_LOOKUP: Flag = switch("switch-to-lookup", "Turn switches into table look-ups (default false)");
pub const HOIST: Flag = switch("hoist-common-insts", "Hoist what all successors start with (default false)");
pub const SINK: Flag = switch("sink-common-insts", "Sink what predecessors end with (default false)");
pub const UNPREDICTABLES: Flag =
    switch("speculate-unpredictables", "Speculate more at unpredictable branches (default false)");

/// The rules that may fire, per instruction of the function. They all shrink it, except in unreachable cycles.
const CHANGE_BUDGET: usize = 8;

pub struct SimplifyCfg {
    bonus_insts: u32,
    keep_loops: bool,
    forward_switch_cond: bool,
    switch_range_to_icmp: bool,
    switch_to_arithmetic: bool,
    switch_to_lookup: bool,
    hoist_common_insts: bool,
    sink_common_insts: bool,
    speculate_blocks: bool,
    speculate_unpredictables: bool,
    simplify_cond_branch: bool,
    twins: DedupPhis,
}

impl SimplifyCfg {
    pub fn new(params: &mut Params<'_>, options: &Options) -> Result<Self, String> {
        let bonus_insts = params.value("bonus-inst-threshold")?;
        // The pipelines that LLVM prints spell this default out.
        params.has("no-hoist-loads-stores-with-cond-faulting");
        let mut either = |flag: &Flag| options.switch(flag).or(params.switch(flag.name));
        Ok(Self {
            bonus_insts: options.number(&BONUS)?.or(bonus_insts).unwrap_or(1),
            keep_loops: either(&KEEP_LOOPS).unwrap_or(true),
            forward_switch_cond: either(&FORWARD_SWITCH).unwrap_or(false),
            switch_range_to_icmp: either(&SWITCH_RANGE).unwrap_or(false),
            switch_to_lookup: either(&SWITCH_LOOKUP).unwrap_or(false),
            hoist_common_insts: either(&HOIST).unwrap_or(false),
            sink_common_insts: either(&SINK).unwrap_or(false),
            speculate_unpredictables: either(&UNPREDICTABLES).unwrap_or(false),
            switch_to_arithmetic: params.switch("switch-to-arithmetic").unwrap_or(false),
            speculate_blocks: params.switch("speculate-blocks").unwrap_or(true),
            simplify_cond_branch: params.switch("simplify-cond-branch").unwrap_or(true),
            twins: DedupPhis::new(options)?,
        })
    }
}

impl FunctionPass for SimplifyCfg {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        undefined::cut_after_undefined(body, env);
        if body.block_count() == 1 {
            return undefined::trim_before_unreachable(body, env, body.entry());
        }
        let blocks_before = body.block_count();
        let mut simplifier = Simplifier {
            env,
            settings: self,
            costs: Costs::new(env),
            keeps_branches: env.has(Attr::OptForFuzzing),
            forwarder: Forwarder::new(IdSet::default(), self.keep_loops),
            work: Worklist::new(body),

            ssa: SsaUpdater::default(),
            body,
        };
        let changes = simplifier.run(run);
        run.count("simplifycfg", "simplifications", changes);
        run.count("simplifycfg", "blocks removed", blocks_before.saturating_sub(body.block_count()));
    }
}

struct Simplifier<'a> {
    body: &'a mut Body,
    env: Env<'a>,
    settings: &'a SimplifyCfg,
    costs: Costs<'a>,
    /// A fuzzer learns from which branches are taken.
    keeps_branches: bool,
    forwarder: Forwarder,
    work: Worklist,

    ssa: SsaUpdater,
}

impl Simplifier<'_> {
    fn run(&mut self, run: &Run) -> usize {
        self.survey();
        self.merge_exits(Opcode::Ret);
        self.merge_exits(Opcode::Resume);
        let changes = self.drain_queue();
        if !self.settings.twins.merge(self.body, self.env, run, |block| self.forwarder.headers.contains(block)) {
            return changes;
        }
        self.work.extend(self.body.blocks());
        changes + self.drain_queue()
    }

    /// Leaves no unreachable block.
    fn drain_queue(&mut self) -> usize {
        let budget = CHANGE_BUDGET * (self.body.inst_count() + 8);
        let mut changes = 0;
        while self.work.len() != 0 {
            let cfg_version = self.body.cfg_version();
            while let Some(block) = self.work.pop(self.body) {
                if changes < budget && self.visit(block) {
                    changes += 1;
                    if self.body.is_block_live(block) {
                        self.wake_around(block);
                    }
                }
            }
            if self.body.cfg_version() != cfg_version {
                let dead = blocks::unreachable_blocks(self.body);
                self.erase_blocks(&dead);
            }
        }
        changes
    }

    fn survey(&mut self) {
        let entry = self.body.entry();
        let mut open = IdSet::new(self.body.block_bound());
        // Each block on the path, with how many operands of its terminator are still to be looked at.
        let mut path: SmallVec<(Block, Inst, u32), 32> = [self.enter(entry)].into();
        open.insert(entry);
        while let Some((block, terminator, left)) = path.last_mut() {
            if *left == 0 {
                open.remove(*block);
                self.work.push_front(*block);
                path.pop();
                continue;
            }
            *left -= 1;
            match self.body.operand(*terminator, *left as usize).as_block() {
                Some(next) if open.contains(next) => _ = self.forwarder.headers.insert(next),
                Some(next) if !self.work.contains(next) => {
                    open.insert(next);
                    path.push(self.enter(next));
                }
                _ => {}
            }
        }
        if self.work.len() != self.body.block_count() {
            let dead: Vec<Block> = self.body.blocks().filter(|block| !self.work.contains(*block)).collect();
            self.body.erase_blocks(&dead);
        }
    }

    #[inline]
    fn enter(&mut self, block: Block) -> (Block, Inst, u32) {
        let is_constant = |condition: &Value| condition.is_const();
        if self.body.operands(self.body.terminator(block)).first().is_some_and(is_constant)
            && let Some(target) = terminators::constant_target(self.body, block)
        {
            terminators::jump_instead(self.body, self.env, block, target);
        }
        let terminator = self.body.terminator(block);
        (block, terminator, self.body.operands(terminator).len() as u32)
    }

    /// Returns whether a rule fired.
    fn visit(&mut self, block: Block) -> bool {
        match *self.body.preds(block) {
            [] if block == self.body.entry() => {}
            [] => return self.erase_blocks(&[block]),
            [pred] if pred == block => return self.erase_blocks(&[block]),
            [_] => {
                if let Some(pred) = blocks::merge_into_predecessor(self.body, block) {
                    self.wake_around(pred);
                    return true;
                }
                if self.body.first_phi(block).is_some() {
                    blocks::fold_single_entry_phis(self.body, block);
                    return true;
                }
            }
            _ => {
                if self.fold_phis(block) || self.settings.sink_common_insts && self.sink_common_code(block) {
                    return true;
                }
            }
        }
        match self.body.opcode(self.body.terminator(block)) {
            Opcode::Br => {
                self.absorb_successors(block)
                    || self.forwarder.forward_chain(self.body, self.env, block, &mut self.work)
                    || self.merge_landing_pad(block)
            }
            Opcode::CondBr => self.simplify_branch(block),
            Opcode::Switch => self.simplify_switch(block),
            Opcode::IndirectBr => self.simplify_computed_jump(block),
            Opcode::Unreachable => self.simplify_unreachable(block),
            Opcode::Resume => self.simplify_resume(block),
            Opcode::CleanupRet => self.simplify_cleanup(block),
            _ => false,
        }
    }

    /// Joins a chain of blocks from its start, so that each instruction moves once.
    fn absorb_successors(&mut self, block: Block) -> bool {
        let mut is_longer = false;
        while self.body.jump_target(block).and_then(|next| blocks::merge_into_predecessor(self.body, next)).is_some() {
            is_longer = true;
        }
        is_longer
    }

    /// Removes phis with one value, and edges on which a phi leads to undefined behaviour.
    fn fold_phis(&mut self, block: Block) -> bool {
        let mut cursor = self.body.first_phi(block);
        let mut is_changed = false;
        while let Some(phi) = cursor {
            cursor = self.body.next_phi(phi);
            let only = {
                let mut values = self.body.incoming_values(phi).filter(|value| *value != phi.into());
                values.next().filter(|first| values.all(|value| value == *first))
            };
            if let Some(value) = only {
                self.wake_users(phi);
                self.body.replace_and_erase(phi, value);
                is_changed = true;
            } else if !self.body.has_uses(phi) {
                self.body.erase(phi);
                is_changed = true;
            } else if self.remove_undefined_edges(block, phi) {
                return true;
            }
        }
        is_changed
    }

    #[inline]
    fn is_header(&self, block: Block) -> bool {
        self.forwarder.headers.contains(block)
    }

    #[inline]
    fn query(&self) -> Query<'_> {
        Query::new(self.env, self.body)
    }

    #[inline]
    fn wake(&mut self, block: Block) {
        self.work.push(block);
    }

    fn wake_users(&mut self, inst: Inst) {
        self.work.extend(self.body.users(inst).map(|user| self.body.block_of(user)));
    }

    /// Call it before a block loses edges.
    fn wake_successors(&mut self, block: Block) {
        self.work.extend(self.body.successors(block));
    }

    fn wake_around(&mut self, block: Block) {
        self.work.push_around(self.body, block);
    }

    // The edits below return true, which is what the rule that ends with them returns.

    fn erase_blocks(&mut self, dead: &[Block]) -> bool {
        dead.iter().for_each(|block| self.wake_successors(*block));
        self.body.erase_blocks(dead);
        true
    }

    fn jump(&mut self, block: Block, target: Block) -> bool {
        self.wake_successors(block);
        terminators::jump_instead(self.body, self.env, block, target);
        true
    }

    fn make_unreachable(&mut self, block: Block) -> bool {
        self.wake_successors(block);
        terminators::replace(self.body, self.env, block, Opcode::Unreachable, &[]);
        true
    }
}

/// Whether the phis of a block get the same values from two predecessors.
fn phis_agree(body: &Body, block: Block, first: Block, second: Block) -> bool {
    body.phis(block).all(|phi| body.incoming_value(phi, first) == body.incoming_value(phi, second))
}

/// Whether a block holds only its terminator.
#[inline]
fn is_bare(body: &Body, block: Block) -> bool {
    body.first_inst(block) == body.last_inst(block)
}
