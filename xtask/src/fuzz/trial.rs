//! Tests one generated module, and keeps and shrinks it if ferropt fails on it.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use super::generator;
use crate::shell::output;
use crate::{Result, project_root};

const LEVELS: [&str; 9] =
    ["-O1", "-O2", "-O2", "-O2", "-O3", "-O3", "-Os", "-O2 -force-specialization", "-O2 -force-vector-width=4"];
/// Passes that print, or that change what the program exports.
const UNWANTED_PASSES: [&str; 3] = ["print", "internalize", "verify"];
/// Without the trap, a function that is only `unreachable` has no code, and hides its neighbour from the unwinder.
const RUN: [&str; 5] = ["lli-22", "-O0", "--jit-kind=orc", "--trap-unreachable", "--dlopen=libstdc++.so.6"];

pub enum Source {
    Own(Range<u64>),
    Csmith(u64),
    Stress(u64),
}

impl Source {
    pub fn programs(&self) -> u64 {
        if let Self::Own(seeds) = self { seeds.end - seeds.start } else { 1 }
    }

    fn name_and_seed(&self) -> (&'static str, u64) {
        match self {
            Self::Own(seeds) => ("own", seeds.start),
            Self::Csmith(seed) => ("csmith", *seed),
            Self::Stress(seed) => ("stress", *seed),
        }
    }

    fn write(&self, module: &Path) -> Result {
        let folder = module.parent().unwrap();
        match self {
            Self::Own(seeds) => fs::write(module, generator::module(seeds.clone()))?,
            Self::Stress(seed) => {
                _ = output(
                    Command::new("llvm-stress-22")
                        .args([format!("-seed={seed}"), "-size=200".into(), "-o".into()])
                        .arg(module),
                )?
            }
            Self::Csmith(seed) => {
                let size = ["--max-funcs", "4", "--max-block-depth", "4", "--no-argc", "--concise", "-o", "program.c"];
                output(Command::new("csmith").args(["--seed", &seed.to_string()]).args(size).current_dir(folder))?;
                let flags = [
                    "-w",
                    "-O2",
                    "-Xclang",
                    "-disable-llvm-passes",
                    "-S",
                    "-emit-llvm",
                    "-I/usr/include/csmith",
                    "program.c",
                    "-o",
                ];
                output(
                    Command::new("clang-22")
                        .args(seed.is_multiple_of(4).then_some("-g"))
                        .args(flags)
                        .arg(module)
                        .current_dir(folder),
                )?;
            }
        }
        Ok(())
    }
}

pub struct Tester {
    tool: PathBuf,
    passes: Vec<String>,
    fixed_arguments: Option<String>,
    reduces: bool,
}

/// What a command prints, or why it failed.
fn attempt(seconds: u32, words: &[&str], file: &Path) -> Result<std::result::Result<Vec<u8>, String>> {
    let result = Command::new("timeout").arg(seconds.to_string()).args(words).arg(file).output()?;
    let complaint = String::from_utf8_lossy(&result.stderr);
    let complaint = complaint.lines().take(2).collect::<Vec<_>>().join("; ");
    Ok(if result.status.success() {
        Ok(result.stdout)
    } else {
        Err(format!("{} ended with {}: {complaint}", words[0], result.status))
    })
}

impl Tester {
    pub fn new(tool: PathBuf, fixed_arguments: Option<&str>, reduces: bool) -> Result<Self> {
        let table = output(Command::new(&tool).arg("-print-passes"))?;
        let names = table.lines().filter_map(|line| line.split(' ').next());
        let wanted =
            names.filter(|name| !name.is_empty() && !UNWANTED_PASSES.iter().any(|start| name.starts_with(start)));
        Ok(Self {
            tool,
            passes: wanted.map(String::from).collect(),
            fixed_arguments: fixed_arguments.map(String::from),
            reduces,
        })
    }

    fn arguments(&self, seed: u64) -> String {
        let mut rng = Rng::with_seed(seed);
        if let Some(fixed) = &self.fixed_arguments {
            fixed.clone()
        } else if rng.bool() {
            LEVELS[rng.usize(..LEVELS.len())].to_owned()
        } else {
            let start = ["", "sroa,", "sroa,instcombine,simplifycfg,"][rng.usize(..3)];
            let passes: Vec<&str> =
                (0..rng.usize(4..30)).map(|_| &*self.passes[rng.usize(..self.passes.len())]).collect();
            format!("-passes={start}{}", passes.join(","))
        }
    }

