//! Envoy's Authorization service, through Envoy's own message types.

use envoy_types::pb::envoy::config::core::v3::{
    Address, HeaderMap, HeaderValue, HeaderValueOption, SocketAddress, address,
};
use envoy_types::pb::envoy::service::auth::v3::attribute_context::{HttpRequest, Peer, Request};
use envoy_types::pb::envoy::service::auth::v3::authorization_client::AuthorizationClient;
use envoy_types::pb::envoy::service::auth::v3::check_response::HttpResponse;
use envoy_types::pb::envoy::service::auth::v3::{AttributeContext, CheckRequest};
use weir_tests::Limiter;

use super::{daily, limiter};

/// The status that the client would get, and the headers.
async fn ask(limiter: &Limiter, peer: &str, http: HttpRequest, extensions: &[(&str, &str)]) -> (i32, Vec<String>) {
    let socket = SocketAddress { address: peer.into(), ..Default::default() };
    let address = Some(Address { address: Some(address::Address::SocketAddress(socket)) });
    let attributes = Some(AttributeContext {
        source: Some(Peer { address, ..Default::default() }),
        request: Some(Request { http: Some(http), time: None }),
        context_extensions: extensions.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        ..Default::default()
    });
    let mut client = AuthorizationClient::new(limiter.rls().await.channel);
    let response = client.check(CheckRequest { attributes }).await.unwrap().into_inner();
    let lines = |headers: Vec<HeaderValueOption>| {
        headers.into_iter().flat_map(|option| option.header).map(|h| format!("{}: {}", h.key, h.value)).collect()
    };
    match (response.status.unwrap().code, response.http_response.unwrap()) {
        (0, HttpResponse::OkResponse(ok)) if ok.headers.is_empty() => (200, lines(ok.response_headers_to_add)),
        (1.., HttpResponse::DeniedResponse(denied)) => (denied.status.unwrap().code, lines(denied.headers)),
        other => panic!("{other:?}"),
    }
}

fn with_header(name: &str, value: &str) -> HttpRequest {
    HttpRequest { headers: [(name.into(), value.into())].into(), ..Default::default() }
}

#[tokio::test]
async fn a_header_counts_alike_in_either_encoding_and_the_route_picks_the_domain() {
    let limiter = limiter(&[daily("team", 1, "domain: team, match: {tier: gold}, key: [api_key]")]).start().await;
    let route = [("domain", "team"), ("tier", "gold")];
    let raw = HeaderValue { key: "x-api-key".into(), raw_value: b"k".to_vec(), ..Default::default() };
    let raw = HttpRequest { header_map: Some(HeaderMap { headers: vec![raw] }), ..Default::default() };

    let allowed = ask(&limiter, "192.0.2.1", with_header("x-api-key", "k"), &route).await;
    let (status, headers) = ask(&limiter, "192.0.2.1", raw, &route).await;

    assert_eq!(allowed.0, 200);
    assert_eq!(allowed.1, ["ratelimit-limit: 1", "ratelimit-remaining: 0", "ratelimit-reset: 86400"]);
    assert_eq!(status, 429);
    assert!(headers.iter().any(|header| header.starts_with("retry-after: 86")), "{headers:?}");
}

#[tokio::test]
async fn forwarded_for_counts_only_when_the_peer_is_a_trusted_proxy() {
    let limiter = limiter(&[daily("ip", 1, "key: [client_ip]")]).flag("--trusted-proxies", "10.0.0.0/8").start().await;
    let from = async |peer, hops| ask(&limiter, peer, with_header("x-forwarded-for", hops), &[]).await.0;

    assert_eq!(from("192.0.2.1", "198.51.100.1").await, 200);
    assert_eq!(from("192.0.2.1", "198.51.100.2").await, 429);
    assert_eq!(from("10.0.0.1", "198.51.100.3, 192.0.2.1, 10.0.0.1").await, 429);
    assert_eq!(from("10.0.0.1", "198.51.100.1").await, 200);
}
