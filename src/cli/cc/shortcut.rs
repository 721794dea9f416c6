//! Compiles one source to an object with two starts of clang instead of three.
//!
//! Starting clang takes as long as optimizing a typical source. So the driver is not asked for its jobs, but told to
//! stop after the front end, and to log each job as it begins. If that is no job for ferropt, the attempt is stopped
//! and forgotten: it has written only files that the real compilation replaces.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use ferropt::Level;
use rustix::process::{Pid, Signal, kill_process};

use super::plan::{self, Job};
use super::safety;

const STOP_EARLY: [&str; 2] = ["-emit-llvm-bc", "-disable-llvm-passes"];
const LOGS_JOBS: &str = "CC_PRINT_OPTIONS";

pub struct FrontEnd {
    pub job: Job,
    pub level: Level,
    /// The module, or how clang failed.
    pub outcome: Result<Vec<u8>, ExitStatus>,
}

/// `None` if nothing was done that the user could see.
pub fn run_front_end(clang: &OsStr, args: &[OsString]) -> io::Result<Option<FrontEnd>> {
    if !args.iter().any(|arg| arg == "-c") || safety::is_plainly_unsafe(args) || std::env::var_os(LOGS_JOBS).is_some() {
        return Ok(None);
    }
    let mut diagnostics = tempfile::tempfile()?;
    let mut driver = plan::driver(clang);
    driver.args(STOP_EARLY.iter().flat_map(|flag| ["-Xclang", flag])).args(args);
    driver.env(LOGS_JOBS, "1").env("CC_PRINT_OPTIONS_FILE", "/dev/stdout");
    let Ok(mut child) = driver.stdout(Stdio::piped()).stderr(diagnostics.try_clone()?).spawn() else { return Ok(None) };
    let mut log = BufReader::new(child.stdout.take().expect("the output is piped"));
    let accepted = first_job(&mut log)?.and_then(|job| Some((level_for(&job)?, job)));
    let is_only_job = accepted.is_some() && log.read(&mut [0])? == 0;
    if !is_only_job {
        // Unlike a kill, this lets clang remove its temporary files.
        _ = kill_process(Pid::from_child(&child), Signal::TERM);
    }
    drop(log);
    let status = child.wait()?;
    let Some((level, job)) = accepted else { return Ok(None) };
    let output = Path::new(job.parts().expect("the job was accepted").1);
    let bitcode = fs::read(output);
    // No build must take the module for the object.
    _ = fs::remove_file(output);
    if !is_only_job {
        return Ok(None);
    }
    diagnostics.rewind()?;
    io::copy::<File, _>(&mut diagnostics, &mut io::stderr())?;
    let outcome = if status.success() { Ok(bitcode?) } else { Err(status) };
    Ok(Some(FrontEnd { job, level, outcome }))
}

/// The job as it would be without our flags. Only a driver with a single job runs that in its own process.
fn first_job(log: &mut impl BufRead) -> io::Result<Option<Job>> {
    let mut lines = log.split(b'\n');
    for expected in ["[Logging clang options]", " (in-process)"] {
        if lines.next().transpose()?.as_deref() != Some(expected.as_bytes()) {
            return Ok(None);
        }
    }
    let line = lines.next().transpose()?.unwrap_or_default();
    Ok(plan::job(&mut &line[..]).and_then(|mut job| {
        let ours = job.args.windows(STOP_EARLY.len()).position(|flags| flags == STOP_EARLY)?;
        job.args.drain(ours..ours + STOP_EARLY.len());
        Some(job)
    }))
}

fn level_for(job: &Job) -> Option<Level> {
    let (flags, output, _) = job.parts()?;
    let resources = flags.windows(2).find(|pair| pair[0] == "-resource-dir").map(|pair| Path::new(&pair[1]));
    let is_plain_file = output != "-" && fs::symlink_metadata(output).map_or(true, |existing| existing.is_file());
    let is_fit = resources?.ends_with(plan::VERSION) && job.has("-emit-obj") && job.input() != "-" && is_plain_file;
    safety::level(job).ok().filter(|_| is_fit)
}
