//! A module: the headers of its globals, which passes share, apart from the bodies, which they own.

use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::body::look_ahead;
use crate::{
    AttrList, Body, ComdatKind, Context, FunctionInfo, Global, GlobalId, GlobalKind, Intrinsic, Linkage, Md, Symbol,
    Target, Type, Value,
};

pub struct Module {
    pub globals: Globals,
    pub bodies: Bodies,
    /// What the `ModuleID` comment says: usually the input's path.
    pub id: String,
    pub source_filename: Vec<u8>,
    /// Lines that each end in a newline.
    pub inline_asm: Vec<u8>,
    /// Only those that a global names are written.
    pub comdats: FxHashMap<Symbol, ComdatKind>,
    pub named_metadata: Vec<(Symbol, Vec<Md>)>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    pub fn new() -> Self {
        Self {
            globals: Globals::new(),
            bodies: Bodies::default(),
            id: String::new(),
            source_filename: Vec::new(),
            inline_asm: Vec::new(),
            comdats: FxHashMap::default(),
            named_metadata: Vec::new(),
        }
    }

    #[inline]
    pub fn cx(&self) -> &Context {
        &self.globals.cx
    }

    /// Returns false if it is too late: the target is set once, before any size is asked for.
    pub fn set_target(&mut self, target: Target) -> bool {
        self.cx().set_target(target)
    }

    /// Makes the types and attributes so far quicker to read.
    ///
    /// # Panics
    /// If the context has another handle than the reader's, which is given back.
    pub fn settle_context(&mut self, handle: Arc<Context>) -> Arc<Context> {
        drop(handle);
        Arc::get_mut(&mut self.globals.cx).expect("only bodies share a context").settle();
        self.globals.cx.clone()
    }

    /// Adds assembly at the level of the module, and ends its last line.
    pub fn append_inline_asm(&mut self, lines: &[u8]) {
        self.inline_asm.extend_from_slice(lines);
        self.inline_asm.extend(lines.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
    }

    /// Makes a function a definition, or with `None` a declaration. Returns the body that it had.
    pub fn set_body(&mut self, function: GlobalId, body: Option<Body>) -> Option<Body> {
        self.set_boxed_body(function, body.map(Box::new)).map(|body| *body)
    }

    /// As [`Module::set_body`], without moving the body.
    pub fn set_boxed_body(&mut self, function: GlobalId, body: Option<Box<Body>>) -> Option<Box<Body>> {
        if let Some(info) = self.globals[function].as_function_mut() {
            info.defined = body.is_some();
        }
        if function.index() >= self.bodies.0.len() {
            self.bodies.0.resize_with(self.globals.bound(), || None);
        }
        std::mem::replace(&mut self.bodies.0[function.index()], body)
    }

    /// Borrows a body for longer than a reference could. The function still counts as defined.
    pub fn take_body(&mut self, function: GlobalId) -> Option<Box<Body>> {
        self.bodies.0.get_mut(function.index())?.take()
    }

    /// Undoes [`Module::take_body`].
    pub fn restore_body(&mut self, function: GlobalId, body: Box<Body>) {
        self.bodies.0[function.index()] = Some(body);
    }

    /// Everything but the bodies, with the same ids and context. Neither module may gain a global afterwards.
    pub fn copy_headers(&self) -> Self {
        let Globals { cx, list, order, by_name, semantic_interposition, .. } = &self.globals;
        let globals = Globals {
            cx: cx.clone(),
            list: list.clone(),
            order: order.clone(),
            by_name: by_name.clone(),
            requested: boxcar::Vec::new(),
            requested_by_name: Mutex::default(),
            semantic_interposition: *semantic_interposition,
        };
        Self {
            globals,
            bodies: Bodies::default(),
            id: self.id.clone(),
            source_filename: self.source_filename.clone(),
            inline_asm: self.inline_asm.clone(),
            comdats: self.comdats.clone(),
            named_metadata: self.named_metadata.clone(),
        }
    }

    /// The functions that have a body, in the module's order.
    pub fn functions(&self) -> impl Iterator<Item = (GlobalId, &Body)> {
        self.globals.order.iter().filter_map(|&id| Some((id, self.bodies.get(id)?)))
    }

    /// Removes globals that no remaining code or initializer refers to.
    pub fn remove_globals(&mut self, mut is_dead: impl FnMut(GlobalId, &Global) -> bool) {
        let Globals { order, list, by_name, .. } = &mut self.globals;
        order.retain(|&id| {
            let global = &mut list[id.index()];
            if !is_dead(id, global) {
                return true;
            }
            by_name.remove(&global.name);
            global.kind = GlobalKind::Removed;
            self.bodies.0.get_mut(id.index()).map(Option::take);
            false
        });
    }

    pub fn named_metadata(&self, name: &str) -> &[Md] {
        let name = self.cx().symbol(name);
        self.named_metadata.iter().find(|entry| entry.0 == name).map_or(&[], |entry| &entry.1)
    }
}

/// The bodies of a module's functions.
#[derive(Default)]
pub struct Bodies(Vec<Option<Box<Body>>>);

impl Bodies {
    #[inline]
    pub fn get(&self, function: GlobalId) -> Option<&Body> {
        self.0.get(function.index())?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, function: GlobalId) -> Option<&mut Body> {
        self.0.get_mut(function.index())?.as_deref_mut()
    }

