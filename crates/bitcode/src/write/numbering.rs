//! The numbers of everything that the whole module shares.

use ferropt_ir::metadata::{FieldType, MdNode, NodeKind};
use ferropt_ir::{AttrList, AttrSet, Context, GlobalId, IdMap, Md, MdKind, Module, Symbol, Type, Value};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::constants::{add_constant, names_removed_global};
use super::survey::{COMMON_TYPES, Ordered, Survey, common_type_number};
use crate::codes::{FIXED_SYNC_SCOPES, FUNCTION_ATTRIBUTES};
use crate::layouts::holds_id;

/// A node that is met but not numbered yet.
const OPEN: u32 = u32::MAX;

#[derive(Default)]
pub struct Numbering {
    /// Parts come before the types that they are in.
    pub types: Ordered<Type>,
    pub attribute_lists: Ordered<AttrList>,
    /// Sets, with their positions.
    pub attribute_groups: Ordered<(u64, AttrSet)>,
    /// The kinds that are not predefined.
    pub metadata_kinds: Ordered<MdKind>,
    pub bundle_tags: Ordered<Symbol>,
    pub sync_scopes: Ordered<Symbol>,
    globals: IdMap<GlobalId, u32>,
    global_count: u64,
    /// The constants of headers and metadata, whose ids follow the globals'.
    pub constants: Ordered<Value>,
    /// The index of each block whose address is taken, by function and label.
    pub labelled_blocks: FxHashMap<(Value, Symbol), u64>,
    /// The ids of metadata run through these three.
    pub strings: Vec<Symbol>,
    pub metadata_constants: Ordered<Md>,
    pub nodes: Vec<Md>,
    /// By node index: one more than its position in `nodes`, or zero.
    node_positions: Vec<u32>,
    /// The same for `strings`, by symbol.
    string_positions: Vec<u32>,
}

/// The sets of a list that are not empty, with their positions.
pub fn attribute_groups(cx: &Context, list: AttrList) -> impl Iterator<Item = (u64, AttrSet)> {
    use ferropt_ir::attributes::AttrPos::{Function, Return};
    let own = [(FUNCTION_ATTRIBUTES, cx.attr_set_at(list, Function)), (0, cx.attr_set_at(list, Return))];
    own.into_iter().chain((1..).zip(cx.param_attr_sets(list).iter().copied())).filter(|group| !group.1.is_empty())
}

/// Whether a node has a size or an offset that is not a plain number, and so must write them all as metadata.
pub fn sizes_are_metadata(cx: &Context, node: &MdNode) -> bool {
    node.fields().any(|(info, md)| info.ty == FieldType::UnsignedOrNode && md.is_some() && cx.md_int(md).is_none())
}

impl Numbering {
    pub fn new(module: &Module, tasks: &[&[GlobalId]]) -> Numbering {
        let cx = module.cx();
        let survey_bodies = |functions: &&[GlobalId]| {
            let mut survey = Survey::new(cx);
            module.bodies.in_turn(functions).filter_map(|(_, body)| body).for_each(|body| survey.body(body));
            survey
        };
        let surveys: Vec<Survey> = tasks.par_iter().with_max_len(1).map(survey_bodies).collect();

        let mut numbers = Numbering { node_positions: vec![0; cx.md_node_count()], ..Numbering::default() };
        COMMON_TYPES.iter().for_each(|&ty| _ = numbers.types.add(ty));
        FIXED_SYNC_SCOPES.iter().for_each(|name| _ = numbers.sync_scopes.add(cx.symbol(name)));
        for (id, body) in module.functions().filter(|function| function.1.has_address_taken_blocks()) {
            let labelled = body.blocks().zip(0..).filter(|(block, _)| body.is_address_taken(*block));
            numbers.labelled_blocks.extend(labelled.map(|(block, index)| ((id.into(), body.label(block)), index)));
        }
        let mut headers = Survey::new(cx);
        for (id, global) in module.globals.iter() {
            numbers.globals[id] = numbers.global_count as u32;
            numbers.global_count += 1;
            headers.global(global);
            global.operands().for_each(|operand| numbers.add_constant(cx, operand));
        }
        module.named_metadata.iter().flat_map(|named| &named.1).for_each(|&node| headers.md(node));
        surveys.iter().chain([&headers]).for_each(|survey| numbers.add_survey(module, survey));

        let mut constants = Survey::new(cx);
        numbers.constants.list.iter().for_each(|&constant| constants.value(constant));
        numbers.add_survey(module, &constants);
        numbers.add_attribute_groups(cx);
        numbers
    }

    fn add_constant(&mut self, cx: &Context, value: Value) {
        add_constant(cx, &self.labelled_blocks, &mut self.constants, value, |value| value.as_global().is_some());
    }

    fn add_survey(&mut self, module: &Module, survey: &Survey) {
        let cx = module.cx();
        survey.types.iter().for_each(|&ty| self.add_type(cx, ty));
        survey.attribute_lists.iter().for_each(|&list| _ = self.attribute_lists.add(list));
        survey.metadata_kinds.iter().for_each(|&kind| _ = self.metadata_kinds.add(kind));
        survey.bundle_tags.iter().for_each(|&tag| _ = self.bundle_tags.add(tag));
        survey.sync_scopes.iter().for_each(|&scope| _ = self.sync_scopes.add(scope));
        let (mut stack, mut distinct) = (Vec::new(), Vec::new());
        survey.metadata.iter().for_each(|&md| self.add_metadata(module, md, &mut stack, &mut distinct));
    }

