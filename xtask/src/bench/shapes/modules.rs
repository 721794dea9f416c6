//! The shapes. Each is a function from a size to text in proportion to it.

pub struct Shape {
    pub name: &'static str,
    text: fn(usize) -> String,
}

macro_rules! shapes {
    ($($name:ident),* $(,)?) => { &[$(Shape { name: stringify!($name), text: $name }),*] };
}

pub const SHAPES: &[Shape] = shapes![
    huge_switch,
    many_phis,
    select_chain,
    deep_loop_nest,
    loop_sequence,
    many_allocas,
    giant_array,
    call_chain,
    constant_call_sites,
    else_if_chain,
    range_checks,
    nested_ifs,
    arithmetic_chain,
    block_chain,
    metadata_chain,
    memory_diamonds,
    many_exits,
    many_invokes,
    call_cycle,
    many_globals,
];

const HEADER: &str = "target triple = \"x86_64-pc-linux-gnu\"\n\
                      declare void @use(i32)\ndeclare i32 @input()\ndeclare i1 @more()\n";

impl Shape {
    pub fn module(&self, size: usize) -> String {
        HEADER.to_owned() + &(self.text)(size.max(1))
    }
}

/// Joins a piece for each index below `n`. It gets the index and the next.
fn each(n: usize, piece: impl Fn(usize, usize) -> String) -> String {
    (0..n).map(|i| piece(i, i + 1)).collect()
}

/// A state machine: the cases of a switch feed the phis of a loop's header.
fn huge_switch(n: usize) -> String {
    let states = each(n, |i, _| if i % 2 == 1 { format!(", [%s{i}, %c{i}]") } else { format!(", [%state, %c{i}]") });
    let (sums, cases) =
        (each(n, |i, _| format!(", [%a{i}, %c{i}]")), each(n, |i, _| format!("i32 {i}, label %c{i}\n")));
    let arms = each(n, |i, _| {
        let mask = 7 * i + 1;
        format!(
            "c{i}:\n%a{i} = xor i32 %sum, {mask}\n%s{i} = add i32 %state, {i}\ncall void @use(i32 %a{i})\nbr label %head\n"
        )
    });
    format!(
        "define i32 @f(i32 %start) {{\nentry:\nbr label %head\nhead:\n%state = phi i32 [%start, %entry]{states}\n\
         %sum = phi i32 [0, %entry]{sums}\n%op = call i32 @input()\nswitch i32 %op, label %exit [{cases}]\n{arms}\
         exit:\n%r = add i32 %state, %sum\nret i32 %r\n}}\n"
    )
}

/// Phis in one block, in pairs of equal cycles.
fn many_phis(n: usize) -> String {
    let phis = each(n, |i, _| format!("%p{i} = phi i32 [{}, %entry], [%q{i}, %loop]\n", i / 2));
    let steps = each(n, |i, _| format!("%q{i} = xor i32 %p{i}, %v\ncall void @use(i32 %q{i})\n"));
    format!(
        "define void @f() {{\nentry:\nbr label %loop\nloop:\n{phis}%v = call i32 @input()\n{steps}\
         %again = call i1 @more()\nbr i1 %again, label %loop, label %exit\nexit:\nret void\n}}\n"
    )
}

fn select_chain(n: usize) -> String {
    let chain = each(n, |i, j| format!("%c{i} = call i1 @more()\n%s{j} = select i1 %c{i}, i1 true, i1 %s{i}\n"));
    format!("define i1 @f(i1 %s0) {{\n{chain}ret i1 %s{n}\n}}\n")
}

/// Counted loops inside each other, with a sum that leaves them all.
fn deep_loop_nest(size: usize) -> String {
    let n = (size * 3 / 100).max(1);
    let headers = each(n, |i, j| {
        format!(
            "h{j}:\n%i{j} = phi i32 [0, %h{i}], [%j{j}, %l{j}]\n%s{j} = phi i32 [%s{i}, %h{i}], [%sum, %l{j}]\nbr label %h{}\n",
            j + 1
        )
    });
    let latches = each(n, |i, j| {
        format!(
            "l{j}:\n%j{j} = add nsw i32 %i{j}, 1\n%c{j} = icmp slt i32 %j{j}, %n\nbr i1 %c{j}, label %h{j}, label %l{i}\n"
        )
    });
    format!(
        "define i32 @f(i32 %n, i32 %s0) {{\nh0:\nbr label %h1\n{headers}h{}:\n%sum = add i32 %s{n}, 3\n\
         call void @use(i32 %i{n})\nbr label %l{n}\n{latches}l0:\nret i32 %sum\n}}\n",
        n + 1
    )
}

