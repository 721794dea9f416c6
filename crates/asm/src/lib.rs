//! Reader and printer of LLVM's text format.

mod read;

pub use read::{ParseError, parse, parse_for_target};
