//! Numbers, names and strings as the text format spells them.

/// Printed text.
#[derive(Default)]
pub(super) struct Text(pub Vec<u8>);

/// Whether a byte may be in a name without quotes.
static PLAIN: [bool; 256] = {
    let mut plain = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        plain[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
        byte += 1;
    }
    plain
};

impl Text {
    #[inline(always)]
    pub fn str(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub fn str_if(&mut self, condition: bool, text: &str) -> &mut Self {
        if condition { self.str(text) } else { self }
    }

    /// A word and a space, unless the word is empty.
    #[inline]
    pub fn word(&mut self, word: &str) -> &mut Self {
        if word.is_empty() { self } else { self.str(word).str(" ") }
    }

    /// The comma before every item of a list but the first.
    #[inline]
    pub fn comma(&mut self, index: usize) -> &mut Self {
        self.str_if(index != 0, ", ")
    }

    #[inline]
    pub fn unsigned(&mut self, number: impl Into<u64>) -> &mut Self {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let number = number.into();
        if number >= 100_000_000 {
            return self.str(number.format_into(&mut std::fmt::NumBuffer::new()));
        }
        // Splits the number into eight digits at once, and copies a fixed size: no branch depends on its length.
        let halves = (number / 10_000) | (number % 10_000) << 32;
        let hundreds = (halves * 10_486) >> 20 & 0x7f_0000_007f;
        let pairs = hundreds | (halves - hundreds * 100) << 16;
        let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
        let digits = tens | (pairs - tens * 10) << 8;
        let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
        let end = self.0.len() + 8 - leading_zeros as usize;
        self.bytes(&((digits + ONES * u64::from(b'0')) >> (8 * leading_zeros)).to_le_bytes());
        self.0.truncate(end);
        self
    }

    #[inline]
    pub fn signed(&mut self, number: i64) -> &mut Self {
        self.str_if(number < 0, "-").unsigned(number.unsigned_abs())
    }

    pub fn hex(&mut self, number: u64, digits: u32) -> &mut Self {
        self.0.extend((0..digits).rev().map(|digit| b"0123456789ABCDEF"[(number >> (4 * digit)) as usize & 15]));
        self
    }

    fn escape(&mut self, byte: u8) -> &mut Self {
        self.str("\\").hex(byte.into(), 2)
    }

    pub fn quoted(&mut self, mut text: &[u8]) -> &mut Self {
        let is_special = |&byte: &u8| !(b' '..=b'~').contains(&byte) || byte == b'"' || byte == b'\\';
        self.str("\"");
        while let Some(special) = text.iter().position(is_special) {
            self.bytes(&text[..special]);
            match text[special] {
                b'\\' => self.str("\\\\"),
                byte => self.escape(byte),
            };
            text = &text[special + 1..];
        }
        self.bytes(text).str("\"")
    }

    /// The name of a value, type or comdat, without its sigil.
    pub fn name(&mut self, name: &[u8]) -> &mut Self {
        let is_plain = name.first().is_some_and(|first| !first.is_ascii_digit())
            && name.iter().fold(true, |plain, &byte| plain & PLAIN[usize::from(byte)]);
        if is_plain { self.bytes(name) } else { self.quoted(name) }
    }

    /// The name of named metadata or of an attachment, which is escaped rather than quoted.
    pub fn metadata_name(&mut self, name: &[u8]) -> &mut Self {
        self.str("!");
        for (index, &byte) in name.iter().enumerate() {
            if byte == b'$' || PLAIN[usize::from(byte)] && (index != 0 || !byte.is_ascii_digit()) {
                self.0.push(byte);
            } else {
                self.escape(byte);
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_decimal() {
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for number in (0..20_000).chain((0..100_000_000).step_by(9973)).chain(edges) {
            assert_eq!(Text::default().unsigned(number).0, number.to_string().as_bytes());
        }
        assert_eq!(Text::default().signed(i64::MIN).0, i64::MIN.to_string().as_bytes());
    }

    #[test]
    fn odd_names_are_quoted() {
        assert_eq!(Text::default().name(b"a.1").0, b"a.1");
        assert_eq!(Text::default().name(b"1\"\\\n").0, br#""1\22\\\0A""#);
    }
}
