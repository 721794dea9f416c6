//! The pool that a command's work runs on.

use rayon::ThreadPoolBuilder;

use super::Failure;

/// Below this many bytes of input per thread, starting one costs more than it saves.
const BYTES_PER_THREAD: usize = 16 << 10;
const STACK_BYTES: usize = 16 << 20;

/// How many threads an input can keep busy, up to the number of cores.
pub fn useful(input_bytes: usize) -> usize {
    match input_bytes / BYTES_PER_THREAD {
        0 | 1 => 1,
        most => most.min(std::thread::available_parallelism().map_or(1, usize::from)),
    }
}

pub fn pool(threads: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES)
}

/// Starts the global pool, of which the calling thread is a part.
pub fn start(threads: usize) -> Result<(), Failure> {
    let started = pool(threads).use_current_thread().build_global();
    started.map_err(|error| Failure::input(format!("cannot start {threads} threads: {error}")))
}
