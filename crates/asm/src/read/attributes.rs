//! Attributes and calling conventions.

use ferropt_ir::attributes::{
    ALLOC_KIND_NAMES, AllocSize, CaptureParts, Captures, FP_CLASS_NAMES, MemoryKind, ModRef, Payload, PayloadKind,
    VScaleRange, calling_convention,
};
use ferropt_ir::upgrade::{DENORMAL_MODES, NewerAttr, OldAttr};
use ferropt_ir::{Align, Attr, AttrSet, Attrs, MemoryEffects, Symbol};

use super::Parser;
use super::cursor::{Result, error_at, show};

const MAX_KNOWN_SPELLING: usize = 256;
const UWTABLE_SYNC: u64 = 1;
const UWTABLE_ASYNC: u64 = 2;

impl Parser<'_, '_> {
    /// The attributes of a parameter or a result.
    #[inline]
    pub fn value_attributes(&mut self) -> Result<AttrSet> {
        if !matches!(self.peek(), b'a'..=b'z' | b'"') {
            return Ok(AttrSet::EMPTY);
        }
        // Few spellings differ. The name that follows one is not part of it, but ends what the parser may look at.
        let ahead = &self.rest()[..self.rest().len().min(MAX_KNOWN_SPELLING)];
        let spelling = memchr::memchr3(b'%', b'@', b'\n', ahead).map(|length| &ahead[..=length]);
        if let Some(&(set, length)) = spelling.and_then(|spelling| self.known_attributes.get(spelling)) {
            self.pos += length;
            return Ok(set);
        }
        let (start, mut attrs) = (self.pos, Attrs::default());
        while self.attribute(&mut attrs, false)? {}
        let (set, length) = (self.cx.attr_set(attrs), self.pos - start);
        if let Some(spelling) = spelling.filter(|spelling| length < spelling.len() && !spelling.contains(&b'"')) {
            self.known_attributes.insert(spelling, (set, length));
        }
        Ok(set)
    }

    /// The attributes of a function, a call or a variable, with those of the groups that they name.
    pub fn function_attributes(&mut self) -> Result<AttrSet> {
        let (mut attrs, mut groups) = (Attrs::default(), AttrSet::EMPTY);
        loop {
            if self.peek() == b'#' && self.peek_at(1).is_ascii_digit() {
                // LLVM takes a group that is not defined for an empty one.
                let group = self.symbols.attribute_groups.numbered(self.numbered()?).unwrap_or_default();
                attrs.merge(self.cx.attrs(std::mem::replace(&mut groups, group)));
            } else if !self.attribute(&mut attrs, true)? {
                break;
            }
        }
        if attrs.is_empty() {
            return Ok(groups);
        }
        attrs.merge(self.cx.attrs(groups));
        Ok(self.cx.attr_set(attrs))
    }

    pub fn attribute_group(&mut self, earlier: AttrSet) -> Result<AttrSet> {
        let mut attrs = self.cx.attrs(earlier).clone();
        self.expect(b'{')?;
        while self.attribute(&mut attrs, true)? {}
        if !self.eat(b'}') {
            return self.expected("an attribute or '}'");
        }
        Ok(self.cx.attr_set(attrs))
    }

    /// Adds the attribute that stands here, if one does.
    fn attribute(&mut self, attrs: &mut Attrs, of_function: bool) -> Result<bool> {
        if self.peek() == b'"' {
            let before = self.cursor;
            let key = self.symbol()?;
            if self.peek() == b':' {
                self.cursor = before;
                return Ok(false);
            }
            let value = if self.eat(b'=') { self.symbol()? } else { Symbol::EMPTY };
            if [key, value].iter().any(|&text| self.cx.bytes(text).contains(&0)) {
                self.cursor = before;
                return self.error("an attribute cannot hold a zero byte, which would end it in bitcode");
            }
            attrs.set_string(key, value);
            return Ok(true);
        }
        let word = self.peek_word();
        if word.is_empty() {
            return Ok(false);
        }
        if let Some(old) = OldAttr::from_name(word, of_function) {
            self.advance(word.len());
            old.apply(attrs);
            return Ok(true);
        }
        let Some(attr) = Attr::from_name(word).filter(|&attr| attr != Attr::DeadOnReturn) else {
            return Ok(self.newer_attribute(word)?.inspect(|newer| newer.apply(self.cx, attrs)).is_some());
        };
        self.advance(word.len());
        match attr.payload() {
            PayloadKind::Flag => attrs.add(attr),
            PayloadKind::Int => match self.int_payload(attr)? {
                0 if matches!(attr, Attr::Dereferenceable | Attr::DereferenceableOrNull | Attr::NoFpClass) => {
                    return self.error(format!("'{}' cannot be zero", attr.name()));
                }
                bits => attrs.set_int(attr, bits),
            },
            PayloadKind::Type => attrs.set_type(attr, self.parenthesized(Self::ty)?),
            PayloadKind::Range => attrs.set(attr, self.parenthesized(Self::range)?),
            PayloadKind::RangeList => attrs.set(attr, self.range_list()?),
        }
        Ok(true)
    }

