//! Blocks: their order, their birth and death, and their addresses.

use super::{BlockData, Body, Position};
use crate::{Block, Inst, Op, Opcode, Symbol, Type};

impl Body {
    #[inline]
    pub fn entry(&self) -> Block {
        self.first_block.expect("the body has a block")
    }

    /// One more than the largest block id.
    #[inline]
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_count as usize
    }

    /// False once it is erased.
    #[inline]
    pub fn is_block_live(&self, block: Block) -> bool {
        self.blocks[block.index()].live
    }

    /// In the order of the layout, the entry first.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        std::iter::successors(self.first_block, |block| self.next_block(*block))
    }

    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].next
    }

    #[inline]
    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.blocks[block.index()].prev
    }

    pub fn last_block(&self) -> Option<Block> {
        self.last_block
    }

    /// Makes an empty block, last in the layout.
    pub fn add_block(&mut self) -> Block {
        self.add_block_after(self.last_block)
    }

    /// Makes an empty block; with `None`, it becomes the entry.
    pub fn add_block_after(&mut self, anchor: impl Into<Option<Block>>) -> Block {
        let block = Block::from_index(self.blocks.len());
        self.blocks.push(BlockData { live: true, ..BlockData::default() });
        self.block_count += 1;
        self.thread_block(block, anchor.into());
        self.cfg_changed();
        block
    }

    /// With `None`, the block becomes the entry.
    pub fn move_block_after(&mut self, block: Block, anchor: impl Into<Option<Block>>) {
        let anchor = anchor.into();
        if anchor == Some(block) || anchor == self.prev_block(block) {
            return;
        }
        let entry = self.first_block;
        self.unthread_block(block);
        self.thread_block(block, anchor);
        self.version += 1;
        if entry != self.first_block {
            self.cfg_changed();
        }
    }

    fn thread_block(&mut self, block: Block, prev: Option<Block>) {
        let next = match prev {
            Some(prev) => self.blocks[prev.index()].next.replace(block),
            None => self.first_block.replace(block),
        };
        match next {
            Some(next) => self.blocks[next.index()].prev = Some(block),
            None => self.last_block = Some(block),
        }
        let data = &mut self.blocks[block.index()];
        (data.prev, data.next) = (prev, next);
    }

    fn unthread_block(&mut self, block: Block) {
        let data = &mut self.blocks[block.index()];
        let (prev, next) = (data.prev.take(), data.next.take());
        match prev {
            Some(prev) => self.blocks[prev.index()].next = next,
            None => self.first_block = next,
        }
        match next {
            Some(next) => self.blocks[next.index()].prev = prev,
            None => self.last_block = prev,
        }
    }

    /// Deletes blocks that no other block branches to, with their code and debug records. Other blocks' phis lose
    /// their entries for them, and remaining uses of their values get `poison`.
    pub fn erase_blocks(&mut self, dead: &[Block]) {
        for &block in dead {
            if let Some(last) = self.last_inst(block).filter(|last| self.opcode(*last).is_terminator()) {
                self.erase_terminator(last);
            }
        }
        for &block in dead {
            assert!(self.preds(block).is_empty(), "an erased block still has a predecessor");
            while let Some(last) = self.last_inst(block) {
                self.erase_and_poison_uses(last);
            }
            self.remove_records_at(Position::End(block));
            self.set_label(block, Symbol::EMPTY);
            self.unthread_block(block);
            self.blocks[block.index()].live = false;
            self.block_count -= 1;
            self.cfg_changed();
        }
    }

    /// Moves `first` and what follows it to a new block, which the old one branches to. Phis follow the edges.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let head = self.block_of(first);
        let tail = self.add_block_after(head);
        self.move_tail(first, tail);
        let jump = self.append(head, Op::new(Opcode::Br, Type::VOID), &[tail.into()]);
        self.set_loc(jump, self.loc(first));
        tail
    }

    /// Moves `first` and the rest of its block, terminator included, to the end of an unfinished block. The phis of
    /// the successors follow the edges.
    pub fn move_tail(&mut self, first: Inst, to: Block) {
        let from = self.block_of(first);
        let last = self.terminator(from);
        for successor in self.unique_successors(from) {
            self.rename_incoming(successor, from, to);
        }
        self.splice(first, last, Position::End(to));
    }

    /// Whether a `blockaddress` names the block.
    #[inline]
    pub fn is_address_taken(&self, block: Block) -> bool {
        !self.label(block).is_empty()
    }

    pub fn has_address_taken_blocks(&self) -> bool {
        !self.labels.is_empty()
    }

    /// The handle by which `blockaddress` names the block, or the empty symbol.
    #[inline]
    pub fn label(&self, block: Block) -> Symbol {
        self.blocks[block.index()].label
    }

    /// A label is any symbol that no other block of the body has.
    pub fn set_label(&mut self, block: Block, label: Symbol) {
        let old = std::mem::replace(&mut self.blocks[block.index()].label, label);
        if !old.is_empty() {
            self.labels.remove(&old);
        }
        if !label.is_empty() {
            self.labels.insert(label, block);
        }
    }

    /// `None` once the block is gone; its address is then written as `inttoptr (i32 1 to ptr)`.
    pub fn labelled_block(&self, label: Symbol) -> Option<Block> {
        self.labels.get(&label).copied()
    }
}
