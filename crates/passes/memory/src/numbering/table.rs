//! The values that are known for expressions, and where.

use std::hash::{Hash, Hasher};

use ferropt_ir::{Block, Body, DomTree, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};
use ferropt_utils::merge::essence;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxHasher;
use smallvec::SmallVec;

/// The most occurrences of an expression that [`Table::find_at`] looks through.
const OCCURRENCE_BUDGET: usize = 12;

/// An operation on operands, spelled so that trivially equal ones are identical.
pub struct Expression {
    op: Op,
    operands: SmallVec<Value, 4>,
}

impl Expression {
    #[inline]
    pub fn of(body: &Body, inst: Inst) -> Self {
        Self::new(body, body.op(inst), body.operands(inst))
    }

    /// The order that commuted operands get depends on ids of constants, but no caller can see it.
    #[inline]
    pub fn new(body: &Body, op: Op, operands: &[Value]) -> Self {
        let mut this = Self { op: essence(op), operands: SmallVec::from(operands) };
        match op.opcode {
            Opcode::ICmp | Opcode::FCmp => {
                this.op = op.without_optional_flags().with_pred(sort_compared(op.pred(), &mut this.operands))
            }
            Opcode::Gep => this.spell_as_byte_offset(body),
            Opcode::Select => this.absorb_condition(body),
            Opcode::Call if op.intrinsic().is_some_and(Intrinsic::is_commutative) => sort_pair(&mut this.operands[1..]),
            opcode if opcode.is_commutative() => sort_pair(&mut this.operands),
            _ => {}
        }
        this
    }

    /// Phis are equal only within one block.
    pub fn of_phi(body: &Body, phi: Inst) -> Self {
        let mut operands: SmallVec<Value, 4> = body.operands(phi).into();
        operands.as_chunks_mut::<2>().0.sort_unstable_by_key(|entry| entry[1].bits());
        operands.push(body.block_of(phi).into());
        Self { op: essence(body.op(phi)), operands }
    }

    /// What memory holds at a pointer.
    #[inline]
    pub fn contents(ty: Type, pointer: Value) -> Self {
        Self { op: Op::new(Opcode::Load, ty), operands: [pointer].into() }
    }

    /// With a negative index, the flags of two spellings would promise different things.
    #[inline]
    fn spell_as_byte_offset(&mut self, body: &Body) {
        let indices = &self.operands[1..];
        if self.op.inner_type != Type::I8
            && indices.iter().all(|index| index.as_small_int().is_some_and(|(_, value)| value >= 0))
            && let Some(offset) = ferropt_ir::fold::constant_gep_offset(body.cx(), self.op.inner_type, indices)
            && (0..i32::MAX.into()).contains(&offset)
        {
            self.op.inner_type = Type::I8;
            self.operands.truncate(1);
            self.operands.push(body.cx().int(Type::I64, offset));
        }
    }

    /// Makes `select c, x, y` equal to `select !c, y, x`, whether the negation is an `xor` or the inverse comparison.
    fn absorb_condition(&mut self, body: &Body) {
        if let Some(not) =
            body.def(self.operands[0], Opcode::Xor).filter(|&xor| body.cx().is_all_ones(body.operand(xor, 1)))
        {
            self.operands = [body.operand(not, 0), self.operands[2], self.operands[1]].into();
        }
        let is_plain_compare =
            |&inst: &Inst| body.opcode(inst).is_compare() && !body.flags(inst).intersects(Flags::POISON);
        let Some(compare) = self.operands[0].as_inst().filter(is_plain_compare) else { return };
        let mut compared = [body.operand(compare, 0), body.operand(compare, 1)];
        let mut pred = sort_compared(body.op(compare).pred(), &mut compared);
        let mut arms = [self.operands[1], self.operands[2]];
        if (pred.inverse() as u8) < pred as u8 {
            pred = pred.inverse();
            arms.reverse();
        }
        // An integer minimum or maximum is the same whichever way ties go.
        let is_min_max = !pred.is_float() && !pred.is_equality() && body.cx().scalar_type(self.op.ty).is_int();
        if is_min_max && !pred.is_strict() && (arms == compared || arms == [compared[1], compared[0]]) {
            pred = pred.flip_strictness();
        }
        self.op = self.op.with_pred(pred);
        self.operands = [compared[0], compared[1], arms[0], arms[1]].into();
    }

    #[inline]
    fn hash(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (self.op.opcode as u8, self.op.ty).hash(&mut hasher);
        self.operands.iter().for_each(|operand| hasher.write_u32(operand.bits()));
        hasher.finish()
    }
}

