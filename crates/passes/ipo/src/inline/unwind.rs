//! Makes inlined code unwind to where the call did.

use ferropt_ir::{Block, Body, Bundle, Const, Env, Flags, GlobalId, Inst, Opcode, Value};
use ferropt_utils::terminators::call_to_invoke;
use smallvec::SmallVec;

/// The pad of an `invoke`, with what its phis got from there.
pub(super) struct Handler {
    pad: Block,
    incoming: SmallVec<(Inst, Value), 4>,
}

impl Handler {
    pub(super) fn of(body: &Body, invoke: Inst) -> Self {
        let (block, pad) = (body.block_of(invoke), body.invoke_targets(invoke).1);
        Self { pad, incoming: body.phis(pad).map(|phi| (phi, body.incoming_value(phi, block))).collect() }
    }

    /// Sends here whatever unwinds out of the new instructions. Those of `calls` that become invokes are replaced.
    pub(super) fn catch(&self, body: &mut Body, env: Env<'_>, new: std::ops::Range<usize>, calls: &mut [(Inst, Inst)]) {
        let outer = body.first_non_phi(self.pad);
        let mut rethrow = None;
        let mut invokes: SmallVec<(Inst, Inst), 8> = SmallVec::new();
        // Backwards, so that each split moves only the code up to the next one.
        for inst in new.rev().map(Inst::from_index) {
            match body.opcode(inst) {
                Opcode::Call if body.intrinsic(inst).is_none() && can_unwind(body, env, inst) => {
                    let block = body.block_of(inst);
                    invokes.push((inst, call_to_invoke(body, inst, self.pad)));
                    self.incoming.iter().for_each(|&(phi, value)| body.add_incoming(phi, value, block));
                }
                Opcode::LandingPad => {
                    body.operands_vec(outer).into_iter().for_each(|clause| body.push_operand(inst, clause));
                    body.set_flags(inst, body.flags(inst) | body.flags(outer) & Flags::CLEANUP);
                }
                Opcode::Resume => {
                    let (target, phis) = rethrow.get_or_insert_with(|| self.split_pad(body, outer));
                    let (block, exception) = (body.block_of(inst), body.operand(inst, 0));
                    body.replace_with_jump(block, *target);
                    let values = self.incoming.iter().map(|entry| entry.1).chain([exception]);
                    phis.iter().zip(values).for_each(|(&phi, value)| body.add_incoming(phi, value, block));
                }
                _ => {}
            }
        }
        for (_, call) in calls {
            if let Ok(found) = invokes.binary_search_by(|entry| (*call).cmp(&entry.0)) {
                *call = invokes[found].1;
            }
        }
    }

    /// Gives the pad's code a block that can be jumped to, with a phi for each of the pad's and then for the exception.
    fn split_pad(&self, body: &mut Body, landing: Inst) -> (Block, SmallVec<Inst, 4>) {
        let rest = body.split_block(body.next_inst(landing).expect("a landing pad is no terminator"));
        let merge = |value: Inst| {
            let phi = body.add_phi(rest, body.ty(value));
            body.replace_all_uses(value, phi);
            body.add_incoming(phi, value, self.pad);
            phi
        };
        (rest, self.incoming.iter().map(|entry| entry.0).chain([landing]).map(merge).collect())
    }

    /// Whether a value that the pad's phis get is defined by the pad itself, so that splitting it would rename that.
    pub(super) fn feeds_itself(body: &Body, invoke: Inst) -> bool {
        let Self { pad, incoming } = Self::of(body, invoke);
        incoming.iter().filter_map(|entry| entry.1.as_inst()).any(|def| body.block_of(def) == pad)
    }
}

fn can_unwind(body: &Body, env: Env<'_>, call: Inst) -> bool {
    match env.cx.constant(body.callee(call)) {
        Some(Const::InlineAsm(asm)) => asm.unwinds && env.may_unwind(body, call),
        _ => env.may_unwind(body, call) && body.direct_callee(call).is_none_or(|callee| can_invoke(env, callee)),
    }
}

/// Few intrinsics may be invoked. The others do not unwind, whatever their declarations leave out.
fn can_invoke(env: Env<'_>, callee: GlobalId) -> bool {
    const INVOKED: [&str; 5] = ["experimental.gc.statepoint", "experimental.patchpoint", "coro.", "seh.", "wasm."];
    let intrinsic = env.cx.bytes(env.globals[callee].name).strip_prefix(b"llvm.");
    intrinsic.is_none_or(|name| INVOKED.iter().any(|prefix| name.starts_with(prefix.as_bytes())))
}

/// The operand of a call's `funclet` bundle.
pub(super) fn funclet_of(body: &Body, call: Inst) -> Option<Value> {
    let is_funclet = |bundle: &(_, &[Value])| body.cx().bytes(bundle.0) == b"funclet";
    body.op(call).has(Flags::BUNDLES).then(|| body.bundle_operands(call).find(is_funclet)?.1.first().copied())?
}

/// Says that a call, which has no such bundle yet, stands in a funclet.
pub(super) fn enter_funclet(body: &mut Body, call: Inst, pad: Value) {
    let mut bundles = body.bundles(call).to_vec();
    let mut operands = body.operands_vec(call);
    operands.insert(1 + body.args(call).len(), pad);
    bundles.insert(0, Bundle { tag: body.cx().symbol("funclet"), len: 1 });
    body.set_operands(call, &operands);
    body.set_bundles(call, bundles);
}
