//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use ferropt::Error;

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
    let mut draft = tempfile::Builder::new().prefix(".ferropt").make_in(folder, |draft| File::create_new(draft))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    fill(draft.as_file_mut())?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
