//! Passes over values and control flow.

mod dce;
mod duplicate;
mod lower_expect;
mod simplifycfg;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[
    PassInfo::function("dce", "Deletes unused instructions", |_, _| Ok(Box::new(dce::Dce))),
    PassInfo::function("lower-expect", "Turns llvm.expect into branch weights", |_, options| {
        Ok(Box::new(lower_expect::LowerExpect::new(options)?))
    }),
    PassInfo::function("simplifycfg", "Removes blocks and branches", |params, options| {
        Ok(Box::new(simplifycfg::SimplifyCfg::new(params, options)?))
    }),
];

pub const FLAGS: &[Flag] = &[
    lower_expect::LIKELY,
    lower_expect::UNLIKELY,
    simplifycfg::BONUS,
    simplifycfg::FORWARD_SWITCH,
    simplifycfg::HOIST,
    simplifycfg::KEEP_LOOPS,
    simplifycfg::SINK,
    simplifycfg::SWITCH_LOOKUP,
    simplifycfg::SWITCH_RANGE,
    simplifycfg::UNPREDICTABLES,
];
