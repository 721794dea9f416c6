//! Switches that only choose values: they become selects, arithmetic, or a look-up in a constant.

use ferropt_analysis::fold;
use ferropt_ir::{
    ApInt, Block, Body, Builder, Const, DllStorage, Env, Flags, Global, GlobalKind, Inst, Linkage, Opcode, Pred,
    ThreadLocal, Type, UnnamedAddr, Value, VariableInfo,
};
use ferropt_utils::{terminators, weights};
use smallvec::SmallVec;

use super::Simplifier;
use super::switch::{Membership, case_value};

/// The instructions of an arm that are folded to find its results.
const ARM_BUDGET: usize = 8;
/// The share of an array that cases must fill.
const DENSITY_PERCENT: u64 = 40;
const LEAST_CASES: usize = 3;
/// With fewer, a test for holes costs more than the table saves.
const LEAST_CASES_WITH_HOLES: usize = 4;

/// One value for each phi of the join.
type Row = SmallVec<Value, 2>;

/// What a switch chooses.
struct Choices {
    join: Block,
    /// In signed order.
    cases: Vec<(ApInt, Row)>,
    default: Fallback,
}

enum Fallback {
    Never,
    Values(Row),
    /// The default does something else.
    Code,
}

/// How one column is computed from the index.
enum Lookup {
    Same(Value),
    Linear { start: ApInt, step: ApInt },
    Bits(ApInt),
    Array(Vec<Value>),
}

/// What the phis of `join` get when the switch goes to `arm`, with its value being `constant`.
fn results(body: &Body, env: Env<'_>, switch: Inst, constant: Option<Value>, arm: Block, join: Block) -> Option<Row> {
    let block = body.block_of(switch);
    let mut known: SmallVec<(Value, Value), 4> =
        constant.map(|case| (body.operand(switch, 0), case)).into_iter().collect();
    let resolve =
        |known: &[(Value, Value)], value| known.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
    if arm != join {
        body.jump_target(arm).filter(|target| *target == join)?;
        for inst in body.insts(arm).take_while(|inst| !body.opcode(*inst).is_terminator()) {
            if known.len() > ARM_BUDGET
                || !body.opcode(inst).is_pure()
                || body.uses(inst).any(|slot| body.use_block(slot) != arm)
            {
                return None;
            }
            let operands: SmallVec<Value, 4> =
                body.operands(inst).iter().map(|operand| resolve(&known, *operand)).collect();
            operands.iter().all(|operand| operand.is_const()).then_some(())?;
            known.push((inst.into(), fold::constant(env, body.op(inst), &operands)?));
        }
    }
    let from = if arm == join { block } else { arm };
    Some(body.phis(join).map(|phi| resolve(&known, body.incoming_value(phi, from))).collect())
}

fn choices(body: &Body, env: Env<'_>, switch: Inst, join: Block) -> Option<Choices> {
    body.first_phi(join)?;
    let row =
        |(constant, arm)| Some((case_value(body, constant), results(body, env, switch, Some(constant), arm, join)?));
    let mut cases: Vec<(ApInt, Row)> = body.switch_cases(switch).map(row).collect::<Option<_>>()?;
    cases.sort_by(|left, right| left.0.cmp_signed(&right.0));
    let default = match body.switch_default(switch) {
        never if never != join && terminators::is_unreachable_block(body, never) => Fallback::Never,
        arm => results(body, env, switch, None, arm, join).map_or(Fallback::Code, Fallback::Values),
    };
    Some(Choices { join, cases, default })
}

/// Whether the linker can put a constant in read-only data.
fn fits_table(env: Env<'_>, value: Value) -> bool {
    match (value.as_global().map(|global| &env.globals[global]), env.cx.constant(value)) {
        (Some(global), _) => global.thread_local == ThreadLocal::No && global.dll_storage != DllStorage::Import,
        (_, Some(Const::Expr(expr))) => {
            let (base, indices) = (expr.operands[0], &expr.operands[1..]);
            expr.op.opcode == Opcode::Gep
                && base.as_global().is_some()
                && fits_table(env, base)
                && indices.iter().all(|index| env.cx.as_int(*index).is_some())
        }
        (_, Some(constant)) => {
            matches!(constant, Const::Int(_) | Const::Float(..) | Const::Zero(_) | Const::Undef(_) | Const::Poison(_))
        }
        _ => value.as_small_int().is_some(),
    }
}

/// A private array. Only this function asks for names that end in its own, so no other thread can take one.
fn table_global(env: Env<'_>, element: Type, values: &[Value]) -> Value {
    let cx = env.cx;
    let ty = cx.array_type(element, values.len() as u64);
    let initializer = Some(cx.aggregate(ty, values));
    let attempt = |number: usize| {
        let name = cx.symbol([format!("switch.table.{number}.").as_bytes(), cx.bytes(env.function.name)].concat());
        let id = env.globals.request(name, || Global {
            linkage: Linkage::Private,
            unnamed_addr: UnnamedAddr::Global,
            dso_local: true,
            align: Some(cx.preferred_align(element)),
            ..Global::new(
                name,
                ty,
                GlobalKind::Variable(VariableInfo { initializer, is_constant: true, ..VariableInfo::default() }),
            )
        });
        let found = &env.globals[id];
        let is_ours = found.linkage == Linkage::Private && found.align == Some(cx.preferred_align(element));
        (is_ours && found.address_space == 0 && env.globals.constant_initializer(id) == initializer)
            .then_some(id.into())
    };
    (0..).find_map(attempt).expect("some name is free")
}

