//! The printer of the text format. It prints as LLVM does.
//!
//! A module is cut into stretches of functions. In parallel, each stretch lists what it mentions; one thread turns
//! those lists into numbers; and then stretches and runs of metadata are printed in parallel, and written in order.

mod attributes;
mod function;
mod globals;
mod instruction;
mod locals;
mod mentions;
mod metadata;
mod numbering;
mod text;
mod types;
mod values;

use std::io;

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{AttrSet, Body, Context, GlobalId, GlobalKind, Globals, Md, Module, Type};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::locals::Locals;
use self::mentions::{Collector, Mentions};
use self::numbering::{Numbered, Numbering};
use self::text::Text;

/// About how many lines one task prints.
const TASK_LINES: usize = 1024;
/// How many tasks per thread are printed before any is written, which bounds the memory that text takes.
const TASKS_PER_THREAD: usize = 4;

/// Writes a whole module. The text does not depend on the number of threads.
pub fn print(module: &Module, out: &mut dyn io::Write) -> io::Result<()> {
    let plan = Plan::new(module);
    let tasks = plan.tasks();
    let new_printer = || Printer::new(&module.globals, &plan.numbering);
    let mut flush = |printers: &mut [Printer]| {
        printers.iter_mut().try_for_each(|printer| out.write_all(&printer.out.0).map(|()| printer.out.0.clear()))
    };
    if rayon::current_num_threads() == 1 {
        let mut printer = [new_printer()];
        return tasks.iter().try_for_each(|task| {
            plan.print(task, &mut printer[0]);
            flush(&mut printer)
        });
    }
    // This thread writes one wave while the others start on the next.
    let wave = TASKS_PER_THREAD * rayon::current_num_threads();
    let [mut busy, mut done] = [(); 2].map(|()| (0..wave).map(|_| new_printer()).collect::<Vec<_>>());
    for tasks in tasks.chunks(wave) {
        rayon::in_place_scope(|scope| {
            for (printer, task) in busy.iter_mut().zip(tasks) {
                scope.spawn(|_| plan.print(task, printer));
            }
            flush(&mut done)
        })?;
        std::mem::swap(&mut busy, &mut done);
    }
    flush(&mut done)
}

/// One function alone, for dumps. Attribute groups and metadata are numbered from zero, and not defined.
pub fn print_function(globals: &Globals, id: GlobalId, body: &Body) -> String {
    let cx = globals.cx();
    let mut collector = Collector::new(cx);
    collector.global(&globals[id]);
    collector.body(body);
    let mut numbering = Numbering::default();
    numbering.is_shallow = true;
    let unnamed = globals.iter().filter(|(_, global)| global.name.is_empty());
    unnamed.for_each(|(unnamed, _)| numbering.add_unnamed_global(unnamed));
    numbering.add_attr_group(cx.attr_set_at(globals[id].attrs, AttrPos::Function));
    numbering.add_labels(id, body);
    numbering.add_stretch(cx, &collector.found);
    let mut printer = Printer::new(globals, &numbering);
    printer.location_uses = &collector.found.location_uses;
    printer.location_numbers = &numbering.location_numbers[0];
    printer.function(id, Some(body));
    String::from_utf8_lossy_owned(printer.out.0)
}

/// The spelling of a type, for messages.
pub(crate) fn type_name(cx: &Context, ty: Type) -> String {
    let (no_module, numbering) = (Module::new(), Numbering::default());
    let mut printer = Printer { cx, ..Printer::new(&no_module.globals, &numbering) };
    printer.ty(ty);
    String::from_utf8_lossy_owned(printer.out.0)
}

/// Something that is spelt often, and at some cost.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spelled {
    Type(Type),
    Global(GlobalId),
    Attrs(AttrSet),
    AttrsComment(AttrSet),
    Expression(Md),
}

struct Printer<'m> {
    cx: &'m Context,
    globals: &'m Globals,
    numbering: &'m Numbering,
    out: Text,
    /// The function being printed, if it is a definition.
    body: Option<&'m Body>,
    is_variadic: bool,
    locals: Locals,
    /// The locations that the current stretch has yet to print, as indices into `location_numbers`.
    location_uses: &'m [u32],
    location_numbers: &'m [u32],
    /// Ranges of `spellings`.
    spelled: FxHashMap<Spelled, (usize, usize)>,
    spellings: Vec<u8>,
}

impl<'m> Printer<'m> {
    fn new(globals: &'m Globals, numbering: &'m Numbering) -> Self {
        Self {
            cx: globals.cx(),
            globals,
            numbering,
            out: Text::default(),
            body: None,
            is_variadic: false,
            locals: Locals::default(),
            location_uses: &[],
            location_numbers: &[],
            spelled: FxHashMap::default(),
            spellings: Vec::new(),
        }
    }

    /// Prints with `spell` the first time, and copies that text from then on.
    #[inline]
    fn spell_once(&mut self, what: Spelled, spell: impl FnOnce(&mut Self)) {
        if let Some(&(start, end)) = self.spelled.get(&what) {
            self.out.bytes(&self.spellings[start..end]);
            return;
        }
        let printed_from = self.out.0.len();
        spell(self);
        let start = self.spellings.len();
        self.spellings.extend_from_slice(&self.out.0[printed_from..]);
        self.spelled.insert(what, (start, self.spellings.len()));
    }
}

/// A piece of the output.
enum Task<'p> {
    Preamble,
    Data {
        ids: &'p [GlobalId],
        is_first: bool,
    },
    /// An index into [`Plan::stretches`].
    Functions(usize),
    AttrGroupsAndNamedMetadata,
    /// From this number on.
    Metadata(usize),
}

