//! Metrics. A thread counts in a tally of its own, which a scrape takes away and adds to the total.

mod redis;
mod render;
mod tally;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use weir_core::RuleSet;

use self::redis::RedisCalls;
pub use self::render::render;
pub use self::tally::Tally;
use crate::net::Port;

#[derive(Default)]
pub struct Metrics {
    pub redis: Arc<RedisCalls>,
    threads: Mutex<Vec<ThreadTally>>,
    total: Mutex<Tally>,
    connections: [AtomicI64; 3],
}

/// Its lock is contended only for the swap of a scrape, and costs less than an atomic for each figure would.
pub type ThreadTally = Arc<Mutex<Tally>>;

impl Metrics {
    pub fn add_thread(&self) -> ThreadTally {
        let tally = ThreadTally::default();
        self.threads.lock().push(tally.clone());
        tally
    }

    pub fn count_connection(&self, port: Port, change: i64) {
        self.connections[port as usize].fetch_add(change, Ordering::Relaxed);
    }

    /// Everything counted so far, without the rules that are no longer in the set.
    pub fn gather(&self, rules: impl FnOnce() -> Arc<RuleSet>) -> MutexGuard<'_, Tally> {
        let mut total = self.total.lock();
        for thread in self.threads.lock().iter() {
            let recent = std::mem::take(&mut *thread.lock());
            total.absorb(recent);
        }
        // Read last, so that no rule that was just counted is too new for it.
        total.follow(&rules());
        total
    }
}
