//! `extractvalue` and `insertvalue`.

use ferropt_ir::{Flags, Inst, Op, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// How many `insertvalue`s of a chain are looked at.
const MAX_CHAIN: usize = 8;

impl Combiner<'_> {
    pub fn extract_field(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self.cx.element_type(self.ty(aggregate), index.into()).expect("the aggregate has the field");
        self.make(Op::new(Opcode::ExtractValue, ty), &[aggregate, self.cx.uint(Type::I32, index.into())])
    }

    fn extract_path(&mut self, aggregate: Value, path: &[Value]) -> Value {
        let step = |ty, &index| self.cx.element_type(ty, self.cx.as_u64(index)?);
        let ty = path.iter().try_fold(self.ty(aggregate), step).expect("the aggregate has the path");
        let operands: SmallVec<Value, 4> = [aggregate].iter().chain(path).copied().collect();
        self.make(Op::new(Opcode::ExtractValue, ty), &operands)
    }

    pub fn visit_extract_value(&mut self, inst: Inst) -> Folded {
        let operands = self.body.operands_vec(inst);
        let (def, path) = (operands[0].as_inst()?, &operands[1..]);
        match self.body.opcode(def) {
            Opcode::InsertValue => self.extract_from_insert(inst, def, path),
            Opcode::Call => self.fold_overflow_part(def, path),
            Opcode::Load => self.extract_from_load(inst, def, path),
            Opcode::Phi => self.extract_from_phi(inst, def, path),
            _ => self.distribute(inst),
        }
    }

    fn extract_from_insert(&mut self, inst: Inst, insert: Inst, path: &[Value]) -> Folded {
        let inserted = self.body.operands_vec(insert);
        let (rest, element, at) = (inserted[0], inserted[1], &inserted[2..]);
        if path.iter().zip(at).any(|(ours, theirs)| ours != theirs) {
            return self.replace_operand(inst, 0, rest);
        }
        if path.len() >= at.len() {
            return Some(if path.len() == at.len() { element } else { self.extract_path(element, &path[at.len()..]) });
        }
        let part = self.extract_path(rest, path);
        let operands: SmallVec<Value, 4> = [part, element].iter().chain(&at[path.len()..]).copied().collect();
        Some(self.make(Op::new(Opcode::InsertValue, self.ty(inst)), &operands))
    }

    /// Only the field that is used is loaded.
    fn extract_from_load(&mut self, inst: Inst, load: Inst, path: &[Value]) -> Folded {
        let op = Some(self.body.op(load)).filter(|op| op.is_simple() && self.one_use(load))?;
        let indices: SmallVec<Value, 4> = [self.cx.zero(Type::I32)].iter().chain(path).copied().collect();
        let offset = ferropt_ir::fold::constant_gep_offset(self.cx, op.ty, &indices)?;
        let narrow = Op::load(self.ty(inst), op.align().at_offset(offset as u64));
        Some(self.before(load, |this| {
            let address = this.offset(this.body.operand(load, 0), offset, Flags::INBOUNDS);
            this.access_like(load, narrow, &[address], false)
        }))
    }

    /// A phi of aggregates that is only taken apart becomes a phi for each field.
    fn extract_from_phi(&mut self, inst: Inst, phi: Inst, path: &[Value]) -> Folded {
        let is_taken_apart = self
            .body
            .users(phi)
            .take(MAX_CHAIN + 1)
            .enumerate()
            .all(|(count, user)| count < MAX_CHAIN && self.body.opcode(user) == Opcode::ExtractValue);
        let field = |value| {
            let operands: SmallVec<Value, 4> = [value].iter().chain(path).copied().collect();
            self.query().simplify(self.body.op(inst), &operands)
        };
        let entries: SmallVec<_, 8> =
            self.body.incoming(phi).take(64).map(|(value, pred)| (field(value), value, pred)).collect();
        let mut unknown = entries.iter().filter(|entry| entry.0.is_none());
        // One entry may be taken apart at the end of its block, unless it is defined only on the edge or is the phi again.
        let can_extract = |&(_, value, pred): &(_, Value, _)| {
            self.body.jump_target(pred).is_some()
                && self.dom.is_reachable(pred)
                && !self.dom.is_retreating_edge(pred, self.body.block_of(phi))
                && value != phi.into()
        };
        if !is_taken_apart
            || entries.len() != self.body.incoming(phi).len()
            || !unknown.next().is_none_or(can_extract)
            || unknown.next().is_some()
        {
            return None;
        }
        let extract = |(field, value, pred): (Option<Value>, _, _)| {
            (
                field.unwrap_or_else(|| self.before(self.body.terminator(pred), |this| this.extract_path(value, path))),
                pred,
            )
        };
        let entries: SmallVec<_, 8> = entries.into_iter().map(extract).collect();
        Some(self.phi_like(phi, &entries))
    }

    pub fn visit_insert_value(&mut self, inst: Inst) -> Folded {
        first!(self.fold_overwritten_field(inst), self.fold_rebuilt_aggregate(inst))
    }

    fn fold_overwritten_field(&mut self, inst: Inst) -> Folded {
        let next = |&insert: &Inst| {
            let slot = self.body.single_use(insert).filter(|&slot| self.body.operand_index(slot) == 0)?;
            Some(self.body.user(slot)).filter(|&user| self.body.opcode(user) == Opcode::InsertValue)
        };
        let mut later = std::iter::successors(next(&inst), next).take(MAX_CHAIN);
        later
            .any(|insert| self.body.operands(insert)[2..] == self.body.operands(inst)[2..])
            .then(|| self.body.operand(inst, 0))
    }

    /// An aggregate that is put together from all the fields of another, perhaps through phis, is that one.
    fn fold_rebuilt_aggregate(&mut self, inst: Inst) -> Folded {
        let ty = self.ty(inst);
        let count = self.cx.element_count(ty).filter(|&count| count <= MAX_CHAIN as u64)? as usize;
        let mut fields = [None; MAX_CHAIN];
        let chain = std::iter::successors(Some(inst), |&insert| {
            self.body.def(self.body.operand(insert, 0), Opcode::InsertValue)
        });
        for insert in chain.take(MAX_CHAIN) {
            let &[_, field, index] = self.body.operands(insert) else { return None };
            fields[self.cx.as_u64(index)? as usize].get_or_insert(field);
        }
        let fields: SmallVec<Value, MAX_CHAIN> = fields[..count].iter().copied().collect::<Option<_>>()?;
        let common_source = |fields: &mut dyn Iterator<Item = Value>| {
            let mut sources = fields.enumerate().map(|(index, field)| {
                match *self.body.operands(self.body.def(field, Opcode::ExtractValue)?) {
                    [source, at] if self.cx.as_u64(at) == Some(index as u64) && self.ty(source) == ty => Some(source),
                    _ => None,
                }
            });
            sources.next()?.filter(|&first| sources.all(|other| other == Some(first)))
        };
        if let Some(source) = common_source(&mut fields.iter().copied()) {
            return Some(source);
        }
        let phi = self.body.def(fields[0], Opcode::Phi).filter(|&phi| self.body.incoming(phi).len() <= 64)?;
        let block = self.body.block_of(phi);
        if !fields
            .iter()
            .all(|&field| self.body.def(field, Opcode::Phi).is_some_and(|phi| self.body.block_of(phi) == block))
        {
            return None;
        }
        let entry = |(_, pred)| {
            Some((common_source(&mut fields.iter().map(|&field| self.body.value_on_edge(field, pred, block)))?, pred))
        };
        let entries: SmallVec<_, 8> = self.body.incoming(phi).map(entry).collect::<Option<_>>()?;
        Some(self.phi_like(phi, &entries))
    }
}