#[inline]
fn sort_pair(operands: &mut [Value]) {
    if operands[0].bits() > operands[1].bits() {
        operands.swap(0, 1);
    }
}

#[inline]
fn sort_compared(pred: Pred, operands: &mut [Value]) -> Pred {
    let is_swapped = (operands[0].bits(), pred as u8) > (operands[1].bits(), pred.swapped() as u8);
    sort_pair(operands);
    if is_swapped { pred.swapped() } else { pred }
}

/// One place where an expression has a value.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub value: Value,
    /// For the user of the table, to tell versions of memory apart.
    pub generation: u32,
    block: Block,
    /// The latest occurrence that dominates this one, and the latest of all; 0 for none.
    outer: u32,
    previous: u32,
}

struct Key {
    op: Op,
    hash: u64,
    first_operand: u32,
    operand_count: u32,
    latest: u32,
}

/// An expression's row in a [`Table`].
#[derive(Clone, Copy)]
pub struct Row(u32);

/// Blocks must be visited in the preorder of the dominator tree. Nothing is ever removed: an occurrence that does not
/// dominate the current block dominates no later one, and is stepped over.
pub struct Table {
    rows: HashTable<u32>,
    keys: Vec<Key>,
    operands: Vec<Value>,
    /// Numbered from 1.
    occurrences: Vec<Occurrence>,
}

impl Table {
    pub fn with_capacity(expressions: usize) -> Self {
        Self {
            rows: HashTable::with_capacity(expressions),
            keys: Vec::with_capacity(expressions),
            operands: Vec::with_capacity(2 * expressions),
            occurrences: Vec::with_capacity(expressions),
        }
    }

    /// Adds the row if there is none.
    #[inline]
    pub fn row(&mut self, expression: &Expression) -> Row {
        let Self { rows, keys, operands, .. } = self;
        let hash = expression.hash();
        match rows.entry(hash, |&row| keys[row as usize].matches(operands, expression), |&row| keys[row as usize].hash)
        {
            Entry::Occupied(entry) => Row(*entry.get()),
            Entry::Vacant(entry) => {
                entry.insert(keys.len() as u32);
                let (first_operand, operand_count) = (operands.len() as u32, expression.operands.len() as u32);
                keys.push(Key { op: expression.op, hash, first_operand, operand_count, latest: 0 });
                operands.extend(expression.operands.iter().copied());
                Row(keys.len() as u32 - 1)
            }
        }
    }

    #[inline]
    fn get(&self, number: u32) -> Option<&Occurrence> {
        self.occurrences.get((number as usize).wrapping_sub(1))
    }

    #[inline]
    fn dominating(&self, row: Row, order: &DomTree, block: Block) -> u32 {
        let mut number = self.keys[row.0 as usize].latest;
        while let Some(occurrence) = self.get(number).filter(|occurrence| !order.dominates(occurrence.block, block)) {
            number = occurrence.outer;
        }
        number
    }

    /// The latest occurrence that dominates the current block.
    #[inline]
    pub fn find(&self, body: &Body, row: Row, order: &DomTree, block: Block) -> Option<Occurrence> {
        self.get(self.dominating(row, order, block)).filter(|occurrence| is_live(body, occurrence.value)).copied()
    }

    /// A value of the expression at the end of a block that was visited earlier.
    pub fn find_at(&self, body: &Body, expression: &Expression, order: &DomTree, block: Block) -> Option<Value> {
        let row =
            self.rows.find(expression.hash(), |&row| self.keys[row as usize].matches(&self.operands, expression))?;
        std::iter::successors(self.get(self.keys[*row as usize].latest), |occurrence| self.get(occurrence.previous))
            .take(OCCURRENCE_BUDGET)
            .find(|occurrence| order.dominates(occurrence.block, block) && is_live(body, occurrence.value))
            .map(|occurrence| occurrence.value)
    }

    /// Records a value from the current point of the current block on.
    #[inline]
    pub fn add(&mut self, row: Row, order: &DomTree, block: Block, value: Value, generation: u32) {
        let outer = self.dominating(row, order, block);
        let previous = std::mem::replace(&mut self.keys[row.0 as usize].latest, self.occurrences.len() as u32 + 1);
        self.occurrences.push(Occurrence { value, generation, block, outer, previous });
    }
}

impl Key {
    #[inline]
    fn matches(&self, operands: &[Value], expression: &Expression) -> bool {
        let own = &operands[self.first_operand as usize..][..self.operand_count as usize];
        own.iter().eq(&expression.operands) && self.op == expression.op
    }
}

#[inline]
pub fn is_live(body: &Body, value: Value) -> bool {
    value.as_inst().is_none_or(|inst| body.is_placed(inst))
}
