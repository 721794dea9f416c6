//! Passes over values and control flow.

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[];
pub const FLAGS: &[Flag] = &[];
