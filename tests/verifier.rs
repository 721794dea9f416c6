//! The verifier rejects each kind of invalid IR, and says why.

use ferropt::Optimizer;

/// Each row is a module and a part of the message.
const INVALID: &[(&str, &str)] = &[
    ("define i32 @f() {\n ret i64 0\n}", "returns another type"),
    ("define i8 @f() {\n %a = add i8 %b, 1\n %b = add i8 1, 1\n ret i8 %a\n}", "does not dominate"),
    (
        "define i8 @f(i1 %c) {\n br i1 %c, label %t, label %j\nt:\n %a = add i8 1, 1\n br label %j\nj:\n ret i8 %a\n}",
        "does not dominate",
    ),
    (
        "define i8 @f(i1 %c) {\n br i1 %c, label %t, label %j\nt:\n br label %j\nj:\n %p = phi i8 [ 0, %t ]\n ret i8 %p\n}",
        "one entry for each predecessor",
    ),
    ("define void @f() {\nentry:\n br label %entry\n}", "entry block has a predecessor"),
    ("define i8 @f(i8 %x) {\n %y = zext i8 %x to i8\n ret i8 %y\n}", "cannot convert"),
    (
        "define void @f(i8 %x) {\n switch i8 %x, label %e [ i8 1, label %e i8 1, label %e ]\ne:\n ret void\n}",
        "same value",
    ),
    ("define void @f(ptr %p) {\n store atomic i24 0, ptr %p seq_cst, align 4\n ret void\n}", "power of two bytes"),
    ("declare void @f(i32 nonnull)", "'nonnull' does not apply"),
    ("declare void @f() noinline alwaysinline", "exclude each other"),
    ("define i8 @f(i8 %x, i1 %c) {\n %y = call i8 @llvm.abs.i8(i8 %x, i1 %c)\n ret i8 %y\n}", "literal constant"),
    ("define i8 @f() {\n %y = musttail call i8 @f()\n ret i8 0\n}", "returned at once"),
    (
        "define void @f() personality ptr @f {\n invoke void @f() to label %a unwind label %b\na:\n ret void\nb:\n ret void\n}",
        "no exception pad",
    ),
    ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "cycle"),
    ("@g = common global i8 1", "must be zero"),
    ("define i8 @f(ptr %p) {\n %v = load i8, ptr %p, !range !0\n ret i8 %v\n}\n!0 = !{i16 0, i16 2}", "!range"),
    ("!llvm.module.flags = !{!0}\n!0 = !{i32 1}", "module flag"),
];

#[test]
fn invalid_modules_are_rejected() {
    for (text, reason) in INVALID {
        let mut module = ferropt::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error} in\n{text}"));
        let message = Optimizer::new().run(&mut module).err().map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(reason), "'{message}' does not say '{reason}' of\n{text}");
    }
}
