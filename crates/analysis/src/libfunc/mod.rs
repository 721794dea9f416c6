//! Calls of the C and C++ libraries, recognized by name and signature.

mod table;

pub use table::LibFunc;

use ferropt_ir::attributes::{AllocSize, Captures, MemoryKind, ModRef};
use ferropt_ir::{
    Attr, AttrList, Attrs, Body, Context, Env, FloatKind, GlobalId, Globals, Inst, Intrinsic, MemoryEffects, Type,
};
use table::{Behaviour, ROWS, Row};

/// Memory must be freed by a function of the family that allocated it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Family {
    Malloc,
    New,
    NewArray,
}

/// What a function that returns fresh memory does.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Allocation {
    pub family: Family,
    /// The arguments that give the size, if any do.
    pub size: Option<AllocSize>,
    pub contents: Contents,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Contents {
    Undefined,
    Zeroed,
    /// From the first argument.
    Copied,
}

const LONGEST_NAME: usize = 24;

impl LibFunc {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// For a mathematical function, the name of its `double` form.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The intrinsic that computes the same without setting `errno`.
    pub fn intrinsic(self) -> Option<Intrinsic> {
        self.row().intrinsic
    }

    /// Whether it only computes a number from numbers, and may set `errno`.
    pub fn is_math(self) -> bool {
        matches!(self.row().behaviour, Behaviour::Pure | Behaviour::Math) && self.row().signature.contains('x')
    }

    /// The library function that a global is, by its name and type alone.
    pub fn of_global(globals: &Globals, id: GlobalId) -> Option<Self> {
        let (cx, global) = (globals.cx(), &globals[id]);
        if !global.is_function() || global.linkage.is_local() {
            return None;
        }
        let name = str::from_utf8(Some(cx.bytes(global.name)).filter(|name| name.len() <= LONGEST_NAME)?).ok()?;
        let suffixed =
            |suffix| Self::from_stem(name.strip_suffix(suffix)?).filter(|it| it.row().signature.contains('x'));
        let found = [(Self::from_stem(name), ""), (suffixed("f"), "f"), (suffixed("l"), "l")];
        let (function, suffix) = found.into_iter().find_map(|(function, suffix)| Some((function?, suffix)))?;
        (function.has_type(cx, global.value_type, suffix) && !cx.target().is_gpu()).then_some(function)
    }

    /// The library function that `inst` calls, unless the call or its caller forbid treating it as one.
    #[inline]
    pub fn of_call(env: Env, body: &Body, inst: Inst) -> Option<Self> {
        let callee = env.called_function(body, inst).filter(|_| body.intrinsic(inst).is_none())?;
        Self::called_with(env, callee, body.op(inst).attrs())
    }

    /// Like [`LibFunc::of_call`], from the callee and the attributes of the call.
    pub fn called_with(env: Env, callee: GlobalId, site: AttrList) -> Option<Self> {
        let function = Self::of_global(env.globals, callee)?;
        let (site, header) = (env.cx.fn_attrs(site), &env.globals[callee]);
        let is_forbidden = site.has(Attr::NoBuiltin) || env.cx.fn_has(header.attrs, Attr::NoBuiltin);
        ((site.has(Attr::Builtin) || !is_forbidden) && is_allowed(env, env.cx.bytes(header.name))).then_some(function)
    }

    /// Declares the function with this type, if the function of `env` may call it as the library's.
    pub fn declare(self, env: Env, function_type: Type) -> Option<GlobalId> {
        let cx = env.cx;
        let suffix = ["", "f", "l"].into_iter().find(|suffix| self.has_type(cx, function_type, suffix))?;
        let name = cx.symbol([self.name(), suffix].concat());
        // A library's own `memset` must not come to call itself.
        if !is_allowed(env, cx.bytes(name)) || env.function.name == name || cx.target().is_gpu() {
            return None;
        }
        env.globals.declare_function(name, function_type, self.attributes(cx, function_type))
    }

    fn letters(self) -> (u8, &'static [u8], bool) {
        let signature = self.row().signature.as_bytes();
        let params = &signature[2..];
        (signature[0], params.trim_suffix(b"."), params.ends_with(b"."))
    }

    fn has_type(self, cx: &Context, function_type: Type, suffix: &str) -> bool {
        let (result, params, variadic) = cx.signature(function_type);
        let letters = self.letters();
        let size = Type::int(cx.index_width(Type::PTR));
        let float = params.iter().copied().find(|param| param.is_float());
        let fits = |letter: u8, ty: Type| match letter {
            b'v' => ty.is_void(),
            b'i' => ty == Type::I32,
            b'l' => ty == Type::I32 || ty == Type::I64,
            b'q' => ty == Type::I64,
            b'z' => ty == size,
            b'x' if suffix == "l" => {
                Some(ty) == float && ty.float_kind().is_some_and(|kind| kind.bits() >= FloatKind::Double.bits())
            }
            b'x' if suffix == "f" => ty == Type::FLOAT,
            b'x' | b'd' => ty == Type::DOUBLE,
            b'f' => ty == Type::FLOAT,
            _ => ty.is_ptr(),
        };
        fits(letters.0, result)
            && (params.len(), variadic) == (letters.1.len(), letters.2)
            && letters.1.iter().zip(params).all(|(&letter, &ty)| fits(letter, ty))
    }

