//! `ferropt cc CLANG ARGS`: clang's front end, ferropt, then clang's back end.
//!
//! The driver's arguments are never edited. `clang -###` lists its jobs; each one that compiles to an object or to
//! assembly is split in three, and the rest run as they are. The usual command, with one source, has a [`shortcut`].

mod plan;
mod safety;
mod shortcut;

use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use ferropt::pass::PassError;
use ferropt::{Error, Level};

use self::plan::Job;
use super::{Failure, embedded};

pub fn main(words: &[OsString]) -> Result<ExitCode, Failure> {
    let (clang, args) = words.split_first().ok_or_else(|| Failure::input("usage: ferropt cc clang-22 ARGUMENTS..."))?;
    let leave_to_clang = |why: &str| {
        embedded::log(&format!("plain clang ({why}): {}", args.join(OsStr::new(" ")).display()));
        Err(missing(clang, &Command::new(clang).args(args).exec()))
    };
    if let Some(why) = safety::driver_objection(args) {
        return leave_to_clang(why);
    }
    if let Some(status) = shortcut::compile(clang, args)? {
        return Ok(embedded::exit_code(status));
    }
    let scratch = tempfile::tempdir()?;
    let Some(plan) = plan::ask(clang, args, scratch.path())? else {
        scratch.close()?;
        return leave_to_clang("clang's driver has something to say");
    };
    let verdicts: Vec<Result<Level, String>> = plan.jobs.iter().map(safety::level).collect();
    if verdicts.iter().all(Result::is_err) {
        scratch.close()?;
        return leave_to_clang(
            verdicts.iter().find_map(|verdict| verdict.as_ref().err()).map_or("no job", String::as_str),
        );
    }
    io::stderr().write_all(plan.warnings.as_bytes())?;
    let mut first_failure = None;
    for (job, verdict) in plan.jobs.iter().zip(verdicts) {
        // Like clang, go on to the other sources after an error, but do not link.
        if first_failure.is_some() && !job.compiles_source() {
            continue;
        }
        let status = match verdict {
            Ok(level) => compile(job, level)?,
            Err(why) => {
                if job.compiles_source() {
                    embedded::log(&format!("plain clang ({why}): {}", job.input().display()));
                }
                Command::new(&job.program).args(&job.args).status()?
            }
        };
        if !status.success() {
            job.report_failure(status);
            first_failure.get_or_insert(status);
        }
    }
    Ok(first_failure.map_or(ExitCode::SUCCESS, embedded::exit_code))
}

fn missing(clang: &OsStr, cause: &dyn std::fmt::Display) -> Failure {
    Failure::input(format!(
        "cannot use {}: {cause}\nferropt needs clang 22: install it (on Debian, `apt install clang-22`), \
         and set FERROPT_CLANG if it has another name",
        clang.display()
    ))
}

fn compile(job: &Job, level: Level) -> Result<ExitStatus, Failure> {
    let mut front_end = Command::new(&job.program);
    let front_end = front_end.args(job.front_end_args()).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
    if front_end.status.success() {
        run_back_end(job, &optimize(job, level, front_end.stdout)?)
    } else {
        Ok(front_end.status)
    }
}

struct BackEndInput {
    bitcode: Vec<u8>,
    /// If not, it is as the front end made it, and needs LLVM's optimizer.
    is_optimized: bool,
}

fn optimize(job: &Job, level: Level, unoptimized: Vec<u8>) -> Result<BackEndInput, Failure> {
    let name = job.input().display().to_string();
    let passes = format!("default<{}>", level.name());
    match embedded::optimize(&unoptimized, &passes, job.has("-vectorize-loops"), embedded::into_bitcode) {
        Ok(bitcode) => {
            embedded::log(&format!("ferropt -{}: {name}", level.name()));
            Ok(BackEndInput { bitcode, is_optimized: true })
        }
        Err(Error::Pass(PassError::Input(why))) => {
            embedded::log(&format!("plain clang ({why}): {name}"));
            Ok(BackEndInput { bitcode: unoptimized, is_optimized: false })
        }
        Err(error) => Err(Failure::in_file(&name, error)),
    }
}

fn run_back_end(job: &Job, module: &BackEndInput) -> Result<ExitStatus, Failure> {
    let mut back_end = Command::new(&job.program);
    back_end.args(job.back_end_args());
    if module.is_optimized {
        back_end.args(["-disable-llvm-passes", "-disable-llvm-verifier"]);
    }
    // Not a pipe: if this process died, clang would take the end of it for an empty module.
    let mut input = tempfile::tempfile()?;
    input.write_all(&module.bitcode)?;
    input.rewind()?;
    Ok(back_end.stdin(input).status()?)
}
