//! Instructions other than calls. Each parser adds the operands to the draft and returns the operation.

use ferropt_ir::{Align, Flags, Op, Opcode, Ordering, RmwOp, TailKind, Type, load};
use smallvec::SmallVec;

use super::cursor::{Result, error_at};
use super::function::FunctionParser;
use super::one_of;
use super::operations::opcode_named;

impl FunctionParser<'_, '_> {
    /// `None` if it turned out to be a debug record.
    #[inline]
    pub fn instruction(&mut self) -> Result<Option<Op>> {
        let start = self.pos;
        let Some(opcode) = self.keyword(opcode_named) else {
            let tail = self.expect_keyword("an instruction", one_of(TailKind::ALL, TailKind::name))?;
            self.expect_word("call")?;
            return Ok(self.call(Opcode::Call)?.map(|op| op.with_tail_kind(tail)));
        };
        Ok(Some(match opcode {
            Opcode::Load => self.load()?,
            Opcode::Store => self.store()?,
            Opcode::Alloca => self.alloca()?,
            Opcode::Phi => self.phi()?,
            _ if opcode.is_call() => return self.call(opcode),
            _ if opcode.is_pure() => self.pure(opcode, start)?,
            Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => self.atomic(opcode)?,
            Opcode::VaArg => {
                self.typed_operand()?;
                self.expect(b',')?;
                Op::new(opcode, self.operand_type()?)
            }
            Opcode::Ret | Opcode::Br | Opcode::Switch | Opcode::IndirectBr | Opcode::Unreachable => {
                self.branch(opcode)?
            }
            _ => self.exception_handling(opcode)?,
        }))
    }

    #[inline]
    pub fn operand(&mut self, ty: Type) -> Result<()> {
        self.value(ty).map(|value| self.draft.operand(value))
    }

    #[inline]
    pub fn typed_operand(&mut self) -> Result<Type> {
        let ty = self.operand_type()?;
        self.operand(ty).map(|()| ty)
    }

    #[inline]
    fn next_typed_operand(&mut self) -> Result<Type> {
        self.expect(b',')?;
        self.typed_operand()
    }

    /// `label %name`
    #[inline]
    pub fn block_operand(&mut self) -> Result<()> {
        self.expect_word("label")?;
        self.operand(Type::LABEL)
    }

    /// `[item, ...]`
    pub fn bracketed(&mut self, item: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(b'[')?;
        let mut first = true;
        while self.next_item(std::mem::take(&mut first), b']')? {
            item(self)?;
        }
        Ok(())
    }

    /// Takes a comma unless an attachment follows it.
    #[inline]
    fn more_follows(&mut self) -> bool {
        let mut ahead = self.cursor;
        let follows = ahead.eat(b',') && ahead.peek() != b'!';
        if follows {
            self.cursor = ahead;
        }
        follows
    }

    #[inline]
    fn flag(&mut self, word: &str, flag: Flags) -> Flags {
        if self.eat_word(word) { flag } else { Flags::empty() }
    }

    fn pure(&mut self, opcode: Opcode, start: usize) -> Result<Op> {
        let mut op = Op::new(opcode, Type::VOID).with_flags(self.flags(opcode));
        if opcode == Opcode::Gep {
            op.inner_type = self.ty()?;
            self.expect(b',')?;
        } else if opcode.is_compare() {
            op = op.with_pred(self.predicate(opcode)?);
        }
        let first = self.typed_operand()?;
        let mut types: SmallVec<Type, 8> = [first].into();
        if opcode.is_binary() || opcode.is_compare() {
            self.expect(b',')?;
            self.operand(first)?;
            types.push(first);
        } else if opcode.is_cast() {
            self.expect_word("to")?;
            op.ty = self.operand_type()?;
        } else if matches!(opcode, Opcode::ExtractValue | Opcode::InsertValue) {
            if opcode == Opcode::InsertValue {
                types.push(self.next_typed_operand()?);
            }
            while self.more_follows() {
                let index = self.u32()?;
                self.draft.operand(self.parser.cx.uint(Type::I32, index.into()));
            }
        } else {
            while self.more_follows() {
                types.push(self.typed_operand()?);
            }
        }
        let Some(ty) = load::expression_type(self.parser.cx, op, self.draft.pending_operands(), &types) else {
            return error_at(start, format!("these are not valid operands of '{}'", opcode.name()));
        };
        op.ty = ty;
        Ok(op)
    }

