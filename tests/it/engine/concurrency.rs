//! Many pods and threads on one counter, and what a pod keeps in memory.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use weir_engine::EngineConfig;
use weir_tests::{Redis, eventually, eventually_eq};

use super::{PATIENT, Pod, figures, limit, shared_cluster, shared_redis, with};

/// Each pod runs four threads, and all 2,000 checks are under way together.
fn admitted_by(pods: &[Pod]) -> usize {
    let threads = 4 * pods.len();
    let run = |thread: usize| {
        let pod = Pod { engine: pods[thread / 4].engine.worker(), ..pods[thread / 4].clone() };
        let checks = join_all((thread..2000).step_by(threads).map(|_| pod.live("api_key=k")));
        let decisions = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(checks);
        assert!(decisions.iter().all(|decision| !decision.degraded()));
        decisions.iter().filter(|decision| decision.allowed()).count()
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

#[tokio::test]
async fn any_number_of_pods_and_threads_admit_exactly_the_limit() {
    for url in [None, Some(shared_redis().await), Some(shared_cluster().await)] {
        for algorithm in ["TokenBucket", "FixedWindow", "SlidingWindowCounter", "SlidingWindowLog", "Concurrency"] {
            let mut pods = vec![Pod::on(url.as_deref()).await];
            pods[0].rule("r", limit(algorithm, 100, "365d"));
            for url in url.iter().chain(&url) {
                pods.push(pods[0].peer(url).await);
            }

            assert_eq!(admitted_by(&pods), 100, "{algorithm} on {url:?}");
        }
    }
}

#[tokio::test]
async fn pods_whose_clocks_differ_admit_the_same_total() {
    let url = shared_redis().await;
    let pod = Pod::on(Some(&url)).await;
    // One token every 2.4 hours: the skew would be worth ten, and the test takes far less than one.
    pod.rule("r", limit("TokenBucket", 10, "1d"));
    let ahead = pod.peer(&url).await;

    let mut passed = 0;
    for skew in ["30s", "24h"].map(|skew| skew.parse::<SignedDuration>().unwrap()) {
        for _ in 0..10 {
            passed += usize::from(pod.live("api_key=k").await.allowed());
            let skewed = ahead.engine.check_with_pod_clock(&ahead.ask("api_key=k"), Timestamp::now() + skew).await;
            passed += usize::from(skewed.unwrap().allowed());
        }
    }
    assert_eq!(passed, 10);
}

#[tokio::test]
async fn a_blocked_key_is_denied_without_redis_until_a_refund_elsewhere_is_seen() {
    let redis = Redis::start().await;
    let mut pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", limit("FixedWindow", 5, "1h"));
    let other = pod.peer(&redis.url()).await;
    assert_eq!(pod.passes(6, "api_key=k").await, 5);

    let calls = redis.calls("evalsha").await;
    assert_eq!(pod.passes(5000, "api_key=k").await, 0);
    assert!(redis.calls("evalsha").await - calls < 50, "only the probes should have called");

    other.decide(other.named("r", "k").with_cost(-1).with_phase(weir_core::Phase::Report)).await;
    pod.wait("1s");
    assert_eq!(pod.passes(2, "api_key=k").await, 1);
}

#[tokio::test]
async fn a_blocked_caller_is_told_of_another_rules_longer_wait_unless_it_floods() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("brief", with(limit("FixedWindow", 1, "2s"), json!({"key": ["user"]})));
    pod.rule("long", limit("FixedWindow", 1, "40m"));
    assert!(pod.check("api_key=spent").await.allowed());
    assert_eq!(pod.passes(2, "user=u").await, 1);

    let denial = pod.check("user=u,api_key=spent").await;
    assert_eq!((denial.summary().unwrap().0.rule.name(), figures(&denial).retry_after_seconds), ("long", Some(2400)));

    let calls = redis.calls("evalsha").await;
    for key in 0..1000 {
        assert!(!pod.check(&format!("user=u,api_key={key}")).await.allowed());
    }
    assert!(redis.calls("evalsha").await - calls < 50);
}

#[tokio::test]
async fn a_flood_of_new_keys_stays_under_the_cap_and_frees_no_blocked_key() {
    let pod = Pod::configured(EngineConfig { max_counters: 4096, ..Default::default() }).await;
    pod.rule("r", limit("FixedWindow", 2, "1h"));
    assert_eq!(pod.passes(3, "api_key=blocked").await, 2);

    for index in 0..50_000 {
        pod.check(&format!("api_key={index}")).await;
    }
    assert!(pod.engine.memory().counter_count() <= 4096);
    assert!(pod.engine.memory().evictions() >= 50_000 - 4096);
    assert!(!pod.check("api_key=blocked").await.allowed());
}

#[tokio::test]
async fn the_pods_copy_of_redis_stays_near_the_cap() {
    let config = EngineConfig {
        redis: Some(shared_redis().await.parse().unwrap()),
        redis_timeout: PATIENT,
        max_counters: 4096,
        ..Default::default()
    };
    let pod = Pod::configured(config).await;
    pod.rule("r", limit("FixedWindow", 2, "1h"));

    let keys: Vec<_> = (0..30_000).map(|index| format!("api_key={index}")).collect();
    join_all(keys.iter().map(|key| pod.check(key))).await;

    // Each of 128 shards may be a few counters ahead of its sweep.
    assert!((3000..=4096 + 128 * 32).contains(&pod.engine.memory().counter_count()));
}

#[tokio::test]
async fn a_large_log_is_kept_until_all_logs_together_pass_the_cap() {
    let pod = Pod::configured(EngineConfig { max_counters: 4096, ..Default::default() }).await;
    pod.rule("r", limit("SlidingWindowLog", 1000, "1h"));
    for key in 0..10 {
        assert_eq!(pod.passes(1001, &format!("api_key={key}")).await, 1000);
    }
    assert_eq!(pod.engine.memory().evictions(), 0);

    for key in 10..40 {
        pod.passes(1000, &format!("api_key={key}")).await;
    }
    assert!(pod.engine.memory().evictions() > 0);
}

#[tokio::test]
async fn keys_that_are_used_once_leave_redis_and_the_pod() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    for algorithm in weir_core::Algorithm::ALL {
        pod.rule(algorithm.as_str(), limit(algorithm.as_str(), 10, "500ms"));
    }

    let keys: Vec<_> = (0..2000).map(|index| format!("api_key={index}")).collect();
    assert!(join_all(keys.iter().map(|key| pod.live(key))).await.iter().all(|decision| decision.allowed()));
    assert_eq!(redis.calls("set").await, 4 * 2000);

    eventually_eq("Redis is empty", 0, async || redis.query::<u64>(&["DBSIZE"]).await).await;
    eventually("the pod holds nothing", async || pod.engine.memory().counter_count() == 0).await;
}

