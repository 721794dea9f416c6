//! Strongly connected components, by Tarjan's algorithm without recursion.

/// Visits each component of the graph on `0..bound` after all that it has edges to.
pub fn for_each_component<S: Iterator<Item = usize>>(
    bound: usize,
    successors: impl Fn(usize) -> S,
    mut visit: impl FnMut(&[usize]),
) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // For a node in `open`, the least height in `open` that it is known to reach.
    let mut lowest = vec![UNSEEN; bound];
    let mut open = Vec::new();
    let mut path: Vec<(usize, usize, S)> = Vec::new();
    for root in 0..bound {
        let mut next = Some(root).filter(|root| lowest[*root] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                open.push(node);
                lowest[node] = open.len();
                path.push((node, open.len(), successors(node)));
            }
            let Some(&mut (node, height, ref mut rest)) = path.last_mut() else { break };
            match rest.next() {
                Some(successor) if lowest[successor] == UNSEEN => next = Some(successor),
                Some(successor) => lowest[node] = lowest[node].min(lowest[successor]),
                None => {
                    path.pop();
                    if lowest[node] == height {
                        visit(&open[height - 1..]);
                        open.drain(height - 1..).for_each(|member| lowest[member] = DONE);
                    } else if let Some(&(parent, ..)) = path.last() {
                        lowest[parent] = lowest[parent].min(lowest[node]);
                    }
                }
            }
        }
    }
}
