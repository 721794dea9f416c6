//! Sparse conditional constant propagation: `sccp` within a function, and `ipsccp` across the module.
//!
//! Every block is taken to be dead and every value to be unknown until shown otherwise, which finds what a pessimistic
//! pass cannot: here `%x` is 1, because the only edge that brings another value is never taken.
//!
//! ```text
//! loop:  %x = phi [1, %entry], [%x, %same], [2, %other]
//!        br (%x == 1), %same, %other
//! ```
//!
//! The same solver estimates what a specialization gains. It does not follow memory, except for internal variables
//! that are only loaded and stored whole.

mod evaluate;
pub(crate) mod guards;
pub(crate) mod lattice;
mod rewrite;
mod shared;
pub(crate) mod solver;

use crate::references::{References, Users};
use crate::specialize;
use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Attr, Body, Env, GlobalId, Globals, IdSet, Module, Opcode, Value};
use ferropt_pass::{FunctionPass, ModulePass, Options, Params, PassError, PassInfo, Run};
use lattice::Lattice;
use rayon::prelude::*;
use shared::Shared;
use solver::Solution;

pub const SCCP: PassInfo =
    PassInfo::function("sccp", "Propagates constants and ranges, and removes dead branches", |_, _| Ok(Box::new(Sccp)));
pub const IPSCCP: PassInfo = PassInfo::module(
    "ipsccp",
    "Propagates constants across functions, and specializes functions",
    |params, options| Ok(Box::new(Ipsccp::new(params, options)?)),
);

struct Sccp;

impl FunctionPass for Sccp {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let solution = Solution::of(env, body, &[]);
        run.count("sccp", "values replaced", rewrite::rewrite(body, env, &solution, None));
    }
}

struct Ipsccp {
    specialization: Option<specialize::Settings>,
}

impl Ipsccp {
    fn new(params: &mut Params<'_>, options: &Options) -> Result<Self, String> {
        let wanted = params.switch("func-spec").or(options.switch(&specialize::ENABLE)).unwrap_or(true);
        let wanted = wanted && options.switch(&specialize::ENABLE) != Some(false) && !options.level.is_for_size();
        Ok(Self { specialization: wanted.then(|| specialize::Settings::new(options)).transpose()? })
    }
}

impl ModulePass for Ipsccp {
    fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        let references = References::scan(module);
        let (globals, users) = (&module.globals, references.users(&module.globals));
        let functions: Vec<GlobalId> = module.functions().map(|function| function.0).collect();
        let mut shared = Shared::new(globals);
        for &function in functions.iter().filter(|&&function| is_transparent(globals, function)) {
            if globals.has_exact_definition(function) && users.usage(function).calls > 0 {
                shared.follow_result(globals, function);
            }
            if users.knows_all_calls(globals, function) {
                shared.follow_params(globals, function);
            }
        }
        for (variable, initial) in plain_variables(module, &references, &users) {
            shared.follow_contents(variable, Lattice::of_constant(globals.cx(), initial));
        }
        propagate(module, shared, &functions, run);
        if let Some(settings) = &self.specialization {
            specialize::run(module, settings, run);
        }
        Ok(())
    }
}

/// Solves `functions` again, where only the results of `followed`, which are among them, cross calls.
pub(crate) fn propagate_results(module: &mut Module, functions: &[GlobalId], followed: &[GlobalId], run: &Run) {
    let mut shared = Shared::new(&module.globals);
    followed.iter().for_each(|&function| shared.follow_result(&module.globals, function));
    propagate(module, shared, functions, run);
}

fn propagate(module: &mut Module, mut shared: Shared, functions: &[GlobalId], run: &Run) {
    let mut solutions = shared.solve(module, functions);
    let (globals, chosen) = (&module.globals, functions.iter().copied().collect::<IdSet<GlobalId>>());
    let bodies = module.bodies.iter_mut().filter(|&(id, _)| chosen.contains(id) && !globals.env(id).has(Attr::OptNone));
    let work: Vec<_> = bodies.map(|(id, body)| (id, body, solutions[id].take())).collect();
    work.into_par_iter().with_max_len(16).for_each(|(id, body, solution)| match solution {
        Some(solution) => {
            run.count("ipsccp", "values replaced", rewrite::rewrite(body, globals.env(id), &solution, Some(&shared)))
        }
        None => rewrite::empty(body),
    });
    for &function in functions {
        let params = shared
            .params(function)
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, cell)| (AttrPos::Param(index), cell));
        for (position, cell) in params.chain(shared.result(function).map(|cell| (AttrPos::Return, cell))) {
            declare(&mut module.globals, function, position, shared.cell(cell));
        }
    }
}

