//! The one cloner: instructions and blocks within a function, a body into another function, and whole functions.
//!
//! A [`Cloner`] makes one copy. It maps each original value and block to what stands for it in the copy, carries debug
//! records along, and gives the copy its own distinct metadata where sharing would be wrong.

mod across;
mod function;
mod metadata;

use ferropt_analysis::Query;
use ferropt_ir::{Block, Body, DebugRecord, Env, Inst, Intrinsic, Op, Opcode, Position, Value, ValueMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::across::Exit;
pub use self::function::{can_clone_function, clone_function};
pub use self::metadata::Locations;
use self::metadata::Renamer;

type Operands = SmallVec<Value, 8>;

/// Makes one copy of some code.
pub struct Cloner<'s> {
    /// `None` when the original is in the body that gets the copy.
    source: Option<&'s Body>,
    /// The local values of `source`, most of which get copied.
    dense: ValueMap<Option<Value>>,
    /// Values and blocks within one function, of which few get copied.
    sparse: FxHashMap<Value, Value>,
    folding: Option<Env<'s>>,
    renamer: Renamer,
    /// The instructions of `source` that were folded away; `None` once a branch was.
    folded: Option<SmallVec<Inst, 8>>,
}

impl<'s> Cloner<'s> {
    /// For a copy in the same function as the original.
    pub fn within() -> Self {
        Self {
            source: None,
            dense: ValueMap::default(),
            sparse: FxHashMap::default(),
            folding: None,
            folded: None,
            renamer: Renamer::new(Locations::Keep, false),
        }
    }

    /// Leaves out instructions that simplify once their operands are substituted.
    pub fn folding(self, env: Env<'s>) -> Self {
        Self { folding: Some(env), ..self }
    }

    /// Says what stands for a value or a block in the copy. An instruction that has a substitute is not copied.
    pub fn set(&mut self, original: impl Into<Value>, substitute: impl Into<Value>) {
        let (original, substitute) = (original.into(), substitute.into());
        if self.source.is_some() {
            self.dense[original] = Some(substitute);
        } else {
            self.sparse.insert(original, substitute);
        }
    }

    #[inline]
    fn find(&self, original: Value) -> Option<Value> {
        match self.source {
            Some(_) => self.dense[original],
            None if original.is_const() => None,
            None => self.sparse.get(&original).copied(),
        }
    }

    /// What stands for a value in the copy: itself, unless it was copied or substituted.
    #[inline]
    pub fn get(&self, original: impl Into<Value>) -> Value {
        let original = original.into();
        self.find(original).unwrap_or(original)
    }

    /// [`Cloner::get`] for a block.
    pub fn block(&self, original: Block) -> Block {
        self.get(original).as_block().expect("a block stands for a block")
    }

