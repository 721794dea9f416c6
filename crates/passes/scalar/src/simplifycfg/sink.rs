//! What the predecessors of a block end with runs once, at its start.
//!
//! The predecessors are read backwards in step. A row of like instructions can sink if their results are used alike,
//! and it is worth it if at most one operand needs a new phi.

use ferropt_analysis::Query;
use ferropt_analysis::cost::Costs;
use ferropt_ir::{Block, Body, Const, Env, Inst, Opcode, Position, Type, Value};
use ferropt_utils::{edges, merge, terminators};
use smallvec::SmallVec;

use super::Simplifier;
use super::hoist::{Row, is_mergeable, merge_row};

/// The rows that are read in one go.
const ROW_BUDGET: usize = 32;

/// Whether an operand may become a phi, without harm to correctness or to later passes.
fn may_vary(body: &Body, env: Env<'_>, inst: Inst, index: usize) -> bool {
    let operand = body.operand(inst, index);
    let is_local = body.ty(operand).is_ptr()
        && body.def(Query::new(env, body).underlying_object(operand), Opcode::Alloca).is_some();
    // A phi of addresses would keep `sroa` from a local, here or once the function is inlined.
    if is_local || env.is_swift_error(body, operand) || matches!(body.ty(operand), Type::TOKEN | Type::METADATA) {
        return false;
    }
    match body.opcode(inst) {
        Opcode::Gep => !operand.is_const() && (index != 0 || operand.as_arg().is_none()),
        Opcode::ExtractValue => index == 0,
        Opcode::InsertValue | Opcode::ShuffleVector => index < 2,
        Opcode::Call | Opcode::Invoke if index == 0 => !operand.is_const(),
        Opcode::Call | Opcode::Invoke => {
            let is_builtin = !Costs::new(env).is_real_call(body, inst) || body.intrinsic(inst).is_some();
            let is_assembly = matches!(env.cx.constant(body.callee(inst)), Some(Const::InlineAsm(_)));
            index <= body.args(inst).len()
                && !is_assembly
                && !(is_builtin && (operand.is_const() || body.ty(operand).is_ptr()))
        }
        opcode => !(opcode.is_division() && index == 1 && operand.is_const()),
    }
}

fn column<'a>(body: &'a Body, row: &'a [Inst], index: usize) -> impl Iterator<Item = Value> {
    row.iter().map(move |inst| body.operand(*inst, index))
}

fn varies(body: &Body, row: &[Inst], index: usize) -> bool {
    column(body, row, index).any(|operand| operand != body.operand(row[0], index))
}

fn is_row(values: impl Iterator<Item = Value>, row: &[Inst]) -> bool {
    values.eq(row.iter().map(|inst| Value::from(*inst)))
}

/// `below` are the rows that come after this one, and sink with it.
fn can_sink(body: &Body, env: Env<'_>, join: Block, row: &[Inst], below: &[Row]) -> bool {
    let first = row[0];
    let is_alike = |inst: &Inst| {
        merge::same_operation(body, first, *inst)
            && is_mergeable(body, env, *inst)
            && body.uses(*inst).count() == body.uses(first).count()
            && body
                .operands(*inst)
                .iter()
                .map(|operand| body.ty(*operand))
                .eq(body.operands(first).iter().map(|operand| body.ty(*operand)))
    };
    let is_used_alike = |slot| {
        let user = body.user(slot);
        if body.is_phi(user) {
            return body.block_of(user) == join
                && is_row(row.iter().map(|inst| body.incoming_value(user, body.block_of(*inst))), row);
        }
        below.iter().any(|users| users[0] == user && is_row(column(body, users, body.operand_index(slot)), row))
    };
    row.iter().all(is_alike)
        && body.uses(first).all(is_used_alike)
        && (0..body.operands(first).len())
            .all(|index| !varies(body, row, index) || row.iter().all(|inst| may_vary(body, env, *inst, index)))
}

fn new_phis(body: &Body, row: &[Inst], rows: &[Row]) -> usize {
    let is_sunk = |index| rows.iter().any(|source| is_row(column(body, row, index), source));
    (0..body.operands(row[0]).len()).filter(|index| varies(body, row, *index) && !is_sunk(*index)).count()
}

/// A phi of addresses costs a register, where each access could have had its own addressing mode.
fn splits_addresses(body: &Body, row: &[Inst], rows: &[Row]) -> bool {
    let address = body.operands(row[0]).len().saturating_sub(1);
    matches!(body.opcode(row[0]), Opcode::Load | Opcode::Store)
        && varies(body, row, address)
        && !rows.iter().any(|source| is_row(column(body, row, address), source))
}

