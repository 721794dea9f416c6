//! The table of types.

use ferropt_ir::load::{self, MAX_NESTING, TypeDepths};
use ferropt_ir::{Symbol, Type, TypeKind};
use rustc_hash::FxHashSet;

use super::operands::{Operands, address_space, int_type, missing, text, unknown_record};
use super::{Tables, for_each_record};
use crate::codes::PLAIN_TYPES;
use crate::codes::types::*;
use crate::stream::Block;
use crate::{Result, beyond_limit, corrupt, newer_than_output};

/// Stands for a type whose record is still to come.
const PENDING: Type = Type::int(0);

impl Tables<'_> {
    pub(super) fn read_types(&mut self, block: Block) -> Result<()> {
        let (cx, mut index) = (self.cx.clone(), self.types.len());
        // Named structs come first, since only they may be used before their records.
        let (mut name, mut names) = (Symbol::EMPTY, FxHashSet::default());
        for_each_record(block, self.info, |code, record| {
            match code {
                COUNT => {}
                NAME => name = cx.symbol(text(&record.operands)),
                OPAQUE | NAMED_STRUCT if !name.is_empty() && !names.insert(name) => {
                    return corrupt("two types have one name");
                }
                OPAQUE | NAMED_STRUCT => self.types.push(cx.named_struct_type(std::mem::take(&mut name))),
                _ => {
                    name = Symbol::EMPTY;
                    self.types.push(PENDING);
                }
            }
            Ok(())
        })?;
        let mut name = Vec::new();
        for_each_record(block, self.info, |code, record| {
            match code {
                COUNT => {}
                BYTE => return newer_than_output("a byte type"),
                NAME => name.clone_from(&record.operands),
                _ => {
                    self.types[index] = self.read_type(code, Operands(&record.operands), self.types[index], &name)?;
                    index += 1;
                }
            }
            Ok(())
        })?;
        let mut depths = TypeDepths::default();
        if !self.types.iter().all(|&ty| depths.is_within_limit(&cx, ty)) {
            return beyond_limit(format!("a type contains itself, or nests over {MAX_NESTING} deep"));
        }
        Ok(())
    }

    /// Types that are defined, and that `is_valid` accepts.
    fn parts(&self, ids: &[u64], is_valid: impl Fn(Type) -> bool) -> Result<Vec<Type>> {
        let part = |&id: &u64| match self.ty(id)? {
            PENDING => missing("a type"),
            ty if is_valid(ty) => Ok(ty),
            _ => corrupt("a type has a part that it cannot have"),
        };
        ids.iter().map(part).collect()
    }

    fn read_type(&self, code: u32, mut operands: Operands, named: Type, name: &[u64]) -> Result<Type> {
        let cx = &self.cx;
        let elements = |kind, ids| self.parts(ids, |ty| load::can_contain(kind, ty));
        Ok(match code {
            INTEGER => int_type(operands.next()?)?,
            POINTER => Type::ptr(address_space(operands.next()?)?),
            TYPED_POINTER => Type::ptr(address_space(operands.next().map(|_| operands.or_zero())?)?),
            X86_MMX => cx.vector_type(Type::I64, 1, false),
            ARRAY => {
                let length = operands.next()?;
                cx.array_type(elements(TypeKind::Array, operands.take(1)?)?[0], length)
            }
            VECTOR => {
                let Ok(length @ 1..) = u32::try_from(operands.next()?) else {
                    return corrupt("a vector has an invalid length");
                };
                cx.vector_type(elements(TypeKind::Vector, operands.take(1)?)?[0], length, operands.or_zero() != 0)
            }
            STRUCT | NAMED_STRUCT => {
                let (packed, fields) = (operands.next()? != 0, elements(TypeKind::Struct, operands.rest())?);
                if code == STRUCT {
                    return Ok(cx.struct_type(&fields, packed));
                }
                cx.set_struct_body(named, &fields, packed);
                named
            }
            OPAQUE => named,
            FUNCTION => {
                let (variadic, result) =
                    (operands.next()? != 0, self.parts(operands.take(1)?, load::can_be_returned)?[0]);
                cx.function_type(
                    result,
                    &self.parts(operands.rest(), |ty| !ty.is_void() && !ty.is_function())?,
                    variadic,
                )
            }
            TARGET => {
                let types = self.parts(operands.counted()?, |_| true)?;
                let ints: Vec<u32> = operands.rest().iter().map(|&int| int as u32).collect();
                cx.target_ext_type(cx.symbol(text(name)), &types, &ints)
            }
            _ => match PLAIN_TYPES.iter().find(|row| row.0 == code) {
                Some(row) => row.1,
                None => return unknown_record(code, "types"),
            },
        })
    }
}
