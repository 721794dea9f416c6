//! `dse`: removes writes that nothing can read, or that change nothing, and trims `memset`s and `memcpy`s.
//!
//! ```text
//! call void @llvm.memset(ptr %p, i8 0, i64 32)          %rest = getelementptr i8, ptr %p, i64 8
//! store i64 1, ptr %p                             =>    call void @llvm.memset(ptr %rest, i8 0, i64 24)
//! store i64 2, ptr %p                                   store i64 2, ptr %p
//! ```
//!
//! A byte is dead if, on every path, it is overwritten, freed or goes out of scope before anything may read it.
//! Returning and unwinding read all that the caller can see. Writes are tried from the last to the first, so that a
//! dead copy takes the writes to its source along.

mod liveness;
mod redundant;

use ferropt_analysis::alias::{AliasAnalysis, Location, Origin, Size};
use ferropt_analysis::heap::freed_pointer;
use ferropt_analysis::memory_ssa::MemorySsa;
use ferropt_ir::attributes::AttrPos;
use ferropt_ir::{Align, Attr, Body, Env, Flags, Inst, Intrinsic, MdKind, Opcode, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::dead;

use self::liveness::{Paths, Pieces, Write};
use crate::footprint::Footprints;
use ferropt_utils::bulk::{is_bulk_write, param_align, set_param_align};

pub const PASS: PassInfo = PassInfo::function("dse", "Removes writes that nothing reads", |_, _| Ok(Box::new(Dse)));

/// Back ends fill and copy in pieces of up to this many bytes, so trimming keeps no larger alignment.
const WIDEST_PIECE: u64 = 16;

struct Dse;

impl FunctionPass for Dse {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::Store) == 0 && !body.calls().any(|inst| may_be_removable_call(body, env, inst)) {
            return;
        }
        let mut sweep = Sweep {
            env,
            aa: AliasAnalysis::new(env),
            ssa: MemorySsa::new(env, body),
            paths: Paths::default(),
            removed: 0,
            trimmed: 0,
        };
        sweep.remove_dead_writes(body);
        sweep.remove_redundant_writes(body);
        run.count("dse", "writes removed", sweep.removed);
        run.count("dse", "writes trimmed", sweep.trimmed);
    }
}

fn may_be_removable_call(body: &Body, env: Env<'_>, inst: Inst) -> bool {
    body.opcode(inst) == Opcode::Call
        && !body.has_uses(inst)
        && !body.intrinsic(inst).is_some_and(|called| called.is_marker() || called.is_lifetime_marker())
        && env.falls_through(body, inst)
}

struct Sweep<'m> {
    env: Env<'m>,
    aa: AliasAnalysis<'m>,
    ssa: MemorySsa,
    paths: Paths,
    removed: usize,
    trimmed: usize,
}

impl Sweep<'_> {
    fn remove_dead_writes(&mut self, body: &mut Body) {
        let mut overwritten = Footprints::new(body);
        for index in (0..self.ssa.all().len()).rev() {
            let access = self.ssa.all()[index];
            if !access.effect.writes() || !body.is_placed(access.inst) {
                continue;
            }
            if body.intrinsic(access.inst).is_some_and(Intrinsic::is_lifetime_marker) {
                continue;
            }
            let written = self.aa.written_by(body, access.inst);
            let removable = match written {
                Some(_) if body.opcode(access.inst) == Opcode::Store => {
                    written.filter(|_| body.op(access.inst).is_unordered())
                }
                Some(_) => written.filter(|_| is_bulk_write(body, access.inst)),
                None => self.only_write_of_call(body, access.inst),
            };
            if let Some(location) = removable.filter(|location| self.may_be_dead(location, &overwritten)) {
                let can_shrink =
                    written.is_some() && body.opcode(access.inst) == Opcode::Call && location.size.exact().is_some();
                let write = Write::new(access.inst, location, can_shrink);
                match self.needed_pieces(body, &write, index) {
                    0 => self.remove(body, access.inst),
                    needed if can_shrink && needed != write.all => self.trim(body, &write, needed),
                    _ => {}
                }
            }
            let freed =
                || freed_pointer(self.env, body, access.inst).map(|freed| self.aa.locate(body, freed, Size::Anywhere));
            if let Some(killed) = written.or_else(freed) {
                overwritten.add(&killed);
            }
        }
    }

    /// False for most writes to memory that outlives the function: those that no later write overlaps.
    fn may_be_dead(&self, location: &Location, overwritten: &Footprints) -> bool {
        let object = location.object();
        object.origin <= Origin::CopiedParam
            || object.origin == Origin::Choice
            || overwritten.may_overlap(location)
            || object.value.as_arg().is_some_and(|index| self.env.param_attrs(index).has(Attr::DeadOnReturn))
    }

    /// Where a call writes, if it does nothing else and its result is not used.
    fn only_write_of_call(&mut self, body: &Body, call: Inst) -> Option<Location> {
        (may_be_removable_call(body, self.env, call) && !body.op(call).has(Flags::BUNDLES)).then_some(())?;
        self.aa.only_write_of_call(body, call)
    }

    fn remove(&mut self, body: &mut Body, write: Inst) {
        // The write may have been what let a pointer escape.
        if body.opcode(write) == Opcode::Store && body.ty(body.operand(write, 0)).is_ptr() {
            let stored = self.aa.locate(body, body.operand(write, 0), Size::Anywhere);
            self.aa.forget_escapes_of(stored.object());
        }
        dead::erase_with_operands(body, self.env, write);
        self.removed += 1;
    }

    /// Cuts the dead ends off a `memset` or a copy, as far as its alignment allows.
    fn trim(&mut self, body: &mut Body, write: &Write, needed: Pieces) {
        let (cx, call) = (self.env.cx, write.inst);
        let size = write.location.size.exact().expect("only a known size is trimmed");
        let step = param_align(body, call, 0).bytes().min(WIDEST_PIECE);
        let start = (u64::from(needed.trailing_zeros()) << write.shift) / step * step;
        let end = (u64::from(needed.bit_width()) << write.shift).next_multiple_of(step).min(size);
        if end - start == size {
            return;
        }
        let pointers = if body.intrinsic(call).is_some_and(|called| called.is_memset()) { 1 } else { 2 };
        for index in 0..pointers {
            let (pointer, align): (Value, Align) = (body.arg(call, index), param_align(body, call, index));
            let moved = body.before(call).offset(pointer, start as i64, Flags::INBOUNDS);
            body.set_operand(call, index + 1, moved);
            let attrs = cx.edit_attrs(body.op(call).attrs(), AttrPos::Param(index), |attrs| {
                attrs.remove_all(&[Attr::Dereferenceable, Attr::DereferenceableOrNull]);
            });
            body.set_op(call, body.op(call).with_attrs(attrs));
            set_param_align(body, call, index, align.at_offset(start));
        }
        body.set_operand(call, 3, cx.uint(body.ty(body.arg(call, 2)), end - start));
        body.set_attachment(call, MdKind::TBAA_STRUCT, None);
        self.trimmed += 1;
    }
}
