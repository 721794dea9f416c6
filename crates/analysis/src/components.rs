//! Strongly connected components, by Tarjan's algorithm without recursion.

/// Visits each component of the graph on `0..bound` after all that it has edges to. Its members come in post-order.
pub fn for_each_component<S: Iterator<Item = usize>>(
    bound: usize,
    successors: impl Fn(usize) -> S,
    mut visit: impl FnMut(&[usize]),
) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    // For a node that is in no component yet, the earliest of such nodes that it is known to reach, counted from 1.
    let mut lowest = vec![UNSEEN; bound];
    let (mut open, mut left) = (0, Vec::new());
    let mut path: Vec<(usize, usize, S)> = Vec::new();
    for root in 0..bound {
        let mut next = Some(root).filter(|root| lowest[*root] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                open += 1;
                lowest[node] = open;
                path.push((node, open, successors(node)));
            }
            let Some(&mut (node, height, ref mut rest)) = path.last_mut() else { break };
            match rest.next() {
                Some(successor) if lowest[successor] == UNSEEN => next = Some(successor),
                Some(successor) => lowest[node] = lowest[node].min(lowest[successor]),
                None => {
                    path.pop();
                    left.push(node);
                    if lowest[node] == height {
                        let start = left.len() - (open + 1 - height);
                        visit(&left[start..]);
                        left.drain(start..).for_each(|member| lowest[member] = DONE);
                        open = height - 1;
                    } else if let Some(&(parent, ..)) = path.last() {
                        lowest[parent] = lowest[parent].min(lowest[node]);
                    }
                }
            }
        }
    }
}
