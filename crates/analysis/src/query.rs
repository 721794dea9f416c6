//! A point of view from which to ask about values, and the small patterns that the answers are built from.

use ferropt_ir::float::ApFloat;
use ferropt_ir::{
    ApInt, Attrs, Body, Const, Context, DomTree, Env, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value,
};

/// Answers questions about the values of one function. It holds no state, so it is never stale; each question is a
/// bounded search instead.
///
/// A phi must have all of its entries or none. With [`Query::at`], the CFG must be complete too.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub env: Env<'a>,
    pub body: &'a Body,
    pub(crate) dom: Option<&'a DomTree>,
    pub(crate) at: Option<Inst>,
    /// False while one use of a value is looked at as if it were several, which must agree on what `undef` is.
    pub(crate) may_choose_undef: bool,
}

/// An operation with two operands, taken apart.
pub type Pair = (Value, Value);

/// Both orders of a pair.
#[inline]
pub fn both_orders((a, b): Pair) -> [Pair; 2] {
    [(a, b), (b, a)]
}

impl<'a> Query<'a> {
    #[inline]
    pub fn new(env: Env<'a>, body: &'a Body) -> Self {
        Self { env, body, dom: None, at: None, may_choose_undef: true }
    }

    /// Without a dominator tree, dominance is seen only along short chains of single predecessors.
    #[inline]
    pub fn with_dom(self, dom: &'a DomTree) -> Self {
        Self { dom: Some(dom), ..self }
    }

    /// Also uses the branch conditions and assumptions that hold when `inst` runs. The answers hold only there.
    #[inline]
    pub fn at(self, inst: impl Into<Option<Inst>>) -> Self {
        Self { at: inst.into(), ..self }
    }

    /// For a value that stands for several uses: no result relies on a choice for `undef`.
    #[inline]
    pub fn without_choosing_undef(self) -> Self {
        Self { may_choose_undef: false, ..self }
    }

    #[inline]
    pub fn cx(&self) -> &'a Context {
        self.env.cx
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    /// The bits in each lane of an integer or a pointer; 0 for other types.
    #[inline]
    pub fn width(&self, value: Value) -> u32 {
        let ty = self.ty(value);
        ty.int_width().unwrap_or_else(|| {
            let scalar = self.cx().scalar_type(ty);
            let pointer = || scalar.address_space().map(|space| self.cx().data_layout().pointer(space).bits);
            scalar.int_width().or_else(pointer).unwrap_or(0)
        })
    }

    /// The operation and operands of an instruction or a constant expression.
    #[inline]
    pub fn def(&self, value: Value) -> Option<(Op, &'a [Value])> {
        match value.as_inst() {
            Some(inst) => Some((self.body.op(inst), self.body.operands(inst))),
            None => self.cx().as_expr(value).map(|expr| (expr.op, &*expr.operands)),
        }
    }

