//! The format of compiled rules: the compiler encodes it, and the matcher decodes it in place.
//!
//! A *position* is a path of operand indices from the instruction being matched. Its number is the
//! same in all rules, so one array of values by position serves every pattern that matches.
//!
//! The tree is an array of [`Word`]s. A branch of it is a run of [`Step`]s up to [`Step::End`],
//! all of which are tried. A *form* is one order of a pattern's commutative operands: a word
//! with its rule's index, then one byte with the position of each pattern node. Forms are stored in
//! order of priority.

use crate::op::{Fact, Op};
use crate::rule::{Domain, Kind};

pub const MAX_NODES: usize = 64;
pub const MAX_POSITIONS: usize = 256;
/// The key of a number or a vector of numbers. The key of an operation is its discriminant.
pub const CONSTANT_KEY: u8 = 127;

/// The literals of [`Step::Literal`] that stand for the signed extremes of any width.
pub const SIGNED_MIN: i16 = i16::MIN;
pub const SIGNED_MAX: i16 = i16::MAX;

pub type Word = [u8; 4];
pub type NodeBytes = [u8; 12];
pub type RuleBytes = [u8; 8];

pub(crate) fn word(low: u8, index: usize) -> Word {
    assert!(index < 1 << 24, "the rule tables are too large");
    (u32::from(low) | (index as u32) << 8).to_le_bytes()
}

