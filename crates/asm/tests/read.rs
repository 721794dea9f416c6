use ferropt_asm::{parse, print};
use ferropt_ir::load::MAX_NESTING;

fn printed(text: &str) -> String {
    let mut out = Vec::new();
    print(&parse(text.as_bytes()).unwrap(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// `^` marks where the error must point.
#[track_caller]
fn assert_refused(marked: &str, message: &str) {
    let error = parse(marked.replacen('^', "", 1).as_bytes()).err().expect("an error");
    assert!(error.message.contains(message), "{error}");
    assert_eq!(Some(error.offset), marked.find('^'), "{error}");
}

const SMALL: &str =
    "@g = global i8 1 ; a brace: {\ndefine i8 @f(i8 %x) {\nentry: ; }\n  %y = add i8 %x, 1\n  ret i8 %y\n}\n";

#[test]
fn layout_does_not_matter() {
    let one_line = "@g=global i8 1 define i8 @f(i8 %x){entry:/* \" } */%y=add i8 %x,1 ret i8 %y}";
    for variant in [format!("\u{feff}{SMALL}"), SMALL.replace('\n', "\r\n"), SMALL.replace(' ', " \t"), one_line.into()]
    {
        assert_eq!(printed(&variant), printed(SMALL));
    }
}

#[test]
fn a_debug_record_may_follow_a_call() {
    let text = "define void @f() !dbg !1 {\n call void @f()\n #dbg_label(!3, !2)\n ret void\n}
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !\"Debug Info Version\", i32 3}
        !1 = distinct !DISubprogram()
        !2 = !DILocation(scope: !1)
        !3 = !DILabel(scope: !1, name: \"l\", file: null, line: 1)";
    assert!(printed(text).contains("@f()\n    #dbg_label("));
}

#[test]
fn equal_tuples_are_one_node() {
    let module =
        parse(b"!n = !{!0, !1, !4} !0 = !{!2} !1 = !{!3} !2 = !{i8 1} !3 = !{i8 1} !4 = distinct !{!2}").unwrap();
    let &[first, second, distinct] = module.named_metadata("n") else { panic!("three nodes") };
    assert_eq!(first, second);
    assert_ne!(first, distinct);
}

#[test]
fn numbers_may_skip_far_ahead() {
    let text = printed("define i8 @4000000000(i8 %3000000000) { ret i8 %3000000000 }");
    assert!(text.contains("define i8 @0(i8 %0) {\n  ret i8 %0"), "{text}");
}

#[test]
fn errors_point_at_their_cause() {
    assert_refused("define i8 @f() { ret i8 ^%x }", "undefined value '%x'");
    assert_refused("define i8 @f(ptr %x) { ret i8 ^%x }", "has type 'ptr', but 'i8' is expected");
    assert_refused("define void @f() { br label ^%x\n %x = add i8 1, 1 ret void }", "has type 'i8', but 'label'");
    assert_refused("define void @f() { ^jump }", "expected an instruction");
    assert_refused("define void @f() ^{ ret void", "never closed");
    assert_refused("@a = global i8 0 ^@a = global i8 0", "defined twice");
    assert_refused("@a = global [2 x i8] ^[i8 1]", "1 elements cannot have type '[2 x i8]'");
    for literal in ["1.0e39", "1.0e-50", "0x3FB999999999999A", "f0x100000000", "+snan(0x0)", "+nan(0x400000)"] {
        assert_refused(&format!("@a = global float ^{literal}"), "not a constant of type 'float'");
    }
    assert_refused("declare void @f() ^noipa", "LLVM 22 cannot express");
    assert_refused("@a = global ptr addrspace(1) ^@a", "cannot have type");
    assert_refused("declare void @f() ^\"key\"=\"a\\00b\"", "cannot hold a zero byte");
    assert_refused("@a = global i8 ^zext (i32 1 to i8)", "fold to a number");
    assert_refused("@a = global i1 ^icmp eq (ptr @a, ptr null)", "fold to a number");
    assert_refused("!0 = !{^!1}", "undefined metadata '!1'");
    assert_refused("!0 = !DILocation^(line: 1)", "missing required field 'scope'");
    assert_refused("define i8 @f() ^{ br label %b b: %p = phi i8 [1, %0], [2, %0] ret i8 %p }", "different values");
}

#[test]
fn nesting_is_limited() {
    let array = |depth: usize| format!("@a = external global {}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
    assert!(parse(array(MAX_NESTING - 1).as_bytes()).is_ok());
    let named: String = (0..100_000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let tuples = format!("!0 = {}{}", "!{".repeat(100_000), "}".repeat(100_000));
    let sums = format!("@a = global i8 {}1{}", "add (i8 1, i8 ".repeat(100_000), ")".repeat(100_000));
    for text in [array(100_000), named + "%t100000 = type {}", "%t = type { %t }".into(), tuples, sums] {
        assert!(parse(text.as_bytes()).err().expect("an error").message.contains("256 deep"));
    }
}
