//! The memory that a pointer or an instruction names.

use ferropt_ir::fold::split_offset;
use ferropt_ir::{Block, Body, Inst, Intrinsic, MdSet, Opcode, Type, Value, ValueMap};

use super::object::{classify, returned_arg, source_pointer};
use super::{Address, AliasAnalysis, Object, Origin};

/// The most instructions that a pointer is traced through at once. Results are cached, so longer chains are followed
/// when their earlier links have been asked about.
const POINTER_DEPTH: u32 = 24;

/// How far an access extends from its pointer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Size {
    Exact(u64),
    AtMost(u64),
    /// Any bytes from the pointer on.
    Onward,
    /// Any bytes of the object.
    Anywhere,
}

impl Size {
    #[inline]
    pub fn exact(self) -> Option<u64> {
        if let Self::Exact(bytes) = self { Some(bytes) } else { None }
    }

    #[inline]
    pub fn limit(self) -> Option<u64> {
        if let Self::Exact(bytes) | Self::AtMost(bytes) = self { Some(bytes) } else { None }
    }

    #[inline]
    pub fn of_type(body: &Body, ty: Type) -> Self {
        body.cx().store_size(ty).map_or(Self::Onward, Self::Exact)
    }

    /// The size that the length operand of a `memcpy` or the like gives.
    #[inline]
    pub fn of_length(body: &Body, length: Value) -> Self {
        body.cx().as_u64(length).filter(|&bytes| bytes <= i64::MAX as u64).map_or(Self::Onward, Self::Exact)
    }
}

/// Some bytes of memory, with the promises of the instruction that accesses them.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub address: Address,
    pub size: Size,
    /// The attachments of the access. Only those about aliasing are read.
    pub tags: MdSet,
    /// The header of a cycle, in another iteration of which the address may have been computed.
    pub(super) address_across: Option<Block>,
    /// Likewise for the access, whose alias scopes hold only within one run of their declaration.
    pub(super) scopes_across: Option<Block>,
}

impl Location {
    #[inline]
    pub fn object(&self) -> Object {
        self.address.object
    }

    /// Whether the address is the object's own, plus an offset. A pointer that came through a phi may instead point
    /// into what the same instruction allocated in an earlier iteration.
    #[inline]
    pub fn is_rooted_at_object(&self) -> bool {
        self.address.root == self.address.object.value
    }

    /// The location as it must be compared with accesses from any iteration of the loop with this header.
    #[inline]
    pub fn across(self, header: Block) -> Self {
        Self { address_across: Some(header), scopes_across: Some(header), ..self }
    }

    /// Whether the two trust the same alias scopes.
    #[inline]
    pub fn has_same_scopes(&self, other: &Self) -> bool {
        self.tags.is_empty() || self.scopes_across == other.scopes_across
    }

    #[inline]
    pub fn has_crossed_cycle(&self) -> bool {
        self.scopes_across.is_some()
    }

    #[inline]
    pub fn with_size(self, size: Size) -> Self {
        Self { size, ..self }
    }

    #[inline]
    pub fn without_tags(self) -> Self {
        Self { tags: MdSet::EMPTY, ..self }
    }
}

