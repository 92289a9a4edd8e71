//! `accuracy: Leased` and `accuracy: Approximate`, on three pods. The benchmark measures them at full rate.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use weir_tests::{Proxy, Redis, eventually, eventually_eq};

use super::{Pod, figures, limit, told, with};

const KEY: &str = "api_key=k";

async fn three_pods(url: &str, spec: Value) -> [Pod; 3] {
    let first = Pod::on(Some(url)).await;
    first.rule("r", spec);
    [first.peer(url).await, first.peer(url).await, first]
}

async fn passes_at_once(pod: &Pod, count: usize) -> u64 {
    let decisions = join_all((0..count).map(|_| pod.live(KEY))).await;
    assert!(decisions.iter().all(|decision| !decision.degraded()));
    decisions.iter().filter(|decision| decision.allowed()).count() as u64
}

async fn left_in_redis(pod: &Pod) -> u64 {
    figures(&pod.engine.check(&pod.ask(KEY).with_cost(0)).await.unwrap()).remaining
}

async fn until_registered(redis: &Redis, pods: u64) {
    let count = "local key = redis.call('KEYS', '*approx-pods.')[1] return key and redis.call('ZCARD', key) - 1 or 0";
    eventually_eq("every pod is registered", pods, async || redis.query::<u64>(&["EVAL", count, "0"]).await).await;
    // Each pod learns of the others when it next registers.
    let renewals = redis.calls("zrem").await;
    eventually("every pod has renewed", async || redis.calls("zrem").await >= renewals + 2 * pods).await;
}

#[tokio::test]
async fn leased_windows_admit_exactly_the_limit_in_far_fewer_calls() {
    for algorithm in ["FixedWindow", "SlidingWindowCounter"] {
        let redis = Redis::start().await;
        let pods =
            three_pods(&redis.url(), with(limit(algorithm, 20_000, "365d"), json!({"accuracy": "Leased"}))).await;

        let mut passed = 0;
        eventually("the whole limit is used", async || {
            passed += join_all(pods.iter().map(|pod| passes_at_once(pod, 2000))).await.iter().sum::<u64>();
            passed >= 20_000
        })
        .await;
        passed += join_all(pods.iter().map(|pod| passes_at_once(pod, 500))).await.iter().sum::<u64>();

        assert_eq!(passed, 20_000);
        let writes = redis.calls("set").await + redis.calls("setrange").await;
        assert!(writes < 1000, "{writes} writes");
    }
}

#[tokio::test]
async fn what_a_lease_did_not_use_goes_back() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", with(limit("FixedWindow", 100_000, "365d"), json!({"accuracy": "Leased"})));
    pod.rule("tight", with(limit("FixedWindow", 300, "365d"), json!({"key": ["user"]})));

    let decisions = join_all((0..1000).map(|_| pod.live("api_key=k,user=u"))).await;

    assert_eq!(decisions.iter().filter(|decision| decision.allowed()).count(), 300);
    eventually_eq("Redis holds only what passed", 99_700, async || left_in_redis(&pod).await).await;
}

#[tokio::test]
async fn a_leased_token_goes_back_however_long_another_rule_takes_to_deny() {
    let mut redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    pod.rule("r", with(limit("FixedWindow", 100_000, "365d"), json!({"accuracy": "Leased"})));
    pod.rule("tight", with(limit("FixedWindow", 1, "365d"), json!({"key": ["user"]})));
    assert!(pod.live("user=u").await.allowed());
    // Until the lease has a token to spare.
    let mut passed = 0;
    while left_in_redis(&pod).await + passed == 100_000 {
        passed += passes_at_once(&pod, 1).await;
    }

    redis.process.freeze();
    let (denied, ()) = tokio::join!(pod.live("api_key=k,user=u"), async {
        // Longer than an idle lease lives.
        tokio::time::sleep(Duration::from_millis(400)).await;
        redis.process.thaw();
    });

    assert!(!denied.allowed() && !denied.degraded());
    eventually_eq("Redis holds only what passed", 100_000 - passed, async || left_in_redis(&pod).await).await;
}

