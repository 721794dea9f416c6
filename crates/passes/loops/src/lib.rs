//! Loop passes.

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[];
pub const FLAGS: &[Flag] = &[];
