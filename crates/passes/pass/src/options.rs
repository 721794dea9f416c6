//! Flags that tune passes. Each is declared once, beside its pass; the command line is built from the declarations.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Level {
    O0,
    O1,
    #[default]
    O2,
    O3,
    Os,
    Oz,
}

impl Level {
    pub const ALL: [Self; 6] = [Self::O0, Self::O1, Self::O2, Self::O3, Self::Os, Self::Oz];

    pub fn name(self) -> &'static str {
        ["O0", "O1", "O2", "O3", "Os", "Oz"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name() == name)
    }

    pub fn is_for_size(self) -> bool {
        matches!(self, Self::Os | Self::Oz)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum FlagKind {
    /// `-flag`, `-flag=true` or `-flag=false`.
    Switch,
    /// An `i64`.
    Number,
    Choice(&'static [&'static str]),
    /// Comma-separated, and may be repeated.
    List,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// Without the dash.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: FlagKind,
    /// One line, with the default.
    pub help: &'static str,
}

impl Flag {
    pub const fn new(name: &'static str, kind: FlagKind, help: &'static str) -> Self {
        Self { name, aliases: &[], kind, help }
    }

    pub const fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }
}

/// What a pass's factory may read besides its parameters.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The level whose pipeline is being built; `O2` for a pass that is named by itself.
    pub level: Level,
    values: FxHashMap<&'static str, String>,
}

impl Options {
    pub fn set(&mut self, flag: &Flag, value: &str) -> Result<(), String> {
        let expected = match flag.kind {
            FlagKind::Switch if !matches!(value, "true" | "false" | "1" | "0") => "true or false".to_owned(),
            FlagKind::Number if value.parse::<i64>().is_err() => "a whole number".to_owned(),
            FlagKind::Choice(choices) if !choices.contains(&value) => format!("one of {}", choices.join(", ")),
            kind => {
                let earlier = self.values.get(flag.name).filter(|_| matches!(kind, FlagKind::List));
                let value = earlier.map_or_else(|| value.to_owned(), |earlier| format!("{earlier},{value}"));
                self.values.insert(flag.name, value);
                return Ok(());
            }
        };
        Err(format!("-{} takes {expected}, not '{value}'", flag.name))
    }

    /// Like the other getters, `None` unless the flag was given.
    pub fn choice(&self, flag: &Flag) -> Option<&str> {
        self.values.get(flag.name).map(String::as_str)
    }

    pub fn switch(&self, flag: &Flag) -> Option<bool> {
        self.choice(flag).map(|value| matches!(value, "true" | "1"))
    }

    /// An error if the number does not fit in `T`.
    pub fn number<T: std::str::FromStr>(&self, flag: &Flag) -> Result<Option<T>, String> {
        let parse = |value: &str| value.parse().map_err(|_| format!("{value} is out of range for -{}", flag.name));
        self.choice(flag).map(parse).transpose()
    }

    pub fn list(&self, flag: &Flag) -> impl Iterator<Item = &str> {
        self.choice(flag).unwrap_or_default().split(',').filter(|item| !item.is_empty())
    }
}
