//! Pipeline syntax, the table of passes and the optimization levels.

mod build;
mod levels;
mod lowering;
mod syntax;
mod verify;

use ferropt_pass::{Flag, PassInfo};

pub use self::build::PipelineBuilder;
pub use self::levels::{Phase, level_text};

/// Every built-in pass.
pub fn passes() -> impl Iterator<Item = &'static PassInfo> {
    [
        ferropt_combine::PASSES,
        ferropt_scalar::PASSES,
        ferropt_memory::PASSES,
        ferropt_loops::PASSES,
        ferropt_ipo::PASSES,
        lowering::PASSES,
        verify::PASSES,
    ]
    .into_iter()
    .flatten()
}

/// The name of every built-in pass.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    passes().map(|pass| pass.name)
}

/// Every flag of a built-in pass.
pub fn flags() -> impl Iterator<Item = &'static Flag> {
    [ferropt_combine::FLAGS, ferropt_scalar::FLAGS, ferropt_memory::FLAGS, ferropt_loops::FLAGS, ferropt_ipo::FLAGS]
        .into_iter()
        .flatten()
}

/// The known word that is most like a misspelt one, if any is near.
pub fn closest<'k>(word: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let distances = known.map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate));
    distances.min().filter(|best| best.0 <= word.len().div_ceil(3)).map(|best| best.1)
}

/// The message for a name that is not among the known ones.
pub fn unknown<'k>(what: &str, name: &str, known: impl Iterator<Item = &'k str>) -> String {
    match closest(name, known) {
        Some(near) => format!("unknown {what} '{name}'; did you mean '{near}'?"),
        None => format!("unknown {what} '{name}'; -print-passes lists the passes"),
    }
}
