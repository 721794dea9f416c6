//! `call`, `invoke` and `callbr`.

use ferropt_ir::load::DebugOperand;
use ferropt_ir::{AttrSet, Bundle, Const, InlineAsm, Op, Opcode, Type, Value, upgrade};
use smallvec::SmallVec;

use super::cursor::{Name, Result, error_at};
use super::function::{DebugOperands, FunctionParser};

/// What a call calls. Two kinds need the function type, which may be known only after the arguments.
enum Callee {
    Value(Value),
    Asm(InlineAsm),
    UndeclaredIntrinsic(Vec<u8>),
}

impl FunctionParser<'_, '_> {
    /// `None` for the call of a debug intrinsic, which becomes a record.
    pub fn call(&mut self, opcode: Opcode) -> Result<Option<Op>> {
        let cx = self.cx;
        let flags = self.flags(opcode);
        let convention = self.calling_convention()?;
        let result_attrs = self.value_attributes()?;
        let space = self.address_space()?.unwrap_or(cx.data_layout().program_space);
        let (type_offset, stated_type) = (self.pos, self.ty()?);
        let mut ahead = self.cursor;
        if opcode == Opcode::Call
            && self.rest().starts_with(b"@llvm.dbg.")
            && let Name::Text(name) = ahead.name()?
            && let Some(kind) = upgrade::debug_intrinsic_kind(&name)
        {
            self.cursor = ahead;
            return self.debug_intrinsic(kind).map(|()| None);
        }
        let callee = self.callee(Type::ptr(space))?;
        self.draft.operand(Value::NONE);

        let (mut types, mut attrs) = (SmallVec::<Type, 8>::new(), SmallVec::<AttrSet, 8>::new());
        self.expect(b'(')?;
        while self.next_item(types.is_empty(), b')')? {
            // A `musttail` call passes on the caller's variable arguments.
            if self.eat_ellipsis() {
                self.expect(b')')?;
                break;
            }
            let ty = self.value_type()?;
            types.push(ty);
            attrs.push(self.value_attributes()?);
            self.argument(ty)?;
        }
        let function_type = match callee {
            _ if stated_type.is_function() => stated_type,
            Callee::Value(value) if let Some(ty) = self.declared_type(value, stated_type, &types) => ty,
            _ => self.checked_function_type(stated_type, &types, false, type_offset)?,
        };
        self.draft.pending_operands()[0] = match callee {
            Callee::Value(value) => value,
            Callee::Asm(asm) => cx.intern_constant(Const::InlineAsm(Box::new(InlineAsm { function_type, ..asm }))),
            Callee::UndeclaredIntrinsic(name) => {
                let callee = upgrade::declare_implicitly(self.globals, &name, function_type);
                self.notes.implicit_calls.push(upgrade::ImplicitCall { callee, name, offset: type_offset });
                callee.into()
            }
        };
        let attrs = self.function_attributes().map(|own| cx.attr_list(own, result_attrs, &attrs))?;
        if self.peek() == b'[' {
            self.bundles()?;
        }
        if opcode != Opcode::Call {
            self.expect_word("to")?;
            self.block_operand()?;
            if opcode == Opcode::Invoke {
                self.expect_word("unwind")?;
                self.block_operand()?;
            } else {
                self.bracketed(Self::block_operand)?;
            }
        }
        let mut op = Op::call(function_type, cx.signature(function_type).0);
        op.opcode = opcode;
        Ok(Some(op.with_flags(flags).with_calling_convention(convention).with_attrs(attrs)))
    }

    /// The callee's own type if it is the one that the call implies, which spares a look-up in the shared table.
    fn declared_type(&self, callee: Value, result: Type, params: &[Type]) -> Option<Type> {
        let ty = self.globals[callee.as_global()?].value_type;
        (ty.is_function() && self.cx.signature(ty) == (result, params, false)).then_some(ty)
    }

    fn callee(&mut self, ty: Type) -> Result<Callee> {
        if self.eat_word("asm") {
            return self.inline_asm().map(Callee::Asm);
        }
        let mut ahead = self.cursor;
        self.value(ty).map(Callee::Value).or_else(|error| match (ahead.peek(), ahead.name()) {
            (b'@', Ok(Name::Text(name)))
                if name.starts_with(b"llvm.") && self.symbols.globals.get(&Name::Text(name.clone())).is_none() =>
            {
                self.cursor = ahead;
                Ok(Callee::UndeclaredIntrinsic(name.into_owned()))
            }
            _ => Err(error),
        })
    }

    /// An operand of the given type, which may be `metadata`.
    #[inline]
    pub fn argument(&mut self, ty: Type) -> Result<()> {
        let start = self.pos;
        match ty {
            Type::LABEL => self.mismatch(start, "an argument", ty),
            Type::METADATA => {
                let md = match self.debug_operand()? {
                    DebugOperand::Metadata(md) => md,
                    DebugOperand::Value(value) if value.is_const() => self.cx.md_value(value),
                    _ => return error_at(start, "only debug records and intrinsics can name local values as metadata"),
                };
                self.draft.operand(Value::metadata(md));
                Ok(())
            }
            _ => self.operand(ty),
        }
    }

    fn bundles(&mut self) -> Result<()> {
        let mut bundles = Vec::new();
        self.expect(b'[')?;
        while bundles.is_empty() || self.next_item(false, b']')? {
            let mut bundle = Bundle { tag: self.symbol()?, len: 0 };
            self.expect(b'(')?;
            while self.next_item(bundle.len == 0, b')')? {
                self.value_type().and_then(|ty| self.argument(ty))?;
                bundle.len += 1;
            }
            bundles.push(bundle);
        }
        self.draft.bundles(&bundles);
        Ok(())
    }

    /// What follows the name in `call void @llvm.dbg.value(...)`.
    fn debug_intrinsic(&mut self, kind: &[u8]) -> Result<()> {
        let mut operands = DebugOperands::new();
        self.expect(b'(')?;
        while self.next_item(operands.is_empty(), b')')? {
            self.eat_word("metadata");
            operands.push(self.debug_operand()?);
        }
        self.function_attributes()?;
        let loc = self.attachments(None)?;
        self.add_record(kind, &operands, loc);
        Ok(())
    }
}
