//! Regions at the engine's level, where a test carries the pages of the ledgers itself.

use futures::future::join_all;
use serde_json::{Value, json};
use weir_engine::EngineConfig;
use weir_tests::{Redis, RedisCluster, eventually_eq};

use super::{PATIENT, Pod, figures, limit, with};

const KEY: &str = "api_key=k";

async fn pod_in(region: &str, url: Option<&str>, homes: &[(&str, &str)], spec: &Value) -> Pod {
    let config = EngineConfig {
        redis: url.map(|url| url.parse().unwrap()),
        redis_timeout: PATIENT,
        region: Some(region.into()),
        region_redis: homes.iter().map(|&(home, url)| (home.into(), url.parse().unwrap())).collect(),
        region_timeout: PATIENT,
        ..Default::default()
    };
    let pod = Pod { domain: "default".into(), ..Pod::configured(config).await };
    pod.rule("r", spec.clone());
    pod
}

fn synced(algorithm: &str, window: &str) -> Value {
    with(limit(algorithm, 100, window), json!({"regions": {"strategy": "Synced"}}))
}

async fn spend(pod: &Pod, attributes: &str, cost: i64) -> u64 {
    figures(&pod.engine.check(&pod.ask(attributes).with_cost(cost)).await.unwrap()).remaining
}

async fn page(pod: &Pod, after: u64) -> Vec<u8> {
    pod.engine.flush().await;
    pod.engine.ledger().unwrap().page_after(after).await.unwrap()
}

async fn merge(pod: &Pod, page: &[u8]) -> bool {
    pod.engine.ledger().unwrap().merge("eu", page).await.unwrap()
}

#[tokio::test]
async fn each_region_gets_its_share_and_one_that_is_not_listed_gets_the_smallest() {
    let spec = with(
        limit("TokenBucket", 100, "1h"),
        json!({"regions": {"strategy": "Share", "shares": {"eu": 60, "us": 40}}}),
    );
    for (region, share) in [("eu", 60), ("us", 40), ("ap", 40)] {
        let pod = pod_in(region, None, &[], &spec).await;
        pod.grant("launch", json!({"multiplier": 2}));

        assert_eq!(pod.passes(100, KEY).await, share);
        assert_eq!(pod.left("r", "api_key=other,customer=acme").await, 2 * share as u64);
    }
}

#[tokio::test]
async fn a_home_counts_for_all_and_a_denial_in_either_place_charges_neither() {
    let (eu, us) = (Redis::start().await, Redis::start().await);
    let spec = with(limit("FixedWindow", 10, "1h"), json!({"regions": {"strategy": "Home", "home": "eu"}}));
    let (at_home, away) = (
        pod_in("eu", Some(&eu.url()), &[], &spec).await,
        pod_in("us", Some(&us.url()), &[("eu", &eu.url())], &spec).await,
    );
    away.rule("local", limit("FixedWindow", 4, "1h"));

    assert_eq!(away.passes(6, KEY).await, 4);
    eventually_eq("the home has only what passed", 6, async || at_home.left("r", KEY).await).await;
    assert_eq!((at_home.passes(8, "api_key=j").await, away.passes(4, "api_key=j").await), (8, 2));
    eventually_eq("the local rule has only what passed", 2, async || away.left("local", "api_key=j").await).await;
    assert!(pod_in("ap", Some(&us.url()), &[], &spec).await.live(KEY).await.degraded());
}

#[tokio::test]
async fn a_refund_that_waited_for_the_home_makes_no_room_in_the_next_window() {
    let (mut eu, us) = (Redis::start().await, Redis::start().await);
    let home = json!({"key": ["user"], "regions": {"strategy": "Home", "home": "eu"}});
    let pod = pod_in("us", Some(&us.url()), &[("eu", &eu.url())], &with(limit("FixedWindow", 1, "1h"), home)).await;
    pod.rule("local", limit("FixedWindow", 4, "1h"));
    assert!(pod.check("user=u").await.allowed());
    let mut later = pod.clone();
    later.wait("1h");

    eu.process.freeze();
    let (denied, ()) = tokio::join!(pod.check("user=u,api_key=k"), async {
        eventually_eq("it is charged here", 3, async || pod.left("local", KEY).await).await;
        assert_eq!(later.passes(5, KEY).await, 4);
        eu.process.thaw();
    });

    assert!(!denied.allowed());
    assert_eq!(later.left("local", KEY).await, 0);
}

