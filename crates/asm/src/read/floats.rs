//! Floating-point literals, as LLVM 22 and 23 print them.

use ferropt_ir::FloatKind;
use ferropt_ir::float::ApFloat;

use super::Parser;
use super::cursor::{Result, error_at};

impl Parser<'_, '_> {
    pub fn float(&mut self, kind: FloatKind) -> Result<u128> {
        let start = self.pos;
        let bits = match self.rest() {
            [b'0', b'x', ..] => lettered_bits(kind, self.word().trim_prefix(b"0x")),
            [b'f', b'0', b'x', ..] => hexadecimal(self.word().trim_prefix(b"f0x")).filter(|&bits| fits(kind, bits)),
            &[sign @ (b'+' | b'-'), b'a'..=b'z', ..] => {
                self.pos += 1;
                self.named_float(kind)?.map(|float| if sign == b'-' { float.negated() } else { float }.bits)
            }
            rest => {
                let length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                self.advance(length);
                decimal(kind, &rest[..length])
            }
        };
        bits.map_or_else(|| error_at(start, format!("this is not a constant of type '{}'", kind.name())), Ok)
    }

    fn named_float(&mut self, kind: FloatKind) -> Result<Option<ApFloat>> {
        Ok(match self.word() {
            b"inf" => Some(ApFloat::infinity(kind)),
            b"qnan" => Some(ApFloat::nan(kind)),
            word @ (b"nan" | b"snan") => {
                let payload =
                    self.parenthesized(|parser| Ok(parser.word().strip_prefix(b"0x").and_then(hexadecimal)))?;
                payload.and_then(|payload| ApFloat::nan_with_payload(kind, word == b"nan", payload))
            }
            _ => None,
        })
    }
}

fn hexadecimal(digits: &[u8]) -> Option<u128> {
    u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn fits(kind: FloatKind, bits: u128) -> bool {
    bits.bit_width() <= kind.bits()
}

/// Hexadecimal digits after a letter that names the format, or else those of a double.
fn lettered_bits(kind: FloatKind, text: &[u8]) -> Option<u128> {
    use FloatKind::*;
    match (text, kind) {
        ([b'H', digits @ ..], Half) | ([b'R', digits @ ..], BFloat) | ([b'K', digits @ ..], X86Fp80) => {
            hexadecimal(digits).filter(|&bits| fits(kind, bits))
        }
        // The low word comes first.
        ([b'L', digits @ ..], Fp128) | ([b'M', digits @ ..], PpcFp128) => {
            let (low, high) = digits.split_at_checked(16).unwrap_or((b"0", digits));
            let high = if high.is_empty() { Some(0) } else { hexadecimal(high).filter(|_| high.len() <= 16) };
            Some(high? << 64 | hexadecimal(low)?)
        }
        (_, X86Fp80 | Fp128 | PpcFp128) => None,
        (digits, _) => Some(ApFloat::from_double_bits(kind, hexadecimal(digits)?.try_into().ok()?)?.bits),
    }
}

/// The nearest value, unless that is an infinity or a zero that the text is not.
fn decimal(kind: FloatKind, text: &[u8]) -> Option<u128> {
    let double = ApFloat::parse_decimal(FloatKind::Double, text).filter(|_| text.contains(&b'.'))?;
    let exact = ApFloat::from_double_bits(kind, double.bits as u64).map(|float| float.bits);
    match kind {
        FloatKind::PpcFp128 => {
            let widened = ApFloat::from_f64(FloatKind::Fp128, double.to_f64());
            exact.filter(|_| ApFloat::parse_decimal(FloatKind::Fp128, text) == Some(widened))
        }
        _ if kind.bits() <= 64 && exact.is_some() => exact,
        _ => {
            let is_lost = |float: &ApFloat| float.is_infinite() || float.is_zero() && !double.is_zero();
            ApFloat::parse_decimal(kind, text).filter(|float| !is_lost(float)).map(|float| float.bits)
        }
    }
}
