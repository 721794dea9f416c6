//! Moves the uses of an alloca to one new alloca per partition.

use std::ops::Range;

use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Align, Attr, Body, Env, Flags, Inst, Intrinsic, MdKind, MdSet, Op, Opcode, Type, Value};
use ferropt_utils::promote::drop_assumed_use;

use super::bits::Bits;
use super::fragments;
use super::partition::{Form, Partition, Partitions, declared_type, piece_type};
use super::slices::{Kind, Slice, Slices, argument_align};

/// Afterwards, register partitions are only loaded and stored as their type, and [`erase_old`] can finish.
pub fn rewrite(body: &mut Body, env: Env<'_>, alloca: Inst, uses: &Slices, partitions: &mut Partitions) {
    for partition in &mut partitions.list {
        partition.alloca = create_alloca(body, env, alloca, partition, uses);
    }
    if body.has_records() {
        fragments::split_declares(body, alloca, uses, &partitions.list);
    }
    for slice in &uses.slices {
        let reached = &partitions.list[partitions.overlapping(slice)];
        // A phi's operand must be ready in its predecessor.
        let point = if body.is_phi(slice.inst) { alloca } else { slice.inst };
        let mut rewriter = Rewriter { bits: Bits { cx: env.cx, build: body.before(point) }, slice };
        match reached {
            [only] if rewriter.fits(only) => rewriter.redirect(only),
            _ => rewriter.replace(reached),
        }
    }
}

pub fn erase_old(body: &mut Body, alloca: Inst, uses: &Slices) {
    for &slot in &uses.unneeded {
        if body.intrinsic(body.user(slot)) == Some(Intrinsic::Assume) {
            drop_assumed_use(body, slot);
        }
    }
    uses.starts.iter().chain(&uses.ends).for_each(|marker| body.erase(*marker));
    uses.pointers[1..].iter().rev().for_each(|(pointer, _)| body.erase_and_poison_uses(*pointer));
    body.erase_and_poison_uses(alloca);
}

fn create_alloca(body: &mut Body, env: Env<'_>, old: Inst, partition: &Partition, uses: &Slices) -> Option<Inst> {
    let (op, len) = (body.op(old), partition.end - partition.base);
    let ty = match partition.form {
        Form::Unused => return None,
        Form::Register(ty) => ty,
        Form::Memory | Form::Untyped => declared_type(env.cx, op.inner_type, partition.base, len)
            .unwrap_or_else(|| env.cx.array_type(Type::I8, len)),
    };
    let align = op.align().at_offset(partition.base);
    let alloca = body.create_before(old, Op::alloca(ty, op.ty, align), &[env.cx.int(Type::I32, 1)]);
    body.set_name(alloca, body.name(old));
    if !matches!(partition.form, Form::Register(_)) {
        for &marker in uses.starts.iter().chain(&uses.ends) {
            body.create_before(marker, body.op(marker), &[body.callee(marker), alloca.into()]);
        }
    }
    Some(alloca)
}

/// The attachments of an access that also hold for `len` of its bytes from `offset`.
pub fn attachments_of_part(body: &Body, access: Inst, offset: u64, len: u64) -> MdSet {
    let (cx, set) = (body.cx(), body.metadata(access));
    let kept = cx.retain_attachments(set, |kind| {
        use MdKind as K;
        matches!(kind, K::TBAA | K::ALIAS_SCOPE | K::NOALIAS | K::ACCESS_GROUP | K::NONTEMPORAL | K::INVARIANT_LOAD)
    });
    let fields = cx.attachment(set, MdKind::TBAA_STRUCT).map_or(&[][..], |fields| cx.md_operands(fields));
    let mut fields = fields.as_chunks::<3>().0.iter();
    match fields.find(|[start, size, _]| cx.md_int(*start) == Some(offset) && cx.md_int(*size) == Some(len)) {
        Some(&[_, _, tag]) if tag.is_node() => cx.with_attachment(kept, MdKind::TBAA, Some(tag)),
        _ => kept,
    }
}

/// Rewrites one slice.
struct Rewriter<'a> {
    bits: Bits<'a>,
    slice: &'a Slice,
}

