//! `licm`: moves work out of loops.
//!
//! From the innermost loops outwards, it sinks what is needed only after the loop, hoists what is the same in every
//! iteration, and keeps memory that the loop updates in a register. No edge changes once the loops are simplified.

mod hoist;
mod promote;
mod reassociate;
mod sink;
mod survey;

use ferropt_analysis::alias::AliasAnalysis;
use ferropt_ir::{Attr, Block, Body, DomTree, Env, Inst, Loop, LoopNest, MdKind, Opcode, Type, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::loop_simplify::simplify_loops;
use ferropt_utils::ssa::SsaUpdater;

use self::survey::Survey;

pub const PASS: PassInfo = PassInfo::function("licm", "Moves invariant code and memory out of loops", |params, _| {
    Ok(Box::new(Licm { speculates: params.switch("allowspeculation").unwrap_or(true) }))
});

/// How many alias questions a loop may ask for each of its memory accesses, and besides.
const QUESTIONS_PER_ACCESS: usize = 24;
const QUESTIONS_PER_LOOP: usize = 2048;

struct Licm {
    /// Whether code that might not have run is hoisted too.
    speculates: bool,
}

impl FunctionPass for Licm {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if !simplify_loops(body, env) {
            return;
        }
        let mut ssa = SsaUpdater::default();
        let (mut sunk, mut hoisted, mut promoted) = (0, 0, 0);
        visit_loops(
            body,
            env,
            |_, _, _| true,
            |body, mover| {
                sunk += mover.sink(body);
                hoisted += mover.own_blocks().map(|block| mover.hoist(body, block, self.speculates)).sum::<usize>();
                let newly_promoted = mover.promote(body, &mut ssa, self.speculates);
                promoted += newly_promoted;
                if newly_promoted != 0 {
                    sunk += mover.sink(body);
                }
            },
        );
        run.count("licm", "instructions sunk", sunk);
        run.count("licm", "instructions hoisted", hoisted);
        run.count("licm", "locations promoted", promoted);
    }
}

/// Hoists the invariant loads of the exit tests in headers. Rotation would copy them, and hide that they are invariant
/// behind a phi.
pub fn hoist_loads_of_tests(body: &mut Body, env: Env<'_>) {
    visit_loops(body, env, tests_invariant_load, |body, mover| _ = mover.hoist(body, mover.header, false));
}

fn tests_invariant_load(body: &Body, nest: &LoopNest, id: Loop) -> bool {
    let is_invariant = |&value: &Value| nest.is_invariant(body, id, value);
    let is_fixed_address = |pointer: Value| {
        is_invariant(&pointer)
            || body.def(pointer, Opcode::Gep).is_some_and(|gep| body.operands(gep).iter().all(is_invariant))
    };
    let header = nest.header(id);
    body.conditional_branch(header).is_some()
        && body.successors(header).any(|successor| !nest.contains(id, successor))
        && body.insts(header).any(|inst| body.opcode(inst) == Opcode::Load && is_fixed_address(body.operand(inst, 0)))
}

/// Visits the wanted loops that have a preheader, from the inside out.
fn visit_loops(
    body: &mut Body,
    env: Env<'_>,
    is_wanted: impl Fn(&Body, &LoopNest, Loop) -> bool,
    mut visit: impl FnMut(&mut Body, &mut Mover),
) {
    let (dom, nest) = (body.dominators().clone(), body.loops().clone());
    let (mut aliases, mut survey) = (AliasAnalysis::new(env), Survey::default());
    for id in nest.iter().rev() {
        if let Some(preheader) =
            nest.preheader(body, id).filter(|_| !nest.is_too_high(id) && is_wanted(body, &nest, id))
        {
            survey.take(env, body, &nest, id);
            let questions = QUESTIONS_PER_LOOP + QUESTIONS_PER_ACCESS * (survey.writers.len() + survey.readers.len());
            let (header, survey, aliases) = (nest.header(id), &mut survey, &mut aliases);
            visit(body, &mut Mover { env, dom: &dom, nest: &nest, id, header, preheader, survey, aliases, questions });
        }
    }
}

/// Works on one loop.
struct Mover<'a, 'm> {
    env: Env<'m>,
    dom: &'a DomTree,
    nest: &'a LoopNest,
    id: Loop,
    header: Block,
    preheader: Block,
    survey: &'a mut Survey,
    aliases: &'a mut AliasAnalysis<'m>,
    /// What is left of the budget of alias questions.
    questions: usize,
}

impl<'a> Mover<'a, '_> {
    #[inline]
    fn is_invariant(&self, body: &Body, value: Value) -> bool {
        self.nest.is_invariant(body, self.id, value)
    }

    /// Whatever could leave an inner loop has left it, so only these blocks have anything to move.
    fn own_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<'a> {
        let (nest, id) = (self.nest, self.id);
        nest.blocks(id).iter().copied().filter(move |&block| nest.loop_of(block) == Some(id))
    }

    /// Whether an instruction gives the same for the same operands anywhere in and next to the loop, and does no more.
    fn is_movable(&mut self, body: &Body, inst: Inst) -> bool {
        let (env, op) = (self.env, body.op(inst));
        match op.opcode {
            Opcode::Load if !op.is_unordered() => false,
            Opcode::Load => body.attachment(inst, MdKind::INVARIANT_LOAD).is_some() || self.reads_unchanged(body, inst),
            Opcode::Call => {
                // A coroutine may go on in another thread, where even a call that touches no memory gives another result.
                !op.ty.is_void()
                    && op.ty != Type::TOKEN
                    && env.is_removable(body, inst)
                    && !env.is_convergent(body, inst)
                    && !env.has(Attr::PresplitCoroutine)
                    && body.bundles(inst).is_empty()
                    && (!env.may_read(body, inst) || self.reads_unchanged(body, inst))
            }
            opcode => opcode.is_pure(),
        }
    }

    fn reads_unchanged(&mut self, body: &Body, reader: Inst) -> bool {
        let location =
            (body.opcode(reader) == Opcode::Load).then(|| self.aliases.location(body, reader).across(self.header));
        if location.is_some_and(|location| self.aliases.is_constant(&location)) {
            return true;
        }
        for index in 0..self.survey.writers.len() {
            let writer = self.survey.writers[index];
            if !body.is_placed(writer) {
                continue;
            }
            let interferes = !self.may_ask()
                || match &location {
                    Some(location) => self.aliases.may_write(body, writer, location),
                    None => self.aliases.may_change_result_across(body, writer, reader, self.header),
                };
            if interferes {
                // What clobbers one load tends to clobber the next.
                self.survey.writers.swap(0, index);
                return false;
            }
        }
        true
    }

    #[inline]
    fn may_ask(&mut self) -> bool {
        self.questions = self.questions.saturating_sub(1);
        self.questions != 0
    }

    /// A scope that the loop declares holds for one iteration, so an access that leaves the loop leaves its scopes.
    fn drop_scopes(&self, body: &mut Body, inst: Inst) {
        if self.survey.declares_scopes {
            body.set_attachment(inst, MdKind::ALIAS_SCOPE, None);
            body.set_attachment(inst, MdKind::NOALIAS, None);
        }
    }
}
