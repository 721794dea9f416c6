//! Constants and constant expressions.

use ferropt_ir::{
    ApInt, Const, ConstExpr, Context, Flags, GlobalId, InlineAsm, Op, Opcode, Type, TypeKind, Value, fold, load,
    upgrade,
};
use smallvec::SmallVec;

use super::cursor::{Name, Result, error_at};
use super::operations::opcode_named;
use super::{BlockReference, Parser};

impl Parser<'_, '_> {
    pub fn typed_constant(&mut self) -> Result<(Value, Type)> {
        let ty = self.value_type()?;
        Ok((self.constant(ty)?, ty))
    }

    /// A constant of the given type.
    #[inline]
    pub fn constant(&mut self, ty: Type) -> Result<Value> {
        match self.peek() {
            b'0'..=b'9' | b'-' | b'+' => self.number(ty),
            b'@' => self.global(ty).map(Value::from),
            _ => self.nested(|parser| parser.spelt_constant(ty)),
        }
    }

    pub fn mismatch<T>(&self, offset: usize, what: &str, ty: Type) -> Result<T> {
        error_at(offset, format!("{what} cannot have type '{}'", self.type_name(ty)))
    }

    #[inline]
    fn number(&mut self, ty: Type) -> Result<Value> {
        if let Some(width) = ty.int_width() {
            let negative = self.peek() == b'-';
            if let (Some(magnitude), length @ 1..=18) = self.digits(negative.into())
                && !matches!(self.peek_at(usize::from(negative) + length), b'.' | b'x')
            {
                self.advance(usize::from(negative) + length);
                return Ok(self.cx.int(ty, if negative { -(magnitude as i64) } else { magnitude as i64 }));
            }
            return self.wide_integer(width).map(|int| self.cx.ap_int(ty, int));
        }
        match ty.float_kind() {
            Some(kind) => self.float(kind).map(|bits| self.cx.float(ty, bits)),
            None => self.mismatch(self.pos, "a number", ty),
        }
    }

    /// An integer in any spelling, wrapped to `width`.
    pub fn wide_integer(&mut self, width: u32) -> Result<ApInt> {
        let start = self.pos;
        if let [sign @ (b'u' | b's'), b'0', b'x', digits @ ..] = self.peek_word() {
            self.word();
            let value = ApInt::parse_radix(width.max(load::literal_width(digits.len())), digits, 16);
            let Some(value) = value else { return error_at(start, "expected hexadecimal digits") };
            // The leading one is the sign.
            let value = value.zext_or_trunc(value.active_bits().max(1));
            return Ok(if *sign == b's' { value.sext_or_trunc(width) } else { value.zext_or_trunc(width) });
        }
        let sign = usize::from(self.peek() == b'-');
        let length = sign + self.digits(sign).1;
        if length > load::MAX_LITERAL_DIGITS {
            return self.error(format!("an integer is spelt with at most {} digits", load::MAX_LITERAL_DIGITS));
        }
        match ApInt::parse_decimal(width, &self.rest()[..length]) {
            Some(value) if !matches!(self.peek_at(length), b'.' | b'x') => {
                self.advance(length);
                Ok(value)
            }
            _ => self.expected("an integer"),
        }
    }

    /// `@name`, used as a value of type `ty`.
    pub fn global(&mut self, ty: Type) -> Result<GlobalId> {
        let start = self.pos;
        let global = self.untyped_global()?;
        if !self.symbols.headers_are_read {
            self.notes.global_uses.push((global, ty, start));
        } else if self.cx.const_type(global.into()) != ty {
            return self.mismatch(start, "this global", ty);
        }
        Ok(global)
    }

    fn untyped_global(&mut self) -> Result<GlobalId> {
        let start = self.pos;
        if self.peek() != b'@' {
            return self.expected("the name of a global");
        }
        let name = self.name()?;
        self.symbols.globals.get(&name).map_or_else(|| error_at(start, format!("use of undefined value '@{name}'")), Ok)
    }

