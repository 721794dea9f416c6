//! `reassociate`: regroups trees of one associative operation.
//!
//! A tree is flattened to its leaves. Constants are folded into one, equal leaves merge or cancel, and the rest are
//! combined in the order in which they become available. That puts what a loop does not change together, for `licm`,
//! and makes equal sums look equal, for `early-cse`. The constant comes last, where an addressing mode can take it.
//!
//! Regrouping loses `nsw`, so a tree that has it is rewritten only if it shrinks or an invariant part appears.

use ferropt_analysis::fold;
use ferropt_ir::{ApInt, Block, Body, DomTree, Env, Flags, Inst, Op, Opcode, Type, Value};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::dead;
use smallvec::SmallVec;

/// The operations of one tree. What lies below them is left as it is.
const TREE_BUDGET: usize = 64;

pub struct Reassociate;

/// A leaf, and how often it occurs: negative where it is subtracted.
#[derive(Clone, Copy, PartialEq)]
struct Term {
    value: Value,
    count: i64,
}

type Terms = SmallVec<Term, 8>;

struct Tree {
    /// The operation, with the flags that all nodes have.
    op: Op,
    /// The root first.
    nodes: SmallVec<Inst, 8>,
    /// From left to right.
    leaves: Terms,
}

/// The associative operation that an instruction is a case of.
#[inline]
fn family(body: &Body, inst: Inst) -> Option<Opcode> {
    use Opcode::*;
    match body.opcode(inst) {
        Add | Sub => Some(Add),
        // Booleans keep the order in which the program tests them.
        And | Or | Xor if body.ty(inst) == Type::I1 => None,
        opcode @ (Mul | And | Or | Xor) => Some(opcode),
        opcode @ (FAdd | FMul) if body.op(inst).has(Flags::REASSOC | Flags::NSZ) => Some(opcode),
        _ => None,
    }
}

/// Whether a value is an inner node of the tree that `user` is in. A tree stays in its block, so no work moves.
#[inline]
fn is_inner(body: &Body, value: Value, user: Inst) -> bool {
    value.as_inst().is_some_and(|inst| {
        family(body, inst) == family(body, user) && body.has_one_use(inst) && body.block_of(inst) == body.block_of(user)
    })
}

impl Tree {
    fn at(body: &Body, root: Inst) -> Option<Self> {
        let opcode = family(body, root)?;
        if !body.operands(root).iter().any(|operand| is_inner(body, *operand, root))
            || body.single_use(root).is_some_and(|slot| is_inner(body, root.into(), body.user(slot)))
        {
            return None;
        }
        let op = Op::new(opcode, body.ty(root)).with_flags(body.flags(root));
        let mut tree = Self { op, nodes: SmallVec::new(), leaves: Terms::new() };
        let mut stack: Terms = [Term { value: root.into(), count: 1 }].into();
        while let Some(term) = stack.pop() {
            let is_node = tree.nodes.is_empty() || tree.nodes.len() < TREE_BUDGET && is_inner(body, term.value, root);
            let Some(node) = term.value.as_inst().filter(|_| is_node) else {
                tree.leaves.push(term);
                continue;
            };
            let is_sub = body.opcode(node) == Opcode::Sub;
            tree.op.flags &= if is_sub { Flags::empty() } else { body.flags(node) };
            tree.nodes.push(node);
            stack.push(Term { value: body.operand(node, 1), count: if is_sub { -term.count } else { term.count } });
            stack.push(Term { value: body.operand(node, 0), ..term });
        }
        Some(tree)
    }

    /// The leaves that are not constant, merged and by rank, and the constant.
    fn normal_form(&self, body: &Body, env: Env<'_>, dom: &DomTree) -> Option<(Terms, Option<Value>)> {
        let (cx, op) = (env.cx, self.op.without_optional_flags());
        let is_number = |value| cx.as_int(cx.unsplat(value)).is_some() || cx.as_float(cx.unsplat(value)).is_some();
        let (mut terms, mut constant) = (Terms::new(), None);
        for &leaf in &self.leaves {
            if !is_number(leaf.value) {
                let merges = !matches!(op.opcode, Opcode::Mul | Opcode::FMul | Opcode::FAdd);
                match terms.iter_mut().find(|term| merges && term.value == leaf.value) {
                    Some(term) => term.count += leaf.count,
                    None => terms.push(leaf),
                }
            } else {
                let value =
                    if leaf.count < 0 { cx.ap_int(op.ty, cx.as_splat_int(leaf.value)?.neg()) } else { leaf.value };
                constant = Some(constant.map_or(Some(value), |so_far| fold::constant(env, op, &[so_far, value]))?);
            }
        }
        for term in &mut terms {
            match op.opcode {
                Opcode::Xor => term.count %= 2,
                Opcode::And | Opcode::Or => term.count = 1,
                _ => {}
            }
        }
        terms.retain(|term| term.count != 0);
        terms.sort_by_key(|term| rank(body, dom, term.value));
        if let Some(first_added) = terms.iter().position(|term| term.count > 0) {
            terms[..=first_added].rotate_right(1);
        }
        let is_neutral = |number: ApInt| match op.opcode {
            Opcode::Mul => number.is_one(),
            Opcode::And => number.is_all_ones(),
            _ => number.is_zero(),
        };
        Some((terms, constant.filter(|value| !cx.as_splat_int(*value).is_some_and(is_neutral))))
    }

