//! Loop passes.
