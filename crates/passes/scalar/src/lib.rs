//! Passes over values and control flow.
