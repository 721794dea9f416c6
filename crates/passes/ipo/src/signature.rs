//! Changes the parameters and results of functions whose calls are all known, and rewrites those calls.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{
    Align, Attr, AttrList, AttrSet, Body, Context, Flags, GlobalId, IdMap, IdSet, Inst, MdKind, Module, Opcode, Symbol,
    TailKind, Type, Value,
};
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::references::{Users, direct_calls};

/// A value that callers load from a pointer argument.
#[derive(Clone, Debug)]
pub struct Part {
    pub offset: i64,
    pub ty: Type,
    pub align: Align,
    /// The loads in the callee that it replaces.
    pub loads: SmallVec<Inst, 2>,
}

#[derive(Clone, Debug)]
pub enum Param {
    Kept,
    /// With no parts, it is dropped. Whatever else uses it gets `poison`.
    Replaced(Vec<Part>),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub params: Vec<Param>,
    pub drops_result: bool,
}

/// The functions whose type is nobody's business but that of the calls in sight.
pub fn changeable_functions(module: &Module, users: &Users) -> IdSet<GlobalId> {
    let (globals, cx) = (&module.globals, module.cx());
    let is_private = |id: GlobalId| {
        let global = &globals[id];
        let is_fixed_by_abi =
            |set: &AttrSet| cx.attrs(*set).has_any(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError]);
        users.knows_all_calls(globals, id)
            && !cx.signature(global.value_type).2
            && !cx.fn_attrs(global.attrs).has_any(&[Attr::Naked, Attr::OptNone, Attr::PresplitCoroutine])
            && !cx.param_attr_sets(global.attrs).iter().any(is_fixed_by_abi)
            && global.attachment(MdKind::CALLBACK).is_none()
    };
    let mut changeable: IdSet<GlobalId> =
        module.functions().map(|entry| entry.0).filter(|id| is_private(*id)).collect();
    // Both ends of a `musttail` call must keep their type and convention. Such a call stands just before a return.
    let tied = module.bodies.par_iter().flat_map_iter(|(id, body)| {
        let is_musttail =
            |call: &Inst| body.opcode(*call) == Opcode::Call && body.op(*call).tail_kind() == TailKind::MustTail;
        let rets = body.blocks().map(|block| body.terminator(block)).filter(|last| body.opcode(*last) == Opcode::Ret);
        let calls = rets.flat_map(|ret| body.insts_rev(body.block_of(ret)).skip(1).take(2)).filter(is_musttail);
        calls.flat_map(move |call| [Some(id), body.direct_callee(call)]).flatten()
    });
    tied.collect::<Vec<GlobalId>>().into_iter().for_each(|id| _ = changeable.remove(id));
    changeable
}

/// The functions that call any of `callees`.
pub fn callers_of(users: &Users, callees: impl Iterator<Item = GlobalId>) -> IdSet<GlobalId> {
    callees.flat_map(|callee| users.of(callee).iter().copied()).collect()
}

pub fn apply(module: &mut Module, users: &Users, changes: &[(GlobalId, Change)]) {
    let cx = module.globals.cx().clone();
    let mut planned: IdMap<GlobalId, Option<(&Change, Type)>> = IdMap::default();
    for (id, change) in changes {
        let global = &mut module.globals[*id];
        global.value_type = change.function_type(&cx, global.value_type);
        global.attrs = change.attrs(&cx, global.attrs);
        planned[*id] = Some((change, global.value_type));
    }
    let callers = callers_of(users, changes.iter().map(|entry| entry.0));
    module.bodies.par_iter_mut().for_each(|(id, body)| {
        if callers.contains(id) {
            for (call, callee) in direct_calls(body) {
                if let Some((change, ty)) = planned[callee] {
                    change.rewrite_call(&cx, body, call, ty);
                }
            }
        }
        if let Some((change, _)) = planned[id] {
            change.rewrite_body(&cx, body);
        }
    });
}

