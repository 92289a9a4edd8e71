//! The engine: a rule set, and the counters that it is enforced against.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use weir_core::{Check, CheckError, CounterKey, Decision, RuleSet};

use crate::accuracy::{Leases, Shares};
use crate::clock::StoreClock;
use crate::redis::{CallObserver, Failure, RedisStore, RedisUrl, ShardHealth};
use crate::regions::{Ledger, Unwritten};
use crate::remote::Settlement;
use crate::stores::Stores;
use crate::{MemoryStore, micros};

/// How often Redis is told what a pod has decided alone, and one shard of the counters in memory is swept.
const TICK: Duration = Duration::from_millis(50);
const TICKS_TO_REGISTER: usize = 10;

#[derive(Clone)]
pub struct EngineConfig {
    /// Without one, counters are in memory.
    pub redis: Option<RedisUrl>,
    /// How long a check waits for Redis before each rule's `failMode` decides.
    pub redis_timeout: Duration,
    /// The most counters in memory, at about 150 bytes each.
    pub max_counters: usize,
    pub on_redis_call: Option<CallObserver>,
    /// Where this pod runs, for rules with `regions`.
    pub region: Option<String>,
    /// The Redis of each region that is some rule's home.
    pub region_redis: Vec<(String, RedisUrl)>,
    /// How long a check waits for another region's Redis.
    pub region_timeout: Duration,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self {
            redis: None,
            redis_timeout: Duration::from_millis(15),
            max_counters: 900_000,
            on_redis_call: None,
            region: None,
            region_redis: Vec::new(),
            region_timeout: Duration::from_millis(300),
        }
    }
}

/// A cheap handle. Clones share everything, and workers share all but their connections to Redis.
#[derive(Clone)]
pub struct Engine(Arc<Worker>);

struct Worker {
    shared: Arc<Shared>,
    /// Started by its first use, on the runtime of that use.
    stores: OnceLock<Option<Stores>>,
}

pub(crate) struct Shared {
    config: EngineConfig,
    rules: ArcSwap<RuleSet>,
    workers: Mutex<Vec<Weak<Worker>>>,
    pub memory: MemoryStore,
    pub clock: StoreClock,
    pub leases: Leases,
    pub shares: Shares,
    pub unwritten: Unwritten,
}

impl Engine {
    /// Starts with no rules. It needs no runtime yet, and no Redis that is up.
    pub fn new(config: EngineConfig) -> Self {
        let shared = Shared {
            memory: MemoryStore::new(config.max_counters),
            config,
            rules: ArcSwap::default(),
            workers: Mutex::default(),
            clock: StoreClock::default(),
            leases: Leases::default(),
            shares: Shares::new(),
            unwritten: Unwritten::default(),
        };
        Self(Arc::new(Worker { shared: Arc::new(shared), stores: OnceLock::new() }))
    }

    /// A handle with connections of its own. Give one to each runtime, and use it only there.
    pub fn worker(&self) -> Self {
        Self(Arc::new(Worker { shared: self.0.shared.clone(), stores: OnceLock::new() }))
    }

    /// Connects this worker ahead of its first check. Returns within two seconds, whether or not Redis is up.
    pub async fn connect(&self) {
        join_all(self.stores().into_iter().flat_map(Stores::all).map(RedisStore::connect).collect::<Vec<_>>()).await;
    }

    pub fn set_rules(&self, rules: impl Into<Arc<RuleSet>>) {
        let shared = &self.0.shared;
        shared.rules.store(Arc::new(Arc::unwrap_or_clone(rules.into()).in_region(shared.config.region.as_deref())));
    }

    pub fn rules(&self) -> Arc<RuleSet> {
        self.0.shared.rules.load_full()
    }

    /// Decides a check or takes a report. The caller holds its answer for `Decision::delay`.
    pub async fn check(&self, check: &Check<'_>) -> Result<Decision, CheckError> {
        self.decide(check, Timestamp::now(), false).await
    }

    /// Like `check`, with this time in place of both the pod's clock and Redis's. Every rule counts exactly.
    pub async fn check_at(&self, check: &Check<'_>, now: Timestamp) -> Result<Decision, CheckError> {
        self.decide(check, now, true).await
    }

