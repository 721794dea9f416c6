//! The walk down the dominator tree that `early-cse` and `gvn` share.
//!
//! Each instruction first gets the operands that dominating conditions imply, then is simplified, then is looked up
//! among the expressions that dominate it. A redundant one is replaced at once, so a value is its own number.

mod equalities;
mod table;

use std::sync::Arc;

use ferropt_analysis::Query;
use ferropt_ir::{Attr, Block, Body, DomTree, Env, Flags, IdMap, IdSet, Inst, Intrinsic, Opcode, Value, ValueMap};
use ferropt_utils::{dead, merge};

pub use self::table::{Expression, Row, Table, is_live};

/// How hard the walk tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    /// Simplifies only by rules that need no search, and learns from a condition the truth of its parts.
    Shallow,
    /// Simplifies in full.
    Light,
    /// Also learns the equalities that a condition tests.
    Full,
}

/// Whether a call is a constrained floating-point operation that has a fixed rounding mode and need not trap.
#[inline]
fn is_relaxed_float_operation(env: Env, body: &Body, call: Inst) -> bool {
    let settings = || body.args(call).iter().filter_map(|arg| env.cx.md_bytes(arg.as_metadata()?));
    let is_constrained = |callee| env.cx.bytes(env.globals[callee].name).starts_with(b"llvm.experimental.constrained.");
    body.operands(call).last().is_some_and(|last| last.as_metadata().is_some())
        && env.called_function(body, call).is_some_and(is_constrained)
        && settings().all(|setting| setting != b"round.dynamic" && setting != b"fpexcept.strict")
}

/// False for the many tiny functions in which no two instructions are alike enough for one to be redundant.
pub fn has_repeats(body: &Body) -> bool {
    let mut seen = 0u128;
    body.block_count() > 1
        || body.insts(body.entry()).any(|inst| {
            let is_access = matches!(body.opcode(inst), Opcode::Store | Opcode::Alloca | Opcode::Call);
            let kind = 1 << if is_access { Opcode::Load } else { body.opcode(inst) } as u32;
            let is_repeat = seen & kind != 0;
            seen |= kind;
            is_repeat
        })
}

/// Whether a pure instruction is the only user of an operand, so that it has no twin. A `select` may have one that
/// tests the opposite condition.
#[inline]
fn is_alone(body: &Body, inst: Inst) -> bool {
    let opcode = body.opcode(inst);
    opcode.is_pure() && opcode != Opcode::Select && body.operands(inst).iter().any(|&operand| body.has_one_use(operand))
}

/// What is left to do with an instruction.
pub enum Verdict {
    Gone,
    /// It computes a value from its operands alone, and nothing that dominates it does the same.
    New(Row),
    /// It is pure, and so far the only user of an operand.
    Unique,
    /// It is a call that only reads memory.
    ReadingCall,
    Other,
}

pub struct Numbering<'m> {
    pub env: Env<'m>,
    pub order: Arc<DomTree>,
    pub table: Table,
    pub block: Block,
    pub removed: usize,
    /// Set when an instruction loses a flag, which makes what was derived from the flag wrong.
    pub has_dropped_flags: bool,
    strength: Strength,
    equal: ValueMap<Option<Value>>,
    /// Each change of `equal`: the block in whose subtree it holds, the key, and the entry before.
    learned: Vec<(Block, Value, Option<Value>)>,
    /// For a block with one incoming edge, a value and what it is on that edge.
    edge_facts: IdMap<Block, Option<(Value, Value)>>,
    /// Instructions that lost a use. They stay until the end, in case they are needed again.
    suspects: Vec<Inst>,
    /// Those that were [`Verdict::Unique`]. They enter the table only if that operand gets more uses.
    unlisted: IdSet<Inst>,
}

impl<'m> Numbering<'m> {
    pub fn new(env: Env<'m>, body: &Body, strength: Strength) -> Self {
        Self {
            env,
            order: body.dominators().clone(),
            table: Table::with_capacity(body.inst_count() - body.block_count() - body.count_of(Opcode::Call)),
            block: body.entry(),
            removed: 0,
            has_dropped_flags: false,
            strength,
            equal: if body.block_count() > 1 { ValueMap::new(body, None) } else { ValueMap::default() },
            learned: Vec::new(),
            edge_facts: if body.block_count() > 1 { IdMap::new(body.block_bound(), None) } else { IdMap::default() },
            suspects: Vec::new(),
            unlisted: IdSet::new(body.inst_bound()),
        }
    }

    /// Blocks must come in the preorder of the dominator tree.
    pub fn enter(&mut self, body: &Body, block: Block) {
        self.block = block;
        self.enter_scope(body, block);
    }

    pub fn leave(&mut self, body: &mut Body) {
        self.leave_scope(body);
    }

    /// Removes the instruction if that needs no knowledge of memory. Touches no other instruction's place.
    #[inline]
    pub fn visit(&mut self, body: &mut Body, inst: Inst) -> Verdict {
        let opcode = body.opcode(inst);
        if opcode != Opcode::Phi {
            self.substitute_operands(body, inst);
        }
        if opcode.is_terminator() || opcode == Opcode::Store {
            return Verdict::Other;
        } else if dead::is_trivially_dead(body, self.env, inst) {
            self.erase(body, inst);
            return Verdict::Gone;
        }
        // What is not in the journal, `instcombine` has already failed to simplify.
        if body.is_touched(inst) && body.has_uses(inst) && self.simplify(body, inst) {
            return Verdict::Gone;
        }
        match opcode {
            Opcode::Call => self.visit_call(body, inst),
            _ if self.strength != Strength::Full && is_alone(body, inst) => {
                self.unlisted.insert(inst);
                Verdict::Unique
            }
            Opcode::ICmp | Opcode::FCmp if self.is_decided_by_inverse(body, inst) => Verdict::Gone,
            _ if opcode.is_pure() => self.look_up(body, inst),
            _ => Verdict::Other,
        }
    }

