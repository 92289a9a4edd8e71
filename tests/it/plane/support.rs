use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use weir_bus::{Bus, Identity, Membership, Revision};
use weir_core::{Algorithm, AttributePolicy, RuleSet, RuleSpec};
use weir_store::{Actor, Draft, Kind, Store};
use weir_tests::{Kubernetes, eventually_eq};

/// Each rule's limit, by `domain/name`.
pub type Limits = BTreeMap<String, i64>;

/// Follows the rule set as a limiter does, and remembers every set that it was handed.
pub struct Follower {
    history: Arc<Mutex<Vec<(Revision, RuleSet)>>>,
    pub membership: Membership,
}

impl Follower {
    pub async fn join(nats_url: &str) -> Self {
        Self::on(&Bus::connect(nats_url, None).await.unwrap())
    }

    pub fn on(bus: &Bus) -> Self {
        let history = Arc::new(Mutex::new(Vec::new()));
        let record = history.clone();
        let enforce = move |set, revision: &Revision| record.lock().unwrap().push((revision.clone(), set));
        Self { history, membership: bus.join(Identity::new(None), AttributePolicy::default(), enforce, || None) }
    }

    pub fn latest(&self) -> Option<(Revision, RuleSet)> {
        self.history.lock().unwrap().last().cloned()
    }

    pub fn set(&self) -> RuleSet {
        self.latest().map(|(_, set)| set).unwrap_or_default()
    }

    pub fn limit(&self, domain: &str, name: &str) -> Option<i64> {
        self.set().rule(domain, name).map(|rule| rule.spec().limit)
    }

    /// Every set that it has enforced, without repeats.
    pub fn history(&self) -> Vec<Limits> {
        let mut sets: Vec<_> = self.history.lock().unwrap().iter().map(|(_, set)| limits_of(set)).collect();
        sets.dedup();
        sets
    }

    pub async fn reaches(&self, expected: &Limits) {
        let latest = async || self.latest().map(|(_, set)| limits_of(&set));
        eventually_eq("the follower has the rules", Some(expected.clone()), latest).await;
    }
}

fn limits_of(set: &RuleSet) -> Limits {
    set.rules().map(|rule| (format!("{}/{}", rule.domain(), rule.name()), rule.spec().limit)).collect()
}

/// Rules of the domain `default`.
pub fn limits(rules: &[(&str, i64)]) -> Limits {
    rules.iter().map(|(name, limit)| (format!("default/{name}"), *limit)).collect()
}

pub fn admin() -> Actor {
    Actor::Admin { name: "test".to_owned() }
}

pub fn draft(name: &str, limit: i64) -> Draft {
    Draft::new(Kind::Rule, name, name, &RuleSpec::new(Algorithm::TokenBucket, &["api_key"], limit, Some("1d"))).unwrap()
}

/// Writes rules straight to Postgres, as one revision.
pub async fn put(store: &Store, rules: &Limits) -> i64 {
    let drafts: Vec<_> = rules.iter().map(|(name, limit)| draft(name.trim_start_matches("default/"), *limit)).collect();
    let mut change = store.change(admin()).await.unwrap();
    change.put(&drafts).await.unwrap();
    change.commit().await.unwrap()
}

/// `base` with `changes` on top, where null removes a field.
pub fn with(mut base: Value, changes: Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    base
}

pub fn manifest(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn rule(namespace: &str, name: &str, changes: Value) -> Value {
    let spec =
        json!({"domain": namespace, "key": ["api_key"], "algorithm": "TokenBucket", "limit": 10, "window": "1d"});
    manifest("RateLimitRule", namespace, name, with(spec, changes))
}

pub fn customer_override(namespace: &str, name: &str, changes: Value) -> Value {
    let spec = json!({"domain": namespace, "customer": name, "multiplier": 10, "permanent": true, "reason": "Launch"});
    manifest("CustomerOverride", namespace, name, with(spec, changes))
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn list(items: &[Value]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}

/// Waits until `resource` (`rlr/name`) has a condition with this reason for its present generation, and returns the
/// status with that condition's message under `message`.
pub async fn status_when(cluster: &Kubernetes, namespace: &str, resource: &str, kind: &str, reason: &str) -> Value {
    let mut status = Value::Null;
    eventually_eq(&format!("{resource} in {namespace} is {kind}"), json!(reason), async || {
        let object = cluster.get(&["--namespace", namespace, resource]);
        let is_wanted = |condition: &&Value| {
            condition["type"] == kind && condition["observedGeneration"] == object["metadata"]["generation"]
        };
        let conditions = object["status"]["conditions"].as_array();
        let condition = conditions.and_then(|all| all.iter().find(is_wanted)).unwrap_or(&Value::Null);
        status = object["status"].clone();
        status["message"] = condition["message"].clone();
        condition["reason"].clone()
    })
    .await;
    status
}

pub async fn has_event(cluster: &Kubernetes, namespace: &str, name: &str, reason: &str) {
    let selector = format!("--field-selector=involvedObject.name={name},reason={reason}");
    let exists = async || cluster.get(&["--namespace", namespace, "events", &selector])["items"] != json!([]);
    weir_tests::eventually(&format!("{name} has the Event {reason}"), exists).await;
}

#[track_caller]
pub fn assert_says(status: &Value, expected: &str) {
    assert!(status["message"].as_str().unwrap().contains(expected), "{status} does not say {expected:?}");
}
