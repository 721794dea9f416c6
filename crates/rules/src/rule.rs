//! A checked rule.

use crate::op::{Fact, Op};

/// The index of a node in its rule.
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// In a pattern: any value.
    Variable,
    /// In a pattern: any constant number, or vector of them.
    Constant,
    /// Truncated to its type.
    Int(i16),
    /// A float literal, in quarters. Negative zero is [`Kind::NEGATIVE_ZERO`].
    Quarters(i16),
    /// The bit width of its operand's type or, with no operand, of its own.
    Width,
    SignedMin,
    SignedMax,
    Infinity,
    Op(Op),
    Fact(Fact),
}

impl Kind {
    pub const NEGATIVE_ZERO: Kind = Kind::Quarters(i16::MIN);
}

/// What a type may be, as a scalar or as a vector's element.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Domain {
    #[default]
    Any,
    Int,
    Float,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    /// Operands come after their user in a pattern, and before it elsewhere.
    pub args: Vec<NodeId>,
    /// Required by a pattern; set by a result.
    pub flags: u16,
    /// Marked with `?`: a result sets such a flag if every marked pattern node has it.
    pub optional_flags: u16,
    pub single_use: bool,
    /// Whether its value is known when the rule is tried.
    pub is_constant: bool,
    /// An index into [`Rule::types`].
    pub ty: usize,
}

/// A type that some of a rule's nodes share.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TypeClass {
    pub domain: Domain,
    pub width: Option<u32>,
    /// The first pattern node of this type.
    pub witness: Option<NodeId>,
}

/// One rewrite, after its sets and alternatives have been expanded.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The file name and line.
    pub place: String,
    pub text: String,
    /// The pattern's nodes come first, the root at index 0.
    pub(crate) nodes: Vec<Node>,
    pub(crate) pattern_len: usize,
    pub(crate) guard: Option<NodeId>,
    pub(crate) result: NodeId,
    pub(crate) types: Vec<TypeClass>,
    pub(crate) names: Vec<(String, NodeId)>,
}

impl Rule {
    /// Whether the prover covers it.
    pub fn is_integer(&self) -> bool {
        self.types.iter().all(|class| class.domain != Domain::Float)
    }

    /// Marks the nodes that `root` is computed from, itself included.
    pub(crate) fn reachable(&self, root: NodeId) -> Vec<bool> {
        let mut seen = vec![false; self.nodes.len()];
        let mut stack = vec![root];
        while let Some(id) = stack.pop() {
            if !std::mem::replace(&mut seen[id], true) && self.nodes[id].kind != Kind::Width {
                stack.extend(&self.nodes[id].args);
            }
        }
        seen
    }
}
