//! `loop-idiom`: replaces the stores of a loop that fills or copies memory by one `memset`, `memcpy` or `memmove`.
//!
//! The stores must run in every iteration, leave no gap, and be alone in touching their memory. The loop stays, for
//! `loop-deletion` to remove if nothing else is left in it.

use ferropt_analysis::alias::{AliasAnalysis, Location, any_effect};
use ferropt_analysis::scev::{Expr, Scev};
use ferropt_ir::{Align, Block, Body, DomTree, Env, Inst, Intrinsic, Loop, LoopNest, MdKind, Opcode, Type, Value};
use ferropt_pass::{FunctionPass, PassInfo, Run};
use ferropt_utils::bulk::{may_add_calls, param_align, set_param_align};
use ferropt_utils::bytes::repeated_byte;
use ferropt_utils::dead::erase_if_dead;
use ferropt_utils::expand::expand;
use ferropt_utils::loop_simplify::simplify_loops;
use smallvec::SmallVec;

pub const PASS: PassInfo =
    PassInfo::function("loop-idiom", "Turns loops that fill or copy into memset and memcpy", |_, _| {
        Ok(Box::new(Idiom))
    });

/// Larger loops are left alone: each store is compared with each access, and each loop scans those inside it.
const MAX_ACCESSES: usize = 64;
const MAX_BLOCKS: usize = 32;

struct Idiom;

impl FunctionPass for Idiom {
    fn run(&self, body: &mut Body, env: Env<'_>, run: &Run) {
        if body.count_of(Opcode::Store) + body.count_of(Opcode::Call) == 0
            || !simplify_loops(body, env)
            || !may_add_calls(env)
        {
            return;
        }
        let (dom, nest) = (body.dominators().clone(), body.loops().clone());
        let (scev, aliases) = (Scev::new(env, body), AliasAnalysis::new(env));
        let mut finder = Finder { env, dom: &dom, nest: &nest, scev, aliases, leftovers: Vec::new() };
        for id in nest.iter().rev() {
            run.count("loop-idiom", "library calls formed", finder.rewrite(body, id).unwrap_or(0));
        }
        finder.leftovers.into_iter().for_each(|value| _ = erase_if_dead(body, env, value));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// An invariant `i8`.
    Byte(Value),
    Load(Inst),
}

/// A store, or a `memset` of a constant length.
#[derive(Clone, Copy)]
struct Write {
    inst: Inst,
    pointer: Value,
    size: i128,
    align: Align,
    source: Source,
}

/// The addresses of an access: the first, and the distance between iterations.
#[derive(Clone, Copy)]
struct Sweep {
    start: Expr,
    stride: i128,
}

struct Finder<'a, 'm> {
    env: Env<'m>,
    dom: &'a DomTree,
    nest: &'a LoopNest,
    scev: Scev<'m>,
    aliases: AliasAnalysis<'m>,
    /// The operands of erased stores. They go last, because scalar evolution may name them.
    leftovers: Vec<Value>,
}

/// One loop that has writes to look at.
struct Site {
    header: Block,
    jump: Inst,
    backedges: Expr,
    accesses: SmallVec<Inst, 16>,
}

impl Finder<'_, '_> {
    /// Returns how many calls it made.
    fn rewrite(&mut self, body: &mut Body, id: Loop) -> Option<usize> {
        let (preheader, latch) = (self.nest.preheader(body, id)?, self.nest.latch(body, id)?);
        if self.nest.blocks(id).len() > MAX_BLOCKS {
            return None;
        }
        let mut accesses = SmallVec::new();
        let mut writes: SmallVec<Write, 8> = SmallVec::new();
        for inst in self.nest.blocks(id).iter().flat_map(|&block| body.insts(block)) {
            if !self.env.falls_through(body, inst) || accesses.len() > MAX_ACCESSES {
                return None;
            }
            if !any_effect(self.env, body, inst).is_none() {
                accesses.push(inst);
                writes.extend(self.as_write(body, id, inst));
            }
        }
        writes.retain(|write| self.nest.loop_of(body.block_of(write.inst)) == Some(id));
        writes.first()?;
        let exiting = self.nest.exiting_blocks(body, id);
        writes.retain(|write| {
            exiting.iter().chain([&latch]).all(|&end| self.dom.dominates(body.block_of(write.inst), end))
        });
        let mut swept: SmallVec<(Write, Sweep), 8> =
            writes.iter().filter_map(|&write| Some((write, self.sweep(body, id, write.pointer)?))).collect();
        swept.first()?;
        let nest = self.nest;
        for inner in nest.blocks(id)[1..].iter().filter(|&&block| nest.is_header(block)) {
            self.scev.backedge_count(body, nest.loop_of(*inner)?)?;
        }
        let backedges = self.scev.backedge_count(body, id)?.expr;
        if self.scev.as_constant(backedges) == Some(0) {
            return None;
        }
        let site = Site { header: self.nest.header(id), jump: body.terminator(preheader), backedges, accesses };
        let mut formed = 0;
        while let Some(&(write, sweep)) = swept.first() {
            let group = self.neighbours(&swept, write, sweep);
            swept
                .retain(|other| other.0.inst != write.inst && group.iter().all(|member| member.0.inst != other.0.inst));
            formed += usize::from(!group.is_empty() && self.replace(body, id, &site, &group).is_some());
        }
        Some(formed)
    }

