//! Reconciles Weir's custom resources into Postgres.
