//! Function specialization: a function that is called with constants gets a copy in which they are built in.
//!
//! ```text
//! call @sort(%p, %n, ptr @by_name)      =>      call @sort.specialized.1(%p, %n, ptr @by_name)
//! ```
//!
//! Each round gathers [candidates](candidates) from the calls that changed in the last, [estimates](gain) them, and
//! clones the best of the whole module. No choice depends on the order of the functions. The parameters that became
//! unused are left for `deadargelim`.

mod candidates;
mod gain;
mod signature;

use crate::references::References;
use crate::sccp::propagate_results;
use candidates::{Candidate, Gatherer, Site};
use ferropt_ir::{DebugLoc, GlobalId, IdSet, Module, Value};
use ferropt_pass::{Flag, FlagKind, Options, Remark, RemarkKind, Run};
use ferropt_utils::clone::clone_function;
use rustc_hash::FxHashMap;
use signature::Signature;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub const ENABLE: Flag =
    Flag::new("specialize-functions", FlagKind::Switch, "Let ipsccp specialize functions (default: true)");
pub const FORCE: Flag =
    Flag::new("force-specialization", FlagKind::Switch, "Specialize even where nothing is gained (default: false)")
        .with_aliases(&["force-function-specialization"]);
pub const MAX_CLONES: Flag = Flag::new(
    "funcspec-max-clones",
    FlagKind::Number,
    "Clones that each function with a candidate adds to the module's budget (default: 3)",
)
.with_aliases(&["func-specialization-max-clones"]);
pub const MAX_ROUNDS: Flag = Flag::new("funcspec-max-iters", FlagKind::Number, "Rounds of specialization (default: 4)");
pub const MIN_SIZE: Flag = Flag::new(
    "funcspec-min-function-size",
    FlagKind::Number,
    "Do not specialize smaller functions, unless forced or noinline (default: 0)",
);
pub const LITERALS: Flag =
    Flag::new("funcspec-for-literal-constant", FlagKind::Switch, "Specialize on integers and floats (default: true)");
pub const ADDRESSES: Flag =
    Flag::new("funcspec-on-address", FlagKind::Switch, "Specialize on addresses of mutable globals (default: false)");

/// Clones may add one instruction for so many of the module's, and [`GROWTH_ALLOWANCE`] more.
const GROWTH_DIVISOR: usize = 100;
const GROWTH_ALLOWANCE: usize = 600;

pub struct Settings {
    force: bool,
    max_clones: usize,
    max_rounds: usize,
    min_size: u32,
    literals: bool,
    addresses: bool,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self, String> {
        Ok(Self {
            force: options.switch(&FORCE).unwrap_or(false),
            max_clones: options.number(&MAX_CLONES)?.unwrap_or(3),
            max_rounds: options.number(&MAX_ROUNDS)?.unwrap_or(4),
            min_size: options.number(&MIN_SIZE)?.unwrap_or(0),
            literals: options.switch(&LITERALS).unwrap_or(true),
            addresses: options.switch(&ADDRESSES).unwrap_or(false),
        })
    }
}

/// A clone that has been made.
struct Specialization {
    clone: GlobalId,
    signature: Signature,
    gain: i64,
}

struct Specializer<'a> {
    settings: &'a Settings,
    run: &'a Run,
    gatherer: Gatherer<'a>,
    /// By original, best first.
    made: FxHashMap<GlobalId, Vec<Specialization>>,
    /// Every clone and every original that has one.
    touched: Vec<GlobalId>,
    /// The functions that have added to the budget.
    contributors: IdSet<GlobalId>,
    clones_left: usize,
    growth_left: usize,
}

pub fn run(module: &mut Module, settings: &Settings, run: &Run) {
    let size: usize = module.functions().map(|function| function.1.inst_count()).sum();
    let mut specializer = Specializer {
        settings,
        run,
        gatherer: Gatherer::new(settings, size),
        made: FxHashMap::default(),
        touched: Vec::new(),
        contributors: IdSet::new(module.globals.bound()),
        clones_left: 0,
        growth_left: size / GROWTH_DIVISOR + GROWTH_ALLOWANCE,
    };
    let callers: Vec<GlobalId> = module.functions().map(|function| function.0).collect();
    let mut sites = specializer.gatherer.sites(module, &callers);
    for _ in 0..settings.max_rounds {
        let candidates = specializer.gatherer.candidates(module, &sites);
        let chosen = specializer.choose(module, candidates);
        if chosen.is_empty() {
            break;
        }
        sites = specializer.apply(module, chosen, &sites);
    }
    specializer.remove_unused(module);
}

