//! Compiles `rules/*.rules` into the tables that `src/rewrite` reads.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let rules = ferropt_rules::read_directory(Path::new("rules")).unwrap_or_else(|error| {
        eprintln!("{error}");
        process::exit(1)
    });
    let tables = ferropt_rules::compile(&rules);
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(output.join("tree"), tables.tree)?;
    fs::write(output.join("forms"), tables.forms)?;
    fs::write(output.join("rules"), tables.rules)?;
    fs::write(output.join("nodes"), tables.nodes)?;
    fs::write(output.join("places"), rules.iter().map(|rule| rule.place.clone() + "\n").collect::<String>())
}