impl Lookup {
    /// `None` in `column` is an index that never occurs.
    fn plan(env: Env<'_>, ty: Type, column: &[Option<Value>]) -> Option<Self> {
        let cx = env.cx;
        let defined = || {
            (0u64..)
                .zip(column)
                .filter_map(|(index, value)| Some((index, (*value)?)))
                .filter(|entry| !cx.is_poison(entry.1))
        };
        let first = defined().next().map_or_else(|| cx.poison(ty), |entry| entry.1);
        if defined().all(|entry| entry.1 == first) {
            return Some(Self::Same(first));
        }
        if ty.is_vector() || ty.is_aggregate() || !defined().all(|entry| fits_table(env, entry.1)) {
            return None;
        }
        let numbers = defined()
            .filter(|entry| !cx.is_undef_or_poison(entry.1))
            .map(|(index, value)| Some((index, cx.as_int(value)?)));
        if let (Some(width), Some(numbers)) = (ty.int_width(), numbers.collect::<Option<Vec<_>>>()) {
            if let Some(pair) = numbers.windows(2).find(|pair| pair[0].0 + 1 == pair[1].0) {
                let step = pair[1].1.sub(&pair[0].1);
                let start = pair[0].1.sub(&step.mul(&ApInt::new(width, pair[0].0)));
                if numbers.iter().all(|(index, number)| start.add(&step.mul(&ApInt::new(width, *index))) == *number) {
                    return Some(Self::Linear { start, step });
                }
            }
            let bits = column.len() as u64 * u64::from(width);
            if bits <= cx.data_layout().largest_legal_width().into() {
                let empty = ApInt::zero((bits as u32).next_power_of_two().max(8));
                let insert =
                    |map: ApInt, (index, number): &(u64, ApInt)| map.insert_bits(*index as u32 * width, number);
                return Some(Self::Bits(numbers.iter().fold(empty, insert)));
            }
        }
        let is_storable =
            ty.int_width().is_none_or(|width| width.is_power_of_two() && width <= 64) && cx.alloc_size(ty).is_some();
        is_storable.then(|| Self::Array(column.iter().map(|value| value.unwrap_or(first)).collect()))
    }

    fn build(self, builder: &mut Builder<'_>, env: Env<'_>, ty: Type, index: Value) -> Value {
        let cx = env.cx;
        match self {
            Self::Same(value) => value,
            Self::Linear { start, step } => {
                let mut value = builder.int_cast(index, ty, false);
                if !step.is_one() {
                    value = builder.binary(Opcode::Mul, value, cx.ap_int(ty, step));
                }
                if start.is_zero() { value } else { builder.binary(Opcode::Add, value, cx.ap_int(ty, start)) }
            }
            Self::Bits(map) => {
                let wide = Type::int(map.width());
                let mut shift = builder.int_cast(index, wide, false);
                if let Some(width) = ty.int_width().filter(|width| *width > 1) {
                    shift = builder.binary_with(Opcode::Mul, Flags::NUW, shift, cx.uint(wide, width.into()));
                }
                let shifted = builder.binary(Opcode::LShr, cx.ap_int(wide, map), shift);
                builder.int_cast(shifted, ty, false)
            }
            Self::Array(values) => {
                let index = builder.int_cast(index, Type::int(cx.index_width(Type::PTR)), false);
                let address = builder.gep(ty, Flags::INBOUNDS | Flags::NUW, table_global(env, ty, &values), &[index]);
                builder.load(ty, address, cx.abi_align(ty)).into()
            }
        }
    }
}

