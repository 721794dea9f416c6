//! Refuses modules that need a lowering which only LLVM has. Optimizing them would miscompile or break the back end.

use ferropt_ir::{Attr, GlobalId, IdMap, Module};
use ferropt_pass::{ModulePass, PassError, PassInfo, Run};

pub const PASSES: &[PassInfo] =
    &[PassInfo::module("check-lowered", "Refuses coroutines, profile counters and matrix intrinsics", |_, _| {
        Ok(Box::new(CheckLowered))
    })];

#[derive(Clone, Copy)]
struct Feature {
    name: &'static str,
    intrinsic_prefix: &'static str,
    /// The passes of `opt` that lower it.
    lowering: &'static str,
}

const COROUTINES: Feature = Feature {
    name: "coroutines",
    intrinsic_prefix: "llvm.coro.",
    lowering: "coro-early,cgscc(coro-split),coro-cleanup",
};
const FEATURES: [Feature; 3] = [
    COROUTINES,
    Feature { name: "profile instrumentation", intrinsic_prefix: "llvm.instrprof.", lowering: "instrprof" },
    Feature { name: "matrix intrinsics", intrinsic_prefix: "llvm.matrix.", lowering: "lower-matrix-intrinsics" },
];

struct CheckLowered;

impl ModulePass for CheckLowered {
    fn run(&self, module: &mut Module, _: &Run) -> Result<(), PassError> {
        let Some((function, Feature { name, lowering, .. })) = first_unlowered(module) else { return Ok(()) };
        Err(PassError::Input(format!(
            "function '{}' uses {name}, which ferropt cannot lower; run `opt -passes='{lowering}'` on the module first",
            module.globals.name(function)
        )))
    }

    fn is_required(&self) -> bool {
        true
    }
}

fn first_unlowered(module: &Module) -> Option<(GlobalId, Feature)> {
    let cx = module.cx();
    let mut declared: IdMap<GlobalId, Option<Feature>> = IdMap::default();
    let mut has_any = false;
    for (id, global) in module.globals.iter() {
        if !global.is_declaration() && cx.fn_has(global.attrs, Attr::PresplitCoroutine) {
            return Some((id, COROUTINES));
        }
        let name = cx.bytes(global.name);
        if let Some(feature) = FEATURES.iter().find(|feature| name.starts_with(feature.intrinsic_prefix.as_bytes())) {
            (declared[id], has_any) = (Some(*feature), true);
        }
    }
    module.functions().take_while(|_| has_any).find_map(|(id, body)| {
        body.const_operands().find_map(|operand| declared[operand.as_global()?]).map(|feature| (id, feature))
    })
}
