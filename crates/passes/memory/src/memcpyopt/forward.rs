//! Reading past a copy or a fill, to where the bytes came from.

use ferropt_analysis::Query;
use ferropt_analysis::alias::{Alias, Location, Origin, Size};
use ferropt_analysis::heap::initial_contents;
use ferropt_analysis::libfunc::Contents;
use ferropt_analysis::memory_ssa::State;
use ferropt_ir::{Align, Attr, Body, Flags, Inst, Intrinsic, Type, Value};
use ferropt_utils::bytes::repeated_byte;
use ferropt_utils::dead;

use super::{Side, Sweep, Transfer, drop_alias_tags};
use ferropt_utils::bulk::{is_copy, is_fill};

impl Sweep<'_> {
    /// Returns whether the copy has changed.
    pub(super) fn rewrite_copy(&mut self, body: &mut Body, copy: Inst) -> bool {
        let (target, source, length) = (Side::of_arg(body, copy, 0), Side::of_arg(body, copy, 1), body.arg(copy, 2));
        let read = self.aa.source_of(body, copy).without_tags();
        let written = self.aa.locate(body, target.pointer, read.size);
        let overlap = self.aa.alias(body, &written, &read);
        if overlap == Alias::At(0) || self.env.cx.is_zero(length) {
            return self.remove(body, copy, "idle copies removed");
        } else if let Some(byte) = self.constant_byte(body, &read) {
            self.replace_with_fill(body, copy, target, byte, length);
            self.count("copies turned into memsets");
            return true;
        }
        let is_move = body.intrinsic(copy) == Some(Intrinsic::Memmove);
        if is_move && (overlap == Alias::No || self.aa.is_constant(&read)) {
            self.replace_with_copy(body, copy, Intrinsic::Memcpy, target, source, length);
            self.count("memmoves turned into copies");
            return true;
        }

        let state = self.ssa.clobber(&mut self.aa, body, copy, &read);
        if self.is_undefined(body, state, &read) {
            return self.remove(body, copy, "copies of undefined bytes removed");
        }
        let writer = self.ssa.writer(state).filter(|&writer| body.is_placed(writer));
        let transfer = read.size.exact().map(|size| Transfer { read: copy, write: copy, source, target, size });
        transfer.zip(writer).is_some_and(|(transfer, call)| self.write_in_place(body, transfer, call).is_some())
            || writer.is_some_and(|fill| is_fill(body, fill) && self.repeat_fill(body, copy, &read, fill).is_some())
            // Sharing a slot removes this copy for certain; reading past an earlier one only may remove that.
            || transfer.is_some_and(|transfer| self.share_slot(body, transfer).is_some())
            || writer.is_some_and(|earlier| is_copy(body, earlier) && self.read_past(body, copy, &read, earlier).is_some())
    }

    fn remove(&mut self, body: &mut Body, inst: Inst, why: &'static str) -> bool {
        dead::erase_with_operands(body, self.env, inst);
        self.count(why);
        true
    }

    /// The byte that fills the constant global in which a location lies.
    fn constant_byte(&self, body: &Body, location: &Location) -> Option<Value> {
        repeated_byte(body, self.env.globals.constant_initializer(location.object().value.as_global()?)?)
    }

    /// Whether nothing has been put into the location, given the last version that may have changed it.
    fn is_undefined(&self, body: &Body, state: State, location: &Location) -> bool {
        let root = location.address.root;
        match self.ssa.writer(state) {
            None => state == State::Entry && location.object().origin == Origin::Alloca,
            Some(writer) if body.intrinsic(writer) == Some(Intrinsic::LifetimeStart) => body.arg(writer, 0) == root,
            Some(writer) => {
                root == writer.into() && initial_contents(self.env, body, writer) == Some(Contents::Undefined)
            }
        }
    }

    /// The offset of what `copy` reads in what `earlier` wrote, and how much of it may be used: the rest must be
    /// undefined.
    fn part_of(&mut self, body: &Body, copy: Inst, read: &Location, earlier: Inst) -> Option<(u64, Value)> {
        let written = self.aa.written_by(body, earlier)?;
        let offset = u64::try_from(written.address.distance_to(&read.address)?).ok()?;
        let length = body.arg(copy, 2);
        if offset == 0 && length == body.arg(earlier, 2) {
            return Some((0, length));
        }
        let available = written.size.exact()?.checked_sub(offset).filter(|&available| available > 0)?;
        if read.size.exact()? <= available {
            return Some((offset, length));
        }
        let before = self.ssa.clobber(&mut self.aa, body, earlier, read);
        self.is_undefined(body, before, read).then(|| (offset, self.env.cx.uint(body.ty(length), available)))
    }

    fn repeat_fill(&mut self, body: &mut Body, copy: Inst, read: &Location, fill: Inst) -> Option<()> {
        let (_, length) = self.part_of(body, copy, read, fill)?;
        self.replace_with_fill(body, copy, Side::of_arg(body, copy, 0), body.arg(fill, 1), length);
        self.count("copies turned into memsets");
        Some(())
    }

    /// Makes `copy` read the source of the `earlier` copy that wrote its own.
    fn read_past(&mut self, body: &mut Body, copy: Inst, read: &Location, earlier: Inst) -> Option<()> {
        let (offset, length) = self.part_of(body, copy, read, earlier)?;
        let size = Size::of_length(body, length);
        let mut origin = self.aa.source_of(body, earlier).with_size(size);
        origin.address.offset = origin.address.offset.checked_add_unsigned(offset)?;
        self.is_source_intact(body, earlier, copy, &origin).then_some(())?;

        let target = Side::of_arg(body, copy, 0);
        let written = self.aa.locate(body, target.pointer, size);
        let kind = match (self.aa.alias(body, &written, &origin.without_tags()), body.intrinsic(copy)?) {
            (Alias::At(0), _) => return self.remove(body, copy, "idle copies removed").then_some(()),
            (Alias::No, Intrinsic::Memmove) => Intrinsic::Memcpy,
            (Alias::No, kind) => kind,
            (_, kind) if self.aa.is_constant(&origin) => kind,
            (_, Intrinsic::MemcpyInline) => return None,
            _ => Intrinsic::Memmove,
        };
        let first = Side::of_arg(body, earlier, 1);
        let pointer = body.before(copy).offset(first.pointer, offset as i64, Flags::INBOUNDS);
        self.replace_with_copy(
            body,
            copy,
            kind,
            target,
            Side { pointer, align: first.align.at_offset(offset) },
            length,
        );
        self.count("copies forwarded");
        Some(())
    }

    /// Whether what `copy` read is still there at `reader`.
    fn is_source_intact(&mut self, body: &Body, copy: Inst, reader: Inst, origin: &Location) -> bool {
        let origin = origin.without_tags();
        // A `memcpy` overlaps its source only if it changes nothing.
        (body.intrinsic(copy) != Some(Intrinsic::Memmove) || !self.aa.may_write(body, copy, &origin))
            && self.ssa.is_unchanged_between(&mut self.aa, body, copy, reader, &origin)
    }

    /// Passes the original to a callee that would only read, or copy again, a fresh copy of it.
    pub(super) fn forward_argument(&mut self, body: &mut Body, call: Inst, index: usize) -> Option<()> {
        let (env, pointer) = (self.env, body.arg(call, index));
        (body.ty(pointer) == Type::PTR && pointer.is_local()).then_some(())?;
        let [site, callee] = env.call_attrs(body, call).map(|list| env.cx.param_attrs(list, index));
        let copied = site.ty(Attr::ByVal).or_else(|| callee.ty(Attr::ByVal));
        let (size, align) = if let Some(ty) = copied {
            (env.cx.alloc_size(ty)?, Align::new(site.int(Attr::Align)?)?)
        } else {
            let (alloca, size) = self.slot(body, pointer)?;
            let only_reads =
                !(site.pointer_access() & callee.pointer_access()).writes() || !env.call_memory(body, call).writes();
            (only_reads && (site.captures() & callee.captures()).is_none()).then_some(())?;
            (size, body.op(alloca).align())
        };
        let passed = self.bytes_at(body, pointer, size);
        let copy = self.last_writer(body, call, &passed).filter(|&copy| is_copy(body, copy))?;
        let (written, source) = (self.aa.written_by(body, copy)?, Side::of_arg(body, copy, 1));
        let is_whole = written.address.distance_to(&passed.address) == Some(0) && written.size.exact()? >= size;
        let origin = self.bytes_at(body, source.pointer, size);
        (is_whole && body.ty(source.pointer) == Type::PTR && self.is_source_intact(body, copy, call, &origin))
            .then_some(())?;
        if copied.is_none() {
            let is_exclusive = site.has(Attr::NoAlias) || callee.has(Attr::NoAlias);
            let is_stable = is_exclusive || !self.aa.may_write(body, call, &passed);
            (is_stable && !self.aa.may_write(body, call, &origin)).then_some(())?;
        }
        // A parameter may promise more than the slot itself has.
        let promised =
            [site, callee].into_iter().filter_map(|attrs| Align::new(attrs.int(Attr::Align)?)).fold(align, Align::max);
        let is_addressable = Query::new(env, body).is_non_zero(source.pointer) || !env.is_null_valid(0);
        (is_addressable && self.ensure_align(body, source, promised)).then_some(())?;
        body.set_operand(call, index + 1, source.pointer);
        drop_alias_tags(body, call);
        self.count("arguments forwarded");
        Some(())
    }
}
