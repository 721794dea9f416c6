//! Writing blocks and records.

use super::*;

/// An abbreviation, and its position among those of its block.
#[derive(Clone, Debug)]
pub struct Abbrev {
    id: u64,
    /// The first is the record's code, a literal.
    encodings: Vec<Encoding>,
}

impl Abbrev {
    pub fn new(position: usize, encodings: &[Encoding]) -> Abbrev {
        Abbrev { id: FIRST_ABBREV + position as u64, encodings: encodings.into() }
    }
}

/// What [`BitWriter::end_block`] needs to close a block.
#[must_use]
pub struct OpenBlock {
    start: usize,
    outer_width: u8,
}

pub struct BitWriter {
    bytes: Vec<u8>,
    /// Bits that do not yet fill a 64-bit word.
    pending: u64,
    pending_count: u32,
    /// The width of abbreviation ids in the current block.
    width: u8,
}

impl Default for BitWriter {
    fn default() -> Self {
        BitWriter::inside_block(OUTER_WIDTH, 0)
    }
}

impl BitWriter {
    /// A writer for a part of a block, which [`BitWriter::append`] later puts in place.
    pub fn inside_block(width: u8, capacity: usize) -> BitWriter {
        BitWriter { bytes: Vec::with_capacity(capacity), pending: 0, pending_count: 0, width }
    }

    /// `value` must fit in `width` bits, at most 64.
    #[inline(always)]
    pub fn fixed(&mut self, value: u64, width: u32) {
        debug_assert_eq!(value.unbounded_shr(width), 0);
        self.pending |= value << self.pending_count;
        self.pending_count += width;
        if self.pending_count >= 64 {
            self.bytes.extend_from_slice(&self.pending.to_le_bytes());
            self.pending_count -= 64;
            self.pending = value.unbounded_shr(width - self.pending_count);
        }
    }

    #[inline(always)]
    pub fn vbr(&mut self, value: u64, width: u32) {
        let (step, more) = (width - 1, 1 << (width - 1));
        let (second, third) = (value >> step, value >> (2 * step));
        if third >= more || width > 21 {
            return self.long_vbr(value, width);
        }
        // How many chunks a number takes cannot be predicted, so no branch depends on that.
        let (has_second, has_third) = (u64::from(second != 0), u64::from(third != 0));
        let chunk = |rest: u64, has_more: u64| rest & (more - 1) | has_more << step;
        let bits = chunk(value, has_second) | chunk(second, has_third) << width | third << (2 * width);
        self.fixed(bits, width * (1 + has_second + has_third) as u32);
    }

