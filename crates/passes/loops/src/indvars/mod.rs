//! `indvars`: what scalar evolution knows about a loop's counters, put to use.
//!
//! For each loop, inner ones first: decide the comparisons that the trip count settles, which removes bounds checks;
//! replace values that are used after the loop by closed forms; test exits before the loop where nothing can tell;
//! merge counters that move together; widen those that are extended in every iteration; and end on an equality.

mod congruent;
mod exit_test;
mod exit_values;
mod predicate;
mod widen;

use ferropt_analysis::scev::{AtomKind, Scev, is_opaque};
use ferropt_ir::{Block, Body, Env, Inst, Loop, LoopNest, Opcode, Value};
use ferropt_pass::{Flag, FlagKind, FunctionPass, PassInfo, Run};
use ferropt_utils::blocks::remove_unreachable_blocks;
use ferropt_utils::dead::{erase_dead_phi_web, erase_if_dead};
use ferropt_utils::loop_simplify::simplify_loops;
use ferropt_utils::terminators::fold_terminator;

use self::exit_values::Mode;
use crate::deletion::remove_backedge;

pub const REPLACE_EXIT_VALUES: Flag = Flag::new(
    "replexitval",
    FlagKind::Choice(Mode::NAMES),
    "Which values used after a loop indvars replaces by closed forms (default: cheap)",
);
pub const EXPANSION_BUDGET: Flag = Flag::new(
    "scev-cheap-expansion-budget",
    FlagKind::Number,
    "How many instructions a cheap closed form may take (default: 4)",
);

pub const PASS: PassInfo =
    PassInfo::function("indvars", "Simplifies loop counters, exits and exit values", |params, options| {
        Ok(Box::new(IndVars {
            mode: Mode::named(options.choice(&REPLACE_EXIT_VALUES)),
            budget: options.number(&EXPANSION_BUDGET)?.unwrap_or(4),
            widens: params.switch("widen-indvars").unwrap_or(true),
        }))
    });

struct IndVars {
    mode: Mode,
    budget: u32,
    widens: bool,
}

/// The work on one loop. The CFG stays as it is until all loops are done.
struct Simplifier<'a, 'm> {
    options: &'a IndVars,
    body: &'a mut Body,
    env: Env<'m>,
    run: &'a Run,
    scev: &'a mut Scev<'m>,
    nest: &'a LoopNest,
    id: Loop,
    preheader: Block,
    latch: Block,
    /// Instructions that may have lost their last use. Scalar evolution must forget them once they are erased.
    replaced: Vec<Inst>,
}

impl FunctionPass for IndVars {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if !simplify_loops(body, env) {
            return;
        }
        let (mut scev, nest, version) = (Scev::new(env, body), body.loops().clone(), body.version());
        let is_decided = |body: &Body, block| body.conditional_branch(block).is_some_and(|branch| branch.0.is_const());
        // Branches that were constant before are `simplifycfg`'s business.
        let blocks = nest.children(None).flat_map(|id| nest.blocks(id));
        let open: Vec<Block> = blocks.copied().filter(|&block| !is_decided(body, block)).collect();
        let mut single_trips = Vec::new();
        for id in inside_out(&nest).into_iter().filter(|&id| !nest.is_too_high(id)) {
            let Some((preheader, latch)) = nest.preheader(body, id).zip(nest.latch(body, id)) else { continue };
            scev.forget_if_large();
            let (scev, nest) = (&mut scev, &*nest);
            let simplifier =
                Simplifier { options: self, body, env, run, scev, nest, id, preheader, latch, replaced: Vec::new() };
            single_trips.extend(simplifier.simplify().then_some((latch, nest.header(id))));
        }
        if body.version() == version && single_trips.is_empty() {
            return;
        }
        let cfg_version = body.cfg_version();
        run.count("indvars", "loops that run once", single_trips.len());
        single_trips.into_iter().for_each(|(latch, header)| remove_backedge(body, env, latch, header));
        for block in open {
            if is_decided(body, block) {
                fold_terminator(body, env, block);
            }
        }
        if body.cfg_version() != cfg_version {
            remove_unreachable_blocks(body);
        }
    }
}

/// Each loop after those inside it, and after those that come before it.
fn inside_out(nest: &LoopNest) -> Vec<Loop> {
    let (mut order, mut open) = (Vec::with_capacity(nest.bound()), Vec::new());
    for id in nest.iter() {
        while let Some(done) = open.pop_if(|outer| !nest.contains_loop(*outer, id)) {
            order.push(done);
        }
        open.push(id);
    }
    order.extend(open.into_iter().rev());
    order
}

