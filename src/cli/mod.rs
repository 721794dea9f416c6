//! The command line, which follows `opt`'s.

mod arguments;
mod failure;
mod findings;
mod output;
mod threads;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;

use ferropt::{Format, Module};

use self::arguments::Job;
use self::failure::Failure;

// Threads that optimize side by side stall on the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `tool` is the subcommand that the program's own name stands for.
pub fn main(tool: Option<&[&str]>) -> ExitCode {
    let words = tool.unwrap_or_default().iter().map(OsString::from).chain(std::env::args_os().skip(1));
    let words: Vec<OsString> = words.collect();
    failure::contain(|| match arguments::parse(&words)? {
        Some(job) => optimize(&job).map(|()| ExitCode::SUCCESS),
        None => Ok(ExitCode::SUCCESS),
    })
}

fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

fn load(job: &Job) -> Result<Module, Failure> {
    let name = job.input_name();
    let bytes = read_input(&job.input).map_err(|error| Failure::input(format!("cannot read {name}: {error}")))?;
    threads::start(if job.optimizer.settings.is_sequential() { Some(1) } else { job.threads }, bytes.len())?;
    let mut module = ferropt::read_for_target(&bytes, &job.target).map_err(|error| Failure::in_file(&name, error))?;
    if module.source_filename.is_empty() {
        module.source_filename = name.clone().into();
    }
    module.id = name;
    Ok(module)
}

fn optimize(job: &Job) -> Result<(), Failure> {
    let is_withheld = |path: &Path| path == Path::new("-") && job.format == Format::Bitcode && !job.force && io::stdout().is_terminal();
    if job.output.as_deref().is_some_and(is_withheld) {
        return Err(Failure::input("bitcode is not written to a terminal; use -S for text, -o FILE, or -f to force it"));
    }
    let start = std::time::Instant::now();
    let mut module = load(job)?;
    let reading = start.elapsed();
    let found = job.optimizer.run_with_log(&mut module, Box::new(io::stderr()));
    let found = found.map_err(|error| Failure::in_file(&module.id, error))?;
    let start = std::time::Instant::now();
    if let Some(path) = &job.output {
        output::write_whole(path, |out| ferropt::write(&module, job.format, out))?;
    }
    findings::show(job, &found, [("reading", reading), ("writing", start.elapsed())])?;
    // Freeing a large module takes longer than some passes, and the process is about to end.
    std::mem::forget(module);
    Ok(())
}
