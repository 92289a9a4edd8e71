//! Weir's rules, matching and arithmetic, free of I/O.
