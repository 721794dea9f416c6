//! The engine against the definitions, worked out naively, on seeded random graphs.

use std::collections::{BTreeSet, HashSet};

use ferropt_ir::{Block, Body, Inst, Module, Op, Opcode, Type, Value};

use super::{congruent_classes, single_valued_phis};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Instructions come in groups that mostly draw their operands from the same groups, so that many are congruent.
/// Dominance is ignored, as the engine ignores it.
fn random_body(seed: u64) -> Body {
    let mut random = Random(seed);
    let mut body = Body::new(Module::new().globals.cx().clone(), &[Type::I32, Type::I32, Type::I1]);
    let blocks: Vec<Block> = (0..2 + random.below(5)).map(|_| body.add_block()).collect();
    let mut groups: Vec<Vec<Inst>> = Vec::new();
    for (index, &block) in blocks.iter().enumerate() {
        let phis = if index == 0 { 0 } else { 1 + random.below(2) };
        for number in 0..phis + random.below(2) {
            let opcode =
                if number < phis { Opcode::Phi } else { random.pick(&[Opcode::Add, Opcode::Sub, Opcode::Freeze]) };
            groups.push((0..=random.below(3)).map(|_| body.append(block, Op::new(opcode, Type::I32), &[])).collect());
        }
        let targets = [blocks[(index + 1).min(blocks.len() - 1)], random.pick(&blocks[1..])];
        body.append(block, Op::new(Opcode::CondBr, Type::VOID), &[Value::arg(2), targets[0].into(), targets[1].into()]);
    }
    for group in &groups {
        let (opcode, preds) = (body.opcode(group[0]), body.preds(body.block_of(group[0])).to_vec());
        let arity = match opcode {
            Opcode::Phi => preds.len(),
            Opcode::Freeze => 1,
            _ => 2,
        };
        let plan: Vec<usize> = (0..arity).map(|_| random.below(groups.len() + 2)).collect();
        for &inst in group {
            let start = if opcode == Opcode::Sub && random.below(4) != 0 { 0 } else { random.below(arity) };
            for index in (0..arity).map(|index| (start + index) % arity) {
                let source = if random.below(16) == 0 { random.below(groups.len() + 2) } else { plan[index] };
                let value = groups.get(source).map_or_else(|| Value::arg(source % 2), |from| random.pick(from).into());
                if opcode == Opcode::Phi {
                    body.add_incoming(inst, value, preds[index]);
                } else {
                    body.push_operand(inst, value);
                }
            }
        }
    }
    body
}

/// Starts from all pairs, and strikes out those whose operands are not paired.
fn naive_pairs(body: &Body) -> BTreeSet<(Inst, Inst)> {
    let insts: Vec<Inst> =
        body.all_insts().filter(|inst| matches!(body.opcode(*inst), Opcode::Phi | Opcode::Add | Opcode::Sub)).collect();
    let mut pairs: BTreeSet<_> = insts.iter().flat_map(|a| insts.iter().map(|b| (*a, *b))).collect();
    loop {
        let equal =
            |a: Value, b: Value| a == b || a.as_inst().zip(b.as_inst()).is_some_and(|pair| pairs.contains(&pair));
        let holds = |&(a, b): &(Inst, Inst)| match (body.opcode(a), body.operands(a), body.operands(b)) {
            (opcode, ..) if opcode != body.opcode(b) => false,
            (Opcode::Phi, ..) => {
                body.block_of(a) == body.block_of(b)
                    && body.incoming(a).all(|(value, pred)| equal(value, body.incoming_value(b, pred)))
            }
            (opcode, x, y) => {
                equal(x[0], y[0]) && equal(x[1], y[1])
                    || opcode == Opcode::Add && equal(x[0], y[1]) && equal(x[1], y[0])
            }
        };
        let kept: BTreeSet<_> = pairs.iter().copied().filter(holds).collect();
        if kept.len() == pairs.len() {
            return pairs;
        }
        pairs = kept;
    }
}

#[test]
fn classes_of_phis_are_those_of_the_definition() {
    let mut twins = 0;
    for seed in 0..1500 {
        let body = random_body(seed);
        let mut expected = naive_pairs(&body);
        let classes = congruent_classes(&body);
        let pairs = classes.iter().flat_map(|class| class.iter().flat_map(|a| class.iter().map(|b| (*a, *b))));
        let mut found: BTreeSet<_> = pairs.collect();
        assert!(found.is_subset(&expected), "seed {seed}");
        for pairs in [&mut found, &mut expected] {
            pairs.retain(|(a, b)| a < b && body.is_phi(*a));
        }
        assert_eq!(found, expected, "seed {seed}");
        twins += found.len();
    }
    assert!(twins > 1000, "the graphs are too tame: {twins}");
}

/// The values other than phis that reach `phi` without passing `barrier`.
fn sources(body: &Body, phi: Inst, barrier: Option<Inst>) -> HashSet<Value> {
    let (mut seen, mut stack) = (HashSet::new(), vec![Value::from(phi)]);
    while let Some(value) = stack.pop() {
        if seen.insert(value) && barrier.is_none_or(|barrier| value != barrier.into()) {
            stack.extend(body.def(value, Opcode::Phi).into_iter().flat_map(|phi| body.incoming_values(phi)));
        }
    }
    seen.into_iter().filter(|value| body.def(*value, Opcode::Phi).is_none()).collect()
}

#[test]
fn a_phi_has_one_value_exactly_if_all_its_paths_come_through_it() {
    let mut webs = 0;
    for seed in 0..1500 {
        let body = random_body(seed);
        let phis: Vec<Inst> = body.all_insts().filter(|inst| body.is_phi(*inst)).collect();
        let found = single_valued_phis(&body, |_| true);
        for &phi in &phis {
            let all = sources(&body, phi, None);
            let is_gate = |other: Inst| other != phi && sources(&body, phi, Some(other)).is_empty();
            match found.iter().find(|entry| entry.0 == phi).map(|entry| entry.1) {
                Some(value) if all.len() == 1 => assert!(all.contains(&value), "seed {seed}"),
                Some(value) => assert!(body.def(value, Opcode::Phi).is_some_and(is_gate), "seed {seed}"),
                // Unreachable code is outside the contract: a web that nothing enters may hide one from the filter.
                None if phis.iter().any(|other| sources(&body, *other, None).is_empty()) => {}
                None => assert!(all.len() > 1 && !phis.iter().copied().any(is_gate), "seed {seed}"),
            }
        }
        webs += found.len();
    }
    assert!(webs > 1000, "the graphs are too tame: {webs}");
}
