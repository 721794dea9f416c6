//! Tries one form whose shape matches: its flags, types, cost and guard. Then builds its result.

use ferropt_ir::{Flags, Op as IrOp, Opcode, Type, Value};
use ferropt_rules::table::{self, MAX_NODES, Node, NodeBytes, RuleHeader, TypeOf};
use ferropt_rules::{Domain, Kind, Op, flag};
use smallvec::SmallVec;

use super::vocabulary::{self, Spelling};
use super::{FORMS, NODES, RULES};
use crate::driver::{Combiner, Folded};

/// A rule, and the values of its pattern.
pub(super) struct Match {
    nodes: &'static [NodeBytes],
    /// The position of each pattern node.
    positions: &'static [u8],
    /// The type of the matched instruction, whose number of lanes all values share.
    pub shape: Type,
    /// The number of lanes if some constant is no splat, or else 1.
    lanes: usize,
    /// The flags that all pattern nodes with a `?` for them have, and the fast-math flags that all float nodes have.
    shared_flags: u16,
}

impl Match {
    #[inline]
    pub fn node(&self, id: u8) -> Node<'static> {
        Node(&self.nodes[usize::from(id)])
    }

    #[inline]
    pub fn is_matched(&self, id: u8) -> bool {
        usize::from(id) < self.positions.len()
    }
}

/// The values of result nodes: constants once planned, and instructions once built.
type Results = [Option<Value>; MAX_NODES];

