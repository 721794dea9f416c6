//! Builds instructions at one point of a body, with one source location. It folds nothing but empty casts and offsets.

use smallvec::SmallVec;

use crate::{
    Align, Block, Body, DebugLoc, Flags, GlobalId, Globals, Inst, Intrinsic, Op, Opcode, Position, Pred, Type, Value,
};

pub struct Builder<'f> {
    pub body: &'f mut Body,
    pub position: Position,
    pub loc: DebugLoc,
}

impl Body {
    /// A builder that inserts before an instruction, with its location.
    pub fn before(&mut self, inst: Inst) -> Builder<'_> {
        Builder { loc: self.loc(inst), position: Position::Before(inst), body: self }
    }

    /// A builder that appends to an unfinished block.
    pub fn at_end(&mut self, block: Block, loc: DebugLoc) -> Builder<'_> {
        Builder { body: self, position: Position::End(block), loc }
    }
}

impl Builder<'_> {
    pub fn inst(&mut self, op: Op, operands: &[Value]) -> Inst {
        let inst = self.body.create(op, operands);
        self.body.insert(inst, self.position);
        self.body.set_loc(inst, self.loc);
        inst
    }

    pub fn value(&mut self, op: Op, operands: &[Value]) -> Value {
        self.inst(op, operands).into()
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.binary_with(opcode, Flags::empty(), left, right)
    }

    pub fn binary_with(&mut self, opcode: Opcode, flags: Flags, left: Value, right: Value) -> Value {
        self.value(Op::new(opcode, self.body.ty(left)).with_flags(flags), &[left, right])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.binary(Opcode::Xor, value, self.body.cx().all_ones(self.body.ty(value)))
    }

    pub fn compare(&mut self, pred: Pred, left: Value, right: Value) -> Value {
        let ty = self.body.cx().with_scalar_type(self.body.ty(left), Type::I1);
        self.value(Op::compare(pred, ty), &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.value(Op::new(Opcode::Select, self.body.ty(if_true)), &[condition, if_true, if_false])
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.value(Op::new(Opcode::Freeze, self.body.ty(value)), &[value])
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.value(Op::new(opcode, ty), &[value]) }
    }

    /// Extends or truncates an integer.
    pub fn int_cast(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let cx = self.body.cx();
        let narrows = cx.scalar_int_width(ty) < cx.scalar_int_width(self.body.ty(value));
        let extension = if signed { Opcode::SExt } else { Opcode::ZExt };
        self.cast(if narrows { Opcode::Trunc } else { extension }, value, ty)
    }

    pub fn gep(&mut self, source: Type, flags: Flags, pointer: Value, indices: &[Value]) -> Value {
        let operands: SmallVec<Value, 8> = std::iter::once(pointer).chain(indices.iter().copied()).collect();
        let shape = operands.iter().map(|operand| self.body.ty(*operand)).find(|ty| ty.is_vector());
        let (cx, ty) = (self.body.cx(), self.body.ty(pointer));
        let ty = shape.map_or(ty, |shape| cx.with_scalar_type(shape, cx.scalar_type(ty)));
        self.value(Op::gep(source, ty, flags), &operands)
    }

    /// A scalar pointer so many bytes further; `pointer` itself for none.
    pub fn offset(&mut self, pointer: Value, bytes: i64, flags: Flags) -> Value {
        let cx = self.body.cx();
        let index = cx.int(Type::int(cx.index_width(self.body.ty(pointer))), bytes);
        if bytes == 0 { pointer } else { self.gep(Type::I8, flags, pointer, &[index]) }
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Value {
        let cx = self.body.cx();
        let ty = cx.element_type(self.body.ty(aggregate), index.into()).expect("the aggregate has the element");
        self.value(Op::new(Opcode::ExtractValue, ty), &[aggregate, cx.uint(Type::I32, index.into())])
    }

    pub fn insert_value(&mut self, aggregate: Value, element: Value, index: u32) -> Value {
        let index = self.body.cx().uint(Type::I32, index.into());
        self.value(Op::new(Opcode::InsertValue, self.body.ty(aggregate)), &[aggregate, element, index])
    }

    /// One object, in the address space that the data layout gives the stack.
    pub fn alloca(&mut self, allocated: Type, align: Align) -> Inst {
        let cx = self.body.cx();
        self.inst(Op::alloca(allocated, Type::ptr(cx.data_layout().alloca_space), align), &[cx.int(Type::I32, 1)])
    }

    pub fn load(&mut self, ty: Type, pointer: Value, align: Align) -> Inst {
        self.inst(Op::load(ty, align), &[pointer])
    }

    pub fn store(&mut self, value: Value, pointer: Value, align: Align) -> Inst {
        self.inst(Op::store(align), &[value, pointer])
    }

    /// A direct call, with the callee's calling convention.
    pub fn call(&mut self, globals: &Globals, callee: GlobalId, args: &[Value]) -> Inst {
        let header = &globals[callee];
        let convention = header.as_function().map_or(0, |info| info.calling_convention);
        let op = Op::call(header.value_type, globals.cx().signature(header.value_type).0);
        let operands: SmallVec<Value, 8> = std::iter::once(callee.into()).chain(args.iter().copied()).collect();
        self.inst(op.with_calling_convention(convention), &operands)
    }

    /// Declares the intrinsic if the module lacks it.
    pub fn intrinsic(&mut self, globals: &Globals, intrinsic: Intrinsic, overloads: &[Type], args: &[Value]) -> Inst {
        self.call(globals, globals.declare_intrinsic(intrinsic, overloads), args)
    }

    pub fn jump(&mut self, target: Block) -> Inst {
        self.inst(Op::new(Opcode::Br, Type::VOID), &[target.into()])
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Inst {
        self.inst(Op::new(Opcode::CondBr, Type::VOID), &[condition, if_true.into(), if_false.into()])
    }

    pub fn ret(&mut self, value: Option<Value>) -> Inst {
        self.inst(Op::new(Opcode::Ret, Type::VOID), value.as_slice())
    }

    pub fn unreachable(&mut self) -> Inst {
        self.inst(Op::new(Opcode::Unreachable, Type::VOID), &[])
    }
}
