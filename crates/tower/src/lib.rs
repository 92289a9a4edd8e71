//! Weir as middleware for axum and tonic services.
