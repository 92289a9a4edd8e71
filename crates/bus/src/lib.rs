//! Everything that Weir sends over NATS.
//!
//! The publisher writes the rule set through a [`Bucket`]. A limiter calls [`Bus::join`] to follow it.

mod bucket;
mod connection;
mod entry;
mod error;
mod factors;
mod follower;
mod heartbeat;
pub mod questions;
mod reader;
pub mod regions;
mod replica;
pub mod usage;

pub use bucket::Bucket;
pub use connection::Bus;
pub use entry::{Entry, Head, Kind, Resource, Revision};
pub use error::{Error, Result};
pub use factors::Cut;
pub use heartbeat::{Heartbeat, Identity, Membership};
