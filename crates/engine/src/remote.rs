//! Settles a check whose counters are in Redis: from the blocked cache, a lease or a share where it can, from Redis
//! otherwise, and by each rule's `failMode` where Redis fails.

use futures::future::join_all;
use smallvec::SmallVec;
use weir_core::{Accuracy, Check, Decision, FailMode, Mode, Op, Outcome, Reading, Role, Verdict};

use crate::accuracy::Leases;
use crate::engine::Shared;
use crate::redis::{Failure, RedisStore};
use crate::stores::Stores;

/// Where an outcome was charged while another could still deny the check.
#[derive(Clone, Copy)]
enum Charged {
    Redis,
    Lease,
    Share,
}

pub(crate) struct Settlement<'a> {
    shared: &'a Shared,
    stores: &'a Stores,
    decision: &'a mut Decision,
    /// The pod's clock.
    now: f64,
    /// A time that replaces Redis's clock.
    at: Option<f64>,
    charged: SmallVec<[(u32, Charged); 4]>,
}

/// Indexes into the decision's outcomes.
type Group = SmallVec<[u32; 4]>;

impl<'a> Settlement<'a> {
    pub fn new(shared: &'a Shared, stores: &'a Stores, decision: &'a mut Decision, now: f64, at: Option<f64>) -> Self {
        Self { shared, stores, decision, now, at, charged: SmallVec::new() }
    }

    pub async fn run(mut self, check: &Check<'_>) {
        let is_look = check.parts.iter().all(|part| part.cost == 0);
        if !check.detail && !is_look {
            self.repeat_denials();
        }
        if self.at.is_none()
            && !is_look
            && self.decision.pending().any(|outcome| outcome.rule.accuracy() != Accuracy::Exact)
        {
            Box::pin(self.settle_inexact()).await;
        }
        let mut group = self.unasked();
        group.retain(|&mut index| {
            let has_store = self.stores.of(&self.outcome(index).rule).is_some();
            if !has_store {
                self.degrade(index);
            }
            has_store
        });
        let lane = |&index: &u32| self.stores.lane_of(self.outcome(index));
        if group.iter().any(|index| lane(index) != lane(&group[0])) {
            Box::pin(self.ask_lanes(group)).await;
        } else if !group.is_empty() {
            let answer = self.store(group[0]).settle(self.ops(&group), self.at).await;
            if !self.take_answer(&group, answer) {
                Box::pin(self.ask_one_by_one(group)).await;
            }
        }
        if self.decision.outcomes.iter().any(|outcome| outcome.degraded.is_some()) {
            let now = self.store_time();
            self.shared.memory.settle_pending(self.decision, now);
        }
        if !self.charged.is_empty() && !self.decision.allowed() {
            Box::pin(self.give_back()).await;
        }
        self.tell_other_regions();
    }

    fn tell_other_regions(&self) {
        for outcome in
            self.decision.outcomes.iter().filter(|outcome| outcome.rule.is_synced() && outcome.degraded.is_none())
        {
            if let Verdict::Counted(reading) = &outcome.verdict
                && outcome.op.commits(reading.fits, self.decision.allowed())
            {
                self.shared.unwritten.add(&outcome.op, reading);
            }
        }
    }

    /// Redis's clock, as well as the pod knows it.
    fn store_time(&self) -> f64 {
        self.at.unwrap_or_else(|| self.shared.clock.store_time(self.now))
    }

    fn repeat_denials(&mut self) {
        let (now, memory) = (self.store_time(), &self.shared.memory);
        let (mut known, mut has_other_gates) = (SmallVec::<[_; 2]>::new(), false);
        for outcome in self.decision.pending().filter(|outcome| outcome.op.role == Role::Gate) {
            match memory.blocked(&outcome.op, now) {
                Some(reading) => known.push((outcome, reading)),
                None => has_other_gates = true,
            }
        }
        // Another gate may have a longer wait, which only Redis knows.
        if known.first().is_none_or(|(outcome, _)| has_other_gates && memory.may_ask_again(&outcome.op.key, now)) {
            return;
        }
        known.into_iter().for_each(|(outcome, reading)| outcome.verdict = Verdict::Counted(reading));
        self.decision.cancel_if_denied();
    }

    async fn settle_inexact(&mut self) {
        for index in self.unasked() {
            let Outcome { op, rule, degraded: None, .. } = self.outcome(index) else { continue };
            let (op, accuracy, Shared { leases, shares, memory, .. }) = (*op, rule.accuracy(), self.shared);
            let (result, place) = match accuracy {
                _ if op.role == Role::Force => continue,
                Accuracy::Leased if Leases::suit(&op) => (leases.take(&op, &self.stores.local).await, Charged::Lease),
                Accuracy::Approximate if self.stores.local.is_available(&op.key) => {
                    let Some(reading) = shares.take(&op, memory, self.store_time()) else { continue };
                    (Ok(reading), Charged::Share)
                }
                _ => continue,
            };
            match result {
                Ok(reading) => self.record(index, reading, true, place),
                Err(Failure::Timeout) => self.degrade_lane_of(index),
                Err(_) => self.degrade(index),
            }
        }
        self.decision.cancel_if_denied();
    }