    /// Gives the copy its own version of the `noalias` scopes that these blocks declare. Needed when both the original
    /// and the copy may run, one after the other. [`Cloner::copy_blocks`] does it itself.
    pub fn renew_scopes(&mut self, body: &Body, blocks: &[Block]) {
        for inst in blocks.iter().flat_map(|&block| body.insts(block)) {
            if body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl)
                && let Some(list) = body.arg(inst, 0).as_metadata()
            {
                self.renamer.renew_scopes(body.cx(), list);
            }
        }
    }

    /// Copies an instruction other than a phi, and the debug records before it. Returns what stands for it. The
    /// successors of a copied terminator get no phi entries.
    pub fn copy_inst(&mut self, body: &mut Body, inst: Inst, position: impl Into<Position>) -> Value {
        let position = position.into();
        let mut copy = None;
        let value = self.find(inst.into()).unwrap_or_else(|| {
            let mut operands = self.mapped_operands(self.source.unwrap_or(body), inst);
            let folded = self.fold(body, inst, &operands).inspect(|_| self.note_folded(inst));
            folded.unwrap_or_else(|| (*copy.insert(self.place(body, inst, &mut operands, position))).into())
        });
        self.set(inst, value);
        self.copy_records(body, inst, position, copy);
        value
    }

    /// Copies blocks, which must come after their dominators (as in reverse post-order), and lays the copies out
    /// after `anchor`.
    ///
    /// Edges between the blocks lead to the copies. Edges that leave them keep their target, whose phis get entries
    /// for the copies. Nothing enters the copies: their phis keep the entries for predecessors outside `blocks`
    /// (renamed if [`Cloner::set`] says so), for the caller to redirect or remove. Uses outside `blocks` are unchanged.
    pub fn copy_blocks(&mut self, body: &mut Body, blocks: &[Block], mut anchor: Block) {
        self.renew_scopes(body, blocks);
        self.renamer.renews_loops = true;
        for &block in blocks {
            anchor = body.add_block_after(anchor);
            body.set_name(anchor, body.name(block));
            self.set(block, anchor);
        }
        let mut phis: SmallVec<(Inst, Inst), 16> = SmallVec::new();
        for &block in blocks {
            let end = Position::End(self.block(block));
            let mut cursor = body.first_inst(block);
            while let Some(inst) = cursor {
                cursor = body.next_inst(inst);
                if !body.is_phi(inst) {
                    self.copy_inst(body, inst, end);
                } else if self.find(inst.into()).is_none() {
                    phis.push((inst, self.place_open_phi(body, inst, end)));
                }
            }
        }
        for (original, copy) in phis {
            let operands = self.mapped_operands(body, original);
            close_phi(body, copy, body.op(original), &operands);
        }
        for &block in blocks {
            let copy = self.block(block);
            for exit in body.unique_successors(block) {
                if self.block(exit) == exit {
                    body.for_each_phi(exit, |body, phi| {
                        body.add_incoming(phi, self.get(body.incoming_value(phi, block)), copy);
                    });
                }
            }
        }
    }

    fn note_folded(&mut self, inst: Inst) {
        self.folded.iter_mut().for_each(|folded| folded.push(inst));
    }

    #[inline]
    fn mapped_operands(&self, source: &Body, inst: Inst) -> Operands {
        let mut operands = source.operands_vec(inst);
        operands.iter_mut().for_each(|operand| *operand = self.get(*operand));
        operands
    }

    /// The original was simplified where it stood, so only a substituted operand is worth another try.
    #[inline]
    fn fold(&self, body: &Body, inst: Inst, operands: &[Value]) -> Option<Value> {
        let (env, source) = (self.folding?, self.source.unwrap_or(body));
        let op = source.op(inst);
        let looks_through = match op.opcode {
            Opcode::ICmp | Opcode::ExtractValue => true,
            Opcode::Load if op.is_simple() && operands[0].is_const() => {
                return ferropt_analysis::fold::load(env, operands[0], op.ty);
            }
            Opcode::Call if op.intrinsic().is_some() && !op.ty.is_void() && env.is_removable(source, inst) => false,
            opcode if opcode.is_pure() => false,
            _ => return None,
        };
        let mut pairs = source.operands(inst).iter().zip(operands);
        let is_news =
            pairs.any(|(old, new)| old.is_local() && new.is_const() || looks_through && old.as_arg().is_some());
        if is_news { Query::new(env, body).simplify(op, operands) } else { None }
    }

    #[inline]
    fn place(&mut self, body: &mut Body, inst: Inst, operands: &mut [Value], position: Position) -> Inst {
        if self.source.unwrap_or(body).intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl)
            && let Some(list) = operands[1].as_metadata()
        {
            operands[1] = Value::metadata(self.renamer.scope_list(body.cx(), list));
        }
        let copy = match self.source {
            Some(source) => body.import(source, inst, operands),
            None => body.duplicate(inst, operands),
        };
        self.renamer.rename_inst(body, copy);
        body.insert(copy, position);
        copy
    }

    /// Stands in for a phi whose incoming values are not all copied yet, as an instruction of which the simplifier
    /// knows nothing.
    fn place_open_phi(&mut self, body: &mut Body, phi: Inst, position: Position) -> Inst {
        let source = self.source.unwrap_or(body);
        let mut room: Operands = smallvec::from_elem(Value::NULL, source.operands(phi).len());
        let opaque = Op::new(Opcode::VaArg, source.ty(phi));
        let copy = self.place(body, phi, &mut room, position);
        body.set_op(copy, opaque);
        self.set(phi, copy);
        copy
    }

    /// Copies the records before `inst` to before its copy, or if it has none to `position`.
    #[inline]
    fn copy_records(&mut self, body: &mut Body, inst: Inst, position: Position, copy: Option<Inst>) {
        if body.has_records() || self.source.is_some_and(Body::has_records) {
            self.carry_records(body, inst, position, copy);
        }
    }

    fn carry_records(&mut self, body: &mut Body, inst: Inst, position: Position, copy: Option<Inst>) {
        let source = self.source.unwrap_or(body);
        let originals = source.records_at(inst).map(|id| source.record(id).clone());
        let mut records: SmallVec<DebugRecord, 4> = originals.collect();
        records.retain_mut(|record| {
            for value in &mut record.values {
                let is_lost = self.source.is_some() && value.is_local();
                let fallback = || if is_lost { body.cx().poison(source.ty(*value)) } else { *value };
                *value = self.find(*value).unwrap_or_else(fallback);
            }
            self.renamer.rename_record(body.cx(), record)
        });
        if let (Some(copy), Position::Before(next)) = (copy, position) {
            // An instruction goes before the records at its position, but those were copied earlier.
            body.move_records(next, copy);
        }
        for record in records {
            body.add_record(copy.map_or(position, Position::Before), record);
        }
    }
}

fn close_phi(body: &mut Body, copy: Inst, op: Op, operands: &[Value]) {
    body.set_operands(copy, operands);
    body.set_op(copy, op);
}
