//! The allocation that a pointer points into, and what its origin says about it.

use ferropt_ir::attributes::ModRef;
use ferropt_ir::{Attr, Attrs, Body, Env, GlobalKind, Inst, Opcode, Value, ValueKind};
use smallvec::SmallVec;

use super::AliasAnalysis;
use crate::capture;

/// The most values that are visited to find the objects behind a phi or a select.
const MERGE_BUDGET: usize = 24;
/// The most objects that a phi or a select may choose from.
const MAX_CHOICES: usize = 4;

/// Where a pointer comes from. The order matters to the predicates below.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Origin {
    Alloca,
    /// The result of a `noalias` call.
    Allocation,
    /// A `byval` parameter.
    CopiedParam,
    NoAliasParam,
    /// A variable or a function.
    Global,
    /// A null or undefined pointer, through which nothing can be accessed.
    Nowhere,
    /// Any other pointer that existed before the function was called.
    Outside,
    /// Loaded, returned by a call or made from an integer: it can point to a local object only once that has escaped.
    Fetched,
    /// A phi or a select of a few different objects.
    Choice,
    Unknown,
}

impl Origin {
    /// Only pointers that are derived from it in this function can reach it.
    #[inline]
    pub fn is_local(self) -> bool {
        self <= Self::NoAliasParam
    }

    /// It differs from every other identified object.
    #[inline]
    pub fn is_identified(self) -> bool {
        self <= Self::Global
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Object {
    pub value: Value,
    pub origin: Origin,
}

pub(super) type Choices = SmallVec<Object, MAX_CHOICES>;

/// The operand that an instruction's result points into, whatever the offset.
#[inline]
pub(super) fn source_pointer(env: Env, body: &Body, inst: Inst) -> Option<Value> {
    let source = match body.opcode(inst) {
        Opcode::Gep | Opcode::BitCast | Opcode::AddrSpaceCast => body.operand(inst, 0),
        Opcode::Call | Opcode::Invoke => capture::derived_from(body, inst).or_else(|| returned_arg(env, body, inst))?,
        _ => return None,
    };
    body.ty(source).is_ptr().then_some(source)
}

pub(super) fn returned_arg(env: Env, body: &Body, call: Inst) -> Option<Value> {
    let index = env.call_attrs(body, call).into_iter().find_map(|list| env.cx.param_with_attr(list, Attr::Returned))?;
    body.args(call).get(index).copied()
}

/// Classifies a pointer that is not an instruction's offset from another.
pub(super) fn classify(env: Env, body: &Body, mut value: Value) -> Object {
    while let Some(expr) = env.cx.as_expr(value).filter(|expr| expr.op.opcode != Opcode::IntToPtr) {
        match expr.op.opcode {
            // An offset from null is how some code spells an absolute address.
            Opcode::Gep | Opcode::BitCast | Opcode::AddrSpaceCast if !env.cx.is_zero(expr.operands[0]) => {
                value = expr.operands[0];
            }
            _ => break,
        }
    }
    let origin = match value.kind() {
        ValueKind::Inst(inst) => match body.opcode(inst) {
            Opcode::Alloca => Origin::Alloca,
            Opcode::Call | Opcode::Invoke if env.result_has(body, inst, Attr::NoAlias) => Origin::Allocation,
            Opcode::Call | Opcode::Invoke | Opcode::Load | Opcode::IntToPtr => Origin::Fetched,
            Opcode::ExtractValue | Opcode::ExtractElement | Opcode::AtomicRmw | Opcode::VaArg => Origin::Fetched,
            _ => Origin::Unknown,
        },
        ValueKind::Arg(index) if env.param_attrs(index).has(Attr::ByVal) => Origin::CopiedParam,
        ValueKind::Arg(index) if env.param_attrs(index).has(Attr::NoAlias) => Origin::NoAliasParam,
        ValueKind::Arg(_) => Origin::Outside,
        ValueKind::Global(id) => match env.globals[id].kind {
            GlobalKind::Variable(_) | GlobalKind::Function(_) => Origin::Global,
            _ => Origin::Outside,
        },
        _ if value == Value::NULL && !env.is_null_valid(0) || env.cx.is_undef_or_poison(value) => Origin::Nowhere,
        _ => Origin::Fetched,
    };
    Object { value, origin }
}

impl AliasAnalysis<'_> {
    /// The object behind a phi or a select: the only one, or else a [`Origin::Choice`] if there are few.
    pub(super) fn merged_object(&mut self, body: &Body, merge: Inst) -> Object {
        let whole = |origin| Object { value: merge.into(), origin };
        let mut seen: SmallVec<Value, MERGE_BUDGET> = [merge.into()].into();
        let mut choices = Choices::new();
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let mut visit = |value| seen.contains(&value) || (seen.len() < MERGE_BUDGET, seen.push(value)).0;
            let is_within_budget = match value.as_inst() {
                Some(phi) if body.is_phi(phi) => body.incoming_values(phi).all(visit),
                Some(select) if body.opcode(select) == Opcode::Select => {
                    body.operands(select)[1..].iter().copied().all(visit)
                }
                Some(inst) if let Some(source) = source_pointer(self.env, body, inst) => visit(source),
                _ => {
                    let object = classify(self.env, body, value);
                    if !choices.contains(&object) {
                        choices.push(object);
                    }
                    object.origin != Origin::Unknown && choices.len() <= MAX_CHOICES
                }
            };
            if !is_within_budget {
                return whole(Origin::Unknown);
            }
        }
        match choices[..] {
            [] => whole(Origin::Unknown),
            [only] => only,
            _ => {
                self.choices.insert(merge.into(), choices);
                whole(Origin::Choice)
            }
        }
    }

