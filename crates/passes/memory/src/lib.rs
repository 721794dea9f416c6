//! Passes that remove memory traffic and redundant values.

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[];
pub const FLAGS: &[Flag] = &[];
