//! Writes that put into memory what it holds already.

use ferropt_analysis::LibFunc;
use ferropt_analysis::alias::Location;
use ferropt_analysis::heap::initial_contents;
use ferropt_analysis::libfunc::Contents;
use ferropt_ir::{ApInt, Attr, Body, Inst, Opcode, Pred, Type, Value};
use ferropt_utils::bytes::repeated_byte;

use super::{Sweep, is_bulk_write};
use crate::footprint::Footprints;

impl Sweep<'_> {
    pub(super) fn remove_redundant_writes(&mut self, body: &mut Body) {
        let mut written = Footprints::new(body);
        for index in 0..self.ssa.all().len() {
            let access = self.ssa.all()[index];
            if !access.effect.writes() || !body.is_placed(access.inst) {
                continue;
            }
            // A store may give memory a new type, so its own type rules no earlier write out.
            let Some(location) = self.aa.written_by(body, access.inst).map(Location::without_tags) else { continue };
            let may_repeat = written.may_overlap(&location) || body.def(location.address.root, Opcode::Call).is_some();
            let is_store = body.opcode(access.inst) == Opcode::Store;
            let is_removable =
                if is_store { body.op(access.inst).is_simple() } else { is_bulk_write(body, access.inst) };
            if is_removable
                && (is_store && self.stores_what_was_loaded(body, access.inst, &location)
                    || may_repeat && self.is_absorbed_by_earlier_write(body, access.inst, &location))
            {
                self.remove(body, access.inst);
            } else {
                written.add(&location);
            }
        }
    }

    fn stores_what_was_loaded(&mut self, body: &Body, store: Inst, location: &Location) -> bool {
        let value = body.operand(store, 0);
        let candidates = [body.def(value, Opcode::Load), self.load_tested_equal(body, store)];
        candidates.into_iter().flatten().any(|load| {
            self.aa.address(body, body.operand(load, 0)).distance_to(&location.address) == Some(0)
                && !body.op(load).is_volatile()
                && self.ssa.is_unchanged_between(&mut self.aa, body, load, store, location)
        })
    }

    /// A load that the branch into the store's block has found equal to the stored integer.
    fn load_tested_equal(&self, body: &Body, store: Inst) -> Option<Inst> {
        let (block, value) = (body.block_of(store), body.operand(store, 0));
        let (condition, if_true, if_false) = body.conditional_branch(body.single_pred(block)?)?;
        let compare = body.def(condition, Opcode::ICmp).filter(|_| if_true != if_false)?;
        let pred = if block == if_true { body.op(compare).pred() } else { body.op(compare).pred().inverse() };
        let other = match *body.operands(compare) {
            [a, b] if b == value => a,
            [a, b] if a == value => b,
            _ => return None,
        };
        body.def(other, Opcode::Load).filter(|_| pred == Pred::Eq && (body.ty(value).is_int() || value == Value::NULL))
    }

    /// Whether the last write of the location has put the same bytes there, or has now been made to.
    fn is_absorbed_by_earlier_write(&mut self, body: &mut Body, write: Inst, location: &Location) -> bool {
        let is_store = body.opcode(write) == Opcode::Store;
        if !is_store && !body.intrinsic(write).is_some_and(|called| called.is_memset()) {
            return false;
        }
        let Some(earlier) = self.ssa.writer(self.ssa.clobber(&mut self.aa, body, write, location)) else {
            return false;
        };
        if !body.is_placed(earlier) {
            return false;
        }
        let value = filling(body, write);
        if location.address.root == earlier.into() {
            return self.env.cx.is_zero(value)
                && repeated_byte(body, value).is_some()
                && (initial_contents(self.env, body, earlier) == Some(Contents::Zeroed)
                    || !is_store && self.zero_at_allocation(body, earlier, write).is_some());
        }
        let Some(known) = self.aa.written_by(body, earlier) else { return false };
        let Some(offset) = known.address.distance_to(&location.address).and_then(|offset| u64::try_from(offset).ok())
        else {
            return false;
        };
        let is_inside = match (location.size.exact(), known.size.exact()) {
            (Some(size), Some(whole)) => offset.saturating_add(size) <= whole,
            _ => {
                offset == 0
                    && !is_store
                    && body.opcode(earlier) == Opcode::Call
                    && body.arg(earlier, 2) == body.arg(write, 2)
            }
        };
        if !is_inside || body.intrinsic(earlier).is_some_and(|called| !called.is_memset()) {
            return false;
        }
        let held = filling(body, earlier);
        let is_same_store = is_store && body.opcode(earlier) == Opcode::Store && held == value;
        is_same_store
            || repeated_byte(body, value).is_some_and(|byte| {
                held.is_const() && is_fully_defined(body, held) && repeated_byte(body, held) == Some(byte)
                    || held == byte
            })
            || is_store && self.merge_constants(body, earlier, write, offset).is_some()
    }

    /// Folds a narrow integer constant into the wider one that was stored just before.
    fn merge_constants(&mut self, body: &mut Body, wide: Inst, narrow: Inst, offset: u64) -> Option<()> {
        let cx = self.env.cx;
        (body.opcode(wide) == Opcode::Store && body.op(wide).is_simple()).then_some(())?;
        let (whole, part) = (cx.as_int(body.operand(wide, 0))?, cx.as_int(body.operand(narrow, 0))?);
        let (first, last) = (self.ssa.index_of(wide)?, self.ssa.index_of(narrow)?);
        let is_unseen = body.block_of(wide) == body.block_of(narrow)
            && self.ssa.all()[first + 1..last]
                .iter()
                .all(|access| !body.is_placed(access.inst) || !access.effect.reads() && !access.unwinds);
        let (width, part_width) = (whole.width(), part.width());
        (is_unseen && width % 8 == 0 && part_width % 8 == 0 && part_width < width).then_some(())?;
        let low_bit = 8 * offset as u32;
        let shift = if cx.data_layout().big_endian { width - part_width - low_bit } else { low_bit };
        let hole = ApInt::all_ones(part_width).zext(width).shl(shift).not();
        body.set_operand(wide, 0, cx.ap_int(Type::int(width), whole.and(&hole).or(&part.zext(width).shl(shift))));
        // It now stands for stores of two types.
        body.set_attachment(wide, ferropt_ir::MdKind::TBAA, None);
        body.set_attachment(wide, ferropt_ir::MdKind::ALIAS_SCOPE, None);
        body.set_attachment(wide, ferropt_ir::MdKind::NOALIAS, None);
        Some(())
    }

    /// Turns a `malloc` into a `calloc`, if a `memset` zeroes all of it whenever it succeeds.
    fn zero_at_allocation(&mut self, body: &mut Body, malloc: Inst, memset: Inst) -> Option<()> {
        let (env, cx) = (self.env, self.env.cx);
        let is_sanitized =
            [Attr::SanitizeMemory, Attr::SanitizeAddress, Attr::SanitizeHwAddress].iter().any(|&attr| env.has(attr));
        (LibFunc::of_call(env, body, malloc)? == LibFunc::Malloc
            && body.opcode(malloc) == Opcode::Call
            && !is_sanitized)
            .then_some(())?;
        let size = body.arg(malloc, 0);
        (body.arg(memset, 0) == malloc.into()
            && body.arg(memset, 2) == size
            && cx.bytes(env.function.name) != b"calloc")
            .then_some(())?;
        let (from, to) = (body.block_of(malloc), body.block_of(memset));
        if from != to {
            let (condition, if_true, _) =
                body.conditional_branch(from).filter(|_| body.single_pred(to) == Some(from))?;
            let test = body
                .def(condition, Opcode::ICmp)
                .filter(|&test| body.operands(test) == [malloc.into(), Value::NULL])?;
            (body.op(test).pred() == if if_true == to { Pred::Ne } else { Pred::Eq }).then_some(())?;
        }
        let (size_type, op) = (body.ty(size), body.op(malloc));
        let function_type = cx.function_type(op.ty, &[size_type, size_type], false);
        let calloc = LibFunc::Calloc.declare(env, function_type)?;
        let call = body.before(malloc).call(env.globals, calloc, &[cx.int(size_type, 1), size]);
        body.set_name(call, body.name(malloc));
        self.ssa.replace(malloc, call, ferropt_ir::attributes::ModRef::WRITE);
        body.replace_and_erase(malloc, call);
        self.aa.forget();
        Some(())
    }
}

/// The value of a store, or the byte of a `memset`.
fn filling(body: &Body, write: Inst) -> Value {
    if body.opcode(write) == Opcode::Store { body.operand(write, 0) } else { body.arg(write, 1) }
}

/// Whether storing the constant leaves no byte undefined.
fn is_fully_defined(body: &Body, constant: Value) -> bool {
    let (cx, ty) = (body.cx(), body.ty(constant));
    !ty.is_aggregate()
        && cx.size_in_bits(ty).is_some_and(|bits| bits % 8 == 0)
        && ferropt_ir::fold::is_plain(cx, constant)
}
