//! Stands between cargo and rustc, and between rustc and the linker.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::objects::Backend;
use super::{Failure, INNER_WRAPPER, own_path};
use crate::cli::embedded;

/// These are set for rustc alone, and tell the linker that it calls what to do.
pub const LINKER: &str = "FERROPT_LINKER";
const PASSES: &str = "FERROPT_PASSES";
const VECTORIZES: &str = "FERROPT_VECTORIZES";
const LLD: &str = "FERROPT_LLD";

/// Those whose bitcode ferropt reads, and that read ferropt's.
const LLVM_RELEASES: [&str; 2] = ["22", "23"];

/// Code generation options that need LLVM's own pipeline, or objects from rustc itself.
const UNSAFE_OPTIONS: [&str; 12] = [
    "profile-generate",
    "profile-use",
    "profile-sample-use",
    "instrument-coverage",
    "passes",
    "llvm-args",
    "remark",
    "no-prepopulate-passes",
    "linker-flavor",
    "code-model",
    "relocation-model",
    "save-temps",
];

/// rustc's arguments, with a response file expanded.
struct Arguments(Vec<String>);

impl Arguments {
    fn new(args: &[OsString]) -> Result<Self, Failure> {
        let mut words = Vec::new();
        for arg in args.iter().map(|arg| arg.to_string_lossy()) {
            match arg.strip_prefix('@') {
                Some(path) => words.extend(std::fs::read_to_string(path)?.lines().map(String::from)),
                None => words.push(arg.into()),
            }
        }
        Ok(Self(words))
    }

    /// The values of `-Xvalue`, `-X value`, `--name=value` and `--name value`.
    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(name)? {
            "" => self.0.get(index + 1).map(String::as_str),
            joined if name.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        })
    }

    /// The last value of a `-C` option; empty if it has none.
    fn codegen(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").chain(self.values("--codegen"));
        let pairs = options.map(|option| option.split_once('=').unwrap_or((option, "")));
        pairs.filter(|pair| pair.0.replace('_', "-") == name).last().map(|pair| pair.1)
    }

    fn is_on(&self, name: &str) -> bool {
        self.codegen(name).is_some_and(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    /// The archives that the job writes.
    fn archives(&self) -> Vec<PathBuf> {
        let folder = Path::new(self.values("--out-dir").next().unwrap_or("."));
        let stem = [self.values("--crate-name").next(), self.codegen("extra-filename")]
            .map(Option::unwrap_or_default)
            .concat();
        let extensions = self.values("--crate-type").filter_map(|kind| match kind {
            "lib" | "rlib" => Some("rlib"),
            "staticlib" => Some("a"),
            _ => None,
        });
        extensions.map(|extension| folder.join(format!("lib{stem}.{extension}"))).collect()
    }

    /// Why the job must go to plain rustc.
    fn objection(&self) -> Option<String> {
        let emits = self.values("--emit").flat_map(|kinds| kinds.split(','));
        let wants_both =
            self.codegen("embed-bitcode").is_none() && !self.is_on("linker-plugin-lto") && !self.is_on("lto");
        let is_lto_input = self.is_on("linker-plugin-lto")
            && !self.archives().iter().any(|path| path.extension() == Some("rlib".as_ref()));
        None.or_else(|| {
            UNSAFE_OPTIONS.iter().find(|name| self.codegen(name).is_some()).map(|name| format!("-C {name}"))
        })
        .or_else(|| self.values("-Z").next().map(|option| format!("-Z {option}")))
        .or_else(|| {
            emits
                .into_iter()
                .find(|kind| !matches!(*kind, "dep-info" | "metadata" | "link"))
                .map(|kind| format!("--emit={kind}"))
        })
        .or_else(|| {
            self.values("--target").find(|target| !is_supported(target)).map(|target| format!("the target {target}"))
        })
        .or_else(|| {
            self.values("--crate-type")
                .find(|kind| matches!(*kind, "dylib" | "proc-macro"))
                .map(|kind| format!("a {kind}"))
        })
        .or_else(|| self.codegen("split-debuginfo").filter(|split| *split != "off").map(|_| "split debug info".into()))
        .or_else(|| (wants_both || self.is_on("embed-bitcode")).then(|| "it needs both code and bitcode".into()))
        .or_else(|| is_lto_input.then(|| "-C linker-plugin-lto".into()))
    }
}

/// Targets whose objects need no code generation option that the IR does not carry.
fn is_supported(target: &str) -> bool {
    ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target)
}

