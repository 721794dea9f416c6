//! The library: errors come back as values, and a fault in a pass is contained.

use ferropt::ir::{Body, Env};
use ferropt::pass::{FunctionPass, PassError, PassInfo, Run};
use ferropt::{Error, Optimizer};

const SOURCE: &[u8] = b"define i32 @f(i32 %x) {\n  %a = add i32 %x, 1\n  %b = mul i32 %a, %a\n  ret i32 %b\n}";

struct Panics;

impl FunctionPass for Panics {
    fn run(&self, _: &mut Body, _: Env<'_>, _: &Run) {
        panic!("on purpose");
    }
}

/// Moves a definition below its use.
struct Breaks;

impl FunctionPass for Breaks {
    fn run(&self, body: &mut Body, _: Env<'_>, _: &Run) {
        let entry = body.entry();
        body.move_to(body.first_non_phi(entry), body.terminator(entry));
    }
}

fn fault(pass: &str, verify_each: bool) -> (String, Option<String>, String) {
    let mut optimizer = Optimizer::new();
    optimizer.settings.verify_each = verify_each;
    optimizer.register(PassInfo::function("panics", "", |_, _| Ok(Box::new(Panics))));
    optimizer.register(PassInfo::function("breaks", "", |_, _| Ok(Box::new(Breaks))));
    optimizer.add_passes(pass).unwrap();
    match optimizer.run(&mut ferropt::read(SOURCE).unwrap()) {
        Err(Error::Pass(PassError::Fault { pass, function, message })) => (pass, function, message),
        other => panic!("expected a fault, got {:?}", other.err()),
    }
}

#[test]
fn a_panic_names_the_pass_and_the_function() {
    assert_eq!(fault("dce,panics", false), ("panics".into(), Some("f".into()), "on purpose".into()));
}

#[test]
fn invalid_output_is_a_fault() {
    assert_eq!(fault("breaks", false).0, "verify");
    let (pass, function, _) = fault("breaks", true);
    assert_eq!((pass.as_str(), function.as_deref()), ("breaks", Some("f")));
}

#[test]
fn bad_input_is_no_fault() {
    let Err(error) = ferropt::read(b"\ndefine i32 @f( {") else { panic!("it was read") };
    assert!(matches!(error, Error::Syntax { line: 2, .. }) && !error.is_fault(), "{error}");
    let error = Optimizer::new().set_flag("replexitval", "often").unwrap_err();
    assert!(error.to_string().contains("one of never, cheap"), "{error}");
}
