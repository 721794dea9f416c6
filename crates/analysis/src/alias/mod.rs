//! Whether two accesses can touch the same bytes, and what an instruction may do to some bytes.
//!
//! Each pointer is traced once, to an [`Address`]: a root plus a linear sum, inside an [`Object`]. Two addresses with
//! one root are compared by arithmetic, others by where their objects come from and whether those have escaped, and
//! what is left by the promises in metadata. Nothing recurses at query time.
//!
//! An SSA value stands for one number only within one iteration of a cycle. To compare accesses of different
//! iterations, ask with [`Location::across`].

mod address;
mod effects;
mod escape;
mod location;
mod object;
mod tags;

use std::sync::Arc;

use ferropt_ir::{Block, Body, DomTree, Env, IdMap, Inst, Intrinsic, Md, MdKind, MdSet, Type, Value, ValueMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::address::Address;
use self::address::{Extension, Term};
pub use self::effects::any_effect;
pub use self::location::{Location, Size};
pub use self::object::{Object, Origin};
use crate::Query;

/// The slots of the cache of verdicts on pairs of attachments.
const TAG_CACHE: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Alias {
    No,
    May,
    /// They may overlap, and the second starts so many bytes after the first.
    At(i64),
}

#[derive(Clone, Copy, Default)]
struct TagVerdict {
    key: (MdSet, MdSet, Option<Block>),
    are_disjoint: bool,
}

/// The caches for one body. They start empty, and stay right while instructions are erased or replaced by equal
/// values, and when the CFG changes. After other edits, see [`Self::forget_escapes`] and [`Self::forget_addresses`].
pub struct AliasAnalysis<'m> {
    env: Env<'m>,
    /// Of address space 0.
    index_width: u32,
    /// Indices in `addresses`, plus one. Those up to `stale_addresses` are forgotten.
    address_index: ValueMap<u32>,
    addresses: Vec<Address>,
    stale_addresses: usize,
    /// Likewise for `escapes`.
    escape_index: ValueMap<u32>,
    escapes: Vec<escape::Escapes>,
    stale_escapes: usize,
    choices: FxHashMap<Value, object::Choices>,
    tag_verdicts: Vec<TagVerdict>,
    calls: IdMap<Inst, Option<effects::CallSummary>>,
    /// The CFG that the fields below describe; `None` while it is pinned.
    cfg_version: Option<u64>,
    order: Option<Arc<DomTree>>,
    reach: Option<escape::Reach>,
    /// For each declared alias scope, the last declaration's index in the reverse post-order.
    scope_ranks: Option<FxHashMap<Md, usize>>,
}

impl<'m> AliasAnalysis<'m> {
    pub fn new(env: Env<'m>) -> Self {
        Self {
            env,
            index_width: env.cx.index_width(Type::PTR),
            address_index: ValueMap::default(),
            addresses: Vec::new(),
            stale_addresses: 0,
            escape_index: ValueMap::default(),
            escapes: Vec::new(),
            stale_escapes: 0,
            choices: FxHashMap::default(),
            tag_verdicts: Vec::new(),
            calls: IdMap::default(),
            cfg_version: Some(0),
            order: None,
            reach: None,
            scope_ranks: None,
        }
    }

    /// For a pass that adds blocks as it goes, but no path between the blocks of `order`.
    pub fn with_fixed_order(env: Env<'m>, order: Arc<DomTree>) -> Self {
        Self { cfg_version: None, order: Some(order), ..Self::new(env) }
    }