    /// Whether `holds` is true of the object, or of each one that it may stand for.
    #[inline]
    pub(super) fn all_choices(&mut self, object: Object, mut holds: impl FnMut(&mut Self, Object) -> bool) -> bool {
        if object.origin != Origin::Choice {
            return holds(self, object);
        }
        self.choices.get(&object.value).cloned().is_some_and(|all| all.into_iter().all(|choice| holds(self, choice)))
    }

    /// Whether two objects are known to share no byte.
    #[inline]
    pub(super) fn are_distinct(&mut self, body: &Body, a: Object, b: Object) -> bool {
        let (low, high) = if a.origin <= b.origin { (a, b) } else { (b, a) };
        match high.origin {
            _ if low.origin == Origin::Nowhere || high.origin == Origin::Nowhere => true,
            _ if a.value == b.value => false,
            Origin::Outside => low.origin.is_local(),
            Origin::Fetched => low.origin.is_local() && self.exposure(body, low.value, high.value, true).is_none(),
            Origin::Choice => self.are_choices_distinct(body, high, low),
            Origin::Unknown => false,
            _ => true,
        }
    }

    #[inline(never)]
    fn are_choices_distinct(&mut self, body: &Body, choice: Object, other: Object) -> bool {
        self.all_choices(choice, |this, object| this.are_distinct(body, object, other))
    }

    /// Whether the object holds the same bytes for as long as the function runs.
    #[inline]
    pub(super) fn is_immutable(&mut self, object: Object) -> bool {
        self.all_choices(object, |this, object| match (object.origin, object.value.kind()) {
            (Origin::Global, ValueKind::Global(id)) => {
                this.env.globals[id].as_variable().is_some_and(|v| v.is_constant)
            }
            (Origin::NoAliasParam, ValueKind::Arg(index)) => !this.env.param_attrs(index).pointer_access().writes(),
            _ => false,
        })
    }

    fn own_attrs(&self, object: Object) -> Option<&Attrs> {
        object.value.as_arg().map(|index| self.env.param_attrs(index))
    }

    /// Whether a caller could look at the object after this function has unwound from `point`.
    pub fn is_visible_on_unwind(&mut self, body: &Body, object: Object, point: Inst) -> bool {
        !self.all_choices(object, |this, object| match object.origin {
            Origin::Alloca | Origin::CopiedParam => true,
            Origin::Allocation => this.exposure(body, object.value, point.into(), true) == ModRef::NONE,
            _ => this.own_attrs(object).is_some_and(|attrs| attrs.has(Attr::DeadOnUnwind)),
        })
    }

    /// Whether a caller could look at the object after this function has returned.
    pub fn is_visible_on_return(&mut self, body: &Body, object: Object) -> bool {
        !self.all_choices(object, |this, object| match object.origin {
            Origin::Alloca | Origin::CopiedParam => true,
            Origin::Allocation => !this.ever_escapes(body, object),
            _ => this.own_attrs(object).is_some_and(|attrs| attrs.has(Attr::DeadOnReturn)),
        })
    }

    /// Whether a store may be added wherever the object is dereferenceable. For a parameter, that means the bytes
    /// that its `dereferenceable` attribute names.
    pub fn is_writable(&self, object: Object) -> bool {
        match object.origin {
            Origin::Alloca | Origin::Allocation | Origin::CopiedParam => true,
            Origin::NoAliasParam => self.own_attrs(object).is_some_and(|attrs| attrs.has(Attr::Writable)),
            _ => false,
        }
    }
}
