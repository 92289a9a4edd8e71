//! Starts real servers for Weir's tests, benchmark and development stack.
