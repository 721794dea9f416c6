//! Reading and writing modules.

use std::io::Write;

use ferropt_ir::{Module, TargetOverride};

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Format {
    Text,
    Bitcode,
}

/// Reads text or bitcode, whichever the bytes are. It does not verify; [`Optimizer::run`](crate::Optimizer::run) does.
pub fn read(bytes: &[u8]) -> Result<Module, Error> {
    read_for_target(bytes, &TargetOverride::default())
}

/// Like [`read`], with another triple or data layout than the module's.
pub fn read_for_target(bytes: &[u8], target: &TargetOverride) -> Result<Module, Error> {
    if ferropt_bitcode::is_bitcode(bytes) {
        return ferropt_bitcode::read_for_target(bytes, target).map_err(|error| Error::Bitcode(error.to_string()));
    }
    ferropt_asm::parse_for_target(bytes, target).map_err(|error| Error::syntax(bytes, error.offset, error.message))
}

/// Writes a module in large pieces, so `out` needs no buffer.
pub fn write(module: &Module, format: Format, out: &mut dyn Write) -> Result<(), Error> {
    match format {
        Format::Text => Ok(ferropt_asm::print(module, out)?),
        Format::Bitcode => Ok(out.write_all(&ferropt_bitcode::write(module))?),
    }
}