    /// What the function is known to do, for a declaration of a type that [`LibFunc::of_global`] accepts.
    pub fn attributes(self, cx: &Context, function_type: Type) -> AttrList {
        let (result_letter, letters, _) = self.letters();
        debug_assert_eq!(cx.signature(function_type).1.len(), letters.len());
        let mut result = Attrs::default();
        if result_letter == b'a' {
            result.add(Attr::NoAlias);
        }
        let params: Vec<_> = letters.iter().map(|&letter| cx.attr_set(param_attrs(letter))).collect();
        cx.attr_list(cx.attr_set(self.function_attrs(cx)), cx.attr_set(result), &params)
    }

    fn function_attrs(self, cx: &Context) -> Attrs {
        use Attr::{MustProgress, NoFree, NoUnwind, WillReturn};
        const RETURNS: &[Attr] = &[NoUnwind, NoFree, WillReturn, MustProgress];
        let only = MemoryEffects::only;
        let heap = only(MemoryKind::Inaccessible, ModRef::READ_WRITE);
        let (flags, memory): (&[Attr], _) = match self.row().behaviour {
            Behaviour::Pure => (RETURNS, MemoryEffects::NONE),
            Behaviour::Math => (RETURNS, only(MemoryKind::Errno, ModRef::WRITE)),
            Behaviour::ReadsArgs => (RETURNS, only(MemoryKind::Argument, ModRef::READ)),
            Behaviour::UsesArgs => (RETURNS, only(MemoryKind::Argument, ModRef::READ_WRITE)),
            Behaviour::Reads => (RETURNS, MemoryEffects::READ),
            Behaviour::Returns => (RETURNS, MemoryEffects::UNKNOWN),
            Behaviour::Io => (&[NoUnwind, NoFree], MemoryEffects::UNKNOWN),
            Behaviour::Heap if matches!(self, Self::Free | Self::Realloc) => {
                (&[NoUnwind, WillReturn, MustProgress], heap.with(MemoryKind::Argument, ModRef::READ_WRITE))
            }
            Behaviour::Heap if matches!(self, Self::Strdup | Self::Strndup) => {
                (RETURNS, heap.with(MemoryKind::Argument, ModRef::READ))
            }
            Behaviour::Heap => (RETURNS, heap),
            Behaviour::NoUnwind => (&[NoUnwind], MemoryEffects::UNKNOWN),
            Behaviour::Opaque if self == Self::Abort => (&[Attr::Cold], MemoryEffects::UNKNOWN),
            Behaviour::Opaque => (&[], MemoryEffects::UNKNOWN),
        };
        let mut attrs: Attrs = flags.iter().copied().collect();
        // A failed allocation sets `errno`.
        attrs.set_memory(if self.allocation().is_some() {
            memory.with(MemoryKind::Errno, memory.get(MemoryKind::Errno) | ModRef::WRITE)
        } else {
            memory
        });
        if self.row().behaviour == Behaviour::Heap {
            attrs.set_string(cx.symbol("alloc-family"), cx.symbol("malloc"));
            if let Some(size) = self.allocation().and_then(|allocation| allocation.size) {
                attrs.set_int(Attr::AllocSize, size.bits());
            }
        }
        attrs
    }

    /// `realloc` allocates too; see [`Contents::Copied`].
    pub fn allocation(self) -> Option<Allocation> {
        let sized = |size_param, count_param| Some(AllocSize { size_param, count_param });
        let (family, size, contents) = match self {
            Self::Malloc => (Family::Malloc, sized(0, None), Contents::Undefined),
            Self::Calloc => (Family::Malloc, sized(0, Some(1)), Contents::Zeroed),
            Self::AlignedAlloc => (Family::Malloc, sized(1, None), Contents::Undefined),
            Self::Realloc => (Family::Malloc, sized(1, None), Contents::Copied),
            Self::Strdup | Self::Strndup => (Family::Malloc, None, Contents::Copied),
            Self::New | Self::NewAligned | Self::NewNoThrow => (Family::New, sized(0, None), Contents::Undefined),
            Self::NewArray | Self::NewArrayAligned | Self::NewArrayNoThrow => {
                (Family::NewArray, sized(0, None), Contents::Undefined)
            }
            _ => return None,
        };
        Some(Allocation { family, size, contents })
    }

    /// The family whose memory the function frees, given as its first argument. `realloc` is not counted.
    pub fn frees(self) -> Option<Family> {
        match self {
            Self::Free => Some(Family::Malloc),
            Self::Delete | Self::DeleteSized | Self::DeleteAligned | Self::DeleteSizedAligned => Some(Family::New),
            Self::DeleteArray | Self::DeleteArraySized | Self::DeleteArrayAligned | Self::DeleteArraySizedAligned => {
                Some(Family::NewArray)
            }
            _ => None,
        }
    }
}

fn param_attrs(letter: u8) -> Attrs {
    let mut attrs = Attrs::default();
    if matches!(letter, b'r' | b'w' | b'u') {
        attrs.set_captures(Captures::NONE);
    }
    match letter {
        b'r' | b'R' => attrs.add(Attr::ReadOnly),
        b'w' => attrs.add(Attr::WriteOnly),
        b'D' => attrs.add(Attr::Returned),
        _ => {}
    }
    attrs
}

/// Whether the function was compiled without `-fno-builtin`, for all functions or for this one.
fn is_allowed(env: Env, name: &[u8]) -> bool {
    env.cx.fn_attrs(env.function.attrs).strings().iter().all(|&(key, _)| {
        env.cx
            .bytes(key)
            .strip_prefix(b"no-builtin")
            .is_none_or(|rest| rest != b"s" && rest.strip_prefix(b"-") != Some(name))
    })
}
