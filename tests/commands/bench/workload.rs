//! The rules that the benchmark loads.

use serde_json::{Value, json};
use weir_tests::manifests;

pub const KEYS: u64 = 100_000;

/// More than any run can spend, even on one key.
pub const PLENTY: u64 = 100_000_000;

/// Two rules that both apply to every check of the default traffic, and deny none.
pub fn two_rules() -> Vec<Value> {
    vec![rule("bucket", roomy("TokenBucket")), rule("hourly", roomy("SlidingWindowCounter"))]
}

/// Settings under which an algorithm denies nothing, if the checks are spread over 1,000 keys or more.
pub fn roomy(algorithm: &str) -> Value {
    match algorithm {
        // A slow refill keeps each counter stored between its checks, as a busy caller's is.
        "TokenBucket" => json!({"algorithm": algorithm, "limit": 1_000_000, "window": "365d", "burst": PLENTY}),
        "LeakyBucket" => json!({"algorithm": algorithm, "limit": PLENTY, "window": "1s", "maxDelay": "1s"}),
        "SlidingWindowLog" | "Concurrency" => json!({"algorithm": algorithm, "limit": 10_000, "window": "1s"}),
        _ => json!({"algorithm": algorithm, "limit": PLENTY, "window": "1h"}),
    }
}

/// A rule for each `api_key` of the plan `pro`, unless `spec` says otherwise.
pub fn rule(name: &str, spec: Value) -> Value {
    manifests::rule(name, with(json!({"match": {"plan": "pro"}, "key": ["api_key"]}), spec))
}

/// `object` with the fields of `more`.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
