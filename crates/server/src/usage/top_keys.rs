//! The keys that are seen most, in fixed memory: sample and hold, with the smallest evicted.
//!
//! While there are few keys, all are counted exactly. After that a new key is taken in only now and then, so a heavy
//! one is soon held and a flood of single checks costs next to nothing. A count is never too high.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::HashMap;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use weir_bus::usage::{Caller, Counts};

/// The first this many keys are all taken in, each with a sample.
const EXACT: usize = 256;
const MOST: usize = 1024;
const ONE_IN: u32 = 32;
/// A key that came later gets its sample once it has been counted this often.
const HEAVY: i64 = 4;
/// The most keys that are reported.
pub const REPORTED: usize = 100;

pub struct TopKeys {
    keys: HashMap<u64, Key>,
    random: SmallRng,
}

struct Key {
    counts: Counts,
    sample: Option<Box<Caller>>,
}

impl Default for TopKeys {
    fn default() -> Self {
        Self { keys: HashMap::default(), random: SmallRng::seed_from_u64(rand::random()) }
    }
}

impl Key {
    fn weight(&self) -> i64 {
        self.counts.0 + self.counts.limited()
    }
}

impl TopKeys {
    pub fn hash(&self, value: &[u8]) -> u64 {
        self.keys.hasher().hash_one(value)
    }

    #[inline]
    pub fn add(&mut self, id: u64, counts: Counts, sample: impl FnOnce() -> Caller) {
        if let Some(key) = self.keys.get_mut(&id) {
            key.counts += counts;
            if key.sample.is_none() && key.weight() >= HEAVY {
                key.sample = Some(Box::new(sample()));
            }
        } else if self.keys.len() < EXACT {
            self.keys.insert(id, Key { counts, sample: Some(Box::new(sample())) });
        } else if self.random.next_u32().is_multiple_of(ONE_IN) {
            if self.keys.len() >= MOST {
                let heaviest = self.take_heaviest(EXACT);
                self.keys.extend(heaviest);
            }
            self.keys.insert(id, Key { counts, sample: None });
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Caller> + use<> {
        self.keys.retain(|_, key| key.sample.is_some());
        self.take_heaviest(REPORTED)
            .into_iter()
            .filter_map(|(_, key)| Some(Caller { counts: key.counts, ..*key.sample? }))
    }

    /// Empties the table.
    fn take_heaviest(&mut self, count: usize) -> Vec<(u64, Key)> {
        let mut keys: Vec<_> = self.keys.drain().collect();
        if keys.len() > count {
            keys.select_nth_unstable_by_key(count, |(_, key)| Reverse(key.weight()));
            keys.truncate(count);
        }
        keys
    }
}
