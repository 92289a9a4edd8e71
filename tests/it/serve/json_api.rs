use futures::future::join_all;
use serde_json::{Value, json};
use weir_api::check::{CheckRequest, LimiterClient, LimiterError};

use super::{daily, free_plan, limiter, rule};

#[tokio::test]
async fn both_forms_reach_one_counter_and_the_headers_repeat_the_body() {
    let limiter = limiter(&[free_plan()]).start().await;
    let by_key = json!({"keys": [{"rule_id": "free", "key": "k1"}]});

    let first = limiter.check(json!({"plan": "free", "api_key": "k1"})).await;
    let second = limiter.post("/v1/check", by_key.clone()).await;
    let third = limiter.post("/v1/check", by_key).await;

    let expected = json!({"allowed": true, "limit": 2, "remaining": 1, "reset_seconds": 43_200,
        "retry_after_seconds": 0, "rule": "free", "degraded": false});
    assert_eq!((first.status, &first.body), (200, &expected));
    assert_eq!(first.header("retry-after"), None);
    assert_eq!((second.status, second.header("ratelimit-remaining")), (200, Some("0")));
    assert_eq!((third.status, third.allowed()), (429, false));
    let wait = third.body["retry_after_seconds"].as_u64().unwrap();
    assert!((43_000..=43_200).contains(&wait), "{wait}");
    assert_eq!(third.body["reset_seconds"], wait);
    for name in ["retry-after", "ratelimit-reset"] {
        assert_eq!(third.header(name), Some(wait.to_string().as_str()));
    }
}

#[tokio::test]
async fn the_figures_are_null_when_no_rule_applies_and_a_cost_past_the_capacity_has_no_retry() {
    let limiter = limiter(&[free_plan()]).start().await;

    let unmatched = limiter.check(json!({"plan": "pro"})).await;
    let huge = limiter.post("/v1/check", json!({"attributes": {"plan": "free", "api_key": "k"}, "cost": 3})).await;

    let expected = json!({"allowed": true, "limit": null, "remaining": null, "reset_seconds": null,
        "retry_after_seconds": null, "rule": null, "degraded": false});
    assert_eq!((&unmatched.body, unmatched.header("ratelimit-limit")), (&expected, None));
    assert_eq!((huge.status, huge.header("retry-after"), &huge.body["retry_after_seconds"]), (429, None, &Value::Null));
}

