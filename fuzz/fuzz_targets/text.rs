#![no_main]

libfuzzer_sys::fuzz_target!(init: ferropt_fuzz::use_one_thread(), |input: &[u8]| {
    if let Ok(module) = ferropt_asm::parse(input) {
        ferropt_fuzz::exercise(&module);
    }
});
