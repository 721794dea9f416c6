//! Walking back from a load, over every path, to the accesses that say what it will give.

use ferropt_analysis::alias::{Location, Origin};
use ferropt_analysis::heap::initial_contents;
use ferropt_analysis::libfunc::Contents;
use ferropt_ir::{Block, Body, Inst, Intrinsic, Opcode, Ordering, Type, Value};
use ferropt_utils::merge;

use super::Walk;
use super::source::Source;
use crate::numbering::is_live;

/// The most work for one load. A block and a question to alias analysis each cost [`STEP`], any other access 1.
const SEARCH_BUDGET: i32 = 400 * STEP;
const STEP: i32 = 4;

/// What the accesses of one block say about a location.
pub enum Finding {
    Source(Source),
    /// The load that is being searched for, reached round a cycle.
    Itself,
    Clobbered,
    Untouched,
}

/// What is remembered of a load that the walk has passed, even if it was removed.
#[derive(Clone, Copy)]
pub struct PassedLoad {
    pub root: Value,
    pub pointer: Value,
    pub value: Value,
    pub is_atomic: bool,
}

impl PassedLoad {
    #[inline]
    pub fn of(body: &Body, load: Inst, root: Value) -> Self {
        let is_atomic = body.op(load).ordering() != Ordering::NotAtomic;
        Self { root, pointer: body.operand(load, 0), value: load.into(), is_atomic }
    }

    pub const NOT_YET: Self = Self { root: Value::NONE, pointer: Value::NONE, value: Value::NONE, is_atomic: false };
    /// One that no later load may get its value from.
    pub const USELESS: Self = Self { root: Value::FALSE, ..Self::NOT_YET };
}

/// The state of the search for one load. Its buffers are reused.
#[derive(Default)]
pub struct Search {
    budget: i32,
    /// Whether the load promises that its bytes never change.
    is_invariant: bool,
    /// The blocks whose end was reached, with the location as it is spelled there.
    reached: Vec<(Block, Location)>,
    /// Indices in `reached`; an entry counts only if the block there is its own.
    reached_index: ferropt_ir::IdMap<Block, u32>,
    /// The value at the end of some blocks. `None` stands for the value at the start of the join.
    pub found: Vec<(Block, Option<Source>)>,
}

impl Search {
    pub fn restart(&mut self, is_invariant: bool) {
        self.is_invariant = is_invariant;
        self.budget = SEARCH_BUDGET;
        self.reached.clear();
        self.found.clear();
    }

    pub fn is_exhausted(&self) -> bool {
        self.budget <= 0
    }

    /// Queues a block. Returns false if it was reached with another address: one phi cannot serve both.
    fn reach(&mut self, block: Block, location: Location) -> bool {
        let earlier = self.reached.get(self.reached_index[block] as usize).filter(|entry| entry.0 == block);
        if let Some((_, earlier)) = earlier {
            if earlier.address.distance_to(&location.address) != Some(0) {
                return false;
            } else if earlier.has_same_scopes(&location) || !location.has_crossed_cycle() {
                return true;
            }
        }
        self.reached_index[block] = self.reached.len() as u32;
        self.reached.push((block, location));
        true
    }
}

