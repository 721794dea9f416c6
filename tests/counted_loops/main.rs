//! Runs random 8-bit loops on every value of their first argument, and compares what happens with what scalar
//! evolution predicts, and with what the passes that rely on it make of them. `LOOP_SEEDS=FROM..TO` tries others.

mod generate;
mod interpret;

use ferropt::analysis::scev::Scev;
use ferropt::ir::{Body, Opcode, Type};
use ferropt::{Format, Module, Optimizer};
use ferropt_utils::expand::expand;
use rayon::prelude::*;

use self::generate::Case;
use self::interpret::{End, Trace, run};

fn seeds() -> std::ops::Range<u64> {
    let chosen = std::env::var("LOOP_SEEDS").unwrap_or_else(|_| "0..60".into());
    let (from, to) = chosen.split_once("..").expect("LOOP_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

fn function(module: &Module) -> &Body {
    module.bodies.get(module.globals.find(module.cx().symbol("f")).unwrap()).unwrap()
}

fn optimized(case: &Case, passes: &str) -> Module {
    let (mut module, mut optimizer) = (ferropt::read(case.text.as_bytes()).unwrap(), Optimizer::new());
    optimizer.set_flag("replexitval", "always").unwrap();
    optimizer.add_passes(passes).unwrap();
    optimizer.run(&mut module).unwrap_or_else(|error| panic!("{error}\n{}", case.text));
    module
}

/// Whether `after` does what `before` did, wherever that was not poison.
fn refines(before: &Trace, after: &Trace) -> bool {
    let calls_agree = before.calls.iter().zip(&after.calls).all(|(old, new)| old.is_none() || old == new);
    let ends_agree =
        before.end == after.end || before.end == End::Returns(None) && matches!(after.end, End::Returns(_));
    calls_agree && ends_agree && before.calls.len() == after.calls.len()
}

/// Returns whether the analysis found a trip count.
fn check(seed: u64) -> bool {
    let case = generate::case(seed);
    let module = ferropt::read(case.text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{}", case.text));
    let mut body = function(&module).clone();
    let env = module.globals.env(module.globals.find(module.cx().symbol("f")).unwrap());
    let (mut scev, id) = (Scev::new(env, &body), body.loops().iter().next_back().unwrap());
    let backedges = body.all_insts().find(|inst| env.cx.text(body.name(*inst)) == "k").unwrap();
    let (max, entry) =
        (scev.max_backedge_count(&body, id), body.terminator(body.loops().preheader(&body, id).unwrap()));
    let count = scev.backedge_count(&body, id).map(|count| {
        let value = expand(&mut body, &mut scev, count.expr, Type::I32, entry);
        body.before(entry).binary(Opcode::Or, value, value).as_inst().unwrap()
    });
    let variants = ["indvars,loop-deletion", "constraint-elimination"].map(|passes| optimized(&case, passes));
    for args in case.second_arguments.into_iter().flat_map(|b| (0..256).map(move |a| [a, b])) {
        let before = run(function(&module), &args);
        // Undefined behaviour may come later than a run is followed.
        if before.end == End::Undefined
            || before.end == End::Endless && (case.must_progress || !before.calls.is_empty())
        {
            continue;
        }
        let context = || format!("seed {seed}, arguments {args:?}\n{}", case.text);
        if let Some(taken) = before.values[backedges] {
            assert!(max.is_none_or(|max| taken <= max.into()), "{taken} backedges exceed {max:?}: {}", context());
            if let Some(count) = count.filter(|_| before.end != End::Endless) {
                assert_eq!(run(&body, &args).values[count], Some(taken), "the trip count is wrong: {}", context());
            }
        }
        for variant in &variants {
            let after = run(function(variant), &args);
            if !refines(&before, &after) {
                let mut text = Vec::new();
                ferropt::write(variant, Format::Text, &mut text).unwrap();
                panic!("{:?} became {:?}: {}\n{}", before.end, after.end, context(), String::from_utf8_lossy(&text));
            }
        }
    }
    count.is_some()
}

#[test]
fn counts_and_exit_values_match_execution() {
    let counted = seeds().into_par_iter().filter(|seed| check(*seed)).count();
    assert!(counted * 5 >= seeds().count(), "only {counted} loops were counted");
}
