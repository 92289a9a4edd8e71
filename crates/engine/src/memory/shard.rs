//! A bounded share of the counters in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use foldhash::HashMap;
use weir_core::{CounterKey, ExpiringSet, Op, Reading, State};

/// A set's entries are about a quarter of a counter's size.
const SET_ENTRIES_A_COUNTER: usize = 4;
const FIRST_SWEEP: usize = 512;
const MAX_UNFILED: usize = 16;

/// With its key, this fills one cache line.
#[derive(Default)]
pub(super) struct Counter {
    /// For a set, its last summary.
    pub state: State,
    pub set: Option<Box<ExpiringSet>>,
    /// Until then, Redis's last denial answers for it.
    pub blocked_until: f64,
    /// A fingerprint of the question that was denied.
    pub blocked_question: u16,
    /// How much would be lost by forgetting it: by the share that is used, and the most once it has denied.
    worth: u16,
    /// The second in which it is whole.
    whole_at: u32,
}

/// What is kept of a reading.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    state: State,
    worth: u16,
    whole_at: u32,
}

impl Sight {
    pub fn new(op: &Op, reading: &Reading) -> Self {
        let share = (reading.used(op) / op.quota.size).min(1.0);
        let worth = if reading.fits { (share * f64::from(u16::MAX - 1)) as u16 } else { u16::MAX };
        Self { state: reading.state, worth, whole_at: second(op.quota.whole_at(reading.state, reading.now)) }
    }
}

impl Counter {
    pub fn set_mut(&mut self) -> &mut ExpiringSet {
        self.set.get_or_insert_with(|| Box::new(ExpiringSet::from_summary(self.state)))
    }

    pub fn record(&mut self, Sight { state, worth, whole_at }: Sight) {
        (self.state, self.worth) = (state, worth);
        // It never moves closer, as in Redis, so what a larger bucket has left aside is kept for long enough.
        self.whole_at = self.whole_at.max(whole_at);
    }

    pub fn note(&mut self, reading: &Reading) {
        if !reading.fits {
            self.worth = u16::MAX;
        }
    }

    fn entry_count(&self) -> usize {
        self.set.as_ref().map_or(0, |set| set.entry_count())
    }
}

pub(super) fn second(time: f64) -> u32 {
    (time * 1e-6) as u32
}

pub(super) struct Shard {
    pub counters: HashMap<CounterKey, Counter>,
    /// What Redis has said, and `counters` does not show yet. Each lookup misses the cache, and in one short loop the
    /// misses overlap.
    unfiled: Vec<(CounterKey, Sight)>,
    /// These three are in set entries. `weight` is exact after a sweep, and an upper bound between sweeps.
    weight: usize,
    sweep_at: usize,
    capacity: usize,
    /// The set entries that it had at its last sweep.
    entries: usize,
    /// How many more all shards may hold together. One set may well be larger than a shard's share.
    spare_entries: Arc<AtomicIsize>,
    pub evictions: u64,
}

impl Shard {
    /// Adds its share to `spare_entries`.
    pub fn new(max_counters: usize, spare_entries: Arc<AtomicIsize>) -> Self {
        let capacity = max_counters.max(8) * SET_ENTRIES_A_COUNTER;
        spare_entries.fetch_add(capacity as isize, Relaxed);
        Self {
            counters: HashMap::default(),
            unfiled: Vec::new(),
            weight: 0,
            sweep_at: capacity.min(FIRST_SWEEP),
            capacity,
            entries: 0,
            spare_entries,
            evictions: 0,
        }
    }

    pub fn counter(&mut self, op: &Op) -> &mut Counter {
        self.weight += usize::from(op.quota.is_set());
        self.counter_of(op.key)
    }

    /// Takes Redis's word for a counter, by the time that the shard is next read.
    pub fn hear(&mut self, key: CounterKey, sight: Sight, now: f64) {
        self.make_room(now);
        self.unfiled.push((key, sight));
        if self.unfiled.len() == MAX_UNFILED {
            self.file();
        }
    }

    /// Brings `counters` up to date.
    pub fn file(&mut self) {
        if self.unfiled.is_empty() {
            return;
        }
        let mut unfiled = std::mem::take(&mut self.unfiled);
        // This loop is short enough for the processor to run several turns ahead.
        std::hint::black_box(unfiled.iter().filter(|(key, _)| self.counters.contains_key(key)).count());
        for (key, sight) in unfiled.drain(..) {
            let counter = self.counter_of(key);
            (counter.set, counter.blocked_until) = (None, 0.0);
            counter.record(sight);
        }
        self.unfiled = unfiled;
    }

    fn counter_of(&mut self, key: CounterKey) -> &mut Counter {
        self.counters.entry(key).or_insert_with(|| {
            self.weight += SET_ENTRIES_A_COUNTER;
            Counter::default()
        })
    }

    /// Sweeps each time the shard has doubled, so the work for each new counter is constant.
    pub fn make_room(&mut self, now: f64) {
        if self.weight >= self.sweep_at {
            self.sweep(now);
        }
    }

    pub fn sweep(&mut self, now: f64) {
        self.file();
        // A counter is kept for one second more, in case the clock steps back.
        self.counters.retain(|_, counter| second(now) <= counter.whole_at.saturating_add(1));
        let is_crowded = self.count_entries() < 0;
        self.weight = SET_ENTRIES_A_COUNTER * self.counters.len() + if is_crowded { self.entries } else { 0 };
        let spare = self.capacity / 8;
        if self.weight > self.capacity - spare / 2 {
            self.evict(self.weight + spare - self.capacity, is_crowded);
            self.count_entries();
        }
        self.sweep_at = (2 * self.weight).max(FIRST_SWEEP).min(self.capacity);
        if self.counters.len() < self.counters.capacity() / 4 {
            self.counters.shrink_to_fit();
        }
    }

    /// Returns how many are spare in all shards.
    fn count_entries(&mut self) -> isize {
        let before = std::mem::replace(&mut self.entries, self.counters.values().map(Counter::entry_count).sum());
        let freed = before as isize - self.entries as isize;
        self.spare_entries.fetch_add(freed, Relaxed) + freed
    }

    /// Forgets the counters that are least used, so a flood of new keys frees no caller who is blocked.
    fn evict(&mut self, weight: usize, is_crowded: bool) {
        let mut candidates: Vec<_> = self.counters.iter().map(|(key, counter)| (counter.worth, *key)).collect();
        let most = weight.div_ceil(SET_ENTRIES_A_COUNTER).min(candidates.len());
        candidates.select_nth_unstable_by_key(most - 1, |&(worth, _)| worth);
        candidates[..most].sort_unstable_by_key(|&(worth, _)| worth);
        let goal = self.weight - weight;
        for (_, key) in &candidates[..most] {
            if self.weight > goal {
                let entries =
                    self.counters.remove(key).filter(|_| is_crowded).map_or(0, |counter| counter.entry_count());
                self.weight -= SET_ENTRIES_A_COUNTER + entries;
                self.evictions += 1;
            }
        }
    }
}
