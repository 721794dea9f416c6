//! Phis: dead and redundant ones, and operations that all entries share.

use ferropt_ir::{Block, Inst, Opcode, Type, Value};
use ferropt_utils::{dead, merge};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

const MAX_WEB: usize = 16;
/// How many earlier phis of a block are compared with one.
const MAX_TWINS: usize = 16;
const MAX_ENTRIES: usize = 64;

type Entries = SmallVec<(Value, Block), 8>;

impl Combiner<'_> {
    pub fn visit_phi(&mut self, phi: Inst) -> Folded {
        if self.may_be_dead(phi) && dead::erase_dead_phi_web(self.body, self.env, phi) {
            return Some(phi.into());
        }
        if self.body.incoming(phi).len() > MAX_ENTRIES {
            return None;
        }
        first!(
            self.factor_entries(phi),
            self.dom.has_cycles().then(|| self.only_value_of_web(phi)).flatten(),
            self.find_twin(phi),
            self.phi_to_condition(phi),
            self.narrow_phi(phi),
        )
    }

    /// A new phi beside another.
    pub fn phi_like(&mut self, phi: Inst, entries: &[(Value, Block)]) -> Value {
        let new = self.body.add_phi(self.body.block_of(phi), self.ty(entries[0].0));
        entries.iter().for_each(|&(value, pred)| self.body.add_incoming(new, value, pred));
        new.into()
    }

    /// The one value that enters a web of phis that feed each other.
    fn only_value_of_web(&self, phi: Inst) -> Folded {
        let mut web = SmallVec::<Inst, MAX_WEB>::from([phi]);
        let (mut only, mut next) = (None, 0);
        while let Some(&member) = web.get(next) {
            next += 1;
            for value in self.body.incoming_values(member) {
                match self.body.def(value, Opcode::Phi) {
                    Some(inner) if web.contains(&inner) => {}
                    Some(inner) if web.len() < MAX_WEB && self.body.incoming(inner).len() <= MAX_ENTRIES => {
                        web.push(inner)
                    }
                    _ if *only.get_or_insert(value) != value => return None,
                    _ => {}
                }
            }
        }
        only.filter(|&value| {
            self.dom.value_dominates(self.body, value, phi) && self.body.def(value, Opcode::Phi).is_none()
        })
    }

    fn find_twin(&self, phi: Inst) -> Folded {
        let (first, pred) = self.body.incoming(phi).next()?;
        let is_twin = |&other: &Inst| {
            other != phi
                && self.body.op(other) == self.body.op(phi)
                && self.body.incoming_value(other, pred) == first
                && self.body.incoming(phi).all(|(value, pred)| self.body.incoming_value(other, pred) == value)
        };
        self.body.phis(self.body.block_of(phi)).take(MAX_TWINS).find(is_twin).map(Value::from)
    }

    /// A phi of the constants that a dominating branch or switch has just tested for.
    fn phi_to_condition(&mut self, phi: Inst) -> Folded {
        let block = self.body.block_of(phi);
        if !self.ty(phi).is_int() || !self.body.incoming_values(phi).all(|value| self.int(value).is_some()) {
            return None;
        }
        let fork = self.dom.idom(block)?;
        let end = self.body.terminator(fork);
        let &condition = self.body.operands(end).first().filter(|&&condition| self.ty(condition) == self.ty(phi))?;
        let target = |value: Value| match self.body.opcode(end) {
            Opcode::CondBr => Some(self.body.block_operand(end, if value == Value::TRUE { 1 } else { 2 })),
            Opcode::Switch => {
                self.body.switch_cases(end).take(MAX_ENTRIES).find(|&(case, _)| case == value).map(|(_, target)| target)
            }
            _ => None,
        };
        let comes_by = |value, pred| {
            target(value).is_some_and(|to| {
                self.body.edge_count(fork, to) == 1
                    && if to == block { pred == fork } else { self.dom.edge_dominates(self.body, fork, to, pred) }
            })
        };
        if self.body.incoming(phi).all(|(value, pred)| comes_by(value, pred)) {
            return Some(condition);
        }
        let is_opposite = self.ty(phi) == Type::I1
            && self.body.incoming(phi).all(|(value, pred)| comes_by(Value::bool(value != Value::TRUE), pred));
        let point = self.body.insertion_point(block).filter(|_| is_opposite)?;
        Some(self.before(point, |combiner| combiner.not(condition)))
    }

    /// A phi of zero extensions and of constants that fit is an extension of a narrower phi.
    fn narrow_phi(&mut self, phi: Inst) -> Folded {
        let extended = |value| self.source(value, Opcode::ZExt).filter(|_| self.body.single_user(value).is_some());
        let narrow = self.ty(self.body.incoming_values(phi).find_map(extended)?);
        // With one extension only, `distribute` would move the new one back.
        if self.body.incoming_values(phi).filter(|value| value.is_local()).count() < 2
            || !self.may_retype(self.ty(phi), narrow)
        {
            return None;
        }
        let shrink = |value| match self.int(value) {
            Some(number) => narrow
                .int_width()
                .filter(|&width| number.active_bits() <= width)
                .map(|width| self.cx.ap_int(narrow, number.trunc(width))),
            None => extended(value).filter(|&source| self.ty(source) == narrow),
        };
        let entries: Entries =
            self.body.incoming(phi).map(|(value, pred)| Some((shrink(value)?, pred))).collect::<Option<_>>()?;
        let point = self.body.insertion_point(self.body.block_of(phi))?;
        let (new, ty) = (self.phi_like(phi, &entries), self.ty(phi));
        Some(self.before(point, |combiner| combiner.cast(Opcode::ZExt, new, ty)))
    }

    /// Whether a load may happen at the start of the phi's block instead, and the phi would hide no alloca.
    fn can_merge_load(&self, load: Inst, pred: Block) -> bool {
        let (base, _) = self.query().strip_offsets(self.body.operand(load, 0));
        let mut rest = std::iter::successors(self.body.next_inst(load), |&inst| self.body.next_inst(inst)).enumerate();
        self.body.block_of(load) == pred
            && self.body.op(load).is_simple()
            && self.opcode_of(base) != Some(Opcode::Alloca)
            && rest.all(|(count, inst)| count < MAX_ENTRIES && !self.env.may_write(self.body, inst))
    }

    /// `phi [f(a, x)], [f(a, y)]` is `f(a, phi [x], [y])`.
    fn factor_entries(&mut self, phi: Inst) -> Folded {
        let block = self.body.block_of(phi);
        let first = self.body.incoming_values(phi).next()?.as_inst()?;
        let (op, count) = (self.body.op(first), self.body.operands(first).len());
        let is_factorable = op.opcode.is_binary()
            || op.opcode.is_cast()
            || op.opcode.is_compare()
            || matches!(
                op.opcode,
                Opcode::Gep | Opcode::FNeg | Opcode::ExtractValue | Opcode::InsertValue | Opcode::Load
            );
        if !is_factorable {
            return None;
        }
        let mut differing = 0u32;
        for (value, pred) in self.body.incoming(phi) {
            let inst = value.as_inst().filter(|&inst| self.body.single_user(inst) == Some(phi))?;
            if !merge::same_operation(self.body, first, inst) || self.body.operands(inst).len() != count || count > 8 {
                return None;
            }
            // A comparison that `distribute` has just moved here is about to fold.
            if op.opcode == Opcode::Load && !self.can_merge_load(inst, pred)
                || op.opcode == Opcode::ICmp && self.is_three_way(self.body.operand(inst, 0))
            {
                return None;
            }
            for (index, (&ours, &theirs)) in self.body.operands(first).iter().zip(self.body.operands(inst)).enumerate()
            {
                let is_fixed = match op.opcode {
                    Opcode::Gep if index == 0 => self.opcode_of(theirs) == Some(Opcode::Alloca),
                    Opcode::Gep => index > 1 || ours.is_const() || theirs.is_const(),
                    Opcode::ExtractValue => index > 0,
                    Opcode::InsertValue => index > 1,
                    opcode => index == 1 && (opcode.is_division() || opcode.is_shift()) && theirs.is_const(),
                };
                // A shared operand is used at the start of the block, where a value of the block itself is another.
                let is_from_here =
                    theirs.as_inst().is_some_and(|def| !self.dom.strictly_dominates(self.body.block_of(def), block));
                if ours != theirs || is_from_here {
                    if is_fixed
                        || self.ty(ours) != self.ty(theirs)
                        || self.env.is_swift_error(self.body, ours)
                        || self.env.is_swift_error(self.body, theirs)
                    {
                        return None;
                    }
                    differing |= 1 << index;
                }
            }
        }
        let source = self.ty(self.body.operand(first, 0));
        let is_worse_type = op.opcode.is_cast() && source.is_int() && op.ty.is_int() && !self.may_retype(op.ty, source);
        let point = self.body.insertion_point(block)?;
        if differing.count_ones() > 1 + u32::from(op.opcode == Opcode::InsertValue)
            || is_worse_type
            || self.cx.scalar_type(source).is_ptr() && !source.is_ptr()
        {
            return None;
        }
        let incoming: Entries = self.body.incoming(phi).collect();
        let mut operands = self.body.operands_vec(first);
        for index in (0..count).filter(|index| differing >> index & 1 == 1) {
            let entries: Entries = incoming
                .iter()
                .filter_map(|&(value, pred)| Some((self.body.operand(value.as_inst()?, index), pred)))
                .collect();
            operands[index] = self.phi_like(phi, &entries);
        }
        let merged = self.body.duplicate(first, &operands);
        self.body.insert(merged, point);
        self.body.set_name(merged, self.body.name(phi));
        incoming
            .iter()
            .filter_map(|(value, _)| value.as_inst())
            .for_each(|inst| merge::absorb(self.body, merged, inst, true));
        Some(merged.into())
    }

    /// Whether a phi has few users, which lead straight to other phis.
    fn may_be_dead(&self, phi: Inst) -> bool {
        let leads_to_phi = |user| {
            std::iter::successors(Some(user), |&user| self.body.single_user(user))
                .take(3)
                .any(|user| self.body.is_phi(user))
        };
        self.dom.has_cycles() && self.body.users(phi).enumerate().all(|(count, user)| count < 4 && leads_to_phi(user))
    }
}