#[tokio::test]
async fn a_number_is_its_text_a_look_is_free_and_the_region_is_an_attribute() {
    let rules = [daily("tier", 5, r#"match: {tier: "42", region: eu}, key: [user]"#)];
    let limiter = limiter(&rules).flag("--region", "eu").start().await;
    let remaining = async |body| limiter.post("/v1/check", body).await.body["remaining"].clone();

    assert_eq!(remaining(json!({"attributes": {"tier": 42, "user": 7}, "cost": 2.0})).await, 3);
    assert_eq!(remaining(json!({"attributes": {"tier": "42", "user": "7"}, "cost": 0})).await, 3);
    assert_eq!(remaining(json!({"attributes": {"tier": 42, "user": 7, "region": "us"}})).await, Value::Null);
}

#[tokio::test]
async fn detail_shows_each_rule_of_each_domain_and_a_shadow_rule_shows_nowhere() {
    let rules = [
        daily("edge", 90, "domain: edge, key: [user]"),
        daily("team", 4, "domain: team-a, key: [user]"),
        daily("soft", 0, "domain: team-a, key: [user], mode: Warn"),
        daily("hidden", 0, "domain: edge, key: [user], mode: Shadow"),
    ];
    let limiter = limiter(&rules).start().await;

    let check = json!({"attributes": {"user": "u"}, "domain": "edge,team-a", "detail": true});
    let answer = limiter.post("/v1/check", check).await;

    let rules = answer.body["rules"].as_array().unwrap().iter();
    let rules: Value = rules.map(|rule| json!([rule["domain"], rule["rule"], rule["remaining"]])).collect();
    assert_eq!(rules, json!([["edge", "edge", 89], ["team-a", "soft", 0], ["team-a", "team", 3]]));
    assert_eq!((answer.status, &answer.body["warnings"]), (200, &json!(["soft"])));
    assert_eq!(answer.header("ratelimit-warning"), Some("soft"));
    assert!(!format!("{answer:?}").contains("hidden"));
}

#[tokio::test]
async fn each_header_style_is_sent_only_if_asked_for() {
    let headers = async |styles| {
        let limiter = limiter(&[free_plan()]).flag("--headers", styles).start().await;
        let answer = limiter.check(json!({"plan": "free", "api_key": "k"})).await;
        let ours = answer.headers.iter().filter(|(name, _)| name.as_str().contains("ratelimit"));
        ours.map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect::<Vec<_>>()
    };

    assert_eq!(
        headers("x-ratelimit,ietf").await,
        [
            "x-ratelimit-limit: 2",
            "x-ratelimit-remaining: 1",
            "x-ratelimit-reset: 43200",
            r#"ratelimit-policy: "free";q=2;w=86400"#,
            r#"ratelimit: "free";r=1;t=43200"#
        ]
    );
    assert_eq!(headers("none").await, [""; 0]);
}

#[tokio::test]
async fn a_batch_is_decided_in_order_and_one_that_is_refused_charges_nothing() {
    let limiter = limiter(&[free_plan()]).start().await;
    let client = LimiterClient::new(&limiter.url).unwrap();
    let check = CheckRequest::new([("plan", "free"), ("api_key", "k")]);
    let astray = CheckRequest { domain: Some("nowhere".into()), ..check.clone() };

    let refused = client.check_batch(&[check.clone(), astray]).await;
    let decisions = client.check_batch(&vec![check.clone(); 1000]).await.unwrap();

    let Err(LimiterError::Refused(problem)) = refused else { panic!("{refused:?}") };
    assert_eq!((problem.status, problem.field.as_deref()), (422, Some("[1].domain")));
    let allowed: Vec<_> = (0..1000).filter(|&index| decisions[index].allowed).collect();
    assert_eq!(allowed, [0, 1]);
    assert!(!client.check(&check).await.unwrap().decision.allowed);
}

#[tokio::test]
async fn a_report_charges_past_the_limit_refunds_by_key_and_frees_a_slot() {
    let rules = [
        daily("tokens", 3, "match: {kind: chat}, key: [user], costFrom: tokens"),
        rule("slots", "match: {kind: export}, key: [user], algorithm: Concurrency, limit: 1, window: 1h"),
    ];
    let limiter = limiter(&rules).start().await;
    let report = async |body| limiter.post("/v1/report", body).await.status;
    let (chat, export) = (json!({"kind": "chat", "user": "u"}), json!({"kind": "export", "user": "u"}));

    assert_eq!(report(json!({"attributes": {"kind": "chat", "user": "u", "tokens": 4000}})).await, 200);
    assert_eq!(limiter.check(chat.clone()).await.status, 429);
    assert_eq!(report(json!({"keys": [{"rule_id": "tokens", "key": "u"}], "cost": -9000})).await, 200);
    assert_eq!(limiter.check(chat).await.body["remaining"], 3);

    let id = limiter.check(export.clone()).await.body["request_id"].clone();
    assert_eq!(limiter.check(export.clone()).await.status, 429);
    assert_eq!(report(json!({"attributes": {"kind": "export", "user": "u", "request_id": id}})).await, 200);
    assert_eq!(limiter.check(export).await.status, 200);
}

#[tokio::test]
async fn a_leaky_bucket_holds_an_answer_until_its_turn_unless_the_caller_cannot_wait() {
    let rules = [rule("drip", "key: [user], algorithm: LeakyBucket, limit: 1, window: 1m, maxDelay: 1m")];
    let limiter = limiter(&rules).start().await;
    let check =
        |timeout_ms: u64| limiter.post("/v1/check", json!({"attributes": {"user": "u"}, "timeout_ms": timeout_ms}));
    assert_eq!(check(1000).await.status, 200);
    assert_eq!(check(1000).await.status, 429);

    let allowed = async || limiter.metrics().await.sum("weir_checks_total", &[("outcome", "allowed")]);
    tokio::select! {
        biased;
        answer = check(600_000) => panic!("answered a minute early: {answer:?}"),
        () = weir_tests::eventually_eq("the check is admitted", 2.0, allowed) => {}
    }
}

#[tokio::test]
async fn held_answers_all_arrive() {
    let rules = [rule("drip", "key: [user], algorithm: LeakyBucket, limit: 100, window: 1s, maxDelay: 10s")];
    let limiter = limiter(&rules).start().await;

    let answers = join_all((0..10).map(|_| limiter.check(json!({"user": "u"})))).await;

    assert!(answers.iter().all(|answer| answer.status == 200));
}