impl Simplifier<'_> {
    pub(super) fn switch_to_values(&mut self, block: Block, switch: Inst) -> bool {
        let arm = self.body.block_operand(switch, 3);
        let mut joins = self.body.jump_target(arm).into_iter().chain([arm]).filter(|join| *join != block);
        let Some(choices) = joins.find_map(|join| choices(self.body, self.env, switch, join)) else { return false };
        let makes_tables = self.settings.switch_to_lookup || self.settings.switch_to_arithmetic;
        self.switch_to_selects(block, switch, &choices).is_some()
            || makes_tables && self.switch_to_lookups(block, switch, &choices).is_some()
    }

    /// Up to three constants for one phi are chosen by up to two tests.
    fn switch_to_selects(&mut self, block: Block, switch: Inst, choices: &Choices) -> Option<()> {
        let phi = self.body.first_phi(choices.join).filter(|phi| self.body.next_phi(*phi).is_none())?;
        let default = match &choices.default {
            Fallback::Never => None,
            Fallback::Values(row) => Some(Some(row[0]).filter(|value| value.is_const())?),
            Fallback::Code => return None,
        };
        let mut groups: SmallVec<(Value, Vec<ApInt>), 2> = SmallVec::new();
        for (constant, row) in choices.cases.iter().filter(|case| Some(case.1[0]) != default) {
            match groups.iter().position(|group| group.0 == row[0]) {
                Some(index) => groups[index].1.push(constant.clone()),
                None if groups.len() < 2 && row[0].is_const() => groups.push((row[0], vec![constant.clone()])),
                None => return None,
            }
        }
        groups.sort_by_key(|group| group.1.len());
        let mut result = default.or_else(|| groups.pop().map(|group| group.0))?;
        if groups.len() == 2 && groups[1].1.len() > 1 {
            return None;
        }
        let tests: SmallVec<_, 2> =
            groups.into_iter().map(|group| Some((group.0, Membership::of(group.1)?))).collect::<Option<_>>()?;
        let value = self.body.operand(switch, 0);
        let mut builder = self.body.before(switch);
        for (chosen, membership) in tests.into_iter().rev() {
            let test = membership.test(&mut builder, value);
            result = builder.select(test, chosen, result);
        }
        self.body.set_incoming(phi, result, block);
        self.jump(block, choices.join).then_some(())
    }

    fn switch_to_lookups(&mut self, block: Block, switch: Inst, choices: &Choices) -> Option<()> {
        let (cx, cases) = (self.env.cx, &choices.cases);
        let least = &cases.first().filter(|_| cases.len() >= LEAST_CASES)?.0;
        let size = cases.last()?.0.sub(least).to_u64()?.checked_add(1)?;
        let is_dense = size <= cases.len() as u64 * 100 / DENSITY_PERCENT;
        let fits_mask = self.costs.fits_register(size);
        if !is_dense && !fits_mask {
            return None;
        }
        let (filler, tests_holes) = match &choices.default {
            Fallback::Values(row) if row.iter().all(|value| fits_table(self.env, *value)) => (Some(row), false),
            Fallback::Never => (None, false),
            _ => (None, size > cases.len() as u64),
        };
        if tests_holes && !(fits_mask && cases.len() >= LEAST_CASES_WITH_HOLES) {
            return None;
        }
        let slot = |constant: &ApInt| constant.sub(least).low_u64() as usize;
        let makes_arrays = self.settings.switch_to_lookup
            && is_dense
            && !self.env.function.name.is_empty()
            && !cx.target().is_gpu()
            && cx.fn_attrs(self.env.function.attrs).string_named(cx, "no-jump-tables") != Some(b"true");
        let plan = |(number, phi): (usize, Inst)| {
            let mut column = vec![filler.map(|row| row[number]); size as usize];
            cases.iter().for_each(|(constant, row)| column[slot(constant)] = Some(row[number]));
            let lookup = Lookup::plan(self.env, self.body.ty(phi), &column)?;
            (makes_arrays || !matches!(lookup, Lookup::Array(_))).then_some((phi, lookup))
        };
        let lookups: Vec<(Inst, Lookup)> = self.body.phis(choices.join).enumerate().map(plan).collect::<Option<_>>()?;

        let (value, default, loc) =
            (self.body.operand(switch, 0), self.body.switch_default(switch), self.body.loc(switch));
        let odds = weights::get(self.body, switch).map(|weights| [weights[1..].iter().sum(), weights[0]]);
        let ty = self.body.ty(value);
        let mut builder = self.body.before(switch);
        let index =
            if least.is_zero() { value } else { builder.binary(Opcode::Sub, value, cx.ap_int(ty, least.clone())) };
        let is_covered = matches!(choices.default, Fallback::Never) || 1u64.checked_shl(least.width()) == Some(size);
        let in_range = (!is_covered).then(|| builder.compare(Pred::Ult, index, cx.uint(ty, size)));
        let lookup_block = self.body.add_block_after(block);
        for (phi, lookup) in lookups {
            let ty = self.body.ty(phi);
            let result = lookup.build(&mut self.body.at_end(lookup_block, loc), self.env, ty, index);
            self.body.add_incoming(phi, result, lookup_block);
        }
        self.body.at_end(lookup_block, loc).jump(choices.join);
        let mut first = lookup_block;
        if tests_holes {
            let empty = ApInt::zero((size as u32).next_power_of_two().max(8));
            let mask = cases.iter().fold(empty, |mask, case| mask.with_bit(slot(&case.0) as u32, true));
            first = self.body.add_block_after(block);
            let mut builder = self.body.at_end(first, loc);
            let is_case = Lookup::Bits(mask).build(&mut builder, self.env, Type::I1, index);
            builder.branch(is_case, lookup_block, default);
            self.body.copy_incoming(default, block, first);
        }
        self.wake_successors(block);
        self.wake(lookup_block);
        let Some(in_range) = in_range else { return self.jump(block, first).then_some(()) };
        let branch =
            terminators::replace(self.body, self.env, block, Opcode::CondBr, &[in_range, first.into(), default.into()]);
        weights::set(self.body, branch, &odds.unwrap_or_default());
        Some(())
    }
}
