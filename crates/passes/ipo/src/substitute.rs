//! Replaces globals by other constants throughout a module.

use ferropt_ir::{Body, Context, GlobalId, IdMap, Module, Value};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Rewrites all code, and the headers that `wanted` accepts. Metadata stays as it is.
pub fn substitute_globals(
    module: &mut Module,
    substitutes: &IdMap<GlobalId, Option<Value>>,
    wanted: impl Fn(GlobalId) -> bool,
) {
    let cx = module.globals.cx().clone();
    let rewriter = || Rewriter { cx: &cx, substitutes, rebuilt: FxHashMap::default() };
    module.bodies.par_iter_mut().for_each_init(rewriter, |rewriter, (_, body)| {
        if body.const_operands().any(|value| rewriter.rewrite(value) != value)
            || body.has_records() && names_in_records(body, rewriter)
        {
            body.map_const_operands(|value| rewriter.rewrite(value));
        }
    });
    let mut rewriter = rewriter();
    for id in module.globals.ids().to_vec().into_iter().filter(|id| wanted(*id)) {
        module.globals[id].operands_mut().for_each(|operand| *operand = rewriter.rewrite(*operand));
    }
}

fn names_in_records(body: &Body, rewriter: &mut Rewriter<'_>) -> bool {
    let records = body.insts_by_id().flat_map(|inst| body.records_at(inst));
    records.flat_map(|id| &body.record(id).values).any(|&value| rewriter.rewrite(value) != value)
}

struct Rewriter<'r> {
    cx: &'r Context,
    substitutes: &'r IdMap<GlobalId, Option<Value>>,
    rebuilt: FxHashMap<Value, Value>,
}

impl Rewriter<'_> {
    #[inline]
    fn known(&self, value: Value) -> Option<Value> {
        match value.as_global() {
            Some(global) => Some(self.substitutes[global].unwrap_or(value)),
            None if self.cx.const_operands(value).is_empty() => Some(value),
            None => self.rebuilt.get(&value).copied(),
        }
    }

    #[inline]
    fn rewrite(&mut self, value: Value) -> Value {
        self.known(value).unwrap_or_else(|| self.rebuild(value))
    }

    fn rebuild(&mut self, outermost: Value) -> Value {
        let mut pending = vec![outermost];
        while let Some(&value) = pending.last() {
            let (old, depth) = (self.cx.const_operands(value), pending.len());
            pending.extend(old.iter().filter(|operand| self.known(**operand).is_none()));
            if pending.len() == depth {
                let new: SmallVec<Value, 8> = old.iter().filter_map(|operand| self.known(*operand)).collect();
                self.rebuilt.insert(value, if *new == *old { value } else { self.cx.with_const_operands(value, &new) });
                pending.pop();
            }
        }
        self.rebuilt[&outermost]
    }
}
