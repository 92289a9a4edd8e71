//! The name of a counter. This is a stored format: changing it resets every quota.

use std::hash::{Hash, Hasher};

use sha2::{Digest as _, Sha256};

use crate::Digest;

/// Hash tags whose Redis Cluster slots lie evenly over the 16,384, so that shards of equal size get equal load.
/// There are few, because a script call can serve only one slot, and batches should stay full.
pub const TAGS: [[u8; 2]; 24] = [
    *b"8n", *b"bq", *b"ps", *b"KE", *b"wk", *b"GP", *b"md", *b"QJ", *b"aq", *b"ZG", *b"fi", *b"VR", *b"pN", *b"bL",
    *b"8S", *b"iA", *b"wV", *b"Kx", *b"aL", *b"sN", *b"x8", *b"xC", *b"fT", *b"Zz",
];

/// 96 bits of SHA-256 over the domain, the rule, the shape of its state and each key value, and the tag of the
/// first value, which keeps one caller's counters in one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CounterKey {
    pub digest: [u8; 12],
    /// An index into `TAGS`.
    pub tag: u8,
}

/// The digest is already spread evenly. Its first bytes are left to those who shard by it.
impl Hash for CounterKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(u64::from_le_bytes(first(&self.digest[4..])));
    }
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
