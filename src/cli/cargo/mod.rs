//! `cargo ferropt COMMAND`: cargo, with `cargo-ferropt` as the wrapper of rustc and as its linker.
//!
//! rustc leaves unoptimized bitcode where objects would be. The wrapper turns those in a library into objects as soon
//! as rustc is done, so cargo schedules and caches the work per crate; the linker does the same for a program's own.

mod objects;
mod wrapper;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use super::Failure;

const USAGE: &str = "usage: cargo ferropt build|run|test|bench [CARGO'S ARGUMENTS...]";
/// The wrapper that the user had set, which ours calls in turn.
const INNER_WRAPPER: &str = "FERROPT_INNER_WRAPPER";

pub fn main(words: &[OsString]) -> Result<ExitCode, Failure> {
    match words.split_first() {
        _ if env::var_os(wrapper::LINKER).is_some() => wrapper::link(words),
        Some((first, args)) if first == "ferropt" => run_cargo(args),
        Some((rustc, args)) if env::var_os(INNER_WRAPPER).is_some() => wrapper::compile(rustc, args),
        _ => run_cargo(words),
    }
}

fn own_path() -> Result<PathBuf, Failure> {
    Ok(env::current_exe()?.with_file_name("cargo-ferropt"))
}

/// Removes `--name VALUE` or `--name=VALUE`, and gives the value.
fn take_option(args: &mut Vec<OsString>, name: &str) -> Option<OsString> {
    let joined = |arg: &OsStr| Some(arg.to_str()?.strip_prefix(name)?.strip_prefix('=')?.into());
    let index = args.iter().take_while(|arg| *arg != "--").position(|arg| arg == name || joined(arg).is_some())?;
    joined(&args.remove(index)).or_else(|| (index < args.len()).then(|| args.remove(index)))
}

fn run_cargo(args: &[OsString]) -> Result<ExitCode, Failure> {
    let is_known = |command: &OsString| ["build", "run", "test", "bench"].iter().any(|known| command == known);
    let Some((command, args)) = args.split_first().filter(|split| is_known(split.0)) else {
        return Err(Failure::input(USAGE));
    };
    let cargo = env::var_os("CARGO").unwrap_or("cargo".into());
    let mut args = args.to_vec();
    let manifest = ["--manifest-path", "-m"].into_iter().find_map(|name| take_option(&mut args.clone(), name));
    let [target_folder, build_folder] = ordinary_folders(&cargo, manifest)?;
    let mut run = Command::new(cargo);
    if build_folder != target_folder {
        run.env("CARGO_BUILD_BUILD_DIR", build_folder.join("ferropt"));
    }
    let target_folder = take_option(&mut args, "--target-dir").map_or(target_folder, PathBuf::from);
    run.arg(command).arg("--target-dir").arg(target_folder.join("ferropt")).args(args);
    let own = own_path()?;
    let inner = env::var_os("RUSTC_WRAPPER").filter(|inner| Path::new(inner) != own).unwrap_or_default();
    Err(run.env("RUSTC_WRAPPER", own).env(INNER_WRAPPER, inner).exec().into())
}

/// Where cargo puts finished artifacts, and where intermediate ones.
fn ordinary_folders(cargo: &OsStr, manifest: Option<OsString>) -> Result<[PathBuf; 2], Failure> {
    let mut query = Command::new(cargo);
    query.args(["metadata", "--no-deps", "--format-version=1"]).stderr(Stdio::inherit());
    let answer = query.args(manifest.iter().flat_map(|manifest| [OsStr::new("--manifest-path"), manifest])).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&answer.stdout).unwrap_or_default();
    match ["target_directory", "build_directory"].map(|key| metadata[key].as_str()) {
        [Some(target), Some(build)] => Ok([target.into(), build.into()]),
        _ => Err(Failure::input("cargo cannot describe this project")),
    }
}
