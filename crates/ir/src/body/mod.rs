//! A function's code: instructions, blocks, operands and use lists in dense arrays.
//!
//! Every edit goes through a method of [`Body`], which keeps use lists, predecessors and debug records right, counts
//! versions, drops the cached dominator tree when an edge changes, and journals the instructions that it touched.
//! Phis are the caller's business: changing an edge changes no phi unless the method says so.

mod blocks;
mod calls;
mod compact;
mod debug;
mod draft;
mod edges;
mod layout;
mod lookahead;
mod operands;
mod phis;
mod salvage;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::calls::Bundle;
pub use self::debug::{DebugRecord, RecordKind};
pub use self::draft::{Draft, DraftError};
pub use self::layout::Position;
pub(crate) use self::lookahead::look_ahead;
pub use crate::ids::{RecordId, Use};
use crate::{Block, Context, DomTree, Flags, Inst, LoopNest, Md, MdKind, MdSet, Op, Opcode, Symbol, Type, Value};

/// What an instruction is.
#[derive(Clone, Copy)]
struct InstData {
    op: Op,
    /// Its operands are `operands[first_operand..][..operand_count]`.
    first_operand: u32,
    operand_count: u32,
    first_use: Option<Use>,
}

/// Where an instruction stands, and what it carries along.
#[derive(Clone, Copy, Default)]
struct Place {
    /// `None` while it is in no block.
    block: Option<Block>,
    prev: Option<Inst>,
    next: Option<Inst>,
    /// Increases along a block, with gaps.
    order: u32,
    name: Symbol,
    metadata: MdSet,
    /// Whether it is in the journal.
    touched: bool,
    /// Whether it is there only because it lost uses.
    only_lost_uses: bool,
}

/// An operand's links in the use list of its value, if that is local.
#[derive(Clone, Copy)]
struct Link {
    /// Also set in the spare slots that follow a growing instruction's operands.
    user: Inst,
    prev: Option<Use>,
    next: Option<Use>,
}

#[derive(Clone, Default)]
struct BlockData {
    first: Option<Inst>,
    last: Option<Inst>,
    prev: Option<Block>,
    next: Option<Block>,
    /// Each once, however many edges come from it.
    preds: SmallVec<Block, 4>,
    name: Symbol,
    /// The handle by which `blockaddress` names it; empty unless its address is taken.
    label: Symbol,
    live: bool,
}

#[derive(Clone, Copy)]
struct Param {
    ty: Type,
    name: Symbol,
    first_use: Option<Use>,
}

/// The code of one function.
#[derive(Clone)]
pub struct Body {
    cx: Arc<Context>,
    params: Vec<Param>,
    /// These two are indexed by [`Inst`]; slot 0 is a filler, as in the other arrays.
    insts: Vec<InstData>,
    places: Vec<Place>,
    /// These two are indexed by [`Use`].
    operands: Vec<Value>,
    links: Vec<Link>,
    blocks: Vec<BlockData>,
    first_block: Option<Block>,
    last_block: Option<Block>,
    edges: edges::Edges,
    bundles: FxHashMap<Inst, Box<[Bundle]>>,
    labels: FxHashMap<Symbol, Block>,
    debug: Option<Box<debug::DebugInfo>>,
    /// How many instructions of each opcode are in blocks.
    census: [u32; Opcode::Erased as usize + 1],
    inst_count: u32,
    block_count: u32,
    journal: Vec<Inst>,
    version: u64,
    cfg_version: u64,
    dominators: OnceLock<Arc<DomTree>>,
    loops: OnceLock<Arc<LoopNest>>,
}

impl Body {
    /// A body with no block yet.
    pub fn new(cx: Arc<Context>, params: &[Type]) -> Self {
        Self::with_capacity(cx, params, 0, 0)
    }

    pub fn with_capacity(cx: Arc<Context>, params: &[Type], insts: usize, blocks: usize) -> Self {
        fn table<T>(filler: T, capacity: usize) -> Vec<T> {
            let mut table = Vec::with_capacity(capacity + 1);
            table.push(filler);
            table
        }
        let erased =
            InstData { op: Op::new(Opcode::Erased, Type::VOID), first_operand: 0, operand_count: 0, first_use: None };
        Self {
            params: params.iter().map(|&ty| Param { ty, name: Symbol::EMPTY, first_use: None }).collect(),
            insts: table(erased, insts),
            places: table(Place::default(), insts),
            operands: table(Value::NONE, 2 * insts),
            links: table(Link { user: Inst::from_index(1), prev: None, next: None }, 2 * insts),
            blocks: table(BlockData::default(), blocks),
            journal: Vec::with_capacity(insts),
            ..Self::without_arrays(cx)
        }
    }

