//! The attributes at one position.

use super::table::{Merging, Subject};
use super::{AllocSize, Attr, Captures, MemoryEffects, ModRef, PayloadKind, VScaleRange};
use crate::{ApInt, Context, Symbol, Type, TypeData};

/// What an attribute carries besides its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Payload {
    /// As bitcode encodes it; alignments are in bytes.
    Int(u64),
    Type(Type),
    /// From the first bound up to but excluding the second, wrapping around.
    Range(ApInt, ApInt),
    /// Sorted, disjoint, half-open ranges of byte offsets.
    RangeList(Box<[(i64, i64)]>),
}

/// The attributes of a function, of its result or of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attrs {
    /// One bit for each [`Attr`] that is present.
    pub(super) present: u128,
    /// A copy of the payload of `memory`, which is asked for at every call.
    memory: MemoryEffects,
    /// Sorted by attribute.
    payloads: Vec<(Attr, Payload)>,
    /// Keys and values; once interned, sorted by the text of the key.
    strings: Vec<(Symbol, Symbol)>,
}

impl Default for Attrs {
    fn default() -> Self {
        Self { present: 0, memory: MemoryEffects::UNKNOWN, payloads: Vec::new(), strings: Vec::new() }
    }
}

/// Collects attributes that have no payload.
impl FromIterator<Attr> for Attrs {
    fn from_iter<I: IntoIterator<Item = Attr>>(flags: I) -> Self {
        let mut attrs = Self::default();
        flags.into_iter().for_each(|attr| attrs.add(attr));
        attrs
    }
}

#[inline]
fn mask(attrs: &[Attr]) -> u128 {
    attrs.iter().fold(0, |mask, attr| mask | attr.bit())
}

