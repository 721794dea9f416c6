//! `ferropt bisect ARGUMENTS -- TEST`: finds the first pass that makes a test fail.

use std::ffi::OsString;
use std::process::{Command, ExitCode, Stdio};

use super::Failure;

const USAGE: &str = "usage: ferropt bisect -O2 INPUT -o OUTPUT -- TEST-COMMAND...\n\
                     The test runs after each try, reads OUTPUT, and exits with 0 when the result is good.";

pub fn main(words: &[OsString]) -> Result<ExitCode, Failure> {
    let split = words.iter().position(|word| word == "--").map(|index| words.split_at(index));
    let Some((args, [_, test, test_args @ ..])) = split else { return Err(Failure::input(USAGE)) };
    let job = super::arguments::parse(args)?.ok_or_else(|| Failure::input(USAGE))?;
    let output =
        job.output.filter(|output| *output != *"-" && job.input != *"-").ok_or_else(|| Failure::input(USAGE))?;
    if std::fs::canonicalize(output).ok() == Some(std::fs::canonicalize(job.input)?) {
        return Err(Failure::input("bisect reads its input many times, so the output must be another file"));
    }
    // Whether the result is good, and the passes that ran.
    let attempt = |limit: i64| -> Result<(bool, Vec<String>), Failure> {
        let mut ferropt = Command::new(std::env::current_exe()?);
        let run = ferropt.arg(format!("-opt-bisect-limit={limit}")).args(args).output()?;
        let log = String::from_utf8_lossy(&run.stderr);
        if run.status.code() == Some(1) {
            let message = log.lines().filter(|line| !line.starts_with("BISECT: ")).collect::<Vec<_>>().join("\n");
            return Err(Failure { message, is_fault: false });
        }
        let passes =
            log.lines().filter_map(|line| line.strip_prefix("BISECT: running pass ")).map(String::from).collect();
        let run_test = || Command::new(test).args(test_args).stdin(Stdio::null()).output();
        let cannot_run = |error| Failure::input(format!("cannot run {}: {error}", test.display()));
        Ok((run.status.success() && run_test().map_err(cannot_run)?.status.success(), passes))
    };
    let (is_good, passes) = attempt(-1)?;
    if is_good {
        return Err(Failure::input("the test passes with every pass run, so there is nothing to find"));
    }
    if !attempt(0)?.0 {
        return Err(Failure::input("the test fails even with no optional pass run"));
    }
    let (mut good, mut bad) = (0, passes.len());
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        let is_good = attempt(middle as i64)?.0;
        eprintln!("the first {middle} of {} passes: {}", passes.len(), if is_good { "good" } else { "bad" });
        *(if is_good { &mut good } else { &mut bad }) = middle;
    }
    let culprit =
        passes.get(good).ok_or_else(|| Failure::input("the test gives different results for the same output"))?;
    println!("the first bad pass is {culprit}\ncompare -opt-bisect-limit={good} with -opt-bisect-limit={bad}");
    Ok(ExitCode::SUCCESS)
}
