use weir_tests::Limiter;

use super::wire::Raw;
use super::{daily, free_plan, limiter, rule};

async fn ask(limiter: &Limiter, path: &str, headers: &[&str]) -> Raw {
    let headers: Vec<_> = headers.iter().map(|header| header.as_bytes()).collect();
    Raw::send(limiter.http_port, &format!("GET /v1/auth/{path}"), &headers, "").await
}

#[tokio::test]
async fn each_gateway_is_answered_in_its_own_way_and_the_query_is_ignored() {
    let limiter = limiter(&[free_plan()]).flag("--attribute", "plan=X-Plan").start().await;
    let caller = ["X-Plan: free", "X-API-Key: k"];

    let allowed = ask(&limiter, "traefik?cost=0&domain=other", &caller).await;
    assert_eq!((allowed.status, allowed.header("content-length")), (200, Some("0")));
    assert_eq!(allowed.header("ratelimit-remaining"), Some("1"));
    assert_eq!(ask(&limiter, "nginx/default", &caller).await.status, 200);

    let (caddy, nginx) = (ask(&limiter, "caddy", &caller).await, ask(&limiter, "nginx", &caller).await);
    assert!(caddy.status == 429 && caddy.text.contains("quota-exceeded"), "{caddy:?}");
    assert_eq!((nginx.status, nginx.header("weir-status")), (403, Some("429")));
    assert!(caddy.header("retry-after").is_some() && nginx.header("retry-after").is_some());
}

#[tokio::test]
async fn the_client_is_the_last_address_that_is_no_trusted_proxy() {
    let rules = [daily("ip", 1, "domain: edge, match: {host: api.example.com}, key: [client_ip]")];
    let limiter = limiter(&rules).flag("--trusted-proxies", "10.0.0.0/8, 172.16.0.1").start().await;
    let from = async |lines: &[&str]| {
        let lines: Vec<_> = lines.iter().map(|line| format!("X-Forwarded-For: {line}")).collect();
        let headers: Vec<_> =
            lines.iter().map(String::as_str).chain(["X-Forwarded-Host: API.example.com:443"]).collect();
        ask(&limiter, "traefik/edge", &headers).await.status
    };

    assert_eq!(from(&["192.0.2.1"]).await, 200);
    assert_eq!(from(&["198.51.100.1, 192.0.2.1:5123, 10.1.2.3"]).await, 429);
    assert_eq!(from(&["198.51.100.2", "::ffff:192.0.2.1", "172.16.0.1"]).await, 429);
    assert_eq!(from(&["2001:db8::1"]).await, 200);
    assert_eq!(from(&["2001:db8::2"]).await, 429);
}

#[tokio::test]
async fn rules_that_cannot_apply_are_skipped_and_counted() {
    let slots = rule("slots", "key: [global], algorithm: Concurrency, limit: 1, window: 1h");
    let shared = daily("shared", 5, "key: [api_key], onMissingKey: Shared");
    let limiter = limiter(&[slots, shared, daily("keyed", 1, "key: [api_key]")]).start().await;

    for _ in 0..2 {
        assert_eq!(ask(&limiter, "caddy", &[]).await.status, 200);
    }

    let metrics = limiter.metrics().await;
    assert_eq!(metrics.sum("weir_skipped_rules_total", &[("rule", "slots"), ("reason", "no_end")]), 2.0);
    assert_eq!(metrics.sum("weir_skipped_rules_total", &[("rule", "keyed"), ("reason", "missing_key")]), 2.0);
    assert_eq!(metrics.sum("weir_missing_keys_total", &[("rule", "shared")]), 2.0);
}
