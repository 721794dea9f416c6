//! Makes a counter as wide as its extensions, so that they go away.
//!
//! ```text
//! %i = phi i32 [0], [%next]               %i = phi i64 [0], [%next]
//! %wide = sext i32 %i to i64        =>    load %array[%i]
//! load %array[%wide]                      %next = add nsw i64 %i, 1
//! %next = add nsw i32 %i, 1
//! ```

use ferropt_analysis::scev::Expr;
use ferropt_ir::{Flags, Inst, Op, Opcode, Type, Value};
use ferropt_utils::expand::expand;
use smallvec::SmallVec;

use super::Simplifier;

/// How many operations may stand between a counter and an extension.
const MAX_DISTANCE: u32 = 3;
/// How many uses of a value are searched for an extension, and how many counters of a loop are widened.
const MAX_SEARCHED_USES: usize = 32;
const MAX_COUNTERS: usize = 16;

/// A wide value that equals the extension of a narrow one, unless that is poison.
#[derive(Clone, Copy)]
struct Widened {
    narrow: Inst,
    wide: Value,
    expr: Expr,
}

struct Widening {
    ty: Type,
    is_signed: bool,
    values: SmallVec<Widened, 8>,
    /// Applied at the end, so that scalar evolution sees the old code throughout.
    replacements: Vec<(Inst, Value)>,
}

impl Widening {
    fn kept_flag(&self) -> Flags {
        if self.is_signed { Flags::NSW } else { Flags::NUW }
    }
}

impl Simplifier<'_, '_> {
    pub(super) fn widen_counters(&mut self) {
        let is_narrow = |phi: &Inst| self.body.ty(*phi).int_width().is_some_and(|width| width < 64);
        let phis: SmallVec<Inst, 8> = self.body.phis(self.header()).filter(is_narrow).take(MAX_COUNTERS).collect();
        for phi in phis {
            if self.body.is_placed(phi) && self.widen(phi).is_some() {
                self.run.count("indvars", "counters widened", 1);
                self.erase_replaced();
            }
        }
    }

    /// The widest extension to a register's width that a value reaches in the loop.
    fn extension_of(&self, inst: Inst, distance: u32) -> Option<Op> {
        let users = self.body.users(inst).take(MAX_SEARCHED_USES).filter(|user| self.contains(*user));
        let extensions = users.filter_map(|user| match self.body.op(user) {
            op if matches!(op.opcode, Opcode::SExt | Opcode::ZExt) => {
                self.env.cx.data_layout().is_legal_width(op.ty.int_width()?).then_some(op)
            }
            op if is_widenable(op) && distance > 0 => self.extension_of(user, distance - 1),
            _ => None,
        });
        extensions.max_by_key(|op| op.ty.int_width())
    }

    fn widen(&mut self, phi: Inst) -> Option<()> {
        let (extension, narrow_type) = (self.extension_of(phi, MAX_DISTANCE)?, self.body.ty(phi));
        let (ty, top) = (extension.ty, self.body.insertion_point(self.header())?);
        let next = self.body.incoming_value(phi, self.latch).as_inst().filter(|next| self.contains(*next))?;
        if self.body.is_phi(next) || ty.int_width()? < narrow_type.int_width()? + 2 || ty.int_width()? > 64 {
            return None;
        }
        let is_signed = extension.opcode == Opcode::SExt;
        let signs = if extension.has(Flags::NNEG) { &[true, false][..] } else { &[is_signed, !is_signed] };
        let (is_signed, expr, (start, step)) = signs.iter().find_map(|&sign| {
            let expr = self.scev.exact_at(self.body, phi.into(), sign, top)?;
            let parts = self.scev.affine(expr, self.id)?;
            let is_of_use =
                sign == is_signed || extension.has(Flags::NNEG) || self.scev.is_non_negative_at(self.body, expr, top);
            is_of_use.then_some((sign, expr, parts))
        })?;
        // A step that only the backedge is sure of, as in an inclusive range, has no wide form.
        self.steps_always(phi, next).then_some(())?;
        let entry = self.body.terminator(self.preheader);
        let rises = self.scev.bounds(step).low >= 0 && self.scev.is_non_negative_at(self.body, start, entry);
        let next_expr = self.scev.add(expr, step);
        let mut widening = Widening { ty, is_signed, values: SmallVec::new(), replacements: Vec::new() };
        // An extension of the start value goes away in turn when the enclosing loop's counter is widened.
        let start = self.extended(&widening, self.body.incoming_value(phi, self.preheader), is_signed, entry);
        let step = expand(self.body, self.scev, step, ty, entry);
        let wide = self.body.add_phi(self.header(), ty);
        let flags = if rises { Flags::NSW | Flags::NUW } else { Flags::NSW };
        let wide_next = self.body.before(next).binary_with(Opcode::Add, flags, wide.into(), step);
        self.body.add_incoming(wide, start, self.preheader);
        self.body.add_incoming(wide, wide_next, self.latch);

        let top = self.body.insertion_point(self.header())?;
        self.add_widened(&mut widening, Widened { narrow: phi, wide: wide.into(), expr }, top);
        if self.scev.exact_at(self.body, next.into(), is_signed, next) == Some(next_expr) {
            self.add_widened(&mut widening, Widened { narrow: next, wide: wide_next, expr: next_expr }, next);
        } else {
            let low_bits = self.body.before(next).cast(Opcode::Trunc, wide_next, narrow_type);
            widening.replacements.push((next, low_bits));
        }
        let mut index = 0;
        while let Some(&value) = widening.values.get(index) {
            let users: SmallVec<Inst, 8> = self.body.users(value.narrow).filter(|user| *user != next).collect();
            for user in users {
                if self.contains(user) && self.body.has_uses(user) {
                    self.widen_user(&mut widening, value, user);
                }
            }
            index += 1;
        }
        for (old, new) in widening.replacements {
            self.replace(old, new);
            self.replaced.extend(new.as_inst());
        }
        Some(())
    }