/// Loops in a row, each starting from the exit value of the one before.
fn loop_sequence(n: usize) -> String {
    let loops = each(n, |i, j| {
        format!(
            "g{i}:\n%n{i} = call i32 @input()\nbr label %h{i}\nh{i}:\n%i{i} = phi i32 [%e{i}, %g{i}], [%e{j}, %h{i}]\n\
             store volatile i32 %i{i}, ptr %p\n%e{j} = add nsw i32 %i{i}, 1\n%c{i} = icmp slt i32 %e{j}, %n{i}\n\
             br i1 %c{i}, label %h{i}, label %g{j}\n"
        )
    });
    format!("define i32 @f(i32 %e0, ptr %p) {{\n{loops}g{n}:\nret i32 %e{n}\n}}\n")
}

/// Variables that are each updated under a condition, and read at the end.
fn many_allocas(n: usize) -> String {
    let slots = each(n, |i, _| format!("%v{i} = alloca i32\nstore i32 {i}, ptr %v{i}\n"));
    let updates = each(n, |i, j| {
        format!(
            "b{i}:\n%c{i} = call i1 @more()\nbr i1 %c{i}, label %t{i}, label %b{j}\n\
             t{i}:\n%x{i} = call i32 @input()\nstore i32 %x{i}, ptr %v{i}\nbr label %b{j}\n"
        )
    });
    let reads = each(n, |i, _| format!("%r{i} = load i32, ptr %v{i}\ncall void @use(i32 %r{i})\n"));
    format!("define void @f() {{\n{slots}br label %b0\n{updates}b{n}:\n{reads}ret void\n}}\n")
}

/// A local array that is filled store by store, and then copied out.
fn giant_array(n: usize) -> String {
    let stores = each(n, |i, _| {
        let value = if i % 3 == 0 { i } else { 0 };
        format!("%p{i} = getelementptr inbounds i32, ptr %a, i64 {i}\nstore i32 {value}, ptr %p{i}\n")
    });
    format!(
        "declare void @keep(ptr)\ndefine void @f(ptr %out) {{\n%a = alloca [{n} x i32]\n{stores}\
         call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %a, i64 {}, i1 false)\ncall void @keep(ptr %a)\nret void\n}}\n",
        4 * n
    )
}

/// Internal functions, each called once by the next.
fn call_chain(n: usize) -> String {
    let links = each(n, |i, j| {
        format!(
            "define internal i32 @g{j}(i32 %x) {{\n%a = xor i32 %x, {j}\ncall void @use(i32 %a)\n\
             %b = call i32 @g{i}(i32 %a)\n%r = mul i32 %b, %x\nret i32 %r\n}}\n"
        )
    });
    format!("define internal i32 @g0(i32 %x) {{\nret i32 %x\n}}\n{links}@entry = global ptr @g{n}\n")
}

/// Calls of one long function, each with another constant.
fn constant_call_sites(n: usize) -> String {
    let work = each(200, |i, j| {
        let (factor, mixer) = (2 * i + 3, ["xor", "add"][i % 2]);
        format!("%m{i} = mul i32 %k{i}, {factor}\n%k{j} = xor i32 %m{i}, {j}\n%x{j} = {mixer} i32 %x{i}, %k{j}\n")
    });
    let calls = each(n, |i, j| format!("%r{j} = call i32 @work(i32 {j}, i32 %r{i})\n"));
    format!(
        "define internal i32 @work(i32 %k0, i32 %x0) noinline {{\n{work}ret i32 %x200\n}}\n\
         define i32 @f(i32 %r0) {{\n{calls}ret i32 %r{n}\n}}\n"
    )
}

/// An `if` with many `else if` arms, as clang lays it out: the joins are nested too.
fn chain_of_tests(n: usize, predicate: &str) -> String {
    let arms = each(n, |i, j| {
        format!(
            "b{i}:\n%c{i} = icmp {predicate} i32 %x, {}\nbr i1 %c{i}, label %t{i}, label %b{j}\n\
             t{i}:\ncall void @use(i32 {i})\nstore i32 {i}, ptr %v\nbr label %j{i}\nj{j}:\nbr label %j{i}\n",
            3 * i
        )
    });
    format!(
        "define i32 @f(i32 %x) {{\n%v = alloca i32\nstore i32 -1, ptr %v\nbr label %b0\n{arms}b{n}:\nbr label %j{n}\n\
         j0:\n%r = load i32, ptr %v\nret i32 %r\n}}\n"
    )
}

fn else_if_chain(n: usize) -> String {
    chain_of_tests(n, "eq")
}

fn range_checks(n: usize) -> String {
    chain_of_tests(n, "slt")
}

/// Each `if` inside the one before, with work after it: a dominator tree as deep as the function is long.
fn nested_ifs(n: usize) -> String {
    let levels = each(n, |i, j| {
        format!(
            "b{i}:\n%x{i} = call i32 @input()\n%c{i} = icmp ult i32 %x{i}, %limit\nbr i1 %c{i}, label %b{j}, label %j{i}\n\
             j{j}:\ncall void @use(i32 %x{i})\nbr label %j{i}\n"
        )
    });
    format!("define void @f(i32 %limit) {{\n{levels}b{n}:\nbr label %j{n}\nj0:\nret void\n}}\n")
}

