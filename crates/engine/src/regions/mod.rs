//! `regions.strategy: Synced`: each region decides alone, and takes over what the others have admitted.
//!
//! Pods add what they admit to their region's ledger in Redis. Another region reads the ledger's changes page by page,
//! and charges its own counters with whatever part of each total it has no receipt for yet.

mod entry;

use std::sync::LazyLock;

use entry::{Entry, LINE_BYTES};
use foldhash::HashMap;
use futures::future::try_join_all;
use parking_lot::Mutex;
use redis::{FromRedisValue, ToRedisArgs};
use weir_core::{Op, Reading, TAGS};

use crate::redis::{Failure, RedisStore, Script};

static LEDGER: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("ledger.lua")));
/// The ledger's own page size.
const PAGE: usize = 1000;
/// Far more than a pod can admit between two writes to the ledger.
const MAX_UNWRITTEN: usize = 262_144;

/// What this pod has admitted, and not yet added to the ledger.
#[derive(Default)]
pub(crate) struct Unwritten(Mutex<HashMap<Entry, f64>>);

impl Unwritten {
    pub fn add(&self, op: &Op, reading: &Reading) {
        self.extend([(Entry::new(op, reading), op.cost.abs())]);
    }

    pub async fn write(&self, redis: &RedisStore) {
        let amounts: Vec<_> = std::mem::take(&mut *self.0.lock()).into_iter().collect();
        for page in amounts.chunks(PAGE) {
            let lines: Vec<_> =
                page.iter().map(|(entry, amount)| (&entry.0[..], amount, entry.matters_until())).collect();
            // After any other failure it may have been added, and must not be added again.
            if let Err(Failure::Unavailable) = ledger::<()>(redis, ("add", lines)).await {
                self.extend(page.iter().copied());
            }
        }
    }

    fn extend(&self, amounts: impl IntoIterator<Item = (Entry, f64)>) {
        let mut unwritten = self.0.lock();
        for (entry, amount) in amounts {
            if unwritten.len() < MAX_UNWRITTEN || unwritten.contains_key(&entry) {
                *unwritten.entry(entry).or_default() += amount;
            }
        }
    }
}

/// A region's side of the exchange. How pages travel between regions is the caller's affair.
pub struct Ledger<'a>(pub(crate) &'a RedisStore);

impl Ledger<'_> {
    /// The next page of this region's ledger, for a region that has read it up to `cursor`.
    pub async fn page_after(&self, cursor: u64) -> Result<Vec<u8>, Failure> {
        ledger(self.0, ("changes", cursor)).await
    }

    /// How far this region has read another's ledger.
    pub async fn cursor(&self, region: &str) -> Result<u64, Failure> {
        ledger(self.0, ("cursor", region)).await
    }

    /// Takes over a page of another region's ledger. A page that is old or repeated changes nothing.
    /// Returns whether the page was full, so that more may wait.
    pub async fn merge(&self, region: &str, page: &[u8]) -> Result<bool, Failure> {
        let (cursor, lines) = page.split_first_chunk().ok_or(Failure::Garbled)?;
        let (birth, lines) = lines.split_first_chunk::<8>().ok_or(Failure::Garbled)?;
        // A ledger that was lost counts from zero again, so the old one's receipts must not stand for it.
        let source = [birth, region.as_bytes()].concat();
        let (lines, []) = lines.as_chunks::<LINE_BYTES>() else { return Err(Failure::Garbled) };
        // A refund stops at zero, so it must not come before its charge.
        for refunds in [false, true] {
            let lines = lines.iter().filter_map(Entry::read_line).filter(|(entry, _)| entry.is_refund() == refunds);
            try_join_all(lines.map(|(entry, total)| self.merge_line(&source, entry, total))).await?;
        }
        if !lines.is_empty() {
            ledger::<()>(self.0, ("advance", region, f64::from_le_bytes(*cursor) as u64)).await?;
        }
        Ok(lines.len() >= PAGE)
    }

    async fn merge_line(&self, source: &[u8], entry: Entry, total: f64) -> Result<(), Failure> {
        let mut receipt = self.0.settle_one(entry.receipt(source, total, 0.0), None).await?;
        // The receipt fits only while it holds what was read, so two pods cannot both charge the same amount.
        while receipt.state[0] < total && receipt.now < entry.matters_until() {
            let amount = total - receipt.state[0];
            let ops = vec![entry.receipt(source, total, amount), entry.charge(amount, receipt.now)];
            receipt = self.0.settle(ops, None).await?[0];
            if receipt.fits {
                break;
            }
        }
        Ok(())
    }
}

async fn ledger<T: FromRedisValue>(redis: &RedisStore, arguments: impl ToRedisArgs) -> Result<T, Failure> {
    let keys =
        ["totals", "changes", "ends", "cursors"].map(|name| [b"rl:{", &TAGS[0][..], b"}", name.as_bytes()].concat());
    let command = |with_source| LEDGER.command(with_source).arg(keys.len()).arg(&keys).arg(&arguments).take();
    redis::from_redis_value(redis.run_in_first_lane(command).await?).map_err(|_| Failure::Garbled)
}
