//! Weir's counters, in memory and in Redis, and its rule files.

pub mod rule_files;
