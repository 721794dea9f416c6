//! Scalar evolution: integers and addresses as polynomials in the iteration numbers of their loops.
//!
//! An [`Expr`] is a polynomial over the true integers, with no type and no flags. Its [`Atom`]s are opaque values,
//! iteration numbers and a few non-linear operations. A value is related to a polynomial in one of two ways:
//!
//! - [`Scev::of`] gives one that it equals modulo 2^width. A counter from `s` in steps of 4 is `s + 4 * k`.
//! - [`Scev::exact`] gives one that it equals as a signed or unsigned number. Where flags or ranges rule out wrapping,
//!   that is again `s + 4 * k`; elsewhere it is a [`AtomKind::Wrap`] around it.
//!
//! Both hold only while the value is not poison, which is why flags can be believed: branching on poison is undefined,
//! and anything may replace it. Comparisons of exact forms are linear inequalities, and one small prover decides them
//! for trip counts, guards and bounds checks alike.
//!
//! Outside its loop, a value is opaque. That keeps expressions small, however many loops follow each other.

mod atoms;
mod counts;
mod display;
mod facts;
mod prove;
mod recurrences;
mod simulate;
mod sum;
mod values;

use std::sync::Arc;

use ferropt_ir::{Block, Body, DomTree, Env, Loop, LoopNest, Value};
use hashbrown::HashTable;
use rustc_hash::FxHashMap;

pub use self::atoms::{Atom, AtomKind, Bounds, Domain};
pub use self::counts::{Count, Exit, is_forward_progress};
pub use self::simulate::value_after;
pub use self::sum::{Expr, Sum};
pub use self::values::is_opaque;

/// Wider integers are not analysed.
pub const MAX_WIDTH: u32 = 64;
/// How deep one query may go through operands and enclosing loops. What lies beyond is opaque.
const MAX_DEPTH: u32 = 32;
/// More expressions than this no longer fit the processor's caches, and most are of loops that are done with.
const MAX_KEPT_SUMS: usize = 1 << 13;

/// What is known about one body. It holds while the CFG stays, and no instruction that it has seen is erased.
pub struct Scev<'m> {
    env: Env<'m>,
    dominators: Arc<DomTree>,
    nest: Arc<LoopNest>,
    sums: Vec<sum::SumData>,
    sum_ids: HashTable<Expr>,
    atoms: Vec<atoms::AtomData>,
    atom_ids: FxHashMap<AtomKind, Atom>,
    values: FxHashMap<(Value, values::View), Expr>,
    /// Entries of `values` that were made without a trip count, because it was being worked out.
    provisional: Vec<(Value, values::View)>,
    /// `None` while they are being worked out.
    counts: FxHashMap<Loop, Option<counts::LoopCounts>>,
    missed_counts: u32,
    facts: facts::Facts,
    depth: u32,
    open_proofs: u32,
}

impl<'m> Scev<'m> {
    pub fn new(env: Env<'m>, body: &Body) -> Self {
        Self {
            env,
            dominators: Arc::clone(body.dominators()),
            nest: Arc::clone(body.loops()),
            sums: Vec::new(),
            sum_ids: HashTable::new(),
            atoms: Vec::new(),
            atom_ids: FxHashMap::default(),
            values: FxHashMap::default(),
            provisional: Vec::new(),
            counts: FxHashMap::default(),
            missed_counts: 0,
            facts: facts::Facts::default(),
            depth: 0,
            open_proofs: 0,
        }
    }

    /// Drops all that is known about values. Every [`Expr`] so far becomes meaningless.
    pub fn forget(&mut self) {
        self.sums.clear();
        self.sum_ids.clear();
        self.atoms.clear();
        self.atom_ids.clear();
        self.values.clear();
        self.counts.clear();
        self.facts.clear();
    }

    /// Does [`Scev::forget`] if much has piled up. Call it between loops.
    pub fn forget_if_large(&mut self) {
        if self.sums.len() > MAX_KEPT_SUMS {
            self.forget();
        }
    }

    /// Makes room for a typical loop, once there is something to keep.
    #[cold]
    fn reserve(&mut self) {
        self.sums.reserve(48);
        self.sum_ids = HashTable::with_capacity(48);
        self.atoms.reserve(24);
        self.atom_ids.reserve(24);
        self.values.reserve(24);
    }

    pub fn env(&self) -> Env<'m> {
        self.env
    }

    pub fn dominators(&self) -> &Arc<DomTree> {
        &self.dominators
    }

    pub fn nest(&self) -> &Arc<LoopNest> {
        &self.nest
    }

    /// Of two blocks that both dominate some point, the one nearer to it.
    fn later(&self, first: Option<Block>, second: Option<Block>) -> Option<Block> {
        first.into_iter().chain(second).max_by_key(|block| self.dominators.rpo_index(*block))
    }

    /// Runs one more level of a recursive query, unless that is too deep.
    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }
}
