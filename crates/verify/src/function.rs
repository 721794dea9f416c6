//! The structure of a body: blocks, phis, and that definitions dominate their uses.

use std::hash::Hash;

use ferropt_ir::{
    AttrList, Block, Body, Const, Context, Env, GlobalId, Globals, Inst, Md, MdSet, Opcode, Type, Value, ValueKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::attributes::ValidSets;
use crate::{Check, Error, Fault, attachments, exceptions, operations};

/// How many blocks back a definition is looked for before the dominator tree is built.
const SHORT_WAY: usize = 4;

/// Checks globals one after another, and remembers which shared things it has found valid.
pub(crate) struct Checker<'m> {
    pub cx: &'m Context,
    pub globals: &'m Globals,
    /// The first fault in debug info, which does not end the search for others.
    pub debug_error: Option<Error>,
    pub valid_constants: FxHashSet<Value>,
    /// With the function type, and the callee if that is an intrinsic.
    pub valid_calls: FxHashSet<(AttrList, Type, Option<GlobalId>)>,
    pub valid_headers: FxHashSet<(AttrList, Type)>,
    pub valid_sets: ValidSets,
    valid_attachments: FxHashSet<(MdSet, Opcode, Type)>,
    /// The subprogram of each scope, and the outermost one of each inlined-at location.
    pub subprograms: FxHashMap<Md, Md>,
    /// For each block, the last phi that had an entry for it.
    last_phi: Vec<Option<Inst>>,
}

impl<'m> Checker<'m> {
    pub fn new(globals: &'m Globals) -> Self {
        Self {
            cx: globals.cx(),
            globals,
            debug_error: None,
            valid_constants: FxHashSet::default(),
            valid_calls: FxHashSet::default(),
            valid_headers: FxHashSet::default(),
            valid_sets: ValidSets::default(),
            valid_attachments: FxHashSet::default(),
            subprograms: FxHashMap::default(),
            last_phi: Vec::new(),
        }
    }

    pub fn global(&mut self, env: Env, body: Option<&Body>) -> Result<(), Error> {
        let locate = |fault: Fault| fault.within(env.globals, env.id);
        let result = self.header(env).and_then(|()| body.map_or(Ok(()), |body| self.body(env, body)));
        result.map_err(|fault| *locate(fault).0)?;
        if self.debug_error.is_none() {
            self.debug_error = self.debug_info(env, body).err().map(|fault| locate(fault).in_debug_info());
        }
        Ok(())
    }

    fn body(&mut self, env: Env, body: &Body) -> Check {
        let params = self.cx.signature(env.function.value_type).1;
        ensure!(body.params().map(|param| body.ty(param)).eq(params.iter().copied()), "the body has other parameters");
        ensure!(body.block_count() != 0, "a definition needs a block");
        for block in body.blocks() {
            let is_finished = body.last_inst(block).is_some_and(|last| body.opcode(last).is_terminator());
            ensure!(is_finished, "block '{}' has no terminator", self.cx.text(body.name(block)));
            ensure!(body.successors(block).all(|to| body.is_block_live(to)), "a branch goes to an erased block");
        }
        ensure!(body.preds(body.entry()).is_empty(), "the entry block has a predecessor");
        self.last_phi.clear();
        for block in body.blocks() {
            let mut past_phis = false;
            let last = body.terminator(block);
            for inst in body.insts(block) {
                let opcode = body.opcode(inst);
                let placed = || {
                    ensure!(!opcode.is_terminator() || inst == last, "a terminator is in the middle of a block");
                    ensure!(opcode != Opcode::Phi || !past_phis, "phis must come first in their block");
                    ensure!(!opcode.is_exception_pad() || !past_phis, "only phis may precede an exception pad");
                    Ok(())
                };
                placed().and_then(|()| self.inst(env, body, block, inst)).map_err(|fault| fault.at(body, inst))?;
                past_phis |= opcode != Opcode::Phi;
            }
        }
        self.special_params(env, body)
    }

