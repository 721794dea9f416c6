//! Passes across functions: inlining, specialization and the clean-up of globals.

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[];
pub const FLAGS: &[Flag] = &[];
