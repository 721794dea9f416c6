//! Attributes of functions, results and parameters, and the names of calling conventions.
//!
//! [`Attrs`] is the set at one position: an owned value that can be edited freely. Interning it gives an [`AttrSet`],
//! and an [`AttrList`] names the sets of a whole function or call. To change one, use [`Context::edit_attrs`].
//!
//! [`Context::edit_attrs`]: crate::Context::edit_attrs

pub mod calling_convention;
mod list;
mod payloads;
mod set;
mod table;

pub use list::{AttrList, AttrPos, AttrSet, AttributeTables};
pub use payloads::{
    ALLOC_KIND_NAMES, AllocSize, CaptureParts, Captures, FP_CLASS_NAMES, MemoryEffects, MemoryKind, ModRef, VScaleRange,
};
pub use set::{Attrs, Payload};
pub use table::{Attr, PayloadKind};
