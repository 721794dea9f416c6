//! The lexical layer: a position in the text, and ways to take the token that stands there.
//!
//! There is no token stream. The grammar nearly always knows what may come next, so it asks for just that.

use std::borrow::Cow;

use crate::ParseError;

/// The error is boxed so that a result fits in registers.
pub(super) type Result<T> = std::result::Result<T, Box<ParseError>>;

#[cold]
pub(super) fn error_at<T>(offset: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(ParseError { offset, message: message.into() }))
}

/// Quotes a piece of the input in a message.
pub(super) fn show(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(200)])
}

/// What follows `%`, `@` or `$`, or precedes the colon of a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Name::Number(number) => number.fmt(f),
            Name::Text(text) => show(text).fmt(f),
        }
    }
}

const WORD: u8 = 1;
const NAME: u8 = 2;
const TRIVIA: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD | NAME,
            b'-' | b'$' | b'.' => NAME,
            b' ' | b'\t' | b'\r' | b'\n' | b'\0' | b';' | b'/' => TRIVIA,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn is(class: u8, byte: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

/// What [`Cursor::peek`] returns at the end of the text. Elsewhere this byte is white space.
pub(super) const END: u8 = 0;

/// A position that is at the start of a token, or at the end.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a [u8],
    pub pos: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], pos: usize) -> Self {
        let mut cursor = Cursor { text, pos };
        cursor.advance(0);
        cursor
    }

    /// A cursor at another token of the same text.
    pub fn moved_to(&self, pos: usize) -> Self {
        Cursor { pos, ..*self }
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.pos + distance).copied().unwrap_or(END)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.pos..]
    }

    /// Moves past a token of the given length, and the white space and comments after it.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.pos += length;
        self.pos += usize::from(self.peek() == b' ');
        if is(TRIVIA, self.peek()) {
            self.skip_trivia();
        }
    }

    fn skip_trivia(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\n' | b'\0', ..] => self.pos += 1,
                rest @ [b';', ..] => self.pos += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', rest @ ..] => match memchr::memmem::find(rest, b"*/") {
                    Some(length) => self.pos += length + 4,
                    None => return,
                },
                _ => return,
            }
        }
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        error_at(self.pos, message)
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        match self.rest() {
            [] => self.error(format!("expected {what}, but the input ends")),
            [b'/', b'*', ..] => self.error("this comment is never closed"),
            _ => self.error(format!("expected {what}")),
        }
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected_punctuation(punctuation) }
    }

    #[cold]
    fn expected_punctuation(&self, punctuation: u8) -> Result<()> {
        self.expected(&format!("'{}'", char::from(punctuation)))
    }

    /// Drives a list that `close` ends: whether another item follows. `first` is true before the first item.
    #[inline]
    pub fn next_item(&mut self, first: bool, close: u8) -> Result<bool> {
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(b',') {
            Ok(true)
        } else {
            self.expected(&format!("',' or '{}'", char::from(close)))
        }
    }

    #[inline]
    fn run(&self, start: usize, class: u8) -> &'a [u8] {
        let rest = self.text.get(self.pos + start..).unwrap_or_default();
        &rest[..rest.iter().position(|&byte| !is(class, byte)).unwrap_or(rest.len())]
    }

    /// The keyword that stands here, if any. A label is no keyword.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        let word = self.run(0, WORD);
        if self.ends_word(word.len()) { word } else { &[] }
    }

    #[inline]
    fn ends_word(&self, length: usize) -> bool {
        let next = self.peek_at(length);
        !is(NAME, next) && next != b':'
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.rest().starts_with(word.as_bytes()) && self.ends_word(word.len())
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("'{word}'")) }
    }

    /// Takes the keyword here if `lookup` knows it.
    #[inline]
    pub fn keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = if word.is_empty() { None } else { lookup(word) }?;
        self.advance(word.len());
        Some(found)
    }

    /// As [`Cursor::keyword`], where one must stand.
    pub fn expect_keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        self.keyword(lookup).map_or_else(|| self.expected(what), Ok)
    }

    pub fn eat_ellipsis(&mut self) -> bool {
        let found = self.rest().starts_with(b"...");
        if found {
            self.advance(3);
        }
        found
    }

    /// Takes the given label of a field, and its colon.
    #[inline]
    pub fn eat_field_label(&mut self, label: &str) -> bool {
        let found = self.peek_at(label.len()) == b':' && self.rest().starts_with(label.as_bytes());
        if found {
            self.advance(label.len() + 1);
        }
        found
    }

    /// Takes a word and the colon after it.
    pub fn field_label(&mut self) -> Option<&'a [u8]> {
        let label = self.run(0, WORD);
        let mut after = *self;
        after.advance(label.len());
        (!label.is_empty() && after.eat(b':')).then(|| {
            *self = after;
            label
        })
    }

    /// Takes the label of a block, and its colon.
    pub fn block_label(&mut self) -> Result<Option<Name<'a>>> {
        let start = self.pos;
        let (name, length) = if self.peek() == b'"' {
            let (text, length) = self.quoted(0)?;
            (Name::Text(text), length)
        } else {
            let text = self.run(0, NAME);
            match self.digits(0) {
                (number, length) if length == text.len() => (Name::Number(narrow(start, number)?), length),
                _ => (Name::Text(text.into()), text.len()),
            }
        };
        if length == 0 || self.peek_at(length) != b':' {
            return Ok(None);
        }
        self.advance(length + 1);
        Ok(Some(name))
    }

    /// The decimal number at `start` (`None` if it overflows), and how many digits it has.
    #[inline]
    pub fn digits(&self, start: usize) -> (Option<u64>, usize) {
        let (mut number, mut length) = (0u64, 0);
        while let digit @ 0..=9 = self.peek_at(start + length).wrapping_sub(b'0') {
            number = number.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        if length > 19 {
            let digits = &self.rest()[start..start + length];
            return (str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()), length);
        }
        (Some(number), length)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        match self.digits(0) {
            (_, 0) => self.hexadecimal_u64(),
            (None, _) => self.error("this number does not fit in 64 bits"),
            (Some(number), length) => {
                self.advance(length);
                Ok(number)
            }
        }
    }

    #[cold]
    fn hexadecimal_u64(&mut self) -> Result<u64> {
        let parse = |word: &[u8]| u64::from_str_radix(str::from_utf8(word.strip_prefix(b"u0x")?).ok()?, 16).ok();
        self.expect_keyword("an unsigned integer", parse)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        let start = self.pos;
        narrow(start, Some(self.u64()?))
    }

    pub fn i64(&mut self) -> Result<i64> {
        let start = self.pos;
        let negative = self.peek() == b'-';
        self.pos += usize::from(negative);
        let magnitude = i128::from(self.u64()?);
        let number = if negative { -magnitude } else { magnitude };
        i64::try_from(number).or_else(|_| error_at(start, "this number does not fit in 64 signed bits"))
    }

    /// Takes a sigil and the number after it, as in `!7` or `#7`.
    #[inline]
    pub fn numbered(&mut self) -> Result<u32> {
        let (number, length) = self.digits(1);
        if length == 0 {
            return self.expected("a number after this sign");
        }
        let number = narrow(self.pos, number)?;
        self.advance(1 + length);
        Ok(number)
    }

    /// Takes a sigil and the name after it.
    #[inline]
    pub fn name(&mut self) -> Result<Name<'a>> {
        let (text, length) = match self.peek_at(1) {
            b'0'..=b'9' => return self.numbered().map(Name::Number),
            b'"' => self.quoted(1)?,
            _ => match self.run(1, NAME) {
                [] => return self.expected("a name after this sign"),
                text => (text.into(), text.len()),
            },
        };
        if matches!(&text, Cow::Owned(bytes) if bytes.contains(&0)) {
            return self.error("a name cannot contain a null byte");
        }
        self.advance(1 + length);
        Ok(Name::Text(text))
    }

    /// Whether `!` and a name stand here, rather than a number, string or tuple.
    #[inline]
    pub fn at_metadata_name(&self) -> bool {
        let first = self.peek_at(1);
        self.peek() == b'!' && (first == b'\\' || is(NAME, first) && !first.is_ascii_digit())
    }

    /// Takes `!` and the name after it.
    #[inline]
    pub fn metadata_name(&mut self) -> Cow<'a, [u8]> {
        let mut name = self.run(1, NAME);
        let escaped = self.peek_at(1 + name.len()) == b'\\';
        while self.peek_at(1 + name.len()) == b'\\' {
            name = &self.rest()[1..2 + name.len() + self.run(2 + name.len(), NAME).len()];
        }
        self.advance(1 + name.len());
        if escaped { unescape(name).into() } else { name.into() }
    }

    /// The string whose opening quote is at `start`, and its length with both quotes.
    fn quoted(&self, start: usize) -> Result<(Cow<'a, [u8]>, usize)> {
        let rest = &self.rest()[start + 1..];
        let plain = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
        if rest.get(plain) == Some(&b'"') {
            return Ok((rest[..plain].into(), plain + 2));
        }
        match memchr::memchr(b'"', &rest[plain..]) {
            Some(more) => Ok((unescape(&rest[..plain + more]).into(), plain + more + 2)),
            None => self.error("this string is never closed"),
        }
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return self.expected("a string");
        }
        let (text, length) = self.quoted(0)?;
        self.advance(length);
        Ok(text)
    }

    /// Moves past one token, or one bracketed group, without looking at what it means.
    pub fn skip_item(&mut self) -> Result<()> {
        match self.peek() {
            b'(' => self.skip_group::<b'(', b')'>(),
            b'{' => self.skip_group::<b'{', b'}'>(),
            b'[' => self.skip_group::<b'[', b']'>(),
            b'"' => self.skip_string().map(|()| self.advance(0)),
            END => Ok(()),
            _ => {
                self.advance(self.run(0, NAME).len().max(1));
                Ok(())
            }
        }
    }

    fn skip_string(&mut self) -> Result<()> {
        match memchr::memchr(b'"', &self.rest()[1..]) {
            Some(length) => self.pos += length + 2,
            None => return self.error("this string is never closed"),
        }
        Ok(())
    }

    fn skip_group<const OPEN: u8, const CLOSE: u8>(&mut self) -> Result<()> {
        let start = self.pos;
        let mut depth = 0usize;
        let matters = |byte| (byte == OPEN) | (byte == CLOSE) | (byte == b'"') | (byte == b';') | (byte == b'/');
        while let Some(distance) = find(self.rest(), matters) {
            self.pos += distance;
            match self.peek() {
                b'"' => self.skip_string()?,
                b'/' if self.peek_at(1) != b'*' => self.pos += 1,
                b';' | b'/' => {
                    self.skip_trivia();
                    if self.rest().starts_with(b"/*") {
                        return self.error("this comment is never closed");
                    }
                }
                bracket => {
                    depth = if bracket == OPEN { depth + 1 } else { depth - 1 };
                    self.pos += 1;
                    if depth == 0 {
                        self.advance(0);
                        return Ok(());
                    }
                }
            }
        }
        error_at(start, format!("this '{}' is never closed", char::from(OPEN)))
    }
}

/// The position of the first byte that `matters`. Whole chunks are tested at once, which compiles to vector code.
#[inline]
fn find(text: &[u8], matters: impl Fn(u8) -> bool) -> Option<usize> {
    let (chunks, tail) = text.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        let hits: [u8; 16] = std::array::from_fn(|lane| u8::from(matters(chunk[lane])));
        let hits = u128::from_le_bytes(hits);
        if hits != 0 {
            return Some(index * 16 + hits.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|&byte| matters(byte)).map(|position| chunks.len() * 16 + position)
}

#[inline]
fn narrow(offset: usize, number: Option<u64>) -> Result<u32> {
    match number.map(u32::try_from) {
        Some(Ok(number)) => Ok(number),
        _ => error_at(offset, "this number does not fit in 32 bits"),
    }
}

/// Resolves `\\` and `\XX`. Any other backslash stands for itself.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let hex = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, rest) = match text {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (hex(*high) << 4 | hex(*low), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        text = rest;
    }
}
