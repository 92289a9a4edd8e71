//! Many rules, and many shards.

use serde_json::{Value, json};
use weir_tests::manifests::manifest;

use crate::Settings;
use crate::arm::{Arm, Store, alternate};
use crate::report::{Line, percent, rate};
use crate::traffic::Traffic;
use crate::workload::{KEYS, roomy, rule, two_rules, with};

const RULES: usize = 10_000;

pub async fn many_rules(settings: &Settings) -> Vec<Line> {
    let traffic = Traffic::default().with_attribute("customer", "c{n}").with_attribute("route", "GET /items/7");
    let large = Arm::weir(settings, Store::Redis, &large_rule_set(), traffic.clone()).await;
    let small = Arm::weir(settings, Store::Redis, &two_rules(), traffic).await;
    let runs = alternate(settings, &[&large, &small]).await;
    let share = runs[0].rate() / runs[1].rate();
    vec![Line {
        measure: "10,000 rules and 100,000 overrides",
        target: "At least 90% of the rate with two rules",
        measured: format!("{}, against {}: {}", rate(&runs[0]), rate(&runs[1]), percent(share)),
        met: Some(share >= 0.9),
    }]
}

/// The two standard rules among others for other plans and routes, and an override for every customer that calls.
pub fn large_rule_set() -> Vec<Value> {
    let mut manifests = two_rules();
    manifests.extend((manifests.len()..RULES).map(|n| {
        let condition = if n % 2 == 0 {
            json!({"plan": format!("plan-{n}")})
        } else {
            json!({"route": format!("GET /service-{n}/{{id}}")})
        };
        rule(&format!("other-{n}"), with(roomy("TokenBucket"), json!({"match": condition})))
    }));
    manifests.extend((0..KEYS).map(|n| {
        let spec = json!({"customer": format!("c{n:08}"), "multiplier": 2, "permanent": true, "reason": "Benchmark"});
        manifest("CustomerOverride", &format!("customer-{n}"), spec)
    }));
    manifests
}

pub async fn cluster(settings: &Settings) -> Vec<Line> {
    let cluster = Arm::weir(settings, Store::Cluster, &two_rules(), Traffic::default()).await;
    let standalone = Arm::weir(settings, Store::Redis, &two_rules(), Traffic::default()).await;
    let runs = alternate(settings, &[&cluster, &standalone]).await;
    let spread = runs[0].median(|run| {
        let shards = run.shard_cpu_micros.iter().copied();
        shards.clone().fold(0.0, f64::max) / shards.fold(f64::INFINITY, f64::min) - 1.0
    });
    let [sharded, single] = [&runs[0], &runs[1]].map(|runs| runs.redis_cpu());
    vec![Line {
        measure: "Redis Cluster, three shards",
        target: "Redis CPU a check at most twice standalone's; shards within 20% of each other",
        measured: format!("{sharded:.1} µs, against {single:.1} µs; within {}; {}", percent(spread), rate(&runs[0])),
        met: Some(sharded <= 2.0 * single && spread <= 0.2),
    }]
}
