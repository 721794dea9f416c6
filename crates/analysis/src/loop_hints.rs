//! The `llvm.loop` properties of a loop, which the branch of its latch carries.

use ferropt_ir::{Attr, Body, Context, Env, Loop, LoopNest, Md, MdKind};

#[derive(Clone, Copy)]
pub struct Hints<'m> {
    cx: &'m Context,
    /// Without the node's reference to itself.
    pub properties: &'m [Md],
}

impl<'m> Hints<'m> {
    /// Several latches must agree.
    pub fn of(env: Env<'m>, body: &Body, nest: &LoopNest, id: Loop) -> Self {
        let mut nodes = nest.latches(body, id).map(|latch| body.attachment(body.terminator(latch), MdKind::LOOP));
        let node = nodes.next().flatten().filter(|&first| nodes.all(|other| other == Some(first)));
        Self::of_node(env.cx, node)
    }

    pub fn of_node(cx: &'m Context, node: Option<Md>) -> Self {
        Self { cx, properties: node.and_then(|node| cx.md_operands(node).get(1..)).unwrap_or_default() }
    }

    /// The part of a property's name after `llvm.loop.`.
    pub fn name_of(self, property: Md) -> Option<&'m [u8]> {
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
