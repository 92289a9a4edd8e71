//! The name of a counter. This is a stored format: changing it resets every quota.

use sha2::{Digest as _, Sha256};

use crate::Digest;

/// Hash tags whose Redis Cluster slots lie evenly over the 16,384, so that shards of equal size get equal load.
/// There are few, because a script call can serve only one slot, and batches should stay full.
pub const TAGS: [[u8; 2]; 48] = [
    *b"cr", *b"u0", *b"Pj", *b"g2", *b"Bh", *b"og", *b"A0", *b"dj", *b"Ie", *b"Ep", *b"uK", *b"XD", *b"rp", *b"d2",
    *b"oD", *b"v0", *b"Sj", *b"PI", *b"P2", *b"uh", *b"Xg", *b"Tr", *b"dI", *b"IF", *b"oZ", *b"qM", *b"rn", *b"E6",
    *b"St", *b"Mc", *b"Xy", *b"Fn", *b"ka", *b"IX", *b"q6", *b"wp", *b"k9", *b"F6", *b"cl", *b"oy", *b"qn", *b"rM",
    *b"r6", *b"Wl", *b"zc", *b"XZ", *b"FM", *b"kB",
];

/// 96 bits of SHA-256 over the domain, the rule, the shape of its state and each key value, and the tag of the
/// first value, which keeps one caller's counters in one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterKey {
    pub digest: [u8; 12],
    /// An index into `TAGS`.
    pub tag: u8,
}

impl CounterKey {
    pub const REDIS_BYTES: usize = 19;

    /// `rl:{<tag>}<digest>`.
    pub fn redis_key(&self) -> [u8; Self::REDIS_BYTES] {
        let mut key = *b"rl:{..}............";
        key[4..6].copy_from_slice(&TAGS[usize::from(self.tag)]);
        key[7..].copy_from_slice(&self.digest);
        key
    }
}

/// The part of a counter's name that its rule fixes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeySeed([u8; 16]);

impl KeySeed {
    pub fn new(domain: &str, rule: &str, shape: &str) -> Self {
        let digest = Digest::of(format!("{domain}\0{rule}\0{shape}").as_bytes());
        Self(first(&digest.0))
    }

    /// Values enter by their digests. That fixes each one's length, and lets someone who knows only the digest
    /// of a secret find its counter.
    pub fn key(&self, values: &[Digest]) -> CounterKey {
        let mut hasher = Sha256::new_with_prefix(self.0);
        values.iter().for_each(|value| hasher.update(value.0));
        let tag = u32::from_le_bytes(first(values.first().map_or(&self.0[..], |value| &value.0))) % TAGS.len() as u32;
        CounterKey { digest: first(&hasher.finalize()), tag: tag as u8 }
    }
}

/// Where these key values stand among all others, from 0 to 99. It depends on nothing that an edit can change.
pub(crate) fn percentile(values: &[Digest]) -> i64 {
    let mixed =
        values.iter().fold(0u64, |mixed, value| mixed.rotate_left(7) ^ u64::from_le_bytes(first(&value.0[8..])));
    (mixed % 100) as i64
}

pub(crate) fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}
