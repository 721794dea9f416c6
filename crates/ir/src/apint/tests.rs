use super::ApInt;

/// The inline and the wide representation must agree: an operation on extended operands, truncated, is the operation.
#[test]
fn wide_arithmetic_agrees_with_inline_arithmetic() {
    let samples = [0, 1, -1, 2, -7, 1 << 40, i64::MAX, i64::MIN];
    for (a, b) in samples.iter().flat_map(|&a| samples.map(|b| (a, b))) {
        let (x, y) = (ApInt::from_i64(64, a), ApInt::from_i64(64, b));
        for width in [128, 200] {
            let (wide_x, wide_y) = (x.sext(width), y.sext(width));
            assert_eq!(wide_x.add(&wide_y).to_i128(), Some(i128::from(a) + i128::from(b)));
            assert_eq!(wide_x.sub(&wide_y).to_i128(), Some(i128::from(a) - i128::from(b)));
            assert_eq!(wide_x.mul(&wide_y).to_i128(), Some(i128::from(a) * i128::from(b)));
            assert_eq!(wide_x.xor(&wide_y).trunc(64), x.xor(&y));
            assert_eq!(wide_x.slt(&wide_y), a < b);
            assert_eq!(wide_x.ashr(3).to_i64(), Some(a >> 3));
            assert_eq!(wide_x.reverse_bits().reverse_bits(), wide_x);
            if b != 0 {
                assert_eq!(wide_x.sdiv(&wide_y).trunc(64), x.sdiv(&y));
                assert_eq!(wide_x.srem(&wide_y).to_i64(), Some(a.wrapping_rem(b)));
            }
        }
    }
}

#[test]
fn eight_bit_operations_agree_with_rust() {
    for (a, b) in (0..=255u8).flat_map(|a| (0..=255u8).map(move |b| (a, b))) {
        let (x, y) = (ApInt::new(8, a.into()), ApInt::new(8, b.into()));
        let (sa, sb) = (a as i8, b as i8);
        assert_eq!(x.uadd_overflow(&y).1, a.checked_add(b).is_none());
        assert_eq!(x.umul_overflow(&y).1, a.checked_mul(b).is_none());
        assert_eq!(x.usub_sat(&y).to_u64(), Some(a.saturating_sub(b).into()));
        assert_eq!(x.sadd_sat(&y).to_i64(), Some(sa.saturating_add(sb).into()));
        assert_eq!(x.ssub_sat(&y).to_i64(), Some(sa.saturating_sub(sb).into()));
        assert_eq!(x.smul_sat(&y).to_i64(), Some(sa.saturating_mul(sb).into()));
        assert_eq!(x.rotate_left(b.into()).to_u64(), Some(a.rotate_left(b.into()).into()));
        assert_eq!(x.reverse_bits().to_u64(), Some(a.reverse_bits().into()));
        assert_eq!(x.is_signed_max(), sa == i8::MAX);
    }
}

#[test]
fn decimal_text_round_trips() {
    let text = "-1234567890123456789012345678901234567890123456789";
    assert_eq!(ApInt::parse_decimal(256, text.as_bytes()).unwrap().to_string(), text);
    assert_eq!(ApInt::parse_decimal(8, b"255").unwrap().to_string(), "-1");
    assert_eq!(ApInt::parse_decimal(8, b"x"), None);
}

#[test]
fn odd_numbers_have_inverses() {
    let value = ApInt::new(64, 12345);
    assert!(value.multiplicative_inverse().unwrap().mul(&value).is_one());
    assert_eq!(ApInt::new(64, 2).multiplicative_inverse(), None);
}