#[tokio::test]
async fn a_counter_s_key_and_value_keep_the_documented_format() {
    let redis = Redis::start().await;
    let pod = Pod { domain: "default".into(), ..Pod::on(Some(&redis.url())).await };
    pod.rule("monthly", json!({"algorithm": "FixedWindow", "limit": 100, "calendar": "Month"}));

    pod.decide(pod.ask("api_key=k1").with_cost(7)).await;

    assert_eq!(
        redis.query::<Vec<Vec<u8>>>(&["KEYS", "*"]).await,
        [b"rl:{ps}\x3a\x93\xab\x35\x75\xda\x0a\xf8\xeb\xc5\x2c\xf9"]
    );
    let value: Vec<u8> = redis.query(&["EVAL", "return redis.call('GET', redis.call('RANDOMKEY'))", "0"]).await;
    assert_eq!(value[..24], [7.0, 1_896_134_400e6, 0.0].map(f64::to_le_bytes).concat());
    assert_eq!(value[24..], 1_896_138_001_u32.to_le_bytes());
}

#[tokio::test]
async fn a_key_outlives_its_counter_as_usage_grows_and_the_limit_falls() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    let seconds_to_live =
        async || redis.query::<u64>(&["EVAL", "return redis.call('TTL', redis.call('RANDOMKEY'))", "0"]).await;

    for (per_day, checks) in [(24, 20), (2, 2)] {
        pod.rule("r", with(limit("TokenBucket", per_day, "1d"), json!({"burst": 100})));
        for _ in 0..checks {
            let whole_in = figures(&pod.live("api_key=k").await).reset_seconds;
            assert!((whole_in - 60..=2 * whole_in + 60).contains(&seconds_to_live().await));
        }
    }
    assert!(redis.calls("setrange").await > redis.calls("set").await);
}
