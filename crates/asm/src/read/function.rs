//! The body of a function: its blocks, its local names and its debug records.

use std::ops::{Deref, DerefMut};

use ferropt_ir::body::Draft;
use ferropt_ir::load::{self, DebugOperand};
use ferropt_ir::{Block, Body, DebugLoc, Globals, Inst, MdKind, Type, Value};
use smallvec::SmallVec;

use super::cursor::{END, Name, Result, error_at};
use super::scope::Scope;
use super::{Definition, Numbering, Parser};

/// The blocks that have numbers instead of names, in increasing order.
pub(super) type NumberedBlocks = Vec<(u32, Block)>;

pub(super) type DebugOperands = SmallVec<DebugOperand, 6>;

/// Reads one body after another.
pub(super) struct FunctionParser<'a, 'm> {
    pub parser: Parser<'a, 'm>,
    pub globals: &'m Globals,
    pub draft: Draft,
    /// Values and blocks, with their types. One that is only used so far is a forward reference.
    locals: Scope<'a, (Value, Type)>,
    /// For each forward reference, its value (`Value::NONE` until it is defined) and the offset of its first use.
    forwards: Vec<(Value, usize)>,
    numbers: Numbering,
}

impl<'a, 'm> Deref for FunctionParser<'a, 'm> {
    type Target = Parser<'a, 'm>;

    #[inline]
    fn deref(&self) -> &Parser<'a, 'm> {
        &self.parser
    }
}

impl DerefMut for FunctionParser<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.parser
    }
}

impl<'a, 'm> FunctionParser<'a, 'm> {
    pub fn new(parser: Parser<'a, 'm>, globals: &'m Globals) -> Self {
        let (locals, numbers) = Default::default();
        FunctionParser { parser, globals, draft: Draft::default(), locals, forwards: Vec::new(), numbers }
    }

    pub fn body(&mut self, definition: &Definition<'a>) -> Result<(Box<Body>, NumberedBlocks)> {
        let params = self.cx.signature(self.globals[definition.id].value_type).1;
        self.draft.start(params);
        self.locals.clear();
        self.forwards.clear();
        self.numbers = Numbering::default();
        for (index, ((name, offset), &ty)) in definition.start.params.iter().zip(params).enumerate() {
            self.define(name.clone(), Value::arg(index), ty, *offset)?;
        }
        self.pos = definition.start.offset;
        self.expect(b'{')?;
        let mut numbered_blocks = NumberedBlocks::new();
        loop {
            let (offset, label, block) = (self.pos, self.block_label()?, self.draft.current_block());
            numbered_blocks
                .extend(self.define(label, block.into(), Type::LABEL, offset)?.map(|number| (number, block)));
            while self.draft.current_block() == block {
                self.statement()?;
            }
            // The order of use lists means nothing here.
            if self.at_word("uselistorder") {
                while !matches!(self.peek(), b'}' | END) {
                    self.skip_item()?;
                }
            }
            if self.eat(b'}') {
                break;
            }
        }
        if self.pos != definition.end {
            return self.expected("a top-level entity");
        }
        if let Some(&(_, offset)) = self.forwards.iter().find(|forward| forward.0 == Value::NONE) {
            return error_at(offset, format!("use of undefined value '%{}'", self.moved_to(offset).name()?));
        }
        match self.draft.finish(self.globals.cx(), |number| self.forwards[number].0) {
            Ok(body) => Ok((body, numbered_blocks)),
            Err(error) => error_at(definition.start.offset, error.to_string()),
        }
    }

    /// Returns the number that it has, unless it has a name.
    #[inline]
    fn define(&mut self, name: Option<Name<'a>>, value: Value, ty: Type, offset: usize) -> Result<Option<u32>> {
        let name = self.numbers.assign(name, offset)?;
        let number = match &name {
            Name::Number(number) => Some(*number),
            Name::Text(text) => {
                self.draft.set_name(value, self.parser.cx.symbol(text));
                None
            }
        };
        if let Some((earlier, earlier_type)) = self.locals.insert(name, (value, ty)) {
            let Some(forward) = self.draft.as_forward_reference(earlier) else {
                return error_at(offset, "this name is defined twice");
            };
            if earlier_type != ty {
                return self.wrong_type(self.forwards[forward].1, ty, earlier_type);
            }
            self.forwards[forward].0 = value;
        }
        Ok(number)
    }

