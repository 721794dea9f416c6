//! Passes across functions: inlining, specialization and the clean-up of globals.
