//! The order in which functions are finished: callees first, with cycles cut where it hurts least.
//!
//! The strongly connected components of all references are sorted. Each cycle is then sorted again by its calls alone,
//! each cycle of those by the calls that are likely to be inlined, and so on. What is cut in the end is a mention or a
//! call of a large function, so that even in a cycle of thousands, small functions come before their callers.

use std::ops::Range;

use ferropt_analysis::components::for_each_component;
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
    /// Every defined function that is concerned. Its index here is its rank.
    pub functions: Vec<GlobalId>,
    ranks: IdMap<GlobalId, Option<u32>>,
    /// The ranks of each cycle of calls with several members.
    pub cycles: Vec<Range<usize>>,
}

impl Order {
    pub fn new(
        module: &Module,
        references: &References,
        users: &Users,
        is_concerned: impl Fn(GlobalId) -> bool,
    ) -> Self {
        let globals = &module.globals;
        let mut need = IdMap::new(globals.bound(), None);
        for (id, global) in globals.iter().filter(|entry| is_concerned(entry.0)) {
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
        let mut sorter = Sorter { references, need, positions: IdMap::new(globals.bound(), 0), order };
        sorter.sort(&nodes, MENTION);
        sorter.order
    }

    /// `None` for all but defined functions.
    #[inline]
    pub fn rank(&self, id: GlobalId) -> Option<usize> {
        self.ranks[id].map(|rank| rank as usize)
    }
}

struct Sorter<'s> {
    references: &'s References,
    /// The strength of a call of each node.
    need: IdMap<GlobalId, Option<u8>>,
    /// Where each node stands among those that are being sorted; stale for all others.
    positions: IdMap<GlobalId, u32>,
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
        nodes.iter().zip(0..).for_each(|(&id, position)| self.positions[id] = position);
        let is_edge = |reference: &&Reference| {
            strength == MENTION || reference.calls != 0 && self.need[reference.target] >= Some(strength)
        };
        let position = |reference: &Reference| {
            Some(self.positions[reference.target] as usize).filter(|&it| nodes.get(it) == Some(&reference.target))
        };
        let (mut sorted, mut ends) = (Vec::with_capacity(nodes.len()), Vec::new());
        let successors = |node: usize| self.references.of(nodes[node]).iter().filter(is_edge).filter_map(position);
        for_each_component(nodes.len(), successors, |members| {
            sorted.extend(members.iter().map(|&member| nodes[member]));
            ends.push(sorted.len());
        });
        (sorted, ends)
    }
}
