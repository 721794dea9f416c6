//! Runs passes in order. Neighbouring function passes form one task per function; module passes are the barriers.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ferropt_ir::{Attr, Body, Env, Global, GlobalId, Module};
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::{FunctionPass, ModulePass, PassError, Run, Snapshot, current};

/// The label of changes that no pass made, such as the attributes that calls take from their callees.
const BETWEEN_PASSES: &str = "(between passes)";

struct FunctionStep {
    name: &'static str,
    pass: Box<dyn FunctionPass>,
    /// The name with its parameters, for a step that may be skipped when an equal one has seen the same code.
    identity: Option<String>,
    /// The first step with this identity.
    twin: usize,
}

/// Function passes that run one after the other on one function.
#[derive(Default)]
pub struct FunctionPipeline {
    steps: Vec<FunctionStep>,
}

impl FunctionPipeline {
    /// Steps that share an `identity` are taken to reach a fixpoint: one is skipped if nothing changed since another.
    pub fn push(&mut self, name: &'static str, pass: Box<dyn FunctionPass>, identity: Option<String>) {
        let twin = self.steps.iter().position(|step| identity.is_some() && step.identity == identity);
        self.steps.push(FunctionStep { name, pass, identity, twin: twin.unwrap_or(self.steps.len()) });
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn is_read_only(&self) -> bool {
        self.steps.iter().all(|step| step.pass.is_read_only())
    }

    /// May compact the body, so no id of an instruction or block outlives the call.
    pub fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let is_optnone = env.has(Attr::OptNone);
        let mut seen: SmallVec<Option<u64>, 48> = smallvec::from_elem(None, self.steps.len());
        for step in &self.steps {
            let is_wanted = step.pass.is_required() || !is_optnone && seen[step.twin] != Some(body.version());
            if is_wanted && !run.has_failed() {
                run.step(step.name, step.pass.is_required(), body, env, |body| step.pass.run(body, env, run));
                seen[step.twin] = Some(body.version());
                if body.is_sparse() {
                    run.time("(compaction)", || body.compact());
                }
            }
        }
        run.settings.progress.as_deref().inspect(|progress| progress.finish_function());
    }

    /// Runs on the functions that `wanted` accepts, side by side.
    pub fn run_on_module(&self, module: &mut Module, run: &Run, wanted: impl Fn(GlobalId) -> bool + Sync) {
        let (globals, is_read_only) = (&module.globals, self.is_read_only());
        let task = |(id, body): (GlobalId, &mut Body)| {
            let start = run.clock();
            match wanted(id) {
                true if is_read_only => self.run(body, globals.env(id), run),
                true => body.with_room(|body| self.run(body, globals.env(id), run)),
                false => {}
            }
            let elapsed = start.map_or(Duration::ZERO, |start| start.elapsed());
            (elapsed, elapsed)
        };
        let sum_and_longest =
            |left: (Duration, Duration), right: (Duration, Duration)| (left.0 + right.0, left.1.max(right.1));
        // What passes print must come in the order of the module.
        let (work, span) = if run.settings.is_sequential() || self.steps.iter().any(|step| step.pass.prints()) {
            module.bodies.iter_mut().map(task).fold(Default::default(), sum_and_longest)
        } else {
            module.bodies.par_iter_mut().map(task).reduce(Default::default, sum_and_longest)
        };
        run.parallel_phase(work, span);
    }
}

enum Stage {
    Functions(FunctionPipeline),
    Module(&'static str, Box<dyn ModulePass>),
}

/// Passes over a module.
#[derive(Default)]
pub struct Pipeline {
    stages: Vec<Stage>,
}

impl Pipeline {
    /// The function passes that end the pipeline, to add to.
    pub fn functions(&mut self) -> &mut FunctionPipeline {
        if !matches!(self.stages.last(), Some(Stage::Functions(_))) {
            self.stages.push(Stage::Functions(FunctionPipeline::default()));
        }
        let Some(Stage::Functions(functions)) = self.stages.last_mut() else { unreachable!("it was just added") };
        functions
    }

    pub fn push_module(&mut self, name: &'static str, pass: Box<dyn ModulePass>) {
        self.stages.push(Stage::Module(name, pass));
    }

    /// Runs on the current rayon pool. After an error, the module is fit only to be dropped.
    pub fn run(&self, module: &mut Module, run: &Run) -> Result<(), PassError> {
        for (index, stage) in self.stages.iter().enumerate() {
            let name = if let Stage::Module(name, _) = stage { name } else { "function" };
            if let Some(progress) = &run.settings.progress {
                progress.start_stage(format!("{}/{} {name}", index + 1, self.stages.len()), module.functions().count());
            }
            if !matches!(stage, Stage::Functions(it) if it.is_read_only()) {
                run.set_verified(false);
            }
            current::set_stage(Some(name));
            let outcome = catch_unwind(AssertUnwindSafe(|| match stage {
                Stage::Functions(functions) => functions.run_on_module(module, run, |_| true),
                Stage::Module(name, pass) => run.module_step(name, &**pass, module),
            }));
            current::set_stage(None);
            if let Err(panic) = outcome {
                run.fail(PassError::Fault { pass: name.into(), function: None, message: panic_message(&*panic) });
            }
            run.check()?;
            module.globals.adopt_requested();
        }
        Ok(())
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("it panicked").to_owned()
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name || listed == "all")
}

impl Run {
    /// Does one pass's work on one function, with all that the settings ask for around it. For adaptors that do such
    /// work themselves, as the inliner does. Bisection may skip work that is not `required`.
    #[inline]
    pub fn step(
        &self,
        name: &'static str,
        required: bool,
        body: &mut Body,
        env: Env<'_>,
        work: impl FnOnce(&mut Body),
    ) {
        self.step_on_header(name, required, body, env, |body| {
            work(body);
            env.function
        });
    }

