//! Reading blocks and records. Every count is checked against the bits that are left before anything is sized by it.

use std::borrow::Cow;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::*;
use crate::{Result, corrupt};

/// A position in the bytes of one block. Past the end it reads zeros; the caller checks once per record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Bits { bytes, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn window(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("eight bytes")),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.window() & ((1 << width) - 1);
        self.position += usize::from(width);
        value
    }

    /// `width` is from 2 to 32. Bits beyond the 64th are dropped.
    #[inline(always)]
    pub fn vbr(&mut self, width: u8) -> u64 {
        let chunk = self.fixed(width);
        if chunk >> (width - 1) == 0 { chunk } else { self.rest_of_vbr(chunk, width) }
    }

    #[inline(always)]
    fn rest_of_vbr(&mut self, first: u64, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (first ^ more, 0u32);
        loop {
            let chunk = self.fixed(width);
            shift = shift.saturating_add(u32::from(width - 1));
            value |= (chunk & (more - 1)).unbounded_shl(shift);
            if chunk & more == 0 {
                return value;
            }
        }
    }

    fn left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    /// A count of things that take at least one bit each.
    #[inline(always)]
    fn count(&mut self, width: u8) -> Result<usize> {
        let count = self.vbr(width);
        if count > self.left() as u64 { truncated() } else { Ok(count as usize) }
    }

    /// Takes bytes that start at the next 32-bit boundary.
    #[inline(always)]
    fn aligned_bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        let start = self.position.next_multiple_of(32) / 8;
        let Some(bytes) = self.bytes.get(start..).and_then(|rest| rest.get(..length)) else { return truncated() };
        self.position = (start + length).next_multiple_of(4) * 8;
        Ok(bytes)
    }

    #[inline(always)]
    fn scalar(&mut self, field: &Field) -> u64 {
        let chunk = self.window() & u64::from(field.mask);
        self.position += usize::from(field.width);
        match chunk & u64::from(field.more) {
            _ if field.is_char6 => CHAR6[chunk as usize % CHAR6.len()].into(),
            0 => chunk | field.literal,
            _ => self.rest_of_vbr(chunk, field.width),
        }
    }
}

/// A scalar [`Encoding`], in a form that is read with no branch on which one it is.
#[derive(Clone, Copy)]
struct Field {
    literal: u64,
    mask: u32,
    /// The bit which says that another chunk follows.
    more: u32,
    width: u8,
    is_char6: bool,
}

impl From<Encoding> for Field {
    fn from(encoding: Encoding) -> Self {
        let (literal, width, more) = match encoding {
            Encoding::Literal(value) => (value, 0, 0),
            Encoding::Fixed(width) => (0, width, 0),
            Encoding::Vbr(width) => (0, width, 1 << (width - 1)),
            _ => (0, 6, 0),
        };
        Self {
            literal,
            mask: !u32::MAX.unbounded_shl(width.into()),
            more,
            width,
            is_char6: encoding == Encoding::Char6,
        }
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cold]
fn truncated<T>() -> Result<T> {
    corrupt("it ends in the middle of a block")
}

/// An abbreviation with more operands is refused, since literals make operands out of no input.
const MAX_ABBREV_OPERANDS: usize = 256;

#[derive(Clone)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

#[derive(Clone)]
struct Abbreviation {
    code: Field,
    scalars: Box<[Field]>,
    tail: Tail,
}

impl Abbreviation {
    fn read(bits: &mut Bits) -> Result<Abbreviation> {
        let count = bits.count(5)?;
        if count > MAX_ABBREV_OPERANDS {
            return corrupt("an abbreviation has too many operands");
        }
        let encoding = |_| {
            if bits.fixed(1) == 1 {
                return Ok(Encoding::Literal(bits.vbr(8)));
            }
            match bits.fixed(3) {
                kind @ (1 | 2) => match (kind, bits.vbr(5)) {
                    (_, 0) => Ok(Encoding::Literal(0)),
                    (1, width @ 1..=32) => Ok(Encoding::Fixed(width as u8)),
                    (2, width @ 2..=32) => Ok(Encoding::Vbr(width as u8)),
                    _ => corrupt("an abbreviation has an invalid width"),
                },
                3 => Ok(Encoding::Array),
                4 => Ok(Encoding::Char6),
                5 => Ok(Encoding::Blob),
                _ => corrupt("an abbreviation has an unknown encoding"),
            }
        };
        let encodings = (0..count).map(encoding).collect::<Result<Vec<_>>>()?;
        let (scalars, tail) = match &encodings[..] {
            [scalars @ .., Encoding::Array, element] if !matches!(element, Encoding::Array | Encoding::Blob) => {
                (scalars, Tail::Array((*element).into()))
            }
            [scalars @ .., Encoding::Blob] => (scalars, Tail::Blob),
            scalars => (scalars, Tail::None),
        };
        if scalars.is_empty() || scalars.iter().any(|encoding| matches!(encoding, Encoding::Array | Encoding::Blob)) {
            return corrupt("an abbreviation is malformed");
        }
        Ok(Abbreviation {
            code: scalars[0].into(),
            scalars: scalars[1..].iter().map(|&each| each.into()).collect(),
            tail,
        })
    }
}

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo(FxHashMap<u32, Vec<Abbreviation>>);

impl BlockInfo {
    pub const EMPTY: BlockInfo = BlockInfo(FxHashMap::with_hasher(FxBuildHasher));

