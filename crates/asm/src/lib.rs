//! Reader and printer of LLVM's text format.

mod print;
mod read;

pub use print::{print, print_function};
pub use read::{ParseError, parse, parse_for_target};
