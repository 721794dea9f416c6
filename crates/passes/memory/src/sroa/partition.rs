//! Cuts an alloca into partitions, and chooses a form for each.
//!
//! Slices that must stay whole and overlap share a partition. Copies, fills and integer accesses that no other slice
//! straddles are cut to fit, and the bytes that only they touch form partitions of their own.

use std::ops::Range;

use ferropt_ir::{Align, Body, Context, Inst, Type, Value};

use super::bits;
use super::slices::{Kind, Slice, Slices};

/// An alloca with more partitions is an array, which is better off in memory.
const MAX_PARTITIONS: usize = 1024;
/// How many accesses the splitting of one alloca may add.
const MAX_NEW_PIECES: usize = 16 * 1024;
/// The widest integer that holds fields which no access covers together.
const MAX_INVENTED_INTEGER_BYTES: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    /// Never read or never written.
    Unused,
    Register(Type),
    Memory,
    /// Memory for now: it is small and only copied, and an alloca that it is copied to or from may yet show its type.
    Untyped,
}

#[derive(Clone, Copy, Debug)]
pub struct Partition {
    pub begin: u64,
    pub end: u64,
    /// Where the new alloca starts: `begin`, lowered until the uses inside keep their alignment.
    pub base: u64,
    pub form: Form,
    pub alloca: Option<Inst>,
}

/// What the slices do to one partition.
#[derive(Clone, Copy, Default)]
struct Usage {
    is_read: bool,
    is_written: bool,
    is_pinned: bool,
    /// A copy or a fill reaches it, so every bit of every byte counts.
    is_copied: bool,
    has_nonzero_fill: bool,
    waits: bool,
    has_partial_access: bool,
    has_typed_access: bool,
    has_mixed_types: bool,
    has_opaque_type: bool,
    /// The best type among the loads and stores that cover it.
    whole_type: Option<Type>,
    align: Align,
}

#[derive(Default)]
pub struct Partitions {
    /// In the order of their offsets.
    pub list: Vec<Partition>,
    usage: Vec<Usage>,
    /// Scratch lists of disjoint ranges.
    rigid: Vec<Range<u64>>,
    covered: Vec<Range<u64>>,
}

/// Adds a range that starts no earlier than any before it. Ranges that merely touch stay apart.
fn merge_into(ranges: &mut Vec<Range<u64>>, slice: &Slice) {
    match ranges.last_mut() {
        Some(last) if slice.begin < last.end => last.end = last.end.max(slice.end),
        _ => ranges.push(slice.begin..slice.end),
    }
}

/// The type in which a load or a store moves the bytes `piece`: its own, unless it is cut.
pub fn piece_type(cx: &Context, ty: Type, piece: &Range<u64>) -> Type {
    let len = piece.end - piece.start;
    if cx.store_size(ty) == Some(len) { ty } else { bits::byte_integer(len) }
}

impl Partition {
    pub fn len(&self) -> u64 {
        self.end - self.begin
    }

    /// The bytes that it shares with a slice.
    pub fn piece_of(&self, slice: &Slice) -> Range<u64> {
        slice.begin.max(self.begin)..slice.end.min(self.end)
    }
}

impl Partitions {
    /// Returns false if the alloca is too large to split. `waits_for` tells whether the other end of a copy may yet
    /// be split.
    pub fn plan(&mut self, body: &Body, alloca: Inst, uses: &mut Slices, waits_for: impl Fn(Value) -> bool) -> bool {
        if !uses.dead.is_empty() {
            return false;
        }
        uses.slices.sort_by_key(|slice| slice.begin);
        self.cut(&mut uses.slices);
        let new_pieces = || uses.slices.iter().map(|slice| self.overlapping(slice).len() - 1).sum::<usize>();
        if self.list.len() > MAX_PARTITIONS || new_pieces() > MAX_NEW_PIECES {
            return false;
        }
        self.usage.clear();
        self.usage.resize(self.list.len(), Usage::default());
        for slice in &uses.slices {
            let waits = slice.other_pointer(body).is_some_and(&waits_for);
            for index in self.overlapping(slice) {
                self.usage[index].add(body, slice, &self.list[index]);
                self.usage[index].waits |= waits;
            }
        }
        let op = body.op(alloca);
        for (partition, usage) in self.list.iter_mut().zip(&self.usage) {
            partition.form = usage.form(body.cx(), op.inner_type, partition);
            if matches!(partition.form, Form::Memory | Form::Untyped) {
                partition.base &= !(usage.align.min(op.align()).bytes() - 1);
            }
        }
        true
    }

    /// The only partition, if rewriting would give the same alloca again.
    pub fn as_unsplit(&self, size: u64) -> Option<&Partition> {
        let [only] = &self.list[..] else { return None };
        (only.base == 0 && only.end == size && matches!(only.form, Form::Memory | Form::Untyped)).then_some(only)
    }

    /// The indices of the partitions that a slice reaches.
    pub fn overlapping(&self, slice: &Slice) -> Range<usize> {
        let first = self.list.partition_point(|partition| partition.end <= slice.begin);
        if self.list[first].end >= slice.end {
            return first..first + 1;
        }
        first..self.list.partition_point(|partition| partition.begin < slice.end)
    }

