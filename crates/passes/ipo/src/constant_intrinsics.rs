//! Gives `llvm.is.constant` and `llvm.objectsize` their final answers, and removes the code that those make dead.
//!
//! The dead code may not compile at all, so this must run at every level.

use ferropt_analysis::{Query, fold};
use ferropt_ir::{Attr, Body, Env, Inst, Intrinsic, Opcode, Value};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::{blocks, terminators};

/// How many selects and phis a pointer is followed through.
const CHOICE_BUDGET: u32 = 8;

pub struct LowerConstantIntrinsics;

impl FunctionPass for LowerConstantIntrinsics {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let is_question =
            |inst: &Inst| matches!(body.intrinsic(*inst), Some(Intrinsic::IsConstant | Intrinsic::ObjectSize));
        if !body.calls().any(|inst| is_question(&inst)) {
            return;
        }
        let blocks = body.dominators().rpo().iter();
        let questions: Vec<Inst> = blocks.flat_map(|block| body.insts(*block)).filter(is_question).collect();
        blocks::remove_unreachable_blocks(body);
        run.count("lower-constant-intrinsics", "calls answered", questions.len());
        let mut branching = Vec::new();
        for call in questions {
            let mut pending = Vec::new();
            let mut next = body.is_placed(call).then(|| (call, answer(body, env, call)));
            while let Some((inst, value)) = next {
                pending.extend(body.users(inst));
                body.replace_and_erase(inst, value);
                next = std::iter::from_fn(|| pending.pop()).filter(|user| body.is_placed(*user)).find_map(|user| {
                    if body.opcode(user).is_terminator() {
                        branching.push(body.block_of(user));
                    }
                    let simpler = env.is_removable(body, user).then(|| Query::new(env, body).simplify_inst(user));
                    Some((user, simpler.flatten().filter(|value| *value != user.into())?))
                });
            }
        }
        branching.into_iter().for_each(|block| _ = terminators::fold_terminator(body, env, block));
        blocks::remove_unreachable_blocks(body);
    }

    fn is_required(&self) -> bool {
        true
    }
}

fn answer(body: &Body, env: Env<'_>, call: Inst) -> Value {
    let subject = body.arg(call, 0);
    if body.intrinsic(call) == Some(Intrinsic::IsConstant) {
        return Value::bool(is_manifest(env, subject));
    }
    let (wants_minimum, ty) = (body.arg(call, 1) == Value::TRUE, body.ty(call));
    let null_is_empty = body.arg(call, 2) == Value::FALSE && !env.is_null_valid(0);
    let sizer = Sizer { body, env, wants_minimum, null_is_empty };
    let fits = |size: &u64| ty.int_width().is_some_and(|width| width >= 64 || size >> width == 0);
    match sizer.bytes_left(subject, 0, &mut { CHOICE_BUDGET }).filter(fits) {
        Some(size) => env.cx.uint(ty, size),
        None => env.cx.int(ty, if wants_minimum { 0 } else { -1 }),
    }
}

/// An address is not known until the program is linked.
fn is_manifest(env: Env<'_>, value: Value) -> bool {
    let mut pending = vec![value];
    while let Some(part) = pending.pop() {
        if !part.is_const() || part.as_global().is_some() {
            return false;
        }
        pending.extend(env.cx.const_operands(part));
    }
    true
}

struct Sizer<'s> {
    body: &'s Body,
    env: Env<'s>,
    wants_minimum: bool,
    null_is_empty: bool,
}

impl Sizer<'_> {
    /// From `offset` bytes past a pointer to the end of its object.
    fn bytes_left(&self, pointer: Value, offset: i64, budget: &mut u32) -> Option<u64> {
        let (body, query) = (self.body, Query::new(self.env, self.body));
        let (base, more) = query.strip_offsets(pointer);
        let (base, aliased) = if base.is_const() { fold::resolve(self.env.globals, base) } else { (base, 0) };
        let offset = offset.checked_add(more)?.checked_add(aliased)?;
        let (choices, step) = match base.as_inst().map(|def| (body.opcode(def), body.operands(def))) {
            Some((Opcode::Select, operands)) => (&operands[1..], 1),
            Some((Opcode::Phi, operands)) => (operands, 2),
            _ => {
                let empty = (base == Value::NULL && self.null_is_empty).then_some(0);
                let size = empty.or_else(|| query.object_size(base)).or_else(|| self.allocated(base))?;
                return Some(u64::try_from(offset).map_or(0, |offset| size.saturating_sub(offset)));
            }
        };
        *budget = budget.checked_sub(1)?;
        let sizes: Option<Vec<u64>> =
            choices.iter().step_by(step).map(|choice| self.bytes_left(*choice, offset, budget)).collect();
        if self.wants_minimum { sizes?.into_iter().min() } else { sizes?.into_iter().max() }
    }

    fn allocated(&self, pointer: Value) -> Option<u64> {
        let (body, cx) = (self.body, self.env.cx);
        let call = pointer.as_inst().filter(|inst| body.opcode(*inst).is_call())?;
        let lists = self.env.call_attrs(body, call).map(|list| cx.fn_attrs(list));
        let size = lists.iter().find(|attrs| attrs.has(Attr::AllocSize))?.alloc_size()?;
        let number = |index: u32| cx.as_u64(*body.args(call).get(index as usize)?);
        number(size.size_param)?.checked_mul(size.count_param.map_or(Some(1), number)?)
    }
}
