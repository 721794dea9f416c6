//! LLVM IR as dense arrays: types, constants, attributes, metadata and functions.
