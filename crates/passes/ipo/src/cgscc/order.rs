//! The order in which functions are finished: callees first, with cycles cut where it hurts least.
//!
//! The strongly connected components of all references are sorted. Each cycle is then sorted again by its calls alone,
//! each cycle of those by the calls that are likely to be inlined, and so on. What is cut in the end is a mention or a
//! call of a large function, so that even in a cycle of thousands, small functions come before their callers.

use std::ops::Range;

use ferropt_ir::{Attr, GlobalId, IdMap, Module};

use crate::references::{Reference, References, Users};

/// How much a user needs the target of a reference to be finished first.
const MENTION: u8 = 0;
const CALL: u8 = 1;
const MAY_INLINE: u8 = 2;
const WILL_INLINE: u8 = 3;
const MUST_INLINE: u8 = 4;

/// In instructions, before the function is optimized.
const MODEST_SIZE: usize = 120;
const TINY_SIZE: usize = 30;

pub struct Order {
    /// Every defined function. Its index here is its rank.
    pub functions: Vec<GlobalId>,
    ranks: IdMap<GlobalId, Option<u32>>,
    /// The ranks of each cycle of calls with several members.
    pub cycles: Vec<Range<usize>>,
}

impl Order {
    pub fn new(module: &Module, references: &References, users: &Users) -> Self {
        let globals = &module.globals;
        let mut need = IdMap::new(globals.bound(), None);
        for (id, global) in globals.iter() {
            let attrs = globals.cx().fn_attrs(global.attrs);
            let is_called_once = users.usage(id).calls == 1 && users.knows_all_calls(globals, id);
            need[id] = match module.bodies.get(id).map(|body| body.inst_count()) {
                None if global.is_declaration() || global.as_variable().is_some_and(|info| !info.is_constant) => None,
                None => Some(MENTION),
                Some(_) if attrs.has(Attr::AlwaysInline) => Some(MUST_INLINE),
                Some(_) if attrs.has(Attr::NoInline) => Some(CALL),
                Some(size) if size <= TINY_SIZE || is_called_once => Some(WILL_INLINE),
                Some(size) if size <= MODEST_SIZE && attrs.has(Attr::InlineHint) => Some(WILL_INLINE),
                Some(size) => Some(if size <= MODEST_SIZE { MAY_INLINE } else { CALL }),
            };
        }
        let nodes: Vec<GlobalId> = globals.ids().iter().copied().filter(|&id| need[id].is_some()).collect();
        let order = Self { functions: Vec::new(), ranks: IdMap::new(globals.bound(), None), cycles: Vec::new() };
        let mut sorter = Sorter { references, need, marks: IdMap::new(globals.bound(), Mark::DONE), order };
        sorter.sort(&nodes, MENTION);
        sorter.order
    }

    /// `None` for all but defined functions.
    #[inline]
    pub fn rank(&self, id: GlobalId) -> Option<usize> {
        self.ranks[id].map(|rank| rank as usize)
    }
}

/// Tarjan's numbers for one node.
#[derive(Clone, Copy)]
struct Mark {
    entered: u32,
    lowest: u32,
    left: u32,
}

impl Mark {
    const NEW: Self = Self { entered: 0, lowest: 0, left: 0 };
    /// In a component already, or not among the nodes that are being sorted.
    const DONE: Self = Self { entered: u32::MAX, lowest: u32::MAX, left: 0 };
}

struct Sorter<'s> {
    references: &'s References,
    /// The strength of a call of each node.
    need: IdMap<GlobalId, Option<u8>>,
    marks: IdMap<GlobalId, Mark>,
    order: Order,
}

impl Sorter<'_> {
    /// Appends nodes to the order, heeding references of at least this strength.
    fn sort(&mut self, nodes: &[GlobalId], strength: u8) {
        if nodes.len() == 1 || strength > MUST_INLINE {
            for &id in nodes.iter().filter(|&&id| self.need[id] > Some(MENTION)) {
                self.order.ranks[id] = Some(self.order.functions.len() as u32);
                self.order.functions.push(id);
            }
            return;
        }
        let (sorted, ends) = self.components(nodes, strength);
        let mut start = 0;
        for end in ends {
            let first_rank = self.order.functions.len();
            self.sort(&sorted[start..end], strength + 1);
            if strength == CALL && end - start > 1 {
                self.order.cycles.push(first_rank..self.order.functions.len());
            }
            start = end;
        }
    }

    /// The nodes by component, each in post-order, and where each component ends.
    fn components(&mut self, nodes: &[GlobalId], strength: u8) -> (Vec<GlobalId>, Vec<usize>) {
        let (need, marks) = (&self.need, &mut self.marks);
        let is_edge = |reference: &&Reference| {
            strength == MENTION || reference.calls != 0 && need[reference.target] >= Some(strength)
        };
        nodes.iter().for_each(|&id| marks[id] = Mark::NEW);
        let (mut sorted, mut ends) = (Vec::with_capacity(nodes.len()), Vec::new());
        let (mut open, mut path, mut clock) = (Vec::new(), Vec::new(), 0);
        for &root in nodes {
            let mut next = Some(root).filter(|&root| marks[root].entered == 0);
            loop {
                clock += 1;
                if let Some(id) = next.take() {
                    marks[id] = Mark { entered: clock, lowest: clock, left: 0 };
                    path.push((id, open.len(), self.references.of(id).iter()));
                    open.push(id);
                }
                let Some(&mut (id, depth, ref mut edges)) = path.last_mut() else { break };
                match edges.find(is_edge).map(|reference| reference.target) {
                    Some(target) if marks[target].entered == 0 => next = Some(target),
                    Some(target) => marks[id].lowest = marks[id].lowest.min(marks[target].entered),
                    None => {
                        path.pop();
                        marks[id].left = clock;
                        if marks[id].lowest == marks[id].entered {
                            open[depth..].sort_unstable_by_key(|&member| marks[member].left);
                            sorted.extend(open.drain(depth..).inspect(|&member| marks[member] = Mark::DONE));
                            ends.push(sorted.len());
                        } else if let Some(&(parent, ..)) = path.last() {
                            marks[parent].lowest = marks[parent].lowest.min(marks[id].lowest);
                        }
                    }
                }
            }
        }
        (sorted, ends)
    }
}
