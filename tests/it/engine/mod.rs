//! The engine through its Rust API, against each store.

mod accuracy;
mod behaviour;
mod concurrency;
mod failures;
mod properties;
mod regions;
mod topologies;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use weir_core::{
    AttributePolicy, Check, Decision, Figures, NamedKey, Override, OverrideMeta, OverrideSource, Phase, Rule, RuleSet,
};
use weir_engine::{Engine, EngineConfig};
use weir_tests::{Redis, RedisCluster};

const PATIENT: Duration = Duration::from_secs(30);

async fn shared_redis() -> String {
    static SERVER: OnceCell<Redis> = OnceCell::const_new();
    SERVER.get_or_init(Redis::start).await.url()
}

async fn shared_valkey() -> String {
    static SERVER: OnceCell<Redis> = OnceCell::const_new();
    SERVER.get_or_init(Redis::valkey).await.url()
}

async fn shared_cluster() -> String {
    static SERVER: OnceCell<RedisCluster> = OnceCell::const_new();
    SERVER.get_or_init(RedisCluster::start).await.url()
}

/// An engine with a domain of its own, so that tests can share a server, and a clock that the test moves.
#[derive(Clone)]
struct Pod {
    engine: Engine,
    domain: String,
    now: Timestamp,
}

impl Pod {
    async fn on(url: Option<&str>) -> Self {
        Self::with_timeout(url, PATIENT).await
    }

    async fn with_timeout(url: Option<&str>, redis_timeout: Duration) -> Self {
        Self::configured(EngineConfig {
            redis: url.map(|url| url.parse().unwrap()),
            redis_timeout,
            ..Default::default()
        })
        .await
    }

    async fn configured(config: EngineConfig) -> Self {
        let engine = Engine::new(config);
        engine.connect().await;
        Self { engine, domain: format!("d{}", rand::random::<u64>()), now: "2030-01-01T00:00:00Z".parse().unwrap() }
    }

    /// Another pod with the same rules.
    async fn peer(&self, url: &str) -> Self {
        let peer = Self::on(Some(url)).await;
        peer.engine.set_rules(self.engine.rules());
        Self { engine: peer.engine, ..self.clone() }
    }

    /// Keyed by `api_key` unless the spec says otherwise.
    fn rule(&self, name: &str, spec: Value) -> &Self {
        let spec = self.merged(json!({"key": ["api_key"]}), spec);
        let rule = Rule::new(name, serde_json::from_value(spec).unwrap(), &AttributePolicy::default()).unwrap();
        let mut editor = self.engine.rules().edit();
        editor.put_rule(rule);
        self.set(editor.finish())
    }

    /// For the customer `acme`.
    fn grant(&self, id: &str, spec: Value) -> &Self {
        let permanent = spec.get("expiresAt").is_none();
        let spec = self.merged(json!({"customer": "acme", "reason": "Launch", "permanent": permanent}), spec);
        let meta = OverrideMeta { id: id.into(), name: id.into(), source: OverrideSource::File, created_at: self.now };
        let mut editor = self.engine.rules().edit();
        editor.put_override(
            Override::new(meta, serde_json::from_value(spec).unwrap(), &AttributePolicy::default()).unwrap(),
        );
        self.set(editor.finish())
    }

    fn set(&self, rules: RuleSet) -> &Self {
        self.engine.set_rules(rules);
        self
    }

    fn merged(&self, mut defaults: Value, spec: Value) -> Value {
        defaults["domain"] = json!(self.domain);
        defaults.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        defaults
    }

    fn wait(&mut self, duration: &str) {
        self.now += duration.parse::<SignedDuration>().unwrap();
    }

    /// `attributes` is like `api_key=k,customer=acme`.
    fn ask<'a>(&self, attributes: &'a str) -> Check<'a> {
        let pairs = attributes.split(',').filter_map(|pair| pair.split_once('='));
        Check::new(pairs.collect()).in_domains(self.domain.clone())
    }

    fn report<'a>(&self, attributes: &'a str) -> Check<'a> {
        self.ask(attributes).with_phase(Phase::Report)
    }

    fn named<'a>(&self, rule: &'a str, key: &'a str) -> Check<'a> {
        Check { keys: vec![NamedKey { rule: rule.into(), values: vec![key.as_bytes().into()] }], ..self.ask("") }
    }

    /// At the test's time.
    async fn decide(&self, check: Check<'_>) -> Decision {
        let decision = self.engine.check_at(&check, self.now).await.unwrap();
        assert!(!decision.degraded());
        decision
    }

    /// At the real time.
    async fn live(&self, attributes: &str) -> Decision {
        self.engine.check(&self.ask(attributes)).await.unwrap()
    }

    async fn check(&self, attributes: &str) -> Decision {
        self.decide(self.ask(attributes)).await
    }

    /// How many of these checks, sent one after another, pass.
    async fn passes(&self, count: usize, attributes: &str) -> usize {
        let mut passed = 0;
        for _ in 0..count {
            passed += usize::from(self.check(attributes).await.allowed());
        }
        passed
    }

    /// What a look finds left on one rule.
    async fn left(&self, rule: &str, attributes: &str) -> u64 {
        let look = self.decide(self.ask(attributes).with_cost(0)).await;
        look.outcomes.iter().find(|outcome| outcome.rule.name() == rule).unwrap().figures().unwrap().remaining
    }
}

fn limit(algorithm: &str, limit: u64, window: &str) -> Value {
    json!({"algorithm": algorithm, "limit": limit, "window": window})
}

fn with(mut spec: Value, more: Value) -> Value {
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

fn figures(decision: &Decision) -> Figures {
    decision.summary().unwrap().1
}

/// Limit, remaining, reset and retry-after.
fn told(decision: &Decision) -> (u64, u64, u64, Option<u64>) {
    let Figures { limit, remaining, reset_seconds, retry_after_seconds } = figures(decision);
    (limit, remaining, reset_seconds, retry_after_seconds)
}

/// Makes a test of each `async fn claim(pod: Pod)` for every store.
macro_rules! on_every_store {
    ($(async fn $claim:ident($pod:pat_param) $body:block)*) => {$(
        mod $claim {
            use super::*;
            use crate::engine::{shared_cluster, shared_redis, shared_valkey};

            async fn claim($pod: Pod) $body

            #[tokio::test]
            async fn memory() {
                claim(Pod::on(None).await).await;
            }

            #[tokio::test]
            async fn redis() {
                claim(Pod::on(Some(&shared_redis().await)).await).await;
            }

            #[tokio::test]
            async fn valkey() {
                claim(Pod::on(Some(&shared_valkey().await)).await).await;
            }

            #[tokio::test]
            async fn cluster() {
                claim(Pod::on(Some(&shared_cluster().await)).await).await;
            }
        }
    )*};
}
use on_every_store;
