//! Proves integer rules with the `z3` program.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::op::Op;
use crate::rule::{Kind, Rule};
use crate::smt::{self, Query};

/// A rule must be proved for every combination of these. 3 is here because it is no power of two.
pub const NARROW_WIDTHS: &[u32] = &[1, 3, 4, 8];
/// Tried where the solver finishes.
pub const WIDE_WIDTHS: &[u32] = &[32, 64];
/// For a rule that cannot apply at the narrow widths, such as one about bytes.
pub const MIDDLE_WIDTHS: &[u32] = &[2, 8, 16, 32];

/// How long a query may take before it is split into cases.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// With a counterexample.
    Refuted(String),
    /// The solver ran out of time at these widths.
    Unknown(Vec<u32>),
    /// The pattern and the guard never hold together at these widths.
    NeverApplies,
}

/// Every way to give `rule`'s types widths from `choices` that its casts allow.
fn assignments(rule: &Rule, choices: &[u32]) -> Vec<Vec<u32>> {
    let mut all = vec![Vec::new()];
    for class in &rule.types {
        let options = if class.width.is_some() { class.width.as_slice() } else { choices };
        all = all
            .iter()
            .flat_map(|start| options.iter().map(move |width| [start.as_slice(), &[*width]].concat()))
            .collect();
    }
    all.retain(|widths| {
        rule.nodes.iter().enumerate().all(|(id, node)| {
            let (to, from) = (widths[node.ty], node.args.first().map_or(0, |&arg| widths[rule.nodes[arg].ty]));
            let may_be_equal = id >= rule.pattern_len && to == from;
            match node.kind {
                Kind::Op(Op::ZExt | Op::SExt) => from < to || may_be_equal,
                Kind::Op(Op::Trunc) => from > to || may_be_equal,
                Kind::Op(Op::Bswap) => to % 16 == 0,
                Kind::Op(Op::UCmp | Op::SCmp) => to > 1,
                _ => true,
            }
        })
    });
    all
}

/// Changes whenever what has to be proved of `rule` at these widths does.
pub fn fingerprint(rule: &Rule, choices: &[u32]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&rule.text, choices).hash(&mut hasher);
    if let Some(widths) = assignments(rule, choices).pop() {
        let query = smt::query(rule, &widths);
        (query.setup, query.fails).hash(&mut hasher);
    }
    hasher.finish()
}

/// A running `z3`.
pub struct Solver {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Drop for Solver {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Solver {
    pub fn start() -> io::Result<Solver> {
        let process = Command::new("z3").arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.map_err(|error| io::Error::new(error.kind(), format!("cannot run z3: {error}")))?;
        let input = process.stdin.take().expect("stdin is piped");
        let output = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Ok(Solver { process, input, output })
    }

    fn ask(&mut self, commands: &str) -> io::Result<String> {
        self.input.write_all(commands.as_bytes())?;
        let mut line = String::new();
        if self.output.read_line(&mut line)? == 0 || line.starts_with("(error") {
            return Err(io::Error::other(format!("z3 failed: {line}")));
        }
        Ok(line.trim().into())
    }

    /// Whether the assertions can hold, or `None` after `limit`. The caller pops the scope.
    fn check(&mut self, setup: &str, assertion: &str, limit: Duration) -> io::Result<Option<bool>> {
        let tactic = format!(
            "(try-for (then simplify propagate-values solve-eqs simplify bit-blast sat) {})",
            limit.as_millis()
        );
        Ok(match self.ask(&format!("(push)\n{setup}{assertion}(check-sat-using {tactic})\n"))?.as_str() {
            "sat" => Some(true),
            "unsat" => Some(false),
            _ => None,
        })
    }

    fn pop(&mut self) -> io::Result<()> {
        self.input.write_all(b"(pop)\n")
    }

    fn counterexample(&mut self, query: &Query) -> io::Result<String> {
        let mut parts = Vec::new();
        for (term, label) in &query.shown {
            match self.ask(&format!("(eval {term} :completion true)\n"))?.as_str() {
                "false" => {}
                "true" => parts.push(label.clone()),
                value => parts.push(format!("{label} = {}", value.replace('#', "0"))),
            }
        }
        Ok(parts.join(", "))
    }

    /// Whether the rule fails, or `None` after `limit`.
    fn refute(&mut self, query: &Query, assumption: &str, limit: Duration) -> io::Result<Option<Verdict>> {
        let verdict = match self.check(&query.setup, &format!("{assumption}{}", query.fails), limit)? {
            Some(true) => Some(Verdict::Refuted(self.counterexample(query)?)),
            Some(false) => Some(Verdict::Proved),
            None => None,
        };
        self.pop()?;
        Ok(verdict)
    }

    /// Products of two unknowns are hard for the solver, so a narrow unknown is tried value by value.
    fn refute_by_cases(&mut self, query: &Query, limit: Duration) -> io::Result<Option<Verdict>> {
        let Some((pivot, width)) = query.pivot.as_ref().filter(|(_, width)| *width <= 8) else {
            return self.refute(query, "", limit);
        };
        if let Some(verdict) = self.refute(query, "", limit.min(PATIENCE))? {
            return Ok(Some(verdict));
        }
        for value in 0..1 << width {
            match self.refute(query, &format!("(assert (= {pivot} (_ bv{value} {width})))\n"), limit)? {
                Some(Verdict::Proved) => {}
                other => return Ok(other),
            }
        }
        Ok(Some(Verdict::Proved))
    }

    /// Checks an integer rule at each combination of `choices`, taking at most `limit` for one query.
    pub fn prove(&mut self, rule: &Rule, choices: &[u32], limit: Duration) -> io::Result<Verdict> {
        let mut applies = false;
        for widths in assignments(rule, choices) {
            let query = smt::query(rule, &widths);
            match self.refute_by_cases(&query, limit)? {
                Some(Verdict::Proved) => {}
                other => return Ok(other.unwrap_or(Verdict::Unknown(widths))),
            }
            if !applies {
                applies = self.check(&query.setup, &query.applies, limit)? != Some(false);
                self.pop()?;
            }
        }
        Ok(if applies { Verdict::Proved } else { Verdict::NeverApplies })
    }
}
