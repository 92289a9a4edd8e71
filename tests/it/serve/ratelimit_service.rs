//! Envoy's RateLimitService, through Envoy's own message types.

use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::rate_limit::Unit;
use envoy_types::pb::google::protobuf::UInt64Value;
use futures::future::join_all;
use prost::Message;
use serde_json::{Value, json};
use weir_tests::rls::{self, Code, RateLimitDescriptor, RateLimitRequest, RateLimitResponse, header};

use super::wire::{HEALTH, SHOULD_RATE_LIMIT, framed, grpc};
use super::{daily, free_plan, limiter, rule};

fn costing(value: u64, entries: &[(&str, &str)]) -> RateLimitDescriptor {
    RateLimitDescriptor { hits_addend: Some(UInt64Value { value }), ..rls::descriptor(entries) }
}

fn of(descriptor: RateLimitDescriptor) -> RateLimitRequest {
    RateLimitRequest { descriptors: vec![descriptor], ..rls::request("default", &[]) }
}

#[tokio::test]
async fn an_answer_has_the_figures_and_a_denial_has_retry_after_and_a_body() {
    let limiter = limiter(&[free_plan()]).start().await;
    let (client, entries) = (limiter.rls().await, [("plan", "free"), ("api_key", "k")]);

    let allowed = client.check(&entries).await;
    limiter.check(json!({"plan": "free", "api_key": "k"})).await;
    let denied = client.check(&entries).await;

    let status = &allowed.statuses[0];
    let limit = status.current_limit.as_ref().unwrap();
    assert_eq!((allowed.overall_code(), status.code(), status.limit_remaining), (Code::Ok, Code::Ok, 1));
    assert_eq!((limit.requests_per_unit, limit.unit()), (2, Unit::Day));
    assert_eq!(status.duration_until_reset.unwrap().seconds, 43_200);
    assert_eq!((header(&allowed, "ratelimit-remaining"), header(&allowed, "content-type")), (Some("1"), None));

    assert_eq!((denied.overall_code(), denied.statuses[0].code()), (Code::OverLimit, Code::OverLimit));
    assert_eq!(header(&denied, "content-type"), Some("application/problem+json"));
    let body: Value = serde_json::from_slice(&denied.raw_body).unwrap();
    assert_eq!(body["violated-policies"], json!(["free"]));
    assert_eq!(body["retry_after_seconds"].to_string(), header(&denied, "retry-after").unwrap());
}

#[tokio::test]
async fn descriptors_sent_apart_make_one_caller_who_is_charged_once() {
    let keyless = daily("keyless", 0, "matchExpressions: [{key: api_key, operator: DoesNotExist}], key: [client_ip]");
    let limiter = limiter(&[free_plan(), keyless]).start().await;
    let apart =
        rls::request("default", &[&[("remote_address", "192.0.2.1")], &[("api_key", "k")], &[("plan", "free")]]);

    let response = limiter.rls().await.send(apart).await.unwrap();

    assert_eq!((response.overall_code(), response.statuses.len()), (Code::Ok, 3));
    assert_eq!(header(&response, "ratelimit-remaining"), Some("1"));
    assert_eq!(limiter.rls().await.check(&[("remote_address", "192.0.2.1")]).await.overall_code(), Code::OverLimit);
}

#[tokio::test]
async fn each_descriptor_gets_its_own_status_in_order_and_big_limits_saturate() {
    let rules = [
        daily("closed", 0, "match: {generic_key: a}, key: [global]"),
        rule(
            "huge",
            "match: {generic_key: c}, key: [global], algorithm: FixedWindow, limit: 9000000000, calendar: Week",
        ),
    ];
    let limiter = limiter(&rules).start().await;
    let client = limiter.rls().await;

    let request = rls::request("default", &[&[("generic_key", "b")], &[("generic_key", "a")]]);
    let statuses = client.send(request).await.unwrap().statuses;
    let huge = client.check(&[("generic_key", "c")]).await;

    assert_eq!(statuses.iter().map(|status| status.code()).collect::<Vec<_>>(), [Code::Ok, Code::OverLimit]);
    assert_eq!(statuses[0].current_limit, None);
    assert_eq!(huge.statuses[0].limit_remaining, u32::MAX);
    assert_eq!(huge.statuses[0].current_limit.as_ref().unwrap().unit(), Unit::Week);
    assert_eq!(header(&huge, "ratelimit-remaining"), Some("8999999999"));
}

