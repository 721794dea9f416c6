//! Passes across functions: inlining, specialization and the clean-up of globals.

mod argpromotion;
mod cgscc;
mod constant_intrinsics;
mod constmerge;
mod deadargelim;
mod function_attrs;
mod globaldce;
mod globalopt;
mod inline;
mod linkage;
mod origins;
mod references;
mod sccp;
mod signature;
mod specialize;
mod split;
mod strip_debug;
mod substitute;

use ferropt_pass::{Flag, ModulePass, Options, Params, PassInfo};

pub use self::cgscc::{Cgscc, CgsccStep};
use self::inline::policy;
pub use self::split::split_module;

pub const PASSES: &[PassInfo] = &[
    PassInfo::module("always-inline", "Inlines calls that are marked alwaysinline", |_, _| {
        Ok(Box::new(Cgscc(vec![CgsccStep::Inline(None)])))
    }),
    PassInfo::module("argpromotion", "Passes what an internal function loads from a pointer in its place", |_, _| {
        Ok(Box::new(argpromotion::ArgPromotion))
    }),
    PassInfo::module("constmerge", "Merges equal constants", |_, _| Ok(Box::new(constmerge::ConstMerge))),
    PassInfo::module("deadargelim", "Removes unused parameters and results of internal functions", |_, _| {
        Ok(Box::new(deadargelim::DeadArgElim))
    }),
    PassInfo::module("elim-avail-extern", "Makes available_externally definitions declarations", |_, _| {
        Ok(Box::new(linkage::ElimAvailExtern))
    }),
    PassInfo::module("function-attrs", "Infers attributes of functions, callees first", |params, options| {
        alone("function-attrs", params, options)
    }),
    PassInfo::module("globaldce", "Removes globals that nothing needs", |_, _| Ok(Box::new(globaldce::GlobalDce))),
    PassInfo::module("globalopt", "Simplifies internal variables, aliases and calling conventions", |_, _| {
        Ok(Box::new(globalopt::GlobalOpt))
    }),
    PassInfo::module("inferattrs", "Gives library functions their known attributes", |_, _| {
        Ok(Box::new(function_attrs::InferAttrs))
    }),
    PassInfo::module("inline", "Inlines the calls that are worth it, callees first", |params, options| {
        alone("inline", params, options)
    }),
    PassInfo::module("internalize", "Makes all definitions internal but the listed ones", |_, options| {
        Ok(Box::new(linkage::Internalize::new(options)?))
    }),
    PassInfo::function("lower-constant-intrinsics", "Answers llvm.is.constant and llvm.objectsize", |_, _| {
        Ok(Box::new(constant_intrinsics::LowerConstantIntrinsics))
    }),
    sccp::IPSCCP,
    sccp::SCCP,
    PassInfo::module("strip-dead-prototypes", "Removes unused declarations", |_, _| {
        Ok(Box::new(globaldce::StripDeadPrototypes))
    }),
    PassInfo::module("strip-debug", "Removes debug info", |_, _| Ok(Box::new(strip_debug::StripDebug))),
];

pub const FLAGS: &[Flag] = &[
    policy::THRESHOLD,
    policy::HINT_THRESHOLD,
    policy::COLD_THRESHOLD,
    policy::COLD_SITE_THRESHOLD,
    linkage::PUBLIC_LIST,
    linkage::PUBLIC_FILE,
    specialize::ENABLE,
    specialize::FORCE,
    specialize::MAX_CLONES,
    specialize::MAX_ROUNDS,
    specialize::MIN_SIZE,
    specialize::LITERALS,
    specialize::ADDRESSES,
];

/// A step of `cgscc(...)` that is named outside one.
fn alone(name: &str, params: &mut Params<'_>, options: &Options) -> Result<Box<dyn ModulePass>, String> {
    Ok(Box::new(Cgscc(CgsccStep::named(name, params, options)?.into_iter().collect())))
}
