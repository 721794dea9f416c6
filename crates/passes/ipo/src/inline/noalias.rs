//! Keeps what `noalias` parameters promise once their function is gone.
//!
//! Each inlined call gets a new scope per parameter. An access through the parameter is in the scope, and one that
//! cannot be through it is marked as not aliasing the scope. A scope with no access on either side is not made.

use ferropt_analysis::capture;
use ferropt_ir::attributes::MemoryKind;
use ferropt_ir::{Attr, Body, Context, Env, Inst, Intrinsic, Md, MdKind, MdSet, Opcode, Value};
use ferropt_utils::clone::Cloner;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::origins::for_each_origin;

/// One bit for each of the first parameters.
type Params = u32;

/// Pointers followed for one access.
const ORIGIN_BUDGET: usize = 16;
/// Lists grow with the depth of inlining, and every alias query reads them.
const LIST_BUDGET: usize = 24;

#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    inside: Params,
    outside: Params,
}

/// The scopes that each copy of a function needs.
#[derive(Default)]
pub(super) struct ScopePlan {
    params: Params,
    accesses: Vec<Access>,
}

/// What a pointer may be based on.
#[derive(Clone, Copy, Default)]
struct Origins {
    noalias: Params,
    /// The function's own stack.
    local: bool,
    /// Another parameter or a global.
    unrelated: bool,
    /// A pointer that was read or returned, and so any that was captured.
    escaped: bool,
    unknown: bool,
}

impl ScopePlan {
    pub(super) fn new(body: &Body, env: Env<'_>) -> Self {
        let (mut promised, mut captured): (Params, Params) = (0, 0);
        for index in 0..body.param_count().min(Params::BITS as usize) {
            let attrs = env.param_attrs(index);
            if attrs.has(Attr::NoAlias) && !attrs.has(Attr::ByVal) && body.has_uses(Value::arg(index)) {
                promised |= 1 << index;
                let escapes = capture::of_pointer(env, body, Value::arg(index)).any_provenance();
                captured |= Params::from(escapes) << index;
            }
        }
        if promised == 0 {
            return Self::default();
        }
        let mut accesses = Vec::new();
        // For reads and for writes: the parameters that have such an access inside their scope, and outside.
        let [mut reads, mut writes] = [(0, 0); 2];
        for inst in body.insts_by_id() {
            let Some(origins) = access_origins(body, env, inst, promised) else { continue };
            let is_exclusive = !(origins.local || origins.unrelated || origins.escaped);
            let is_private = origins.noalias == 0 && !origins.unrelated && !origins.escaped;
            if origins.unknown || is_private {
                continue;
            }
            let inside = if is_exclusive { origins.noalias } else { 0 };
            let outside = promised & !origins.noalias & !(if origins.escaped { captured } else { 0 });
            let seen = if env.may_write(body, inst) { &mut writes } else { &mut reads };
            *seen = (seen.0 | inside, seen.1 | outside);
            accesses.push(Access { inst, inside, outside });
        }
        let params = writes.0 & (reads.1 | writes.1) | reads.0 & writes.1;
        accesses.retain_mut(|access| {
            // Leaving out one of the scopes that an access may be in would claim that it is in the others.
            access.inside = if access.inside & !params == 0 { access.inside } else { 0 };
            access.outside &= params;
            access.inside | access.outside != 0
        });
        Self { params, accesses }
    }

    /// Makes the scopes for one copy, and declares them before the call.
    pub(super) fn declare(&self, body: &mut Body, env: Env<'_>, call: Inst) -> SmallVec<(Params, Md), 4> {
        if self.params == 0 {
            return SmallVec::new();
        }
        let domain = env.cx.md_self_referential(&[]);
        let declare = |bit| {
            let scope = env.cx.md_self_referential(&[domain]);
            let list = Value::metadata(env.cx.md_tuple(&[scope]));
            body.before(call).intrinsic(env.globals, Intrinsic::NoAliasScopeDecl, &[], &[list]);
            (bit, scope)
        };
        (0..Params::BITS).map(|index| 1 << index).filter(|bit| self.params & bit != 0).map(declare).collect()
    }

