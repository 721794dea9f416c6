//! Reads the arguments as `opt` does: one dash or two, `=` or a space before a value, `@file`, and `-PASS`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use ferropt::ir::TargetOverride;
use ferropt::pass::{Flag, FlagKind, Options, Params, PassKind};
use ferropt::{Format, Level, Optimizer, Settings, pipeline};
use regex_lite::Regex;

use super::{Failure, output};

const MAX_RESPONSE_DEPTH: usize = 16;
const MAX_THREADS: i64 = 1024;
/// In the order of `RemarkKind`.
const REMARK_FLAGS: [&str; 3] = ["pass-remarks", "pass-remarks-missed", "pass-remarks-analysis"];

const SUBCOMMANDS: &str = "Subcommands:
  ferropt cc CLANG ARGUMENTS...          Compile with clang, and ferropt as its optimizer
  ferropt bisect ARGUMENTS... -- TEST    Find the pass that makes a test fail
  cargo ferropt build|run|test|bench     Build with cargo, and ferropt as its optimizer";

/// One module to optimize.
pub struct Job {
    pub input: PathBuf,
    pub output: Option<PathBuf>,
    pub format: Format,
    pub force: bool,
    pub threads: Option<usize>,
    pub target: TargetOverride,
    pub optimizer: Optimizer,
    pub shows_times: bool,
    /// For each kind of remark, the passes to show it for.
    pub remark_filters: [Option<Regex>; 3],
    pub remarks_output: Option<PathBuf>,
    pub report: Option<PathBuf>,
}

impl Job {
    pub fn input_name(&self) -> String {
        if self.input == Path::new("-") { "<stdin>".into() } else { self.input.display().to_string() }
    }
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    let values = clap::builder::BoolishValueParser::new();
    let arg = Arg::new(name).long(name).help(help).value_parser(values).value_name("BOOL").hide_possible_values(true);
    arg.num_args(0..=1).require_equals(true).default_missing_value("true")
}

fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

fn list(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    option(name, value, help).value_delimiter(',').action(ArgAction::Append)
}

fn path(name: &'static str, help: &'static str) -> Arg {
    option(name, "FILE", help).value_parser(value_parser!(PathBuf))
}

fn short_switch(name: &'static str, letter: char, help: &'static str) -> Arg {
    Arg::new(name).short(letter).help(help).action(ArgAction::SetTrue)
}

fn pass_flag(flag: &'static Flag) -> Arg {
    let arg = match flag.kind {
        FlagKind::Switch => switch(flag.name, flag.help).value_parser(value_parser!(String)),
        FlagKind::Number => option(flag.name, "N", flag.help).allow_negative_numbers(true),
        FlagKind::Choice(choices) => {
            option(flag.name, "MODE", flag.help).value_parser(PossibleValuesParser::new(choices))
        }
        FlagKind::List => list(flag.name, "LIST", flag.help),
    };
    arg.visible_aliases(flag.aliases)
}

fn command() -> Command {
    let remarks =
        |kind: usize, help| option(REMARK_FLAGS[kind], "REGEX", help).value_parser(|text: &str| Regex::new(text));
    Command::new("ferropt")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A fast, parallel optimizer for LLVM IR. Options take one dash or two; -PASS runs one pass.")
        .after_help(SUBCOMMANDS)
        .args_override_self(true)
        .arg(Arg::new("input").value_parser(value_parser!(PathBuf)).default_value("-").help("Text or bitcode"))
        .arg(path("output", "Where to write").short('o').default_value("-"))
        .arg(short_switch("text", 'S', "Write text, not bitcode"))
        .arg(short_switch("force", 'f', "Write bitcode even to a terminal"))
        .arg(Arg::new("level").short('O').value_parser(["0", "1", "2", "3", "s", "z"]).help("The optimization level"))
        .arg(option("passes", "PIPELINE", "The passes to run, in LLVM's syntax").short('p').conflicts_with("level"))
        .arg(
            option("threads", "N", "How many threads to use [default: all cores]")
                .short('j')
                .value_parser(value_parser!(u16).range(1..=MAX_THREADS)),
        )
        .arg(switch("disable-output", "Write nothing"))
        .arg(switch("disable-verify", "Trust the input and the output"))
        .arg(switch("strip-debug", "Remove debug info first"))
        .arg(option("mtriple", "TRIPLE", "Replace the module's target triple"))
        .arg(option("data-layout", "LAYOUT", "Replace the module's data layout"))
        .arg(switch("print-passes", "List the passes"))
        .arg(
            option("completions", "SHELL", "Print a completion script")
                .value_parser(value_parser!(clap_complete::Shell)),
        )
        .next_help_heading("Seeing what it did")
        .arg(switch("verify-each", "Verify after each pass"))
        .arg(list("print-before", "PASSES", "Print the IR before these passes"))
        .arg(list("print-after", "PASSES", "Print the IR after these passes"))
        .arg(switch("print-before-all", "Print the IR before each pass"))
        .arg(switch("print-after-all", "Print the IR after each pass"))
        .arg(switch("print-changed", "Print the IR after each pass that changes it"))
        .arg(list("filter-print-funcs", "FUNCTIONS", "Print only these functions"))
        .arg(
            option("opt-bisect-limit", "N", "Run only the first N optional passes; -1 lists all")
                .value_parser(value_parser!(i64))
                .allow_negative_numbers(true),
        )
        .arg(switch("time-passes", "Print the time of each pass, the total work and the critical path"))
        .arg(switch("stats", "Print what the passes counted"))
        .arg(remarks(0, "Show what the matching passes did"))
        .arg(remarks(1, "Show what the matching passes declined to do"))
        .arg(remarks(2, "Show what the matching passes found"))
        .arg(path("pass-remarks-output", "Write all remarks as YAML"))
        .arg(path("report", "Write an HTML page of times, remarks, and each change to the filtered functions"))
        .next_help_heading("Tuning passes")
        .args(pipeline::flags().map(pass_flag))
}

