//! The abbreviations that all functions share.

use super::NARROW;
use crate::codes::{block, constant, function, names};
use crate::stream::Encoding::{self, Array, Char6, Fixed, Literal, Vbr};
use crate::stream::{Abbrev, BLOCK_INFO, BitWriter, SET_BLOCK_KIND};

/// Ids of values, types, blocks and metadata.
const ID: Encoding = Vbr(6);
const ALIGN: Encoding = Vbr(4);
const BIT: Encoding = Vbr(2);

/// Every encoding here holds any number, so a record fits if it has the right length.
const INSTRUCTIONS: &[(u32, &[Encoding])] = &[
    (function::LOAD, &[ID, Vbr(5), ALIGN, BIT]),
    (function::STORE, &[ID, ID, ALIGN, BIT]),
    (function::GEP, &[Vbr(4), ID, Array, ID]),
    (function::CALL, &[ID, Vbr(17), ID, Vbr(8), Array, ID]),
    (function::INVOKE, &[ID, Vbr(15), ID, ID, ID, Vbr(8), Array, ID]),
    (function::BR, &[ID]),
    (function::BR, &[ID, ID, Vbr(3)]),
    (function::ALLOCA, &[ID, Vbr(3), Vbr(8), Vbr(8)]),
    (function::CAST, &[ID, Vbr(4), Vbr(5)]),
    (function::CAST, &[ID, Vbr(4), Vbr(5), Vbr(3)]),
    (function::BINARY, &[ID, ID, Vbr(5)]),
    (function::BINARY, &[ID, ID, Vbr(5), Vbr(3)]),
    (function::COMPARE, &[ID, ID, Vbr(7)]),
    (function::SELECT, &[ID, ID, ID]),
    (function::EXTRACT_VALUE, &[ID, BIT]),
    (function::PHI, &[Vbr(4), Array, ID]),
    (function::RET, &[]),
    (function::RET, &[ID]),
    (function::UNREACHABLE, &[]),
    (function::SAME_LOCATION, &[]),
    (function::LOCATION, &[Vbr(8), ID, Vbr(8), ID]),
    (function::SIMPLE_DEBUG_VALUE, &[Vbr(8), Vbr(8), Vbr(8), ID]),
    (function::DEBUG_DECLARE, &[Vbr(8), Vbr(8), Vbr(8), Vbr(8)]),
];

/// The widths of abbreviation ids.
pub const FUNCTION_WIDTH: u8 = 5;
pub const WIDE: u8 = 4;

pub struct Abbreviations {
    /// By code; each with the lengths of the records that it fits.
    instructions: Vec<Vec<(std::ops::RangeInclusive<usize>, Abbrev)>>,
    pub set_type: Abbrev,
    pub integer: Abbrev,
    pub null: Abbrev,
    pub string: Abbrev,
    pub ascii_c_string: Abbrev,
    pub aggregate: Abbrev,
    /// For values and for blocks: in 6 bits per character, and in 8.
    pub names: [[Abbrev; 2]; 2],
}

fn abbrev(position: usize, code: u32, operands: &[Encoding]) -> Abbrev {
    Abbrev::new(position, &[&[Literal(code.into())], operands].concat())
}

impl Abbreviations {
    pub fn new() -> Self {
        let mut instructions = vec![Vec::new(); function::DEBUG_DECLARE_VALUE as usize + 1];
        for (position, &(code, operands)) in INSTRUCTIONS.iter().enumerate() {
            let lengths = if operands.contains(&Array) {
                operands.len() - 2..=usize::MAX
            } else {
                operands.len()..=operands.len()
            };
            instructions[code as usize].push((lengths, abbrev(position, code, operands)));
        }
        let name = |position: usize, code| {
            [(0, Char6), (1, Fixed(8))].map(|(next, each)| abbrev(position + next, code, &[Vbr(8), Array, each]))
        };
        Abbreviations {
            instructions,
            set_type: abbrev(0, constant::SET_TYPE, &[ID]),
            integer: abbrev(1, constant::INTEGER, &[Vbr(8)]),
            null: abbrev(2, constant::NULL, &[]),
            string: abbrev(3, constant::STRING, &[Array, Fixed(8)]),
            ascii_c_string: abbrev(4, constant::C_STRING, &[Array, Fixed(7)]),
            aggregate: abbrev(5, constant::AGGREGATE, &[Array, Vbr(8)]),
            names: [name(0, names::VALUE), name(2, names::BLOCK)],
        }
    }

    /// Writes a record of a function's block, abbreviated if it can be.
    #[inline]
    pub fn instruction(&self, out: &mut BitWriter, code: u32, operands: &[u64]) {
        match self.instructions[code as usize].iter().find(|(lengths, _)| lengths.contains(&operands.len())) {
            Some((_, abbrev)) => out.abbreviated(abbrev, operands),
            None => out.record(code, operands),
        }
    }

    pub fn write(&self, out: &mut BitWriter) {
        let info = out.enter_block(BLOCK_INFO, NARROW);
        out.record(SET_BLOCK_KIND, &[block::FUNCTION.into()]);
        INSTRUCTIONS.iter().for_each(|&(code, operands)| out.define(&abbrev(0, code, operands)));
        out.record(SET_BLOCK_KIND, &[block::CONSTANTS.into()]);
        for abbrev in [&self.set_type, &self.integer, &self.null, &self.string, &self.ascii_c_string, &self.aggregate] {
            out.define(abbrev);
        }
        out.record(SET_BLOCK_KIND, &[block::NAMES.into()]);
        self.names.as_flattened().iter().for_each(|abbrev| out.define(abbrev));
        out.end_block(info);
    }
}
