//! What can go wrong.

use ferropt_pass::PassError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Text that is not IR. `line` and `column` count from 1, the column in bytes.
    #[error("{line}:{column}: {message}")]
    Syntax { line: usize, column: usize, source_line: Vec<u8>, message: String },
    /// Bitcode that is corrupt, or from a version that cannot be read.
    #[error("{0}")]
    Bitcode(String),
    /// The input breaks a rule of the IR.
    #[error("invalid IR: {0}")]
    Invalid(String),
    /// Pipeline text or a flag is wrong.
    #[error("{0}")]
    Pipeline(String),
    #[error(transparent)]
    Pass(#[from] PassError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the optimizer is at fault, and not its input.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Pass(PassError::Fault { .. }))
    }

    pub(crate) fn syntax(source: &[u8], offset: usize, message: String) -> Self {
        let (before, after) = source.split_at(offset.min(source.len()));
        let head = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        let tail = after.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        Self::Syntax { line, column: head.len() + 1, source_line: [head, tail].concat(), message }
    }
}