    /// Like [`Run::step`], for work that gives the function a new header.
    #[inline]
    pub fn step_on_header<'h>(
        &self,
        name: &'static str,
        required: bool,
        body: &mut Body,
        env: Env<'h>,
        work: impl FnOnce(&mut Body) -> &'h Global,
    ) {
        let step = AssertUnwindSafe(|| {
            if self.is_watched { self.watched_step(name, required, body, env, work) } else { _ = work(body) }
        });
        if let Err(panic) = current::during_function_pass(name, env, || catch_unwind(step)) {
            self.fault(name, env, panic_message(&*panic));
            resume_unwind(panic);
        }
    }

    fn fault(&self, pass: &str, env: Env<'_>, message: String) {
        self.fail(PassError::Fault {
            pass: pass.into(),
            function: Some(env.cx.text(env.function.name).into()),
            message,
        });
    }

    fn watched_step<'h>(
        &self,
        name: &'static str,
        required: bool,
        body: &mut Body,
        env: Env<'h>,
        work: impl FnOnce(&mut Body) -> &'h Global,
    ) {
        let (settings, function) = (&self.settings, env.cx.text(env.function.name));
        if !required && !self.passes_bisection(name, &function) {
            return;
        }
        let is_chosen = settings.functions.iter().any(|chosen| *chosen == function);
        let dump = |when: &str, body: &Body, env: Env<'_>| {
            if is_chosen || settings.functions.is_empty() {
                self.print(&format!(
                    "; *** IR Dump {when} {name} on {function} ***\n{}",
                    (self.tools.print_function)(body, env)
                ));
            }
        };
        if lists(&settings.print_before, name) {
            dump("Before", body, env);
        }
        if settings.history && is_chosen {
            self.keep_snapshot(BETWEEN_PASSES, body, env);
        }
        let (version, start) = (body.version(), self.clock());
        let env = Env { function: work(body), ..env };
        let changed = body.version() != version;
        if let Some(elapsed) = start.map(|start| start.elapsed()) {
            self.findings().times.add(name, elapsed, changed);
        }
        if lists(&settings.print_after, name) || settings.print_changed && changed {
            dump("After", body, env);
        }
        if settings.history && is_chosen {
            self.keep_snapshot(name, body, env);
        }
        if settings.verify_each
            && let Err(message) = (self.tools.verify_function)(body, env)
        {
            self.fault(name, env, format!("it left invalid IR: {message}"));
        }
    }

    fn keep_snapshot(&self, pass: &'static str, body: &Body, env: Env<'_>) {
        let (function, text) = (env.cx.text(env.function.name).into_owned(), (self.tools.print_function)(body, env));
        let history = &mut self.findings().history;
        let earlier = history.iter().rfind(|earlier| earlier.function == function);
        let pass = if earlier.is_none() && pass == BETWEEN_PASSES { "(input)" } else { pass };
        if earlier.is_none_or(|earlier| earlier.text != text) {
            history.push(Snapshot { function, pass, text, blocks: crate::snapshot::blocks(env.cx, body) });
        }
    }

    fn passes_bisection(&self, pass: &str, target: &str) -> bool {
        let Some(limit) = self.settings.bisect_limit else { return true };
        let number = self.bisect_count.fetch_add(1, Relaxed) + 1;
        let runs = u64::try_from(limit).ok().is_none_or(|limit| number <= limit);
        self.print(&format!("BISECT: {}running pass ({number}) {pass} on {target}\n", if runs { "" } else { "NOT " }));
        runs
    }

    /// The whole module, or only the chosen functions.
    fn module_text(&self, module: &Module) -> String {
        if self.settings.functions.is_empty() {
            return (self.tools.print_module)(module);
        }
        self.chosen(module).map(|(body, env)| (self.tools.print_function)(body, env)).collect()
    }

    fn chosen<'m>(&self, module: &'m Module) -> impl Iterator<Item = (&'m Body, Env<'m>)> {
        let ids = self.settings.functions.iter().filter_map(|name| module.globals.find(module.cx().symbol(name)));
        ids.filter_map(|id| Some((module.bodies.get(id)?, module.globals.env(id))))
    }

    fn module_step(&self, name: &'static str, pass: &dyn ModulePass, module: &mut Module) {
        let (settings, is_watched) = (&self.settings, self.is_watched && !pass.is_adaptor());
        if is_watched && !pass.is_required() && !self.passes_bisection(name, "[module]") {
            return;
        }
        let dump = |when: &str, text: &str| self.print(&format!("; *** IR Dump {when} {name} on [module] ***\n{text}"));
        let keep = |pass, module: &Module| {
            self.chosen(module)
                .filter(|_| settings.history)
                .for_each(|(body, env)| self.keep_snapshot(pass, body, env));
        };
        let before = (is_watched && settings.print_changed).then(|| self.module_text(module));
        if is_watched && lists(&settings.print_before, name) {
            dump("Before", &self.module_text(module));
        }
        keep(BETWEEN_PASSES, module);
        let outcome = if is_watched { self.time(name, || pass.run(module, self)) } else { pass.run(module, self) };
        if let Err(error) = outcome {
            return self.fail(error);
        }
        module.globals.adopt_requested();
        keep(name, module);
        if is_watched && (before.is_some() || lists(&settings.print_after, name)) {
            let after = self.module_text(module);
            if lists(&settings.print_after, name) || before.is_some_and(|before| before != after) {
                dump("After", &after);
            }
        }
        if settings.verify_each
            && let Err(message) = (self.tools.verify_module)(module)
        {
            self.fail(PassError::Fault {
                pass: name.into(),
                function: None,
                message: format!("it left invalid IR: {message}"),
            });
        }
    }
}
