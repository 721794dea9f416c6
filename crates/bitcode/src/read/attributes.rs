//! The tables of attribute groups and lists.

use ferropt_ir::attributes::{MemoryKind, Payload, PayloadKind};
use ferropt_ir::upgrade::{self, NewerAttr, OldAttr};
use ferropt_ir::{Align, Attr, AttrSet, Attrs, MemoryEffects, Symbol};
use rustc_hash::FxHashMap;

use super::operands::{Operands, missing, text, unknown_record};
use super::{Tables, for_each_record};
use crate::codes::attribute_form::*;
use crate::codes::{FUNCTION_ATTRIBUTES, MEMORY_VERSION, NEWER_MEMORY_VERSION, attribute};
use crate::stream::Block;
use crate::{Result, beyond_limit, corrupt, newer_than_output, unsupported};

/// A list has a slot for each parameter up to the last with attributes, so the file must not name any it likes.
const MAX_PARAMETER: u64 = 1 << 16;
const UWTABLE_ASYNC: u64 = 2;

impl Tables<'_> {
    pub(super) fn read_attributes<'b>(
        &mut self,
        group_blocks: impl Iterator<Item = Block<'b>>,
        list_blocks: impl Iterator<Item = Block<'b>>,
    ) -> Result<()> {
        // By id: the slot (the function's, the result's, then the parameters') and the set.
        let mut groups = FxHashMap::default();
        for block in group_blocks {
            for_each_record(block, self.info, |code, record| {
                if code != attribute::GROUP {
                    return unknown_record(code, "attribute groups");
                }
                let mut operands = Operands(&record.operands);
                let (id, position) = (operands.next()?, operands.next()?);
                let slot = match position {
                    FUNCTION_ATTRIBUTES => 0,
                    0..=MAX_PARAMETER => position as usize + 1,
                    _ => return beyond_limit(format!("only the first {MAX_PARAMETER} parameters can have attributes")),
                };
                let mut attrs = Attrs::default();
                while !operands.is_empty() {
                    self.read_attribute(&mut operands, &mut attrs, slot == 0)?;
                }
                if self.is_newer {
                    upgrade::keep_lasting_dereferenceability(&mut attrs);
                }
                groups.insert(id, (slot, self.cx.attr_set(attrs)));
                Ok(())
            })?;
        }
        for block in list_blocks {
            for_each_record(block, self.info, |code, record| {
                if code != attribute::LIST {
                    return unknown_record(code, "attribute lists");
                }
                let mut sets = vec![AttrSet::EMPTY; 2];
                for id in &record.operands {
                    let Some(&(slot, set)) = groups.get(id) else { return missing("an attribute group") };
                    sets.resize(sets.len().max(slot + 1), AttrSet::EMPTY);
                    if !std::mem::replace(&mut sets[slot], set).is_empty() {
                        return corrupt("an attribute list has two groups for one position");
                    }
                }
                self.attribute_lists.push(self.cx.attr_list(sets[0], sets[1], &sets[2..]));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn read_attribute(&self, operands: &mut Operands, attrs: &mut Attrs, of_function: bool) -> Result<()> {
        let form = operands.next()?.try_into().unwrap_or(u32::MAX);
        if let KEY | KEY_VALUE = form {
            let key = self.terminated_string(operands)?;
            attrs.set_string(key, if form == KEY { Symbol::EMPTY } else { self.terminated_string(operands)? });
            return Ok(());
        }
        let code = operands.next()?;
        if let Some(old) = OldAttr::from_code(code, of_function).filter(|_| form == FLAG) {
            old.apply(attrs);
            return Ok(());
        }
        if let Some(newer) = newer_attribute(form, code, operands)? {
            newer.apply(&self.cx, attrs);
            return Ok(());
        }
        let Some(attr) = Attr::from_code(code) else { return unsupported(format!("attribute {code} is not known")) };
        match (form, attr.payload()) {
            (FLAG, PayloadKind::Flag) => attrs.add(attr),
            (FLAG, _) if attr == Attr::UwTable => attrs.set_int(attr, UWTABLE_ASYNC),
            (INT, PayloadKind::Int) => match (attr, operands.next()?) {
                (Attr::Memory, bits) => attrs.set_int(attr, memory_effects(bits)?.bits()),
                (Attr::Align | Attr::AlignStack, bytes) if Align::new(bytes).is_none() => {
                    return corrupt("an alignment is invalid");
                }
                (_, bits) => attrs.set_int(attr, bits),
            },
            (TYPE, PayloadKind::Type) => attrs.set_type(attr, self.ty(operands.next()?)?),
            (RANGE, PayloadKind::Range) => {
                let (lower, upper) = operands.width().and_then(|width| operands.range(width))?;
                attrs.set_range(lower, upper);
            }
            (RANGE_LIST, PayloadKind::RangeList) => {
                let (count, width) = (operands.next()?, operands.width()?);
                attrs.set(
                    attr,
                    Payload::RangeList((0..count).map(|_| operands.offset_range(width)).collect::<Result<_>>()?),
                );
            }
            _ => return unsupported(format!("attribute '{}' has a form that is not known", attr.name())),
        }
        Ok(())
    }

    fn terminated_string(&self, operands: &mut Operands) -> Result<Symbol> {
        let length = operands.0.iter().take_while(|&&character| character != 0).count();
        let characters = &operands.take(length as u64 + 1)?[..length];
        if characters.iter().any(|&character| character > u8::MAX.into()) {
            return corrupt("a character of an attribute is no byte");
        }
        Ok(self.cx.symbol(text(characters)))
    }
}

fn newer_attribute(form: u32, code: u64, operands: &mut Operands) -> Result<Option<NewerAttr>> {
    use crate::codes::newer_attribute::*;
    Ok(Some(match (form, code.try_into()) {
        (FLAG, Ok(FLATTEN)) => NewerAttr::Flatten,
        (FLAG, Ok(NO_OUTLINE)) => NewerAttr::NoOutline,
        (FLAG, Ok(NO_IPA)) => return newer_than_output("the attribute 'noipa'"),
        (INT, Ok(DEAD_ON_RETURN)) => NewerAttr::DeadOnReturn(Some(operands.next()?).filter(|&bytes| bytes != u64::MAX)),
        (INT, Ok(DENORMALS)) => {
            let modes = operands.next()? as u8;
            NewerAttr::Denormals { general: modes & 15, single: modes >> 4 }
        }
        _ => return Ok(None),
    }))
}

fn memory_effects(code: u64) -> Result<MemoryEffects> {
    let effects = MemoryEffects::from_bits(code);
    if code == effects.bits() {
        // There were three kinds of memory; the last, which stood where `errno` now does, included it.
        return Ok(effects.with(MemoryKind::Other, effects.get(MemoryKind::Errno)));
    }
    match code ^ effects.bits() {
        MEMORY_VERSION | NEWER_MEMORY_VERSION => Ok(effects),
        _ => unsupported("a kind of memory is not known"),
    }
}
