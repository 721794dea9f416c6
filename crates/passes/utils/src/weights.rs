//! Branch weights: one number per successor of a terminator, or per arm of a `select`.

use ferropt_ir::{Body, Inst, Md, MdKind, Opcode, Type};
use smallvec::SmallVec;

pub type Weights = SmallVec<u64, 4>;

const TAG: &[u8] = b"branch_weights";
const FROM_EXPECT: &[u8] = b"expected";

/// The numbers of an instruction's weights, and whether they come from `llvm.expect` and not from a profile.
fn numbers(body: &Body, inst: Inst) -> Option<(&[Md], bool)> {
    let cx = body.cx();
    let (tag, rest) = cx.md_operands(body.attachment(inst, MdKind::PROF)?).split_first()?;
    let is_expected = cx.md_bytes(*rest.first()?).is_some();
    (cx.md_bytes(*tag)? == TAG).then(|| (&rest[usize::from(is_expected)..], is_expected))
}

/// In the order of the successors. `None` also if their number does not fit the instruction.
pub fn get(body: &Body, inst: Inst) -> Option<Weights> {
    let weights: Weights = numbers(body, inst)?.0.iter().map(|md| body.cx().md_int(*md)).collect::<Option<_>>()?;
    let arms = match body.opcode(inst) {
        Opcode::Select => 2,
        _ => body.operands(inst).iter().filter(|operand| operand.as_block().is_some()).count(),
    };
    (weights.len() == arms).then_some(weights)
}

/// The weights for true and for false of a conditional branch or a `select`.
pub fn pair(body: &Body, inst: Inst) -> Option<(u64, u64)> {
    if let [if_true, if_false] = get(body, inst)?[..] { Some((if_true, if_false)) } else { None }
}

/// Scales the weights to 32 bits. If all are zero, the instruction gets none.
pub fn set(body: &mut Body, inst: Inst, weights: &[u64]) {
    let is_expected = numbers(body, inst).is_some_and(|numbers| numbers.1);
    write(body, inst, weights, is_expected);
}

/// Like [`set`], for weights that the programmer asked for.
pub fn set_expected(body: &mut Body, inst: Inst, weights: &[u64]) {
    write(body, inst, weights, true);
}

fn write(body: &mut Body, inst: Inst, weights: &[u64], is_expected: bool) {
    let cx = body.cx();
    let largest = weights.iter().copied().max().unwrap_or(0);
    let shift = 32u32.saturating_sub(largest.leading_zeros());
    let node = (largest != 0).then(|| {
        let tags = [TAG, FROM_EXPECT].into_iter().take(1 + usize::from(is_expected)).map(|tag| cx.md_string(tag));
        let numbers = weights.iter().map(|weight| cx.md_value(cx.uint(Type::I32, weight >> shift)));
        cx.md_tuple(&tags.chain(numbers).collect::<SmallVec<Md, 8>>())
    });
    body.set_attachment(inst, MdKind::PROF, node);
}

/// Exchanges the two weights of a conditional branch or a `select`.
pub fn swap(body: &mut Body, inst: Inst) {
    if let Some((if_true, if_false)) = pair(body, inst) {
        set(body, inst, &[if_false, if_true]);
    }
}

/// Halves weights until their sum fits in 31 bits, so that sums of products of two such lists cannot overflow.
pub fn shrink(weights: &mut [u64]) {
    let shift = 33u32.saturating_sub(weights.iter().sum::<u64>().leading_zeros());
    weights.iter_mut().for_each(|weight| *weight >>= shift);
}
