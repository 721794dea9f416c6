//! Partition refinement. When a class splits, its largest part keeps its number and only the users of the other parts
//! are looked at again, so an instruction changes class a logarithmic number of times.

use std::ops::Range;

use ferropt_ir::{Body, IdMap, Inst, Intrinsic, Op, Opcode, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shape;

#[derive(Clone, Copy)]
struct Node {
    class: u32,
    /// Its index in [`Partition::members`].
    position: u32,
    /// Numbers the distinct results of [`shape`].
    shape: u32,
}

struct Part {
    start: usize,
    end: usize,
    /// How many members, at the start, have an operand whose class has changed. The others still agree.
    stale: usize,
}

pub(super) struct Partition {
    nodes: IdMap<Inst, Option<Node>>,
    /// Each class in one piece.
    members: Vec<Inst>,
    parts: Vec<Part>,
    /// The classes that have stale members.
    pending: Vec<u32>,
}

impl Partition {
    /// Instructions that are not among `members` equal only themselves.
    pub(super) fn coarsest(body: &Body, members: Vec<Inst>) -> Self {
        let mut nodes = IdMap::new(body.inst_bound(), None);
        let mut shapes: FxHashMap<Op, u32> = FxHashMap::default();
        for (position, &inst) in (0..).zip(&members) {
            let next = shapes.len() as u32;
            nodes[inst] = Some(Node { class: 0, position, shape: *shapes.entry(shape(body, inst)).or_insert(next) });
        }
        let all = Part { start: 0, end: members.len(), stale: members.len() };
        let mut partition = Self { nodes, members, parts: vec![all], pending: vec![0] };
        let (mut words, mut signatures) = (Vec::new(), Vec::new());
        while let Some(class) = partition.pending.pop() {
            partition.split(body, class as usize, &mut words, &mut signatures);
        }
        partition
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = &[Inst]> {
        self.parts.iter().map(|part| &self.members[part.start..part.end])
    }

    /// Empty for an instruction that took no part.
    pub(super) fn class_of(&self, inst: Inst) -> &[Inst] {
        self.nodes[inst]
            .map(|node| &self.parts[node.class as usize])
            .map_or(&[], |part| &self.members[part.start..part.end])
    }

    fn node(&mut self, inst: Inst) -> &mut Node {
        self.nodes[inst].as_mut().expect("the instruction is a member")
    }

    /// A number that values share exactly if they are in one class.
    fn code(&self, value: Value) -> u64 {
        let node = value.as_inst().and_then(|inst| self.nodes[inst]);
        node.map_or(value.bits().into(), |node| 1 << 32 | u64::from(node.class))
    }

    /// Appends what must be equal for two members to stay together.
    fn write_signature(&self, body: &Body, inst: Inst, words: &mut Vec<u64>) {
        let op = body.op(inst);
        words.extend(self.nodes[inst].map(|node| u64::from(node.shape)));
        if op.opcode == Opcode::Phi {
            words.push(body.block_of(inst).index() as u64);
            let start = words.len();
            words.extend(body.incoming(inst).map(|(value, pred)| (pred.index() as u64) << 33 | self.code(value)));
            return words[start..].sort_unstable();
        }
        let start = words.len();
        words.extend(body.operands(inst).iter().map(|operand| self.code(*operand)));
        if op.opcode.is_compare() {
            let (forward, backward) = (op.pred() as u64, op.pred().swapped() as u64);
            let (left, right) = (words[start], words[start + 1]);
            words.truncate(start);
            words.extend([left, right, forward].min([right, left, backward]));
        } else if op.opcode.is_commutative() {
            words[start..].sort_unstable();
        } else if op.intrinsic().is_some_and(Intrinsic::is_commutative) {
            words[start + 1..start + 3].sort_unstable();
        }
    }

    fn split(&mut self, body: &Body, class: usize, words: &mut Vec<u64>, signatures: &mut Vec<(Range<usize>, Inst)>) {
        let Part { start, end, stale } = self.parts[class];
        self.parts[class].stale = 0;
        words.clear();
        signatures.clear();
        for &inst in &self.members[start..start + stale] {
            let first = words.len();
            self.write_signature(body, inst, words);
            signatures.push((first..words.len(), inst));
        }
        signatures.sort_unstable_by(|left, right| words[left.0.clone()].cmp(&words[right.0.clone()]));
        let mut pieces: SmallVec<Range<usize>, 8> = SmallVec::new();
        let mut position = start;
        for group in signatures.chunk_by(|left, right| words[left.0.clone()] == words[right.0.clone()]) {
            pieces.push(position..position + group.len());
            for &(_, inst) in group {
                self.place(inst, position);
                position += 1;
            }
        }
        pieces.extend((position < end).then_some(position..end));
        let largest = (0..pieces.len()).max_by_key(|index| pieces[*index].len()).expect("a class has members");
        let kept = pieces.swap_remove(largest);
        self.parts[class] = Part { start: kept.start, end: kept.end, stale: 0 };
        let mut moved: SmallVec<Inst, 16> = SmallVec::new();
        for piece in pieces {
            for position in piece.clone() {
                self.node(self.members[position]).class = self.parts.len() as u32;
                moved.push(self.members[position]);
            }
            self.parts.push(Part { start: piece.start, end: piece.end, stale: 0 });
        }
        moved.into_iter().flat_map(|inst| body.users(inst)).for_each(|user| self.mark_stale(user));
    }

    fn place(&mut self, inst: Inst, position: usize) {
        self.members[position] = inst;
        self.node(inst).position = position as u32;
    }

    fn mark_stale(&mut self, inst: Inst) {
        let Some(node) = self.nodes[inst] else { return };
        let part = &mut self.parts[node.class as usize];
        let boundary = part.start + part.stale;
        if part.end - part.start > 1 && node.position as usize >= boundary {
            if part.stale == 0 {
                self.pending.push(node.class);
            }
            part.stale += 1;
            self.place(self.members[boundary], node.position as usize);
            self.place(inst, boundary);
        }
    }
}