fn arithmetic_chain(n: usize) -> String {
    let chain = each(n, |i, j| format!("%x{j} = {} i32 %x{i}, %y\n", ["add", "xor", "mul", "sub", "or"][i % 5]));
    format!("define i32 @f(i32 %x0, i32 %y) {{\n{chain}ret i32 %x{n}\n}}\n")
}

fn block_chain(n: usize) -> String {
    let chain = each(n, |i, j| format!("b{j}:\n%x{j} = phi i32 [%x{i}, %b{i}]\nbr label %b{}\n", j + 1));
    format!("define i32 @f(i32 %x0) {{\nb0:\nbr label %b1\n{chain}b{}:\nret i32 %x{n}\n}}\n", n + 1)
}

fn metadata_chain(n: usize) -> String {
    format!("!chain = !{{!0}}\n{}!{n} = !{{}}\n", each(n, |i, j| format!("!{i} = !{{!{j}}}\n")))
}

/// Conditional stores, each followed by a load that any of them may feed.
fn memory_diamonds(n: usize) -> String {
    let diamonds = each(n, |i, j| {
        format!(
            "b{i}:\n%x{i} = load i32, ptr %p\n%c{i} = icmp sgt i32 %x{i}, {i}\nbr i1 %c{i}, label %t{i}, label %b{j}\n\
             t{i}:\n%q{i} = getelementptr i32, ptr %q, i64 {i}\nstore i32 %x{i}, ptr %q{i}\nbr label %b{j}\n"
        )
    });
    format!("define void @f(ptr %p, ptr %q) {{\nbr label %b0\n{diamonds}b{n}:\nret void\n}}\n")
}

/// One counted loop with a bounds check for each of its accesses.
fn many_exits(n: usize) -> String {
    let checks = each(n, |i, j| {
        format!(
            "b{i}:\n%k{i} = add nuw i64 %i, {i}\n%c{i} = icmp ult i64 %k{i}, %len\nbr i1 %c{i}, label %t{i}, label %fail\n\
             t{i}:\n%p{i} = getelementptr i32, ptr %p, i64 %k{i}\nstore i32 {i}, ptr %p{i}\nbr label %b{j}\n"
        )
    });
    format!(
        "define void @f(ptr %p, i64 %len, i64 %n) {{\nentry:\nbr label %head\nhead:\n\
         %i = phi i64 [0, %entry], [%next, %b{n}]\nbr label %b0\n{checks}b{n}:\n%next = add nuw i64 %i, 1\n\
         %again = icmp ult i64 %next, %n\nbr i1 %again, label %head, label %exit\n\
         fail:\ncall void @use(i32 0)\nunreachable\nexit:\nret void\n}}\n"
    )
}

/// Calls of a small function that all unwind to one pad.
fn many_invokes(n: usize) -> String {
    let calls = each(n, |i, j| format!("b{i}:\ninvoke void @small(i32 {i}) to label %b{j} unwind label %pad\n"));
    let entries = each(n, |i, _| format!(", [{i}, %b{i}]"));
    format!(
        "declare i32 @__gxx_personality_v0(...)\ndefine internal void @small(i32 %x) {{\ncall void @use(i32 %x)\nret void\n}}\n\
         define void @f() personality ptr @__gxx_personality_v0 {{\n{calls}b{n}:\nret void\n\
         pad:\n%at = phi i32 {}\n%e = landingpad {{ptr, i32}} cleanup\ncall void @use(i32 %at)\nresume {{ptr, i32}} %e\n}}\n",
        &entries[1..]
    )
}

/// Functions that call each other in one ring.
fn call_cycle(n: usize) -> String {
    let ring = each(n, |i, j| {
        format!(
            "define internal void @g{i}(i32 %x) {{\n%c = call i1 @more()\nbr i1 %c, label %on, label %off\n\
             on:\n%y = add i32 %x, 1\ncall void @g{}(i32 %y)\ncall void @use(i32 %x)\nbr label %off\noff:\nret void\n}}\n",
            j % n
        )
    });
    format!("{ring}define void @f() {{\ncall void @g0(i32 0)\nret void\n}}\n")
}

/// Internal variables, each set from the one before.
fn many_globals(n: usize) -> String {
    let variables = each(n + 1, |i, _| format!("@v{i} = internal global i32 {i}\n"));
    let copies =
        each(n, |i, j| format!("%x{i} = load i32, ptr @v{i}\nstore i32 %x{i}, ptr @v{j}\ncall void @use(i32 %x{i})\n"));
    format!("{variables}define void @f() {{\n{copies}ret void\n}}\n")
}
