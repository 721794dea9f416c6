//! Random loops over 8-bit counters, as text: `i32 @f(i8, i8)`, where `%k` counts the backedges.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const PREDICATES: &[&str] = &["ne", "ne", "eq", "ult", "ult", "ule", "ugt", "uge", "slt", "slt", "sle", "sgt", "sge"];
const FLAGS: &[&str] = &["", "", "nuw", "nsw", "nuw nsw"];
const STEPS: &[&str] = &["1", "1", "1", "-1", "-1", "2", "3", "4", "-2", "-3", "6", "12", "64", "-128", "%b", "%p"];
const INVARIANTS: &[&str] = &["%a", "%a", "%a", "%b", "%p", "%q", "0", "0", "1", "5", "100", "127", "-128", "-1", "-7"];
const OPERATIONS: &[&str] = &["add", "add", "sub", "mul", "shl", "lshr", "and", "udiv", "urem", "umin", "smax", "xor"];

pub struct Generator {
    random: TestRng,
    text: String,
    names: usize,
    /// The 8-bit values that vary and are available so far.
    varying: Vec<String>,
}

pub struct Case {
    pub text: String,
    pub must_progress: bool,
    pub second_arguments: [u128; 2],
}

pub fn case(seed: u64) -> Case {
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    Generator { random, text: String::new(), names: 0, varying: Vec::new() }.function()
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn any_varying(&mut self) -> String {
        self.pick(&self.varying.clone())
    }

    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn value(&mut self, operation: String) -> String {
        self.names += 1;
        self.line(&format!("  %v{} = {operation}", self.names));
        format!("%v{}", self.names)
    }

    fn operation(&mut self, left: &str, right: &str) -> String {
        match self.pick(OPERATIONS) {
            name @ ("add" | "sub" | "mul") => format!("{name} {} i8 {left}, {right}", self.pick(FLAGS)),
            "shl" => format!("shl {} i8 {left}, {}", self.pick(FLAGS), self.pick(&[1, 2])),
            "and" => format!("and i8 {left}, {}", self.pick(&["7", "63", "127", "-4", right])),
            name @ ("umin" | "smax") => format!("call i8 @llvm.{name}.i8(i8 {left}, i8 {right})"),
            "xor" => format!("xor i8 {left}, -1"),
            name => format!("{name} i8 {left}, {}", self.pick(&[1, 2, 3])),
        }
    }

    fn derive(&mut self) {
        let left = self.any_varying();
        let right = if self.one_in(4) { self.any_varying() } else { self.pick(INVARIANTS).into() };
        let operation = self.operation(&left, &right);
        let value = self.value(operation);
        self.varying.push(value);
    }

    fn extended(&mut self, value: &str) -> String {
        let kind = self.pick(&["sext", "zext", "sext", "zext", "zext nneg"]);
        self.value(format!("{kind} i8 {value} to i32"))
    }

    fn comparison(&mut self) -> String {
        let (left, pred) = (self.any_varying(), self.pick(PREDICATES));
        let right = if self.one_in(6) { self.any_varying() } else { self.pick(INVARIANTS).into() };
        let (left, right) = if self.one_in(4) { (right, left) } else { (left, right) };
        if self.one_in(8) {
            let (left, right) = (self.extended(&left), self.extended(&right));
            return self.value(format!("icmp {pred} i32 {left}, {right}"));
        }
        self.value(format!("icmp {pred} i8 {left}, {right}"))
    }

    fn condition(&mut self, first: Option<String>) -> String {
        let is_joined = self.one_in(if first.is_some() { 2 } else { 6 });
        let first = first.unwrap_or_else(|| self.comparison());
        if !is_joined {
            return first;
        }
        let second = self.comparison();
        let operation = match self.pick(&[0, 0, 1, 1, 2]) {
            0 => format!("and i1 {first}, {second}"),
            1 => format!("select i1 {first}, i1 {second}, i1 false"),
            _ => format!("or i1 {first}, {second}"),
        };
        self.value(operation)
    }

    /// Defines `%i.next`. Some kinds of step come with a condition for going on.
    fn step(&mut self) -> Option<String> {
        let (step, flags) = (self.pick(STEPS), self.pick(FLAGS));
        match self.below(12) {
            0 => {
                let name = self.pick(&["uadd", "sadd", "usub", "ssub"]);
                let pair = self.value(format!("call {{ i8, i1 }} @llvm.{name}.with.overflow.i8(i8 %i, i8 {step})"));
                self.line(&format!("  %i.next = extractvalue {{ i8, i1 }} {pair}, 0"));
                let overflows = self.value(format!("extractvalue {{ i8, i1 }} {pair}, 1"));
                return Some(self.value(format!("xor i1 {overflows}, true")));
            }
            1 => {
                let pred = self.pick(&["ult", "slt", "ne"]);
                let is_before = self.value(format!("icmp {pred} i8 %i, %a"));
                let step = self.value(format!("zext i1 {is_before} to i8"));
                self.line(&format!("  %i.next = add {flags} i8 %i, {step}"));
                return Some(is_before);
            }
            2 => {
                let shift = self.pick(&["shl", "lshr", "ashr"]);
                self.line(&format!("  %i.next = {shift} i8 %i, 1"));
            }
            3 | 4 => self.line(&format!("  %i.next = sub {flags} i8 %i, {step}")),
            _ => self.line(&format!("  %i.next = add {flags} i8 %i, {step}")),
        }
        None
    }

    /// Shows a comparison and a value to the outside.
    fn calls(&mut self) {
        let (test, value) = (self.comparison(), self.any_varying());
        let (test, value) = (self.value(format!("zext i1 {test} to i32")), self.extended(&value));
        self.line(&format!("  call void @use(i32 {test})\n  call void @use(i32 {value})"));
    }

    fn function(mut self) -> Case {
        let (must_progress, has_calls) = (self.one_in(3), self.one_in(3));
        let promises = self.pick(&["", "nounwind willreturn"]);
        self.line(&format!("target datalayout = \"n8:16:32:64\"\ndeclare void @use(i32) {promises}"));
        let attributes = if must_progress { "mustprogress" } else { "" };
        self.line(&format!("define i32 @f(i8 %first, i8 %b) {attributes} {{\nentry:"));
        let is_nested = self.one_in(4);
        if is_nested {
            self.line("  br label %outer\nouter:\n  %a = phi i8 [ %first, %entry ], [ %a.next, %exit ]");
            self.line("  %round = phi i8 [ 0, %entry ], [ %round.next, %exit ]");
            self.line("  %total = phi i32 [ 0, %entry ], [ %total.next, %exit ]");
        } else {
            self.line("  %a = freeze i8 %first");
        }
        for (name, left) in [("%p", "%b"), ("%q", "%a")] {
            let right = self.pick(&["%a", "%b", "1", "-1", "4"]);
            let operation = self.operation(left, right);
            self.line(&format!("  {name} = {operation}"));
        }
        self.varying = vec!["%a".into(), "%b".into(), "%q".into()];
        let guard = if self.one_in(2) { self.comparison() } else { "true".into() };
        self.line(&format!(
            "  br i1 {guard}, label %before, label %skip\nskip:\n  ret i32 -1\nbefore:\n  br label %loop\nloop:"
        ));
        for name in ["i", "j"] {
            let start = self.pick(INVARIANTS);
            self.line(&format!("  %{name} = phi i8 [ {start}, %before ], [ %{name}.next, %latch ]"));
        }
        self.line("  %k = phi i32 [ 0, %before ], [ %k.next, %latch ]\n  %sum = phi i32 [ 3, %before ], [ %sum.next, %latch ]");
        let mut natural_test = self.step();
        let (flags, step) = (self.pick(FLAGS), self.pick(STEPS));
        let step = self.pick(&[step, step, "%i"]);
        self.line(&format!("  %j.next = add {flags} i8 %j, {step}\n  %k.next = add i32 %k, 1"));
        self.varying = ["%i", "%i", "%i", "%i.next", "%i.next", "%i.next", "%j", "%j.next"].map(String::from).into();
        (0..self.pick(&[0, 0, 1, 2])).for_each(|_| self.derive());
        let addend = self.any_varying();
        let addend = self.extended(&addend);
        self.line(&format!("  %sum.next = add i32 %sum, {addend}"));
        let result = self.any_varying();
        let result = self.extended(&result);
        let exits = self.pick(&[1, 1, 1, 2, 2, 3]);
        let mut entries = Vec::new();
        let is_rotated = self.one_in(2);
        if has_calls && is_rotated {
            self.calls();
        }
        for exit in 0..exits {
            let condition = self.condition(natural_test.take());
            let mut block = if exit == 0 { "loop".into() } else { format!("body{exit}") };
            let mut next = format!("body{}", exit + 1);
            if is_rotated && exit + 1 == exits {
                self.line("  br label %latch\nlatch:");
                (block, next) = ("latch".into(), "loop".into());
            }
            let value = self.pick(&["%k", "%k", "%sum", "%sum.next", &result, &result, "7"]);
            entries.push(format!("[ {value}, %{block} ]"));
            self.line(&format!("  br i1 {condition}, label %{next}, label %exit"));
            if next != "loop" {
                self.line(&format!("{next}:"));
                if has_calls {
                    self.calls();
                }
            }
        }
        self.line(if is_rotated { "exit:" } else { "  br label %latch\nlatch:\n  br label %loop\nexit:" });
        self.line(&format!("  %result = phi i32 {}", entries.join(", ")));
        if is_nested {
            let (flags, step) = (self.pick(FLAGS), self.pick(STEPS));
            self.line(&format!("  %a.next = add {flags} i8 %a, {step}\n  %total.next = add i32 %total, %result"));
            self.line("  %round.next = add i8 %round, 1\n  %again = icmp ult i8 %round, 2");
            self.line("  br i1 %again, label %outer, label %done\ndone:\n  ret i32 %total.next\n}");
        } else {
            self.line("  ret i32 %result\n}");
        }
        let second_arguments = [self.pick(&[0, 1, 2, 3, 127, 128, 255]), self.below(256) as u128];
        Case { text: self.text, must_progress, second_arguments }
    }
}
