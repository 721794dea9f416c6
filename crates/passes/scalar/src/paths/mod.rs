//! The range of a value at a point or on an edge, given the branches that lead there.
//!
//! It is the range of its definition, narrowed by the tests of it on every path. Definitions are evaluated on demand
//! and remembered. The tests are found through the value's uses, so one that is never tested costs no search. A
//! pointer has a range of one bit: 0 for null, and 1 for any other.
//!
//! `None` stands for the full range. An empty range means that the value is poison, or the point never reached.

mod regions;

use ferropt_ir::range::Range;
use ferropt_ir::{ApInt, Block, Body, DomTree, Env, Flags, Inst, Op, Opcode, Pred, Type, Value, ValueMap};
use smallvec::SmallVec;

use ferropt_analysis::Query;
use ferropt_analysis::facts::range_of_op;
use ferropt_analysis::query::checked_operation;

pub use self::regions::branches_on;

/// The definitions that one question may visit, with a dominator tree and without.
const STEP_BUDGET: [u32; 2] = [32, 6];
/// The blocks that one search for tests may pass.
const WALK_BUDGET: usize = 16;
const PHI_BUDGET: usize = 16;

/// What [`Paths`] has found. It stays true as long as no edit adds a path.
#[derive(Default)]
pub struct RangeCache {
    /// Indices into `entries`, which count only if the entry there is for the same value.
    slots: ValueMap<u32>,
    entries: Vec<Entry>,
    sites: Vec<Inst>,
}

struct Entry {
    value: Value,
    /// Set to the full range while it is being worked out, which cuts cycles.
    defined: Option<Option<Range>>,
    /// In [`RangeCache::sites`]: the branches, assumptions and accesses that tell something about it.
    sites: std::ops::Range<usize>,
    /// It has too many uses for `sites` to be complete.
    is_crowded: bool,
}

impl Entry {
    fn is_tested(&self) -> bool {
        self.is_crowded || !self.sites.is_empty()
    }
}

impl RangeCache {
    /// Has the definition of a value evaluated again, for when it may have become narrower.
    pub fn forget(&mut self, value: Value) {
        if let Some(entry) = self.entries.get_mut(self.slots[value] as usize).filter(|entry| entry.value == value) {
            entry.value = Value::NONE;
        }
    }

    /// In constant time.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.sites.clear();
    }
}

/// Asks about scalar integers and pointers. Without a dominator tree, only nearby tests are seen.
pub struct Paths<'a> {
    env: Env<'a>,
    body: &'a Body,
    dom: Option<&'a DomTree>,
    cache: &'a mut RangeCache,
    steps: u32,
    /// The one value for which tests that do not dominate are searched, path by path.
    subject: Value,
}

/// The blocks that a search has passed, with what holds at their start.
type Visited = SmallVec<(Block, Option<Range>), 8>;

fn both(first: Option<Range>, second: Option<Range>) -> Option<Range> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.intersect(&second)),
        (first, second) => first.or(second),
    }
}

fn bit(value: bool) -> Range {
    Range::single(ApInt::from_bool(value))
}

fn width_of(ty: Type) -> Option<u32> {
    if ty.is_ptr() { Some(1) } else { ty.int_width() }
}

impl<'a> Paths<'a> {
    pub fn new(env: Env<'a>, body: &'a Body, dom: Option<&'a DomTree>, cache: &'a mut RangeCache) -> Self {
        Self { env, body, dom, cache, steps: 0, subject: Value::NONE }
    }

    fn start(&mut self, subject: Value) {
        (self.steps, self.subject) = (0, subject);
    }

    /// Just before an instruction.
    pub fn range_at(&mut self, value: Value, point: Inst) -> Option<Range> {
        self.start(value);
        self.at(value, point)
    }

    /// Like [`Paths::range_at`] but cheaper: only tests that dominate the point count.
    #[inline]
    pub fn rough_range_at(&mut self, value: Value, point: Inst) -> Option<Range> {
        self.start(Value::NONE);
        self.at(value, point)
    }

    /// `value` must be available at the end of `from`.
    pub fn range_on_edge(&mut self, value: Value, from: Block, to: Block) -> Option<Range> {
        self.start(value);
        self.on_edge(value, from, to)
    }

    /// The range of an operand of `inst` whenever the result matters: only an arm of a select may use that.
    pub fn range_where_used(&mut self, value: Value, inst: Inst) -> Option<Range> {
        self.start(Value::NONE);
        let body = self.body;
        let Some(slot) = body.single_use(inst) else { return self.at(value, inst) };
        let (user, index) = (body.user(slot), body.operand_index(slot));
        match body.opcode(user) {
            Opcode::Select
                if index != 0
                    && body.block_of(user) == body.block_of(inst)
                    && body.ty(body.operand(user, 0)) == Type::I1 =>
            {
                let condition = body.operand(user, 0);
                self.at_given(value, inst, |paths, subject| {
                    paths
                        .region(subject, condition, index == 1, user, 0)
                        .filter(|_| paths.query().never_undef(condition))
                })
            }
            _ => self.at(value, inst),
        }
    }

