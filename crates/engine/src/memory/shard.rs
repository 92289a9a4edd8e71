//! A bounded share of the counters in memory.

use foldhash::HashMap;
use weir_core::{CounterKey, ExpiringSet, Op, Reading, State};

/// A counter is kept for this long after it is whole, in case the clock steps back.
const GRACE: f64 = 1e6;
/// A set's entries are about a quarter of a counter's size.
const SET_ENTRIES_A_COUNTER: usize = 4;
const FIRST_SWEEP: usize = 512;

#[derive(Default)]
pub(super) struct Counter {
    /// For a set, its last summary.
    pub state: State,
    pub set: Option<Box<ExpiringSet>>,
    /// Until then, Redis's last denial answers for it.
    pub blocked_until: f64,
    /// A fingerprint of the question that was denied.
    pub blocked_question: u32,
    /// How much would be lost by forgetting it: the share that is used, or 2 once it has denied.
    worth: f32,
    whole_at: f64,
}

impl Counter {
    pub fn set_mut(&mut self) -> &mut ExpiringSet {
        self.set.get_or_insert_with(|| Box::new(ExpiringSet::from_summary(self.state)))
    }

    pub fn record(&mut self, op: &Op, reading: &Reading) {
        self.state = reading.state;
        self.whole_at = op.quota.whole_at(reading.state, reading.now);
        self.worth = (reading.used(op) / op.quota.size).min(1.0) as f32;
        self.note(reading);
    }

    pub fn note(&mut self, reading: &Reading) {
        if !reading.fits {
            self.worth = 2.0;
        }
    }

    /// In set entries.
    fn weight(&self) -> usize {
        SET_ENTRIES_A_COUNTER + self.set.as_ref().map_or(0, |set| set.entry_count())
    }
}

pub(super) struct Shard {
    pub counters: HashMap<CounterKey, Counter>,
    /// These three are in set entries. `weight` is exact after a sweep, and an upper bound between sweeps.
    weight: usize,
    sweep_at: usize,
    capacity: usize,
    pub evictions: u64,
}

impl Shard {
    pub fn new(max_counters: usize) -> Self {
        let capacity = max_counters.max(8) * SET_ENTRIES_A_COUNTER;
        Self { counters: HashMap::default(), weight: 0, sweep_at: capacity.min(FIRST_SWEEP), capacity, evictions: 0 }
    }

    pub fn counter(&mut self, op: &Op) -> &mut Counter {
        self.weight += usize::from(op.quota.is_set());
        self.counters.entry(op.key).or_insert_with(|| {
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
        self.counters.retain(|_, counter| now < counter.whole_at + GRACE);
        self.weight = self.counters.values().map(Counter::weight).sum();
        let spare = self.capacity / 8;
        if self.weight > self.capacity - spare / 2 {
            self.evict(self.weight + spare - self.capacity);
        }
        self.sweep_at = (2 * self.weight).max(FIRST_SWEEP).min(self.capacity);
        if self.counters.len() < self.counters.capacity() / 4 {
            self.counters.shrink_to_fit();
        }
    }

    /// Forgets the counters that are least used, so a flood of new keys frees no caller who is blocked.
    fn evict(&mut self, weight: usize) {
        let mut candidates: Vec<_> =
            self.counters.iter().map(|(key, counter)| (counter.worth.to_bits(), *key)).collect();
        let most = weight.div_ceil(SET_ENTRIES_A_COUNTER).min(candidates.len());
        candidates.select_nth_unstable_by_key(most - 1, |&(worth, _)| worth);
        candidates[..most].sort_unstable_by_key(|&(worth, _)| worth);
        let goal = self.weight - weight;
        for (_, key) in &candidates[..most] {
            if self.weight > goal {
                self.weight -= self.counters.remove(key).map_or(0, |counter| counter.weight());
                self.evictions += 1;
            }
        }
    }
}