/// The blocks of a loop that are in no loop inside it.
pub fn own_blocks(nest: &LoopNest, id: Loop) -> impl Iterator<Item = Block> {
    let mut rest = nest.blocks(id);
    std::iter::from_fn(move || {
        loop {
            let (block, inner) = (*rest.first()?, nest.loop_of(*rest.first()?)?);
            rest = &rest[if inner == id { 1 } else { nest.blocks(inner).len() }..];
            if inner == id {
                return Some(block);
            }
        }
    })
}

impl Simplifier<'_, '_> {
    /// Returns whether the backedge is never taken.
    fn simplify(mut self) -> bool {
        let mut runs_once = self.scev.max_backedge_count(self.body, self.id) == Some(0);
        self.decide_comparisons();
        self.rewrite_exit_values();
        runs_once = runs_once || self.predicate_exits();
        self.merge_congruent();
        self.erase_replaced();
        if self.options.widens && !runs_once {
            self.widen_counters();
        }
        if !runs_once && self.test_for_equality().is_some() {
            self.erase_replaced();
        }
        runs_once
    }

    fn header(&self) -> Block {
        self.nest.header(self.id)
    }

    fn contains(&self, inst: Inst) -> bool {
        self.nest.contains(self.id, self.body.block_of(inst))
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        self.body.replace_all_uses(inst, value);
        self.replaced.push(inst);
    }

    fn erase_replaced(&mut self) {
        if self.replaced.is_empty() {
            return;
        }
        self.replaced.extend(self.body.phis(self.nest.header(self.id)));
        for inst in self.replaced.drain(..) {
            if self.body.is_placed(inst) && erase_if_dead(self.body, self.env, inst) == 0 && self.body.is_phi(inst) {
                erase_dead_phi_web(self.body, self.env, inst);
            }
        }
        self.scev.forget();
    }

    /// Whether a value depends on the number of this iteration, as far as a glance shows.
    fn is_counted(&mut self, value: Value) -> bool {
        let expr = value
            .as_inst()
            .filter(|inst| self.contains(*inst) && !is_opaque(self.body, value))
            .and_then(|_| self.scev.of(self.body, value));
        let is_counting = |atom| {
            self.scev.varies_in(atom, self.id)
                && !matches!(self.scev.kind(atom), AtomKind::Value(_) | AtomKind::Pointer(_))
        };
        expr.is_some_and(|expr| self.scev.sum(expr).terms.iter().any(|term| is_counting(term.0)))
    }

    /// Whether `next` is a counter's next value even in an iteration that leaves the loop.
    fn steps_always(&mut self, phi: Inst, next: Inst) -> bool {
        let Some([now, then]) =
            self.scev.of(self.body, phi.into()).zip(self.scev.of(self.body, next.into())).map(<[_; 2]>::from)
        else {
            return false;
        };
        let (step, width) = (self.scev.sub(then, now), self.scev.width_of(self.body.ty(phi)).unwrap_or(0));
        let [now, step] = [now, step].map(|expr| self.scev.reduce(expr, width));
        let (Some(counter), Some(step)) = (self.scev.coefficients(now, self.id), self.scev.coefficients(step, self.id))
        else {
            return false;
        };
        counter[1..] == step[..]
    }

    fn decide_comparisons(&mut self) {
        let exits = self.scev.exits(self.body, self.id);
        // The test that gives the only limit cannot be decided by it.
        let limiting = if let [only] = exits
            && only.is_exact
        {
            self.body.conditional_branch(only.block)
        } else {
            None
        };
        for block in own_blocks(self.nest, self.id) {
            let mut cursor = self.body.first_inst(block);
            while let Some(inst) = cursor {
                cursor = self.body.next_inst(inst);
                let op = self.body.op(inst);
                if op.opcode != Opcode::ICmp || limiting.is_some_and(|branch| branch.0 == inst.into()) {
                    continue;
                }
                let (left, right) = (self.body.operand(inst, 0), self.body.operand(inst, 1));
                if (self.is_counted(left) || self.is_counted(right))
                    && let Some(outcome) = self.scev.decide(self.body, op.pred(), left, right, inst)
                {
                    self.replace(inst, Value::bool(outcome));
                    self.run.count("indvars", "comparisons decided", 1);
                }
            }
        }
    }
}
