//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use ferropt::Error;
use rustix::fs::{AtFlags, CWD, linkat};

use super::Failure;

/// `-` is the standard output. A reader that closes its pipe has seen all that it wants.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<(), Failure> {
    let outcome = if path == Path::new("-") { write_to_stdout(fill) } else { write_to_file(path, fill) };
    match outcome {
        Err(Error::Io(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.map_err(|error| Failure::input(format!("cannot write {}: {error}", path.display()))),
    }
}

pub fn write_text(path: &Path, text: &str) -> Result<(), Failure> {
    write_whole(path, |out| Ok(out.write_all(text.as_bytes())?))
}

fn write_to_stdout(fill: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    fill(&mut out)?;
    Ok(out.flush()?)
}

fn write_to_file(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<(), Error> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe must not be replaced by a file.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&mut File::create(path)?);
    }
    let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = path.parent().unwrap_or(&path);
    // The file gets a name only when it is whole, so that a run which is killed leaves nothing behind.
    let mut unnamed = tempfile::tempfile_in(folder)?;
    fill(&mut unnamed)?;
    let draft = tempfile::Builder::new().prefix(".ferropt").make_in(folder, |draft| give_name(&mut unnamed, draft))?;
    if let Some(existing) = existing {
        fs::set_permissions(draft.path(), existing.permissions())?;
    }
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Not every file system can link an unnamed file.
fn give_name(unnamed: &mut File, name: &Path) -> io::Result<()> {
    let handle = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
    linkat(CWD, handle, CWD, name, AtFlags::SYMLINK_FOLLOW).or_else(|_| {
        let mut copy = File::create_new(name)?;
        unnamed
            .rewind()
            .and_then(|()| io::copy(unnamed, &mut copy))
            .map(drop)
            .inspect_err(|_| _ = fs::remove_file(name))
    })
}
