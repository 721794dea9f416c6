//! A C++ compiler: `ferropt cc clang++-22`.

mod shim;

fn main() -> std::process::ExitCode {
    let clang = std::env::var_os("FERROPT_CLANG").unwrap_or("clang-22".into());
    shim::run_ferropt(&["cc".into(), clang, "--driver-mode=g++".into()])
}
