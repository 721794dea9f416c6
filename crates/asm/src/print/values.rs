//! Operands and constants.

use ferropt_ir::float::ApFloat;
use ferropt_ir::{ApInt, Const, ConstExpr, Flags, FloatKind, GlobalId, InlineAsm, Opcode, Type, Value, ValueKind};

use super::{Printer, Spelled};

const FLAG_WORDS: [(Flags, &str); 16] = [
    (Flags::FAST, " fast"),
    (Flags::REASSOC, " reassoc"),
    (Flags::NNAN, " nnan"),
    (Flags::NINF, " ninf"),
    (Flags::NSZ, " nsz"),
    (Flags::ARCP, " arcp"),
    (Flags::CONTRACT, " contract"),
    (Flags::AFN, " afn"),
    (Flags::INBOUNDS, " inbounds"),
    (Flags::NUSW, " nusw"),
    (Flags::NUW, " nuw"),
    (Flags::NSW, " nsw"),
    (Flags::EXACT, " exact"),
    (Flags::DISJOINT, " disjoint"),
    (Flags::NNEG, " nneg"),
    (Flags::SAME_SIGN, " samesign"),
];

impl Printer<'_> {
    /// Each optional flag, after a space.
    #[inline]
    pub(super) fn flags(&mut self, flags: Flags) {
        let mut rest = flags & Flags::OPTIONAL;
        if rest.is_empty() {
            return;
        }
        for (flag, word) in FLAG_WORDS {
            if rest.contains(flag) {
                self.out.str(word);
                rest -= flag;
            }
        }
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        match self.body {
            Some(body) => body.ty(value),
            None => self.cx.const_type(value),
        }
    }

    #[inline]
    pub(super) fn typed(&mut self, value: Value) {
        self.ty(self.type_of(value));
        self.out.str(" ");
        self.value(value);
    }

    pub(super) fn typed_list(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.out.comma(index);
            self.typed(value);
        }
    }

    pub(super) fn value(&mut self, value: Value) {
        if value.is_local() || value.as_block().is_some() {
            self.out.str("%");
            return self.locals.write(value, &mut self.out);
        }
        match value.kind() {
            ValueKind::SmallInt(Type::I1, bit) => {
                self.out.str(if bit == 0 { "false" } else { "true" });
            }
            ValueKind::SmallInt(_, number) => {
                self.out.signed(number);
            }
            ValueKind::Global(global) => self.global_name(global),
            ValueKind::Metadata(md) => self.metadata(md),
            _ => self.constant(self.cx.constant(value).expect("an interned constant")),
        }
    }

    pub(super) fn global_name(&mut self, global: GlobalId) {
        let name = self.globals[global].name;
        if name.is_empty() {
            match self.numbering.global_numbers.get(&global) {
                Some(&number) => self.out.str("@").unsigned(number),
                None => self.out.str("@<removed>"),
            };
        } else {
            self.spell_once(Spelled::Global(global), |printer| {
                printer.out.str("@").name(printer.cx.bytes(name));
            });
        }
    }

    pub(super) fn signed_int(&mut self, int: &ApInt) {
        match int.to_i64() {
            Some(number) => self.out.signed(number),
            None => self.out.str_if(int.is_negative(), "-").str(&int.abs().to_unsigned_string()),
        };
    }

    fn constant(&mut self, constant: &Const) {
        let closing = match constant {
            Const::Int(int) => return self.signed_int(int),
            Const::Float(ty, bits) => return self.float(*ty, *bits),
            Const::Zero(ty) if ty.is_ptr() => "null",
            Const::Zero(Type::TOKEN) => "none",
            Const::Zero(_) => "zeroinitializer",
            Const::Undef(_) => "undef",
            Const::Poison(_) => "poison",
            Const::Splat(ty, lane) => return self.splat(*ty, *lane),
            Const::Aggregate(ty, elements) => return self.aggregate(*ty, elements),
            Const::Data(ty, bytes) => return self.data(*ty, bytes),
            Const::Expr(expr) => return self.expression(expr),
            Const::InlineAsm(asm) => return self.inline_asm(asm),
            &Const::BlockAddress { function, label } => {
                let Some(block) = self.numbering.labels.get(&(function, label)) else {
                    self.out.str("inttoptr (i32 1 to ");
                    self.ty(self.type_of(function));
                    self.out.str(")");
                    return;
                };
                self.out.str("blockaddress(");
                self.value(function);
                self.out.str(", %").bytes(block);
                ")"
            }
            Const::DsoLocalEquivalent(global) => {
                self.out.str("dso_local_equivalent ");
                return self.value(*global);
            }
            Const::NoCfi(global) => {
                self.out.str("no_cfi ");
                return self.value(*global);
            }
            Const::PtrAuth(operands) => {
                let last_given = operands.iter().rposition(|&operand| !self.cx.is_zero(operand));
                self.out.str("ptrauth (");
                self.typed_list(&operands[..=last_given.unwrap_or(0).max(1)]);
                ")"
            }
        };
        self.out.str(closing);
    }

    fn splat(&mut self, ty: Type, lane: Value) {
        let is_number = self.cx.as_int(lane).is_some() || self.cx.as_float(lane).is_some();
        match self.cx.element_count(ty) {
            Some(count) if !is_number => self.aggregate(ty, &vec![lane; count as usize]),
            _ => {
                self.out.str("splat (");
                self.typed(lane);
                self.out.str(")");
            }
        }
    }

    pub(super) fn aggregate(&mut self, ty: Type, elements: &[Value]) {
        if let Some((_, packed)) = self.cx.struct_body(ty) {
            return self.in_braces(packed, elements.is_empty(), |printer| printer.typed_list(elements));
        }
        self.out.str(if ty.is_array() { "[" } else { "<" });
        self.typed_list(elements);
        self.out.str(if ty.is_array() { "]" } else { ">" });
    }

    fn data(&mut self, ty: Type, bytes: &[u8]) {
        let element = self.cx.element_type(ty, 0).expect("an array type");
        if element == Type::I8 {
            self.out.str("c").quoted(bytes);
            return;
        }
        let size = ferropt_ir::constant::data_element_size(element).expect("an array of plain numbers");
        self.out.str("[");
        for (index, chunk) in bytes.chunks(size).enumerate() {
            let bits = chunk.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            self.out.comma(index);
            self.ty(element);
            self.out.str(" ");
            if element.is_int() {
                let unused = 64 - 8 * size;
                self.out.signed((bits << unused) as i64 >> unused);
            } else {
                self.float(element, bits.into());
            }
        }
        self.out.str("]");
    }

    fn float(&mut self, ty: Type, bits: u128) {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        match ty.float_kind().expect("a float type") {
            FloatKind::Half => self.out.str("0xH").hex(low, 4),
            FloatKind::BFloat => self.out.str("0xR").hex(low, 4),
            FloatKind::X86Fp80 => self.out.str("0xK").hex(high, 4).hex(low, 16),
            FloatKind::Fp128 => self.out.str("0xL").hex(low, 16).hex(high, 16),
            FloatKind::PpcFp128 => self.out.str("0xM").hex(low, 16).hex(high, 16),
            kind @ (FloatKind::Float | FloatKind::Double) => {
                let double = ApFloat::new(kind, bits).to_double_bits();
                match short_decimal(f64::from_bits(double)) {
                    Some(decimal) => self.out.str(&decimal),
                    None => self.out.str("0x").hex(double, double.max(1).ilog(16) + 1),
                }
            }
        };
    }

    fn expression(&mut self, expr: &ConstExpr) {
        self.out.str(expr.op.opcode.name());
        self.flags(expr.op.flags);
        if let Some((start, end)) = expr.in_range {
            self.out.str(" inrange(").signed(start).str(", ").signed(end).str(")");
        }
        self.out.str(" (");
        if expr.op.opcode == Opcode::Gep {
            self.ty(expr.op.inner_type);
            self.out.str(", ");
        }
        self.typed_list(&expr.operands);
        if expr.op.opcode.is_cast() {
            self.out.str(" to ");
            self.ty(expr.op.ty);
        }
        self.out.str(")");
    }

    fn inline_asm(&mut self, asm: &InlineAsm) {
        self.out.str("asm ").str_if(asm.side_effects, "sideeffect ").str_if(asm.align_stack, "alignstack ");
        self.out.str_if(asm.intel_dialect, "inteldialect ").str_if(asm.unwinds, "unwind ");
        self.out.quoted(self.cx.bytes(asm.text)).str(", ").quoted(self.cx.bytes(asm.constraints));
    }
}

/// The number in scientific notation, if six digits say it exactly.
fn short_decimal(number: f64) -> Option<String> {
    let text = format!("{number:.5e}");
    let (digits, exponent) = text.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    (text.parse() == Ok(number)).then(|| format!("{digits}0e{exponent:+03}"))
}
