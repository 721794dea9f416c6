//! `correlated-propagation`: uses the range that a value has where it is used, given the branches that lead there.
//!
//! It decides comparisons, drops switch cases, narrows phis and selects, and makes arithmetic cheaper. Edges are only
//! removed at the end, so one dominator tree serves throughout.

mod arithmetic;

use crate::paths::{Paths, RangeCache, branches_on};
use ferropt_analysis::Query;
use ferropt_ir::range::Range;
use ferropt_ir::{Block, Body, DomTree, Env, Flags, Inst, Opcode, Type, Use, Value};
use ferropt_pass::{FunctionPass, Run};
use ferropt_utils::{dead, terminators};
use smallvec::SmallVec;

/// The uses of a select that are looked at one by one, and the entries of a phi.
const USE_BUDGET: usize = 32;

pub struct CorrelatedPropagation;

impl FunctionPass for CorrelatedPropagation {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        let dom = body.dominators().clone();
        let mut pass = Propagator {
            body,
            env,
            dom: &dom,
            ranges: RangeCache::default(),
            replaced: 0,
            pairs: Vec::new(),
            switches: Vec::new(),
        };
        for &block in dom.rpo() {
            let mut cursor = pass.body.first_inst(block);
            while let Some(inst) = cursor {
                cursor = pass.body.next_inst(inst);
                pass.visit(inst);
            }
        }
        run.count("correlated-propagation", "instructions replaced", pass.replaced);
        let Propagator { pairs, switches, .. } = pass;
        pairs.into_iter().for_each(|pair| _ = dead::erase_if_dead(body, env, pair));
        for (switch, range) in switches {
            run.count("correlated-propagation", "cases removed", narrow_switch(body, env, switch, &range));
        }
    }
}

struct Propagator<'a> {
    body: &'a mut Body,
    env: Env<'a>,
    dom: &'a DomTree,
    ranges: RangeCache,
    replaced: usize,
    /// The results that stand for checked arithmetic; most are soon taken apart.
    pairs: Vec<Value>,
    /// Each with the range of its value.
    switches: Vec<(Inst, Range)>,
}

fn narrow_switch(body: &mut Body, env: Env<'_>, switch: Inst, range: &Range) -> usize {
    let is_impossible = |_: &Body, case, _| env.cx.as_int(case).is_some_and(|case| !range.contains(&case));
    let removed = terminators::remove_cases(body, switch, is_impossible);
    let (block, cases) = (body.block_of(switch), body.switch_cases(switch).len() as u64);
    let is_covered = cases != 0 && range.last().sub(range.lower()).to_u64() == Some(cases - 1);
    if is_covered && cases == 1 {
        terminators::jump_instead(body, env, block, body.block_operand(switch, 3));
    } else if is_covered && !terminators::is_unreachable_block(body, body.switch_default(switch)) {
        terminators::make_default_unreachable(body, switch);
    } else if removed != 0 {
        terminators::fold_terminator(body, env, block);
    }
    removed
}

