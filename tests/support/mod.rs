//! Running ferropt and LLVM's tools from the test harnesses.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use libtest_mimic::Failed;

/// The optimizer under test: `$FERROPT`, or else the one that cargo built.
pub fn ferropt() -> String {
    env::var("FERROPT").unwrap_or_else(|_| env!("CARGO_BIN_EXE_ferropt").to_owned())
}

/// `$PATH` behind LLVM 22's own folder, which has `FileCheck` and `not`.
static SEARCH_PATH: LazyLock<OsString> = LazyLock::new(|| {
    let output = Command::new("llvm-config-22").arg("--bindir").output();
    let output = output.expect("llvm-config-22 is missing: scripts/test installs what the tests need");
    let llvm = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths([llvm].into_iter().chain(env::split_paths(&inherited))).unwrap()
});

/// A command that sees LLVM's tools, and is stopped if it hangs.
pub fn command(program: impl Into<OsString>) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").arg(program.into()).env("PATH", &*SEARCH_PATH).env("LC_ALL", "C").stdin(Stdio::null());
    command
}

/// The standard output of a command that must succeed.
pub fn run(command: &mut Command) -> Result<Vec<u8>, Failed> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let words: Vec<_> = command.get_args().skip(1).map(|word| word.to_string_lossy()).collect();
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(format!("{}\n{}\n{errors}", words.join(" "), output.status).into())
}