    fn phi(&mut self) -> Result<Op> {
        let flags = self.flags(Opcode::Phi);
        let ty = self.operand_type()?;
        let mut more = self.peek() == b'[';
        while more {
            self.expect(b'[')?;
            self.operand(ty)?;
            self.expect(b',')?;
            self.operand(Type::LABEL)?;
            self.expect(b']')?;
            more = self.more_follows();
        }
        Ok(Op::new(Opcode::Phi, ty).with_flags(flags))
    }

    fn branch(&mut self, mut opcode: Opcode) -> Result<Op> {
        match opcode {
            Opcode::Ret => {
                let mut ahead = self.cursor;
                if ahead.eat_word("void") && ahead.peek() != b'(' {
                    self.cursor = ahead
                } else {
                    _ = self.typed_operand()?
                }
            }
            Opcode::Br if self.at_word("label") => self.block_operand()?,
            Opcode::Br => {
                opcode = Opcode::CondBr;
                self.typed_operand()?;
                for _ in 0..2 {
                    self.expect(b',')?;
                    self.block_operand()?;
                }
            }
            Opcode::Switch => {
                self.typed_operand()?;
                self.expect(b',')?;
                self.block_operand()?;
                self.expect(b'[')?;
                while !self.eat(b']') {
                    let (case, _) = self.typed_constant()?;
                    self.draft.operand(case);
                    self.expect(b',')?;
                    self.block_operand()?;
                }
            }
            Opcode::IndirectBr => {
                self.typed_operand()?;
                self.expect(b',')?;
                self.bracketed(Self::block_operand)?;
            }
            _ => {}
        }
        Ok(Op::new(opcode, Type::VOID))
    }

    fn exception_handling(&mut self, opcode: Opcode) -> Result<Op> {
        let mut op = Op::new(opcode, Type::VOID);
        match opcode {
            Opcode::Resume => _ = self.typed_operand()?,
            Opcode::LandingPad => {
                op.ty = self.operand_type()?;
                op.flags = self.flag("cleanup", Flags::CLEANUP);
                while let word @ (b"catch" | b"filter") = self.peek_word() {
                    self.word();
                    let (start, (clause, ty)) = (self.pos, self.typed_constant()?);
                    if ty.is_array() != (word == b"filter") {
                        return self.mismatch(start, "this clause", ty);
                    }
                    self.draft.operand(clause);
                }
            }
            Opcode::CleanupRet | Opcode::CatchRet => {
                self.expect_word("from")?;
                self.operand(Type::TOKEN)?;
                if opcode == Opcode::CatchRet {
                    self.expect_word("to")?;
                    self.block_operand()?;
                } else {
                    self.unwind_target()?;
                }
            }
            _ => {
                op.ty = Type::TOKEN;
                self.expect_word("within")?;
                self.operand(Type::TOKEN)?;
                if opcode != Opcode::CatchSwitch {
                    self.bracketed(|parser| parser.value_type().and_then(|ty| parser.argument(ty)))?;
                } else {
                    self.bracketed(Self::block_operand)?;
                    op.flags.set(Flags::UNWINDS, self.unwind_target()?);
                }
            }
        }
        Ok(op)
    }

    /// Returns whether it is a block rather than the caller.
    fn unwind_target(&mut self) -> Result<bool> {
        self.expect_word("unwind")?;
        if self.eat_word("to") {
            self.expect_word("caller").map(|()| false)
        } else {
            self.block_operand().map(|()| true)
        }
    }

