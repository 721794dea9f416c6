//! Passes that remove memory traffic and redundant values.