    #[inline]
    pub fn operands_of(&self, value: Value, opcode: Opcode) -> Option<&'a [Value]> {
        match value.as_inst() {
            Some(inst) => (self.body.opcode(inst) == opcode).then(|| self.body.operands(inst)),
            None => self.cx().as_expr(value).filter(|expr| expr.op.opcode == opcode).map(|expr| &*expr.operands),
        }
    }

    #[inline]
    pub fn has_flags(&self, value: Value, flags: Flags) -> bool {
        self.def(value).is_some_and(|(op, _)| op.has(flags))
    }

    #[inline]
    pub fn unary(&self, value: Value, opcode: Opcode) -> Option<Value> {
        self.operands_of(value, opcode).map(|operands| operands[0])
    }

    #[inline]
    pub fn binary(&self, value: Value, opcode: Opcode) -> Option<Pair> {
        self.operands_of(value, opcode).map(|operands| (operands[0], operands[1]))
    }

    #[inline]
    pub fn binary_with(&self, value: Value, opcode: Opcode, flags: Flags) -> Option<Pair> {
        self.binary(value, opcode).filter(|_| self.has_flags(value, flags))
    }

    /// The `x` and `C` of `x op C`.
    #[inline]
    pub fn binary_by_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, ApInt)> {
        let (a, b) = self.binary(value, opcode)?;
        self.int(b).map(|b| (a, b)).or_else(|| Some((b, self.int(a).filter(|_| opcode.is_commutative())?)))
    }

    /// The `y` of `x op y` or `y op x`.
    #[inline]
    pub fn other_operand(&self, value: Value, opcode: Opcode, x: Value) -> Option<Value> {
        let (a, b) = self.binary(value, opcode)?;
        (a == x).then_some(b).or((b == x).then_some(a))
    }

    /// Whether `value` is `x op y` or `y op x`.
    #[inline]
    pub fn is_commuted(&self, value: Value, opcode: Opcode, x: Value, y: Value) -> bool {
        self.other_operand(value, opcode, x) == Some(y)
    }

    /// The scalar constant in every lane that is not poison.
    #[inline]
    fn uniform_lane(&self, value: Value) -> Value {
        let cx = self.cx();
        match cx.constant(value) {
            Some(Const::Aggregate(ty, lanes)) if ty.is_vector() => {
                let mut defined = lanes.iter().copied().filter(|&lane| !cx.is_poison(lane));
                defined.next().filter(|&first| defined.all(|lane| lane == first)).unwrap_or(value)
            }
            _ => cx.unsplat(value),
        }
    }

    /// An integer constant, or a vector with one in every lane that is not poison.
    #[inline]
    pub fn int(&self, value: Value) -> Option<ApInt> {
        match value.as_small_int() {
            Some((width, signed)) => Some(ApInt::from_i64(width, signed)),
            None if value.is_const() => self.cx().as_int(self.uniform_lane(value)),
            None => None,
        }
    }

    /// Like [`Query::int`].
    #[inline]
    pub fn float(&self, value: Value) -> Option<ApFloat> {
        value.is_const().then(|| self.cx().as_ap_float(self.uniform_lane(value)))?
    }

    /// Zero bits of any type, in every lane that is not poison.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match value.as_small_int() {
            Some((_, signed)) => signed == 0,
            None => value.is_const() && self.cx().is_zero(self.uniform_lane(value)),
        }
    }

    #[inline]
    pub fn is_one(&self, value: Value) -> bool {
        self.int(value).is_some_and(|int| int.is_one())
    }

    #[inline]
    pub fn is_all_ones(&self, value: Value) -> bool {
        match value.as_small_int() {
            Some((_, signed)) => signed == -1,
            None => self.int(value).is_some_and(|int| int.is_all_ones()),
        }
    }

    /// Whether `value` is a constant that may be taken to be anything.
    #[inline]
    pub(crate) fn is_undef(&self, value: Value) -> bool {
        let cx = self.cx();
        match cx.constant(value) {
            Some(Const::Poison(_)) => true,
            Some(Const::Undef(_)) => self.may_choose_undef,
            Some(Const::Aggregate(_, lanes)) => lanes.iter().all(|&lane| self.is_undef(lane)),
            _ => false,
        }
    }

    /// The `x` of `xor x, -1`.
    #[inline]
    pub fn not_of(&self, value: Value) -> Option<Value> {
        both_orders(self.binary(value, Opcode::Xor)?)
            .into_iter()
            .find(|pair| self.is_all_ones(pair.1))
            .map(|pair| pair.0)
    }

    /// The `x` of `sub 0, x`.
    #[inline]
    pub fn neg_of(&self, value: Value) -> Option<Value> {
        self.binary(value, Opcode::Sub).filter(|pair| self.is_zero(pair.0)).map(|pair| pair.1)
    }

    #[inline]
    fn compare(&self, value: Value, opcode: Opcode) -> Option<(Pred, Value, Value)> {
        let inst = self.body.def(value, opcode)?;
        Some((self.body.op(inst).pred(), self.body.operand(inst, 0), self.body.operand(inst, 1)))
    }

    #[inline]
    pub fn icmp(&self, value: Value) -> Option<(Pred, Value, Value)> {
        self.compare(value, Opcode::ICmp)
    }

    #[inline]
    pub fn fcmp(&self, value: Value) -> Option<(Pred, Value, Value)> {
        self.compare(value, Opcode::FCmp)
    }

    /// The condition and both arms.
    #[inline]
    pub fn select(&self, value: Value) -> Option<(Value, Value, Value)> {
        self.operands_of(value, Opcode::Select).map(|operands| (operands[0], operands[1], operands[2]))
    }

    #[inline]
    pub fn intrinsic(&self, value: Value) -> Option<(Intrinsic, &'a [Value])> {
        let inst = value.as_inst()?;
        Some((self.body.intrinsic(inst)?, self.body.args(inst)))
    }

    #[inline]
    pub fn args_of(&self, value: Value, intrinsic: Intrinsic) -> Option<&'a [Value]> {
        self.intrinsic(value).filter(|call| call.0 == intrinsic).map(|call| call.1)
    }

    /// The conditions that must both equal `outcome` for the boolean `value` to: with `true` those of an `and`, with
    /// `false` those of an `or`, either of which may be spelled as a `select`.
    #[inline]
    pub fn both_needed_for(&self, value: Value, outcome: bool) -> Option<Pair> {
        let (op, operands) = self.def(value)?;
        match op.opcode {
            Opcode::And if outcome => Some((operands[0], operands[1])),
            Opcode::Or if !outcome => Some((operands[0], operands[1])),
            Opcode::Select if self.ty(operands[0]) != op.ty => None,
            Opcode::Select if outcome => self.is_zero(operands[2]).then_some((operands[0], operands[1])),
            Opcode::Select => self.is_all_ones(operands[1]).then_some((operands[0], operands[2])),
            _ => None,
        }
    }

    /// An integer minimum or maximum, as an intrinsic or as a `select`.
    pub fn min_max(&self, value: Value) -> Option<(Intrinsic, Value, Value)> {
        if let Some((intrinsic, args)) = self.intrinsic(value) {
            return intrinsic.is_int_min_max().then(|| (intrinsic, args[0], args[1]));
        }
        let (condition, x, y) = self.select(value)?;
        let (pred, other) = oriented(self.icmp(condition)?, x)?;
        Some((min_max_picking(pred).filter(|_| other == y)?, x, y))
    }

    /// The attributes of a parameter or of a call's result; for a call, those of the site and of the callee.
    #[inline]
    pub fn attrs_of(&self, value: Value) -> impl Iterator<Item = &'a Attrs> + use<'a> {
        let attrs = match (value.as_arg(), value.as_inst()) {
            (Some(index), _) => [Some(self.env.param_attrs(index)), None],
            (_, Some(call)) if self.body.opcode(call).is_call() => {
                self.env.call_attrs(self.body, call).map(|list| (!list.is_empty()).then(|| self.cx().ret_attrs(list)))
            }
            _ => [None, None],
        };
        attrs.into_iter().flatten()
    }

    /// The argument that a call is declared to return.
    pub fn returned_arg(&self, call: Inst) -> Option<Value> {
        let lists = self.env.call_attrs(self.body, call);
        let index = lists.into_iter().find_map(|list| self.cx().param_with_attr(list, ferropt_ir::Attr::Returned))?;
        self.body.args(call).get(index).copied().filter(|&arg| self.ty(arg) == self.body.ty(call))
    }
}