    /// The constant that a value of this type and range is, if any.
    pub fn constant(&self, ty: Type, range: Option<Range>) -> Option<Value> {
        let only = range?.as_single()?.clone();
        if ty.is_ptr() { only.is_zero().then(|| self.env.cx.zero(ty)) } else { Some(self.env.cx.ap_int(ty, only)) }
    }

    /// The result of an `icmp` before `point`; with `towards`, on the edge from that terminator to that block.
    pub fn compare(
        &mut self,
        pred: Pred,
        left: Value,
        right: Value,
        point: Inst,
        towards: Option<Block>,
    ) -> Option<bool> {
        let ty = self.body.ty(left);
        let width = width_of(ty)?;
        if ty.is_ptr() && !(pred.is_equality() && (self.env.cx.is_zero(left) || self.env.cx.is_zero(right))) {
            return None;
        }
        let mut range = |value| match towards {
            Some(to) => self.range_on_edge(value, self.body.block_of(point), to),
            None => self.range_at(value, point),
        };
        // A comparison of an unknown value with a constant is decided only at the extremes, which others fold.
        let left = range(left);
        if left.is_none() && (right.is_const() || pred.is_equality()) {
            return None;
        }
        let right = range(right);
        left.as_ref().or(right.as_ref())?;
        left.unwrap_or_else(|| Range::full(width)).compare(pred, &right.unwrap_or_else(|| Range::full(width)))
    }

    /// Whether something in another block may tell about a value, or about what it was converted from.
    pub fn is_tested_outside(&mut self, value: Value, block: Block) -> bool {
        [value]
            .into_iter()
            .chain(self.conversion(value).map(|conversion| conversion.1))
            .filter(|value| value.is_local())
            .any(|value| {
                let entry = self.entry(value);
                let Entry { ref sites, is_crowded, .. } = self.cache.entries[entry];
                is_crowded
                    || self.cache.sites[sites.clone()]
                        .iter()
                        .any(|site| !self.body.is_placed(*site) || self.body.block_of(*site) != block)
            })
    }

    fn is_tested(&mut self, value: Value) -> bool {
        value.is_local() && {
            let entry = self.entry(value);
            self.cache.entries[entry].is_tested()
        }
    }

