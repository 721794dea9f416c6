//! Copies a body into another function, without the blocks that its arguments make dead.

use ferropt_ir::{Block, Body, DebugLoc, Env, IdMap, Inst, Opcode, Position, Value, ValueMap};
use smallvec::SmallVec;

use super::{Cloner, Locations, Operands, Renamer, close_phi};
use crate::terminators::target_for;

/// Where a copied body returns.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub position: Position,
    pub value: Option<Value>,
    pub loc: DebugLoc,
}

/// Where the copy of one block is.
#[derive(Clone, Copy, Default)]
struct Span {
    /// `None` while no copied edge leads to it.
    start: Option<Position>,
    /// Whether it goes on in the copy of its only predecessor.
    is_continuation: bool,
    /// The block that holds the copy of its terminator.
    end: Option<Block>,
}

struct Walk<'s> {
    source: &'s Body,
    spans: IdMap<Block, Span>,
    /// Where the code of a block that returns goes.
    landing: Option<Inst>,
    /// In an irreducible body, a block may be reached only from one that is copied later.
    prunes: bool,
}

impl<'s> Cloner<'s> {
    /// For a copy of `source` in the function of `env`, with `args` for its parameters. It folds as it goes.
    pub fn across(env: Env<'s>, source: &'s Body, args: &[Value], locations: Locations) -> Self {
        let mut cloner = Self {
            source: Some(source),
            dense: ValueMap::new(source, None),
            renamer: Renamer::new(locations, true),
            folded: Some(SmallVec::new()),
            ..Self::within().folding(env)
        };
        source.params().zip(args).for_each(|(param, &arg)| cloner.set(param, arg));
        cloner
    }

    /// The copy of an instruction of the source, unless it is dead or was folded to a constant or an argument.
    pub fn copy_of(&self, original: Inst) -> Option<Inst> {
        self.find(original.into())?.as_inst()
    }

    /// Copies an instruction ahead of [`Cloner::copy_body`], which then leaves only its debug records in its place.
    pub fn copy_alone(&mut self, body: &mut Body, inst: Inst, position: Position) -> Inst {
        let source = self.source.expect("the cloner has a source");
        let mut operands = self.mapped_operands(source, inst);
        let copy = self.place(body, inst, &mut operands, position);
        body.set_loc(copy, DebugLoc::NONE);
        self.set(inst, copy);
        copy
    }

    /// Copies the live code of the source but for its `ret`s, and says where those would be.
    ///
    /// The entry's code goes to `start`, which must be the end of an unfinished block unless the entry returns. If the
    /// source has one `ret`, `landing` may name the first instruction of a block without predecessors: the code of the
    /// returning block then goes before it. Other blocks that return are left unfinished.
    pub fn copy_body(&mut self, body: &mut Body, start: Position, landing: Option<Inst>) -> SmallVec<Exit, 2> {
        let (journalled, first_new) = (body.touched().len(), Inst::from_index(body.inst_bound()));
        let exits = self.copy_live_code(body, start, landing);
        if let (Some(source), Some(folded)) = (self.source, &self.folded) {
            // The copy is as simple as the original, except next to what was substituted.
            body.untouch_from(journalled, first_new);
            let substituted = source.params().chain(folded.iter().map(|&inst| inst.into()));
            let users = substituted.flat_map(|value| source.users(value));
            let operands = folded.iter().flat_map(|&inst| source.operands(inst)).filter_map(|value| value.as_inst());
            for original in users.chain(operands).chain(source.touched().iter().copied()) {
                self.copy_of(original).into_iter().for_each(|copy| body.touch(copy));
            }
        }
        exits
    }

    fn copy_live_code(&mut self, body: &mut Body, start: Position, landing: Option<Inst>) -> SmallVec<Exit, 2> {
        let source = self.source.expect("the cloner has a source");
        let entry = source.entry();
        let mut exits = SmallVec::new();
        if source.opcode(source.terminator(entry)) == Opcode::Ret {
            exits.push(self.copy_returning(body, source.first_non_phi(entry), start));
            return exits;
        }
        let tree = source.dominators();
        let spans = IdMap::new(source.block_bound(), Span::default());
        let mut walk = Walk { source, spans, landing, prunes: !tree.is_irreducible() };
        walk.spans[entry] = Span { start: Some(start), is_continuation: true, end: None };
        let mut open_phis: SmallVec<(Inst, Inst), 8> = SmallVec::new();
        for &block in tree.rpo() {
            let Some(position) = walk.spans[block].start else { continue };
            for phi in source.phis(block) {
                if source.preds(block).iter().any(|&pred| tree.is_retreating_edge(pred, block)) {
                    open_phis.push((phi, self.place_open_phi(body, phi, position)));
                } else {
                    self.copy_phi(body, &walk, phi, position);
                }
            }
            let (first, last) = (source.first_non_phi(block), source.terminator(block));
            if source.opcode(last) == Opcode::Ret {
                exits.push(self.copy_returning(body, first, position));
            } else {
                self.copy_run(body, first, position);
                self.copy_terminator(body, &mut walk, last, body.block_at(position));
            }
        }
        for (phi, copy) in open_phis {
            let operands = self.live_entries(body, &walk, phi, body.block_of(copy));
            close_phi(body, copy, source.op(phi), &operands);
        }
        let mut anchor = body.block_at(start);
        for span in source.blocks().map(|block| walk.spans[block]).filter(|span| !span.is_continuation) {
            if let Some(Position::End(block)) = span.start {
                body.move_block_after(block, anchor);
                anchor = block;
            }
        }
        exits
    }

