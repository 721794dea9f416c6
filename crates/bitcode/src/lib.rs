//! Reader and writer of LLVM's bitcode.