    fn spelt_constant(&mut self, ty: Type) -> Result<Value> {
        let (cx, start) = (self.cx, self.pos);
        match self.peek() {
            b'[' | b'{' | b'<' => return self.aggregate(ty),
            b'c' if self.peek_at(1) == b'"' => {
                self.advance(1);
                let bytes = self.string()?;
                if ty != cx.array_type(Type::I8, bytes.len() as u64) {
                    return self.mismatch(start, &format!("a string of {} bytes", bytes.len()), ty);
                }
                return Ok(cx.data(ty, &bytes));
            }
            b'u' | b's' | b'f' if self.rest()[1..].starts_with(b"0x") => return self.number(ty),
            _ => {}
        }
        let has_values = !matches!(ty, Type::LABEL | Type::METADATA);
        let word = self.word();
        let value = match word {
            b"null" => ty.is_ptr().then(|| cx.zero(ty)),
            b"true" | b"false" => (ty == Type::I1).then_some(Value::bool(word == b"true")),
            b"poison" => has_values.then(|| cx.poison(ty)),
            b"undef" => has_values.then(|| cx.undef(ty)),
            b"zeroinitializer" => has_values.then(|| cx.zero(ty)),
            b"none" => (ty == Type::TOKEN).then(|| cx.zero(ty)),
            b"splat" => {
                let (lane, lane_type) = self.parenthesized(Self::typed_constant)?;
                (ty.is_vector() && cx.scalar_type(ty) == lane_type).then(|| cx.splat(ty, lane))
            }
            b"blockaddress" => Some(self.parenthesized(|parser| parser.block_address(ty))?),
            b"dso_local_equivalent" => Some(cx.intern_constant(Const::DsoLocalEquivalent(self.global(ty)?.into()))),
            b"no_cfi" => Some(cx.intern_constant(Const::NoCfi(self.global(ty)?.into()))),
            b"ptrauth" => self.pointer_authentication(ty)?,
            _ => {
                self.pos = start;
                let (value, actual) = self.expression()?;
                (actual == ty).then_some(value)
            }
        };
        value.map_or_else(|| self.mismatch(start, "this constant", ty), Ok)
    }

    fn aggregate(&mut self, ty: Type) -> Result<Value> {
        let (cx, start) = (self.cx, self.pos);
        let packed = self.open_struct();
        let (fits, close) = match packed {
            Some(packed) => (cx.struct_body(ty).is_some_and(|body| body.1 == packed), b'}'),
            None if self.eat(b'[') => (ty.is_array(), b']'),
            None => (self.eat(b'<') && ty.kind() == TypeKind::Vector, b'>'),
        };
        if !fits {
            return self.mismatch(start, "this kind of aggregate", ty);
        }
        let mut elements = SmallVec::<Value, 16>::new();
        while self.next_item(elements.is_empty(), close)? {
            let offset = self.pos;
            let (element, element_type) = self.typed_constant()?;
            if cx.element_type(ty, elements.len() as u64).is_some_and(|expected| expected != element_type) {
                return self.mismatch(offset, "this element", element_type);
            }
            elements.push(element);
        }
        if packed == Some(true) {
            self.expect(b'>')?;
        }
        if cx.element_count(ty) != Some(elements.len() as u64) {
            return self.mismatch(start, &format!("an aggregate of {} elements", elements.len()), ty);
        }
        // LLVM gives `[]` this meaning; it has no bits either way.
        Ok(if ty.is_array() && elements.is_empty() { cx.poison(ty) } else { cx.aggregate(ty, &elements) })
    }

    fn block_address(&mut self, ty: Type) -> Result<Value> {
        let function = self.global(ty)?;
        self.expect(b',')?;
        let offset = self.pos;
        if self.peek() != b'%' {
            return self.expected("the name of a block");
        }
        let (label, number) = match self.name()? {
            Name::Text(name) => (self.cx.symbol(name), None),
            Name::Number(number) => (load::numbered_label(self.cx, number.into()), Some(number)),
        };
        self.notes.block_references.push(BlockReference { function, label, number, offset });
        Ok(self.cx.intern_constant(Const::BlockAddress { function: function.into(), label }))
    }

