//! The bitstream container: nested blocks of records, each a list of numbers, shortened by abbreviations.

mod input;
mod output;

pub use input::{Bits, Block, BlockInfo, BlockReader, Entry, Record};
pub use output::{Abbrev, BitWriter};

/// How an abbreviation encodes one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Literal(u64),
    Fixed(u8),
    Vbr(u8),
    Char6,
    /// All remaining operands, each in the encoding that follows.
    Array,
    Blob,
}

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREV: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREV: u64 = 4;

/// The block whose abbreviations serve all blocks of a kind.
pub const BLOCK_INFO: u32 = 0;
/// The record of that block that names the kind.
pub const SET_BLOCK_KIND: u32 = 1;
/// The width of abbreviation ids outside any block.
const OUTER_WIDTH: u8 = 2;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

static CHAR6_CODES: [u8; 256] = {
    let mut codes = [u8::MAX; 256];
    let mut code = 0;
    while code < CHAR6.len() {
        codes[CHAR6[code] as usize] = code as u8;
        code += 1;
    }
    codes
};

/// Whether [`Encoding::Char6`] can hold all of `text`.
pub fn is_char6(text: &[u8]) -> bool {
    text.iter().all(|&byte| CHAR6_CODES[usize::from(byte)] != u8::MAX)
}

/// Moves the sign to the lowest bit, so that small negative numbers are short.
#[inline]
pub fn encode_signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}

#[inline]
pub fn decode_signed(number: u64) -> i64 {
    match number {
        1 => i64::MIN,
        _ if number & 1 == 0 => (number >> 1) as i64,
        _ => -((number >> 1) as i64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_a_round_trip() {
        let mut writer = BitWriter::default();
        let block = writer.enter_block(9, 4);
        let abbrev = Abbrev::new(0, &[Encoding::Literal(7), Encoding::Fixed(3), Encoding::Array, Encoding::Char6]);
        writer.define(&abbrev);
        writer.record(5, &[0, u64::MAX, 31, 32, encode_signed(i64::MIN)]);
        writer.abbreviated(&abbrev, &[6, b'a'.into(), b'_'.into()]);
        writer.end_block(block);
        let bytes = writer.finish();

        let info = BlockInfo::default();
        let mut record = Record::default();
        let Ok(Entry::Block(block)) = BlockReader::outermost(&bytes).next(&mut record) else { panic!("no block") };
        let mut reader = block.open(&info);
        assert!(matches!(reader.next(&mut record), Ok(Entry::Record(5))));
        assert_eq!(record.operands, [0, u64::MAX, 31, 32, 1]);
        assert!(matches!(reader.next(&mut record), Ok(Entry::Record(7))));
        assert_eq!(record.operands, [6, 97, 95]);
        assert!(matches!(reader.next(&mut record), Ok(Entry::End)));
    }
}
