//! Reader and writer of LLVM's bitcode format.

mod codes;
mod layouts;
mod read;
mod stream;
mod write;

pub use read::{is_bitcode, read, read_for_target};
pub use write::write;

/// Why some bytes are not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid bitcode: {0}")]
    Corrupt(Box<str>),
    /// The file is past one of the limits that `docs/formats.md` states.
    #[error("cannot read this bitcode: {0}")]
    Limit(Box<str>),
    /// The file may be sound, but this reader does not know the form that it uses.
    #[error(
        "cannot read this bitcode, written by {producer}: {problem}. Bitcode from LLVM 15 to 23 is supported: \
         produce it with one of those, or convert it with 'llvm-as' or 'opt' from one"
    )]
    Unsupported { problem: Box<str>, producer: Box<str> },
}

/// The error is boxed so that a result fits in registers.
type Result<T> = std::result::Result<T, Box<Error>>;

#[cold]
fn corrupt<T>(problem: impl Into<Box<str>>) -> Result<T> {
    Err(Box::new(Error::Corrupt(problem.into())))
}

#[cold]
fn beyond_limit<T>(problem: impl Into<Box<str>>) -> Result<T> {
    Err(Box::new(Error::Limit(problem.into())))
}

#[cold]
fn newer_than_output<T>(what: &str) -> Result<T> {
    beyond_limit(format!("it has {what}, which LLVM 22 cannot express"))
}

/// The producer is filled in on the way out.
#[cold]
fn unsupported<T>(problem: impl Into<Box<str>>) -> Result<T> {
    Err(Box::new(Error::Unsupported { problem: problem.into(), producer: "an unknown producer".into() }))
}
