//! Passes over values and control flow.

mod adce;
mod constraints;
mod correlated;
mod dce;
mod dedup_phis;
mod duplicate;
mod forward;
mod instsimplify;
mod jump_threading;
mod loop_id;
mod lower_expect;
mod paths;
mod reassociate;
mod simplifycfg;
mod tail_calls;
mod worklist;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[
    PassInfo::function("dce", "Deletes unused instructions", |_, _| Ok(Box::new(dce::Dce))),
    PassInfo::function("adce", "Deletes what no effect needs, branches too", |_, _| Ok(Box::new(adce::Adce))),
    PassInfo::function("dedup-phis", "Merges equal phis, cycles included", |_, options| {
        Ok(Box::new(dedup_phis::DedupPhis::new(options)?))
    }),
    instsimplify::PASS,
    PassInfo::function("constraint-elimination", "Decides comparisons from linear inequalities", |_, _| {
        Ok(Box::new(constraints::ConstraintElimination))
    }),
    PassInfo::function("reassociate", "Regroups sums and products", |_, _| Ok(Box::new(reassociate::Reassociate))),
    PassInfo::function("tailcallelim", "Marks tail calls, and turns tail recursion into loops", |_, _| {
        Ok(Box::new(tail_calls::TailCallElim))
    }),
    PassInfo::function("correlated-propagation", "Simplifies with the ranges that branches give values", |_, _| {
        Ok(Box::new(correlated::CorrelatedPropagation))
    }),
    PassInfo::function("jump-threading", "Leads edges past branches whose outcome they decide", |_, options| {
        Ok(Box::new(jump_threading::JumpThreading::new(options)?))
    }),
    PassInfo::function("lower-expect", "Turns llvm.expect into branch weights", |_, options| {
        Ok(Box::new(lower_expect::LowerExpect::new(options)?))
    }),
    PassInfo::function("simplifycfg", "Removes blocks and branches", |params, options| {
        Ok(Box::new(simplifycfg::SimplifyCfg::new(params, options)?))
    }),
];

pub const FLAGS: &[Flag] = &[
    dedup_phis::MAX_DEPTH,
    jump_threading::THRESHOLD,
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
