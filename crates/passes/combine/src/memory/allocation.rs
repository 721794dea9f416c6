//! Objects on the stack or the heap that are never read, or that only copy a constant.

use ferropt_analysis::{LibFunc, heap};
use ferropt_ir::{Attr, Flags, Inst, Intrinsic, Op, Opcode, Pred, Type, Value};
use smallvec::SmallVec;

use crate::driver::{Combiner, Folded};
use crate::visit::first;

/// How many uses of an object, and of pointers into it, are looked at.
const MAX_USES: usize = 256;

type Users = SmallVec<Inst, 16>;

enum Verdict {
    Accept,
    /// The user is a pointer into the object too.
    Follow,
    Reject,
}

impl Combiner<'_> {
    pub fn visit_alloca(&mut self, alloca: Inst) -> Folded {
        let (op, [count]) = (self.body.op(alloca), self.operands(alloca));
        if op.flags.intersects(Flags::IN_ALLOCA | Flags::SWIFT_ERROR) {
            return None;
        }
        let one = self.cx.int(Type::I32, 1);
        if count != one
            && let Some(len) =
                self.cx.as_u64(count).filter(|&len| len < 1 << 32 && self.cx.alloc_size(op.inner_type).is_some())
        {
            let ty = if len == 1 { op.inner_type } else { self.cx.array_type(op.inner_type, len) };
            self.body.set_op(alloca, Op::alloca(ty, op.ty, op.align()));
            return self.replace_operand(alloca, 0, one);
        }
        first!(self.remove_unread_object(alloca), self.replace_constant_copy(alloca))
    }

    /// All users of an object and of pointers into it, each after its operand, unless one is rejected.
    fn users_of_object(&self, object: Inst, mut judge: impl FnMut(Inst, usize) -> Verdict) -> Option<Users> {
        let (mut users, mut pointers) = (Users::new(), SmallVec::<Inst, 8>::from([object]));
        while let Some(pointer) = pointers.pop() {
            for slot in self.body.uses(pointer) {
                let user = self.body.user(slot);
                match judge(user, self.body.operand_index(slot)) {
                    Verdict::Reject => return None,
                    Verdict::Follow if users.contains(&user) => return None,
                    Verdict::Follow => pointers.push(user),
                    Verdict::Accept => {}
                }
                users.push(user);
                if users.len() > MAX_USES {
                    return None;
                }
            }
        }
        Some(users)
    }

    fn is_plain_transfer(&self, call: Inst, test: fn(Intrinsic) -> bool) -> bool {
        self.body.intrinsic(call).is_some_and(test) && self.body.arg(call, 3) == Value::FALSE
    }

    /// Removes an alloca or an allocation that is only written, freed and compared with null.
    pub fn remove_unread_object(&mut self, object: Inst) -> Folded {
        let is_heap = self.body.opcode(object) != Opcode::Alloca;
        let may_fail = is_heap && self.may_refuse_alignment(object);
        let has_no_null = self.ty(object).address_space().is_some_and(|space| !self.env.is_null_valid(space));
        let users = self.users_of_object(object, |user, index| {
            let op = self.body.op(user);
            let is_harmless = match op.opcode {
                Opcode::Gep | Opcode::AddrSpaceCast if index == 0 => return Verdict::Follow,
                Opcode::Store => index == 1 && op.is_unordered(),
                Opcode::ICmp => {
                    let is_whole =
                        self.body.operand(user, 0) == object.into() && self.cx.is_zero(self.body.operand(user, 1));
                    op.pred().is_equality() && is_whole && has_no_null && !may_fail
                }
                Opcode::Call => match op.intrinsic() {
                    Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
                    Some(_) => {
                        index == 1
                            && self.is_plain_transfer(user, |intrinsic| {
                                intrinsic.is_memset() || intrinsic.is_mem_transfer()
                            })
                    }
                    None => {
                        is_heap
                            && op.ty.is_void()
                            && heap::freed_pointer(self.env, self.body, user) == Some(object.into())
                            && self.is_free_to_remove(user)
                    }
                },
                _ => false,
            };
            if is_harmless { Verdict::Accept } else { Verdict::Reject }
        })?;
        for user in users.into_iter().rev() {
            if self.body.is_placed(user) && self.body.opcode(user) == Opcode::ICmp {
                self.body.replace_and_erase(user, Value::bool(self.body.op(user).pred() == Pred::Ne));
            } else if self.body.is_placed(user) {
                self.revisit_accesses_after(user);
                self.body.erase_and_poison_uses(user);
            }
        }
        if self.body.opcode(object) == Opcode::Invoke {
            // The edges have to stay, so the invoke does too, of something that does nothing.
            let callee = self.env.globals.declare_intrinsic(Intrinsic::DoNothing, &[]);
            let mut op = Op::call(self.env.globals[callee].value_type, Type::VOID);
            op.opcode = Opcode::Invoke;
            let (normal, unwind) = self.body.invoke_targets(object);
            self.body.replace_in_records(object.into(), self.cx.poison(self.ty(object)));
            self.body.set_name(object, ferropt_ir::Symbol::EMPTY);
            self.body.set_metadata(object, ferropt_ir::MdSet::EMPTY);
            self.body.set_op(object, op);
            self.body.set_operands(object, &[callee.into(), normal.into(), unwind.into()]);
            return Some(object.into());
        }
        self.erase(object)
    }

    /// An allocator has to answer an invalid alignment with null.
    fn may_refuse_alignment(&self, call: Inst) -> bool {
        let mut lists = self.env.call_attrs(self.body, call).into_iter();
        let alignment =
            lists.find_map(|list| self.body.args(call).get(self.cx.param_with_attr(list, Attr::AllocAlign)?));
        alignment.is_some_and(|&alignment| !self.cx.as_u64(alignment).is_some_and(u64::is_power_of_two))
            || LibFunc::of_call(self.env, self.body, call) == Some(LibFunc::AlignedAlloc)
    }

    fn is_free_to_remove(&self, call: Inst) -> bool {
        !self.is_must_tail(call) && !self.body.op(call).has(Flags::BUNDLES)
    }

    /// An allocation that may be left out, because nothing but its result shows that it happened.
    pub fn is_removable_allocation(&self, call: Inst) -> bool {
        let is_realloc = LibFunc::of_call(self.env, self.body, call) == Some(LibFunc::Realloc);
        self.ty(call).is_ptr()
            && !is_realloc
            && self.is_free_to_remove(call)
            && heap::initial_contents(self.env, self.body, call).is_some()
    }

    /// An alloca that one `memcpy` fills from a constant, and that is only read otherwise, is that constant.
    fn replace_constant_copy(&mut self, alloca: Inst) -> Folded {
        let mut copy = None;
        let users = self.users_of_object(alloca, |user, index| {
            let op = self.body.op(user);
            let only_reads = match op.opcode {
                Opcode::Gep if index == 0 => return Verdict::Follow,
                Opcode::Load => op.is_simple(),
                _ if op.intrinsic().is_some_and(Intrinsic::is_lifetime_marker) => true,
                _ if self.is_plain_transfer(user, Intrinsic::is_mem_transfer) => {
                    index == 2
                        || self.body.arg(user, 0) == alloca.into()
                            && self.is_immutable(self.body.arg(user, 1))
                            && copy.replace(user).is_none()
                }
                Opcode::Call | Opcode::Invoke if (1..=self.body.args(user).len()).contains(&index) => {
                    let attrs = self.env.call_attrs(self.body, user).map(|list| self.cx.param_attrs(list, index - 1));
                    let is_read = attrs.iter().any(|attrs| !attrs.pointer_access().writes())
                        && attrs.iter().any(|attrs| attrs.captures().is_none());
                    (is_read || attrs[0].has(Attr::ByVal))
                        && !attrs.iter().any(|attrs| attrs.has_any(&[Attr::Writable, Attr::InAlloca]))
                }
                _ => false,
            };
            if only_reads { Verdict::Accept } else { Verdict::Reject }
        })?;
        let (copy, query) = (copy?, self.query());
        let (source, size) = (self.body.arg(copy, 1), query.object_size(alloca.into())?);
        if self.ty(source) != self.ty(alloca) || !query.is_dereferenceable(source, size, self.body.op(alloca).align()) {
            return None;
        }
        for user in users {
            if user == copy || self.body.intrinsic(user).is_some_and(Intrinsic::is_lifetime_marker) {
                self.body.erase(user);
            }
        }
        Some(source)
    }

    /// A constant, or a parameter whose memory nothing writes while the function runs.
    fn is_immutable(&self, pointer: Value) -> bool {
        if let Some(index) = pointer.as_arg() {
            let attrs = self.env.param_attrs(index);
            return attrs.has(Attr::NoAlias) && attrs.has(Attr::ReadOnly);
        }
        let global = pointer.is_const().then(|| self.query().strip_offsets(pointer).0.as_global()).flatten();
        global.and_then(|global| self.env.globals[global].as_variable()).is_some_and(|variable| variable.is_constant)
    }
}
