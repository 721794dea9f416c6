//! The rewrite-rule language: compiles rules to a matcher and to proof obligations.