    pub fn env(&self) -> Env<'m> {
        self.env
    }

    /// Call it after letting a pointer escape in a new place, or earlier than before. It takes constant time.
    pub fn forget_escapes(&mut self) {
        self.stale_escapes = self.escapes.len();
    }

    /// Call it after dropping a flag from address arithmetic, or changing what a pointer points to. It takes constant
    /// time.
    pub fn forget_addresses(&mut self) {
        self.stale_addresses = self.addresses.len();
    }

    pub fn forget(&mut self) {
        self.forget_escapes();
        self.forget_addresses();
    }

    #[inline]
    pub fn alias(&mut self, body: &Body, a: &Location, b: &Location) -> Alias {
        if a.address.root == b.address.root {
            let verdict = self.compare_offsets(body, a, b);
            if verdict != Alias::May {
                return verdict;
            }
        } else if self.are_distinct(body, a.object(), b.object())
            || self.is_too_large(body, a, b)
            || self.is_too_large(body, b, a)
        {
            return Alias::No;
        }
        let across = self.outermost(body, a.scopes_across, b.scopes_across);
        if self.are_tags_disjoint(body, a.tags, b.tags, across) { Alias::No } else { Alias::May }
    }

    #[inline]
    pub fn may_alias(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        self.alias(body, a, b) != Alias::No
    }

    /// How many bytes after `a` the location `b` starts, if that is known.
    #[inline]
    pub fn distance(&mut self, body: &Body, a: &Location, b: &Location) -> Option<i64> {
        let distance = a.address.distance_to(&b.address)?;
        let across = self.outermost(body, a.address_across, b.address_across);
        (across.is_none() || a.address.variables().all(|value| self.is_stable(body, value, across))).then_some(distance)
    }

    /// Whether both addresses are offsets from one pointer.
    pub fn has_same_root(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        let across = self.outermost(body, a.address_across, b.address_across);
        a.address.root == b.address.root && self.is_stable(body, a.address.root, across)
    }

    /// Whether nothing can write the location while the function runs.
    #[inline]
    pub fn is_constant(&mut self, location: &Location) -> bool {
        self.is_immutable(location.object())
            || !location.tags.is_empty() && tags::promise_constant(self.env.cx, location.tags)
    }

    /// Whether `access` cannot lie in the object of `other`, which is another one or smaller.
    #[inline]
    fn is_too_large(&self, body: &Body, access: &Location, other: &Location) -> bool {
        let object = other.object();
        matches!(object.origin, Origin::Alloca | Origin::Global)
            && object != access.object()
            && access.size.exact().is_some_and(|bytes| {
                bytes > 1 && Query::new(self.env, body).object_size(object.value).is_some_and(|size| size < bytes)
            })
    }

    /// For two locations with one root.
    #[inline]
    fn compare_offsets(&mut self, body: &Body, a: &Location, b: &Location) -> Alias {
        if a.size == Size::Anywhere || b.size == Size::Anywhere {
            return Alias::May;
        }
        let Some(distance) = self.distance(body, a, b) else {
            return if self.are_sums_apart(body, a, b) { Alias::No } else { Alias::May };
        };
        let lower = if distance >= 0 { a } else { b };
        let is_apart = lower.size.limit().is_some_and(|bytes| bytes <= distance.unsigned_abs());
        if is_apart || a.size == Size::Exact(0) || b.size == Size::Exact(0) { Alias::No } else { Alias::At(distance) }
    }

    /// Whether `b - a`, which has variables, always keeps the two apart: by its remainder, or by its range.
    fn are_sums_apart(&mut self, body: &Body, a: &Location, b: &Location) -> bool {
        let across = self.outermost(body, a.address_across, b.address_across);
        let (a_size, b_size) = (a.size.limit().map(i128::from), b.size.limit().map(i128::from));
        let (a, b) = (&a.address, &b.address);
        if !self.is_stable(body, a.root, across) {
            return false;
        }
        let mut terms: SmallVec<(Term, i128), 4> = b.terms().iter().map(|term| (*term, term.scale.into())).collect();
        let from_b = terms.len();
        for term in a.terms() {
            let twin = terms[..from_b].iter_mut().find(|(other, _)| other.has_same_variable(term));
            match twin.filter(|_| self.is_stable(body, term.value, across)) {
                Some((_, scale)) => *scale -= i128::from(term.scale),
                None => terms.push((*term, -i128::from(term.scale))),
            }
        }
        terms.retain(|(_, scale)| *scale != 0);
        let constant = i128::from(b.offset) - i128::from(a.offset);
        let is_exact = a.is_exact && b.is_exact;

        let mut stride = terms.iter().fold(0, |stride, (_, scale)| gcd(stride, scale.unsigned_abs() as u64));
        if !is_exact {
            // Only powers of two survive wrapping around.
            stride = stride.isolate_lowest_one().min(1 << (a.width - 1));
        }
        if let (Some(a_size), Some(b_size), 2..) = (a_size, b_size, stride) {
            let remainder = constant.rem_euclid(stride.into());
            if remainder >= a_size && i128::from(stride) - remainder >= b_size {
                return true;
            }
        }

        let [(term, scale)] = terms[..] else { return false };
        let (least, most) = self.bounds(body, term);
        let (least, most) = if scale > 0 { (least * scale, most * scale) } else { (most * scale, least * scale) };
        let (least, most) = (constant + least, constant + most);
        (is_exact || least.abs().max(most.abs()) < 1 << (a.width - 1))
            && (a_size.is_some_and(|size| least >= size) || b_size.is_some_and(|size| most + size <= 0))
    }

    fn bounds(&self, body: &Body, term: Term) -> (i128, i128) {
        let range = Query::new(self.env, body).range(term.value);
        let bounds = if term.extension == Extension::Unsigned {
            range.umin().to_u64().map(i128::from).zip(range.umax().to_u64().map(i128::from))
        } else {
            range.smin().to_i64().map(i128::from).zip(range.smax().to_i64().map(i128::from))
        };
        let (least, most) = bounds.unwrap_or((i64::MIN.into(), u64::MAX.into()));
        (if term.is_non_negative { least.max(0) } else { least }, most)
    }

    #[inline]
    fn are_tags_disjoint(&mut self, body: &Body, a: MdSet, b: MdSet, across: Option<Block>) -> bool {
        if a.is_empty() || b.is_empty() {
            return false;
        }
        let slot = (a.index() * 31 + b.index()) % TAG_CACHE;
        match self.tag_verdicts.get(slot) {
            Some(verdict) if verdict.key == (a, b, across) && across.is_none_or(|_| self.is_cfg_current(body)) => {
                verdict.are_disjoint
            }
            _ => self.judge_tags(body, (a, b, across), slot),
        }
    }

    fn judge_tags(&mut self, body: &Body, key: (MdSet, MdSet, Option<Block>), slot: usize) -> bool {
        let (cx, (a, b, across)) = (self.env.cx, key);
        let has_scopes = |tags| cx.attachment(tags, MdKind::ALIAS_SCOPE).is_some();
        let are_disjoint = match across.filter(|_| has_scopes(a) || has_scopes(b)) {
            None => tags::are_disjoint(cx, a, b, |_| true),
            Some(header) => tags::are_disjoint(cx, a, b, self.stable_scopes(body, header)),
        };
        self.tag_verdicts.resize(TAG_CACHE, TagVerdict::default());
        self.tag_verdicts[slot] = TagVerdict { key, are_disjoint };
        are_disjoint
    }

    /// Whether some alias scope of the location stopped counting when it crossed a cycle.
    pub fn has_varying_scopes(&mut self, body: &Body, location: &Location) -> bool {
        let cx = self.env.cx;
        let lists = [MdKind::ALIAS_SCOPE, MdKind::NOALIAS].map(|kind| cx.attachment(location.tags, kind));
        location.scopes_across.filter(|_| lists != [None; 2]).is_some_and(|header| {
            let is_stable = self.stable_scopes(body, header);
            !lists.into_iter().flatten().flat_map(|list| cx.md_operands(list)).all(|&scope| is_stable(scope))
        })
    }

    /// Accepts the scopes that are not declared anew while control goes round cycles from `header` on.
    fn stable_scopes(&mut self, body: &Body, header: Block) -> impl Fn(Md) -> bool {
        let order = self.order(body).clone();
        let ranks = &*self.scope_ranks.get_or_insert_with(|| scope_ranks(body, &order));
        let limit = order.rpo_index(header);
        move |scope| ranks.get(&scope).is_none_or(|&rank| rank < limit)
    }

    #[inline]
    fn is_cfg_current(&self, body: &Body) -> bool {
        self.cfg_version.is_none_or(|version| version == body.cfg_version())
    }

    #[inline]
    fn follow_cfg(&mut self, body: &Body) {
        if !self.is_cfg_current(body) {
            self.cfg_version = Some(body.cfg_version());
            (self.order, self.reach, self.scope_ranks) = (None, None, None);
            self.tag_verdicts.clear();
            self.forget_escapes();
        }
    }

    #[inline]
    fn order(&mut self, body: &Body) -> &Arc<DomTree> {
        self.follow_cfg(body);
        self.order.get_or_insert_with(|| body.dominators().clone())
    }

    #[inline]
    fn is_retreating(&mut self, body: &Body, from: Block, to: Block) -> bool {
        let order = self.order(body);
        order.has_cycles() && order.rpo_index(from) >= order.rpo_index(to)
    }

    #[inline]
    fn outermost(&mut self, body: &Body, a: Option<Block>, b: Option<Block>) -> Option<Block> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        let order = self.order(body);
        Some(if order.rpo_index(a) <= order.rpo_index(b) { a } else { b })
    }

    /// Whether a value stays the same while control goes round cycles that start no earlier than `header`.
    #[inline]
    fn is_stable(&mut self, body: &Body, value: Value, header: Option<Block>) -> bool {
        let (Some(inst), Some(header)) = (value.as_inst(), header) else { return true };
        let order = self.order(body);
        body.is_placed(inst) && rank(order, body.block_of(inst)) < order.rpo_index(header)
    }
}

#[inline]
fn rank(order: &DomTree, block: Block) -> usize {
    if order.is_reachable(block) { order.rpo_index(block) } else { usize::MAX }
}

fn scope_ranks(body: &Body, order: &DomTree) -> FxHashMap<Md, usize> {
    let mut ranks = FxHashMap::default();
    for declaration in body.calls().filter(|&inst| body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl)) {
        for &scope in body.arg(declaration, 0).as_metadata().map_or(&[][..], |list| body.cx().md_operands(list)) {
            let latest = ranks.entry(scope).or_insert(0);
            *latest = rank(order, body.block_of(declaration)).max(*latest);
        }
    }
    ranks
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