    fn as_write(&self, body: &Body, id: Loop, inst: Inst) -> Option<Write> {
        let (cx, op) = (self.env.cx, body.op(inst));
        let is_invariant = |&value: &Value| self.nest.is_invariant(body, id, value);
        if let (Some(Intrinsic::Memset), &[_, pointer, byte, length, Value::FALSE]) =
            (op.intrinsic(), body.operands(inst))
        {
            let align = param_align(body, inst, 0);
            let source = Source::Byte(Some(byte).filter(is_invariant)?);
            return Some(Write { inst, pointer, size: cx.as_u64(length)?.into(), align, source });
        }
        let &[value, pointer] = body.operands(inst) else { return None };
        if op.opcode != Opcode::Store || !op.is_simple() || body.attachment(inst, MdKind::NONTEMPORAL).is_some() {
            return None;
        }
        let ty = body.ty(value);
        let size = cx.store_size(ty).filter(|&size| cx.size_in_bits(ty) == Some(8 * size) && !ty.is_aggregate())?;
        if cx.scalar_type(ty).address_space().is_some_and(|space| cx.data_layout().is_non_integral(space)) {
            return None;
        }
        let load = || body.def(value, Opcode::Load).filter(|&load| body.op(load).is_simple() && !is_invariant(&value));
        let source =
            repeated_byte(body, value).filter(is_invariant).map(Source::Byte).or_else(|| load().map(Source::Load))?;
        Some(Write { inst, pointer, size: size.into(), align: op.align(), source })
    }

    fn sweep(&mut self, body: &Body, id: Loop, pointer: Value) -> Option<Sweep> {
        let address = self.scev.of(body, pointer)?;
        let (start, step) = self.scev.affine(address, id)?;
        Some(Sweep { start, stride: self.scev.as_constant(step).filter(|&stride| stride != 0)? })
    }

    fn distance(&mut self, from: Sweep, to: Sweep) -> Option<i128> {
        let difference = self.scev.sub(to.start, from.start);
        self.scev.as_constant(difference).filter(|_| from.stride == to.stride)
    }

    /// The writes of one source that together with `write` cover a stride exactly, lowest first; or none.
    fn neighbours(&mut self, all: &[(Write, Sweep)], write: Write, sweep: Sweep) -> SmallVec<(Write, Sweep), 4> {
        if write.size == sweep.stride.abs() {
            return [(write, sweep)].into();
        }
        let alike =
            all.iter().filter(|other| matches!(write.source, Source::Byte(_)) && other.0.source == write.source);
        let mut group: SmallVec<(i128, (Write, Sweep)), 4> =
            alike.filter_map(|&other| Some((self.distance(sweep, other.1)?, other))).collect();
        group.sort_by_key(|member| member.0);
        let has_no_gap = group.windows(2).all(|pair| pair[0].0 + pair[0].1.0.size == pair[1].0);
        let covers = has_no_gap && group.iter().map(|member| member.1.0.size).sum::<i128>() == sweep.stride.abs();
        group.into_iter().map(|member| member.1).filter(|_| covers).collect()
    }

