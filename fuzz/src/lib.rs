//! What both fuzz targets do with a module.

use ferropt_ir::Module;

/// Keeps all work on the fuzzer's thread, which is quicker for small inputs and repeatable.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool exists yet");
}

/// A valid module can be written in both formats, and its bitcode can be read again.
pub fn exercise(module: &Module) {
    if ferropt_verify::verify_module(module).is_ok() {
        ferropt_asm::print(module, &mut std::io::sink()).expect("a sink takes anything");
        ferropt_bitcode::read(&ferropt_bitcode::write(module)).expect("what was written can be read");
    }
}
