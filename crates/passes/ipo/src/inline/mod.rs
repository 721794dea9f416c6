//! The inliner: goes through the calls of one function, and replaces those that are worth it by their callees' code.
//!
//! Callees are finished, so they are judged as they will stay. Calls that arrive with inlined code are tried in turn,
//! since their arguments may be better known now; a function is never inlined into a copy of itself.

mod callee;
mod compatibility;
mod cost;
mod frequency;
mod noalias;
pub mod policy;
mod scopes;
mod splice;
mod unwind;

use std::sync::Arc;

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Attr, Body, Env, Global, GlobalId, Globals, Inst, Opcode};
use ferropt_pass::{Remark, RemarkKind, Run};
use ferropt_utils::blocks::remove_unreachable_blocks;
use rustc_hash::FxHashMap;

pub use self::callee::Callee;
pub use self::compatibility::Compatibility;
pub use self::cost::Walker;
use self::frequency::Frequencies;
pub use self::policy::Policy;
use self::policy::{Question, Verdict};
pub use self::scopes::drop_idle_scopes;

/// Inlining stops, but for `alwaysinline`, once it has added this many instructions and twice the function's own.
const GROWTH_BUDGET: usize = 50_000;

/// The other functions, as the one that is being worked on may see them.
pub trait Surroundings {
    /// A function that is finished before this one.
    fn callee(&mut self, function: GlobalId) -> Option<Arc<Callee>>;
    /// Whether no other function needs the callee, and this one only calls it.
    fn is_sole_user(&mut self, function: GlobalId) -> bool;
    /// Tells a call what was inferred about its callee.
    fn annotate(&mut self, body: &mut Body, call: Inst);
}

#[derive(Clone, Copy)]
struct Site {
    call: Inst,
    frequency: f32,
    /// The entry of the history whose code brought it.
    origin: Option<usize>,
}

/// Inlines into one function.
pub struct Inliner<'i> {
    pub globals: &'i Globals,
    pub id: GlobalId,
    /// The function's own. It takes attributes and a personality from callees.
    pub header: &'i mut Global,
    /// With `None`, only `alwaysinline` counts.
    pub policy: Option<&'i Policy>,
    pub compatibility: &'i Compatibility,
    pub walker: &'i mut Walker,
    pub surroundings: &'i mut dyn Surroundings,
    pub run: &'i Run,
}

/// What was inlined.
#[derive(Default)]
pub struct Tally {
    pub calls: usize,
    pub last_call_depth: u32,
    /// The size of the callees that were inlined only because they then go away.
    pub moved_size: usize,
    /// Whether it is sure that all calls are direct now.
    pub are_calls_direct: bool,
}

/// What is known of the function's calls as a whole.
struct Census {
    /// How many calls of each local function are left.
    calls: FxHashMap<GlobalId, u32>,
    is_recursive: bool,
    are_direct: bool,
    size_limit: usize,
}

