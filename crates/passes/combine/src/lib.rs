//! InstCombine: peephole rewriting and sinking in one reverse-post-order run.

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[];
pub const FLAGS: &[Flag] = &[];
