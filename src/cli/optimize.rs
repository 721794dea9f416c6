//! The main job: one module in, one module out.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::Deref;
use std::path::Path;
use std::time::Instant;

use ferropt::pass::PassError;
use ferropt::{Error, Format, Module};

use super::arguments::Job;
use super::{Failure, findings, output, progress, threads};

const MIN_MAPPED_BYTES: u64 = 1 << 16;

pub fn run(mut job: Job) -> Result<(), Failure> {
    let is_bitcode_on_stdout = job.output.as_deref() == Some(Path::new("-")) && job.format == Format::Bitcode;
    if is_bitcode_on_stdout && !job.force && io::stdout().is_terminal() {
        return Err(Failure::input(
            "bitcode is not written to a terminal; use -S for text, -o FILE, or -f to force it",
        ));
    }
    let start = Instant::now();
    let bytes = read_input(&job)?;
    let asked = if job.optimizer.settings.is_sequential() { Some(1) } else { job.threads };
    threads::start(asked.unwrap_or_else(|| threads::useful(bytes.len())))?;
    let mut module = parse(&job, bytes)?;
    let reading = start.elapsed();
    let mut optimize = || job.optimizer.run_with_log(&mut module, Box::new(io::stderr()));
    let found = match &job.optimizer.settings.progress {
        Some(progress) => progress::show_during(progress, optimize),
        None => optimize(),
    };
    let found = found.map_err(|error| Failure::in_file(&module.id, find_culprit(&mut job, &error).unwrap_or(error)))?;
    let start = Instant::now();
    if let Some(path) = &job.output {
        output::write_whole(path, |out| ferropt::write(&module, job.format, out))?;
    }
    findings::show(&job, &found, [("reading", reading), ("writing", start.elapsed())])?;
    // Freeing a large module takes longer than some passes, and the process is about to end.
    std::mem::forget(module);
    Ok(())
}

type Bytes = Box<dyn Deref<Target = [u8]>>;

fn read_input(job: &Job) -> Result<Bytes, Failure> {
    let read = |mut source: Box<dyn Read>| {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes).map(|_| Box::new(bytes) as Bytes)
    };
    let open = |file: File| match file.metadata()?.len() {
        // Pipes have no length.
        ..MIN_MAPPED_BYTES => read(Box::new(file)),
        // SAFETY: the bytes change only if another process writes the input while it is being read, which spoils a
        // copy too. The module borrows nothing from them, and output replaces a file rather than writing into it.
        // Copying instead takes 3% of a run on text.
        _ => Ok(Box::new(unsafe { memmap2::MmapOptions::new().populate().map(&file) }?) as Bytes),
    };
    let bytes = if job.input == *"-" { read(Box::new(io::stdin())) } else { File::open(&job.input).and_then(open) };
    bytes.map_err(|error| Failure::input(format!("cannot read {}: {error}", job.input_name())))
}

fn parse(job: &Job, bytes: Bytes) -> Result<Module, Failure> {
    let name = job.input_name();
    let mut module = ferropt::read_for_target(&bytes, &job.target).map_err(|error| Failure::in_file(&name, error))?;
    if module.source_filename.is_empty() {
        module.source_filename = name.clone().into();
    }
    module.id = name;
    Ok(module)
}

/// When only the final check noticed invalid IR, runs again with a check after each pass, to name the one at fault.
fn find_culprit(job: &mut Job, error: &Error) -> Option<Error> {
    if !matches!(error, Error::Pass(PassError::Fault { pass, .. }) if pass == "verify") || !job.input.is_file() {
        return None;
    }
    job.optimizer.settings = ferropt::Settings { verify_each: true, ..Default::default() };
    job.optimizer.run(&mut parse(job, read_input(job).ok()?).ok()?).err()
}