impl Attrs {
    /// Breaking one of these is undefined behaviour at once.
    pub const UB_IMPLYING: &[Attr] = &[Attr::NoUndef, Attr::Dereferenceable, Attr::DereferenceableOrNull];
    /// Breaking one of these makes the value poison.
    pub const POISON_GENERATING: &[Attr] = &[Attr::NonNull, Attr::Align, Attr::Range, Attr::NoFpClass];
    /// With one of these, the argument is the memory that the pointer points to.
    pub const PASSED_IN_MEMORY: &[Attr] = &[Attr::ByVal, Attr::InAlloca, Attr::Preallocated];

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.present == 0 && self.strings.is_empty()
    }

    #[inline]
    pub fn has(&self, attr: Attr) -> bool {
        self.present & attr.bit() != 0
    }

    #[inline]
    pub fn has_any(&self, attrs: &[Attr]) -> bool {
        self.present & mask(attrs) != 0
    }

    /// The named attributes, in the order in which they are printed.
    pub fn iter(&self) -> impl Iterator<Item = Attr> + use<> {
        let mut rest = self.present;
        std::iter::from_fn(move || {
            let attr = Attr::ALL.get(rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(*attr)
        })
    }

    #[inline]
    pub fn payload(&self, attr: Attr) -> Option<&Payload> {
        if !self.has(attr) {
            return None;
        }
        self.payloads.iter().find(|entry| entry.0 == attr).map(|entry| &entry.1)
    }

    #[inline]
    pub fn int(&self, attr: Attr) -> Option<u64> {
        if let Payload::Int(value) = self.payload(attr)? { Some(*value) } else { None }
    }

    #[inline]
    pub fn ty(&self, attr: Attr) -> Option<Type> {
        if let Payload::Type(ty) = self.payload(attr)? { Some(*ty) } else { None }
    }

    /// Every type that an attribute names.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.payloads.iter().filter_map(|entry| if let Payload::Type(ty) = entry.1 { Some(ty) } else { None })
    }

    /// The lower bound of `range`, and its excluded upper bound.
    #[inline]
    pub fn range(&self) -> Option<(&ApInt, &ApInt)> {
        if let Payload::Range(lower, upper) = self.payload(Attr::Range)? { Some((lower, upper)) } else { None }
    }

    pub fn initializes(&self) -> &[(i64, i64)] {
        if let Some(Payload::RangeList(ranges)) = self.payload(Attr::Initializes) { ranges } else { &[] }
    }

    /// [`MemoryEffects::UNKNOWN`] when absent.
    #[inline]
    pub fn memory(&self) -> MemoryEffects {
        self.memory
    }

    /// [`Captures::ALL`] when absent.
    #[inline]
    pub fn captures(&self) -> Captures {
        self.int(Attr::Captures).map_or(Captures::ALL, Captures::from_bits)
    }

    /// What `readnone`, `readonly` and `writeonly` allow through a pointer parameter.
    #[inline]
    pub fn pointer_access(&self) -> ModRef {
        let unless = |attr, access| if self.has_any(&[Attr::ReadNone, attr]) { ModRef::NONE } else { access };
        unless(Attr::WriteOnly, ModRef::READ) | unless(Attr::ReadOnly, ModRef::WRITE)
    }

    pub fn alloc_size(&self) -> Option<AllocSize> {
        self.int(Attr::AllocSize).map(AllocSize::from_bits)
    }

    pub fn vscale_range(&self) -> Option<VScaleRange> {
        self.int(Attr::VScaleRange).map(VScaleRange::from_bits)
    }

    /// The value of a string attribute: [`Symbol::EMPTY`] if it has only a key.
    pub fn string(&self, key: Symbol) -> Option<Symbol> {
        self.strings.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// As [`Self::string`], for a key that is not interned.
    pub fn string_named<'cx>(&self, cx: &'cx Context, key: &str) -> Option<&'cx [u8]> {
        self.strings.iter().find(|entry| cx.bytes(entry.0) == key.as_bytes()).map(|entry| cx.bytes(entry.1))
    }

    pub fn strings(&self) -> &[(Symbol, Symbol)] {
        &self.strings
    }

    /// Adds an attribute that has no payload.
    pub fn add(&mut self, attr: Attr) {
        debug_assert_eq!(attr.payload(), PayloadKind::Flag, "{attr:?} needs a payload");
        self.present |= attr.bit();
    }

    /// Adds an attribute, or replaces its payload.
    pub fn set(&mut self, attr: Attr, payload: Payload) {
        if let (Attr::Memory, Payload::Int(bits)) = (attr, &payload) {
            self.memory = MemoryEffects::from_bits(*bits);
        }
        self.present |= attr.bit();
        match self.payloads.binary_search_by_key(&attr, |entry| entry.0) {
            Ok(index) => self.payloads[index].1 = payload,
            Err(index) => self.payloads.insert(index, (attr, payload)),
        }
    }

    pub fn set_int(&mut self, attr: Attr, value: u64) {
        self.set(attr, Payload::Int(value));
    }

    pub fn set_type(&mut self, attr: Attr, ty: Type) {
        self.set(attr, Payload::Type(ty));
    }

    pub fn set_range(&mut self, lower: ApInt, upper: ApInt) {
        self.set(Attr::Range, Payload::Range(lower, upper));
    }

    /// Unknown effects remove the attribute.
    pub fn set_memory(&mut self, effects: MemoryEffects) {
        match effects {
            MemoryEffects::UNKNOWN => self.remove(Attr::Memory),
            _ => self.set_int(Attr::Memory, effects.bits()),
        }
    }

    /// Capturing everything removes the attribute.
    pub fn set_captures(&mut self, captures: Captures) {
        match captures {
            Captures::ALL => self.remove(Attr::Captures),
            _ => self.set_int(Attr::Captures, captures.bits()),
        }
    }

    pub fn set_string(&mut self, key: Symbol, value: Symbol) {
        match self.strings.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => entry.1 = value,
            None => self.strings.push((key, value)),
        }
    }

    pub fn remove(&mut self, attr: Attr) {
        self.remove_all(&[attr]);
    }

    pub fn remove_all(&mut self, attrs: &[Attr]) {
        let present = self.present & !mask(attrs);
        self.present = present;
        self.payloads.retain(|entry| present & entry.0.bit() != 0);
        if !self.has(Attr::Memory) {
            self.memory = MemoryEffects::UNKNOWN;
        }
    }

    pub fn remove_string(&mut self, key: Symbol) {
        self.strings.retain(|entry| entry.0 != key);
    }

    /// Keeps the named attributes that `keep` accepts, and all string attributes.
    pub fn retain(&mut self, mut keep: impl FnMut(Attr) -> bool) {
        self.iter().filter(|&attr| !keep(attr)).for_each(|attr| self.remove(attr));
    }

    /// Adds everything of `other`, whose payloads win.
    pub fn merge(&mut self, other: &Self) {
        self.present |= other.present;
        other.payloads.iter().for_each(|(attr, payload)| self.set(*attr, payload.clone()));
        other.strings.iter().for_each(|&(key, value)| self.set_string(key, value));
    }

    /// What both interned sets promise, or `None` if they differ in something that is more than a promise.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        // The alignment of a `byval` copy is part of the calling convention.
        let exact = |attr: Attr| attr.merging() == Merging::Exact || attr == Attr::Align && self.has(Attr::ByVal);
        let differs = |attr| self.has(attr) != other.has(attr) || self.payload(attr) != other.payload(attr);
        if self.strings != other.strings || self.iter().chain(other.iter()).any(|attr| exact(attr) && differs(attr)) {
            return None;
        }
        let mut common = self.clone();
        for attr in self.iter().filter(|&attr| differs(attr)) {
            match (attr, self.int(attr), other.int(attr)) {
                (Attr::Memory, ..) => common.set_memory(self.memory | other.memory),
                (Attr::Captures, ..) => common.set_captures(self.captures() | other.captures()),
                (Attr::NoFpClass, Some(a), Some(b)) if a & b != 0 => common.set_int(attr, a & b),
                (Attr::Align | Attr::Dereferenceable | Attr::DereferenceableOrNull, Some(a), Some(b)) => {
                    common.set_int(attr, a.min(b));
                }
                _ => common.remove(attr),
            }
        }
        Some(common)
    }

    /// The attributes that cannot describe a parameter or result of type `ty`.
    pub fn unfit<'a>(&'a self, cx: &'a Context, ty: Type) -> impl Iterator<Item = Attr> + 'a {
        self.iter().filter(move |&attr| match attr.subject() {
            Subject::Any => attr == Attr::NoUndef && ty == Type::VOID,
            Subject::Integer => !ty.is_int(),
            Subject::Integers => self.range().map(|range| range.0.width()) != cx.scalar_type(ty).int_width(),
            Subject::Pointer => !ty.is_ptr(),
            Subject::Pointers => !cx.scalar_type(ty).is_ptr(),
            Subject::Floats => !cx.is_made_of_floats(ty),
        })
    }

    pub fn remove_unfit(&mut self, cx: &Context, ty: Type) {
        let unfit: Vec<Attr> = self.unfit(cx, ty).collect();
        self.remove_all(&unfit);
    }

    pub(super) fn sort_strings(&mut self, cx: &Context) {
        self.strings.sort_by_key(|entry| cx.bytes(entry.0));
    }
}

impl Context {
    /// Whether values of this type can have `nofpclass` and fast-math flags.
    pub fn is_made_of_floats(&self, mut ty: Type) -> bool {
        if let Some(TypeData::Struct { fields, .. }) = self.type_data(ty) {
            return fields.first().is_some_and(|&first| {
                self.scalar_type(first).is_float() && fields.iter().all(|&field| field == first)
            });
        }
        while let Some(&TypeData::Array { element, .. }) = self.type_data(ty) {
            ty = element;
        }
        self.scalar_type(ty).is_float()
    }
}
