//! Loads, stores and fences, as far as a few neighbouring instructions tell.

mod allocation;

use ferropt_analysis::alias::{self, AliasAnalysis};
use ferropt_ir::{Flags, Inst, Intrinsic, MdKind, Op, Opcode, Ordering, Type, Value};
use ferropt_utils::merge;
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// How many instructions, and how many writes among them, a value is forwarded past to a load.
const MAX_PASSED: usize = 64;
const MAX_PASSED_WRITERS: usize = 2;
/// How far back a store or a marker looks for its like.
const MAX_SCANNED: usize = 8;
/// The most elements of an aggregate that is loaded or stored one by one.
const MAX_UNPACKED: u64 = 16;

/// The attachments that say nothing of the type or the value that is accessed.
const ACCESS_TAGS: [MdKind; 7] = [
    MdKind::TBAA,
    MdKind::ALIAS_SCOPE,
    MdKind::NOALIAS,
    MdKind::NONTEMPORAL,
    MdKind::ACCESS_GROUP,
    MdKind::MEM_PARALLEL_LOOP_ACCESS,
    MdKind::INVARIANT_LOAD,
];

pub(crate) type Writers = SmallVec<Inst, 8>;

impl Combiner<'_> {
    #[inline]
    pub fn is_writer(&self, inst: Inst) -> bool {
        !self.body.opcode(inst).is_pure() && alias::any_effect(self.env, self.body, inst).writes()
    }

    /// Whether any of `writers` may change what `reader` reads.
    pub fn may_clobber(&mut self, writers: &[Inst], reader: Inst) -> bool {
        if writers.is_empty() {
            return false;
        }
        let version = self.body.version();
        let (aliases, seen) = self.aliases.get_or_insert_with(|| (AliasAnalysis::new(self.env), version));
        if std::mem::replace(seen, version) != version {
            aliases.forget();
        }
        writers.iter().any(|&writer| aliases.may_change_result(self.body, writer, reader))
    }

    /// The instructions before one in its block, the nearest first.
    pub fn preceding(&self, inst: Inst) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.body.prev_inst(inst), |&inst| self.body.prev_inst(inst)).take(MAX_SCANNED)
    }

    /// Makes an access that takes over the attachments of `original` which `keep` accepts.
    pub fn access_like(&mut self, original: Inst, op: Op, operands: &[Value], keeps_type: bool) -> Value {
        let access = self.body.create_before(self.at, op, operands);
        let keep = |kind| ACCESS_TAGS.contains(&kind) && (keeps_type || kind != MdKind::TBAA);
        self.body.set_metadata(access, self.cx.retain_attachments(self.body.metadata(original), keep));
        access.into()
    }

    /// Whether an access through `pointer` is undefined behaviour.
    pub fn is_invalid_address(&self, pointer: Value) -> bool {
        let base = if self.has_flags(pointer, Flags::INBOUNDS) {
            self.parts(pointer, Opcode::Gep).map_or(pointer, |[base]| base)
        } else {
            pointer
        };
        base.is_const()
            && (self.cx.is_undef_or_poison(base)
                || self.cx.is_zero(base)
                    && self.ty(base).address_space().is_some_and(|space| !self.env.is_null_valid(space)))
    }

    pub fn visit_load(&mut self, load: Inst) -> Folded {
        let (op, [pointer]) = (self.body.op(load), self.operands(load));
        if !op.is_unordered() {
            return None;
        }
        if self.is_invalid_address(pointer) {
            return self.mark_unreachable(load);
        }
        first!(
            self.forward_to_load(load, pointer),
            self.retype_load(load, pointer),
            self.unpack_load(load, pointer),
            self.load_through_select(load, pointer)
        )
    }

    /// How to see the bits of a value of one type as another, if that is sound.
    fn reinterpretation(&self, from: Type, to: Type) -> Option<Opcode> {
        let is_number = |ty| self.cx.scalar_type(ty).is_int() || self.cx.scalar_type(ty).is_float();
        let is_whole = self.cx.size_in_bits(from).is_some_and(|bits| bits % 8 == 0)
            && self.cx.size_in_bits(from) == self.cx.size_in_bits(to);
        let is_integral =
            |ty: Type| ty.address_space().is_some_and(|space| !self.cx.data_layout().is_non_integral(space));
        match () {
            _ if from == to || is_whole && is_number(from) && is_number(to) => Some(Opcode::BitCast),
            _ if is_whole && is_integral(from) && to.is_int() => Some(Opcode::PtrToInt),
            _ if is_whole && from.is_int() && is_integral(to) => Some(Opcode::IntToPtr),
            _ => None,
        }
    }

    fn forward_to_load(&mut self, load: Inst, pointer: Value) -> Folded {
        let op = self.body.op(load);
        let is_source = |&inst: &Inst| match self.body.opcode(inst) {
            Opcode::Load => self.body.operand(inst, 0) == pointer,
            Opcode::Store => self.body.operand(inst, 1) == pointer,
            Opcode::Call => self.body.intrinsic(inst) == Some(Intrinsic::Memset) && self.body.arg(inst, 0) == pointer,
            _ => false,
        };
        if self.one_use(pointer) {
            return None;
        }
        // The limit that is usually met counts writes, so that removing or sinking other instructions does not move it.
        let mut writers = Writers::new();
        let mut earlier =
            std::iter::successors(self.body.prev_inst(load), |&inst| self.body.prev_inst(inst)).take(MAX_PASSED);
        let source = loop {
            let inst = earlier.next().filter(|_| writers.len() <= MAX_PASSED_WRITERS)?;
            if is_source(&inst) {
                break inst;
            }
            writers.extend(self.is_writer(inst).then_some(inst));
        };
        let source_op = self.body.op(source);
        let is_atomic_enough =
            op.is_simple() || source_op.opcode != Opcode::Call && source_op.ordering() != Ordering::NotAtomic;
        if !is_atomic_enough {
            return None;
        }
        if self.may_clobber(&writers, load) {
            if self.body.def(pointer, Opcode::Alloca).is_some() {
                self.scratch.clobbered.push(load);
            }
            return None;
        }
        let value = match source_op.opcode {
            Opcode::Load => merge::can_serve_load(self.body, source, op.ty).then_some(source.into())?,
            Opcode::Store => self.body.operand(source, 0),
            _ => {
                let (byte, len) =
                    (self.cx.as_int(self.body.arg(source, 1))?, self.cx.as_u64(self.body.arg(source, 2))?);
                let bits = self.cx.store_size(op.ty).filter(|&size| (1..=len.min(64)).contains(&size))? as u32 * 8;
                return ferropt_ir::fold::read_constant(
                    self.cx,
                    self.cx.ap_int(Type::int(bits), byte.splat(bits)),
                    0,
                    op.ty,
                );
            }
        };
        if value.is_const()
            && self.ty(value) != op.ty
            && self.cx.store_size(op.ty)? <= self.cx.store_size(self.ty(value))?
        {
            return ferropt_ir::fold::read_constant(self.cx, value, 0, op.ty);
        }
        let opcode = self.reinterpretation(self.ty(value), op.ty)?;
        if source_op.opcode == Opcode::Load {
            if source_op.ty == op.ty {
                merge::absorb(self.body, source, load, false)
            } else {
                self.drop_promises(source)
            }
        }
        Some(self.cast(opcode, value, op.ty))
    }

    /// Call it before an instruction goes: if that writes, later accesses may then reach an earlier one.
    pub fn revisit_accesses_after(&mut self, gone: Inst) {
        let mut next = self.body.next_inst(gone).filter(|_| self.is_writer(gone));
        let mut writers = 0;
        for _ in 0..MAX_PASSED {
            let Some(inst) = next.filter(|&inst| self.is_swept(inst) && writers <= MAX_PASSED_WRITERS) else { break };
            if matches!(self.body.opcode(inst), Opcode::Load | Opcode::Store) {
                self.revisit(inst);
            }
            writers += usize::from(self.is_writer(inst));
            next = self.body.next_inst(inst);
        }
    }

    /// A value that is only bitcast is loaded as what it becomes.
    fn retype_load(&mut self, load: Inst, pointer: Value) -> Folded {
        let cast = self.body.single_user(load).filter(|&user| self.body.opcode(user) == Opcode::BitCast)?;
        let (mut op, ty) = (self.body.op(load), self.ty(cast));
        if !op.is_simple() || ty == Type::X86_AMX || self.reinterpretation(op.ty, ty) != Some(Opcode::BitCast) {
            return None;
        }
        op.ty = ty;
        let retyped = self.access_like(load, op, &[pointer], true);
        self.body.replace_and_erase(cast, retyped);
        self.erase(load)
    }

    /// The types and offsets of the elements of a small aggregate without padding.
    fn unpacked(&self, ty: Type) -> Option<SmallVec<(Type, u64), 4>> {
        let count =
            self.cx.element_count(ty).filter(|count| ty.is_aggregate() && (1..=MAX_UNPACKED).contains(count))?;
        let mut end = 0;
        let elements = (0..count).map(|index| {
            let element = self.cx.element_type(ty, index)?;
            let offset = if ty.is_struct() {
                *self.cx.field_offsets(ty).get(index as usize)?
            } else {
                index * self.cx.alloc_size(element)?
            };
            (std::mem::replace(&mut end, offset + self.cx.alloc_size(element)?) == offset).then_some((element, offset))
        });
        let elements = elements.collect::<Option<_>>()?;
        (Some(end) == self.cx.alloc_size(ty)).then_some(elements)
    }

    fn unpack_load(&mut self, load: Inst, pointer: Value) -> Folded {
        let op = Some(self.body.op(load)).filter(|op| op.ty.is_aggregate() && op.is_simple())?;
        let mut whole = self.cx.poison(op.ty);
        for (index, (ty, offset)) in self.unpacked(op.ty)?.into_iter().enumerate() {
            let address = self.offset(pointer, offset as i64, Flags::INBOUNDS);
            let element = self.access_like(load, Op::load(ty, op.align().at_offset(offset)), &[address], false);
            whole = self
                .make(Op::new(Opcode::InsertValue, op.ty), &[whole, element, self.cx.uint(Type::I32, index as u64)]);
        }
        Some(whole)
    }

    /// Loads from both addresses where that is safe, which lets `sroa` and forwarding see them.
    fn load_through_select(&mut self, load: Inst, pointer: Value) -> Folded {
        let select = self.body.def(pointer, Opcode::Select)?;
        if let Some(valid) = self.valid_arm(pointer) {
            return self.replace_operand(load, 0, valid);
        }
        let (op, [_, if_true, if_false]) = (self.body.op(load), self.operands(select));

        let size = self.cx.store_size(op.ty).filter(|_| self.one_use(select))?;
        if ![if_true, if_false].iter().all(|&arm| self.query().is_dereferenceable(arm, size, op.align())) {
            return None;
        }
        let [if_true, if_false] = [if_true, if_false].map(|arm| self.body.create_before(load, op, &[arm]).into());
        Some(self.select_like(select, if_true, if_false))
    }

    pub fn visit_store(&mut self, store: Inst) -> Folded {
        let (op, [value, pointer]) = (self.body.op(store), self.operands(store));
        if !op.is_unordered() {
            return None;
        }
        if self.is_invalid_address(pointer) {
            if !value.is_const() {
                return self.replace_operand(store, 0, self.cx.poison(self.ty(value)));
            }
            return self.cut_after(store);
        }
        if let Some(valid) = self.valid_arm(pointer) {
            return self.replace_operand(store, 1, valid);
        }
        if self.cx.is_undef_or_poison(value) {
            return self.erase(store);
        }
        if let Some(inner) = self.source(value, Opcode::BitCast)
            && op.is_simple()
            && self.ty(inner) != Type::X86_AMX
            && self.reinterpretation(self.ty(inner), self.ty(value)) == Some(Opcode::BitCast)
        {
            return self.replace_operand(store, 0, inner);
        }
        first!(self.fold_redundant_store(store, value, pointer), self.unpack_store(store, value, pointer))
    }

    /// A store of what was just loaded does nothing, and neither does one that is overwritten at once.
    fn fold_redundant_store(&mut self, store: Inst, value: Value, pointer: Value) -> Folded {
        let touches = |&inst: &Inst| {
            !self.body.opcode(inst).is_pure()
                && (self.body.opcode(inst) != Opcode::Store
                    || self.body.operand(inst, 1) == pointer
                    || !self.body.op(inst).is_simple())
        };
        let earlier = self.preceding(store).find(touches)?;
        let op = self.body.op(earlier);
        match op.opcode {
            Opcode::Load
                if value == earlier.into() && self.body.operand(earlier, 0) == pointer && op.is_unordered() =>
            {
                let is_quiet = self
                    .preceding(store)
                    .take_while(|&inst| inst != earlier)
                    .all(|inst| self.body.opcode(inst).is_pure());
                is_quiet.then(|| self.erase(store))?
            }
            Opcode::Store if op.is_simple() && self.ty(self.body.operand(earlier, 0)) == self.ty(value) => {
                self.erase(earlier);
                Some(store.into())
            }
            _ => None,
        }
    }

    fn unpack_store(&mut self, store: Inst, value: Value, pointer: Value) -> Folded {
        let op = Some(self.body.op(store)).filter(|op| self.ty(value).is_aggregate() && op.is_simple())?;
        for (index, (_, offset)) in self.unpacked(self.ty(value))?.into_iter().enumerate() {
            let (element, address) =
                (self.extract_field(value, index as u32), self.offset(pointer, offset as i64, Flags::INBOUNDS));
            self.access_like(store, Op::store(op.align().at_offset(offset)), &[element, address], false);
        }
        self.erase(store)
    }

    /// A fence next to one that is at least as strong does nothing.
    pub fn visit_fence(&mut self, fence: Inst) -> Folded {
        let op = self.body.op(fence);
        let covers = |other: Op| {
            let is_stronger = other.ordering() == op.ordering()
                || other.ordering() >= Ordering::AcqRel && other.ordering() > op.ordering();
            other.opcode == Opcode::Fence && other.sync_scope() == op.sync_scope() && is_stronger
        };
        let neighbours = [self.body.next_inst(fence), self.body.prev_inst(fence)];
        neighbours
            .into_iter()
            .flatten()
            .any(|other| self.body.opcode(other) == Opcode::Fence && covers(self.body.op(other)))
            .then(|| self.erase(fence))?
    }

    /// The arm of a select that must have been chosen if the result is accessed.
    fn valid_arm(&self, pointer: Value) -> Option<Value> {
        let [_, if_true, if_false] = self.parts(pointer, Opcode::Select)?;
        [(if_true, if_false), (if_false, if_true)]
            .into_iter()
            .find(|&(other, _)| self.is_invalid_address(other))
            .map(|(_, arm)| arm)
    }

    /// If `inst` is a load, the next one of its address that is near enough to get its value.
    pub fn next_load_like(&self, inst: Inst) -> Option<Inst> {
        let address = self.source(inst.into(), Opcode::Load).filter(|&address| !self.one_use(address))?;
        let mut later =
            std::iter::successors(self.body.next_inst(inst), |&inst| self.body.next_inst(inst)).take(MAX_PASSED);
        later.find(|&other| self.source(other.into(), Opcode::Load) == Some(address))
    }
}
