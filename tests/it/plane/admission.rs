//! The schema and CEL checks of `crds/`, against core's validator.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use weir_core::{AttributePolicy, Override, OverrideMeta, OverrideSource, Rule};
use weir_tests::Kubernetes;

use super::support::{customer_override, list, rule};

const SAMPLES_OF_EACH_KIND: usize = 60;

/// For each field, values at and around the edges of what the validator takes.
fn rule_fields() -> Value {
    json!({
        "description": ["", "é".repeat(1024)],
        "domain": ["A_b.c-9", "x".repeat(253)],
        "match": [{}, {"route": "GET /users/{id}", "plan": ""}, {"api_key": "k".repeat(5000)}],
        "matchExpressions": [
            [],
            [{"key": "a", "operator": "Exists"}, {"key": "a", "operator": "DoesNotExist", "values": []}],
            [{"key": "é", "operator": "In", "values": vec!["x"; 1024]}],
            vec![json!({"key": "client_ip", "operator": "NotInCidr", "values": ["10.0.0.0/8"]}); 64],
        ],
        "key": [["global"], ["a", "b"], (0..64).map(|index| format!("k{index}")).collect::<Vec<_>>()],
        "algorithm": ["LeakyBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"],
        "limit": [0, 10_000, 10_001, 1_000_000_000_000_000_i64],
        "window": [null, "1ms", "400d", "1h30m", "1 minute", "PT1M", "1.5h", "00:01:00", "1000µs"],
        "burst": [1, 1_000_000_000_000_000_i64],
        "maxDelay": ["0s", "1m"],
        "calendar": ["Day", "Month"],
        "timezone": ["America/New_York"],
        "resetDayFrom": ["day"],
        "costs": [{}, {"POST /a": 0, "/b/*": 1_000_000_000_000_000_i64}],
        "costFrom": ["tokens"],
        "adaptive": [{"query": "up", "target": 1e-7}, {"query": "up", "target": 5, "minPercent": 100}],
        "enforcePercent": [0, 100],
        "accuracy": ["Exact", "Leased", "Approximate"],
        "startsAt": ["2030-06-01T23:00:00Z", "2030-06-02T08:00:00+10:00", "2030-06-01 00:00Z", "0000-01-01T00:00:00Z"],
        "expiresAt": times(),
    })
}

fn override_fields() -> Value {
    json!({
        "customer": ["é", "x".repeat(2048), "k".repeat(5000)],
        "attribute": ["api_key", "client_ip"],
        "rules": [[], ["a", "a"], vec!["A_b.c"; 64]],
        "multiplier": [null, 1, 0.5, 1e-7, 1e18],
        "limit": [0, 1_000_000_000_000_000_i64],
        "burst": [1],
        "action": ["Exempt", "Block"],
        "permanent": [null, false],
        "startsAt": ["2030-06-01T23:00:00Z", "2030-06-01T23:59:60Z"],
        "expiresAt": times(),
        "reason": [" x ", "é".repeat(1024)],
    })
}

fn times() -> Value {
    json!([
        "2030-06-02T00:00:00Z",
        "2030-06-01T20:00:00-04:00",
        "2030-06-02t00:00:00.123456789z",
        "20300602T000000Z",
        "2030-06-02T02+02[Europe/Paris]",
        "9999-01-01T00:00:00Z"
    ])
}

fn is_valid(manifest: &Value) -> bool {
    let (spec, policy) = (manifest["spec"].clone(), AttributePolicy::default());
    if manifest["kind"] == "RateLimitRule" {
        return serde_json::from_value(spec).is_ok_and(|spec| Rule::new("a", spec, &policy).is_ok());
    }
    let (id, name, created_at) = Default::default();
    let meta = OverrideMeta { id, name, source: OverrideSource::Kubernetes, created_at };
    serde_json::from_value(spec).is_ok_and(|spec| Override::new(meta, spec, &policy).is_ok())
}

