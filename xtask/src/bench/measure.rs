//! Times the two optimizers, and the programs that they produce.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::Options;
use super::corpus::Program;
use crate::Result;
use crate::shell::output;

/// Programs run for under a second, so each is run this many times more often than the optimizers.
const RUNS_PER_REPEAT: usize = 3;

/// What one optimizer achieves on one program.
pub struct Outcome {
    pub seconds_on_one_core: f64,
    pub peak_kilobytes: f64,
    pub run_seconds: f64,
    pub code_bytes: f64,
}

pub struct Row {
    pub program: String,
    pub language: &'static str,
    pub llvm: Outcome,
    pub ferropt: Outcome,
    pub seconds_on_all_cores: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cores {
    One,
    All,
}

/// The least that a command has needed over several runs.
#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    pub peak_kilobytes: f64,
}

pub fn compare(program: &Program, tool: &Path, options: &Options) -> Result<Row> {
    let input = program.module(options.debug_info, tool)?;
    let scratch = tempfile::tempdir()?;
    let [theirs, serial, parallel] = ["llvm.bc", "serial.bc", "parallel.bc"].map(|name| scratch.path().join(name));
    let optimize = |optimizer, result| {
        let arguments = options.optimizer_arguments.iter().map(OsStr::new);
        [optimizer].into_iter().chain(arguments).chain([input.as_os_str(), OsStr::new("-o"), result]).collect()
    };
    let [llvm, one_core, all_cores] = best_of(
        options.repeat,
        [
            (optimize(OsStr::new("opt-22"), theirs.as_os_str()), Cores::One),
            (optimize(tool.as_os_str(), serial.as_os_str()), Cores::One),
            (optimize(tool.as_os_str(), parallel.as_os_str()), Cores::All),
        ],
    )?;
    if fs::read(&serial)? != fs::read(&parallel)? {
        return Err("ferropt's output depends on the number of cores".into());
    }

    let (reference, ours) = (program.executable(&theirs)?, program.executable(&parallel)?);
    let [reference_run, our_run] = best_run_seconds([&reference, &ours], options.repeat * RUNS_PER_REPEAT)?;
    Ok(Row {
        program: program.name.clone(),
        language: program.language,
        llvm: Outcome {
            seconds_on_one_core: llvm.seconds,
            peak_kilobytes: llvm.peak_kilobytes,
            run_seconds: reference_run,
            code_bytes: code_bytes(&reference)?,
        },
        ferropt: Outcome {
            seconds_on_one_core: one_core.seconds,
            peak_kilobytes: all_cores.peak_kilobytes,
            run_seconds: our_run,
            code_bytes: code_bytes(&ours)?,
        },
        seconds_on_all_cores: all_cores.seconds,
    })
}

/// The times of two builds of one program, which must print the same.
pub fn best_run_seconds(executables: [&Path; 2], rounds: usize) -> Result<[f64; 2]> {
    if output(&mut Command::new(executables[0]))? != output(&mut Command::new(executables[1]))? {
        return Err("the program prints something else when ferropt optimizes it".into());
    }
    let runs = executables.map(|executable| (vec![executable.as_os_str()], Cores::One));
    Ok(best_of(rounds, runs)?.map(|usage| usage.seconds))
}

/// Runs the commands in turns, so that a slow spell of the machine affects all of them.
pub fn best_of<const N: usize>(rounds: usize, commands: [(Vec<&OsStr>, Cores); N]) -> Result<[Usage; N]> {
    let mut best = [Usage { seconds: f64::INFINITY, peak_kilobytes: f64::INFINITY }; N];
    let (report, core) = (tempfile::NamedTempFile::new()?, allowed_core()?);
    for _ in 0..rounds {
        for ((words, cores), best) in commands.iter().zip(&mut best) {
            let mut command = Command::new("/usr/bin/time");
            command.args(["-f%M", "-o"]).arg(report.path());
            if *cores == Cores::One {
                command.args(["taskset", "-c", &core]);
            }
            let start = Instant::now();
            output(command.args(words))?;
            best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
            best.peak_kilobytes = best.peak_kilobytes.min(fs::read_to_string(&report)?.trim().parse()?);
        }
    }
    Ok(best)
}

/// The last core that this process may use. The first tends to serve interrupts.
fn allowed_core() -> Result<String> {
    let status = fs::read_to_string("/proc/self/status")?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    Ok(list.and_then(|list| list.trim().rsplit([',', '-']).next()).ok_or("cannot tell which cores to use")?.to_owned())
}

fn code_bytes(executable: &Path) -> Result<f64> {
    let sizes = output(Command::new("llvm-size-22").arg(executable))?;
    let text = sizes.lines().nth(1).and_then(|line| line.split_whitespace().next());
    Ok(text.ok_or("llvm-size-22 printed no size")?.parse()?)
}
