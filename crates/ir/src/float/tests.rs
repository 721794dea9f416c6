use super::{ApFloat, FloatClass};
use crate::FloatKind::{Double, Float, Half, PpcFp128, X86Fp80};
use crate::apint::ApInt;

#[test]
fn arithmetic_rounds_in_the_operands_format() {
    let sum = ApFloat::from_f64(Float, 0.1).add(ApFloat::from_f64(Float, 0.2)).unwrap();
    assert_eq!(sum.bits, (0.1f32 + 0.2f32).to_bits().into());
    assert_eq!(ApFloat::from_f64(Half, 1e6).class(), FloatClass::POS_INF);
    assert_eq!(ApFloat::from_f64(X86Fp80, -1.0).bits, 0xBFFF_8000_0000_0000_0000);
    assert_eq!(ApFloat::from_f64(PpcFp128, 1.0).add(ApFloat::from_f64(PpcFp128, 1.0)), None);
}

#[test]
fn text_spelling_keeps_signaling_nans() {
    let signaling = ApFloat::new(Float, 0x7F80_0001);
    assert_eq!(signaling.to_double_bits(), 0x7FF0_0000_2000_0000);
    assert_eq!(ApFloat::from_double_bits(Float, 0x7FF0_0000_2000_0000), Some(signaling));
    assert_eq!(ApFloat::from_double_bits(Float, 0.1f64.to_bits()), None);
}

#[test]
fn conversion_to_integers_saturates_like_rust() {
    for value in [0.0, -0.9, 127.9, 128.0, -128.9, -129.0, 255.5, 256.0, 1e300, f64::NAN, f64::NEG_INFINITY] {
        let float = ApFloat::from_f64(Double, value);
        assert_eq!(float.to_int(8, true).unwrap().0.to_i64(), Some((value as i8).into()));
        assert_eq!(float.to_int(8, false).unwrap().0.to_u64(), Some((value as u8).into()));
    }
    assert!(!ApFloat::from_f64(Double, -0.9).to_int(8, false).unwrap().1);
    assert!(ApFloat::from_f64(Double, -129.0).to_int(8, true).unwrap().1);
    assert!(ApFloat::from_int(Double, &ApInt::signed_min(8), true).unwrap().0.is_exactly(-128.0));
}
