//! Shows times, statistics and remarks.

use std::fmt::Write as _;
use std::io::Write;
use std::time::Duration;

use ferropt::Findings;
use ferropt::pass::{Remark, RemarkKind, Times};

use super::arguments::Job;
use super::{Failure, output};

pub fn show(job: &Job, findings: &Findings, around: [(&str, Duration); 2]) -> Result<(), Failure> {
    let mut text = String::new();
    for remark in &findings.remarks {
        if job.remark_filters[remark.kind as usize].as_ref().is_some_and(|filter| filter.is_match(remark.pass)) {
            let place = remark.location.as_ref().map(ToString::to_string);
            let place = place.unwrap_or_else(|| format!("in {}", remark.function));
            _ = writeln!(text, "remark: {place}: {}", remark.message());
        }
    }
    for ((pass, what), count) in &findings.statistics {
        _ = writeln!(text, "{count:>9} {pass:<24} - {what}");
    }
    if job.shows_times {
        text += &time_table(&findings.times, around);
    }
    _ = std::io::stderr().write_all(text.as_bytes());
    if let Some(path) = &job.report {
        output::write_text(path, &super::report::page(&job.input_name(), findings))?;
    }
    match &job.remarks_output {
        Some(path) => output::write_text(path, &findings.remarks.iter().map(yaml).collect::<String>()),
        None => Ok(()),
    }
}

fn time_table(times: &Times, around: [(&str, Duration); 2]) -> String {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let work = millis(times.total_work());
    let mut table = format!("{:>10} {:>6} {:>9} {:>9}  pass\n", "ms", "%", "runs", "changed");
    for pass in &times.passes {
        let time = millis(pass.time);
        _ = writeln!(
            table,
            "{time:>10.2} {:>6.1} {:>9} {:>9}  {}",
            100.0 * time / work,
            pass.runs,
            pass.changes,
            pass.name
        );
    }
    _ = writeln!(table, "{work:>10.2} total work of the passes");
    _ = writeln!(table, "{:>10.2} critical path", millis(times.critical_path()));
    for (name, time) in around {
        _ = writeln!(table, "{:>10.2} {name}, elapsed", millis(time));
    }
    let [eight, many] = [8, 32].map(|cores| times.predicted_speedup(cores));
    table + &format!("predicted speed-up of the passes (measure with -j1): {eight:.1}x on 8 cores, {many:.1}x on 32\n")
}

/// One document of LLVM's remark format.
fn yaml(remark: &Remark) -> String {
    let kind = match remark.kind {
        RemarkKind::Passed => "Passed",
        RemarkKind::Missed => "Missed",
        RemarkKind::Analysis => "Analysis",
    };
    let mut text = format!("--- !{kind}\nPass:            {}\nName:            {}\n", remark.pass, remark.name);
    if let Some(at) = &remark.location {
        _ = writeln!(
            text,
            "DebugLoc:        {{ File: {}, Line: {}, Column: {} }}",
            quoted(&at.file),
            at.line,
            at.column
        );
    }
    _ = writeln!(text, "Function:        {}\nArgs:", quoted(&remark.function));
    for (key, value) in &remark.args {
        _ = writeln!(text, "  - {:<16} {}", format!("{key}:"), quoted(value));
    }
    text + "...\n"
}

/// LLVM's own reader strips only single quotes, and they cannot hold control characters.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace(char::is_control, "\u{fffd}"))
}
