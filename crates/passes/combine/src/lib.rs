//! InstCombine: peephole rewriting and sinking in one reverse-post-order run.
