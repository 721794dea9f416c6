//! Simplifies an operand for the bits of it that its user looks at.
//!
//! ```text
//! (x | 0xf0) & 0x0f   =>   x & 0x0f
//! ```
//!
//! An operand with other users is only bypassed. One with no other user may be changed in place, and then loses the
//! flags that its other bits could break.

use ferropt_analysis::KnownBits;
use ferropt_ir::{ApInt, Flags, Inst, Intrinsic, Opcode, Value};

use crate::driver::{Combiner, Folded};

const MAX_DEPTH: u32 = 5;

fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// Every bit up to the highest one that is set: those that can carry into it.
fn fill_below(bits: u128) -> u128 {
    low_bits(bits.bit_width())
}

impl Combiner<'_> {
    /// For an instruction of which every bit is used.
    pub fn simplify_operand_bits(&mut self, inst: Inst) -> Folded {
        let (width, opcode) = (self.width(inst), self.body.opcode(inst));
        let demands_less =
            matches!(opcode, Opcode::And | Opcode::Or | Opcode::Trunc) || opcode.is_shift() || opcode == Opcode::Xor;
        if !demands_less || !(1..=KnownBits::MAX_WIDTH).contains(&width) || width == 1 && opcode != Opcode::Trunc {
            return None;
        }
        self.narrow(inst, low_bits(width), 0)
    }

    /// Simplifies operand `index` of `user`, which looks only at the `demanded` bits. Returns whether it did.
    pub fn demand(&mut self, user: Inst, index: usize, demanded: u128, depth: u32) -> bool {
        let value = self.body.operand(user, index);
        let Some(inst) = value.as_inst() else { return false };
        let (opcode, width) = (self.body.opcode(inst), self.width(value));
        let is_understood = opcode.is_int_binary()
            || matches!(opcode, Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Select | Opcode::Call);
        // With every bit demanded, visiting the operand itself has done all there is to do.
        if !is_understood
            || depth == MAX_DEPTH
            || !(2..=KnownBits::MAX_WIDTH).contains(&width)
            || demanded == low_bits(width)
        {
            return false;
        }
        let known = self.known(value);
        let simpler = if demanded & !known.known() == 0 {
            Some(self.bits_constant(value, known.ones & demanded))
        } else if self.one_use(inst) {
            self.before(inst, |combiner| combiner.narrow(inst, demanded, depth + 1))
        } else {
            self.bypass(inst, demanded)
        };
        let Some(simpler) = simpler else { return false };
        // The other bits have changed, so debug records must not show them.
        if simpler == value {
            self.body.replace_in_records(value, self.cx.poison(self.ty(value)));
        }
        self.body.set_operand(user, index, simpler);
        self.body.touch(user);
        true
    }

    fn bits_constant(&self, like: Value, bits: u128) -> Value {
        self.constant(like, ApInt::from_u128(self.width(like), bits))
    }

    fn bits_of(&self, value: Value) -> Option<u128> {
        self.int(value)?.to_u128()
    }

    /// Clears the bits of a constant operand that nobody looks at.
    fn shrink_constant(&mut self, inst: Inst, index: usize, demanded: u128) -> bool {
        let value = self.body.operand(inst, index);
        let Some(bits) = self.bits_of(value).filter(|bits| bits & !demanded != 0) else { return false };
        self.body.set_operand(inst, index, self.bits_constant(value, bits & demanded));
        true
    }

    fn shift_amount(&self, inst: Inst) -> Option<u32> {
        Some(self.int(self.body.operand(inst, 1))?.limited(u32::MAX)).filter(|&amount| amount < self.width(inst))
    }

    /// An existing value that agrees with `inst` in the demanded bits.
    fn bypass(&self, inst: Inst, demanded: u128) -> Option<Value> {
        let (opcode, width) = (self.body.opcode(inst), self.width(inst));
        let &[left, right] = self.body.operands(inst) else { return None };
        let is_clear = |value, bits: u128| bits & !self.known(value).zeros == 0;
        match opcode {
            Opcode::And | Opcode::Or => {
                let (a, b) = (self.known(left), self.known(right));
                let (a, b) = if opcode == Opcode::And { (a, b) } else { (a.not(), b.not()) };
                let sides = [(left, a.zeros | b.ones), (right, b.zeros | a.ones)];
                sides.into_iter().find(|&(_, agreeing)| demanded & !agreeing == 0).map(|(side, _)| side)
            }
            Opcode::Xor | Opcode::Add | Opcode::Sub => {
                let bits = if opcode == Opcode::Xor { demanded } else { fill_below(demanded) };
                if is_clear(right, bits) {
                    Some(left)
                } else {
                    (opcode != Opcode::Sub && is_clear(left, bits)).then_some(right)
                }
            }
            Opcode::AShr | Opcode::LShr => {
                let [inner, amount] = self.parts(left, Opcode::Shl)?;
                (amount == right && demanded & !low_bits(width - self.shift_amount(inst)?) == 0).then_some(inner)
            }
            Opcode::Shl => {
                let [inner, amount] = self.parts(left, Opcode::LShr).or_else(|| self.parts(left, Opcode::AShr))?;
                (amount == right && demanded & low_bits(self.shift_amount(inst)?) == 0).then_some(inner)
            }
            _ => None,
        }
    }

    /// A simpler value that agrees with `inst` in the demanded bits, or `inst` if it was changed in place.
    fn narrow(&mut self, inst: Inst, demanded: u128, depth: u32) -> Folded {
        if let Some(simpler) = self.bypass(inst, demanded) {
            return Some(simpler);
        }
        let (op, width) = (self.body.op(inst), self.width(inst));
        let (all, first) = (low_bits(width), self.body.operand(inst, 0));
        let changed = match op.opcode {
            Opcode::And | Opcode::Or => {
                let deciding = |known: KnownBits| if op.opcode == Opcode::And { known.zeros } else { known.ones };
                let right = deciding(self.known(self.body.operand(inst, 1)));
                self.demand(inst, 1, demanded, depth)
                    || self.demand(inst, 0, demanded & !right, depth)
                    || op.opcode == Opcode::And && self.shrink_mask(inst, demanded, first)
                    || op.opcode == Opcode::Or && self.shrink_constant(inst, 1, demanded)
            }
            Opcode::Xor => return self.narrow_xor(inst, demanded, depth),
            Opcode::Add | Opcode::Sub | Opcode::Mul => {
                let bits = fill_below(demanded);
                self.demand(inst, 1, bits, depth)
                    || self.demand(inst, 0, bits, depth)
                    || self.shrink_constant(inst, 1, bits)
                    || self.shrink_constant(inst, 0, bits)
            }
            Opcode::Shl | Opcode::LShr | Opcode::AShr => return self.narrow_shift(inst, demanded, depth),
            Opcode::Trunc => self.demand(inst, 0, demanded, depth),
            Opcode::ZExt => self.demand(inst, 0, demanded & low_bits(self.width(first)), depth),
            Opcode::SExt => {
                let narrow = low_bits(self.width(first));
                if demanded & !narrow == 0 {
                    return Some(self.cast(Opcode::ZExt, first, op.ty));
                }
                self.demand(inst, 0, demanded & narrow | narrow & !(narrow >> 1), depth)
            }
            Opcode::Select => {
                let compares_constant = self.comparison(first).is_some_and(|(_, _, bound)| bound.is_const());
                self.demand(inst, 2, demanded, depth)
                    || self.demand(inst, 1, demanded, depth)
                    || !compares_constant
                        && (self.shrink_constant(inst, 1, demanded) || self.shrink_constant(inst, 2, demanded))
            }
            Opcode::SRem => {
                let divisor = self.bits_of(self.body.operand(inst, 1)).filter(|divisor| divisor.is_power_of_two())?;
                return (demanded < divisor && divisor <= all >> 1 && demanded == 1).then_some(first);
            }
            Opcode::Call => return self.narrow_intrinsic(inst, demanded),
            _ => false,
        };
        changed.then(|| {
            self.drop_promises(inst);
            inst.into()
        })
    }

    /// Shrinks the mask of an `and` to the bits that are demanded and may be set.
    fn shrink_mask(&mut self, inst: Inst, demanded: u128, value: Value) -> bool {
        self.body.operand(inst, 1).is_const() && self.shrink_constant(inst, 1, demanded & !self.known(value).zeros)
    }

    fn narrow_xor(&mut self, inst: Inst, demanded: u128, depth: u32) -> Folded {
        if self.demand(inst, 1, demanded, depth) || self.demand(inst, 0, demanded, depth) {
            return Some(inst.into());
        }
        let [left, right] = self.operands(inst);
        let bits = self.bits_of(right).filter(|&bits| bits != low_bits(self.width(inst)))?;
        if bits & demanded & !self.known(left).ones == 0 {
            return Some(self.binary(Opcode::And, left, self.bits_constant(left, !bits & demanded)));
        }
        if demanded & !bits == 0 {
            return self.replace_operand(inst, 1, self.cx.all_ones(self.ty(inst)));
        }
        self.shrink_constant(inst, 1, demanded).then_some(inst.into())
    }

    fn narrow_shift(&mut self, inst: Inst, demanded: u128, depth: u32) -> Folded {
        let (op, width, [value, amount_value]) = (self.body.op(inst), self.width(inst), self.operands(inst));
        let (all, sign) = (low_bits(width), 1 << (width - 1));
        if op.opcode == Opcode::AShr && demanded == sign {
            return Some(value);
        }
        let Some(amount) = self.shift_amount(inst) else {
            let bits = if op.opcode == Opcode::Shl {
                fill_below(demanded)
            } else {
                all & !low_bits(demanded.trailing_zeros())
            };
            return self.demand(inst, 0, bits, depth).then(|| {
                self.drop_promises(inst);
                inst.into()
            });
        };
        let shifted_in = all & !(all >> amount);
        if op.opcode == Opcode::AShr && demanded & shifted_in == 0 {
            return Some(self.binary_with(Opcode::LShr, op.flags, value, amount_value));
        }
        if op.opcode != Opcode::Shl
            && demanded != all
            && demanded & shifted_in == 0
            && self.query().sign_bits(value) >= width - demanded.trailing_zeros()
        {
            return Some(value);
        }
        if op.opcode == Opcode::Shl
            && demanded & low_bits(amount) == 0
            && let Some(right) =
                self.sole(value).filter(|&right| matches!(self.body.opcode(right), Opcode::LShr | Opcode::AShr))
            && let Some(first) = self.shift_amount(right)
        {
            let (opcode, inner) =
                (if first < amount { Opcode::Shl } else { self.body.opcode(right) }, self.body.operand(right, 0));
            return Some(self.binary(opcode, inner, self.bits_constant(inner, first.abs_diff(amount).into())));
        }
        // The bits that a flag speaks of count as demanded, so that it stays true.
        let promised = |flag, bits| if op.has(flag) { bits } else { 0 };
        let bits = match op.opcode {
            Opcode::Shl => {
                demanded >> amount | promised(Flags::NUW, shifted_in) | promised(Flags::NSW, shifted_in >> 1 | sign)
            }
            Opcode::LShr => demanded << amount & all | promised(Flags::EXACT, low_bits(amount)),
            _ => demanded << amount & all | sign | promised(Flags::EXACT, low_bits(amount)),
        };
        self.demand(inst, 0, bits, depth).then_some(inst.into())
    }

    fn narrow_intrinsic(&mut self, call: Inst, demanded: u128) -> Folded {
        let (width, intrinsic) = (self.width(call), self.body.intrinsic(call)?);
        let &first = self.body.args(call).first()?;
        let (low, high) = (demanded.trailing_zeros(), demanded.bit_width());
        match intrinsic {
            // Only one byte is used: a shift puts it there.
            Intrinsic::Bswap if low / 8 == (high - 1) / 8 => {
                let (to, from) = (low / 8 * 8, width - 8 - low / 8 * 8);
                let opcode = if from > to { Opcode::LShr } else { Opcode::Shl };
                Some(self.binary(opcode, first, self.bits_constant(first, from.abs_diff(to).into())))
            }
            Intrinsic::Fshl => {
                let amount = self.int(self.body.arg(call, 2))?.limited(width);
                match amount {
                    _ if amount == 0 || amount == width => None,
                    _ if low >= amount => Some(self.binary(Opcode::Shl, first, self.body.arg(call, 2))),
                    _ if high <= amount => Some(self.binary(
                        Opcode::LShr,
                        self.body.arg(call, 1),
                        self.bits_constant(first, (width - amount).into()),
                    )),
                    _ => None,
                }
            }
            // The constant wins only where the demanded high bits are the same either way.
            Intrinsic::UMax => (self.int(self.body.arg(call, 1))?.active_bits() <= low).then_some(first),
            Intrinsic::UMin => (self.int(self.body.arg(call, 1))?.not().active_bits() <= low).then_some(first),
            _ => None,
        }
    }
}
