//! The meaning of integer rules, as SMT-LIB queries that are satisfiable only by a counterexample.
//!
//! A result refines its pattern if, whenever the guard holds and the pattern has no undefined
//! behaviour, the result has none either and, unless the pattern is poison, has the same value.
//!
//! Each use of an `undef` may see another value. So every use of a variable in the result gets a
//! value of its own, and the pattern has to account for the outcome with some choice among those.

use std::fmt::Write;

use crate::op::{Fact, Op, flag};
use crate::rule::{Kind, NodeId, Rule};

/// A bit vector, whether it is poison, and whether computing it is undefined behaviour.
#[derive(Clone)]
struct Term {
    value: String,
    poison: String,
    undefined: String,
}

pub(crate) struct Query {
    /// Declarations, and assertions of the guard.
    pub setup: String,
    /// Asserts that the pattern can have a value at all.
    pub applies: String,
    /// Asserts that the result does not refine the pattern.
    pub fails: String,
    /// What to show of a counterexample: terms and their labels.
    pub shown: Vec<(String, String)>,
    /// The unknown that is best fixed to make the query easier, and its width.
    pub pivot: Option<(String, u32)>,
}

struct Encoder<'a> {
    rule: &'a Rule,
    widths: &'a [u32],
    text: String,
    fresh: usize,
    /// For each variable, the values that its uses may see.
    choices: Vec<usize>,
    /// Picks the value for the next use of a variable: a number in mixed radix.
    picks: Picks,
    /// Constants and freezes, which are the same at each use.
    fixed: Vec<Option<Term>>,
    /// Matched instructions that the result reuses, with any flags that the pattern does not mention. On the
    /// others, those only make the pattern more poisonous.
    promising: Vec<NodeId>,
}

enum Picks {
    /// Every use takes the next value of its variable.
    Distinct(Vec<usize>),
    /// Every use takes the next digit.
    Digits(usize),
}

fn number(value: i128, width: u32) -> String {
    format!("(_ bv{} {width})", value as u128 & u128::MAX >> (128 - width))
}

fn any<'a>(terms: impl IntoIterator<Item = &'a String>) -> String {
    let terms: Vec<&str> = terms.into_iter().map(String::as_str).filter(|&term| term != "false").collect();
    match terms[..] {
        [] => "false".into(),
        [term] => term.into(),
        _ => format!("(or {})", terms.join(" ")),
    }
}

fn bit(condition: String) -> String {
    format!("(ite {condition} #b1 #b0)")
}

fn resize(value: &str, extension: &str, from: u32, to: u32) -> String {
    match to.checked_sub(from) {
        Some(extra) => format!("((_ {extension}_extend {extra}) {value})"),
        None => format!("((_ extract {} 0) {value})", to - 1),
    }
}

fn overflows(op: &str, extension: &str, a: &str, b: &str, width: u32) -> String {
    let wide = |value: &str| resize(value, extension, width, if op == "bvmul" { 2 * width } else { width + 1 });
    format!("(distinct ({op} {} {}) {})", wide(a), wide(b), wide(&format!("({op} {a} {b})")))
}

