//! A scratch folder to build in.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub struct Project(TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy_owned(fs::read(self.path(name)).unwrap())
    }

    /// What `FERROPT_LOG` got since the last call.
    pub fn take_log(&self) -> String {
        let log = fs::read_to_string(self.path("ferropt.log")).unwrap_or_default();
        self.write("ferropt.log", "");
        log
    }

    /// A shell command that finds ferropt's programs first.
    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_ferropt")).parent().unwrap().to_owned();
        let path = env::join_paths([programs].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-ec", line]).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("PATH", path.unwrap()).env("FERROPT_LOG", self.path("ferropt.log")).env_remove("CARGO_TARGET_DIR");
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.command(line).output().unwrap().into()
    }

    /// The standard output of a command that must succeed.
    pub fn ok(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!(outcome.code, Some(0), "{line}\n{}{}", outcome.out, outcome.err);
        outcome.out
    }
}
