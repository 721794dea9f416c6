//! Simplifies the internal variables whose address never escapes.
//!
//! One that is never changed becomes a constant. One that is never read loses its stores. An aggregate whose fields are
//! only accessed one by one is split, so that each field can be judged alone.

use ferropt_analysis::facts::global_align;
use ferropt_analysis::fold;
use ferropt_ir::fold::read_constant;
use ferropt_ir::metadata::{Field, dwarf};
use ferropt_ir::{
    Attr, Context, Global, GlobalId, GlobalKind, IdMap, IdSet, Inst, Md, MdKind, Module, Opcode, ThreadLocal, Type,
    UnnamedAddr, Value, VariableInfo,
};
use ferropt_pass::Run;
use rayon::prelude::*;

use super::accesses::{Access, Kind, accesses};
use crate::references::Users;

const MOST_FIELDS: usize = 16;

/// What to do to one instruction.
#[derive(Clone, Copy)]
enum Edit {
    Erase,
    /// A load of what is now constant memory.
    Fold,
    Redirect(GlobalId),
}

pub(super) fn simplify(module: &mut Module, users: &Users, run: &Run) {
    let globals = &module.globals;
    let is_ordinary_code = |user: &GlobalId| {
        let header = &globals[*user];
        header.is_function()
            && !globals.env(*user).has(Attr::OptNone)
            && header.operands().all(|operand| operand.as_global().is_some_and(|id| globals[id].is_function()))
    };
    let is_watched = |&id: &GlobalId| {
        let is_settled = globals[id]
            .as_variable()
            .is_none_or(|info| info.is_constant && globals[id].unnamed_addr == UnnamedAddr::Global);
        !is_settled && users.of(id).iter().all(is_ordinary_code)
    };
    let candidates: Vec<GlobalId> = globals.ids().iter().copied().filter(is_watched).collect();
    let (watched, readers) =
        (candidates.iter().copied().collect(), super::callers_of(users, candidates.iter().copied()));
    let found = module.bodies.par_iter().filter(|entry| readers.contains(entry.0));
    let found: Vec<Vec<Access>> = found.map(|(id, body)| accesses(body, id, &watched)).collect();
    let mut by_variable: IdMap<GlobalId, Vec<Access>> = IdMap::default();
    found.into_iter().flatten().for_each(|access| by_variable[access.variable].push(access));

    let mut planner = Planner { module, run, edits: IdMap::default(), replaced: IdSet::default() };
    for id in candidates {
        planner.plan(id, &by_variable[id]);
    }
    let Planner { edits, replaced, .. } = planner;
    let globals = &module.globals;
    module.bodies.par_iter_mut().for_each(|(id, body)| {
        for &(inst, edit) in &edits[id] {
            match edit {
                _ if !body.is_placed(inst) => {}
                Edit::Erase => body.erase(inst),
                Edit::Fold => match fold::load(globals.env(id), body.operand(inst, 0), body.ty(inst)) {
                    Some(value) => body.replace_and_erase(inst, value),
                    None => body.touch(inst),
                },
                Edit::Redirect(field) => {
                    body.set_operand(inst, usize::from(body.opcode(inst) == Opcode::Store), field);
                    body.set_op(inst, body.op(inst).with_align(global_align(globals, field)));
                }
            }
        }
    });
    module.remove_globals(|id, _| replaced.contains(id));
}

struct Planner<'p> {
    module: &'p mut Module,
    run: &'p Run,
    /// By function.
    edits: IdMap<GlobalId, Vec<(Inst, Edit)>>,
    replaced: IdSet<GlobalId>,
}

