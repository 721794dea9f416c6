//! Measures how time and memory grow on modules whose shapes have made optimizers superlinear.

mod modules;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use self::modules::{SHAPES, Shape};
use super::measure::{Cores, Usage, best_of};
use crate::Result;

const USAGE: &str = "\
Usage: cargo xtask shapes [OPTIONS] [SHAPE...]

Optimizes each shape at two sizes, one ten times the other, and prints a Markdown table. Fails if the larger takes
over 15 times the time or the memory.

  --size=N          The larger size (default: 100000); loop nests get 3% of it
  --args=ARGUMENTS  ferropt's arguments, separated by spaces (default: -O2)
  --repeat=N        Keep the best of N timings (default: 3)
  --tool=PATH       Measure this executable instead of a fresh release build
  --print           Only print the modules, at the larger size";

const MAX_GROWTH: f64 = 15.0;

pub fn run(arguments: &[String]) -> Result {
    let (options, names): (Vec<&str>, Vec<&str>) =
        arguments.iter().map(String::as_str).partition(|word| word.starts_with('-'));
    let is_known = |option: &&str| {
        ["--size=", "--args=", "--repeat=", "--tool=", "--print"].iter().any(|start| option.starts_with(start))
    };
    if !options.iter().all(is_known) || names.iter().any(|name| SHAPES.iter().all(|shape| shape.name != *name)) {
        let known: Vec<&str> = SHAPES.iter().map(|shape| shape.name).collect();
        return Err(format!("{USAGE}\n\nShapes: {}", known.join(", ")).into());
    }
    let option = |name: &str| options.iter().find_map(|option| option.strip_prefix(name));
    let (size, repeat) = (option("--size=").unwrap_or("100000").parse()?, option("--repeat=").unwrap_or("3").parse()?);
    let shapes = SHAPES.iter().filter(|shape| names.is_empty() || names.contains(&shape.name));
    if option("--print").is_some() {
        shapes.for_each(|shape| print!("{}", shape.module(size)));
        return Ok(());
    }
    let tool = option("--tool=").map_or_else(super::build_release, |path| Ok(fs::canonicalize(path)?))?;
    println!("| Shape | Time | Memory | Growth of time | Growth of memory |\n|---|--:|--:|--:|--:|");
    let mut cliffs = Vec::new();
    for shape in shapes {
        let [small, large] = measure(shape, size, &tool, option("--args=").unwrap_or("-O2"), repeat)?;
        let (time, memory) = (large.seconds / small.seconds, large.peak_kilobytes / small.peak_kilobytes);
        let megabytes = large.peak_kilobytes / 1024.0;
        println!("| {} | {:.2} s | {megabytes:.0} MB | {time:.1}x | {memory:.1}x |", shape.name, large.seconds);
        cliffs.extend((time.max(memory) > MAX_GROWTH).then_some(shape.name));
    }
    if cliffs.is_empty() { Ok(()) } else { Err(format!("these grow too fast: {}", cliffs.join(", ")).into()) }
}

fn measure(shape: &Shape, size: usize, tool: &Path, arguments: &str, repeat: usize) -> Result<[Usage; 2]> {
    let scratch = tempfile::tempdir()?;
    let files = ["small.ll", "large.ll"].map(|name| scratch.path().join(name));
    fs::write(&files[0], shape.module(size / 10))?;
    fs::write(&files[1], shape.module(size))?;
    let words = arguments.split(' ').chain(["-o", "/dev/null"]).map(OsStr::new);
    let command = |file| ([tool.as_os_str(), file].into_iter().chain(words.clone()).collect(), Cores::One);
    best_of(repeat, files.each_ref().map(|file| command(file.as_os_str())))
}
