//! `accuracy: Leased`: a pod reserves tokens in batches, and hands them out without asking Redis.
//!
//! Nothing is admitted that Redis has not charged first, so a window never goes over its limit. A bucket refills
//! while a lease is still unspent, so its leases expire, and what can refill in that time is kept out of reach.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use weir_core::{CounterKey, Op, Quota, Reading, Role, Shape};

use super::MAX_KEYS;
use crate::redis::{Failure, RedisStore};

const MAX_LIFE: f64 = 100_000.0;
/// The most of a bucket that is kept out of reach.
const HEADROOM: f64 = 0.04;
/// The most of a counter that one lease takes.
const LARGEST_SHARE: f64 = 0.01;

#[derive(Default)]
pub(crate) struct Leases {
    by_key: Mutex<HashMap<CounterKey, Arc<tokio::sync::Mutex<Lease>>>>,
}

enum Pause {
    Denied,
    Failed,
}

struct Lease {
    /// The op that last asked Redis.
    op: Op,
    reading: Option<Reading>,
    left: f64,
    expires: Instant,
    /// Until then, a cost as high as `op`'s gets the last answer without another call.
    pause: Option<(Instant, Pause)>,
    /// What has been asked for lately. It halves with each lifetime.
    demand: f64,
    demand_halves: Instant,
    last_used: Instant,
}

/// How long a lease of this quota lives, in microseconds.
fn life(quota: &Quota) -> f64 {
    if quota.shape == Shape::Level {
        MAX_LIFE.min(HEADROOM * quota.size * quota.window / quota.limit)
    } else {
        MAX_LIFE
    }
}

fn headroom(quota: &Quota) -> f64 {
    if quota.shape == Shape::Level { life(quota) * quota.limit / quota.window } else { 0.0 }
}

fn largest_lease(quota: &Quota) -> f64 {
    let largest = if quota.shape == Shape::Level { headroom(quota) / 4.0 } else { quota.size * LARGEST_SHARE };
    largest.floor()
}

fn duration(micros: f64) -> Duration {
    Duration::from_micros(micros as u64)
}

impl Leases {
    /// A limit that is too small to split is counted exactly.
    pub fn suit(op: &Op) -> bool {
        op.cost > 0.0 && largest_lease(&op.quota) >= 2.0
    }

    pub async fn take(&self, op: &Op, redis: &RedisStore) -> Result<Reading, Failure> {
        let shared = {
            let mut by_key = self.by_key.lock();
            let new = || Arc::new(tokio::sync::Mutex::new(Lease::new(op)));
            if by_key.len() < MAX_KEYS {
                by_key.entry(op.key).or_insert_with(new).clone()
            } else {
                by_key.get(&op.key).cloned().unwrap_or_else(new)
            }
        };
        let mut lease = shared.lock().await;
        // Besides the map's and this one, each reference is a check that waits for the lock.
        let waiting = Arc::strong_count(&shared).saturating_sub(2);
        lease.take(op, waiting, redis).await
    }

    /// Takes back what a check was given before another rule denied it. Returns false if that must go to Redis instead,
    /// as a bucket's must, whose lease would let it expire.
    pub async fn give_back(&self, op: &Op, given: &Reading) -> bool {
        let lease = self.by_key.lock().get(&op.key).filter(|_| op.quota.shape != Shape::Level).cloned();
        let Some(lease) = lease else { return false };
        let mut lease = lease.lock().await;
        // One window's token must not be spent in the next.
        let is_same_window = lease.reading.is_some_and(|last| last.state[1] == given.state[1]);
        lease.left += if is_same_window { op.cost } else { 0.0 };
        is_same_window
    }

    pub fn forget(&self, key: &CounterKey) {
        self.by_key.lock().remove(key);
    }

