//! Checks that a module is valid LLVM IR.
//!
//! It rejects nothing that LLVM's verifier accepts. It does not know the intrinsics of targets, and checks them as
//! ordinary calls. Faults in debug info are told apart, because a module is still usable once that is stripped.

/// Fails the enclosing check with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Fault::new(format_args!($($message)+)));
        }
    }};
}

mod attachments;
mod attributes;
mod calls;
mod constants;
mod debug_code;
mod debug_nodes;
mod exceptions;
mod function;
mod globals;
mod intrinsics;
mod module_metadata;
mod operations;

use std::fmt;
use std::sync::{Mutex, PoisonError};

use ferropt_ir::{Body, Env, GlobalId, Globals, Inst, Module};
use rayon::prelude::*;

use crate::function::Checker;

/// The first thing that is wrong, in the order of the module.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Says what is wrong, and where.
    pub message: String,
    pub global: Option<GlobalId>,
    pub inst: Option<Inst>,
    in_debug_info: bool,
}

impl Error {
    /// Whether only debug info is wrong: all else was checked, and is valid.
    pub fn is_debug_info(&self) -> bool {
        self.in_debug_info
    }
}

/// Globals are checked in pieces: this many for each thread after the first.
const PIECES_PER_HELPER: usize = 32;

pub fn verify_module(module: &Module) -> Result<(), Error> {
    let ids = module.globals.ids();
    let piece = ids.len().div_ceil(1 + PIECES_PER_HELPER * (rayon::current_num_threads() - 1)).max(1);
    // Each thread keeps one checker for all the pieces that it takes, and so what that has found valid.
    let pieces = Mutex::new(ids.chunks(piece).enumerate());
    let check_pieces = |_| {
        let (mut checker, mut errors) = (Checker::new(&module.globals), Vec::new());
        while let Some((number, ids)) = { pieces.lock().unwrap_or_else(PoisonError::into_inner).next() } {
            let result =
                module.bodies.in_turn(ids).try_for_each(|(id, body)| checker.global(module.globals.env(id), body));
            errors.extend(result.err().or(checker.debug_error.take()).map(|error| (number, error)));
        }
        errors
    };
    let (mut errors, debug_result): (Vec<(usize, Error)>, _) = rayon::join(
        || (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).flat_map_iter(check_pieces).collect(),
        || debug_nodes::check_module(module),
    );
    errors.sort_by_key(|entry| entry.0);
    let mut errors: Vec<Error> = errors.into_iter().map(|entry| entry.1).collect();
    errors.extend(module_metadata::check(module).err().map(|fault| *fault.0));
    errors.extend(debug_result.err().map(Fault::in_debug_info));
    errors.into_iter().min_by_key(Error::is_debug_info).map_or(Ok(()), Err)
}

/// Whether a pure operation takes constants of these types.
pub fn is_well_typed(cx: &ferropt_ir::Context, op: ferropt_ir::Op, operands: &[ferropt_ir::Value]) -> bool {
    operations::check_pure(cx, op, operands, |operand| cx.const_type(operand)).is_ok()
}

/// Checks one function's header and code, without the metadata nodes that it shares with others.
pub fn verify_function(body: &Body, env: Env) -> Result<(), Error> {
    let mut checker = Checker::new(env.globals);
    checker.global(env, Some(body))?;
    checker.debug_error.map_or(Ok(()), Err)
}

/// An [`Error`] on its way up, as small as a pointer.
struct Fault(Box<Error>);

type Check<T = ()> = Result<T, Fault>;

impl Fault {
    #[cold]
    #[inline(never)]
    fn new(message: fmt::Arguments) -> Self {
        Self(Box::new(Error { message: message.to_string(), global: None, inst: None, in_debug_info: false }))
    }

    #[cold]
    fn at(mut self, body: &Body, inst: Inst) -> Self {
        let block = body.block_of(inst);
        let position = body.insts(block).take_while(|&other| other != inst).count() + 1;
        let label = match body.name(block) {
            name if name.is_empty() => (body.blocks().take_while(|&other| other != block).count() + 1).to_string(),
            name => format!("%{}", body.cx().text(name)),
        };
        let opcode = body.opcode(inst).name();
        self.0.message = format!("{} (the '{opcode}' at position {position} of block {label})", self.0.message);
        self.0.inst = Some(inst);
        self
    }

    #[cold]
    fn within(mut self, globals: &Globals, id: GlobalId) -> Self {
        self.0.message = format!("in @{}: {}", globals.name(id), self.0.message);
        self.0.global = Some(id);
        self
    }

    fn in_debug_info(self) -> Error {
        Error { in_debug_info: true, ..*self.0 }
    }
}
