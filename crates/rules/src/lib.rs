//! The rewrite-rule language of `instcombine`.
//!
//! ```text
//! (x + C1) + C2  =>  x + (C1 + C2)
//! x /u[exact?] C  =>  x >>u[exact?] log2(C)
//! ```
//!
//! [`read_directory`] turns such text into checked [`Rule`]s. [`compile`] makes one decision tree
//! of them, in the format of [`table`], and [`prove`] shows with Z3 that each result refines its
//! pattern. `docs/rules.md` describes the language. This crate knows nothing of the IR.

mod compile;
mod lower;
mod op;
mod parse;
pub mod prove;
mod rule;
mod smt;
mod source;
pub mod table;
mod types;

pub use compile::{Tables, compile};
pub use op::{Fact, Op, flag};
pub use rule::{Domain, Kind, Rule};
pub use source::{Error, read_directory, read_text};
