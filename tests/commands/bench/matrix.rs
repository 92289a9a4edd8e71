//! Measurements without a target, which show where the next gap is.

use std::time::Duration;

use serde_json::{Value, json};
use weir_tests::markdown::{print_header, print_row};

use crate::Settings;
use crate::arm::{Arm, Figures, Runs, Store, alternate};
use crate::report::{count, failures, latency, rate};
use crate::traffic::{Interface, Traffic};
use crate::workload::{roomy, rule, two_rules, with};

const ALGORITHMS: [&str; 6] =
    ["TokenBucket", "LeakyBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"];

const COLUMNS: [(&str, Interface, Store); 5] = [
    ("RateLimitService", Interface::RateLimit, Store::Redis),
    ("ext_authz", Interface::ExtAuthz, Store::Redis),
    ("`/v1/check`", Interface::Json, Store::Redis),
    ("Forward auth", Interface::ForwardAuth, Store::Redis),
    ("RateLimitService, in memory", Interface::RateLimit, Store::Memory),
];

pub async fn print_algorithms(settings: &Settings) {
    print_header(&[&["One rule of", "Keys"][..], &COLUMNS.map(|(title, ..)| title)].concat());
    for algorithm in ALGORITHMS {
        for keys in [1_000, 1_000_000] {
            let mut cells = vec![algorithm.to_owned(), count(keys as f64)];
            for (_, interface, store) in COLUMNS {
                if algorithm == "Concurrency" && matches!(interface, Interface::ExtAuthz | Interface::ForwardAuth) {
                    cells.push("does not apply".into());
                    continue;
                }
                let traffic = Traffic::over_keys(keys).through(interface);
                let arm = Arm::weir(settings, store, &[rule("only", roomy(algorithm))], traffic).await;
                cells.push(rate(&alternate(settings, &[&arm]).await[0]));
            }
            print_row(&cells);
        }
    }
}

pub async fn print_shapes(settings: &Settings) {
    print_header(&["Shape", "Checks", "Weir CPU a check", "Redis CPU a check", "p50", "p99", "Worst", "Weir's memory"]);
    for (shape, rules, traffic) in shapes() {
        let arm = Arm::weir(settings, Store::Redis, &rules, traffic).await;
        let runs = &alternate(settings, &[&arm]).await[0];
        print_row(&[
            shape.to_owned(),
            rate(runs),
            format!("{:.1} µs", runs.server_cpu()),
            format!("{:.1} µs", runs.redis_cpu()),
            latency(runs.median(|run| run.p50_micros)),
            latency(runs.median(|run| run.p99_micros)),
            latency(runs.median(|run| run.worst_micros)),
            format!("{} MiB", arm.limiters[0].process.memory() >> 20),
        ]);
    }
    print_overload(settings).await;
}

fn shapes() -> Vec<(&'static str, Vec<Value>, Traffic)> {
    let standard = Traffic::default;
    let keyed = |key: &str| rule(&key.replace('_', "-"), with(roomy("TokenBucket"), json!({"key": [key]})));
    let regex = |n: usize| {
        let expression =
            json!({"key": "agent", "operator": "Regex", "values": [format!("^client-{n}/[0-9]+\\.[0-9]+$")]});
        rule(&format!("agent-{n}"), with(roomy("TokenBucket"), json!({"matchExpressions": [expression]})))
    };
    vec![
        ("The standard workload", two_rules(), standard()),
        (
            "Five rules a check",
            [two_rules(), ["customer", "user", "global"].map(keyed).into()].concat(),
            standard().with_attribute("customer", "c{n}").with_attribute("user", "u{n}"),
        ),
        ("Keys of 1 KB", two_rules(), standard().with_attribute("api_key", &format!("{}{{n}}", "k".repeat(1_000)))),
        (
            "10 regex rules, one of which matches",
            (0..10).map(regex).collect(),
            standard().with_attribute("agent", "client-7/1.2"),
        ),
        (
            "100 regex rules, one of which matches",
            (0..100).map(regex).collect(),
            standard().with_attribute("agent", "client-7/1.2"),
        ),
        ("One check in flight", two_rules(), Traffic { connections: 1, in_flight: 1, ..standard() }),
        (
            "1,000 connections, one check in flight on each",
            two_rules(),
            Traffic { connections: 1_000, in_flight: 1, ..standard() },
        ),
        ("Past saturation: 50,000 checks in flight", two_rules(), overload(standard())),
    ]
}

fn overload(traffic: Traffic) -> Traffic {
    Traffic { connections: 500, in_flight: 100, ..traffic }
}

async fn print_overload(settings: &Settings) {
    const KEYS: u64 = 1_000;
    const LIMIT: u64 = 50;
    let rules = [rule("yearly", json!({"algorithm": "TokenBucket", "limit": LIMIT, "window": "365d"}))];
    let arm = Arm::weir(settings, Store::Redis, &rules, overload(Traffic::over_keys(KEYS))).await;
    let runs = Runs(vec![arm.run(settings.duration().max(Duration::from_secs(2))).await]);
    println!(
        "\nPast saturation, with limits that add up to {}: {} of {} checks passed{}.",
        count((KEYS * LIMIT) as f64),
        count(runs.total(|run| run.allowed)),
        count(runs.total(Figures::answered)),
        failures(&runs)
    );
}
