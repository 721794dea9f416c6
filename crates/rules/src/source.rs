//! Rule files: comments, continued lines, sets and alternatives.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::rule::Rule;
use crate::{lower, parse};

/// What is wrong with the rules: one line for each fault, with its place.
#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// `set $a $b = 1 2 ; 3 4`: a rule that names any column is repeated for each row.
struct Set {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Reads every `.rules` file in `directory`. A set is visible in all of them.
pub fn read_directory(directory: &Path) -> Result<Vec<Rule>, Error> {
    let failed = |error| Error(format!("{}: {error}", directory.display()));
    let entries = fs::read_dir(directory).map_err(failed)?;
    let mut paths: Vec<PathBuf> = entries.map(|e| Ok(e?.path())).collect::<Result<_, _>>().map_err(failed)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    let mut lines = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        lines.extend(logical_lines(&name, &fs::read_to_string(&path).map_err(failed)?));
    }
    read_lines(&lines)
}

/// Reads the rules of one file.
pub fn read_text(name: &str, text: &str) -> Result<Vec<Rule>, Error> {
    read_lines(&logical_lines(name, text))
}

/// The place and text of each statement. An indented line continues the one before.
fn logical_lines(name: &str, text: &str) -> Vec<(String, String)> {
    let mut lines: Vec<(String, String)> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let code = line.split('#').next().unwrap_or_default();
        let words = code.split_whitespace().collect::<Vec<_>>().join(" ");
        match lines.last_mut() {
            _ if words.is_empty() => {}
            Some((_, last)) if code.starts_with([' ', '\t']) => *last = format!("{last} {words}"),
            _ => lines.push((format!("{name}:{}", index + 1), words)),
        }
    }
    lines
}

fn read_lines(lines: &[(String, String)]) -> Result<Vec<Rule>, Error> {
    let (mut sets, mut rules, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (place, line) in lines {
        match line.strip_prefix("set ").map(read_set) {
            Some(Ok(set)) => sets.push(set),
            Some(Err(message)) => faults.push(format!("{place}: {message}")),
            None => {}
        }
    }
    for (place, line) in lines.iter().filter(|(_, line)| !line.starts_with("set ")) {
        let read = expand(line, &sets).and_then(|texts| {
            texts.iter().try_for_each(|text| {
                let rule = parse::rule(text).and_then(|syntax| lower::rule(place, text, &syntax));
                rules.push(rule.map_err(|message| format!("{message}, in `{text}`"))?);
                Ok(())
            })
        });
        faults.extend(read.err().map(|message| format!("{place}: {message}")));
    }
    if faults.is_empty() { Ok(rules) } else { Err(Error(faults.join("\n"))) }
}

fn read_set(text: &str) -> Result<Set, String> {
    let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    let (columns, rows) = text.split_once(" = ").ok_or("a set needs `=`")?;
    let set = Set { columns: words(columns), rows: rows.split(';').map(words).collect() };
    if set.rows.iter().any(|row| row.len() != set.columns.len()) {
        return Err("each row of a set needs one word for each column".into());
    }
    Ok(set)
}

/// Every rule that `line` stands for.
fn expand(line: &str, sets: &[Set]) -> Result<Vec<String>, String> {
    let mut pending = alternatives(line)?;
    pending.reverse();
    let mut done = Vec::new();
    while let Some(text) = pending.pop() {
        let Some(start) = text.find('$') else {
            done.push(text);
            continue;
        };
        let name = &text[start..start + name_len(&text[start..])];
        let set = sets.iter().find(|set| set.columns.iter().any(|column| column == name));
        let set = set.ok_or_else(|| format!("no set has a column `{name}`"))?;
        pending.extend(set.rows.iter().rev().map(|row| substitute(&text, &set.columns, row)));
    }
    Ok(done)
}

/// The length of the `$name` that `text` starts with.
fn name_len(text: &str) -> usize {
    1 + text[1..].bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_').count()
}

fn substitute(mut text: &str, columns: &[String], row: &[String]) -> String {
    let mut output = String::new();
    while let Some(start) = text.find('$') {
        let end = start + name_len(&text[start..]);
        let column = columns.iter().position(|column| *column == text[start..end]);
        output += &text[..start];
        output += column.map_or(&text[start..end], |column| &row[column]);
        text = &text[end..];
    }
    output + text
}

/// Expands `{a;b}`. All the groups of a line advance together.
fn alternatives(line: &str) -> Result<Vec<String>, String> {
    let pieces: Vec<&str> = line.split(['{', '}']).collect();
    let count = pieces.get(1).map_or(1, |group| group.split(';').count());
    if pieces.iter().skip(1).step_by(2).any(|group| group.split(';').count() != count) {
        return Err("all `{}` groups of a rule need the same number of alternatives".into());
    }
    let choose = |choice| {
        let chosen = pieces.iter().enumerate().map(|(index, &piece)| match index % 2 {
            0 => piece,
            _ => piece.split(';').nth(choice).unwrap_or_default(),
        });
        chosen.collect()
    };
    Ok((0..count).map(choose).collect())
}