/// The value of an operation on values of width `w`, giving one of width `to`.
fn value_of(op: Op, [a, b, c]: [&str; 3], w: u32, to: u32) -> String {
    let binary = |name: &str| format!("({name} {a} {b})");
    let choose = |name: &str| format!("(ite ({name} {a} {b}) {a} {b})");
    let n = |value: i128| number(value, to);
    let bit_at = |index: u32| format!("((_ extract {index} {index}) {a})");
    let concat = |parts: Vec<String>| parts.into_iter().reduce(|x, y| format!("(concat {x} {y})")).unwrap_or_default();
    let count_zeros = |index: &dyn Fn(u32) -> u32| {
        let counts = (0..w).rev();
        counts.fold(n(w.into()), |rest, i| format!("(ite (= {} #b1) {} {rest})", bit_at(index(i)), n(i.into())))
    };
    let saturate = |name: &str, extension: &str, limit: String| {
        format!("(ite {} {limit} ({name} {a} {b}))", overflows(name, extension, a, b, w))
    };
    let signed_limit = || format!("(ite (bvslt {a} {}) {} {})", n(0), n(1 << (w - 1)), n((1 << (w - 1)) - 1));
    let three_way = |less: &str| format!("(ite ({less} {a} {b}) {} (ite (= {a} {b}) {} {}))", n(-1), n(0), n(1));
    let amount = || format!("((_ zero_extend {w}) (bvurem {c} {}))", n(w.into()));
    match op {
        Op::Add => binary("bvadd"),
        Op::Sub => binary("bvsub"),
        Op::Mul => binary("bvmul"),
        Op::UDiv => binary("bvudiv"),
        Op::SDiv => binary("bvsdiv"),
        Op::URem => binary("bvurem"),
        Op::SRem => binary("bvsrem"),
        Op::Shl => binary("bvshl"),
        Op::LShr => binary("bvlshr"),
        Op::AShr => binary("bvashr"),
        Op::And => binary("bvand"),
        Op::Or => binary("bvor"),
        Op::Xor => binary("bvxor"),
        Op::Eq => bit(binary("=")),
        Op::Ne => bit(binary("distinct")),
        Op::Ult => bit(binary("bvult")),
        Op::Ule => bit(binary("bvule")),
        Op::Ugt => bit(binary("bvugt")),
        Op::Uge => bit(binary("bvuge")),
        Op::Slt => bit(binary("bvslt")),
        Op::Sle => bit(binary("bvsle")),
        Op::Sgt => bit(binary("bvsgt")),
        Op::Sge => bit(binary("bvsge")),
        Op::Select => format!("(ite (= {a} #b1) {b} {c})"),
        Op::ZExt | Op::Trunc | Op::ZCast => resize(a, "zero", w, to),
        Op::SExt | Op::SCast => resize(a, "sign", w, to),
        Op::UMin => choose("bvult"),
        Op::UMax => choose("bvugt"),
        Op::SMin => choose("bvslt"),
        Op::SMax => choose("bvsgt"),
        Op::Abs => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", n(0)),
        Op::Ctpop => (0..w).fold(n(0), |sum, i| format!("(bvadd {sum} {})", resize(&bit_at(i), "zero", 1, w))),
        Op::Ctlz => count_zeros(&|i| w - 1 - i),
        Op::Cttz | Op::Log2 => count_zeros(&|i| i),
        Op::Bswap => concat((0..w / 8).map(|i| format!("((_ extract {} {}) {a})", 8 * i + 7, 8 * i)).collect()),
        Op::BitReverse => concat((0..w).map(bit_at).collect()),
        Op::Fshl => format!("((_ extract {} {w}) (bvshl (concat {a} {b}) {}))", 2 * w - 1, amount()),
        Op::Fshr => format!("((_ extract {} 0) (bvlshr (concat {a} {b}) {}))", w - 1, amount()),
        Op::UAddSat => saturate("bvadd", "zero", n(-1)),
        Op::USubSat => saturate("bvsub", "zero", n(0)),
        Op::SAddSat => saturate("bvadd", "sign", signed_limit()),
        Op::SSubSat => saturate("bvsub", "sign", signed_limit()),
        Op::UCmp => three_way("bvult"),
        Op::SCmp => three_way("bvslt"),
        Op::UAddOverflows => bit(overflows("bvadd", "zero", a, b, w)),
        Op::SAddOverflows => bit(overflows("bvadd", "sign", a, b, w)),
        Op::USubOverflows => bit(overflows("bvsub", "zero", a, b, w)),
        Op::SSubOverflows => bit(overflows("bvsub", "sign", a, b, w)),
        Op::UMulOverflows => bit(overflows("bvmul", "zero", a, b, w)),
        Op::SMulOverflows => bit(overflows("bvmul", "sign", a, b, w)),
        Op::Mask => format!("(bvnot (bvshl {} {a}))", n(-1)),
        _ => unreachable!("{op:?} is not an integer operation"),
    }
}

/// When the operation, whose value is `r`, is poison because it has the flag `bit`.
fn violation(op: Op, bit: u16, [a, b, _]: [&str; 3], r: &str, w: u32, to: u32) -> String {
    let (zero, min) = (number(0, w), number(1 << (w - 1), w));
    let (extension, shift) = if bit == flag::NUW { ("zero", "bvlshr") } else { ("sign", "bvashr") };
    match op {
        Op::Add => overflows("bvadd", extension, a, b, w),
        Op::Sub => overflows("bvsub", extension, a, b, w),
        Op::Mul => overflows("bvmul", extension, a, b, w),
        Op::Shl => format!("(distinct ({shift} {r} {b}) {a})"),
        Op::LShr | Op::AShr => format!("(distinct (bvshl {r} {b}) {a})"),
        Op::UDiv => format!("(distinct (bvurem {a} {b}) {zero})"),
        Op::SDiv => format!("(distinct (bvsrem {a} {b}) {zero})"),
        Op::Or => format!("(distinct (bvand {a} {b}) {zero})"),
        Op::Trunc => format!("(distinct {} {a})", resize(r, extension, to, w)),
        // Between equal widths there is no instruction to carry the flag.
        Op::ZExt if w == to => "false".into(),
        Op::ZExt => format!("(bvslt {a} {zero})"),
        Op::Abs => format!("(= {a} {min})"),
        Op::Ctlz | Op::Cttz => format!("(= {a} {zero})"),
        Op::Select => "false".into(),
        _ => format!("(bvslt (bvxor {a} {b}) {zero})"),
    }
}

