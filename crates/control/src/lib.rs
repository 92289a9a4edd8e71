//! Publishes Weir's rules, and serves its admin API and UI.
