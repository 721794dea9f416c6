use super::{fold, intrinsic, read_constant, split_offset, with_offset};
use crate::{Flags, Global, GlobalKind, Intrinsic, Module, Op, Opcode, Target, Type, Value, VariableInfo};

#[test]
fn undefined_arithmetic_is_poison() {
    let module = Module::new();
    let cx = module.cx();
    let binary = |opcode, a, b| fold(cx, Op::new(opcode, Type::I8), &[cx.int(Type::I8, a), cx.int(Type::I8, b)]);
    assert_eq!(binary(Opcode::SDiv, -7, 2), Some(cx.int(Type::I8, -3)));
    for (opcode, a, b) in [(Opcode::SRem, -128, -1), (Opcode::UDiv, 1, 0), (Opcode::Shl, 1, 8)] {
        assert_eq!(binary(opcode, a, b), Some(cx.poison(Type::I8)));
    }
}

#[test]
fn reinterpreting_bytes_follows_the_byte_order() {
    for (layout, expected) in [("e", 0x0302), ("E", 0x0203)] {
        let mut module = Module::new();
        module.set_target(Target::new("", layout).unwrap());
        let cx = module.cx();
        let array = cx.data(cx.array_type(Type::I8, 4), &[1, 2, 3, 4]);
        assert_eq!(read_constant(cx, array, 1, Type::I16), Some(cx.int(Type::I16, expected)));
        assert_eq!(read_constant(cx, array, 3, Type::I16), None);
        let vector = cx.aggregate(cx.vector_type(Type::I8, 2, false), &[cx.int(Type::I8, 2), cx.int(Type::I8, 3)]);
        assert_eq!(fold(cx, Op::new(Opcode::BitCast, Type::I16), &[vector]), Some(cx.int(Type::I16, expected)));
    }
}

#[test]
fn offsets_from_a_global_add_up() {
    let mut module = Module::new();
    let header = Global::new(module.cx().symbol("g"), Type::I64, GlobalKind::Variable(VariableInfo::default()));
    let global = Value::from(module.globals.add(header));
    let cx = module.cx();
    let inner = with_offset(cx, global, 6, Flags::INBOUNDS).unwrap();
    assert_eq!(split_offset(cx, with_offset(cx, inner, -2, Flags::empty()).unwrap()), (global, 4));
    assert_eq!(with_offset(cx, inner, -6, Flags::INBOUNDS), Some(global));
}

#[test]
fn minimum_orders_zeros_and_keeps_nans() {
    let module = Module::new();
    let cx = module.cx();
    let float = |value| cx.float_from_f64(Type::FLOAT, value);
    let call = |which, a, b| intrinsic(cx, which, Type::FLOAT, &[float(a), float(b)]);
    assert_eq!(call(Intrinsic::Minimum, -0.0, 0.0), Some(float(-0.0)));
    assert_eq!(call(Intrinsic::Maximum, -0.0, 0.0), Some(float(0.0)));
    assert_eq!(call(Intrinsic::Minimum, 1.0, f64::NAN), Some(float(f64::NAN)));
    assert_eq!(call(Intrinsic::MinNum, f64::NAN, 1.0), Some(float(1.0)));
}