fn is_power_of_two_or_zero(a: &str, w: u32) -> String {
    format!("(= (bvand {a} (bvsub {a} {})) {})", number(1, w), number(0, w))
}

impl Encoder<'_> {
    fn width(&self, id: NodeId) -> u32 {
        self.widths[self.rule.nodes[id].ty]
    }

    fn sort(width: Option<u32>) -> String {
        width.map_or("Bool".into(), |width| format!("(_ BitVec {width})"))
    }

    fn declare(&mut self, name: String, width: Option<u32>) -> String {
        let _ = writeln!(self.text, "(declare-const {name} {})", Self::sort(width));
        name
    }

    fn unknown(&mut self, width: Option<u32>) -> String {
        self.fresh += 1;
        self.declare(format!("t{}", self.fresh), width)
    }

    fn define(&mut self, term: String, width: Option<u32>) -> String {
        if !term.starts_with('(') {
            return term;
        }
        self.fresh += 1;
        let _ = writeln!(self.text, "(define-fun t{} () {} {term})", self.fresh, Self::sort(width));
        format!("t{}", self.fresh)
    }

    /// How many times evaluating `id` reads each variable.
    fn count_uses(&self, id: NodeId, counts: &mut [usize], frozen: &mut Vec<NodeId>) {
        let node = &self.rule.nodes[id];
        counts[id] += usize::from(node.kind == Kind::Variable);
        if !node.is_constant && !frozen.contains(&id) {
            frozen.extend((node.kind == Kind::Op(Op::Freeze)).then_some(id));
            node.args.iter().for_each(|&arg| self.count_uses(arg, counts, frozen));
        }
    }

    /// The terms for `ids` under every way to pick values for the variables that they read.
    fn every_choice(&mut self, ids: &[NodeId]) -> Vec<Vec<Term>> {
        let mut counts = vec![0; self.rule.nodes.len()];
        ids.iter().for_each(|&id| self.count_uses(id, &mut counts, &mut Vec::new()));
        let ways: usize = self.choices.iter().zip(counts).map(|(choices, uses)| choices.pow(uses as u32)).product();
        let outer = std::mem::replace(&mut self.picks, Picks::Digits(0));
        let terms = (0..ways).map(|way| {
            self.picks = Picks::Digits(way);
            ids.iter().map(|&id| self.term(id)).collect()
        });
        let terms = terms.collect();
        self.picks = outer;
        terms
    }

    fn term(&mut self, id: NodeId) -> Term {
        if let Some(term) = &self.fixed[id] {
            return term.clone();
        }
        let (node, w) = (&self.rule.nodes[id], self.width(id));
        let plain = |value| Term { value, poison: "false".into(), undefined: "false".into() };
        let term = match node.kind {
            Kind::Variable => {
                let pick = match &mut self.picks {
                    Picks::Distinct(next) => {
                        next[id] += 1;
                        next[id] - 1
                    }
                    Picks::Digits(rest) => std::mem::replace(rest, *rest / self.choices[id]) % self.choices[id],
                };
                Term { poison: format!("p{id}"), ..plain(format!("v{id}_{pick}")) }
            }
            Kind::Constant => plain(format!("v{id}_0")),
            Kind::Int(value) => plain(number(value.into(), w)),
            Kind::SignedMin => plain(number(1 << (w - 1), w)),
            Kind::SignedMax => plain(number((1 << (w - 1)) - 1, w)),
            Kind::Width => {
                let width = node.args.first().map_or(w, |&arg| self.width(arg));
                Term { poison: (width.ilog2() >= w).to_string(), ..plain(number(width.into(), w)) }
            }
            Kind::Fact(fact) => self.fact(fact, &node.args),
            Kind::Op(op) => self.operation(id, op),
            Kind::Quarters(_) | Kind::Infinity => unreachable!("float rules are not proved"),
        };
        if node.is_constant || node.kind == Kind::Op(Op::Freeze) {
            self.fixed[id] = Some(term.clone());
        }
        term
    }

    fn operation(&mut self, id: NodeId, op: Op) -> Term {
        let rule = self.rule;
        let node = &rule.nodes[id];
        let args: Vec<Term> = node.args.iter().map(|&arg| self.term(arg)).collect();
        let values: [&str; 3] = std::array::from_fn(|index| args.get(index).map_or("", |arg| &arg.value));
        let ([a, b, _], w, to) = (values, self.width(node.args[0]), self.width(id));
        let mut undefined: Vec<String> = args.iter().map(|arg| arg.undefined.clone()).collect();
        if op == Op::Freeze {
            let value = format!("(ite {} {} {a})", args[0].poison, self.unknown(Some(w)));
            return Term { value: self.define(value, Some(w)), poison: "false".into(), undefined: any(&undefined) };
        }
        let value = self.define(value_of(op, values, w, to), Some(to));
        let mut poison: Vec<String> = args.iter().map(|arg| arg.poison.clone()).collect();
        let (zero, width) = (number(0, w), number(w.into(), w));
        match op {
            Op::Select => poison = vec![poison[0].clone(), format!("(ite (= {a} #b1) {} {})", poison[1], poison[2])],
            Op::Shl | Op::LShr | Op::AShr => poison.push(format!("(bvuge {b} {width})")),
            Op::Mask => poison.push(format!("(bvugt {a} {width})")),
            Op::Log2 => poison.push(format!("(or (= {a} {zero}) (not {}))", is_power_of_two_or_zero(a, w))),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => {
                // A constant that cannot be computed only keeps the rule from firing.
                let traps = if node.is_constant { &mut poison } else { &mut undefined };
                traps.push(format!("(or {} (= {b} {zero}))", args[1].poison));
                if matches!(op, Op::SDiv | Op::SRem) {
                    let (min, minus_one) = (number(1 << (w - 1), w), number(-1, w));
                    traps.push(format!("(and (or {} (= {a} {min})) (= {b} {minus_one}))", args[0].poison));
                }
            }
            _ => {}
        }
        for bit in (0..16).map(|index| 1 << index).filter(|bit| (node.flags | node.optional_flags) & bit != 0) {
            let violated = violation(op, bit, values, &value, w, to);
            poison.push(if node.flags & bit != 0 { violated } else { format!("(and f{bit} {violated})") });
        }
        poison.extend(self.promising.contains(&id).then(|| format!("broken{id}")));
        Term { value, poison: self.define(any(&poison), None), undefined: self.define(any(&undefined), None) }
    }

    fn fact(&mut self, fact: Fact, args: &[NodeId]) -> Term {
        let w = self.width(args[0]);
        let (zero, is_exact) = (number(0, w), args.iter().all(|&arg| self.rule.nodes[arg].is_constant));
        let ways = self.every_choice(args);
        let holds = |terms: &[Term]| {
            let (a, b) = (&terms[0].value, &terms[terms.len() - 1].value);
            match fact {
                Fact::Defined | Fact::NotPoison => format!("(not {})", terms[0].poison),
                Fact::NoUndef => format!("(= {a} {})", ways[0][0].value),
                Fact::Known => format!("(= {a} #b1)"),
                Fact::NonNegative => format!("(bvsge {a} {zero})"),
                Fact::Negative => format!("(bvslt {a} {zero})"),
                Fact::NonZero => format!("(distinct {a} {zero})"),
                Fact::PowerOfTwo => format!("(and (distinct {a} {zero}) {})", is_power_of_two_or_zero(a, w)),
                Fact::PowerOfTwoOrZero => is_power_of_two_or_zero(a, w),
                Fact::Disjoint => format!("(= (bvand {a} {b}) {zero})"),
                Fact::SignBits => {
                    let shift = format!("(bvsub {b} {})", number(1, w));
                    let fits = format!(
                        "(and (bvule {b} {}) (= (bvashr (bvshl {a} {shift}) {shift}) {a}))",
                        number(w.into(), w)
                    );
                    format!("(or (= {b} {zero}) {fits})")
                }
                Fact::Normal
                | Fact::OneUse
                | Fact::IsConstant
                | Fact::IsVector
                | Fact::IsBoolean
                | Fact::Invertible
                | Fact::Retype => "true".into(),
            }
        };
        let is_about_poison = matches!(fact, Fact::Defined | Fact::NotPoison);
        let poison_of = |terms: &[Term], constant: bool| {
            let chosen = terms.iter().zip(args).filter(|&(_, &arg)| self.rule.nodes[arg].is_constant == constant);
            if is_about_poison { "false".into() } else { any(chosen.map(|(term, _)| &term.poison)) }
        };
        let poison = poison_of(&ways[0], true);
        let claims: Vec<String> =
            ways.iter().map(|terms| format!("(or {} {})", poison_of(terms, false), holds(terms))).collect();
        let only_judges = fact as u8 >= Fact::OneUse as u8;
        let answered = if is_exact && !only_judges { "true".into() } else { self.unknown(None) };
        Term { value: bit(format!("(and {answered} {})", claims.join(" "))), poison, undefined: "false".into() }
    }
}