#[tokio::test]
async fn a_refund_is_merged_after_its_charge_and_a_ledger_that_was_lost_counts_anew() {
    let (eu, us) = (Redis::start().await, Redis::start().await);
    let spec = synced("FixedWindow", "365d");
    let (origin, reader) =
        (pod_in("eu", Some(&eu.url()), &[], &spec).await, pod_in("us", Some(&us.url()), &[], &spec).await);
    spend(&origin, KEY, 50).await;
    origin.engine.check(&origin.named("r", "k").with_cost(-50).with_phase(weir_core::Phase::Report)).await.unwrap();
    origin.engine.flush().await;
    spend(&origin, KEY, 10).await;
    let merged = async || {
        merge(&reader, &page(&origin, 0).await).await;
        spend(&reader, KEY, 0).await
    };
    eventually_eq("only what was not refunded counts", 90, merged).await;

    eu.query::<()>(&["FLUSHALL"]).await;
    spend(&origin, KEY, 5).await;
    eventually_eq("the new ledger counts too", 85, merged).await;
}

#[tokio::test]
async fn a_page_that_is_lost_repeated_late_or_merged_by_two_pods_at_once_does_no_harm() {
    let (eu, us) = (Redis::start().await, RedisCluster::start().await);
    let monthly =
        json!({"algorithm": "FixedWindow", "limit": 100, "calendar": "Month", "regions": {"strategy": "Synced"}});
    for (index, spec) in
        [synced("TokenBucket", "365d"), synced("SlidingWindowCounter", "365d"), monthly].iter().enumerate()
    {
        eu.query::<()>(&["FLUSHALL"]).await;
        let key = format!("api_key={index}");
        let origin = pod_in("eu", Some(&eu.url()), &[], spec).await;
        let readers = [pod_in("us", Some(&us.url()), &[], spec).await, pod_in("us", Some(&us.url()), &[], spec).await];
        spend(&readers[0], &key, 1).await;
        let mut pages = Vec::new();
        for cost in [10, 20, 30, 1000] {
            spend(&origin, &key, cost).await;
            pages.push(page(&origin, 0).await);
        }

        join_all(readers.iter().flat_map(|reader| [merge(reader, &pages[1]), merge(reader, &pages[3])])).await;
        merge(&readers[1], &pages[0]).await;

        assert_eq!(spend(&readers[1], &key, 0).await, 39, "{spec}");
    }
}

#[tokio::test]
async fn a_region_that_was_away_or_lost_its_redis_catches_up_page_by_page() {
    let (eu, us) = (Redis::start().await, Redis::start().await);
    let spec = synced("FixedWindow", "365d");
    let (origin, reader) =
        (pod_in("eu", Some(&eu.url()), &[], &spec).await, pod_in("us", Some(&us.url()), &[], &spec).await);
    let keys: Vec<_> = (0..2500).map(|index| format!("api_key={index}")).collect();
    join_all(keys.iter().map(|key| spend(&origin, key, 3))).await;

    for _ in 0..2 {
        let mut pages = 1;
        while merge(&reader, &page(&origin, reader.engine.ledger().unwrap().cursor("eu").await.unwrap()).await).await {
            pages += 1;
        }
        assert_eq!(pages, 3);
        assert_eq!(join_all(keys.iter().map(|key| spend(&reader, key, 0))).await, [97; 2500]);
        us.query::<()>(&["FLUSHALL"]).await;
    }
    assert!(reader.engine.ledger().unwrap().merge("eu", b"half a page").await.is_err());
    assert!(!merge(&reader, &[0xff; 71]).await);
}