/// The linker that comes with the toolchain, which has the same LLVM as rustc, or why it cannot be used.
fn toolchain_lld(rustc: &OsStr) -> Result<PathBuf, String> {
    let host = format!("{}-unknown-{}-gnu", env::consts::ARCH, env::consts::OS);
    // Asking takes as long as compiling a small crate, and cargo usually names the toolchain's own rustc.
    let sysroot = match Path::new(rustc)
        .ancestors()
        .nth(2)
        .filter(|root| root.is_absolute() && root.join("lib/rustlib").exists())
    {
        Some(root) => root.to_owned(),
        None => {
            let answer = Command::new(rustc).arg("--print=sysroot").output().map_err(|error| error.to_string())?;
            String::from_utf8_lossy(&answer.stdout).trim().into()
        }
    };
    let lld = sysroot.join(format!("lib/rustlib/{host}/bin/rust-lld"));
    let mut libraries = sysroot.join("lib").read_dir().into_iter().flatten().flatten();
    let release = libraries.find_map(|library| {
        Some(library.file_name().to_str()?.strip_prefix("libLLVM.so.")?.split('.').next()?.to_owned())
    });
    match release.filter(|_| is_supported(&host) && lld.exists()) {
        Some(release) if LLVM_RELEASES.contains(&release.as_str()) => Ok(lld),
        Some(release) => Err(format!("its LLVM is {release}, and ferropt needs {}", LLVM_RELEASES.join(" or "))),
        None => Err("ferropt needs a toolchain from rustup, on Linux".into()),
    }
}

pub fn compile(rustc: &OsStr, args: &[OsString]) -> Result<ExitCode, Failure> {
    let inner = env::var_os(INNER_WRAPPER).filter(|inner| !inner.is_empty());
    let mut command = Command::new(inner.as_deref().unwrap_or(rustc));
    command.args(inner.map(|_| rustc)).args(args);
    let arguments = Arguments::new(args)?;
    let name = arguments.values("--crate-name").next().unwrap_or_default();
    let links = arguments.values("--emit").any(|kinds| kinds.split(',').any(|kind| kind == "link"));
    let Some(level) = arguments.codegen("opt-level").filter(|level| *level != "0" && links) else {
        return Err(command.exec().into());
    };
    let lld = match arguments.objection().map_or_else(|| toolchain_lld(rustc), Err) {
        Ok(lld) => lld,
        Err(why) => {
            embedded::log(&format!("plain rustc ({why}): {name}"));
            eprintln!("ferropt: {name} goes to plain rustc: {why}");
            return Err(command.exec().into());
        }
    };
    let is_whole_program = arguments.is_on("lto");
    let passes = format!("{}<O{level}>", if is_whole_program { "lto" } else { "default" });
    embedded::log(&format!("ferropt {passes}: {name}"));
    // Small codegen units make up for lost inlining by LTO among themselves, which ferropt does not do.
    command.args(["-Cno-prepopulate-passes", "-Clinker-plugin-lto", "-Ccodegen-units=1"]);
    command.args(is_whole_program.then_some("-Clto=fat"));
    command.arg([OsStr::new("-Clinker="), own_path()?.as_os_str()].join(OsStr::new("")));
    command.env(LINKER, arguments.codegen("linker").unwrap_or("cc")).env(PASSES, &passes).env(LLD, &lld);
    let vectorizes = arguments.codegen("no-vectorize-loops").is_none();
    let status = command.env(VECTORIZES, vectorizes.to_string()).status()?;
    // Under LTO, libraries stay bitcode until the program that they go into is optimized whole.
    if status.success() && !arguments.is_on("linker-plugin-lto") {
        let backend = Backend { passes, vectorizes, lld };
        arguments.archives().iter().try_for_each(|archive| backend.compile_archive(archive))?;
    }
    Ok(embedded::exit_code(status))
}

pub fn link(args: &[OsString]) -> Result<ExitCode, Failure> {
    let setting = |name| env::var_os(name).unwrap_or_default();
    let passes = setting(PASSES).to_string_lossy().into();
    let backend = Backend { passes, vectorizes: setting(VECTORIZES) == "true", lld: setting(LLD).into() };
    let mut linker = Command::new(setting(LINKER));
    let scratch = tempfile::tempdir()?;
    let mut words = Vec::new();
    for arg in args {
        match arg.to_str().and_then(|arg| arg.strip_prefix('@')) {
            Some(list) => {
                words.extend(shlex::split(&std::fs::read_to_string(list)?).into_iter().flatten().map(OsString::from))
            }
            None => words.push(arg.clone()),
        }
    }
    linker.args(backend.compile_inputs(words, scratch.path())?);
    Ok(embedded::exit_code(linker.env_remove(LINKER).status()?))
}
