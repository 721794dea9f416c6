//! Compiles one source to an object with one start of clang instead of three.
//!
//! Starting clang takes as long as optimizing a typical source. So the driver is not asked for its jobs, but told to
//! log each as it begins, and to load `plugin.rs`, which hands the module to us on its way to the back end. The plugin
//! holds clang up until we have seen the job. If that is none for ferropt, the attempt is stopped and forgotten.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::{env, fs, thread};

use ferropt::Level;
use rustix::process::{Pid, Signal, kill_process};

use super::plan::{self, Job};
use super::{BackEndInput, Failure, embedded, safety};

/// Empty where there is no plugin.
const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.so"));
/// It writes only one file, and its path must not get into that.
const BEYOND_THE_PLUGIN: [&str; 3] = ["-split-dwarf-file", "-dwarf-debug-flags", "-record-command-line"];
const LOGS_JOBS: &str = "CC_PRINT_OPTIONS";

/// `None` if nothing was done that the user could see.
pub fn compile(clang: &OsStr, args: &[OsString]) -> Result<Option<ExitStatus>, Failure> {
    let is_hopeless = PLUGIN.is_empty() || safety::is_plainly_unsafe(args) || env::var_os(LOGS_JOBS).is_some();
    if is_hopeless || !args.iter().any(|arg| arg == "-c") {
        return Ok(None);
    }
    let (mut plugin, mut diagnostics) = (tempfile::NamedTempFile::new()?, tempfile::tempfile()?);
    plugin.write_all(PLUGIN)?;
    let our_flags =
        ["-disable-llvm-passes".into(), [OsStr::new("-fpass-plugin"), plugin.path().as_ref()].join("=".as_ref())];
    let (mut socket, their_socket) = UnixStream::pair()?;
    let started = plan::driver(clang)
        .args(our_flags.iter().flat_map(|flag| [OsStr::new("-Xclang"), flag]))
        .args(args)
        .envs([(LOGS_JOBS, "1"), ("CC_PRINT_OPTIONS_FILE", "/dev/stdout")])
        .stdin(OwnedFd::from(their_socket))
        .stdout(Stdio::piped())
        .stderr(diagnostics.try_clone()?)
        .spawn();
    let Ok(mut child) = started else { return Ok(None) };
    let mut output = BufReader::new(child.stdout.take().expect("the output is piped"));
    let accepted = first_job(&mut output, &our_flags)?.and_then(|job| Some((level_for(&job)?, job)));
    // A clang that cannot load the plugin ends without a greeting.
    let Some((level, job)) = accepted.filter(|_| socket.read_exact(&mut [0]).is_ok()) else {
        // Unlike a kill, this lets clang remove its temporary files.
        _ = kill_process(Pid::from_child(&child), Signal::TERM);
        drop((socket, output));
        child.wait()?;
        return Ok(None);
    };
    drop(plugin);
    let declined = thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut output, &mut io::stdout()));
        serve(socket, &job, level)
    });
    let (status, declined) = (child.wait()?, declined?);
    diagnostics.rewind()?;
    io::copy(&mut diagnostics, &mut io::stderr())?;
    let status = match declined.filter(|_| status.success()) {
        Some(module) => {
            // No build must take the empty object for the real one.
            job.remove_output();
            super::run_back_end(&job, &module)?
        }
        None => status,
    };
    if !status.success() {
        job.report_failure(status);
    }
    Ok(Some(status))
}

/// Answers the plugin. A module that needs LLVM's optimizer is returned, and clang gets an empty one.
fn serve(mut socket: UnixStream, job: &Job, level: Level) -> Result<Option<BackEndInput>, Failure> {
    let mut unoptimized = Vec::new();
    socket.write_all(&[0])?;
    socket.read_to_end(&mut unoptimized)?;
    if unoptimized.is_empty() {
        return Ok(None);
    }
    let module = super::optimize(job, level, unoptimized)?;
    if module.is_optimized {
        socket.write_all(&module.bitcode)?;
        return Ok(None);
    }
    socket.write_all(&embedded::into_bitcode(ferropt::Module::new()))?;
    Ok(Some(module))
}

/// The job as it would be without our flags. Only a driver with a single job runs that in its own process.
fn first_job(log: &mut impl BufRead, our_flags: &[OsString]) -> io::Result<Option<Job>> {
    let mut lines = log.split(b'\n');
    for expected in ["[Logging clang options]", " (in-process)"] {
        if lines.next().transpose()?.as_deref() != Some(expected.as_bytes()) {
            return Ok(None);
        }
    }
    let line = lines.next().transpose()?.unwrap_or_default();
    Ok(plan::job(&mut &line[..]).and_then(|mut job| {
        let ours = job.args.windows(our_flags.len()).position(|flags| flags == our_flags)?;
        job.args.drain(ours..ours + our_flags.len());
        Some(job)
    }))
}

fn level_for(job: &Job) -> Option<Level> {
    let (flags, output, _) = job.parts()?;
    let resources = flags.windows(2).find(|pair| pair[0] == "-resource-dir").map(|pair| Path::new(&pair[1]));
    let is_plain_file = output != "-" && fs::symlink_metadata(output).map_or(true, |existing| existing.is_file());
    // The plugin has the standard input.
    let input = Path::new(job.input());
    let reads_a_file = input != "-" && !input.starts_with("/dev") && !input.starts_with("/proc");
    let writes_an_object = job.has("-emit-obj") && is_plain_file && !BEYOND_THE_PLUGIN.iter().any(|flag| job.has(flag));
    safety::level(job)
        .ok()
        .filter(|_| resources.is_some_and(|path| path.ends_with(plan::VERSION)) && reads_a_file && writes_an_object)
}
