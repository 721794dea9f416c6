//! Debug-info nodes.
//!
//! All nodes of the context are checked in parallel, without regard to whether the module uses them. Only if one is
//! invalid is the graph walked, to see whether that matters.

use ferropt_ir::metadata::NodeKind::{self, *};
use ferropt_ir::metadata::dwarf::{self, op};
use ferropt_ir::metadata::{Field, MdNode, expression_operations};
use ferropt_ir::{Body, Context, Md, MdKind, Module, RecordKind};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::Check;

const TYPES: &[NodeKind] =
    &[DerivedType, CompositeType, BasicType, SubroutineType, StringType, SubrangeType, FixedPointType];
const LOCAL_SCOPES: &[NodeKind] = &[Subprogram, LexicalBlock, LexicalBlockFile];
const OTHER_SCOPES: &[NodeKind] = &[File, CompileUnit, Namespace, NodeKind::Module, CommonBlock];
/// What can stand for a bound of an array, besides a number.
const COMPUTED: &[NodeKind] = &[LocalVariable, GlobalVariable, Expression, DerivedType];

/// `DIFlagLValueReference` and `DIFlagRValueReference`.
const BOTH_REFERENCE_FLAGS: u64 = 3 << 13;

pub(crate) fn check_module(module: &Module) -> Check {
    let cx = module.cx();
    let is_unit = |&unit: &Md| cx.md_node_of(unit, CompileUnit).is_some();
    ensure!(module.named_metadata("llvm.dbg.cu").iter().all(is_unit), "!llvm.dbg.cu must list compile units");
    let mut subprograms = FxHashSet::default();
    for (id, _) in module.functions() {
        let is_new = module.globals[id].attachment(MdKind::DBG).is_none_or(|subprogram| subprograms.insert(subprogram));
        ensure!(is_new, "@{} shares its subprogram with another function", module.globals.name(id));
    }
    let nodes = (0..cx.md_node_count()).into_par_iter().with_min_len(4096).map(Md::from_node_index);
    if nodes.all(|md| check_node(cx, md).is_ok()) { Ok(()) } else { check_reachable(module) }
}

fn check_reachable(module: &Module) -> Check {
    let cx = module.cx();
    let mut pending: Vec<Md> = module.named_metadata.iter().flat_map(|named| &named.1).copied().collect();
    pending.extend(module.globals.iter().flat_map(|(_, global)| &global.metadata).map(|entry| entry.1));
    module.functions().for_each(|(_, body)| add_mentions(body, &mut pending));
    let mut seen = vec![false; cx.md_node_count()];
    while let Some(md) = pending.pop() {
        if md.node_index().is_some_and(|index| !std::mem::replace(&mut seen[index], true)) {
            check_node(cx, md)?;
            pending.extend(cx.md_node(md).map_or(&[][..], MdNode::operands));
        }
    }
    Ok(())
}

fn add_mentions(body: &Body, mentions: &mut Vec<Md>) {
    for inst in body.all_insts() {
        mentions.extend([body.loc(inst).scope, body.loc(inst).inlined_at].into_iter().filter(|md| md.is_some()));
        mentions.extend(body.cx().attachments(body.metadata(inst)).iter().map(|entry| entry.1));
        mentions.extend(body.operands(inst).iter().filter_map(|operand| operand.as_metadata()));
        for record in body.records_at(inst).map(|id| body.record(id)) {
            mentions.extend([record.variable, record.expression, record.loc.scope, record.loc.inlined_at]);
            if let RecordKind::Assign { id, address_expression } = record.kind {
                mentions.extend([id, address_expression]);
            }
        }
    }
}

fn check_node(cx: &Context, md: Md) -> Check {
    let Some(node) = cx.md_node(md) else { return Ok(()) };
    match node.kind {
        Tuple | Generic => return Ok(()),
        Expression => {
            ensure!(is_valid_expression(&cx.expression_elements(md)), "a DIExpression is invalid");
            return Ok(());
        }
        _ => {}
    }
    for (info, &value) in node.kind.fields().iter().zip(node.operands()) {
        if let Some(target) = cx.md_node(value) {
            let fits = may_refer_to(cx, node, info.field, target);
            ensure!(fits, "the '{}' of a {} is of the wrong kind", info.field.name(), node.kind.name());
        }
    }
    check_combinations(cx, node)
}

