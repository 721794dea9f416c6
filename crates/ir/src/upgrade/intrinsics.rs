//! Gives the declarations of known intrinsics today's names, signatures and attributes, and fits their calls.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::attributes::AttrPos;
use crate::intrinsics::mangle_type;
use crate::{
    Align, Attr, AttrList, Body, Context, FunctionInfo, Global, GlobalId, GlobalKind, Globals, Inst, Intrinsic, Module,
    Opcode, Symbol, TailKind, Type, Value,
};

/// How the arguments of an old call become those of a new one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    None,
    /// Parameters were added at the end; zeros keep the old meaning.
    AppendZeros,
    /// The size of a lifetime marker is gone, and the pointer must be the alloca itself.
    DropSize,
    /// An argument has become the `align` attribute of the pointers among `pointers`.
    DropAlignment {
        index: usize,
        pointers: &'static [usize],
    },
}

struct Replacement {
    old_type: Type,
    new: GlobalId,
    new_type: Type,
    change: Change,
}

/// The beginnings of names in other releases, with those of LLVM 22.
const RENAMED: [(&str, &str); 8] = [
    ("llvm.experimental.vector.reduce.v2.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reduce.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.insert.", "llvm.vector.insert."),
    ("llvm.experimental.vector.extract.", "llvm.vector.extract."),
    ("llvm.experimental.vector.reverse.", "llvm.vector.reverse."),
    ("llvm.experimental.stepvector.", "llvm.stepvector."),
    ("llvm.invariant.group.barrier", "llvm.launder.invariant.group"),
    ("llvm.returnaddress.p0", "llvm.returnaddress"),
];

fn intrinsic_named(name: &[u8]) -> Option<Intrinsic> {
    let renamed = |(old, new): &(&str, &str)| Some([new.as_bytes(), name.strip_prefix(old.as_bytes())?].concat());
    Intrinsic::from_name(name).or_else(|| Intrinsic::from_name(&RENAMED.iter().find_map(renamed)?))
}

/// The function type that a declaration of the given type has today, and what that means for calls.
fn present_signature(cx: &Context, intrinsic: Intrinsic, old_type: Type) -> (Type, Change) {
    use Intrinsic::*;
    let (result, old_params, variadic) = cx.signature(old_type);
    let mut params = old_params.to_vec();
    let change = match (intrinsic, old_params) {
        (LifetimeStart | LifetimeEnd, [_, _]) => Change::DropSize,
        (Memcpy | Memmove, [_, _, _, _, _]) => Change::DropAlignment { index: 3, pointers: &[0, 1] },
        (Memset, [_, _, _, _, _]) => Change::DropAlignment { index: 3, pointers: &[0] },
        (MaskedLoad | MaskedGather, [_, _, _, _]) => Change::DropAlignment { index: 1, pointers: &[0] },
        (MaskedStore | MaskedScatter, [_, _, _, _]) => Change::DropAlignment { index: 2, pointers: &[1] },
        (Ctlz | Cttz, [_]) | (ObjectSize, [_, _] | [_, _, _]) => {
            params.resize(if intrinsic == ObjectSize { 4 } else { 2 }, Type::I1);
            Change::AppendZeros
        }
        (PtrAnnotation | VarAnnotation, &[_, text, _, _]) => {
            params.push(text);
            Change::AppendZeros
        }
        _ => Change::None,
    };
    match change {
        Change::DropSize => _ = params.remove(0),
        Change::DropAlignment { index, .. } => _ = params.remove(index),
        _ => {}
    }
    (cx.function_type(result, &params, variadic), change)
}

/// For the name of an intrinsic whose calls have become debug records, what follows `llvm.dbg.`.
pub fn debug_intrinsic_kind(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b"llvm.dbg.")
        .filter(|&kind| matches!(kind, b"value" | b"declare" | b"assign" | b"label" | b"addr"))
}

/// Declares an intrinsic that text calls without a declaration. Any thread may ask.
pub fn declare_implicitly(globals: &Globals, name: &[u8], function_type: Type) -> GlobalId {
    let cx = globals.cx();
    if let Some(intrinsic) = Intrinsic::from_name(name)
        && let Some(overloads) = intrinsic.overloads(cx, function_type)
    {
        return globals.declare_intrinsic(intrinsic, &overloads);
    }
    // One name may be called at several types, so until all calls are read the type is part of the name.
    let mut key = [name, &[0]].concat();
    mangle_type(cx, function_type, &mut key);
    let key = cx.symbol(key);
    globals.request(key, || Global::new(key, function_type, GlobalKind::Function(FunctionInfo::default())))
}

/// A call that [`declare_implicitly`] served.
pub struct ImplicitCall {
    pub callee: GlobalId,
    /// As the call spells it.
    pub name: Vec<u8>,
    pub offset: usize,
}

/// Adds those declarations in LLVM's order. Repeats of a name get numeric suffixes, which LLVM replaces.
pub fn adopt_implicit_declarations(module: &mut Module, mut calls: Vec<ImplicitCall>) {
    let (cx, declared) = (module.globals.cx().clone(), module.globals.ids().len());
    module.globals.adopt_requested();
    calls.sort_unstable_by(|a, b| b.name.cmp(&a.name).then(a.offset.cmp(&b.offset)));
    let ranks: FxHashMap<GlobalId, usize> = calls.iter().map(|call| call.callee).zip((0..calls.len()).rev()).collect();
    module.globals.ids_mut()[declared..].sort_by_key(|id| ranks.get(id));
    for index in declared..module.globals.ids().len() {
        let id = module.globals.ids()[index];
        let name = cx.bytes(module.globals[id].name).split(|&byte| byte == 0).next().unwrap_or_default();
        module.globals.replace(id, Global { name: cx.symbol(name), ..module.globals[id].clone() });
    }
}

