//! The jobs that clang's driver would run.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use super::{Failure, missing};

pub const VERSION: &str = "22";
/// Flags, each with a value, that make the front end write a file which the back end must not write again.
const FRONT_END_OUTPUTS: [&str; 4] = ["-dependency-file", "-MT", "-MQ", "-serialize-diagnostic-file"];
const BANNER: [&str; 6] =
    ["Target: ", "Thread model: ", "InstalledDir: ", "Configuration file: ", "Build config: ", " (in-process)"];

pub struct Plan {
    pub jobs: Vec<Job>,
    /// What the driver itself would print.
    pub warnings: String,
}

pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
}

/// For a caller that captures the standard error.
pub fn driver(clang: &OsStr) -> Command {
    let mut driver = Command::new(clang);
    // The driver decides on colour by its own standard error.
    if std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
        driver.arg("-fcolor-diagnostics");
    }
    driver.stdin(Stdio::null());
    driver
}

/// `None` if the driver finds an error, or does something that a list of jobs cannot express.
pub fn ask(clang: &OsStr, args: &[OsString], scratch: &Path) -> Result<Option<Plan>, Failure> {
    let answer = driver(clang).arg("-###").args(args).env("TMPDIR", scratch).output();
    let answer = answer.map_err(|error| missing(clang, &error))?;
    let (mut plan, mut version) = (Plan { jobs: Vec::new(), warnings: String::new() }, None);
    let mut rest = answer.stderr.as_slice();
    while !rest.is_empty() {
        if rest.starts_with(b" \"") {
            plan.jobs.extend(job(&mut rest));
            continue;
        }
        let line = rest.split_inclusive(|byte| *byte == b'\n').next().unwrap_or(rest);
        rest = &rest[line.len()..];
        let line = String::from_utf8_lossy(line);
        match line.split_once("clang version ") {
            Some((_, number)) if version.is_none() => version = Some(number.trim().to_owned()),
            _ if line.contains("error: ") || line.contains("response file") => return Ok(None),
            _ if BANNER.iter().any(|start| line.starts_with(start)) => {}
            _ => plan.warnings += &line,
        }
    }
    match version {
        Some(version) if version.split('.').next() == Some(VERSION) => Ok(answer.status.success().then_some(plan)),
        Some(version) => Err(missing(clang, &format!("it is version {version}"))),
        None => Err(missing(clang, &"it is not clang")),
    }
}

/// Reads one line of words in double quotes, where a backslash escapes the next byte. A word may hold a newline.
pub fn job(rest: &mut &[u8]) -> Option<Job> {
    let mut words = Vec::new();
    while let Some(quoted) = rest.strip_prefix(b" \"") {
        let (mut word, mut bytes) = (Vec::new(), quoted.iter());
        while let Some(&byte) = bytes.next().filter(|byte| **byte != b'"') {
            word.extend(if byte == b'\\' { bytes.next().copied() } else { Some(byte) });
        }
        *rest = bytes.as_slice();
        words.push(OsString::from_vec(word));
    }
    *rest = rest.trim_prefix(b"\n");
    let mut words = words.into_iter();
    Some(Job { program: words.next()?, args: words.collect() })
}

impl Job {
    /// Whether it is the compiler proper, and not an assembler or a linker.
    pub fn compiles_source(&self) -> bool {
        self.args.first().is_some_and(|first| first == "-cc1")
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    /// A compiler job ends in `-o OUTPUT -x LANGUAGE INPUT`: this is what comes before, the output and the language.
    pub fn parts(&self) -> Option<(&[OsString], &OsStr, &OsStr)> {
        let [flags @ .., o, output, x, language, _] = self.args.as_slice() else { return None };
        (o == "-o" && x == "-x").then_some((flags, output, language))
    }

    pub fn input(&self) -> &OsStr {
        self.args.last().map_or(OsStr::new(""), OsString::as_os_str)
    }

    /// Writes unoptimized bitcode to the standard output.
    pub fn front_end_args(&self) -> Vec<&OsStr> {
        let Some((flags, _, language)) = self.parts() else { return Vec::new() };
        let flags = flags.iter().map(OsString::as_os_str).filter(|flag| *flag != "-emit-obj" && *flag != "-S");
        let action = ["-emit-llvm-bc", "-disable-llvm-passes", "-o", "-", "-x"].map(OsStr::new);
        flags.chain(action).chain([language, self.input()]).collect()
    }

    /// Compiles bitcode from the standard input.
    pub fn back_end_args(&self) -> Vec<&OsStr> {
        let Some((flags, output, _)) = self.parts() else { return Vec::new() };
        let (mut flags, mut kept) = (flags.iter(), Vec::new());
        while let Some(flag) = flags.next() {
            if FRONT_END_OUTPUTS.iter().any(|known| flag == known) {
                flags.next();
            } else {
                kept.push(flag.as_os_str());
            }
        }
        kept.extend([OsStr::new("-o"), output]);
        kept.extend(["-x", "ir", "-"].map(OsStr::new));
        kept
    }

    pub fn remove_output(&self) {
        if let Some(output) =
            self.parts().map(|parts| Path::new(parts.1)).filter(|output| *output != "-" && output.is_file())
        {
            _ = std::fs::remove_file(output);
        }
    }

    /// Does what the driver does when a job fails: a stale object must not outlive a failed compilation.
    pub fn report_failure(&self, status: ExitStatus) {
        self.remove_output();
        if !self.compiles_source() || status.code().is_none() {
            eprintln!("clang: error: {} failed with {status}", self.program.display());
        }
    }
}
