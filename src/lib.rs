//! A fast, parallel optimizer for LLVM IR.