    /// Copies from `first` up to the terminator, which it returns.
    #[inline]
    fn copy_run(&mut self, body: &mut Body, first: Inst, position: Position) -> Inst {
        let source = self.source.expect("the cloner has a source");
        let mut inst = first;
        while let Some(next) = source.next_inst(inst) {
            self.copy_inst(body, inst, position);
            inst = next;
        }
        inst
    }

    fn copy_returning(&mut self, body: &mut Body, first: Inst, position: Position) -> Exit {
        let source = self.source.expect("the cloner has a source");
        let ret = self.copy_run(body, first, position);
        self.copy_records(body, ret, position, None);
        let value = source.operands(ret).first().map(|&value| self.get(value));
        Exit { position, value, loc: self.renamer.location(body.cx(), source.loc(ret)) }
    }

    fn copy_phi(&mut self, body: &mut Body, walk: &Walk<'_>, phi: Inst, position: Position) {
        if walk.spans[walk.source.block_of(phi)].is_continuation {
            self.note_folded(phi);
            return self.set(phi, self.get(walk.source.operand(phi, 0)));
        }
        let mut operands = self.live_entries(body, walk, phi, body.block_at(position));
        let is_uniform = operands.iter().step_by(2).all(|value| *value == operands[0]);
        if is_uniform {
            self.note_folded(phi);
        }
        let value = if is_uniform { operands[0] } else { self.place(body, phi, &mut operands, position).into() };
        self.set(phi, value);
    }

    fn live_entries(&self, body: &Body, walk: &Walk<'_>, phi: Inst, block: Block) -> Operands {
        let mut operands = Operands::new();
        for (value, pred) in walk.source.incoming(phi) {
            if let Some(end) = walk.spans[pred].end.filter(|end| body.has_edge(*end, block)) {
                operands.extend([self.get(value), end.into()]);
            }
        }
        operands
    }

    fn copy_terminator(&mut self, body: &mut Body, walk: &mut Walk<'_>, inst: Inst, end: Block) {
        let (source, position) = (walk.source, Position::End(end));
        let block = source.block_of(inst);
        let is_jump = source.opcode(inst) == Opcode::Br;
        let target = match source.operands(inst).first() {
            Some(target) if is_jump => target.as_block(),
            Some(&condition) if walk.prunes => target_for(source, inst, self.get(condition)),
            _ => None,
        };
        if target.is_some() && !is_jump {
            self.folded = None;
        }
        if let Some(target) =
            target.filter(|&target| source.preds(target).len() == 1 && walk.landing_of(target).is_none())
        {
            walk.spans[target] = Span { start: Some(position), is_continuation: true, end: None };
            return self.copy_records(body, inst, position, None);
        }
        walk.spans[block].end = Some(end);
        let copy = match target.filter(|_| !is_jump) {
            Some(target) => {
                let (target, loc) = (walk.reach(body, target), self.renamer.location(body.cx(), source.loc(inst)));
                body.at_end(end, loc).jump(target)
            }
            None => {
                let map = |&operand: &Value| match operand.as_block() {
                    Some(target) => walk.reach(body, target).into(),
                    None => self.get(operand),
                };
                let mut operands: Operands = source.operands(inst).iter().map(map).collect();
                self.place(body, inst, &mut operands, position)
            }
        };
        self.set(inst, copy);
        self.copy_records(body, inst, position, Some(copy));
    }
}

impl Walk<'_> {
    fn landing_of(&self, block: Block) -> Option<Inst> {
        self.landing.filter(|_| self.source.opcode(self.source.terminator(block)) == Opcode::Ret)
    }

    /// The copy of a block that an edge leads to.
    fn reach(&mut self, body: &mut Body, block: Block) -> Block {
        let start = self.spans[block].start.unwrap_or_else(|| {
            let start = self.landing_of(block).map_or_else(|| Position::End(body.add_block()), Position::Before);
            body.set_name(body.block_at(start), self.source.name(block));
            start
        });
        self.spans[block].start = Some(start);
        body.block_at(start)
    }
}
