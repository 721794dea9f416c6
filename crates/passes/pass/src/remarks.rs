//! What passes say about their decisions.

use ferropt_ir::metadata::Field;
use ferropt_ir::{Context, DebugLoc, Env};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum RemarkKind {
    Passed,
    Missed,
    Analysis,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for SourceLocation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One verdict on one site.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Remark {
    pub function: String,
    pub location: Option<SourceLocation>,
    pub pass: &'static str,
    pub kind: RemarkKind,
    /// Names the kind of verdict, as `Inlined`.
    pub name: &'static str,
    /// The message in pieces, each with a key that viewers read; plain text has the key `String`.
    pub args: Vec<(&'static str, String)>,
}

impl Remark {
    pub fn new(kind: RemarkKind, pass: &'static str, name: &'static str, env: Env<'_>, loc: DebugLoc) -> Self {
        let function = env.cx.text(env.function.name).into_owned();
        Self { function, location: source_location(env.cx, loc), pass, kind, name, args: Vec::new() }
    }

    pub fn text(self, text: impl ToString) -> Self {
        self.arg("String", text)
    }

    pub fn arg(mut self, key: &'static str, value: impl ToString) -> Self {
        self.args.push((key, value.to_string()));
        self
    }

    pub fn message(&self) -> String {
        self.args.iter().map(|arg| arg.1.as_str()).collect()
    }
}

fn source_location(cx: &Context, loc: DebugLoc) -> Option<SourceLocation> {
    if loc.is_none() {
        return None;
    }
    let name = cx.md_bytes(cx.md_field(cx.md_field(loc.scope, Field::File), Field::Filename))?;
    Some(SourceLocation { file: String::from_utf8_lossy(name).into_owned(), line: loc.line, column: loc.column.into() })
}
