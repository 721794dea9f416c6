//! Makes programs in LLVM IR that end, have no undefined behaviour, and print a checksum of what they computed.
//!
//! It aims at what Csmith misses: callbacks and recursion with constant arguments, phi cycles, irreducible loops,
//! repeated switch edges, wrapping counters, odd widths, vectors, invokes, and poison that is made but never used.
//! Every variable gets a phi at every join, so the optimizer has plenty to clean up.

mod control;
mod expressions;
mod memory;
mod sweeps;

use std::fmt::{self, Write};

use fastrand::Rng;

/// Every object has this many bytes, and a pointer variable points at the start of one.
const OBJECT_BYTES: usize = 64;

const PRELUDE: &str = r#"target triple = "x86_64-unknown-linux-gnu"
@format = private constant [10 x i8] c"%lu %lx\0A\00\00"
@_ZTIi = external constant ptr
declare i32 @printf(ptr, ...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr) noreturn
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
"#;

/// An integer type, or a vector of one.
#[derive(Clone, Copy, PartialEq)]
struct Ty {
    bits: u32,
    lanes: u32,
}

impl Ty {
    const BOOL: Self = Self::int(1);
    const I32: Self = Self::int(32);
    const I64: Self = Self::int(64);

    const fn int(bits: u32) -> Self {
        Self { bits, lanes: 1 }
    }

    fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    fn constant(self, value: i128) -> String {
        let value = value << (128 - self.bits) >> (128 - self.bits);
        if self.lanes == 1 { value.to_string() } else { format!("splat (i{} {value})", self.bits) }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { write!(out, "i{}", self.bits) } else { write!(out, "<{} x i{}>", self.lanes, self.bits) }
    }
}

/// The current value of each variable: the integers, then the pointers.
type State = Vec<String>;

/// One function in the making. All have the type `i64 (i32 depth, i32, i64, ptr object, ptr callback)`.
struct Function<'p> {
    rng: &'p mut Rng,
    /// Starts the names of the program's globals.
    prefix: &'p str,
    /// It may call later functions; the last ones call nothing, and serve as callbacks.
    index: usize,
    count: usize,
    text: String,
    /// Phis to write once their blocks' predecessors are known: see [`control`].
    joins: Vec<control::Join>,
    names: usize,
    block: String,
    types: Vec<Ty>,
    state: State,
    objects: Vec<String>,
    /// The counters of the loops around, and the joins that leave and continue them.
    loops: Vec<control::OpenLoop>,
    exit: usize,
    /// Statements and calls that it may still make.
    budget: usize,
    calls: usize,
}

const CALLBACKS: usize = 2;
const POINTERS: usize = 2;

impl Function<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn line(&mut self, line: impl fmt::Display) {
        _ = writeln!(self.text, "  {line}");
    }

    fn value(&mut self, definition: impl fmt::Display) -> String {
        let name = self.fresh();
        self.line(format_args!("{name} = {definition}"));
        name
    }

    fn any_type(&mut self) -> Ty {
        match self.rng.u32(..20) {
            0 => Ty { bits: self.pick(&[8, 16, 32]), lanes: self.pick(&[2, 4]) },
            1..=3 => Ty::int(self.pick(&[1, 1, 3, 7, 13, 33, 128])),
            _ => Ty::int(self.pick(&[8, 16, 32, 32, 32, 64, 64])),
        }
    }

    /// Folds a value into a running hash.
    fn mix(&mut self, hash: &str, value: &str, ty: Ty) -> String {
        let wide = self.convert(value, ty, Ty::I64);
        let scaled = self.value(format_args!("mul i64 {hash}, 1000003"));
        self.value(format_args!("add i64 {scaled}, {wide}"))
    }

    fn definition(mut self) -> String {
        for _ in 0..self.rng.usize(..3) {
            self.local_object();
        }
        self.state = vec!["%a".into(), "%b".into()];
        for _ in 0..self.rng.usize(1..5) {
            let ty = self.any_type();
            let start = self.expression(ty, 1);
            // Twins make equal phi cycles, until a statement treats them differently.
            for _ in 0..self.pick(&[1, 1, 2]) {
                self.types.push(ty);
                self.state.push(start.clone());
            }
        }
        for _ in 0..POINTERS {
            let object = self.object();
            self.state.push(object);
        }
        self.exit = self.new_join();
        while self.budget > 0 {
            self.statement(0);
        }
        self.jump(self.exit);
        self.enter(self.exit);
        let mut hash = "0".to_owned();
        for (ty, value) in self.types.clone().into_iter().zip(self.state.clone()) {
            if !self.one_in(4) {
                hash = self.mix(&hash, &value, ty);
            }
        }
        self.line(format_args!("ret i64 {hash}"));
        let linkage = self.pick(&["internal", "internal", "internal", "", "linkonce_odr", "weak"]);
        let attributes = self.pick(&["", "", "", "noinline", "inlinehint", "mustprogress", "optsize"]);
        format!(
            "define {linkage} i64 @{}f{}(i32 noundef %depth, i32 %a, i64 %b, ptr %object, ptr %callback) {attributes} \
             personality ptr @__gxx_personality_v0 {{\nentry:\n{}}}\n",
            self.prefix,
            self.index,
            self.with_phis()
        )
    }
}

