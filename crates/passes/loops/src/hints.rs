//! Edits the `llvm.loop` properties of a loop.

use ferropt_analysis::Hints;
use ferropt_ir::{Body, Inst, Md, MdKind};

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