    /// Returns whether the instruction is gone.
    fn simplify(&mut self, body: &mut Body, inst: Inst) -> bool {
        let query = Query::new(self.env, body).with_dom(&self.order);
        let simpler = if self.strength == Strength::Shallow {
            query.simplify_inst_shallowly(inst)
        } else {
            query.simplify_inst(inst)
        };
        let Some(simpler) = simpler else { return false };
        if dead::would_be_dead(body, self.env, inst) {
            self.replace(body, inst, simpler);
            return true;
        }
        body.replace_all_uses(inst, simpler);
        false
    }

    /// Replaces a comparison if the outcome of the opposite one is known.
    #[inline]
    fn is_decided_by_inverse(&mut self, body: &mut Body, compare: Inst) -> bool {
        let (op, operands) = (body.op(compare), body.operands(compare));
        if self.learned.is_empty() || operands.iter().any(|&operand| body.has_one_use(operand)) {
            return false;
        }
        let inverse = Expression::new(body, op.with_pred(op.pred().inverse()), operands);
        let found = self.table.find_at(body, &inverse, &self.order, self.block);
        let truth = found.and_then(|found| self.equal[found]?.as_bool());
        truth.map(|truth| self.replace(body, compare, Value::bool(!truth))).is_some()
    }

    fn visit_call(&mut self, body: &mut Body, call: Inst) -> Verdict {
        let env = self.env;
        if let Some(Intrinsic::Assume | Intrinsic::Guard) = body.intrinsic(call) {
            self.learn(body, body.arg(call, 0), Value::TRUE);
            return Verdict::Other;
        }
        let op = body.op(call);
        if is_relaxed_float_operation(env, body, call) {
            return self.look_up(body, call);
        } else if env.may_write(body, call) {
            return Verdict::Other;
        }
        // A coroutine may resume on another thread, which calls that claim to read no memory can notice.
        let is_unique = op.has(Flags::BUNDLES)
            || op.ty == ferropt_ir::Type::TOKEN
            || env.has(Attr::PresplitCoroutine)
            || env.call_has(body, call, Attr::NoMerge)
            || env.result_has(body, call, Attr::NoAlias);
        if is_unique {
            Verdict::Other
        } else if env.may_read(body, call) {
            Verdict::ReadingCall
        } else {
            self.look_up(body, call)
        }
    }

    #[inline]
    fn look_up(&mut self, body: &mut Body, inst: Inst) -> Verdict {
        let row = self.table.row(&Expression::of(body, inst));
        match self.table.find(body, row, &self.order, self.block) {
            Some(found) if self.merge(body, inst, found.value) => Verdict::Gone,
            _ => Verdict::New(row),
        }
    }

    /// Replaces a phi by one of its block that has the same entries, and returns that.
    pub fn merge_phi(&mut self, body: &mut Body, phi: Inst) -> Option<Value> {
        let (block, row) = (body.block_of(phi), self.table.row(&Expression::of_phi(body, phi)));
        let Some(twin) = self.table.find(body, row, &self.order, block).and_then(|found| found.value.as_inst()) else {
            self.table.add(row, &self.order, block, phi.into(), 0);
            return None;
        };
        self.weaken(body, twin, phi);
        self.replace(body, phi, twin.into());
        Some(twin.into())
    }

    #[inline]
    pub fn record(&mut self, row: Row, value: impl Into<Value>, generation: u32) {
        self.table.add(row, &self.order, self.block, value.into(), generation);
    }

    /// Replaces an instruction by a dominating one that does the same, unless they are calls that must stay apart.
    pub fn merge(&mut self, body: &mut Body, inst: Inst, earlier: Value) -> bool {
        if let Some(kept) = earlier.as_inst() {
            let is_elsewhere = body.block_of(kept) != self.block;
            if !merge::can_absorb(body, kept, inst) || is_elsewhere && self.env.is_convergent(body, inst) {
                return false;
            }
            if self.equal[earlier].is_none() {
                self.weaken(body, kept, inst);
            }
        }
        self.replace(body, inst, self.equal[earlier].filter(|&equal| is_live(body, equal)).unwrap_or(earlier));
        true
    }

    /// Makes `kept` promise no more than `removed`, whose uses it is about to serve.
    pub fn weaken(&mut self, body: &mut Body, kept: Inst, removed: Inst) {
        let flags = body.flags(kept);
        merge::absorb(body, kept, removed, false);
        self.has_dropped_flags |= body.flags(kept) != flags;
    }

    pub fn replace(&mut self, body: &mut Body, inst: Inst, value: Value) {
        if let Some(user) = body.single_use(value).map(|slot| body.user(slot))
            && self.unlisted.remove(user)
            && self.order.dominates(body.block_of(user), self.block)
        {
            let row = self.table.row(&Expression::of(body, user));
            self.table.add(row, &self.order, body.block_of(user), user.into(), 0);
        }
        body.replace_all_uses(inst, value);
        self.erase(body, inst);
    }

    pub fn erase(&mut self, body: &mut Body, inst: Inst) {
        self.suspects.extend(body.operands(inst).iter().filter_map(|operand| operand.as_inst()));
        body.erase(inst);
        self.removed += 1;
    }

    /// Deletes what only the removed instructions needed. Returns how many went in all.
    pub fn finish(self, body: &mut Body) -> usize {
        self.removed + self.suspects.iter().rev().map(|&inst| dead::erase_if_dead(body, self.env, inst)).sum::<usize>()
    }
}
