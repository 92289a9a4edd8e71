//! Weir's rules, overrides, revisions, audit and usage in Postgres.
