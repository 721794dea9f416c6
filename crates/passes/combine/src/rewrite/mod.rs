//! Runs the rules of `rules/*.rules`, which the build has compiled into one decision tree.
//!
//! The walk collects every form whose shape matches. They are then tried in order of priority.

mod apply;
mod evaluate;
#[cfg(test)]
mod tests;
mod vocabulary;

use ferropt_ir::{ApInt, Inst, Value};
use ferropt_rules::table::{self, CONSTANT_KEY, MAX_POSITIONS, NodeBytes, RuleBytes, Step, Word};

use crate::driver::{Combiner, Folded};

static TREE: &[Word] = include_bytes!(concat!(env!("OUT_DIR"), "/tree")).as_chunks().0;
static FORMS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/forms"));
static RULES: &[RuleBytes] = include_bytes!(concat!(env!("OUT_DIR"), "/rules")).as_chunks().0;
static NODES: &[NodeBytes] = include_bytes!(concat!(env!("OUT_DIR"), "/nodes")).as_chunks().0;

/// The key of a value that only a variable matches.
const NO_KEY: u8 = CONSTANT_KEY - 1;
const UNREAD: u8 = u8::MAX;

/// The file and line of a rule. Only tests and debug builds hold this text.
fn place_of(rule: usize) -> &'static str {
    include_str!(concat!(env!("OUT_DIR"), "/places")).lines().nth(rule).unwrap_or_default()
}

pub(crate) struct Matches {
    /// The value at each position that the walk has reached.
    values: [Value; MAX_POSITIONS],
    /// The key of each of those, once a switch has asked for it.
    keys: [u8; MAX_POSITIONS],
    forms: Vec<usize>,
}

impl Default for Matches {
    fn default() -> Self {
        Self { values: [Value::NONE; MAX_POSITIONS], keys: [UNREAD; MAX_POSITIONS], forms: Vec::new() }
    }
}

impl Combiner<'_> {
    pub fn rewrite(&mut self, inst: Inst) -> Folded {
        self.scratch.matches.values[0] = inst.into();
        self.scratch.matches.keys[0] = UNREAD;
        self.scratch.matches.forms.clear();
        self.walk(0);
        if self.scratch.matches.forms.len() > 1 {
            self.scratch.matches.forms.sort_unstable();
        }
        (0..self.scratch.matches.forms.len()).find_map(|index| self.try_form(self.scratch.matches.forms[index]))
    }

    /// Recurses no deeper than the longest pattern.
    fn walk(&mut self, mut next: usize) {
        loop {
            let values = &self.scratch.matches.values;
            let taken = match Step::decode(TREE[next]) {
                Step::End => return,
                Step::Accept(form) => {
                    self.scratch.matches.forms.push(form);
                    next += 1;
                    continue;
                }
                Step::Same(first, second) => values[usize::from(first)] == values[usize::from(second)],
                Step::Boolean(position) => self.width(values[usize::from(position)]) == 1,
                Step::Literal(position, literal) => self.is_literal(values[usize::from(position)], literal),
                Step::Switch { position, operands, branches } => {
                    if let Some(branch) = self.switch(position.into(), operands.into(), next) {
                        self.walk(branch);
                    }
                    next += 5 + usize::from(branches);
                    continue;
                }
            };
            if taken {
                self.walk(table::index(TREE[next + 1]));
            }
            next += 2;
        }
    }

    /// The branch that the value at `position` takes at a switch.
    #[inline]
    fn switch(&mut self, position: usize, operands: usize, switch: usize) -> Option<usize> {
        let key = match self.scratch.matches.keys[position] {
            UNREAD => self.read_key(position, operands),
            key => key,
        };
        let keys = u128::from_le_bytes(TREE[switch + 1..switch + 5].as_flattened().try_into().expect("four words"));
        (keys >> key & 1 == 1).then(|| table::index(TREE[switch + 5 + (keys & ((1 << key) - 1)).count_ones() as usize]))
    }

    /// Also puts the value's operands at their positions, if any pattern looks at them.
    fn read_key(&mut self, position: usize, first_operand: usize) -> u8 {
        let value = self.scratch.matches.values[position];
        let (key, operands) = match value.as_inst() {
            Some(inst) => {
                vocabulary::read(self.body, inst).map_or((NO_KEY, &[][..]), |(op, operands)| (op as u8, operands))
            }
            None => (if self.is_number(value) { CONSTANT_KEY } else { NO_KEY }, &[][..]),
        };
        let Matches { values, keys, .. } = &mut self.scratch.matches;
        if first_operand != 0 {
            for (index, &operand) in operands.iter().take(3).enumerate() {
                (values[first_operand + index], keys[first_operand + index]) = (operand, UNREAD);
            }
        }
        keys[position] = key;
        key
    }

    /// An integer or a float, or a vector of them in which some lanes may be poison.
    #[inline]
    fn is_number(&self, value: Value) -> bool {
        let is_scalar = |value| self.cx.as_int(value).is_some() || self.cx.as_float(value).is_some();
        value.as_small_int().is_some()
            || value.is_const() && {
                let lanes = self.mixed_lanes(value);
                is_scalar(self.cx.unsplat(value))
                    || !lanes.is_empty() && lanes.iter().all(|&lane| is_scalar(lane) || self.cx.is_poison(lane))
            }
    }

    /// The lanes of a constant vector that is no splat.
    fn mixed_lanes(&self, value: Value) -> &[Value] {
        match self.cx.constant(value) {
            Some(ferropt_ir::Const::Aggregate(ty, lanes)) if ty.is_vector() => lanes,
            _ => &[],
        }
    }

    /// Whether `test` holds for every lane of a number that is not poison.
    fn all_lanes(&self, value: Value, test: impl Fn(Value) -> bool) -> bool {
        match self.mixed_lanes(value) {
            [] => test(self.cx.unsplat(value)),
            lanes => lanes.iter().all(|&lane| self.cx.is_poison(lane) || test(lane)),
        }
    }

    #[inline]
    fn is_literal(&self, value: Value, literal: i16) -> bool {
        let is_extreme = literal == table::SIGNED_MIN || literal == table::SIGNED_MAX;
        match value.as_small_int() {
            Some((width, number)) if !is_extreme => (number ^ i64::from(literal)) << 64u32.saturating_sub(width) == 0,
            Some((32.., _)) => false,
            _ => self.is_large_literal(value, literal),
        }
    }

    fn is_large_literal(&self, value: Value, literal: i16) -> bool {
        let is_equal = |number: ApInt| match literal {
            table::SIGNED_MIN => number.is_signed_min(),
            table::SIGNED_MAX => number.is_signed_max(),
            _ => number == ApInt::from_i64(number.width(), literal.into()),
        };
        self.all_lanes(value, |lane| self.cx.as_int(lane).is_some_and(is_equal))
    }
}
