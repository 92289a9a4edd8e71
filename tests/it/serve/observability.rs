//! Metrics and the log.

use serde_json::{Value, json};
use weir_tests::{Limiter, eventually, eventually_eq, repository, tool};

use super::wire::Raw;
use super::{daily, free_plan, limiter};

/// Stops the limiter, so that its log is complete.
async fn log_lines(limiter: &mut Limiter) -> Vec<Value> {
    limiter.process.signal(weir_tests::process::Signal::INT);
    limiter.process.wait_for_exit().await;
    limiter.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn batch(keys: impl Iterator<Item = String>) -> Value {
    keys.map(|key| json!({"attributes": {"plan": "free", "api_key": key, "path": format!("/{key}")}})).collect()
}

#[tokio::test]
async fn checks_are_counted_by_rule_outcome_and_interface_across_threads() {
    let rules =
        [daily("pro", 2, "match: {plan: pro}, key: [api_key]"), daily("trial", 0, "key: [api_key], mode: Shadow")];
    let limiter = limiter(&rules).flag("--paid-plans", "pro,gold").flag("--threads", 2).start().await;
    let clients = [limiter.rls().await, limiter.rls().await];

    limiter.check(json!({"plan": "pro", "api_key": "k"})).await;
    for client in clients.iter().chain(&clients) {
        client.check(&[("plan", "pro"), ("api_key", "k")]).await;
    }
    limiter.post("/v1/report", json!({})).await;

    let metrics = limiter.metrics().await;
    let envoy = ("interface", "envoy_ratelimit");
    for (name, labels, expected) in [
        ("weir_checks_total", &[("interface", "http"), ("outcome", "allowed")][..], 1),
        ("weir_checks_total", &[envoy, ("outcome", "denied")], 3),
        ("weir_reports_total", &[], 1),
        ("weir_rule_checks_total", &[("domain", "default"), ("rule", "pro"), ("outcome", "allowed")], 2),
        ("weir_rule_checks_total", &[envoy, ("rule", "pro"), ("outcome", "denied")], 3),
        ("weir_rule_checks_total", &[("rule", "trial"), ("outcome", "would_block")], 5),
        ("weir_paid_denials_total", &[("plan", "pro")], 3),
        ("weir_check_duration_seconds_bucket", &[envoy, ("le", "+Inf")], 4),
        ("weir_connections", &[("port", "grpc")], 2),
        ("weir_rules", &[], 2),
        ("weir_ready", &[], 1),
    ] {
        assert_eq!(metrics.sum(name, labels), f64::from(expected), "{name} {labels:?}");
    }
}

#[tokio::test]
async fn the_docs_list_every_metric_and_prometheus_can_read_them() {
    let redis = weir_tests::Redis::start().await;
    let limiter = limiter(&[free_plan()]).redis(&redis.url()).start().await;
    limiter.check(json!({"plan": "free", "api_key": "k"})).await;
    let (text, docs) = (limiter.metrics().await.text, std::fs::read_to_string(repository("docs/metrics.md")).unwrap());

    let served = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let mut served: Vec<_> =
        served.map(|(name, kind)| name.to_owned() + if kind == "counter" { "_total" } else { "" }).collect();
    let table = docs.lines().filter(|line| line.starts_with('|')).flat_map(|line| line.split('`'));
    let mut listed: Vec<_> = table.filter(|word| word.starts_with("weir_")).collect();
    served.sort();
    listed.sort();
    assert_eq!(served, listed);

    // Importing needs a time on each sample.
    let stamp = |line: &str| format!("{line}{}\n", if line.starts_with('#') { "" } else { " 1700000000" });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("page"), text.lines().map(stamp).collect::<String>()).unwrap();
    let import = ["tsdb", "create-blocks-from", "openmetrics", "page", "data"];
    weir_tests::programs::output(tool("promtool").args(import).current_dir(&folder));
}

#[tokio::test]
async fn new_keys_add_no_series_an_edited_rule_keeps_its_counts_and_a_removed_one_loses_its_series() {
    let other = daily("other", 5, "key: [path]");
    let limiter = limiter(&[free_plan(), other]).start().await;
    limiter.post("/v1/check/batch", batch(["first".to_owned()].into_iter())).await;
    let series = limiter.metrics().await.samples().count();

    for thousand in 0..5 {
        limiter.post("/v1/check/batch", batch((0..1000).map(|n| format!("k{thousand}-{}", n / 3)))).await;
    }
    assert_eq!(limiter.metrics().await.samples().count(), series);

    limiter.write_rules(&daily("free", 7, "match: {plan: free}, key: [api_key]"));
    eventually_eq("the edit is in force", 1.0, async || limiter.metrics().await.sum("weir_rules", &[])).await;
    let metrics = limiter.metrics().await;
    assert_eq!(metrics.sum("weir_rule_checks_total", &[("rule", "free")]), 5001.0);
    assert!(!metrics.text.contains(r#"rule="other""#));
}

#[tokio::test]
async fn a_flood_of_denials_is_sampled() {
    let rules = [daily("free", 0, "key: [api_key]"), daily("trial", 0, "key: [path], mode: Shadow")];
    let mut limiter = limiter(&rules).start().await;

    limiter.post("/v1/check/batch", batch((0..1000).map(|n| format!("k{n}")))).await;

    let lines = log_lines(&mut limiter).await;
    for (message, rule) in [("denied", "free"), ("would have blocked", "trial")] {
        let count = lines.iter().filter(|line| line["message"] == message && line["rule"] == rule).count();
        assert!((5..=300).contains(&count), "{count} lines say {message}");
    }
}

#[tokio::test]
async fn no_secret_reaches_the_log_or_a_metric() {
    const SECRET: &str = "hunter2";
    const DIGEST: &str = "sha256:f52fbd32b2b3b86ff88ef6c490628285f482af15ddcb29541f94bcf526a3f6c7";
    let rules = [daily("keyed", 0, "key: [api_key]"), daily("session", 0, "key: [session], mode: Shadow")];
    let builder = limiter(&rules).flag("--secret-attributes", "api_key,session").flag("--log-level", "trace");
    let mut limiter = builder.start().await;

    limiter.check(json!({"api_key": SECRET, "session": SECRET})).await;
    limiter.post("/v1/check", json!({"keys": [{"rule_id": "keyed", "key": SECRET}]})).await;
    limiter.post("/v1/check", json!({"attributes": SECRET})).await;
    limiter.post("/v1/check", json!({"keys": [{"rule_id": SECRET, "key": "keyed"}]})).await;
    limiter.rls().await.check(&[("api_key", SECRET)]).await;
    let headers = [format!("X-API-Key: {SECRET}"), format!("X-Forwarded-Uri: /?api_key={SECRET}")];
    Raw::send(limiter.http_port, "GET /v1/auth/caddy", &headers.each_ref().map(|header| header.as_bytes()), "").await;

    assert!(!limiter.metrics().await.text.contains(SECRET));
    eventually("the denials are logged", async || limiter.process.log().contains("forward_auth")).await;
    let lines = log_lines(&mut limiter).await;
    assert!(!limiter.process.log().contains(SECRET));
    assert_eq!(lines.iter().filter(|line| line["key"] == format!("api_key={DIGEST}")).count(), 4);
    assert_eq!(lines.iter().filter(|line| line["key"] == format!("session={DIGEST}")).count(), 1);
}
