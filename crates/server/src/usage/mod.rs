//! Usage for the control plane. Each thread adds to a ledger of its own, which is swapped for a blank one at the end
//! of each interval, so a check never waits for a ledger to be read or sent.

mod customers;
mod ledger;
mod questions;
mod sample;
mod sender;
#[cfg(test)]
mod tests;
mod top_keys;

use std::sync::Arc;
use std::time::Duration;

use ledger::Ledger;
use parking_lot::Mutex;
pub use sender::Sender;
use weir_bus::usage::Entry;
use weir_core::{AttributePolicy, Check, Decision};

/// What the ledgers need to know of the installation.
struct Settings {
    policy: AttributePolicy,
    paid_plans: Vec<String>,
}

/// The ledgers of all threads.
pub struct Usage {
    settings: Arc<Settings>,
    /// Each thread's ledger in use, and its spare.
    threads: Mutex<Vec<(Arc<Mutex<Ledger>>, Ledger)>>,
}

/// One thread's way to its ledger.
pub struct Recorder {
    settings: Arc<Settings>,
    ledger: Arc<Mutex<Ledger>>,
}

impl Usage {
    pub fn new(policy: AttributePolicy, paid_plans: Vec<String>) -> Self {
        Self { settings: Arc::new(Settings { policy, paid_plans }), threads: Mutex::default() }
    }

    pub fn add_thread(&self) -> Recorder {
        let ledger = Arc::<Mutex<Ledger>>::default();
        self.threads.lock().push((ledger.clone(), Ledger::default()));
        Recorder { settings: self.settings.clone(), ledger }
    }

    /// All that has been recorded since the last call.
    fn harvest(&self) -> Vec<Entry> {
        let (mut threads, mut entries) = (self.threads.lock(), Vec::new());
        threads.iter_mut().for_each(|(in_use, spare)| std::mem::swap(&mut *in_use.lock(), spare));
        threads.iter_mut().for_each(|(_, filled)| filled.drain(&mut entries));
        entries
    }
}

impl Recorder {
    pub fn record(&self, check: &Check, decision: &Decision, took: Duration) {
        self.ledger.lock().record(&self.settings, check, decision, took);
    }
}
