//! Where different values first meet, in a graph whose nodes only pass on what they receive.
//!
//! The distinct values are made the children of a root. Different values meet at a node exactly if that root is its
//! immediate dominator, because two disjoint paths then reach it. Any other node carries what its dominator does.

use ferropt_ir::Value;
use ferropt_ir::cfg::search_dominators;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Origin {
    Value(Value),
    Node(usize),
}

pub struct Flow {
    /// The vertices are the nodes, then the root, then the values.
    root: u32,
    values: Vec<Value>,
    vertices: FxHashMap<Value, u32>,
    /// Each is a receiver and a sender.
    edges: Vec<(u32, u32)>,
}

impl Flow {
    pub fn new(nodes: usize) -> Self {
        Self {
            root: nodes as u32,
            values: Vec::new(),
            vertices: FxHashMap::default(),
            edges: Vec::with_capacity(2 * nodes),
        }
    }

    /// Says that a node receives a value, or whatever another node carries. Nodes must come in ascending order.
    pub fn add(&mut self, node: usize, from: Origin) {
        let sender = match from {
            Origin::Node(other) => other as u32,
            Origin::Value(value) => *self.vertices.entry(value).or_insert_with(|| {
                self.values.push(value);
                self.root + self.values.len() as u32
            }),
        };
        self.edges.push((node as u32, sender));
    }

    /// For each node, the one value that reaches it, or the node where what it carries was mixed, which may be itself.
    /// `None` if nothing reaches it.
    pub fn origins(mut self) -> Vec<Option<Origin>> {
        let root = self.root;
        self.edges.extend((1..=self.values.len() as u32).map(|value| (root + value, root)));
        let mut reversed: Vec<(u32, u32)> = self.edges.iter().map(|edge| (edge.1, edge.0)).collect();
        reversed.sort_unstable();
        let mut origins = vec![None; root as usize + 1];
        origins.extend(self.values.iter().map(|value| Some(Origin::Value(*value))));
        let search = search_dominators(origins.len(), root, |from| ends(&reversed, from), |to| ends(&self.edges, to));
        for node in search.post_order.iter().rev().filter(|node| **node < root).map(|node| *node as usize) {
            let idom = search.idom[node];
            origins[node] = if idom == root { Some(Origin::Node(node)) } else { origins[idom as usize] };
        }
        origins.truncate(root as usize);
        origins
    }
}

/// The second halves of the sorted pairs that start with `vertex`.
fn ends(pairs: &[(u32, u32)], vertex: u32) -> impl Iterator<Item = u32> {
    let start = pairs.partition_point(|pair| pair.0 < vertex);
    pairs[start..].iter().take_while(move |pair| pair.0 == vertex).map(|pair| pair.1)
}
