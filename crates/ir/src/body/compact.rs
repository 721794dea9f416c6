//! Keeps the arrays of a body small and in layout order, so that passes walk memory forwards.
//!
//! A body at rest fills its arrays exactly. While passes work on it, it lives in arrays that the thread keeps: those
//! are in the cache, have room to grow, and take no fresh pages from the system.

use std::cell::RefCell;
use std::hint::select_unpredictable;

use super::layout::STRIDE;
use super::{Body, InstData, Link, Place, Use};
use crate::{Block, IdMap, Inst, Value};

#[derive(Default)]
struct Arrays {
    insts: Vec<InstData>,
    places: Vec<Place>,
    operands: Vec<Value>,
    links: Vec<Link>,
    journal: Vec<Inst>,
}

thread_local! {
    static SPARE: RefCell<Vec<Arrays>> = const { RefCell::new(Vec::new()) };
    /// By old id, the new value of each instruction; and the instructions in their new order.
    static RENAMING: RefCell<(Vec<Value>, Vec<Inst>)> = const { RefCell::new((Vec::new(), Vec::new())) };
    /// The latest use of each instruction and then of each parameter. Entry 0 takes those of all other values.
    static HEADS: RefCell<Vec<Option<Use>>> = const { RefCell::new(Vec::new()) };
}

/// Most instructions have no more operands, and copying a fixed number takes no branch.
const FEW_OPERANDS: usize = 4;

impl Arrays {
    fn spare() -> Self {
        SPARE.with_borrow_mut(Vec::pop).unwrap_or_default()
    }

    fn give_back(self) {
        SPARE.with_borrow_mut(|spare| spare.push(self));
    }
}

/// Empties an array for `len` entries. With `is_snug`, it also sheds much more room than that.
fn prepare<T>(array: &mut Vec<T>, len: usize, is_snug: bool) {
    array.clear();
    if array.capacity() < len || is_snug && array.capacity() > 16 + len + len / 2 {
        *array = Vec::with_capacity(len);
    }
}

impl Body {
    /// Does much editing faster. No id of an instruction or block outlives the call.
    pub fn with_room<R>(&mut self, edit: impl FnOnce(&mut Body) -> R) -> R {
        let mut arrays = Arrays::spare();
        // The largest body so far stays where it is, and leaves its arrays to the thread.
        let moves = arrays.insts.capacity() >= self.insts.len();
        if moves {
            self.copy_into(&mut arrays);
        }
        let version = self.version;
        let result = edit(self);
        if self.version != version {
            self.compact_into(&mut arrays, true);
        } else if moves {
            self.copy_into(&mut arrays);
        }
        arrays.give_back();
        result
    }

    /// Whether so many ids are of erased instructions that [`Body::compact`] pays.
    pub fn is_sparse(&self) -> bool {
        self.inst_bound() > 256 + 2 * self.inst_count()
    }

    /// Changes the ids of instructions and blocks. The journal survives; instructions that are in no block do not.
    pub fn compact(&mut self) {
        let mut arrays = Arrays::spare();
        self.compact_into(&mut arrays, false);
        arrays.give_back();
    }

    fn swap_arrays(&mut self, other: &mut Arrays) {
        std::mem::swap(&mut self.insts, &mut other.insts);
        std::mem::swap(&mut self.places, &mut other.places);
        std::mem::swap(&mut self.operands, &mut other.operands);
        std::mem::swap(&mut self.links, &mut other.links);
        std::mem::swap(&mut self.journal, &mut other.journal);
    }

    /// Moves to the other arrays, and leaves its own in their place.
    fn copy_into(&mut self, other: &mut Arrays) {
        other.insts.clone_from(&self.insts);
        other.places.clone_from(&self.places);
        other.operands.clone_from(&self.operands);
        other.links.clone_from(&self.links);
        other.journal.clone_from(&self.journal);
        self.swap_arrays(other);
    }

    /// Like [`Body::copy_into`], with new ids in the order of the layout.
    fn compact_into(&mut self, other: &mut Arrays, is_snug: bool) {
        if self.block_bound() > 16 + 2 * self.block_count() {
            self.compact_blocks();
        }
        RENAMING.with_borrow_mut(|(renamed, order)| {
            renamed.clear();
            renamed.resize(self.inst_bound(), Value::NONE);
            order.clear();
            let operand_count = self.lay_out(renamed, order, other, is_snug);
            prepare(&mut other.operands, operand_count + FEW_OPERANDS, is_snug);
            prepare(&mut other.links, operand_count + 1, is_snug);
            self.gather_operands(order, &mut other.operands);
            let cx = self.cx.clone();
            let rename = |value: Value| {
                let old = value.as_inst();
                match select_unpredictable(old.is_some(), renamed[old.map_or(0, Inst::index)], value) {
                    Value::NONE if value != Value::NONE => cx.poison(self.ty(value)),
                    new => new,
                }
            };
            other.operands.iter_mut().for_each(|operand| *operand = rename(*operand));
            let debug = self.debug.as_ref().map(|debug| debug.reordered(order, rename));
            self.debug = debug;
            if !self.bundles.is_empty() {
                let bundles = std::mem::take(&mut self.bundles).into_iter();
                self.bundles = bundles.filter_map(|(old, own)| Some((renamed[old.index()].as_inst()?, own))).collect();
            }
        });
        let touched =
            || (1..other.places.len()).map(Inst::from_index).filter(|inst| other.places[inst.index()].touched);
        prepare(&mut other.journal, 0, is_snug && self.journal.is_empty());
        if !self.journal.is_empty() {
            other.journal.extend(touched());
        }
        self.swap_arrays(other);
        self.link_all_uses();
    }