#[tokio::test]
async fn hits_charge_look_refund_and_report() {
    let rules = [
        daily("requests", 10, "match: {kind: call}, key: [user]"),
        daily("tokens", 10, "match: {kind: chat}, key: [user], costFrom: hits"),
    ];
    let limiter = limiter(&rules).start().await;
    let (client, call) = (limiter.rls().await, [("kind", "call"), ("user", "u")]);
    let remaining = async |request| client.send(request).await.unwrap().statuses[0].limit_remaining;

    assert_eq!(remaining(RateLimitRequest { hits_addend: 3, ..of(rls::descriptor(&call)) }).await, 7);
    assert_eq!(remaining(RateLimitRequest { hits_addend: 3, ..of(costing(2, &call)) }).await, 5);
    assert_eq!(remaining(of(costing(0, &call))).await, 5);
    assert_eq!(remaining(of(RateLimitDescriptor { is_negative_hits: true, ..costing(4, &call) })).await, 9);

    let report = client.send(of(costing(4000, &[("kind", "chat"), ("user", "u"), ("phase", "done")]))).await.unwrap();
    assert_eq!(report.overall_code(), Code::Ok);
    assert_eq!(client.check(&[("kind", "chat"), ("user", "u")]).await.overall_code(), Code::OverLimit);
}

#[tokio::test]
async fn an_unknown_domain_is_allowed_counted_and_logged() {
    let limiter = limiter(&[free_plan()]).start().await;

    let response = limiter.rls().await.send(rls::request("typo", &[&[("plan", "free")]])).await.unwrap();

    assert_eq!(response.overall_code(), Code::Ok);
    assert_eq!(limiter.metrics().await.sum("weir_request_errors_total", &[("reason", "unknown_domain")]), 1.0);
    weir_tests::eventually("it is logged", async || limiter.process.log().contains(r#""domain":"typo""#)).await;
}

#[tokio::test]
async fn a_turn_that_comes_after_the_deadline_is_a_denial() {
    let rules = [rule("drip", "key: [global], algorithm: LeakyBucket, limit: 1, window: 1m, maxDelay: 1m")];
    let limiter = limiter(&rules).start().await;
    let check = async || {
        let message = framed(&rls::request("default", &[&[("user", "u")]]).encode_to_vec());
        let answer = grpc(limiter.grpc_port, SHOULD_RATE_LIMIT, &[("grpc-timeout", "2000m")], message).await;
        RateLimitResponse::decode(answer.unwrap()).unwrap().overall_code()
    };

    assert_eq!([check().await, check().await], [Code::Ok, Code::OverLimit]);
}

#[tokio::test]
async fn more_calls_at_once_than_a_connection_has_streams_are_all_decided() {
    let limiter = limiter(&[daily("all", 100, "key: [global]")]).start().await;
    let client = limiter.rls().await;
    // The first answer comes behind the server's settings, which hold its limit on streams.
    client.check(&[("user", "u")]).await;

    let responses = join_all((0..1500).map(|_| client.check(&[("user", "u")]))).await;

    assert_eq!(responses.iter().filter(|response| response.overall_code() == Code::Ok).count(), 99);
}

#[tokio::test]
async fn health_knows_its_services() {
    let limiter = limiter(&[free_plan()]).start().await;
    let ask = |service: &str| grpc(limiter.grpc_port, HEALTH, &[], framed(&service.to_owned().encode_to_vec()));

    assert_eq!(ask("envoy.service.ratelimit.v3.RateLimitService").await.unwrap()[..], [8, 1]);
    assert_eq!(ask("other").await.unwrap_err().0, 5);
}