fn may_refer_to(cx: &Context, node: &MdNode, field: Field, target: &MdNode) -> bool {
    let kind = target.kind;
    let lists = |kinds: &[NodeKind]| {
        kind == Tuple
            && target.operands().iter().all(|&item| cx.md_node(item).is_some_and(|item| kinds.contains(&item.kind)))
    };
    match (node.kind, field) {
        (NodeKind::Module, _) => true,
        (_, Field::File) => kind == File,
        (Location | LocalVariable | LexicalBlock | LexicalBlockFile | Label, Field::Scope) => kind.is_local_scope(),
        (_, Field::Scope) => [LOCAL_SCOPES, OTHER_SCOPES, TYPES].iter().any(|kinds| kinds.contains(&kind)),
        (_, Field::InlinedAt) => kind == Location,
        (Subprogram, Field::Type) => kind == SubroutineType,
        (_, Field::Type | Field::BaseType | Field::ContainingType | Field::VtableHolder) => TYPES.contains(&kind),
        (_, Field::Unit) => kind == CompileUnit,
        (Subprogram, Field::Declaration) => kind == Subprogram,
        (_, Field::RetainedNodes) => kind == Tuple && !target.operands().contains(&Md::NONE),
        (_, Field::TemplateParams) => lists(&[TemplateTypeParameter, TemplateValueParameter]),
        (_, Field::Enums) => lists(&[CompositeType]),
        (_, Field::Globals) => lists(&[GlobalVariableExpression]),
        (_, Field::Imports) => lists(&[ImportedEntity]),
        (_, Field::Macros | Field::Nodes) => lists(&[Macro, MacroFile]),
        (_, Field::ThrownTypes) => lists(TYPES),
        (CompositeType, Field::Elements) => kind == Tuple && !target.operands().contains(&Md::NONE),
        (_, Field::Types | Field::RetainedTypes) => kind == Tuple,
        (_, Field::Var) => kind == GlobalVariable,
        (_, Field::Expr) => kind == Expression,
        (_, Field::Count | Field::LowerBound | Field::UpperBound | Field::Stride) => COMPUTED.contains(&kind),
        _ => true,
    }
}

fn check_combinations(cx: &Context, node: &MdNode) -> Check {
    let has = |field| node.get(field).is_some();
    let tag = || dwarf::TAGS.name(cx.md_field_number(node, Field::Tag)).unwrap_or_default();
    if matches!(node.kind, CompositeType | SubroutineType | Subprogram) {
        let flags = cx.md_field_number(node, Field::Flags);
        ensure!(
            flags & BOTH_REFERENCE_FLAGS != BOTH_REFERENCE_FLAGS,
            "a {} is both kinds of reference",
            node.kind.name()
        );
    }
    match node.kind {
        Location | LocalVariable | LexicalBlock | LexicalBlockFile | Label => {
            ensure!(node.get(Field::Scope).is_node(), "a {} needs a scope", node.kind.name());
        }
        Subprogram if cx.md_field_number(node, Field::SpFlags) & dwarf::SUBPROGRAM_DEFINITION != 0 => {
            ensure!(
                node.distinct && has(Field::Unit),
                "the definition of a subprogram must be distinct and have a unit"
            );
        }
        Subprogram => ensure!(!has(Field::Unit), "the declaration of a subprogram cannot have a unit"),
        CompileUnit => ensure!(node.distinct && has(Field::File), "a compile unit must be distinct and have a file"),
        GlobalVariableExpression => ensure!(has(Field::Var), "a DIGlobalVariableExpression needs a variable"),
        AssignId => ensure!(node.distinct, "a DIAssignID must be distinct"),
        Subrange | GenericSubrange => {
            ensure!(
                !has(Field::Count) || !has(Field::UpperBound),
                "a subrange has a count or an upper bound, not both"
            );
            ensure!(node.kind == Subrange || has(Field::Stride), "a generic subrange needs a stride");
        }
        DerivedType if has(Field::DwarfAddressSpace) => {
            let is_pointer = matches!(tag(), "pointer_type" | "reference_type" | "rvalue_reference_type");
            ensure!(is_pointer, "only pointers and references have an address space");
        }
        CompositeType => {
            let is_dynamic =
                [Field::DataLocation, Field::Associated, Field::Allocated, Field::Rank].into_iter().any(has);
            ensure!(!is_dynamic || tag() == "array_type", "only arrays have a location, an association or a rank");
            ensure!(!has(Field::Discriminator) || tag() == "variant_part", "only a variant part has a discriminator");
        }
        _ => {}
    }
    Ok(())
}

fn is_valid_expression(elements: &[u64]) -> bool {
    let mut operations = expression_operations(elements).peekable();
    while let Some(operation) = operations.next() {
        let next = operations.peek().map(|next| next[0]);
        let fits = match operation[0] {
            op::LLVM_FRAGMENT => next.is_none(),
            op::STACK_VALUE => next.is_none_or(|next| next == op::LLVM_FRAGMENT),
            op::SWAP => elements.len() > 1,
            op::LLVM_ENTRY_VALUE => operation.get(1) == Some(&1),
            code => dwarf::OPERATIONS.name(code).is_some(),
        };
        if !fits || operation.len() != 1 + op::argument_count(operation[0]) {
            return false;
        }
    }
    true
}
