//! A finished function, with what the inliner wants to know of it. Each fact is worked out when first needed.

use std::sync::OnceLock;

use ferropt_ir::{Attr, Body, Env, Global, GlobalId, Globals, Inst, Intrinsic, Opcode, TailKind};

use super::cost::Summary;
use super::frequency::Frequencies;
use super::noalias::ScopePlan;

pub struct Callee {
    pub id: GlobalId,
    pub header: Global,
    pub body: Box<Body>,
    /// The longest chain of functions that are in it only because their last call was inlined.
    pub(super) last_call_depth: u32,
    /// About how many of its instructions the function passes have seen.
    pub(super) settled_size: usize,
    shape: OnceLock<Shape>,
    pub(super) summary: OnceLock<Summary>,
    pub(super) frequencies: OnceLock<Frequencies>,
    pub(super) scopes: OnceLock<ScopePlan>,
}

/// What a scan of the calls finds.
#[derive(Default)]
pub(super) struct Shape {
    /// Why it can be inlined nowhere.
    pub obstacle: Option<&'static str>,
    /// All calls but those of known intrinsics, in the order of the layout.
    pub calls: Vec<Inst>,
    pub has_musttail: bool,
    pub has_noduplicate: bool,
}

impl Callee {
    pub fn new(id: GlobalId, header: Global, body: Box<Body>, last_call_depth: u32, settled_size: usize) -> Self {
        let (shape, summary, frequencies, scopes) = Default::default();
        Self { id, header, body, last_call_depth, settled_size, shape, summary, frequencies, scopes }
    }

    pub(super) fn env<'m>(&'m self, globals: &'m Globals) -> Env<'m> {
        Env { function: &self.header, ..globals.env(self.id) }
    }

    pub(super) fn has_funclets(&self) -> bool {
        self.body.count_of(Opcode::CatchSwitch) + self.body.count_of(Opcode::CleanupPad) != 0
    }

    pub(super) fn needs_personality(&self) -> bool {
        self.has_funclets() || self.body.count_of(Opcode::LandingPad) + self.body.count_of(Opcode::Resume) != 0
    }

    pub(super) fn shape(&self, globals: &Globals) -> &Shape {
        self.shape.get_or_init(|| {
            let (body, env) = (&*self.body, self.env(globals));
            let mut shape = Shape::default();
            for call in body.all_insts().filter(|inst| body.opcode(*inst).is_call()) {
                shape.obstacle = shape.obstacle.or_else(|| call_obstacle(body, env, call));
                if body.intrinsic(call).is_none() {
                    shape.calls.push(call);
                    shape.has_musttail |= body.op(call).tail_kind() == TailKind::MustTail;
                    shape.has_noduplicate |= env.call_has(body, call, Attr::NoDuplicate);
                }
            }
            if body.has_address_taken_blocks() || body.count_of(Opcode::IndirectBr) != 0 {
                shape.obstacle = Some("it has indirect branches");
            } else if shape.has_musttail && env.cx.signature(self.header.value_type).2 {
                shape.obstacle = Some("it forwards variable arguments");
            } else if env.has(Attr::PresplitCoroutine) || env.has(Attr::Naked) {
                shape.obstacle = Some("its frame is special");
            }
            shape
        })
    }
}

fn call_obstacle(body: &Body, env: Env<'_>, call: Inst) -> Option<&'static str> {
    use Intrinsic::*;
    match body.intrinsic(call) {
        Some(VaStart) => Some("it reads variable arguments"),
        Some(LocalEscape | IcallBranchFunnel | Deoptimize | ConvergenceEntry) => Some("its frame is special"),
        Some(_) => None,
        None if body.callee(call) == env.id.into() => Some("it is recursive"),
        None => (env.call_has(body, call, Attr::ReturnsTwice) && !env.has(Attr::ReturnsTwice))
            .then_some("it calls a function that returns twice"),
    }
}
