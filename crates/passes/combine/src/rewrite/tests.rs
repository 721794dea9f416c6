//! Runs the whole pass on instances of every pattern, and compares the results on sample inputs.
//!
//! The prover shows that a rule is right. This shows that the matcher applies it as written, that the folds in Rust
//! agree on such code, and that no rewrites undo each other. It is also the only check of the float rules.

use fastrand::Rng;
use ferropt_ir::float::{ApFloat, FloatClass};
use ferropt_ir::{
    Body, Context, DebugLoc, Env, Flags, FunctionInfo, Global, GlobalKind, Module, Op as IrOp, Opcode, Type, Value,
    ValueMap,
};
use ferropt_rules::table::{Node, RuleHeader, TypeOf};
use ferropt_rules::{Domain, Kind, Op, flag};

use super::evaluate::{breaks_flags, float_literal};
use super::vocabulary::{self, Spelling};
use super::{NODES, RULES, place_of};
use crate::driver::{Combiner, Start};

const INSTANCES: u64 = 12;
const INPUTS: usize = 24;

/// Small numbers, masks and extremes, which guards ask for.
fn sample(cx: &Context, ty: Type, rng: &mut Rng) -> Value {
    let Some(width) = ty.int_width() else {
        let values = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0, 1e10, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        return cx.float_from_f64(ty, values[rng.usize(..values.len())]);
    };
    let bit = 1i64 << rng.u32(..width);
    let values = [rng.i64(-2..=3), rng.i64(0..=width.into()), bit, bit - 1, -bit, !bit, rng.i64(..)];
    cx.int(ty, values[rng.usize(..values.len())])
}

struct Instance<'a> {
    env: Env<'a>,
    body: Body,
    nodes: &'static [[u8; 12]],
    types: Vec<Type>,
    values: Vec<Option<Value>>,
    rng: Rng,
}

impl Instance<'_> {
    /// `None` if the widths that were picked do not fit the casts.
    fn build(&mut self, id: usize) -> Option<Value> {
        if let Some(value) = self.values[id] {
            return Some(value);
        }
        let (cx, node, ty) = (self.env.cx, Node(&self.nodes[id]), self.types[id]);
        let width = ty.int_width().unwrap_or(1);
        let value = match node.kind() {
            Kind::Variable => self.body.add_param(ty),
            Kind::Constant => sample(cx, ty, &mut self.rng),
            Kind::Int(literal) => cx.int(ty, literal.into()),
            Kind::SignedMin => cx.int(ty, 1 << (width - 1)),
            Kind::SignedMax => cx.int(ty, (1 << (width - 1)) - 1),
            Kind::Op(op) => {
                let args = node.args().iter().map(|&arg| self.build(arg.into())).collect::<Option<_>>()?;
                let optional = if self.rng.bool() { node.optional_flags() } else { 0 };
                self.operation(op, node.flags() | optional, ty, args)?
            }
            kind => cx.float_from_f64(ty, float_literal(kind)?),
        };
        Some(*self.values[id].insert(value))
    }

    fn operation(&mut self, op: Op, bits: u16, ty: Type, mut args: Vec<Value>) -> Option<Value> {
        let (cx, from, flags) = (self.env.cx, self.body.ty(args[0]), vocabulary::write_flags(bits));
        let (from_bits, to_bits) = (cx.size_in_bits(from), cx.size_in_bits(ty));
        let is_valid = match op {
            Op::ZExt | Op::SExt | Op::FpExt => from_bits < to_bits,
            Op::Trunc | Op::FpTrunc => from_bits > to_bits,
            Op::Bswap => ty == Type::I16,
            _ => true,
        };
        let entry = self.body.blocks().next().filter(|_| is_valid)?;
        let mut builder = self.body.at_end(entry, DebugLoc::default());
        Some(match vocabulary::spelling(op) {
            Spelling::Plain(opcode) => builder.value(IrOp::new(opcode, ty).with_flags(flags), &args),
            Spelling::Compare(pred) => builder.value(IrOp::compare(pred, ty).with_flags(flags), &args),
            Spelling::Call(intrinsic) => {
                args.extend(vocabulary::flag_argument(op).map(|bit| Value::bool(bits & bit != 0)));
                let overloads = &[ty, from][..1 + usize::from(matches!(op, Op::UCmp | Op::SCmp))];
                let call = builder.intrinsic(self.env.globals, intrinsic, overloads, &args);
                builder.body.set_flags(call, flags & Flags::FAST);
                call.into()
            }
            Spelling::Overflow(intrinsic) => {
                let pair = builder.intrinsic(self.env.globals, intrinsic, &[from], &args);
                builder.extract_value(pair.into(), 1)
            }
            Spelling::None => unreachable!("no pattern holds {op:?}"),
        })
    }
}

fn instance(env: Env, rule: RuleHeader, seed: u64) -> Option<Body> {
    let (mut rng, nodes) = (Rng::with_seed(seed), &NODES[rule.first_node..][..rule.pattern_len.into()]);
    let mut types: Vec<Type> = Vec::new();
    for node in nodes.iter().map(Node) {
        types.push(match node.ty() {
            TypeOf::Int { width } => Type::int(width),
            TypeOf::Node(witness) if usize::from(witness) < types.len() => types[usize::from(witness)],
            _ if node.domain() == Domain::Float => [Type::FLOAT, Type::DOUBLE][rng.usize(..2)],
            _ => Type::int([4, 4, 8, 8, 16][rng.usize(..5)]),
        });
    }
    let mut body = Body::new(env.globals.cx().clone(), &[]);
    let entry = body.add_block();
    let mut instance = Instance { env, body, nodes, types, values: vec![None; nodes.len()], rng };
    let root = instance.build(0)?;
    instance.body.at_end(entry, DebugLoc::default()).ret(Some(root));
    Some(instance.body)
}