    fn pointer_authentication(&mut self, ty: Type) -> Result<Option<Value>> {
        let (operands, types) = self.constant_list()?;
        let fits = types.first() == Some(&ty);
        Ok(load::pointer_authentication(self.cx, &operands, &types).filter(|_| fits))
    }

    /// `(T a, T b, ...)`
    fn constant_list(&mut self) -> Result<(Vec<Value>, Vec<Type>)> {
        self.expect(b'(')?;
        self.rest_of_constant_list()
    }

    fn rest_of_constant_list(&mut self) -> Result<(Vec<Value>, Vec<Type>)> {
        let mut list = (Vec::new(), Vec::new());
        while self.next_item(list.0.is_empty(), b')')? {
            list.extend([self.typed_constant()?]);
        }
        Ok(list)
    }

    /// A constant expression, and its type.
    pub fn expression(&mut self) -> Result<(Value, Type)> {
        let (cx, start) = (self.cx, self.pos);
        let opcode = self.expect_keyword("a value", |word| opcode_named(word).filter(|opcode| opcode.is_pure()))?;
        let mut op = Op::new(opcode, Type::VOID).with_flags(self.flags(opcode));
        let mut in_range = None;
        if opcode.is_compare() {
            op = op.with_pred(self.predicate(opcode)?);
        }
        let (operands, types) = if opcode.is_cast() {
            self.expect(b'(')?;
            let (operand, from) = self.typed_constant()?;
            self.expect_word("to")?;
            op.ty = self.value_type()?;
            self.expect(b')')?;
            (vec![operand], vec![from])
        } else if opcode == Opcode::Gep {
            if self.eat_word("inrange") {
                in_range = Some(self.signed_pair()?);
            }
            self.expect(b'(')?;
            op.inner_type = self.ty()?;
            self.expect(b',')?;
            self.rest_of_constant_list()?
        } else {
            self.constant_list()?
        };
        let Some(ty) = load::expression_type(cx, op, &operands, &types) else {
            return error_at(start, format!("these are not valid operands of '{}'", opcode.name()));
        };
        op.ty = ty;
        if opcode == Opcode::BitCast && types[0] == ty {
            return Ok((operands[0], ty));
        }
        if upgrade::is_removed_expression(opcode) {
            let removed = || {
                error_at(
                    start,
                    format!("'{}' constant expressions are supported only where they fold to a number", opcode.name()),
                )
            };
            return fold_to_number(cx, op, &operands).map_or_else(removed, |value| Ok((value, ty)));
        }
        op.flags -= Flags::FAST;
        Ok((cx.intern_constant(Const::Expr(Box::new(ConstExpr { op, operands: operands.into(), in_range }))), ty))
    }

    /// What follows `asm`. The function type is known only after the arguments.
    pub fn inline_asm(&mut self) -> Result<InlineAsm> {
        let [side_effects, align_stack, intel_dialect, unwinds] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| self.eat_word(word));
        let text = self.symbol()?;
        self.expect(b',')?;
        let constraints = self.symbol()?;
        let function_type = Type::VOID;
        Ok(InlineAsm { function_type, text, constraints, side_effects, align_stack, intel_dialect, unwinds })
    }
}

/// The value of an expression that is made of numbers alone.
fn fold_to_number(cx: &Context, op: Op, operands: &[Value]) -> Option<Value> {
    let is_plain = |value: &Value| value.as_global().is_none() && cx.const_operands(*value).is_empty();
    let number = |&value: &Value| match cx.constant(value) {
        Some(Const::Expr(expr)) => fold_to_number(cx, expr.op, &expr.operands),
        Some(Const::Aggregate(..) | Const::Splat(..)) => cx.const_operands(value).iter().all(is_plain).then_some(value),
        _ => Some(value).filter(is_plain),
    };
    let operands = operands.iter().map(number).collect::<Option<Vec<_>>>()?;
    ferropt_verify::is_well_typed(cx, op, &operands)
        .then(|| fold::fold(cx, op, &operands))?
        .filter(|&value| cx.as_expr(value).is_none())
}