    /// Each global with its body, if it has one. The next bodies are fetched into the cache meanwhile.
    pub fn in_turn<'s>(&'s self, ids: &'s [GlobalId]) -> impl Iterator<Item = (GlobalId, Option<&'s Body>)> {
        let mut fetch_next = look_ahead(ids.iter().filter_map(|&id| self.get(id)));
        ids.iter().map(move |&id| (id, self.get(id).inspect(|_| fetch_next())))
    }

    /// In the order of ids, which is the order in which the definitions were added.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (GlobalId, &mut Body)> {
        let slots = self.0.iter_mut().enumerate();
        slots.filter_map(|(index, slot)| slot.as_deref_mut().map(|body| (GlobalId::from_index(index), body)))
    }

    pub fn par_iter(&self) -> impl ParallelIterator<Item = (GlobalId, &Body)> {
        let slots = self.0.par_iter().enumerate().with_max_len(TASK_SIZE);
        slots.filter_map(|(index, slot)| slot.as_deref().map(|body| (GlobalId::from_index(index), body)))
    }

    pub fn par_iter_mut(&mut self) -> impl ParallelIterator<Item = (GlobalId, &mut Body)> {
        let slots = self.0.par_iter_mut().enumerate().with_max_len(TASK_SIZE);
        slots.filter_map(|(index, slot)| slot.as_deref_mut().map(|body| (GlobalId::from_index(index), body)))
    }
}

/// Bodies differ in size a thousandfold, so work is stolen in small pieces.
const TASK_SIZE: usize = 16;

/// The code, in the place of an intrinsic's, of any other global whose name LLVM reserves.
const OTHER_RESERVED_NAME: u8 = u8::MAX;
const _: () = assert!(Intrinsic::from_code(OTHER_RESERVED_NAME).is_none());

/// The headers of a module's globals. Function passes read them, and may ask for new ones, through `&self`.
pub struct Globals {
    cx: Arc<Context>,
    /// By id; the first is a filler.
    list: Vec<Global>,
    /// The order of output, without removed and requested globals.
    order: Vec<GlobalId>,
    by_name: FxHashMap<Symbol, GlobalId>,
    /// Globals that passes asked for since the last [`Globals::adopt_requested`]. Their ids follow those of `list`.
    requested: boxcar::Vec<Global>,
    requested_by_name: Mutex<FxHashMap<Symbol, GlobalId>>,
    /// Whether the module lets the dynamic linker replace definitions that are not `dso_local`.
    pub semantic_interposition: bool,
}

impl Globals {
    fn new() -> Self {
        Self {
            cx: Arc::new(Context::new()),
            list: vec![Global::new(Symbol::EMPTY, Type::VOID, GlobalKind::Removed)],
            order: Vec::new(),
            by_name: FxHashMap::default(),
            requested: boxcar::Vec::new(),
            requested_by_name: Mutex::default(),
            semantic_interposition: false,
        }
    }

    /// Clone it to use the context while the module is borrowed mutably.
    #[inline]
    pub fn cx(&self) -> &Arc<Context> {
        &self.cx
    }

    /// One more than the largest id.
    pub fn bound(&self) -> usize {
        self.list.len() + self.requested.count()
    }

    /// Every global, in the order of output within its kind.
    pub fn ids(&self) -> &[GlobalId] {
        &self.order
    }

    /// For readers, which may meet globals in another order than they add them.
    pub fn ids_mut(&mut self) -> &mut [GlobalId] {
        &mut self.order
    }

    pub fn iter(&self) -> impl Iterator<Item = (GlobalId, &Global)> {
        self.order.iter().map(|&id| (id, &self.list[id.index()]))
    }

    /// Does not see requested globals: whether one exists yet depends on thread timing.
    pub fn find(&self, name: Symbol) -> Option<GlobalId> {
        self.by_name.get(&name).copied()
    }

