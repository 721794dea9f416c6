use super::*;
use crate::{Module, Position};

fn body() -> Body {
    Body::new(Module::new().globals.cx().clone(), &[Type::I32])
}

fn add(body: &mut Body, left: Value, position: Position) -> Inst {
    let inst = body.create(Op::new(Opcode::Add, Type::I32), &[left, Value::arg(0)]);
    body.insert(inst, position);
    inst
}

#[test]
fn records_stay_small() {
    assert_eq!(size_of::<InstData>(), 32);
    assert_eq!(size_of::<Option<Value>>(), 4);
}

#[test]
fn order_survives_insertions_at_one_point() {
    let mut body = body();
    let block = body.add_block();
    let last = add(&mut body, Value::arg(0), Position::End(block));
    for round in 0..3000 {
        let position = if round % 3 == 0 { body.start_of(block) } else { Position::Before(last) };
        add(&mut body, Value::arg(0), position);
    }
    let insts: Vec<Inst> = body.insts(block).collect();
    assert_eq!(insts.len(), 3001);
    assert!(insts.windows(2).all(|pair| body.comes_before(pair[0], pair[1])));
}

#[test]
fn many_predecessors_come_and_go() {
    let mut body = body();
    let sources: Vec<Block> = (0..50).map(|_| body.add_block()).collect();
    let join = body.add_block();
    let phi = body.add_phi(join, Type::I32);
    for &source in &sources {
        body.append(source, Op::new(Opcode::CondBr, Type::VOID), &[Value::TRUE, join.into(), join.into()]);
        body.add_incoming(phi, body.cx().int(Type::I32, source.index() as i64), source);
    }
    for &source in sources.iter().step_by(2) {
        body.erase_terminator(body.terminator(source));
    }
    assert_eq!((body.preds(join).len(), body.incoming(phi).len()), (25, 25));
    for (index, &source) in sources.iter().enumerate() {
        assert_eq!(body.edge_count(source, join), 2 * (index % 2));
    }
    assert!(body.incoming(phi).all(|(value, source)| body.cx().as_u64(value) == Some(source.index() as u64)));
}

#[test]
fn compaction_keeps_uses() {
    let mut body = body();
    let block = body.add_block();
    let first = add(&mut body, Value::arg(0), Position::End(block));
    let second = add(&mut body, first.into(), Position::End(block));
    add(&mut body, second.into(), Position::End(block));
    body.replace_and_erase(second, first);
    body.compact();
    let insts: Vec<Inst> = body.all_insts().collect();
    assert_eq!((body.inst_bound(), body.users(insts[0]).collect::<Vec<_>>()), (3, vec![insts[1]]));
    assert_eq!(body.uses(Value::arg(0)).count(), 3);
}
