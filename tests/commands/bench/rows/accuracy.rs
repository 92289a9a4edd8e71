//! The modes that trade exactness for fewer Redis calls, on three pods.

use std::time::Duration;

use serde_json::{Value, json};
use weir_tests::{Limiter, Redis, manifests};

use crate::Settings;
use crate::arm::{Arm, Figures, Runs, Store};
use crate::report::{Line, count, failures, latency, percent};
use crate::traffic::Traffic;
use crate::workload::rule;

const PODS: usize = 3;
const THIRTY_SYNCS: Duration = Duration::from_millis(30 * 50);

pub async fn leased(settings: &Settings) -> Vec<Line> {
    const LIMIT: f64 = 50_000.0;
    const BURST: f64 = 5_000.0;
    let spec = json!({"algorithm": "TokenBucket", "limit": LIMIT as u64, "window": "1s", "burst": BURST as u64, "accuracy": "Leased"});
    let arm = pods(settings, spec, Traffic { connections: PODS, ..Traffic::over_keys(1) }).await;
    arm.run(Duration::from_secs(1)).await;

    let calls_before = script_calls(&arm.shards[0]).await;
    let run = arm.run(settings.duration()).await;
    let checks_a_call = run.answered() / (script_calls(&arm.shards[0]).await - calls_before);
    let usable = run.allowed / (BURST + LIMIT * run.seconds);
    vec![Line {
        measure: "`accuracy: Leased`, one key limited to 50,000 a second, 3 pods",
        target: "50× fewer Redis calls than checks; never over the limit; at least 95% of it usable",
        met: Some(checks_a_call >= 50.0 && (0.95..=1.0).contains(&usable) && run.failures() == 0.0),
        measured: format!(
            "{}× fewer; admitted {} of what the limit allows, with {}/s offered{}",
            count(checks_a_call),
            percent(usable),
            count(run.answered() / run.seconds),
            failures(&Runs(vec![run]))
        ),
    }]
}

pub async fn approximate(settings: &Settings) -> Vec<Line> {
    const LIMIT: f64 = 10_000.0;
    let spec = json!({"algorithm": "TokenBucket", "limit": LIMIT as u64, "window": "1s", "accuracy": "Approximate"});
    let mut arm = pods(settings, spec, Traffic::over_keys(1).at_rate(2.0 * LIMIT)).await;
    let [busy, second, third] = arm.addresses[..] else { unreachable!() };
    arm.addresses = [busy; 18].into_iter().chain([second, third]).collect();

    // The pods register in Redis meanwhile.
    tokio::time::sleep(Duration::from_secs(1)).await;

    let runs = Runs(vec![arm.run(THIRTY_SYNCS).await, arm.run(THIRTY_SYNCS).await]);
    let [cold, settled] = &runs.0[..] else { unreachable!() };
    // The bucket starts full, with a second's worth.
    let admitted = [cold.allowed / (LIMIT * (1.0 + cold.seconds)), settled.allowed / (LIMIT * settled.seconds)];

    // A check that waited for Redis would now take the whole timeout.
    arm.shards[0].process.freeze();
    let frozen = arm.run(Duration::from_millis(500)).await;
    let none_waits = frozen.failed == 0.0 && frozen.p99_micros < 10_000.0;
    let close = admitted.iter().all(|share| (0.95..=1.05).contains(share)) && runs.total(Figures::failures) == 0.0;
    vec![Line {
        measure: "`accuracy: Approximate`, 3 pods, twice the limit offered for 30 syncs, 90% of it to one pod",
        target: "Within 5% of the limit; no check waits for Redis",
        met: Some(close && none_waits),
        measured: format!(
            "Admitted {} of the limit, and {} in the next 30{}; p99 {}, and {} with Redis frozen",
            percent(admitted[0]),
            percent(admitted[1]),
            failures(&runs),
            latency(settled.p99_micros),
            latency(frozen.p99_micros)
        ),
    }]
}

async fn pods(settings: &Settings, spec: Value, traffic: Traffic) -> Arm {
    let builder = Limiter::builder().rules(&manifests::file(&[rule("one-key", spec)]));
    Arm::pods(settings, PODS, Store::Redis, builder, traffic).await
}

async fn script_calls(redis: &Redis) -> f64 {
    (redis.calls("evalsha").await + redis.calls("eval").await) as f64
}