impl Combiner<'_> {
    /// The value of a pattern node.
    #[inline]
    pub(super) fn matched(&self, found: &Match, id: u8) -> Value {
        self.scratch.matches.values[usize::from(found.positions[usize::from(id)])]
    }

    #[inline]
    pub(super) fn type_of_node(&self, found: &Match, id: u8) -> Type {
        match found.node(id).ty() {
            TypeOf::Node(witness) => self.ty(self.matched(found, witness)),
            TypeOf::Int { width } => self.cx.with_scalar_type(found.shape, Type::int(width)),
        }
    }

    pub(super) fn try_form(&mut self, form: usize) -> Folded {
        let (index, positions) = FORMS[form..].split_first_chunk().expect("a form starts with a word");
        let rule = RuleHeader::decode(RULES[table::index(*index)]);
        let (nodes, positions) = (&NODES[rule.first_node..], &positions[..rule.pattern_len.into()]);
        let mut found = Match { nodes, positions, shape: self.ty(self.at), lanes: 1, shared_flags: u16::MAX };
        for id in 0..rule.pattern_len {
            self.check_node(&mut found, id, rule.may_expose_poison)?;
        }
        if let Some(guard) = rule.guard {
            (0..found.lanes).try_for_each(|lane| self.holds(&found, guard, lane)?.then_some(()))?;
        }
        let mut results = [None; MAX_NODES];
        let created = self.plan(&found, rule.result, &mut results, &mut 0)?;
        let (dying, surviving) = self.count_dying(&found);
        // A rule may add instructions only where it replaces all that it matched.
        if created > dying && surviving > 0 {
            return None;
        }
        if cfg!(debug_assertions) && std::env::var_os("FERROPT_TRACE_RULES").is_some() {
            eprintln!("{}: {}", self.env.globals.name(self.env.id), super::place_of(table::index(*index)));
        }
        Some(self.build(&found, rule.result, &mut results))
    }

    /// Checks what the tree does not: flags, uses, types and float literals.
    #[inline]
    fn check_node(&self, found: &mut Match, id: u8, may_expose_poison: bool) -> Option<()> {
        let (node, value) = (found.node(id), self.matched(found, id));
        let mut is_fit = !node.single_use() || self.one_use(value);
        match node.kind() {
            Kind::Op(op) if node.flags() | node.optional_flags() != 0 || op.is_float() || op == Op::Select => {
                let flags = vocabulary::read_flags(self.body, value.as_inst()?, op);
                let has_fast_math = takes_fast_math(op, node);
                is_fit &= flags & node.flags() == node.flags();
                found.shared_flags &=
                    flags | !(node.optional_flags() | if has_fast_math { flag::FAST_MATH } else { 0 });
            }
            Kind::Op(_) | Kind::Variable => {}
            kind => {
                if found.shape.is_vector() {
                    let lanes = self.mixed_lanes(value);
                    found.lanes = found.lanes.max(lanes.len());
                    is_fit &= !may_expose_poison || !lanes.iter().any(|&lane| self.cx.is_poison(lane));
                }
                if let Some(literal) = super::evaluate::float_literal(kind) {
                    is_fit &=
                        self.all_lanes(value, |lane| self.float(lane).is_some_and(|lane| lane.is_exactly(literal)));
                }
            }
        }
        if may_expose_poison && node.is_reused() && !node.args().is_empty() {
            let call =
                self.body.def(self.parts(value, Opcode::ExtractValue).map_or(value, |[pair]| pair), Opcode::Call);
            is_fit &= !call.is_some_and(|call| self.query().call_can_create_poison(call));
        }
        if !is_fit {
            return None;
        }
        let ty = self.ty(value);
        let is_in_domain = match node.domain() {
            Domain::Any => true,
            Domain::Int => self.cx.scalar_type(ty).is_int(),
            Domain::Float => self.cx.scalar_type(ty).is_float(),
        };
        (is_in_domain && ty == self.type_of_node(found, id)).then_some(())
    }

    /// How many matched instructions that the result does not use would go, and how many would stay.
    fn count_dying(&self, found: &Match) -> (usize, usize) {
        let (mut dying, mut surviving, mut kept) = (1, 0, 0u64);
        for id in 1..found.positions.len() as u8 {
            let node = found.node(id);
            if node.args().is_empty() || node.is_reused() {
                continue;
            }
            if kept >> id & 1 == 0 && self.body.uses(self.matched(found, id)).nth(node.uses()).is_none() {
                dying += 1;
            } else {
                surviving += 1;
                kept |= node.args().iter().fold(0, |args, arg| args | 1 << arg);
            }
        }
        (dying, surviving)
    }

    /// Computes the constants of the result, checks its casts, and counts its instructions.
    fn plan(&self, found: &Match, id: u8, results: &mut Results, seen: &mut u64) -> Option<usize> {
        let node = found.node(id);
        if std::mem::replace(seen, *seen | 1 << id) >> id & 1 == 1 {
            return Some(0);
        }
        if node.is_constant() {
            let ty = self.type_of_node(found, id);
            let lanes = (0..found.lanes).map(|lane| self.scalar_constant(found, id, lane));
            let lanes: SmallVec<Value, 16> = lanes.collect::<Option<_>>()?;
            results[usize::from(id)] =
                Some(if let [only] = lanes[..] { self.cx.splat(ty, only) } else { self.cx.aggregate(ty, &lanes) });
            return Some(0);
        }
        if found.is_matched(id) {
            results[usize::from(id)] = Some(self.matched(found, id));
            return Some(0);
        }
        let Kind::Op(op) = node.kind() else { unreachable!("the rest is constant") };
        let operands = node.args().iter().try_fold(0, |sum, &arg| Some(sum + self.plan(found, arg, results, seen)?))?;
        let (to, from) = (self.type_of_node(found, id), self.type_of_node(found, node.args()[0]));
        let arg = |index: usize| node.args().get(index).and_then(|&arg| results[usize::from(arg)]);
        let is_free = (0..node.args().len()).all(|index| arg(index).is_some_and(Value::is_const))
            || match op {
                Op::ZExt | Op::SExt | Op::Trunc | Op::ZCast | Op::SCast | Op::FpExt | Op::FpTrunc => to == from,
                Op::Xor => {
                    arg(1).is_some_and(|ones| self.cx.is_all_ones(ones))
                        && arg(0).is_some_and(|x| self.is_invertible(x))
                }
                Op::Freeze => arg(0).is_some_and(|value| self.query().never_undef_or_poison(value)),
                _ => false,
            };
        self.is_valid(op, from, to).then_some(operands + usize::from(!is_free))
    }

    /// Whether the operation exists for these types. A cast to the same type is no instruction.
    pub(super) fn is_valid(&self, op: Op, from: Type, to: Type) -> bool {
        let bits = |ty| self.cx.size_in_bits(self.cx.scalar_type(ty));
        match op {
            Op::ZExt | Op::SExt | Op::FpExt => from == to || bits(from) < bits(to),
            Op::Trunc | Op::FpTrunc => from == to || bits(from) > bits(to),
            Op::Bswap => bits(to).is_some_and(|bits| bits % 16 == 0),
            Op::UCmp | Op::SCmp => bits(to) > Some(1),
            _ => true,
        }
    }

    fn build(&mut self, found: &Match, id: u8, results: &mut Results) -> Value {
        if let Some(value) = results[usize::from(id)] {
            return value;
        }
        let node = found.node(id);
        let Kind::Op(op) = node.kind() else { unreachable!("planning has computed the rest") };
        let mut args: SmallVec<Value, 4> = node.args().iter().map(|&arg| self.build(found, arg, results)).collect();
        let inherited = node.optional_flags()
            | if takes_fast_math(op, node) && self.has_float_source(found) { flag::FAST_MATH } else { 0 };
        let bits = node.flags() | inherited & found.shared_flags;
        let (ty, mut flags) = (self.type_of_node(found, id), vocabulary::write_flags(bits));
        let value = match vocabulary::spelling(op) {
            Spelling::Plain(opcode) if opcode.is_cast() && self.ty(args[0]) == ty => args[0],
            Spelling::Plain(Opcode::Xor) if self.cx.is_all_ones(args[1]) && found.is_matched(node.args()[0]) => {
                self.complement(args[0])
            }
            Spelling::Plain(opcode) => self.make(IrOp::new(opcode, ty).with_flags(flags), &args),
            Spelling::Compare(pred) => self.make(IrOp::compare(pred, ty).with_flags(flags), &args),
            Spelling::Call(intrinsic) => {
                if let Some(bit) = vocabulary::flag_argument(op) {
                    args.push(Value::bool(bits & bit != 0));
                    flags = Flags::empty();
                }
                let overloads = [ty, self.ty(args[0])];
                self.intrinsic(
                    intrinsic,
                    &overloads[..1 + usize::from(matches!(op, Op::UCmp | Op::SCmp))],
                    flags,
                    &args,
                )
            }
            Spelling::Overflow(intrinsic) => {
                let pair = self.simple_intrinsic(intrinsic, &args);
                self.make(IrOp::new(Opcode::ExtractValue, ty), &[pair, self.cx.int(Type::I32, 1)])
            }
            Spelling::None => self.resize(args[0], ty, op == Op::SCast),
        };
        *results[usize::from(id)].insert(value)
    }

    /// Whether any matched instruction could have had fast-math flags.
    fn has_float_source(&self, found: &Match) -> bool {
        let mut nodes = (0..found.positions.len() as u8).map(|id| found.node(id));
        nodes.any(|node| matches!(node.kind(), Kind::Op(op) if takes_fast_math(op, node)))
    }
}

fn takes_fast_math(op: Op, node: Node) -> bool {
    match op {
        Op::Select => node.domain() == Domain::Float,
        Op::SiToFp | Op::UiToFp | Op::FpToSi | Op::FpToUi => false,
        _ => op.is_float(),
    }
}