/// The query for `rule` with the given width for each of its types.
pub(crate) fn query(rule: &Rule, widths: &[u32]) -> Query {
    let count = rule.nodes.len();
    let picks = Picks::Distinct(vec![0; count]);
    let mut encoder = Encoder {
        rule,
        widths,
        text: String::new(),
        fresh: 0,
        choices: Vec::new(),
        picks,
        fixed: vec![None; count],
        promising: Vec::new(),
    };
    let mut uses = vec![0; count];
    encoder.count_uses(rule.result, &mut uses, &mut Vec::new());
    encoder.choices = uses.iter().map(|&uses| uses.max(1)).collect();

    let mut shown = Vec::new();
    for (id, node) in
        rule.nodes.iter().enumerate().filter(|(_, node)| matches!(node.kind, Kind::Variable | Kind::Constant))
    {
        let name = rule.names.iter().find(|(_, node)| *node == id).map_or("_", |(name, _)| name);
        for pick in 0..encoder.choices[id] {
            let label = if pick == 0 { name.into() } else { format!("{name} (undef, at another use)") };
            shown.push((encoder.declare(format!("v{id}_{pick}"), Some(widths[node.ty])), label));
        }
        if node.kind == Kind::Variable {
            shown.push((encoder.declare(format!("p{id}"), None), format!("{name} is poison")));
        }
    }
    let in_result = rule.reachable(rule.result);
    for (id, node) in rule.nodes[..rule.pattern_len].iter().enumerate() {
        let may_have_more = matches!(node.kind, Kind::Op(op) if op.allowed_flags() & !node.flags != 0);
        if in_result[id] && !node.is_constant && may_have_more {
            encoder.promising.push(id);
            shown.push((encoder.declare(format!("broken{id}"), None), "a flag makes a reused part poison".into()));
        }
    }
    let optional = rule.nodes.iter().fold(0, |all, node| all | node.optional_flags);
    for (index, name) in flag::NAMES.iter().enumerate().filter(|(index, _)| optional >> index & 1 == 1) {
        shown.push((encoder.declare(format!("f{}", 1 << index), None), format!("with {name}")));
    }

    let mut assumed = Vec::new();
    if let Some(guard) = rule.guard {
        let guard = encoder.term(guard);
        assumed.push(format!("(= {} #b1) (not {})", guard.value, guard.poison));
    }
    // The matcher gives up on a result with a constant that it cannot compute.
    let users = rule.nodes.iter().enumerate().filter(|(id, node)| in_result[*id] && !node.is_constant);
    for id in users.flat_map(|(_, node)| node.args.iter().copied()).chain([rule.result]) {
        if rule.nodes[id].is_constant {
            assumed.push(format!("(not {})", encoder.term(id).poison));
        }
    }
    let new = encoder.term(rule.result);
    let old: Vec<Term> = encoder.every_choice(&[0]).into_iter().flatten().collect();
    let refines = old.iter().map(|old| {
        let same = format!("(and (not {}) (= {} {}))", new.poison, old.value, new.value);
        format!("(or {} (and (not {}) (or {} {same})))", old.undefined, new.undefined, old.poison)
    });
    let fails = format!("(assert (not {}))\n", any(&refines.collect::<Vec<_>>()));
    shown.extend([(old[0].value.clone(), "pattern".into()), (new.value, "result".into())]);
    shown.extend([(new.poison, "result is poison".into()), (new.undefined, "result is undefined".into())]);
    let products = |id| {
        rule.nodes
            .iter()
            .filter(|node| {
                matches!(node.kind, Kind::Op(Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem))
                    && node.args.contains(&id)
            })
            .count()
    };
    let pivot = (0..count)
        .filter(|&id| matches!(rule.nodes[id].kind, Kind::Variable | Kind::Constant))
        .max_by_key(|&id| products(id));
    Query {
        setup: format!("{}(assert (and true {}))\n", encoder.text, assumed.join(" ")),
        applies: format!("(assert (not (or {} {})))\n", old[0].undefined, old[0].poison),
        fails,
        shown,
        pivot: pivot.map(|id| (format!("v{id}_0"), widths[rule.nodes[id].ty])),
    }
}
