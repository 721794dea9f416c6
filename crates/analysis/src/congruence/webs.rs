//! Webs of phis that pass one value round and round.

use ferropt_ir::{Block, Body, IdMap, Inst, Opcode, Value};
use smallvec::SmallVec;

use crate::flow::{Flow, Origin};

/// The phis that the filter follows before it leaves the question to the full search.
const WEB_BUDGET: usize = 24;

/// Whether `phi` may be in a web that only `source` enters.
fn may_carry_only(body: &Body, phi: Inst, source: Value) -> bool {
    let mut web: SmallVec<Inst, WEB_BUDGET> = [phi].into();
    let mut next = 0;
    while let Some(&member) = web.get(next) {
        for value in body.incoming_values(member).filter(|value| *value != source) {
            match body.def(value, Opcode::Phi) {
                None => return false,
                Some(other) if web.contains(&other) => {}
                Some(_) if web.len() == WEB_BUDGET => return true,
                Some(other) => web.push(other),
            }
        }
        next += 1;
    }
    true
}

/// Every web has a phi that its value enters directly.
fn may_be_entrance(body: &Body, phi: Inst) -> bool {
    let mut values = body.incoming_values(phi).filter(|value| *value != phi.into());
    match values.clone().find(|value| body.def(*value, Opcode::Phi).is_none()) {
        Some(source) => may_carry_only(body, phi, source),
        None => values.any(|source| may_carry_only(body, phi, source)),
    }
}

/// Each phi that can hold only one value, with that value, which is no such phi. All blocks must be reachable.
///
/// Nothing is found unless some such phi is in a block that `is_header` accepts. A web with a cycle has one in the
/// target of a backward edge.
pub fn single_valued_phis(body: &Body, is_header: impl Fn(Block) -> bool) -> Vec<(Inst, Value)> {
    let all = || body.blocks().flat_map(|block| body.phis(block));
    let entrances = || {
        (1..body.block_bound())
            .map(Block::from_index)
            .filter(|block| is_header(*block))
            .flat_map(|block| body.phis(block))
    };
    if body.count_of(Opcode::Phi) == 0 || !entrances().any(|phi| may_be_entrance(body, phi)) {
        return Vec::new();
    }
    let phis: Vec<Inst> = all().collect();
    let mut numbers: IdMap<Inst, u32> = IdMap::new(body.inst_bound(), 0);
    (0..).zip(&phis).for_each(|(number, phi)| numbers[*phi] = number);
    let mut flow = Flow::new(phis.len());
    for (number, &phi) in phis.iter().enumerate() {
        for value in body.incoming_values(phi) {
            let from = body.def(value, Opcode::Phi).map(|other| Origin::Node(numbers[other] as usize));
            flow.add(number, from.unwrap_or(Origin::Value(value)));
        }
    }
    let value_of = |origin| match origin {
        Origin::Value(value) => value,
        Origin::Node(number) => phis[number].into(),
    };
    let values = phis.iter().zip(flow.origins()).filter_map(|(phi, origin)| Some((*phi, value_of(origin?))));
    values.filter(|(phi, value)| *value != (*phi).into()).collect()
}
