//! What the clang and cargo drivers share: optimizing inside somebody else's build.

use std::io::Write;
use std::mem::ManuallyDrop;
use std::process::{ExitCode, ExitStatus};
use std::sync::LazyLock;

use ferropt::{Error, Module, Optimizer};

use super::threads;

/// Forced before any file is opened, so that the descriptors named in the environment are still the inherited ones.
pub static JOBSERVER: LazyLock<Option<jobserver::Client>> = LazyLock::new(|| {
    // SAFETY: runs once, before this process opens or closes a descriptor. There is no safe way to join a jobserver.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
});

/// The right to run one more thread, if the build has one to spare now.
pub fn spare_thread() -> Option<jobserver::Acquired> {
    JOBSERVER.as_ref()?.try_acquire().ok()?
}

/// Optimizes bitcode, and hands the module to `finish`. Both use the threads that the build has to spare.
pub fn optimize<T: Send>(
    bitcode: &[u8],
    passes: &str,
    vectorizes: bool,
    finish: impl FnOnce(Module) -> T + Send,
) -> Result<T, Error> {
    let wanted = threads::useful(bitcode.len());
    let tokens: Vec<jobserver::Acquired> = (1..wanted).map_while(|_| spare_thread()).collect();
    let pool = threads::pool(if JOBSERVER.is_some() { 1 + tokens.len() } else { wanted }).build();
    pool.map_err(std::io::Error::other)?.install(|| {
        let mut module = ferropt::read(bitcode)?;
        let mut optimizer = Optimizer::new();
        optimizer.set_flag("vectorize-loops", &vectorizes.to_string())?;
        optimizer.add_passes(passes)?;
        optimizer.run(&mut module)?;
        Ok(finish(module))
    })
}

/// Does not free the module: that is slow, and the process ends soon.
pub fn into_bitcode(module: Module) -> Vec<u8> {
    ferropt_bitcode::write(&ManuallyDrop::new(module))
}

/// Appends a line to the file that `FERROPT_LOG` names; `1` means the standard error.
pub fn log(line: &str) {
    let Some(path) = std::env::var_os("FERROPT_LOG").filter(|path| !path.is_empty()) else { return };
    let line = format!("{line}\n");
    let written = if path == "1" {
        std::io::stderr().write_all(line.as_bytes())
    } else {
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut log| log.write_all(line.as_bytes()))
    };
    if let Err(error) = written {
        eprintln!("ferropt: warning: cannot write the log {}: {error}", path.display());
    }
}

pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
