//! A pointer as a root plus a linear sum, so that two pointers from one root can be compared by arithmetic.

use ferropt_ir::{Body, Context, Flags, Inst, Opcode, Value};

use super::object::Object;

/// The most instructions that an index is traced through.
const INDEX_DEPTH: usize = 6;

/// How an index is widened to the width of offsets.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Extension {
    None,
    Signed,
    Unsigned,
}

/// `scale * extend(value)`. An unused term has scale 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub value: Value,
    pub scale: i32,
    pub extension: Extension,
    pub is_non_negative: bool,
}

impl Term {
    const UNUSED: Self = Self { value: Value::NONE, scale: 0, extension: Extension::None, is_non_negative: false };

    #[inline]
    pub fn has_same_variable(&self, other: &Self) -> bool {
        self.value == other.value && self.extension == other.extension
    }
}

/// `root + offset + Σ terms`, somewhere in `object`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub root: Value,
    pub offset: i64,
    pub(super) object: Object,
    /// The used ones come first.
    pub(super) terms: [Term; 2],
    /// Whether the sum holds over the integers, and not only modulo the width of offsets.
    pub(super) is_exact: bool,
    /// The width of offsets, at most 64.
    pub(super) width: u8,
}

impl Address {
    #[inline]
    pub(super) fn opaque(root: Value, object: Object, width: u32) -> Self {
        Self { root, offset: 0, object, terms: [Term::UNUSED; 2], is_exact: true, width: width.min(64) as u8 }
    }

    #[inline]
    pub(super) fn terms(&self) -> &[Term] {
        &self.terms[..usize::from(self.terms[0].scale != 0) + usize::from(self.terms[1].scale != 0)]
    }

    #[inline]
    pub fn has_variable_offset(&self) -> bool {
        self.terms[0].scale != 0
    }

    /// The values that the address is computed from.
    #[inline]
    pub fn variables(&self) -> impl Iterator<Item = Value> {
        std::iter::once(self.root).chain(self.terms().iter().map(|term| term.value))
    }

    /// How many bytes after `self` the other address is, if the two differ by a constant.
    #[inline]
    pub fn distance_to(&self, other: &Self) -> Option<i64> {
        if self.root != other.root {
            return None;
        }
        if self.has_variable_offset() || other.has_variable_offset() {
            let ([a, b], [c, d]) = (&self.terms, &other.terms);
            let same = |x: &Term, y: &Term| x.scale == y.scale && x.has_same_variable(y);
            if !(same(a, c) && same(b, d) || same(a, d) && same(b, c)) {
                return None;
            }
        }
        Some(self.wrap(other.offset.wrapping_sub(self.offset)))
    }

    #[inline]
    pub(super) fn wrap(&self, offset: i64) -> i64 {
        let unused = 64 - u32::from(self.width);
        offset << unused >> unused
    }

    /// The address that a scalar GEP computes from this one; `None` if it does not fit the form.
    pub(super) fn stepped(mut self, body: &Body, gep: Inst) -> Option<Self> {
        let (cx, op) = (body.cx(), body.op(gep));
        self.is_exact &= op.has(Flags::INBOUNDS);
        let mut ty = op.inner_type;
        for (position, &index) in body.operands(gep)[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = cx.as_u64(index)?;
                self.offset = self.offset.checked_add(*cx.field_offsets(ty).get(field as usize)? as i64)?;
                ty = cx.element_type(ty, field)?;
                continue;
            } else if position > 0 {
                ty = cx.element_type(ty, 0).filter(|_| ty.is_array())?;
            }
            if index.as_small_int().is_some_and(|(_, value)| value == 0) {
                continue;
            }
            let width = body.ty(index).int_width()?;
            if width > self.width.into() {
                // The index is truncated, which changes nothing only for a small constant.
                cx.as_i64(index).filter(|&constant| self.wrap(constant) == constant)?;
            }
            let extension = if width < self.width.into() { Extension::Signed } else { Extension::None };
            let scale = i64::try_from(cx.alloc_size(ty)?).ok()?;
            self.add_index(body, index, extension, scale, op.has(Flags::NUW | Flags::NUSW))?;
        }
        Some(self)
    }

    /// Adds `scale * extend(value)`, looking through extensions and arithmetic with constants.
    pub(super) fn add_index(
        &mut self,
        body: &Body,
        mut value: Value,
        mut extension: Extension,
        mut scale: i64,
        mut is_non_negative: bool,
    ) -> Option<()> {
        let cx = body.cx();
        for _ in 0..INDEX_DEPTH {
            let Some(inst) = value.as_inst() else { break };
            let op = body.op(inst);
            match op.opcode {
                Opcode::SExt if extension != Extension::Unsigned => extension = Extension::Signed,
                Opcode::ZExt => {
                    let inner = body.operand(inst, 0).as_inst().map_or(Flags::empty(), |inner| body.flags(inner));
                    let only_unsigned = inner & (Flags::NUW | Flags::NSW) == Flags::NUW;
                    let as_signed = op.has(Flags::NNEG) && !only_unsigned;
                    extension = if as_signed { Extension::Signed } else { Extension::Unsigned };
                    is_non_negative = true;
                }
                Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Mul | Opcode::Shl => {
                    let Some(constant) = extended(cx, body.operand(inst, 1), extension) else { break };
                    let flags = match op.opcode {
                        Opcode::Or if op.has(Flags::DISJOINT) => Flags::NUW | Flags::NSW,
                        Opcode::Or => break,
                        _ => op.flags,
                    };
                    match extension {
                        Extension::None => self.is_exact &= flags.contains(Flags::NSW),
                        Extension::Signed if flags.contains(Flags::NSW) => {}
                        Extension::Unsigned if flags.contains(Flags::NUW) => {}
                        _ => break,
                    }
                    match op.opcode {
                        Opcode::Mul => scale = scale.checked_mul(constant)?,
                        Opcode::Shl if (0..32).contains(&constant) => scale = scale.checked_mul(1 << constant)?,
                        Opcode::Shl => break,
                        Opcode::Sub => self.offset = self.offset.checked_sub(constant.checked_mul(scale)?)?,
                        _ => self.offset = self.offset.checked_add(constant.checked_mul(scale)?)?,
                    }
                    is_non_negative = false;
                }
                _ => break,
            }
            value = body.operand(inst, 0);
        }
        if let Some(constant) = extended(cx, value, extension) {
            self.offset = self.offset.checked_add(constant.checked_mul(scale)?)?;
            return Some(());
        }
        // Each use of `undef` may differ, so it must not cancel against itself.
        if cx.is_undef_or_poison(value) {
            return None;
        }
        self.add_term(Term { value, scale: scale.try_into().ok()?, extension, is_non_negative })
    }

    pub(super) fn add_term(&mut self, term: Term) -> Option<()> {
        if term.scale == 0 {
            return Some(());
        }
        let slot = self.terms.iter_mut().find(|slot| slot.scale == 0 || slot.has_same_variable(&term))?;
        let scale = slot.scale.checked_add(term.scale)?;
        *slot = if scale == 0 { Term::UNUSED } else { Term { scale, ..term } };
        if self.terms[0].scale == 0 {
            self.terms.swap(0, 1);
        }
        Some(())
    }
}

#[inline]
fn extended(cx: &Context, constant: Value, extension: Extension) -> Option<i64> {
    if !constant.is_const() {
        None
    } else if extension == Extension::Unsigned {
        cx.as_u64(constant)?.try_into().ok()
    } else {
        cx.as_i64(constant)
    }
}
