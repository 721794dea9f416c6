//! Differential testing: generated programs must print the same before and after ferropt.

mod generator;
mod trial;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::trial::{Source, Tester};
use crate::shell::output;
use crate::{Result, project_root};

const USAGE: &str = "\
Usage: cargo xtask fuzz [OPTIONS]

Generates programs, optimizes each with a level, forced specialization or a random order of passes, and compares what
they print. Failures are kept in target/fuzz, with the arguments that show them.

  --own=N      Programs from our own generator of IR (default: 400)
  --csmith=N   Programs from Csmith (default: 10)
  --stress=N   Modules from llvm-stress-22, which must only come out valid (default: 40)
  --seed=N     The first seed (default: 1)
  --jobs=N     How many to run at once (default: all cores)
  --args=WORDS Always use these arguments, separated by spaces
  --reduce     Shrink each failure with llvm-reduce-22
  --planted    Instead, check that wrong transforms planted in ferropt's output are caught
  --tool=PATH  Test this executable instead of a fresh debug build";

/// Programs of our own per module.
const BATCH: u64 = 40;
const MAX_FAILURES: u64 = 10;

/// Wrong transforms, as edits of the optimizer's text.
const PLANTED: [(&str, &str); 5] = [
    (" = ashr ", " = lshr "),
    ("icmp ult", "icmp ule"),
    (" = sext ", " = zext "),
    ("  store i16 ", "  ; store i16 "),
    ("call i32 @llvm.smax.i32", "call i32 @llvm.umax"),
];

pub fn run(arguments: &[String]) -> Result {
    let known = ["own", "csmith", "stress", "seed", "jobs", "args", "reduce", "planted", "tool"];
    if !arguments.iter().all(|word| known.contains(&word.trim_start_matches('-').split('=').next().unwrap_or_default()))
    {
        return Err(USAGE.into());
    }
    let option = |name: &str| arguments.iter().find_map(|word| word.strip_prefix("--")?.strip_prefix(name));
    let text = |name| option(name).map(|rest| rest.trim_start_matches('='));
    let number = |name, default: u64| text(name).map_or(Ok(default), str::parse);
    let tool = text("tool").map_or_else(build_debug, |path| Ok(fs::canonicalize(path)?))?;
    let tester = Tester::new(tool, text("args"), option("reduce").is_some())?;
    let first = number("seed", 1)?;
    if option("planted").is_some() {
        return catch_planted(&tester, first);
    }
    let own_end = first + number("own", 400)?;
    let mut sources: Vec<Source> =
        (first..own_end).step_by(BATCH as usize).map(|seed| Source::Own(seed..own_end.min(seed + BATCH))).collect();
    sources.extend((first..first + number("csmith", 10)?).map(Source::Csmith));
    sources.extend((first..first + number("stress", 40)?).map(Source::Stress));

    let [next, passed, failed, unusable] = [0; 4].map(AtomicU64::new);
    let work = || -> Result {
        while let Some(source) =
            sources.get(next.fetch_add(1, Relaxed) as usize).filter(|_| failed.load(Relaxed) < MAX_FAILURES)
        {
            match tester.test(source)? {
                Some(true) => passed.fetch_add(source.programs(), Relaxed),
                Some(false) => failed.fetch_add(1, Relaxed),
                None => unusable.fetch_add(source.programs(), Relaxed),
            };
        }
        Ok(())
    };
    let jobs = number("jobs", std::thread::available_parallelism()?.get() as u64)?;
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;
    let [passed, failed, unusable] = [passed, failed, unusable].map(AtomicU64::into_inner);
    println!("fuzz: {passed} passed, {failed} failed, {unusable} skipped");
    if unusable > 0 {
        println!("Skipped programs run too long or fail without ferropt.");
    }
    if failed == 0 { Ok(()) } else { Err("ferropt failed on generated programs".into()) }
}

fn catch_planted(tester: &Tester, first: u64) -> Result {
    for (right, wrong) in PLANTED {
        let mut batches = (0..20).map(|batch| first + batch * BATCH..first + (batch + 1) * BATCH);
        let seeds = batches.find(|seeds| tester.notices(seeds.clone(), right, wrong).unwrap_or(false));
        let seeds = seeds.ok_or_else(|| format!("turning '{right}' into '{wrong}' went unnoticed"))?;
        println!("caught '{right}' turned into '{wrong}' within {} programs", seeds.end - first);
    }
    Ok(())
}

/// With overflow checks and debug assertions.
fn build_debug() -> Result<PathBuf> {
    let target = project_root().join("target");
    output(
        Command::new("cargo")
            .args(["build", "--package", "ferropt", "--target-dir"])
            .arg(&target)
            .current_dir(project_root()),
    )?;
    Ok(target.join("debug/ferropt"))
}