/// Whether a flag of the operation, which gave `result`, does not hold.
fn is_flag_broken(cx: &Context, op: IrOp, operands: &[Value], result: Value) -> bool {
    let has_class = |class| {
        operands
            .iter()
            .chain([&result])
            .any(|&value| cx.as_ap_float(value).is_some_and(|value| value.class().intersects(class)))
    };
    if op.has(Flags::NNAN) && has_class(FloatClass::NAN) || op.has(Flags::NINF) && has_class(FloatClass::INF) {
        return true;
    }
    let (Some(a), b) = (cx.as_int(operands[0]), operands.get(1).and_then(|&b| cx.as_int(b))) else { return false };
    let (width, bit) = (op.ty.int_width().unwrap_or(0), |flags, bit| if op.has(flags) { bit } else { 0 });
    match (op.opcode, b) {
        (Opcode::Trunc, _) => {
            op.has(Flags::NUW) && a.active_bits() > width || op.has(Flags::NSW) && a.significant_bits() > width
        }
        (Opcode::ICmp, Some(b)) => op.has(Flags::SAME_SIGN) && a.is_negative() != b.is_negative(),
        (opcode, Some(b)) if opcode.is_int_binary() => {
            !op.flags.is_empty()
                && breaks_flags(opcode, bit(Flags::NUW, flag::NUW) | bit(Flags::NSW, flag::NSW), &a, &b)
        }
        _ => op.has(Flags::NNEG) && a.is_negative(),
    }
}

/// What a function of one block returns; `None` for undefined behaviour, and where the constant folder gives up.
fn evaluate(env: Env, body: &Body, inputs: &[Value]) -> Option<Value> {
    let (cx, mut values) = (env.cx, ValueMap::new(body, Value::NONE));
    body.params().zip(inputs).for_each(|(param, &input)| values[param] = input);
    for inst in body.all_insts() {
        let (op, known) =
            (body.op(inst), |&operand: &Value| if operand.is_local() { values[operand] } else { operand });
        let operands: Vec<Value> = body.operands(inst).iter().map(known).collect();
        let result = match op.opcode {
            Opcode::Ret => return Some(operands[0]),
            Opcode::Freeze if cx.is_poison(operands[0]) => cx.int(op.ty, 1),
            _ => ferropt_ir::fold::fold(cx, op, &operands)?,
        };
        if op.opcode.is_division()
            && cx.is_poison(result)
            && (!cx.is_poison(operands[0]) || cx.as_int(operands[1]).is_none_or(|by| by.is_zero()))
        {
            return None;
        }
        let checked = if op.opcode == Opcode::Select { &[result][..] } else { &operands };
        values[inst.into()] =
            if !cx.is_poison(result) && is_flag_broken(cx, op, checked, result) { cx.poison(op.ty) } else { result };
    }
    None
}

#[test]
fn instances_of_every_pattern_keep_their_value() {
    let mut module = Module::new();
    let cx = module.globals.cx().clone();
    let header = Global::new(
        cx.symbol("f"),
        cx.function_type(Type::VOID, &[], false),
        GlobalKind::Function(FunctionInfo::default()),
    );
    let id = module.globals.add(header);
    let (env, mut faults, mut changed) = (module.globals.env(id), Vec::new(), 0);
    for (index, seed) in
        (0..RULES.len()).flat_map(|index| (0..INSTANCES).map(move |seed| (index, seed * 10_000 + index as u64)))
    {
        let Some(before) = instance(env, RuleHeader::decode(RULES[index]), seed) else { continue };
        let (mut after, mut rng) = (before.clone(), Rng::with_seed(seed));
        let outcome = Combiner::iterate(&mut after, env, Start::Everything, false);
        let mut report = |what: String| faults.push(format!("{} (seed {seed}): {what}", place_of(index)));
        if outcome.ran_out_of_fuel {
            report("the rewrites never end".into());
        }
        let allowed = before.all_insts().fold(Flags::empty(), |flags, inst| flags | before.flags(inst));
        if !outcome.changed || allowed.intersects(Flags::REASSOC | Flags::ARCP) {
            continue;
        }
        changed += 1;
        for _ in 0..INPUTS {
            let inputs: Vec<Value> = before.params().map(|param| sample(&cx, before.ty(param), &mut rng)).collect();
            let Some(old) = evaluate(env, &before, &inputs).filter(|&old| !cx.is_poison(old)) else { continue };
            let new = evaluate(env, &after, &inputs);
            let are_alike = |(a, b): (ApFloat, ApFloat)| {
                a.is_nan() && b.is_nan() || allowed.contains(Flags::NSZ) && a.is_zero() && b.is_zero()
            };
            if new != Some(old)
                && !cx.as_ap_float(old).zip(new.and_then(|new| cx.as_ap_float(new))).is_some_and(are_alike)
            {
                let show = |value: Value| {
                    cx.as_ap_float(value).map_or(format!("{:?}", cx.as_int(value)), |float| float.to_f64().to_string())
                };
                report(format!(
                    "{:?} gives {:?}, not {}",
                    inputs.iter().map(|&input| show(input)).collect::<Vec<_>>(),
                    new.map(show),
                    show(old)
                ));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(changed > RULES.len(), "only {changed} instances changed");
}
