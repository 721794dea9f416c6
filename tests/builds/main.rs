//! ferropt inside real builds, and the tools that show what it did.

mod cargo;
mod cc;
mod inspection;
mod launchers;
mod project;
