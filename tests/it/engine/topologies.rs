//! TLS and ACL users, Sentinel, and Cluster.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use weir_core::{Algorithm, TAGS};
use weir_engine::RedisUrl;
use weir_tests::{Certificates, Redis, RedisCluster, RedisSentinel, eventually};

use super::failures::until_exact;
use super::{Pod, limit, with};

/// Sends checks without pause until `fault` is over, and returns how many were degraded.
async fn under_load(pod: &Pod, fault: impl Future<Output = ()>) -> usize {
    let (is_over, degraded) = (Cell::new(false), Cell::new(0));
    let load = async {
        while !is_over.get() {
            let keys: Vec<_> = (0..20).map(|_| format!("api_key={}", rand::random::<u64>())).collect();
            for decision in join_all(keys.iter().map(|key| pod.live(key))).await {
                assert!(decision.allowed());
                degraded.set(degraded.get() + usize::from(decision.degraded()));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::join!(load, async {
        fault.await;
        is_over.set(true);
    });
    degraded.get()
}

/// Two pods share a limit of 5 on each of many keys, which no pod could do alone.
async fn assert_exact(pod: &Pod, url: &str) {
    let other = pod.peer(url).await;
    for index in 0..40 {
        let key = format!("api_key=after-{index}");
        until_exact(pod, &key).await;
        until_exact(&other, &key).await;
        assert_eq!(pod.passes(3, &key).await + other.passes(4, &key).await, 5);
    }
}

async fn pod_with_a_limit_of_5(url: &str) -> Pod {
    let pod = Pod::on(Some(url)).await;
    pod.rule("r", limit("TokenBucket", 5, "30d"));
    pod
}

#[tokio::test]
async fn the_documented_acl_user_can_run_every_algorithm_over_tls() {
    let docs = std::fs::read_to_string(weir_tests::repository("docs/redis.md")).unwrap();
    let user = docs.lines().find(|line| line.starts_with("user weir")).unwrap().replace(">password", ">p@ss/word");
    let certificates = Certificates::generate();
    let redis = Redis::with_tls(&certificates, &format!("{user}\ntls-auth-clients yes")).await;
    let Certificates { ca, certificate, key, .. } = &certificates;
    let files = format!("ca={}&cert={}&key={}", ca.display(), certificate.display(), key.display());
    let mut pod = Pod::on(Some(&format!("{}/3?{files}", redis.url_as("weir", "p%40ss%2Fword")))).await;
    for algorithm in Algorithm::ALL {
        pod.rule(algorithm.as_str(), limit(algorithm.as_str(), 5, "1m"));
    }

    for _ in 0..3 {
        assert!(pod.check("api_key=k,request_id=1").await.allowed());
        pod.wait("40s");
    }
    pod.decide(pod.report("api_key=k,request_id=1")).await;
    assert!(!pod.live("api_key=k").await.degraded());
    assert_eq!(redis.query::<Vec<redis::Value>>(&["ACL", "LOG"]).await, []);
    assert!(redis.info("db3").await.is_some());

    for wrong in [format!("{}?{files}", redis.url_as("weir", "wrong")), redis.url_as("weir", "p%40ss%2Fword")] {
        assert!(pod.peer(&wrong).await.live("api_key=k").await.degraded());
    }
}

#[test]
fn a_bad_url_gets_a_message_with_the_fix_and_without_the_password() {
    for (url, expected) in [
        ("localhost:6379", "has no scheme"),
        ("http://:hunter2@a", "unknown scheme"),
        ("redis://:hunter2@a,b", "redis+cluster://"),
        ("redis://:hunter2@a:port", "is malformed"),
        ("redis://user:hunter2/x@a", "percent-encode the password"),
        ("redis+sentinel://:hunter2@a", "names no primary"),
        ("redis+cluster://:hunter2@a/1", "0 on Cluster"),
        ("redis://:hunter2@a?ca=/ca.pem", "\"ca\" does not apply"),
        ("rediss://:hunter2@a?ca=/no/such/file", "/no/such/file"),
    ] {
        let message = url.parse::<RedisUrl>().unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{url}: {message}");
    }
    let url: RedisUrl = "redis+sentinel://:hunter2@[::1],b:1/main/2".parse().unwrap();
    assert_eq!(format!("{url:?}"), r#"["[::1]:26379", "b:1"]"#);
}

#[tokio::test]
async fn killing_a_sentinel_primary_under_load_loses_no_answer_and_exact_counting_resumes() {
    let mut group = RedisSentinel::start().await;
    let url = group.url();
    let pod = pod_with_a_limit_of_5(&url).await;

    let degraded = under_load(&pod, async {
        group.servers[0].process.kill();
        eventually("the replica is promoted", async || group.primary().await == 1).await;
        until_exact(&pod, "api_key=k").await;
    })
    .await;

    assert!(degraded > 0);
    assert_exact(&pod, &url).await;
}

#[tokio::test]
async fn a_pod_that_is_left_on_a_replica_finds_the_new_primary() {
    let group = RedisSentinel::start().await;
    let pod = pod_with_a_limit_of_5(&group.url()).await;
    until_exact(&pod, "api_key=k").await;

    group.fail_over().await;
    let primary = group.servers[1].port;
    group.servers[0].query::<()>(&["REPLICAOF", "127.0.0.1", &primary.to_string()]).await;

    eventually("the pod follows", async || pod.engine.shards()[0].address == format!("127.0.0.1:{primary}")).await;
    assert_exact(&pod, &group.url()).await;
}

#[tokio::test]
async fn killing_a_cluster_primary_under_load_loses_no_answer_and_exact_counting_resumes() {
    let mut cluster = RedisCluster::with_replicas().await;
    let url = cluster.url();
    let pod = pod_with_a_limit_of_5(&url).await;

    let degraded = under_load(&pod, async {
        cluster.nodes[0].process.kill();
        let promoted = format!("127.0.0.1:{}", cluster.nodes[3].port);
        eventually("the pod uses the promoted replica", async || {
            pod.engine.shards().iter().any(|shard| shard.address == promoted && !shard.breaker_open)
        })
        .await;
    })
    .await;

    assert!(degraded > 0);
    assert_exact(&pod, &url).await;
}

#[tokio::test]
async fn counters_spread_evenly_and_only_a_lost_shard_s_keys_degrade() {
    let mut cluster = RedisCluster::start().await;
    let pod = pod_with_a_limit_of_5(&cluster.url()).await;
    let keys: Vec<_> = (0..3000).map(|index| format!("api_key={index}")).collect();
    join_all(keys.iter().map(|key| pod.live(key))).await;
    let sizes = join_all(cluster.nodes.iter().map(|node| node.query::<usize>(&["DBSIZE"]))).await;
    assert!(sizes.iter().all(|size| (900..1100).contains(size)), "{sizes:?}");

    cluster.nodes[1].process.kill();
    let decisions = join_all(keys.iter().map(|key| pod.live(key))).await;

    assert!(decisions.iter().all(|decision| decision.allowed()));
    assert_eq!(decisions.iter().filter(|decision| decision.degraded()).count(), sizes[1]);
}

#[tokio::test]
async fn checks_get_right_answers_at_every_step_of_a_slot_s_migration() {
    let cluster = RedisCluster::start().await;
    let pod = Pod::on(Some(&cluster.url())).await;
    pod.rule("old", limit("FixedWindow", 100, "1h"));
    let tag = TAGS[usize::from(pod.check("api_key=k").await.outcomes[0].op.key.tag)];
    let slot: u16 = cluster.nodes[0].query(&["CLUSTER", "KEYSLOT", str::from_utf8(&tag).unwrap()]).await;
    let source = usize::from(slot > 5460) + usize::from(slot > 10922);
    let (source, target, slot) = (&cluster.nodes[source], &cluster.nodes[(source + 1) % 3], slot.to_string());
    let [source_id, target_id]: [String; 2] =
        [source.query(&["CLUSTER", "MYID"]).await, target.query(&["CLUSTER", "MYID"]).await];
    let ten_at_once = async || {
        let decisions = join_all((0..10).map(|_| pod.check("api_key=k"))).await;
        decisions.iter().filter(|decision| decision.allowed()).count()
    };

    target.query::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &source_id]).await;
    source.query::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &target_id]).await;
    // These two are made on the target, while the first is still on the source.
    pod.rule("new", limit("TokenBucket", 25, "1h"));
    pod.rule("new-log", with(limit("SlidingWindowLog", 100, "1h"), json!({"mode": "Warn"})));
    assert_eq!(ten_at_once().await, 10);

    let keys: Vec<Vec<u8>> = source.query(&["CLUSTER", "GETKEYSINSLOT", &slot, "10"]).await;
    let mut migrate = redis::cmd("MIGRATE");
    migrate.arg(("127.0.0.1", target.port, "", 0, 30_000, "KEYS")).arg(keys);
    migrate.exec(&mut redis::Client::open(source.url()).unwrap()).unwrap();
    assert_eq!(ten_at_once().await, 10);

    for node in [target, source] {
        node.query::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &target_id]).await;
    }
    assert_eq!(ten_at_once().await, 5);
    assert_eq!((pod.left("old", "api_key=k").await, pod.left("new-log", "api_key=k").await), (74, 75));
}
