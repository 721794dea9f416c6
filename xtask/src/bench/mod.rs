//! Measures ferropt beside `opt-22` on the programs in `bench/`.

pub mod builds;
mod corpus;
mod measure;
mod report;
pub mod shapes;
pub mod train;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::shell::output;
use crate::{Result, project_root};

const USAGE: &str = "\
Usage: cargo xtask bench [OPTIONS] [PROGRAM...]

Optimizes each program (default: all in bench/programs) with ferropt and with opt-22, runs both results, and prints a
Markdown table. Fails if a program's behaviour changes, or if ferropt's output depends on the number of cores.

  --args=ARGUMENTS  Arguments for both optimizers, separated by spaces (default: -O2)
  --repeat=N        Keep the best of N timings (default: 3)
  --debug           Compile the programs with debug info
  --tool=PATH       Measure this executable instead of a fresh release build
  --chart=PATH      Where to write the SVG chart (default: target/bench/chart.svg)
  --modules         Only build the unoptimized modules, and print their paths";

struct Options {
    programs: Vec<String>,
    optimizer_arguments: Vec<String>,
    repeat: usize,
    debug_info: bool,
    tool: Option<PathBuf>,
    chart: PathBuf,
    only_modules: bool,
}

pub fn run(arguments: &[String]) -> Result {
    if arguments.iter().any(|argument| argument == "--help") {
        println!("{USAGE}");
        return Ok(());
    }
    let options = parse_options(arguments)?;
    let programs = corpus::programs(&options.programs)?;
    let tool = options.tool.clone().map_or_else(build_release, Ok)?;
    if options.only_modules {
        for program in &programs {
            println!("{}", program.module(options.debug_info, &tool)?.display());
        }
        return Ok(());
    }
    let mut rows = Vec::new();
    for program in &programs {
        eprintln!("Measuring {}", program.name);
        rows.push(measure::compare(program, &tool, &options).map_err(|error| format!("{}: {error}", program.name))?);
    }
    let cores = std::thread::available_parallelism()?.get();
    print!("{}", report::table(&rows, cores));
    fs::write(&options.chart, report::chart(&rows, cores, &options.optimizer_arguments.join(" ")))?;
    eprintln!("Wrote {}", options.chart.display());
    Ok(())
}

fn parse_options(arguments: &[String]) -> Result<Options> {
    let mut options = Options {
        programs: Vec::new(),
        optimizer_arguments: vec!["-O2".to_owned()],
        repeat: 3,
        debug_info: false,
        tool: None,
        chart: corpus::cache_folder().join("chart.svg"),
        only_modules: false,
    };
    for argument in arguments {
        match argument.split_once('=') {
            Some(("--args", words)) => {
                options.optimizer_arguments = words.split_whitespace().map(String::from).collect()
            }
            Some(("--repeat", count)) => {
                options.repeat =
                    count.parse().ok().filter(|&count| count > 0).ok_or("--repeat takes a positive number")?;
            }
            Some(("--tool", path)) => options.tool = Some(fs::canonicalize(path)?),
            Some(("--chart", path)) => options.chart = path.into(),
            None if argument == "--debug" => options.debug_info = true,
            None if argument == "--modules" => options.only_modules = true,
            None if !argument.starts_with('-') => options.programs.push(argument.clone()),
            _ => return Err(format!("unknown option '{argument}'\n\n{USAGE}").into()),
        }
    }
    Ok(options)
}

fn build_release() -> Result<PathBuf> {
    let target = project_root().join("target");
    let build = ["build", "--release", "--package", "ferropt", "--target-dir"];
    output(Command::new("cargo").args(build).arg(&target).current_dir(project_root()))?;
    Ok(target.join("release/ferropt"))
}
