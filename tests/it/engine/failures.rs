//! What checks get while a standalone Redis is down, hung or full.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use weir_core::FailMode;
use weir_engine::EngineConfig;
use weir_tests::{Proxy, Redis, eventually};

use super::{Pod, limit, told, with};

fn one_rule_a_fail_mode(pod: &Pod) {
    for mode in FailMode::ALL {
        pod.rule(mode.as_str(), with(limit("TokenBucket", 5, "30d"), json!({"failMode": mode, "match": {"r": mode}})));
    }
}

async fn degraded_passes(pod: &Pod, count: usize, attributes: &str) -> usize {
    let mut passed = 0;
    for _ in 0..count {
        let decision = pod.live(attributes).await;
        assert!(decision.degraded());
        passed += usize::from(decision.allowed());
    }
    passed
}

pub(super) async fn until_exact(pod: &Pod, attributes: &str) {
    let look = pod.ask(attributes).with_cost(0);
    eventually("counting is exact", async || !pod.engine.check(&look).await.unwrap().degraded()).await;
}

#[tokio::test]
async fn a_check_that_has_waited_for_a_lease_does_not_wait_again() {
    let mut redis = Redis::start().await;
    let timeouts = Arc::new(AtomicUsize::new(0));
    let counted = timeouts.clone();
    let pod = Pod::configured(EngineConfig {
        redis: Some(redis.url().parse().unwrap()),
        redis_timeout: Duration::from_millis(200),
        on_redis_call: Some(Arc::new(move |_, worked| _ = counted.fetch_add(usize::from(!worked), Relaxed))),
        ..Default::default()
    })
    .await;
    pod.rule("leased", with(limit("FixedWindow", 100_000, "365d"), json!({"accuracy": "Leased"})));
    pod.rule("closed", with(limit("FixedWindow", 5, "365d"), json!({"failMode": "Closed"})));

    redis.process.freeze();
    assert_eq!(degraded_passes(&pod, 1, "api_key=k").await, 0);
    assert!(timeouts.load(Relaxed) <= 1);
}

#[tokio::test]
async fn a_pod_that_starts_without_redis_follows_each_fail_mode_and_connects_later() {
    let mut redis = Redis::start().await;
    redis.process.kill();
    let pod = Pod::on(Some(&redis.url())).await;
    one_rule_a_fail_mode(&pod);

    assert_eq!(degraded_passes(&pod, 8, "api_key=k,r=Local").await, 5);
    assert_eq!(degraded_passes(&pod, 8, "api_key=k,r=Open").await, 8);
    assert_eq!(degraded_passes(&pod, 8, "api_key=k,r=Closed").await, 0);
    assert_eq!(told(&pod.live("api_key=k,r=Closed").await), (5, 0, 1, Some(1)));
    assert!(pod.engine.shards()[0].breaker_open);

    redis.process.restart().await;
    until_exact(&pod, "api_key=k,r=Closed").await;
    assert_eq!(told(&pod.live("api_key=k,r=Closed").await).1, 4);
    assert!(!pod.engine.shards()[0].breaker_open);
}

#[tokio::test]
async fn local_counting_starts_from_the_last_state_that_the_pod_saw() {
    let mut redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    let algorithms = ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"];
    for algorithm in algorithms {
        pod.rule(algorithm, with(limit(algorithm, 5, "365d"), json!({"match": {"r": algorithm}})));
    }
    let other = pod.peer(&redis.url()).await;
    for algorithm in algorithms {
        for pod in [&other, &other, &pod] {
            pod.live(&format!("api_key=k,r={algorithm}")).await;
        }
    }

    redis.process.kill();
    for algorithm in algorithms {
        assert_eq!(degraded_passes(&pod, 5, &format!("api_key=k,r={algorithm}")).await, 2, "{algorithm}");
    }
}

#[tokio::test]
async fn a_rule_that_fails_closed_charges_no_local_rule_and_a_shadow_one_changes_nothing() {
    let pod = Pod::on(Some(&format!("redis://127.0.0.1:{}", weir_tests::free_port()))).await;
    pod.rule("shadow", with(limit("TokenBucket", 1, "30d"), json!({"failMode": "Closed", "mode": "Shadow"})));
    let unseen = pod.live("api_key=k").await;
    assert_eq!((unseen.allowed(), unseen.degraded(), unseen.summary().is_none()), (true, false, true));

    pod.rule("local", limit("TokenBucket", 5, "30d"));
    pod.rule(
        "login",
        with(limit("TokenBucket", 5, "30d"), json!({"failMode": "Closed", "match": {"route": "/login"}})),
    );
    assert_eq!(degraded_passes(&pod, 8, "api_key=k,route=/login").await, 0);
    assert_eq!(degraded_passes(&pod, 8, "api_key=k").await, 5);
}