    pub(super) fn mark(&self, body: &mut Body, cx: &Context, cloner: &Cloner<'_>, scopes: &[(Params, Md)]) {
        let mut known: FxHashMap<(MdSet, Params, Params), MdSet> = FxHashMap::default();
        let chosen = |params: Params| -> SmallVec<Md, 4> {
            scopes.iter().filter(|entry| entry.0 & params != 0).map(|entry| entry.1).collect()
        };
        for &Access { inst, inside, outside } in &self.accesses {
            let Some(copy) = cloner.copy_of(inst) else { continue };
            let set = body.metadata(copy);
            let marked = known.entry((set, inside, outside));
            body.set_debug_metadata(
                copy,
                *marked.or_insert_with(|| with_scopes(cx, set, &chosen(inside), &chosen(outside))),
            );
        }
    }
}

/// Attachments that also put an access inside and outside more scopes.
pub(super) fn with_scopes(cx: &Context, set: MdSet, inside: &[Md], outside: &[Md]) -> MdSet {
    let mut attachments: SmallVec<(MdKind, Md), 8> = SmallVec::from(cx.attachments(set));
    for (kind, more) in [(MdKind::ALIAS_SCOPE, inside), (MdKind::NOALIAS, outside)] {
        let old = cx.attachment(set, kind).map_or(&[][..], |list| cx.md_operands(list));
        if !more.is_empty() && old.len() + more.len() <= LIST_BUDGET {
            let scopes: SmallVec<Md, LIST_BUDGET> = old.iter().chain(more).copied().collect();
            attachments.retain(|entry| entry.0 != kind);
            attachments.push((kind, cx.md_tuple(&scopes)));
        }
    }
    cx.md_set(&attachments)
}

/// Whether scopes can say anything about an instruction.
pub(super) fn is_access(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    match body.opcode(inst) {
        Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => true,
        Opcode::Call | Opcode::Invoke => {
            !body.intrinsic(inst).is_some_and(Intrinsic::is_marker)
                && !env.call_memory(body, inst).is_confined_to(MemoryKind::Inaccessible)
        }
        _ => false,
    }
}

fn access_origins(body: &Body, env: Env<'_>, inst: Inst, promised: Params) -> Option<Origins> {
    if !is_access(body, env, inst) {
        return None;
    }
    let mut origins = Origins::default();
    let mut pointers: SmallVec<Value, ORIGIN_BUDGET> = match body.opcode(inst) {
        Opcode::Store => [body.operand(inst, 1)].into(),
        Opcode::Call | Opcode::Invoke => {
            origins.escaped = !env.call_memory(body, inst).is_confined_to(MemoryKind::Argument);
            let is_pointer = |value: &Value| env.cx.scalar_type(body.ty(*value)).is_ptr();
            body.operands(inst)[1..].iter().copied().filter(is_pointer).collect()
        }
        _ => [body.operand(inst, 0)].into(),
    };
    for _ in 0..ORIGIN_BUDGET {
        let Some(pointer) = pointers.pop() else { return Some(origins) };
        let is_complete =
            for_each_origin(body, pointer, |origin| match origin.as_inst().map(|def| (def, body.opcode(def))) {
                Some((_, Opcode::Alloca)) => origins.local = true,
                Some((_, Opcode::Load | Opcode::IntToPtr)) => origins.escaped = true,
                Some((call, Opcode::Call | Opcode::Invoke)) => {
                    // A call may also return one of its arguments.
                    origins.escaped = true;
                    pointers.extend(body.args(call).iter().copied().filter(|arg| body.ty(*arg).is_ptr()));
                }
                Some(_) => origins.unknown = true,
                None if env.cx.as_expr(origin).is_some() => origins.escaped = true,
                None => match origin.as_arg().and_then(|index| Params::checked_shl(1, index as u32)) {
                    Some(bit) if promised & bit != 0 => origins.noalias |= bit,
                    _ => origins.unrelated = true,
                },
            });
        origins.unknown |= !is_complete;
    }
    None
}