    /// Across Cluster slots or regions, each is charged for itself. That may deny early for one round trip, and never admits more.
    async fn ask_lanes(&mut self, mut all: Group) {
        let lane = |&index: &u32| self.stores.lane_of(self.outcome(index));
        all.sort_by_key(lane);
        let groups: Vec<Group> = all.chunk_by(|a, b| lane(a) == lane(b)).map(Group::from).collect();
        let answers = join_all(groups.iter().map(|group| self.store(group[0]).settle(self.ops(group), self.at))).await;
        let refused = groups
            .into_iter()
            .zip(answers)
            .filter_map(|(group, answer)| (!self.take_answer(&group, answer)).then_some(group));
        let refused = refused.flatten().collect();
        self.ask_one_by_one(refused).await;
    }

    async fn ask_one_by_one(&mut self, group: Group) {
        let answers =
            join_all(group.iter().map(|&index| self.store(index).settle_one(self.outcome(index).op, self.at))).await;
        for (index, answer) in group.into_iter().zip(answers) {
            if !self.take_answer(&[index], answer.map(|reading| vec![reading])) {
                self.degrade(index);
            }
        }
    }

    /// Returns false if the keys must be asked one by one.
    fn take_answer(&mut self, group: &[u32], answer: Result<Vec<Reading>, Failure>) -> bool {
        match answer {
            Ok(readings) => {
                let gates_passed =
                    group.iter().zip(&readings).all(|(&index, reading)| !self.outcome(index).op.denies(reading));
                if self.at.is_none() && std::ptr::eq(self.store(group[0]), &self.stores.local) {
                    self.shared.clock.note(readings[0].now);
                }
                group
                    .iter()
                    .zip(readings)
                    .for_each(|(&index, reading)| self.record(index, reading, gates_passed, Charged::Redis));
            }
            Err(failure) if failure.wants_single_keys() => return false,
            Err(_) => group.iter().for_each(|&index| self.degrade(index)),
        }
        true
    }

    fn record(&mut self, index: u32, reading: Reading, gates_passed: bool, place: Charged) {
        let outcome = &mut self.decision.outcomes[index as usize];
        outcome.verdict = Verdict::Counted(reading);
        if !outcome.is_report() && outcome.op.commits(reading.fits, gates_passed) {
            self.charged.push((index, place));
        }
        match place {
            // A look must not wipe out what an Approximate rule has spent since its last sync.
            Charged::Redis if outcome.rule.accuracy() == Accuracy::Approximate && outcome.op.cost == 0.0 => {}
            Charged::Redis => {
                self.shared.memory.mirror(&outcome.op, &reading, outcome.rule.fail_mode() != FailMode::Local)
            }
            // A lease's denial is short, and is not for the blocked cache.
            Charged::Lease => self.shared.memory.mirror(&Op { role: Role::Watch, ..outcome.op }, &reading, false),
            Charged::Share => {}
        }
    }

    /// Leaves a Local outcome pending, for the counters in memory.
    fn degrade(&mut self, index: u32) {
        let outcome = &mut self.decision.outcomes[index as usize];
        let fail_mode = *outcome.degraded.insert(outcome.rule.fail_mode());
        outcome.verdict = match fail_mode {
            FailMode::Local => Verdict::Pending,
            FailMode::Closed if outcome.mode == Mode::Enforce && !outcome.is_report() => Verdict::FailedClosed,
            _ => Verdict::NotAsked,
        };
    }

    /// One timeout is all that a check waits for a silent Redis.
    fn degrade_lane_of(&mut self, silent: u32) {
        let (mut group, lane) = (self.unasked(), |index| self.stores.lane_of(self.outcome(index)));
        group.retain(|&mut index| lane(index) == lane(silent));
        group.into_iter().for_each(|index| self.degrade(index));
    }

    /// A denial charges no rule.
    async fn give_back(&mut self) {
        let (now, Shared { leases, shares, memory, .. }) = (self.store_time(), self.shared);
        for (index, place) in std::mem::take(&mut self.charged) {
            let store = self.store(index);
            let Outcome { op, verdict: Verdict::Counted(reading), .. } = &mut self.decision.outcomes[index as usize]
            else {
                continue;
            };
            match place {
                Charged::Lease if leases.give_back(op, reading).await => {}
                Charged::Share => shares.give_back(op, memory, now),
                // The answer need not wait for the refund.
                Charged::Lease | Charged::Redis => drop(tokio::spawn(store.settle_one(op.undone(reading), self.at))),
            }
            reading.state = op.quota.charge(reading.state, -op.cost);
            if matches!(place, Charged::Redis) {
                memory.mirror(op, reading, true);
            }
        }
    }

    fn unasked(&self) -> Group {
        let is_unasked = |outcome: &Outcome| matches!(outcome.verdict, Verdict::Pending) && outcome.degraded.is_none();
        (0..).zip(&self.decision.outcomes).filter(|(_, outcome)| is_unasked(outcome)).map(|(index, _)| index).collect()
    }

    fn outcome(&self, index: u32) -> &Outcome {
        &self.decision.outcomes[index as usize]
    }

    /// Outcomes that have no store are degraded before any is asked.
    fn store(&self, index: u32) -> &'a RedisStore {
        self.stores.of(&self.outcome(index).rule).unwrap_or(&self.stores.local)
    }

    fn ops(&self, group: &[u32]) -> Vec<Op> {
        group.iter().map(|&index| self.outcome(index).op).collect()
    }
}
