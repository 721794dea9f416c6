//! The branch conditions and assumptions under which a value is used.

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, DomTree, Inst, Intrinsic, Opcode, Value, ValueMap};

/// Every use of a value looks at all of its guards, so further ones are dropped.
const MAX_GUARDS: u8 = 12;

/// Where something is known.
#[derive(Clone, Copy)]
enum Scope {
    /// On an edge, and in the blocks that its target dominates if it is the only way there.
    Edge {
        from: Block,
        to: Block,
        dominates: bool,
    },
    After(Inst),
}

#[derive(Clone, Copy)]
pub enum Fact {
    /// A simple test has an outcome.
    Tested(Value, bool),
    Equals(Value),
}

/// Where a value is used.
#[derive(Clone, Copy)]
pub enum Place {
    At(Inst),
    Edge(Block, Block),
}

#[derive(Clone)]
struct Guard {
    scope: Scope,
    fact: Fact,
    /// The index of the value's previous guard, plus one.
    previous: u32,
    number: u8,
}

#[derive(Clone, Default)]
pub struct Guards {
    list: Vec<Guard>,
    /// The index of each value's last guard, plus one.
    last: ValueMap<u32>,
}

impl Guards {
    pub fn new(query: Query<'_>, dom: &DomTree) -> Self {
        let (body, mut guards) = (query.body, Self::default());
        for &from in dom.rpo() {
            let edge = |to| Scope::Edge { from, to, dominates: dom.edge_dominates(body, from, to, to) };
            let terminator = body.terminator(from);
            match body.conditional_branch(from) {
                Some((condition, if_true, if_false)) if if_true != if_false => {
                    guards.add_tests(query, condition, true, &|| edge(if_true));
                    guards.add_tests(query, condition, false, &|| edge(if_false));
                }
                None if body.opcode(terminator) == Opcode::Switch => {
                    let cases = body.switch_cases(terminator).take(MAX_GUARDS.into());
                    for (case, to) in cases.filter(|case| body.edge_count(from, case.1) == 1) {
                        guards.add(body, body.operand(terminator, 0), Fact::Equals(case), &|| edge(to));
                    }
                }
                _ => {}
            }
        }
        let calls = if body.count_of(Opcode::Call) == 0 { 0 } else { usize::MAX };
        for assume in body.insts_by_id().take(calls).filter(|&inst| body.intrinsic(inst) == Some(Intrinsic::Assume)) {
            guards.add_tests(query, body.arg(assume, 0), true, &|| Scope::After(assume));
        }
        guards
    }

    fn add_tests(&mut self, query: Query<'_>, condition: Value, outcome: bool, scope: &dyn Fn() -> Scope) {
        query.for_each_part(condition, outcome, &mut |test, outcome| {
            // Of pointers, only a comparison with null says anything.
            let is_telling = |&(_, a, b): &(_, Value, Value)| !query.ty(a).is_ptr() || a.is_const() || b.is_const();
            let compared = query.icmp(test).or_else(|| query.fcmp(test)).filter(is_telling).map(|(_, a, b)| {
                let offset_from = query.binary(a, Opcode::Add).filter(|sum| sum.1.is_const());
                [a, b, offset_from.map_or(Value::NONE, |sum| sum.0)]
            });
            for value in compared.into_iter().flatten().chain(query.unary(test, Opcode::Trunc)).chain([test]) {
                self.add(query.body, value, Fact::Tested(test, outcome), scope);
            }
        });
    }

    fn add(&mut self, body: &Body, value: Value, fact: Fact, scope: &dyn Fn() -> Scope) {
        if !value.is_local() || body.has_one_use(value) {
            return;
        }
        if self.list.is_empty() {
            self.last = ValueMap::new(body, 0);
        }
        let previous = self.last[value];
        let number = previous.checked_sub(1).map_or(0, |index| self.list[index as usize].number + 1);
        if number < MAX_GUARDS {
            self.list.push(Guard { scope: scope(), fact, previous, number });
            self.last[value] = self.list.len() as u32;
        }
    }

    #[inline]
    pub fn is_guarded(&self, value: Value) -> bool {
        self.last[value] != 0
    }

    fn of(&self, value: Value) -> impl Iterator<Item = &Guard> {
        let guard = |number: u32| number.checked_sub(1).map(|index| &self.list[index as usize]);
        std::iter::successors(guard(self.last[value]), move |it| guard(it.previous))
    }

    /// Whether one of the guards of `value` is an outcome of `test`.
    pub fn is_tested_by(&self, value: Value, test: Value) -> bool {
        self.of(value).any(|guard| matches!(guard.fact, Fact::Tested(tested, _) if tested == test))
    }

    /// What is known of `value` at a place.
    pub fn facts(&self, body: &Body, dom: &DomTree, value: Value, place: Place) -> impl Iterator<Item = Fact> {
        let block = match place {
            Place::At(inst) => body.block_of(inst),
            Place::Edge(from, _) => from,
        };
        let holds = move |guard: &&Guard| match (guard.scope, place) {
            (Scope::Edge { from, to, .. }, Place::Edge(start, end)) if (from, to) == (start, end) => true,
            (Scope::Edge { to, dominates, .. }, _) => dominates && dom.dominates(to, block),
            (Scope::After(assume), Place::At(inst)) if body.block_of(assume) == block => {
                body.comes_before(assume, inst)
            }
            (Scope::After(assume), _) => dom.dominates(body.block_of(assume), block),
        };
        self.of(value).filter(holds).map(|it| it.fact)
    }
}
