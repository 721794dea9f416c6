//! The words that qualify an operation, which instructions and constant expressions share.

use ferropt_ir::{Flags, Opcode, Pred};

use super::cursor::Result;
use super::{Parser, one_of};

const OPCODE_BUCKETS: usize = 256;

/// A hash that is cheap and sends few opcodes to one bucket.
const fn bucket(word: &[u8]) -> usize {
    (word[0] as usize * 31 + word[word.len() / 2] as usize * 7 + word[word.len() - 1] as usize * 3 + word.len())
        % OPCODE_BUCKETS
}

/// An open-addressed table of the opcodes that have a word of their own.
static OPCODES: std::sync::LazyLock<[Option<(&str, Opcode)>; OPCODE_BUCKETS]> = std::sync::LazyLock::new(|| {
    let mut table = [None; OPCODE_BUCKETS];
    for &opcode in Opcode::ALL.iter().filter(|opcode| !matches!(opcode, Opcode::CondBr | Opcode::Erased)) {
        let mut index = bucket(opcode.name().as_bytes());
        while table[index].is_some() {
            index = (index + 1) % OPCODE_BUCKETS;
        }
        table[index] = Some((opcode.name(), opcode));
    }
    table
});

/// `word` is not empty.
#[inline]
pub(super) fn opcode_named(word: &[u8]) -> Option<Opcode> {
    let (table, mut index) = (&*OPCODES, bucket(word));
    loop {
        match table[index]? {
            (name, opcode) if name.as_bytes() == word => return Some(opcode),
            _ => index = (index + 1) % OPCODE_BUCKETS,
        }
    }
}

fn flag_named(word: &[u8]) -> Option<Flags> {
    Some(match word {
        b"nuw" => Flags::NUW,
        b"nsw" => Flags::NSW,
        b"exact" => Flags::EXACT,
        b"disjoint" => Flags::DISJOINT,
        b"nneg" => Flags::NNEG,
        b"samesign" => Flags::SAME_SIGN,
        b"nusw" => Flags::NUSW,
        b"inbounds" => Flags::INBOUNDS,
        b"fast" => Flags::FAST,
        b"nnan" => Flags::NNAN,
        b"ninf" => Flags::NINF,
        b"nsz" => Flags::NSZ,
        b"arcp" => Flags::ARCP,
        b"contract" => Flags::CONTRACT,
        b"afn" => Flags::AFN,
        b"reassoc" => Flags::REASSOC,
        _ => return None,
    })
}

impl Parser<'_, '_> {
    /// The flags that stand here, of those that `opcode` can have.
    #[inline]
    pub fn flags(&mut self, opcode: Opcode) -> Flags {
        let allowed = ferropt_ir::load::possible_flags(opcode);
        let mut flags = Flags::empty();
        // LLVM 23 allows these too.
        let spelt = if matches!(opcode, Opcode::UiToFp | Opcode::SiToFp) { allowed | Flags::FAST } else { allowed };
        while let Some(flag) = self.keyword(|word| flag_named(word).filter(|flag| spelt.contains(*flag))) {
            flags |= flag;
        }
        flags & allowed
    }

    pub fn predicate(&mut self, opcode: Opcode) -> Result<Pred> {
        let (floats, integers) = Pred::ALL.split_at(Pred::Eq as usize);
        self.expect_keyword("a predicate", one_of(if opcode == Opcode::FCmp { floats } else { integers }, Pred::name))
    }
}
