//! The admin API on a large database, and what usage costs and keeps.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use weir_api::admin::routes::{self, Route};
use weir_load::Keys;
use weir_store::Kind;
use weir_tests::installation::{Flags, Installation, from_cluster, put};
use weir_tests::limiter::Answer;
use weir_tests::{Limiter, billing, median};

use crate::Settings;
use crate::arm::{Arm, Store, alternate};
use crate::report::{Line, count, latency, percent, rate};
use crate::traffic::Traffic;
use crate::workload::two_rules;

const OVERRIDES: i64 = 100_000;
const MILLION: usize = 1_000_000;
const TIMES: usize = 7;

pub async fn lists(settings: &Settings) -> Vec<Line> {
    settings.use_release_builds(&["weir-control"]);
    let plan = |name| json!({"match": {"plan": name}, "key": ["api_key"], "algorithm": "TokenBucket", "limit": 100, "window": "1m"});
    let monthly = json!({"key": ["customer"], "algorithm": "FixedWindow", "limit": 1_000_000, "calendar": "Month"});
    let rules = json!({"plan-free": plan("free"), "plan-pro": plan("pro"), "monthly": monthly});
    let weir = Installation::start(rules, 1, Flags::default()).await;
    let overrides = (0..OVERRIDES).map(|n| {
        let in_days = |days: i64| Timestamp::now() + SignedDuration::from_hours(24 * days);
        let (start, end) = if n % 1000 == 0 { (1, 2) } else { (-30, n % 60 - 10) };
        let spec = json!({"customer": format!("customer-{:05}", n % 10_000), "attribute": "customer", "domain": "default",
            "multiplier": 2, "startsAt": in_days(start), "expiresAt": in_days(end), "reason": "Benchmark"});
        from_cluster(Kind::Override, &format!("override-{n}"), &spec)
    });
    put(&weir.store, &overrides.collect::<Vec<_>>()).await;
    weir.rolled_out().await;
    weir.postgres.query(include_str!("admin.sql"));
    weir.postgres.query("analyze");

    let mut timings = Vec::new();
    for (route, input) in requests() {
        let mut micros = Vec::new();
        for _ in 0..TIMES {
            let request = weir.admin.request(route, &["default", "plan-free"]);
            let request = if route.method == "GET" { request.query(&input) } else { request.json(&input) };
            let start = Instant::now();
            let response = request.send().await.unwrap();
            let (status, body) = (response.status(), response.text().await.unwrap());
            micros.push(start.elapsed().as_micros() as f64);
            assert!(status == 200 && !body.contains(r#""items":[]"#), "{} {input}: {body}", route.path);
        }
        eprintln!("{:>10}  {} {input}", latency(median(micros.clone())), route.path);
        timings.push((median(micros), route.path));
    }
    let unknown = weir.admin.request(&routes::SEARCH_CUSTOMERS, &[]).json(&json!({"query": "nobody"}));
    assert_eq!(Answer::to(unknown).await.body["items"], json!([]));
    let (slowest, path) = timings.iter().copied().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let (requests, typical) = (timings.len(), median(timings.into_iter().map(|timing| timing.0).collect()));
    vec![Line {
        measure: "Admin lists and searches: 100,000 overrides, and 30 days of usage for 10,000 customers",
        target: "Each under 100 ms",
        measured: format!("{} for the slowest of {requests} (`{path}`); median {}", latency(slowest), latency(typical)),
        met: Some(slowest < 100_000.0),
    }]
}

fn requests() -> Vec<(&'static Route, Value)> {
    let (who, month_ago) = ("customer-04242", (Timestamp::now() - SignedDuration::from_hours(30 * 24)).to_string());
    let mut requests = vec![
        (&routes::LIST_OVERRIDES, json!({})),
        (&routes::LIST_OVERRIDES, json!({"customer": who})),
        (&routes::LIST_OVERRIDES, json!({"customer": "cust", "state": "active"})),
        (&routes::PREVIEW_OVERRIDE, json!({"customer": who, "multiplier": 10, "permanent": true, "reason": ""})),
        (&routes::LIST_DENIALS, json!({})),
        (&routes::LIST_DENIALS, json!({"value": who})),
        (&routes::LIST_DENIALS, json!({"rule": "plan-pro", "enforced": false})),
        (&routes::LIST_AUDIT, json!({})),
        (&routes::LIST_AUDIT, json!({"kind": "rule"})),
        (&routes::LIST_AUDIT, json!({"object": "default/plan-free"})),
        (&routes::LIST_QUOTAS, json!({})),
        (&routes::GET_REMAINING, json!({"customer": who})),
        (&routes::GET_LIMITERS, json!({})),
    ];
    for query in ["", "c", "customer-042", who, "key-4242", "10.0.16.146"] {
        requests.push((&routes::SEARCH_CUSTOMERS, json!({"query": query})));
    }
    for state in ["active", "scheduled", "endingSoon", "expired"] {
        requests.push((&routes::LIST_OVERRIDES, json!({"state": state})));
    }
    for period in ["hour", "day", "month"] {
        requests.push((&routes::LIST_USAGE, json!({"period": period, "from": month_ago, "rule": "rare"})));
        requests.push((&routes::LIST_USAGE, json!({"period": period, "from": month_ago})));
        requests.push((&routes::LIST_USAGE, json!({"period": period, "from": month_ago, "customer": who})));
    }
    for range in ["1h", "24h", "7d", "30d"] {
        requests.extend(
            [&routes::GET_OVERVIEW, &routes::LIST_RULES, &routes::GET_RULE]
                .map(|route| (route, json!({"range": range}))),
        );
        requests.push((&routes::GET_CUSTOMER, json!({"value": who, "range": range})));
    }
    requests
}

/// A limiter that reads a rule file keeps no usage, so it is the baseline.
pub async fn usage_cost(settings: &Settings) -> Vec<Line> {
    settings.use_release_builds(&["weir-control"]);
    let specs = two_rules()
        .into_iter()
        .map(|rule| (rule["metadata"]["name"].as_str().unwrap().to_owned(), rule["spec"].clone()));
    let mut weir = Installation::start(specs.collect(), 0, Flags::default()).await;
    let with_customers =
        Traffic { keys: Keys::Random(10_000), ..Traffic::default().with_attribute("customer", "c{n}") };
    let mut arms = Vec::new();
    for traffic in [Traffic::default(), with_customers] {
        arms.push(
            Arm::pods(settings, 1, Store::Redis, Limiter::builder().nats(&weir.nats.url()), traffic.clone()).await,
        );
        arms.push(Arm::weir(settings, Store::Redis, &two_rules(), traffic).await);
    }
    // In a cluster they run elsewhere. NATS keeps the batches.
    weir.control.process.kill();
    let runs = alternate(settings, &arms.iter().collect::<Vec<_>>()).await;
    let measures = ["Keeping usage, 100,000 keys", "Keeping usage, 10,000 customers"];
    let line = |(measure, runs): (&'static str, &[crate::arm::Runs])| {
        let (cpu, share) = (runs[0].server_cpu() - runs[1].server_cpu(), runs[0].rate() / runs[1].rate());
        Line {
            measure,
            target: "At least 95% of the rate without",
            measured: format!(
                "{}, against {}: {}; {cpu:+.2} µs a check",
                rate(&runs[0]),
                rate(&runs[1]),
                percent(share)
            ),
            met: Some(share >= 0.95),
        }
    };
    measures.into_iter().zip(runs.chunks(2)).map(line).collect()
}

pub async fn billing(settings: &Settings) -> Vec<Line> {
    settings.use_release_builds(&["weir-control"]);
    let bill = billing::through_restarts(MILLION, "5s").await;
    let [allowed, denied] = [0, 1].map(|kind| count(bill.values().map(|costs| costs[kind]).sum::<i64>() as f64));
    let exact = Line {
        measure: "A million checks over 3 pods, with restarts of NATS, the control plane and a limiter",
        target: "Exported usage equals what the clients counted",
        measured: format!(
            "Equal for each of {} customers: a cost of {allowed} allowed and {denied} denied",
            bill.len()
        ),
        met: Some(true),
    };

    let weir = billing::attack(MILLION, 100_000, "5s").await;
    let rows: f64 = weir.postgres.query("select count(*) from usage where grain = 'day'").parse().unwrap();
    let overflow =
        weir.postgres.query("select denied from usage where grain = 'day' and customer = ''").parse().unwrap();
    let bounded = Line {
        measure: "A million attacking keys, each a customer",
        target: "100,000 rows a period, and one for the rest",
        measured: format!(
            "{} rows, with {} denials in the overflow row; the limiter holds {} MB",
            count(rows),
            count(overflow),
            weir.limiters[0].process.memory() / 1_000_000
        ),
        met: Some(rows <= 100_001.0),
    };
    vec![exact, bounded]
}
