//! Renews the profile that guides release builds.

use std::path::Path;
use std::process::Command;

use super::corpus;
use crate::shell::output;
use crate::{Result, project_root};

/// One per language. The other programs of the benchmark stay unseen, so that they can judge the result.
const PROGRAMS: [&str; 3] = ["zlib", "ada", "rust-markdown"];
/// Mostly `-O2`. Short pipelines give the passes raw code, and the readers and writers their weight.
const PIPELINES: [&str; 6] = [
    "-O1",
    "-O2",
    "-O2",
    "-O2",
    "-passes=sroa,early-cse,simplifycfg,instcombine,simplifycfg",
    "-passes=always-inline,sroa,instcombine,simplifycfg",
];

pub fn run(arguments: &[String]) -> Result {
    if !arguments.is_empty() {
        return Err("Usage: cargo xtask train".into());
    }
    // Only rustc's own LLVM reads its counts.
    let profdata = Path::new(&corpus::rustc_prints("target-libdir")?).with_file_name("bin/llvm-profdata");
    if !profdata.exists() {
        return Err("training needs llvm-profdata: run 'rustup component add llvm-tools'".into());
    }
    let (root, scratch) = (project_root(), tempfile::tempdir()?);
    let mut build = Command::new("cargo");
    build.args(["build", "--release", "--bin", "ferropt", "--target-dir", "target/training"]);
    output(build.env("FERROPT_TRAINING", "1").current_dir(root))?;
    let tool = root.join("target/training/release/ferropt");
    let ferropt = || {
        let mut ferropt = Command::new(&tool);
        // Threads would lose counts to one another.
        ferropt.arg("-j1").env("LLVM_PROFILE_FILE", "counts/%m.profraw").current_dir(scratch.path());
        ferropt
    };
    for program in corpus::programs(&PROGRAMS.map(String::from))? {
        let (plain, debug) = (program.module(false, &tool)?, program.module(true, &tool)?);
        // What counts as hot is relative, and reading debug info as text would drown the passes.
        for pipeline in PIPELINES {
            output(ferropt().arg(&plain).args([pipeline, "-o", "out.bc"]))?;
        }
        output(ferropt().arg(&debug).args(["-O2", "-o", "out.bc"]))?;
        for module in [&plain].into_iter().chain((program.language == "C").then_some(&debug)) {
            output(ferropt().arg(module).args(["-S", "-o", "in.ll"]))?;
            output(ferropt().args(["in.ll", "-O1", "-S", "-o", "out.ll"]))?;
        }
    }
    let mut merge = Command::new(profdata);
    merge.args(["merge", "--sparse", "counts", "-o"]).arg(root.join("pgo/ferropt.profdata"));
    output(merge.current_dir(scratch.path())).map(drop)
}
