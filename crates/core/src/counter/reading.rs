//! What a store saw, and the figures that callers are told. Computed here alone, for every store.

use std::time::Duration;

use super::{Op, SLACK, State};

/// A counter just after a check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub fits: bool,
    /// Advanced to `now`, and charged if the op was.
    pub state: State,
    /// The store's clock.
    pub now: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Figures {
    /// The most that can be spent at once.
    pub limit: u64,
    pub remaining: u64,
    /// On a denial that can end, the same as `retry_after_seconds`. Otherwise until the counter is whole again.
    pub reset_seconds: u64,
    /// The first whole second at which the same check would pass: 0 if it did, `None` if it never can.
    pub retry_after_seconds: Option<u64>,
}

impl Reading {
    /// What is in use, debt included.
    pub fn used(&self, op: &Op) -> f64 {
        op.quota.used(self.state, self.now)
    }

    pub fn remaining(&self, op: &Op) -> u64 {
        (op.quota.size - self.used(op) + SLACK) as u64
    }

    /// When `op`, which did not fit, will. `None` if it never can.
    pub fn fits_at(&self, op: &Op) -> Option<f64> {
        let target = op.quota.size - op.need + SLACK;
        // Half of the slack is spent here, so that rounding cannot name a moment that is too early.
        (target >= 0.0).then(|| op.quota.used_falls_to((target - SLACK / 2.0).max(0.0), self.state, self.now).ceil())
    }

    pub fn figures(&self, op: &Op) -> Figures {
        let retry_after_seconds =
            if self.fits { Some(0) } else { self.fits_at(op).map(|time| self.seconds_until(time).max(1)) };
        let reset_seconds = retry_after_seconds
            .filter(|_| !self.fits)
            .unwrap_or_else(|| self.seconds_until(op.quota.whole_at(self.state, self.now)));
        // A lease or a share can deny while the counter as a whole has room.
        let remaining = self.remaining(op).min(if self.fits { u64::MAX } else { op.need.ceil() as u64 - 1 });
        Figures { limit: op.capacity(), remaining, reset_seconds, retry_after_seconds }
    }

    /// Until `remaining` next grows, or 0 if the counter is whole.
    pub fn seconds_until_more(&self, op: &Op) -> u64 {
        let target = (op.quota.size - self.remaining(op) as f64 - 1.0).max(0.0);
        self.seconds_until(op.quota.used_falls_to(target, self.state, self.now))
    }

    /// How long an admitted request waits for those ahead of it in a LeakyBucket.
    pub(crate) fn queue_time(&self, op: &Op) -> Duration {
        Duration::from_micros(((self.used(op) - op.cost) * op.quota.window / op.quota.limit).round() as u64)
    }

    fn seconds_until(&self, time: f64) -> u64 {
        ((time - self.now).round() as u64).div_ceil(1_000_000)
    }
}

impl Op {
    /// The most that can be spent at once.
    pub fn capacity(&self) -> u64 {
        (self.quota.size + SLACK) as u64
    }
}
