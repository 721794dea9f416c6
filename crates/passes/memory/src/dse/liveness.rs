//! Which bytes of a write may be read: a walk forward over every path, until each byte is overwritten or dies.

use std::ops::Range;

use ferropt_analysis::Query;
use ferropt_analysis::alias::{Alias, Location, Origin, Size};
use ferropt_analysis::heap::freed_pointer;
use ferropt_analysis::memory_ssa::Access;
use ferropt_ir::{Block, Body, IdMap, Inst, Intrinsic, Opcode, Value};

use super::Sweep;

/// The most accesses and blocks that the walk from one write visits.
const WALK_BUDGET: u32 = 300;

/// A set of the at most 64 equal pieces into which a write is cut.
pub type Pieces = u64;

/// A write under examination.
pub struct Write {
    pub inst: Inst,
    pub location: Location,
    /// A piece has `1 << shift` bytes. A write of unknown size is one piece.
    pub shift: u32,
    pub all: Pieces,
    /// Once all of these are needed, nothing can be gained.
    pub decisive: Pieces,
}

impl Write {
    pub fn new(inst: Inst, location: Location, can_shrink: bool) -> Self {
        let bytes = location.size.limit().unwrap_or(1).max(1);
        let shift = bytes.div_ceil(64).next_power_of_two().trailing_zeros();
        let all = span(0..bytes.div_ceil(1 << shift));
        Self { inst, location, shift, all, decisive: if can_shrink { 1 | all ^ all >> 1 } else { 0 } }
    }

    /// The bytes of this write that an access at `offset` from it covers.
    fn overlap(&self, offset: i64, size: u64) -> Option<(Range<u64>, u64)> {
        let own = self.location.size.limit()?;
        let clamp = |at: i128| at.clamp(0, own.into()) as u64;
        Some((clamp(offset.into())..clamp(i128::from(offset) + i128::from(size)), own))
    }

    fn touched_by(&self, alias: Alias, size: Size) -> Pieces {
        match (alias, size.limit()) {
            (Alias::No, _) => 0,
            (Alias::At(offset), Some(size)) if let Some((bytes, _)) = self.overlap(offset, size) => {
                span(bytes.start >> self.shift..bytes.end.div_ceil(1 << self.shift))
            }
            _ => self.all,
        }
    }

    fn covered_by(&self, offset: i64, size: u64) -> Pieces {
        let Some((bytes, own)) = self.overlap(offset, size).filter(|(bytes, _)| !bytes.is_empty()) else { return 0 };
        let end = if bytes.end == own { own.div_ceil(1 << self.shift) } else { bytes.end >> self.shift };
        span(bytes.start.div_ceil(1 << self.shift)..end)
    }

    fn is_settled(&self, needed: Pieces) -> bool {
        needed != 0 && needed & self.decisive == self.decisive
    }
}

fn span(pieces: Range<u64>) -> Pieces {
    if pieces.is_empty() { 0 } else { Pieces::MAX >> (64 - (pieces.end - pieces.start)) << pieces.start }
}

/// Some pieces that still hold what the write put there, at the start of a block.
#[derive(Clone, Copy, Default)]
struct Arrival {
    live: Pieces,
    /// The header of the outermost cycle that was closed on the way.
    across: Option<Block>,
}

/// The buffers of the walk.
#[derive(Default)]
pub struct Paths {
    pending: Vec<(Block, Arrival)>,
    /// An entry counts only for the write that it names.
    arrivals: IdMap<Block, (Option<Inst>, Arrival)>,
}

