//! One self-contained HTML page about a run. It has no script, and everything from the module is escaped.

mod graph;

use std::fmt::Write;

use ferropt::Findings;
use ferropt::pass::{Remark, Snapshot, Times};
use html_escape::encode_text as escape;
use similar::{ChangeTag, TextDiff};

const STYLE: &str = include_str!("style.css");
/// Browsers choke on the hundreds of thousands of remarks that a large module has.
const MAX_ROWS: usize = 2000;

pub fn page(module: &str, findings: &Findings) -> String {
    let title = format!("ferropt: {}", escape(module));
    let mut page = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><title>{title}</title><style>{STYLE}</style><h1>{title}</h1>\n"
    );
    times(&mut page, &findings.times);
    let rank =
        |remark: &Remark| remark.args.iter().find(|arg| arg.0 == "Rank").and_then(|arg| arg.1.parse::<u64>().ok());
    let (mut ranking, others): (Vec<&Remark>, Vec<&Remark>) =
        findings.remarks.iter().partition(|remark| remark.pass.contains("specialization"));
    ranking.sort_by_key(|remark| rank(remark).unwrap_or(u64::MAX));
    page += "<h2>Specialization ranking</h2>\n";
    remarks(&mut page, &ranking);
    page += "<h2>Remarks</h2>\n";
    let mut others = others;
    others.sort_by_key(|remark| (remark.pass, remark.kind));
    for group in others.chunk_by(|left, right| (left.pass, left.kind) == (right.pass, right.kind)) {
        _ = writeln!(page, "<details><summary>{}: {} {:?}</summary>", group[0].pass, group.len(), group[0].kind);
        remarks(&mut page, group);
        page += "</details>\n";
    }
    page += "<h2>Functions</h2>\n";
    if findings.history.is_empty() {
        page += "<p>Name functions with <code>-filter-print-funcs</code> to see what each pass did to them.</p>\n";
    }
    findings
        .history
        .chunk_by(|left, right| left.function == right.function)
        .for_each(|steps| history(&mut page, steps));
    page
}

fn times(page: &mut String, times: &Times) {
    let (work, path) = (times.total_work().as_secs_f64() * 1e3, times.critical_path().as_secs_f64() * 1e3);
    _ = writeln!(page, "<h2>Time per pass</h2><p>{work:.1} ms of work, with a critical path of {path:.1} ms.</p>");
    *page += "<table><tr><th>Pass<th>ms<th>Runs<th>Changed<th>Share\n";
    for pass in &times.passes {
        let time = pass.time.as_secs_f64() * 1e3;
        let (name, runs, changes) = (escape(pass.name), pass.runs, pass.changes);
        _ = writeln!(
            page,
            "<tr><td>{name}<td class=n>{time:.2}<td class=n>{runs}<td class=n>{changes}<td><meter max={work} value={time}></meter>"
        );
    }
    *page += "</table>\n";
}

fn remarks(page: &mut String, remarks: &[&Remark]) {
    if remarks.is_empty() {
        return *page += "<p>None.</p>\n";
    }
    *page += "<table><tr><th>Verdict<th>Function<th>Place<th>Why\n";
    for remark in remarks.iter().take(MAX_ROWS) {
        let place = remark.location.as_ref().map(ToString::to_string).unwrap_or_default();
        let cells = [remark.name, &remark.function, &place, &remark.message()].map(|cell| escape(cell).into_owned());
        _ = writeln!(page, "<tr class={:?}><td>{}", remark.kind, cells.join("<td>"));
    }
    *page += "</table>\n";
    if remarks.len() > MAX_ROWS {
        _ = writeln!(
            page,
            "<p>{} more are left out; <code>-pass-remarks-output</code> writes all.</p>",
            remarks.len() - MAX_ROWS
        );
    }
}

fn history(page: &mut String, steps: &[Snapshot]) {
    _ = writeln!(page, "<h3>{}</h3>", escape(&steps[0].function));
    for (index, step) in steps.iter().enumerate() {
        let before = &steps[index.saturating_sub(1)].text;
        let open = if index + 1 == steps.len() { " open" } else { "" };
        _ = write!(
            page,
            "<details{open}><summary>{} ({} lines)</summary><div class=step><pre>",
            escape(step.pass),
            step.text.lines().count()
        );
        for change in TextDiff::from_lines(before, &step.text).iter_all_changes() {
            let line = escape(change.value());
            _ = match change.tag() {
                ChangeTag::Equal => write!(page, "{line}"),
                ChangeTag::Delete => write!(page, "<del>{line}</del>"),
                ChangeTag::Insert => write!(page, "<ins>{line}</ins>"),
            };
        }
        _ = writeln!(page, "</pre>{}</div></details>", graph::svg(&step.blocks));
    }
}
