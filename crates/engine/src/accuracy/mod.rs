//! The two ways to trade exactness for fewer calls to Redis.

mod approximate;
mod leased;

pub(crate) use approximate::Shares;
pub(crate) use leased::Leases;

/// The most keys that hold a lease, or wait for a sync. Checks of further keys go to Redis.
const MAX_KEYS: usize = 65_536;