impl Sweep<'_> {
    /// The pieces that may be read. Once the write is settled, the rest is not looked at.
    pub(super) fn needed_pieces(&mut self, body: &Body, write: &Write, index: usize) -> Pieces {
        let object = write.location.object();
        let (mut needed, mut is_overwritten, mut budget) = (0, false, WALK_BUDGET);
        let (mut block, mut start) = (body.block_of(write.inst), index + 1);
        let mut arrival = Arrival { live: write.all, across: None };
        self.paths.pending.clear();
        loop {
            let location = arrival.across.map_or(write.location, |header| write.location.across(header));
            for index in start..self.ssa.range(block).end {
                let access = self.ssa.all()[index];
                if arrival.live == 0 {
                    break;
                } else if !body.is_placed(access.inst) {
                    continue;
                }
                let (read, overwritten) = self.meet(body, write, &location, access);
                needed |= read & arrival.live;
                is_overwritten |= overwritten & arrival.live != 0 && access.inst != write.inst;
                arrival.live &= !(read | overwritten);
                budget = budget.saturating_sub(1);
                if budget == 0 || write.is_settled(needed) {
                    return write.all;
                }
            }
            if arrival.live != 0 {
                let terminator = body.terminator(block);
                if body.opcode(terminator) == Opcode::Ret && self.aa.is_visible_on_return(body, object) {
                    needed |= arrival.live;
                }
                budget = budget.saturating_sub(1 + body.operands(terminator).len() as u32 / 2);
                if budget == 0 || write.is_settled(needed) {
                    return write.all;
                }
                body.successors(block).for_each(|next| self.arrive(write.inst, block, next, arrival));
            }
            let Some(next) = self.paths.pending.pop() else { break };
            (block, arrival) = next;
            start = self.ssa.range(block).start;
        }
        // A write that only an endless loop or a trap follows stays, for whoever looks from outside.
        if is_overwritten || !self.aa.is_visible_on_return(body, object) { needed } else { write.all }
    }

    fn arrive(&mut self, write: Inst, from: Block, to: Block, arrival: Arrival) {
        let order = self.ssa.order();
        let outermost =
            |a: Option<Block>, b: Option<Block>| a.into_iter().chain(b).min_by_key(|&block| order.rpo_index(block));
        let across = outermost(arrival.across, order.is_retreating_edge(from, to).then_some(to));
        let (owner, known) = &mut self.paths.arrivals[to];
        if owner.replace(write) != Some(write) {
            *known = Arrival::default();
        }
        let merged = Arrival { live: known.live | arrival.live, across: outermost(known.across, across) };
        if merged.live != known.live || merged.across != known.across {
            *known = merged;
            self.paths.pending.push((to, merged));
        }
    }

    /// The pieces that an access may read, and those that it is sure to overwrite or to end the life of.
    #[inline]
    fn meet(&mut self, body: &Body, write: &Write, location: &Location, access: Access) -> (Pieces, Pieces) {
        let (inst, op) = (access.inst, body.op(access.inst));
        if op.opcode == Opcode::Load && !access.effect.writes() {
            let loaded = self.aa.location(body, inst);
            return (write.touched_by(self.aa.alias(body, location, &loaded), loaded.size), 0);
        }
        if op.intrinsic().is_some_and(Intrinsic::is_lifetime_marker) {
            let is_whole = location.object().value == body.arg(inst, 0)
                && self.is_in_same_object(body, location, body.arg(inst, 0));
            return (0, if is_whole { write.all } else { 0 });
        }
        let read = if op.intrinsic().is_some_and(Intrinsic::is_mem_transfer) {
            let source = self.aa.source_of(body, inst);
            write.touched_by(self.aa.alias(body, location, &source), source.size)
        } else if op.opcode.is_call()
            && body.operands(inst).contains(&location.address.root)
            && freed_pointer(self.env, body, inst).is_some_and(|freed| self.is_in_same_object(body, location, freed))
        {
            return (0, write.all);
        } else if access.unwinds && self.aa.is_visible_on_unwind(body, location.object(), inst)
            || access.effect.reads() && self.aa.may_read(body, inst, location)
        {
            return (write.all, 0);
        } else {
            0
        };
        (read, if access.effect.writes() { self.overwritten_by(body, write, location, inst) } else { 0 })
    }

    /// Whether the location lies in the allocation that starts at `start`.
    fn is_in_same_object(&mut self, body: &Body, location: &Location, start: Value) -> bool {
        let root = self.aa.locate(body, start, Size::Anywhere);
        let is_static = body.def(start, Opcode::Alloca).is_some_and(|alloca| body.block_of(alloca) == body.entry());
        is_static && location.object().value == start || self.aa.has_same_root(body, location, &root)
    }

    #[inline]
    fn overwritten_by(&mut self, body: &Body, write: &Write, location: &Location, inst: Inst) -> Pieces {
        let Some(written) = self.aa.written_by(body, inst) else { return 0 };
        match (self.aa.distance(body, location, &written), written.size.exact()) {
            (Some(offset), Some(size)) if location.size.limit().is_some() => write.covered_by(offset, size),
            (Some(0), None) if self.have_same_length(body, write, location, inst) => write.all,
            (_, Some(size)) if location.object() == written.object() && location.object().origin <= Origin::Global => {
                let object = location.object().value;
                let fills_object = Query::new(self.env, body).object_size(object) == Some(size)
                    && self.is_in_same_object(body, location, object);
                if fills_object && written.is_rooted_at_object() { write.all } else { 0 }
            }
            _ => 0,
        }
    }

    /// For two writes whose size is no constant.
    fn have_same_length(&self, body: &Body, write: &Write, location: &Location, other: Inst) -> bool {
        match (body.opcode(write.inst), body.opcode(other)) {
            (Opcode::Store, Opcode::Store) => body.ty(body.operand(write.inst, 0)) == body.ty(body.operand(other, 0)),
            (Opcode::Call, Opcode::Call) => {
                let length = body.arg(other, 2);
                super::is_bulk_write(body, write.inst)
                    && body.arg(write.inst, 2) == length
                    && (length.as_inst().is_none() || !location.has_crossed_cycle())
            }
            _ => false,
        }
    }
}
