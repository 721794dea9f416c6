//! Whether each access may be done for several iterations before the next access is done for any of them.

use ferropt_analysis::alias::AliasAnalysis;
use ferropt_analysis::scev::{Expr, Scev};
use ferropt_ir::{Body, Inst, Loop, Opcode, Pred, Type, Value};
use ferropt_utils::expand::{self, expand};
use smallvec::SmallVec;

use super::shape::{Access, Shape};

const MAX_CHECKS: usize = 12;

/// Two accesses are in each other's way if `distance` is below `limit`, as unsigned numbers.
#[derive(Clone, Copy, PartialEq)]
struct Check {
    distance: Expr,
    limit: Expr,
}

/// What is left to decide when the loop is reached.
pub(super) struct Checks(SmallVec<Check, 4>);

impl Checks {
    /// `None` if two accesses are known to be in each other's way.
    pub fn needed(
        body: &Body,
        scev: &mut Scev,
        aliases: &mut AliasAnalysis,
        shape: &Shape,
        lanes: u32,
        backedges: Expr,
    ) -> Option<Self> {
        let is_store = |access: Access| body.opcode(access.inst) == Opcode::Store;
        let mut checks = SmallVec::new();
        for (index, &first) in shape.accesses.iter().enumerate() {
            let location = aliases.location(body, first.inst).across(shape.header());
            for &second in shape.accesses[index + 1..].iter().filter(|&&second| is_store(first) || is_store(second)) {
                if aliases.effect(body, second.inst, &location).is_none() {
                    continue;
                }
                let check = match first.stride == second.stride {
                    true => overtaking(scev, first, second, lanes),
                    false => overlapping(scev, first, second, backedges),
                };
                match [check.distance, check.limit].map(|expr| scev.as_constant(expr)) {
                    [Some(distance), Some(limit)] if (distance as u64) < limit as u64 => return None,
                    // A load of parts of recent stores waits until they have reached the cache.
                    [Some(distance), Some(limit)] if is_store(first) && (-limit - 1..-1).contains(&distance) => {
                        return None;
                    }
                    [Some(_), Some(_)] => {}
                    _ if checks.contains(&check) => {}
                    _ if checks.len() < MAX_CHECKS => checks.push(check),
                    _ => return None,
                }
            }
        }
        Some(Self(checks))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cost(&self, scev: &Scev, id: Loop) -> u32 {
        self.0
            .iter()
            .map(|check| expand::cost(scev, check.distance, id) + expand::cost(scev, check.limit, id) + 1)
            .sum()
    }

    /// Whether any check fails, computed before `point`.
    pub fn emit(&self, body: &mut Body, scev: &mut Scev, point: Inst) -> Value {
        self.0.iter().fold(Value::FALSE, |any, check| {
            let [distance, limit] =
                [check.distance, check.limit].map(|expr| expand(body, scev, expr, Type::I64, point));
            let fails = body.before(point).compare(Pred::Ult, distance, limit);
            if any == Value::FALSE { fails } else { body.before(point).binary(Opcode::Or, any, fails) }
        })
    }
}

/// Of two accesses in step, the second must not lead by less than a vector: the first would get to those bytes sooner
/// than it did.
fn overtaking(scev: &mut Scev, first: Access, second: Access, lanes: u32) -> Check {
    let difference = scev.sub(second.start, first.start);
    let lead = scev.scale(difference, first.stride.signum().into());
    let vector_bytes = i128::from(lanes) * i128::from(first.stride.abs());
    Check { distance: scev.offset(lead, -1), limit: scev.constant(vector_bytes - 1) }
}

/// Others must have no byte in common in the whole loop: the first's last byte is not in the second's range, nor less
/// than the first's length past it.
fn overlapping(scev: &mut Scev, first: Access, second: Access, backedges: Expr) -> Check {
    let [(first_low, first_length), (second_low, second_length)] = [first, second].map(|access| {
        let (descent, trips) = (scev.scale(backedges, access.stride.min(0).into()), scev.offset(backedges, 1));
        (scev.add(access.start, descent), scev.scale(trips, access.stride.abs().into()))
    });
    let first_end = scev.add(first_low, first_length);
    let (past, both_lengths) = (scev.sub(first_end, second_low), scev.add(first_length, second_length));
    Check { distance: scev.offset(past, -1), limit: scev.offset(both_lengths, -1) }
}