#[tokio::test]
async fn a_leased_bucket_is_not_drained_by_denied_checks_and_names_the_true_wait() {
    let redis = Redis::start().await;
    let pod = Pod::on(Some(&redis.url())).await;
    // Fast enough to be leased, and ten million tokens take a day.
    pod.rule("r", with(limit("TokenBucket", 1_000_000_000, "100d"), json!({"accuracy": "Leased"})));
    pod.rule("tight", with(limit("FixedWindow", 1, "365d"), json!({"key": ["user"]})));
    let ask = async |attributes, cost| pod.engine.check(&pod.ask(attributes).with_cost(cost)).await.unwrap();

    assert!(!ask("api_key=k,user=u", 50_000_000).await.allowed());
    assert_eq!(left_in_redis(&pod).await, 1_000_000_000);

    assert!(ask(KEY, 510_000_000).await.allowed());
    let wait = figures(&ask(KEY, 500_000_000).await).retry_after_seconds.unwrap();
    assert!((86_000..=86_401).contains(&wait), "{wait}");
}

#[tokio::test]
async fn a_leased_bucket_never_admits_more_than_its_burst_and_rate() {
    let redis = Redis::start().await;
    let pods = three_pods(&redis.url(), with(limit("TokenBucket", 2000, "1s"), json!({"accuracy": "Leased"}))).await;

    // Each round holds when it began and ended, and what passed.
    let mut rounds = Vec::<(Instant, Instant, u64)>::new();
    while rounds.iter().map(|&(.., passed)| passed).sum::<u64>() < 5000 {
        let start = Instant::now();
        let passed = join_all(pods.iter().map(|pod| passes_at_once(pod, 100))).await.iter().sum::<u64>();
        rounds.push((start, Instant::now(), passed));
    }

    for (first, &(start, ..)) in rounds.iter().enumerate() {
        let mut total = 0;
        for &(_, end, passed) in &rounds[first..] {
            total += passed;
            assert!(total as f64 <= 2000.0 * (1.0 + (end - start).as_secs_f64()));
        }
    }
}

#[tokio::test]
async fn approximate_pods_stay_within_5_percent_when_one_gets_most_of_the_traffic() {
    for algorithm in ["TokenBucket", "FixedWindow"] {
        let redis = Redis::start().await;
        let pods =
            three_pods(&redis.url(), with(limit(algorithm, 3000, "365d"), json!({"accuracy": "Approximate"}))).await;
        until_registered(&redis, 3).await;

        let mut passed = 0;
        for _ in 0..30 {
            for (pod, count) in pods.iter().zip([180, 10, 10]) {
                passed += passes_at_once(pod, count).await;
            }
            join_all(pods.iter().map(|pod| pod.engine.flush())).await;
        }

        assert!((2850..=3150).contains(&passed), "{algorithm} admitted {passed}");
    }
}

#[tokio::test]
async fn an_approximate_pod_starts_from_its_share_and_never_waits_for_redis() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.port);
    let spec = with(limit("FixedWindow", 300, "365d"), json!({"accuracy": "Approximate"}));
    let pods = three_pods(&format!("redis://127.0.0.1:{}", proxy.port), spec).await;
    until_registered(&redis, 3).await;

    proxy.stall();
    let answered = tokio::time::timeout(Duration::ZERO, tokio::task::unconstrained(passes_at_once(&pods[0], 30)));
    assert_eq!(answered.await, Ok(30));
    assert_eq!(passes_at_once(&pods[0], 300).await, 70);
    assert_eq!(told(&pods[0].live(KEY).await), (300, 0, 1, Some(1)), "the next sync brings more");

    proxy.heal();
    eventually_eq("Redis has been told", 200, async || left_in_redis(&pods[1]).await).await;
}