    #[cold]
    fn wrong_type<T>(&self, offset: usize, actual: Type, expected: Type) -> Result<T> {
        let (name, actual, expected) =
            (self.moved_to(offset).name()?, self.type_name(actual), self.type_name(expected));
        error_at(offset, format!("'%{name}' has type '{actual}', but '{expected}' is expected"))
    }

    /// A local value or a constant of the given type.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.peek() != b'%' {
            return self.constant(ty);
        }
        let (offset, name) = (self.pos, self.name()?);
        match self.locals.get(&name) {
            Some((value, actual)) if actual == ty => Ok(value),
            Some((_, actual)) => self.wrong_type(offset, actual, ty),
            None => {
                let forward = self.draft.forward_reference(self.forwards.len());
                self.forwards.push((Value::NONE, offset));
                self.locals.insert(name, (forward, ty));
                Ok(forward)
            }
        }
    }

    /// The type of an operand that is neither a block nor metadata.
    #[inline]
    pub fn operand_type(&mut self) -> Result<Type> {
        let start = self.pos;
        match self.value_type()? {
            ty @ (Type::LABEL | Type::METADATA) => self.mismatch(start, "this operand", ty),
            ty => Ok(ty),
        }
    }

    /// An instruction or a debug record.
    #[inline]
    fn statement(&mut self) -> Result<()> {
        let offset = self.pos;
        let name = match self.peek() {
            b'%' => {
                let name = self.name()?;
                self.expect(b'=')?;
                Some(name)
            }
            b'#' => return self.debug_record(),
            _ => None,
        };
        let Some(op) = self.instruction()? else { return Ok(()) };
        let inst = self.draft.push(op);
        if !op.ty.is_void() {
            self.define(name, inst.into(), op.ty, offset)?;
        } else if name.is_some() {
            return error_at(offset, "an instruction without a result cannot have a name");
        }
        self.attachments(Some(inst)).map(drop)
    }

    /// Returns the location among them.
    #[inline]
    pub fn attachments(&mut self, inst: Option<Inst>) -> Result<DebugLoc> {
        let mut loc = DebugLoc::NONE;
        while self.eat(b',') {
            match self.attachment_kind()? {
                MdKind::DBG => {
                    loc = self.location()?;
                    inst.inspect(|&inst| self.draft.set_loc(inst, loc));
                }
                kind => {
                    let node = self.node()?;
                    inst.inspect(|&inst| self.draft.attach(self.parser.cx, inst, kind, node));
                }
            }
        }
        Ok(loc)
    }

    fn debug_record(&mut self) -> Result<()> {
        let start = self.pos;
        self.pos += 1;
        let kind = self.word().strip_prefix(b"dbg_").unwrap_or_default();
        let count = match kind {
            b"label" => 1,
            b"value" | b"declare" | b"declare_value" => 3,
            b"assign" => 6,
            _ => return error_at(start, "expected a debug record, such as '#dbg_value'"),
        };
        self.expect(b'(')?;
        let mut operands = DebugOperands::new();
        for _ in 0..count {
            operands.push(self.debug_operand()?);
            self.expect(b',')?;
        }
        let loc = self.location()?;
        self.add_record(kind, &operands, loc);
        self.expect(b')')
    }

    pub fn add_record(&mut self, kind: &[u8], operands: &[DebugOperand], loc: DebugLoc) {
        match load::debug_record(self.cx, kind, operands, loc) {
            Some(record) => self.draft.record(self.draft.next_inst(), record),
            None => self.notes.has_invalid_debug_info = true,
        }
    }

    /// Metadata that may name local values.
    pub fn debug_operand(&mut self) -> Result<DebugOperand> {
        const LIST: &[u8] = b"!DIArgList";
        let typed_value = |parser: &mut Self| parser.operand_type().and_then(|ty| parser.value(ty));
        if self.rest().starts_with(LIST) {
            self.advance(LIST.len());
            self.expect(b'(')?;
            let mut values = SmallVec::new();
            while self.next_item(values.is_empty(), b')')? {
                values.push(typed_value(self)?);
            }
            Ok(DebugOperand::List(values))
        } else if self.peek() == b'!' || self.at_word("distinct") {
            self.metadata().map(DebugOperand::Metadata)
        } else {
            typed_value(self).map(DebugOperand::Value)
        }
    }
}
