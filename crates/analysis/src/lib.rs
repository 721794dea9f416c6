//! Facts about LLVM IR: folding, known bits, ranges, aliasing, loops and scalar evolution.

pub mod cost;
