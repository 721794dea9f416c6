//! Assumptions, and markers that enclose nothing.

use ferropt_ir::{Attr, Inst, Intrinsic, MdKind, Opcode, Pred, Value};
use rustc_hash::FxHashSet;

use crate::driver::{Combiner, Folded};
use crate::inspect::Connective;

impl Combiner<'_> {
    pub(super) fn visit_assume(&mut self, call: Inst) -> Folded {
        let condition = self.body.arg(call, 0);
        if condition == Value::FALSE || self.cx.is_undef_or_poison(condition) {
            return self.mark_unreachable(call);
        }
        if !self.body.bundles(call).is_empty() {
            let says_something = |this: &Self, tag, operands: &[Value]| match (this.cx.bytes(tag), operands) {
                (b"ignore", _) => false,
                (b"align", &[_, bytes]) => !this.cx.is_one(bytes),
                _ => true,
            };
            return self.retain_bundles(call, says_something).then_some(call.into());
        }
        let is_twin =
            |other| self.body.intrinsic(other) == Some(Intrinsic::Assume) && self.body.arg(other, 0) == condition;
        if self.preceding(call).any(is_twin) {
            return self.erase(call);
        }
        let negated = self.complemented(condition);
        if let Some(Connective { is_and, left, right, .. }) = self.connective(negated.unwrap_or(condition))
            && is_and == negated.is_none()
        {
            let [left, right] = [left, right].map(|part| if is_and { part } else { self.not(part) });
            self.body.create_before(call, self.body.op(call), &[self.body.callee(call), left]);
            return self.replace_operand(call, 1, right);
        }
        // That a pointer just loaded is not null is better said on the load.
        let (Pred::Ne, pointer, Value::NULL) = self.comparison(condition)? else { return None };
        let load = self.body.def(pointer, Opcode::Load)?;
        self.preceding(call).take_while(|&inst| self.env.falls_through(self.body, inst)).find(|&inst| inst == load)?;
        for kind in [MdKind::NONNULL, MdKind::NOUNDEF] {
            self.body.set_attachment(load, kind, Some(self.cx.md_tuple(&[])));
        }
        self.erase(call)
    }

    /// Erases the end of a range together with its start, if only other such markers lie between.
    pub(super) fn fold_empty_range(&mut self, end: Inst, start: Intrinsic) -> Folded {
        if [Attr::SanitizeAddress, Attr::SanitizeMemory, Attr::SanitizeHwAddress]
            .into_iter()
            .any(|attr| self.env.has(attr))
        {
            return None;
        }
        let is_marker = |&inst: &Inst| {
            self.body.intrinsic(inst).is_some_and(|other| other == start || Some(other) == self.body.intrinsic(end))
        };
        let begin =
            self.preceding(end).take_while(is_marker).find(|&inst| self.body.args(inst) == self.body.args(end))?;
        (self.body.intrinsic(begin) == Some(start)).then(|| {
            self.body.erase(begin);
            self.erase(end)
        })?
    }

    /// Restoring the stack does nothing right after saving it, or right before restoring it again or returning.
    pub(super) fn fold_stack_restore(&mut self, call: Inst) -> Folded {
        let is_quiet = |&inst: &Inst| self.body.opcode(inst).is_pure();
        let is_just_saved = self.preceding(call).find(|inst| !is_quiet(inst)).is_some_and(|save| {
            self.body.arg(call, 0) == save.into() && self.body.intrinsic(save) == Some(Intrinsic::StackSave)
        });
        let mut following = std::iter::successors(self.body.next_inst(call), |&inst| self.body.next_inst(inst)).take(8);
        let is_superseded = following.find(|inst| !is_quiet(inst)).is_some_and(|next| {
            matches!(self.body.opcode(next), Opcode::Ret | Opcode::Resume)
                || self.body.intrinsic(next) == Some(Intrinsic::StackRestore)
        });
        (is_just_saved || is_superseded).then(|| self.erase(call))?
    }

    /// Erases the declarations of alias scopes that separate no two accesses.
    pub fn erase_idle_scopes(&mut self) {
        let (mut seen, mut members, mut outsiders) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        let mut declarations = Vec::new();
        for inst in self.body.insts_by_id() {
            let set = self.body.metadata(inst);
            if self.body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl) {
                declarations.push(inst);
            } else if !set.is_empty() && seen.insert(set) {
                let scopes = |kind| self.cx.attachment(set, kind).map_or(&[][..], |list| self.cx.md_operands(list));
                members.extend(scopes(MdKind::ALIAS_SCOPE).iter().copied());
                outsiders.extend(scopes(MdKind::NOALIAS).iter().copied());
            }
        }
        for declaration in declarations {
            let list = self.body.arg(declaration, 0).as_metadata().map(|list| self.cx.md_operands(list));
            if list.is_some_and(|list| !list.iter().any(|scope| members.contains(scope) && outsiders.contains(scope))) {
                self.body.erase(declaration);
            }
        }
    }
}
