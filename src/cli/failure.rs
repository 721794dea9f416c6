//! How a command ends badly: status 1 for bad input, and 70 for a fault of our own.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::OnceLock;

use ferropt::Error;

const INTERNAL_ERROR: u8 = 70;
/// How much of a long source line is shown on each side of the caret.
const CONTEXT_BYTES: usize = 100;

/// Where the first panic happened, and what it said.
static PANIC: OnceLock<(String, String)> = OnceLock::new();

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub is_fault: bool,
}

impl Failure {
    pub fn input(message: impl std::fmt::Display) -> Self {
        Self { message: format!("ferropt: error: {message}"), is_fault: false }
    }

    pub fn in_file(name: &str, error: Error) -> Self {
        let message = match &error {
            Error::Syntax { line, column, source_line, message } => {
                let (before, after) = source_line.split_at(column - 1);
                let before = printable(&before[before.len().saturating_sub(CONTEXT_BYTES)..]);
                let after = printable(&after[..after.len().min(CONTEXT_BYTES)]);
                let indent: String = before.chars().map(|letter| if letter == '\t' { '\t' } else { ' ' }).collect();
                format!("{name}:{line}:{column}: error: {message}\n{before}{after}\n{indent}^")
            }
            _ => format!("{name}: error: {error}"),
        };
        Self { message, is_fault: error.is_fault() }
    }
}

/// Control characters from the input must not reach the terminal.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { is_fault: error.is_fault(), ..Self::input(error) }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::input(error)
    }
}

/// Runs a command, and turns its failure or its panic into a message and a status.
pub fn contain(command: impl FnOnce() -> Result<ExitCode, Failure>) -> ExitCode {
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let is_first = PANIC.set((place, info.payload_as_str().unwrap_or_default().to_owned())).is_ok();
        if is_first && std::env::var_os("RUST_BACKTRACE").is_some() {
            default_hook(info);
        }
    }));
    let failure = match panic::catch_unwind(AssertUnwindSafe(command)) {
        Ok(Ok(status)) => return status,
        Ok(Err(failure)) => failure,
        Err(_) => {
            let message = PANIC.get().map_or("", |panic| &panic.1);
            Failure { is_fault: true, ..Failure::input(format!("internal error: {message}")) }
        }
    };
    let mut stderr = std::io::stderr();
    _ = writeln!(stderr, "{}", failure.message);
    if !failure.is_fault {
        return ExitCode::FAILURE;
    }
    if let Some((place, _)) = PANIC.get() {
        _ = writeln!(stderr, "note: it panicked at {place}");
    }
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    _ = writeln!(stderr, "note: this is a fault in ferropt; to reproduce it, run: {command}");
    ExitCode::from(INTERNAL_ERROR)
}
