//! Splits a load or a store of a struct or an array into one per scalar.

use ferropt_ir::{Body, Context, Env, Flags, Inst, Op, Opcode, Type, Value};
use smallvec::SmallVec;

use super::rewrite::attachments_of_part;

/// An aggregate with more parts stays one value.
const MAX_PARTS: usize = 1024;
/// How many `insertvalue`s are looked through to find a field.
const MAX_INSERTIONS: usize = 16;

/// A part of an aggregate, and the indices that lead to it.
struct Field {
    ty: Type,
    offset: u64,
    path: SmallVec<Value, 4>,
}

fn scalar_fields(cx: &Context, ty: Type) -> Option<Vec<Field>> {
    let (mut scalars, mut budget) = (Vec::new(), MAX_PARTS as u64);
    let mut pending = vec![Field { ty, offset: 0, path: SmallVec::new() }];
    while let Some(field) = pending.pop() {
        if !field.ty.is_aggregate() {
            scalars.push(field);
            continue;
        }
        let count = cx.element_count(field.ty)?;
        budget = budget.checked_sub(count)?;
        for index in (0..count).rev() {
            let ty = cx.element_type(field.ty, index)?;
            let start = cx.field_offsets(field.ty).get(index as usize).copied().unwrap_or(index * cx.alloc_size(ty)?);
            let path = field.path.iter().copied().chain([cx.uint(Type::I32, index)]).collect();
            pending.push(Field { ty, offset: field.offset + start, path });
        }
    }
    Some(scalars)
}

/// The value of a field, if the aggregate is a constant or was just put together.
fn known_field(body: &Body, mut aggregate: Value, mut path: &[Value]) -> Option<Value> {
    for _ in 0..MAX_INSERTIONS {
        let Some(index) = path.first() else { return Some(aggregate) };
        if aggregate.is_const() {
            (aggregate, path) = (body.cx().element(aggregate, body.cx().as_u64(*index)?)?, &path[1..]);
            continue;
        }
        let [base, element, inserted @ ..] = body.operands(body.def(aggregate, Opcode::InsertValue)?) else { break };
        (aggregate, path) = path.strip_prefix(inserted).map_or((*base, path), |inner| (*element, inner));
    }
    None
}

pub fn split_access(body: &mut Body, env: Env<'_>, access: Inst) {
    let (op, cx) = (body.op(access), env.cx);
    let (pointer, mut aggregate) = match *body.operands(access) {
        [value, pointer] => (pointer, value),
        [pointer] => (pointer, cx.poison(op.ty)),
        _ => return,
    };
    let Some(fields) = scalar_fields(cx, body.ty(aggregate)) else { return };
    let mut loads: SmallVec<Value, 8> = SmallVec::new();
    for Field { ty, offset, path } in &fields {
        let attachments = attachments_of_part(body, access, *offset, cx.store_size(*ty).unwrap_or(0));
        let known = (op.opcode == Opcode::Store).then(|| known_field(body, aggregate, path)).flatten();
        let mut build = body.before(access);
        let address = build.offset(pointer, *offset as i64, Flags::INBOUNDS | Flags::NUW);
        let align = op.align().at_offset(*offset);
        let part = if op.opcode == Opcode::Store {
            let extract = || build.value(Op::new(Opcode::ExtractValue, *ty), &[&[aggregate], &path[..]].concat());
            let value = known.unwrap_or_else(extract);
            build.store(value, address, align)
        } else {
            let load = build.load(*ty, address, align);
            let operands = [&[aggregate, load.into()], &path[..]].concat();
            aggregate = build.value(Op::new(Opcode::InsertValue, op.ty), &operands);
            loads.push(load.into());
            load
        };
        body.set_metadata(part, attachments);
    }
    let extracts: SmallVec<Inst, 8> =
        body.users(access).filter(|user| body.opcode(*user) == Opcode::ExtractValue).collect();
    for extract in extracts {
        if let Some(index) = fields.iter().position(|field| field.path[..] == body.operands(extract)[1..]) {
            body.replace_and_erase(extract, loads[index]);
        }
    }
    if op.opcode == Opcode::Load {
        body.replace_all_uses(access, aggregate);
    }
    body.erase(access);
}
