//! Compiles each program in `tests/programs`, optimizes it, and runs it: it must print what a plain build prints.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};
use support::{command, ferropt, run};
use tempfile::TempDir;

const LEVELS: [&str; 6] = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz"];

type Check = Box<dyn Fn(&Program) -> Result<(), Failed> + Send>;

fn main() -> ExitCode {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let mut sources: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.sort();
    let mut trials = Vec::new();
    for source in sources {
        let name = source.file_name().unwrap().display().to_string();
        let program = Arc::new(Program { source, prepared: OnceLock::new() });
        let mut add = |case: &str, check: Check| {
            let program = Arc::clone(&program);
            trials.push(Trial::test(format!("{name}::{case}"), move || check(&program)));
        };
        for level in LEVELS {
            add(&level[1..], Box::new(move |program| program.behaves_after(level, "plain.ll")));
        }
        add("bitcode", Box::new(|program| program.behaves_after("-O2", "plain.bc")));
        add("debug", Box::new(|program| program.behaves_after("-O2", "debug.ll")));
        for (case, passes) in [("lto", "-passes=lto-pre-link<O2>,lto<O2>"), ("pre-link", "-passes=lto-pre-link<O2>")] {
            add(case, Box::new(move |program| program.behaves_after(passes, "plain.bc")));
        }
        add("same-code-with-debug-info", Box::new(Program::ignores_debug_info));
        add("threads", Box::new(Program::ignores_thread_count));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

struct Program {
    source: PathBuf,
    prepared: OnceLock<Result<Prepared, Failed>>,
}

/// What the tests of one program share.
struct Prepared {
    /// Holds the unoptimized modules `plain.ll`, `plain.bc` and `debug.ll`.
    modules: TempDir,
    expected_output: Vec<u8>,
}

impl Program {
    fn behaves_after(&self, level: &str, module: &str) -> Result<(), Failed> {
        let prepared = self.prepared()?;
        let scratch = tempfile::tempdir()?;
        let [optimized, object, executable] =
            ["optimized", "program.o", "program"].map(|name| scratch.path().join(name));
        let mut optimizer = command(ferropt());
        optimizer.args([level, "-verify-each"]).args(module.ends_with(".ll").then_some("-S"));
        run(optimizer.arg(prepared.modules.path().join(module)).arg("-o").arg(&optimized))?;

        // LLVM only warns about invalid debug info, so any message counts as a failure.
        let verdict = command("opt-22").args(["-passes=verify", "-disable-output"]).arg(&optimized).output()?;
        if !verdict.status.success() || !verdict.stderr.is_empty() {
            return Err(format!("LLVM rejects the result: {}", String::from_utf8_lossy(&verdict.stderr)).into());
        }
        let back_end = ["-O1", "-relocation-model=pic", "-filetype=obj", "-o"];
        run(command("llc-22").args(back_end).arg(&object).arg(&optimized))?;
        run(command("clang++-22").arg("-fuse-ld=lld").arg(&object).args(self.libraries()?).arg("-o").arg(&executable))?;

        let output = run(&mut command(&executable))?;
        if output != prepared.expected_output {
            let [output, expected] = [&output, &prepared.expected_output].map(|bytes| String::from_utf8_lossy(bytes));
            return Err(format!("the program prints\n{output}\ninstead of\n{expected}").into());
        }
        Ok(())
    }

    fn ignores_thread_count(&self) -> Result<(), Failed> {
        let module = self.prepared()?.modules.path().join("debug.ll");
        let optimize = |threads| run(command(ferropt()).args(["-O2", "-S", "-j", threads]).arg(&module));
        let serial = optimize("1")?;
        for threads in ["2", "16", "2", "16"] {
            if optimize(threads)? != serial {
                return Err(format!("the output with {threads} threads differs from that with one").into());
            }
        }
        Ok(())
    }

    fn ignores_debug_info(&self) -> Result<(), Failed> {
        let module = self.prepared()?.modules.path().join("debug.ll");
        let optimize = |passes| run(command(ferropt()).args([passes, "-S"]).arg(&module));
        if optimize("-passes=default<O2>,strip-debug")? != optimize("-passes=strip-debug,default<O2>")? {
            return Err("debug info changes the code".into());
        }
        Ok(())
    }

    fn prepared(&self) -> Result<&Prepared, Failed> {
        self.prepared.get_or_init(|| self.prepare()).as_ref().map_err(Clone::clone)
    }

    fn prepare(&self) -> Result<Prepared, Failed> {
        let modules = tempfile::tempdir()?;
        let path = |name| modules.path().join(name);
        let unoptimized_ir: &[&str] = if self.is_rust() {
            &["-O", "--emit=llvm-ir", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cprefer-dynamic"]
        } else {
            &["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S"]
        };
        run(self.compiler().args(unoptimized_ir).arg("-o").arg(path("plain.ll")))?;
        run(self.compiler().args(unoptimized_ir).args(["-g", "-o"]).arg(path("debug.ll")))?;
        run(command("llvm-as-22").arg(path("plain.ll")).arg("-o").arg(path("plain.bc")))?;
        run(self.compiler().args((!self.is_rust()).then_some("-lm")).arg("-o").arg(path("reference")))?;
        let expected_output = run(&mut command(path("reference")))?;
        if expected_output.is_empty() {
            return Err("the program prints nothing, so there is nothing to compare".into());
        }
        Ok(Prepared { modules, expected_output })
    }

    fn is_rust(&self) -> bool {
        self.source.extension().is_some_and(|extension| extension == "rs")
    }

    fn compiler(&self) -> Command {
        let (compiler, dialect) = match self.source.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => ("rustc", "--edition=2024"),
            Some("cpp") => ("clang++-22", "-std=c++17"),
            _ => ("clang-22", "-std=gnu17"),
        };
        let mut compiler = command(compiler);
        compiler.arg(dialect).arg(&self.source);
        compiler
    }

    fn libraries(&self) -> Result<Vec<String>, Failed> {
        let mut libraries = vec!["-lm".to_owned()];
        if self.is_rust() {
            let folder = String::from_utf8(run(command("rustc").args(["--print", "target-libdir"]))?)?;
            libraries.push(format!("-Wl,-rpath,{}", folder.trim()));
            for entry in fs::read_dir(folder.trim())? {
                let path = entry?.path().display().to_string();
                if path.ends_with(".so") && path.contains("libstd-")
                    || path.ends_with(".rlib") && path.contains("libcompiler_builtins-")
                {
                    libraries.push(path);
                }
            }
        }
        Ok(libraries)
    }
}
