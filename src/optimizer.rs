//! Verifies a module, runs a pipeline on it, and verifies it again.

use std::io::Write;

use ferropt_ir::Module;
use ferropt_pass::{Findings, Level, PassError, PassInfo, Pipeline, Run, Settings, Tools};
use ferropt_pipeline::PipelineBuilder;

use crate::Error;

const TOOLS: Tools = Tools {
    print_function: |body, env| ferropt_asm::print_function(env.globals, env.id, body),
    print_module: |module| {
        let mut text = Vec::new();
        _ = ferropt_asm::print(module, &mut text);
        String::from_utf8_lossy_owned(text)
    },
    verify_function: |body, env| ferropt_verify::verify_function(body, env).map_err(|error| error.to_string()),
    verify_module: |module| ferropt_verify::verify_module(module).map_err(|error| error.to_string()),
};

/// A pipeline that can optimize any number of modules.
///
/// ```
/// let mut optimizer = ferropt::Optimizer::new();
/// optimizer.set_flag("instcombine-code-sinking", "false")?;
/// optimizer.add_passes("function(sroa,instcombine),globaldce")?;
/// optimizer.run(&mut ferropt::read(b"define void @f() { ret void }")?)?;
/// # Ok::<(), ferropt::Error>(())
/// ```
pub struct Optimizer {
    builder: PipelineBuilder,
    /// To add pass objects directly.
    pub pipeline: Pipeline,
    pub settings: Settings,
    /// Whether to verify the input and the output. Passes may miscompile or panic on invalid input.
    pub verifies: bool,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self::new()
    }
}

impl Optimizer {
    /// With no pass yet.
    pub fn new() -> Self {
        Self {
            builder: PipelineBuilder::default(),
            pipeline: Pipeline::default(),
            settings: Settings::default(),
            verifies: true,
        }
    }

    /// With the pipeline of `-O2` or another level.
    pub fn for_level(level: Level) -> Self {
        let mut optimizer = Self::new();
        optimizer.add_passes(&format!("default<{}>", level.name())).expect("the pipelines of the levels are valid");
        optimizer
    }

    /// Sets a flag, named as on the command line but without the dash, for the passes that are added from now on.
    pub fn set_flag(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let flag = ferropt_pipeline::flags().find(|flag| flag.name == name || flag.aliases.contains(&name));
        flag.ok_or_else(|| format!("unknown flag '{name}'"))
            .and_then(|flag| self.builder.options.set(flag, value))
            .map_err(Error::Pipeline)
    }

    /// Makes a pass of your own known to [`Optimizer::add_passes`].
    pub fn register(&mut self, pass: PassInfo) {
        self.builder.extra.push(pass);
    }

    /// Appends passes in LLVM's pipeline syntax.
    pub fn add_passes(&mut self, text: &str) -> Result<(), Error> {
        self.builder.append(&mut self.pipeline, text).map_err(Error::Pipeline)
    }

    /// After an error, the module is fit only to be dropped.
    pub fn run(&self, module: &mut Module) -> Result<Findings, Error> {
        self.run_with_log(module, Box::new(std::io::sink()))
    }

    /// Warnings, dumps and the output of `print<...>` passes go to `log`.
    pub fn run_with_log(&self, module: &mut Module, log: Box<dyn Write + Send>) -> Result<Findings, Error> {
        let run = Run::new(self.settings.clone(), TOOLS, log);
        if self.verifies {
            run.time("(verifying the input)", || verify_input(module, &run))?;
            run.set_verified(true);
        }
        self.pipeline.run(module, &run)?;
        if self.verifies && !run.is_verified() {
            run.time("(verifying the output)", || ferropt_verify::verify_module(module)).map_err(|error| {
                let message = format!("the output is invalid, and -verify-each names the pass at fault: {error}");
                PassError::Fault { pass: "verify".into(), function: None, message }
            })?;
        }
        Ok(run.finish())
    }
}

/// Code whose debug info alone is invalid is still worth optimizing, without it.
fn verify_input(module: &mut Module, run: &Run) -> Result<(), Error> {
    let mut result = ferropt_verify::verify_module(module);
    if let Err(error) = &result
        && error.is_debug_info()
    {
        run.print(&format!("warning: ignoring invalid debug info: {error}\n"));
        ferropt_ir::upgrade::strip_debug_info(module);
        result = ferropt_verify::verify_module(module);
    }
    result.map_err(|error| Error::Invalid(error.to_string()))
}
