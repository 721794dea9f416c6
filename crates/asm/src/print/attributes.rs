//! Attributes and calling conventions.

use ferropt_ir::attributes::{
    ALLOC_KIND_NAMES, AllocSize, CaptureParts, Captures, FP_CLASS_NAMES, MemoryKind, Payload, VScaleRange,
    calling_convention,
};
use ferropt_ir::{Attr, AttrSet, Attrs, MemoryEffects};

use super::{Printer, Spelled};

/// The payload of `uwtable(sync)`; the default is asynchronous tables.
const SYNCHRONOUS_TABLES: u64 = 1;

impl Printer<'_> {
    /// A space and the convention, unless it is the default.
    #[inline]
    pub(super) fn calling_convention(&mut self, convention: u16) {
        if convention != calling_convention::C {
            match calling_convention::name(convention) {
                Some(name) => self.out.str(" ").str(name),
                None => self.out.str(" cc").unsigned(convention),
            };
        }
    }

    /// Each attribute of a parameter or result, after a space.
    #[inline]
    pub(super) fn value_attrs(&mut self, set: AttrSet) {
        if !set.is_empty() {
            self.spell_once(Spelled::Attrs(set), |printer| {
                printer.named_attrs(printer.cx.attrs(set), false);
                printer.string_attrs(printer.cx.attrs(set));
            });
        }
    }

    /// A space and the reference to a group of function attributes, unless there are none.
    #[inline]
    pub(super) fn attr_group_reference(&mut self, set: AttrSet) {
        if !set.is_empty() {
            self.out.str(" #").unsigned(self.numbering.attr_group_numbers[&set]);
        }
    }

    pub(super) fn attr_group(&mut self, number: usize, set: AttrSet) {
        self.out.str("attributes #").unsigned(number as u64).str(" = {");
        self.named_attrs(self.cx.attrs(set), true);
        self.string_attrs(self.cx.attrs(set));
        self.out.str(" }\n");
    }

    pub(super) fn attrs_comment(&mut self, set: AttrSet) {
        self.spell_once(Spelled::AttrsComment(set), |printer| {
            let attrs = printer.cx.attrs(set);
            if attrs.iter().next().is_some() {
                printer.out.str("; Function Attrs:");
                printer.named_attrs(attrs, false);
                printer.out.str("\n");
            }
        });
    }

    fn string_attrs(&mut self, attrs: &Attrs) {
        for &(key, value) in attrs.strings() {
            self.out.str(" ").quoted(self.cx.bytes(key));
            if !value.is_empty() {
                self.out.str("=").quoted(self.cx.bytes(value));
            }
        }
    }

    fn named_attrs(&mut self, attrs: &Attrs, in_group: bool) {
        for attr in attrs.iter() {
            self.out.str(" ").str(attr.name());
            match (attr, attrs.payload(attr)) {
                (_, None) => {}
                (Attr::Align | Attr::AlignStack, Some(&Payload::Int(bytes))) if in_group => {
                    self.out.str("=").unsigned(bytes);
                }
                (Attr::Align, Some(&Payload::Int(bytes))) => {
                    self.out.str(" ").unsigned(bytes);
                }
                (Attr::UwTable, Some(&Payload::Int(kind))) => {
                    self.out.str_if(kind == SYNCHRONOUS_TABLES, "(sync)");
                }
                (_, Some(payload)) => {
                    self.out.str("(");
                    self.payload(attr, payload);
                    self.out.str(")");
                }
            }
        }
    }

    fn payload(&mut self, attr: Attr, payload: &Payload) {
        match payload {
            Payload::Int(bits) => self.int_payload(attr, *bits),
            Payload::Type(ty) => self.ty(*ty),
            Payload::Range(lower, upper) => {
                self.out.str("i").unsigned(lower.width()).str(" ");
                self.signed_int(lower);
                self.out.str(", ");
                self.signed_int(upper);
            }
            Payload::RangeList(ranges) => {
                for (index, &(start, end)) in ranges.iter().enumerate() {
                    self.out.comma(index).str("(").signed(start).str(", ").signed(end).str(")");
                }
            }
        }
    }

    fn int_payload(&mut self, attr: Attr, bits: u64) {
        match attr {
            Attr::Memory => self.memory_effects(MemoryEffects::from_bits(bits)),
            Attr::Captures => self.captures(Captures::from_bits(bits)),
            Attr::AllocSize => {
                let size = AllocSize::from_bits(bits);
                self.out.unsigned(size.size_param);
                if let Some(count) = size.count_param {
                    self.out.str(",").unsigned(count);
                }
            }
            Attr::VScaleRange => {
                let range = VScaleRange::from_bits(bits);
                self.out.unsigned(range.min).str(",").unsigned(range.max);
            }
            Attr::AllocKind => {
                let present = ALLOC_KIND_NAMES.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
                self.out.quoted(present.map(|(_, name)| *name).collect::<Vec<_>>().join(",").as_bytes());
            }
            Attr::NoFpClass => {
                let mut rest = bits;
                for (name, class) in FP_CLASS_NAMES {
                    if rest & class == class {
                        self.out.str_if(rest != bits, " ").str(name);
                        rest &= !class;
                    }
                }
            }
            _ => {
                self.out.unsigned(bits);
            }
        }
    }

    fn memory_effects(&mut self, effects: MemoryEffects) {
        let default = effects.get(MemoryKind::Other);
        let mut count = 0;
        if !default.is_none() || effects.is_none() {
            self.out.str(default.name());
            count += 1;
        }
        for kind in MemoryKind::ALL {
            if let Some(name) = kind.name().filter(|_| effects.get(kind) != default) {
                self.out.comma(count).str(name).str(": ").str(effects.get(kind).name());
                count += 1;
            }
        }
    }

    fn captures(&mut self, captures: Captures) {
        let spell = |parts: CaptureParts| parts.names().collect::<Vec<_>>().join(", ");
        let (other, returned) = (captures.other(), captures.returned());
        let shows_other = !other.is_none() || returned.is_none();
        self.out.str_if(shows_other, &spell(other));
        if returned != other {
            self.out.str_if(shows_other, ", ").str("ret: ").str(&spell(returned));
        }
    }
}
