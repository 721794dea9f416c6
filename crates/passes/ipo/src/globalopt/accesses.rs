//! Finds what one function does with the module's variables.

use ferropt_ir::fold::split_offset;
use ferropt_ir::{Body, Context, GlobalId, IdSet, Inst, Intrinsic, Opcode, Type, Value};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Load(Type),
    /// With the value, if it is a constant.
    Store(Type, Option<Value>),
    /// The source of a copy.
    ReadRange,
    /// The target of a copy or a fill.
    WriteRange,
    Compare,
    /// A GEP, whose own uses are listed too.
    Offset,
    /// A select or a phi, whose own uses are listed too.
    Choice,
    /// Anything else: nothing more is known of the variable.
    Escape,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub variable: GlobalId,
    pub function: GlobalId,
    pub inst: Inst,
    pub kind: Kind,
    /// Known only if the instruction's own operand is a constant address.
    pub offset: Option<i64>,
}

pub(super) fn accesses(body: &Body, function: GlobalId, watched: &IdSet<GlobalId>) -> Vec<Access> {
    let mut finder = Finder { body, function, found: Vec::new(), seen: FxHashSet::default(), pending: Vec::new() };
    for (slot, operand) in body.symbolic_uses() {
        if operand.as_global().map_or_else(|| body.cx().const_operands(operand).is_empty(), |id| !watched.contains(id))
        {
            continue;
        }
        let (inst, index) = (body.user(slot), body.operand_index(slot));
        let (base, offset) = split_offset(body.cx(), operand);
        match base.as_global() {
            Some(variable) if watched.contains(variable) => finder.follow(variable, inst, index, offset),
            Some(_) => {}
            None => for_each_global(body.cx(), base, |variable| finder.add(variable, inst, Kind::Escape, None)),
        }
    }
    finder.found
}

fn for_each_global(cx: &Context, constant: Value, mut visit: impl FnMut(GlobalId)) {
    let (mut pending, mut seen) = (vec![constant], FxHashSet::default());
    while let Some(value) = pending.pop() {
        value.as_global().map(&mut visit);
        pending.extend(cx.const_operands(value).iter().filter(|part| seen.insert(**part)));
    }
}

struct Finder<'f> {
    body: &'f Body,
    function: GlobalId,
    found: Vec<Access>,
    seen: FxHashSet<(GlobalId, Inst)>,
    pending: Vec<Inst>,
}

impl Finder<'_> {
    fn add(&mut self, variable: GlobalId, inst: Inst, kind: Kind, offset: Option<i64>) {
        self.found.push(Access { variable, function: self.function, inst, kind, offset });
    }

    fn follow(&mut self, variable: GlobalId, user: Inst, operand: usize, offset: i64) {
        self.classify(variable, user, operand, Some(offset));
        while let Some(pointer) = self.pending.pop() {
            for slot in self.body.uses(pointer) {
                self.classify(variable, self.body.user(slot), self.body.operand_index(slot), None);
            }
        }
    }

    fn classify(&mut self, variable: GlobalId, user: Inst, operand: usize, offset: Option<i64>) {
        let (body, op) = (self.body, self.body.op(user));
        let is_range = |known: Intrinsic| known.writes_range() && !body.is_volatile_range(user);
        let kind = match (op.opcode, operand) {
            (Opcode::Load, _) if op.is_simple() => Kind::Load(op.ty),
            (Opcode::Store, 1) if op.is_simple() => {
                let value = body.operand(user, 0);
                Kind::Store(body.ty(value), value.is_const().then_some(value))
            }
            (Opcode::Call, 1) if op.intrinsic().is_some_and(is_range) => Kind::WriteRange,
            (Opcode::Call, 2) if op.intrinsic().is_some_and(is_range) => Kind::ReadRange,
            (Opcode::ICmp, _) => Kind::Compare,
            (Opcode::Gep | Opcode::Select | Opcode::Phi, _) if op.ty.is_ptr() => {
                if self.seen.insert((variable, user)) {
                    self.pending.push(user);
                }
                // What goes through a choice may touch other memory too, so it must neither go nor move.
                if op.opcode == Opcode::Gep { Kind::Offset } else { Kind::Choice }
            }
            _ => Kind::Escape,
        };
        self.add(variable, user, kind, offset);
    }
}