    fn optimize(&self, module: &Path, arguments: &str) -> Result<std::result::Result<Vec<u8>, String>> {
        let tool = self.tool.to_string_lossy();
        attempt(120, &[&*tool, "-S", "-j1"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>(), module)
    }

    /// What is wrong with the optimized module. Without an expected output, it only has to be valid.
    fn fault(&self, module: &Path, arguments: &str, expected: Option<&[u8]>) -> Result<Option<String>> {
        let optimized = module.with_extension("optimized.ll");
        match self.optimize(module, arguments)? {
            Ok(text) => fs::write(&optimized, text)?,
            Err(why) => return Ok(Some(why)),
        }
        let Some(expected) = expected else {
            return Ok(attempt(60, &["opt-22", "-disable-output"], &optimized)?.err());
        };
        Ok(attempt(30, &RUN, &optimized)?
            .map_or_else(Some, |printed| (printed != expected).then(|| "it prints something else".into())))
    }

    /// Whether ferropt passes; `None` if the program is of no use.
    pub fn test(&self, source: &Source) -> Result<Option<bool>> {
        self.test_with(source, &self.arguments(source.name_and_seed().1))
    }

    fn test_with(&self, source: &Source, arguments: &str) -> Result<Option<bool>> {
        let scratch = tempfile::tempdir()?;
        let module = scratch.path().join("module.ll");
        source.write(&module)?;
        let expected = match source {
            Source::Stress(_) => None,
            Source::Own(_) => Some(
                attempt(60, &RUN, &module)?
                    .map_err(|why| format!("a program near seed {} is broken: {why}", source.name_and_seed().1))?,
            ),
            Source::Csmith(_) => match attempt(1, &RUN, &module)? {
                Ok(printed) => Some(printed),
                Err(_) => return Ok(None),
            },
        };
        let Some(why) = self.fault(&module, arguments, expected.as_deref())? else { return Ok(Some(true)) };
        if let (Source::Own(seeds), 2..) = (source, source.programs()) {
            let middle = seeds.start.midpoint(seeds.end);
            for half in [seeds.start..middle, middle..seeds.end] {
                if self.test_with(&Source::Own(half), arguments)? == Some(false) {
                    return Ok(Some(false));
                }
            }
        }
        let (kind, seed) = source.name_and_seed();
        let kept = project_root().join(format!("target/fuzz/{kind}-{seed}.ll"));
        fs::create_dir_all(kept.parent().unwrap())?;
        fs::write(&kept, format!("; ferropt {arguments}\n; {why}\n{}", fs::read_to_string(&module)?))?;
        println!("{}: {why}\n    {arguments}", kept.display());
        if self.reduces {
            self.reduce(&kept, arguments, expected.is_some(), scratch.path())?;
        }
        Ok(Some(false))
    }

    /// Shrinking can bring in undefined behaviour, so a wrong result counts only while LLVM's `-O1` keeps the right one.
    fn reduce(&self, module: &Path, arguments: &str, runs: bool, scratch: &Path) -> Result {
        let run = format!("timeout 5 {}", RUN.join(" "));
        let mut script = "#!/bin/bash\nset -o pipefail\nours=$(timeout 60 \"$FERROPT\" -S $ARGUMENTS \"$1\")\n\
                          case $? in 0) ;; 1) exit 1 ;; *) exit 0 ;; esac\nopt-22 -disable-output <<<\"$ours\" || exit 0\n"
            .to_owned();
        script += &match runs {
            true => format!(
                "right=$({run} \"$1\") && [[ $(opt-22 -O1 \"$1\" | {run}) == \"$right\" && $({run} <<<\"$ours\") != \"$right\" ]]\n"
            ),
            false => "exit 1\n".to_owned(),
        };
        let (test, reduced) = (scratch.join("interesting"), module.with_extension("reduced.ll"));
        fs::write(&test, script)?;
        fs::set_permissions(&test, fs::Permissions::from_mode(0o755))?;
        let mut reducer = Command::new("llvm-reduce-22");
        reducer
            .env("FERROPT", &self.tool)
            .env("ARGUMENTS", arguments)
            .arg("--test")
            .arg(test)
            .arg(module)
            .arg("-o")
            .arg(&reduced);
        let is_reduced = reducer.output()?.status.success();
        println!(
            "    {}",
            if is_reduced { format!("reduced to {}", reduced.display()) } else { "it cannot be reduced".into() }
        );
        Ok(())
    }

    /// Whether an edit of the optimized text changes what these programs print.
    pub fn notices(&self, seeds: Range<u64>, right: &str, wrong: &str) -> Result<bool> {
        let module = tempfile::NamedTempFile::new()?;
        fs::write(&module, generator::module(seeds))?;
        let expected = attempt(60, &RUN, module.path())??;
        fs::write(&module, String::from_utf8(self.optimize(module.path(), "-O1")??)?.replace(right, wrong))?;
        Ok(attempt(30, &RUN, module.path())?? != expected)
    }
}