/// The index in the upper three bytes.
#[inline]
pub fn index(word: Word) -> usize {
    (u32::from_le_bytes(word) >> 8) as usize
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Step {
    End,
    /// Continues by the key of the value at `position`, whose operands go to the positions from
    /// `operands` up. Four words follow with a bit for each key that has a branch, and then a
    /// word for each such key, in order, with the branch's index.
    Switch {
        position: u8,
        operands: u8,
        branches: u8,
    },
    /// Continues at the index in the next word if both positions hold the same value.
    Same(u8, u8),
    /// Continues at the index in the next word if the position holds that integer.
    Literal(u8, i16),
    /// Continues at the index in the next word if the position holds an `i1`, or a vector of them.
    Boolean(u8),
    /// The form at this index matches.
    Accept(usize),
}

impl Step {
    pub(crate) fn encode(self) -> Word {
        match self {
            Step::End => [0; 4],
            Step::Switch { position, operands, branches } => [1, position, operands, branches],
            Step::Same(a, b) => [2, a, b, 0],
            Step::Literal(position, value) => [3, position, value as u8, (value >> 8) as u8],
            Step::Accept(form) => word(4, form),
            Step::Boolean(position) => [5, position, 0, 0],
        }
    }

    #[inline]
    pub fn decode(word: Word) -> Step {
        match word {
            [1, position, operands, branches] => Step::Switch { position, operands, branches },
            [2, a, b, _] => Step::Same(a, b),
            [3, position, low, high] => Step::Literal(position, i16::from_le_bytes([low, high])),
            [4, ..] => Step::Accept(index(word)),
            [5, position, ..] => Step::Boolean(position),
            _ => Step::End,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RuleHeader {
    pub first_node: usize,
    pub pattern_len: u8,
    pub guard: Option<u8>,
    pub result: u8,
    /// The result reuses part of a pattern in which poison need not reach the root, so the
    /// pattern's constants must have no poison lanes, and reused calls no attributes that make poison.
    pub may_expose_poison: bool,
}

impl RuleHeader {
    pub(crate) fn encode(self) -> RuleBytes {
        let [a, b, c, d] = word(self.may_expose_poison.into(), self.first_node);
        [a, b, c, d, self.pattern_len, self.guard.unwrap_or(0), self.result, 0]
    }

    #[inline]
    pub fn decode([a, b, c, d, pattern_len, guard, result, _]: RuleBytes) -> RuleHeader {
        let (first_node, guard) = (index([a, b, c, d]), (guard != 0).then_some(guard));
        RuleHeader { first_node, pattern_len, guard, result, may_expose_poison: a != 0 }
    }
}

/// Where a node's type comes from. It always has as many lanes as the matched instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeOf {
    Node(u8),
    Int { width: u32 },
}

/// A node of a pattern, guard or result, read field by field.
#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a NodeBytes);

const SINGLE_USE: u8 = 1 << 2;
const IS_CONSTANT: u8 = 1 << 3;
const IS_REUSED: u8 = 1 << 4;
const FIXED_WIDTH: u8 = 1 << 7;

impl Node<'_> {
    pub(crate) fn encode(
        node: &crate::rule::Node,
        ty: TypeOf,
        domain: Domain,
        is_reused: bool,
        uses: usize,
    ) -> NodeBytes {
        let (tag, payload) = match node.kind {
            Kind::Variable => (0, 0),
            Kind::Constant => (1, 0),
            Kind::Int(value) => (2, value),
            Kind::Quarters(value) => (3, value),
            Kind::Width => (4, 0),
            Kind::SignedMin => (5, 0),
            Kind::SignedMax => (6, 0),
            Kind::Infinity => (7, 0),
            Kind::Op(op) => (8, op as i16),
            Kind::Fact(fact) => (9, fact as i16),
        };
        let ty = match ty {
            TypeOf::Node(node) => node,
            TypeOf::Int { width } => FIXED_WIDTH | width.ilog2() as u8,
        };
        let bit = |set: bool, bit: u8| if set { bit } else { 0 };
        let bits = domain as u8
            | bit(node.single_use, SINGLE_USE)
            | bit(node.is_constant, IS_CONSTANT)
            | bit(is_reused, IS_REUSED)
            | (uses as u8) << 5;
        let arg = |index: usize| node.args.get(index).map_or(0, |&arg| arg as u8);
        let ([p0, p1], [f0, f1]) = (payload.to_le_bytes(), node.flags.to_le_bytes());
        let [o0, o1] = node.optional_flags.to_le_bytes();
        [tag | (node.args.len() as u8) << 4, p0, p1, ty, f0, f1, o0, o1, bits, arg(0), arg(1), arg(2)]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        let payload = i16::from_le_bytes([self.0[1], self.0[2]]);
        match self.0[0] & 15 {
            0 => Kind::Variable,
            1 => Kind::Constant,
            2 => Kind::Int(payload),
            3 => Kind::Quarters(payload),
            4 => Kind::Width,
            5 => Kind::SignedMin,
            6 => Kind::SignedMax,
            7 => Kind::Infinity,
            8 => Kind::Op(Op::ALL[payload as usize]),
            _ => Kind::Fact(Fact::ALL[payload as usize]),
        }
    }

    #[inline]
    pub fn ty(self) -> TypeOf {
        match self.0[3] {
            node if node & FIXED_WIDTH == 0 => TypeOf::Node(node),
            log => TypeOf::Int { width: 1 << (log & !FIXED_WIDTH) },
        }
    }

    #[inline]
    pub fn flags(self) -> u16 {
        u16::from_le_bytes([self.0[4], self.0[5]])
    }

    #[inline]
    pub fn optional_flags(self) -> u16 {
        u16::from_le_bytes([self.0[6], self.0[7]])
    }

    #[inline]
    pub fn domain(self) -> Domain {
        [Domain::Any, Domain::Int, Domain::Float, Domain::Any][usize::from(self.0[8] & 3)]
    }

    #[inline]
    pub fn single_use(self) -> bool {
        self.0[8] & SINGLE_USE != 0
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        self.0[8] & IS_CONSTANT != 0
    }

    /// Whether the result depends on it.
    #[inline]
    pub fn is_reused(self) -> bool {
        self.0[8] & IS_REUSED != 0
    }

    /// How often the pattern uses it.
    #[inline]
    pub fn uses(self) -> usize {
        usize::from(self.0[8] >> 5)
    }
}

impl<'a> Node<'a> {
    #[inline]
    pub fn args(self) -> &'a [u8] {
        &self.0[9..9 + usize::from(self.0[0] >> 4 & 3)]
    }
}
