//! `accuracy: Approximate`: a pod decides alone, and tells Redis afterwards.
//!
//! Between syncs a pod charges its own copy of a counter once for every pod, as if each of them were as busy. So it
//! can spend only its share of what was left, and each sync shares out again what the others did not use.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;
use weir_core::{CounterKey, Op, Quota, Reading, Shape, SlotId};

use super::MAX_KEYS;
use crate::MemoryStore;
use crate::redis::RedisStore;

/// The set in which each pod holds a slot, for as long as it keeps renewing it.
const PODS_KEY: CounterKey = CounterKey { digest: *b"approx-pods.", tag: 0 };
const PODS: Quota = Quota { shape: Shape::Slots, size: 1e6, limit: 1e6, window: 3e6 };

pub(crate) struct Shares {
    pod: SlotId,
    /// 0 until this pod has registered.
    pods: AtomicU32,
    /// Each op is forced, and holds the cost that Redis has not been told of.
    unsynced: Mutex<HashMap<CounterKey, Op>>,
}

impl Shares {
    pub fn new() -> Self {
        Self { pod: rand::random(), pods: AtomicU32::new(0), unsynced: Mutex::default() }
    }

    /// `None` if the check must go to Redis after all.
    pub fn take(&self, op: &Op, memory: &MemoryStore, now: f64) -> Option<Reading> {
        let pods = f64::from(self.pods.load(Relaxed));
        let mut unsynced = self.unsynced.lock();
        if pods == 0.0 || (unsynced.len() >= MAX_KEYS && !unsynced.contains_key(&op.key)) {
            return None;
        }
        let reading = memory.settle_one(Op { cost: op.cost * pods, ..*op }, now);
        // A denial is entered too, so that the next sync reads what has come free.
        let owed = unsynced.entry(op.key).or_insert_with(|| Op::forced(op.key, op.quota, 0.0));
        owed.quota = op.quota;
        owed.cost += if reading.fits { op.cost } else { 0.0 };
        // Callers are not shown what was charged for the other pods.
        Some(Reading { state: op.quota.charge(reading.state, (1.0 - pods) * owed.cost.max(0.0)), ..reading })
    }

    /// Takes back what a check was given before another rule denied it.
    pub fn give_back(&self, op: &Op, memory: &MemoryStore, now: f64) {
        let mut unsynced = self.unsynced.lock();
        memory.settle_one(Op::forced(op.key, op.quota, -op.cost * f64::from(self.pods.load(Relaxed))), now);
        unsynced.entry(op.key).or_insert_with(|| Op::forced(op.key, op.quota, 0.0)).cost -= op.cost;
    }

    pub fn forget(&self, key: &CounterKey) {
        self.unsynced.lock().remove(key);
    }

    pub async fn sync(&self, redis: &RedisStore, memory: &MemoryStore) {
        /// Leaves room in the queues for checks.
        const AT_ONCE: usize = 512;
        let owed: Vec<Op> = std::mem::take(&mut *self.unsynced.lock()).into_values().collect();
        for ops in owed.chunks(AT_ONCE) {
            let readings = futures::future::join_all(ops.iter().map(|&op| redis.settle_one(op, None))).await;
            let (unsynced, pods) = (self.unsynced.lock(), f64::from(self.pods.load(Relaxed)));
            for (op, reading) in ops.iter().zip(readings) {
                let Ok(reading) = reading else { continue };
                let since = unsynced.get(&op.key).map_or(0.0, |owed| owed.cost);
                memory.mirror(op, &Reading { state: op.quota.charge(reading.state, since * pods), ..reading }, false);
            }
        }
    }

    /// Renews this pod's place among the pods, and learns how many there are.
    pub async fn register(&self, redis: &RedisStore) {
        let join = Op { slot: Some(self.pod), ..Op::forced(PODS_KEY, PODS, 1.0) };
        if let Ok(readings) = redis.settle(vec![join.reversed(), join], None).await {
            self.pods.store(readings[1].used(&join) as u32, Relaxed);
        }
    }
}
