//! Builds the plugin that `ferropt cc` carries inside it, because `cargo install` installs only programs.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const SOURCE: &str = "src/cli/cc/plugin.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let setting = |name| env::var(name).expect("cargo sets this");
    let plugin = Path::new(&setting("OUT_DIR")).join("plugin.so");
    let target = setting("TARGET");
    if !target.ends_with("-linux-gnu") {
        return fs::write(plugin, "").expect("the build folder is writable");
    }
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args([SOURCE, "--edition=2024", "--crate-type=cdylib", "--target", &target, "-o"]).arg(plugin);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols", "-Crelro-level=full"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().is_ok_and(|status| status.success()), "cannot build {SOURCE}");
}
