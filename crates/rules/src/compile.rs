//! Compiles rules into one decision tree, with every order of commutative operands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use crate::op::{Fact, Op};
use crate::rule::{Kind, Node, NodeId, Rule};
use crate::table::{self, CONSTANT_KEY, MAX_POSITIONS, RuleHeader, Step, TypeOf, Word};

/// The arrays that [`crate::table`] describes, as bytes.
#[derive(Default)]
pub struct Tables {
    pub tree: Vec<u8>,
    pub forms: Vec<u8>,
    pub rules: Vec<u8>,
    pub nodes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Test {
    Key { position: u8, key: u8 },
    Same(u8, u8),
    Literal(u8, i16),
    Boolean(u8),
}

#[derive(Default)]
struct Branch {
    children: BTreeMap<Test, Branch>,
    forms: Vec<usize>,
}

/// For each position, where its operands start, or 0 if no pattern looks at them.
struct Positions(Vec<u8>);

impl Positions {
    fn operands(&mut self, position: u8) -> u8 {
        if self.0[usize::from(position)] == 0 {
            assert!(self.0.len() + 3 <= MAX_POSITIONS, "the patterns are too deep");
            self.0[usize::from(position)] = self.0.len() as u8;
            self.0.extend([0; 3]);
        }
        self.0[usize::from(position)]
    }
}

/// One order of a pattern's operands.
struct Form {
    tests: Vec<Test>,
    positions: Vec<Option<u8>>,
}

impl Form {
    /// A text that is equal for two forms if a node means the same in both.
    fn spell(&self, rule: &Rule, id: NodeId) -> String {
        if let Some(position) = self.positions.get(id) {
            return format!("{position:?}");
        }
        let node = &rule.nodes[id];
        let mut args: Vec<String> = node.args.iter().map(|&arg| self.spell(rule, arg)).collect();
        if node.kind == Kind::Fact(Fact::Disjoint) {
            args.sort_unstable();
        }
        format!("{:?}{args:?}", node.kind)
    }

