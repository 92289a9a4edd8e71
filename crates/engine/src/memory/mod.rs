//! Counters in memory, shared by all threads.
//!
//! Without Redis they are the store. With Redis they mirror what it last said, which is both where `failMode: Local`
//! starts from and the cache of callers who are blocked.

mod shard;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use foldhash::fast::FixedState;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use shard::{Shard, Sight, second};
use smallvec::SmallVec;
use weir_core::{Check, CheckError, CounterKey, Decision, Op, Reading, RuleSet, Shape, Verdict, settle_states};

use crate::redis::atomic_runs;

const SHARDS: usize = 128;
const BLOCKED_CLASSES: usize = 2048;
/// The longest that a denial is repeated without asking Redis, so that a refund through another pod is seen.
const BLOCKED_FOR: f64 = 1e6;
/// How many checks a second from a blocked key still go to Redis for the sake of their other rules.
const ASKS_WHILE_BLOCKED: u64 = 3;

pub struct MemoryStore {
    shards: Box<[Mutex<Shard>]>,
    /// For each class of keys, the last second in which one may be blocked. It spares most checks a lookup.
    blocked_classes: Box<[AtomicU32]>,
    /// For each class, its next turn to ask while blocked. Turns are numbered from the epoch.
    turns_to_ask: Box<[AtomicU64]>,
}

type Readings = SmallVec<[Reading; 4]>;