    /// Not even the fillers are there.
    fn without_arrays(cx: Arc<Context>) -> Self {
        Self {
            cx,
            params: Vec::new(),
            insts: Vec::new(),
            places: Vec::new(),
            operands: Vec::new(),
            links: Vec::new(),
            blocks: Vec::new(),
            first_block: None,
            last_block: None,
            edges: edges::Edges::default(),
            bundles: FxHashMap::default(),
            labels: FxHashMap::default(),
            debug: None,
            census: [0; Opcode::Erased as usize + 1],
            inst_count: 0,
            block_count: 0,
            journal: Vec::new(),
            version: 0,
            cfg_version: 0,
            dominators: OnceLock::new(),
            loops: OnceLock::new(),
        }
    }

    #[inline]
    pub fn cx(&self) -> &Context {
        &self.cx
    }

    /// Changes with every edit of the code. Names, locations and debug records do not count.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Changes whenever a block or an edge comes or goes.
    #[inline]
    pub fn cfg_version(&self) -> u64 {
        self.cfg_version
    }

    /// Cached until the CFG changes. Asking again after each edit of the CFG takes quadratic time.
    pub fn dominators(&self) -> &Arc<DomTree> {
        self.dominators.get_or_init(|| Arc::new(DomTree::new(self)))
    }

    /// Cached like [`Body::dominators`].
    pub fn loops(&self) -> &Arc<LoopNest> {
        self.loops.get_or_init(|| Arc::new(LoopNest::new(self, self.dominators())))
    }

    /// The dominator tree, if it costs nothing.
    pub fn cached_dominators(&self) -> Option<&Arc<DomTree>> {
        self.dominators.get()
    }

    #[inline]
    fn cfg_changed(&mut self) {
        self.version += 1;
        self.forget_cfg();
    }

    #[inline]
    fn forget_cfg(&mut self) {
        self.cfg_version += 1;
        if self.dominators.take().is_some() {
            self.loops.take();
        }
    }

    /// Puts an instruction in the journal. Edits do this themselves for an instruction that is placed or moved, whose
    /// operation, operands or attachments change, or that loses a use.
    #[inline]
    pub fn touch(&mut self, inst: Inst) {
        let place = &mut self.places[inst.index()];
        place.only_lost_uses = false;
        if !std::mem::replace(&mut place.touched, true) {
            self.journal.push(inst);
        }
    }

    #[inline]
    fn lose_use(&mut self, inst: Inst) {
        if !self.is_touched(inst) {
            self.touch(inst);
            self.places[inst.index()].only_lost_uses = true;
        }
    }

    /// Whether nothing else happened to an instruction that is in the journal, or was just taken from it.
    #[inline]
    pub fn only_lost_uses(&self, inst: Inst) -> bool {
        self.places[inst.index()].only_lost_uses
    }

    #[inline]
    fn edited(&mut self, inst: Inst) {
        self.version += 1;
        self.touch(inst);
    }

    #[inline]
    pub fn is_touched(&self, inst: Inst) -> bool {
        self.places[inst.index()].touched
    }

    /// Takes the latest entry of the journal that is still in a block. The journal belongs to `instcombine`.
    pub fn pop_touched(&mut self) -> Option<Inst> {
        while let Some(inst) = self.journal.pop() {
            let place = &mut self.places[inst.index()];
            place.touched = false;
            if place.block.is_some() {
                return Some(inst);
            }
        }
        None
    }

    /// The journal, oldest first, with entries that are no longer in a block.
    pub fn touched(&self) -> &[Inst] {
        &self.journal
    }

    /// Takes out of the journal, past its first `kept` entries, the instructions from `first` up: for a copy of code
    /// in which there was nothing to find.
    pub fn untouch_from(&mut self, kept: usize, first: Inst) {
        let mut len = kept;
        for index in kept..self.journal.len() {
            let inst = self.journal[index];
            self.places[inst.index()].touched = inst < first;
            self.journal[len] = inst;
            len += usize::from(inst < first);
        }
        self.journal.truncate(len);
    }

    /// One more than the largest instruction id.
    #[inline]
    pub fn inst_bound(&self) -> usize {
        self.insts.len()
    }