    /// `, align N`
    #[inline]
    fn stated_alignment(&mut self) -> Result<Option<Align>> {
        if !self.more_follows() {
            return Ok(None);
        }
        self.expect_word("align")?;
        self.alignment().map(Some)
    }

    fn alloca(&mut self) -> Result<Op> {
        let cx = self.cx;
        let flags = self.flag("inalloca", Flags::IN_ALLOCA) | self.flag("swifterror", Flags::SWIFT_ERROR);
        let allocated = self.operand_type()?;
        let (mut align, mut space) = (None, 0);
        while self.more_follows() {
            if self.eat_word("align") {
                align = Some(self.alignment()?);
            } else if let Some(stated) = self.address_space()? {
                space = stated;
            } else if self.draft.pending_operands().is_empty() {
                self.typed_operand()?;
            } else {
                return self.expected("'align' or 'addrspace'");
            }
        }
        if self.draft.pending_operands().is_empty() {
            self.draft.operand(cx.int(Type::I32, 1));
        }
        Ok(Op::alloca(allocated, Type::ptr(space), align.unwrap_or_else(|| cx.preferred_align(allocated)))
            .with_flags(flags))
    }

    #[inline]
    fn load(&mut self) -> Result<Op> {
        let (is_atomic, flags) = (self.eat_word("atomic"), self.flag("volatile", Flags::VOLATILE));
        let ty = self.operand_type()?;
        self.next_typed_operand()?;
        self.rest_of_access(Op::new(Opcode::Load, ty).with_flags(flags), is_atomic, ty)
    }

    #[inline]
    fn store(&mut self) -> Result<Op> {
        let (is_atomic, flags) = (self.eat_word("atomic"), self.flag("volatile", Flags::VOLATILE));
        let ty = self.typed_operand()?;
        self.next_typed_operand()?;
        self.rest_of_access(Op::new(Opcode::Store, Type::VOID).with_flags(flags), is_atomic, ty)
    }

    #[inline]
    fn rest_of_access(&mut self, mut op: Op, is_atomic: bool, ty: Type) -> Result<Op> {
        if is_atomic {
            op = self.scope_and_ordering(op)?;
        }
        match self.stated_alignment()? {
            Some(align) => Ok(op.with_align(align)),
            None if is_atomic => self.expected("the alignment of this atomic access"),
            None => Ok(op.with_align(self.cx.abi_align(ty))),
        }
    }

    fn scope_and_ordering(&mut self, mut op: Op) -> Result<Op> {
        if self.eat_word("syncscope") {
            op = op.with_sync_scope(self.parenthesized(|parser| parser.symbol())?);
        }
        self.ordering().map(|ordering| op.with_ordering(ordering))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.expect_keyword("an atomic ordering", one_of(Ordering::ALL, Ordering::name))
    }

    fn atomic(&mut self, opcode: Opcode) -> Result<Op> {
        let mut op = Op::new(opcode, Type::VOID);
        if opcode == Opcode::Fence {
            return self.scope_and_ordering(op);
        }
        if opcode == Opcode::CmpXchg {
            op.flags = self.flag("weak", Flags::WEAK);
        }
        op.flags |= self.flag("volatile", Flags::VOLATILE);
        if opcode == Opcode::AtomicRmw {
            op = op.with_rmw_op(self.expect_keyword("an atomic operation", one_of(RmwOp::ALL, RmwOp::name))?);
        }
        self.typed_operand()?;
        let ty = self.next_typed_operand()?;
        if opcode == Opcode::CmpXchg {
            self.next_typed_operand()?;
            op = self.scope_and_ordering(op)?.with_failure_ordering(self.ordering()?);
            op.ty = self.cx.struct_type(&[ty, Type::I1], false);
        } else {
            op = self.scope_and_ordering(op)?;
            op.ty = ty;
        }
        Ok(op.with_align(self.stated_alignment()?.unwrap_or_else(|| load::atomic_alignment(self.cx, ty))))
    }
}