    fn long_vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        // The chunks are gathered first, so that all but the longest numbers take one write.
        let (mut bits, mut count) = (0, 0);
        while value >= more {
            bits |= (value & (more - 1) | more) << count;
            (value, count) = (value >> (width - 1), count + width);
            if count + width > 64 {
                self.fixed(bits, count);
                (bits, count) = (0, 0);
            }
        }
        self.fixed(bits | value << count, count + width);
    }

    /// Pads to a 32-bit boundary, and leaves nothing pending.
    fn align(&mut self) {
        let length = self.pending_count.next_multiple_of(32) as usize / 8;
        self.bytes.extend_from_slice(&self.pending.to_le_bytes()[..length]);
        (self.pending, self.pending_count) = (0, 0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }

    /// Adds the bits of another writer. One that holds blocks or blobs must be added at a 32-bit boundary.
    pub fn append(&mut self, other: &BitWriter) {
        if self.pending_count.is_multiple_of(32) {
            self.align();
            self.bytes.extend_from_slice(&other.bytes);
        } else {
            other.bytes.as_chunks().0.iter().for_each(|&word| self.fixed(u32::from_le_bytes(word).into(), 32));
        }
        self.fixed(other.pending, other.pending_count);
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve_exact(bytes);
    }

    pub fn byte_count(&self) -> usize {
        self.bytes.len() + 8
    }

    pub fn enter_block(&mut self, kind: u32, width: u8) -> OpenBlock {
        self.fixed(ENTER_BLOCK, self.width.into());
        self.vbr(kind.into(), 8);
        self.vbr(width.into(), 4);
        self.align();
        self.bytes.extend_from_slice(&[0; 4]);
        OpenBlock { start: self.bytes.len(), outer_width: std::mem::replace(&mut self.width, width) }
    }

    pub fn end_block(&mut self, block: OpenBlock) {
        self.fixed(END_BLOCK, self.width.into());
        self.align();
        let words = u32::try_from((self.bytes.len() - block.start) / 4).expect("a block is under 16 GiB");
        self.bytes[block.start - 4..block.start].copy_from_slice(&words.to_le_bytes());
        self.width = block.outer_width;
    }

    pub fn define(&mut self, abbrev: &Abbrev) {
        self.fixed(DEFINE_ABBREV, self.width.into());
        self.vbr(abbrev.encodings.len() as u64, 5);
        for &encoding in &abbrev.encodings {
            let (kind, width) = match encoding {
                Encoding::Literal(value) => {
                    self.fixed(1, 1);
                    self.vbr(value, 8);
                    continue;
                }
                Encoding::Fixed(width) => (1, Some(width)),
                Encoding::Vbr(width) => (2, Some(width)),
                Encoding::Array => (3, None),
                Encoding::Char6 => (4, None),
                Encoding::Blob => (5, None),
            };
            self.fixed(kind << 1, 4);
            if let Some(width) = width {
                self.vbr(width.into(), 5);
            }
        }
    }

    /// Writes a record without an abbreviation.
    pub fn record(&mut self, code: u32, operands: &[u64]) {
        self.fixed(UNABBREVIATED, self.width.into());
        self.vbr(code.into(), 6);
        self.vbr(operands.len() as u64, 6);
        for &operand in operands {
            self.vbr(operand, 6);
        }
    }

    /// Writes a record of some numbers and then the bytes of a string.
    pub fn text_record(&mut self, code: u32, numbers: &[u64], text: &[u8]) {
        self.record(code, &numbers.iter().copied().chain(text.iter().map(|&byte| byte.into())).collect::<Vec<_>>());
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding, value: u64) {
        match encoding {
            Encoding::Fixed(width) => self.fixed(value, width.into()),
            Encoding::Vbr(width) => self.vbr(value, width.into()),
            Encoding::Char6 => self.fixed(CHAR6_CODES[value as usize].into(), 6),
            _ => debug_assert_eq!(encoding, Encoding::Literal(value)),
        }
    }

    /// Starts a record whose operands the caller writes in the encodings of `abbrev`.
    #[inline(always)]
    pub fn begin(&mut self, abbrev: &Abbrev) {
        self.fixed(abbrev.id, self.width.into());
    }

    /// Writes a record whose operands fit `abbrev`.
    pub fn abbreviated(&mut self, abbrev: &Abbrev, operands: &[u64]) {
        self.begin(abbrev);
        for (index, &encoding) in abbrev.encodings[1..].iter().enumerate() {
            match encoding {
                Encoding::Array => return self.array(abbrev, operands[index..].iter().copied()),
                Encoding::Blob => return,
                _ => self.scalar(encoding, operands[index]),
            }
        }
    }

    /// Writes a record that ends in a string.
    pub fn abbreviated_text(&mut self, abbrev: &Abbrev, numbers: &[u64], text: &[u8]) {
        self.begin(abbrev);
        for (&encoding, &number) in abbrev.encodings[1..].iter().zip(numbers) {
            self.scalar(encoding, number);
        }
        self.array(abbrev, text.iter().map(|&byte| byte.into()));
    }

    /// Ends a record whose abbreviation ends in a blob, with the pieces of that.
    pub fn blob<'p>(&mut self, pieces: impl Iterator<Item = &'p [u8]> + Clone) {
        let length = pieces.clone().map(<[u8]>::len).sum::<usize>();
        self.vbr(length as u64, 6);
        self.align();
        self.bytes.reserve(length);
        pieces.for_each(|piece| self.bytes.extend_from_slice(piece));
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    #[inline(always)]
    fn array(&mut self, abbrev: &Abbrev, elements: impl ExactSizeIterator<Item = u64>) {
        let encoding = abbrev.encodings[abbrev.encodings.len() - 1];
        self.vbr(elements.len() as u64, 6);
        elements.for_each(|element| self.scalar(encoding, element));
    }
}
