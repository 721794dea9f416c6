//! Copies a whole function, with a subprogram of its own.

use ferropt_ir::metadata::{Field, NodeFields, NodeKind};
use ferropt_ir::{
    Body, Context, DllStorage, Global, GlobalId, Inst, Intrinsic, Linkage, Md, MdKind, Module, RecordId, Symbol, Value,
    Visibility,
};
use smallvec::SmallVec;

use super::{Locations, Renamer};

/// False if something outside the body names its blocks or its frame.
pub fn can_clone_function(body: &Body) -> bool {
    !body.has_address_taken_blocks() && body.calls().all(|inst| body.intrinsic(inst) != Some(Intrinsic::LocalEscape))
}

/// Adds an internal copy of a defined function to the module. Its instructions and blocks have the original's ids.
pub fn clone_function(module: &mut Module, original: GlobalId, name: Symbol) -> GlobalId {
    let cx = module.globals.cx().clone();
    let mut body = module.bodies.get(original).expect("the function is defined").clone();
    let mut header = Global {
        name,
        linkage: Linkage::Internal,
        visibility: Visibility::Default,
        dll_storage: DllStorage::Default,
        comdat: None,
        ..module.globals[original].clone()
    };
    let mut renamer = Renamer::new(Locations::Keep, true);
    if let Some((_, subprogram)) = header.metadata.iter_mut().find(|entry| entry.0 == MdKind::DBG) {
        let copy = cx.md_reserve();
        renamer = Renamer::new(Locations::Moved(*subprogram, copy), true);
        fill_subprogram(&cx, &mut renamer, *subprogram, copy, name);
        *subprogram = copy;
    }
    for inst in body.insts_by_id().collect::<Vec<Inst>>() {
        renamer.rename_inst(&mut body, inst);
        if body.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl)
            && let Some(list) = body.arg(inst, 0).as_metadata()
        {
            body.set_operand(inst, 1, Value::metadata(renamer.scope_list(&cx, list)));
        }
        for id in body.records_at(inst).collect::<SmallVec<RecordId, 4>>() {
            let mut record = body.record(id).clone();
            renamer.rename_record(&cx, &mut record);
            body.set_record(id, record);
        }
    }
    let id = module.globals.add(header);
    module.set_body(id, Some(body));
    id
}

fn fill_subprogram(cx: &Context, renamer: &mut Renamer, original: Md, copy: Md, name: Symbol) {
    let mut fields = NodeFields::of(cx.md_node(original).expect("a subprogram"));
    if fields.get(Field::RetainedNodes).is_some() {
        // Local types stay with the original.
        let moves = |node: &&Md| {
            let kind = cx.md_node(**node).map(|node| node.kind);
            matches!(kind, Some(NodeKind::LocalVariable | NodeKind::Label | NodeKind::ImportedEntity))
        };
        let retained = cx.md_operands(fields.get(Field::RetainedNodes)).iter().filter(moves);
        let retained: Vec<Md> = retained.map(|&node| renamer.local(cx, node)).collect();
        fields.set(Field::RetainedNodes, cx.md_tuple(&retained));
    }
    if fields.get(Field::LinkageName).is_some() {
        fields.set(Field::LinkageName, Md::from_symbol(name));
    }
    cx.md_fill(copy, NodeKind::Subprogram, true, fields.operands());
}
