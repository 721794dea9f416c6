//! Values. Poison is made on purpose, but only where a `select` then passes it over.

use super::{Function, Ty};

pub const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Function<'_> {
    pub(super) fn constant(&mut self, ty: Ty) -> String {
        let power = 1i128 << self.rng.u32(..ty.bits.min(127));
        let sign = 1i128.wrapping_shl(ty.bits - 1);
        let (small, any) = (self.rng.i128(-4..17), self.rng.i128(..));
        ty.constant(self.pick(&[
            0,
            1,
            -1,
            small,
            small,
            small,
            power,
            power - 1,
            -power,
            sign,
            sign.wrapping_sub(1),
            any,
        ]))
    }

    pub(super) fn convert(&mut self, value: &str, from: Ty, to: Ty) -> String {
        if from.lanes > 1 && from.lanes != to.lanes {
            let whole = Ty::int(from.bits * from.lanes);
            let (scalar, ty) = match self.rng.u32(..from.lanes * 2) {
                lane if lane < from.lanes => {
                    (self.value(format_args!("extractelement {from} {value}, i32 {lane}")), Ty::int(from.bits))
                }
                _ => (self.value(format_args!("bitcast {from} {value} to {whole}")), whole),
            };
            return self.convert(&scalar, ty, to);
        }
        if from.lanes != to.lanes {
            let (element, base) = (self.convert(value, from, Ty::int(to.bits)), self.constant(to));
            let lane = self.rng.u32(..to.lanes);
            return self.value(format_args!("insertelement {to} {base}, i{} {element}, i32 {lane}", to.bits));
        }
        let cast = match from.bits.cmp(&to.bits) {
            std::cmp::Ordering::Equal => return value.to_owned(),
            std::cmp::Ordering::Greater => "trunc",
            std::cmp::Ordering::Less => self.pick(&["zext", "sext"]),
        };
        self.value(format_args!("{cast} {from} {value} to {to}"))
    }

    pub(super) fn leaf(&mut self, ty: Ty) -> String {
        if self.one_in(4) {
            return self.constant(ty);
        }
        if !self.loops.is_empty() && self.one_in(3) {
            let around = self.pick(&self.loops.clone());
            return self.convert(&around.counter, around.ty, ty);
        }
        let same: Vec<usize> = (0..self.types.len()).filter(|index| self.types[*index] == ty).collect();
        let index =
            if same.is_empty() || self.one_in(5) { self.rng.usize(..self.types.len()) } else { self.pick(&same) };
        self.convert(&self.state[index].clone(), self.types[index], ty)
    }

    pub(super) fn condition(&mut self, lanes: u32, depth: u32) -> String {
        let result = Ty { bits: 1, lanes };
        if depth > 0 && self.one_in(4) {
            let (left, right) = (self.condition(lanes, depth - 1), self.condition(lanes, depth - 1));
            return match self.pick(&["and", "or", "xor", "both", "either"]) {
                "both" => self
                    .value(format_args!("select {result} {left}, {result} {right}, {result} {}", result.constant(0))),
                "either" => self
                    .value(format_args!("select {result} {left}, {result} {}, {result} {right}", result.constant(1))),
                operator => self.value(format_args!("{operator} {result} {left}, {right}")),
            };
        }
        let ty = Ty { lanes, ..self.pick(&self.types.clone()) };
        let left = self.expression(ty, depth.saturating_sub(1));
        let right = if self.rng.bool() { self.constant(ty) } else { self.leaf(ty) };
        let predicate = self.pick(&PREDICATES);
        self.value(format_args!("icmp {predicate} {ty} {left}, {right}"))
    }

    pub(super) fn expression(&mut self, ty: Ty, depth: u32) -> String {
        if depth == 0 || self.one_in(6) {
            return self.leaf(ty);
        }
        let left = self.expression(ty, depth - 1);
        let right = if self.one_in(3) { self.constant(ty) } else { self.expression(ty, depth - 1) };
        match self.rng.u32(..20) {
            0..=6 => {
                let operator = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"]);
                self.value(format_args!("{operator} {ty} {left}, {right}"))
            }
            7 | 8 => self.shift(ty, &left, &right),
            9 if (2..=64).contains(&ty.bits) => self.division(ty, &left, &right),
            10 | 11 if ty.bits <= 64 => self.flagged(ty, &left, &right),
            12 | 13 => {
                let (condition, mask) = (self.condition(ty.lanes, depth - 1), ty.with_bits(1));
                self.value(format_args!("select {mask} {condition}, {ty} {left}, {ty} {right}"))
            }
            14 => {
                let condition = self.condition(ty.lanes, depth - 1);
                self.convert(&condition, ty.with_bits(1), ty)
            }
            15 | 16 => self.intrinsic(ty, &left, &right),
            17 if ty.lanes > 1 => {
                let mask: Vec<String> =
                    (0..ty.lanes).map(|_| format!("i32 {}", self.rng.u32(..2 * ty.lanes))).collect();
                self.value(format_args!(
                    "shufflevector {ty} {left}, {ty} {right}, <{} x i32> <{}>",
                    ty.lanes,
                    mask.join(", ")
                ))
            }
            17 if ty.bits <= 64 => self.through_floats(ty, &left, &right),
            _ => {
                let other = self.any_type();
                let there = self.convert(&left, ty, other);
                self.convert(&there, other, ty)
            }
        }
    }

    fn shift(&mut self, ty: Ty, value: &str, amount: &str) -> String {
        let operator = self.pick(&["shl", "lshr", "ashr"]);
        if ty.bits < 3 || self.rng.bool() {
            let amount = ty.constant(self.rng.u32(..ty.bits).into());
            return self.value(format_args!("{operator} {ty} {value}, {amount}"));
        }
        if self.rng.bool() {
            let masked = self.value(format_args!("and {ty} {amount}, {}", ty.constant((1 << ty.bits.ilog2()) - 1)));
            return self.value(format_args!("{operator} {ty} {value}, {masked}"));
        }
        let shifted = self.value(format_args!("{operator} {ty} {value}, {amount}"));
        let fits = self.value(format_args!("icmp ult {ty} {amount}, {}", ty.constant(ty.bits.into())));
        self.value(format_args!("select {} {fits}, {ty} {shifted}, {ty} {value}", ty.with_bits(1)))
    }

    fn division(&mut self, ty: Ty, dividend: &str, divisor: &str) -> String {
        let operator = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        let bumped = self.value(format_args!("add {ty} {divisor}, {}", ty.constant(1)));
        let is_risky = self.value(format_args!("icmp ule {ty} {bumped}, {}", ty.constant(1)));
        let safe =
            self.value(format_args!("select {} {is_risky}, {ty} {}, {ty} {divisor}", ty.with_bits(1), ty.constant(1)));
        self.value(format_args!("{operator} {ty} {dividend}, {safe}"))
    }

    /// An operation with a no-wrap flag, which is used only where the flag holds.
    fn flagged(&mut self, ty: Ty, left: &str, right: &str) -> String {
        let (operator, sign, mask) = (self.pick(&["add", "sub", "mul"]), self.pick(&["s", "u"]), ty.with_bits(1));
        if ty.bits >= 16 && self.rng.bool() {
            let low = ty.constant((1 << (ty.bits / 2 - 1)) - 1);
            let [left, right] = [left, right].map(|operand| self.value(format_args!("and {ty} {operand}, {low}")));
            let flags = if operator == "sub" { "nsw" } else { self.pick(&["nsw", "nuw", "nuw nsw"]) };
            return self.value(format_args!("{operator} {flags} {ty} {left}, {right}"));
        }
        let result = self.value(format_args!("{operator} n{sign}w {ty} {left}, {right}"));
        let pair = format!("{{ {ty}, {mask} }}");
        let checked =
            self.value(format_args!("call {pair} @llvm.{sign}{operator}.with.overflow({ty} {left}, {ty} {right})"));
        let wraps = self.value(format_args!("extractvalue {pair} {checked}, 1"));
        let other = if self.rng.bool() {
            self.value(format_args!("extractvalue {pair} {checked}, 0"))
        } else {
            self.constant(ty)
        };
        self.value(format_args!("select {mask} {wraps}, {ty} {other}, {ty} {result}"))
    }

    fn intrinsic(&mut self, ty: Ty, left: &str, right: &str) -> String {
        let binary = ["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"];
        let (name, rest) = match self.rng.u32(..8) {
            0 => (self.pick(&["abs", "ctlz", "cttz"]), ", i1 false".to_owned()),
            1 if ty.bits.is_multiple_of(16) => ("bswap", String::new()),
            1 | 2 => (self.pick(&["ctpop", "bitreverse"]), String::new()),
            3 => (self.pick(&["fshl", "fshr"]), format!(", {ty} {right}, {ty} {}", self.leaf(ty))),
            _ => (self.pick(&binary), format!(", {ty} {right}")),
        };
        self.value(format_args!("call {ty} @llvm.{name}({ty} {left}{rest})"))
    }

    /// The conversion back saturates, so no NaN's bits are seen.
    fn through_floats(&mut self, ty: Ty, left: &str, right: &str) -> String {
        let (float, operator) = (self.pick(&["float", "double"]), self.pick(&["fadd", "fsub", "fmul", "fdiv"]));
        let [left, right] = [left, right].map(|operand| {
            let cast = self.pick(&["sitofp", "uitofp"]);
            self.value(format_args!("{cast} {ty} {operand} to {float}"))
        });
        let result = self.value(format_args!("{operator} {float} {left}, {right}"));
        if self.rng.bool() {
            return self.value(format_args!("call {ty} @llvm.fptosi.sat({float} {result})"));
        }
        let (predicate, bound) = (
            self.pick(&["oeq", "une", "olt", "uge", "ord", "ule"]),
            self.pick(&["0.0", "-1.0", "2.5", &left]).to_owned(),
        );
        let holds = self.value(format_args!("fcmp {predicate} {float} {result}, {bound}"));
        self.convert(&holds, Ty::BOOL, ty)
    }
}