impl MemoryStore {
    /// Past about `max_counters`, the least used are forgotten.
    pub fn new(max_counters: usize) -> Self {
        let spare_entries = Arc::default();
        Self {
            shards: (0..SHARDS)
                .map(|_| Mutex::new(Shard::new(max_counters.div_ceil(SHARDS), Arc::clone(&spare_entries))))
                .collect(),
            blocked_classes: (0..BLOCKED_CLASSES).map(|_| AtomicU32::new(0)).collect(),
            turns_to_ask: (0..BLOCKED_CLASSES).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// Decides a check at this time. Every rule counts exactly, whatever its `accuracy`.
    pub fn decide(&self, rules: &RuleSet, check: &Check, now: Timestamp) -> Result<Decision, CheckError> {
        let mut decision = crate::plan(rules, check, now)?;
        self.settle_pending(&mut decision, crate::micros(now));
        decision.finish();
        Ok(decision)
    }

    pub fn counter_count(&self) -> usize {
        (0..SHARDS).map(|index| self.lock(index).counters.len()).sum()
    }

    /// How many counters were forgotten for lack of room while they still held something.
    pub fn evictions(&self) -> u64 {
        self.shards.iter().map(|shard| shard.lock().evictions).sum()
    }

    pub(crate) fn settle_pending(&self, decision: &mut Decision, now: f64) {
        let others_passed = decision.allowed();
        let (mut ops, mut readings) = (SmallVec::<[Op; 4]>::new(), Readings::new());
        decision.pending().for_each(|outcome| ops.push(outcome.op));
        for together in atomic_runs(&ops) {
            self.settle(together, now, others_passed, &mut readings);
        }
        decision.pending().zip(&readings).for_each(|(outcome, &reading)| outcome.verdict = Verdict::Counted(reading));
    }

    pub(crate) fn settle_one(&self, op: Op, now: f64) -> Reading {
        let mut readings = Readings::new();
        self.settle(&[op], now, true, &mut readings);
        readings[0]
    }

    /// Appends a reading for each op.
    fn settle(&self, ops: &[Op], now: f64, others_passed: bool, readings: &mut Readings) {
        // Locks are taken in order, so two checks never wait for each other.
        let mut indexes: SmallVec<[usize; 4]> = ops.iter().map(|op| shard_index(&op.key)).collect();
        indexes.sort_unstable();
        indexes.dedup();
        let mut shards: SmallVec<[_; 4]> = indexes.iter().map(|&index| self.lock(index)).collect();
        let locked = |op: &Op| indexes.partition_point(|&index| index < shard_index(&op.key));

        let start = readings.len();
        readings.extend(ops.iter().map(|op| match shards[locked(op)].counters.get_mut(&op.key) {
            Some(counter) if op.quota.is_set() => op.meet([counter.set_mut().advance(now), 0.0, 0.0], now),
            counter => op.meet(counter.map(|counter| counter.state).unwrap_or_default(), now),
        }));
        let gates_passed = settle_states(ops, &mut readings[start..], others_passed);
        for (op, reading) in ops.iter().zip(&mut readings[start..]) {
            let (shard, commits) = (&mut shards[locked(op)], op.commits(reading.fits, gates_passed));
            let counter = if commits { Some(shard.counter(op)) } else { shard.counters.get_mut(&op.key) };
            let Some(counter) = counter else { continue };
            if op.quota.is_set() {
                if commits {
                    counter.set_mut().charge(op, now);
                }
                reading.state = counter.set_mut().summary(op, reading.fits);
            }
            if commits { counter.record(Sight::new(op, reading)) } else { counter.note(reading) }
        }
        shards.iter_mut().for_each(|shard| shard.make_room(now));
    }

    /// Takes Redis's word for a counter. With `only_if_known`, a counter that is not held stays so, unless it denied.
    pub(crate) fn mirror(&self, op: &Op, reading: &Reading, only_if_known: bool) {
        // Slots are freed through other pods all the time, so their denials are never repeated.
        let blocks = op.denies(reading) && op.quota.shape != Shape::Slots;
        if only_if_known && !blocks && !self.shard(&op.key).counters.contains_key(&op.key) {
            return;
        }
        let mut shard = self.shards[shard_index(&op.key)].lock();
        shard.hear(op.key, Sight::new(op, reading), reading.now);
        if blocks {
            shard.file();
            let counter = shard.counter(op);
            (counter.blocked_until, counter.blocked_question) = (reading.now + BLOCKED_FOR, question(op));
            self.blocked_classes[class_index(&op.key)].fetch_max(second(counter.blocked_until), Relaxed);
        }
    }

    /// A denial that needs no Redis: since its last one, other pods can only have used more.
    pub(crate) fn blocked(&self, op: &Op, now: f64) -> Option<Reading> {
        if self.blocked_classes[class_index(&op.key)].load(Relaxed) < second(now) {
            return None;
        }
        let shard = self.shard(&op.key);
        let counter = shard.counters.get(&op.key).filter(|counter| now < counter.blocked_until)?;
        // A log's summary holds only until enough of it ends.
        let is_known = counter.blocked_question == question(op) && (!op.quota.is_set() || now < counter.state[2]);
        Some(op.meet(counter.state, now)).filter(|reading| is_known && !reading.fits)
    }

    /// Takes one of this second's turns for a blocked key to ask Redis, if any is left.
    pub(crate) fn may_ask_again(&self, key: &CounterKey, now: f64) -> bool {
        let first = u64::from(second(now)) * ASKS_WHILE_BLOCKED;
        let take = |next: u64| (next < first + ASKS_WHILE_BLOCKED).then_some(next.max(first) + 1);
        self.turns_to_ask[class_index(key)].fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(crate) fn forget(&self, key: &CounterKey) {
        self.shard(key).counters.remove(key);
    }

    pub(crate) fn sweep(&self, turn: usize, now: f64) {
        self.shards[turn % SHARDS].lock().sweep(now);
    }

    fn shard(&self, key: &CounterKey) -> MutexGuard<'_, Shard> {
        self.lock(shard_index(key))
    }

    fn lock(&self, index: usize) -> MutexGuard<'_, Shard> {
        let mut shard = self.shards[index].lock();
        shard.file();
        shard
    }
}

fn shard_index(key: &CounterKey) -> usize {
    usize::from(key.digest[0]) % SHARDS
}

fn class_index(key: &CounterKey) -> usize {
    usize::from(u16::from_le_bytes([key.digest[1], key.digest[2]])) % BLOCKED_CLASSES
}

/// A denial dies when the limit changes. A log's summary also holds only for the cost that it was made for.
fn question(Op { quota, need, .. }: &Op) -> u16 {
    let need = if quota.is_set() { *need } else { 0.0 };
    FixedState::default().hash_one([quota.size, quota.limit, quota.window, need].map(f64::to_bits)) as u16
}
