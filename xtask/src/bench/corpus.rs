//! Turns the benchmark's programs into unoptimized modules, and optimized modules into executables.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::shell::output;
use crate::{Result, project_root};

pub struct Program {
    pub name: String,
    pub language: &'static str,
    pub folder: PathBuf,
    library: Library,
}

/// The third-party part of a C or C++ program, from its recipe in `bench/Cargo.toml`.
#[derive(Default)]
struct Library {
    sources: Vec<PathBuf>,
    flags: Vec<String>,
}

pub fn cache_folder() -> PathBuf {
    project_root().join("target/bench")
}

fn bench_folder() -> PathBuf {
    project_root().join("bench")
}

/// The programs with these names, or all of them if there are no names.
pub fn programs(names: &[String]) -> Result<Vec<Program>> {
    let all = files_in(&bench_folder().join("programs"))?;
    let name_of = |folder: &Path| folder.file_name().unwrap().display().to_string();
    if let Some(unknown) = names.iter().find(|&name| !all.iter().any(|folder| name_of(folder) == *name)) {
        return Err(format!("there is no program '{unknown}' in bench/programs").into());
    }
    let metadata = metadata()?;
    let mut programs = Vec::new();
    for folder in all {
        let name = name_of(&folder);
        if names.is_empty() || names.contains(&name) {
            let markers = [("Cargo.toml", "Rust"), ("driver.cpp", "C++"), ("driver.c", "C")];
            let marker = markers.iter().find(|(file, _)| folder.join(file).exists());
            let language = marker.ok_or_else(|| format!("{name} has no driver"))?.1;
            programs.push(Program { library: Library::of(&name, &metadata)?, name, language, folder });
        }
    }
    programs.sort_by_key(|program| program.language);
    Ok(programs)
}

fn metadata() -> Result<Value> {
    let query = ["metadata", "--quiet", "--format-version=1"];
    Ok(serde_json::from_str(&output(Command::new("cargo").args(query).current_dir(bench_folder()))?)?)
}

fn package<'m>(metadata: &'m Value, name: &str) -> Result<&'m Value> {
    let found = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    Ok(found.ok_or_else(|| format!("bench/Cargo.toml does not depend on {name}"))?)
}

fn folder_of(package: &Value) -> PathBuf {
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("")
}

/// The sources of a crate that the benchmark depends on.
pub fn crate_folder(name: &str) -> Result<PathBuf> {
    package(&metadata()?, name).map(folder_of)
}

impl Library {
    fn of(program: &str, metadata: &Value) -> Result<Library> {
        let recipe = &package(metadata, "bench-sources")?["metadata"][program];
        let Some(carrier) = recipe["crate"].as_str() else { return Ok(Library::default()) };
        let root = folder_of(package(metadata, carrier)?);
        let list = |key: &str| recipe[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut sources = Vec::new();
        for path in list("sources").map(|path| root.join(path)) {
            sources.extend(if path.is_dir() { files_with_extension(&path, &["c", "cpp"])? } else { vec![path] });
        }
        let includes = list("include").map(|folder| format!("-I{}", root.join(folder).display()));
        Ok(Library { sources, flags: includes.chain(list("flags").map(String::from)).collect() })
    }
}

impl Program {
    /// The whole program as one bitcode module that no LLVM optimization has touched. Built once, then kept.
    pub fn module(&self, debug_info: bool, ferropt: &Path) -> Result<PathBuf> {
        let path = cache_folder().join(format!("{}{}.bc", self.name, if debug_info { ".debug" } else { "" }));
        if !path.exists() {
            eprintln!("Compiling {}", self.name);
            fs::create_dir_all(cache_folder())?;
            let scratch = tempfile::tempdir_in(cache_folder())?;
            let parts = match self.language {
                "Rust" => self.run_cargo(scratch.path(), debug_info, ferropt)?,
                _ => self.run_clang(scratch.path(), debug_info)?,
            };
            let linked = scratch.path().join("linked");
            output(Command::new("llvm-link-22").args(parts).arg("-o").arg(&linked))?;
            fs::rename(linked, &path)?;
        }
        Ok(path)
    }

    /// Runs only LLVM's back end and the linker, and returns the executable's path.
    pub fn executable(&self, module: &Path) -> Result<PathBuf> {
        let (object, executable) = (module.with_extension("o"), module.with_extension("exe"));
        let back_end = ["-O2", "-relocation-model=pic", "-filetype=obj", "-o"];
        output(Command::new("llc-22").args(back_end).arg(&object).arg(module))?;
        let mut link = Command::new("clang++-22");
        link.arg("-fuse-ld=lld").arg(&object).args(["-lm", "-o"]).arg(&executable);
        if self.language == "Rust" {
            let folder = rustc_prints("target-libdir")?;
            let named = |prefix: &str, extension| -> Result<Vec<PathBuf>> {
                let mut files = files_with_extension(Path::new(&folder), &[extension])?;
                files.retain(|file| file.file_name().unwrap().to_string_lossy().starts_with(prefix));
                Ok(files)
            };
            link.args(named("libstd-", "so")?).args(named("libcompiler_builtins-", "rlib")?);
            link.arg(format!("-Wl,-rpath,{folder}"));
        }
        output(&mut link)?;
        Ok(executable)
    }

    /// The C or C++ files of the library and the driver.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        Ok([self.library.sources.clone(), files_with_extension(&self.folder, &["c", "cpp"])?].concat())
    }

    pub fn clang_flags(&self) -> Vec<String> {
        [&["-w".to_owned(), format!("-I{}", bench_folder().display())], self.library.flags.as_slice()].concat()
    }

    fn run_clang(&self, scratch: &Path, debug_info: bool) -> Result<Vec<PathBuf>> {
        let mut modules = Vec::new();
        for source in self.sources()? {
            let module = scratch.join(format!("{}.bc", modules.len()));
            let mut clang = Command::new("clang-22");
            clang.args(["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]);
            clang.args(debug_info.then_some("-g")).args(self.clang_flags());
            output(clang.arg(source).arg("-o").arg(&module))?;
            modules.push(module);
        }
        Ok(modules)
    }

    fn run_cargo(&self, scratch: &Path, debug_info: bool, ferropt: &Path) -> Result<Vec<PathBuf>> {
        let flags = "--emit=llvm-bc -Cno-prepopulate-passes -Ccodegen-units=1 -Cprefer-dynamic";
        // Naming the target keeps the flags away from build scripts.
        let host = rustc_prints("host-tuple")?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--quiet", "--release", "--target", &host, "--target-dir"]).arg(scratch);
        cargo.env("RUSTFLAGS", format!("{flags} -Cdebuginfo={}", if debug_info { 2 } else { 0 }));
        output(cargo.current_dir(&self.folder))?;
        let found = output(Command::new("find").arg(scratch.join(host)).args(["-name", "*.bc"]))?;
        let mut modules: Vec<PathBuf> = found.lines().map(PathBuf::from).collect();
        modules.sort();
        // LLVM 22's tools cannot read rustc's bitcode. With no passes, ferropt only converts it.
        for module in &modules {
            output(Command::new(ferropt).arg(module).arg("-o").arg(module).current_dir(scratch))?;
        }
        Ok(modules)
    }
}

pub fn rustc_prints(what: &str) -> Result<String> {
    Ok(output(Command::new("rustc").args(["--print", what]))?.trim().to_owned())
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn files_with_extension(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = files_in(folder)?;
    files.retain(|file| file.extension().is_some_and(|found| extensions.iter().any(|&wanted| found == wanted)));
    Ok(files)
}
