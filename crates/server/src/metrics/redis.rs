//! Calls to Redis. Each carries a batch of checks, so all threads can afford to count them in one place.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::tally::{BOUNDS, bucket_of};

#[derive(Default)]
pub struct RedisCalls {
    pub(super) durations: [AtomicU64; BOUNDS.len()],
    pub(super) nanoseconds: AtomicU64,
    pub(super) errors: AtomicU64,
}

impl RedisCalls {
    pub fn count(&self, took: Duration, worked: bool) {
        self.durations[bucket_of(took)].fetch_add(1, Relaxed);
        self.nanoseconds.fetch_add(took.as_nanos() as u64, Relaxed);
        self.errors.fetch_add((!worked).into(), Relaxed);
    }
}