impl Simplifier<'_> {
    /// Calls of one function that never return, and unwind to one pad, become one: Rust's panics are like that.
    fn merge_failing_invokes(&mut self, pad: Block) -> bool {
        let (body, env) = (&*self.body, self.env);
        let is_failing = |invoke: &Inst| {
            body.opcode(*invoke) == Opcode::Invoke
                && body.unwind_target(*invoke) == Some(pad)
                && body.ty(*invoke).is_void()
                && terminators::is_unreachable_block(body, body.invoke_targets(*invoke).0)
                && is_mergeable(body, env, *invoke)
        };
        let invokes: Row =
            body.preds(pad).iter().map(|pred| body.terminator(*pred)).filter(is_failing).take(ROW_BUDGET).collect();
        let are_alike = |first: Inst, other: Inst| {
            let is_joinable = |index| {
                !varies(body, &[first, other], index)
                    || may_vary(body, env, first, index)
                        && may_vary(body, env, other, index)
                        && body.ty(body.operand(first, index)) == body.ty(body.operand(other, index))
            };
            body.callee(first) == body.callee(other)
                && merge::same_operation(body, first, other)
                && super::phis_agree(body, pad, body.block_of(first), body.block_of(other))
                && (1..body.operands(first).len() - 2).all(is_joinable)
        };
        let like = |start: usize| {
            invokes[start..].iter().copied().filter(|other| are_alike(invokes[start], *other)).collect::<Row>()
        };
        let Some(row) = (0..invokes.len()).map(like).find(|row| row.len() > 1) else { return false };
        let body = &mut *self.body;
        let blocks: SmallVec<Block, 4> = row.iter().map(|invoke| body.block_of(*invoke)).collect();
        let join = body.add_block_after(blocks[blocks.len() - 1]);
        let never = terminators::add_unreachable_block(body, join);
        let merged = body.duplicate(row[0], &body.operands_vec(row[0]));
        body.set_operand(merged, body.operands(merged).len() - 2, never);
        join_operands(body, join, &row, merged);
        row.iter().for_each(|invoke| merge::absorb(body, merged, *invoke, true));
        body.insert(merged, Position::End(join));
        body.copy_incoming(pad, blocks[0], join);
        for block in blocks {
            self.wake_successors(block);
            self.body.replace_with_jump(block, join);
            self.wake(block);
        }
        true
    }

    pub(super) fn sink_common_code(&mut self, block: Block) -> bool {
        let (body, env) = (&*self.body, self.env);
        if body.opcode(body.first_non_phi(block)) == Opcode::LandingPad {
            return self.merge_failing_invokes(block);
        }
        let preds: SmallVec<Block, 4> =
            body.preds(block).iter().copied().filter(|pred| body.jump_target(*pred).is_some()).collect();
        if preds.len() < 2 || self.is_header(block) || preds.contains(&block) {
            return false;
        }
        let mut rows: Vec<Row> = Vec::new();
        let mut last: Row = preds.iter().map(|pred| body.terminator(*pred)).collect();
        while let Some(row) = last.iter().map(|inst| body.prev_inst(*inst)).collect::<Option<Row>>()
            && rows.len() < ROW_BUDGET
            && can_sink(body, env, block, &row, &rows)
        {
            rows.push(row.clone());
            last = row;
        }
        while let Some(costly) =
            rows.iter().position(|row| new_phis(body, row, &rows) > 1 || splits_addresses(body, row, &rows))
        {
            rows.truncate(costly);
        }
        // A new block pays only for what could not simply have been speculated.
        let needs_block = preds.len() < body.preds(block).len();
        if rows.is_empty() || needs_block && rows.iter().all(|row| body.opcode(row[0]).is_pure()) {
            return false;
        }
        let Some(join) = (if needs_block { edges::split_preds(self.body, block, &preds) } else { Some(block) }) else {
            return false;
        };
        rows.iter().for_each(|row| sink_row(self.body, join, row));
        self.wake_around(join);
        true
    }
}

/// Gives `merged` a phi in `join` for each value that varies along a row.
fn join_operands(body: &mut Body, join: Block, row: &[Inst], merged: Inst) {
    for index in 0..body.operands(merged).len() {
        if body.ty(body.operand(merged, index)) != Type::LABEL && varies(body, row, index) {
            let phi = body.add_phi(join, body.ty(body.operand(merged, index)));
            for &inst in row {
                body.add_incoming(phi, body.operand(inst, index), body.block_of(inst));
            }
            body.set_operand(merged, index, phi);
        }
    }
}

fn sink_row(body: &mut Body, join: Block, row: &[Inst]) {
    let first = row[0];
    let users: SmallVec<Inst, 2> = body.users(first).collect();
    join_operands(body, join, row, first);
    body.move_to(first, body.first_non_phi(join));
    merge_row(body, row);
    for phi in users {
        body.replace_and_erase(phi, first);
    }
}
