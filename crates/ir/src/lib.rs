//! LLVM IR as dense arrays: types, constants, attributes, metadata and functions.
//!
//! A [`Module`] is its [`Globals`] (every header and initializer) and one [`Body`] per defined function. What is
//! immutable is interned in the module's [`Context`], which threads share. A function pass gets `&mut Body` and an
//! [`Env`] that reads everything else.

pub mod apint;
pub mod attributes;
pub mod body;
pub mod builder;
pub mod cfg;
pub mod constant;
pub mod context;
pub mod data_layout;
pub mod effects;
pub mod float;
pub mod fold;
pub mod global;
pub mod ids;
pub mod intern;
pub mod intrinsics;
pub mod load;
pub mod metadata;
pub mod module;
pub mod op;
pub mod range;
mod shared_list;
pub mod target;
pub mod type_layout;
pub mod types;
pub mod upgrade;
pub mod value;

pub use apint::ApInt;
pub use attributes::{Attr, AttrList, AttrSet, Attrs, MemoryEffects};
pub use body::{Body, Bundle, DebugRecord, Position, RecordId, RecordKind, Use};
pub use builder::Builder;
pub use cfg::{DomTree, Loop, LoopNest};
pub use constant::{Const, ConstExpr, InlineAsm};
pub use context::{Context, Symbol};
pub use data_layout::{Align, DataLayout};
pub use effects::Env;
pub use global::{
    ComdatKind, DllStorage, FunctionInfo, Global, GlobalKind, Linkage, ThreadLocal, UnnamedAddr, VariableInfo,
    Visibility,
};
pub use ids::{Block, GlobalId, Id, IdMap, IdSet, Inst};
pub use intrinsics::Intrinsic;
pub use load::TargetOverride;
pub use metadata::{DebugLoc, Md, MdKind, MdSet};
pub use module::{Bodies, Globals, Module};
pub use op::{Flags, Op, Opcode, Ordering, Pred, RmwOp, TailKind};
pub use target::{Arch, Target};
pub use types::{FloatKind, Type, TypeData, TypeKind};
pub use value::{Value, ValueKind, ValueMap};