    fn query(&self) -> Query<'a> {
        Query::new(self.env, self.body)
    }

    fn take_step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= STEP_BUDGET[usize::from(self.dom.is_none())]).then_some(())
    }

    #[inline]
    fn entry(&mut self, value: Value) -> usize {
        let cache = &mut *self.cache;
        let slot = cache.slots[value] as usize;
        if cache.entries.get(slot).is_some_and(|entry| entry.value == value) {
            return slot;
        }
        let first = cache.sites.len();
        let is_crowded = !regions::collect_sites(self.body, value, &mut cache.sites);
        cache.slots[value] = cache.entries.len() as u32;
        cache.entries.push(Entry { value, defined: None, sites: first..cache.sites.len(), is_crowded });
        cache.entries.len() - 1
    }

    fn at(&mut self, value: Value, point: Inst) -> Option<Range> {
        let ty = self.body.ty(value);
        if !value.is_local() {
            return match self.env.cx.as_int(value) {
                Some(number) => Some(Range::single(number)),
                None if self.env.cx.is_poison(value) => width_of(ty).map(Range::empty),
                None if ty.is_ptr() && self.env.cx.is_zero(value) => Some(bit(false)),
                None => (ty.is_ptr() && !self.env.cx.is_undef_or_poison(value) && self.query().is_non_zero(value))
                    .then(|| bit(true)),
            };
        }
        width_of(ty)?;
        // The commonest case: something is loaded, and used once.
        if self.body.def(value, Opcode::Load).is_some()
            && self.body.single_use(value).is_some_and(|slot| self.body.user(slot) == point)
        {
            return self.declared(value);
        }
        let entry = self.entry(value);
        let defined = match &self.cache.entries[entry].defined {
            Some(known) => known.clone(),
            None => {
                self.take_step()?;
                self.cache.entries[entry].defined = Some(None);
                let range = self.define(value).filter(|range| !range.is_full());
                self.cache.entries[entry].defined.insert(range).clone()
            }
        };
        if defined.as_ref().is_some_and(|range| range.as_single().is_some()) {
            return defined;
        }
        let is_earlier = |inst: Inst| self.body.block_of(inst) != self.body.block_of(point);
        let mut known = defined;
        if let Some((inst, source)) = self.conversion(value).filter(|conversion| is_earlier(conversion.0))
            && self.is_tested(source)
            && self.take_step().is_some()
        {
            let subject = self.subject;
            self.subject = if subject == value { source } else { subject };
            known = both(known, self.transfer(inst, |paths, operand| paths.at(operand, point)));
            self.subject = subject;
        }
        if self.cache.entries[entry].is_tested() { both(known, self.narrowed(value, entry, point)) } else { known }
    }

    /// An instruction with one variable operand, and that operand: a later test of it tells about the result too.
    fn conversion(&self, value: Value) -> Option<(Inst, Value)> {
        let inst = value.as_inst()?;
        match (self.body.opcode(inst), self.body.operands(inst)) {
            (Opcode::ZExt | Opcode::SExt | Opcode::Trunc, &[source]) => Some((inst, source)),
            (opcode, &[source, other]) if opcode.is_int_binary() && other.is_const() => Some((inst, source)),
            _ => None,
        }
    }

    fn on_edge(&mut self, value: Value, from: Block, to: Block) -> Option<Range> {
        self.at_given(value, self.body.terminator(from), |paths, subject| paths.edge_region(subject, from, to))
    }

    /// The range at a point, given one more fact, which `region` states for any value.
    fn at_given(
        &mut self,
        value: Value,
        point: Inst,
        region: impl Fn(&mut Self, Value) -> Option<Range>,
    ) -> Option<Range> {
        let known = self.at(value, point);
        if !value.is_local() || width_of(self.body.ty(value)).is_none() {
            return known;
        }
        let from_source = self.conversion(value).and_then(|(inst, source)| {
            let region = region(self, source)?;
            self.transfer(inst, |paths, operand| {
                both(paths.at(operand, point), (operand == source).then(|| region.clone()))
            })
        });
        both(both(known, from_source), region(self, value))
    }

    fn in_arm(&mut self, value: Value, select: Inst, outcome: bool) -> Option<Range> {
        let condition = self.body.operand(select, 0);
        self.at_given(value, select, |paths, subject| {
            paths.region(subject, condition, outcome, select, 0).filter(|_| paths.query().never_undef(condition))
        })
    }

    fn transfer(&mut self, inst: Inst, mut range: impl FnMut(&mut Self, Value) -> Option<Range>) -> Option<Range> {
        use Opcode::*;
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        match op.opcode {
            // These give any result if their first operand may be anything.
            Add | Sub | Xor | Mul | Shl | Trunc if !op.has(Flags::NUW) && operands[0].is_local() => {
                let first = range(self, operands[0])?;
                self.apply(op, operands, |paths, operand| {
                    if operand == operands[0] { Some(first.clone()) } else { range(paths, operand) }
                })
            }
            ICmp | FCmp => None,
            _ => self.apply(op, operands, range),
        }
    }

    /// The result of an integer operation, given the ranges of its operands.
    fn apply(
        &mut self,
        op: Op,
        operands: &[Value],
        mut range: impl FnMut(&mut Self, Value) -> Option<Range>,
    ) -> Option<Range> {
        range_of_op(self.env.cx, op, operands, |operand| {
            let known = range(self, operand).filter(|range| !range.is_empty());
            known.unwrap_or_else(|| Range::full(self.body.ty(operand).int_width().unwrap_or(1)))
        })
    }

    #[inline]
    fn declared(&self, value: Value) -> Option<Range> {
        let is_pointer = self.body.ty(value).is_ptr();
        if self.body.def(value, Opcode::Load).is_some_and(|load| self.body.metadata(load).is_empty()) {
            return None;
        }
        if is_pointer { self.query().is_non_zero(value).then(|| bit(true)) } else { self.query().declared_range(value) }
    }

    fn define(&mut self, value: Value) -> Option<Range> {
        let (body, query) = (self.body, self.query());
        let is_pointer = body.ty(value).is_ptr();
        let Some(inst) = value.as_inst() else { return self.declared(value) };
        match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Phi, entries) if entries.len() <= 2 * PHI_BUDGET => {
                let mut range = Range::empty(width_of(body.ty(value))?);
                for (incoming, pred) in body.incoming(inst).filter(|entry| entry.0 != value) {
                    range = Some(range.union(&self.on_edge(incoming, pred, body.block_of(inst))?))
                        .filter(|range| !range.is_full())?;
                }
                Some(range)
            }
            (Opcode::Select, &[_, if_true, if_false]) => {
                if let Some((intrinsic, left, right)) = query.min_max(value).filter(|_| !is_pointer) {
                    let op = Op::call(Type::VOID, body.ty(value)).with_intrinsic(Some(intrinsic));
                    return self.apply(op, &[Value::NONE, left, right], |paths, operand| paths.at(operand, inst));
                }
                Some(self.in_arm(if_true, inst, true)?.union(&self.in_arm(if_false, inst, false)?))
            }
            (Opcode::Gep, &[base, ..])
                if body.op(inst).has(Flags::INBOUNDS) && !self.env.is_null_valid(body.ty(value).address_space()?) =>
            {
                self.at(base, inst).filter(|range| !range.contains_zero())
            }
            (Opcode::Freeze, &[source]) if self.dom.is_some() && query.never_undef_or_poison(source) => {
                self.at(source, inst)
            }
            (Opcode::ExtractValue, &[pair, index]) if self.env.cx.is_zero(index) => {
                let (intrinsic, args) = query.intrinsic(pair)?;
                let op = Op::new(checked_operation(intrinsic)?.0, body.ty(value));
                self.apply(op, args, |paths, operand| paths.at(operand, inst))
            }
            (Opcode::Load | Opcode::Invoke, _) => self.declared(value),
            _ if is_pointer => self.declared(value),
            (Opcode::Call, _) => {
                both(self.declared(value), self.transfer(inst, |paths, operand| paths.at(operand, inst)))
            }
            _ => self.transfer(inst, |paths, operand| paths.at(operand, inst)),
        }
    }

    /// What the tests on the way to `point` say.
    fn narrowed(&mut self, value: Value, entry: usize, point: Inst) -> Option<Range> {
        let (body, block) = (self.body, self.body.block_of(point));
        let Entry { ref sites, is_crowded, .. } = self.cache.entries[entry];
        let (mut known, mut is_open, mut first_rank) = (None, is_crowded, usize::MAX);
        for index in sites.clone() {
            let site = self.cache.sites[index];
            let Some(home) = body.is_placed(site).then(|| body.block_of(site)) else { continue };
            let is_branch = body.opcode(site).is_terminator();
            match self.dom {
                _ if home == block => {
                    if !is_branch && body.comes_before(site, point) {
                        known = both(known, self.site_region(value, site));
                    }
                }
                None => is_open = true,
                Some(dom) if dom.rpo_index(home) > dom.rpo_index(block) || !dom.is_reachable(home) => {}
                Some(dom) if !is_branch && dom.dominates(home, block) => {
                    known = both(known, self.site_region(value, site))
                }
                Some(dom) => {
                    let is_gate = |to: &Block| dom.dominates(*to, block) && body.single_pred(*to).is_some();
                    let is_entrance = |to: &Block| dom.edge_dominates(body, home, *to, block);
                    let gates =
                        || body.successors(home).take(regions::CASE_BUDGET).find(|to| is_gate(to) || is_entrance(to));
                    match (is_branch && dom.dominates(home, block)).then(gates).flatten() {
                        Some(to) => known = both(known, self.edge_region(value, home, to)),
                        None => (is_open, first_rank) = (true, first_rank.min(dom.rpo_index(home))),
                    }
                }
            }
        }
        if is_open && value == self.subject {
            let first_rank = if is_crowded || self.dom.is_none() { 0 } else { first_rank };
            known = both(known, self.walk(value, entry, block, first_rank, &mut Visited::new()));
        }
        known
    }

    /// What all paths to the start of a block say. No test lies before `first_rank` in the reverse post-order.
    fn walk(
        &mut self,
        value: Value,
        entry: usize,
        block: Block,
        first_rank: usize,
        visited: &mut Visited,
    ) -> Option<Range> {
        let body = self.body;
        if let Some(seen) = visited.iter().find(|seen| seen.0 == block) {
            return seen.1.clone();
        }
        if visited.len() == WALK_BUDGET
            || body.preds(block).len() > PHI_BUDGET
            || value.as_inst().is_some_and(|inst| body.block_of(inst) == block)
            || self.dom.is_some_and(|dom| dom.rpo_index(block) <= first_rank)
        {
            return None;
        }
        let slot = visited.len();
        visited.push((block, None));
        let mut range: Option<Range> = None;
        // A path that goes round a loop entered it first, and the value has not changed since.
        let dom = self.dom;
        for &pred in body.preds(block).iter().filter(|pred| !dom.is_some_and(|dom| dom.dominates(block, **pred))) {
            let mut arriving = self.edge_region(value, pred, block);
            for index in self.cache.entries[entry].sites.clone() {
                let site = self.cache.sites[index];
                if !body.opcode(site).is_terminator() && body.is_placed(site) && body.block_of(site) == pred {
                    arriving = both(arriving, self.site_region(value, site));
                }
            }
            if arriving.as_ref().is_none_or(|range| range.as_single().is_none()) || body.preds(block).len() > 1 {
                arriving = both(arriving, self.walk(value, entry, pred, first_rank, visited));
            }
            let arriving = arriving?;
            range = Some(
                Some(range.map_or_else(|| arriving.clone(), |range| range.union(&arriving)))
                    .filter(|range| !range.is_full())?,
            );
        }
        visited[slot].1.clone_from(&range);
        range
    }
}
