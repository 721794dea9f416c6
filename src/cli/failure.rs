//! How a command ends badly: status 1 for bad input, and 70 for a fault of our own.

use std::io::Write;
use std::panic;
use std::process::ExitCode;

use ferropt::Error;
use ferropt::pass::current_fault;

const BAD_INPUT: u8 = 1;
const INTERNAL_ERROR: u8 = 70;
/// How much of a long source line is shown on each side of the caret.
const CONTEXT_BYTES: usize = 100;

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
    // Release builds do not unwind, so the hook ends the process.
    panic::set_hook(Box::new(move |info| {
        let _no_other_panic_speaks = std::io::stderr().lock();
        if std::env::var_os("RUST_BACKTRACE").is_some() {
            default_hook(info);
        }
        let message = info.payload_as_str().unwrap_or("it panicked");
        let error = current_fault(message).map_or(format!("internal error: {message}"), |fault| fault.to_string());
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let failure = Failure { is_fault: true, ..Failure::input(format!("{error}\nnote: it panicked at {place}")) };
        std::process::exit(report(&failure).into());
    }));
    command().unwrap_or_else(|failure| report(&failure).into())
}

/// Returns the status.
fn report(failure: &Failure) -> u8 {
    let mut stderr = std::io::stderr();
    _ = writeln!(stderr, "{}", failure.message);
    if !failure.is_fault {
        return BAD_INPUT;
    }
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    _ = writeln!(stderr, "note: this is a fault in ferropt; to reproduce it, run: {command}");
    INTERNAL_ERROR
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use ferropt::ir::{Body, Env};
    use ferropt::pass::{FunctionPass, PassInfo, Run};

    struct Panics;

    impl FunctionPass for Panics {
        fn run(&self, _: &mut Body, _: Env<'_>, _: &Run) {
            panic!("on purpose");
        }
    }

    /// The test runs itself again, as the process that panics.
    #[test]
    fn a_panic_ends_the_process_and_names_the_pass_and_the_function() {
        if std::env::var_os("PANICS").is_some() {
            _ = super::contain(|| {
                let mut optimizer = ferropt::Optimizer::new();
                optimizer.register(PassInfo::function("panics", "", |_, _| Ok(Box::new(Panics))));
                optimizer.add_passes("panics")?;
                optimizer.run(&mut ferropt::read(b"define void @f() { ret void }")?)?;
                Ok(0.into())
            });
            return;
        }
        let again =
            Command::new(std::env::current_exe().unwrap()).arg("a_panic_ends").env("PANICS", "").output().unwrap();
        let message = String::from_utf8_lossy(&again.stderr);
        assert_eq!(again.status.code(), Some(70), "{message}");
        assert!(message.contains("in pass 'panics' on function 'f': on purpose") && message.contains("to reproduce"));
    }
}
