//! Passes the few values that an internal function loads from a pointer parameter in place of the pointer.
//!
//! The loads move to the callers. That is sound if they cannot trap there, and if the memory cannot change between the
//! call and each load.

use ferropt_analysis::Query;
use ferropt_ir::{Align, Attr, Body, Env, GlobalId, Inst, Module, Opcode, Value};
use ferropt_pass::{ModulePass, PassError, Run};
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::references::References;
use crate::signature::{self, Change, Param, Part};

/// More would cost more registers than the pointer saves.
const MOST_PARTS: usize = 2;
/// Each round may let the callers of the round before pass values on.
const ROUND_BUDGET: usize = 3;

pub struct ArgPromotion;

impl ModulePass for ArgPromotion {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        let users = References::scan(module).users(&module.globals);
        let changeable = signature::changeable_functions(module, &users);
        for _ in 0..ROUND_BUDGET {
            let globals = &module.globals;
            let is_optimized = |id: &GlobalId| !globals.env(*id).has(Attr::OptNone);
            let candidates = module
                .bodies
                .par_iter()
                .filter(|&(id, _)| changeable.contains(id) && users.of(id).iter().all(is_optimized));
            let changes: Vec<_> =
                candidates.filter_map(|(id, body)| Some((id, plan(body, globals.env(id))?))).collect();
            if changes.is_empty() {
                break;
            }
            run.count("argpromotion", "functions changed", changes.len());
            signature::apply(module, &users, &changes);
        }
        Ok(())
    }
}

fn plan(body: &Body, env: Env<'_>) -> Option<Change> {
    // What runs for sure, and before anything is written.
    let is_harmless = |inst: &Inst| env.falls_through(body, *inst) && !env.may_write(body, *inst);
    let prologue_end =
        body.insts(body.entry()).find(|inst| !is_harmless(inst)).unwrap_or(body.terminator(body.entry()));
    let param = |index| parts(body, env, index, prologue_end).map_or(Param::Kept, Param::Replaced);
    let params: Vec<Param> = (0..body.param_count()).map(param).collect();
    params.iter().any(|param| matches!(param, Param::Replaced(_))).then_some(Change { params, drops_result: false })
}

fn parts(body: &Body, env: Env<'_>, index: usize, prologue_end: Inst) -> Option<Vec<Part>> {
    let (cx, param, attrs) = (env.cx, Value::arg(index), env.param_attrs(index));
    if !body.ty(param).is_ptr()
        || !body.has_uses(param)
        || attrs.has_any(&[Attr::SwiftAsync, Attr::SwiftSelf, Attr::Nest])
    {
        return None;
    }
    let is_unchanging =
        attrs.has_any(&[Attr::NoAlias, Attr::ByVal]) || !cx.fn_attrs(env.function.attrs).memory().writes();
    let query = Query::new(env, body);
    // With whether some load of the part is sure to run.
    let mut parts: Vec<(Part, bool)> = Vec::new();
    let mut pointers: SmallVec<Value, 8> = [param].into();
    while let Some(pointer) = pointers.pop() {
        let (base, offset) = query.strip_offsets(pointer);
        for user in body.users(pointer) {
            let op = body.op(user);
            if op.opcode == Opcode::Gep
                && op.ty.is_ptr()
                && body.operands(user)[1..].iter().all(|index| index.is_const())
            {
                pointers.push(user.into());
                continue;
            }
            let is_early = body.block_of(user) == body.entry() && body.comes_before(user, prologue_end);
            let is_scalar = op.ty.is_int() || op.ty.is_ptr() || op.ty.is_float();
            if base != param
                || op.opcode != Opcode::Load
                || !op.is_simple()
                || !is_scalar
                || !(is_early || is_unchanging)
            {
                return None;
            }
            let known = parts.iter().position(|entry| (entry.0.offset, entry.0.ty) == (offset, op.ty));
            let known = known.unwrap_or_else(|| {
                parts.push((Part { offset, ty: op.ty, align: Align::ONE, loads: SmallVec::new() }, false));
                parts.len() - 1
            });
            let (part, is_sure) = parts.get_mut(known).filter(|_| known < MOST_PARTS)?;
            part.loads.push(user);
            if is_early {
                (part.align, *is_sure) = (part.align.max(op.align()), true);
            }
        }
    }
    let readable = attrs.ty(Attr::ByVal).map_or(attrs.int(Attr::Dereferenceable), |ty| cx.store_size(ty)).unwrap_or(0);
    let declared =
        attrs.int(Attr::Align).and_then(Align::new).filter(|_| attrs.has_any(&[Attr::NoUndef, Attr::Dereferenceable]));
    for (part, is_sure) in &mut parts {
        let end = u64::try_from(part.offset).ok()?.checked_add(cx.store_size(part.ty)?)?;
        if attrs.has(Attr::ByVal) {
            // The alignment is that of the copy, and not of what the caller points to.
            (part.align, *is_sure) = (Align::ONE, false);
        } else if !*is_sure {
            part.align = declared.unwrap_or(Align::ONE).at_offset(part.offset as u64);
        }
        if !*is_sure && end > readable {
            return None;
        }
    }
    parts.sort_by_key(|entry| entry.0.offset);
    Some(parts.into_iter().map(|entry| entry.0).collect())
}
