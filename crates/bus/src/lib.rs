//! Everything that Weir sends over NATS.