    /// The last step: attributes name types, and their numbers must not depend on where the bodies were split.
    fn add_attribute_groups(&mut self, cx: &Context) {
        for list in self.attribute_lists.list.clone() {
            for group in attribute_groups(cx, list) {
                self.attribute_groups.add(group);
                cx.attrs(group.1).types().for_each(|ty| self.add_type(cx, ty));
            }
        }
    }

    fn add_type(&mut self, cx: &Context, ty: Type) {
        if self.types.find(ty).is_some() {
            return;
        }
        cx.type_parts(ty).for_each(|part| self.add_type(cx, part));
        self.types.add(ty);
    }

    /// Numbers what `root` reaches. A uniqued node follows its operands, so that a reader can unique it at once; a
    /// distinct one is numbered when it is met, which breaks nearly all cycles.
    fn add_metadata(&mut self, module: &Module, root: Md, stack: &mut Vec<(Md, bool)>, distinct: &mut Vec<Md>) {
        let cx = module.cx();
        stack.push((root, false));
        loop {
            let expanded = match stack.pop() {
                Some((md, true)) => {
                    self.place_node(md);
                    continue;
                }
                Some((md, false)) if self.open(module, md) => {
                    if cx.md_node(md).is_some_and(|node| node.distinct) {
                        self.place_node(md);
                        distinct.push(md);
                        continue;
                    }
                    stack.push((md, true));
                    md
                }
                Some(_) => continue,
                None => match distinct.pop() {
                    Some(md) => md,
                    None => return,
                },
            };
            let node = cx.md_node(expanded).expect("every reserved node is filled");
            let mut visit = |md: Md| stack.extend(md.option().map(|md| (md, false)));
            match node.kind {
                NodeKind::Tuple => node.operands().iter().rev().copied().for_each(visit),
                _ => {
                    let sizes_are_metadata = sizes_are_metadata(cx, node);
                    for (info, &md) in node.kind.fields().iter().zip(node.operands()).rev() {
                        if holds_id(info, sizes_are_metadata) {
                            visit(md);
                        } else if info.ty == FieldType::List {
                            cx.md_operands(md).iter().copied().for_each(&mut visit);
                        }
                    }
                }
            }
        }
    }

    /// Numbers a string or a constant. Returns whether `md` is a node that was not met before.
    #[inline]
    fn open(&mut self, module: &Module, md: Md) -> bool {
        if let Some(index) = md.node_index() {
            let is_new = self.node_positions[index] == 0;
            if is_new {
                self.node_positions[index] = OPEN;
            }
            return is_new;
        }
        if let Some(symbol) = md.as_symbol() {
            if symbol.index() >= self.string_positions.len() {
                self.string_positions.resize(2 * symbol.index() + 1, 0);
            }
            if self.string_positions[symbol.index()] == 0 {
                self.strings.push(symbol);
                self.string_positions[symbol.index()] = self.strings.len() as u32;
            }
        } else if self.metadata_constants.find(md).is_none()
            && let Some(value) = module.cx().md_as_value(md)
            && !names_removed_global(module, value)
        {
            self.metadata_constants.add(md);
            self.add_constant(module.cx(), value);
        }
        false
    }

    fn place_node(&mut self, md: Md) {
        self.nodes.push(md);
        self.node_positions[md.node_index().expect("a node")] = self.nodes.len() as u32;
    }

    #[inline]
    pub fn ty(&self, ty: Type) -> u64 {
        common_type_number(ty).unwrap_or_else(|| self.types.number(ty))
    }

    /// Zero for none.
    #[inline]
    pub fn attribute_list(&self, list: AttrList) -> u64 {
        if list.is_empty() { 0 } else { self.attribute_lists.number(list) + 1 }
    }

    pub fn metadata_kind(&self, kind: MdKind) -> u64 {
        kind.fixed_number()
            .map_or_else(|| MdKind::FIXED_NAMES.len() as u64 + self.metadata_kinds.number(kind), u64::from)
    }

    /// The id of a global, or of a constant of the whole module.
    #[inline]
    pub fn find_value(&self, value: Value) -> Option<u64> {
        match value.as_global() {
            Some(global) => Some(self.globals[global].into()),
            None => self.constants.find(value).map(|number| self.global_count + number),
        }
    }

    #[inline]
    pub fn value(&self, value: Value) -> u64 {
        self.find_value(value).expect("the constant is numbered")
    }

    pub fn value_count(&self) -> u64 {
        self.global_count + self.constants.len()
    }

    /// One more than the id; zero for `null`, and for a constant that names a removed global.
    #[inline]
    pub fn md_or_null(&self, md: Md) -> u64 {
        let strings = self.strings.len() as u64;
        match (md.node_index(), md.as_symbol()) {
            (Some(index), _) => strings + self.metadata_constants.len() + u64::from(self.node_positions[index]),
            (_, Some(symbol)) => self.string_positions[symbol.index()].into(),
            _ if md.is_none() => 0,
            _ => self.metadata_constants.find(md).map_or(0, |number| strings + number + 1),
        }
    }

    #[inline]
    pub fn md(&self, md: Md) -> u64 {
        self.md_or_null(md).saturating_sub(1)
    }

    pub fn metadata_count(&self) -> u64 {
        (self.strings.len() + self.nodes.len()) as u64 + self.metadata_constants.len()
    }
}
