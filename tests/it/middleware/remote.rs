use std::time::Duration;

use serde_json::json;
use weir_tests::limiter::Answer;
use weir_tests::{eventually, free_port};
use weir_tower::{FailMode, Limiter, LimiterClient, Remote};

use super::slots::is_free;
use super::{PATIENCE, items, on, remote, request, rules};

#[tokio::test]
async fn the_fail_mode_decides_when_the_limiter_is_down_hangs_or_refuses_the_token() {
    let builder = weir_tests::Limiter::builder().rules(&rules());
    let (mut hanging, guarded) =
        (builder.start().await, builder.clone().env("WEIR_TOKEN", "a-token-of-some-length").start().await);
    hanging.process.freeze();
    for url in [&format!("http://127.0.0.1:{}", free_port()), &hanging.url, &guarded.url] {
        let [open, closed] =
            [FailMode::Open, FailMode::Closed].map(|mode| remote(url, Duration::from_millis(50), mode));
        let answer = open.check(on("GET /items")).await.unwrap();
        assert!(answer.allowed() && answer.is_degraded());
        assert_eq!(Answer::to(request(&items(&open).await, "/items")).await.body, json!("items"));
        let denial = Answer::to(request(&items(&closed).await, "/items")).await;
        assert_eq!((denial.status, denial.header("retry-after")), (429, Some("1")));
    }
    let client = LimiterClient::new(&guarded.url).unwrap().token("a-token-of-some-length");
    let with_token = Limiter::remote(Remote { client, timeout: PATIENCE, fail_mode: FailMode::Closed });
    assert_eq!(with_token.check(on("GET /items")).await.unwrap().remaining(), Some(1));
}

#[tokio::test]
async fn a_slot_that_comes_after_the_timeout_is_freed() {
    let mut server = weir_tests::Limiter::builder().rules(&rules()).start().await;
    let (hasty, patient) = (
        remote(&server.url, Duration::from_millis(50), FailMode::Open),
        remote(&server.url, PATIENCE, FailMode::Closed),
    );
    server.process.freeze();
    assert!(hasty.check(on("/slow/a").with("tokens", "30")).await.unwrap().is_degraded());
    server.process.thaw();

    let look = json!({"keys": [{"rule_id": "tokens", "key": "ann"}], "cost": 0});
    eventually("the check has arrived", async || server.post("/v1/check", look.clone()).await.body["remaining"] == 70)
        .await;
    eventually("the slot is free", async || is_free(&patient).await).await;
}
