//! Random functions on three-bit integers, run on every input, poison included: each fact must hold, and each
//! simplification must refine its instruction.

use ferropt_analysis::Query;
use ferropt_ir::fold::fold;
use ferropt_ir::{
    ApInt, Body, Context, Flags, FunctionInfo, Global, GlobalKind, Inst, Intrinsic, Module, Op, Opcode, Pred, Type,
    Value, ValueMap,
};
use proptest::prelude::*;

const WIDTH: u32 = 3;
const INT: Type = Type::int(WIDTH);
const WIDE: Type = Type::int(WIDTH + 2);

/// The random choices for one instruction.
type Choice = (u8, u8, [u8; 3]);

struct Generator<'a> {
    module: &'a Module,
    body: Body,
    values: Vec<Value>,
}

impl Generator<'_> {
    /// Mostly recent values, so that instructions share operands.
    fn pick(&self, ty: Type, choice: u8) -> Value {
        let fitting: Vec<Value> =
            self.values.iter().rev().copied().filter(|&value| self.body.ty(value) == ty).take(5).collect();
        match choice % 4 {
            0 => self.module.cx().int(ty, i64::from(choice / 4 % 8) - 4),
            _ if fitting.is_empty() => self.module.cx().int(ty, choice.into()),
            _ => fitting[usize::from(choice / 4) % fitting.len()],
        }
    }

    fn instruction(&self, (kind, detail, picks): Choice) -> (Op, Vec<Value>) {
        use Opcode::*;
        let operands =
            |types: &[Type]| types.iter().zip(picks).map(|(&ty, choice)| self.pick(ty, choice)).collect::<Vec<_>>();
        let flags =
            |allowed: Flags| Flags::from_bits_retain(if detail % 2 == 0 { u32::from(detail / 2) } else { 0 }) & allowed;
        let wraps = Flags::NUW | Flags::NSW;
        let one_of = |count: usize| usize::from(detail) % count;
        let plain =
            |opcode, ty, allowed, types: &[Type]| (Op::new(opcode, ty).with_flags(flags(allowed)), operands(types));
        let binary = |opcode, allowed| plain(opcode, INT, allowed, &[INT, INT]);
        match kind % 32 {
            index @ 0..5 => binary([Add, Add, Sub, Mul, Shl][usize::from(index)], wraps),
            index @ 5..9 => binary([LShr, AShr, UDiv, SDiv][usize::from(index - 5)], Flags::EXACT),
            9 => binary([URem, SRem][one_of(2)], Flags::empty()),
            10 | 11 => binary(And, Flags::empty()),
            12 => binary(Or, Flags::DISJOINT),
            13 => binary(Xor, Flags::empty()),
            index @ 14..21 => {
                let pred = Pred::ALL[Pred::Eq as usize + one_of(10)];
                let same_sign = if index == 14 { Flags::SAME_SIGN } else { Flags::empty() };
                (
                    Op::compare(pred, Type::I1).with_flags(same_sign),
                    operands(&[if index == 15 { WIDE } else { INT }; 2]),
                )
            }
            21 | 22 => plain(Select, INT, Flags::empty(), &[Type::I1, INT, INT]),
            23 | 24 => plain(Select, Type::I1, Flags::empty(), &[Type::I1; 3]),
            25 | 26 => plain([And, Or, Xor][one_of(3)], Type::I1, Flags::empty(), &[Type::I1; 2]),
            27 => plain([ZExt, SExt][one_of(2)], INT, Flags::empty(), &[Type::I1]),
            28 if detail % 3 == 0 => plain(SExt, WIDE, Flags::empty(), &[INT]),
            28 => plain(ZExt, WIDE, Flags::NNEG, &[INT]),
            29 if detail % 3 == 0 => plain(Trunc, INT, wraps, &[WIDE]),
            29 => plain(Trunc, Type::I1, wraps, &[INT]),
            _ => {
                use Intrinsic::*;
                let which =
                    [UMin, UMax, SMin, SMax, UAddSat, USubSat, SAddSat, Abs, Ctlz, Cttz, Ctpop, Fshl, Fshr][one_of(13)];
                let mut args = operands(
                    &[INT; 3][..if which == Ctpop {
                        1
                    } else if matches!(which, Fshl | Fshr) {
                        3
                    } else {
                        2
                    }],
                );
                if matches!(which, Abs | Ctlz | Cttz) {
                    args[1] = Value::bool(picks[1] % 2 == 0);
                }
                let callee = self.module.globals.declare_intrinsic(which, &[INT]);
                args.insert(0, callee.into());
                (Op::call(self.module.globals[callee].value_type, INT), args)
            }
        }
    }

    /// Straight-line code, of which the part from `split` on runs only if a condition holds.
    fn generate(mut self, choices: &[Choice], split: usize) -> Body {
        let mut block = self.body.add_block();
        let leave = Op::new(Opcode::Ret, Type::VOID);
        for (index, &choice) in choices.iter().enumerate() {
            if index == split {
                let (inside, outside) = (self.body.add_block(), self.body.add_block());
                let (first, second) = if choice.1 % 2 == 0 { (inside, outside) } else { (outside, inside) };
                let operands = [self.pick(Type::I1, 1), first.into(), second.into()];
                self.body.append(block, Op::new(Opcode::CondBr, Type::VOID), &operands);
                self.body.append(outside, leave, &[]);
                block = inside;
            }
            let (op, operands) = self.instruction(choice);
            self.values.push(self.body.append(block, op, &operands).into());
        }
        self.body.append(block, leave, &[]);
        self.body
    }
}

