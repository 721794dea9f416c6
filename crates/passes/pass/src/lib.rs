//! What a pass is, and the runner that times, dumps, verifies and bisects passes.