    /// Like `check`, on a pod whose own clock says `now`.
    pub async fn check_with_pod_clock(&self, check: &Check<'_>, now: Timestamp) -> Result<Decision, CheckError> {
        self.decide(check, now, false).await
    }

    async fn decide(&self, check: &Check<'_>, now: Timestamp, is_store_time: bool) -> Result<Decision, CheckError> {
        let shared = &*self.0.shared;
        let (mut decision, now) = (crate::plan(&shared.rules.load(), check, now)?, micros(now));
        match self.stores() {
            Some(stores) => {
                Settlement::new(shared, stores, &mut decision, now, is_store_time.then_some(now)).run(check).await
            }
            None => shared.memory.settle_pending(&mut decision, now),
        }
        decision.finish();
        Ok(decision)
    }

    /// Makes a counter whole again in this region. Other pods see that within a second. `RuleSet::explain` gives the key.
    pub async fn reset(&self, key: CounterKey) -> Result<(), Failure> {
        let Shared { memory, leases, shares, .. } = &*self.0.shared;
        shares.forget(&key);
        leases.forget(&key);
        if let Some(stores) = self.stores() {
            stores.local.delete(key).await?;
        }
        memory.forget(&key);
        Ok(())
    }

    /// Tells Redis what Leased, Approximate and Synced rules have and have not used. Call it after the last check.
    pub async fn flush(&self) {
        if let Some(stores) = self.stores() {
            self.0.shared.flush(&stores.local, true).await;
        }
    }

    /// This region's side of the exchange that Synced rules need. `None` without Redis.
    pub fn ledger(&self) -> Option<Ledger<'_>> {
        Some(Ledger(&self.stores()?.local))
    }

    /// Each Redis primary. A breaker counts as open if it is open for any worker. Empty without Redis.
    pub fn shards(&self) -> Vec<ShardHealth> {
        let workers = self.0.shared.live_workers();
        let mut shards: Vec<_> = workers
            .iter()
            .filter_map(|worker| worker.started_stores())
            .flat_map(Stores::all)
            .flat_map(RedisStore::health)
            .collect();
        shards.sort_by(|a, b| (&a.address, !a.breaker_open).cmp(&(&b.address, !b.breaker_open)));
        shards.dedup_by(|a, b| a.address == b.address);
        shards
    }

    pub fn memory(&self) -> &MemoryStore {
        &self.0.shared.memory
    }

    fn stores(&self) -> Option<&Stores> {
        let start = || {
            let Shared { config, workers, .. } = &*self.0.shared;
            workers.lock().push(Arc::downgrade(&self.0));
            tokio::spawn(keep_house(Arc::downgrade(&self.0)));
            Stores::start(config)
        };
        self.0.stores.get_or_init(start).as_ref()
    }
}

impl Worker {
    fn started_stores(&self) -> Option<&Stores> {
        self.stores.get()?.as_ref()
    }
}

impl Shared {
    async fn flush(&self, redis: &RedisStore, is_last: bool) {
        self.shares.sync(redis, &self.memory).await;
        self.leases.retire(redis, is_last).await;
        self.unwritten.write(redis).await;
    }

    fn live_workers(&self) -> Vec<Arc<Worker>> {
        let mut workers = self.workers.lock();
        workers.retain(|worker| worker.strong_count() > 0);
        workers.iter().filter_map(Weak::upgrade).collect()
    }
}

/// Every worker runs this, and the oldest that lives does the work.
async fn keep_house(worker: Weak<Worker>) {
    let mut has_approximate_rules = false;
    for tick in 0.. {
        tokio::time::sleep(TICK).await;
        let Some(worker) = worker.upgrade() else { return };
        let shared = &*worker.shared;
        if !shared.live_workers().first().is_some_and(|oldest| Arc::ptr_eq(oldest, &worker)) {
            continue;
        }
        shared.memory.sweep(tick, shared.clock.store_time(micros(Timestamp::now())));
        let Some(Stores { local: redis, .. }) = worker.started_stores() else { continue };
        let had_approximate_rules =
            std::mem::replace(&mut has_approximate_rules, shared.rules.load().has_approximate_rules());
        if has_approximate_rules && (!had_approximate_rules || tick % TICKS_TO_REGISTER == 0) {
            shared.shares.register(redis).await;
        }
        shared.flush(redis, false).await;
    }
}
