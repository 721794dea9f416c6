//! Removes all debug info.

use ferropt_ir::Module;
use ferropt_pass::{ModulePass, PassError, Run};

pub struct StripDebug;

impl ModulePass for StripDebug {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        ferropt_ir::upgrade::strip_debug_info(module);
        Ok(())
    }

    fn is_required(&self) -> bool {
        true
    }
}