impl Change {
    fn function_type(&self, cx: &Context, old: Type) -> Type {
        let (result, old_params, _) = cx.signature(old);
        let mut params = Vec::new();
        for (param, &ty) in self.params.iter().zip(old_params) {
            match param {
                Param::Kept => params.push(ty),
                Param::Replaced(parts) => params.extend(parts.iter().map(|part| part.ty)),
            }
        }
        cx.function_type(if self.drops_result { Type::VOID } else { result }, &params, false)
    }

    fn attrs(&self, cx: &Context, mut old: AttrList) -> AttrList {
        if self.drops_result {
            old = cx.with_attr_set(old, AttrPos::Return, AttrSet::EMPTY);
            if let Some(index) = cx.param_with_attr(old, Attr::Returned) {
                old = cx.remove_attr(old, AttrPos::Param(index), Attr::Returned);
            }
        }
        // These speak of parameters by number, and of the result.
        old =
            cx.remove_attr(cx.remove_attr(old, AttrPos::Function, Attr::AllocSize), AttrPos::Function, Attr::AllocKind);
        let mut params = Vec::new();
        for (index, param) in self.params.iter().enumerate() {
            match param {
                // `sret` must be the first or second parameter.
                Param::Kept if params.len() > 1 && cx.param_attrs(old, index).has(Attr::StructRet) => {
                    params.push(cx.attr_set_at(
                        cx.remove_attr(old, AttrPos::Param(index), Attr::StructRet),
                        AttrPos::Param(index),
                    ));
                }
                Param::Kept => params.push(cx.attr_set_at(old, AttrPos::Param(index))),
                Param::Replaced(parts) => params.extend(parts.iter().map(|_| AttrSet::EMPTY)),
            }
        }
        cx.attr_list(cx.attr_set_at(old, AttrPos::Function), cx.attr_set_at(old, AttrPos::Return), &params)
    }

    fn rewrite_call(&self, cx: &Context, body: &mut Body, call: Inst, function_type: Type) {
        let old = body.operands_vec(call);
        let mut operands: SmallVec<Value, 8> = [old[0]].into();
        for (param, &arg) in self.params.iter().zip(&old[1..]) {
            let Param::Replaced(parts) = param else {
                operands.push(arg);
                continue;
            };
            for part in parts {
                let mut builder = body.before(call);
                let address = builder.offset(arg, part.offset, Flags::empty());
                operands.push(builder.load(part.ty, address, part.align).into());
            }
        }
        operands.extend(&old[1 + self.params.len()..]);
        body.set_operands(call, &operands);
        let mut op = body.op(call);
        op.inner_type = function_type;
        if self.drops_result {
            body.replace_all_uses(call, cx.poison(op.ty));
            body.set_name(call, Symbol::EMPTY);
            let outlives_result =
                |kind| matches!(kind, MdKind::PROF | MdKind::ALIAS_SCOPE | MdKind::NOALIAS | MdKind::LOOP);
            body.set_metadata(call, cx.retain_attachments(body.metadata(call), outlives_result));
            (op.ty, op.flags) = (Type::VOID, op.flags - Flags::OPTIONAL);
        }
        body.set_op(call, op.with_attrs(self.attrs(cx, op.attrs())));
    }

    fn rewrite_body(&self, cx: &Context, body: &mut Body) {
        if self.drops_result {
            let lasts: Vec<Inst> = body.blocks().map(|block| body.terminator(block)).collect();
            for last in lasts {
                if body.opcode(last) == Opcode::Ret {
                    body.truncate_operands(last, 0);
                }
            }
        }
        let mut order = Vec::new();
        for (index, param) in self.params.iter().enumerate() {
            let (old, Param::Replaced(parts)) = (Value::arg(index), param) else {
                order.push(index);
                continue;
            };
            for part in parts {
                order.push(body.param_count());
                let new = body.add_param(part.ty);
                body.set_name(new, body.name(part.loads[0]));
                part.loads.iter().for_each(|&load| body.replace_and_erase(load, new));
            }
            let offsets: Vec<Inst> = body.users(old).filter(|user| body.opcode(*user) == Opcode::Gep).collect();
            offsets.into_iter().for_each(|offset| body.erase_and_poison_uses(offset));
            body.replace_all_uses(old, cx.poison(body.ty(old)));
        }
        body.reorder_params(&order);
    }
}
