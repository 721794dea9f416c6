//! Times whole builds with and without ferropt, and runs two crates' own tests through it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use super::corpus::{self, Program};
use super::measure::best_run_seconds;
use crate::Result;
use crate::shell::output;

const USAGE: &str = "\
Usage: cargo xtask builds [--tool=PATH] [PROGRAM...]
       cargo xtask builds [--tool=PATH] --crate-tests

Builds each program of bench/programs from scratch on all cores, plainly and through ferropt: C with make, C++ with
CMake and Ninja, Rust with cargo. Prints the best of three builds as a Markdown table, and fails if the two programs
print different things.
With --crate-tests, runs the test suites of well-known crates through `cargo ferropt` instead.";

const ROUNDS: usize = 3;
const TESTED_CRATES: [&str; 2] = ["serde_json", "pulldown-cmark"];

pub fn run(arguments: &[String]) -> Result {
    let (options, names): (Vec<String>, Vec<String>) =
        arguments.iter().cloned().partition(|word| word.starts_with('-'));
    if options.iter().any(|option| option != "--crate-tests" && !option.starts_with("--tool=")) {
        return Err(USAGE.into());
    }
    let given = options.iter().find_map(|option| option.strip_prefix("--tool="));
    let tool = given.map_or_else(super::build_release, |path| Ok(fs::canonicalize(path)?))?;
    if options.iter().any(|option| option == "--crate-tests") {
        return TESTED_CRATES.iter().try_for_each(|name| test_crate(name, &tool));
    }
    println!("| Program | Language | Plain build | With ferropt | Speed-up | Run time |\n|---|---|--:|--:|--:|--:|");
    for program in corpus::programs(&names)? {
        let scratch = tempfile::tempdir()?;
        let mut best = [(f64::MAX, PathBuf::new()), (f64::MAX, PathBuf::new())];
        for round in 0..ROUNDS {
            for (side, tool) in [None, Some(tool.as_path())].into_iter().enumerate() {
                let folder = scratch.path().join(format!("{round}-{side}"));
                fs::create_dir(&folder)?;
                let (seconds, executable) = build(&program, &folder, tool)?;
                best[side] = (seconds.min(best[side].0), executable);
            }
        }
        let [(plain_seconds, plain), (our_seconds, ours)] = best;
        let [plain_run, our_run] =
            best_run_seconds([&plain, &ours], 9).map_err(|error| format!("{}: {error}", program.name))?;
        let (name, language, gain) = (&program.name, program.language, plain_seconds / our_seconds);
        println!(
            "| {name} | {language} | {plain_seconds:.1} s | {our_seconds:.1} s | {gain:.2}x | {:.2} |",
            our_run / plain_run
        );
    }
    Ok(())
}

/// The seconds that the build takes, and the executable.
fn build(program: &Program, folder: &Path, tool: Option<&Path>) -> Result<(f64, PathBuf)> {
    let (mut command, executable) = match program.language {
        "C" => (make(program, folder, tool)?, folder.join("program")),
        "C++" => (ninja(program, folder, tool)?, folder.join("program")),
        _ => {
            // Cargo starts sooner where its folder exists, so it must not on either side.
            let (mut cargo, folder) = (cargo(tool)?, folder.join("target"));
            cargo.args(["build", "--quiet", "--release", "--target-dir"]).arg(&folder).current_dir(&program.folder);
            (cargo, folder.join(if tool.is_some() { "ferropt/release" } else { "release" }).join(&program.name))
        }
    };
    let start = Instant::now();
    output(&mut command)?;
    Ok((start.elapsed().as_secs_f64(), executable))
}

fn cargo(tool: Option<&Path>) -> Result<Command> {
    let mut cargo = Command::new("cargo");
    if let Some(folder) = tool.and_then(Path::parent) {
        // Cargo looks in its own folder first, unless the path names that too.
        let home = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = [folder.to_owned()].into_iter().chain(env::split_paths(&path)).chain(home);
        cargo.arg("ferropt").env("PATH", env::join_paths(folders)?);
    }
    Ok(cargo)
}

/// Writes `flags` and a file that includes each source, so that build files need name no path. Gives their names.
fn lay_out(program: &Program, folder: &Path) -> Result<Vec<String>> {
    let flags = program.clang_flags().iter().map(|flag| format!("{flag:?}\n")).collect::<String>();
    fs::write(folder.join("flags"), flags)?;
    let mut names = Vec::new();
    for source in program.sources()? {
        let name = format!("unit{}.{}", names.len(), source.extension().unwrap_or_default().display());
        fs::write(folder.join(&name), format!("#include {:?}\n", source.display().to_string()))?;
        names.push(name);
    }
    Ok(names)
}

fn make(program: &Program, folder: &Path, tool: Option<&Path>) -> Result<Command> {
    let objects = lay_out(program, folder)?.join(" ").replace(".c", ".o");
    fs::write(folder.join("Makefile"), format!("CFLAGS = -O2 @flags\nprogram: {objects}\n\t$(CC) $^ -lm -o $@\n"))?;
    let compiler = tool.map_or("clang-22".into(), |tool| tool.with_file_name("ferropt-cc"));
    let mut make = Command::new("make");
    make.arg(format!("-sj{}", std::thread::available_parallelism()?)).env("CC", compiler).current_dir(folder);
    Ok(make)
}

fn ninja(program: &Program, folder: &Path, tool: Option<&Path>) -> Result<Command> {
    let sources = lay_out(program, folder)?.join(" ");
    let project = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(program CXX)\nadd_executable(program {sources})\n\
         target_compile_options(program PRIVATE -O2 @flags)\n"
    );
    fs::write(folder.join("CMakeLists.txt"), project)?;
    let mut cmake = Command::new("cmake");
    cmake.args(["-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++-22", "."]).current_dir(folder);
    cmake.args(tool.map(|tool| {
        [OsStr::new("-DCMAKE_CXX_COMPILER_LAUNCHER="), tool.as_os_str(), OsStr::new(";cc")].join(OsStr::new(""))
    }));
    output(&mut cmake)?;
    let mut ninja = Command::new("ninja");
    ninja.arg(format!("-j{}", std::thread::available_parallelism()?)).current_dir(folder);
    Ok(ninja)
}

fn test_crate(name: &str, tool: &Path) -> Result {
    let copy = tempfile::tempdir()?;
    output(Command::new("cp").arg("-rT").arg(corpus::crate_folder(name)?).arg(copy.path()))?;
    let report = output(cargo(Some(tool))?.args(["test", "--quiet", "--release", "--tests"]).current_dir(copy.path()))?;
    let counts = report
        .lines()
        .filter_map(|line| line.strip_prefix("test result: ok. ")?.split(' ').next()?.parse::<u32>().ok());
    println!("{name}: {} tests pass", counts.sum::<u32>());
    Ok(())
}
