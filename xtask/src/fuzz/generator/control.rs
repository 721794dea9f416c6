//! Statements and control flow. Every cycle is bounded by a counter that no statement changes.

use std::fmt::Write;

use super::{CALLBACKS, Function, POINTERS, State, Ty};

const MAX_DEPTH: u32 = 3;

/// A block with a phi for every variable. Its phis are written last, in place of a mark in the text.
pub struct Join {
    phis: Vec<String>,
    /// One per edge, so a switch gives the same predecessor several times.
    edges: Vec<(String, State)>,
}

#[derive(Clone)]
pub struct OpenLoop {
    pub counter: String,
    pub ty: Ty,
    /// The counter's largest value in the body, if it counts up from zero.
    pub most: Option<usize>,
    latch: usize,
    exit: usize,
}

impl Function<'_> {
    pub(super) fn new_join(&mut self) -> usize {
        let phis = (0..self.state.len()).map(|_| self.fresh()).collect();
        self.joins.push(Join { phis, edges: Vec::new() });
        self.joins.len() - 1
    }

    /// The label of a join, to which the current block is about to branch.
    fn edge(&mut self, join: usize) -> String {
        self.joins[join].edges.push((self.block.clone(), self.state.clone()));
        format!("label %j{join}")
    }

    pub(super) fn jump(&mut self, join: usize) {
        let label = self.edge(join);
        self.line(format_args!("br {label}"));
    }

    fn branch(&mut self, condition: &str, if_true: usize, if_false: usize) {
        let labels = [if_true, if_false].map(|join| self.edge(join));
        self.line(format_args!("br i1 {condition}, {}", labels.join(", ")));
    }

    pub(super) fn enter(&mut self, join: usize) {
        _ = write!(self.text, "j{join}:\n#{join}\n");
        (self.block, self.state) = (format!("%j{join}"), self.joins[join].phis.clone());
    }

    /// Starts a block that has one predecessor.
    pub(super) fn begin(&mut self, block: &str) {
        _ = writeln!(self.text, "{}:", &block[1..]);
        self.block = block.to_owned();
    }

    /// Goes to a join on a condition, and otherwise on.
    fn leave_if(&mut self, condition: &str, join: usize) {
        let (label, next) = (self.edge(join), self.fresh());
        self.line(format_args!("br i1 {condition}, {label}, label {next}"));
        self.begin(&next);
    }

    pub(super) fn with_phis(&self) -> String {
        let types: Vec<String> = self.types.iter().map(Ty::to_string).chain(vec!["ptr".to_owned(); POINTERS]).collect();
        let mut text = String::new();
        for line in self.text.lines() {
            let Some(join) = line.strip_prefix('#').and_then(|number| self.joins.get(number.parse::<usize>().ok()?))
            else {
                _ = writeln!(text, "{line}");
                continue;
            };
            for (index, (phi, ty)) in join.phis.iter().zip(&types).enumerate() {
                let entries: Vec<String> =
                    join.edges.iter().map(|(from, state)| format!("[ {}, {from} ]", state[index])).collect();
                _ = writeln!(text, "  {phi} = phi {ty} {}", entries.join(", "));
            }
        }
        text
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.usize(..4).min(self.budget) {
            self.statement(depth + 1);
        }
    }

    pub(super) fn statement(&mut self, depth: u32) {
        self.budget = self.budget.saturating_sub(1);
        let target = self.rng.usize(..self.types.len());
        let ty = self.types[target];
        match self.rng.u32(..if depth < MAX_DEPTH { 33 } else { 20 }) {
            0..=3 => self.state[target] = self.expression(ty, 3),
            4..=6 => self.accumulate(target),
            7..=9 => self.state[target] = self.load(ty),
            10..=12 => self.store(),
            13 => self.copy(),
            14 => {
                let (index, object) = (self.types.len() + self.rng.usize(..POINTERS), self.object());
                self.state[index] = object;
            }
            15 => self.observe(),
            16 => self.leave(),
            17..=19 if self.calls > 0 => self.call(target),
            17..=19 => self.accumulate(target),
            20..=22 => self.conditional(depth),
            23 | 24 => self.switch(depth),
            25 => self.tangle(depth),
            26..=28 => self.sweep(target),
            _ => self.counted_loop(depth),
        }
    }

    /// Steps a variable, and sometimes its twin in the same way: recurrences, when in a loop.
    fn accumulate(&mut self, target: usize) {
        let (ty, operator) = (self.types[target], self.pick(&["add", "add", "add", "sub", "mul", "xor"]));
        let step = self.expression(ty, 0);
        let has_twin = self.types.get(target + 1) == Some(&ty) && self.rng.bool();
        for index in target..=target + usize::from(has_twin) {
            self.state[index] = self.value(format!("{operator} {ty} {}, {step}", self.state[index]));
        }
    }

    fn observe(&mut self) {
        let (ty, sum) = (self.any_type(), format!("@{}sum", self.prefix));
        let (value, old) = (self.expression(ty, 2), self.value(format_args!("load i64, ptr {sum}")));
        let new = self.mix(&old, &value, ty);
        self.line(format_args!("store i64 {new}, ptr {sum}"));
    }

    /// Breaks, continues, returns or throws, on a condition.
    fn leave(&mut self) {
        let condition = self.condition(1, 1);
        if self.one_in(6) {
            let (throw, next) = (self.fresh(), self.fresh());
            self.line(format_args!("br i1 {condition}, label {throw}, label {next}"));
            self.begin(&throw);
            let exception = self.value("call ptr @__cxa_allocate_exception(i64 4)");
            self.line(format_args!("call void @__cxa_throw(ptr {exception}, ptr @_ZTIi, ptr null)\n  unreachable"));
            return self.begin(&next);
        }
        let targets: Vec<usize> =
            self.loops.iter().flat_map(|around| [around.latch, around.exit, around.exit]).chain([self.exit]).collect();
        let target = self.pick(&targets);
        self.leave_if(&condition, target);
    }

    fn call(&mut self, target: usize) {
        self.calls -= 1;
        let (done, mut depth) = (self.new_join(), "%depth".to_owned());
        let is_in_loop = !self.loops.is_empty();
        let callee = match self.rng.u32(..5) {
            0 if !is_in_loop => {
                let is_deepest = self.value("icmp eq i32 %depth, 0");
                self.leave_if(&is_deepest, done);
                depth = self.value("add nsw i32 %depth, -1");
                format!("@{}f{}", self.prefix, self.index)
            }
            1 | 2 if !is_in_loop => format!("@{}f{}", self.prefix, self.rng.usize(self.index + 1..self.count)),
            0 | 1 => format!("@{}f{}", self.prefix, self.count - 1 - self.rng.usize(..CALLBACKS)),
            _ => "%callback".to_owned(),
        };
        let mut callback = "%callback".to_owned();
        if self.one_in(3) {
            let choice = self.expression(Ty::BOOL, 0);
            let index = self.value(format_args!("zext i1 {choice} to i64"));
            let slot = self.value(format!("getelementptr inbounds ptr, ptr @{}callbacks, i64 {index}", self.prefix));
            callback = self.value(format_args!("load ptr, ptr {slot}"));
        }
        let [a, b] =
            [Ty::I32, Ty::I64].map(|ty| if self.rng.bool() { self.constant(ty) } else { self.expression(ty, 1) });
        let call = format!("i64 {callee}(i32 {depth}, i32 {a}, i64 {b}, ptr {}, ptr {callback})", self.object());
        let result = if self.one_in(3) { self.invoke(&call, done) } else { self.value(format_args!("call {call}")) };
        self.state[target] = self.convert(&result, Ty::I64, self.types[target]);
        self.jump(done);
        self.enter(done);
    }

    /// The handler stores, and then goes on at a join or unwinds further.
    fn invoke(&mut self, call: &str, after_catch: usize) -> String {
        let (normal, pad, catches) = (self.fresh(), self.fresh(), self.rng.bool());
        let result = self.value(format_args!("invoke {call} to label {normal} unwind label {pad}"));
        self.begin(&pad);
        let exception = self
            .value(format_args!("landingpad {{ ptr, i32 }} {}", if catches { "catch ptr null" } else { "cleanup" }));
        if self.rng.bool() {
            self.store();
        }
        if catches {
            let pointer = self.value(format_args!("extractvalue {{ ptr, i32 }} {exception}, 0"));
            self.value(format_args!("call ptr @__cxa_begin_catch(ptr {pointer})"));
            self.line("call void @__cxa_end_catch()");
            self.jump(after_catch);
        } else {
            self.line(format_args!("resume {{ ptr, i32 }} {exception}"));
        }
        self.begin(&normal);
        result
    }

    fn conditional(&mut self, depth: u32) {
        let (condition, arms, done) = (self.condition(1, 2), [self.fresh(), self.fresh()], self.new_join());
        self.line(format_args!("br i1 {condition}, label {}, label {}", arms[0], arms[1]));
        let state = self.state.clone();
        for arm in arms {
            self.begin(&arm);
            self.state = state.clone();
            self.statements(depth);
            self.jump(done);
        }
        self.enter(done);
    }

    /// Arms share cases, fall through, or only set a constant, as lookup tables need.
    fn switch(&mut self, depth: u32) {
        let ty = Ty::int(self.pick(&[8, 32, 32, 64]));
        let (any, mask) = (self.expression(ty, 1), self.pick(&[3, 7, 7, 15, -1]));
        let value = self.value(format_args!("and {ty} {any}, {mask}"));
        let arms: Vec<usize> = (0..self.rng.usize(2..6)).map(|_| self.new_join()).collect();
        let (done, target, is_table) = (self.new_join(), self.rng.usize(..self.types.len()), self.one_in(3));
        let mut text = format!("switch {ty} {value}, {} [", self.edge(arms[0]));
        let mut case = self.rng.i32(-2..2);
        for index in 1..arms.len() + self.rng.usize(..4) {
            let arm = arms.get(index).copied().unwrap_or_else(|| self.pick(&[arms[0], arms[1], done]));
            _ = write!(text, " {ty} {case}, {}", self.edge(arm));
            case += self.pick(&[1, 1, 1, 2, 4]);
        }
        self.line(text + " ]");
        for (index, &arm) in arms.iter().enumerate() {
            self.enter(arm);
            if is_table {
                self.state[target] = self.constant(self.types[target]);
            } else {
                self.statements(depth);
            }
            let next = arms.get(index + 1).filter(|_| self.one_in(5));
            self.jump(next.copied().unwrap_or(done));
        }
        self.enter(done);
    }

    /// Blocks that jump to one another at will, entered at two of them, until their fuel is spent.
    fn tangle(&mut self, depth: u32) {
        let fuel = self.fresh();
        self.text.insert_str(0, &format!("  {fuel} = alloca i8\n"));
        let amount = self.rng.u32(1..9);
        self.line(format_args!("store i8 {amount}, ptr {fuel}"));
        let nodes: Vec<usize> = (0..self.rng.usize(2..4)).map(|_| self.new_join()).collect();
        let (done, condition) = (self.new_join(), self.condition(1, 1));
        self.branch(&condition, nodes[0], nodes[1]);
        for (index, &node) in nodes.iter().enumerate() {
            self.enter(node);
            self.statements(depth + 1);
            let old = self.value(format_args!("load i8, ptr {fuel}"));
            let new = self.value(format_args!("add i8 {old}, -1"));
            self.line(format_args!("store i8 {new}, ptr {fuel}"));
            let is_spent = self.value(format_args!("icmp eq i8 {new}, 0"));
            self.leave_if(&is_spent, done);
            let (condition, other) = (self.condition(1, 1), self.pick(&nodes));
            self.branch(&condition, nodes[(index + 1) % nodes.len()], other);
        }
        self.enter(done);
    }

    /// Gives the start, the step with its flags, the test that keeps the loop going, and the counter's largest value.
    fn loop_bounds(&mut self, ty: Ty) -> (String, String, String, Option<usize>) {
        let any = self.expression(ty, 1);
        let most = self.pick(&[3, 7, 7, 15]);
        let mut trips = self.value(format_args!("and {ty} {any}, {most}"));
        if self.one_in(3) {
            trips = self.rng.usize(..=most).to_string();
        }
        match self.rng.u32(..5) {
            // From anywhere, so that the counter may wrap.
            0 | 1 => {
                let (start, step) = (self.expression(ty, 0), self.pick(&[1, 1, -1, 2, 3, -5]));
                let span = self.value(format_args!("mul {ty} {trips}, {step}"));
                let end = self.value(format_args!("add {ty} {start}, {span}"));
                (start, format!("add {ty} #, {step}"), format!("ne {ty} #, {end}"), None)
            }
            2 => (
                trips,
                format!("add nsw {ty} #, -{}", self.pick(&[1, 1, 3])),
                format!("{} {ty} #, 0", self.pick(&["sgt", "sge"])),
                None,
            ),
            _ => {
                let (flags, step) = (self.pick(&["", "nsw", "nuw", "nuw nsw"]), self.pick(&[1, 1, 1, 2, 3]));
                let predicate = self.pick(&["slt", "ult", "sle", "ule"]);
                ("0".into(), format!("add {flags} {ty} #, {step}"), format!("{predicate} {ty} #, {trips}"), Some(most))
            }
        }
    }

    fn counted_loop(&mut self, depth: u32) {
        let ty = Ty::int(self.pick(&[8, 16, 32, 32, 64]));
        let (start, step, test, most) = self.loop_bounds(ty);
        let [header, latch, exit] = [(); 3].map(|()| self.new_join());
        let (counter, next, is_rotated) = (self.fresh(), self.fresh(), self.rng.bool());
        let leave_unless_going = |function: &mut Self, value: &str| {
            let goes_on = function.value(format_args!("icmp {}", test.replace('#', value)));
            let stops = function.value(format_args!("xor i1 {goes_on}, true"));
            function.leave_if(&stops, exit);
        };
        if is_rotated {
            leave_unless_going(self, &start);
        }
        let (before, back) = (self.block.clone(), self.fresh());
        self.jump(header);
        self.enter(header);
        self.line(format_args!("{counter} = phi {ty} [ {start}, {before} ], [ {next}, {back} ]"));
        if !is_rotated {
            leave_unless_going(self, &counter);
        }
        self.loops.push(OpenLoop { counter: counter.clone(), ty, most, latch, exit });
        self.statement(depth + 1);
        self.statements(depth);
        self.loops.pop();
        self.jump(latch);
        self.enter(latch);
        self.line(format_args!("{next} = {}", step.replace('#', &counter)));
        if is_rotated {
            leave_unless_going(self, &next);
        }
        self.line(format_args!("br label {back}"));
        self.begin(&back);
        self.jump(header);
        self.enter(exit);
    }
}
