//! `memcpy`, `memmove` and `memset`.

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Align, Attr, Inst, Intrinsic, MdKind, Op, Type, Value};

use crate::driver::{Combiner, Folded};

impl Combiner<'_> {
    fn declared_align(&self, call: Inst, index: usize) -> Align {
        self.cx
            .param_attrs(self.body.op(call).attrs(), index)
            .int(Attr::Align)
            .and_then(Align::new)
            .unwrap_or(Align::ONE)
    }

    fn best_align(&self, call: Inst, index: usize) -> Align {
        self.declared_align(call, index).max(self.query().at(None).known_align(self.body.arg(call, index)))
    }

    /// Alignment matters where the back end expands the call, which takes a constant length.
    fn raise_align(&mut self, call: Inst, index: usize) -> Folded {
        self.cx.as_u64(self.body.arg(call, 2))?;
        let align = Some(self.best_align(call, index)).filter(|&align| align > self.declared_align(call, index))?;
        let op = self.body.op(call);
        let attrs =
            self.cx.edit_attrs(op.attrs(), AttrPos::Param(index), |attrs| attrs.set_int(Attr::Align, align.bytes()));
        self.body.set_op(call, op.with_attrs(attrs));
        Some(call.into())
    }

    /// The integer type that one load or store of the call's length has.
    fn word_of_length(&self, call: Inst) -> Option<Type> {
        self.cx
            .as_u64(self.body.arg(call, 2))
            .filter(|len| matches!(len, 1 | 2 | 4 | 8))
            .map(|len| Type::int(8 * len as u32))
    }

    /// The type tag of a copy of one whole field.
    fn tag_access(&mut self, call: Inst, access: Value) {
        let fields = self.body.attachment(call, MdKind::TBAA_STRUCT).map(|fields| self.cx.md_operands(fields));
        if let (Some(access), Some(&[offset, size, tag])) = (access.as_inst(), fields)
            && self.cx.md_int(offset) == Some(0)
            && self.cx.md_int(size).is_some_and(|size| Some(size) == self.cx.as_u64(self.body.arg(call, 2)))
        {
            self.body.set_attachment(access, MdKind::TBAA, Some(tag));
        }
    }

    pub(super) fn visit_transfer(&mut self, call: Inst, intrinsic: Intrinsic) -> Folded {
        let [to, from, len, volatile] = self.call_of(call.into(), intrinsic)?;
        if self.cx.is_zero(len) || volatile == Value::FALSE && (to == from || self.cx.is_undef_or_poison(from)) {
            return self.erase(call);
        }
        if volatile != Value::FALSE {
            return None;
        }
        if let Some(ty) = self.word_of_length(call) {
            let word = self.access_like(call, Op::load(ty, self.best_align(call, 1)), &[from], true);
            let store = self.access_like(call, Op::store(self.best_align(call, 0)), &[word, to], true);
            [word, store].into_iter().for_each(|access| self.tag_access(call, access));
            return self.erase(call);
        }
        let is_constant = |global| self.env.globals[global].as_variable().is_some_and(|variable| variable.is_constant);
        if intrinsic == Intrinsic::Memmove && self.query().underlying_object(from).as_global().is_some_and(is_constant)
        {
            let callee =
                self.env.globals.declare_intrinsic(Intrinsic::Memcpy, &[self.ty(to), self.ty(from), self.ty(len)]);
            return self.replace_operand(call, 0, callee.into());
        }
        self.raise_align(call, 0).or_else(|| self.raise_align(call, 1))
    }

    pub(super) fn visit_memset(&mut self, call: Inst) -> Folded {
        let &[to, byte, len, volatile] = self.body.args(call) else { return None };
        if self.cx.is_zero(len) || volatile == Value::FALSE && self.cx.is_poison(byte) {
            return self.erase(call);
        }
        if volatile == Value::FALSE
            && let Some(ty) = self.word_of_length(call)
        {
            let word =
                self.cx.as_int(byte).zip(ty.int_width()).map(|(byte, width)| self.cx.ap_int(ty, byte.splat(width)));
            if let Some(word) = word.or((ty == Type::I8).then_some(byte)) {
                self.access_like(call, Op::store(self.best_align(call, 0)), &[word, to], true);
                return self.erase(call);
            }
        }
        self.raise_align(call, 0)
    }
}