/// One program, whose entry is `@p<seed>.main`.
fn program(seed: u64) -> String {
    let (mut rng, prefix) = (Rng::with_seed(seed), format!("p{seed}."));
    let count = CALLBACKS + rng.usize(1..4);
    let mut text =
        format!("@{prefix}sum = internal global i64 0\n@{prefix}scalar = internal global i32 {}\n", rng.i32(-2..9));
    for (name, kind) in [("g0", "internal global"), ("g1", "global"), ("table", "internal constant")] {
        let words: Vec<String> =
            (0..OBJECT_BYTES / 4).map(|_| format!("i32 {}", rng.i32(..) >> rng.u32(..32))).collect();
        _ = writeln!(text, "@{prefix}{name} = {kind} [{} x i32] [{}], align 8", words.len(), words.join(", "));
    }
    let callbacks = [count - 1, count - 2].map(|index| format!("ptr @{prefix}f{index}"));
    _ = writeln!(text, "@{prefix}callbacks = internal constant [2 x ptr] [{}]", callbacks.join(", "));
    for index in 0..count {
        let budget = if index + CALLBACKS >= count { rng.usize(1..5) } else { rng.usize(4..24) };
        let function = Function {
            rng: &mut rng,
            prefix: &prefix,
            index,
            count,
            text: String::new(),
            joins: Vec::new(),
            names: 0,
            block: "%entry".into(),
            types: vec![Ty::I32, Ty::I64],
            state: State::new(),
            objects: vec!["%object".into(), format!("@{prefix}g0"), format!("@{prefix}g1")],
            loops: Vec::new(),
            exit: 0,
            budget,
            calls: if index + CALLBACKS >= count { 0 } else { 3 },
        };
        text += &function.definition();
    }
    text + &entry(&mut rng, seed, &callbacks)
}

/// Calls the first function with constants and with values that the optimizer cannot see, and prints the checksum.
fn entry(rng: &mut Rng, seed: u64, callbacks: &[String]) -> String {
    let mut text = format!("define void @p{seed}.main() personality ptr @__gxx_personality_v0 {{\n  br label %b0\n");
    let calls = rng.usize(2..6);
    for call in 0..calls {
        let (a, b) = match rng.bool() {
            true => (rng.i32(-3..12).to_string(), (rng.i64(..) >> rng.u32(..64)).to_string()),
            false => (format!("%a{call}"), format!("%b.{call}")),
        };
        let (depth, object, callback, next) = (rng.u32(..3), rng.u32(..2), &callbacks[rng.usize(..2)], call + 1);
        let offsets = [rng.usize(..15), rng.usize(..14)];
        _ = write!(
            text,
            "b{call}:\n  %a{call} = load volatile i32, ptr getelementptr (i32, ptr @p{seed}.table, i64 {})\n  \
             %b.{call} = load volatile i64, ptr getelementptr (i32, ptr @p{seed}.g1, i64 {}), align 4\n  \
             %r{call} = invoke i64 @p{seed}.f0(i32 {depth}, i32 {a}, i64 {b}, ptr @p{seed}.g{object}, {callback}) \
             to label %ok{call} unwind label %pad{call}\n\
             pad{call}:\n  %e{call} = landingpad {{ ptr, i32 }} catch ptr null\n  br label %b{next}\n\
             ok{call}:\n  %s{call} = load i64, ptr @p{seed}.sum\n  %t{call} = mul i64 %s{call}, 31\n  \
             %u{call} = add i64 %t{call}, %r{call}\n  store i64 %u{call}, ptr @p{seed}.sum\n  br label %b{next}\n",
            offsets[0], offsets[1]
        );
    }
    text + &format!(
        "b{calls}:\n  %sum = load i64, ptr @p{seed}.sum\n  %m0 = call i64 @checksum(i64 %sum, ptr @p{seed}.g0)\n  \
         %m1 = call i64 @checksum(i64 %m0, ptr @p{seed}.g1)\n  call i32 (ptr, ...) @printf(ptr @format, i64 {seed}, i64 %m1)\n  ret void\n}}\n"
    )
}

const CHECKSUM: &str = "define internal i64 @checksum(i64 %start, ptr %object) noinline {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i64 [ %start, %entry ], [ %mixed, %loop ]
  %address = getelementptr i64, ptr %object, i64 %index
  %word = load i64, ptr %address
  %scaled = mul i64 %hash, 1000003
  %mixed = add i64 %scaled, %word
  %next = add i64 %index, 1
  %done = icmp eq i64 %next, 8
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %mixed
}
";

/// Several programs in one module, which saves starting the tools for each. Each prints a line that starts with its seed.
pub fn module(seeds: std::ops::Range<u64>) -> String {
    let programs: String = seeds.clone().map(program).collect();
    let calls: String = seeds.map(|seed| format!("  call void @p{seed}.main() noinline\n")).collect();
    format!("{PRELUDE}{CHECKSUM}{programs}define i32 @main() {{\n{calls}  ret i32 0\n}}\n")
}
