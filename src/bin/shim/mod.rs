//! The other commands are names for subcommands of `ferropt`, which is installed beside them.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub fn run_ferropt(first: &[OsString]) -> ExitCode {
    let ferropt = std::env::current_exe().unwrap_or_default().with_file_name("ferropt");
    let error = Command::new(&ferropt).args(first).args(std::env::args_os().skip(1)).exec();
    eprintln!("ferropt: error: cannot run {}: {error}", ferropt.display());
    ExitCode::FAILURE
}
