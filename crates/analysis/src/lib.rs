//! Facts about LLVM IR: folding, known bits, ranges, aliasing, loops and scalar evolution.

pub mod alias;
pub mod capture;
pub mod components;
pub mod congruence;
pub mod cost;
pub mod facts;
pub mod features;
pub mod flow;
pub mod fold;
pub mod heap;
pub mod libfunc;
mod loop_hints;
pub mod memory_ssa;
pub mod query;
pub mod scev;
mod simplify;

pub use facts::KnownBits;
pub use libfunc::LibFunc;
pub use loop_hints::Hints;
pub use query::Query;
