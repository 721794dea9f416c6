//! Runs each `tests/files/**/*.ll` as one test.
//!
//! Every `; RUN:` line is a bash command that must succeed; a trailing `\` continues it on the next `; RUN:` line.
//!
//! | Word        | Stands for                                                                 |
//! |-------------|----------------------------------------------------------------------------|
//! | `%opt`      | ferropt                                                                    |
//! | `%s`, `%S`  | the test file, and its folder                                              |
//! | `%t`        | a path in a fresh temporary folder                                         |
//! | `%snapshot` | a filter that passes its input on; the input must equal `NAME.expected`    |
//!
//! `BLESS=1 cargo test --test files` rewrites the `.expected` files. With `… | %snapshot | FileCheck %s` the `CHECK`
//! lines still have to hold, so blessing cannot erase the point of a test.
//!
//! A file that starts with `; passes: PIPELINE` is a trap: its `main` must return 0 after that pipeline, and after `-O2`.

mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use support::{command, ferropt, run};

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut files = Vec::new();
    find_tests(&root, &mut files);
    files.sort();
    let trials = files.into_iter().map(|file| {
        let name = file.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name, move || check(&file))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// Folders named `Inputs` hold files that tests read, not tests.
fn find_tests(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("Inputs") {
            find_tests(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            files.push(path);
        }
    }
}

fn check(file: &Path) -> Result<(), Failed> {
    let text = String::from_utf8_lossy_owned(fs::read(file)?);
    let lines = match text.lines().next().and_then(|line| line.strip_prefix("; passes: ")) {
        Some(pipeline) => trap_lines(pipeline, text.contains("opt-22 gets this wrong")),
        None => run_lines(&text),
    };
    if lines.is_empty() {
        return Err("the file has no `; RUN:` line".into());
    }
    let scratch = tempfile::tempdir()?;
    let snapshot = scratch.path().join("snapshot");
    let substitutions = [
        ("%opt", quoted(Path::new(&ferropt()))),
        ("%snapshot", format!("tee -a {}", quoted(&snapshot))),
        ("%s", quoted(file)),
        ("%S", quoted(file.parent().unwrap())),
        ("%t", quoted(&scratch.path().join("t"))),
    ];
    for line in lines {
        let script = substitutions.iter().fold(line, |line, (word, meaning)| line.replace(word, meaning));
        run(command("bash").args(["-o", "pipefail", "-c", &script]).current_dir(scratch.path()))?;
    }
    if snapshot.exists() { compare_snapshot(&snapshot, &file.with_extension("expected")) } else { Ok(()) }
}

fn run_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines().filter_map(|line| line.strip_prefix("; RUN:")).map(str::trim) {
        match lines.last_mut() {
            Some(previous) if previous.ends_with('\\') => previous.replace_range(previous.len() - 1.., line),
            _ => lines.push(line.to_owned()),
        }
    }
    lines
}

/// A wrongly kept poison flag shows only once something relies on it, so LLVM's `-O2` also runs on our result.
fn trap_lines(pipeline: &str, llvm_miscompiles: bool) -> Vec<String> {
    let checkers: &[&str] = if llvm_miscompiles { &["-passes=verify"] } else { &["-passes=verify", "-O2"] };
    let ours = [format!("-passes='{pipeline}'"), "-O2".to_owned()];
    let line = |ours, checker| format!("%opt {ours} -S %s | opt-22 {checker} | lli-22");
    ours.iter().flat_map(|ours| checkers.iter().map(move |checker| line(ours, checker))).collect()
}

fn compare_snapshot(actual: &Path, expected: &Path) -> Result<(), Failed> {
    // The module's name is the path of the test, which differs between checkouts.
    let text = fs::read_to_string(actual)?;
    let names_the_file = |line: &str| line.starts_with("; ModuleID") || line.starts_with("source_filename");
    let text: String = text.split_inclusive('\n').filter(|line| !names_the_file(line)).collect();
    if env::var_os("BLESS").is_some() {
        return Ok(fs::write(expected, text)?);
    }
    fs::write(actual, text)?;
    let difference = command("diff").arg("-uN").arg(expected).arg(actual).output()?;
    if difference.status.success() {
        return Ok(());
    }
    Err(format!("{}\nIf this is intended, rerun with BLESS=1.", String::from_utf8_lossy(&difference.stdout)).into())
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap().into_owned()
}
