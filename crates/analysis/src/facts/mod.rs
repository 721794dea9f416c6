//! What is known of a value without running the program: the methods of [`Query`](crate::Query), by topic.
//!
//! A fact holds of every lane of a vector, and unless the value is poison. Searches follow operands to a fixed depth
//! and give up quietly.

mod bits;
mod conditions;
mod floats;
mod implied;
mod known_bits;
mod non_zero;
mod order;
mod pointers;
mod poison;
mod ranges;

pub use floats::classes_where;
pub use known_bits::KnownBits;
pub use order::Outcomes;
pub use pointers::{global_align, global_size, is_never_null};
pub use poison::{can_create_poison, propagates_poison};
pub use ranges::{attribute_range, metadata_range, never_wraps, no_wrap_of, range_of_constant, range_of_op};

/// How many operations deep a search looks.
const MAX_DEPTH: u32 = 6;

/// A phi with more entries than this is not looked through.
const MAX_PHI_ENTRIES: usize = 8;
