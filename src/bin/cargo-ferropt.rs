//! `cargo ferropt`, and the compiler wrapper and linker that it has cargo call.

mod shim;

fn main() -> std::process::ExitCode {
    shim::run_ferropt(&["cargo".into()])
}
