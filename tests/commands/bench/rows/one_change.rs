//! One change among many rules, from its write to NATS until a limiter under load enforces it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_bus::{Bucket, Bus, Entry, Kind, Revision};
use weir_tests::poll::DEADLINE;
use weir_tests::{Limiter, Nats, median};

use super::scale::large_rule_set;
use crate::Settings;
use crate::arm::{Arm, Runs, Store};
use crate::report::{Line, failures, latency};
use crate::traffic::Traffic;
use crate::workload::rule;

const RATE: f64 = 20_000.0;
const BETWEEN_CHANGES: Duration = Duration::from_millis(100);

pub async fn under_load(settings: &Settings) -> Vec<Line> {
    let nats = Nats::start().await;
    let mut bucket = Bucket::open(&Bus::connect(&nats.url(), None).await.unwrap(), 1).await.unwrap();
    publish(&mut bucket, &large_rule_set()).await;
    let traffic = Traffic::default().with_attribute("customer", "c{n}").at_rate(RATE);
    let arm = Arm::pods(settings, 1, Store::Redis, Limiter::builder().nats(&nats.url()), traffic).await;
    arm.run(Duration::from_secs(1)).await;

    let (mut calm, mut changing, mut micros) = (Runs(Vec::new()), Runs(Vec::new()), Vec::new());
    for _ in 0..settings.runs {
        calm.0.push(arm.run(settings.duration()).await);
        let changes = async {
            let start = Instant::now();
            while start.elapsed() < settings.duration() {
                micros.push(time_change(&mut bucket, &arm.limiters[0], 1_000 + micros.len()).await.as_micros() as f64);
                tokio::time::sleep(BETWEEN_CHANGES).await;
            }
        };
        changing.0.push(tokio::join!(arm.run(settings.duration()), changes).0);
    }

    let (changes, applies) = (micros.len(), median(micros));
    let [p99, calm_p99] = [&changing, &calm].map(|runs| runs.median(|run| run.p99_micros));
    let [worst, calm_worst] = [&changing, &calm].map(|runs| runs.median(|run| run.worst_micros));
    vec![Line {
        measure: "One change among those, at 20,000 checks a second",
        target: "Applies in under 10 ms, and stalls no check",
        measured: format!(
            "{} (median of {changes}); checks' p99 {} and worst {}{}, against {} and {} with no change",
            latency(applies),
            latency(p99),
            latency(worst),
            failures(&changing),
            latency(calm_p99),
            latency(calm_worst)
        ),
        met: Some(applies < 10_000.0 && p99 <= calm_p99 + 1_000.0),
    }]
}

async fn time_change(bucket: &mut Bucket, limiter: &Limiter, limit: usize) -> Duration {
    let spec = json!({"match": {"plan": "probe"}, "algorithm": "TokenBucket", "limit": limit, "window": "1m"});
    let look = json!({"attributes": {"plan": "probe", "api_key": "k"}, "cost": 0});
    let start = Instant::now();
    publish(bucket, &[rule("probe", spec)]).await;
    while limiter.post("/v1/check", look.clone()).await.body["limit"] != limit {
        assert!(start.elapsed() < DEADLINE, "the change never applied");
    }
    start.elapsed()
}

async fn publish(bucket: &mut Bucket, manifests: &[Value]) {
    let entries = manifests.iter().map(|manifest| {
        let name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
        let kind = if manifest["kind"] == "RateLimitRule" { Kind::Rule } else { Kind::Override };
        let spec = serde_json::value::to_raw_value(&manifest["spec"]).unwrap();
        (
            name.clone(),
            Some(Entry { kind, name, created_at: Default::default(), resource: None, shadow_until: None, spec }),
        )
    });
    let number = bucket.head().map_or(1, |head| head.revision.number + 1);
    bucket.publish(entries, Revision { epoch: "benchmark".into(), number }, number.to_string()).await.unwrap();
}
