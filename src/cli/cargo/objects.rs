//! Turns the bitcode that rustc left into optimized objects.

use std::ffi::OsString;
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use ferropt::Module;
use object::read::archive::ArchiveFile;
use rayon::prelude::*;

use super::Failure;
use crate::cli::{embedded, output};

/// How rustc names the objects that it makes itself.
const OWN_OBJECT: &str = ".rcgu.o";
/// A module has as many parts as the square root of its size in these units: each part costs a start of LLVM.
const INSTRUCTIONS_PER_UNIT: usize = 1500;
const MAX_PARTS: usize = 16;

pub struct Backend {
    pub passes: String,
    pub vectorizes: bool,
    pub lld: PathBuf,
}

/// Objects to generate, each from the bitcode file beside it.
struct Queue<'q> {
    objects: &'q [PathBuf],
    taken: AtomicUsize,
    failure: OnceLock<Failure>,
}

/// The count depends on the module alone, so that builds are reproducible.
fn into_parts(module: Module) -> Vec<Vec<u8>> {
    let size: usize = module.functions().map(|(_, body)| body.inst_count()).sum();
    let count = 1 << (size / INSTRUCTIONS_PER_UNIT).isqrt().clamp(1, MAX_PARTS).ilog2();
    ferropt_ipo::split_module(module, count).into_par_iter().map(embedded::into_bitcode).collect()
}

impl Backend {
    /// Writes the optimized parts of a module, and names the objects that [`Backend::generate`] makes of them.
    fn optimize(&self, name: &str, bitcode: &[u8], scratch: &Path) -> Result<Vec<PathBuf>, Failure> {
        let parts = embedded::optimize(bitcode, &self.passes, self.vectorizes, into_parts)
            .map_err(|error| Failure::in_file(name, error))?;
        let stem = file_name(name.trim_end_matches(OWN_OBJECT).as_ref());
        let write = |(number, part)| {
            let object = scratch.join(format!("{stem}.{number:02}{OWN_OBJECT}"));
            fs::write(object.with_extension("bc"), part)?;
            Ok(object)
        };
        parts.into_iter().enumerate().map(write).collect()
    }

    fn generate(&self, objects: &[PathBuf]) -> Result<(), Failure> {
        let queue = Queue { objects, taken: AtomicUsize::new(0), failure: OnceLock::new() };
        thread::scope(|scope| self.work_off(&queue, scope));
        queue.failure.into_inner().map_or(Ok(()), Err)
    }

    /// Asks for help before each object, because the build's other jobs end meanwhile.
    fn work_off<'s>(&'s self, queue: &'s Queue, scope: &'s Scope<'s, '_>) {
        while let Some([object, rest @ ..]) = queue.objects.get(queue.taken.fetch_add(1, Relaxed)..) {
            if let Some(token) = rest.first().and_then(|_| embedded::spare_thread()) {
                scope.spawn(move || {
                    self.work_off(queue, scope);
                    drop(token);
                });
            }
            if let Err(failure) = self.generate_one(object) {
                _ = queue.failure.set(failure);
                return;
            }
        }
    }

    /// A relocatable link of one bitcode file at `--lto-O0` is LLVM's code generator, and nothing else.
    fn generate_one(&self, object: &Path) -> Result<(), Failure> {
        let effort = if self.passes.ends_with("O3>") { "--lto-CGO3" } else { "--lto-CGO2" };
        let mut lld = Command::new(&self.lld);
        lld.args(["-flavor", "gnu", "-r", "--threads=1", "--lto-O0", effort, "--disable-verify", "--unique"]);
        let status = lld
            .args(["-mllvm", "-trap-unreachable"])
            .arg(object.with_extension("bc"))
            .arg("-o")
            .arg(object)
            .status()?;
        if status.success() {
            Ok(())
        } else {
            Err(Failure::input(format!("{}: code generation failed with {status}", file_name(object))))
        }
    }

    /// The linker's arguments with objects in place of bitcode, and without those meant for LLVM's linker plugin.
    pub fn compile_inputs(&self, args: Vec<OsString>, scratch: &Path) -> Result<Vec<OsString>, Failure> {
        let (mut kept, mut objects) = (Vec::new(), Vec::new());
        for arg in args {
            let name = arg.to_string_lossy();
            let bytes = if name.ends_with(OWN_OBJECT) { fs::read(&arg)? } else { Vec::new() };
            if ferropt::is_bitcode(&bytes) {
                let parts = self.optimize(&name, &bytes, scratch)?;
                kept.extend(parts.iter().map(OsString::from));
                objects.extend(parts);
            } else if !name.starts_with("-Wl,-plugin") {
                kept.push(arg);
            }
        }
        self.generate(&objects)?;
        Ok(kept)
    }

    pub fn compile_archive(&self, path: &Path) -> Result<(), Failure> {
        let malformed = |error: object::Error| Failure::input(format!("{}: {error}", path.display()));
        let (archive, scratch) = (fs::read(path)?, tempfile::tempdir()?);
        let mut members = Vec::new();
        for member in ArchiveFile::parse(archive.as_slice()).map_err(malformed)?.members() {
            let member = member.map_err(malformed)?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            let bytes = member.data(archive.as_slice()).map_err(malformed)?;
            if name.ends_with(OWN_OBJECT) && ferropt::is_bitcode(bytes) {
                let objects = self.optimize(&name, bytes, scratch.path())?;
                self.generate(&objects)?;
                for object in objects {
                    members.push(NewArchiveMember::new(fs::read(&object)?, &DEFAULT_OBJECT_READER, file_name(&object)));
                }
            } else {
                members.push(NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name));
            }
        }
        let mut rebuilt = Cursor::new(Vec::new());
        write_archive_to_stream(&mut rebuilt, &members, ArchiveKind::Gnu, false, None)?;
        output::write_whole(path, |out| Ok(out.write_all(rebuilt.get_ref())?))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