    /// Takes the attribute that starts with `word`, if LLVM 23 added or extended it.
    fn newer_attribute(&mut self, word: &[u8]) -> Result<Option<NewerAttr>> {
        let rest: fn(&mut Self) -> Result<NewerAttr> = match word {
            b"flatten" => |_| Ok(NewerAttr::Flatten),
            b"nooutline" => |_| Ok(NewerAttr::NoOutline),
            b"denormal_fpenv" => |parser| parser.parenthesized(Self::denormal_environment),
            b"dead_on_return" => |parser| {
                let bytes = (parser.peek() == b'(').then(|| parser.parenthesized(|parser| parser.u64()));
                bytes.transpose().map(NewerAttr::DeadOnReturn)
            },
            b"noipa" => return self.error("LLVM 22 cannot express 'noipa'"),
            _ => return Ok(None),
        };
        self.advance(word.len());
        rest(self).map(Some)
    }

    fn denormal_environment(&mut self) -> Result<NewerAttr> {
        if self.eat_field_label("float") {
            return Ok(NewerAttr::Denormals { general: 0, single: self.denormal_modes()? });
        }
        let general = self.denormal_modes()?;
        let has_single = self.eat(b',') && self.eat_field_label("float");
        Ok(NewerAttr::Denormals { general, single: if has_single { self.denormal_modes()? } else { general } })
    }