    fn cut(&mut self, slices: &mut [Slice]) {
        self.covered.clear();
        self.rigid.clear();
        self.list.clear();
        slices.iter().for_each(|slice| merge_into(&mut self.covered, slice));
        let mut covers = self.covered.iter();
        let mut cover = &(0..0);
        let mut rest = slices;
        while !rest.is_empty() {
            cover = covers.next().unwrap_or(cover);
            let group;
            (group, rest) = rest.split_at_mut(rest.partition_point(|slice| slice.begin < cover.end));
            for slice in group {
                let is_access = matches!(slice.kind, Kind::Load(_) | Kind::Store(_));
                slice.is_splittable &= !is_access || (slice.begin..slice.end) == *cover;
                if !slice.is_splittable {
                    merge_into(&mut self.rigid, slice);
                }
            }
        }
        let mut rigid = self.rigid.iter().peekable();
        for cover in &self.covered {
            let mut begin = cover.start;
            while begin < cover.end {
                let end = match rigid.next_if(|next| next.start == begin) {
                    Some(whole) => whole.end,
                    None => rigid.peek().map_or(cover.end, |next| next.start.min(cover.end)),
                };
                self.list.push(Partition { begin, end, base: begin, form: Form::Memory, alloca: None });
                begin = end;
            }
        }
    }
}

impl Usage {
    fn add(&mut self, body: &Body, slice: &Slice, partition: &Partition) {
        let (cx, piece) = (body.cx(), partition.piece_of(slice));
        let is_whole = piece == (partition.begin..partition.end);
        self.has_partial_access |= !is_whole;
        self.is_read |= matches!(slice.kind, Kind::Load(_) | Kind::CopyOut);
        self.is_written |= matches!(slice.kind, Kind::Store(_) | Kind::CopyIn | Kind::Fill);
        if piece == (slice.begin..slice.end) {
            self.align = self.align.max(slice.align);
        }
        match slice.kind {
            Kind::Pinned => self.is_pinned = true,
            Kind::CopyIn | Kind::CopyOut => self.is_copied = true,
            Kind::Fill => {
                self.is_copied = true;
                self.has_nonzero_fill |= !cx.is_zero(body.arg(slice.inst, 1));
            }
            Kind::Load(ty) | Kind::Store(ty) => {
                let ty = piece_type(cx, ty, &piece);
                self.has_typed_access = true;
                self.has_opaque_type |= !bits::has_bits(cx, ty);
                if is_whole && *self.whole_type.get_or_insert(ty) != ty {
                    self.has_mixed_types = true;
                    self.whole_type = self.whole_type.filter(|known| rank(cx, *known) >= rank(cx, ty)).or(Some(ty));
                }
            }
        }
    }

    fn form(&self, cx: &Context, allocated: Type, partition: &Partition) -> Form {
        let len = partition.len();
        let fills_bytes = |ty: Type| !ty.is_aggregate() && cx.size_in_bits(ty) == len.checked_mul(8);
        if self.is_pinned {
            return Form::Memory;
        }
        if !self.is_read || !self.is_written {
            return Form::Unused;
        }
        let is_uniform = !self.has_partial_access && !self.has_mixed_types;
        match self.whole_type {
            Some(ty) if is_uniform && !self.is_copied => Form::Register(ty),
            Some(ty) if is_uniform && fills_bytes(ty) && !self.has_nonzero_fill => Form::Register(ty),
            _ if self.has_opaque_type => Form::Memory,
            Some(ty) if fills_bytes(ty) && (is_uniform || !ty.is_float()) => Form::Register(ty),
            Some(_) => Form::Register(bits::byte_integer(len)),
            None if self.has_typed_access && len <= MAX_INVENTED_INTEGER_BYTES => {
                Form::Register(bits::byte_integer(len))
            }
            None => match declared_type(cx, allocated, partition.begin, len) {
                Some(ty) if fills_bytes(ty) && bits::has_bits(cx, ty) && !(self.waits && ty.is_int()) => {
                    Form::Register(ty)
                }
                Some(ty) if ty.is_ptr() => Form::Memory,
                _ if !matches!(len, 1 | 2 | 4 | 8) => Form::Memory,
                _ if self.waits && len > 1 => Form::Untyped,
                _ => Form::Register(bits::byte_integer(len)),
            },
        }
    }
}

/// Pointers keep their provenance, and narrow lanes keep poison from spreading.
fn rank(cx: &Context, ty: Type) -> u32 {
    match cx.lane_count(ty) {
        _ if cx.scalar_type(ty).is_ptr() => u32::MAX,
        Some(lanes) if cx.size_in_bits(cx.scalar_type(ty)).is_some_and(|bits| bits % 8 == 0) => 1 + lanes,
        _ => u32::from(ty.is_int()),
    }
}

/// The innermost part of `ty` that has exactly these bytes.
pub fn declared_type(cx: &Context, mut ty: Type, mut offset: u64, len: u64) -> Option<Type> {
    let mut found = None;
    loop {
        let size = cx.alloc_size(ty).filter(|size| offset + len <= *size);
        if size == Some(len) {
            found = Some(ty);
        }
        if size.is_none() || !ty.is_aggregate() {
            return found;
        }
        let field = cx.field_offsets(ty).partition_point(|start| *start <= offset).saturating_sub(1);
        let start = cx.field_offsets(ty).get(field).copied();
        ty = cx.element_type(ty, field as u64)?;
        offset = start.map_or(offset.checked_rem(cx.alloc_size(ty)?), |start| Some(offset - start))?;
    }
}