impl Propagator<'_> {
    fn paths(&mut self) -> Paths<'_> {
        Paths::new(self.env, self.body, Some(self.dom), &mut self.ranges)
    }

    /// Never empty.
    fn range(&mut self, value: Value, point: Inst) -> Option<Range> {
        self.paths().rough_range_at(value, point).filter(|range| !range.is_empty())
    }

    fn replace(&mut self, inst: Inst, value: Value) -> Option<()> {
        (value != inst.into()).then(|| {
            if self.body.name(value).is_empty() && value.as_inst().is_some() {
                self.body.set_name(value, self.body.name(inst));
            }
            self.body.replace_and_erase(inst, value);
            self.replaced += 1;
        })
    }

    #[inline]
    fn visit(&mut self, inst: Inst) {
        match self.body.opcode(inst) {
            Opcode::Load | Opcode::Store | Opcode::Gep | Opcode::Br => {}
            Opcode::Phi => _ = self.visit_phi(inst),
            Opcode::ICmp => _ = self.visit_compare(inst),
            Opcode::Select => _ = self.visit_select(inst),
            Opcode::CondBr | Opcode::Ret => _ = self.settle_operand(inst),
            Opcode::Switch => {
                let value = self.body.operand(inst, 0);
                let range = self.paths().range_at(value, inst).filter(|range| !range.is_empty());
                self.switches.extend(range.map(|range| (inst, range)));
            }
            _ => _ = self.visit_arithmetic(inst),
        }
    }

    /// The value of a boolean before `point`; with `towards`, on the edge from there to that block.
    fn truth(&mut self, condition: Value, point: Inst, towards: Option<Block>) -> Option<bool> {
        let (block, compare) = (self.body.block_of(point), Query::new(self.env, self.body).icmp(condition));
        let mut paths = self.paths();
        let range = match towards {
            Some(to) => paths.range_on_edge(condition, block, to),
            None => paths.range_at(condition, point),
        };
        paths.constant(Type::I1, range).and_then(Value::as_bool).or_else(|| {
            let (pred, left, right) = compare?;
            paths.compare(pred, left, right, point, towards)
        })
    }

    /// Makes the condition of a branch, or a returned value, the constant that it is there.
    fn settle_operand(&mut self, inst: Inst) -> Option<()> {
        let value = *self.body.operands(inst).first().filter(|value| value.is_local())?;
        let (ty, source) = (self.body.ty(value), value.as_inst());
        let is_near = source.is_some_and(|source| self.body.block_of(source) == self.body.block_of(inst));
        let constant = match source.map(|source| self.body.opcode(source)) {
            Some(Opcode::ICmp | Opcode::Call) if is_near => return None,
            _ if ty == Type::I1 => Value::bool(self.truth(value, inst, None)?),
            _ if is_near && ty.is_ptr() => return None,
            _ => {
                let range = self.range(value, inst);
                self.paths().constant(ty, range)?
            }
        };
        let is_bound = |before| {
            self.body.opcode(before) == Opcode::Call
                && self.body.op(before).tail_kind() == ferropt_ir::TailKind::MustTail
        };
        let is_free = !self.body.insts_rev(self.body.block_of(inst)).take(3).any(is_bound);
        is_free.then(|| {
            self.body.set_operand(inst, 0, constant);
            dead::erase_if_dead(self.body, self.env, value);
        })
    }

    fn visit_compare(&mut self, inst: Inst) -> Option<()> {
        let (op, &[left, right]) = (self.body.op(inst), self.body.operands(inst)) else { return None };
        let (pred, ty) = (op.pred(), self.body.ty(left));
        // No branch can have told anything about what is read only to be compared here.
        let is_read = left.as_inst().is_some_and(|source| {
            self.body.opcode(source) == Opcode::Load
                || self.body.opcode(source).is_call() && self.body.intrinsic(source).is_none()
        });
        if is_read && right.is_const() && self.body.has_one_use(left) && !pred.is_signed() {
            return None;
        }
        let is_relation = left.is_local()
            && !self.body.has_one_use(left)
            && (right.is_local() || ty.is_ptr() && !self.env.cx.is_zero(right));
        let decided = self.paths().compare(pred, left, right, inst, None).or_else(|| {
            let query = Query::new(self.env, self.body).with_dom(self.dom).at(inst);
            (is_relation && op.ty == Type::I1 && self.body.block_count() > 1)
                .then(|| query.decided_compare(pred, left, right))?
        });
        if let Some(holds) = decided {
            return self.replace(inst, Value::bool(holds));
        }
        if pred.is_signed() && ty.is_int() {
            let (left, right) = (self.range(left, inst)?, self.range(right, inst)?);
            if left.is_all_non_negative() && right.is_all_non_negative()
                || left.is_all_negative() && right.is_all_negative()
            {
                self.body.set_op(inst, op.with_pred(pred.to_unsigned()).with_flags(Flags::SAME_SIGN));
            }
        }
        None
    }

    /// Each use that lies where the condition is known takes that arm.
    fn visit_select(&mut self, select: Inst) -> Option<()> {
        let &[condition, if_true, if_false] = self.body.operands(select) else { return None };
        (self.body.ty(condition) == Type::I1).then_some(())?;
        let home = self.body.block_of(select);
        let is_fresh =
            self.body.def(condition, Opcode::ICmp).is_some_and(|compare| self.body.block_of(compare) == home);
        if let Some(holds) = (!is_fresh).then(|| self.truth(condition, select, None)).flatten() {
            return self.replace(select, if holds { if_true } else { if_false });
        }
        let is_elsewhere = |slot: &Use| self.body.is_phi(self.body.user(*slot)) || self.body.use_block(*slot) != home;
        let slots: SmallVec<Use, 4> = self.body.uses(select).take(USE_BUDGET).filter(is_elsewhere).collect();
        for &slot in &slots {
            let (user, block) = (self.body.user(slot), self.body.use_block(slot));
            let truth = match self.body.is_phi(user) {
                _ if !self.dom.is_reachable(block) => None,
                true => self.truth(condition, self.body.terminator(block), Some(self.body.block_of(user))),
                false => self.truth(condition, user, None),
            };
            if let Some(holds) = truth {
                self.body.set_use(slot, if holds { if_true } else { if_false });
            }
        }
        (!self.body.has_uses(select)).then(|| self.body.erase(select))
    }

    fn visit_phi(&mut self, phi: Inst) -> Option<()> {
        let (block, ty) = (self.body.block_of(phi), self.body.ty(phi));
        let entries: SmallVec<(Value, Block), 4> = self.body.incoming(phi).take(USE_BUDGET + 1).collect();
        if entries.len() > USE_BUDGET || !entries.iter().all(|entry| self.dom.is_reachable(entry.1)) {
            return None;
        }
        let mut variables =
            entries.iter().map(|entry| entry.0).filter(|value| value.is_local() && *value != phi.into());
        let first = variables.next();
        let is_plausible =
            |common: Value| entries.iter().all(|entry| entry.0.is_local() || self.is_tested_near(common, entry.1));
        if let Some(common) = first.filter(|first| variables.all(|value| value == *first) && is_plausible(*first)) {
            // Each constant must be what the one variable is on that edge anyway.
            let is_everywhere = self.dom.value_dominates(self.body, common, self.body.first_inst(block)?);
            let is_defined = || Query::new(self.env, self.body).never_poison(common);
            let has_undef = entries.iter().any(|entry| self.env.cx.is_undef_or_poison(entry.0));
            if is_everywhere
                && !has_undef
                && (entries.iter().all(|entry| entry.0.is_local())
                    || is_defined()
                    || self.is_tested_on_all(common, &entries))
            {
                let mut constants = entries.iter().filter(|entry| entry.0.is_const());
                if constants.all(|&(constant, pred)| self.constant_on_edge(common, pred, block) == Some(constant)) {
                    return self.replace(phi, common);
                }
            }
        } else if first.is_none() && entries.iter().all(|entry| entry.0 == entries[0].0) {
            return self.replace(phi, entries.first()?.0);
        }
        let version = self.body.version();
        for (index, &(value, pred)) in entries.iter().enumerate().filter(|_| ty.is_int() || ty.is_ptr()) {
            if let Some(known) = value.is_local().then(|| self.value_on_edge(value, pred, block)).flatten() {
                self.body.set_operand(phi, 2 * index, known);
            }
        }
        let first = self.body.operand(phi, 0);
        (self.body.version() != version
            && first.is_const()
            && self.body.incoming_values(phi).all(|value| value == first))
        .then_some(())?;
        self.replace(phi, first)
    }

    /// Whether each edge that brings a constant is taken by a branch on `value`, which then cannot be poison.
    fn is_tested_on_all(&self, value: Value, entries: &[(Value, Block)]) -> bool {
        let (body, query) = (&*self.body, Query::new(self.env, self.body));
        entries.iter().filter(|entry| entry.0.is_const()).all(|entry| {
            let chain = std::iter::successors(Some(entry.1), |block| self.dom.idom(*block));
            chain.take(4).map(|block| body.terminator(block)).any(|branch| {
                matches!(body.opcode(branch), Opcode::CondBr | Opcode::Switch)
                    && query.implies_poison(value, body.operand(branch, 0))
            })
        })
    }

    fn is_tested_near(&self, value: Value, block: Block) -> bool {
        branches_on(self.body, block, value)
            || self.body.single_pred(block).is_some_and(|pred| branches_on(self.body, pred, value))
    }

    fn constant_on_edge(&mut self, value: Value, from: Block, to: Block) -> Option<Value> {
        let ty = self.body.ty(value);
        let mut paths = self.paths();
        let range = paths.range_on_edge(value, from, to);
        paths.constant(ty, range)
    }

    /// Something simpler that a value equals on an edge.
    fn value_on_edge(&mut self, value: Value, from: Block, to: Block) -> Option<Value> {
        if !self.is_tested_near(value, from) {
            return None;
        }
        self.constant_on_edge(value, from, to).or_else(|| {
            // A select that is known not to give its constant arm gives the other.
            let (_, if_true, if_false) = Query::new(self.env, self.body).select(value)?;
            let (constant, other) = if if_false.is_const() { (if_false, if_true) } else { (if_true, if_false) };
            let point = self.body.terminator(from);
            (constant.is_const() && self.paths().compare(ferropt_ir::Pred::Ne, value, constant, point, Some(to))?)
                .then_some(other)
        })
    }
}
