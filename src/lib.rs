//! A fast, parallel optimizer for LLVM IR. It reads and writes LLVM 22's text and bitcode, and never links LLVM.
//!
//! ```
//! use ferropt::{Format, Level, Optimizer};
//!
//! let mut module = ferropt::read(b"
//!     define i32 @twice(i32 %x) {
//!       %slot = alloca i32
//!       store i32 %x, ptr %slot
//!       %y = load i32, ptr %slot
//!       %sum = add i32 %x, %y
//!       ret i32 %sum
//!     }")?;
//! Optimizer::for_level(Level::O2).run(&mut module)?;
//!
//! let mut text = Vec::new();
//! ferropt::write(&module, Format::Text, &mut text)?;
//! assert!(String::from_utf8(text)?.contains("shl i32 %x, 1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Work is spread over the current [rayon](https://docs.rs/rayon) pool, and the result is the same for any number of
//! threads. The library returns errors, and neither prints nor exits. [`ir`] builds and inspects modules, and [`pass`]
//! is for passes of your own; `examples/` has a program for each.

mod error;
mod io;
mod optimizer;

pub use ferropt_analysis as analysis;
pub use ferropt_bitcode::is_bitcode;
pub use ferropt_ir as ir;
pub use ferropt_ir::Module;
pub use ferropt_pass as pass;
pub use ferropt_pass::{Findings, Level, Settings};
pub use ferropt_pipeline as pipeline;

pub use self::error::Error;
pub use self::io::{Format, read, read_for_target, write};
pub use self::optimizer::Optimizer;