impl Planner<'_> {
    fn edit(&mut self, accesses: &[Access], choose: impl Fn(Kind) -> Option<Edit>) {
        for access in accesses {
            self.edits[access.function].extend(choose(access.kind).map(|edit| (access.inst, edit)));
        }
    }

    fn plan(&mut self, id: GlobalId, accesses: &[Access]) {
        let any = |test: fn(Kind) -> bool| accesses.iter().any(|access| test(access.kind));
        if any(|kind| kind == Kind::Escape) {
            return;
        }
        if !any(|kind| kind == Kind::Compare) {
            super::mark_address_unnamed(self.module, id);
        }
        let (globals, cx) = (&self.module.globals, self.module.globals.cx().clone());
        let global = &globals[id];
        // Code may find what is in a named section without naming it.
        let is_private = global.linkage.is_local() && global.section.is_empty() && global.comdat.is_none();
        let is_variable = global.as_variable().is_some_and(|info| !info.is_constant);
        let Some(initial) =
            globals.definitive_initializer(id).filter(|_| is_private && is_variable && !accesses.is_empty())
        else {
            return;
        };
        let keeps_contents =
            |access: &Access| match (access.kind, access.offset.and_then(|offset| u64::try_from(offset).ok())) {
                (Kind::Store(ty, Some(value)), Some(offset)) => {
                    is_within(&cx, global, offset, ty) && read_constant(&cx, initial, offset, ty) == Some(value)
                }
                (kind, _) => !matches!(kind, Kind::Store(..) | Kind::WriteRange),
            };
        if accesses.iter().all(keeps_contents) {
            self.module.globals[id].as_variable_mut().expect("it has an initializer").is_constant = true;
            self.edit(accesses, |kind| match kind {
                Kind::Store(..) => Some(Edit::Erase),
                Kind::Load(_) => Some(Edit::Fold),
                _ => None,
            });
            self.run.count("globalopt", "variables made constant", 1);
        } else if !any(|kind| matches!(kind, Kind::Load(_) | Kind::ReadRange | Kind::Choice)) {
            // A leak checker counts memory that a global points to as reachable.
            self.edit(accesses, |kind| match kind {
                Kind::Store(ty, None) if ty.is_ptr() || ty.is_aggregate() => None,
                Kind::Store(..) | Kind::WriteRange => Some(Edit::Erase),
                _ => None,
            });
            self.run.count("globalopt", "variables never read", 1);
        } else if let Some(fields) = fields(&cx, global, initial, accesses) {
            self.split(id, &fields, accesses);
        }
    }

    fn split(&mut self, id: GlobalId, fields: &[(u64, Value)], accesses: &[Access]) {
        let (cx, whole) = (self.module.globals.cx().clone(), self.module.globals[id].clone());
        let align = global_align(&self.module.globals, id);
        for (number, &(offset, initial)) in fields.iter().enumerate() {
            let ty = cx.const_type(initial);
            let info = VariableInfo { initializer: Some(initial), ..whole.as_variable().cloned().unwrap_or_default() };
            let bits = cx.size_in_bits(ty).unwrap_or(0).next_multiple_of(8);
            let is_whole = Some(bits) == cx.alloc_size(whole.value_type).map(|bytes| 8 * bytes);
            let describe = |entry: &(MdKind, Md)| {
                if is_whole { Some(*entry) } else { Some((entry.0, fragment(&cx, entry.1, 8 * offset, bits)?)) }
            };
            let field = self.module.globals.add(Global {
                name: cx.symbol([cx.bytes(whole.name), format!(".{number}").as_bytes()].concat()),
                kind: GlobalKind::Variable(info),
                value_type: ty,
                align: Some(align.at_offset(offset).max(cx.abi_align(ty))),
                metadata: whole.metadata.iter().filter_map(describe).collect(),
                ..whole.clone()
            });
            let own = accesses.iter().filter(|access| access.offset == Some(offset as i64));
            let own: Vec<Access> = own.map(|access| Access { variable: field, offset: Some(0), ..*access }).collect();
            self.edit(&own, |_| Some(Edit::Redirect(field)));
            self.plan(field, &own);
        }
        self.replaced.insert(id);
        self.run.count("globalopt", "variables split", 1);
    }
}

fn is_within(cx: &Context, global: &Global, offset: u64, ty: Type) -> bool {
    let end = cx.store_size(ty).and_then(|size| offset.checked_add(size));
    end.zip(cx.store_size(global.value_type)).is_some_and(|(end, size)| end <= size)
}

/// The offset and the initial value of each field, if the accesses agree on a few that do not overlap.
fn fields(cx: &Context, global: &Global, initial: Value, accesses: &[Access]) -> Option<Vec<(u64, Value)>> {
    let is_plain = global.thread_local == ThreadLocal::No && global.metadata.iter().all(|entry| entry.0 == MdKind::DBG);
    if !global.value_type.is_aggregate() || !is_plain {
        return None;
    }
    let mut fields: Vec<(u64, Type)> = Vec::new();
    for access in accesses {
        let (Kind::Load(ty) | Kind::Store(ty, _)) = access.kind else { return None };
        let field = (u64::try_from(access.offset?).ok()?, ty);
        if !fields.contains(&field) {
            if fields.len() == MOST_FIELDS || ty.is_aggregate() || !is_within(cx, global, field.0, ty) {
                return None;
            }
            fields.push(field);
        }
    }
    fields.sort_by_key(|field| field.0);
    if fields.windows(2).any(|pair| cx.store_size(pair[0].1).is_none_or(|size| pair[0].0 + size > pair[1].0)) {
        return None;
    }
    fields.into_iter().map(|(offset, ty)| Some((offset, read_constant(cx, initial, offset, ty)?))).collect()
}

/// Describes some bits of a variable, if its description is plain.
fn fragment(cx: &Context, description: Md, offset: u64, bits: u64) -> Option<Md> {
    let is_plain =
        cx.md_node(description).is_some() && cx.expression_elements(cx.md_field(description, Field::Expr)).is_empty();
    let expression = || cx.md_expression(&[dwarf::op::LLVM_FRAGMENT, offset, bits]);
    is_plain.then(|| cx.md_with_fields(description, &[(Field::Expr, expression())]))
}