    pub fn read(block: Block) -> Result<BlockInfo> {
        let mut info = BlockInfo::default();
        let mut reader = BlockReader { bits: Bits::new(block.bytes), width: block.width, abbrevs: Cow::default() };
        let (mut record, mut kind) = (Record::default(), None);
        loop {
            let entry = reader.next(&mut record)?;
            let defined = std::mem::take(&mut reader.abbrevs).into_owned();
            match kind {
                Some(kind) => info.0.entry(kind).or_default().extend(defined),
                None if defined.is_empty() => {}
                None => return corrupt("an abbreviation belongs to no kind of block"),
            }
            match entry {
                Entry::End => return Ok(info),
                Entry::Record(SET_BLOCK_KIND) => kind = record.operands.first().map(|&kind| kind as u32),
                _ => {}
            }
        }
    }
}

/// A block that has not been read yet.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub kind: u32,
    width: u8,
    bytes: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn open(self, info: &'a BlockInfo) -> BlockReader<'a> {
        let abbrevs = info.0.get(&self.kind).map_or(&[][..], Vec::as_slice);
        BlockReader { bits: Bits::new(self.bytes), width: self.width, abbrevs: abbrevs.into() }
    }

    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }
}

pub enum Entry<'a> {
    /// A record with this code.
    Record(u32),
    /// A nested block. The reader has moved past it.
    Block(Block<'a>),
    End,
}

/// A reusable buffer for the contents of a record.
#[derive(Default)]
pub struct Record<'a> {
    pub operands: Vec<u64>,
    pub blob: &'a [u8],
}

#[derive(Clone)]
pub struct BlockReader<'a> {
    bits: Bits<'a>,
    width: u8,
    abbrevs: Cow<'a, [Abbreviation]>,
}

impl<'a> BlockReader<'a> {
    /// Reads what follows the magic number of a file.
    pub fn outermost(bytes: &'a [u8]) -> Self {
        BlockReader { bits: Bits::new(bytes), width: OUTER_WIDTH, abbrevs: Cow::default() }
    }

    pub fn bytes_left(&self) -> usize {
        self.bits.left() / 8
    }

    #[inline]
    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Entry<'a>> {
        // A local copy stays in registers, as long as no closure borrows it.
        let mut bits = self.bits;
        let operands = &mut record.operands;
        operands.clear();
        let code = loop {
            match bits.fixed(self.width) {
                UNABBREVIATED => {
                    let code = bits.vbr(6);
                    let count = bits.count(6)?;
                    operands.reserve(count);
                    for _ in 0..count {
                        operands.push(bits.vbr(6));
                    }
                    break code;
                }
                id @ FIRST_ABBREV.. => {
                    let Some(abbrev) = self.abbrevs.get((id - FIRST_ABBREV) as usize) else {
                        return corrupt("a record uses an undefined abbreviation");
                    };
                    let code = bits.scalar(&abbrev.code);
                    for field in &abbrev.scalars {
                        operands.push(bits.scalar(field));
                    }
                    match abbrev.tail {
                        Tail::None => {}
                        Tail::Array(field) => {
                            let count = bits.count(6)?;
                            operands.reserve(count);
                            for _ in 0..count {
                                operands.push(bits.scalar(&field));
                            }
                        }
                        Tail::Blob => {
                            let length = bits.count(6)?;
                            record.blob = bits.aligned_bytes(length)?;
                        }
                    }
                    break code;
                }
                id => {
                    self.bits = bits;
                    if let Some(entry) = self.structure(id)? {
                        return Ok(entry);
                    }
                    bits = self.bits;
                }
            }
        };
        self.bits = bits;
        if bits.position > bits.bytes.len() * 8 {
            return truncated();
        }
        Ok(Entry::Record(code.try_into().unwrap_or(u32::MAX)))
    }

    /// Handles what is not a record.
    fn structure(&mut self, id: u64) -> Result<Option<Entry<'a>>> {
        let bits = &mut self.bits;
        match id {
            END_BLOCK if bits.position.next_multiple_of(32) == bits.bytes.len() * 8 => Ok(Some(Entry::End)),
            END_BLOCK => corrupt("a block does not end where its length says"),
            ENTER_BLOCK => {
                let kind = bits.vbr(8).try_into().unwrap_or(u32::MAX);
                let width @ 2..=32 = bits.vbr(4) else { return corrupt("a block has an invalid width") };
                bits.position = bits.position.next_multiple_of(32);
                let words = bits.fixed(32) as usize;
                Ok(Some(Entry::Block(Block { kind, width: width as u8, bytes: bits.aligned_bytes(words * 4)? })))
            }
            _ => {
                self.abbrevs.to_mut().push(Abbreviation::read(bits)?);
                Ok(None)
            }
        }
    }
}
