//! Recognizes shifts, masks and `or`s that reverse the bytes or the bits of one value.

use std::array::from_fn;

use ferropt_ir::{ApInt, Inst, Intrinsic, Opcode, Type, Value};

use crate::driver::{Combiner, Folded};

const MAX_WIDTH: usize = 64;
/// How many instructions one search may look at.
const BUDGET: u32 = 400;
const ZERO: u8 = u8::MAX;

/// For each bit, the bit of the source that it is, or [`ZERO`].
type Origins = [u8; MAX_WIDTH];

struct Search {
    source: Option<Value>,
    budget: u32,
}

impl Combiner<'_> {
    fn trace_bits(&self, value: Value, search: &mut Search) -> Option<Origins> {
        let width = self.width(value) as usize;
        search.budget = search.budget.checked_sub(1).filter(|_| width <= MAX_WIDTH)?;
        let at = |origins: &Origins, bit: usize| origins.get(bit).copied().unwrap_or(ZERO);
        let masked = |mut origins: Origins| {
            origins[width..].fill(ZERO);
            Some(origins)
        };
        if let Some(inst) = value.as_inst().filter(|_| Some(value) != search.source) {
            let (op, operands) = (self.body.op(inst), self.body.operands(inst));
            let constant = operands.last().and_then(|&last| self.int(last)).map(|number| number.low_u64());
            match (op.opcode, op.intrinsic(), constant) {
                (Opcode::Or, _, _) => {
                    let (a, b) = (self.trace_bits(operands[0], search)?, self.trace_bits(operands[1], search)?);
                    let agree = a.iter().zip(b).all(|(&a, b)| a == b || a == ZERO || b == ZERO);
                    return agree.then(|| from_fn(|bit| a[bit].min(b[bit])));
                }
                (Opcode::And, _, Some(mask)) => {
                    let inner = self.trace_bits(operands[0], search)?;
                    return Some(from_fn(|bit| if mask >> bit & 1 == 1 { inner[bit] } else { ZERO }));
                }
                (Opcode::Shl | Opcode::LShr, _, Some(amount)) if amount < width as u64 => {
                    let (inner, amount) = (self.trace_bits(operands[0], search)?, amount as usize);
                    return masked(from_fn(|bit| {
                        at(&inner, if op.opcode == Opcode::Shl { bit.wrapping_sub(amount) } else { bit + amount })
                    }));
                }
                (Opcode::ZExt, ..) => return self.trace_bits(operands[0], search),
                (Opcode::Trunc, ..) if self.width(operands[0]) as usize <= MAX_WIDTH => {
                    return masked(self.trace_bits(operands[0], search)?);
                }
                (_, Some(Intrinsic::Bswap), _) => {
                    let inner = self.trace_bits(operands[1], search)?;
                    return masked(from_fn(|bit| at(&inner, (width - 8).wrapping_sub(bit & !7).wrapping_add(bit & 7))));
                }
                (_, Some(Intrinsic::BitReverse), _) => {
                    let inner = self.trace_bits(operands[1], search)?;
                    return masked(from_fn(|bit| at(&inner, (width - 1).wrapping_sub(bit))));
                }
                (_, Some(Intrinsic::Fshl), Some(amount)) if amount < width as u64 => {
                    let (high, low, amount) =
                        (self.trace_bits(operands[1], search)?, self.trace_bits(operands[2], search)?, amount as usize);
                    return masked(from_fn(
                        |bit| if bit >= amount { high[bit - amount] } else { low[width - amount + bit] },
                    ));
                }
                _ => {}
            }
        }
        (*search.source.get_or_insert(value) == value).then(|| masked(from_fn(|bit| bit as u8)))?
    }

    /// For an `or` or a funnel shift.
    pub fn fold_permutation(&mut self, inst: Inst) -> Folded {
        let moves_bits = |value: &Value| {
            let opcode = self.opcode_of(*value);
            matches!(
                opcode,
                Some(
                    Opcode::Or | Opcode::Shl | Opcode::LShr | Opcode::And | Opcode::Call | Opcode::ZExt | Opcode::Trunc
                )
            )
        };
        let is_root = self.body.single_user(inst).is_none_or(|user| self.body.opcode(user) != Opcode::Or);
        if !is_root || self.body.operands(inst).iter().filter(|operand| moves_bits(operand)).count() < 2 {
            return None;
        }
        let mut search = Search { source: None, budget: BUDGET };
        let bits = self.trace_bits(inst.into(), &mut search)?;
        let source = search.source.filter(|&source| source != inst.into())?;
        let width = bits.iter().rposition(|&origin| origin != ZERO)? + 1;
        let follows = |expected: &dyn Fn(usize) -> usize| {
            (0..width).all(|bit| bits[bit] == ZERO || usize::from(bits[bit]) == expected(bit))
        };
        let intrinsic = match () {
            _ if width % 16 == 0 && follows(&|bit| width - 8 - (bit & !7) + (bit & 7)) => Intrinsic::Bswap,
            _ if width > 2 && follows(&|bit| width - 1 - bit) => Intrinsic::BitReverse,
            _ => return None,
        };
        let mask = (0..width).filter(|&bit| bits[bit] != ZERO).fold(0, |mask, bit| mask | 1 << bit);
        let narrow = self.resize(source, self.cx.with_scalar_type(self.ty(inst), Type::int(width as u32)), false);
        let reversed = self.simple_intrinsic(intrinsic, &[narrow]);
        let masked = self.binary_constant(Opcode::And, reversed, ApInt::new(width as u32, mask));
        Some(self.resize(masked, self.ty(inst), false))
    }
}