    /// Fills the records and places of `other`, and returns how many operand slots they need.
    fn lay_out(&mut self, renamed: &mut [Value], order: &mut Vec<Inst>, other: &mut Arrays, is_snug: bool) -> usize {
        prepare(&mut other.insts, self.inst_count() + 1, is_snug);
        prepare(&mut other.places, self.inst_count() + 1, is_snug);
        other.insts.push(self.insts[0]);
        other.places.push(Place::default());
        let (mut first_operand, mut next_block) = (1, self.first_block);
        while let Some(block) = next_block {
            let data = &mut self.blocks[block.index()];
            let (mut next, mut prev, mut number) = (data.first, None, 0u32);
            data.first = data.first.map(|_| Inst::from_index(other.insts.len()));
            while let Some(old) = next {
                let (new, record, place) =
                    (Inst::from_index(other.insts.len()), self.insts[old.index()], self.places[old.index()]);
                (next, number) = (place.next, number.saturating_add(STRIDE));
                other.insts.push(InstData { first_operand, ..record });
                let following = next.map(|_| Inst::from_index(new.index() + 1));
                other.places.push(Place { prev, next: following, order: number, ..place });
                first_operand += record.operand_count;
                renamed[old.index()] = new.into();
                order.push(old);
                prev = Some(new);
            }
            assert!(number < u32::MAX, "a block has too many instructions");
            (data.last, next_block) = (prev, data.next);
        }
        first_operand as usize
    }

    fn gather_operands(&self, order: &[Inst], gathered: &mut Vec<Value>) {
        gathered.push(Value::NONE);
        for &inst in order {
            let InstData { first_operand, operand_count, .. } = self.insts[inst.index()];
            let (rest, count) = (&self.operands[first_operand as usize..], operand_count as usize);
            match rest.first_chunk::<FEW_OPERANDS>().filter(|_| count <= FEW_OPERANDS) {
                Some(few) => {
                    gathered.extend_from_slice(few);
                    gathered.truncate(gathered.len() - FEW_OPERANDS + count);
                }
                None => gathered.extend_from_slice(&rest[..count]),
            }
        }
    }

    /// Makes the use lists of instructions whose operands lie in the order of their ids. It takes almost no branch.
    pub(super) fn link_all_uses(&mut self) {
        let unlinked = Link { user: Inst::from_index(1), prev: None, next: None };
        self.links.clear();
        self.links.reserve_exact(self.operands.len() + 1);
        self.links.resize(self.operands.len() + 1, unlinked);
        for (index, data) in self.insts.iter().enumerate().skip(1) {
            self.links[data.first_operand as usize].user = Inst::from_index(index);
        }
        self.links.pop();
        HEADS.with_borrow_mut(|heads| {
            let (first_param, links) = (self.insts.len(), &mut self.links[..]);
            heads.clear();
            heads.resize(first_param + self.params.len(), None);
            let mut user = unlinked.user;
            for (index, &value) in self.operands.iter().enumerate().skip(1) {
                let slot = Some(Use::from_index(index));
                let of_param = value.as_arg().map_or(0, |param| first_param + param);
                let head = select_unpredictable(value.as_inst().is_some(), value.bits() as usize, of_param);
                let next = std::mem::replace(&mut heads[head], slot);
                heads[0] = None;
                user = user.max(links[index].user);
                links[next.map_or(0, Use::index)].prev = slot;
                links[index] = Link { user, prev: None, next };
            }
            self.insts.iter_mut().zip(&*heads).for_each(|(data, head)| data.first_use = *head);
            self.params.iter_mut().zip(&heads[first_param..]).for_each(|(param, head)| param.first_use = *head);
        });
    }

    fn compact_blocks(&mut self) {
        let order: Vec<Block> = self.blocks().collect();
        let mut renamed = IdMap::new(self.block_bound(), None);
        order.iter().zip(1..).for_each(|(&old, index)| renamed[old] = Some(Block::from_index(index)));
        let rename = |block: Block| renamed[block].expect("no edge has an erased block");
        let mut blocks = Vec::with_capacity(order.len() + 1);
        blocks.push(Default::default());
        for old in order {
            let mut data = std::mem::take(&mut self.blocks[old.index()]);
            (data.prev, data.next) = (data.prev.map(rename), data.next.map(rename));
            data.preds.iter_mut().for_each(|pred| *pred = rename(*pred));
            blocks.push(data);
        }
        self.blocks = blocks;
        (self.first_block, self.last_block) = (self.first_block.map(rename), self.last_block.map(rename));
        self.places.iter_mut().for_each(|place| place.block = place.block.map(rename));
        for operand in &mut self.operands {
            if let Some(block) = operand.as_block() {
                *operand = renamed[block].map_or(Value::NONE, Value::from);
            }
        }
        self.labels.values_mut().for_each(|block| *block = rename(*block));
        self.edges.rename_blocks(rename);
        self.forget_cfg();
    }
}
