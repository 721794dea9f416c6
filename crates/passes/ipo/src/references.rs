//! Who refers to which global. Globals have no use lists, so module passes gather this with one parallel scan.

use ferropt_ir::{Attr, Body, Context, Global, GlobalId, Globals, IdMap, IdSet, Inst, Module, Type, Use, Value};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// All that one global says of another.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub target: GlobalId,
    /// Direct calls with the type that the target has.
    pub calls: u32,
    /// Whether there is any other mention: as an operand, inside a constant, or in a header.
    pub takes_address: bool,
    /// Whether one of the calls is itself marked `alwaysinline`.
    pub is_forced: bool,
}

/// The direct calls of a body, with their callees, without a look at other instructions.
pub fn direct_calls(body: &Body) -> smallvec::SmallVec<(Inst, GlobalId), 16> {
    body.symbolic_uses()
        .filter_map(|(slot, value)| value.as_global().and_then(|callee| Some((body.call_through(slot)?, callee))))
        .collect()
}

/// Finds the references of one global at a time.
#[derive(Default)]
pub struct Scanner {
    found: Vec<Reference>,
    index: FxHashMap<GlobalId, u32>,
    seen: FxHashSet<Value>,
    pending: Vec<Value>,
    uses: Vec<(Use, Inst, Type)>,
}

/// Up to so many targets are found faster by comparing than by hashing.
const SCANNED: usize = 8;

impl Scanner {
    /// Each target once, in an order that depends only on the code.
    pub fn scan(&mut self, globals: &Globals, header: &Global, body: Option<&Body>) -> Box<[Reference]> {
        let cx = globals.cx();
        header.operands().for_each(|operand| self.mention(cx, operand));
        if let Some(body) = body {
            // Separate passes let the processor overlap the cache misses of each.
            let mut uses = std::mem::take(&mut self.uses);
            for (slot, value) in body.symbolic_uses() {
                match value.as_global() {
                    Some(callee) if cx.intrinsic_of(callee).is_some() => self.entry(callee).calls += 1,
                    Some(_) => uses.push((slot, Inst::from_index(1), Type::VOID)),
                    None => self.mention(cx, value),
                }
            }
            uses.iter_mut().for_each(|(slot, user, _)| *user = body.user(*slot));
            uses.iter_mut().for_each(|(_, user, called_type)| *called_type = body.op(*user).inner_type);
            let may_force = cx.mentions(Attr::AlwaysInline);
            for (slot, user, called_type) in uses.drain(..) {
                let value = body.used_value(slot);
                let is_called =
                    |callee: &GlobalId| body.call_through(slot).is_some() && globals[*callee].value_type == called_type;
                match value.as_global().filter(is_called) {
                    Some(callee) => {
                        let entry = self.entry(callee);
                        entry.calls += 1;
                        entry.is_forced |= may_force && cx.fn_has(body.op(user).attrs(), Attr::AlwaysInline);
                    }
                    None => self.mention(cx, value),
                }
            }
            self.uses = uses;
        }
        self.finish()
    }

    /// A quicker [`Scanner::scan`] that counts calls as mentions too.
    pub fn scan_mentions(&mut self, globals: &Globals, header: &Global, body: Option<&Body>) -> Box<[Reference]> {
        header.operands().for_each(|operand| self.mention(globals.cx(), operand));
        if let Some(body) = body {
            body.symbolic_uses().for_each(|(_, value)| self.mention(globals.cx(), value));
        }
        self.finish()
    }

    fn finish(&mut self) -> Box<[Reference]> {
        // Clearing takes time in a table's capacity.
        if !self.index.is_empty() {
            self.index = FxHashMap::default();
        }
        if !self.seen.is_empty() {
            self.seen = FxHashSet::default();
        }
        self.found.drain(..).collect()
    }

    #[inline]
    fn mention(&mut self, cx: &Context, value: Value) {
        if let Some(target) = value.as_global() {
            self.entry(target).takes_address = true;
        } else if !cx.const_operands(value).is_empty() {
            self.mention_inside(cx, value);
        }
    }

