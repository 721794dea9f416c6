//! Any input gives a module or an error. `MUTATIONS=N` sets how many damaged files of each format are tried.

mod support;

use ferropt_bitcode::Error;
use ferropt_ir::Module;
use support::{MODULES, parse, print, through_bitcode};

/// A seeded xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % bound
    }
}

/// Tries damaged copies of the seeds. What is read and verified must also be written, in both formats.
fn try_mutations(
    seeds: &[Vec<u8>],
    mutate: impl Fn(&mut Vec<u8>, &mut Random),
    read: impl Fn(&[u8]) -> Option<Module>,
) {
    let count = std::env::var("MUTATIONS").map_or(1000, |count| count.parse().unwrap());
    let (mut random, mut accepted) = (Random(0x9e37_79b9_7f4a_7c15), 0);
    for round in 0..count {
        let mut input = seeds[round % seeds.len()].clone();
        (0..=random.below(2)).for_each(|_| mutate(&mut input, &mut random));
        let survives = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let module = read(&input).filter(|module| ferropt_verify::verify_module(module).is_ok());
            module.inspect(|module| drop((print(module), through_bitcode(module)))).is_some()
        }));
        accepted += usize::from(survives.unwrap_or_else(|_| {
            let path = format!("{}/damaged-{}-{round}", env!("CARGO_TARGET_TMPDIR"), seeds[0].len());
            std::fs::write(&path, &input).unwrap();
            panic!("the input is in {path}")
        }));
    }
    assert!(0 < accepted && accepted < count, "the damage is either fatal or harmless each time");
}

#[test]
fn damaged_text() {
    let words: Vec<&str> = MODULES.iter().flat_map(|text| text.split([' ', '\n', ',', '(', ')'])).collect();
    let mutate = |text: &mut Vec<u8>, random: &mut Random| {
        let start = random.below(text.len());
        if random.below(4) == 0 {
            text[start] = random.below(128) as u8;
            return;
        }
        let is_inside = |byte: &&u8| !b" \n,()".contains(byte);
        let word = start - text[..start].iter().rev().take_while(is_inside).count()
            ..start + text[start..].iter().take_while(is_inside).count();
        // A word that starts alike is more likely to get past the grammar.
        let mut candidates = std::iter::repeat_with(|| words[random.below(words.len())].as_bytes());
        let alike = candidates.by_ref().take(20).find(|other| other.first() == text.get(word.start));
        text.splice(word, alike.or_else(|| candidates.next()).unwrap_or_default().iter().copied());
    };
    try_mutations(&MODULES.map(Vec::from), mutate, |text| ferropt_asm::parse(text).ok());
}

#[test]
fn damaged_bitcode() {
    let mutate = |bytes: &mut Vec<u8>, random: &mut Random| {
        let index = random.below(bytes.len());
        bytes[index] ^= (1 + random.below(7) as u8) << random.below(8);
    };
    try_mutations(&MODULES.map(|text| ferropt_bitcode::write(&parse(text))), mutate, |bytes| {
        ferropt_bitcode::read(bytes).ok()
    });
}

#[test]
fn every_truncation_of_bitcode_is_an_error() {
    let bitcode = ferropt_bitcode::write(&parse(MODULES[1]));
    for length in 0..bitcode.len() {
        assert!(matches!(ferropt_bitcode::read(&bitcode[..length]), Err(Error::Corrupt(_))), "{length} bytes");
    }
}

#[test]
fn a_character_of_an_attribute_must_be_a_byte() {
    let bytes = ferropt_bitcode::write(&parse("declare void @f() \"key\""));
    let errors = (0..bytes.len() * 8).filter_map(|bit| {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        ferropt_bitcode::read(&damaged).err()
    });
    assert!(errors.map(|error| error.to_string()).any(|error| error.contains("is no byte")));
}
