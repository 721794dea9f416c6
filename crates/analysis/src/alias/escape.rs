//! Where in a function a local object may have escaped.
//!
//! The blocks are cut into at most 128 zones along the reverse post-order, and each block has a bit set of the zones
//! that it can reach. An object's escapes then add up to one such set, and a query takes constant time. In a function
//! of up to 128 blocks this is exact.

use ferropt_ir::attributes::{CaptureParts, ModRef};
use ferropt_ir::{Attr, Block, Body, DomTree, Env, Inst, Opcode, Value};
use smallvec::SmallVec;

use super::{AliasAnalysis, Object};
use crate::capture;

/// A superset of some blocks: those in a few zones, from an index in the reverse post-order on.
#[derive(Clone, Copy, PartialEq)]
struct Zones {
    bits: u128,
    first: usize,
}

impl Zones {
    const ALL: Self = Self { bits: u128::MAX, first: 0 };
    const NONE: Self = Self { bits: 0, first: usize::MAX };

    #[inline]
    fn union(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, first: self.first.min(other.first) }
    }

    #[inline]
    fn includes(self, block: Self) -> bool {
        self.bits & block.bits != 0 && self.first <= block.first
    }
}

impl Default for Zones {
    fn default() -> Self {
        Self::NONE
    }
}

/// Sweeps after which reachability counts as total. Each nested loop can take one more.
const SWEEP_BUDGET: usize = 12;
/// The most blocks in which an escape is placed exactly; in further ones it counts for the whole zone.
const EXACT_SITES: usize = 4;

/// The points after some instructions.
#[derive(Clone, Default)]
struct Region {
    zones: Zones,
    /// The first of the instructions in each of a few blocks.
    sites: SmallVec<Inst, EXACT_SITES>,
}

#[derive(Clone, Default)]
pub(super) struct Escapes {
    /// Where others may read the object.
    readable: Region,
    /// Where they may write it too.
    writable: Region,
    anywhere: bool,
    is_returned: bool,
}

/// What each block can reach, by index in the reverse post-order.
pub(super) struct Reach(Vec<Zones>);

impl Reach {
    fn new(env: Env, body: &Body, order: &DomTree) -> Self {
        let blocks = order.rpo();
        let everything = || Self(vec![Zones::ALL; blocks.len()]);
        // A second return from `setjmp` follows an edge that the graph does not show.
        if env.cx.mentions(Attr::ReturnsTwice) && calls_setjmp(env, body) {
            return everything();
        }
        let mut reach = Self(vec![Zones::NONE; blocks.len()]);
        for _ in 0..SWEEP_BUDGET {
            // Only what crosses a retreating edge comes too late for this sweep.
            let mut is_final = true;
            for (index, &block) in blocks.iter().enumerate().rev() {
                let onward = reach.0[index].union(reach.zone(index));
                for pred in body.preds(block).iter().filter_map(|&pred| position(order, pred)) {
                    let grown = reach.0[pred].union(onward);
                    is_final &= pred < index || grown == reach.0[pred];
                    reach.0[pred] = grown;
                }
            }
            if is_final {
                return reach;
            }
        }
        everything()
    }

    #[inline]
    fn zone(&self, index: usize) -> Zones {
        let shift = usize::BITS - ((self.0.len() - 1) / u128::BITS as usize).leading_zeros();
        Zones { bits: 1 << (index >> shift), first: index }
    }
}

fn calls_setjmp(env: Env, body: &Body) -> bool {
    let is_plain_call = |inst| body.opcode(inst).is_call() && body.intrinsic(inst).is_none();
    (1..body.inst_bound())
        .map(Inst::from_index)
        .any(|inst| is_plain_call(inst) && env.call_has(body, inst, Attr::ReturnsTwice))
}

#[inline]
fn position(order: &DomTree, block: Block) -> Option<usize> {
    order.is_reachable(block).then(|| order.rpo_index(block))
}

impl Region {
    fn add(&mut self, body: &Body, order: &DomTree, reach: &Reach, site: Inst) {
        let block = body.block_of(site);
        let Some(index) = position(order, block) else {
            self.zones = Zones::ALL;
            return;
        };
        self.zones = self.zones.union(reach.0[index]);
        if let Some(first) = self.sites.iter_mut().find(|first| body.block_of(**first) == block) {
            if body.comes_before(site, *first) {
                *first = site;
            }
        } else if self.sites.len() < EXACT_SITES {
            self.sites.push(site);
        } else {
            self.zones = self.zones.union(reach.zone(index));
        }
    }

