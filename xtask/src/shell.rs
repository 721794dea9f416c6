//! Running other programs.

use std::process::{Command, Stdio};

use crate::Result;

/// The standard output of a command that must succeed. Its error messages go to the terminal.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed ({})", output.status).into());
    }
    Ok(String::from_utf8_lossy_owned(output.stdout))
}