impl AliasAnalysis<'_> {
    /// The bytes at a pointer, with no promises.
    #[inline]
    pub fn locate(&mut self, body: &Body, pointer: Value, size: Size) -> Location {
        let address = self.address(body, pointer);
        Location { address, size, tags: MdSet::EMPTY, address_across: None, scopes_across: None }
    }

    #[inline]
    pub(super) fn locate_for(&mut self, body: &Body, inst: Inst, pointer: Value, size: Size) -> Location {
        Location { tags: body.metadata(inst), ..self.locate(body, pointer, size) }
    }

    /// What a load, a store, a `cmpxchg` or an `atomicrmw` accesses.
    #[inline]
    pub fn location(&mut self, body: &Body, inst: Inst) -> Location {
        let operands = body.operands(inst);
        let (pointer, ty) = match body.opcode(inst) {
            Opcode::Load => (operands[0], body.ty(inst)),
            Opcode::Store => (operands[1], body.ty(operands[0])),
            _ => (operands[0], body.ty(operands[1])),
        };
        self.locate_for(body, inst, pointer, Size::of_type(body, ty))
    }

    /// What a store, a `memset`, a `memcpy` or a `memmove` writes.
    #[inline]
    pub fn written_by(&mut self, body: &Body, inst: Inst) -> Option<Location> {
        if body.opcode(inst) == Opcode::Store {
            return Some(self.location(body, inst));
        }
        body.intrinsic(inst).filter(|intrinsic| intrinsic.writes_range())?;
        Some(self.locate_for(body, inst, body.arg(inst, 0), Size::of_length(body, body.arg(inst, 2))))
    }

    /// What a `memcpy` or a `memmove` reads.
    #[inline]
    pub fn source_of(&mut self, body: &Body, transfer: Inst) -> Location {
        self.locate_for(body, transfer, body.arg(transfer, 1), Size::of_length(body, body.arg(transfer, 2)))
    }

    #[inline]
    pub fn address(&mut self, body: &Body, pointer: Value) -> Address {
        self.address_within(body, pointer, POINTER_DEPTH)
    }

    #[inline]
    fn address_within(&mut self, body: &Body, pointer: Value, depth: u32) -> Address {
        let known = self.address_index[pointer] as usize;
        if known > self.stale_addresses {
            let address = &self.addresses[known - 1];
            let is_live = |value: Value| value.as_inst().is_none_or(|inst| body.opcode(inst) != Opcode::Erased);
            if is_live(address.root) && (!address.has_variable_offset() || address.variables().all(is_live)) {
                return *address;
            }
        }
        self.trace(body, pointer, depth)
    }

    fn trace(&mut self, body: &Body, pointer: Value, depth: u32) -> Address {
        let (env, ty) = (self.env, body.ty(pointer));
        let width = if ty == Type::PTR { self.index_width } else { env.cx.index_width(ty) };
        let opaque = |object| Address::opaque(pointer, object, width);
        let unknown = Object { value: pointer, origin: Origin::Unknown };
        if !ty.is_ptr() || depth == 0 {
            return opaque(unknown);
        } else if pointer.is_const() {
            let (root, offset) =
                if pointer.as_global().is_some() { (pointer, 0) } else { split_offset(env.cx, pointer) };
            return Address { root, offset, is_exact: offset == 0, ..opaque(classify(env, body, pointer)) };
        }
        let address = match pointer.as_inst() {
            Some(inst) if body.opcode(inst) == Opcode::Load => {
                opaque(Object { value: pointer, origin: Origin::Fetched })
            }
            Some(inst) if matches!(body.opcode(inst), Opcode::Phi | Opcode::Select) => {
                opaque(self.merged_object(body, inst))
            }
            Some(inst) if let Some(source) = source_pointer(env, body, inst) => {
                let base = self.address_within(body, source, depth - 1);
                let stepped = match (body.opcode(inst), body.intrinsic(inst)) {
                    (Opcode::Gep, _) if width <= 64 => base.stepped(body, inst),
                    (Opcode::BitCast, _) => Some(base),
                    (_, Some(Intrinsic::LaunderInvariantGroup | Intrinsic::StripInvariantGroup)) => Some(base),
                    (Opcode::Call | Opcode::Invoke, _) => returned_arg(env, body, inst).map(|_| base),
                    _ => None,
                };
                // An offset from null is how some code spells an absolute address.
                if base.object.origin == Origin::Nowhere {
                    opaque(unknown)
                } else {
                    stepped.unwrap_or(opaque(base.object))
                }
            }
            _ => opaque(classify(env, body, pointer)),
        };
        if self.addresses.is_empty() {
            self.address_index = ValueMap::new(body, 0);
            self.calls.reset(body.inst_bound());
            self.addresses.reserve(body.count_of(Opcode::Load) + body.count_of(Opcode::Store));
        }
        self.addresses.push(address);
        self.address_index[pointer] = self.addresses.len() as u32;
        address
    }

    /// The same bytes at the end of `pred`, for a location whose address is known at the start of `block`: phis give
    /// way to the values that they get. `None` if the address depends on anything else that `block` computes.
    #[inline]
    pub fn translate(&mut self, body: &Body, location: &Location, pred: Block, block: Block) -> Option<Location> {
        let mut translated = *location;
        if self.is_retreating(body, pred, block) {
            translated.scopes_across = self.outermost(body, location.scopes_across, Some(block));
        }
        let old = &location.address;
        let own = || old.variables().filter_map(Value::as_inst).filter(|&inst| body.block_of(inst) == block);
        if own().next().is_some() {
            own().all(|inst| body.is_phi(inst)).then_some(())?;
            let mut new = self.address(body, body.value_on_edge(old.root, pred, block));
            new.offset = new.offset.checked_add(old.offset)?;
            new.is_exact &= old.is_exact;
            for term in old.terms() {
                let value = body.value_on_edge(term.value, pred, block);
                new.add_index(body, value, term.extension, term.scale.into(), false)?;
            }
            translated.address = new;
        }
        Some(translated)
    }
}