    #[inline]
    fn inst(&mut self, env: Env, body: &Body, block: Block, inst: Inst) -> Check {
        let (op, operands) = (body.op(inst), body.operands(inst));
        if op.opcode == Opcode::Phi {
            self.phi(body, block, inst)?;
        } else {
            for (index, &operand) in operands.iter().enumerate() {
                if body.is_plainly_available(operand, inst) {
                    continue;
                } else if let Some(def) = operand.as_inst() {
                    ensure!(dominates(body, def, inst, block, index)?, "operand {index} does not dominate its use");
                } else {
                    self.other_operand(body, inst, index)?;
                }
            }
        }
        match op.opcode {
            Opcode::Phi => {}
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(env, body, inst)?,
            _ => operations::check(env, body, inst)?,
        }
        if op.opcode.is_exception_pad() || op.opcode.is_terminator() && op.opcode >= Opcode::Resume {
            exceptions::check(env, body, inst)?;
        }
        let metadata = body.metadata(inst);
        if !metadata.is_empty() {
            if is_new(&mut self.valid_attachments, (metadata, op.opcode, op.ty)) {
                attachments::check_set(self.cx, metadata, op)?;
            }
            if op.opcode.is_terminator() {
                attachments::check_branch_weights(body, inst)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn other_operand(&mut self, body: &Body, inst: Inst, index: usize) -> Check {
        let operand = body.operand(inst, index);
        ensure!(operand != Value::NONE, "operand {index} is missing");
        match operand.kind() {
            ValueKind::Arg(param) => ensure!(param < body.param_count(), "operand {index} is no parameter"),
            ValueKind::Global(id) => {
                ensure!(!self.globals[id].is_removed(), "it uses the removed global @{}", self.globals.name(id));
                let may_be_named = body.opcode(inst).is_call() || !self.is_intrinsic(id);
                ensure!(may_be_named, "the address of an intrinsic cannot be taken");
            }
            ValueKind::Interned if operand != Value::NULL => match self.cx.constant(operand) {
                Some(Const::InlineAsm(_)) => {
                    ensure!(index == 0 && body.opcode(inst).is_call(), "inline assembly can only be called")
                }
                _ => self.constant(operand)?,
            },
            _ => {}
        }
        Ok(())
    }

    /// Whether a function has a name that LLVM reserves, known here or not.
    pub fn is_intrinsic(&self, id: GlobalId) -> bool {
        self.globals.has_reserved_name(id) && self.globals[id].is_function()
    }

    fn phi(&mut self, body: &Body, block: Block, phi: Inst) -> Check {
        let (ty, operands) = (body.ty(phi), body.operands(phi));
        ensure!(!matches!(ty, Type::TOKEN | Type::VOID), "a phi cannot have this type");
        ensure!(operands.len() == 2 * body.preds(block).len(), "a phi needs one entry for each predecessor");
        self.last_phi.resize(body.block_bound(), None);
        for (entry, &[value, pred]) in operands.as_chunks::<2>().0.iter().enumerate() {
            let is_new_pred = pred.as_block().is_some_and(|pred| {
                body.has_edge(pred, block) && self.last_phi[pred.index()].replace(phi) != Some(phi)
            });
            ensure!(is_new_pred, "the entries of a phi do not match the predecessors");
            match value.as_inst() {
                Some(def) => {
                    let from = body.block_operand(phi, 2 * entry + 1);
                    ensure!(dominates(body, def, phi, from, 2 * entry)?, "entry {entry} does not dominate its edge")
                }
                None => self.other_operand(body, phi, 2 * entry)?,
            }
            ensure!(body.ty(value) == ty, "entry {entry} has the wrong type");
        }
        Ok(())
    }
}

/// Adds to a set. Most keys are there already, and looking is quicker than inserting.
#[inline]
pub(crate) fn is_new<T: Hash + Eq>(set: &mut FxHashSet<T>, key: T) -> bool {
    !set.contains(&key) && set.insert(key)
}

/// Whether an instruction is there at the end of a block, because it is in the entry or on the only way to the block.
#[inline]
fn plainly_dominates(body: &Body, def: Inst, block: Block) -> bool {
    let home = body.block_of(def);
    let mut way = std::iter::successors(Some(block), |&block| body.single_pred(block)).take(SHORT_WAY);
    !body.opcode(def).is_terminator() && (home == body.entry() || way.any(|block| block == home))
}

/// The use happens in `block`.
#[inline]
fn dominates(body: &Body, def: Inst, user: Inst, block: Block, index: usize) -> Check<bool> {
    ensure!(body.is_placed(def), "operand {index} is an instruction that is in no block");
    let is_above = body.is_phi(user) || body.block_of(def) != block;
    if is_above && body.cached_dominators().is_none() && plainly_dominates(body, def, block) {
        return Ok(true);
    }
    let both_edges_agree = body.opcode(def) == Opcode::Invoke && {
        let (normal, unwind) = body.invoke_targets(def);
        normal == unwind
    };
    Ok(both_edges_agree || body.dominators().dominates_use_by(body, def, user, body.use_of(user, index)))
}
