//! Which pass is running, so that the panic hook of a program that does not unwind can name it.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use ferropt_ir::{Context, Env, Symbol};

use crate::PassError;

thread_local!(static FUNCTION_PASS: Cell<Option<(&'static str, Symbol)>> = const { Cell::new(None) });
scoped_tls::scoped_thread_local!(static CONTEXT: Context);
/// Not for one thread, because a module pass hands work to others.
static STAGE: Mutex<Option<&'static str>> = Mutex::new(None);

/// `work` must not unwind.
#[inline]
pub(crate) fn during_function_pass<R>(pass: &'static str, env: Env<'_>, work: impl FnOnce() -> R) -> R {
    let outer = FUNCTION_PASS.replace(Some((pass, env.function.name)));
    let result = CONTEXT.set(env.cx, work);
    FUNCTION_PASS.set(outer);
    result
}

pub(crate) fn set_stage(pass: Option<&'static str>) {
    *STAGE.lock().unwrap_or_else(PoisonError::into_inner) = pass;
}

/// The fault that a panic on this thread amounts to, if a pass is running. With several optimizers at work, a module
/// pass may be another's.
pub fn current_fault(message: &str) -> Option<PassError> {
    let (pass, function) = match FUNCTION_PASS.get() {
        Some((pass, name)) => (pass, Some(CONTEXT.with(|cx| cx.text(name).into_owned()))),
        None => ((*STAGE.lock().unwrap_or_else(PoisonError::into_inner))?, None),
    };
    Some(PassError::Fault { pass: pass.into(), function, message: message.into() })
}