/// Records a belief as an attribute, so that later passes have it too.
fn declare(globals: &mut Globals, function: GlobalId, position: AttrPos, belief: Lattice) {
    let (cx, header) = (globals.cx(), &globals[function]);
    let is_struct = position == AttrPos::Return && cx.signature(header.value_type).0.is_struct();
    if is_struct || !matches!(belief, Lattice::NonNull | Lattice::Range { .. }) {
        return;
    }
    let attrs = cx.edit_attrs(header.attrs, position, |attrs| {
        let Some(mut range) = belief.range(cx) else { return attrs.add(Attr::NonNull) };
        if let Some(declared) = ferropt_analysis::facts::attribute_range(attrs) {
            range = Some(range.intersect(&declared)).filter(|both| !both.is_empty()).unwrap_or(declared);
        }
        attrs.set_range(range.lower().clone(), range.upper());
    });
    globals[function].attrs = attrs;
}

/// Whether a function's code shows what it does with its parameters, and what it returns.
fn is_transparent(globals: &Globals, function: GlobalId) -> bool {
    !globals.cx().fn_attrs(globals[function].attrs).has_any(&[Attr::Naked, Attr::OptNone, Attr::PresplitCoroutine])
}

/// The internal scalar variables that are only ever loaded and stored whole, with their initializers.
fn plain_variables(module: &Module, references: &References, users: &Users) -> Vec<(GlobalId, Value)> {
    let globals = &module.globals;
    let is_code = |&user: &GlobalId| globals[user].is_function() && is_transparent(globals, user);
    let scalars = globals.iter().filter(|(_, global)| global.linkage.is_local() && !global.value_type.is_aggregate());
    let mut variables: Vec<(GlobalId, Value)> = scalars
        .filter(|&(id, global)| {
            global.as_variable().is_some_and(|info| !info.is_constant) && users.of(id).iter().all(is_code)
        })
        .filter_map(|(id, _)| Some((id, globals.definitive_initializer(id)?)))
        .collect();
    let candidates: IdSet<GlobalId> = variables.iter().map(|variable| variable.0).collect();
    let mentions = |function| references.of(function).iter().any(|reference| candidates.contains(reference.target));
    let bodies = module.bodies.par_iter().filter(|&(id, _)| mentions(id));
    let escaped: Vec<GlobalId> =
        bodies.flat_map_iter(|(id, body)| other_uses(globals.env(id), body, &candidates)).collect();
    let escaped: IdSet<GlobalId> = escaped.into_iter().collect();
    variables.retain(|variable| !escaped.contains(variable.0));
    variables
}

/// The candidates that a function mentions other than to load or store them whole.
fn other_uses(env: Env<'_>, body: &Body, candidates: &IdSet<GlobalId>) -> Vec<GlobalId> {
    let (mut found, mut pending): (_, Vec<Value>) = (Vec::new(), env.function.operands().collect());
    for inst in body.insts_by_id() {
        let (op, mut operands) = (body.op(inst), body.operands(inst));
        if let (Opcode::Load | Opcode::Store, Some((pointer, stored))) = (op.opcode, operands.split_last()) {
            let ty = stored.first().map_or(op.ty, |&value| body.ty(value));
            if op.is_simple() && pointer.as_global().is_some_and(|id| env.globals[id].value_type == ty) {
                operands = stored;
            }
        }
        pending.extend(operands.iter().filter(|operand| operand.is_const()));
        while let Some(constant) = pending.pop() {
            found.extend(constant.as_global().filter(|&id| candidates.contains(id)));
            pending.extend(env.cx.const_operands(constant));
        }
    }
    found
}
