//! Builds a function in memory, optimizes it and prints it, as a compiler's or a JIT's back half would.

use ferropt::ir::{Body, DebugLoc, FunctionInfo, Global, GlobalKind, Opcode, Type, Value};
use ferropt::{Format, Level, Module, Optimizer};

fn main() -> Result<(), ferropt::Error> {
    let mut module = Module::new();
    let cx = module.globals.cx().clone();

    // i32 scale(i32 x) { return x * 8 + 0; }
    let signature = cx.function_type(Type::I32, &[Type::I32], false);
    let scale =
        module.globals.add(Global::new(cx.symbol("scale"), signature, GlobalKind::Function(FunctionInfo::default())));
    let mut body = Body::new(cx.clone(), &[Type::I32]);
    let entry = body.add_block();
    let mut builder = body.at_end(entry, DebugLoc::NONE);
    let product = builder.binary(Opcode::Mul, Value::arg(0), cx.int(Type::I32, 8));
    let sum = builder.binary(Opcode::Add, product, cx.int(Type::I32, 0));
    builder.ret(Some(sum));
    module.set_body(scale, Some(body));

    Optimizer::for_level(Level::O2).run(&mut module)?;
    ferropt::write(&module, Format::Text, &mut std::io::stdout())
}
