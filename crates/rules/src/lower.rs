//! Resolves the names of a syntax tree, and checks that each part holds only what it may.

use crate::op::{Fact, Op};
use crate::parse::{self, Expr, Syntax};
use crate::rule::{Kind, Node, NodeId, Rule};
use crate::table::MAX_NODES;
use crate::types::{self, Annotation};

#[derive(Default)]
struct Lowering {
    nodes: Vec<Node>,
    names: Vec<(String, NodeId)>,
    /// `as` annotations, whose names may be bound later.
    annotations: Vec<(NodeId, String)>,
    /// A computed constant in a pattern matches any constant, and adds one of these to the guard.
    equalities: Vec<Expr>,
}

pub(crate) fn rule(place: &str, text: &str, syntax: &Syntax) -> Result<Rule, String> {
    let mut lowering = Lowering::default();
    lowering.pattern(&syntax.pattern)?;
    let pattern_len = lowering.nodes.len();
    if !matches!(lowering.nodes[0].kind, Kind::Op(_)) {
        return Err("a pattern must be an operation".into());
    }
    let conditions = std::mem::take(&mut lowering.equalities).into_iter().chain(syntax.guard.clone());
    let guard = conditions.reduce(parse::logical_and).map(|guard| lowering.expression(&guard)).transpose()?;
    let result_start = lowering.nodes.len();
    let result = lowering.expression(&syntax.result)?;
    if guard.is_some_and(|guard| !lowering.nodes[guard].is_constant) {
        return Err("a guard can use a value only through a fact".into());
    }
    for node in &lowering.nodes[result_start..] {
        if matches!(node.kind, Kind::Op(Op::Log2 | Op::Mask)) && !node.is_constant {
            return Err("`log2` and `mask` need a constant".into());
        }
    }
    if lowering.nodes.len() > MAX_NODES {
        return Err(format!("a rule has at most {MAX_NODES} nodes"));
    }
    let mut annotations = Vec::from_iter(guard.map(|guard| (guard, Annotation::Width(1))));
    annotations.push((result, Annotation::Like(0)));
    for (node, name) in &lowering.annotations {
        annotations.push(match name.strip_prefix('i').and_then(|width| width.parse::<u32>().ok()) {
            Some(width) if width.is_power_of_two() => (*node, Annotation::Width(width)),
            _ => (*node, Annotation::Like(lowering.resolve(name)?)),
        });
    }
    let Lowering { mut nodes, names, .. } = lowering;
    let types = types::infer(&mut nodes, pattern_len, &annotations)?;
    Ok(Rule { place: place.into(), text: text.into(), nodes, pattern_len, guard, result, types, names })
}

fn names_a_constant(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Name(name) => names_a_constant(name),
        Expr::Node { kind, args, .. } => *kind == Kind::Width || args.iter().all(is_constant),
        Expr::Bind(_, inner) | Expr::SingleUse(inner) | Expr::As(inner, _) => is_constant(inner),
    }
}

impl Lowering {
    fn push(&mut self, kind: Kind, is_constant: bool) -> NodeId {
        let node = Node { kind, args: Vec::new(), flags: 0, optional_flags: 0, single_use: false, is_constant, ty: 0 };
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn resolve(&self, name: &str) -> Result<NodeId, String> {
        let found = self.names.iter().find(|(known, _)| known == name);
        found.map(|&(_, node)| node).ok_or_else(|| format!("`{name}` is not bound"))
    }

    fn bind(&mut self, name: &str, node: NodeId) -> Result<NodeId, String> {
        if self.resolve(name).is_ok() {
            return Err(format!("`{name}` is bound twice"));
        }
        if name != "_" {
            self.names.push((name.into(), node));
        }
        Ok(node)
    }

    fn pattern(&mut self, expr: &Expr) -> Result<NodeId, String> {
        match expr {
            Expr::Name(name) => self.resolve(name).or_else(|_| {
                let is_constant = names_a_constant(name);
                let node = self.push(if is_constant { Kind::Constant } else { Kind::Variable }, is_constant);
                self.bind(name, node)
            }),
            Expr::Bind(name, inner) => self.pattern(inner).and_then(|node| self.bind(name, node)),
            Expr::SingleUse(inner) => self.pattern(inner).inspect(|&node| self.nodes[node].single_use = true),
            Expr::As(inner, ty) => self.pattern(inner).inspect(|&node| self.annotations.push((node, ty.clone()))),
            Expr::Node {
                kind: kind @ (Kind::Int(_) | Kind::SignedMin | Kind::SignedMax | Kind::Quarters(_) | Kind::Infinity),
                ..
            } => Ok(self.push(*kind, true)),
            Expr::Node { .. } if is_constant(expr) => {
                let name = format!("Computed{}", self.nodes.len());
                self.equalities.push(parse::equals(Expr::Name(name.clone()), expr.clone()));
                self.pattern(&Expr::Name(name))
            }
            Expr::Node { kind, args, flags, optional_flags } => {
                if matches!(kind, Kind::Fact(_) | Kind::Op(Op::Freeze | Op::ZCast | Op::SCast | Op::Log2 | Op::Mask)) {
                    return Err(format!("a pattern cannot hold {kind:?}"));
                }
                let id = self.push(*kind, false);
                let args = args.iter().map(|arg| self.pattern(arg)).collect::<Result<_, _>>()?;
                let node = &mut self.nodes[id];
                (node.args, node.flags, node.optional_flags) = (args, *flags, *optional_flags);
                Ok(id)
            }
        }
    }

    fn expression(&mut self, expr: &Expr) -> Result<NodeId, String> {
        match expr {
            Expr::Name(name) => self.resolve(name),
            Expr::Bind(name, inner) => self.expression(inner).and_then(|node| self.bind(name, node)),
            Expr::SingleUse(_) => Err("only a pattern can hold `!`".into()),
            Expr::As(inner, ty) => self.expression(inner).inspect(|&node| self.annotations.push((node, ty.clone()))),
            Expr::Node { kind, args, flags, optional_flags } => {
                let first_new = self.nodes.len();
                let args: Vec<NodeId> = args.iter().map(|arg| self.expression(arg)).collect::<Result<_, _>>()?;
                let computed = self.nodes[first_new..].iter().filter(|node| !node.is_constant).count();
                let is_constant = match kind {
                    Kind::Op(op) => *op != Op::Freeze && args.iter().all(|&arg| self.nodes[arg].is_constant),
                    Kind::Fact(fact) if computed > usize::from(*fact == Fact::Known) => {
                        return Err("a fact is about matched values and constants".into());
                    }
                    _ => true,
                };
                let id = self.push(*kind, is_constant);
                let node = &mut self.nodes[id];
                (node.args, node.flags, node.optional_flags) = (args, *flags, *optional_flags);
                Ok(id)
            }
        }
    }
}
