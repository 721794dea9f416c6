//! Types.

use ferropt_ir::{FloatKind, Symbol, Type, TypeKind, load};
use smallvec::SmallVec;

use super::cursor::{Result, error_at};
use super::{Parser, one_of};

type Types = SmallVec<Type, 8>;

impl Parser<'_, '_> {
    /// Any type, `void` included.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let (ty, length) = match self.rest() {
            [b'p', b't', b'r', b' ' | b',', ..] => (Type::PTR, 3),
            [b'i', b'3', b'2', b' ' | b',', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', b' ' | b',', ..] => (Type::I64, 3),
            [b'i', b'8', b' ' | b',', ..] => (Type::I8, 2),
            [b'i', b'1', b' ' | b',', ..] => (Type::I1, 2),
            _ => return self.any_type(),
        };
        let start = self.pos;
        self.advance(length);
        if matches!(self.peek(), b'*' | b'(') || self.at_word("addrspace") {
            self.pos = start;
            return self.any_type();
        }
        Ok(ty)
    }

    /// A type that a value can have.
    #[inline]
    pub fn value_type(&mut self) -> Result<Type> {
        let start = self.pos;
        match self.ty()? {
            ty if ty.is_void() || ty.is_function() => error_at(start, "no value has this type"),
            ty => Ok(ty),
        }
    }

    fn any_type(&mut self) -> Result<Type> {
        self.nested(|parser| {
            let start = parser.pos;
            let mut ty = parser.base_type()?;
            loop {
                ty = match parser.peek() {
                    b'(' => parser.function_type(ty, start)?,
                    b'*' => parser.typed_pointer(ty, 0)?,
                    b'a' => match parser.address_space()? {
                        Some(space) => parser.typed_pointer(ty, space)?,
                        None => return Ok(ty),
                    },
                    _ => return Ok(ty),
                };
            }
        })
    }

    fn typed_pointer(&mut self, pointee: Type, address_space: u32) -> Result<Type> {
        if matches!(pointee, Type::VOID | Type::LABEL | Type::METADATA) {
            return self.error("there are no pointers to this type; use 'ptr'");
        }
        self.expect(b'*').map(|()| Type::ptr(address_space))
    }

    fn base_type(&mut self) -> Result<Type> {
        let start = self.pos;
        match self.peek() {
            b'%' => {
                let name = self.name()?;
                let undefined = || error_at(start, format!("use of undefined type '%{name}'"));
                return self.symbols.types.get(&name).map_or_else(undefined, Ok);
            }
            b'[' => return self.array_type(),
            b'{' | b'<' => {
                return match self.struct_body()? {
                    Some((fields, packed)) => Ok(self.cx.struct_type(&fields, packed)),
                    None => self.vector_type(),
                };
            }
            b'i' => {
                if let (width, length @ 1..) = self.digits(1) {
                    let Some(ty) = width.and_then(load::int_type) else {
                        return self.error(format!("an integer has from 1 to {} bits", Type::MAX_INT_WIDTH));
                    };
                    self.advance(1 + length);
                    return Ok(ty);
                }
            }
            _ => {}
        }
        Ok(match self.word() {
            b"ptr" => {
                let ty = Type::ptr(self.address_space()?.unwrap_or(0));
                return if self.peek() == b'*' { self.error("'ptr*' is invalid; use 'ptr'") } else { Ok(ty) };
            }
            b"void" => Type::VOID,
            b"label" => Type::LABEL,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            b"x86_amx" => Type::X86_AMX,
            b"x86_mmx" => self.cx.vector_type(Type::I64, 1, false),
            b"target" => self.target_type()?,
            word => match one_of(&FloatKind::ALL, FloatKind::name)(word) {
                Some(kind) => Type::float(kind),
                None => return self.moved_to(start).expected("a type"),
            },
        })
    }

    /// `addrspace(N)`, if it stands here.
    pub fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.expect(b'(')?;
        let start = self.pos;
        let layout = self.cx.data_layout();
        let space = match self.peek() {
            b'"' => match &*self.string()? {
                b"A" => layout.alloca_space,
                b"G" => layout.globals_space,
                b"P" => layout.program_space,
                _ => return error_at(start, "this is not the name of an address space"),
            },
            _ => self.u32()?,
        };
        if space > Type::MAX_ADDRESS_SPACE {
            return error_at(start, "an address space must fit in 24 bits");
        }
        self.expect(b')').map(|()| Some(space))
    }

    fn element_type(&mut self, container: TypeKind) -> Result<Type> {
        let start = self.pos;
        let ty = self.ty()?;
        if load::can_contain(container, ty) { Ok(ty) } else { error_at(start, "this type cannot be an element here") }
    }

    fn array_type(&mut self) -> Result<Type> {
        self.expect(b'[')?;
        let length = self.u64()?;
        self.expect_word("x")?;
        let element = self.element_type(TypeKind::Array)?;
        self.expect(b']').map(|()| self.cx.array_type(element, length))
    }

    fn vector_type(&mut self) -> Result<Type> {
        self.expect(b'<')?;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let start = self.pos;
        let length @ 1.. = self.u32()? else { return error_at(start, "a vector has at least one element") };
        self.expect_word("x")?;
        let element = self.element_type(TypeKind::Vector)?;
        self.expect(b'>').map(|()| self.cx.vector_type(element, length, scalable))
    }

    /// Takes the `{` or `<{` that opens a struct, if one stands here, and says whether it is packed.
    pub fn open_struct(&mut self) -> Option<bool> {
        let mut ahead = self.cursor;
        let packed = ahead.eat(b'<');
        ahead.eat(b'{').then(|| {
            self.cursor = ahead;
            packed
        })
    }

    /// The fields of a struct and whether they are packed, if a struct stands here.
    pub fn struct_body(&mut self) -> Result<Option<(Types, bool)>> {
        let Some(packed) = self.open_struct() else { return Ok(None) };
        let mut fields = Types::new();
        while self.next_item(fields.is_empty(), b'}')? {
            fields.push(self.element_type(TypeKind::Struct)?);
        }
        if packed {
            self.expect(b'>')?;
        }
        Ok(Some((fields, packed)))
    }

    fn function_type(&mut self, result: Type, start: usize) -> Result<Type> {
        self.expect(b'(')?;
        let (mut params, mut variadic) = (Types::new(), false);
        while !variadic && self.next_item(params.is_empty(), b')')? {
            variadic = self.eat_ellipsis();
            if variadic { self.expect(b')')? } else { params.push(self.value_type()?) }
        }
        self.checked_function_type(result, &params, variadic, start)
    }

    pub fn checked_function_type(&self, result: Type, params: &[Type], variadic: bool, offset: usize) -> Result<Type> {
        if !load::can_be_returned(result) {
            return error_at(offset, "a function cannot return this type");
        }
        Ok(self.cx.function_type(result, params, variadic))
    }

    fn target_type(&mut self) -> Result<Type> {
        self.expect(b'(')?;
        let name = self.symbol()?;
        let (mut types, mut ints) = (Vec::new(), Vec::new());
        while self.next_item(false, b')')? {
            if self.peek().is_ascii_digit() || !ints.is_empty() {
                ints.push(self.u32()?)
            } else {
                types.push(self.ty()?)
            }
        }
        Ok(self.cx.target_ext_type(name, &types, &ints))
    }

    /// A string, interned.
    pub fn symbol(&mut self) -> Result<Symbol> {
        self.string().map(|text| self.cx.symbol(text))
    }
}