/// Valid manifests in which each listed value appears at least once.
fn samples(fields: &Value, make: fn(&str, &str, Value) -> Value) -> Vec<Value> {
    let mut random = StdRng::seed_from_u64(5);
    let fields = fields.as_object().unwrap();
    let values = fields.iter().flat_map(|(name, all)| all.as_array().unwrap().iter().map(move |value| (name, value)));
    let values: Vec<_> = values.collect();
    let pinned = values.iter().cycle().take(SAMPLES_OF_EACH_KIND.max(values.len()));
    let sample = |(index, (name, value)): (usize, &(&String, &Value))| {
        let attempt = |_| {
            let mut changes = json!({});
            for (other, all) in fields {
                if random.random_bool(0.3) {
                    changes[other] = all.as_array().unwrap().choose(&mut random).unwrap().clone();
                }
            }
            changes[name] = (*value).clone();
            make("default", &format!("sample-{index}"), changes)
        };
        (0..100_000).map(attempt).find(is_valid).unwrap_or_else(|| panic!("{name}: {value} is never valid"))
    };
    pinned.enumerate().map(sample).collect()
}

fn dry_run(cluster: &Kubernetes, manifests: &[Value]) -> Result<String, String> {
    cluster.try_kubectl(&["create", "--dry-run=server", "--filename=-"], &list(manifests))
}

pub fn the_api_server_takes_whatever_the_validator_takes(cluster: &Kubernetes) {
    let manifests = [samples(&rule_fields(), rule), samples(&override_fields(), customer_override)].concat();
    let created = dry_run(cluster, &manifests).unwrap_or_else(|complaint| panic!("{complaint}"));
    assert_eq!(created.lines().count(), manifests.len());
}

pub fn the_api_server_refuses_mistakes_and_names_the_field(cluster: &Kubernetes) {
    let rules = [
        (json!({"key": null}), "spec.key: Required"),
        (json!({"key": ["global", "a"]}), "use [global] alone"),
        (json!({"algorithm": "token_bucket"}), "spec.algorithm: Unsupported value"),
        (json!({"limit": -1}), "spec.limit: Invalid value: -1"),
        (json!({"window": "60"}), "give a number and a unit"),
        (json!({"window": null}), "is missing; give a duration"),
        (json!({"algorithm": "FixedWindow", "calendar": "Day"}), "conflicts with calendar"),
        (json!({"algorithm": "FixedWindow", "burst": 5}), "applies only to TokenBucket"),
        (json!({"algorithm": "SlidingWindowLog", "limit": 10_001}), "too large for SlidingWindowLog"),
        (json!({"match": {"tier": 2}}), "spec.match.tier"),
        (json!({"matchExpressions": [{"key": "a", "operator": "In"}]}), "needs at least one"),
        (json!({"macth": {"plan": "free"}}), "unknown field \"spec.macth\""),
        (json!({"expiresAt": "2030-06-02"}), "is not a time with an offset"),
        (json!({"startsAt": "2031-01-01T00:00:00Z", "expiresAt": "2030-01-01T00:00:00Z"}), "is not after startsAt"),
    ];
    let overrides = [
        (json!({"action": "Block"}), "set exactly one of"),
        (json!({"multiplier": 0}), "is not above 0"),
        (json!({"multiplier": null, "limit": 5}), "name the rules"),
        (json!({"permanent": null}), "or permanent: true"),
        (json!({"reason": " "}), "say why"),
    ];
    let rules = rules.map(|(changes, text)| (rule("default", "mistake", changes), text));
    let overrides = overrides.map(|(changes, text)| (customer_override("default", "mistake", changes), text));
    let (manifests, texts): (Vec<_>, Vec<_>) = rules.into_iter().chain(overrides).unzip();

    assert_eq!(manifests.iter().find(|manifest| is_valid(manifest)), None);
    let complaints = dry_run(cluster, &manifests).unwrap_err();
    assert!(!complaints.contains("created"), "{complaints}");
    for text in texts {
        assert!(complaints.contains(text), "{text:?} is not in:\n{complaints}");
    }
}
