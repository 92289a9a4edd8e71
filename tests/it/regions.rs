//! The four strategies, on three regions with real Redis and NATS servers.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use weir_bus::Bus;
use weir_bus::questions::Counter;
use weir_tests::regions::{DISTANCE, Regions, STRATEGIES, minute_that_begins_in};
use weir_tests::{Limiter, eventually, eventually_eq};

fn quota(limit: u64, window: &str) -> Value {
    json!({"key": ["api_key"], "algorithm": "FixedWindow", "limit": limit, "window": window})
}

async fn spend(limiter: &Limiter, strategy: &str, key: &str, cost: u64) -> Value {
    limiter.post("/v1/check", json!({"attributes": {"strategy": strategy, "api_key": key}, "cost": cost})).await.body
}

async fn until_all_have_left(regions: &Regions, key: &str, left: u64) {
    eventually_eq("the regions agree", [left; 3], async || regions.left_of_synced(key).await).await;
}

#[tokio::test]
async fn a_client_that_offers_twice_a_one_minute_quota_gets_what_each_strategy_promises() {
    // A minute might turn before the regions agree.
    let regions = Regions::start(quota(300, "365d")).await;
    join_all(regions.limiters.iter().map(|limiter| spend(limiter, "Synced", "warm", 1))).await;
    until_all_have_left(&regions, "warm", 297).await;
    let (window, begins) = minute_that_begins_in(Duration::from_secs(5));
    regions.set_quota(quota(300, &window)).await;
    tokio::time::sleep_until(begins).await;

    // The last quarter of the minute is left out, so that a slow machine cannot push checks into the next.
    let served = join_all(STRATEGIES.map(|strategy| regions.offer(strategy, 450, Duration::from_secs(45)))).await;

    let [independent, share, home, synced] = &served[..] else { unreachable!() };
    assert!(served.iter().all(|served| served.degraded == 0));
    assert_eq!((independent.admitted, share.admitted, home.admitted), (450, 300, 300));
    assert!((300..=315).contains(&synced.admitted), "Synced admitted {}", synced.admitted);
    assert!(home.latencies[home.latencies.len() / 2] >= 2 * DISTANCE, "the regions are not apart");
}

#[tokio::test]
async fn in_a_partition_each_region_serves_and_afterwards_all_agree() {
    let regions = Regions::start(quota(100, "365d")).await;
    spend(&regions.limiters[1], "Synced", "k", 10).await;
    until_all_have_left(&regions, "k", 90).await;

    regions.partition();
    for (limiter, cost) in regions.limiters.iter().zip([5, 20, 30]) {
        let answer = spend(limiter, "Synced", "k", cost).await;
        assert_eq!((&answer["remaining"], &answer["degraded"]), (&json!(90 - cost), &json!(false)));
    }
    let refund = json!({"keys": [{"rule_id": "synced", "key": "k"}], "cost": -7});
    assert_eq!(regions.limiters[2].post("/v1/report", refund).await.status, 200);
    let far_from_home = spend(&regions.limiters[1], "Home", "k", 1).await;
    assert_eq!((&far_from_home["allowed"], &far_from_home["degraded"]), (&json!(true), &json!(true)));
    let lag = async || regions.limiters[0].metrics().await.sum("weir_region_lag_seconds", &[("region", "us")]);
    eventually("the lag shows", async || lag().await >= 3.0).await;

    regions.heal();
    until_all_have_left(&regions, "k", 42).await;
    eventually("the home counts again", async || {
        spend(&regions.limiters[1], "Home", "k", 0).await["degraded"] == false
    })
    .await;

    let counter = Counter {
        domain: "default".into(),
        rule: "synced".into(),
        attributes: [("api_key".into(), "k".into())].into(),
    };
    let bus = Bus::connect(&regions.hub.nats.url(), None).await.unwrap();
    eventually("the reset is taken", async || matches!(bus.reset(counter.clone()).await, Ok(Ok(())))).await;
    until_all_have_left(&regions, "k", 100).await;
}