fn breaks_flags(op: Op, args: &[ApInt]) -> bool {
    let (a, b) = (&args[0], args.last().unwrap());
    let (unsigned, signed) = match op.opcode {
        Opcode::Add => (a.uadd_overflow(b).1, a.sadd_overflow(b).1),
        Opcode::Sub => (a.usub_overflow(b).1, a.ssub_overflow(b).1),
        Opcode::Mul => (a.umul_overflow(b).1, a.smul_overflow(b).1),
        Opcode::Shl => (a.ushl_overflow(b.limited(WIDTH)).1, a.sshl_overflow(b.limited(WIDTH)).1),
        Opcode::Trunc => {
            (a.active_bits() > op.ty.int_width().unwrap(), a.significant_bits() > op.ty.int_width().unwrap())
        }
        Opcode::LShr | Opcode::AShr => return op.has(Flags::EXACT) && a.trailing_zeros() < b.limited(WIDTH),
        Opcode::UDiv => return op.has(Flags::EXACT) && !a.urem(b).is_zero(),
        Opcode::SDiv => return op.has(Flags::EXACT) && !a.srem(b).is_zero(),
        Opcode::Or => return op.has(Flags::DISJOINT) && a.intersects(b),
        Opcode::ZExt => return op.has(Flags::NNEG) && a.is_negative(),
        Opcode::ICmp => return op.has(Flags::SAME_SIGN) && a.is_negative() != b.is_negative(),
        _ => return false,
    };
    op.has(Flags::NUW) && unsigned || op.has(Flags::NSW) && signed
}

