//! Runs a function of integers, with poison and undefined behaviour. It shares no arithmetic with the optimizer.

use ferropt::ir::{Body, Flags, IdMap, Inst, Intrinsic, Op, Opcode, Pred, Value};

/// An 8-bit loop that has not ended by then never will.
const MAX_BLOCKS: usize = 4000;
/// A run is cut short after this many calls.
const MAX_CALLS: usize = 300;

/// The bits of a value, or `None` for poison. A checked operation has its overflow bit in bit 64.
pub type Bits = Option<u128>;

#[derive(PartialEq, Eq, Debug, Clone, Copy)]
pub enum End {
    Returns(Bits),
    Endless,
    Undefined,
}

pub struct Trace {
    pub end: End,
    /// The arguments of the calls of external functions.
    pub calls: Vec<Bits>,
    /// The last value of each instruction.
    pub values: IdMap<Inst, Bits>,
}

fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

/// The result of an addition, a subtraction or a multiplication, and whether it overflows as unsigned and as signed.
fn arithmetic(opcode: Opcode, a: u128, b: u128, width: u32) -> (u128, bool, bool) {
    let (x, y) = (signed(a, width), signed(b, width));
    let ((plain, carries), exact) = match opcode {
        Opcode::Add => (a.overflowing_add(b), x.checked_add(y)),
        Opcode::Sub => (a.overflowing_sub(b), x.checked_sub(y)),
        _ => (a.overflowing_mul(b), x.checked_mul(y)),
    };
    (plain & mask(width), carries || plain > mask(width), exact != Some(signed(plain, width)))
}

fn compare(pred: Pred, a: u128, b: u128, width: u32) -> bool {
    let order = if pred.is_signed() { signed(a, width).cmp(&signed(b, width)) } else { a.cmp(&b) };
    match pred.to_unsigned() {
        Pred::Eq => order.is_eq(),
        Pred::Ne => order.is_ne(),
        Pred::Ult => order.is_lt(),
        Pred::Ule => order.is_le(),
        Pred::Ugt => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// An operation that is poison if an operand is. `from` is the width of the first.
fn strict(op: Op, a: u128, b: u128, from: u32) -> Bits {
    let width = op.ty.int_width().unwrap_or(from);
    let unless_flagged = |(result, carries, overflows): (u128, bool, bool)| {
        (!(carries && op.has(Flags::NUW) || overflows && op.has(Flags::NSW))).then_some(result)
    };
    let checked = |opcode: Opcode, is_signed: bool| {
        let (result, carries, overflows) = arithmetic(opcode, a, b, from);
        Some(result | u128::from(if is_signed { overflows } else { carries }) << 64)
    };
    let pick = |pred: Pred| Some(if compare(pred, a, b, from) { a } else { b });
    match (op.opcode, op.intrinsic()) {
        (Opcode::Add | Opcode::Sub | Opcode::Mul, _) => unless_flagged(arithmetic(op.opcode, a, b, width)),
        (opcode, _) if opcode.is_shift() && b >= width.into() => None,
        (Opcode::Shl, _) => {
            let result = a << b & mask(width);
            unless_flagged((result, result >> b != a, signed(result, width) >> b != signed(a, width)))
        }
        (Opcode::LShr, _) => Some(a >> b),
        (Opcode::AShr, _) => Some((signed(a, width) >> b) as u128 & mask(width)),
        (Opcode::UDiv, _) => Some(a / b),
        (Opcode::URem, _) => Some(a % b),
        (Opcode::And, _) => Some(a & b),
        (Opcode::Or, _) => (a & b == 0 || !op.has(Flags::DISJOINT)).then_some(a | b),
        (Opcode::Xor, _) => Some(a ^ b),
        (Opcode::ICmp, _) => Some(compare(op.pred(), a, b, from).into()),
        (Opcode::ZExt, _) => (signed(a, from) >= 0 || !op.has(Flags::NNEG)).then_some(a),
        (Opcode::SExt, _) => Some(signed(a, from) as u128 & mask(width)),
        (Opcode::Trunc, _) => unless_flagged((a & mask(width), a > mask(width), signed(a, width) != signed(a, from))),
        (Opcode::ExtractValue, _) => Some(a >> (64 * b) & mask(width)),
        (_, Some(Intrinsic::UAddWithOverflow)) => checked(Opcode::Add, false),
        (_, Some(Intrinsic::SAddWithOverflow)) => checked(Opcode::Add, true),
        (_, Some(Intrinsic::USubWithOverflow)) => checked(Opcode::Sub, false),
        (_, Some(Intrinsic::SSubWithOverflow)) => checked(Opcode::Sub, true),
        (_, Some(Intrinsic::UMin)) => pick(Pred::Ult),
        (_, Some(Intrinsic::UMax)) => pick(Pred::Ugt),
        (_, Some(Intrinsic::SMin)) => pick(Pred::Slt),
        (_, Some(Intrinsic::SMax)) => pick(Pred::Sgt),
        other => panic!("{other:?} is not interpreted"),
    }
}

pub fn run(body: &Body, args: &[u128]) -> Trace {
    let mut trace = Trace { end: End::Endless, calls: Vec::new(), values: IdMap::new(body.inst_bound(), None) };
    let get = |values: &IdMap<Inst, Bits>, value: Value| match (value.as_inst(), value.as_arg()) {
        (Some(inst), _) => values[inst],
        (_, Some(index)) => Some(args[index]),
        _ => body.cx().as_int(value).map(|constant| constant.low_u128()),
    };
    let (mut block, mut from) = (body.entry(), body.entry());
    for _ in 0..MAX_BLOCKS {
        let phis: Vec<_> =
            body.phis(block).map(|phi| (phi, get(&trace.values, body.incoming_value(phi, from)))).collect();
        phis.iter().for_each(|&(phi, value)| trace.values[phi] = value);
        from = block;
        for inst in body.insts(from).skip(phis.len()) {
            let op = body.op(inst);
            let operands = &body.operands(inst)[usize::from(op.opcode == Opcode::Call)..];
            let operand = |index: usize| operands.get(index).map_or(Some(0), |value| get(&trace.values, *value));
            let result = match op.opcode {
                Opcode::Ret => return Trace { end: End::Returns(operand(0)), ..trace },
                Opcode::Unreachable => return Trace { end: End::Undefined, ..trace },
                Opcode::CondBr if operand(0).is_none() => return Trace { end: End::Undefined, ..trace },
                opcode if opcode.is_division() && operand(1).unwrap_or(0) == 0 => {
                    return Trace { end: End::Undefined, ..trace };
                }
                Opcode::Br | Opcode::CondBr => {
                    block = body.block_operand(
                        inst,
                        if op.opcode == Opcode::Br { 0 } else { 2 - operand(0).unwrap() as usize },
                    );
                    continue;
                }
                Opcode::Call if op.intrinsic().is_none() => {
                    if trace.calls.len() == MAX_CALLS {
                        return trace;
                    }
                    trace.calls.push(operand(0));
                    continue;
                }
                Opcode::Select => operand(0).and_then(|condition| operand(2 - condition as usize)),
                Opcode::Freeze => operand(0).or(Some(1)),
                _ => {
                    let width = body.ty(operands[0]).int_width().unwrap_or(128);
                    operand(0).zip(operand(1)).and_then(|(a, b)| strict(op, a, b, width))
                }
            };
            trace.values[inst] = result;
        }
    }
    trace
}
