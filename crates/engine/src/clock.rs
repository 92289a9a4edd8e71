//! Redis's clock as a pod knows it, so that the states mirrored in memory are read in the time that wrote them.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jiff::Timestamp;

/// A smaller difference is only the time that a reply took.
const NOTICEABLE: i64 = 50_000;

#[derive(Default)]
pub(crate) struct StoreClock {
    ahead_by: AtomicI64,
    last_noted: AtomicI64,
}

impl StoreClock {
    pub fn store_time(&self, pod_time: f64) -> f64 {
        pod_time + self.ahead_by.load(Relaxed) as f64
    }

    /// Takes the time of a reply that has just arrived.
    pub fn note(&self, store_time: f64) {
        // All checks of a batch bring the same time.
        if self.last_noted.load(Relaxed) == store_time as i64 {
            return;
        }
        self.last_noted.store(store_time as i64, Relaxed);
        let ahead_by = store_time as i64 - Timestamp::now().as_microsecond();
        let known = self.ahead_by.load(Relaxed);
        // A reply is always a little old, so the reading that is furthest ahead is the best.
        if ahead_by > known || ahead_by < known - NOTICEABLE {
            self.ahead_by.store(ahead_by, Relaxed);
        }
    }
}