    /// Whether an access other than `ignored` may write a location in any iteration, or with `or_read` read it.
    fn is_touched(&mut self, body: &Body, site: &Site, location: Location, ignored: &[Inst], or_read: bool) -> bool {
        let location = location.across(site.header);
        site.accesses.iter().filter(|&access| body.is_placed(*access) && !ignored.contains(access)).any(|&access| {
            let effect = self.aliases.effect(body, access, &location);
            effect.writes() || or_read && effect.reads()
        })
    }

    fn replace(&mut self, body: &mut Body, id: Loop, site: &Site, group: &[(Write, Sweep)]) -> Option<()> {
        let (cx, (write, sweep)) = (self.env.cx, group[0]);
        let mut own: SmallVec<Inst, 4> = group.iter().map(|member| member.0.inst).collect();
        let (intrinsic, read) = match write.source {
            Source::Byte(_) => (Intrinsic::Memset, None),
            Source::Load(load) => {
                let from = self.sweep(body, id, body.operand(load, 0)).filter(|from| from.stride == sweep.stride)?;
                let intrinsic = self.transfer_kind(body, site, (load, from), (write, sweep))?;
                own.push(load);
                (intrinsic, Some((load, from)))
            }
        };
        for member in group {
            let location = self.aliases.written_by(body, member.0.inst)?;
            if self.is_touched(body, site, location, &own, true) {
                return None;
            }
        }
        let length_type = Type::int(cx.index_width(body.ty(write.pointer)));
        let trips = self.scev.offset(site.backedges, 1);
        let length = self.scev.scale(trips, sweep.stride.abs());
        let length = expand(body, &mut self.scev, length, length_type, site.jump);
        let target = self.lowest_address(body, site, sweep, write.pointer);
        let second = match (write.source, read) {
            (Source::Byte(byte), _) => byte,
            (_, read) => read.map(|(load, from)| self.lowest_address(body, site, from, body.operand(load, 0)))?,
        };
        let mut overloads: SmallVec<Type, 3> = [body.ty(target), length_type].into();
        overloads.splice(1..1, read.map(|_| body.ty(second)));
        let call = body.before(site.jump).intrinsic(
            self.env.globals,
            intrinsic,
            &overloads,
            &[target, second, length, Value::FALSE],
        );
        set_param_align(body, call, 0, write.align);
        if let Some((load, _)) = read {
            set_param_align(body, call, 1, body.op(load).align());
        }
        body.set_loc(call, body.loc(write.inst));
        for member in group {
            self.leftovers.extend(body.operands(member.0.inst));
            body.erase(member.0.inst);
        }
        Some(())
    }

    /// The call that copies as the loop does, if nothing else in the loop changes the source.
    fn transfer_kind(
        &mut self,
        body: &Body,
        site: &Site,
        (load, from): (Inst, Sweep),
        (write, to): (Write, Sweep),
    ) -> Option<Intrinsic> {
        let source = self.aliases.location(body, load).across(site.header);
        if self.is_touched(body, site, source, &[write.inst], false) {
            return None;
        }
        if !self.aliases.may_write(body, write.inst, &source) {
            return Some(Intrinsic::Memcpy);
        }
        // Each element is read before it is overwritten if the load runs ahead of the store.
        let lead = self.distance(to, from)? * to.stride.signum();
        ((write.size..1 << 31).contains(&lead) && body.has_one_use(load)).then_some(Intrinsic::Memmove)
    }

    fn lowest_address(&mut self, body: &mut Body, site: &Site, sweep: Sweep, pointer: Value) -> Value {
        let descent = self.scev.scale(site.backedges, sweep.stride.min(0));
        let lowest = self.scev.add(sweep.start, descent);
        expand(body, &mut self.scev, lowest, body.ty(pointer), site.jump)
    }
}