struct Plan<'m> {
    module: &'m Module,
    /// Variables, aliases and ifuncs.
    data: [Vec<GlobalId>; 3],
    /// The first has no functions: it stands for the data and the named metadata.
    stretches: Vec<(Vec<GlobalId>, Mentions)>,
    numbering: Numbering,
}

impl<'m> Plan<'m> {
    fn new(module: &'m Module) -> Self {
        let mut plan =
            Self { module, data: Default::default(), stretches: Vec::new(), numbering: Numbering::default() };
        plan.divide();
        plan.collect_mentions();
        plan.number();
        plan
    }

    fn divide(&mut self) {
        self.stretches.push(Default::default());
        let mut lines = TASK_LINES;
        for (id, global) in self.module.globals.iter() {
            match global.kind {
                GlobalKind::Variable(_) => self.data[0].push(id),
                GlobalKind::Alias(_) => self.data[1].push(id),
                GlobalKind::IFunc(_) => self.data[2].push(id),
                GlobalKind::Removed => {}
                GlobalKind::Function(_) => {
                    if lines >= TASK_LINES {
                        self.stretches.push(Default::default());
                        lines = 0;
                    }
                    lines += 3 + self.module.bodies.get(id).map_or(0, Body::inst_count);
                    self.stretches.last_mut().expect("a stretch was begun").0.push(id);
                }
            }
        }
    }

    fn collect_mentions(&mut self) {
        let (module, data) = (self.module, &self.data);
        self.stretches.par_iter_mut().with_max_len(1).for_each(|(functions, mentions)| {
            let mut collector = Collector::new(module.cx());
            if functions.is_empty() {
                data.iter().flatten().for_each(|&id| collector.global(&module.globals[id]));
                module.named_metadata.iter().flat_map(|named| &named.1).for_each(|&md| collector.metadata(md));
            }
            for (id, body) in module.bodies.in_turn(functions) {
                collector.global(&module.globals[id]);
                if let Some(body) = body {
                    collector.body(body);
                }
            }
            *mentions = collector.found;
        });
    }

    fn number(&mut self) {
        let Self { module, data, stretches, numbering } = self;
        let cx = module.cx();
        for &id in data.iter().chain(stretches.iter().map(|stretch| &stretch.0)).flatten() {
            if module.globals[id].name.is_empty() {
                numbering.add_unnamed_global(id);
            }
            numbering.add_attr_group(cx.attr_set_at(module.globals[id].attrs, AttrPos::Function));
            if let Some(body) = module.bodies.get(id) {
                numbering.add_labels(id, body);
            }
        }
        stretches.iter().for_each(|stretch| numbering.add_stretch(cx, &stretch.1));
        let mut collector = Collector::new(cx);
        numbering.constants.drain(..).for_each(|constant| collector.value(constant));
        numbering.add_types(cx, &collector.found.types);
    }

    fn tasks(&self) -> Vec<Task<'_>> {
        let mut tasks = vec![Task::Preamble];
        for list in &self.data {
            // An initializer is mostly longer than an instruction.
            let runs = list.chunks(TASK_LINES / 8).enumerate();
            tasks.extend(runs.map(|(index, ids)| Task::Data { ids, is_first: index == 0 }));
        }
        tasks.extend((1..self.stretches.len()).map(Task::Functions));
        tasks.push(Task::AttrGroupsAndNamedMetadata);
        tasks.extend((0..self.numbering.metadata.len()).step_by(TASK_LINES).map(Task::Metadata));
        tasks
    }

    fn print<'p>(&'p self, task: &Task, printer: &mut Printer<'p>) {
        match *task {
            Task::Preamble => printer.preamble(self.module),
            Task::Data { ids, is_first } => {
                printer.out.str_if(is_first, "\n");
                ids.iter().for_each(|&id| printer.data_global(id));
            }
            Task::Functions(stretch) => {
                let (functions, mentions) = &self.stretches[stretch];
                printer.location_uses = &mentions.location_uses;
                printer.location_numbers = &self.numbering.location_numbers[stretch];
                for (id, body) in self.module.bodies.in_turn(functions) {
                    printer.out.str("\n");
                    printer.function(id, body);
                }
            }
            Task::AttrGroupsAndNamedMetadata => {
                for (number, &set) in self.numbering.attr_groups.iter().enumerate() {
                    printer.out.str_if(number == 0, "\n");
                    printer.attr_group(number, set);
                }
                for (index, (name, nodes)) in self.module.named_metadata.iter().enumerate() {
                    printer.out.str_if(index == 0, "\n").metadata_name(printer.cx.bytes(*name)).str(" = !");
                    printer.metadata_list(nodes);
                    printer.out.str("\n");
                }
            }
            Task::Metadata(first) => self.print_metadata(first, printer),
        }
    }

    fn print_metadata(&self, first: usize, printer: &mut Printer) {
        printer.out.str_if(first == 0, "\n");
        for (number, numbered) in (first as u64..).zip(self.numbering.metadata[first..].iter().take(TASK_LINES)) {
            printer.out.str("!").unsigned(number).str(" = ");
            match *numbered {
                Numbered::Node(md) => printer.node(printer.cx.md_node(md).expect("a numbered node")),
                Numbered::Location { stretch, index } => {
                    printer.location(&self.stretches[stretch as usize].1.locations[index as usize].0);
                }
            }
            printer.out.str("\n");
        }
    }
}
