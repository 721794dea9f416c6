//! Known bits and sign bits of values.

use super::{KnownBits, MAX_DEPTH, attribute_range, global_align, metadata_range};
use crate::query::{Query, both_orders, checked_operation, oriented};
use ferropt_ir::float::FloatClass;
use ferropt_ir::fold::constant_gep_offset;
use ferropt_ir::range::Range;
use ferropt_ir::{Attr, Const, Flags, Inst, Intrinsic, MdKind, Op, Opcode, Pred, Value};
use smallvec::SmallVec;

/// How many operations one question may look at.
const MAX_STEPS: u32 = 32;
/// Branch conditions are looked up for a value and its operands. Deeper, they cost much and seldom help.
const MAX_TESTED_DEPTH: u32 = 1;
/// How many phis may be looked through at once.
const MAX_NESTED_PHIS: usize = 2;
/// How often the guess for a cycle is weakened before it is given up.
const MAX_ROUNDS: u32 = 4;

struct Search {
    steps: u32,
    /// The phis whose entries are being looked at.
    guesses: SmallVec<Guess, 4>,
}

struct Guess {
    phi: Inst,
    bits: KnownBits,
    was_used: bool,
}

impl Query<'_> {
    /// For an integer or a pointer, or a vector of them.
    #[inline]
    pub fn known_bits(&self, value: Value) -> KnownBits {
        self.known_bits_from(value, 0)
    }

    /// Like [`Query::known_bits`], as part of a search that is `depth` operations deep already.
    #[inline]
    pub fn known_bits_from(&self, value: Value, depth: u32) -> KnownBits {
        self.bits(value, depth, &mut Search { steps: MAX_STEPS >> (depth / 2), guesses: SmallVec::new() })
    }

    pub fn is_non_negative(&self, value: Value) -> bool {
        self.known_bits(value).is_non_negative()
    }

    pub fn is_negative(&self, value: Value) -> bool {
        self.known_bits(value).is_negative()
    }

    /// Whether no bit can be set in both.
    pub fn have_no_common_bits(&self, a: Value, b: Value) -> bool {
        // `x & m` and `y & !m`, where either may also be the bare mask.
        let masks = |value: Value| self.binary(value, Opcode::And).map_or([value; 2], |(x, y)| [x, y]);
        let complement = |(a, b): (Value, Value)| {
            let mut inverted = masks(a).into_iter().filter_map(|mask| self.not_of(mask));
            inverted.any(|mask| (mask == b || masks(b).contains(&mask)) && self.never_undef(mask))
        };
        both_orders((a, b)).into_iter().any(complement) || {
            let right = self.known_bits_from(b, 1);
            right.zeros != 0 && right.and(self.known_bits_from(a, 1)).is_zero()
        }
    }

    #[inline]
    fn bits(&self, value: Value, depth: u32, search: &mut Search) -> KnownBits {
        match value.as_small_int() {
            Some((width, signed)) => KnownBits::constant(width, i128::from(signed) as u128),
            None => self.search_bits(value, depth, search),
        }
    }

    fn search_bits(&self, value: Value, depth: u32, search: &mut Search) -> KnownBits {
        let width = self.width(value);
        if width == 0 || width > KnownBits::MAX_WIDTH {
            return KnownBits::unknown(if width == 0 { u32::MAX } else { width });
        }
        let mut bits = match self.def(value) {
            Some((op, _)) if op.opcode == Opcode::Load || op.opcode == Opcode::Alloca => {
                self.declared_bits(value, width)
            }
            Some((op, operands)) if search.steps > 0 && (depth < MAX_DEPTH || op.opcode == Opcode::Phi) => {
                search.steps -= 1;
                self.operation_bits(value, op, operands, width, depth + 1, search)
            }
            Some(_) => KnownBits::unknown(width),
            None if value.is_const() => return self.constant_bits(value, width),
            None => self.declared_bits(value, width),
        };
        if depth <= MAX_TESTED_DEPTH
            && self.at.is_some()
            && value.is_local()
            && (depth == 0 || !self.body.has_one_use(value))
        {
            self.for_each_test(value, &mut |test, outcome| {
                bits = bits.combined(self.bits_if(value, width, test, outcome, depth))
            });
            if self.ty(value).is_ptr() {
                let align = self.assumed_bundle(value, "align").filter(|align| align.is_power_of_two());
                bits = bits.with_trailing_zeros(align.map_or(0, u64::trailing_zeros));
            } else if width == 1
                && let Some(outcome) = self.tested_outcome(value, 1)
            {
                bits = KnownBits::constant(1, outcome.into());
            }
        }
        // A contradiction means poison or dead code; callers need not be ready for one.
        if bits.zeros & bits.ones != 0 { KnownBits::unknown(width) } else { bits }
    }

    fn constant_bits(&self, value: Value, width: u32) -> KnownBits {
        let (cx, unknown) = (self.cx(), KnownBits::unknown(width));
        match cx.constant(value) {
            Some(Const::Int(int)) => KnownBits::constant(width, int.low_u128()),
            Some(Const::Zero(_)) => KnownBits::constant(width, 0),
            Some(Const::Splat(..) | Const::Aggregate(..)) => {
                let defined = cx.const_operands(value).iter().filter(|&&lane| !cx.is_poison(lane));
                defined.map(|&lane| self.known_bits(lane)).reduce(KnownBits::common).unwrap_or(unknown)
            }
            _ => {
                unknown.with_trailing_zeros(value.as_global().map_or(0, |id| global_align(self.env.globals, id).log2()))
            }
        }
    }

    /// What attributes and metadata promise.
    fn declared_bits(&self, value: Value, width: u32) -> KnownBits {
        let (cx, mut bits) = (self.cx(), KnownBits::unknown(width));
        match value.as_inst().map(|inst| (inst, self.body.opcode(inst))) {
            Some((alloca, Opcode::Alloca)) => return bits.with_trailing_zeros(self.body.op(alloca).align().log2()),
            Some((inst, _)) if !self.body.metadata(inst).is_empty() => {
                if self.body.ty(inst).is_ptr() {
                    let align = self.metadata_number(inst, MdKind::ALIGN);
                    bits = bits.with_trailing_zeros(align.map_or(0, u64::trailing_zeros));
                } else if let Some(range) = metadata_range(cx, self.body, inst) {
                    bits = KnownBits::from_range(&range);
                }
            }
            _ => {}
        }
        if self.body.def(value, Opcode::Load).is_some() {
            return bits;
        }
        for attrs in self.attrs_of(value) {
            bits = bits.with_trailing_zeros(attrs.int(Attr::Align).map_or(0, u64::trailing_zeros));
            bits = attribute_range(attrs).map_or(bits, |range| bits.combined(KnownBits::from_range(&range)));
        }
        bits
    }

    /// What the outcome of one simple test says about `value`.
    fn bits_if(&self, value: Value, width: u32, test: Value, outcome: bool, depth: u32) -> KnownBits {
        let unknown = KnownBits::unknown(width);
        if test == value || self.unary(test, Opcode::Trunc) == Some(value) {
            let bit = KnownBits::constant(width, outcome.into());
            return if test != value && self.has_flags(test, Flags::NUW) { bit } else { bit.only(1) };
        }
        let Some((pred, left, right)) = self.icmp(test) else { return unknown };
        let pred = if outcome { pred } else { pred.inverse() };
        let (pred, subject, other) =
            oriented((pred, left, right), value).map_or((pred, left, right), |it| (it.0, value, it.1));
        let is_value = |operand: Value| {
            operand == value || self.unary(operand, Opcode::PtrToInt) == Some(value) && self.width(operand) == width
        };
        let Some(bound) = self.int(other) else {
            return match pred {
                _ if subject != value => unknown,
                Pred::Eq if self.is_zero(other) => KnownBits::constant(width, 0),
                Pred::Ult | Pred::Ule if depth < MAX_DEPTH => {
                    let limit = self.at(None).known_bits_from(other, (depth + 1).max(MAX_DEPTH - 2));
                    unknown.with_leading_zeros(limit.leading_zeros())
                }
                _ => unknown,
            };
        };
        if is_value(subject) {
            return match pred {
                Pred::Ne if width > 1 => unknown,
                Pred::Eq => KnownBits::constant(width, bound.low_u128()),
                _ => KnownBits::from_range(&Range::exact_region(pred, &bound)),
            };
        }
        let Some((op, &[source, operand])) = self.def(subject).filter(|def| def.0.opcode.is_int_binary()) else {
            let is_truncation = self.unary(subject, Opcode::Trunc) == Some(value);
            let low = || KnownBits::from_range(&Range::exact_region(pred, &bound));
            return if is_truncation { KnownBits { width, ..low() } } else { unknown };
        };
        let Some(constant) = self.int(operand).filter(|_| is_value(source)) else { return unknown };
        let (region, mask) = (Range::exact_region(pred, &bound), constant.low_u128());
        let (result, amount) = (KnownBits::from_range(&region), constant.limited(width));
        match op.opcode {
            Opcode::And if pred == Pred::Ne && mask.is_power_of_two() && (bound.is_zero() || bound == constant) => {
                KnownBits::constant(width, !bound.low_u128()).only(mask)
            }
            Opcode::And => result.only(mask),
            Opcode::Or => result.only(!mask),
            Opcode::Xor => result.xor(KnownBits::constant(width, mask)),
            Opcode::Add => KnownBits::from_range(&region.offset(&constant.neg())),
            Opcode::Shl if amount < width => KnownBits::new(width, result.zeros >> amount, result.ones >> amount),
            Opcode::LShr | Opcode::AShr if amount < width => {
                KnownBits::new(width, result.zeros << amount, result.ones << amount)
            }
            _ => unknown,
        }
    }

    fn operation_bits(
        &self,
        value: Value,
        op: Op,
        operands: &[Value],
        width: u32,
        depth: u32,
        search: &mut Search,
    ) -> KnownBits {
        use Opcode::*;
        let unknown = KnownBits::unknown(width);
        let mut bits = |value: Value| self.bits(value, depth, search);
        match op.opcode {
            opcode if opcode.is_int_binary() => {
                let b = bits(operands[1]);
                if b.is_unknown() && matches!(opcode, Add | Xor) && !op.has(Flags::NUW) {
                    return unknown;
                }
                let result = KnownBits::binary(opcode, op.flags, bits(operands[0]), b);
                let is_square =
                    opcode == Mul && operands[0] == operands[1] && op.has(Flags::NSW) && !result.is_negative();
                if is_square && self.never_undef(operands[0]) { result.with_leading_zeros(1) } else { result }
            }
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr => match bits(operands[0]) {
                source if source.width > KnownBits::MAX_WIDTH => unknown,
                source if op.opcode == SExt => source.sext_or_trunc(width),
                source if op.has(Flags::NNEG) => source.with_leading_zeros(1).zext_or_trunc(width),
                source => source.zext_or_trunc(width),
            },
            BitCast if self.width(operands[0]) == width => bits(operands[0]),
            BitCast
                if self
                    .cx()
                    .scalar_type(self.ty(operands[0]))
                    .float_kind()
                    .is_some_and(|kind| kind.bits() == width && width <= 64) =>
            {
                let classes = self.classes(operands[0], depth);
                unknown
                    .with_leading_zeros(FloatClass::POSITIVE.contains(classes).into())
                    .with_leading_ones(FloatClass::NEGATIVE.contains(classes).into())
            }
            Select => {
                let mut arm = |index: usize| {
                    let mut known = bits(operands[index]);
                    if operands[index].is_local() && self.ty(operands[0]).is_vector() == op.ty.is_vector() {
                        let mut extra = unknown;
                        self.for_each_part(operands[0], index == 1, &mut |test, outcome| {
                            extra = extra.combined(self.bits_if(operands[index], width, test, outcome, depth));
                        });
                        if !extra.is_unknown() && self.never_undef(operands[index]) {
                            known = known.combined(extra.only(!known.known()));
                        }
                    }
                    known
                };
                Some(arm(2)).filter(|known| !known.is_unknown()).map_or(unknown, |known| known.common(arm(1)))
            }
            Gep => self.gep_bits(op, operands, width, &mut bits),
            Freeze if self.never_undef_or_poison(operands[0]) => bits(operands[0]),
            ExtractElement => bits(operands[0]),
            InsertElement | ShuffleVector => {
                let defined = operands[..2].iter().filter(|&&operand| !self.cx().is_poison(operand));
                defined.map(|&operand| bits(operand)).reduce(KnownBits::common).unwrap_or(unknown)
            }
            ExtractValue if self.is_zero(operands[1]) => {
                let checked =
                    self.intrinsic(operands[0]).and_then(|(which, args)| Some((checked_operation(which)?.0, args)));
                checked.map_or(unknown, |(opcode, args)| {
                    KnownBits::binary(opcode, Flags::empty(), bits(args[0]), bits(args[1]))
                })
            }
            Phi => value.as_inst().map_or(unknown, |phi| self.phi_bits(phi, width, depth, search)),
            Call | Invoke => {
                let computed = op
                    .intrinsic()
                    .map_or(unknown, |which| self.intrinsic_bits(which, &operands[1..], width, &mut bits));
                computed.combined(self.declared_bits(value, width))
            }
            _ => unknown,
        }
    }

    /// Only the alignment.
    fn gep_bits(&self, op: Op, operands: &[Value], width: u32, bits: &mut dyn FnMut(Value) -> KnownBits) -> KnownBits {
        let (cx, unknown, base) = (self.cx(), KnownBits::unknown(width), bits(operands[0]));
        if base.known() & 1 == 0 {
            return unknown;
        }
        let low_bits = KnownBits::unknown(cx.index_width(op.ty).min(64)).mask();
        if let Some(offset) = constant_gep_offset(cx, op.inner_type, &operands[1..]) {
            return base.add(KnownBits::constant(width, offset as u128)).only(low_bits);
        }
        let (mut ty, mut zeros) = (op.inner_type, base.trailing_zeros());
        for (position, &index) in operands[1..].iter().enumerate() {
            let (outer, field) = (ty, cx.as_u64(cx.unsplat(index)).unwrap_or(0));
            if position > 0 {
                ty = cx.element_type(ty, field).unwrap_or(ty);
            }
            zeros = zeros.min(match position > 0 && outer.is_struct() {
                true => cx.field_offsets(outer).get(field as usize).map_or(0, |offset| offset.trailing_zeros()),
                false => cx.index_stride(outer, position).map_or(0, u64::trailing_zeros) + bits(index).trailing_zeros(),
            });
        }
        unknown.with_trailing_zeros(zeros).only(low_bits)
    }

    fn intrinsic_bits(
        &self,
        which: Intrinsic,
        args: &[Value],
        width: u32,
        bits: &mut dyn FnMut(Value) -> KnownBits,
    ) -> KnownBits {
        use Intrinsic::*;
        let unknown = KnownBits::unknown(width);
        let count = |most: u32| KnownBits::at_most(width, most.into());
        let most_zeros = || if self.is_zero(args[1]) { width } else { width - 1 };
        match which {
            Abs => bits(args[0]).abs(!self.is_zero(args[1])),
            Ctlz => count(bits(args[0]).max_leading_zeros().min(most_zeros())),
            Cttz => count(bits(args[0]).max_trailing_zeros().min(most_zeros())),
            Ctpop => count(bits(args[0]).maybe_ones().count_ones()),
            Bswap => bits(args[0]).permuted(u128::swap_bytes),
            BitReverse => bits(args[0]).permuted(u128::reverse_bits),
            Expect
            | ExpectWithProbability
            | VectorReverse
            | VectorReduceAnd
            | VectorReduceOr
            | VectorReduceSMax
            | VectorReduceSMin
            | VectorReduceUMax
            | VectorReduceUMin
            | ThreadLocalAddress => bits(args[0]),
            PtrMask if self.width(args[1]) == width => bits(args[0]).and(bits(args[1])),
            USubSat => unknown.with_leading_zeros(bits(args[0]).leading_zeros()),
            UMin | UMax | SMin | SMax | UAddSat => {
                let (a, b) = (bits(args[0]), bits(args[1]));
                let either = if which == UAddSat { unknown } else { a.common(b) };
                match which {
                    UMin => either.with_leading_zeros(a.leading_zeros().max(b.leading_zeros())),
                    SMax => either.with_leading_zeros(a.and(b).is_non_negative().into()),
                    SMin => either.with_leading_ones(a.or(b).is_negative().into()),
                    _ => either.with_leading_ones(a.leading_ones().max(b.leading_ones())),
                }
            }
            Fshl | Fshr => match self.int(args[2]).map(|amount| (amount.low_u128() % u128::from(width)) as u32) {
                None => unknown,
                Some(0) => bits(args[usize::from(which == Fshr)]),
                Some(amount) => {
                    let left = if which == Fshl { amount } else { width - amount };
                    bits(args[0]).shl(left).or(bits(args[1]).lshr(width - left))
                }
            },
            VScale => KnownBits::from_range(&self.vscale_range(width)),
            _ => unknown,
        }
    }

    /// Guesses from one entry, and weakens the guess until every entry keeps to it, given that the phi has so far.
    fn phi_bits(&self, phi: Inst, width: u32, depth: u32, search: &mut Search) -> KnownBits {
        let unknown = KnownBits::unknown(width);
        if let Some(guess) = search.guesses.iter_mut().find(|guess| guess.phi == phi) {
            guess.was_used = true;
            return guess.bits;
        }
        let Some(entries) =
            self.phi_inputs(phi).filter(|_| depth < MAX_DEPTH && search.guesses.len() < MAX_NESTED_PHIS)
        else {
            return unknown;
        };
        let Some(first) = entries.clone().min_by_key(|entry| (entry.0.is_local(), entry.0.as_inst().is_some())) else {
            return unknown;
        };
        let entry_bits = |(value, pred): (Value, _), search: &mut Search| {
            // Conditions at the present point may be about a later value of the entry.
            let mut bits = self.at(None).bits(value, depth, search);
            if value.is_local() && !self.body.has_one_use(value) {
                self.for_each_edge_test(phi, pred, &mut |test, outcome| {
                    bits = bits.combined(self.bits_if(value, width, test, outcome, depth));
                });
            }
            bits
        };
        let slot = search.guesses.len();
        search.guesses.push(Guess { phi, bits: unknown, was_used: false });
        let mut guess = entry_bits(first, search);
        let mut result = unknown;
        for _ in 0..MAX_ROUNDS {
            search.guesses[slot] = Guess { phi, bits: guess, was_used: false };
            let mut found = guess;
            for entry in entries.clone().filter(|entry| entry.1 != first.1) {
                if !found.is_unknown() {
                    found = found.common(entry_bits(entry, search));
                }
            }
            if found == guess || found.is_unknown() || !search.guesses[slot].was_used {
                result = found;
                break;
            }
            guess = weakened(guess, found);
        }
        search.guesses.pop();
        result
    }

    /// At least how many leading bits equal the sign bit, itself included.
    pub fn sign_bits(&self, value: Value) -> u32 {
        self.sign_bits_from(value, 0)
    }

    fn sign_bits_from(&self, value: Value, depth: u32) -> u32 {
        if let Some(int) = self.int(value) {
            return int.sign_bits();
        }
        let width = self.width(value);
        let inner = |value: Value| self.sign_bits_from(value, depth + 1);
        let least =
            |a: Value, b: Value| Some(inner(b)).filter(|&count| count > 1).map_or(1, |count| count.min(inner(a)));
        let amount = |value: Value| self.int(value).map(|amount| amount.limited(width));
        let structural = match self.def(value).filter(|_| depth < MAX_DEPTH - 1) {
            None => 1,
            Some((op, operands)) => match op.opcode {
                Opcode::SExt => return inner(operands[0]) + width - self.width(operands[0]),
                Opcode::Trunc => inner(operands[0]).saturating_sub(self.width(operands[0]) - width),
                Opcode::AShr => inner(operands[0]) + amount(operands[1]).unwrap_or(0),
                Opcode::Shl => amount(operands[1]).map_or(1, |amount| inner(operands[0]).saturating_sub(amount)),
                Opcode::And | Opcode::Or | Opcode::Xor => least(operands[0], operands[1]),
                Opcode::Sub
                    if self.is_zero(operands[0]) && self.known_bits_from(operands[1], depth + 1).is_non_negative() =>
                {
                    inner(operands[1]) + u32::from(inner(operands[1]) == width - 1)
                }
                Opcode::Add | Opcode::Sub => least(operands[0], operands[1]) - 1,
                Opcode::Mul => (inner(operands[0]) + inner(operands[1])).saturating_sub(width + 1),
                Opcode::SDiv => self
                    .int(operands[1])
                    .filter(|it| it.is_positive())
                    .map_or(1, |it| inner(operands[0]) + it.active_bits() - 1),
                Opcode::SRem => inner(operands[0]).max(inner(operands[1])),
                Opcode::Select => least(operands[1], operands[2]),
                Opcode::ExtractElement => inner(operands[0]),
                Opcode::Call if matches!(op.intrinsic(), Some(Intrinsic::SMin | Intrinsic::SMax)) => {
                    let range = self.range_from(value, depth);
                    least(operands[1], operands[2]).max(range.smin().sign_bits().min(range.smax().sign_bits()))
                }
                Opcode::Phi if depth < 2 => {
                    let entries = value.as_inst().and_then(|phi| self.phi_entries(phi));
                    entries
                        .and_then(|entries| entries.map(|it| it.2.sign_bits_from(it.0, depth + 3)).min())
                        .unwrap_or(1)
                }
                _ => 1,
            },
        };
        if structural >= width { width } else { structural.max(self.known_bits_from(value, depth).sign_bits()) }
    }
}

/// A counter loses one bit per round, so everything above the lowest lost bit goes at once, except for the sign and
/// for leading bits that held.
fn weakened(guess: KnownBits, found: KnownBits) -> KnownBits {
    let lost = guess.known() & !found.known();
    let below = lost.isolate_lowest_one() - 1;
    let leading = if found.sign_bits() == guess.sign_bits() { found.sign_bits() } else { 1 };
    found.only(below | KnownBits::unknown(found.width).with_leading_ones(leading).ones)
}
