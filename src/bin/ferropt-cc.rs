//! A C compiler: `ferropt cc clang-22`.

mod shim;

fn main() -> std::process::ExitCode {
    shim::run_ferropt(&["cc".into(), std::env::var_os("FERROPT_CLANG").unwrap_or("clang-22".into())])
}
