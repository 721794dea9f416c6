//! Pipeline syntax, the table of passes and the optimization levels.
