//! A function as a pass left it.

use ferropt_ir::{Block, Body, Context, Value};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub function: String,
    pub pass: &'static str,
    pub text: String,
    /// The reachable blocks, in reverse post-order.
    pub blocks: Vec<SnapshotBlock>,
}

#[derive(Clone, Debug)]
pub struct SnapshotBlock {
    /// Its name, or the number that the text gives it.
    pub name: String,
    /// Indices into [`Snapshot::blocks`].
    pub successors: Vec<usize>,
}

pub(crate) fn blocks(cx: &Context, body: &Body) -> Vec<SnapshotBlock> {
    let is_numbered = |value: Value| body.name(value).is_empty() && !body.ty(value).is_void();
    let mut numbers = vec![0; body.block_bound()];
    let mut next = body.params().filter(|param| is_numbered(*param)).count();
    for block in body.blocks() {
        numbers[block.index()] = next;
        next += body.insts(block).map(Value::from).chain([block.into()]).filter(|value| is_numbered(*value)).count();
    }
    let dominators = body.dominators();
    let describe = |&block: &Block| SnapshotBlock {
        name: if is_numbered(block.into()) {
            numbers[block.index()].to_string()
        } else {
            cx.text(body.name(block)).into()
        },
        successors: body.unique_successors(block).iter().map(|successor| dominators.rpo_index(*successor)).collect(),
    };
    dominators.rpo().iter().map(describe).collect()
}
