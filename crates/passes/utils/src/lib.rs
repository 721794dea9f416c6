//! Transformations that several passes share.

pub mod blocks;
pub mod bulk;
pub mod bytes;
pub mod clone;
pub mod dead;
pub mod edges;
pub mod expand;
pub mod lcssa;
pub mod loop_simplify;
pub mod merge;
pub mod promote;
pub mod ssa;
pub mod terminators;
pub mod twins;
pub mod weights;
