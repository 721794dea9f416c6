//! Loop passes.

mod form;

use ferropt_pass::{Flag, PassInfo};

pub const PASSES: &[PassInfo] = &[
    // Canonical forms.
    form::SIMPLIFY,
    form::CLOSE,
];
pub const FLAGS: &[Flag] = &[];