/// The value of each instruction that runs, or `None` if the run is undefined.
fn execute(cx: &Context, body: &Body, params: [Value; 2]) -> Option<(ValueMap<Value>, Vec<Inst>)> {
    let (mut values, mut trace) = (ValueMap::new(body, Value::NONE), Vec::new());
    body.params().zip(params).for_each(|(param, value)| values[param] = value);
    let mut next = body.first_inst(body.entry());
    while let Some(inst) = next.filter(|&inst| body.opcode(inst) != Opcode::Ret) {
        let op = body.op(inst);
        let args: Vec<Value> =
            body.operands(inst).iter().map(|&it| if it.is_local() { values[it] } else { it }).collect();
        if op.opcode == Opcode::CondBr {
            next = body.first_inst(body.block_operand(inst, if args[0].as_bool()? { 1 } else { 2 }));
            continue;
        }
        let mut result = fold(cx, op, &args).unwrap();
        if op.opcode.is_division()
            && cx.is_poison(result)
            && (!cx.is_poison(args[0]) || cx.is_zero(args[1]) || cx.is_poison(args[1]))
        {
            return None;
        }
        if args
            .iter()
            .map(|&arg| cx.as_int(arg))
            .collect::<Option<Vec<_>>>()
            .is_some_and(|ints| breaks_flags(op, &ints))
        {
            result = cx.poison(op.ty);
        }
        values[inst.into()] = result;
        trace.push(inst);
        next = body.next_inst(inst);
    }
    Some((values, trace))
}

fn check(choices: &[Choice], split: usize) {
    let mut module = Module::new();
    let cx = module.globals.cx().clone();
    let ty = cx.function_type(Type::VOID, &[INT, INT], false);
    let id = module.globals.add(Global::new(cx.symbol("f"), ty, GlobalKind::Function(FunctionInfo::default())));
    let generator = Generator {
        module: &module,
        body: Body::new(cx.clone(), &[INT, INT]),
        values: vec![Value::arg(0), Value::arg(1)],
    };
    let body = generator.generate(choices, split);
    let inputs: Vec<Value> = (0..1 << WIDTH).map(|value| cx.int(INT, value)).chain([cx.poison(INT)]).collect();
    let runs: Vec<_> = inputs
        .iter()
        .flat_map(|&a| inputs.iter().map(move |&b| [a, b]))
        .filter_map(|params| execute(&cx, &body, params))
        .collect();
    let show = |value: Value| cx.as_int(value).map_or_else(|| format!("{value:?}"), |int| int.to_string());
    let line = |inst: Inst| {
        let op = body.op(inst);
        let operands: Vec<String> = body.operands(inst).iter().map(|&it| show(it)).collect();
        format!(
            "{inst:?} = {:?} {:?} {:?} {:?} {operands:?}\n",
            op.opcode,
            op.opcode.is_compare().then(|| op.pred()),
            op.intrinsic(),
            op.flags
        )
    };
    for inst in body.all_insts().filter(|&inst| !body.ty(inst).is_void()) {
        let (query, value) =
            (Query::new(module.globals.env(id), &body).with_dom(body.dominators()).at(inst), inst.into());
        let (simpler, bits, range) = (query.simplify_inst(inst), query.known_bits(value), query.range(value));
        let (sign_bits, non_zero, power, never_poison) = (
            query.sign_bits(value),
            query.is_non_zero(value),
            query.is_power_of_two(value, false),
            query.never_poison(value),
        );
        for (values, _) in runs.iter().filter(|run| run.1.contains(&inst)) {
            let require = |holds: bool, what: &str| {
                let inputs = [0, 1].map(|index| show(values[Value::arg(index)]));
                assert!(
                    holds,
                    "{what} of {inst:?} for {inputs:?}, simplified to {:?}, in\n{}",
                    simpler.map(show),
                    body.all_insts().map(line).collect::<String>()
                );
            };
            let Some(actual) = cx.as_int(values[value]) else {
                require(!never_poison, "never_poison");
                continue;
            };
            let refined = simpler.is_none_or(|it| values[value] == if it.is_local() { values[it] } else { it });
            require(refined, "the simplification");
            require(actual.low_u128() & bits.zeros == 0 && !actual.low_u128() & bits.ones == 0, "known_bits");
            require(range.contains(&actual), "range");
            require(actual.sign_bits() >= sign_bits, "sign_bits");
            require(!non_zero || !actual.is_zero(), "is_non_zero");
            require(!power || actual.is_power_of_two(), "is_power_of_two");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn facts_hold_and_simplifications_refine(choices in prop::collection::vec(any::<Choice>(), 4..14), split in 1..16usize) {
        check(&choices, split);
    }
}
