//! Immediate dominators of any graph, by the Semi-NCA algorithm of Georgiadis, Tarjan and Werneck.

/// The nodes that the root reaches.
pub struct DominatorSearch {
    pub post_order: Vec<u32>,
    /// By node; the root and unreached nodes have `u32::MAX`.
    pub idom: Vec<u32>,
}

/// Indexed by preorder number, and in terms of those.
#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    /// The parent in the search at first, the immediate dominator in the end.
    idom: u32,
    ancestor: u32,
    semi: u32,
    /// The least `semi` on the path to `ancestor`.
    best: u32,
}

/// Nodes are numbers below `bound`. Exchange the two edge functions for post-dominators.
pub fn search_dominators<S: Iterator<Item = u32>, P: Iterator<Item = u32>>(
    bound: usize,
    root: u32,
    successors: impl Fn(u32) -> S,
    predecessors: impl Fn(u32) -> P,
) -> DominatorSearch {
    let mut number = vec![u32::MAX; bound];
    let mut visits = Vec::with_capacity(bound);
    let mut post_order = Vec::with_capacity(bound);
    let mut stack: smallvec::SmallVec<(u32, S), 16> = [(0, successors(root))].into();
    number[root as usize] = 0;
    visits.push(Visit { node: root, idom: 0, ancestor: 0, semi: 0, best: 0 });
    while let Some((parent, rest)) = stack.last_mut() {
        let parent = *parent;
        if let Some(node) = rest.find(|node| number[*node as usize] == u32::MAX) {
            let own = visits.len() as u32;
            number[node as usize] = own;
            visits.push(Visit { node, idom: parent, ancestor: parent, semi: own, best: own });
            stack.push((own, successors(node)));
        } else {
            post_order.push(visits[parent as usize].node);
            stack.pop();
        }
    }

    let mut path: smallvec::SmallVec<usize, 16> = smallvec::SmallVec::new();
    for own in (1..visits.len()).rev() {
        let mut semi = visits[own].idom;
        for pred in predecessors(visits[own].node).map(|pred| number[pred as usize]).filter(|pred| *pred != u32::MAX) {
            let mut top = pred as usize;
            while top > own && visits[top].ancestor as usize > own {
                path.push(top);
                top = visits[top].ancestor as usize;
            }
            while let Some(below) = path.pop() {
                visits[below].best = visits[below].best.min(visits[top].best);
                visits[below].ancestor = visits[top].ancestor;
                top = below;
            }
            semi = semi.min(visits[pred as usize].best);
        }
        (visits[own].semi, visits[own].best) = (semi, semi);
    }

    let mut idom = number;
    idom[root as usize] = u32::MAX;
    for own in 1..visits.len() {
        let mut candidate = visits[own].idom;
        while candidate > visits[own].semi {
            candidate = visits[candidate as usize].idom;
        }
        visits[own].idom = candidate;
        idom[visits[own].node as usize] = visits[candidate as usize].node;
    }
    DominatorSearch { post_order, idom }
}
