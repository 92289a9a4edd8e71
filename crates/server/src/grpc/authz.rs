//! Envoy's `Authorization` service, for its ext_authz filter.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use weir_core::{Decision, HeaderStyles};

use super::proto::Pair;
use super::proto::authz::{Allowed, Code, Context, Denied, HeaderOption, RawHeader, Request, Response};
use super::wire::{self, RESOURCE_EXHAUSTED, Status};
use crate::gateway::{self, PROBLEM_JSON, Proxied};
use crate::limiter::{Interface, Limiter};
use crate::net::body::Unread;
use crate::refusal::{Reason, Refusal};

const INTERFACE: Interface = Interface::EnvoyExtAuthz;

pub async fn answer(
    limiter: &Limiter,
    message: Result<Bytes, Unread>,
    deadline: Option<Duration>,
) -> Result<Bytes, Status> {
    let decision = match wire::decode::<Request>(message) {
        Ok(request) => decide(limiter, &request.attributes, deadline).await,
        Err(refusal) if refusal.reason == Reason::TooLarge => Err(refusal),
        Err(refusal) => return Err(limiter.refused(INTERFACE, refusal).into()),
    };
    let response = match decision.map_err(|refusal| limiter.refused(INTERFACE, refusal)) {
        Ok(decision) => respond(&decision, limiter.shared.header_styles),
        Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
        Err(refusal) => {
            let denial = gateway::denial_for(refusal);
            deny(denial.status, Vec::new(), denial.to_json())
        }
    };
    Ok(wire::encode(&response))
}

async fn decide(limiter: &Limiter, context: &Context, deadline: Option<Duration>) -> Result<Decision, Refusal> {
    let http = &context.request.http;
    let peer = &context.source.address.socket_address.address;
    let proxied = Proxied { method: &http.method, path: &http.path, host: &http.host, peer };
    let mut attributes = limiter.shared.header_reader.read(&proxied, |name| {
        let joined = http.headers.iter().map(|Pair { key, value }| (key, value));
        let raw = http.header_map.headers.iter();
        let raw =
            raw.map(|RawHeader { key, value, raw_value }| (key, if value.is_empty() { raw_value } else { value }));
        joined.chain(raw).filter(move |(key, _)| key.eq_ignore_ascii_case(name.as_ref())).map(|(_, value)| &value[..])
    })?;

    // These come from the route's configuration, which no client can touch.
    if context.context_extensions.len() > weir_core::MAX_ATTRIBUTES {
        return Err(Refusal::too_many("context_extensions"));
    }
    let mut domain: &[u8] = b"";
    for Pair { key, value } in &context.context_extensions {
        match &key[..] {
            b"domain" => domain = value,
            name => attributes.insert(String::from_utf8_lossy(name), &value[..]),
        }
    }
    limiter.decide(INTERFACE, &mut gateway::check(attributes, domain, deadline)).await
}

fn respond(decision: &Decision, styles: HeaderStyles) -> Response {
    let summary = decision.summary();
    let mut headers = Vec::new();
    decision.headers(summary, styles, |name, value| {
        headers.push(HeaderOption { header: Pair::header(name.as_str(), value) })
    });
    if !decision.allowed() {
        return deny(StatusCode::TOO_MANY_REQUESTS, headers, gateway::denial_body(decision, summary));
    }
    Response { ok_response: Some(Allowed { response_headers_to_add: headers }), ..Response::default() }
}

fn deny(status: StatusCode, mut headers: Vec<HeaderOption>, body: Vec<u8>) -> Response {
    headers.push(HeaderOption { header: Pair::header("content-type", PROBLEM_JSON) });
    let denied = Denied { status: Code { code: status.as_u16().into() }, headers, body };
    Response { status: Code { code: RESOURCE_EXHAUSTED.into() }, denied_response: Some(denied), ok_response: None }
}
