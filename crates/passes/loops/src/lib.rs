//! Loop passes.

mod copying;
mod deletion;
mod form;
mod hints;
mod idiom;
mod indvars;
mod licm;
mod print;
mod rotate;
mod rounds;
mod unroll;
mod unswitch;
mod vectorize;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[
    // Canonical forms.
    form::SIMPLIFY,
    form::CLOSE,
    rotate::PASS,
    // Invariants.
    licm::PASS,
    unswitch::PASS,
    // Trip counts.
    idiom::PASS,
    vectorize::PASS,
    unroll::FULL,
    unroll::PASS,
    // Counters.
    indvars::PASS,
    deletion::PASS,
    print::LOOPS,
    print::EVOLUTION,
];
pub const FLAGS: &[Flag] = &[
    // In the order of their passes.
    rotate::MAX_HEADER_SIZE,
    unswitch::ENABLE_NONTRIVIAL,
    unswitch::THRESHOLD,
    vectorize::ENABLE,
    vectorize::FORCED_WIDTH,
    unroll::THRESHOLD,
    unroll::COUNT,
    unroll::PEEL_COUNT,
    unroll::RUNTIME,
    indvars::REPLACE_EXIT_VALUES,
    indvars::EXPANSION_BUDGET,
];
