//! Finds the calls that pass constants, and groups them into candidates.

use super::Settings;
use super::gain::{self, Estimator};
use super::signature::{self, Signature, is_replaceable, is_wanted, slot_contents, specializable};
use ferropt_analysis::Query;
use ferropt_ir::{
    Align, Attr, Body, Global, GlobalId, GlobalKind, Inst, Linkage, Module, Opcode, UnnamedAddr, Value, VariableInfo,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// Estimates may solve one instruction for so many of the module's, and [`ESTIMATE_ALLOWANCE`] more.
const ESTIMATE_DIVISOR: usize = 4;
const ESTIMATE_ALLOWANCE: usize = 20_000;
/// How much more a call counts when it is in a loop.
const LOOP_SITE_WEIGHT: i64 = 2;

/// A call with constant arguments.
#[derive(Clone)]
pub struct Site {
    pub caller: GlobalId,
    pub call: Inst,
    pub callee: GlobalId,
    pub constants: Signature,
}

/// One way to specialize a function, and the calls that ask for exactly that.
#[derive(Clone)]
pub struct Candidate {
    pub function: GlobalId,
    pub signature: Signature,
    pub printed: String,
    pub sites: Vec<Site>,
    pub gain: i64,
    /// The instructions that the clone would keep.
    pub size: usize,
}

/// An argument that points to a stack slot with constant contents.
type Slot = (usize, Value, Align);

pub struct Gatherer<'a> {
    settings: &'a Settings,
    /// The constant globals that stand for stack slots, by contents and alignment.
    promoted: FxHashMap<(Value, u64), GlobalId>,
    /// For each clone, the specializations that led to it, its own last.
    ancestry: FxHashMap<GlobalId, Vec<(GlobalId, Signature)>>,
    /// How many more instructions estimates may solve.
    work_left: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(settings: &'a Settings, module_size: usize) -> Self {
        let work_left = if settings.force { usize::MAX } else { module_size / ESTIMATE_DIVISOR + ESTIMATE_ALLOWANCE };
        Self { settings, promoted: FxHashMap::default(), ancestry: FxHashMap::default(), work_left }
    }

    /// In no particular order.
    pub fn promoted(&self) -> impl Iterator<Item = GlobalId> {
        self.promoted.values().copied()
    }

    pub fn note_clone(&mut self, clone: GlobalId, candidate: &Candidate) {
        let lines = candidate.sites.iter().filter_map(|site| self.ancestry.get(&site.caller));
        let mut line = Vec::new();
        for step in lines.flatten() {
            if !line.contains(step) {
                line.push(step.clone());
            }
        }
        line.push((candidate.function, candidate.signature.clone()));
        self.ancestry.insert(clone, line);
    }

    /// The calls in `callers` that pass constants to a function which may be specialized.
    pub fn sites(&mut self, module: &mut Module, callers: &[GlobalId]) -> Vec<Site> {
        let found: Vec<(Site, SmallVec<Slot, 1>)> =
            callers.par_iter().with_max_len(64).flat_map_iter(|&caller| self.sites_in(module, caller)).collect();
        let complete = |(mut site, slots): (Site, SmallVec<Slot, 1>)| {
            site.constants.extend(
                slots.into_iter().map(|(index, contents, align)| (index, self.promote(module, contents, align).into())),
            );
            site.constants.sort_unstable_by_key(|pair| pair.0);
            site
        };
        found.into_iter().map(complete).collect()
    }

    fn sites_in(&self, module: &Module, caller: GlobalId) -> Vec<(Site, SmallVec<Slot, 1>)> {
        let (env, body) = (module.globals.env(caller), module.bodies.get(caller).expect("a caller has a body"));
        if env.has(Attr::OptNone) || env.has(Attr::MinSize) {
            return Vec::new();
        }
        let site = |call: Inst| {
            let callee = env.called_function(body, call).filter(|callee| !self.ancestry.contains_key(callee))?;
            let (code, callee_env) = (specializable(module, callee)?, module.globals.env(callee));
            let (mut constants, mut slots) = (Signature::new(), SmallVec::new());
            for (index, &arg) in body.args(call).iter().enumerate().take(code.param_count()) {
                let is_copied = || callee_env.param_attrs(index).has(Attr::ByVal);
                if arg.is_const() {
                    let is_aligned = || {
                        callee_env
                            .param_attrs(index)
                            .int(Attr::Align)
                            .is_some_and(|align| Query::new(env, body).known_align(arg).bytes() >= align)
                    };
                    if is_wanted(&module.globals, self.settings, arg, is_copied()) && (!is_copied() || is_aligned()) {
                        constants.push((index, arg));
                    }
                } else if let Some(slot) =
                    body.def(arg, Opcode::Alloca).filter(|_| body.ty(arg) == ferropt_ir::Type::PTR && !is_copied())
                {
                    let contents = slot_contents(module, env, body, slot)
                        .filter(|&it| is_wanted(&module.globals, self.settings, it, false));
                    slots.extend(contents.map(|contents| (index, contents, body.op(slot).align())));
                }
            }
            let is_worthwhile =
                (!constants.is_empty() || !slots.is_empty()) && !env.cx.fn_has(body.op(call).attrs(), Attr::MinSize);
            (is_worthwhile && body.dominators().is_reachable(body.block_of(call)))
                .then_some((Site { caller, call, callee, constants }, slots))
        };
        body.insts_by_id()
            .filter(|&inst| matches!(body.opcode(inst), Opcode::Call | Opcode::Invoke))
            .filter_map(site)
            .collect()
    }

    fn promote(&mut self, module: &mut Module, contents: Value, align: Align) -> GlobalId {
        let number = self.promoted.len() + 1;
        *self.promoted.entry((contents, align.bytes())).or_insert_with(|| {
            let kind = GlobalKind::Variable(VariableInfo {
                initializer: Some(contents),
                is_constant: true,
                ..VariableInfo::default()
            });
            let plain = Global::new(
                module.cx().symbol(format!("specialized.arg.{number}")),
                module.cx().const_type(contents),
                kind,
            );
            module.globals.add(Global {
                linkage: Linkage::Private,
                unnamed_addr: UnnamedAddr::Global,
                align: Some(align),
                ..plain
            })
        })
    }

    /// The candidates that the calls ask for, with their gains.
    pub fn candidates(&mut self, module: &Module, sites: &[Site]) -> Vec<Candidate> {
        let mut by_callee: Vec<&Site> = sites.iter().collect();
        by_callee.sort_by_key(|site| site.callee.index());
        let groups = by_callee.par_chunk_by(|a, b| a.callee == b.callee);
        let mut candidates: Vec<Candidate> = groups.flat_map_iter(|sites| self.candidates_for(module, sites)).collect();
        // The most promising are estimated first, for as long as the allowance lasts.
        let name = |candidate: &Candidate| module.cx().bytes(module.globals[candidate.function].name);
        let promise = |candidate: &Candidate| Reverse(candidate.gain * 16 / candidate.size as i64);
        candidates.sort_by(|a, b| (promise(a), name(a), &a.printed).cmp(&(promise(b), name(b), &b.printed)));
        candidates
            .retain(|candidate| self.work_left.checked_sub(candidate.size).map(|left| self.work_left = left).is_some());
        candidates.par_iter_mut().for_each(|candidate| {
            let is_in_loop = |site: &Site| {
                module
                    .bodies
                    .get(site.caller)
                    .is_some_and(|body| body.loops().loop_of(body.block_of(site.call)).is_some())
            };
            let weight = if candidate.sites.iter().any(is_in_loop) { LOOP_SITE_WEIGHT } else { 1 };
            let estimate = Estimator::new(module).estimate(candidate.function, &candidate.signature);
            (candidate.gain, candidate.size) = (estimate.benefit * weight - estimate.cost, estimate.size);
        });
        candidates
    }

    /// The candidates of one function, each with an optimistic guess of its benefit in place of its gain.
    fn candidates_for(&self, module: &Module, sites: &[&Site]) -> Vec<Candidate> {
        let function = sites[0].callee;
        let (env, body) = (module.globals.env(function), module.bodies.get(function).expect("a callee has a body"));
        let mut promises: SmallVec<Option<i64>, 8> = smallvec::from_elem(None, body.param_count());
        let mut promise = |index: usize| {
            *promises[index].get_or_insert_with(|| match is_replaceable(env, body, index) {
                true => Estimator::new(module).promise(function, index).max(self.settings.force.into()),
                false => 0,
            })
        };
        let (mut candidates, mut known): (Vec<Candidate>, FxHashMap<Signature, usize>) = Default::default();
        for &site in sites {
            let is_useful = |pair: &(usize, Value)| {
                promise(pair.0) > 0
                    && !self.is_recursion_step(site, *pair)
                    && !changes_in_recursion(function, body, pair.0)
            };
            let signature: Signature = site.constants.iter().copied().filter(is_useful).collect();
            let gain: i64 = signature.iter().map(|pair| promise(pair.0)).sum();
            if signature.is_empty() || !self.settings.force && !gain::may_pay(gain, body) {
                continue;
            }
            let index = *known.entry(signature).or_insert_with_key(|signature| {
                let printed = signature::print(&module.globals, signature, |id| {
                    env.cx.bytes(module.globals[id].name).starts_with(b"specialized.arg.")
                });
                candidates.push(Candidate {
                    function,
                    signature: signature.clone(),
                    printed,
                    sites: Vec::new(),
                    gain,
                    size: body.inst_count(),
                });
                candidates.len() - 1
            });
            candidates[index].sites.push(site.clone());
        }
        let is_allowed = || {
            let is_unique = |inst| body.opcode(inst).is_call() && env.call_has(body, inst, Attr::NoDuplicate);
            let is_large_enough =
                self.settings.force || env.has(Attr::NoInline) || gain::size(env, body) >= self.settings.min_size;
            is_large_enough && ferropt_utils::clone::can_clone_function(body) && !body.insts_by_id().any(is_unique)
        };
        if candidates.is_empty() || is_allowed() { candidates } else { Vec::new() }
    }

    /// Whether a call leads back to a function that it was specialized from, with a number that is new.
    fn is_recursion_step(&self, site: &Site, (_, constant): (usize, Value)) -> bool {
        let mut earlier =
            self.ancestry.get(&site.caller).into_iter().flatten().filter(|step| step.0 == site.callee).peekable();
        constant.as_global().is_none()
            && earlier.peek().is_some()
            && earlier.all(|step| step.1.iter().all(|pair| pair.1 != constant))
    }
}

/// Whether a function calls itself with a value for this parameter that it computes from the parameter, as a counter.
fn changes_in_recursion(function: GlobalId, body: &Body, index: usize) -> bool {
    let is_passed_back = |value: Inst| {
        body.users(value)
            .any(|call| body.direct_callee(call) == Some(function) && body.args(call).get(index) == Some(&value.into()))
    };
    let derived = body.users(Value::arg(index)).filter(|&user| body.opcode(user).is_pure()).take(gain::MAX_STEPS);
    derived.into_iter().any(|value| {
        is_passed_back(value)
            || body.users(value).take(4).any(|next| body.opcode(next).is_pure() && is_passed_back(next))
    })
}
