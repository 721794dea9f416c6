//! Gathering neighbouring stores of one byte into a `memset`.

use std::ops::Range;

use ferropt_analysis::alias::Address;
use ferropt_ir::{Body, Inst, MdKind, Opcode, Type, Value};
use ferropt_utils::bytes::repeated_byte;
use ferropt_utils::dead;
use smallvec::SmallVec;

use super::{Side, Sweep};
use ferropt_utils::bulk::is_fill;

/// A run of stores of this many bytes, or of this many stores, is always worth a `memset`.
const WORTHWHILE_BYTES: u64 = 16;
const WORTHWHILE_STORES: usize = 4;

/// A store or a `memset` of a known size that writes one byte throughout.
struct Fill {
    inst: Inst,
    index: usize,
    target: Side,
    /// From the first fill's address.
    bytes: Range<i64>,
}

impl Sweep<'_> {
    /// Returns whether the fill at `index` has changed.
    pub(super) fn gather_fill(&mut self, body: &mut Body, index: usize) -> bool {
        let first = self.ssa.all()[index].inst;
        let Some(byte) = filled_byte(body, first).filter(|_| index >= self.filled_until) else { return false };
        let Some(base) = self.aa.written_by(body, first).map(|written| written.address) else { return false };
        let mut fills: SmallVec<Fill, 8> = SmallVec::new();
        for index in index..self.ssa.range(body.block_of(first)).end {
            let inst = self.ssa.all()[index].inst;
            if body.is_placed(inst) {
                let Some(fill) = self.as_fill(body, index, byte, &base) else { break };
                fills.push(fill);
            }
            self.filled_until = index + 1;
        }
        fills.sort_by_key(|fill| fill.bytes.start);
        let mut rest = &fills[..];
        while let Some(lowest) = rest.first() {
            let mut end = lowest.bytes.end;
            let touches = |fill: &&Fill| fill.bytes.start <= end && (true, end = end.max(fill.bytes.end)).0;
            let (run, later) = rest.split_at(rest.iter().take_while(touches).count());
            self.merge_run(body, run, byte, end.abs_diff(lowest.bytes.start));
            rest = later;
        }
        !body.is_placed(first)
    }

    fn as_fill(&mut self, body: &Body, index: usize, byte: Value, base: &Address) -> Option<Fill> {
        let inst = self.ssa.all()[index].inst;
        (filled_byte(body, inst)? == byte).then_some(())?;
        let written = self.aa.written_by(body, inst)?;
        let start = base.distance_to(&written.address)?;
        let target = match body.opcode(inst) {
            Opcode::Store => Side { pointer: body.operand(inst, 1), align: body.op(inst).align() },
            _ => Side::of_arg(body, inst, 0),
        };
        Some(Fill { inst, index, target, bytes: start..start.checked_add_unsigned(written.size.exact()?)? })
    }

    /// Puts one `memset` in the place of the last of some fills that leave no gap, if that is cheaper.
    fn merge_run(&mut self, body: &mut Body, run: &[Fill], byte: Value, size: u64) {
        let is_store = |fill: &Fill| body.opcode(fill.inst) == Opcode::Store;
        let word = u64::from(self.env.cx.data_layout().largest_legal_width() / 8).max(1);
        let is_worthwhile = match run {
            [only] => is_store(only) && body.ty(body.operand(only.inst, 0)).is_aggregate(),
            _ if run.len() >= WORTHWHILE_STORES || size >= WORTHWHILE_BYTES || !run.iter().all(is_store) => true,
            _ => run.len() > 2 && run.len() as u64 > size / word + size % word,
        };
        if !is_worthwhile || !ferropt_utils::bulk::may_add_calls(self.env) {
            return;
        }
        let last = run.iter().max_by_key(|fill| fill.index).expect("a run is not empty").inst;
        self.replace_with_fill(body, last, run[0].target, byte, self.env.cx.uint(Type::I64, size));
        for fill in run.iter().filter(|fill| fill.inst != last) {
            dead::erase_with_operands(body, self.env, fill.inst);
        }
        self.count("memsets formed");
    }
}

#[inline]
pub(super) fn filled_byte(body: &Body, inst: Inst) -> Option<Value> {
    if body.opcode(inst) == Opcode::Store {
        let byte = repeated_byte(body, body.operand(inst, 0))?;
        (body.op(inst).is_simple() && body.attachment(inst, MdKind::NONTEMPORAL).is_none()).then_some(byte)
    } else {
        (is_fill(body, inst) && body.intrinsic(inst) == Some(ferropt_ir::Intrinsic::Memset)).then(|| body.arg(inst, 1))
    }
}
