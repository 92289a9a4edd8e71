//! Weir's rules, matching and arithmetic, free of I/O.

mod spec;

pub use spec::*;