    #[inline]
    fn contains(&self, body: &Body, zone: Zones, point: Inst, inclusive: bool) -> bool {
        let precedes = |&site: &Inst| {
            !body.is_placed(site)
                || body.block_of(site) == body.block_of(point)
                    && (body.comes_before(site, point) || inclusive && site == point)
        };
        self.zones.includes(zone) || self.sites.iter().any(precedes)
    }
}

impl AliasAnalysis<'_> {
    /// Whether `to` may run after `from`, in constant time.
    pub fn may_reach(&mut self, body: &Body, from: Inst, to: Inst) -> bool {
        self.follow_cfg(body);
        let order = &**self.order.get_or_insert_with(|| body.dominators().clone());
        let reach = self.reach.get_or_insert_with(|| Reach::new(self.env, body, order));
        let [start, end] = [from, to].map(|inst| position(order, body.block_of(inst)));
        let (Some(start), Some(end)) = (start, end) else { return true };
        start == end && body.comes_before(from, to) || reach.0[start].includes(reach.zone(end))
    }

    /// Call it after changing where one object escapes.
    pub fn forget_escapes_of(&mut self, object: Object) {
        if object.origin.is_local() {
            self.escape_index[object.value] = 0;
        }
    }

    /// Whether a pointer to the object may ever be stored, returned or kept by a callee.
    pub fn ever_escapes(&mut self, body: &Body, object: Object) -> bool {
        if !object.origin.is_local() {
            return true;
        }
        let index = self.escapes_of(body, object.value);
        self.escapes[index].anywhere || self.escapes[index].is_returned
    }

    /// What code that was not handed a pointer to a local object may do to it, when `point` is reached. With
    /// `inclusive`, an escape through `point` itself counts.
    #[inline]
    pub(super) fn exposure(&mut self, body: &Body, object: Value, point: Value, inclusive: bool) -> ModRef {
        // A load that is gone may have been replaced by the object itself.
        if point.as_inst().is_some_and(|point| !body.is_placed(point)) {
            return ModRef::READ_WRITE;
        }
        let index = self.escapes_of(body, object);
        let escapes = &self.escapes[index];
        if !escapes.anywhere {
            return ModRef::NONE;
        }
        let (Some(order), Some(reach)) = (&self.order, &self.reach) else { return ModRef::READ_WRITE };
        let point = point.as_inst();
        let Some((point, index)) = point.and_then(|point| Some((point, position(order, body.block_of(point))?))) else {
            return ModRef::READ_WRITE;
        };
        let zone = reach.zone(index);
        if escapes.writable.contains(body, zone, point, inclusive) {
            ModRef::READ_WRITE
        } else if escapes.readable.contains(body, zone, point, inclusive) {
            ModRef::READ
        } else {
            ModRef::NONE
        }
    }

    #[inline]
    fn escapes_of(&mut self, body: &Body, object: Value) -> usize {
        self.follow_cfg(body);
        match self.escape_index[object] as usize {
            known if known > self.stale_escapes => known - 1,
            _ => self.find_escapes(body, object),
        }
    }

    fn find_escapes(&mut self, body: &Body, object: Value) -> usize {
        let env = self.env;
        let mut escapes = Escapes::default();
        let mut sites: SmallVec<(Inst, bool), 8> = SmallVec::new();
        let is_complete = capture::walk_uses(env, body, object, |slot, captures| {
            let user = body.user(slot);
            // The result of a call is not traced back to its arguments, so being returned by one is an escape.
            let is_traced = !body.opcode(user).is_call() || capture::derived_from(body, user).is_some();
            let parts = if is_traced { captures.other() } else { captures.other() | captures.returned() };
            if body.opcode(user) == Opcode::Ret {
                escapes.is_returned = true;
            } else if parts.any_provenance() {
                sites.push((user, parts.contains(CaptureParts::PROVENANCE)));
            }
            true
        });
        // An object that was erased has lost its uses to another value.
        let is_complete = is_complete && object.as_inst().is_none_or(|inst| body.is_placed(inst));
        escapes.anywhere = !is_complete || !sites.is_empty();
        if !is_complete {
            escapes.writable.zones = Zones::ALL;
        } else if escapes.anywhere {
            let order = &**self.order.get_or_insert_with(|| body.dominators().clone());
            let reach = self.reach.get_or_insert_with(|| Reach::new(env, body, order));
            for (site, may_write) in sites {
                if may_write { &mut escapes.writable } else { &mut escapes.readable }.add(body, order, reach, site);
            }
        }
        self.escapes.push(escapes);
        self.escape_index[object] = self.escapes.len() as u32;
        self.escapes.len() - 1
    }
}