fn expand_response_files(words: &[OsString], depth: usize, expanded: &mut Vec<OsString>) -> Result<(), Failure> {
    for word in words {
        let Some(path) = word.to_str().and_then(|word| word.strip_prefix('@')) else {
            expanded.push(word.clone());
            continue;
        };
        if depth == MAX_RESPONSE_DEPTH {
            return Err(Failure::input(format!("@{path} nests more than {MAX_RESPONSE_DEPTH} deep")));
        }
        let text =
            std::fs::read_to_string(path).map_err(|error| Failure::input(format!("cannot read @{path}: {error}")))?;
        let inner = shlex::split(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let inner = inner.ok_or_else(|| Failure::input(format!("@{path} has an unclosed quote")))?;
        expand_response_files(&inner.into_iter().map(OsString::from).collect::<Vec<_>>(), depth + 1, expanded)?;
    }
    Ok(())
}

/// The words in clap's spelling, and the pipeline that `-O` and `-PASS` words make, in their order.
fn normalize(command: &Command, words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<String>), Failure> {
    let long_names = || {
        let named = command.get_arguments().flat_map(|arg| arg.get_long_and_visible_aliases().unwrap_or_default());
        named.chain(["help", "version"])
    };
    let (mut normal, mut passes) = (vec![OsString::from("ferropt")], Vec::new());
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let bare = word.to_str().filter(|text| text.starts_with('-')).map(|text| text.trim_start_matches('-'));
        let Some(bare) = bare.filter(|bare| !bare.is_empty()) else {
            let ends_options = word == "--";
            normal.push(word);
            normal.extend(words.by_ref().take(if ends_options { usize::MAX } else { 0 }));
            continue;
        };
        let name = bare.split('=').next().unwrap_or_default();
        let is_thread_count = name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok());
        if long_names().any(|long| long == name) {
            normal.push(format!("--{bare}").into());
        } else if name.len() == 1 && name != "O" || is_thread_count {
            normal.push(format!("-{bare}").into());
        } else if Level::from_name(bare).is_some() {
            passes.retain(|pass: &String| !pass.starts_with("default<"));
            passes.push(format!("default<{bare}>"));
        } else if pipeline::pass_names().any(|pass| pass == bare) {
            passes.push(bare.to_owned());
        } else {
            let known = long_names().chain(pipeline::pass_names().map(|pass| -> &str { pass }));
            let hint = pipeline::closest(name, known)
                .map_or("--help lists them".into(), |near| format!("did you mean '-{near}'?"));
            return Err(Failure::input(format!("unknown option '-{name}'; {hint}")));
        }
    }
    Ok((normal, passes))
}

fn pass_table() -> String {
    let mut rows: Vec<String> = pipeline::passes()
        .map(|pass| {
            let mut params = Params::new("");
            let scope = match pass.kind {
                PassKind::Function(make) => (make(&mut params, &Options::default()).is_ok(), "function").1,
                PassKind::Module(make) => (make(&mut params, &Options::default()).is_ok(), "module").1,
            };
            let usage = Some(params.usage()).filter(|usage| !usage.is_empty());
            let usage = usage.map(|usage| format!("{:>38}<{usage}>\n", "")).unwrap_or_default();
            format!("{:<28} {scope:<8} {}\n{usage}", pass.name, pass.summary)
        })
        .collect();
    rows.sort();
    rows.concat()
}

