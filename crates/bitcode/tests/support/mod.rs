use ferropt_ir::Module;

/// Between them, these use nearly everything that the formats can say.
pub const MODULES: [&str; 3] = [
    include_str!("../modules/globals.ll"),
    include_str!("../modules/instructions.ll"),
    include_str!("../modules/debug_info.ll"),
];

pub fn parse(text: &str) -> Module {
    let module =
        ferropt_asm::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}: {:.80}", &text[error.offset..]));
    ferropt_verify::verify_module(&module).unwrap();
    module
}

pub fn print(module: &Module) -> String {
    let mut text = Vec::new();
    ferropt_asm::print(module, &mut text).unwrap();
    String::from_utf8_lossy_owned(text)
}

pub fn through_bitcode(module: &Module) -> Module {
    ferropt_bitcode::read(&ferropt_bitcode::write(module)).unwrap()
}