#[tokio::test]
async fn a_hung_redis_is_waited_for_until_the_breaker_opens_and_nothing_is_sent_twice() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.port);
    let failed_calls = Arc::new(AtomicUsize::new(0));
    let counter = failed_calls.clone();
    let pod = Pod::configured(EngineConfig {
        redis: Some(format!("redis://127.0.0.1:{}", proxy.port).parse().unwrap()),
        redis_timeout: Duration::from_millis(300),
        on_redis_call: Some(Arc::new(move |_, worked| _ = counter.fetch_add(usize::from(!worked), Relaxed))),
        ..Default::default()
    })
    .await;
    pod.rule("r", limit("TokenBucket", 1000, "365d"));
    until_exact(&pod, "api_key=k").await;

    proxy.stall();
    failed_calls.store(0, Relaxed);
    assert_eq!(degraded_passes(&pod, 100, "api_key=k").await, 100);
    let waited_for = failed_calls.load(Relaxed);
    assert!(waited_for <= 3, "{waited_for} checks waited");

    proxy.heal();
    until_exact(&pod, "api_key=k").await;
    let witness = pod.peer(&redis.url()).await;
    let left = told(&witness.live("api_key=k").await).1 + 1;
    assert!((1000 - waited_for as u64..=1000).contains(&left), "{left} left");
}

#[tokio::test]
async fn a_stall_of_the_pod_itself_is_not_blamed_on_redis() {
    let redis = Redis::start().await;
    let pod = Pod::with_timeout(Some(&redis.url()), Duration::from_millis(500)).await;
    pod.rule("r", limit("TokenBucket", 100, "30d"));
    until_exact(&pod, "api_key=k").await;

    // Each number of turns stops the thread at another step of the call: before the write, or after it.
    for turns in 0..4 {
        let stall = async {
            for _ in 0..turns {
                tokio::task::yield_now().await;
            }
            std::thread::sleep(Duration::from_millis(800));
        };
        assert!(!tokio::join!(biased; pod.live("api_key=k"), stall).0.degraded());
    }
}

#[tokio::test]
async fn at_maxmemory_the_fail_mode_decides_until_there_is_room() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    one_rule_a_fail_mode(&pod);

    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert_eq!(degraded_passes(&pod, 8, "api_key=k,r=Local").await, 5);
    assert_eq!(degraded_passes(&pod, 8, "api_key=k,r=Closed").await, 0);

    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await;
    until_exact(&pod, "api_key=k,r=Closed").await;
}

#[tokio::test]
async fn the_log_names_a_lack_of_memory() {
    let redis = Redis::configured("maxmemory 1").await;
    let rules = weir_tests::repository("examples/rules.yaml");
    let mut command = weir_tests::binary("weir");
    command.args(["serve", "--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--redis-timeout=30s", "--redis", &redis.url()]);
    command.arg("--rules").arg(rules);
    let limiter = weir_tests::Process::spawn("weir", command, weir_tests::Ready::AtOnce);

    eventually("the log names the cause", async || limiter.log().contains("Redis is out of memory")).await;
}

#[tokio::test]
async fn a_flushed_script_is_loaded_again_unnoticed() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", limit("TokenBucket", 5, "30d"));

    assert_eq!(pod.passes(3, "api_key=k").await, 3);
    redis.query::<()>(&["SCRIPT", "FLUSH"]).await;
    assert_eq!(pod.passes(3, "api_key=k").await, 2);
}

#[tokio::test]
async fn a_full_queue_is_decided_by_the_fail_mode_from_the_last_state_seen() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", limit("TokenBucket", 5, "30d"));
    assert_eq!(pod.passes(5, "api_key=k").await, 5);

    let check = pod.ask("api_key=k");
    let flood = join_all((0..135_000).map(|_| pod.engine.check_at(&check, pod.now)));
    let decisions: Vec<_> = tokio::task::unconstrained(flood).await.into_iter().map(Result::unwrap).collect();
    assert!(decisions.iter().any(|decision| decision.degraded()));
    assert!(decisions.iter().all(|decision| !decision.allowed()));
}

#[tokio::test]
async fn fifty_thousand_checks_in_flight_stay_exact() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", limit("TokenBucket", 100, "30d"));

    let decisions = tokio::task::unconstrained(join_all((0..50_000).map(|_| pod.check("api_key=k")))).await;

    assert_eq!(decisions.iter().filter(|decision| decision.allowed()).count(), 100);
}
