//! Text, to bitcode, to text is the identity.

mod support;

use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::{MODULES, parse, print, through_bitcode};

#[test]
fn every_construct_survives() {
    for text in MODULES {
        let module = parse(text);
        let printed = print(&module);
        assert_eq!(print(&through_bitcode(&module)), printed);
        assert_eq!(print(&parse(&printed)), printed);
    }
}

#[test]
fn a_wrapper_and_padding_are_skipped() {
    let module = parse(MODULES[0]);
    let bitcode = ferropt_bitcode::write(&module);
    let header = [0x0b17c0de, 0, 20, bitcode.len() as u32, 7].map(u32::to_le_bytes);
    for file in [[header.as_flattened(), &bitcode, &[0; 12]].concat(), [&bitcode[..], b"\n\n\n\n"].concat()] {
        assert!(ferropt_bitcode::is_bitcode(&file));
        assert_eq!(print(&ferropt_bitcode::read(&file).unwrap()), print(&module));
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let steps: Vec<Step> = (0..200).map(|n| (n as u8, n * 7, i128::MAX >> (n % 128), format!("v{n}"))).collect();
    let text: String = (0..100).map(|index| function(index, 1 + index as u32, &steps)).collect();
    let write = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| ferropt_bitcode::write(&through_bitcode(&parse(&text))))
    };
    assert!(write(1) == write(7));
}

#[test]
fn a_long_chain_of_metadata_needs_no_stack() {
    const LENGTH: usize = 100_000;
    let mut text = format!("!chain = !{{!0}}\n!{LENGTH} = !{{}}\n");
    for index in 0..LENGTH {
        writeln!(text, "!{index} = {}!{{!{}}}", if index < LENGTH / 2 { "" } else { "distinct " }, index + 1).unwrap();
    }
    let module = through_bitcode(&parse(&text));
    let first = module.named_metadata("chain")[0];
    let chain = std::iter::successors(Some(first), |&node| module.cx().md_operands(node).first().copied());
    assert_eq!(chain.count(), LENGTH + 1);
}

/// The kind of an instruction, which earlier value it uses, a constant and a name.
type Step = (u8, usize, i128, String);

/// A function with a block per step. The blocks are laid out backwards, so that most operands refer forwards.
fn function(index: usize, width: u32, steps: &[Step]) -> String {
    let name = |step: usize| format!("%\"{}.{step}\"", steps[step].3);
    let mut blocks = Vec::new();
    for (step, (kind, earlier, constant, _)) in steps.iter().enumerate() {
        let (ty, operand) = (format!("i{width}"), if step == 0 { "%x".into() } else { name(earlier % step) });
        let instruction = match kind % 8 {
            0 => format!("add nsw {ty} {operand}, {constant}"),
            1 => format!("lshr exact {ty} {constant}, {operand}"),
            2 => format!("select i1 %c, {ty} {operand}, {ty} poison"),
            3 => format!(
                "load {ty}, ptr getelementptr (i8, ptr null, i64 {}), align {}",
                *constant as i64,
                1u64 << (earlier % 33)
            ),
            4 => format!(
                "call {ty} ({ty}, ...) %p({ty} noundef {operand}, {ty} {operand}, double 0x{:016X})",
                *constant as u64
            ),
            5 => format!("extractvalue [2 x {ty}] [{ty} {constant}, {ty} 1], {}", earlier % 2),
            6 => format!("freeze {ty} {operand}, !note{} !{{!\"{}\", i128 {constant}}}", earlier % 3, steps[step].3),
            _ => format!("phi {ty} [ {operand}, %b{step} ]"),
        };
        blocks.push(format!("b{}:\n  {} = {instruction}\n  br label %b{}\n", step + 1, name(step), step + 2));
    }
    blocks.reverse();
    let (blocks, end) = (blocks.concat(), steps.len() + 1);
    format!(
        "define void @f{index}(i{width} %x, i1 %c, ptr %p) {{\nb0:\n  br label %b1\n{blocks}b{end}:\n  ret void\n}}\n"
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_functions_survive(functions in prop::collection::vec((1..200u32, prop::collection::vec(step(), 0..40)), 1..4)) {
        let text: String = functions.iter().enumerate().map(|(index, (width, steps))| function(index, *width, steps)).collect();
        let module = parse(&text);
        prop_assert_eq!(print(&through_bitcode(&module)), print(&module));
    }
}

fn step() -> impl Strategy<Value = Step> {
    let name = prop::collection::vec(1..=u8::MAX, 0..6)
        .prop_map(|bytes| bytes.iter().map(|byte| format!("\\{byte:02X}")).collect());
    (any::<u8>(), any::<usize>(), (any::<i128>(), 0..128).prop_map(|(bits, shift)| bits >> shift), name)
}
