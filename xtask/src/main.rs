//! Development tasks: `cargo xtask TASK [ARGUMENTS]`.

mod bench;
mod fuzz;
mod prove;
mod shell;

use std::path::Path;
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Task {
    name: &'static str,
    summary: &'static str,
    run: fn(arguments: &[String]) -> Result,
}

const TASKS: &[Task] = &[
    Task { name: "bench", summary: "Measure ferropt beside opt-22 on real programs", run: bench::run },
    Task { name: "builds", summary: "Time whole builds with and without ferropt", run: bench::builds::run },
    Task { name: "shapes", summary: "Measure how time and memory grow with size", run: bench::shapes::run },
    Task { name: "train", summary: "Renew the profile that guides release builds", run: bench::train::run },
    Task { name: "fuzz", summary: "Run generated programs before and after ferropt", run: fuzz::run },
    Task { name: "prove", summary: "Prove the integer rules of instcombine with Z3", run: prove::run },
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some(task) = TASKS.iter().find(|task| arguments.first().is_some_and(|name| name == task.name)) else {
        eprintln!("Usage: cargo xtask TASK [ARGUMENTS]\n");
        for task in TASKS {
            eprintln!("  {:8}{}", task.name, task.summary);
        }
        return ExitCode::FAILURE;
    };
    match (task.run)(&arguments[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The top folder of the checkout.
fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
