//! Metadata nodes, references to them and attachments.

use ferropt_ir::metadata::dwarf::{self, Names, op};
use ferropt_ir::metadata::{Field, FieldInfo, FieldType, MdData, MdNode, NodeKind, expression_operations};
use ferropt_ir::{DebugLoc, Md, MdKind, Value};

use super::{Printer, Spelled};

impl Printer<'_> {
    /// Metadata as an operand.
    pub(super) fn metadata(&mut self, md: Md) {
        if let Some(number) = self.numbering.node_number(md) {
            self.out.str("!").unsigned(number);
            return;
        }
        match self.cx.md(md) {
            MdData::Value(value) if self.is_present(value) => self.typed(value),
            MdData::Null | MdData::Value(_) => {
                self.out.str("null");
            }
            MdData::String(text) => {
                self.out.str("!").quoted(text);
            }
            MdData::Node(node) if node.kind == NodeKind::Expression => {
                self.spell_once(Spelled::Expression(md), |printer| printer.debug_expression(md));
            }
            MdData::Node(_) => unreachable!("every other node is numbered"),
        }
    }

    /// Whether a constant mentions no global that has been removed.
    pub(super) fn is_present(&self, constant: Value) -> bool {
        match constant.as_global() {
            Some(global) => !self.globals[global].is_removed(),
            None => self.cx.const_operands(constant).iter().all(|&operand| self.is_present(operand)),
        }
    }

    pub(super) fn attachments(&mut self, attachments: &[(MdKind, Md)], separator: &str) {
        for &(kind, md) in attachments {
            self.out.str(separator);
            match kind.fixed_number() {
                Some(_) => self.out.str("!").bytes(self.cx.md_kind_name(kind)),
                None => self.out.metadata_name(self.cx.md_kind_name(kind)),
            };
            self.out.str(" ");
            self.metadata(md);
        }
    }

    pub(super) fn metadata_list(&mut self, list: &[Md]) {
        self.out.str("{");
        for (index, &md) in list.iter().enumerate() {
            self.out.comma(index);
            self.metadata(md);
        }
        self.out.str("}");
    }

    pub(super) fn node(&mut self, node: &MdNode) {
        self.out.str_if(node.distinct, "distinct ").str("!");
        if node.kind == NodeKind::Tuple {
            return self.metadata_list(node.operands());
        }
        self.out.str(node.kind.name()).str("(");
        let printed = node.fields().filter(|(info, md)| md.is_some() || info.presence.is_always_printed());
        for (index, (info, md)) in printed.enumerate() {
            self.out.comma(index).str(info.field.name()).str(": ");
            self.field(node, info, md);
        }
        self.out.str(")");
    }

    pub(super) fn location(&mut self, loc: &DebugLoc) {
        self.out.str("!DILocation(line: ").unsigned(loc.line);
        if loc.column != 0 {
            self.out.str(", column: ").unsigned(loc.column);
        }
        self.out.str(", scope: ");
        self.metadata(loc.scope);
        if loc.inlined_at.is_some() {
            self.out.str(", inlinedAt: ");
            self.metadata(loc.inlined_at);
        }
        self.out.str_if(loc.implicit, ", isImplicitCode: true");
        if loc.atom_group != 0 {
            self.out.str(", atomGroup: ").unsigned(loc.atom_group);
        }
        if loc.atom_rank != 0 {
            self.out.str(", atomRank: ").unsigned(loc.atom_rank);
        }
        self.out.str(")");
    }

    fn field(&mut self, node: &MdNode, info: &FieldInfo, md: Md) {
        let cx = self.cx;
        let number = || cx.md_int(md).unwrap_or(info.default);
        let int = || cx.as_int(cx.md_as_value(md)?);
        match info.ty {
            FieldType::Node => self.metadata(md),
            FieldType::List => self.metadata_list(cx.md_operands(md)),
            FieldType::Flags(names) => self.flag_names(names, number()),
            FieldType::Named(names) => self.named_number(names, number()),
            FieldType::String => _ = self.out.quoted(cx.md_bytes(md).unwrap_or_default()),
            FieldType::Unsigned(_) => _ = self.out.unsigned(number()),
            FieldType::Signed => _ = self.out.signed(number() as i64),
            FieldType::Bool => _ = self.out.str(if number() == 0 { "false" } else { "true" }),
            FieldType::UnsignedOrNode => match cx.md_int(md) {
                Some(number) => _ = self.out.unsigned(number),
                None => self.metadata(md),
            },
            FieldType::ExpressionOrNode => match *cx.expression_elements(md) {
                [op::CONSTS, number] => _ = self.out.signed(number as i64),
                _ => self.metadata(md),
            },
            FieldType::SignedOrNode | FieldType::BigInt => match int() {
                Some(int) if node.get(Field::IsUnsigned).is_some() => _ = self.out.str(&int.to_unsigned_string()),
                Some(int) => self.signed_int(&int),
                None => self.metadata(md),
            },
        }
    }

    fn named_number(&mut self, names: &Names, number: u64) {
        match names.name(number) {
            Some(name) => self.out.str(names.prefix).str(name),
            None => self.out.unsigned(number),
        };
    }

    fn flag_names(&mut self, names: &Names, bits: u64) {
        let mut separator = "";
        let rest = names.split_flags(bits, |name| {
            self.out.str(separator).str(names.prefix).str(name);
            separator = " | ";
        });
        if rest != 0 || bits == 0 {
            self.out.str(separator).unsigned(rest);
        }
    }

    fn debug_expression(&mut self, md: Md) {
        self.out.str("!DIExpression(");
        for (index, operation) in expression_operations(&self.cx.expression_elements(md)).enumerate() {
            self.out.comma(index);
            self.named_number(&dwarf::OPERATIONS, operation[0]);
            for (position, &argument) in operation.iter().enumerate().skip(1) {
                self.out.str(", ");
                if operation[0] == op::LLVM_CONVERT && position == 2 {
                    self.named_number(&dwarf::ENCODINGS, argument);
                } else {
                    self.out.unsigned(argument);
                }
            }
        }
        self.out.str(")");
    }
}