impl Rewriter<'_> {
    fn body(&mut self) -> &mut Body {
        self.bits.build.body
    }

    /// Whether the instruction can stay as it is, with another pointer.
    fn fits(&self, partition: &Partition) -> bool {
        let (slice, cx) = (self.slice, self.bits.cx);
        let len = Some(slice.end - slice.begin);
        match (partition.form, slice.kind) {
            (Form::Unused, _) => false,
            (Form::Register(ty), Kind::Load(own) | Kind::Store(own)) => own == ty && len == Some(partition.len()),
            (Form::Register(_), _) => false,
            (_, Kind::Load(own) | Kind::Store(own)) => cx.store_size(own) == len,
            _ => true,
        }
    }

    /// The address of a byte of the old alloca, and its alignment.
    fn address(&mut self, partition: &Partition, offset: u64) -> (Value, Align) {
        let (alloca, offset) = (partition.alloca.expect("the partition is used"), offset - partition.base);
        let align = self.body().op(alloca).align().at_offset(offset);
        (self.bits.build.offset(alloca.into(), offset as i64, Flags::INBOUNDS | Flags::NUW), align)
    }

    /// Like [`Self::address`], in the address space that the instruction had.
    fn operand(&mut self, partition: &Partition, offset: u64) -> (Value, Align) {
        let (pointer, align) = self.address(partition, offset);
        let old = self.bits.build.body.used_value(self.slice.slot);
        let ty = self.body().ty(old);
        (self.bits.build.cast(Opcode::AddrSpaceCast, pointer, ty), align)
    }

    fn redirect(&mut self, partition: &Partition) {
        let Slice { inst, slot, begin, kind, .. } = *self.slice;
        let is_access = matches!(kind, Kind::Load(_) | Kind::Store(_));
        let (pointer, _) = if is_access { self.address(partition, begin) } else { self.operand(partition, begin) };
        self.body().set_use(slot, pointer);
        self.body().set_attachment(inst, MdKind::INVARIANT_GROUP, None);
    }

    fn replace(&mut self, reached: &[Partition]) {
        let (slice, cx) = (self.slice, self.bits.cx);
        let mut loaded = None;
        for partition in reached {
            let piece = partition.piece_of(slice);
            let offset = piece.start - slice.begin;
            match (slice.kind, partition.form) {
                (Kind::Load(ty), _) => {
                    let part_type = piece_type(cx, ty, &piece);
                    let part = self.read(partition, piece.start, part_type);
                    let so_far = || loaded.unwrap_or_else(|| cx.zero(ty));
                    loaded = Some(if part_type == ty { part } else { self.bits.append(so_far(), offset, part) });
                }
                (_, Form::Unused) => {}
                (Kind::Store(ty), _) => {
                    let value = self.body().operand(slice.inst, 0);
                    let part = self.bits.extract(value, offset, piece_type(cx, ty, &piece));
                    self.write(partition, piece.start, part);
                }
                (_, Form::Register(ty)) => self.move_as_value(partition, ty, piece),
                _ => self.move_as_memory(partition, piece),
            }
        }
        if let Some(loaded) = loaded {
            self.body().replace_all_uses(slice.inst, loaded);
        }
        self.body().erase(slice.inst);
    }

    fn read(&mut self, partition: &Partition, offset: u64, ty: Type) -> Value {
        match partition.form {
            Form::Unused => self.bits.cx.undef(ty),
            Form::Register(whole) => {
                let (pointer, align) = self.address(partition, partition.begin);
                let value = self.bits.build.load(whole, pointer, align);
                self.bits.extract(value.into(), offset - partition.begin, ty)
            }
            Form::Memory | Form::Untyped => {
                let (pointer, align) = self.address(partition, offset);
                self.bits.build.load(ty, pointer, align).into()
            }
        }
    }

    fn write(&mut self, partition: &Partition, mut offset: u64, mut value: Value) {
        if let Form::Register(whole) = partition.form {
            value = if self.bits.cx.store_size(self.body().ty(value)) == Some(partition.len()) {
                self.bits.convert(value, whole)
            } else {
                let old = self.read(partition, partition.begin, whole);
                self.bits.insert(old, offset - partition.begin, value)
            };
            offset = partition.begin;
        }
        let (pointer, align) = self.address(partition, offset);
        self.bits.build.store(value, pointer, align);
    }

    /// The address at the other end of a copy that matches a byte of the old alloca, and its alignment.
    fn other_address(&mut self, offset: u64) -> (Value, Align) {
        let (call, offset) = (self.slice.inst, offset - self.slice.begin);
        let index = usize::from(self.slice.kind == Kind::CopyIn);
        let (pointer, align) = (self.body().arg(call, index), argument_align(self.body(), call, index));
        (self.bits.build.offset(pointer, offset as i64, Flags::INBOUNDS | Flags::NUW), align.at_offset(offset))
    }

    /// Does a copy's or a fill's work on a piece of a register partition.
    fn move_as_value(&mut self, partition: &Partition, whole: Type, piece: Range<u64>) {
        let (slice, len) = (self.slice, piece.end - piece.start);
        let ty = self.bits.natural_part(whole, piece.start - partition.begin, len);
        if slice.kind == Kind::Fill {
            let byte = self.body().arg(slice.inst, 1);
            let value = self.bits.repeat(byte, ty);
            return self.write(partition, piece.start, value);
        }
        let (pointer, align) = self.other_address(piece.start);
        let access = if slice.kind == Kind::CopyIn {
            let load = self.bits.build.load(ty, pointer, align);
            self.write(partition, piece.start, load.into());
            load
        } else {
            let value = self.read(partition, piece.start, ty);
            self.bits.build.store(value, pointer, align)
        };
        let attachments = attachments_of_part(self.body(), slice.inst, piece.start - slice.begin, len);
        self.body().set_metadata(access, attachments);
    }

    /// Makes a shorter copy or fill.
    fn move_as_memory(&mut self, partition: &Partition, piece: Range<u64>) {
        let (slice, cx, len) = (self.slice, self.bits.cx, piece.end - piece.start);
        let (op, own) = (self.body().op(slice.inst), usize::from(slice.kind == Kind::CopyOut));
        let mut operands = self.body().operands_vec(slice.inst);
        operands[3] = cx.uint(self.body().ty(operands[3]), len);
        let own_end = (own, self.operand(partition, piece.start));
        let other_end = (slice.kind != Kind::Fill).then(|| (1 - own, self.other_address(piece.start)));
        let mut attrs = op.attrs();
        for (index, (pointer, align)) in std::iter::once(own_end).chain(other_end) {
            operands[1 + index] = pointer;
            attrs = cx.edit_attrs(attrs, AttrPos::Param(index), |attrs| {
                attrs.remove_all(&[Attr::Dereferenceable, Attr::DereferenceableOrNull]);
                attrs.set_int(Attr::Align, align.bytes());
            });
        }
        let call = self.bits.build.inst(op.with_attrs(attrs), &operands[..5]);
        let attachments = attachments_of_part(self.body(), slice.inst, piece.start - slice.begin, len);
        self.body().set_metadata(call, attachments);
    }
}
