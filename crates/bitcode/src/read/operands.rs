//! Takes the operands of a record one by one.

use ferropt_ir::{Align, ApInt, Type, load};

use crate::stream::decode_signed;
use crate::{Result, beyond_limit, corrupt, unsupported};

#[derive(Clone, Copy)]
pub struct Operands<'r>(pub &'r [u64]);

/// The entry of a table that a record names.
#[inline]
pub fn entry<T: Copy>(table: &[T], index: u64, what: &str) -> Result<T> {
    match usize::try_from(index).ok().and_then(|index| table.get(index)) {
        Some(&found) => Ok(found),
        None => missing(what),
    }
}

/// As [`entry`], where zero stands for none.
#[inline]
pub fn optional_entry<T: Copy>(table: &[T], index: u64, what: &str) -> Result<Option<T>> {
    index.checked_sub(1).map(|index| entry(table, index, what)).transpose()
}

#[cold]
pub fn missing<T>(what: &str) -> Result<T> {
    corrupt(format!("a record names {what} that does not exist"))
}

#[cold]
pub fn unknown_record<T>(code: u32, block: &str) -> Result<T> {
    unsupported(format!("record {code} among the {block} is not known"))
}

#[inline]
pub fn alignment(code: u64) -> Result<Option<Align>> {
    match code.checked_sub(1) {
        Some(log2) if log2 > Align::MAX.log2().into() => corrupt("an alignment is too large"),
        log2 => Ok(log2.map(|log2| Align::from_log2(log2 as u32))),
    }
}

pub fn address_space(code: u64) -> Result<u32> {
    if code <= Type::MAX_ADDRESS_SPACE.into() { Ok(code as u32) } else { corrupt("an address space is too large") }
}

pub fn int_type(width: u64) -> Result<Type> {
    load::int_type(width).map_or_else(|| corrupt("an integer type has an invalid width"), Ok)
}

pub fn wide_integer(width: u32, words: &[u64]) -> ApInt {
    ApInt::from_words(width, &words.iter().map(|&word| decode_signed(word) as u64).collect::<Vec<_>>())
}

pub fn text(characters: &[u64]) -> Vec<u8> {
    characters.iter().map(|&character| character as u8).collect()
}

impl<'r> Operands<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().map_or_else(too_short, Ok)
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// Zero past the end.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    pub fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        usize::try_from(count).ok().and_then(|count| self.0.split_off(..count)).map_or_else(too_short, Ok)
    }

    /// A count, and that many operands.
    pub fn counted(&mut self) -> Result<&'r [u64]> {
        self.next().and_then(|count| self.take(count))
    }

    pub fn rest(&mut self) -> &'r [u64] {
        std::mem::take(&mut self.0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Operands that nobody took would mean something that is silently lost.
    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { unsupported("a record has more operands than are known") }
    }

    /// A width, which must be that of an integer type.
    pub fn width(&mut self) -> Result<u32> {
        let width = self.next()?;
        int_type(width).map(|_| width as u32)
    }

    /// The two bounds of a range of integers.
    pub fn range(&mut self, width: u32) -> Result<(ApInt, ApInt)> {
        if width <= 64 {
            let mut bound = || self.next().map(|bound| ApInt::from_i64(width, decode_signed(bound)));
            return Ok((bound()?, bound()?));
        }
        let counts = self.next()?;
        let lower = wide_integer(width, self.take(counts & u64::from(u32::MAX))?);
        Ok((lower, wide_integer(width, self.take(counts >> 32)?)))
    }

    /// As [`Operands::range`], for bounds that are offsets.
    pub fn offset_range(&mut self, width: u32) -> Result<(i64, i64)> {
        let (lower, upper) = self.range(width)?;
        lower.to_i64().zip(upper.to_i64()).map_or_else(|| beyond_limit("an offset needs over 64 bits"), Ok)
    }
}

#[cold]
fn too_short<T>() -> Result<T> {
    corrupt("a record has too few operands")
}