impl Inliner<'_> {
    fn env(&self) -> Env<'_> {
        Env { function: self.header, ..self.globals.env(self.id) }
    }

    pub fn run(mut self, body: &mut Body) -> Tally {
        let size_limit = 3 * body.inst_count() + GROWTH_BUDGET;
        let mut census = Census { calls: FxHashMap::default(), is_recursive: false, are_direct: true, size_limit };
        let mut sites = self.first_sites(body, &mut census);
        let mut history: Vec<(GlobalId, Option<usize>)> = Vec::new();
        let (mut next, mut last_call_depth, mut moved_size) = (0, 0, 0);
        while let Some(&site) = sites.get(next) {
            next += 1;
            // An earlier call's result may have made this one direct.
            let Some(target) = self.env().called_function(body, site.call) else { continue };
            let mut ancestors = std::iter::successors(site.origin, |entry| history[*entry].1);
            if ancestors.any(|entry| history[entry].0 == target) {
                continue;
            }
            let (verdict, callee) = self.decide(body, site, target, &census);
            self.run.remark(|| self.remark(body, site.call, target, verdict));
            let Some(callee) = callee else { continue };
            last_call_depth = last_call_depth.max(callee.last_call_depth + u32::from(verdict.counts_on_last_call()));
            moved_size += if verdict.counts_on_last_call() { callee.settled_size } else { 0 };
            self.adopt_header(&callee);
            census.calls.entry(target).and_modify(|count| *count -= 1);
            history.push((target, site.origin));
            for (original, call) in splice::splice(body, self.env(), site.call, &callee) {
                self.surroundings.annotate(body, call);
                if self.note(body, call, &mut census) {
                    let frequencies = || Frequencies::new(&callee.body, callee.env(self.globals));
                    let relative = self.policy.map_or(1.0, |_| {
                        callee.frequencies.get_or_init(frequencies).of(callee.body.block_of(original))
                    });
                    sites.push(Site { call, frequency: site.frequency * relative, origin: Some(history.len() - 1) });
                }
            }
        }
        if !history.is_empty() {
            remove_unreachable_blocks(body);
        }
        Tally { calls: history.len(), last_call_depth, moved_size, are_calls_direct: census.are_direct }
    }

    fn first_sites(&self, body: &Body, census: &mut Census) -> Vec<Site> {
        let calls = body.all_insts().filter(|inst| body.opcode(*inst).is_call() && body.intrinsic(*inst).is_none());
        let calls: Vec<Inst> = calls.filter(|call| self.note(body, *call, census)).collect();
        if calls.iter().all(|call| body.callee(*call).is_local()) {
            return Vec::new();
        }
        let frequencies = self.policy.map(|_| Frequencies::new(body, self.env()));
        let is_reachable =
            |call: &Inst| body.block_count() == 1 || body.dominators().is_reachable(body.block_of(*call));
        let frequency = |call| frequencies.as_ref().map_or(1.0, |known| known.of(body.block_of(call)));
        calls
            .into_iter()
            .filter(is_reachable)
            .map(|call| Site { call, frequency: frequency(call), origin: None })
            .collect()
    }

    /// Counts a call, and says whether it is worth a look.
    fn note(&self, body: &Body, call: Inst, census: &mut Census) -> bool {
        let Some(target) = body.direct_callee(call) else {
            census.are_direct = false;
            return body.callee(call).as_inst().is_some_and(|source| body.opcode(source).is_call());
        };
        census.is_recursive |= target == self.id;
        let header = &self.globals[target];
        if header.linkage.is_local() {
            *census.calls.entry(target).or_default() += 1;
        }
        !header.is_declaration() && (self.policy.is_some() || self.env().call_has(body, call, Attr::AlwaysInline))
    }

    /// With the callee, if the verdict is yes.
    fn decide(&mut self, body: &Body, site: Site, target: GlobalId, census: &Census) -> (Verdict, Option<Arc<Callee>>) {
        let env = Env { function: self.header, ..self.globals.env(self.id) };
        let (cx, call) = (env.cx, site.call);
        let [at_site, declared] = env.call_attrs(body, call).map(|list| cx.fn_attrs(list));
        let is_forced = at_site.has(Attr::AlwaysInline) || declared.has(Attr::AlwaysInline);
        let never = |reason| (Verdict::Never(reason), None);
        if at_site.has(Attr::NoInline) || !is_forced && declared.has(Attr::NoInline) {
            return never("it is marked noinline");
        } else if !is_forced && (self.policy.is_none() || env.has(Attr::OptNone)) {
            return never("the caller is not optimized");
        } else if !is_forced && self.globals.is_interposable(target) {
            return never("the linker may replace it");
        } else if !is_forced && body.inst_count() > census.size_limit {
            return never("the caller has grown too much");
        }
        let Some(callee) = self.surroundings.callee(target) else {
            return never(if self.globals[target].is_declaration() {
                "it has no body"
            } else {
                "it is in a cycle with the caller"
            });
        };
        let mut is_last_call = || census.calls.get(&target) == Some(&1) && self.surroundings.is_sole_user(target);
        let verdict = self.policy.filter(|_| !is_forced).map_or(Verdict::Always, |policy| {
            let (frequency, is_caller_recursive) = (site.frequency, census.is_recursive);
            let question = Question { body, env, call, callee: &callee, frequency, is_caller_recursive };
            policy.weigh(&question, self.walker, &mut is_last_call)
        });
        // These read all of the callee, so they come last.
        if !verdict.is_yes() {
            return (verdict, None);
        } else if let Some(reason) = splice::obstacle(body, env, call, &callee) {
            return never(reason);
        } else if !is_forced && callee.shape(self.globals).has_noduplicate && !is_last_call() {
            return never("it must not be duplicated");
        } else if !is_forced && let Some(reason) = conflict(self.compatibility, env, &callee) {
            return never(reason);
        }
        (verdict, Some(callee))
    }

    fn adopt_header(&mut self, callee: &Callee) {
        let cx = self.globals.cx();
        let [ours, theirs] =
            [self.header.attrs, callee.header.attrs].map(|list| cx.attr_set_at(list, AttrPos::Function));
        if ours != theirs {
            let merged = self.compatibility.fit(cx, ours, theirs).merged;
            self.header.attrs = cx.with_attr_set(self.header.attrs, AttrPos::Function, merged);
        }
        if let (Some(ours), Some(theirs)) = (self.header.as_function_mut(), callee.header.as_function()) {
            if callee.needs_personality() {
                ours.personality = theirs.personality;
            }
            if !theirs.gc.is_empty() {
                ours.gc = theirs.gc;
            }
        }
    }

    fn remark(&self, body: &Body, call: Inst, target: GlobalId, verdict: Verdict) -> Remark {
        let (kind, name, verb) = match verdict {
            Verdict::Always => (RemarkKind::Passed, "AlwaysInline", "' inlined into '"),
            Verdict::Never(_) => (RemarkKind::Missed, "NeverInline", "' not inlined into '"),
            _ if verdict.is_yes() => (RemarkKind::Passed, "Inlined", "' inlined into '"),
            _ => (RemarkKind::Missed, "TooCostly", "' not inlined into '"),
        };
        let remark = Remark::new(kind, "inline", name, self.env(), body.loc(call)).text("'");
        let remark =
            remark.arg("Callee", self.globals.name(target)).text(verb).arg("Caller", self.globals.name(self.id));
        match verdict {
            Verdict::Always => remark.text("' because it is marked alwaysinline"),
            Verdict::Never(reason) => remark.text("' because ").arg("Reason", reason),
            Verdict::Weighed { cost, threshold, .. } => {
                remark.text("' (cost=").arg("Cost", cost).text(", threshold=").arg("Threshold", threshold).text(")")
            }
        }
    }
}

/// Why the callee's code should not run under the caller's attributes.
fn conflict(compatibility: &Compatibility, env: Env<'_>, callee: &Callee) -> Option<&'static str> {
    let [ours, theirs] =
        [env.function.attrs, callee.header.attrs].map(|list| env.cx.attr_set_at(list, AttrPos::Function));
    if ours == theirs {
        return None;
    }
    let (fit, source) = (compatibility.fit(env.cx, ours, theirs), &callee.body);
    let passes_vectors = |&call: &Inst| {
        let types = source.args(call).iter().map(|arg| source.ty(*arg)).chain([source.ty(call)]);
        let is_wide = |ty| env.cx.size_in_bits(ty).is_none_or(|bits| bits > 128);
        source.opcode(call) != Opcode::CallBr
            && types.into_iter().any(|ty| (ty.is_vector() || ty.is_aggregate()) && is_wide(ty))
    };
    let changes_calls = fit.widens_target && callee.shape(env.globals).calls.iter().any(passes_vectors);
    fit.conflict.or(changes_calls.then_some("its calls would pass vectors differently"))
}
