use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::hmac;
use serde_json::{Value, json};
use weir_tests::{Envoy, eventually_eq};

use super::{Site, plans};
use crate::serve::clients::code_block;
use crate::serve::{daily, limiter, rule};

const SIGNING_KEY: &[u8] = b"the key that signs the tokens of this test";

fn bearer(key: &[u8], subject: &str, plan: &str) -> String {
    let encode = |part: Value| BASE64.encode(part.to_string());
    let claims = json!({"iss": "https://accounts.example.com", "sub": subject, "plan": plan});
    let signed = format!("{}.{}", encode(json!({"alg": "HS256", "typ": "JWT"})), encode(claims));
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), signed.as_bytes());
    format!("Authorization: Bearer {signed}.{}", BASE64.encode(signature))
}

async fn start(site: &Site, file: &str, changes: &[(&str, &str)]) -> Envoy {
    let keys = json!({"keys": [{"kty": "oct", "alg": "HS256", "k": BASE64.encode(SIGNING_KEY)}]});
    let keys = format!("inline_string: '{keys}'");
    let always = [("filename: /etc/envoy/jwks.json", keys.as_str()), ("timeout: 0.1s", "timeout: 60s")];
    Envoy::start(&site.config(file, &[&always, changes].concat()), site.port).await
}

async fn assert_the_example_holds(mut site: Site, file: &str) {
    let _envoy = start(&site, file, &[]).await;
    let (free, anonymous) = (bearer(SIGNING_KEY, "ann", "free"), "X-API-Key: made-up");

    assert_eq!(site.assert_free_plan(free.as_bytes()).await.header("ratelimit-remaining"), Some("1"));
    site.assert_nothing_can_be_forged(&free).await;
    let denied = site.send("GET /orders", &[&free]).await;
    assert_eq!(denied.header("content-type"), Some("application/problem+json"));
    assert!(denied.text.contains(r#""violated-policies":["free"]"#), "{denied:?}");

    site.assert_free_plan(anonymous.as_bytes()).await;
    site.assert_nothing_can_be_forged("X-API-Key: another").await;
    assert_eq!(site.log_in_from_elsewhere(anonymous).await, 200);

    let pro = site.send("GET /orders", &[&bearer(SIGNING_KEY, "bob", "pro")]).await;
    assert_eq!((pro.status, pro.header("ratelimit-limit")), (200, Some("50")));
    assert_eq!(site.send("GET /orders", &[&bearer(b"another key", "eve", "pro")]).await.status, 401);

    site.assert_logins_count_by_address(|name| bearer(SIGNING_KEY, name, "free")).await;
    site.assert_only_logins_are_closed_while_weir_is_down(&free).await;
}

#[tokio::test]
async fn the_rate_limit_example_limits_by_verified_plan_and_keeps_logins_closed() {
    assert_the_example_holds(Site::start(plans()).await, "envoy.yaml").await;
}

#[tokio::test]
async fn the_ext_authz_example_limits_by_verified_plan_and_keeps_logins_closed() {
    let limiter = plans().flag("--attribute", "plan=X-Plan").flag("--attribute", "api_key=X-Caller");
    assert_the_example_holds(Site::start(limiter).await, "envoy-ext-authz.yaml").await;
}

#[tokio::test]
async fn long_keys_and_keys_that_are_not_utf8_are_limited_through_both_filters_with_a_token() {
    for (file, from, to) in [
        ("envoy.yaml", "header_name: x-caller, descriptor_key", "header_name: x-api-key, descriptor_key"),
        ("envoy-ext-authz.yaml", "{exact: x-caller}", "{exact: x-api-key}"),
    ] {
        let site = Site::start(plans().flag("--attribute", "plan=X-Plan").flag("--token", "t0ken")).await;
        let cluster = "envoy_grpc: {cluster_name: weir}";
        let indent = if file == "envoy.yaml" { 26 } else { 24 };
        let token = format!("{cluster}\n{:indent$}initial_metadata: [{{key: authorization, value: Bearer t0ken}}]", "");
        let _envoy = start(&site, file, &[(from, to), (cluster, &token)]).await;

        site.assert_odd_keys_are_limited().await;
    }
}

#[tokio::test]
async fn the_documented_route_reports_tokens_and_frees_its_slot() {
    let rules = [
        daily("tokens", 10, "key: [api_key], costFrom: hits"),
        rule("slots", "key: [api_key], algorithm: Concurrency, limit: 1, window: 1h"),
    ];
    let site = Site::start(limiter(&rules)).await;
    let last_route = "                        - match: {prefix: /}\n                          route:";
    let route: String =
        code_block("docs/gateways/envoy.md", "yaml").lines().map(|line| format!("{:24}{line}\n", "")).collect();
    let _envoy = start(&site, "envoy.yaml", &[(last_route, &format!("{route}{last_route}"))]).await;
    let left = async || {
        let look = json!({"attributes": {"api_key": "ann"}, "cost": 0, "detail": true});
        let rules = site.limiter.post("/v1/check", look).await.body["rules"].take();
        rules
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| (rule["rule"].as_str().unwrap(), rule["remaining"].clone()))
            .collect::<Value>()
    };
    let caller = bearer(SIGNING_KEY, "ann", "pro");
    let chat = async |tokens| site.send("POST /chat", &[&caller, &format!("X-Use-Tokens: {tokens}")]).await.status;

    assert_eq!(chat(4).await, 200);
    eventually_eq("the end is reported", json!({"slots": 1, "tokens": 6}), left).await;
    assert_eq!(chat(4000).await, 200);
    eventually_eq("the end is reported", json!({"slots": 1, "tokens": 0}), left).await;
    assert_eq!(chat(1).await, 429);
}