    fn mention_inside(&mut self, cx: &Context, outermost: Value) {
        self.pending.extend(cx.const_operands(outermost).iter().rev());
        while let Some(value) = self.pending.pop() {
            if let Some(target) = value.as_global() {
                self.entry(target).takes_address = true;
            } else if !cx.const_operands(value).is_empty() && self.seen.insert(value) {
                self.pending.extend(cx.const_operands(value).iter().rev());
            }
        }
    }

    fn entry(&mut self, target: GlobalId) -> &mut Reference {
        let next = self.found.len();
        let index = match self.found.iter().take(SCANNED).position(|known| known.target == target) {
            Some(near) => near,
            None if next < SCANNED => next,
            None => *self.index.entry(target).or_insert(next as u32) as usize,
        };
        if index == next {
            self.found.push(Reference { target, calls: 0, takes_address: false, is_forced: false });
        }
        &mut self.found[index]
    }
}

/// The references of every global, as they were at the time of the scan.
pub struct References(Vec<Box<[Reference]>>);

impl References {
    pub fn scan(module: &Module) -> Self {
        Self::scan_some_bodies(module, |_| true)
    }

    pub fn scan_some_bodies(module: &Module, is_wanted: impl Fn(GlobalId) -> bool + Sync) -> Self {
        let scan = |scanner: &mut Scanner, index: usize| match index {
            0 => Box::default(),
            _ => {
                let id = GlobalId::from_index(index);
                scanner.scan(&module.globals, &module.globals[id], module.bodies.get(id).filter(|_| is_wanted(id)))
            }
        };
        Self((0..module.globals.bound()).into_par_iter().with_max_len(64).map_init(Scanner::default, scan).collect())
    }

    /// What a global's header and body refer to.
    #[inline]
    pub fn of(&self, user: GlobalId) -> &[Reference] {
        self.0.get(user.index()).map_or(&[], |references| references)
    }

    /// The same, seen from the targets.
    pub fn users(&self, globals: &Globals) -> Users {
        let mut users = Users { starts: vec![0; self.0.len() + 2], list: Vec::new(), usage: IdMap::default() };
        users.usage.reset(self.0.len());
        for reference in globals.ids().iter().flat_map(|&id| self.of(id)) {
            users.starts[reference.target.index() + 2] += 1;
            let usage = &mut users.usage[reference.target];
            usage.calls += reference.calls;
            usage.is_address_taken |= reference.takes_address;
        }
        let mut total = 0;
        for start in &mut users.starts {
            total += *start;
            *start = total;
        }
        users.list.resize(total as usize, GlobalId::from_index(1));
        for &id in globals.ids() {
            for reference in self.of(id) {
                let next = &mut users.starts[reference.target.index() + 1];
                users.list[*next as usize] = id;
                *next += 1;
            }
        }
        users
    }
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Usage {
    pub calls: u32,
    /// Whether anything but a direct call mentions it.
    pub is_address_taken: bool,
}

/// For each global, those that refer to it.
pub struct Users {
    starts: Vec<u32>,
    list: Vec<GlobalId>,
    usage: IdMap<GlobalId, Usage>,
}

impl Users {
    /// Each once, in the order of the module.
    pub fn of(&self, target: GlobalId) -> &[GlobalId] {
        match self.starts.get(target.index()..target.index() + 2) {
            Some(&[start, end]) => &self.list[start as usize..end as usize],
            _ => &[],
        }
    }

    pub fn usage(&self, target: GlobalId) -> Usage {
        self.usage[target]
    }

    /// Whether every call of a function is in sight: it is local, and only ever called directly.
    pub fn knows_all_calls(&self, globals: &Globals, function: GlobalId) -> bool {
        globals[function].linkage.is_local() && !self.usage[function].is_address_taken
    }
}

/// The members of `llvm.used` and `llvm.compiler.used`, which code that we cannot see may name.
pub fn marked_used(globals: &Globals) -> IdSet<GlobalId> {
    let lists = ["llvm.used", "llvm.compiler.used"].map(|name| globals.find(globals.cx().symbol(name)));
    let members = lists.into_iter().flatten().flat_map(|list| Scanner::default().scan(globals, &globals[list], None));
    members.map(|reference| reference.target).collect()
}
