//! The `llvm.loop` properties of a loop, which the branch of its latch carries.

use ferropt_ir::{Attr, Body, Context, Env, Inst, Loop, LoopNest, Md, MdKind};

#[derive(Clone, Copy)]
pub struct Hints<'m> {
    cx: &'m Context,
    /// Without the node's reference to itself.
    properties: &'m [Md],
}

impl<'m> Hints<'m> {
    pub fn of(env: Env<'m>, body: &Body, nest: &LoopNest, id: Loop) -> Self {
        let node = nest.latches(body, id).find_map(|latch| body.attachment(body.terminator(latch), MdKind::LOOP));
        Self::of_node(env.cx, node)
    }

    fn of_node(cx: &'m Context, node: Option<Md>) -> Self {
        Self { cx, properties: node.and_then(|node| cx.md_operands(node).get(1..)).unwrap_or_default() }
    }

    /// The part of a property's name after `llvm.loop.`.
    fn name_of(self, property: Md) -> Option<&'m [u8]> {
        self.cx.md_bytes(*self.cx.md_operands(property).first()?)?.strip_prefix(b"llvm.loop.")
    }

    fn find(self, name: &str) -> Option<&'m [Md]> {
        let property = self.properties.iter().find(|&&property| self.name_of(property) == Some(name.as_bytes()))?;
        Some(&self.cx.md_operands(*property)[1..])
    }

    /// Whether a property is there, and not set to false.
    pub fn has(self, name: &str) -> bool {
        self.find(name).is_some_and(|values| values.first().is_none_or(|&value| self.cx.md_int(value) != Some(0)))
    }

    pub fn number(self, name: &str) -> Option<u64> {
        self.cx.md_int(*self.find(name)?.first()?)
    }

    /// Whether running for ever without a side effect is undefined behaviour.
    pub fn must_progress(self, env: Env) -> bool {
        env.has(Attr::MustProgress) || env.has(Attr::WillReturn) || self.has("mustprogress")
    }
}

/// Gives the branch of a latch a new property, in place of those whose names start with `replaced`.
pub fn set_hint(body: &mut Body, branch: Inst, replaced: &str, name: &str) {
    let cx = body.cx();
    let hints = Hints::of_node(cx, body.attachment(branch, MdKind::LOOP));
    let is_kept = |&property: &Md| !hints.name_of(property).is_some_and(|old| old.starts_with(replaced.as_bytes()));
    let mut properties: Vec<Md> = hints.properties.iter().copied().filter(is_kept).collect();
    properties.push(cx.md_tuple(&[cx.md_string(format!("llvm.loop.{name}").as_bytes())]));
    let node = cx.md_self_referential(&properties);
    body.set_attachment(branch, MdKind::LOOP, Some(node));
}

/// Moves the properties from a branch that no longer closes a loop to the one that does.
pub fn move_hints(body: &mut Body, from: Inst, to: Inst) {
    if let Some(node) = body.attachment(from, MdKind::LOOP) {
        body.set_attachment(from, MdKind::LOOP, None);
        body.set_attachment(to, MdKind::LOOP, Some(node));
    }
}
