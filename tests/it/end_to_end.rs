//! The whole path: `kubectl apply` of a rule ends in a 429 from Envoy.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use weir_tests::limiter::Answer;
use weir_tests::manifests::{manifest, rule};
use weir_tests::{Stack, eventually_eq, http, repository};

#[tokio::test]
async fn rules_applied_with_kubectl_are_enforced_by_envoy_and_follow_every_change() {
    let stack = Stack::start().await;
    stack.plane.kubernetes.kubectl(&["apply", "--filename", repository("examples/rules.yaml").to_str().unwrap()]);
    stack.plane.kubernetes.wait_until_ready(&["ratelimitrules", "--all"]);

    the_eleventh_login_is_refused(&stack).await;
    an_edit_changes_the_limit(&stack).await;
    an_invalid_rule_is_reported_and_harms_no_other(&stack).await;
    an_override_raises_the_limit_until_it_expires(&stack).await;
    a_shadow_rule_denies_nothing(&stack).await;
    a_deleted_rule_applies_no_more(&stack).await;
}

async fn the_eleventh_login_is_refused(stack: &Stack) {
    let client = http::client();
    let login = async || Answer::to(client.post(format!("{}/login", stack.gateway.url))).await;
    for remaining in (0..10).rev() {
        let answer = login().await;
        assert_eq!((answer.status, &answer.body), (200, &json!({"hello": "world"})));
        assert_eq!(answer.header("RateLimit-Limit"), Some("10"));
        assert_eq!(answer.header("RateLimit-Remaining"), Some(remaining.to_string().as_str()));
    }

    let refused = login().await;
    assert_eq!(refused.status, 429);
    assert!((1..=120).contains(&refused.header("Retry-After").unwrap().parse::<u32>().unwrap()), "{refused:?}");
    for limiter in &stack.limiters {
        assert!(limiter.metrics().await.sum("weir_checks_total", &[]) > 0.0, "Envoy left a limiter out");
    }
}

async fn an_edit_changes_the_limit(stack: &Stack) {
    assert_eq!(limits(stack, free_caller()).await, [100, 100]);

    patch(stack, "plan-free", json!({"limit": 150}));

    eventually_eq("both limiters have the new limit", [150, 150], async || limits(stack, free_caller()).await).await;
}

async fn an_invalid_rule_is_reported_and_harms_no_other(stack: &Stack) {
    let kubernetes = &stack.plane.kubernetes;
    let expression = json!({"key": "agent", "operator": "Regex", "values": ["(unclosed"]});
    let spec = json!({"matchExpressions": [expression], "key": ["global"], "algorithm": "TokenBucket", "limit": 1, "window": "1m"});

    kubernetes.apply(&rule("broken", spec).to_string());

    kubernetes.kubectl(&["wait", "ratelimitrule/broken", "--for=condition=Accepted=False", "--timeout=60s"]);
    let message = r#"--output=jsonpath={.status.conditions[?(@.type=="Accepted")].message}"#;
    let message = kubernetes.kubectl(&["get", "ratelimitrule/broken", message]);
    assert!(message.contains("matchExpressions[0].values"), "{message}");
    assert_eq!(limits(stack, free_caller()).await, [150, 150]);
}

async fn an_override_raises_the_limit_until_it_expires(stack: &Stack) {
    let apply_override_that_ends_in = |time: SignedDuration| {
        let spec =
            json!({"customer": "acme", "multiplier": 10, "expiresAt": Timestamp::now() + time, "reason": "Launch day"});
        stack.plane.kubernetes.apply(&manifest("CustomerOverride", "acme-launch", spec).to_string());
    };

    apply_override_that_ends_in(SignedDuration::from_hours(1));
    eventually_eq("the override applies", [1500, 1500], async || limits(stack, free_caller()).await).await;
    assert_eq!(limits(stack, json!({"plan": "free", "api_key": "k2", "customer": "other"})).await, [150, 150]);

    apply_override_that_ends_in(SignedDuration::from_secs(2));
    eventually_eq("the override has ended", [150, 150], async || limits(stack, free_caller()).await).await;
}

async fn a_shadow_rule_denies_nothing(stack: &Stack) {
    patch(stack, "login-per-ip", json!({"mode": "Shadow"}));

    let login = json!({"route": "POST /login", "client_ip": "127.0.0.1"});
    let hidden = [Value::Null, Value::Null];
    eventually_eq("callers no longer see the rule", hidden, async || limits(stack, login.clone()).await).await;
    for _ in 0..12 {
        assert_eq!(Answer::to(http::client().post(format!("{}/login", stack.gateway.url))).await.status, 200);
    }
    for limiter in &stack.limiters {
        let labels = [("rule", "login-per-ip"), ("outcome", "would_block")];
        assert!(limiter.metrics().await.sum("weir_rule_checks_total", &labels) > 0.0);
    }
}

async fn a_deleted_rule_applies_no_more(stack: &Stack) {
    stack.plane.kubernetes.kubectl(&["delete", "ratelimitrule", "plan-free"]);

    eventually_eq("no rule applies", [Value::Null, Value::Null], async || limits(stack, free_caller()).await).await;
    assert_eq!(limits(stack, json!({"plan": "pro", "api_key": "k3"})).await, [2000, 2000]);
}

fn free_caller() -> Value {
    json!({"plan": "free", "api_key": "k1", "customer": "acme"})
}

fn patch(stack: &Stack, rule: &str, spec: Value) {
    let patch = json!({"spec": spec}).to_string();
    stack.plane.kubernetes.kubectl(&["patch", "ratelimitrule", rule, "--type=merge", "--patch", &patch]);
}

/// The limit that each limiter shows a caller, who is charged nothing for asking.
async fn limits(stack: &Stack, attributes: Value) -> Vec<Value> {
    let mut limits = Vec::new();
    for limiter in &stack.limiters {
        let answer = limiter.post("/v1/check", json!({"attributes": attributes, "cost": 0})).await;
        assert!(!answer.degraded());
        limits.push(answer.body["limit"].clone());
    }
    limits
}