/// A comparison restated with `subject` on the left: its predicate and its other operand.
#[inline]
pub fn oriented((pred, a, b): (Pred, Value, Value), subject: Value) -> Option<(Pred, Value)> {
    (a == subject).then_some((pred, b)).or_else(|| (b == subject).then(|| (pred.swapped(), a)))
}

/// The intrinsic that yields its first operand when `pred` holds.
pub fn min_max_picking(pred: Pred) -> Option<Intrinsic> {
    match pred {
        Pred::Ugt | Pred::Uge => Some(Intrinsic::UMax),
        Pred::Ult | Pred::Ule => Some(Intrinsic::UMin),
        Pred::Sgt | Pred::Sge => Some(Intrinsic::SMax),
        Pred::Slt | Pred::Sle => Some(Intrinsic::SMin),
        _ => None,
    }
}

/// How the result of an integer minimum or maximum compares with each of its operands.
pub fn min_max_pred(intrinsic: Intrinsic) -> Pred {
    match intrinsic {
        Intrinsic::UMax => Pred::Uge,
        Intrinsic::UMin => Pred::Ule,
        Intrinsic::SMax => Pred::Sge,
        _ => Pred::Sle,
    }
}

/// The operation that an overflow-reporting intrinsic performs, and whether it is signed.
pub fn checked_operation(intrinsic: Intrinsic) -> Option<(Opcode, bool)> {
    Some(match intrinsic {
        Intrinsic::SAddWithOverflow => (Opcode::Add, true),
        Intrinsic::UAddWithOverflow => (Opcode::Add, false),
        Intrinsic::SSubWithOverflow => (Opcode::Sub, true),
        Intrinsic::USubWithOverflow => (Opcode::Sub, false),
        Intrinsic::SMulWithOverflow => (Opcode::Mul, true),
        Intrinsic::UMulWithOverflow => (Opcode::Mul, false),
        _ => return None,
    })
}
