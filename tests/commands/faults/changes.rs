//! Changes to rules and overrides, and a ledger of those that were acknowledged.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use serde_json::{Value, json};
use weir_tests::manifests::{manifest, rule};
use weir_tests::poll::DEADLINE;
use weir_tests::{Limiter, eventually, eventually_eq, eventually_some};

use crate::system::System;

const BASE_LIMIT: u64 = 100;
/// During a fault, a change that takes longer counts as not acknowledged.
const BRIEF_PATIENCE: Duration = Duration::from_secs(1);
const MOST_OF_A_KIND: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Rule,
    OverrideResource,
    AdminOverride,
}

struct Record {
    kind: Kind,
    /// `None` once it is deleted.
    limit: Option<u64>,
}

/// A change whose fate is unknown takes its object off the ledger, and its name is not used again.
pub struct Changes {
    ledger: BTreeMap<String, Record>,
    random: Rng,
    named: u64,
    patience: Duration,
}

pub fn overridable_rule() -> Value {
    limit_rule("overridable", BASE_LIMIT)
}

fn limit_rule(name: &str, limit: u64) -> Value {
    rule(
        name,
        json!({"match": {"probe": name}, "key": ["customer"], "algorithm": "FixedWindow", "limit": limit, "window": "1m"}),
    )
}

impl Changes {
    pub fn new(seed: u64) -> Self {
        Self { ledger: BTreeMap::new(), random: Rng::with_seed(seed), named: 0, patience: BRIEF_PATIENCE }
    }

    /// Tries one change through Kubernetes and one through the admin API. Either may be down.
    pub async fn make_some(&mut self, system: &System) {
        self.patience = BRIEF_PATIENCE;
        let kind = if self.random.bool() { Kind::Rule } else { Kind::OverrideResource };
        let existing: Vec<_> =
            self.ledger.iter().filter(|(_, record)| record.kind == kind && record.limit.is_some()).collect();
        let crowded = existing.len() >= MOST_OF_A_KIND;
        let old = self.random.choice(existing).map(|(name, _)| name.clone());
        match (self.random.u8(..3), old) {
            (choice, Some(name)) if choice == 0 || crowded => self.delete(system, kind, name),
            (1, Some(name)) => drop(self.put(system, kind, name).await),
            _ => drop(self.create(system, kind).await),
        }
        self.create(system, Kind::AdminOverride).await;
    }

    /// Insists on a change by each way in, and waits until both are enforced.
    pub async fn send_one_of_each(&mut self, system: &System) {
        self.patience = DEADLINE;
        let mut names = Vec::new();
        for (kind, what) in
            [(Kind::AdminOverride, "the admin API takes an override"), (Kind::Rule, "the API server takes a rule")]
        {
            names.push(eventually_some(what, async || self.create(system, kind).await).await);
        }
        self.wait_until_enforced(system, &names).await;
    }

    pub async fn assert_none_lost(&self, system: &System) {
        self.wait_until_enforced(system, &self.ledger.keys().cloned().collect::<Vec<_>>()).await;
        eventually("every limiter has Postgres's revision", async || {
            let revision: f64 = system.postgres.query("select revision from state").parse().unwrap();
            let scrapes = join_all(system.limiters.iter().map(Limiter::metrics)).await;
            scrapes.iter().all(|metrics| metrics.sum("weir_rules_revision", &[]) == revision)
        })
        .await;
        let audited = system.postgres.query("select name from audit union select customer from audit");
        for (name, _) in self.ledger.iter().filter(|(_, record)| record.limit.is_some()) {
            assert!(audited.lines().any(|line| line == name), "the audit log has no row for {name}");
        }
    }

    async fn wait_until_enforced(&self, system: &System, names: &[String]) {
        for limiter in &system.limiters {
            let what = format!("{} enforces the acknowledged changes", limiter.url);
            eventually_eq(&what, Vec::<String>::new(), async || {
                let differences = names.iter().map(|name| self.ledger[name].difference(name, limiter));
                join_all(differences).await.into_iter().flatten().collect::<Vec<_>>()
            })
            .await;
        }
    }

    /// Returns the name, if the change was acknowledged.
    async fn create(&mut self, system: &System, kind: Kind) -> Option<String> {
        self.named += 1;
        let name = format!("change-{}", self.named);
        self.put(system, kind, name.clone()).await.then_some(name)
    }

    async fn put(&mut self, system: &System, kind: Kind, name: String) -> bool {
        let multiplier = self.random.u64(2..10);
        let grant = json!({"customer": name, "multiplier": multiplier, "rules": ["overridable"], "permanent": true, "reason": "Fault run"});
        let apply = |manifest: Value| {
            self.kubectl(system, &["apply", "--validate=false", "--filename=-"], &manifest.to_string())
        };
        let acknowledged = match kind {
            Kind::Rule => apply(limit_rule(&name, BASE_LIMIT * multiplier)),
            Kind::OverrideResource => apply(manifest("CustomerOverride", &name, grant)),
            Kind::AdminOverride => {
                let request = system.admin_request("/api/v1/overrides").json(&grant).timeout(self.patience);
                request.send().await.is_ok_and(|answer| answer.status().is_success())
            }
        };
        self.note(name, acknowledged.then_some(Record { kind, limit: Some(BASE_LIMIT * multiplier) }));
        acknowledged
    }

    fn delete(&mut self, system: &System, kind: Kind, name: String) {
        let resource = if kind == Kind::Rule { "ratelimitrule" } else { "customeroverride" };
        let acknowledged = self.kubectl(system, &["delete", "--wait=false", resource, &name], "");
        self.note(name, acknowledged.then_some(Record { kind, limit: None }));
    }

    fn kubectl(&self, system: &System, arguments: &[&str], input: &str) -> bool {
        let timeout = format!("--request-timeout={:?}", self.patience);
        system.kubernetes.try_kubectl(&[arguments, &[&timeout]].concat(), input).is_ok()
    }

    fn note(&mut self, name: String, record: Option<Record>) {
        match record {
            Some(record) => self.ledger.insert(name, record),
            None => self.ledger.remove(&name),
        };
    }
}

impl Record {
    /// How the limiter departs from this record, if it does.
    async fn difference(&self, name: &str, limiter: &Limiter) -> Option<String> {
        let (probe, expected) = match self.kind {
            Kind::Rule => (name, self.limit),
            _ => ("overridable", self.limit.or(Some(BASE_LIMIT))),
        };
        let look = json!({"attributes": {"probe": probe, "customer": name}, "cost": 0});
        let found = limiter.post("/v1/check", look).await.body["limit"].as_u64();
        (found != expected).then(|| format!("{name} has the limit {found:?}, not {expected:?}"))
    }
}