    /// How many instructions are in blocks.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.inst_count as usize
    }

    /// How many instructions of an opcode are in blocks: lets a pass see at once that it has nothing to do.
    #[inline]
    pub fn count_of(&self, opcode: Opcode) -> usize {
        self.census[opcode as usize] as usize
    }

    /// Every instruction that is in a block, in the order of ids, which is quicker than that of the layout.
    pub fn insts_by_id(&self) -> impl Iterator<Item = Inst> {
        (1..self.insts.len()).map(Inst::from_index).filter(|inst| self.is_placed(*inst))
    }

    /// Those of [`Body::insts_by_id`] whose opcodes pass a test, without a look at where the others stand.
    #[inline]
    pub fn insts_with(&self, test: impl Fn(Opcode) -> bool) -> impl Iterator<Item = Inst> {
        let passed = self.insts.iter().enumerate().skip(1).filter(move |(_, data)| test(data.op.opcode));
        passed.map(|(index, _)| Inst::from_index(index)).filter(|inst| self.is_placed(*inst))
    }

    /// Every `call`, `invoke` and `callbr`, in the order of ids.
    #[inline]
    pub fn calls(&self) -> impl Iterator<Item = Inst> {
        self.insts_with(Opcode::is_call)
    }

    #[inline]
    pub fn param_count(&self) -> usize {
        self.params.len()
    }

    pub fn params(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.params.len()).map(Value::arg)
    }

    /// Adds a last parameter. The function's type is the caller's to change.
    pub fn add_param(&mut self, ty: Type) -> Value {
        self.version += 1;
        self.params.push(Param { ty, name: Symbol::EMPTY, first_use: None });
        Value::arg(self.params.len() - 1)
    }

    /// Keeps the listed parameters, in that order. The others must have no uses.
    pub fn reorder_params(&mut self, kept: &[usize]) {
        self.version += 1;
        let mut renamed: Vec<Value> = self.params.iter().map(|param| self.cx.poison(param.ty)).collect();
        for (new, &old) in kept.iter().enumerate() {
            renamed[old] = Value::arg(new);
        }
        for (old, &new) in renamed.iter().enumerate() {
            let mut cursor = self.params[old].first_use;
            assert!(new.is_local() || cursor.is_none(), "a removed parameter is still used");
            while let Some(slot) = cursor {
                self.operands[slot.index()] = new;
                cursor = self.links[slot.index()].next;
            }
        }
        self.params = kept.iter().map(|&old| self.params[old]).collect();
        self.map_record_values(|value| value.as_arg().map_or(value, |old| renamed[old]));
    }

    /// The type of any value.
    #[inline]
    pub fn ty(&self, value: impl Into<Value>) -> Type {
        let value = value.into();
        if let Some(inst) = value.as_inst() {
            self.insts[inst.index()].op.ty
        } else if let Some((width, _)) = value.as_small_int() {
            Type::int(width)
        } else if let Some(index) = value.as_arg() {
            self.params[index].ty
        } else {
            self.cx.const_type(value)
        }
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst.index()].op
    }

    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst.index()].op.opcode
    }

    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst.index()].op.flags
    }

    /// The instruction that `value` is, if it has this opcode.
    #[inline]
    pub fn def(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        value.as_inst().filter(|inst| self.opcode(*inst) == opcode)
    }

    /// Changes an operation in place. It must keep the layout of its operands, and stay a terminator or none.
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        let old = self.op(inst);
        if op == old {
            return;
        }
        debug_assert_eq!(old.opcode.is_terminator(), op.opcode.is_terminator());
        if self.is_placed(inst) {
            self.census[old.opcode as usize] -= 1;
            self.census[op.opcode as usize] += 1;
        }
        self.insts[inst.index()].op = op.with_flags((op.flags - Flags::BUNDLES) | old.flags & Flags::BUNDLES);
        self.refresh_intrinsic(inst);
        self.edited(inst);
    }

    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.set_op(inst, self.op(inst).with_flags(flags));
    }

    /// Makes an instruction that is in no block yet. An operand may be [`Value::NONE`] until it is set.
    #[inline]
    pub fn create(&mut self, op: Op, operands: &[Value]) -> Inst {
        let inst = Inst::from_index(self.insts.len());
        let (first_operand, operand_count) = (self.operands.len() as u32, operands.len() as u32);
        self.insts.push(InstData {
            op: op.with_flags(op.flags - Flags::BUNDLES),
            first_operand,
            operand_count,
            first_use: None,
        });
        self.places.push(Place::default());
        self.push_slots(inst, operands);
        self.refresh_intrinsic(inst);
        inst
    }

    /// Makes an instruction at the end of a block.
    #[inline]
    pub fn append(&mut self, block: Block, op: Op, operands: &[Value]) -> Inst {
        let inst = self.create(op, operands);
        self.insert(inst, Position::End(block));
        inst
    }

    /// Makes an instruction before another, with that one's location.
    pub fn create_before(&mut self, anchor: Inst, op: Op, operands: &[Value]) -> Inst {
        let inst = self.create(op, operands);
        self.insert(inst, Position::Before(anchor));
        self.set_loc(inst, self.loc(anchor));
        inst
    }

    /// Copies an instruction, with other operands and in no block: its name, attachments, location and bundles too.
    pub fn duplicate(&mut self, original: Inst, operands: &[Value]) -> Inst {
        let inst = self.create(self.op(original), operands);
        let Place { name, metadata, .. } = self.places[original.index()];
        self.places[inst.index()] = Place { name, metadata, ..Place::default() };
        self.set_loc(inst, self.loc(original));
        if self.op(original).has(Flags::BUNDLES) {
            self.set_bundles(inst, self.bundles(original).to_vec());
        }
        inst
    }

    /// Like [`Body::duplicate`], from another function.
    pub fn import(&mut self, source: &Body, original: Inst, operands: &[Value]) -> Inst {
        let inst = self.create(source.op(original), operands);
        let Place { name, metadata, .. } = source.places[original.index()];
        self.places[inst.index()] = Place { name, metadata, ..Place::default() };
        self.set_loc(inst, source.loc(original));
        if source.op(original).has(Flags::BUNDLES) {
            self.set_bundles(inst, source.bundles(original).to_vec());
        }
        inst
    }

    /// Deletes an instruction, placed or not. Debug records that name it are salvaged or lose their value.
    ///
    /// # Panics
    /// If another instruction uses it.
    pub fn erase(&mut self, inst: Inst) {
        if self.debug.is_some() {
            self.forget_in_records(inst);
        }
        if self.is_placed(inst) {
            self.detach(inst);
        }
        self.truncate_operands(inst, 0);
        let data = &mut self.insts[inst.index()];
        assert!(data.first_use.is_none(), "an erased {} is still used", data.op.opcode.name());
        if data.op.has(Flags::BUNDLES) {
            self.bundles.remove(&inst);
        }
        data.op = Op::new(Opcode::Erased, data.op.ty);
    }

    /// Deletes an instruction whose remaining uses never run; they get `poison`.
    pub fn erase_and_poison_uses(&mut self, inst: Inst) {
        if self.has_uses(inst) {
            let ty = self.ty(inst);
            let dead = if ty == Type::TOKEN { self.cx.zero(ty) } else { self.cx.poison(ty) };
            self.replace_all_uses(inst, dead);
        }
        self.erase(inst);
    }

    /// Gives all uses of an instruction to another value, and deletes it.
    pub fn replace_and_erase(&mut self, inst: Inst, new: impl Into<Value>) {
        self.replace_all_uses(inst, new);
        self.erase(inst);
    }

    /// The name of an instruction, an argument or a block. Names need not be unique: the writers make them so.
    #[inline]
    pub fn name(&self, value: impl Into<Value>) -> Symbol {
        let value = value.into();
        let of_inst = value.as_inst().map(|inst| self.places[inst.index()].name);
        let of_arg = || value.as_arg().map(|index| self.params[index].name);
        let of_block = || value.as_block().map(|block| self.blocks[block.index()].name);
        of_inst.or_else(of_arg).or_else(of_block).unwrap_or_default()
    }

    /// Does nothing to a constant.
    #[inline]
    pub fn set_name(&mut self, value: impl Into<Value>, name: Symbol) {
        let value = value.into();
        if let Some(inst) = value.as_inst() {
            self.places[inst.index()].name = name;
        } else if let Some(index) = value.as_arg() {
            self.params[index].name = name;
        } else if let Some(block) = value.as_block() {
            self.blocks[block.index()].name = name;
        }
    }

    /// Every attachment but `!dbg`, which is [`Body::loc`].
    #[inline]
    pub fn metadata(&self, inst: Inst) -> MdSet {
        self.places[inst.index()].metadata
    }

    #[inline]
    pub fn set_metadata(&mut self, inst: Inst, metadata: MdSet) {
        if std::mem::replace(&mut self.places[inst.index()].metadata, metadata) != metadata {
            self.edited(inst);
        }
    }

    /// For attachments that only debug info needs, which must not make passes run again.
    pub fn set_debug_metadata(&mut self, inst: Inst, metadata: MdSet) {
        self.places[inst.index()].metadata = metadata;
    }

    #[inline]
    pub fn attachment(&self, inst: Inst, kind: MdKind) -> Option<Md> {
        let set = self.metadata(inst);
        if set == MdSet::EMPTY { None } else { self.cx.attachment(set, kind) }
    }

    pub fn set_attachment(&mut self, inst: Inst, kind: MdKind, node: Option<Md>) {
        if self.attachment(inst, kind) != node {
            self.set_metadata(inst, self.cx.with_attachment(self.metadata(inst), kind, node));
        }
    }
}

#[cfg(test)]
mod tests;
