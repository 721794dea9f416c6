//! The `<a;no-b;c=3>` after a pass's name. A factory takes what it knows; what is left is an error.

use std::str::FromStr;

pub struct Params<'t> {
    left: Vec<&'t str>,
    known: Vec<String>,
}

impl<'t> Params<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { left: text.split(';').map(str::trim).filter(|word| !word.is_empty()).collect(), known: Vec::new() }
    }

    /// Takes every word that `read` accepts, and gives what it made of the last.
    fn take<T>(&mut self, usage: String, read: impl Fn(&'t str) -> Option<T>) -> Option<T> {
        self.known.push(usage);
        let found = self.left.iter().rev().find_map(|word| read(word));
        self.left.retain(|word| read(word).is_none());
        found
    }

    /// Whether a bare word is there.
    pub fn has(&mut self, name: &str) -> bool {
        self.take(name.into(), |word| (word == name).then_some(())).is_some()
    }

    /// `name` or `no-name`.
    pub fn switch(&mut self, name: &str) -> Option<bool> {
        self.take(format!("[no-]{name}"), |word| {
            let bare = word.strip_prefix("no-");
            (bare.unwrap_or(word) == name).then_some(bare.is_none())
        })
    }

    /// `name=value`.
    pub fn value<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, String> {
        let text = self.take(format!("{name}=N"), |word| word.strip_prefix(name)?.strip_prefix('='));
        text.map(|text| text.parse().map_err(|_| format!("'{text}' is not a valid value for '{name}'"))).transpose()
    }

    /// The parameters that the factory asked for.
    pub fn usage(&self) -> String {
        self.known.join(";")
    }

    pub fn finish(&self) -> Result<(), String> {
        match self.left.first() {
            None => Ok(()),
            Some(word) if self.known.is_empty() => Err(format!("unknown parameter '{word}'; the pass takes none")),
            Some(word) => Err(format!("unknown parameter '{word}'; the pass takes <{}>", self.usage())),
        }
    }
}
