//! Reader and printer of LLVM's text format.
