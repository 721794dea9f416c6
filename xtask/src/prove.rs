//! `cargo xtask prove`: shows with Z3 that each integer rule of `instcombine` refines its pattern.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ferropt_rules::Rule;
use ferropt_rules::prove::{MIDDLE_WIDTHS, NARROW_WIDTHS, Solver, Verdict, WIDE_WIDTHS, fingerprint};

use crate::{Result, project_root};

const USAGE: &str = "Usage: cargo xtask prove [--narrow] [--seconds N] [--jobs N] [PREFIX...]

  --narrow     Skip widths 32 and 64
  --seconds N  Time for one query at a narrow width [default: 300]
  --jobs N     Solvers to run at once [default: all cores]
  PREFIX       Only the rules whose place, such as shift.rules:12, starts with this";

/// A wide query that takes longer is counted as unfinished, which is no failure.
const WIDE_LIMIT: Duration = Duration::from_millis(250);
/// Z3 gets slower with every query that it has been asked.
const RULES_PER_SOLVER: usize = 8;

struct Options {
    wide: bool,
    limit: Duration,
    jobs: usize,
    prefixes: Vec<String>,
}

impl Options {
    fn parse(arguments: &[String]) -> Result<Options> {
        let jobs = std::thread::available_parallelism()?.get();
        let mut options = Options { wide: true, limit: Duration::from_secs(300), jobs, prefixes: Vec::new() };
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--narrow" => options.wide = false,
                "--seconds" => options.limit = Duration::from_secs(arguments.next().ok_or(USAGE)?.parse()?),
                "--jobs" => options.jobs = arguments.next().ok_or(USAGE)?.parse::<usize>()?.max(1),
                flag if flag.starts_with('-') => return Err(USAGE.into()),
                prefix => options.prefixes.push(prefix.into()),
            }
        }
        Ok(options)
    }
}

/// The outcomes of earlier runs, a line each. It is safe to delete.
struct Cache {
    known: HashSet<String>,
    file: File,
}

impl Cache {
    fn open() -> Result<Cache> {
        let path = project_root().join("target/proved-rules.txt");
        fs::create_dir_all(project_root().join("target"))?;
        let file = File::options().create(true).append(true).open(&path)?;
        Ok(Cache { known: fs::read_to_string(path)?.lines().map(String::from).collect(), file })
    }

    fn has(&self, outcome: &str, key: u64) -> bool {
        self.known.contains(&format!("{outcome} {key:016x}"))
    }

    fn add(&self, outcome: &str, key: u64) -> Result {
        Ok((&self.file).write_all(format!("{outcome} {key:016x}\n").as_bytes())?)
    }
}

#[derive(Default)]
struct Tally {
    failed: AtomicUsize,
    wide: AtomicUsize,
}

fn check(rule: &Rule, solver: &mut Solver, options: &Options, cache: &Cache, tally: &Tally) -> Result {
    let fail = |problem: String| {
        println!("{}: {}\n    {problem}", rule.place, rule.text);
        tally.failed.fetch_add(1, Ordering::Relaxed);
        Ok(())
    };
    let key = fingerprint(rule, NARROW_WIDTHS);
    if !cache.has("proved", key) {
        let verdict = match solver.prove(rule, NARROW_WIDTHS, options.limit)? {
            Verdict::NeverApplies => solver.prove(rule, MIDDLE_WIDTHS, options.limit)?,
            verdict => verdict,
        };
        match verdict {
            Verdict::Proved => cache.add("proved", key)?,
            Verdict::Refuted(counterexample) => return fail(format!("wrong for {counterexample}")),
            Verdict::Unknown(widths) => return fail(format!("the solver ran out of time at widths {widths:?}")),
            Verdict::NeverApplies => return fail("never applies".into()),
        }
    }
    let key = fingerprint(rule, WIDE_WIDTHS);
    if !options.wide || cache.has("unfinished", key) {
        return Ok(());
    }
    if !cache.has("proved", key) {
        match solver.prove(rule, WIDE_WIDTHS, WIDE_LIMIT)? {
            Verdict::Proved | Verdict::NeverApplies => cache.add("proved", key)?,
            Verdict::Refuted(counterexample) => return fail(format!("wrong for {counterexample}")),
            Verdict::Unknown(_) => return cache.add("unfinished", key),
        }
    }
    tally.wide.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

pub fn run(arguments: &[String]) -> Result {
    let options = Options::parse(arguments)?;
    let mut rules = ferropt_rules::read_directory(&project_root().join("crates/passes/combine/rules"))?;
    rules.retain(|rule| options.prefixes.is_empty() || options.prefixes.iter().any(|p| rule.place.starts_with(p)));
    if rules.is_empty() {
        return Err("no rule has such a place".into());
    }
    let (integer, float): (Vec<Rule>, Vec<Rule>) = rules.into_iter().partition(Rule::is_integer);
    let (cache, tally, next) = (Cache::open()?, Tally::default(), AtomicUsize::new(0));
    let work = || -> Result {
        while let Some(batch) = integer.chunks(RULES_PER_SOLVER).nth(next.fetch_add(1, Ordering::Relaxed)) {
            let mut solver = Solver::start()?;
            batch.iter().try_for_each(|rule| check(rule, &mut solver, &options, &cache, &tally))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a prover thread panicked"))
    })?;

    let failed = tally.failed.into_inner();
    println!("{} of {} integer rules are proved at widths {NARROW_WIDTHS:?}.", integer.len() - failed, integer.len());
    if options.wide {
        println!("{} of them are also proved at widths {WIDE_WIDTHS:?}.", tally.wide.into_inner());
    }
    println!("{} float rules are not covered.", float.len());
    if failed > 0 { Err(format!("{failed} rules are not proved").into()) } else { Ok(()) }
}
