//! Weir's rules, overrides, revisions, audit and usage in Postgres.
//!
//! Every write to a rule or an override goes through a [`Change`].

pub mod admin;
mod change;
mod clusters;
mod connection;
mod error;
mod expiry;
mod history;
mod limiters;
mod object;
mod signals;
pub mod usage;

pub use change::{Actor, Change, Note};
pub use connection::Store;
pub use error::{Error, Result};
pub use history::{Changes, Position};
pub use limiters::{Limiter, Rollout};
pub use object::{Draft, Kind, Object, Resource};
pub use signals::{PublisherLock, Signals};
