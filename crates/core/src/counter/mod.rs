//! The arithmetic of the six algorithms.
//!
//! Amounts, and times in microseconds from the epoch, are `f64`, because Redis's Lua has nothing else: with the
//! same operations in the same order, both stores get the same bits. Whole numbers are exact up to 2^53.

mod level;
mod reading;
mod set;
mod windows;

use std::time::Duration;

pub use reading::{Figures, Reading};
pub use set::ExpiringSet;

use crate::CounterKey;

/// Forgives the rounding of fractions, such as ten refills of 0.1 that add up to just under 1.
const SLACK: f64 = 1e-9;
/// Debt stops growing here, where whole numbers are still exact.
const MAX_USED: f64 = 4e15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// TokenBucket and LeakyBucket.
    Level,
    Fixed,
    Sliding,
    /// A fixed window that ends at the first of these times that is still ahead.
    Calendar {
        ends: [f64; 3],
    },
    Log,
    Slots,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub shape: Shape,
    /// The most that can be in use at once.
    pub size: f64,
    /// How much is admitted in each window.
    pub limit: f64,
    pub window: f64,
}

/// Three numbers, as Redis stores or reports them. All zero is a counter that was never used.
///
/// | Shape | 0 | 1 | 2 |
/// |---|---|---|---|
/// | Level | used | when | the size that it was used against, and what a larger size has left aside |
/// | Fixed, Sliding, Calendar | this window's count | its end | the count of the window before |
/// | Log, Slots | used | when the last entry ends | when enough ends for the asker |
pub type State = [f64; 3];

/// Names the holder of a Concurrency slot: the start of its request id's digest.
pub type SlotId = [u8; 12];

/// What a check asks of one counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Op {
    pub key: CounterKey,
    pub quota: Quota,
    pub role: Role,
    /// The room that must be free. Usually the cost, but a look needs 1 and costs nothing.
    pub need: f64,
    /// Negative gives back.
    pub cost: f64,
    pub slot: Option<SlotId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Denies the whole check if it does not fit.
    Gate,
    /// Is charged if it fits and the check passes, and denies nothing: Warn and Shadow.
    Watch,
    /// Is charged whatever happens: reports and refunds.
    Force,
    /// Gives back a charge to the window that ends at `need`, and to no later one.
    Undo,
}

impl Op {
    pub(crate) fn new(key: CounterKey, quota: Quota, cost: i64, is_check: bool, is_enforced: bool) -> Self {
        let role = match (is_check, is_enforced) {
            (false, _) => Role::Force,
            (true, true) => Role::Gate,
            (true, false) => Role::Watch,
        };
        Self { key, quota, role, need: cost.max(1) as f64, cost: cost as f64, slot: None }
    }

    /// Charges this much, whatever the counter holds.
    pub fn forced(key: CounterKey, quota: Quota, cost: f64) -> Self {
        Self { key, quota, role: Role::Force, need: 1.0, cost, slot: None }
    }

    /// Gives back what this op charged.
    pub fn reversed(&self) -> Self {
        Self { slot: self.slot, ..Self::forced(self.key, self.quota, -self.cost) }
    }

    /// Gives back what this op charged when it read this, unless that was in a window that has ended since.
    pub fn undone(&self, reading: &Reading) -> Self {
        match self.quota.shape {
            Shape::Level | Shape::Log | Shape::Slots => self.reversed(),
            _ => Self { role: Role::Undo, need: reading.state[1], ..self.reversed() },
        }
    }

    /// What this op finds in a stored level or window, before anything is charged.
    pub fn meet(&self, stored: State, now: f64) -> Reading {
        let state = self.quota.advance(stored, now);
        let fits = if self.role == Role::Undo { state[1] == self.need } else { self.fits(self.quota.used(state, now)) };
        Reading { fits, state, now }
    }

    /// Keeps the part of a LeakyBucket's queue that lies past the caller's deadline out of reach.
    pub(crate) fn limit_wait(&mut self, deadline: Duration) {
        let reachable = deadline.as_micros() as f64 * self.quota.limit / self.quota.window;
        self.need = self.need.max(self.quota.size - reachable);
    }

    pub fn fits(&self, used: f64) -> bool {
        self.role == Role::Force || used + self.need <= self.quota.size + SLACK
    }

    pub fn denies(&self, reading: &Reading) -> bool {
        self.role == Role::Gate && !reading.fits
    }

    /// Whether it is charged, given that it `fits` or not, and that every gate of its check passed or not.
    pub fn commits(&self, fits: bool, gates_passed: bool) -> bool {
        self.cost != 0.0 && fits && (gates_passed || self.role == Role::Force)
    }
}

/// All or nothing: charges the levels and windows among these readings if every gate fits, and returns whether
/// each did. A set is charged by its store.
pub fn settle_states(ops: &[Op], readings: &mut [Reading], others_passed: bool) -> bool {
    let gates_passed = others_passed && !ops.iter().zip(&*readings).any(|(op, reading)| op.denies(reading));
    for (op, reading) in ops.iter().zip(readings) {
        if op.commits(reading.fits, gates_passed) && !op.quota.is_set() {
            reading.state = op.quota.charge(reading.state, op.cost);
        }
    }
    gates_passed
}

impl Quota {
    /// Whether its state is an `ExpiringSet`, of which a `State` is only a summary.
    pub fn is_set(&self) -> bool {
        matches!(self.shape, Shape::Log | Shape::Slots)
    }

    /// Brings a stored state up to `now`.
    pub fn advance(&self, state: State, now: f64) -> State {
        match self.shape {
            Shape::Level => level::advance(self, state, now),
            Shape::Fixed | Shape::Sliding | Shape::Calendar { .. } => windows::advance(self, state, now),
            Shape::Log | Shape::Slots => state,
        }
    }

    /// How much of `size` an advanced state takes up.
    pub fn used(&self, state: State, now: f64) -> f64 {
        if self.shape == Shape::Sliding { windows::weighted(self, state, now) } else { state[0] }
    }

    /// Adds to an advanced level or window. A refund stops at zero.
    pub fn charge(&self, [used, time, third]: State, cost: f64) -> State {
        let sum = used + cost;
        let third = match self.shape {
            // What was charged just before a sliding window turned is refunded from the window before.
            Shape::Sliding if sum < 0.0 => (third + sum).max(0.0),
            Shape::Level if sum < 0.0 => level::refund_aside(third, -sum),
            _ => third,
        };
        [sum.clamp(0.0, MAX_USED), time, third]
    }

    /// When an advanced state holds nothing any more, and may be forgotten.
    pub fn whole_at(&self, state: State, now: f64) -> f64 {
        match self.shape {
            Shape::Log | Shape::Slots => state[1].max(now),
            _ => self.used_falls_to(0.0, state, now),
        }
    }

    /// When an advanced state, left alone, takes up no more than `target`. A set knows that only for its asker.
    fn used_falls_to(&self, target: f64, state: State, now: f64) -> f64 {
        match self.shape {
            _ if self.used(state, now) <= target => now,
            Shape::Level => level::falls_to(self, target, state),
            Shape::Fixed | Shape::Calendar { .. } => state[1],
            Shape::Sliding => windows::slides_to(self, target, state),
            Shape::Log | Shape::Slots => state[2],
        }
    }
}