impl Walk<'_> {
    /// Whether every path to the end of `start` passes a source, or else the start of `join` with the location that
    /// it has there. If so, adds to `found`.
    pub(super) fn is_available(
        &mut self,
        body: &Body,
        load: Inst,
        start: (Block, Location),
        join: (Block, &Location),
    ) -> bool {
        let (first, found) = (self.search.reached.len(), self.search.found.len());
        let is_available = self.search.reach(start.0, start.1) && self.explore_from(body, load, first, join).is_some();
        if !is_available {
            self.search.reached.truncate(first);
            self.search.found.truncate(found);
            for (index, entry) in self.search.reached.iter().enumerate() {
                self.search.reached_index[entry.0] = index as u32;
            }
        }
        is_available
    }

    fn explore_from(&mut self, body: &Body, load: Inst, mut next: usize, join: (Block, &Location)) -> Option<()> {
        while let Some(&(block, location)) = self.search.reached.get(next) {
            next += 1;
            match self.scan(body, load, &location, block, self.ssa.range(block).end) {
                Finding::Clobbered => return None,
                Finding::Source(source) => self.search.found.push((block, Some(source))),
                Finding::Itself => self.search.found.push((block, None)),
                Finding::Untouched if block == join.0 => {
                    // What lies above the join was passed with scopes that may hold only until the cycle is closed.
                    let trusts_less = !location.has_same_scopes(join.1) && self.aa.has_varying_scopes(body, &location);
                    (location.address.distance_to(&join.1.address) == Some(0) && !trusts_less).then_some(())?;
                    self.search.found.push((block, None));
                }
                Finding::Untouched => {
                    self.search.budget -= body.preds(block).len() as i32;
                    (block != body.entry() && self.search.budget > 0).then_some(())?;
                    for &pred in body.preds(block) {
                        if self.is_edge_live(pred, block) {
                            let there = self.aa.translate(body, &location, pred, block)?;
                            self.search.reach(pred, there).then_some(())?;
                        }
                    }
                }
            }
        }
        Some(())
    }

    /// Looks at the accesses of a block before the index `end`, the last first.
    pub(super) fn scan(&mut self, body: &Body, load: Inst, location: &Location, block: Block, end: usize) -> Finding {
        let ty = body.ty(load);
        self.search.budget -= STEP;
        for index in (self.ssa.range(block).start..end).rev() {
            let access = self.ssa.all()[index];
            if !access.effect.writes() {
                self.search.budget -= 1;
                let root = self.loads[index].root;
                if (root == location.address.root || root == Value::NONE)
                    && let Some(finding) = self.consult_load(body, load, location, index)
                {
                    return finding;
                }
            } else if body.is_placed(access.inst) {
                self.search.budget -= STEP;
                if let Some(finding) = self.consult_writer(body, load, location, access.inst) {
                    return finding;
                }
            }
            if self.search.budget <= 0 {
                return Finding::Clobbered;
            }
        }
        let alloca = body.def(location.address.root, Opcode::Alloca);
        if alloca.is_some_and(|alloca| body.block_of(alloca) == block) && !self.search.is_invariant {
            return Finding::Source(Source::Stored(body.cx().undef(ty), 0));
        }
        Finding::Untouched
    }

    fn consult_load(&mut self, body: &Body, load: Inst, location: &Location, index: usize) -> Option<Finding> {
        let (other, mut passed) = (self.ssa.all()[index].inst, self.loads[index]);
        if passed.root == Value::NONE {
            (body.opcode(other) == Opcode::Load).then_some(())?;
            passed = PassedLoad::of(body, other, passed.root);
        }
        (is_live(body, passed.pointer) && is_live(body, passed.value)).then_some(())?;
        let offset = self.aa.address(body, passed.pointer).distance_to(&location.address)?;
        if other == load {
            return (offset == 0).then_some(Finding::Itself);
        }
        (passed.is_atomic || body.op(load).is_simple()).then_some(())?;
        if body.opcode(other) == Opcode::Load && !merge::can_serve_load(body, other, body.ty(load)) {
            return None;
        }
        Some(Finding::Source(match Source::within(body, passed.value, offset, body.ty(load))? {
            Source::Stored(value, offset) if let Some(loaded) = body.def(value, Opcode::Load) => {
                Source::Loaded(loaded, offset)
            }
            source => source,
        }))
    }

    /// `None` if the writer leaves the location alone.
    #[inline]
    fn consult_writer(&mut self, body: &Body, load: Inst, location: &Location, writer: Inst) -> Option<Finding> {
        let is_clobber = self.aa.may_write(body, writer, location);
        // A location that never changes has no clobber, but may still have a source.
        if !(is_clobber || self.search.is_invariant && body.opcode(writer) == Opcode::Store) {
            return None;
        }
        let source = self.written_source(body, writer, location, body.ty(load), !body.op(load).is_simple());
        source.map(Finding::Source).or(is_clobber.then_some(Finding::Clobbered))
    }

    fn written_source(
        &mut self,
        body: &Body,
        writer: Inst,
        location: &Location,
        ty: Type,
        needs_atomic: bool,
    ) -> Option<Source> {
        let (env, op) = (self.values.env, body.op(writer));
        let undefined = || Source::Stored(env.cx.undef(ty), 0);
        if location.object().origin == Origin::Allocation && location.address.root == writer.into() {
            return match initial_contents(env, body, writer)? {
                Contents::Undefined => Some(undefined()),
                Contents::Zeroed => Source::filled(body, env.cx.zero(Type::I8), ty),
                _ => None,
            };
        } else if op.intrinsic() == Some(Intrinsic::LifetimeStart) {
            return (body.arg(writer, 0) == location.address.root).then(undefined);
        } else if op.opcode == Opcode::Load {
            let offset = self.aa.location(body, writer).address.distance_to(&location.address)?;
            return (offset == 0 && op.ty == ty && !op.is_volatile()).then_some(Source::Loaded(writer, 0));
        }
        let written = self.aa.written_by(body, writer)?;
        let offset = written.address.distance_to(&location.address)?;
        if op.opcode == Opcode::Store {
            let is_atomic_enough = !needs_atomic || op.ordering() != Ordering::NotAtomic;
            return Source::within(body, body.operand(writer, 0), offset, ty).filter(|_| is_atomic_enough);
        }
        let end = u64::try_from(offset).ok()?.checked_add(location.size.exact()?)?;
        if needs_atomic || end > written.size.exact()? {
            None
        } else if op.intrinsic()?.is_memset() {
            Source::filled(body, body.arg(writer, 1), ty)
        } else {
            Source::in_constant(env, body, body.arg(writer, 1), offset, ty)
        }
    }
}