    fn denormal_modes(&mut self) -> Result<u8> {
        let code = |word: &[u8]| DENORMAL_MODES.iter().position(|mode| mode.0.as_bytes() == word);
        let results = self.expect_keyword("a mode of denormals", code)?;
        let operands = if self.eat(b'|') { self.expect_keyword("a mode of denormals", code)? } else { results };
        Ok((results | operands << 2) as u8)
    }

    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let start = self.pos;
        let bytes = if self.peek() == b'(' { self.parenthesized(|parser| parser.u64())? } else { self.u64()? };
        Align::new(bytes).map_or_else(|| error_at(start, "an alignment is a power of two, up to 2^32"), Ok)
    }

    fn int_payload(&mut self, attr: Attr) -> Result<u64> {
        match attr {
            Attr::Align | Attr::AlignStack => {
                self.eat(b'=');
                return self.alignment().map(Align::bytes);
            }
            Attr::UwTable if self.peek() != b'(' => return Ok(UWTABLE_ASYNC),
            _ => {}
        }
        self.parenthesized(|parser| match attr {
            Attr::UwTable if parser.eat_word("sync") => Ok(UWTABLE_SYNC),
            Attr::UwTable => parser.expect_word("async").map(|()| UWTABLE_ASYNC),
            Attr::AllocSize => {
                let (size_param, count_param) = parser.one_or_two_numbers()?;
                Ok(AllocSize { size_param, count_param }.bits())
            }
            Attr::VScaleRange => {
                let (min, max) = parser.one_or_two_numbers()?;
                Ok(VScaleRange { min, max: max.unwrap_or(min) }.bits())
            }
            Attr::AllocKind => parser.alloc_kind(),
            Attr::Memory => parser.memory_effects().map(MemoryEffects::bits),
            Attr::Captures => parser.captures().map(Captures::bits),
            Attr::NoFpClass if !parser.peek().is_ascii_digit() => {
                let class = |word: &[u8]| FP_CLASS_NAMES.iter().find(|row| row.0.as_bytes() == word).map(|row| row.1);
                let mut bits = 0;
                while parser.peek() != b')' {
                    bits |= parser.expect_keyword("a class of floats", class)?;
                }
                Ok(bits)
            }
            _ => parser.u64(),
        })
    }

    fn one_or_two_numbers(&mut self) -> Result<(u32, Option<u32>)> {
        Ok((self.u32()?, if self.eat(b',') { Some(self.u32()?) } else { None }))
    }

    fn alloc_kind(&mut self) -> Result<u64> {
        let start = self.pos;
        self.string()?.split(|&byte| byte == b',').try_fold(0, |bits, word| {
            match ALLOC_KIND_NAMES.iter().position(|name| name.as_bytes() == word) {
                Some(bit) => Ok(bits | 1 << bit),
                None => error_at(start, format!("'{}' is not a kind of allocation", show(word))),
            }
        })
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        let (mut effects, mut named_a_kind) = (MemoryEffects::NONE, false);
        loop {
            let start = self.pos;
            let label = self.field_label();
            let access = self.expect_keyword("'none', 'read', 'write' or 'readwrite'", ModRef::from_name)?;
            effects = match label.map(MemoryKind::from_name) {
                Some(Some(kind)) => effects.with(kind, access),
                Some(None) if label == Some(b"target_mem") => {
                    effects.with(MemoryKind::Target0, access).with(MemoryKind::Target1, access)
                }
                Some(None) => return error_at(start, "this is not a kind of memory"),
                None if named_a_kind => return error_at(start, "the default access must come first"),
                None => MemoryEffects::all(access),
            };
            named_a_kind |= label.is_some();
            if !self.eat(b',') {
                return Ok(effects);
            }
        }
    }

    fn captures(&mut self) -> Result<Captures> {
        let (mut other, mut returned) = (CaptureParts::NONE, None);
        loop {
            if returned.is_none() && self.eat_field_label("ret") {
                returned = Some(CaptureParts::NONE);
            }
            let parts = self.expect_keyword("a part of a pointer, or 'none'", CaptureParts::from_name)?;
            *returned.as_mut().unwrap_or(&mut other) |= parts;
            if !self.eat(b',') {
                return Ok(Captures::new(other, returned.unwrap_or(other)));
            }
        }
    }

    fn range(&mut self) -> Result<Payload> {
        let start = self.pos;
        let Some(width) = self.ty()?.int_width() else { return error_at(start, "a range has an integer type") };
        let lower = self.wide_integer(width)?;
        self.expect(b',')?;
        let upper = self.wide_integer(width)?;
        if lower == upper && !lower.is_zero() {
            return error_at(start, "the bounds of a range can be equal only if they are zero");
        }
        Ok(Payload::Range(lower, upper))
    }

    fn range_list(&mut self) -> Result<Payload> {
        let mut ranges: Vec<(i64, i64)> = Vec::new();
        self.expect(b'(')?;
        while self.next_item(ranges.is_empty(), b')')? {
            let start = self.pos;
            let (lower, upper) = self.signed_pair()?;
            if lower >= upper || ranges.last().is_some_and(|last| last.1 >= lower) {
                return error_at(start, "these ranges must be in order, apart, and not empty");
            }
            ranges.push((lower, upper));
        }
        Ok(Payload::RangeList(ranges.into()))
    }

    /// `(a, b)`
    pub fn signed_pair(&mut self) -> Result<(i64, i64)> {
        self.parenthesized(|parser| Ok((parser.i64()?, parser.expect(b',').and_then(|()| parser.i64())?)))
    }

    /// The convention that stands here, or else C's.
    pub fn calling_convention(&mut self) -> Result<u16> {
        let start = self.pos;
        let word = self.peek_word();
        let number = match word {
            [b'c', b'c', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
                self.advance(2);
                u16::try_from(self.u64()?).ok().filter(|&number| number <= calling_convention::MAX)
            }
            b"riscv_vls_cc" => {
                self.advance(word.len());
                let length = if self.peek() == b'(' { self.parenthesized(|parser| parser.u64())? } else { 128 };
                calling_convention::from_name(format!("riscv_vls_cc({length})").as_bytes())
            }
            _ if word.ends_with(b"cc") || word.contains(&b'_') => {
                return Ok(self.keyword(calling_convention::from_name).unwrap_or(calling_convention::C));
            }
            _ => Some(calling_convention::C),
        };
        number.map_or_else(|| error_at(start, "there is no such calling convention"), Ok)
    }
}
