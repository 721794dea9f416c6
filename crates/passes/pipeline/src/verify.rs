//! The verifier, as a pass.

use ferropt_ir::{Body, Env};
use ferropt_pass::{FunctionPass, PassError, PassInfo, Run};

pub const PASSES: &[PassInfo] =
    &[PassInfo::function("verify", "Checks that each function is valid", |_, _| Ok(Box::new(Verify)))];

struct Verify;

impl FunctionPass for Verify {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if !run.is_verified()
            && let Err(message) = (run.tools.verify_function)(body, env)
        {
            run.fail(PassError::Input(format!("invalid IR: {message}")));
        }
    }

    fn is_required(&self) -> bool {
        true
    }

    fn is_read_only(&self) -> bool {
        true
    }
}