    /// Whether regrouping lets more operations leave the loop around the tree than could before.
    fn frees_invariants(&self, body: &Body, block: Block, terms: &[Term]) -> bool {
        let loops = body.loops();
        let Some(around) = loops.loop_of(block) else { return false };
        let mut invariant: SmallVec<Value, 8> = SmallVec::new();
        for &node in self.nodes.iter().rev() {
            if body
                .operands(node)
                .iter()
                .all(|operand| loops.is_invariant(body, around, *operand) || invariant.contains(operand))
            {
                invariant.push(node.into());
            }
        }
        terms.iter().take_while(|term| loops.is_invariant(body, around, term.value)).count() > invariant.len() + 1
    }

    /// Whether the nodes form a chain that takes in these values one by one.
    fn is_chain_of(&self, body: &Body, values: impl DoubleEndedIterator<Item = Value>) -> bool {
        self.nodes.iter().zip(values.rev()).all(|(node, value)| body.operands(*node).contains(&value))
    }
}

/// Sorts values by when they become available.
fn rank(body: &Body, dom: &DomTree, value: Value) -> (usize, usize) {
    match (value.as_inst(), value.as_arg()) {
        // A value that goes round a loop comes last, so that the chain from one iteration to the next is short.
        (Some(phi), _)
            if body.is_phi(phi)
                && body
                    .preds(body.block_of(phi))
                    .iter()
                    .any(|pred| dom.is_retreating_edge(*pred, body.block_of(phi))) =>
        {
            (1 + dom.rpo_index(body.block_of(phi)), u32::MAX as usize + phi.index())
        }
        (Some(inst), _) => (1 + dom.rpo_index(body.block_of(inst)), body.order_in_block(inst) as usize),
        (_, param) => (0, param.map_or(0, |index| index + 1)),
    }
}

fn rebuild(body: &mut Body, root: Inst, op: Op, terms: &[Term], mut constant: Option<Value>) -> Value {
    // A partial sum of unsigned numbers is at most the whole; a partial product need not be, if one factor is zero.
    let kept = match op.opcode {
        Opcode::Add => Flags::NUW,
        _ => Flags::DISJOINT | Flags::FAST,
    };
    let mut builder = body.before(root);
    let mut result = terms
        .first()
        .filter(|term| term.count < 0)
        .map(|_| constant.take().unwrap_or_else(|| builder.body.cx().zero(op.ty)));
    for term in terms {
        let times = builder.body.cx().int(op.ty, term.count.abs());
        let value = if term.count.abs() == 1 { term.value } else { builder.binary(Opcode::Mul, term.value, times) };
        let opcode = if term.count < 0 { Opcode::Sub } else { op.opcode };
        result = Some(result.map_or(value, |so_far| builder.binary_with(opcode, op.flags & kept, so_far, value)));
    }
    match (result, constant) {
        (Some(result), Some(constant)) => builder.binary_with(op.opcode, op.flags & kept, result, constant),
        _ => result.or(constant).unwrap_or_else(|| {
            let neutral = [(Opcode::Mul, 1), (Opcode::And, -1)].into_iter().find(|pair| pair.0 == op.opcode);
            builder.body.cx().int(op.ty, neutral.map_or(0, |pair| pair.1))
        }),
    }
}

fn regroup(body: &mut Body, env: Env<'_>, root: Inst) -> Option<()> {
    let tree = Tree::at(body, root)?;
    let (block, dom) = (body.block_of(root), body.dominators());
    dom.is_reachable(block).then_some(())?;
    let (terms, constant) = tree.normal_form(body, env, dom)?;
    let starts_negative = terms.first().is_some_and(|term| term.count < 0);
    let operands = terms.len() + usize::from(constant.is_some() || starts_negative);
    let size = operands.saturating_sub(1) + terms.iter().filter(|term| term.count.abs() > 1).count();
    let loses_flags = tree.nodes.iter().any(|node| body.op(*node).has(Flags::NSW));
    let is_better = size < tree.nodes.len()
        || size == tree.nodes.len()
            && !starts_negative
            && terms.iter().all(|term| term.count.abs() == 1)
            && !tree.is_chain_of(body, terms.iter().map(|term| term.value).chain(constant))
            && (!loses_flags || dom.has_cycles() && tree.frees_invariants(body, block, &terms));
    is_better.then(|| {
        let result = rebuild(body, root, tree.op, &terms, constant);
        if body.name(result).is_empty() {
            body.set_name(result, body.name(root));
        }
        body.replace_all_uses(root, result);
        dead::erase_with_operands(body, env, root);
    })
}

impl FunctionPass for Reassociate {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        use Opcode::*;
        if [Add, Sub, Mul, And, Or, Xor, FAdd, FMul].into_iter().map(|opcode| body.count_of(opcode)).sum::<usize>() > 1
        {
            let regrouped =
                (1..body.inst_bound()).filter_map(|index| regroup(body, env, Inst::from_index(index))).count();
            run.count("reassociate", "trees regrouped", regrouped);
        }
    }
}
