//! Entries that each end at a time: the admissions of a log, or the slots of a Concurrency rule.

use std::collections::VecDeque;

use super::{MAX_USED, Op, Shape, SlotId, State};
use crate::MAX_SET_LIMIT;

#[derive(Clone, Debug, Default)]
pub struct ExpiringSet {
    /// By `end`.
    entries: VecDeque<Entry>,
    used: f64,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    end: f64,
    amount: f64,
    slot: Option<SlotId>,
}

impl ExpiringSet {
    /// Stands in for a set of which only the summary is known. Any report may free one of its slots.
    pub fn from_summary([used, end, _]: State) -> Self {
        Self { entries: (used > 0.0).then_some(Entry { end, amount: used, slot: None }).into_iter().collect(), used }
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Drops what has ended, and returns what is still in use.
    pub fn advance(&mut self, now: f64) -> f64 {
        while let Some(ended) = self.entries.pop_front_if(|entry| entry.end <= now) {
            self.used -= ended.amount;
        }
        self.used
    }

    pub fn charge(&mut self, op: &Op, now: f64) {
        match (op.cost > 0.0, op.quota.shape) {
            (true, _) => self.add(op, now),
            (false, Shape::Slots) => self.release(op.slot),
            (false, _) => self.refund(-op.cost),
        }
    }

    /// The summary for an op that did or did not fit.
    pub fn summary(&self, op: &Op, fits: bool) -> State {
        let excess = self.used - op.quota.size;
        let mut to_free = if fits { excess.max(0.0) + 1.0 } else { excess + op.need };
        let last_end = self.entries.back().map_or(0.0, |entry| entry.end);
        let enough = self.entries.iter().find(|entry| {
            to_free -= entry.amount;
            to_free <= 0.0
        });
        [self.used, last_end, enough.map_or(last_end, |entry| entry.end)]
    }

    fn add(&mut self, op: &Op, now: f64) {
        let end = self.entries.back().map_or(0.0, |last| last.end).max(now + op.quota.window);
        let amount = op.cost.min(MAX_USED - self.used);
        // Reports are never denied, so past the largest limit they join the newest entry and add no more.
        let joins = op.quota.shape == Shape::Log && self.used >= MAX_SET_LIMIT as f64;
        let joined = self.entries.pop_back_if(|_| joins).map_or(0.0, |last| last.amount);
        self.entries.push_back(Entry { end, amount: amount + joined, slot: op.slot });
        self.used += amount;
    }

    fn release(&mut self, slot: Option<SlotId>) {
        let held = self.entries.iter().position(|entry| entry.slot == slot);
        if let Some(index) = held.or(self.entries.front().is_some_and(|entry| entry.slot.is_none()).then_some(0)) {
            self.take(index, 1.0);
        }
    }

    fn refund(&mut self, mut amount: f64) {
        while amount > 0.0 && !self.entries.is_empty() {
            amount -= self.take(self.entries.len() - 1, amount);
        }
    }

    fn take(&mut self, index: usize, most: f64) -> f64 {
        let taken = self.entries[index].amount.min(most);
        self.entries[index].amount -= taken;
        self.used -= taken;
        if self.entries[index].amount == 0.0 {
            self.entries.remove(index);
        }
        taken
    }
}
