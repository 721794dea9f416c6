//! The names and numbers of one function's arguments, blocks and instructions.

use ferropt_ir::{Body, Symbol, Value, ValueKind};
use rustc_hash::FxHashSet;

use super::text::Text;

#[derive(Clone, Copy, Default)]
enum Slot {
    /// Not in the function: only invalid code refers to it.
    #[default]
    Missing,
    Number(u32),
    /// A range of [`Locals::names`].
    Name(u32, u32),
}

#[derive(Default)]
pub(super) struct Locals {
    /// Arguments, then blocks, then instructions.
    slots: Vec<Slot>,
    first_block: usize,
    first_inst: usize,
    names: Text,
    taken: FxHashSet<Symbol>,
}

impl Locals {
    #[inline]
    fn index(&self, value: Value) -> usize {
        match value.kind() {
            ValueKind::Inst(inst) => self.first_inst + inst.index(),
            ValueKind::Block(block) => self.first_block + block.index(),
            ValueKind::Arg(index) => index,
            _ => unreachable!("not a local value"),
        }
    }

    /// Forgets the previous function. The first holder of a name keeps it, and later ones get a suffix.
    pub fn assign(&mut self, body: &Body) {
        self.first_block = body.param_count();
        self.first_inst = self.first_block + body.block_bound();
        self.slots.clear();
        self.slots.resize(self.first_inst + body.inst_bound(), Slot::Missing);
        self.names.0.clear();
        self.taken.clear();
        self.taken.shrink_to(4 * body.inst_bound());
        let mut next_number = 0;
        let mut repeated = Vec::new();
        let mut assign = |value: Value| {
            let (index, name) = (self.index(value), body.name(value));
            if name.is_empty() {
                self.slots[index] = Slot::Number(next_number);
                next_number += 1;
            } else if self.taken.insert(name) {
                self.slots[index] = self.spell(body.cx().bytes(name));
            } else {
                repeated.push(value);
            }
        };
        body.params().for_each(&mut assign);
        for block in body.blocks() {
            assign(block.into());
            body.insts(block).filter(|&inst| !body.ty(inst).is_void()).for_each(|inst| assign(inst.into()));
        }
        if !repeated.is_empty() {
            self.assign_suffixes(body, &repeated);
        }
    }

    /// Each gets a number after a dot that ends no other name.
    fn assign_suffixes(&mut self, body: &Body, repeated: &[Value]) {
        let suffix_of = |&name: &Symbol| {
            str::from_utf8(body.cx().bytes(name).rsplit(|&byte| byte == b'.').next()?).ok()?.parse::<u32>().ok()
        };
        let used: FxHashSet<u32> = self.taken.iter().filter_map(suffix_of).collect();
        let mut name = Text::default();
        for (&value, suffix) in repeated.iter().zip((1u32..).filter(|suffix| !used.contains(suffix))) {
            name.0.clear();
            name.bytes(body.cx().bytes(body.name(value))).str(".").unsigned(suffix);
            let index = self.index(value);
            self.slots[index] = self.spell(&name.0);
        }
    }

    fn spell(&mut self, name: &[u8]) -> Slot {
        let start = self.names.0.len() as u32;
        Slot::Name(start, self.names.name(name).0.len() as u32)
    }

    /// Writes a name or number without its sigil.
    #[inline]
    pub fn write(&self, value: Value, out: &mut Text) {
        match self.slots.get(self.index(value)).copied().unwrap_or_default() {
            Slot::Number(number) => out.unsigned(number),
            Slot::Name(start, end) => out.bytes(&self.names.0[start as usize..end as usize]),
            Slot::Missing => out.str("<badref>"),
        };
    }
}
