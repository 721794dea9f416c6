//! What the language refuses, and what the prover catches. Needs `z3`.

use std::time::Duration;

use ferropt_rules::prove::{NARROW_WIDTHS, Solver, Verdict};
use ferropt_rules::read_text;

fn verdict(text: &str) -> Verdict {
    let rules = read_text("test", text).unwrap();
    Solver::start().unwrap().prove(&rules[0], NARROW_WIDTHS, Duration::from_secs(60)).unwrap()
}

fn counterexample(text: &str) -> String {
    match verdict(text) {
        Verdict::Refuted(counterexample) => counterexample,
        other => panic!("`{text}` is {other:?}"),
    }
}

#[test]
fn right_rules_are_proved() {
    assert_eq!(verdict("(x +[nuw?] C1) +[nuw?] C2 => x +[nuw?] (C1 + C2)"), Verdict::Proved);
    assert_eq!(verdict("x /u C => x >>u log2(C)"), Verdict::Proved);
    assert_eq!(verdict("zext(x) <s zext(y) => x <u y"), Verdict::Proved);
    assert_eq!(verdict("a && b => a & b if not_poison(b)"), Verdict::Proved);
}

#[test]
fn a_wrong_value_has_a_counterexample() {
    assert_eq!(counterexample("(x as i1) + y => x | y"), "x = 0b1, y = 0b1, pattern = 0b0, result = 0b1");
    assert!(counterexample("x /s C => x >>s log2(C)").contains("C = "));
}

#[test]
fn new_poison_is_caught() {
    assert!(counterexample("(x +[nsw] C1) +[nsw] C2 => x +[nsw] (C1 + C2)").contains("result is poison"));
    assert!(counterexample("a && b => a & b").contains("b is poison"));
    assert!(counterexample("(x == 0) ? y : s@(x + y) => s").contains("a flag makes a reused part poison"));
}

#[test]
fn new_undefined_behaviour_is_caught() {
    assert!(counterexample("(x & 0) | y => y | ((y /u x) & 0)").contains("result is"));
    assert!(counterexample("-(x /s 1) => x /s -1 if width(x) >u 1").contains("result is undefined"));
}

#[test]
fn a_second_use_must_be_safe_for_undef() {
    assert!(counterexample("x << 1 => x + x").contains("undef"));
    assert_eq!(verdict("x << 1 => x + x if noundef(x)"), Verdict::Proved);
    assert_eq!(verdict("x << 1 => f@freeze(x) + f"), Verdict::Proved);
}

#[test]
fn a_guard_that_never_holds_is_reported() {
    assert_eq!(verdict("x + C => x if C <u 0"), Verdict::NeverApplies);
}

#[test]
fn sets_multiply_and_alternatives_advance_together() {
    let rules = read_text("test", "set $a $b = & | ; | &\r\n(x $a y) $b {x;y} =>\r\n  {x;y} # absorbed\r\n").unwrap();
    let texts: Vec<&str> = rules.iter().map(|rule| rule.text.as_str()).collect();
    assert_eq!(texts, ["(x & y) | x => x", "(x | y) & x => x", "(x & y) | y => y", "(x | y) & y => y"]);
}

#[test]
fn faults_name_their_line_and_cause() {
    for (text, cause) in [
        ("x + y => z", "`z` is not bound"),
        ("x + y * z => x", "needs parentheses"),
        ("x &[nuw] y => x", "has no flag `nuw`"),
        ("x + y => x if x == y", "only through a fact"),
        ("x + y => trunc(zext(x))", "add `as`"),
        ("x + y => x +. y", "both an integer and a float"),
        ("x $op y => x", "no set has a column `$op`"),
    ] {
        let message = read_text("test.rules", &format!("\n{text}")).unwrap_err().to_string();
        assert!(message.starts_with("test.rules:2: ") && message.contains(cause), "{message}");
    }
}
