//! The admin API and usage, against real Postgres, NATS, Redis and limiters.

mod access;
mod customers;
mod overrides;
mod usage;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use weir_api::admin::{AdminError, CustomerQuery};
use weir_core::OverrideSpec;
use weir_tests::installation::{Flags, Installation};

/// Nothing refills while a test runs.
fn rules() -> Value {
    json!({
        "plan-free": {"match": {"plan": "free"}, "key": ["api_key"], "algorithm": "TokenBucket", "limit": 5, "window": "30d"},
        "plan-pro": {"match": {"plan": "pro"}, "key": ["api_key"], "algorithm": "TokenBucket", "limit": 10, "window": "30d"},
        "monthly": {"key": ["customer"], "algorithm": "FixedWindow", "limit": 100, "calendar": "Month"},
        "site": {"key": ["host"], "algorithm": "TokenBucket", "limit": 100, "window": "30d"},
        "sms": {"match": {"route": "POST /sms"}, "key": ["global"], "algorithm": "TokenBucket", "limit": 1, "window": "30d"},
    })
}

async fn start(limiters: usize) -> Installation {
    Installation::start(rules(), limiters, Flags::default()).await
}

fn in_days(days: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * days)
}

/// Ten times the limit for a week, with `changes` on top.
fn grant(customer: &str, changes: Value) -> OverrideSpec {
    let mut spec = json!({"customer": customer, "multiplier": 10, "expiresAt": in_days(7), "reason": "Launch"});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(spec).unwrap()
}

fn customer(name: &str) -> CustomerQuery {
    CustomerQuery { value: name.to_owned(), ..CustomerQuery::default() }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, AdminError>, status: u16, words: &str) {
    match result {
        Err(AdminError::Refused(problem)) if problem.status == status && problem.detail.contains(words) => {}
        other => panic!("expected {status} with {words:?}, found {other:?}"),
    }
}