    fn add_widened(&mut self, widening: &mut Widening, value: Widened, point: Inst) {
        let truncation = Op::new(Opcode::Trunc, self.body.ty(value.narrow)).with_flags(widening.kept_flag());
        let low_bits = self.body.create_before(point, truncation, &[value.wide]);
        self.body.set_name(value.wide, self.body.name(value.narrow));
        widening.replacements.push((value.narrow, low_bits.into()));
        widening.values.push(value);
    }

    /// Whether the wide value is also the extension of the other kind, at a user.
    fn serves_as(&mut self, widening: &Widening, value: Widened, is_signed: bool, user: Inst) -> bool {
        is_signed == widening.is_signed
            || self.scev.exact_at(self.body, value.narrow.into(), is_signed, user) == Some(value.expr)
            || widening.is_signed && self.scev.is_non_negative_at(self.body, value.expr, user)
    }

    /// The extension of an operand, outside the loop if it can be.
    fn extended(&mut self, widening: &Widening, operand: Value, is_signed: bool, user: Inst) -> Value {
        let known =
            widening.values.iter().find(|value| operand == value.narrow.into() && is_signed == widening.is_signed);
        if let Some(known) = known {
            return known.wide;
        }
        if let Some(constant) = self.env.cx.as_int(operand).zip(widening.ty.int_width()) {
            let wide = if is_signed { constant.0.sext(constant.1) } else { constant.0.zext(constant.1) };
            return self.env.cx.ap_int(widening.ty, wide);
        }
        let is_invariant = self.nest.is_invariant(self.body, self.id, operand);
        let point = if is_invariant { self.body.terminator(self.preheader) } else { user };
        self.body.before(point).int_cast(operand, widening.ty, is_signed)
    }

    fn widen_user(&mut self, widening: &mut Widening, value: Widened, user: Inst) {
        let op = self.body.op(user);
        let operands = |simplifier: &mut Self, widening: &Widening, is_signed: bool| {
            [0, 1].map(|index| match simplifier.body.operand(user, index) {
                operand if operand == value.narrow.into() => value.wide,
                operand => simplifier.extended(widening, operand, is_signed, user),
            })
        };
        match op.opcode {
            Opcode::SExt | Opcode::ZExt
                if op.has(Flags::NNEG) || self.serves_as(widening, value, op.opcode == Opcode::SExt, user) =>
            {
                let resized = self.body.before(user).int_cast(value.wide, op.ty, widening.is_signed);
                widening.replacements.push((user, resized));
            }
            Opcode::ICmp => {
                let is_signed = if op.pred().is_equality() { widening.is_signed } else { op.pred().is_signed() };
                let has_invariant =
                    self.body.operands(user).iter().any(|side| self.nest.is_invariant(self.body, self.id, *side));
                if has_invariant && self.serves_as(widening, value, is_signed, user) {
                    let operands = operands(self, widening, is_signed);
                    let compare = self.body.create_before(user, op.without_optional_flags(), &operands);
                    widening.replacements.push((user, compare.into()));
                }
            }
            _ if is_widenable(op) && op.flags.intersects(widening.kept_flag() | Flags::DISJOINT) => {
                let is_new = widening.values.iter().all(|known| known.narrow != user);
                if is_new
                    && widening.values.len() < MAX_SEARCHED_USES
                    && self.extension_of(user, MAX_DISTANCE - 1).is_some()
                    && let Some(expr) = self.scev.exact(self.body, user.into(), widening.is_signed)
                {
                    let operands = operands(self, widening, widening.is_signed);
                    let opcode = if op.opcode == Opcode::Or { Opcode::Add } else { op.opcode };
                    let wide = self.body.create_before(
                        user,
                        Op::new(opcode, widening.ty).with_flags(widening.kept_flag()),
                        &operands,
                    );
                    self.add_widened(widening, Widened { narrow: user, wide: wide.into(), expr }, user);
                }
            }
            _ => {}
        }
    }
}

fn is_widenable(op: Op) -> bool {
    matches!(op.opcode, Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Or)
        && op.flags.intersects(Flags::NSW | Flags::NUW | Flags::DISJOINT)
}
