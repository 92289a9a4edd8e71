//! Forward auth: Traefik, Caddy and nginx describe a request in headers, and pass it on if the answer is 200.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use weir_core::Decision;

use super::reply::{self, Reply};
use crate::gateway::{self, PROBLEM_JSON, Proxied};
use crate::limiter::{Interface, Limiter};
use crate::refusal::Refusal;

static METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
static URI: HeaderName = HeaderName::from_static("x-forwarded-uri");
static HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
static MEANT_STATUS: HeaderName = HeaderName::from_static("weir-status");

/// `/v1/auth/<gateway>`, with an optional `/<domain>`.
pub struct Target<'a> {
    is_nginx: bool,
    domain: Cow<'a, [u8]>,
}

impl<'a> Target<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        let rest = path.strip_prefix("/v1/auth/")?;
        let (gateway, domain) = rest.split_once('/').unwrap_or((rest, ""));
        let domain = domain.trim_end_matches('/');
        // More segments mean that the gateway has appended its client's path, which must not pick the domain.
        (matches!(gateway, "traefik" | "caddy" | "nginx") && !domain.contains('/'))
            .then(|| Self { is_nginx: gateway == "nginx", domain: percent_decode_str(domain).into() })
    }
}

pub async fn answer(limiter: &Limiter, target: Target<'_>, headers: &HeaderMap) -> Reply {
    let decision = decide(limiter, &target.domain, headers).await;
    let mut reply = match decision.map_err(|refusal| limiter.refused(Interface::ForwardAuth, refusal)) {
        Ok(decision) => {
            let summary = decision.summary();
            let mut reply = if decision.allowed() {
                Reply::default()
            } else {
                reply::new(StatusCode::TOO_MANY_REQUESTS, PROBLEM_JSON, gateway::denial_body(&decision, summary))
            };
            decision.add_headers(summary, limiter.shared.header_styles, reply.headers_mut());
            reply
        }
        Err(refusal) if refusal.is_outage() => return reply::refusal(&refusal),
        Err(refusal) => reply::refusal(&gateway::denial_for(refusal)),
    };
    if target.is_nginx && reply.status() != StatusCode::OK {
        // nginx turns any denial but 401 and 403 into a 500. It reads no body, and would close a connection with one.
        let meant = std::mem::replace(reply.status_mut(), StatusCode::FORBIDDEN);
        reply.headers_mut().insert(&MEANT_STATUS, meant.as_u16().into());
        reply.headers_mut().remove(http::header::CONTENT_TYPE);
        *reply.body_mut() = http_body_util::Full::default();
    }
    reply
}

async fn decide(limiter: &Limiter, domain: &[u8], headers: &HeaderMap) -> Result<Decision, Refusal> {
    // A gateway that adds its own line to a client's puts it last.
    let last = |name| headers.get_all(name).iter().next_back().map(HeaderValue::as_bytes).unwrap_or_default();
    let proxied = Proxied { method: last(&METHOD), path: last(&URI), host: last(&HOST), peer: b"" };
    let lines = |name| headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    let attributes = limiter.shared.header_reader.read(&proxied, lines)?;
    limiter.decide(Interface::ForwardAuth, &mut gateway::check(attributes, domain, None)).await
}
