//! What Weir asks of Redis.

use std::time::Duration;

use serde_json::json;
use weir_load::Keys;
use weir_tests::{Redis, eventually};

use crate::Settings;
use crate::arm::{Arm, Figures, Runs, Store};
use crate::report::{Line, count, percent, rate};
use crate::traffic::Traffic;
use crate::workload::rule;

const BLOCKED_KEYS: u64 = 100;

pub async fn redis_memory(settings: &Settings) -> Vec<Line> {
    // One check a key leaves a counter that lasts for hours.
    let rules = [rule("daily", json!({"algorithm": "TokenBucket", "limit": 10, "window": "1d"}))];
    let traffic = Traffic { keys: Keys::Sequential, max_checks: settings.counters, ..Traffic::default() };
    let arm = Arm::weir(settings, Store::Redis, &rules, traffic).await;
    let redis = &arm.shards[0];

    let before = number(redis, "used_memory").await;
    arm.run(Duration::from_secs(3600)).await;
    // An idle Redis moves a millisecond's worth of its table at each tick.
    redis.query::<()>(&["CONFIG", "SET", "hz", "500"]).await;
    eventually("Redis has resized its tables", async || {
        number(redis, "mem_overhead_db_hashtable_rehashing").await == 0.0
    })
    .await;
    let counters: f64 = redis.query(&["DBSIZE"]).await;
    let bytes = (number(redis, "used_memory").await - before) / counters;
    vec![Line {
        measure: "Redis memory",
        target: "At most 120 bytes a counter, at 10 million counters",
        measured: format!("{bytes:.1} bytes at {} counters", count(counters)),
        met: (settings.counters >= 10_000_000).then_some(bytes <= 120.0),
    }]
}

pub async fn flood(settings: &Settings) -> Vec<Line> {
    let rules = [rule("hourly", json!({"algorithm": "TokenBucket", "limit": 10, "window": "1h"}))];
    let arm = Arm::weir(settings, Store::Redis, &rules, Traffic::over_keys(BLOCKED_KEYS)).await;
    arm.run(Duration::from_secs(1)).await;

    let before = keys_read(&arm.shards[0]).await;
    let runs = Runs(vec![arm.run(settings.duration()).await]);
    let without_redis = 1.0 - (keys_read(&arm.shards[0]).await - before) / runs.total(Figures::answered);
    vec![Line {
        measure: "A flood from blocked keys",
        target: "At least 99% answered without Redis",
        measured: format!("{} of {}, from {BLOCKED_KEYS} keys", percent(without_redis), rate(&runs)),
        met: Some(without_redis >= 0.99 && runs.total(Figures::failures) == 0.0),
    }]
}

/// With one rule, this counts the checks that reached Redis, but those of one key in one batch count once.
async fn keys_read(redis: &Redis) -> f64 {
    number(redis, "keyspace_hits").await + number(redis, "keyspace_misses").await
}

async fn number(redis: &Redis, field: &str) -> f64 {
    redis.info(field).await.unwrap_or_else(|| panic!("INFO has no {field}")).parse().unwrap()
}
