//! The four strategies for regions, side by side.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;
use weir_tests::eventually_eq;
use weir_tests::regions::{Regions, STRATEGIES, minute_that_begins_in};

use crate::Settings;
use crate::report::{Line, latency, percent};

const QUOTA: u32 = 1_200;

pub async fn strategies(settings: &Settings) -> Vec<Line> {
    settings.use_release_builds(&["weir-control"]);
    let quota =
        |window: &str| json!({"key": ["api_key"], "algorithm": "FixedWindow", "limit": QUOTA, "window": window});
    let regions = Regions::start(quota("1m")).await;
    let (window, begins) = minute_that_begins_in(Duration::from_secs(4));
    regions.set_quota(quota(&window)).await;
    tokio::time::sleep_until(begins).await;
    let served =
        join_all(STRATEGIES.map(|strategy| regions.offer(strategy, 2 * QUOTA, Duration::from_millis(59_500)))).await;

    let measures = ["Regions: Independent", "Regions: Share", "Regions: Home", "Regions: Synced"];
    let lines = measures.into_iter().zip(served).map(|(measure, served)| {
        let [p50, p99] =
            [50, 99].map(|rank| latency(served.latencies[served.latencies.len() * rank / 100].as_micros() as f64));
        let (admitted, is_synced) = (served.admitted as f64 / f64::from(QUOTA), measure.ends_with("Synced"));
        Line {
            measure,
            target: if is_synced { "At most 105% of a one-minute quota, when twice that is offered" } else { "" },
            measured: format!("Admitted {} of the quota; p50 {p50}, p99 {p99} outside the home", percent(admitted)),
            met: is_synced.then_some(admitted <= 1.05 && served.degraded == 0),
        }
    });
    let mut lines: Vec<_> = lines.collect();
    regions.set_quota(quota("365d")).await;
    lines.push(healing(&regions).await);
    lines
}

async fn healing(regions: &Regions) -> Line {
    regions.partition();
    regions.offer("Synced", 90, Duration::from_secs(10)).await;
    regions.heal();
    let healed = Instant::now();
    eventually_eq("the regions agree", [u64::from(QUOTA) - 90; 3], async || regions.left_of_synced("client").await)
        .await;
    Line {
        measure: "Regions: Synced, after a partition of 10 s",
        target: "All agree within 5 s",
        measured: format!("{:.1} s", healed.elapsed().as_secs_f64()),
        met: Some(healed.elapsed() <= Duration::from_secs(5)),
    }
}
