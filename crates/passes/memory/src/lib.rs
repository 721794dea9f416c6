//! Passes that remove memory traffic and redundant values.

mod bulk;
mod dse;
mod early_cse;
mod footprint;
mod gvn;
mod memcpyopt;
mod numbering;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[early_cse::PASS, gvn::PASS, memcpyopt::PASS, dse::PASS];
pub const FLAGS: &[Flag] = &[];