    /// Drops the leases that are idle, or all of them. What is left of a window's lease goes back to Redis.
    pub async fn retire(&self, redis: &RedisStore, all: bool) {
        let (now, mut refunds) = (Instant::now(), Vec::new());
        self.by_key.lock().retain(|_, shared| {
            let Ok(lease) = shared.try_lock() else { return true };
            let stays = Arc::strong_count(shared) > 1 || (!all && now < lease.last_used + duration(MAX_LIFE));
            if !stays
                && lease.left > 0.0
                && lease.op.quota.shape != Shape::Level
                && let Some(reading) = &lease.reading
                && now < lease.expires
            {
                refunds.push(redis.settle_one(Op { cost: lease.left, ..lease.op }.undone(reading), None));
            }
            stays
        });
        futures::future::join_all(refunds).await;
    }
}

impl Lease {
    fn new(op: &Op) -> Self {
        let now = Instant::now();
        Self {
            op: *op,
            reading: None,
            left: 0.0,
            expires: now,
            pause: None,
            demand: 0.0,
            demand_halves: now,
            last_used: now,
        }
    }

    async fn take(&mut self, op: &Op, waiting: usize, redis: &RedisStore) -> Result<Reading, Failure> {
        let now = Instant::now();
        self.note_demand(op, now);
        if now >= self.expires {
            self.left = 0.0;
        }
        let is_same_limit = (self.op.quota.size, self.op.quota.limit) == (op.quota.size, op.quota.limit);
        let pause = self.pause.as_ref().filter(|(until, _)| now < *until && is_same_limit && op.cost >= self.op.cost);
        let reading = match (self.reading, pause) {
            (Some(reading), _) if self.left >= op.cost && is_same_limit => Reading { fits: true, ..reading },
            // No timeout: this check has not waited, and may still ask Redis for its other rules.
            (_, Some((_, Pause::Failed))) => return Err(Failure::Unavailable),
            (Some(reading), Some(_)) => Reading { fits: false, ..reading },
            _ => Box::pin(self.renew(op, waiting, redis)).await?,
        };
        if reading.fits {
            self.left -= op.cost;
        }
        // Callers see what is unspent as theirs, and what is out of reach as used.
        let unseen = headroom(&op.quota) - if reading.fits { self.left } else { 0.0 };
        Ok(Reading { state: op.quota.charge(reading.state, unseen), ..reading })
    }

    fn note_demand(&mut self, op: &Op, now: Instant) {
        if now >= self.demand_halves {
            (self.demand, self.demand_halves) = (self.demand / 2.0, now + duration(life(&op.quota)));
        }
        (self.demand, self.last_used) = (self.demand + op.cost, now);
    }

    async fn renew(&mut self, op: &Op, waiting: usize, redis: &RedisStore) -> Result<Reading, Failure> {
        let (quota, life) = (&op.quota, life(&op.quota));
        // What is left of a bucket's lease must not outlive it. A window's lasts to the window's end.
        if quota.shape == Shape::Level {
            self.left = 0.0;
        }
        let wanted = (self.demand / 4.0).max(op.cost * (1 + waiting) as f64);
        let mut amount = wanted.min(largest_lease(quota)).floor().max(op.cost);
        (self.op, self.pause) = (*op, None);
        loop {
            let reservation = Op { role: Role::Gate, cost: amount, need: amount + headroom(quota), ..*op };
            let sent = Instant::now();
            let reading = redis.settle_one(reservation, None).await.inspect_err(|_| {
                self.pause = Some((Instant::now() + duration(life), Pause::Failed));
            })?;
            let is_same_window = self.reading.replace(reading).is_some_and(|last| last.state[1] == reading.state[1]);
            if reading.fits {
                self.left = amount + if is_same_window { self.left } else { 0.0 };
                let lasts = if quota.shape == Shape::Level { life } else { reading.state[1] - reading.now };
                self.expires = sent + duration(lasts);
                return Ok(reading);
            }
            let wait = reading.fits_at(&reservation).map_or(f64::INFINITY, |time| time - reading.now);
            let free = (reading.remaining(op) as f64 - headroom(quota)).floor();
            // Taking each token as it trickles in would cost a call for each, so a short wait is sat out.
            if wait <= life || free < op.cost || amount <= op.cost {
                self.pause = Some((Instant::now() + duration(wait.min(life)), Pause::Denied));
                return Ok(reading);
            }
            amount = (free / 4.0).floor().max(op.cost);
        }
    }
}
