//! Presents the measurements as a Markdown table and as an SVG chart.

use super::measure::Row;

type Ratio = fn(&Row) -> f64;

const SPEED_ON_ONE_CORE: Ratio = |row| row.llvm.seconds_on_one_core / row.ferropt.seconds_on_one_core;
const SPEED_ON_ALL_CORES: Ratio = |row| row.llvm.seconds_on_one_core / row.seconds_on_all_cores;
const MEMORY: Ratio = |row| row.ferropt.peak_kilobytes / row.llvm.peak_kilobytes;
const RUN_TIME: Ratio = |row| row.ferropt.run_seconds / row.llvm.run_seconds;
const CODE_SIZE: Ratio = |row| row.ferropt.code_bytes / row.llvm.code_bytes;

fn geometric_mean(rows: &[Row], ratio: Ratio) -> f64 {
    (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp()
}

pub fn table(rows: &[Row], cores: usize) -> String {
    let ratios = |of: &dyn Fn(Ratio) -> f64| {
        let [one, all, memory, run, size] =
            [SPEED_ON_ONE_CORE, SPEED_ON_ALL_CORES, MEMORY, RUN_TIME, CODE_SIZE].map(of);
        format!("{one:.1}x | {all:.1}x | {memory:.2} | {run:.2} | {size:.2} |\n")
    };
    let mut text = format!(
        "| Program | `opt-22` | ferropt, 1 core | Speed, 1 core | Speed, {cores} cores | Memory | Run time | Code size |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|\n"
    );
    for row in rows {
        let (theirs, ours) = (row.llvm.seconds_on_one_core, row.ferropt.seconds_on_one_core);
        text += &format!("| {} ({}) | {theirs:.2} s | {ours:.2} s | ", row.program, row.language);
        text += &ratios(&|ratio| ratio(row));
    }
    text += "| **Geometric mean** | | | ";
    text += &ratios(&|ratio| geometric_mean(rows, ratio));
    text + "\nMemory, run time and code size are ferropt's divided by `opt-22`'s: lower is better.\n"
}

/// A group of bars for each program, showing speed relative to `opt-22`.
pub fn chart(rows: &[Row], cores: usize, arguments: &str) -> String {
    const LEFT: f64 = 170.0;
    const LONGEST_BAR: f64 = 490.0;
    const TOP: usize = 70;
    const GROUP_HEIGHT: usize = 48;
    const BAR_HEIGHT: usize = 13;
    let series: [(String, &str, Ratio); 3] = [
        ("opt-22".to_owned(), "#9aa0a6", |_| 1.0),
        ("ferropt, 1 core".to_owned(), "#e8a06a", SPEED_ON_ONE_CORE),
        (format!("ferropt, {cores} cores"), "#b7410e", SPEED_ON_ALL_CORES),
    ];
    let fastest = rows.iter().flat_map(|row| series.iter().map(move |(_, _, ratio)| ratio(row))).fold(1.0, f64::max);
    let height = TOP + GROUP_HEIGHT * rows.len() + 6;
    let arguments = arguments.replace('&', "&amp;").replace('<', "&lt;");
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        format!(
            r#"<text x="{LEFT}" y="26" font-size="16">Speed at {arguments}, relative to opt-22 (higher is better)</text>"#
        ),
    ];
    let bar = |x: f64, y: usize, width: f64, colour: &str, label: &str| {
        let (label_x, label_y) = (x + width + 5.0, y + BAR_HEIGHT - 2);
        format!(
            r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{colour}"/><text x="{label_x:.1}" y="{label_y}">{label}</text>"#
        )
    };
    for (index, (name, colour, _)) in series.iter().enumerate() {
        lines.push(bar(LEFT + 140.0 * index as f64, 40, 13.0, colour, name));
    }
    for (group, row) in rows.iter().enumerate() {
        let top = TOP + GROUP_HEIGHT * group;
        let (x, y) = (LEFT - 10.0, top + 2 * BAR_HEIGHT - 2);
        lines.push(format!(r#"<text x="{x}" y="{y}" text-anchor="end">{} ({})</text>"#, row.program, row.language));
        for (index, (_, colour, ratio)) in series.iter().enumerate() {
            let speed = ratio(row);
            lines.push(bar(
                LEFT,
                top + BAR_HEIGHT * index,
                LONGEST_BAR * speed / fastest,
                colour,
                &format!("{speed:.1}x"),
            ));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::super::measure::Outcome;
    use super::*;

    fn row(speed: f64) -> Row {
        let outcome = |seconds_on_one_core, cost| Outcome {
            seconds_on_one_core,
            peak_kilobytes: cost,
            run_seconds: cost,
            code_bytes: cost,
        };
        Row {
            program: "p".into(),
            language: "C",
            llvm: outcome(speed, 4.0),
            ferropt: outcome(1.0, 1.0),
            seconds_on_all_cores: 0.5,
        }
    }

    #[test]
    fn the_last_row_holds_geometric_means() {
        assert!(
            table(&[row(2.0), row(8.0)], 2).contains("**Geometric mean** | | | 4.0x | 8.0x | 0.25 | 0.25 | 0.25 |")
        );
    }

    #[test]
    fn pass_parameters_stay_text_in_the_chart() {
        assert!(chart(&[row(2.0)], 2, "-passes=default<O2>").contains("default&lt;O2>"));
    }
}