pub(super) fn upgrade_declarations(module: &mut Module) {
    let cx = module.globals.cx().clone();
    let is_candidate = |global: &Global| global.is_function() && global.is_declaration();
    let candidates = module.globals.iter().filter(|&(id, _)| module.globals.has_reserved_name(id));
    let candidates: Vec<GlobalId> = candidates.filter(|(_, global)| is_candidate(global)).map(|(id, _)| id).collect();
    let (mut outdated, mut debug_intrinsics) = (Vec::new(), Vec::new());
    for id in candidates {
        let global = &mut module.globals[id];
        if debug_intrinsic_kind(cx.bytes(global.name)).is_some() {
            debug_intrinsics.push(id);
        }
        let Some(intrinsic) = intrinsic_named(cx.bytes(global.name)) else { continue };
        let (new_type, change) = present_signature(&cx, intrinsic, global.value_type);
        let Some(overloads) = intrinsic.overloads(&cx, new_type) else { continue };
        let (name, _, attrs) = intrinsic.declaration(&cx, &overloads);
        global.attrs = attrs;
        if name != global.name || change != Change::None {
            outdated.push((id, Global { name, value_type: new_type, ..global.clone() }, change));
            // Another outdated declaration may need this name.
            module.globals.rename(id, Symbol::EMPTY);
        }
    }
    let mut replacements = FxHashMap::default();
    for (old, declaration, change) in outdated {
        let (old_type, new_type) = (module.globals[old].value_type, declaration.value_type);
        let existing = module.globals.find(declaration.name).filter(|&id| module.globals[id].value_type == new_type);
        let new = existing.unwrap_or_else(|| module.globals.add(declaration));
        replacements.insert(old, Replacement { old_type, new, new_type, change });
    }
    if replacements.is_empty() && debug_intrinsics.is_empty() {
        return;
    }
    module.bodies.par_iter_mut().for_each(|(_, body)| {
        for inst in (1..body.inst_bound()).map(Inst::from_index) {
            if let Some(replacement) = body.direct_callee(inst).and_then(|callee| replacements.get(&callee)) {
                upgrade_call(&cx, body, inst, replacement);
            }
        }
    });
    // The readers have turned the calls of debug intrinsics into records.
    module.remove_globals(|id, _| replacements.contains_key(&id) || debug_intrinsics.contains(&id));
}

fn upgrade_call(cx: &Context, body: &mut Body, call: Inst, replacement: &Replacement) {
    let (mut op, mut operands) = (body.op(call), body.operands_vec(call));
    let (old_count, new_params) = (body.args(call).len(), cx.signature(replacement.new_type).1);
    operands[0] = replacement.new.into();
    // A call of another type keeps it, for the verifier to refuse.
    if op.inner_type == replacement.old_type && old_count == cx.signature(op.inner_type).1.len() {
        op.inner_type = replacement.new_type;
        let mut remove = |index: usize, attrs: AttrList| {
            (operands.remove(1 + index), cx.retain_param_attrs(attrs, |kept| kept != index))
        };
        match replacement.change {
            Change::None => {}
            Change::AppendZeros => {
                op = op.with_tail_kind(TailKind::None);
                let zeros = new_params[old_count..].iter().map(|&ty| cx.zero(ty));
                operands.splice(1 + old_count..1 + old_count, zeros);
            }
            Change::DropSize => {
                op = op.with_attrs(remove(0, op.attrs()).1);
                operands[1] = without_casts(body, operands[1]);
                let is_alloca =
                    body.def(operands[1], Opcode::Alloca).is_some() && body.ty(operands[1]) == new_params[0];
                if !is_alloca && op.opcode == Opcode::Call && op.ty.is_void() {
                    return body.erase(call);
                }
            }
            Change::DropAlignment { index, pointers } => {
                let (alignment, mut attrs) = remove(index, op.attrs());
                if let Some(align) = cx.as_u64(alignment).and_then(Align::new) {
                    for &pointer in pointers {
                        attrs = cx.edit_attrs(attrs, AttrPos::Param(pointer), |attrs| {
                            attrs.set_int(Attr::Align, align.bytes())
                        });
                    }
                }
                op = op.with_attrs(attrs);
            }
        }
    }
    body.set_operands(call, &operands);
    body.set_op(call, op);
}

/// Unverified code may have cycles.
const MAX_CASTS: usize = 32;

fn without_casts(body: &Body, pointer: Value) -> Value {
    let source = |pointer: &Value| {
        let inst = pointer.as_inst()?;
        let (&base, indices) = body.operands(inst).split_first()?;
        let is_cast = matches!(body.opcode(inst), Opcode::BitCast | Opcode::Gep);
        (is_cast && indices.iter().all(|&index| body.cx().is_zero(index))).then_some(base)
    };
    std::iter::successors(Some(pointer), source).take(MAX_CASTS).last().unwrap_or(pointer)
}
