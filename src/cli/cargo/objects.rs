//! Turns the bitcode that rustc left into optimized objects.

use std::ffi::OsString;
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::ArchiveFile;

use super::Failure;
use crate::cli::{embedded, output};

/// How rustc names the objects that it makes itself.
const OWN_OBJECT: &str = ".rcgu.o";

pub struct Backend {
    pub passes: String,
    pub lld: PathBuf,
}

impl Backend {
    /// A relocatable link of one bitcode file at `--lto-O0` is LLVM's code generator, and nothing else.
    fn compile(&self, name: &str, bitcode: &[u8], object: &Path) -> Result<(), Failure> {
        let optimized = embedded::optimize(bitcode, &self.passes).map_err(|error| Failure::in_file(name, error))?;
        let input = object.with_extension("bc");
        fs::write(&input, optimized)?;
        let effort = if self.passes.ends_with("O3>") { "--lto-CGO3" } else { "--lto-CGO2" };
        let mut lld = Command::new(&self.lld);
        lld.args(["-flavor", "gnu", "-r", "--threads=1", "--lto-O0", effort, "--disable-verify", "--unique"]);
        let status = lld.args(["-mllvm", "-trap-unreachable"]).arg(input).arg("-o").arg(object).status()?;
        if status.success() {
            Ok(())
        } else {
            Err(Failure::input(format!("{name}: code generation failed with {status}")))
        }
    }

    /// The linker's arguments with objects in place of bitcode, and without those meant for LLVM's linker plugin.
    pub fn compile_inputs(
        &self,
        args: impl IntoIterator<Item = OsString>,
        scratch: &Path,
    ) -> Result<Vec<OsString>, Failure> {
        let mut kept = Vec::new();
        for arg in args {
            let name = arg.to_string_lossy();
            let bytes = if name.ends_with(OWN_OBJECT) { fs::read(&arg)? } else { Vec::new() };
            if ferropt::is_bitcode(&bytes) {
                let object = scratch.join(Path::new(&arg).file_name().unwrap_or_default());
                self.compile(&name, &bytes, &object)?;
                kept.push(object.into());
            } else if !name.starts_with("-Wl,-plugin") {
                kept.push(arg);
            }
        }
        Ok(kept)
    }

    pub fn compile_archive(&self, path: &Path) -> Result<(), Failure> {
        let malformed = |error: object::Error| Failure::input(format!("{}: {error}", path.display()));
        let (archive, scratch) = (fs::read(path)?, tempfile::tempdir()?);
        let mut members = Vec::new();
        for member in ArchiveFile::parse(archive.as_slice()).map_err(malformed)?.members() {
            let member = member.map_err(malformed)?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            let mut bytes = member.data(archive.as_slice()).map_err(malformed)?.to_vec();
            if name.ends_with(OWN_OBJECT) && ferropt::is_bitcode(&bytes) {
                let object = scratch.path().join("member.o");
                self.compile(&name, &bytes, &object)?;
                bytes = fs::read(object)?;
            }
            members.push(NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name));
        }
        let mut rebuilt = Cursor::new(Vec::new());
        write_archive_to_stream(&mut rebuilt, &members, ArchiveKind::Gnu, false, None)?;
        output::write_whole(path, |out| Ok(out.write_all(rebuilt.get_ref())?))
    }
}
