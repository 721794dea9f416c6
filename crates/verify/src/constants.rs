//! Constants: their types, and the globals that they name.

use ferropt_ir::{Const, Type, Value};

use crate::function::Checker;
use crate::{Check, operations};

impl Checker<'_> {
    pub(crate) fn constant(&mut self, root: Value) -> Check {
        let mut pending = Vec::new();
        let mut next = Some(root);
        while let Some(value) = next {
            if let Some(id) = value.as_global() {
                ensure!(!self.globals[id].is_removed(), "it uses the removed global @{}", self.globals.name(id));
                ensure!(!self.is_intrinsic(id), "the address of an intrinsic cannot be taken");
            } else if let Some(constant) = self.cx.constant(value) {
                if !constant.operands().is_empty() && self.valid_constants.insert(value) {
                    ensure!(constant.operands().iter().all(|inner| inner.is_const()), "a constant holds a variable");
                    self.compound(constant)?;
                    pending.extend(constant.operands());
                }
            } else {
                ensure!(value.is_const(), "a constant is needed");
            }
            next = pending.pop();
        }
        Ok(())
    }

    fn compound(&self, constant: &Const) -> Check {
        let cx = self.cx;
        match constant {
            Const::Expr(expr) => operations::check_pure(cx, expr.op, &expr.operands, |value| cx.const_type(value))?,
            Const::Aggregate(ty, elements) => {
                let fits = |(index, &element)| cx.element_type(*ty, index) == Some(cx.const_type(element));
                let is_whole = cx.element_count(*ty) == Some(elements.len() as u64);
                ensure!(is_whole && (0..).zip(elements).all(fits), "an aggregate's elements do not match its type");
            }
            Const::Splat(ty, lane) => {
                ensure!(cx.scalar_type(*ty) == cx.const_type(*lane), "a splat has the wrong type")
            }
            Const::PtrAuth(operands) => {
                let types: Vec<Type> = operands.iter().map(|&operand| cx.const_type(operand)).collect();
                let fits = matches!(types[..], [pointer, Type::I32, Type::I64, address, ..] if pointer.is_ptr() && address.is_ptr());
                ensure!(fits, "a signed pointer needs a pointer, an i32 key, an i64 discriminator and an address");
                let is_symbol = |&symbol: &Value| symbol.as_global().is_some() || cx.is_zero(symbol);
                ensure!(operands.get(4).is_none_or(is_symbol), "a deactivation symbol must be a global or null");
            }
            _ => {}
        }
        Ok(())
    }
}
