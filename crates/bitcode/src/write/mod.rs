//! Writes a module as bitcode.
//!
//! The bodies are first surveyed in parallel for the types, attributes and metadata that they use. Those are numbered
//! in the order of their first uses, which does not depend on how the work was split. Then the bodies and the metadata
//! are encoded in parallel, and joined.

mod abbreviations;
mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod numbering;
mod survey;
mod tables;

use ferropt_ir::{Body, GlobalId, Module};
use rayon::prelude::*;

use self::abbreviations::Abbreviations;
use self::function::FunctionWriter;
use self::numbering::Numbering;
use crate::codes::{self, block, identification};
use crate::stream::{Abbrev, BitWriter, Encoding};

/// The width of abbreviation ids in the module's block and in those with few abbreviations.
const NARROW: u8 = 3;
/// Bodies are handed out in runs of at least this many instructions.
const MIN_TASK_INSTS: usize = 4096;
/// Each task has tables as large as the module's, so there are no more than keep the threads busy.
const TASKS_PER_THREAD: usize = 8;

/// What all parts of the writer read.
struct Writer<'m> {
    module: &'m Module,
    numbers: Numbering,
    abbreviations: Abbreviations,
}

/// Encodes a verified module, on the current rayon pool.
pub fn write(module: &Module) -> Vec<u8> {
    let functions: Vec<GlobalId> = module.functions().map(|(id, _)| id).collect();
    let tasks = split_into_tasks(module, &functions);
    let writer = Writer { module, numbers: Numbering::new(module, &tasks), abbreviations: Abbreviations::new() };

    let encode_bodies = |functions: &&[GlobalId]| {
        let mut function_writer = FunctionWriter::new(&writer, inst_count(module, functions));
        let bodies = module.bodies.in_turn(functions).filter_map(|(id, body)| Some((id, body?)));
        bodies.for_each(|(id, body)| function_writer.write(id, body));
        function_writer.out
    };
    let mut out = BitWriter::default();
    codes::MAGIC.iter().for_each(|&byte| out.fixed(byte.into(), 8));
    write_identification(&mut out);
    let module_block = out.enter_block(block::MODULE, NARROW);
    let (strings, bodies): (_, Vec<BitWriter>) =
        rayon::join(|| writer.write_tables(&mut out), || tasks.par_iter().with_max_len(1).map(encode_bodies).collect());
    out.reserve(bodies.iter().map(BitWriter::byte_count).sum::<usize>() + strings.len() + 64);
    bodies.into_iter().for_each(|bodies| out.append(&bodies));
    out.end_block(module_block);

    let strings_block = out.enter_block(block::STRINGS, NARROW);
    let blob = Abbrev::new(0, &[Encoding::Literal(codes::ONLY_RECORD.into()), Encoding::Blob]);
    out.define(&blob);
    out.abbreviated(&blob, &[]);
    out.blob([&strings[..]].into_iter());
    out.end_block(strings_block);
    out.finish()
}

fn split_into_tasks<'f>(module: &Module, functions: &'f [GlobalId]) -> Vec<&'f [GlobalId]> {
    let size = MIN_TASK_INSTS.max(inst_count(module, functions) / (TASKS_PER_THREAD * rayon::current_num_threads()));
    let mut count = 0;
    let ends_task = |&function: &GlobalId| {
        count = count % size + inst_count(module, &[function]);
        count >= size
    };
    functions.split_inclusive(ends_task).collect()
}

fn inst_count(module: &Module, functions: &[GlobalId]) -> usize {
    functions.iter().filter_map(|&id| module.bodies.get(id)).map(Body::inst_count).sum()
}

fn write_identification(out: &mut BitWriter) {
    let block = out.enter_block(block::IDENTIFICATION, NARROW);
    out.text_record(identification::PRODUCER, &[], concat!("ferropt", env!("CARGO_PKG_VERSION")).as_bytes());
    out.record(identification::EPOCH, &[codes::EPOCH]);
    out.end_block(block);
}

impl Writer<'_> {
    /// Everything in the module's block but the bodies. It ends with a block, so at a boundary. Returns the strings.
    fn write_tables(&self, out: &mut BitWriter) -> Vec<u8> {
        out.record(codes::module::VERSION, &[codes::MODULE_VERSION]);
        self.abbreviations.write(out);
        self.write_types(out);
        self.write_attributes(out);
        let strings = self.write_globals(out);
        self.write_constants(out, &self.numbers.constants.list, |value| self.numbers.value(value));
        self.write_metadata_kinds(out);
        self.write_metadata(out);
        self.write_bundle_tags_and_sync_scopes(out);
        strings
    }
}