/// `None` if the arguments asked only for information, which has been printed.
pub fn parse(words: &[OsString]) -> Result<Option<Job>, Failure> {
    let mut expanded = Vec::new();
    expand_response_files(words, 0, &mut expanded)?;
    let mut command = command();
    let (normal, passes) = normalize(&command, expanded)?;
    let inform = |text: &str| output::write_text(Path::new("-"), text).map(|()| None);
    let matches = match command.try_get_matches_from_mut(normal) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => {
            return Err(Failure::input(error.to_string().trim_start_matches("error: ").trim_end()));
        }
        Err(information) => return inform(&information.to_string()),
    };
    if let Some(&shell) = matches.get_one::<clap_complete::Shell>("completions") {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "ferropt", &mut script);
        return inform(&String::from_utf8_lossy(&script));
    }
    if is_on(&matches, "print-passes") { inform(&pass_table()) } else { job(&matches, &passes).map(Some) }
}

fn is_on(matches: &ArgMatches, name: &str) -> bool {
    matches.get_one(name) == Some(&true)
}

fn strings(matches: &ArgMatches, name: &str) -> Vec<String> {
    matches.get_many(name).unwrap_or_default().cloned().collect()
}

fn printed_passes(matches: &ArgMatches, name: &str) -> Result<Vec<String>, Failure> {
    let passes = strings(matches, name);
    if let Some(wrong) = passes.iter().find(|listed| pipeline::pass_names().all(|pass| pass != *listed)) {
        return Err(Failure::input(format!("-{name}: {}", pipeline::unknown("pass", wrong, pipeline::pass_names()))));
    }
    Ok(if is_on(matches, &format!("{name}-all")) { vec!["all".into()] } else { passes })
}

fn optimizer(matches: &ArgMatches, shorthand: &[String]) -> Result<Optimizer, Failure> {
    let mut optimizer = Optimizer::new();
    optimizer.verifies = !is_on(matches, "disable-verify");
    optimizer.settings = Settings {
        verify_each: is_on(matches, "verify-each"),
        print_before: printed_passes(matches, "print-before")?,
        print_after: printed_passes(matches, "print-after")?,
        print_changed: is_on(matches, "print-changed"),
        functions: strings(matches, "filter-print-funcs"),
        history: matches.contains_id("report"),
        times: is_on(matches, "time-passes") || matches.contains_id("report"),
        statistics: is_on(matches, "stats"),
        remarks: REMARK_FLAGS.iter().chain(&["pass-remarks-output", "report"]).any(|name| matches.contains_id(name)),
        bisect_limit: matches.get_one("opt-bisect-limit").copied(),
        progress: None,
    };
    if std::io::stderr().is_terminal() && !optimizer.settings.is_sequential() {
        optimizer.settings.progress = Some(Default::default());
    }
    for flag in pipeline::flags() {
        strings(matches, flag.name).iter().try_for_each(|value| optimizer.set_flag(flag.name, value))?;
    }
    if is_on(matches, "strip-debug") {
        optimizer.add_passes("strip-debug")?;
    }
    match (matches.get_one::<String>("passes"), shorthand) {
        (Some(text), []) => optimizer.add_passes(text)?,
        (None, _) => optimizer.add_passes(&shorthand.join(","))?,
        _ => {
            return Err(Failure::input("-passes cannot be combined with -O or -PASS; write -passes='default<O2>,...'"));
        }
    }
    Ok(optimizer)
}

fn job(matches: &ArgMatches, shorthand: &[String]) -> Result<Job, Failure> {
    let path = |name| matches.get_one::<PathBuf>(name).cloned();
    Ok(Job {
        input: path("input").unwrap_or_default(),
        output: path("output").filter(|_| !is_on(matches, "disable-output")),
        format: if is_on(matches, "text") { Format::Text } else { Format::Bitcode },
        force: is_on(matches, "force"),
        threads: matches.get_one::<u16>("threads").map(|threads| usize::from(*threads)),
        target: TargetOverride {
            triple: matches.get_one("mtriple").cloned(),
            data_layout: matches.get_one("data-layout").cloned(),
        },
        optimizer: optimizer(matches, shorthand)?,
        shows_times: is_on(matches, "time-passes"),
        remark_filters: REMARK_FLAGS.map(|name| matches.get_one(name).cloned()),
        remarks_output: path("pass-remarks-output"),
        report: path("report"),
    })
}