impl Specializer<'_> {
    /// The best candidates that the budgets allow, best first.
    fn choose(&mut self, module: &Module, candidates: Vec<Candidate>) -> Vec<Candidate> {
        let (surviving, useless): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|it| it.gain > 0 || self.settings.force);
        let contributors = surviving.iter().filter(|candidate| self.contributors.insert(candidate.function)).count();
        self.clones_left = self.clones_left.saturating_add(contributors.saturating_mul(self.settings.max_clones));
        // The greatest key is the worst, so it is what a full heap gives up.
        let key = |index: usize| {
            let candidate: &Candidate = &surviving[index];
            (
                Reverse(candidate.gain),
                module.cx().bytes(module.globals[candidate.function].name),
                &candidate.printed,
                index,
            )
        };
        let (mut best, mut outranked) = (BinaryHeap::new(), Vec::new());
        for index in 0..surviving.len() {
            best.push(key(index));
            if best.len() > self.clones_left {
                outranked.extend(best.pop().filter(|_| self.run.wants_remarks()));
            }
        }
        outranked.sort_unstable();
        let (kept, mut chosen) = (best.len(), Vec::new());
        for (rank, (.., index)) in best.into_sorted_vec().into_iter().chain(outranked).enumerate() {
            let candidate = &surviving[index];
            let verdict = if rank >= kept {
                ("OverCloneBudget", "not specialized: better candidates took all clones")
            } else if candidate.size > self.growth_left && !self.settings.force {
                ("OverGrowthLimit", "not specialized: the module may not grow further")
            } else {
                self.growth_left = self.growth_left.saturating_sub(candidate.size);
                self.clones_left -= 1;
                chosen.push(candidate.clone());
                ("Specialized", "specialized")
            };
            self.remark(module, candidate, Some(rank + 1), verdict);
        }
        useless.iter().for_each(|candidate| {
            self.remark(module, candidate, None, ("NoGain", "not specialized: nothing is gained"))
        });
        chosen
    }

    fn remark(
        &self,
        module: &Module,
        candidate: &Candidate,
        rank: Option<usize>,
        (name, verdict): (&'static str, &str),
    ) {
        self.run.remark(|| {
            let kind = if name == "Specialized" { RemarkKind::Passed } else { RemarkKind::Missed };
            let site = &candidate.sites[0];
            let location = module.bodies.get(site.caller).map_or(DebugLoc::default(), |body| body.loc(site.call));
            Remark::new(kind, "function-specialization", name, module.globals.env(candidate.function), location)
                .arg("Callee", module.globals.name(candidate.function))
                .arg("Signature", &candidate.printed)
                .text(" with gain ")
                .arg("Gain", candidate.gain)
                .text(", rank ")
                .arg("Rank", rank.map_or_else(|| "none".to_owned(), |rank| rank.to_string()))
                .text(format!(": {verdict}"))
        });
    }

    /// Makes the clones and sends calls to them. Returns the calls that the next round may look at.
    fn apply(&mut self, module: &mut Module, chosen: Vec<Candidate>, sites: &[Site]) -> Vec<Site> {
        // All clones are made before any call changes, so that none is a copy of a half-edited function.
        let clones: Vec<GlobalId> = chosen.iter().map(|candidate| self.make_clone(module, candidate)).collect();
        let mut changed = clones.clone();
        for (candidate, &clone) in chosen.iter().zip(&clones) {
            for site in &candidate.sites {
                let body = module.bodies.get_mut(site.caller).expect("a caller has a body");
                body.set_operand(site.call, 0, clone);
                changed.extend(body.has_uses(site.call).then_some(site.caller));
            }
        }
        self.redirect(module, sites);
        changed.sort_unstable_by_key(|function| function.index());
        changed.dedup();
        propagate_results(module, &changed, &clones, self.run);
        let fresh = self.gatherer.sites(module, &changed);
        self.redirect(module, &fresh)
    }

    fn make_clone(&mut self, module: &mut Module, candidate: &Candidate) -> GlobalId {
        let original = candidate.function;
        let number = self.touched.len() - self.made.len() + 1;
        let name =
            [module.cx().bytes(module.globals[original].name), format!(".specialized.{number}").as_bytes()].concat();
        let clone = clone_function(module, original, module.cx().symbol(name));
        let body = module.bodies.get_mut(clone).expect("a clone has a body");
        candidate.signature.iter().for_each(|&(param, constant)| body.replace_all_uses(Value::arg(param), constant));
        let siblings = self.made.entry(original).or_default();
        self.touched.extend(siblings.is_empty().then_some(original).into_iter().chain([clone]));
        let place = siblings.partition_point(|sibling| sibling.gain >= candidate.gain);
        siblings.insert(place, Specialization { clone, signature: candidate.signature.clone(), gain: candidate.gain });
        self.gatherer.note_clone(clone, candidate);
        self.run.count("ipsccp", "functions specialized", 1);
        clone
    }

    /// Sends each call that still goes to its original to the best clone that fits it. Returns the calls that none fits.
    fn redirect(&self, module: &mut Module, sites: &[Site]) -> Vec<Site> {
        let is_left = |site: &&Site| {
            let body = module.bodies.get_mut(site.caller).expect("a caller has a body");
            let fits = |made: &&Specialization| made.signature.iter().all(|pair| site.constants.contains(pair));
            let clone = self.made.get(&site.callee).and_then(|clones| clones.iter().find(fits));
            if let Some(made) = clone.filter(|_| body.direct_callee(site.call) == Some(site.callee)) {
                body.set_operand(site.call, 0, made.clone);
            }
            clone.is_none()
        };
        sites.iter().filter(is_left).cloned().collect()
    }

    /// Removes the originals, clones and promoted constants that nothing else reaches.
    fn remove_unused(mut self, module: &mut Module) {
        self.touched.extend(self.gatherer.promoted());
        let globals = &module.globals;
        let mut unused: IdSet<GlobalId> = self
            .touched
            .iter()
            .copied()
            .filter(|&id| globals[id].linkage.is_local() && globals[id].comdat.is_none())
            .collect();
        if self.touched.is_empty() {
            return;
        }
        let references = References::scan(module);
        let mut pending: Vec<GlobalId> = globals.ids().iter().copied().filter(|&id| !unused.contains(id)).collect();
        while let Some(user) = pending.pop() {
            pending.extend(
                references.of(user).iter().map(|reference| reference.target).filter(|&target| unused.remove(target)),
            );
        }
        module.remove_globals(|id, _| unused.contains(id));
    }
}
