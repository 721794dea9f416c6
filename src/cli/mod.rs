//! The command line, which follows `opt`'s, and the subcommands.

mod arguments;
mod bisect;
mod cargo;
mod cc;
mod embedded;
mod failure;
mod findings;
mod heap;
mod optimize;
mod output;
mod progress;
mod report;
mod threads;

use std::ffi::OsString;
use std::process::ExitCode;

use self::failure::Failure;

#[global_allocator]
static ALLOCATOR: heap::Heap = heap::Heap;

pub fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let subcommand = words.first().and_then(|word| word.to_str());
    if matches!(subcommand, Some("cc" | "cargo")) {
        std::sync::LazyLock::force(&embedded::JOBSERVER);
    }
    failure::contain(|| match subcommand {
        Some("cc") => cc::main(&words[1..]),
        Some("cargo") => cargo::main(&words[1..]),
        Some("bisect") => bisect::main(&words[1..]),
        _ => arguments::parse(&words)?.map_or(Ok(()), optimize::run).map(|()| ExitCode::SUCCESS),
    })
}
