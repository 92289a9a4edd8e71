//! One round: break, change things meanwhile, mend, and check the promises.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use weir_tests::manifests::{self, rule};
use weir_tests::{Limiter, eventually};

use crate::changes::{self, Changes};
use crate::fault::{Action, Part};
use crate::plan::Round;
use crate::system::System;
use crate::traffic::{self, Tally, Traffic};

/// Enough that some lie on every shard.
const EXACT_KEYS: usize = 24;
/// Checks go on for this long after recovery, to catch a relapse.
const AFTERMATH: Duration = Duration::from_millis(300);

pub struct Trials {
    traffic: Traffic,
    changes: Changes,
    pub system: System,
}

impl Trials {
    pub async fn begin(system: System, seed: u64) -> Self {
        let rules = [&traffic::rules()[..], &[changes::overridable_rule(), exact_rule()]].concat();
        system.kubernetes.apply(&manifests::file(&rules));
        system.kubernetes.wait_until_ready(&["ratelimitrules", "--all"]);
        Self { traffic: Traffic::start(&system.limiters), changes: Changes::new(seed), system }
    }

    /// Returns what the traffic saw, and the time from the end of the faults until all was well.
    pub async fn run(&mut self, round: &Round) -> (Tally, Duration) {
        let Self { traffic, changes, system } = self;
        let stops_limiter = round.faults.iter().any(|fault| fault.part == Part::Limiter && fault.action != Action::Cut);
        system.counters.choose_victim().await;
        changes.make_some(system).await;

        let degraded_before = traffic.degraded();
        if stops_limiter {
            traffic.toggle_first_limiter();
        }
        for &fault in &round.faults {
            system.inflict(fault).await;
        }
        let end = Instant::now() + round.outage;
        if round.faults.iter().any(|fault| fault.part.holds_counters()) {
            eventually("the limiters notice the fault", async || traffic.degraded() > degraded_before).await;
        }
        while Instant::now() < end {
            changes.make_some(system).await;
            tokio::time::sleep(end.saturating_duration_since(Instant::now()).min(Duration::from_secs(1))).await;
        }
        system.mend(&round.faults).await;
        if stops_limiter {
            traffic.toggle_first_limiter();
        }

        let mended = Instant::now();
        changes.send_one_of_each(system).await;
        eventually("counting is exact", async || counts_exactly(&system.limiters).await).await;
        let recovery = mended.elapsed();

        changes.assert_none_lost(system).await;
        tokio::time::sleep(AFTERMATH).await;
        (self.checked_tally(), recovery)
    }

    /// What the traffic saw since the last call, all of which must be right.
    pub fn checked_tally(&self) -> Tally {
        let tally = self.traffic.take_tally();
        assert!(tally.checks > 0, "no check was answered");
        assert!(tally.wrong.is_empty(), "{} answers were wrong. The first: {}", tally.wrong.len(), tally.wrong[0]);
        tally
    }
}

fn exact_rule() -> Value {
    let spec = json!({"match": {"probe": "exact"}, "key": ["api_key"], "algorithm": "TokenBucket", "limit": 1, "window": "5m"});
    rule("exact", spec)
}

/// Whether, of one check of a new key through each limiter at once, exactly one passes.
async fn counts_exactly(limiters: &[Limiter]) -> bool {
    let one_key = async || {
        let attributes = json!({"probe": "exact", "api_key": fastrand::u128(..).to_string()});
        let answers = join_all(limiters.iter().map(|limiter| limiter.check(attributes.clone()))).await;
        answers.iter().all(|answer| !answer.degraded()) && answers.iter().filter(|answer| answer.allowed()).count() == 1
    };
    join_all((0..EXACT_KEYS).map(|_| one_key())).await.into_iter().all(|exact| exact)
}