    fn add(&mut self, rule: &Rule, swaps: &[NodeId], id: NodeId, position: u8, all: &mut Positions) {
        if let Some(first) = self.positions[id] {
            return self.tests.push(Test::Same(first, position));
        }
        self.positions[id] = Some(position);
        let node = &rule.nodes[id];
        match node.kind {
            Kind::Variable => {
                let is_condition = |user: &Node| user.kind == Kind::Op(Op::Select) && user.args[0] == id;
                if rule.types[node.ty].width == Some(1) && !rule.nodes[..rule.pattern_len].iter().any(is_condition) {
                    self.tests.push(Test::Boolean(position));
                }
            }
            Kind::Op(op) => {
                let swapped = op.swapped().filter(|_| swaps.contains(&id));
                self.tests.push(Test::Key { position, key: swapped.unwrap_or(op) as u8 });
                let mut args = node.args.clone();
                if swapped.is_some() {
                    args.swap(0, 1);
                }
                let first = all.operands(position);
                for (index, arg) in args.into_iter().enumerate() {
                    self.add(rule, swaps, arg, first + index as u8, all);
                }
            }
            kind => {
                self.tests.push(Test::Key { position, key: CONSTANT_KEY });
                match kind {
                    Kind::Int(value) => self.tests.push(Test::Literal(position, value)),
                    Kind::SignedMin => self.tests.push(Test::Literal(position, table::SIGNED_MIN)),
                    Kind::SignedMax => self.tests.push(Test::Literal(position, table::SIGNED_MAX)),
                    _ => {}
                }
            }
        }
    }
}

fn forms(rule: &Rule, all: &mut Positions) -> Vec<Form> {
    let pattern = &rule.nodes[..rule.pattern_len];
    // A constant is always the second operand of an operation that can be swapped.
    let swappable = |&id: &NodeId| {
        matches!(pattern[id].kind, Kind::Op(op) if op.swapped().is_some()) && !pattern[pattern[id].args[1]].is_constant
    };
    let swappable: Vec<NodeId> = (0..pattern.len()).filter(swappable).collect();
    let mut seen = HashSet::new();
    let mut forms = Vec::new();
    for choice in 0..1usize << swappable.len() {
        let chosen = swappable.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
        let swaps: Vec<NodeId> = chosen.map(|(_, &id)| id).collect();
        let mut form = Form { tests: Vec::new(), positions: vec![None; pattern.len()] };
        form.add(rule, &swaps, 0, 0, all);
        // A form that asks the same as an earlier one would never fire.
        let mut demands: Vec<_> =
            pattern.iter().zip(&form.positions).map(|(node, at)| (*at, node.flags, node.single_use)).collect();
        demands.sort_unstable();
        if seen.insert((form.tests.clone(), demands, rule.guard.map(|guard| form.spell(rule, guard)))) {
            forms.push(form);
        }
    }
    forms
}

/// How many instructions the rule removes at best.
fn saving(rule: &Rule) -> isize {
    let in_result = rule.reachable(rule.result);
    let operations =
        rule.nodes.iter().enumerate().filter(|(_, node)| matches!(node.kind, Kind::Op(_)) && !node.is_constant);
    operations.map(|(id, _)| isize::from(id < rule.pattern_len) - isize::from(in_result[id])).sum()
}

fn encode_rule(rule: &Rule, tables: &mut Tables) {
    let in_result = rule.reachable(rule.result);
    let pattern = &rule.nodes[..rule.pattern_len];
    let reuses_operation = pattern.iter().zip(&in_result).any(|(node, &reused)| reused && !node.args.is_empty());
    let header = RuleHeader {
        first_node: tables.nodes.len() / size_of::<table::NodeBytes>(),
        pattern_len: rule.pattern_len as u8,
        guard: rule.guard.map(|guard| guard as u8),
        result: rule.result as u8,
        may_expose_poison: reuses_operation && pattern.iter().any(|node| node.kind == Kind::Op(Op::Select)),
    };
    tables.rules.extend(header.encode());
    for (id, node) in rule.nodes.iter().enumerate() {
        let class = rule.types[node.ty];
        let ty = match class.width {
            Some(width) => TypeOf::Int { width },
            None => TypeOf::Node(class.witness.expect("inference gives a width or a witness") as u8),
        };
        let uses = pattern.iter().flat_map(|user| &user.args).filter(|&&arg| arg == id).count();
        tables.nodes.extend(table::Node::encode(node, ty, class.domain, in_result[id], uses.min(7)));
    }
}

/// Appends `branch` and all below it, and returns its index.
fn encode_branch(branch: &Branch, all: &Positions, tree: &mut Vec<Word>) -> usize {
    let start = tree.len();
    let mut links = Vec::new();
    let mut open_switch = None;
    for (&test, child) in &branch.children {
        match test {
            Test::Key { position, key } => {
                let keys = match open_switch {
                    Some((open, keys)) if open == position => keys,
                    _ => {
                        let is_here =
                            |test: &&Test| matches!(test, Test::Key { position: other, .. } if *other == position);
                        let branches = branch.children.keys().filter(is_here).count() as u8;
                        tree.push(Step::Switch { position, operands: all.0[usize::from(position)], branches }.encode());
                        tree.extend([[0; 4]; 4]);
                        open_switch.insert((position, tree.len() - 4)).1
                    }
                };
                tree[keys..].as_flattened_mut()[usize::from(key / 8)] |= 1 << (key % 8);
            }
            Test::Boolean(position) => tree.push(Step::Boolean(position).encode()),
            Test::Same(a, b) => tree.push(Step::Same(a, b).encode()),
            Test::Literal(position, value) => tree.push(Step::Literal(position, value).encode()),
        }
        links.push((tree.len(), child));
        tree.push([0; 4]);
    }
    tree.extend(branch.forms.iter().map(|&form| Step::Accept(form).encode()));
    tree.push(Step::End.encode());
    for (link, child) in links {
        tree[link] = table::word(0, encode_branch(child, all, tree));
    }
    start
}

/// Of the rules that match, the one that saves most goes first, then the larger, then the earlier.
pub fn compile(rules: &[Rule]) -> Tables {
    let mut tables = Tables::default();
    rules.iter().for_each(|rule| encode_rule(rule, &mut tables));
    let mut order: Vec<usize> = (0..rules.len()).collect();
    order.sort_by_cached_key(|&index| Reverse((saving(&rules[index]), rules[index].pattern_len)));

    let (mut root, mut all) = (Branch::default(), Positions(vec![0]));
    for index in order {
        for form in forms(&rules[index], &mut all) {
            let leaf = form.tests.iter().fold(&mut root, |branch, &test| branch.children.entry(test).or_default());
            leaf.forms.push(tables.forms.len());
            tables.forms.extend(table::word(0, index));
            tables.forms.extend(form.positions.iter().flatten());
        }
    }
    let mut tree = Vec::new();
    encode_branch(&root, &all, &mut tree);
    tables.tree = tree.into_flattened();
    tables
}
