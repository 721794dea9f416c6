//! Passes that remove memory traffic and redundant values.

mod dse;
mod early_cse;
mod footprint;
mod gvn;
mod mem2reg;
mod memcpyopt;
mod numbering;
mod sroa;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[mem2reg::PASS, sroa::PASS, early_cse::PASS, gvn::PASS, memcpyopt::PASS, dse::PASS];
pub const FLAGS: &[Flag] = &[];
