//! Type inference. The matcher checks at run time whatever this assumes about a pattern.

use crate::op::{Fact, Signature};
use crate::rule::{Domain, Kind, Node, NodeId, TypeClass};

/// The type of a constant that nothing else types, as in `width(x) <u width(y)`.
const DEFAULT_WIDTH: u32 = 32;

pub(crate) enum Annotation {
    Width(u32),
    Like(NodeId),
}

/// Union-find over nodes, and what is demanded of each node's type.
#[derive(Default)]
struct Inference {
    parent: Vec<NodeId>,
    domains: Vec<(NodeId, Domain)>,
    booleans: Vec<NodeId>,
    compared: Vec<NodeId>,
    selected: Vec<NodeId>,
}

impl Inference {
    fn find(&self, mut node: NodeId) -> NodeId {
        while self.parent[node] != node {
            node = self.parent[node];
        }
        node
    }

    /// The lowest node stays the representative, so it is in the pattern if any is.
    fn unify(&mut self, a: NodeId, b: NodeId) {
        let (a, b) = (self.find(a), self.find(b));
        self.parent[a.max(b)] = a.min(b);
    }

    fn constrain(&mut self, id: NodeId, node: &Node) {
        use Domain::{Any, Float, Int};
        let args = node.args.as_slice();
        let (result, operand) = match node.kind {
            Kind::Variable | Kind::Constant => (Any, Any),
            Kind::Int(_) | Kind::Width | Kind::SignedMin | Kind::SignedMax => (Int, Any),
            Kind::Quarters(_) | Kind::Infinity => (Float, Any),
            Kind::Fact(fact) => {
                self.booleans.push(id);
                match fact {
                    Fact::Disjoint | Fact::SignBits => {
                        self.unify(args[0], args[1]);
                        (Int, Int)
                    }
                    Fact::NonNegative
                    | Fact::Negative
                    | Fact::NonZero
                    | Fact::PowerOfTwo
                    | Fact::PowerOfTwoOrZero
                    | Fact::Invertible
                    | Fact::Retype => (Int, Int),
                    Fact::Normal => (Int, Float),
                    _ => (Int, Any),
                }
            }
            Kind::Op(op) => {
                let signature = op.signature();
                match signature {
                    Signature::Int(_) | Signature::Float(_) | Signature::Freeze => {
                        args.iter().for_each(|&arg| self.unify(id, arg));
                    }
                    Signature::IntCompare | Signature::FloatCompare | Signature::IntTest => {
                        self.booleans.push(id);
                        self.compared.extend((signature == Signature::IntCompare).then_some(args[0]));
                        self.unify(args[0], args[1]);
                    }
                    Signature::ThreeWay => self.unify(args[0], args[1]),
                    Signature::Select => {
                        self.booleans.push(args[0]);
                        self.selected.push(id);
                        args[1..].iter().for_each(|&arg| self.unify(id, arg));
                    }
                    _ => {}
                }
                match signature {
                    Signature::Int(_) | Signature::IntTest | Signature::ThreeWay | Signature::IntCast => (Int, Int),
                    Signature::Float(_) | Signature::FloatCast => (Float, Float),
                    Signature::FloatCompare | Signature::FloatToInt => (Int, Float),
                    Signature::IntToFloat => (Float, Int),
                    Signature::IntCompare | Signature::Select | Signature::Freeze => (Any, Any),
                }
            }
        };
        self.domains.push((id, result));
        self.domains.extend(args.iter().map(|&arg| (arg, operand)));
    }
}

/// Sets the type of each node, and returns the types.
pub(crate) fn infer(
    nodes: &mut [Node],
    pattern_len: usize,
    annotations: &[(NodeId, Annotation)],
) -> Result<Vec<TypeClass>, String> {
    let mut inference = Inference { parent: (0..nodes.len()).collect(), ..Inference::default() };
    nodes.iter().enumerate().for_each(|(id, node)| inference.constrain(id, node));
    let mut widths: Vec<(NodeId, u32)> = inference.booleans.iter().map(|&node| (node, 1)).collect();
    for (node, annotation) in annotations {
        match *annotation {
            Annotation::Width(width) => widths.push((*node, width)),
            Annotation::Like(other) => inference.unify(*node, other),
        }
    }

    let mut classes = Vec::new();
    for id in 0..nodes.len() {
        let first = inference.find(id);
        nodes[id].ty = if first == id { classes.len() } else { nodes[first].ty };
        if first == id {
            classes.push(TypeClass { witness: (id < pattern_len).then_some(id), ..TypeClass::default() });
        }
    }
    for &(node, width) in &widths {
        if classes[nodes[node].ty].width.replace(width).is_some_and(|other| other != width) {
            return Err("a value has two widths".into());
        }
        inference.domains.push((node, Domain::Int));
    }
    for &(node, domain) in inference.domains.iter().filter(|(_, domain)| *domain != Domain::Any) {
        let known = std::mem::replace(&mut classes[nodes[node].ty].domain, domain);
        if known != Domain::Any && known != domain {
            return Err("a value is both an integer and a float".into());
        }
    }
    for (index, class) in classes.iter_mut().enumerate() {
        let has = |ids: &[NodeId]| ids.iter().any(|&id| nodes[id].ty == index);
        let members = || nodes.iter().filter(|node| node.ty == index);
        // Equal pointers are not interchangeable, so what is both compared and selected is an integer.
        let is_data = has(&inference.compared) && has(&inference.selected);
        if class.domain == Domain::Any && (is_data || members().any(|node| node.is_constant)) {
            class.domain = Domain::Int;
        }
        if class.witness.is_none() && class.width.is_none() {
            if class.domain == Domain::Float || !members().all(|node| node.is_constant) {
                return Err("the type of a cast is unknown: add `as`".into());
            }
            class.width = Some(DEFAULT_WIDTH);
        }
    }
    Ok(classes)
}
