//! The shape of the control-flow graph: dominators and natural loops.

mod dominators;
mod loops;
mod semi_nca;

pub use self::dominators::DomTree;
pub use self::loops::LoopNest;
pub use self::semi_nca::{DominatorSearch, search_dominators};
pub use crate::ids::Loop;
