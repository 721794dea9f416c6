//! Empty: cargo requires a package to have a target.
