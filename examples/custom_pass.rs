//! Adds a pass of one's own to a pipeline: it makes every store volatile, so that `dse` must keep them all.

use ferropt::ir::{Body, Env, Flags, Inst, Opcode};
use ferropt::pass::{FunctionPass, PassInfo, Run};
use ferropt::{Format, Optimizer};

struct KeepStores;

impl FunctionPass for KeepStores {
    fn run(&self, body: &mut Body, _: Env<'_>, _: &Run) {
        let stores: Vec<Inst> = body.all_insts().filter(|inst| body.opcode(*inst) == Opcode::Store).collect();
        for store in stores {
            body.set_flags(store, body.flags(store) | Flags::VOLATILE);
        }
    }
}

const SOURCE: &str = "
define void @pulse(ptr %port) {
  store i8 1, ptr %port
  store i8 0, ptr %port
  ret void
}";

fn main() -> Result<(), ferropt::Error> {
    let mut optimizer = Optimizer::new();
    optimizer.register(PassInfo::function("keep-stores", "Makes stores volatile", |_, _| Ok(Box::new(KeepStores))));
    optimizer.add_passes("keep-stores,dse")?;

    let mut module = ferropt::read(SOURCE.as_bytes())?;
    optimizer.run(&mut module)?;
    ferropt::write(&module, Format::Text, &mut std::io::stdout())
}