    /// For messages.
    pub fn name(&self, id: GlobalId) -> std::borrow::Cow<'_, str> {
        self.cx.text(self[id].name)
    }

    fn facts(&self, global: &Global, name: Symbol) -> u32 {
        let name = self.cx.bytes(name);
        let intrinsic = global.is_function().then(|| Intrinsic::from_name(name)).flatten();
        let code =
            if name.starts_with(b"llvm.") { intrinsic.map_or(OTHER_RESERVED_NAME, |known| known as u8) } else { 0 };
        global.address_space << 8 | u32::from(code)
    }

    /// Whether its name starts with `llvm.`, as those of intrinsics do, known here or not.
    #[inline]
    pub fn has_reserved_name(&self, id: GlobalId) -> bool {
        self.cx.global_facts[id.index()].load(Relaxed) as u8 != 0
    }

    fn new_id(&self, global: &Global) -> GlobalId {
        GlobalId::from_index(self.cx.global_facts.push(AtomicU32::new(self.facts(global, global.name))))
    }

    /// Adds a global last. If its name is taken, it gets a numeric suffix.
    pub fn add(&mut self, mut global: Global) -> GlobalId {
        self.adopt_requested();
        let id = self.new_id(&global);
        global.name = self.claim_name(global.name, id);
        self.list.push(global);
        self.order.push(id);
        id
    }

    /// Gives an id another header, with any name, kind and address space. Calls that exist already keep their idea
    /// of which intrinsic they call.
    pub fn replace(&mut self, id: GlobalId, global: Global) {
        let name = global.name;
        self[id] = Global { name: self[id].name, ..global };
        self.rename(id, name);
    }

    /// If the name is taken, it gets a numeric suffix.
    pub fn rename(&mut self, id: GlobalId, name: Symbol) {
        self.adopt_requested();
        self.by_name.remove(&self.list[id.index()].name);
        self.cx.global_facts[id.index()].store(self.facts(&self[id], name), Relaxed);
        self[id].name = self.claim_name(name, id);
    }

    fn claim_name(&mut self, wanted: Symbol, id: GlobalId) -> Symbol {
        let mut name = wanted;
        let mut suffix = 0;
        while self.by_name.contains_key(&name) {
            suffix += 1;
            name = self.cx.symbol([self.cx.bytes(wanted), format!(".{suffix}").as_bytes()].concat());
        }
        if !name.is_empty() {
            self.by_name.insert(name, id);
        }
        name
    }

    /// The global of this name, made by `make` if there is none. Any thread may ask; all that ask for one name must
    /// make the same thing, or the output would depend on who came first.
    pub fn request(&self, name: Symbol, make: impl FnOnce() -> Global) -> GlobalId {
        if let Some(id) = self.find(name) {
            return id;
        }
        *self.requested_by_name.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert_with(|| {
            let global = make();
            let id = self.new_id(&global);
            self.requested.push(global);
            id
        })
    }

    /// Declares a function unless the module has it. `None` if the name is local, or means something else.
    pub fn declare_function(&self, name: Symbol, function_type: Type, attrs: AttrList) -> Option<GlobalId> {
        let id = self.request(name, || self.declaration(name, function_type, attrs));
        let global = &self[id];
        (global.is_function() && global.value_type == function_type && !global.linkage.is_local()).then_some(id)
    }

    /// Declares an intrinsic, for the types that its name is overloaded on.
    pub fn declare_intrinsic(&self, intrinsic: Intrinsic, overloads: &[Type]) -> GlobalId {
        let (name, function_type, attrs) = intrinsic.declaration(&self.cx, overloads);
        self.request(name, || self.declaration(name, function_type, attrs))
    }

    fn declaration(&self, name: Symbol, function_type: Type, attrs: AttrList) -> Global {
        let address_space = self.cx.data_layout().program_space;
        Global {
            attrs,
            address_space,
            ..Global::new(name, function_type, GlobalKind::Function(FunctionInfo::default()))
        }
    }

    /// Makes the requested globals part of the module, in the order of their names.
    pub fn adopt_requested(&mut self) {
        if self.requested.is_empty() {
            return;
        }
        self.list.extend(std::mem::take(&mut self.requested));
        let names = self.requested_by_name.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut adopted: Vec<(Symbol, GlobalId)> = names.drain().collect();
        adopted.sort_unstable_by_key(|entry| self.cx.bytes(entry.0));
        self.order.extend(adopted.iter().map(|entry| entry.1));
        self.by_name.extend(adopted);
    }

    /// Whether the linker may put anything in its place, so that its definition says nothing.
    pub fn is_interposable(&self, id: GlobalId) -> bool {
        let global = &self[id];
        global.linkage.is_interposable() || self.semantic_interposition && !global.is_dso_local()
    }

    /// Whether this very definition runs, so that facts may be inferred from it.
    pub fn has_exact_definition(&self, id: GlobalId) -> bool {
        !self[id].is_declaration() && !self.is_interposable(id) && !self[id].linkage.is_one_of_many()
    }

    /// What a variable is sure to hold when the program starts.
    pub fn definitive_initializer(&self, id: GlobalId) -> Option<Value> {
        let info = self[id].as_variable()?;
        let is_open = info.externally_initialized || self[id].linkage == Linkage::Appending || self.is_interposable(id);
        info.initializer.filter(|_| !is_open)
    }

    /// What a variable holds at all times.
    pub fn constant_initializer(&self, id: GlobalId) -> Option<Value> {
        self[id].as_variable().filter(|info| info.is_constant).and_then(|_| self.definitive_initializer(id))
    }
}

impl Index<GlobalId> for Globals {
    type Output = Global;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global {
        self.list.get(id.index()).unwrap_or_else(|| &self.requested[id.index() - self.list.len()])
    }
}

impl IndexMut<GlobalId> for Globals {
    #[inline]
    fn index_mut(&mut self, id: GlobalId) -> &mut Global {
        if id.index() >= self.list.len() {
            self.adopt_requested();
        }
        &mut self.list[id.index()]
    }
}
